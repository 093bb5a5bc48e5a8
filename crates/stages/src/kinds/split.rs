//! The `split` stage: a population as training and test rows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_numeric::random::{Random, Rng};
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::Samples;
use effortlab_pipeline::kind::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab_prepare::Imputed;
use effortlab_table::doubt::Use;
use effortlab_table::{distinct::Distinct, population::Population};

/// Splits a population into `train` and `test`, by a fraction or as one fold of k-fold cross-validation.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// The population.
    data: Input,
    /// The fraction of rows in the training set, above 0 and at most 1. Give this, `test` or `folds`.
    train: Option<f64>,
    /// The fraction of rows in the test set, between 0 and 1. It is rounded up and taken from the start of the order,
    /// so with `rng: numpy` and no strata the parts are those of scikit-learn's `train_test_split`.
    #[serde(default)]
    test: Option<f64>,
    /// The number of folds, at least 2.
    folds: Option<usize>,
    /// The fold that is the test set, from 1 to `folds`. Feed it from an axis named `fold`.
    fold: Option<usize>,
    /// Use only this many rows, from the start of the population.
    first: Option<usize>,
    /// Whether to shuffle the rows before dividing them.
    #[serde(default = "default_shuffle")]
    shuffle: bool,
    /// The label, protected attributes or other columns to stratify by. Each combination of their values keeps its proportion in both parts.
    #[serde(default)]
    stratify: Vec<String>,
    /// The random number generator for shuffling; `numpy` gives the order of `RandomState(seed).permutation`.
    #[serde(default)]
    rng: Rng,
    /// The seed of the shuffle.
    #[serde(default)]
    seed: u64,
}

fn default_shuffle() -> bool {
    true
}

impl Stage for Split {
    const KIND: &'static str = "split";
    const VERSION: u32 = 3;
    const PORTS: &'static [Port] = &[Port::one("data", Shape::Population)];
    const EARLY: bool = true;
    const SAMPLES: Samples = Samples::Divides { held_out: "test" };

    fn outputs(&self) -> Vec<Output> {
        ["train", "test"]
            .map(|name| Output::new(name, Shape::Population))
            .into()
    }

    fn check(&self) -> Vec<StageError> {
        let fault = |place: &str, message: String| vec![StageError::new(message).at(place)];
        match (self.train, self.folds, self.fold) {
            _ if self.first == Some(0) => fault("first", "`first` must be at least 1".into()),
            (None, None, None) if self.test.is_some() => match self.test {
                Some(share) if !(share > 0.0 && share < 1.0) => fault(
                    "test",
                    format!("`test` is a share between 0 and 1, not {share}"),
                ),
                _ => Vec::new(),
            },
            _ if self.test.is_some() => fault(
                "test",
                "give only one of `train`, `test` and `folds`".into(),
            ),
            (Some(share), None, None) if share > 0.0 && share <= 1.0 => Vec::new(),
            (Some(share), None, None) => fault(
                "train",
                format!("`train` is a share above 0 and at most 1, not {share}"),
            ),
            (Some(_), ..) => fault(
                "train",
                "give `train` or `folds` and `fold`, not both".into(),
            ),
            (None, Some(0 | 1), _) => fault("folds", "there must be at least 2 folds".into()),
            (None, Some(folds), Some(fold)) if (1..=folds).contains(&fold) => Vec::new(),
            (None, Some(folds), Some(fold)) => fault(
                "fold",
                format!("folds run from 1 to {folds}, so there is no fold {fold}"),
            ),
            (None, Some(_), None) => vec![
                StageError::new("`folds` needs a `fold`")
                    .at("folds")
                    .hint("add `matrix: {fold: [1, 2, …]}` and `fold: $fold`"),
            ],
            (None, None, _) => vec![
                StageError::new("the split has no size")
                    .hint("set `train: 0.8`, or `folds` and `fold`"),
            ],
        }
    }

    fn unread(&self) -> Vec<StageError> {
        StageError::unread(!self.shuffle, &["seed", "rng"], "the rows are not shuffled")
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let people = Population::from_table(context.input("data")?)?;
        let size = self.first.unwrap_or(people.len());
        if size > people.len() {
            return Err(
                StageError::new(format!("the population has only {} rows", people.len()))
                    .at("first"),
            );
        }
        let order = if self.shuffle {
            Random::new(self.rng, self.seed).permutation(size)
        } else {
            (0..size).collect()
        };
        let strata = self.strata(&people, &order, context)?;
        // A test share is rounded up, as in scikit-learn.
        let is_test = match (self.test, self.train, self.folds, self.fold) {
            (Some(share), ..) => leading(&strata, |rows| (share * rows).ceil()),
            (_, Some(share), ..) => by_share(&strata, share),
            (.., Some(folds), Some(fold)) if folds <= size => by_fold(&strata, folds, fold - 1),
            _ => {
                return Err(
                    StageError::new(format!("there are more folds than the {size} rows"))
                        .at("folds"),
                );
            }
        };
        if let Some(note) = people.whole_rows_note("the split") {
            context.note("counts", note);
        }
        let (test, train): (Vec<usize>, Vec<usize>) = order.iter().partition(|row| is_test[**row]);
        let parts = [("train", train), ("test", test)];
        for (name, rows) in &parts {
            if rows.is_empty() && self.train.or(self.test).is_some_and(|share| share < 1.0) {
                let fault = StageError::new(format!(
                    "of {size} rows, this share leaves none for `{name}`"
                ));
                return Err(fault.at(self.test.map_or("train", |_| "test")));
            }
            let size = match people.weights().take(rows.iter().copied()) {
                counts @ Weights::Counts(_) => format!(", {} people", counts.size(rows.len())),
                _ => String::new(),
            };
            context.note(*name, format!("{} rows{size}", rows.len()));
        }
        let imputed = Imputed::of(people.table());
        let people = imputed.refill(people, &parts[0].1, context)?;
        Ok(parts
            .map(|(name, rows)| (name.to_owned(), imputed.take(people.table(), &rows)))
            .into())
    }
}

impl Split {
    /// The rows of each stratum, in shuffled order.
    fn strata(
        &self,
        people: &Population,
        order: &[usize],
        context: &Context,
    ) -> Result<Vec<Vec<usize>>, StageError> {
        let mut keys = Vec::new();
        for name in &self.stratify {
            let roles = people.roles();
            let attribute = roles.attributes.iter().find(|each| each.name == *name);
            let name = attribute.map_or(name, |attribute| &attribute.column);
            let column = people.table().column(name);
            let column = column.map_err(|error| StageError::from(error).at("stratify"))?;
            context
                .raise(column.doubt(Use::Category))
                .map_err(|error| error.at("stratify"))?;
            keys.push(Distinct::of(column).codes());
        }
        let mut strata: BTreeMap<Vec<Option<u32>>, Vec<usize>> = BTreeMap::new();
        for &row in order {
            strata
                .entry(keys.iter().map(|codes| codes[row]).collect())
                .or_default()
                .push(row);
        }
        Ok(strata.into_values().collect())
    }
}

/// Marks the test rows. The training set has exactly `round(share · n)`, with halves to even as in Python.
fn by_share(strata: &[Vec<usize>], share: f64) -> Vec<bool> {
    let is_training = leading(strata, |rows| (share * rows).round_ties_even());
    is_training.into_iter().map(|leads| !leads).collect()
}

/// Marks the first rows of each stratum. Applying `quota` to the running total keeps each within one row of its share.
fn leading(strata: &[Vec<usize>], quota: impl Fn(f64) -> f64) -> Vec<bool> {
    let quota = |rows: usize| quota(rows as f64) as usize;
    let mut leads = vec![false; strata.iter().map(Vec::len).sum()];
    let mut before = 0;
    for rows in strata {
        let count = quota(before + rows.len()) - quota(before);
        rows.iter().take(count).for_each(|&row| leads[row] = true);
        before += rows.len();
    }
    leads
}

/// Marks one fold's rows: a contiguous block of each stratum, sized as by round-robin assignment.
fn by_fold(strata: &[Vec<usize>], folds: usize, fold: usize) -> Vec<bool> {
    let mut is_test = vec![false; strata.iter().map(Vec::len).sum()];
    let mut before = 0;
    for rows in strata {
        let assigned = || (before..before + rows.len()).map(|row| row % folds);
        let start = assigned().filter(|&other| other < fold).count();
        let length = assigned().filter(|&other| other == fold).count();
        rows[start..start + length]
            .iter()
            .for_each(|&row| is_test[row] = true);
        before += rows.len();
    }
    is_test
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use effortlab_table::population::Roles;
    use effortlab_table::{Column, Table};

    /// The ids in each part, of a population in which every tenth person is `rare`.
    fn split(size: i64, mut settings: serde_json::Value) -> [Vec<i64>; 2] {
        let table = Table::new([
            ("id", Column::ints(0..size)),
            ("rare", Column::bools((0..size).map(|id| id % 10 == 0))),
        ]);
        let people = Population::new(Roles::default(), table.unwrap()).unwrap();
        settings["data"] = json!("people");
        let stage: Split = serde_json::from_value(settings).unwrap();
        assert_eq!(stage.check(), []);
        let parts = stage
            .run(&Context::default().with_input("data", people.into_table()))
            .unwrap();
        [0, 1].map(|part| {
            parts[part]
                .1
                .column("id")
                .unwrap()
                .numbers()
                .unwrap()
                .iter()
                .map(|&id| id as i64)
                .collect()
        })
    }

    #[test]
    fn a_numpy_split_takes_the_start_of_numpys_permutation() {
        let [train, test] = split(649, json!({"train": 0.7, "rng": "numpy", "seed": 4194}));
        assert_eq!(train[..8], [149, 55, 321, 281, 528, 291, 221, 82]);
        assert_eq!((train.len(), test.len()), (454, 195));
    }

    #[test]
    fn a_test_share_gives_scikit_learns_parts() {
        // train_test_split(range(11), test_size=0.2, random_state=0)
        assert_eq!(
            split(11, json!({"test": 0.2, "rng": "numpy", "seed": 0})),
            [vec![10, 6, 1, 7, 8, 3, 0, 5], vec![4, 9, 2]]
        );
    }

    #[test]
    fn unshuffled_parts_are_runs_of_the_first_rows() {
        assert_eq!(
            split(9, json!({"train": 0.8, "shuffle": false, "first": 5})),
            [vec![0, 1, 2, 3], vec![4]]
        );
        // As scikit-learn's KFold(3) gives for seven rows.
        let fold =
            |fold: usize| split(7, json!({"folds": 3, "fold": fold, "shuffle": false}))[1].clone();
        assert_eq!(
            [fold(1), fold(2), fold(3)],
            [vec![0, 1, 2], vec![3, 4], vec![5, 6]]
        );
    }

    #[test]
    fn strata_keep_their_share_for_every_seed() {
        for seed in 0..10 {
            let [train, test] = split(
                100,
                json!({"train": 0.8, "stratify": ["rare"], "seed": seed}),
            );
            assert_eq!(
                (train.len(), test.iter().filter(|id| *id % 10 == 0).count()),
                (80, 2)
            );
        }
    }

    #[test]
    fn stratified_folds_test_every_row_once() {
        let mut tested = Vec::new();
        for fold in 1..=4 {
            let [train, test] = split(103, json!({"folds": 4, "fold": fold, "stratify": ["rare"]}));
            assert!((25..=26).contains(&test.len()) && train.len() + test.len() == 103);
            assert!((2..=3).contains(&test.iter().filter(|id| *id % 10 == 0).count()));
            tested.extend(test);
        }
        tested.sort_unstable();
        assert_eq!(tested, (0..103).collect::<Vec<_>>());
    }
}
