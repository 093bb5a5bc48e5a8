//! Comparisons with a written limit, where the types alone would misjudge a cell: 32-bit fractions, and dates.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::kernels::cmp::{gt, lt};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, binary_expr, lit};
use effortlab_table::date::{Date, Span};
use effortlab_table::{number::is_float32_of, temporal};
use itertools::Itertools;

use super::written_text;
use crate::functions::{Class, Scalar, Target};
use crate::{SqlError, error::Place};

/// Rewrites `=`, `<` and the like, `between` and `in`, if one of their limits needs it.
pub(super) fn as_meant(expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::*;
    let (cell, limits, is_all, is_negated) = match &expression {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
            right,
        }) => match super::uncast(left).as_literal().and(op.swap()) {
            Some(op) => (right, vec![(op, &**left)], true, false),
            None => (left, vec![(*op, &**right)], true, false),
        },
        Expr::Between(range) => (
            &range.expr,
            vec![(GtEq, &*range.low), (LtEq, &*range.high)],
            true,
            range.negated,
        ),
        Expr::InList(list) => (
            &list.expr,
            list.list.iter().map(|item| (Eq, item)).collect(),
            false,
            list.negated,
        ),
        _ => return Ok(Transformed::no(expression)),
    };
    let rewrite = |(op, limit): &(Operator, &Expr)| match Class::of(&cell.get_type(schema)?) {
        Class::Real => Ok(with_float32(cell, *op, limit)),
        Class::Date => with_date(cell, *op, limit, schema),
        _ => Ok(None),
    };
    let rewritten = limits.iter().map(rewrite).collect::<Result<Vec<_>>>()?;
    if rewritten.iter().all(Option::is_none) {
        return Ok(Transformed::no(expression));
    }
    let parts = rewritten
        .into_iter()
        .zip(limits)
        .map(|(part, (op, limit))| {
            part.unwrap_or_else(|| binary_expr(*cell.clone(), op, limit.clone()))
        });
    let whole = parts
        .tree_reduce(if is_all { Expr::and } else { Expr::or })
        .unwrap_or_else(|| lit(false));
    Ok(Transformed::yes(if is_negated { !whole } else { whole }))
}

/// A cell that was stored in 32 bits equals the limit that it was rounded from, as in `prepare`.
fn with_float32(cell: &Expr, op: Operator, limit: &Expr) -> Option<Expr> {
    let (Expr::Column(_), Expr::Literal(ScalarValue::Float64(Some(written)), _)) = (cell, limit)
    else {
        return None;
    };
    let (rounded, plain) = (
        f64::from(*written as f32),
        binary_expr(cell.clone(), op, limit.clone()),
    );
    is_float32_of(rounded, *written).then(|| match op {
        Operator::Eq | Operator::LtEq | Operator::GtEq => plain.or(cell.clone().eq(lit(rounded))),
        _ => plain.and(cell.clone().not_eq(lit(rounded))),
    })
}

/// A written date is read on the cells' own clock. It stands for its start, so a cell later within it is refused
/// wherever reading it as the whole day or month would give another answer.
fn with_date(cell: &Expr, op: Operator, limit: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let [cell, limit] = [cell, limit].map(|side| match side {
        Expr::Cast(cast) => &*cast.expr,
        other => other,
    });
    let (mut kind, Some(text)) = (cell.get_type(schema)?, written_text(limit)) else {
        return Ok(None);
    };
    let is_day_or_text = matches!(limit.get_type(schema)?, DataType::Date32 | DataType::Utf8);
    if Class::of(&kind) != Class::Date || !is_day_or_text {
        return Ok(None);
    }
    let no_date = || {
        SqlError::new(
            format!("`{text}` is not a date"),
            "write it as `'2026-03-31'` or `'2026-03-31 08:30'`",
        )
        .at(Place::of([cell]))
    };
    // A year stands for its first day, which is all that `<` and `>=` need.
    let year = || {
        Date::parse(&format!("{text}-01")).filter(|_| matches!(op, Operator::Lt | Operator::GtEq))
    };
    let date = Date::parse(text).or_else(year).ok_or_else(no_date)?;
    let mut cell = cell.clone();
    if date.span == Span::Instant && kind == DataType::Date32 {
        if limit.get_type(schema)? == DataType::Date32 {
            return Ok(None);
        }
        (cell, kind) = (
            Target::Timestamp.scalar(false).call(vec![cell]),
            DataType::Timestamp(TimeUnit::Microsecond, None),
        );
    }
    let value = |date| -> Result<Expr> {
        let array = temporal::array_of(&[Some(date)], &kind).ok_or_else(no_date)?;
        Ok(lit(ScalarValue::try_from_array(&array, 0)?))
    };
    let is_coarser = date.span != Span::Day || kind != DataType::Date32;
    if let Some(next) = date
        .next()
        .filter(|_| is_coarser && !matches!(op, Operator::Lt | Operator::GtEq))
    {
        cell = outside(text, next).call(vec![cell, value(date)?, value(next)?]);
    }
    Ok(Some(binary_expr(cell, op, value(date)?)))
}

/// Passes on its first argument, unless that lies between the other two.
fn outside(limit: &str, next: Date) -> Scalar {
    let error = SqlError::new(
        format!(
            "some values lie within `{limit}` but after its start, so the comparison can be read in two ways"
        ),
        format!("write `< '{next}'` to take in all of it, or `>= '{next}'` for what follows it"),
    );
    let kernel = move |cells: &[ArrayRef], _: &DataType| {
        let inside = datafusion::arrow::compute::and(
            &gt(&cells[0], &cells[1])?,
            &lt(&cells[0], &cells[2])?,
        )?;
        if inside.true_count() > 0 {
            Err(error.clone())
        } else {
            Ok(Arc::clone(&cells[0]))
        }
    };
    Scalar::new(
        format!("outside {limit}"),
        |types| Ok(types[0].clone()),
        kernel,
    )
}
