//! A kind that reads a population's roles and scores a model.

use effortlab::inputs::{Model, Population};
use effortlab::stage::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab::table::{Column, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The share of each group whose decision changes when a feature is scaled.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlipRate {
    /// A classifier.
    model: Input,
    /// A population.
    data: Input,
    /// A numeric feature.
    feature: String,
    /// What it is multiplied by.
    factor: f64,
}

impl Stage for FlipRate {
    const KIND: &'static str = "flip_rate";
    const VERSION: u32 = 1;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("metrics", Shape::Metrics)]
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let model = Model::read(context, "model")?;
        let people = Population::read(context, "data")?;
        let feature = (people.features())
            .find(|feature| feature.name == self.feature && feature.levels.is_none())
            .ok_or_else(|| StageError::new("this is no numeric feature").at("feature"))?;
        let scaled = Column::floats(feature.values.iter().map(|value| value * self.factor));
        let before = model.accept_chances(&people)?;
        let after = model.accept_chances(&people.with_feature(feature.name, scaled)?)?;

        let mut rows = Vec::new();
        for attribute in people.attributes() {
            let mut sums = vec![(0.0, 0.0); attribute.groups.len()];
            for (row, weight) in people.weights().enumerate() {
                let (flipped, all) = &mut sums[attribute.members[row] as usize];
                *flipped += weight * (after[row] - before[row]).abs();
                *all += weight;
            }
            let groups = attribute.groups.iter().zip(sums);
            rows.extend(groups.map(|(group, sums)| (attribute.name, group, sums.0 / sums.1)));
        }
        let same = |text: &str| Column::texts(rows.iter().map(|_| Some(text)));
        let metrics = Table::new([
            ("metric", same("flip_rate")),
            (
                "attribute",
                Column::texts(rows.iter().map(|row| Some(row.0))),
            ),
            ("statistic", same("group")),
            ("group", Column::texts(rows.iter().map(|row| Some(row.1)))),
            ("value", Column::floats(rows.iter().map(|row| row.2))),
        ])?;
        Ok(vec![("metrics".to_owned(), metrics)])
    }
}
