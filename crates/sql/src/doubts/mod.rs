//! What the types cannot catch, found on the typed plan.

mod columns;
mod joins;
mod lineage;
mod matches;
mod nulls;
mod weights;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use effortlab_table::{Table, population::Roles};
use itertools::Itertools;

use crate::{Answer, Engine, Plan, Query};
use lineage::Flow;

/// A query that has run.
struct Review<'a> {
    query: &'a Query<'a>,
    plan: &'a Plan,
    engine: &'a Engine,
}

/// The result with its weighting and the doubts that travel on, and the doubts that bear on it now.
pub fn review(query: &Query, plan: &Plan, engine: &Engine, table: Table) -> Result<Answer> {
    let review = Review {
        query,
        plan,
        engine,
    };
    let (mut doubts, mut minds_nulls) = (Vec::new(), Vec::new());
    plan.typed.apply_with_subqueries(|node: &LogicalPlan| {
        if !matches!(node, LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_)) {
            let below = review.below(node);
            doubts.extend(review.doubts_of_uses(node, &below)?);
            doubts.extend(review.ignored_weights(node, &below));
            doubts.extend(review.not_in_null(node)?);
            minds_nulls.extend(review.tested_for_null(node, &below)?);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    doubts.extend(review.skipped_undefined(&table, &minds_nulls)?);

    let result: Flow = review.flow(&plan.typed);
    let (table, left_behind) = review.pass_doubts_on(table, &result)?;
    let (joins, of_joins) = review.joins()?;
    let table = of_joins
        .iter()
        .fold(review.pass_weights_on(table, &result)?, Table::doubted);
    Ok(Answer {
        table,
        roles: result
            .inputs
            .iter()
            .find_map(|input| Roles::of(query.inputs[*input].1).ok()),
        joins,
        doubts: doubts.into_iter().chain(left_behind).unique().collect(),
    })
}
