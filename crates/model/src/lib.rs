//! A model: a predictor of some family, a decision rule, and the configuration that trained it.

mod actions;
mod advice;
mod artifact;
mod choices;
mod config;
mod contradictions;
mod decision;
mod encoding;
mod error;
mod family;
mod fit;
mod grid;
mod moves;
mod policy;
mod predict;
#[cfg(test)]
#[path = "../../../tests/fixtures/learn/reference.rs"]
mod reference;
mod reweigh;
mod settings;
#[cfg(test)]
mod tests;
mod train;

use std::borrow::Cow;
use std::sync::Arc;

pub use actions::{changeable_groups, immobility, movable_inputs};
pub use config::TrainingConfig;
pub use decision::targets;
pub use error::ModelError;
pub use family::ModelSettings;
pub use fit::Program;
pub use grid::{Grid, Trial};
pub use moves::Moves;
pub use predict::Attachments;
pub use settings::{Fairness, Scale};

use decision::DecisionRule;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_pipeline::program::Supervisor;
use effortlab_table::doubt::Use;
use effortlab_table::{Value, population::Population};
use encoding::Finding;
use policy::Policy;
use predict::Predict;

#[derive(Clone, Debug)]
pub struct Model {
    config: TrainingConfig,
    /// A regressor has none.
    rule: Option<DecisionRule>,
    /// The chance of somebody whose score is the threshold, if a lottery among those makes up a share.
    tie_chance: Option<f64>,
    /// If there is one, it decides, and the rule only says which scores are better.
    policy: Option<Arc<Policy>>,
    /// The label value whose probability a classifier trained here estimates.
    favourable: Option<Value>,
    predictor: Arc<dyn Predict>,
    supervisor: Arc<Supervisor>,
}

impl Model {
    pub fn is_classifier(&self) -> bool {
        self.rule.is_some()
    }

    /// The column that holds the scores, if they were made elsewhere.
    pub fn score_column(&self) -> Option<&str> {
        self.config.model.family().column().map(String::as_str)
    }

    /// Whether two of these people with the same features may score differently for their groups.
    pub fn reads_groups(&self, people: &Population) -> bool {
        self.predictor.reads_groups(people)
    }

    /// The names and content of the files that it carries.
    pub fn files(&self) -> Vec<(String, bytes::Bytes)> {
        self.predictor.attachments().files
    }

    /// Ends the model's program, if one is running. The model can still be used.
    pub fn release(&self) {
        self.predictor.release();
    }

    /// What the scores estimate: the labels, or for a risk score the unfavourable outcome.
    pub fn targets<'a>(&self, people: &'a Population) -> Cow<'a, [f64]> {
        targets(people, self.prefers_low_scores())
    }

    /// Whether a classifier without a policy is sure to accept somebody with this score.
    fn accepts(&self, score: f64) -> bool {
        self.rule.is_some_and(|rule| rule.accepts(score))
    }

    /// The chance that a classifier without a policy accepts somebody with this score.
    pub fn chance(&self, score: f64) -> f64 {
        if self.predictor.gives_chances() {
            return score;
        }
        let tied = self
            .tie_chance
            .filter(|_| self.rule.is_some_and(|rule| rule.threshold() == score));
        tied.unwrap_or(self.accepts(score).into())
    }

    /// Whether its decisions may be chances.
    pub fn gives_chances(&self) -> bool {
        self.policy.is_some() || self.tie_chance.is_some() || self.predictor.gives_chances()
    }

    /// Whether each of these scores is accepted.
    fn decisions(&self, scores: &[f64]) -> Vec<bool> {
        scores.iter().map(|score| self.accepts(*score)).collect()
    }

    /// Whether the score is a risk, so that lower is better.
    pub fn prefers_low_scores(&self) -> bool {
        self.rule.is_some_and(DecisionRule::prefers_low_scores)
    }

    /// The score, signed so that higher is better.
    pub fn benefit(&self, score: f64) -> f64 {
        decision::benefit(self.rule, score)
    }

    /// Everybody's score, which is always finite.
    pub fn predict(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        self.predictor.scores(people)
    }

    /// Tells the task what must be known before the scores of these people are trusted, and raises the doubts of the columns that they come from.
    pub fn examine(&self, people: &Population, context: &Context) -> Result<(), StageError> {
        let read = self.predictor.raw_columns(people);
        context.raise(
            people
                .table()
                .doubt(read.iter().map(|name| (name.as_str(), Use::Number))),
        )?;
        for finding in self.predictor.findings(people) {
            match finding {
                Finding::Doubt(doubt) => context.raise(doubt)?,
                Finding::Note(text) => context.quote("inputs".to_owned(), text),
            }
        }
        context.raise(self.flipped_label(people))
    }

    /// A linear or logistic model's weights on its scaled inputs, and last its intercept. Others have none.
    pub fn weights(&self) -> Vec<(String, f64)> {
        self.predictor.coefficients()
    }

    /// The same weights in the features' own units, and the intercept that goes with them.
    pub fn unscaled_weights(&self) -> Option<(Vec<(String, f64)>, f64)> {
        let mut weights = self.weights();
        let (_, mut intercept) = weights.pop()?;
        for ((_, weight), scaling) in weights
            .iter_mut()
            .zip(self.predictor.encoding()?.scalings())
        {
            *weight = if scaling.spread == 0.0 {
                0.0
            } else {
                *weight / scaling.spread
            };
            intercept -= *weight * scaling.offset;
        }
        Some((weights, intercept))
    }

    /// The cut-off on the score, if one decides for everybody.
    pub fn threshold(&self) -> Option<f64> {
        let rule = self
            .rule
            .filter(|_| self.policy.is_none() && !self.predictor.gives_chances());
        rule.map(DecisionRule::threshold)
    }

    /// The model that the same settings and seed give on other people. Of one made elsewhere, only a policy is fitted again.
    pub fn refit(&self, people: &Population, truth: Option<&Self>) -> Result<Self, ModelError> {
        match (self.config.is_external(), &self.policy) {
            (true, None) => return Err(ModelError::CannotRefit),
            (true, Some(_)) => return self.decide_again(self.clone(), people, truth),
            (false, _) => {}
        }
        let progress = |_, _| !self.supervisor.cancelled();
        let attachments = (self.config.model.family()).before_fit(self.predictor.attachments());
        let fitted = (self.config).fit(people, &progress, &attachments, &self.supervisor)?;
        self.decide_again(fitted.model, people, truth)
    }
}

fn favourable(people: &Population) -> Option<&Value> {
    Some(&people.roles().label.as_ref()?.classes.as_ref()?.favourable)
}
