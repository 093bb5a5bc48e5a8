//! Traces each column of a plan to the inputs' columns.

use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Column as Reference;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, Expr, JoinType, LogicalPlan, ScalarUDFImpl};
use effortlab_table::Column;
use itertools::Itertools;

use super::Review;
use crate::functions::implicit_cast;

/// A column of an input, by their places.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub input: usize,
    pub column: usize,
}

/// Where a value comes from.
#[derive(Clone, Default)]
pub struct Origin {
    /// The columns whose cells it repeats.
    pub copies: BTreeSet<Source>,
    /// Those, and the columns that it is calculated from.
    pub sources: BTreeSet<Source>,
}

/// The rows that a node gives.
#[derive(Default)]
pub struct Flow {
    pub columns: Vec<Origin>,
    places: HashMap<Reference, usize>,
    /// The inputs that were read for them, in order.
    pub inputs: Vec<usize>,
    /// Those of them whose rows have not been aggregated.
    pub unaggregated: Vec<usize>,
}

impl Origin {
    fn merge(&mut self, other: Self) {
        self.copies.extend(other.copies);
        self.sources.extend(other.sources);
    }
}

impl Review<'_> {
    pub(super) fn cells(&self, source: Source) -> Option<(&str, &Column)> {
        self.query.inputs[source.input]
            .1
            .columns()
            .nth(source.column)
    }

    /// The columns whose cells an expression repeats.
    pub(super) fn copied(&self, expression: &Expr, below: &Flow) -> Vec<(&str, &Column)> {
        self.origin(expression, below)
            .copies
            .into_iter()
            .filter_map(|source| self.cells(source))
            .collect()
    }

    pub(super) fn origin(&self, expression: &Expr, below: &Flow) -> Origin {
        let mut origin = Origin::default();
        drop(expression.apply(|part| {
            origin.merge(match part {
                Expr::Column(name) => below
                    .places
                    .get(name)
                    .and_then(|at| below.columns.get(*at))
                    .cloned()
                    .unwrap_or_default(),
                Expr::ScalarSubquery(inner) => self
                    .flow(&inner.subquery)
                    .columns
                    .into_iter()
                    .next()
                    .unwrap_or_default(),
                Expr::OuterReferenceColumn(_, name) => self.named(&name.name),
                _ => Origin::default(),
            });
            Ok(TreeNodeRecursion::Continue)
        }));
        if !is_copy(expression) {
            origin.copies.clear();
        }
        origin
    }

    /// Every input's column of this name.
    fn named(&self, key: &str) -> Origin {
        let tables = self.query.inputs.iter().enumerate();
        let found = tables.filter_map(|(input, (_, table))| {
            Some(Source {
                input,
                column: table
                    .names()
                    .position(|name| self.plan.keys.of(name) == key)?,
            })
        });
        let sources = BTreeSet::from_iter(found);
        Origin {
            copies: sources.clone(),
            sources,
        }
    }

    /// The rows that a node reads, with the columns of all its inputs side by side.
    pub(super) fn below(&self, node: &LogicalPlan) -> Flow {
        let mut all = Flow::default();
        for flow in node.inputs().into_iter().map(|input| self.flow(input)) {
            let first = all.columns.len();
            all.places
                .extend(flow.places.into_iter().map(|(name, at)| (name, first + at)));
            all.columns.extend(flow.columns);
            all.inputs.extend(flow.inputs);
            all.unaggregated.extend(flow.unaggregated);
        }
        all.inputs = all.inputs.into_iter().unique().collect();
        all
    }

    pub(super) fn flow(&self, node: &LogicalPlan) -> Flow {
        let mut flow = self.below(node);
        let width = node.schema().fields().len();
        let origins = |expressions: &[Expr]| {
            Vec::from_iter(
                expressions
                    .iter()
                    .map(|expression| self.origin(expression, &flow)),
            )
        };
        match node {
            LogicalPlan::TableScan(scan) => {
                if let Some(input) = self
                    .query
                    .inputs
                    .iter()
                    .position(|(name, _)| self.plan.keys.of(name) == scan.table_name.table())
                {
                    let own = |column| BTreeSet::from([Source { input, column }]);
                    flow.columns = (0..width)
                        .map(|column| Origin {
                            copies: own(column),
                            sources: own(column),
                        })
                        .collect();
                    (flow.inputs, flow.unaggregated) = (vec![input], vec![input]);
                }
            }
            LogicalPlan::Projection(projection) => flow.columns = origins(&projection.expr),
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                flow.columns = origins(&distinct.select_expr)
            }
            LogicalPlan::Window(window) => flow.columns.extend(origins(&window.window_expr)),
            LogicalPlan::Aggregate(groups) => {
                let keys = groups.group_expr.iter().flat_map(|key| match key {
                    Expr::GroupingSet(set) => set.distinct_expr().into_iter().cloned().collect(),
                    key => vec![key.clone()],
                });
                let (mut columns, aggregates) =
                    (origins(&keys.collect_vec()), origins(&groups.aggr_expr));
                columns.resize(width - aggregates.len(), Origin::default());
                (flow.columns, flow.unaggregated) = ([columns, aggregates].concat(), Vec::new());
            }
            LogicalPlan::Distinct(_) => flow.unaggregated.clear(),
            LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) => {
                for (at, origin) in flow.columns.split_off(width).into_iter().enumerate() {
                    flow.columns[at % width].merge(origin);
                }
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti) =>
            {
                flow = self.flow(&join.left)
            }
            _ => {}
        }
        flow.columns.resize(width, Origin::default());
        flow.places = node.schema().columns().into_iter().zip(0..).collect();
        flow
    }
}

/// Whether an expression repeats cells as they are, as the key of a full join or a filled gap does.
fn is_copy(expression: &Expr) -> bool {
    match expression {
        Expr::Column(_) | Expr::OuterReferenceColumn(..) => true,
        Expr::Alias(alias) => is_copy(&alias.expr),
        Expr::Cast(cast) => is_copy(&cast.expr),
        Expr::ScalarFunction(call) if call.name() == "coalesce" => call.args.iter().all(is_copy),
        // A whole number is widened beside fractions.
        Expr::ScalarFunction(call) => {
            call.name() == implicit_cast(DataType::Float64).name() && call.args.iter().all(is_copy)
        }
        _ => false,
    }
}
