//! Judges the casts that DataFusion put in by itself. A query's own are calls by now, so every `Cast` is one of those.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, lit};

use super::{comparisons, rewrite_expressions, schema_below, uncast};
use crate::functions::{Class, implicit_cast, is_cast};
use crate::{SqlError, error::Place};

pub(super) fn enforce(plan: LogicalPlan) -> Result<LogicalPlan> {
    let strict = plan.transform_up_with_subqueries(|node| {
        let schema = schema_below(&node);
        let node = rewrite_expressions(node, |part| comparisons::as_meant(part, &schema))?;
        let node =
            rewrite_expressions(node.data, |part| judge(part, &schema).map(Transformed::yes))?;
        node.map_data(LogicalPlan::recompute_schema)
    });
    Ok(strict?.data)
}

fn judge(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    use Class::*;
    Ok(match expression {
        Expr::Literal(ScalarValue::Float64(Some(x)), _) => lit(x + 0.0),
        Expr::ScalarFunction(mut call) if is_cast(&call) && call.args.len() == 1 => {
            let given = call.args[0].get_type(schema)?;
            match Expr::ScalarFunction(call.clone()).get_type(schema)? == given {
                true => call.args.remove(0),
                false => Expr::ScalarFunction(call),
            }
        }
        Expr::Cast(cast) => match (
            Class::of(&cast.expr.get_type(schema)?),
            Class::of(cast.field.data_type()),
        ) {
            (Whole, Real) | (Text | Date, Date) | (Date | Time, Text) => {
                implicit_cast(cast.field.data_type().clone()).call(vec![*cast.expr])
            }
            (Null, _) | (Whole, Flag | Interval) | (Text, Time | Interval | Other) => {
                Expr::Cast(cast)
            }
            (from, to) if from == to => Expr::Cast(cast),
            (from, to) => {
                let subject = match uncast(&cast.expr) {
                    Expr::Column(column) => format!("`{}`", column.name),
                    Expr::Literal(value, _) if from == Text => format!("`'{value}'`"),
                    Expr::Literal(value, _) => format!("`{value}`"),
                    _ => "a value".to_owned(),
                };
                let odd = [Date, Time, Interval, Text]
                    .into_iter()
                    .find(|class| [from, to].contains(class));
                let wanted = if matches!(to, Whole | Real) && from != Real {
                    "a number"
                } else {
                    to.words()
                };
                let message = format!("{subject} is {}, and is used as {wanted}", from.words());
                return Err(SqlError::new(message, odd.unwrap_or(from).advice())
                    .at(Place::of([&*cast.expr]))
                    .into());
            }
        },
        other => other,
    })
}
