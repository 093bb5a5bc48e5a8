//! Hyperparameter search by k-fold cross-validation.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Attachments, Model, ModelError, TrainingConfig, fit::Stream};
use effortlab_methods::learn::{FitError, ProgressFn};
use effortlab_numeric::{random::Random, sum::sum};
use effortlab_pipeline::{kind::Ordered, program::Supervisor};
use effortlab_table::population::Population;

const MAX_CANDIDATES: usize = 10_000;

/// A k-fold grid search. The lowest mean error wins: squared error for a regressor, the error rate for a classifier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    /// The values to try for each hyperparameter, such as `{model.alpha: [0.1, 1, 10], optimizer.rate: [0.01, 0.1]}`.
    /// Every combination is tried, and the earliest wins a tie.
    pub over: Ordered<Vec<Json>>,
    /// The number of folds, at least 2.
    #[serde(default = "three")]
    pub folds: usize,
    /// Whether the rows are shuffled, by `seed`, before they are cut into folds.
    #[serde(default = "yes")]
    pub shuffle: bool,
}

fn three() -> usize {
    3
}

fn yes() -> bool {
    true
}

/// One combination of values, and how it did.
pub struct Trial {
    /// One for each setting searched over.
    pub values: Vec<Json>,
    pub config: TrainingConfig,
    /// The mean error over the folds, or why a fit failed.
    pub error: Result<f64, FitError>,
}

impl Grid {
    /// Every combination, with the last setting changing fastest.
    fn candidates(
        &self,
        base: &TrainingConfig,
    ) -> Result<Vec<(Vec<Json>, TrainingConfig)>, ModelError> {
        let fault = |problem: String| ModelError::setting("search.over", problem);
        let count = self.over.iter().fold(1usize, |count, (_, values)| {
            count.saturating_mul(values.len())
        });
        if self.over.is_empty() || !(1..=MAX_CANDIDATES).contains(&count) {
            return Err(fault(format!(
                "must list values for each setting, in at most {MAX_CANDIDATES} combinations"
            )));
        }
        // To search a setting of the optimizer is to ask for it.
        let mut base = base.clone();
        if self
            .over
            .iter()
            .any(|(name, _)| name.starts_with("optimizer."))
        {
            base.optimizer.get_or_insert_default();
        }
        let mut written = serde_json::to_value(&base).map_err(|error| fault(error.to_string()))?;
        // Python itself refuses a setting that it does not take.
        if base
            .model
            .family()
            .program()
            .is_some_and(|own| own.call.is_some())
        {
            for name in self
                .over
                .iter()
                .filter_map(|(name, _)| name.strip_prefix("model.settings."))
            {
                let mut slot = Some(&mut written["model"]["settings"]);
                for step in name.split('.') {
                    slot = slot
                        .and_then(Json::as_object_mut)
                        .map(|all| all.entry(step).or_insert(Json::Null));
                }
            }
        }
        let names = searchable(&written);
        if let Some((name, _)) = self.over.iter().find(|(name, _)| !names.contains(name)) {
            let hint = effortlab_text::suggest::hint(name, names.iter().map(String::as_str));
            return Err(fault(format!(
                "names `{name}`, which is no setting of this fit; {hint}"
            )));
        }
        let read = |values: Vec<Json>| {
            let mut written = written.clone();
            for ((name, _), value) in self.over.iter().zip(&values) {
                let part = name
                    .split('.')
                    .try_fold(&mut written, |part, key| part.get_mut(key));
                *part.ok_or_else(|| {
                    fault(format!(
                        "names `{name}`, which another of its settings replaces"
                    ))
                })? = value.clone();
            }
            let unusable = |why: String| {
                fault(format!(
                    "has the unusable values {}: {why}",
                    Json::from(values.clone())
                ))
            };
            let config: TrainingConfig =
                serde_json::from_value(written).map_err(|error| unusable(error.to_string()))?;
            match config.faults().first() {
                Some(problem) => Err(unusable(problem.to_string())),
                None => Ok((values, config)),
            }
        };
        let lists = self.over.iter().map(|(_, values)| values.iter().cloned());
        lists.multi_cartesian_product().map(read).collect()
    }

    /// What is wrong with searching around this config, as far as can be seen without the data.
    pub fn fault(&self, base: &TrainingConfig) -> Option<ModelError> {
        if base.is_external() {
            return Some(ModelError::setting(
                "search",
                "has nothing to fit, since the model is made elsewhere; leave it out",
            ));
        }
        if self.folds < 2 {
            return Some(ModelError::setting("search.folds", "must be at least 2"));
        }
        self.candidates(base).err()
    }

    /// Tries every combination on the rows that `base` would fit on, and returns all with the position of the best.
    pub fn search(
        &self,
        base: &TrainingConfig,
        people: &Population,
        progress: ProgressFn,
        (attachments, supervisor): (&Attachments, &Arc<Supervisor>),
    ) -> Result<(Vec<Trial>, usize), ModelError> {
        let folds = self.cut(base, people)?;
        let candidates = self.candidates(base)?;
        let (done, total) = (AtomicU64::new(0), (candidates.len() * folds.len()) as u64);
        let try_one = |(values, config): (Vec<Json>, TrainingConfig)| {
            let on_fold = TrainingConfig {
                holdout: 0.0,
                ..config.clone()
            };
            let errors = folds.iter().map(|[train, test]| {
                let so_far = done.fetch_add(1, Ordering::Relaxed);
                if !progress(so_far, total) {
                    return Err(FitError::Interrupted.into());
                }
                let progress = |_, _| progress(done.load(Ordering::Relaxed), total);
                let fitted =
                    on_fold.fit(&people.take(train), &progress, attachments, supervisor)?;
                fold_error(&fitted.model, &people.take(test))
            });
            let error = match errors.collect::<Result<Vec<f64>, ModelError>>() {
                Ok(errors) => Ok(sum(&errors) / errors.len() as f64),
                Err(ModelError::Fit(failure)) if failure != FitError::Interrupted => Err(failure),
                Err(other) => return Err(other),
            };
            Ok(Trial {
                values,
                config,
                error,
            })
        };
        let trials: Vec<Result<Trial, ModelError>> =
            candidates.into_par_iter().map(try_one).collect();
        let trials = trials.into_iter().collect::<Result<Vec<Trial>, _>>()?;
        let error = |at: &usize| trials[*at].error.clone().unwrap_or(f64::INFINITY);
        let best = (0..trials.len())
            .min_by(|a, b| error(a).total_cmp(&error(b)))
            .unwrap_or_default();
        trials[best].error.clone()?;
        Ok((trials, best))
    }

    /// Each fold's training and test rows. The first folds take the rows that are left over.
    fn cut(
        &self,
        base: &TrainingConfig,
        people: &Population,
    ) -> Result<Vec<[Vec<usize>; 2]>, ModelError> {
        let mut rows = base.rows(people).fitted;
        if rows.len() < self.folds {
            return Err(ModelError::setting(
                "search.folds",
                format!(
                    "is more than the {} rows with a label; use fewer folds",
                    rows.len()
                ),
            ));
        }
        if self.shuffle {
            Random::stream(base.seed, Stream::Folds as u64).shuffle(&mut rows);
        }
        let start =
            |fold: usize| fold * (rows.len() / self.folds) + fold.min(rows.len() % self.folds);
        let fold = |fold: usize| {
            let mut train = rows.clone();
            let test = train.drain(start(fold)..start(fold + 1)).collect();
            train.sort_unstable();
            [train, test]
        };
        Ok((0..self.folds).map(fold).collect())
    }
}

/// The dotted names of the settings that a search may vary. The seed and the held-out rows are not among them.
fn searchable(written: &Json) -> Vec<String> {
    let mut names = vec!["scale".to_owned(), "use_groups".to_owned()];
    let mut parts = VecDeque::from(["model", "optimizer", "fairness"].map(String::from));
    while let Some(part) = parts.pop_front() {
        let keys = (part.split('.').fold(written, |outer, key| &outer[key]))
            .as_object()
            .into_iter()
            .flat_map(|settings| settings.keys());
        for name in keys
            .filter(|key| *key != "type")
            .map(|key| format!("{part}.{key}"))
        {
            parts.extend(name.starts_with("model.settings").then(|| name.clone()));
            names.push(name);
        }
    }
    names
}

fn fold_error(model: &Model, test: &Population) -> Result<f64, ModelError> {
    let error = |(score, &label): (f64, &f64)| match model.is_classifier() {
        true => (model.chance(score) - label).abs(),
        false => (score - label) * (score - label),
    };
    let scores = model.predict(test)?;
    let errors = Vec::from_iter(scores.into_iter().zip(test.labels()).map(error));
    Ok(test.weights().sum(&errors) / test.weights().total(test.len()))
}
