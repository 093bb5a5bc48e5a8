//! Plans operators as our functions, and converts the arguments of DataFusion's.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::{core::r#struct, datetime::date_part};
use datafusion::logical_expr::expr::{ScalarFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawScalarExpr, RawWindowExpr,
};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit, when};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use effortlab_table::date;

use super::written_text;
use crate::functions::{
    Class, FUNCTIONS, OF_TEXT, Operation, STATISTICS, Scalar, Target, arithmetic, concatenation,
    implicit_cast,
};
use crate::{SqlError, error::Place};

/// The most letters that text can be padded to.
const MAX_PADDING: i64 = 1000;

#[derive(Debug)]
pub(super) struct Calls;

/// Converts these arguments, as far as there are any.
fn convert(arguments: &mut [Expr], places: std::ops::Range<usize>, target: Target) {
    for argument in arguments.iter_mut().take(places.end).skip(places.start) {
        *argument = target.scalar(false).call(vec![argument.clone()]);
    }
}

/// Beside a number a flag is 0 or 1, and beside a date a written text is one.
fn make_alike(values: &mut [Expr], schema: &DFSchema) {
    let kinds = Vec::from_iter(
        values
            .iter()
            .map(|value| value.get_type(schema).unwrap_or(DataType::Null)),
    );
    let date = kinds.iter().find(|kind| Class::of(kind) == Class::Date);
    for (value, kind) in values.iter_mut().zip(&kinds) {
        let conversion = match (Class::of(kind), date) {
            (Class::Flag, _) if kinds.iter().any(DataType::is_numeric) => {
                Target::Integer.scalar(false)
            }
            (Class::Text, Some(date)) if written_text(value).is_some() => {
                implicit_cast(date.clone())
            }
            _ => continue,
        };
        *value = conversion.call(vec![value.clone()]);
    }
}

fn convert_for_aggregate(name: &str, arguments: &mut [Expr]) {
    match name {
        "sum" | "avg" => convert(arguments, 0..1, Target::Term),
        "string_agg" => convert(arguments, 0..1, Target::Text),
        _ if STATISTICS.contains(&name) => convert(arguments, 0..2, Target::Number),
        _ => {}
    }
}

/// A length of time has only its days and its seconds, since databases differ on whether its hours start again each day.
fn convert_for_part(arguments: &mut [Expr]) {
    let part = arguments
        .first()
        .and_then(written_text)
        .map(str::to_ascii_lowercase);
    let fits_length = matches!(part.as_deref(), Some("epoch" | "day"));
    convert(
        arguments,
        1..2,
        if fits_length {
            Target::MomentOrLength
        } else {
            Target::Moment
        },
    );
}

impl ExprPlanner for Calls {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        use Class::{Date, Flag, Interval, Time};
        let RawBinaryExpr { op, left, right } = raw;
        let mut sides = vec![left, right];
        // An unknown column is reported later, with the names that there are.
        let classes = |sides: &[Expr]| {
            [0, 1].map(|side| {
                sides[side]
                    .get_type(schema)
                    .map_or(Class::Null, |kind| Class::of(&kind))
            })
        };
        let function = match op {
            Minus if classes(&sides) == [Time, Time] => {
                let hint =
                    "subtract their seconds: `extract(epoch from a) - extract(epoch from b)`";
                return Err(SqlError::new("times of day cannot be subtracted", hint)
                    .at(Place::of(&sides))
                    .into());
            }
            Plus | Minus | Multiply | Divide
                if classes(&sides)
                    .iter()
                    .any(|class| [Date, Time, Interval].contains(class)) =>
            {
                if op == Minus {
                    make_alike(&mut sides, schema);
                }
                // A date has no hours to add to.
                if matches!(&sides[1], Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(length)), _) if length.nanoseconds != 0)
                {
                    convert(&mut sides, 0..1, Target::MomentOrLength);
                }
                None
            }
            Plus => Some(arithmetic(Operation::Add)),
            Minus => Some(arithmetic(Operation::Subtract)),
            Multiply => Some(arithmetic(Operation::Multiply)),
            Divide => Some(arithmetic(Operation::Divide)),
            DuckIntegerDivide => Some(arithmetic(Operation::Quotient)),
            Modulo => Some(arithmetic(Operation::Remainder)),
            StringConcat => Some(concatenation()),
            Eq | NotEq | Lt | LtEq | Gt | GtEq => {
                match classes(&sides) {
                    [Flag, Class::Text] | [Class::Text, Flag] => {
                        let error = SqlError::new(
                            "a flag is compared with text",
                            "write `true` or `false` without quotes",
                        );
                        return Err(error.at(Place::of(&sides)).into());
                    }
                    [Flag, _] | [_, Flag] => make_alike(&mut sides, schema),
                    _ => {}
                }
                None
            }
            _ => None,
        };
        Ok(match function {
            Some(function) => PlannerResult::Planned(function.call(sides)),
            None => PlannerResult::Original(RawBinaryExpr {
                op,
                right: sides.remove(1),
                left: sides.remove(0),
            }),
        })
    }

    fn plan_scalar(
        &self,
        raw: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        let RawScalarExpr { func, mut args } = raw;
        if let Some(own) = func.inner().downcast_ref::<Scalar>() {
            return Ok(PlannerResult::Planned(own.clone().call(args)));
        }
        match func.name() {
            "lpad" | "rpad"
                if !matches!(
                    args.get(1),
                    Some(Expr::Literal(ScalarValue::Int64(Some(..=MAX_PADDING)), _))
                ) =>
            {
                let message = format!(
                    "`{}` takes a length of up to {MAX_PADDING}, written as a number",
                    func.name()
                );
                return Err(SqlError::plain(message).at(Place::of(&args)).into());
            }
            "coalesce" | "greatest" | "least" | "nullif" => make_alike(&mut args, schema),
            "concat" | "concat_ws" => convert(&mut args, 0..usize::MAX, Target::Text),
            "to_char" => {
                if let Some(format) = args.get(1).and_then(written_text)
                    && !date::is_format(format)
                {
                    let hint = "write `%Y` for the year, `%m` the month, `%d` the day and `%H:%M:%S` the time";
                    return Err(
                        SqlError::new(format!("`{format}` is no format of a date"), hint)
                            .at(Place::of(&args))
                            .into(),
                    );
                }
                convert(&mut args, 0..1, Target::Moment)
            }
            "date_part" => convert_for_part(&mut args),
            "date_bin" | "date_trunc" => convert(&mut args, 1..2, Target::Moment),
            name if OF_TEXT.contains(&name) => convert(&mut args, 0..1, Target::Text),
            _ => {}
        }
        Ok(PlannerResult::Planned(Expr::ScalarFunction(
            ScalarFunction::new_udf(func, args),
        )))
    }

    fn plan_struct_literal(&self, row: Vec<Expr>, _: bool) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(r#struct().call(row)))
    }

    fn plan_substring(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(
            FUNCTIONS.scalar["substr"].call(args),
        ))
    }

    fn plan_extract(&self, mut args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        convert_for_part(&mut args);
        Ok(PlannerResult::Planned(date_part().call(args)))
    }

    fn plan_aggregate(&self, mut raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        convert_for_aggregate(raw.func.name(), &mut raw.args);
        Ok(PlannerResult::Original(raw))
    }

    fn plan_window(&self, mut raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        convert_for_aggregate(raw.func_def.name(), &mut raw.args);
        match (raw.func_def.name(), &mut raw.args[..]) {
            // The default would be cut to the column's type, so both first get the type that holds either.
            ("lag" | "lead", [value, _, default]) => {
                *value = when(lit(true), value.clone()).otherwise(default.clone())?
            }
            // These count without a sign, and beside any other number would become decimals.
            ("row_number" | "rank" | "dense_rank" | "ntile", _) => {
                let RawWindowExpr {
                    func_def,
                    args,
                    partition_by,
                    order_by,
                    window_frame,
                    filter,
                    null_treatment,
                    distinct,
                } = raw;
                let params = WindowFunctionParams {
                    args,
                    partition_by,
                    order_by,
                    window_frame,
                    filter,
                    null_treatment,
                    distinct,
                };
                return Ok(PlannerResult::Planned(cast(
                    WindowFunction {
                        fun: func_def,
                        params,
                    }
                    .into(),
                    DataType::Int64,
                )));
            }
            _ => {}
        }
        Ok(PlannerResult::Original(raw))
    }
}
