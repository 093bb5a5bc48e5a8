//! Nulls that change a result without showing in it.

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, expr::SetQuantifier};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::{Column, Table, metrics};

use super::Review;
use super::lineage::{Flow, Source};
use crate::plan::uncast;
use crate::{Plan, Query, syntax};

/// Calls `visit` on every part of a node's expressions.
fn each_part(node: &LogicalPlan, mut visit: impl FnMut(&Expr) -> Result<()>) -> Result<()> {
    node.apply_expressions(|whole| {
        whole.apply(|part| visit(part).map(|()| TreeNodeRecursion::Continue))
    })
    .map(drop)
}

impl Review<'_> {
    /// `not in` a list that has a null, which no row passes.
    pub(super) fn not_in_null(&self, node: &LogicalPlan) -> Result<Option<Doubt>> {
        let mut has_null = false;
        each_part(node, |part| {
            let (list, is_negated) = match part {
                Expr::Not(list) => (&**list, true),
                list => (list, false),
            };
            has_null |= match list {
                Expr::InList(list) if list.negated != is_negated => list.list.iter().any(|item| {
                    uncast(item)
                        .as_literal()
                        .is_some_and(|value| value.is_null())
                }),
                Expr::InSubquery(list) if list.negated != is_negated => {
                    self.gives_null(&list.subquery.subquery)?
                }
                Expr::SetComparison(all)
                    if all.op == Operator::NotEq && all.quantifier == SetQuantifier::All =>
                {
                    self.gives_null(&all.subquery.subquery)?
                }
                _ => false,
            };
            Ok(())
        })?;
        Ok(has_null.then(|| {
            DoubtName::NotInNull.doubt(
                "`not in` has a null among its values, so it is true of no row",
                "add `where x is not null` to the subquery, or write `not exists`",
            )
        }))
    }

    fn gives_null(&self, subquery: &LogicalPlan) -> Result<bool> {
        let mut is_found = false;
        if subquery.all_out_ref_exprs().is_empty() {
            self.engine.each_batch(subquery, |batch| {
                is_found |= batch
                    .columns()
                    .iter()
                    .any(|cells| cells.logical_null_count() > 0);
                Ok(())
            })?;
            return Ok(is_found);
        }
        // A subquery that depends on the outer row cannot run alone, so its columns speak for it.
        let mut tested = Vec::new();
        subquery.apply(|node| {
            tested.extend(self.tested_for_null(node, &self.below(node))?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut sources = self
            .flow(subquery)
            .columns
            .into_iter()
            .flat_map(|origin| origin.sources);
        Ok(sources.any(|source| {
            !tested.contains(&source)
                && self
                    .cells(source)
                    .is_some_and(|(_, cells)| cells.missing() > 0)
        }))
    }

    /// The columns of which a node says what it wants done where they are null.
    pub(super) fn tested_for_null(&self, node: &LogicalPlan, below: &Flow) -> Result<Vec<Source>> {
        let mut tested = Vec::new();
        each_part(node, |part| {
            let operand = match part {
                Expr::IsNull(operand) | Expr::IsNotNull(operand) => Some(&**operand),
                Expr::ScalarFunction(call) if call.name() == "coalesce" => call.args.first(),
                _ => None,
            };
            // The default of an aggregate, as in `coalesce(sum(x), 0)`, says nothing of the rows in it.
            tested.extend(
                operand
                    .into_iter()
                    .flat_map(|operand| self.origin(operand, below).copies),
            );
            Ok(())
        })?;
        Ok(tested)
    }

    /// A result that passes over a metric that has no value, as `max(value)` does if one seed's is undefined.
    ///
    /// The query runs again with a very high and a very low number for each such value. Metrics are small.
    pub(super) fn skipped_undefined(
        &self,
        result: &Table,
        tested: &[Source],
    ) -> Result<Option<Doubt>> {
        for (input, (name, table)) in self.query.inputs.iter().enumerate() {
            let column = table.names().position(|name| name == "value");
            if !metrics::is_metrics(table)
                || column.is_some_and(|column| tested.contains(&Source { input, column }))
            {
                continue;
            }
            for filled in [1e100, -1e100]
                .into_iter()
                .filter_map(|stand_in| filled(table, stand_in))
            {
                let mut inputs = self.query.inputs.to_vec();
                inputs[input].1 = &filled;
                let other = Plan::of(
                    syntax::parse(self.query.text)?,
                    &Query {
                        inputs: &inputs,
                        ..*self.query
                    },
                )?;
                // A query that fails on such a number has not passed over it.
                if self
                    .engine
                    .table(&other)
                    .is_ok_and(|found| !agrees(result, &found))
                {
                    return Ok(Some(DoubtName::SkippedUndefined.doubt(
                        format!("some metrics of `{name}` have no `value`, and the result would change if they had"),
                        "their `note` says why; write `where value is not null` to leave them out",
                    )));
                }
            }
        }
        Ok(None)
    }
}

/// The table with a number for each missing `value`, if any is missing.
fn filled(table: &Table, stand_in: f64) -> Option<Table> {
    let numbers = table
        .get("value")
        .filter(|values| values.missing() > 0)?
        .numbers()?;
    let values = Column::floats(
        numbers
            .iter()
            .map(|x| if x.is_nan() { stand_in } else { *x }),
    );
    table.clone().with_column("value", values).ok()
}

/// Whether the tables differ only where the first has no value.
fn agrees(result: &Table, other: &Table) -> bool {
    let mut columns = result.columns().zip(other.columns());
    result.rows() == other.rows()
        && columns.all(|((_, own), (_, theirs))| {
            (own.values().zip(theirs.values())).all(|(a, b)| a.is_null() || a.matches(&b))
        })
}
