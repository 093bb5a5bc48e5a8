//! DataFusion's optimisers, less the rules that could change whether a query fails, and with ours for the order of rows.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, config::ConfigOptions};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, LogicalPlanBuilder, when};
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::{PhysicalOptimizerRule, optimizer::PhysicalOptimizer};
use datafusion::physical_plan::{stream::RecordBatchStreamAdapter, union::UnionExec};
use futures::{StreamExt, TryStreamExt, stream};

use crate::functions::{JOIN_MARK, is_cast};
use crate::operator::{Node, Operator};

/// The first would compute a cast before the condition that guards it, and the second adds sums in parts.
const LEFT_OUT: [&str; 2] = [
    "common_sub_expression_eliminate",
    "single_distinct_aggregation_to_group_by",
];

pub(super) fn logical(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = groups_in_order(plan)?
        .transform_up_with_subqueries(without_mark)?
        .data;
    let mut optimizer = Optimizer::new();
    optimizer
        .rules
        .retain(|rule| !LEFT_OUT.contains(&rule.name()));
    Ok(optimizer
        .optimize(plan, state, |_, _| {})?
        .transform_up_with_subqueries(guarded)?
        .data)
}

pub(super) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    // Filters are pushed down for the sake of files, and would be merged again.
    rules.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    rules.insert(0, Arc::new(UnionsInOrder));
    rules
}

fn without_mark(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(mut join) = node else {
        return Ok(Transformed::no(node));
    };
    let is_mark =
        |part: &Expr| matches!(part, Expr::ScalarFunction(call) if call.name() == JOIN_MARK);
    join.filter = conjunction(
        join.filter
            .into_iter()
            .flat_map(split_conjunction_owned)
            .filter(|part| !is_mark(part)),
    );
    Ok(Transformed::yes(LogicalPlan::Join(join)))
}

/// Without `order by`, a result's groups come in the order of their keys.
fn groups_in_order(node: LogicalPlan) -> Result<LogicalPlan> {
    match &node {
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::SubqueryAlias(_) => Ok(node
            .map_children(|input| groups_in_order(input).map(Transformed::yes))?
            .data),
        LogicalPlan::Aggregate(groups) if !groups.group_expr.is_empty() => {
            let keys = node
                .schema()
                .columns()
                .into_iter()
                .take(groups.group_expr_len()?);
            LogicalPlanBuilder::from(node.clone())
                .sort(keys.map(|key| Expr::Column(key).sort(true, false)))?
                .build()
        }
        _ => Ok(node),
    }
}

/// A cast or a division in a condition sees only the rows that pass the others, as in `x <> 'n/a' and cast(x as real) > 1`.
fn guarded(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Filter(filter) = &node else {
        return Ok(Transformed::no(node));
    };
    let may_fail = |part: &Expr| {
        Ok(
            matches!(part, Expr::ScalarFunction(call) if is_cast(call) || ["/", "to_date", "to_timestamp"].contains(&call.name())),
        )
    };
    let parts = split_conjunction_owned(filter.predicate.clone()).into_iter();
    let (risky, safe): (Vec<_>, Vec<_>) =
        parts.partition(|part| part.exists(may_fail).unwrap_or(true));
    let Some((safe, risky)) = conjunction(safe).zip(conjunction(risky)) else {
        return Ok(Transformed::no(node));
    };
    Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(
        when(safe, risky).end()?,
        Arc::clone(&filter.input),
    )?)))
}

/// Reads the parts of a `union` one after the other, where DataFusion would make each a partition.
#[derive(Debug)]
struct UnionsInOrder;

impl PhysicalOptimizerRule for UnionsInOrder {
    fn optimize(&self, plan: Node, _: &ConfigOptions) -> Result<Node> {
        let in_order = plan.transform_up(|node| {
            if !node.is::<UnionExec>() {
                return Ok(Transformed::no(node));
            }
            Ok(Transformed::yes(Operator::above(
                node,
                |inputs, context| {
                    let union = Arc::clone(&inputs[0]);
                    let (parts, schema) = (
                        0..union.properties().partitioning.partition_count(),
                        union.schema(),
                    );
                    let batches = stream::iter(parts)
                        .map(move |part| union.execute(part, Arc::clone(&context)));
                    Ok(RecordBatchStreamAdapter::new(schema, batches.try_flatten()).boxed())
                },
            )))
        });
        Ok(in_order?.data)
    }

    fn name(&self) -> &str {
        "UnionsInOrder"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
