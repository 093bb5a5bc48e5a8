//! A model: a predictor of some family, a decision rule, and the configuration that trained it.

mod actions;
mod artifact;
mod config;
mod decision;
mod encoding;
mod error;
mod family;
mod fit;
mod grid;
mod group_units;
mod predict;
mod settings;
#[cfg(test)]
mod tests;
mod train;

use std::borrow::Cow;
use std::sync::{Arc, atomic::AtomicBool, atomic::Ordering};

pub use actions::movability_warnings;
pub use config::TrainingConfig;
pub use decision::targets;
pub use error::ModelError;
pub use family::ModelSettings;
pub use grid::{Grid, Trial};
pub use settings::{Fairness, Scale};

use crate::recourse::{ActionSet, Improvement, Norm, Query, Solution};
use crate::table::{Value, population::Population};
use decision::DecisionRule;
use encoding::Encoding;
use predict::{Predict, Search};

#[derive(Clone, Debug)]
pub struct Model {
    config: TrainingConfig,
    /// A regressor has none.
    rule: Option<DecisionRule>,
    /// The label value whose probability a classifier trained here estimates.
    favourable: Option<Value>,
    predictor: Arc<dyn Predict>,
    /// Set when the run is interrupted.
    cancel: Arc<AtomicBool>,
}

impl Model {
    pub fn is_classifier(&self) -> bool {
        self.rule.is_some()
    }

    /// The column that holds the scores, if they were made elsewhere.
    pub fn score_column(&self) -> Option<&str> {
        self.config.model.family().column().map(String::as_str)
    }

    /// Whether two people with the same features may score differently for their groups. A program may read any column.
    pub fn reads_groups(&self) -> bool {
        let encoding = self.predictor.encoding();
        encoding.map_or(self.score_column().is_none(), Encoding::reads_groups)
    }

    /// What the scores estimate: the labels, or for a risk score the unfavourable outcome.
    pub fn targets<'a>(&self, people: &'a Population) -> Cow<'a, [f64]> {
        targets(people, self.prefers_low_scores())
    }

    /// Whether a classifier accepts somebody with this score.
    pub fn accepts(&self, score: f64) -> bool {
        self.rule.is_some_and(|rule| rule.accepts(score))
    }

    /// Whether each of these scores is accepted.
    pub fn decisions(&self, scores: &[f64]) -> Vec<bool> {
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

    /// What the user should know before trusting the scores of these people.
    pub fn warnings(&self, people: &Population) -> Vec<String> {
        let encoding = self.predictor.encoding();
        let mut warnings = encoding.map_or(Vec::new(), |encoding| encoding.unseen(people));
        if let Some((ours, theirs)) = self.favourable.as_ref().zip(favourable(people))
            && !ours.matches(theirs)
        {
            warnings.push(format!(
                "the model was trained with `{ours}` as the favourable label, but here that is `{theirs}`"
            ));
        }
        warnings
    }

    /// A linear or logistic model's weights on its scaled inputs, and last its intercept. Others have none.
    pub fn weights(&self) -> Vec<(String, f64)> {
        self.predictor.coefficients()
    }

    /// The model that the same settings and seed give on other people.
    pub fn refit(&self, people: &Population) -> Result<Self, ModelError> {
        if self.config.is_external() {
            return Err(ModelError::CannotRefit);
        }
        let progress = |_, _| !self.cancel.load(Ordering::Relaxed);
        Ok(self
            .config
            .fit_with(people, &progress, &[], &self.cancel)?
            .model)
    }

    /// Everybody's best move within the budget. The population says which features may move, and how.
    pub fn improve(
        &self,
        people: &Population,
        budget: f64,
        norm: Norm,
    ) -> Result<Improvement, ModelError> {
        if let Some(classes) = people.unit_classes()? {
            return group_units::improve(people, &classes, |own| self.improve(own, budget, norm));
        }
        let (actions, solution) = self.search(people, norm, Query::BestMove { budget })?;
        let mut features = actions.apply(people.features(), solution.moves);
        let before = self.predict(people)?;
        let mut scores =
            self.predict(&people.with_values(features.clone(), people.labels().to_vec())?)?;
        // A move too small to matter can lose to rounding.
        for (row, (score, before)) in scores.iter_mut().zip(before).enumerate() {
            if self.benefit(*score) < self.benefit(before) {
                *score = before;
                for (after, before) in features.iter_mut().zip(people.features()) {
                    after[row] = before[row];
                }
            }
        }
        Ok(Improvement {
            scores,
            features,
            exact: !solution.approximate,
        })
    }

    /// The size of the least move that gets each person accepted.
    pub fn recourse(&self, people: &Population, norm: Norm) -> Result<Solution, ModelError> {
        if !self.is_classifier() {
            return Err(ModelError::NotAClassifier);
        }
        if let Some(classes) = people.unit_classes()? {
            return group_units::recourse(people, &classes, |own| self.recourse(own, norm));
        }
        Ok(self.search(people, norm, Query::LeastEffort)?.1)
    }

    fn search(
        &self,
        people: &Population,
        norm: Norm,
        query: Query,
    ) -> Result<(ActionSet, Solution), ModelError> {
        let rule = self.rule;
        self.predictor.search(Search {
            people,
            norm,
            query,
            rule,
            cancel: &self.cancel,
        })
    }
}

fn favourable(people: &Population) -> Option<&Value> {
    Some(&people.roles().label.as_ref()?.classes.as_ref()?.favourable)
}
