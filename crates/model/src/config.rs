//! The training configuration: all that decides a fit besides the rows, and its valid ranges.

use serde::{Deserialize, Serialize};

use super::{Fairness, ModelError, ModelSettings, Scale, error::Faults, fit::Learns};
use effortlab_methods::learn::{network::Optimizer, penalty::Penalty};

const MAX_EPOCHS: usize = 1_000_000;

/// A model keeps its configuration, so that a simulation can fit it again. It is stored whole, so a
/// new field must be skipped at its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingConfig {
    pub model: ModelSettings,
    pub use_groups: bool,
    pub scale: Scale,
    pub fairness: Fairness,
    pub optimizer: Option<Optimizer>,
    pub holdout: f64,
    pub seed: u64,
}

impl TrainingConfig {
    /// Whether the model was made elsewhere, so that there is nothing to fit.
    pub fn is_external(&self) -> bool {
        self.model.family().learns() == Learns::Nothing
    }

    /// Every fault that can be seen without the data.
    pub fn faults(&self) -> Vec<ModelError> {
        let (mut faults, optimizer) = (
            Faults::default(),
            self.optimizer.clone().unwrap_or_default(),
        );
        self.model.family().check(&mut faults);
        self.check_accept(&mut faults);
        self.check_fairness(&mut faults);
        faults.require(
            self.optimizer.is_none() || !self.model.family().has_l1(),
            "model.l1",
            "needs the default solver; leave `optimizer` out",
        );
        faults.positive("optimizer.rate", optimizer.rate);
        faults.range(
            "optimizer.epochs",
            optimizer.epochs as f64,
            (1..=MAX_EPOCHS).contains(&optimizer.epochs),
            "from 1 to 1,000,000",
        );
        faults.positive("optimizer.batch", optimizer.batch as f64);
        faults.not_negative("optimizer.weight_decay", optimizer.weight_decay);
        let in_range = (0.0..1.0).contains(&self.holdout);
        faults.range("holdout", self.holdout, in_range, "at least 0 and under 1");
        if let Scale::Listed { standard, min_max } = &self.scale {
            for name in standard.intersection(min_max) {
                let problem =
                    format!("lists `{name}` under both `standard` and `min-max`; choose one");
                faults.require(false, "scale", problem);
            }
        }
        faults.0
    }

    fn check_accept(&self, faults: &mut Faults) {
        let family = self.model.family();
        let Some(accept) = family.accept() else {
            return;
        };
        let is_own = !self.is_external() && !family.is_command();
        match accept.rule() {
            Err((share, _)) => faults.range(
                "model.accept",
                share,
                share > 0.0 && share <= 1.0,
                "a share above 0 and at most 1",
            ),
            Ok(rule) if is_own && family.program().is_none() => {
                faults.share("model.accept", rule.threshold())
            }
            Ok(rule) => faults.range("model.accept", rule.threshold(), true, "finite"),
        }
        let problem = "takes low scores, but this model scores the chance of the favourable label; use `at_least`, `above` or `share`";
        let rule = accept.rule().unwrap_or_else(|(share, rule)| rule(share));
        let is_reversed = is_own && rule.prefers_low_scores();
        faults.require(!is_reversed, "model.accept", problem);
    }

    fn check_fairness(&self, faults: &mut Faults) {
        let Fairness { lambda, budget, .. } = self.fairness;
        lambda.inspect(|lambda| faults.share("fairness.lambda", *lambda));
        budget.inspect(|budget| faults.positive("fairness.budget", *budget));
        faults.positive("fairness.bandwidth", self.fairness.bandwidth);
        let is_idle = self.fairness.reweigh && self.is_external();
        faults.require(
            !is_idle,
            "fairness.reweigh",
            "has nothing to fit, since the model is made elsewhere",
        );
        let is_linear = matches!(self.model, ModelSettings::Logistic(_));
        faults.require(
            is_linear || self.fairness.penalty != Penalty::Recourse,
            "fairness.penalty",
            "`recourse` works only with a `logistic` model",
        );
        let threshold = self
            .model
            .family()
            .accept()
            .map(|accept| accept.rule().ok().map(|rule| rule.threshold()));
        faults.require(
            !self.fairness.penalty.uses_action_set() || threshold.is_none_or(|own| own.is_some_and(|own| own > 0.0 && own < 1.0)),
            "model.accept",
            "must be a threshold between 0 and 1, since this penalty is about those whom it rejects in training",
        );
        if self.fairness.penalty != Penalty::None {
            faults.require(
                lambda.is_some(),
                "fairness",
                "needs a `lambda` from 0 to 1, the penalty's weight",
            );
            faults.require(
                budget.is_some() || !self.fairness.penalty.is_of_improvability(),
                "fairness",
                "needs a `budget`, how far a rejected person may move",
            );
            faults.require(
                self.model.family().uses_optimizer(),
                "fairness.penalty",
                "works only with a `logistic` or `mlp` model",
            );
        }
    }
}
