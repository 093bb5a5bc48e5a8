//! One expression on each row of a table, for stages whose settings hold a formula.

use std::collections::BTreeMap;
use std::sync::{Arc, atomic::AtomicBool};

use datafusion::logical_expr::LogicalPlan;
use effortlab_doubt::Doubt;
use effortlab_table::{Column, Table, Value};

use crate::{Engine, Limits, Plan, Query, SqlError, doubts, syntax};

/// The value of an expression such as `greatest(0.7 - score, 0)` for each row, in order, and the doubts that it raises.
pub fn evaluate(
    text: &str,
    table: &Table,
    parameters: &BTreeMap<String, Value>,
    cancel: &Arc<AtomicBool>,
) -> Result<(Column, Vec<Doubt>), SqlError> {
    let inputs = &[("people", table)];
    let query = Query {
        text,
        inputs,
        parameters,
        limits: Limits::for_inputs(inputs),
        cancel,
    };
    syntax::with_deep_stack(|| {
        let tree = syntax::parse_expression(text, "people")?;
        syntax::Outline::of_tree(&tree)?;
        let plan = Plan::of(tree, &query)?;
        if !matches!(plan.typed.inputs()[..], [LogicalPlan::TableScan(_)]) {
            return Err(SqlError::new(
                "an expression gives each row a value from its own cells",
                "compute aggregates and windows in an `sql` stage",
            ));
        }
        let engine = Engine::new(&query)?;
        let answer = doubts::review(&query, &plan, &engine, engine.table(&plan)?)?;
        let value = answer
            .table
            .columns()
            .map(|(_, column)| column.clone())
            .next();
        Ok((
            value.ok_or_else(|| SqlError::plain("the expression has no value"))?,
            answer.doubts,
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_gives_each_row_its_value_or_points_at_its_fault() {
        let table = Table::new([("Score", Column::floats([Some(0.25), None, Some(2.0)]))]).unwrap();
        let value = |text| {
            evaluate(text, &table, &BTreeMap::new(), &Arc::default()).map(|(column, _)| column)
        };
        assert_eq!(
            value("2 * (1 - score)").unwrap(),
            Column::floats([Some(1.5), None, Some(-2.0)])
        );
        assert_eq!(
            value("score > 1").unwrap(),
            Column::bools([Some(false), None, Some(true)])
        );
        assert_eq!(value("1 + scor").unwrap_err().offset("1 + scor"), Some(4));
        for text in [
            "avg(score)",
            "rank() over (order by score)",
            "1 from people where false",
            "1, 2",
            "random()",
            "1 ^ 2",
        ] {
            assert!(value(text).is_err(), "{text}");
        }
    }
}
