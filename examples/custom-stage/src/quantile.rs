//! A kind that works on any table: a column's quantile in each group.

use std::collections::BTreeMap;

use effortlab::stage::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab::table::{Column, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The least value of a column that a share of each group does not exceed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quantile {
    /// Any table.
    data: Input,
    /// The column of numbers. Rows without one do not count.
    column: String,
    /// The column that names the groups.
    by: String,
    /// That share, above 0 and at most 1; 0.5 gives the median.
    level: f64,
}

impl Stage for Quantile {
    const KIND: &'static str = "quantile";
    const VERSION: u32 = 1;
    const PORTS: &'static [Port] = &[Port::one("data", Shape::Table)];

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("metrics", Shape::Metrics)]
    }

    fn check(&self) -> Vec<StageError> {
        if self.level > 0.0 && self.level <= 1.0 {
            return Vec::new();
        }
        vec![StageError::new("a level is above 0 and at most 1").at("level")]
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let data = context.input("data")?;
        let numbers = data.column(&self.column)?.numbers();
        let numbers =
            numbers.ok_or_else(|| StageError::new("this column holds text").at("column"))?;
        let mut groups: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for (group, &number) in data.column(&self.by)?.values().zip(numbers.iter()) {
            if !number.is_nan() {
                groups.entry(group.to_string()).or_default().push(number);
            }
        }
        let quantiles = groups.values_mut().map(|numbers| {
            numbers.sort_by(f64::total_cmp);
            numbers[(self.level * numbers.len() as f64).ceil() as usize - 1]
        });
        let quantiles = Column::floats(quantiles);
        let same = |text: &str| Column::texts(groups.keys().map(|_| Some(text)));
        let metrics = Table::new([
            ("metric", same(&format!("{}_quantile", self.column))),
            ("attribute", same(&self.by)),
            ("statistic", same("group")),
            ("group", Column::texts(groups.keys().map(Some))),
            ("value", quantiles),
            (
                "n",
                Column::ints(groups.values().map(|numbers| numbers.len() as i64)),
            ),
        ])?;
        Ok(vec![("metrics".to_owned(), metrics)])
    }
}
