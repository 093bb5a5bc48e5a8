//! From a training configuration and a population to a model.

use std::sync::{Arc, atomic::AtomicBool};

use bytes::Bytes;

use super::fit::{Learns, Runtime, Stream, Training};
use super::{Model, ModelError, TrainingConfig, decision::DecisionRule, favourable};
use crate::learn::{ProgressFn, network::Epoch};
use crate::numeric::random::Random;
use crate::table::population::Population;

/// The rows that a program must score before it is taken on.
const TRIAL_ROWS: usize = 1000;

/// A model, and how its fit went.
pub struct Fitted {
    pub model: Model,
    /// Empty unless `optimizer` trained it.
    pub history: Vec<Epoch>,
    pub warnings: Vec<String>,
    /// How counts were sampled, if they were too large to visit everybody.
    pub sampling: Option<String>,
    pub rows: Rows,
}

/// What a fit does with each row.
pub struct Rows {
    pub fitted: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl TrainingConfig {
    /// Draws the held-out rows. The fit gets those of the rest that have a label. Both keep their order.
    pub(super) fn rows(&self, people: &Population) -> Rows {
        let mut held = vec![false; people.len()];
        let count = (self.holdout * people.len() as f64).round() as usize;
        if count > 0 {
            let order = Random::stream(self.seed, Stream::Holdout as u64).permutation(people.len());
            order.iter().take(count).for_each(|row| held[*row] = true);
        }
        let (held_out, mut fitted): (Vec<usize>, Vec<usize>) =
            (0..people.len()).partition(|row| held[*row]);
        fitted.retain(|row| !people.labels()[*row].is_nan());
        Rows { fitted, held_out }
    }

    /// Fits a model that needs no files.
    pub fn fit(&self, people: &Population, progress: ProgressFn) -> Result<Fitted, ModelError> {
        self.fit_with(people, progress, &[], &Arc::default())
    }

    /// Fits the model, or takes on one that was made elsewhere, with its `files`.
    pub fn fit_with(
        &self,
        people: &Population,
        progress: ProgressFn,
        files: &[(String, Bytes)],
        cancel: &Arc<AtomicBool>,
    ) -> Result<Fitted, ModelError> {
        let (rule, rows) = (self.decision_rule(people)?, self.rows(people));
        let learns = !self.is_external();
        if learns && rows.fitted.is_empty() {
            return Err(ModelError::NothingToFit);
        }
        let labelled = |rows: &[usize]| {
            let is_used = |row: &usize| learns && !people.labels()[*row].is_nan();
            people.take(&Vec::from_iter(rows.iter().copied().filter(is_used)))
        };
        let (training, classifies) = (labelled(&rows.fitted), rule.is_some());
        let trained = self.model.family().fit(&Training {
            people: &training,
            holdout: &labelled(&rows.held_out),
            use_groups: self.use_groups,
            scale: &self.scale,
            fairness: &self.fairness,
            optimizer: &self.optimizer,
            seed: self.seed,
            files,
            runtime: Runtime { classifies, cancel },
            progress,
        })?;
        let model = Model {
            config: self.clone(),
            rule,
            favourable: favourable(people).filter(|_| learns).cloned(),
            predictor: trained.predictor,
            cancel: cancel.clone(),
        };
        let labels = training.labels();
        let warning = match learns {
            true => (classifies && labels.iter().all(|label| *label == labels[0]))
                .then(|| "every row that the classifier is fitted on has the same label".into()),
            false => try_external(&model, people)?,
        };
        Ok(Fitted {
            model,
            history: trained.history,
            warnings: warning.into_iter().chain(trained.warnings).collect(),
            sampling: trained.sampling,
            rows,
        })
    }

    /// The model's decision rule, unless it is a regressor; an error if the family does not suit the label.
    fn decision_rule(&self, people: &Population) -> Result<Option<DecisionRule>, ModelError> {
        if let Some(fault) = self.faults().into_iter().next() {
            return Err(fault);
        }
        let classifies = people.roles().is_classification();
        let (place, problem) = match self.model.family().learns() {
            Learns::Nothing(None) if classifies => (
                "model",
                "must say which scores it accepts, such as `accept: {at_least: 0.5}` or `accept: {below: 0.08}`",
            ),
            Learns::Nothing(rule) => return Ok(rule),
            _ if people.roles().label.is_none() => return Err(ModelError::NothingToFit),
            Learns::Classification if !classifies => (
                "model.type",
                "is a classifier, but the label is a number; give the label a `favourable` value in `prepare`",
            ),
            Learns::Regression if classifies => (
                "model.type",
                "is a regressor, but the label has a `favourable` value; use `logistic`, `tree` or `mlp`",
            ),
            _ => return Ok(classifies.then_some(DecisionRule::AtLeast(0.5))),
        };
        Err(ModelError::setting(place, problem))
    }
}

/// Has a model made elsewhere score these people, or for a program the first of them, and warns if it decides all alike.
fn try_external(model: &Model, people: &Population) -> Result<Option<String>, ModelError> {
    let scores = match model.config.model.family().program() {
        Some(_) => model.predict(&people.take(&Vec::from_iter(0..people.len().min(TRIAL_ROWS)))),
        None => model.predict(people),
    }?;
    let accepted = scores.iter().filter(|score| model.accepts(**score)).count();
    let rows = scores.len();
    Ok((model.is_classifier() && rows > 0 && (accepted == 0 || accepted == rows)).then(|| {
        format!("`model.accept` accepts {accepted} of {rows} rows; check its limit against the scores")
    }))
}
