//! The `generate` stage: synthetic data from a Gaussian mixture, with a component per group and label.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_numeric::random::{Random, Rng};
use effortlab_pipeline::kind::{Context, Output, Outputs, Shape, Stage, StageError};
use effortlab_table::{Column, Table, Value, select::OneOrMany};

/// 4 GB of numbers.
const MAX_CELLS: usize = 500_000_000;

/// Draws a table row by row: a group, then a label of 0 or 1, then independent Gaussian features.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    /// The number of rows.
    rows: usize,
    /// The names of the feature columns.
    features: Vec<String>,
    /// The name of the group column.
    #[serde(default = "group_column")]
    group: String,
    /// The name of the label column.
    #[serde(default = "label_column")]
    label: String,
    /// The groups, whose shares add up to 1.
    groups: Vec<Group>,
    /// The random number generator; `numpy` follows `RandomState(seed)`.
    #[serde(default)]
    rng: Rng,
    /// The random seed.
    #[serde(default)]
    seed: u64,
}

fn group_column() -> String {
    "group".to_owned()
}

fn label_column() -> String {
    "label".to_owned()
}

/// One group of the mixture.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GeneratedGroup")]
struct Group {
    /// Its value in the group column. The default is its index in the list, from 0.
    #[serde(default)]
    name: Value,
    /// The probability that a row belongs to this group. One group may omit it, and gets the remainder.
    share: Option<f64>,
    /// The base rate: the probability of label 1 within the group.
    positive_rate: f64,
    /// The feature distribution given label 0.
    negative: Gaussian,
    /// The feature distribution given label 1.
    positive: Gaussian,
}

/// Independent Gaussian features.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GeneratedFeatures")]
struct Gaussian {
    /// A mean for each feature.
    mean: Vec<f64>,
    /// One variance for all features, or a list with one for each.
    variance: OneOrMany<f64>,
}

impl Gaussian {
    fn draw(&self, feature: usize, random: &mut Random) -> f64 {
        let variance = self.variance[feature % self.variance.len()];
        self.mean[feature] + variance.sqrt() * random.normal()
    }

    fn check(&self, features: usize) -> Option<(&'static str, String)> {
        if self.mean.len() != features || !self.mean.iter().all(|mean| mean.is_finite()) {
            return Some((
                "mean",
                format!("`mean` needs a finite number for each of the {features} features"),
            ));
        }
        let valid = [1, features].contains(&self.variance.len())
            && self
                .variance
                .iter()
                .all(|v| (0.0..f64::INFINITY).contains(v));
        (!valid).then(|| {
            (
                "variance",
                format!("`variance` needs one number, or {features}, none below 0"),
            )
        })
    }
}

impl Generate {
    fn shares(&self) -> Vec<f64> {
        let given: f64 = self.groups.iter().filter_map(|group| group.share).sum();
        self.groups
            .iter()
            .map(|group| group.share.unwrap_or(1.0 - given))
            .collect()
    }

    fn names(&self) -> Vec<Value> {
        let name = |(group, index): (&Group, i64)| {
            if group.name.is_null() {
                index.into()
            } else {
                group.name.clone()
            }
        };
        self.groups.iter().zip(0..).map(name).collect()
    }
}

impl Stage for Generate {
    const KIND: &'static str = "generate";
    const VERSION: u32 = 2;
    const EARLY: bool = true;

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("table", Shape::Table)]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        let mut require = |holds: bool, place: &str, message: &str| {
            faults.extend((!holds).then(|| StageError::new(message).at(place)));
        };
        let cells = self.rows.saturating_mul(self.features.len() + 2);
        require(
            (1..=MAX_CELLS).contains(&cells),
            "rows",
            "there must be at least one row, and at most 500 million cells",
        );
        let mut columns = self.features.iter().chain([&self.group, &self.label]);
        require(
            columns.all_unique(),
            "features",
            "every column needs a name of its own",
        );
        require(
            self.names().iter().map(Value::to_string).all_unique(),
            "groups",
            "every group needs a name of its own",
        );
        let shares = self.shares();
        let omitted = self.groups.iter().filter(|group| group.share.is_none());
        let add_up = (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9
            && shares.iter().all(|&share| share > -1e-9);
        require(
            add_up && omitted.count() < 2,
            "groups",
            "the groups' shares must add up to 1; only one group may leave its share out",
        );
        for (index, group) in self.groups.iter().enumerate() {
            let place = format!("groups.{index}.positive_rate");
            require(
                (0.0..=1.0).contains(&group.positive_rate),
                &place,
                "a rate lies between 0 and 1",
            );
            for (label, gaussian) in [("negative", &group.negative), ("positive", &group.positive)]
            {
                if let Some((setting, message)) = gaussian.check(self.features.len()) {
                    require(
                        false,
                        &format!("groups.{index}.{label}.{setting}"),
                        &message,
                    );
                }
            }
        }
        faults
    }

    fn run(&self, _: &Context) -> Result<Outputs, StageError> {
        let mut total = 0.0;
        let mut bounds = self.shares();
        for share in &mut bounds {
            total += *share;
            *share = total;
        }
        // The last group absorbs the rounding error of the cumulative sum.
        bounds.pop();
        let mut random = Random::new(self.rng, self.seed);
        let mut features = vec![Vec::with_capacity(self.rows); self.features.len()];
        let (mut groups, mut labels) =
            (Vec::with_capacity(self.rows), Vec::with_capacity(self.rows));
        for _ in 0..self.rows {
            let draw = random.uniform();
            let index = bounds.partition_point(|&bound| draw > bound);
            let group = &self.groups[index];
            let positive = random.uniform() > 1.0 - group.positive_rate;
            let gaussian = if positive {
                &group.positive
            } else {
                &group.negative
            };
            for (feature, values) in features.iter_mut().enumerate() {
                values.push(gaussian.draw(feature, &mut random));
            }
            groups.push(index);
            labels.push(i64::from(positive));
        }
        let features = features.into_iter().map(Column::floats);
        let groups = Column::from_values(&self.names()).take(&groups);
        let others = [(&self.group, groups), (&self.label, Column::ints(labels))];
        let table = Table::new(self.features.iter().zip(features).chain(others))?;
        Ok(vec![("table".to_owned(), table)])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(second_share: f64) -> Generate {
        let gaussian = |mean: [f64; 2], variance: f64| json!({"mean": mean, "variance": variance});
        let settings = json!({
            "rows": 20000, "rng": "numpy", "features": ["x1", "x2"], "group": "z", "label": "y",
            "groups": [
                {"share": 0.6, "positive_rate": 0.3, "negative": gaussian([-0.1, -0.2], 0.4), "positive": gaussian([0.1, 0.4], 0.2)},
                {"share": second_share, "positive_rate": 0.5, "negative": gaussian([-0.2, -0.3], 0.2), "positive": gaussian([0.4, 0.3], 0.1)},
            ],
        });
        serde_json::from_value(settings).unwrap()
    }

    /// The figures are those of NumPy's `RandomState(0)` for the synthetic data of Chakar et al. 2024.
    #[test]
    fn numpy_gives_the_published_rows() {
        let stage = settings(0.4);
        assert_eq!(stage.check(), []);
        let table = stage.run(&Context::default()).unwrap().remove(0).1;
        let column = |name| table.column(name).unwrap().numbers().unwrap();
        assert!(
            (column("x1")[0] - 0.537705).abs() < 1e-6 && (column("x2")[0] - 1.402158).abs() < 1e-6
        );
        assert_eq!(
            [column("z"), column("y")].map(|cells| cells.iter().sum::<f64>()),
            [7880.0, 7557.0]
        );
    }

    #[test]
    fn shares_must_add_up() {
        assert_eq!(settings(0.5).check()[0].place.as_deref(), Some("groups"));
    }
}
