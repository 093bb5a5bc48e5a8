//! Comparisons in which the types alone would misjudge a cell: 32-bit fractions, and dates.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::kernels::cmp::{gt, lt};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Operator, binary_expr, lit};
use effortlab_table::date::{Date, Span};
use effortlab_table::{number::is_float32_of, temporal};
use itertools::Itertools;

use super::written_text;
use crate::functions::{Class, Scalar, Target, reals};
use crate::{SqlError, error::Place};

/// Rewrites `=`, `<` and the like, `between` and `in`, if one of their limits needs it.
pub(super) fn as_meant(expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::*;
    let (cell, limits, is_all, is_negated) = match &expression {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
            right,
        }) => match op
            .swap()
            .filter(|_| is_limit(left, schema) && super::uncast(right).as_literal().is_none())
        {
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
        Expr::Case(
            case @ Case {
                expr: Some(cell), ..
            },
        ) if cell.get_type(schema)?.is_floating() => {
            let branch = |(limit, value): &(Box<Expr>, Box<Expr>)| {
                Ok((
                    Box::new(
                        as_meant(binary_expr(*cell.clone(), Eq, *limit.clone()), schema)?.data,
                    ),
                    value.clone(),
                ))
            };
            let branches = case
                .when_then_expr
                .iter()
                .map(branch)
                .collect::<Result<_>>()?;
            return Ok(Transformed::yes(Expr::Case(Case::new(
                None,
                branches,
                case.else_expr.clone(),
            ))));
        }
        _ => return Ok(Transformed::no(expression)),
    };
    let rewrite = |(op, limit): &(Operator, &Expr)| match Class::of(&cell.get_type(schema)?) {
        Class::Real => Ok(with_float32(cell, *op, limit, schema)),
        Class::Date if written_text(limit).is_some() => with_date(cell, *op, limit, schema),
        Class::Date => Ok(with_day(cell, *op, limit, schema)),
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

/// The type of a side before DataFusion made both alike.
fn own_type(side: &Expr, schema: &DFSchema) -> Option<DataType> {
    match side {
        Expr::Cast(cast) => cast.expr.get_type(schema).ok(),
        other => other.get_type(schema).ok(),
    }
}

fn is_day_beside_time(side: &Expr, schema: &DFSchema) -> bool {
    own_type(side, schema) == Some(DataType::Date32)
        && matches!(side.get_type(schema), Ok(DataType::Timestamp(..)))
}

fn is_limit(side: &Expr, schema: &DFSchema) -> bool {
    super::uncast(side).as_literal().is_some() || is_day_beside_time(side, schema)
}

/// A cell that was stored in 32 bits equals the number that it was rounded from, as in `prepare`. The keys of a join are exact.
fn with_float32(cell: &Expr, op: Operator, limit: &Expr, schema: &DFSchema) -> Option<Expr> {
    let is_real = |side| own_type(side, schema).is_some_and(|kind| kind.is_floating());
    let may_differ = match limit {
        Expr::Literal(ScalarValue::Float64(Some(written)), _) => {
            is_float32_of(f64::from(*written as f32), *written)
        }
        _ => op != Operator::Eq || !(limit.any_column_refs() || limit.contains_outer()),
    };
    let holds = match op {
        Operator::Lt => [true, false, false],
        Operator::LtEq => [true, true, false],
        Operator::Gt => [false, false, true],
        Operator::GtEq => [false, true, true],
        Operator::Eq => [false, true, false],
        _ => [true, false, true],
    };
    let kernel = move |cells: &[ArrayRef], _: &DataType| -> Result<ArrayRef, SqlError> {
        Ok(Arc::new(BooleanArray::from_binary(
            &reals(&cells[0])?,
            &reals(&cells[1])?,
            |a, b| {
                let is_equal =
                    a == b || a as f32 == b as f32 && (is_float32_of(a, b) || is_float32_of(b, a));
                holds[if is_equal { 1 } else { 2 * usize::from(a > b) }]
            },
        )))
    };
    let compare = Scalar::new(op.to_string(), |_| Ok(DataType::Boolean), kernel);
    (may_differ && is_real(cell) && is_real(limit))
        .then(|| compare.call(vec![cell.clone(), limit.clone()]))
}

/// Times beside a column of days, under the rule for a written day.
fn with_day(cell: &Expr, op: Operator, limit: &Expr, schema: &DFSchema) -> Option<Expr> {
    (matches!(op, Operator::LtEq | Operator::Gt) && is_day_beside_time(limit, schema)).then(|| {
        let error = SqlError::new(
            "some times lie within the day that they are compared with but after its start, so the comparison can be read in two ways",
            "`cast` the times to `date` to take in all of the day, or the day to `timestamp` for its start",
        );
        let next = limit.clone() + lit(ScalarValue::new_interval_mdn(0, 1, 0));
        let cell = outside("its day", error).call(vec![cell.clone(), limit.clone(), next]);
        binary_expr(cell, op, limit.clone())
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
        let error = SqlError::new(
            format!(
                "some values lie within `{text}` but after its start, so the comparison can be read in two ways"
            ),
            format!(
                "write `< '{next}'` to take in all of it, or `>= '{next}'` for what follows it"
            ),
        );
        cell = outside(text, error).call(vec![cell, value(date)?, value(next)?]);
    }
    Ok(Some(binary_expr(cell, op, value(date)?)))
}

/// Passes on its first argument, unless that lies between the other two.
fn outside(limit: &str, error: SqlError) -> Scalar {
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
