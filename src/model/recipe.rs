//! All that decides a fit besides the rows, and the ranges that it must keep to.

use serde::{Deserialize, Serialize};

use super::{Command, Fairness, ModelError, ModelSettings, Scale};
use crate::learn::network::{Optimizer, Penalty};

const MOST_EPOCHS: usize = 1_000_000;
const MOST_LAYERS: usize = 1000;

/// A model keeps its recipe, so that a simulation can fit it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub model: ModelSettings,
    pub use_groups: bool,
    pub scale: Scale,
    pub fairness: Fairness,
    pub optimizer: Optimizer,
    pub holdout: f64,
    pub seed: u64,
}

#[derive(Default)]
struct Faults(Vec<ModelError>);

impl Faults {
    fn require(&mut self, holds: bool, place: &str, problem: impl Into<String>) {
        if !holds {
            self.0.push(ModelError::setting(place, problem));
        }
    }

    fn range(&mut self, place: &str, value: f64, holds: bool, range: &str) {
        self.require(
            holds && value.is_finite(),
            place,
            format!("must be {range}, not {value}"),
        );
    }

    fn positive(&mut self, place: &str, value: f64) {
        self.range(place, value, value > 0.0, "above 0");
    }

    fn not_negative(&mut self, place: &str, value: f64) {
        self.range(place, value, value >= 0.0, "0 or more");
    }

    fn share(&mut self, place: &str, value: f64) {
        self.range(place, value, (0.0..=1.0).contains(&value), "from 0 to 1");
    }
}

impl Recipe {
    /// Every fault that can be seen without the data.
    pub fn faults(&self) -> Vec<ModelError> {
        let mut faults = Faults::default();
        self.check_model(&mut faults);
        self.check_fairness(&mut faults);
        let Optimizer {
            rate,
            epochs,
            batch,
            weight_decay,
        } = self.optimizer;
        faults.positive("optimizer.rate", rate);
        faults.range(
            "optimizer.epochs",
            epochs as f64,
            (1..=MOST_EPOCHS).contains(&epochs),
            "from 1 to 1,000,000",
        );
        faults.positive("optimizer.batch", batch as f64);
        faults.not_negative("optimizer.weight_decay", weight_decay);
        faults.range(
            "holdout",
            self.holdout,
            (0.0..1.0).contains(&self.holdout),
            "at least 0 and under 1",
        );
        if let Scale::Listed { standard, min_max } = &self.scale {
            for name in standard.intersection(min_max) {
                faults.require(
                    false,
                    "scale",
                    format!("lists `{name}` under both `standard` and `min-max`; choose one"),
                );
            }
        }
        faults.0
    }

    fn check_model(&self, faults: &mut Faults) {
        match self.model {
            ModelSettings::Linear {} => {}
            ModelSettings::Ridge { alpha } | ModelSettings::Lasso { alpha } => {
                faults.not_negative("model.alpha", alpha)
            }
            ModelSettings::ElasticNet { alpha, l1_ratio } => {
                faults.not_negative("model.alpha", alpha);
                faults.share("model.l1_ratio", l1_ratio);
            }
            ModelSettings::Welfare { alpha, tau, .. } => {
                faults.range(
                    "model.alpha",
                    alpha,
                    alpha > 0.0 && alpha <= 1.0,
                    "above 0 and at most 1",
                );
                faults.range("model.tau", tau, true, "finite");
            }
            ModelSettings::Logistic { l2 } => faults.not_negative("model.l2", l2),
            ModelSettings::Tree { min_leaf, .. } => {
                faults.positive("model.min_leaf", min_leaf as f64)
            }
            ModelSettings::Mlp { ref hidden, l2 } => {
                faults.not_negative("model.l2", l2);
                faults.require(
                    !hidden.contains(&0),
                    "model.hidden",
                    "has a layer without units; leave that layer out",
                );
                faults.require(
                    hidden.len() <= MOST_LAYERS,
                    "model.hidden",
                    format!("may have at most {MOST_LAYERS} layers"),
                );
            }
            ModelSettings::Scores { accept, .. }
            | ModelSettings::Command(Command { accept, .. }) => {
                accept
                    .iter()
                    .for_each(|rule| faults.range("model.accept", rule.limit(), true, "finite"));
            }
        }
    }

    fn check_fairness(&self, faults: &mut Faults) {
        let Fairness {
            penalty,
            lambda,
            budget,
            bandwidth,
            ..
        } = self.fairness;
        lambda
            .iter()
            .for_each(|lambda| faults.share("fairness.lambda", *lambda));
        budget
            .iter()
            .for_each(|budget| faults.positive("fairness.budget", *budget));
        faults.positive("fairness.bandwidth", bandwidth);
        if penalty != Penalty::None {
            faults.require(
                lambda.is_some(),
                "fairness",
                "needs a `lambda` from 0 to 1, the penalty's weight",
            );
            faults.require(
                budget.is_some(),
                "fairness",
                "needs a `budget`, how far a rejected person may move",
            );
            faults.require(
                self.model.is_trained_by_descent(),
                "fairness.penalty",
                "works only with a `logistic` or `mlp` model",
            );
        }
    }
}
