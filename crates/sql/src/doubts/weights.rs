//! Follows a population's weights through a query.

use datafusion::common::Result;
use datafusion::logical_expr::expr::{AggregateFunctionParams, WindowFunctionParams};
use datafusion::logical_expr::{Expr, LogicalPlan};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::doubt::{About, Use};
use effortlab_table::{Table, population::Weighting};
use itertools::Itertools;

use super::Review;
use super::lineage::{Flow, Source};
use crate::functions::STATISTICS;
use crate::plan::uncast;

/// The name and the arguments of an aggregate that counts each row once. A plain `count` gives the size of the sample, and is none.
fn summed(expression: &Expr) -> Option<(&str, &[Expr])> {
    let (name, arguments, is_distinct, filter) = match uncast(expression) {
        Expr::AggregateFunction(call) => {
            let AggregateFunctionParams {
                args,
                distinct,
                filter,
                ..
            } = &call.params;
            (call.func.name(), args, *distinct, filter)
        }
        Expr::WindowFunction(call) => {
            let WindowFunctionParams {
                args,
                distinct,
                filter,
                ..
            } = &call.params;
            (call.fun.name(), args, *distinct, filter)
        }
        _ => return None,
    };
    let counts_some =
        name == "count" && (filter.is_some() || matches!(arguments[..], [Expr::Case(_)]));
    let counts_all = ["sum", "avg", "ntile", "percent_rank", "cume_dist"].contains(&name);
    (!is_distinct && (counts_some || counts_all || STATISTICS.contains(&name)))
        .then_some((name, arguments))
}

impl Review<'_> {
    /// The weighting of each of these inputs that has one, and its column.
    fn weightings(&self, inputs: &[usize]) -> Vec<(Weighting, Source)> {
        let of = |&input: &usize| {
            let table = self.query.inputs[input].1;
            let weighting = Weighting::of(table)?;
            let column = table.names().position(|name| name == weighting.column)?;
            Some((weighting, Source { input, column }))
        };
        inputs.iter().unique().filter_map(of).collect()
    }

    /// A mean, a sum or another statistic of weighted people that passes over their weights.
    pub(super) fn ignored_weights(&self, node: &LogicalPlan, below: &Flow) -> Option<Doubt> {
        let weightings = self.weightings(&below.unaggregated);
        let expressions = node.expressions();
        let aggregates = Vec::from_iter(expressions.iter().filter_map(summed));
        aggregates.iter().find_map(|(name, arguments)| {
            let sources = Vec::from_iter(arguments.iter().flat_map(|argument| self.origin(argument, below).sources));
            let Some((Weighting { column, .. }, source)) = weightings.first() else {
                // An earlier query may have left the weights behind.
                let lost = sources.iter().map(|source| self.cells(*source)?.1.doubt(Use::Unweighted));
                return lost.collect::<Option<Vec<_>>>()?.pop().filter(|_| !below.unaggregated.is_empty());
            };
            let input = self.query.inputs[source.input].0;
            // `avg(x * w)` divides by the count of rows, unless another aggregate makes up for it.
            let is_by_rows = *name == "avg" && aggregates.len() == 1 && matches!(arguments.first().map(uncast), Some(Expr::ScalarFunction(call)) if call.name() == "*");
            (is_by_rows || weightings.iter().all(|(_, weight)| !sources.contains(weight))).then(|| {
                DoubtName::IgnoredWeights.doubt(
                    format!("`{input}` is weighted by `{column}`, and an aggregate counts each of its rows once"),
                    format!("weight it: a mean is `1.0 * sum(x * {column}) / sum({column})`, over the rows that have an `x`"),
                )
            })
        })
    }

    /// The result with the weighting that it carries on, or else with a doubt about the one that it lost.
    pub(super) fn pass_weights_on(&self, table: Table, result: &Flow) -> Result<Table> {
        let carried = |(weighting, source): (Weighting, Source)| {
            let columns = || table.names().zip(&result.columns);
            let (name, _) = columns()
                .find(|(name, origin)| {
                    *name == weighting.column && origin.sources.contains(&source)
                })
                .or_else(|| columns().find(|(_, origin)| origin.copies.contains(&source)))?;
            Some(Weighting {
                column: name.to_owned(),
                ..weighting
            })
        };
        let mut carried = Vec::from_iter(
            self.weightings(&result.inputs)
                .into_iter()
                .filter_map(carried)
                .dedup(),
        );
        if carried.len() > 1 {
            return Ok(table.doubted(&About::MixedWeights(
                carried.iter().map(ToString::to_string).collect(),
            )));
        } else if let Some(weighting) = carried.pop() {
            return Ok(weighting.mark(table));
        }
        let Some((Weighting { column, .. }, weight)) =
            self.weightings(&result.unaggregated).into_iter().next()
        else {
            return Ok(table);
        };
        // A column that was calculated from the weights may stand in for them.
        let about = About::LostWeights {
            input: self.query.inputs[weight.input].0.to_owned(),
            column,
        };
        let columns = table
            .columns()
            .zip(&result.columns)
            .map(
                |((name, cells), origin)| match origin.sources.contains(&weight) {
                    true => (name, cells.clone()),
                    false => (name, cells.clone().doubted(name, about.clone())),
                },
            );
        Ok(Table::new(columns).map_err(|error| crate::SqlError::plain(error.to_string()))?)
    }
}
