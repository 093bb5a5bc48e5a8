//! Says of each join how its rows match, and doubts one that drops or repeats the rows of its first table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, lit,
};
use effortlab_table::doubt::{About, JoinedRows};

use super::{Review, lineage::Source, matches::Matches};
use crate::{functions::JOIN_MARK, plan::uncast};

/// What the plan does with a join's rows afterwards.
#[derive(Clone, Default)]
struct Afterwards {
    /// The conditions of the `where` that follows it.
    conditions: Vec<Expr>,
    /// The columns by which its rows are grouped or made distinct.
    grouped_by: BTreeSet<Source>,
    /// Whether a later condition keeps the rows whose number is 1.
    keeps_first: bool,
    /// Whether they only decide a value or a condition.
    is_in_subquery: bool,
}

type Found = BTreeMap<usize, (String, Vec<About>)>;

fn number_of(part: &Expr) -> Option<usize> {
    match part {
        Expr::ScalarFunction(call) if call.name() == JOIN_MARK => {
            match call.args.first()?.as_literal()? {
                ScalarValue::Int64(number) => usize::try_from((*number)?).ok(),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether the rows of a plan are enough to work out a condition.
fn suffices(plan: &LogicalPlan, condition: &Expr) -> bool {
    condition
        .column_refs()
        .into_iter()
        .all(|column| plan.schema().has_column(column))
}

impl Review<'_> {
    /// A note on each join, and the doubts about them.
    pub(super) fn joins(&self) -> Result<(Vec<String>, Vec<About>)> {
        let mut found = Found::new();
        self.find_joins(&self.plan.typed, Afterwards::default(), &mut found)?;
        let (notes, doubts): (_, Vec<_>) = found.into_values().unzip();
        Ok((notes, doubts.concat()))
    }

    fn find_joins(
        &self,
        node: &LogicalPlan,
        mut afterwards: Afterwards,
        found: &mut Found,
    ) -> Result<()> {
        node.apply_subqueries(|subquery| {
            self.find_joins(
                subquery,
                Afterwards {
                    is_in_subquery: true,
                    ..Afterwards::default()
                },
                found,
            )?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        match node {
            LogicalPlan::Filter(filter) => afterwards
                .conditions
                .extend(split_conjunction(&filter.predicate).into_iter().cloned()),
            LogicalPlan::Join(join) => self.judge_join(join, &afterwards, found)?,
            _ => afterwards.conditions.clear(),
        }
        afterwards.keeps_first |= afterwards.conditions.iter().any(|part| {
    matches!(part, Expr::BinaryExpr(test) if test.op == Operator::Eq && *test.right == lit(1_i64))
});
        if let LogicalPlan::Window(window) = node
            && afterwards.keeps_first
        {
            let below = self.below(node);
            let keys = window
                .window_expr
                .iter()
                .flat_map(|call| match uncast(call) {
                    Expr::WindowFunction(call) if call.fun.name() == "row_number" => {
                        &call.params.partition_by[..]
                    }
                    _ => &[],
                });
            afterwards
                .grouped_by
                .extend(keys.flat_map(|key| self.origin(key, &below).copies));
        }
        if matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_)) {
            afterwards.grouped_by.extend(
                self.flow(node)
                    .columns
                    .into_iter()
                    .flat_map(|origin| origin.copies),
            );
        }
        node.inputs()
            .into_iter()
            .try_for_each(|input| self.find_joins(input, afterwards.clone(), found))
    }

    fn judge_join(&self, join: &Join, afterwards: &Afterwards, found: &mut Found) -> Result<()> {
        let mut on = Vec::from_iter(join.filter.iter().flat_map(split_conjunction).cloned());
        let Some(number) = on
            .iter()
            .find_map(number_of)
            .filter(|number| !found.contains_key(number))
        else {
            return Ok(());
        };
        on.retain(|part| number_of(part).is_none());
        let (written, whole) = (&self.plan.joins[number], LogicalPlan::Join(join.clone()));
        let (mut first, mut other) = ((&written.left, &*join.left), (&written.right, &*join.right));
        if join.join_type == JoinType::Right {
            (first, other) = (other, first);
        }
        if on.is_empty() {
            let links = |part: &&Expr| {
                suffices(&whole, part) && !suffices(first.1, part) && !suffices(other.1, part)
            };
            on.extend(afterwards.conditions.iter().filter(links).cloned());
        }
        // A table after a comma may be tied to one that comes later.
        let is_tied_later = |part: &Expr| {
            !suffices(&whole, part)
                && part
                    .column_refs()
                    .iter()
                    .any(|column| whole.schema().has_column(column))
        };
        if on.is_empty()
            && (written.is_cross
                || written.is_comma && afterwards.conditions.iter().any(is_tied_later))
        {
            return Ok(());
        }
        let wanted = conjunction(
            afterwards
                .conditions
                .iter()
                .filter(|part| suffices(first.1, part))
                .cloned(),
        );
        let people = wanted
            .into_iter()
            .try_fold(
                LogicalPlanBuilder::from(first.1.clone()),
                LogicalPlanBuilder::filter,
            )?
            .build()?;
        let counted = self.count_matches([&people, other.1], &on);
        let [own, theirs]: [Matches; 2] = match counted {
            Ok(counted) => counted,
            Err(error) if self.query.cancel.load(Ordering::Relaxed) => return Err(error),
            // It depends on an outer row or on a recursion, and cannot run alone.
            Err(_) => {
                found.insert(
                    number,
                    (format!("on line {}: not counted", written.line), Vec::new()),
                );
                return Ok(());
            }
        };
        let side = |name: &str,
                    Matches {
                        rows,
                        none,
                        several,
                    }| {
            format!("of {rows} rows of {name}, {none} match none and {several} several")
        };
        let note = format!(
            "on line {}: {}; {}",
            written.line,
            side(first.0, own),
            side(other.0, theirs)
        );

        // `where` may leave one partner of several.
        let narrowing = afterwards.conditions.iter().filter(|part| {
            suffices(&whole, part) && !suffices(first.1, part) && !on.contains(part)
        });
        let narrowed = Vec::from_iter(on.iter().chain(narrowing).cloned());
        let several = match own.several > 0 && narrowed.len() > on.len() {
            true => self
                .count_matches([&people, other.1], &narrowed)
                .map_or(own.several, |[own, _]| own.several),
            false => own.several,
        };
        let people = self.flow(first.1);
        let is_regrouped = on
            .iter()
            .flat_map(|part| self.origin(part, &people).sources)
            .any(|key| afterwards.grouped_by.contains(&key));
        let rows = |rows| JoinedRows {
            first: first.0.clone(),
            other: other.0.clone(),
            rows,
            total: own.rows,
        };
        let doubts = [
            (own.none > 0 && join.join_type == JoinType::Inner)
                .then(|| About::Unmatched(rows(own.none))),
            (several > 0 && !is_regrouped).then(|| About::Multiplied(rows(several))),
        ];
        let is_meant = written.is_cross || afterwards.is_in_subquery;
        found.insert(
            number,
            (
                note,
                doubts.into_iter().flatten().filter(|_| !is_meant).collect(),
            ),
        );
        Ok(())
    }
}
