//! From a training configuration and a population to a model.

use std::sync::Arc;

use super::decision::{self, Accept};
use super::fit::{Learns, Runtime, Stream, Training};
use super::{Model, ModelError, TrainingConfig, favourable, predict::Attachments};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_methods::learn::{ProgressFn, network::Epoch};
use effortlab_numeric::random::Random;
use effortlab_pipeline::program::Supervisor;
use effortlab_table::population::Population;

/// The rows that a program must score before it is taken on.
const TRIAL_ROWS: usize = 1000;

/// A model, and how its fit went.
pub struct Fitted {
    pub model: Model,
    /// Empty unless it was fitted in steps.
    pub history: Vec<Epoch>,
    pub doubts: Vec<Doubt>,
    /// For the record, by topic.
    pub notes: Vec<(&'static str, String)>,
    pub rows: Rows,
}

/// What a fit does with each row.
pub struct Rows {
    /// None, for a model that was made elsewhere.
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
        let is_fitted = |row: &usize| !held[*row] && !people.labels()[*row].is_nan();
        let candidates = if self.is_external() { 0 } else { people.len() };
        let fitted = (0..candidates).filter(is_fitted).collect();
        let held_out = (0..people.len()).filter(|row| held[*row]).collect();
        Rows { fitted, held_out }
    }

    /// Fits the model, or takes on one that was made elsewhere.
    pub fn fit(
        &self,
        people: &Population,
        progress: ProgressFn,
        attachments: &Attachments,
        supervisor: &Arc<Supervisor>,
    ) -> Result<Fitted, ModelError> {
        let (accept, rows) = (self.accept(people)?, self.rows(people));
        let learns = !self.is_external();
        if learns && rows.fitted.is_empty() {
            return Err(ModelError::NothingToFit);
        }
        let labelled = |rows: &[usize]| {
            let is_used = |row: &usize| learns && !people.labels()[*row].is_nan();
            match Vec::from_iter(rows.iter().copied().filter(is_used)) {
                all if all.len() == people.len() => people.clone(),
                some => people.take(&some),
            }
        };
        let (mut training, classifies) = (labelled(&rows.fitted), accept.is_some());
        training.set_data_ranges(None);
        if self.fairness.reweigh {
            training = super::reweigh::reweigh(&training)?;
        }
        let trained = self.model.family().fit(&Training {
            people: &training,
            holdout: &labelled(&rows.held_out),
            use_groups: self.use_groups,
            scale: &self.scale,
            fairness: &self.fairness,
            optimizer: self.optimizer.as_ref(),
            seed: self.seed,
            attachments,
            runtime: Runtime {
                classifies,
                supervisor,
            },
            progress,
        })?;
        let mut fitted = Fitted {
            model: Model {
                config: self.clone(),
                rule: trained
                    .rule
                    .or(accept.and_then(|accept| accept.rule().ok())),
                tie_chance: None,
                policy: None,
                favourable: favourable(people).filter(|_| learns).cloned(),
                predictor: trained.predictor,
                supervisor: supervisor.clone(),
            },
            history: trained.history,
            doubts: trained.doubts,
            notes: trained.notes,
            rows,
        };
        let labels = training.labels();
        if learns && classifies && labels.iter().all(|label| *label == labels[0]) {
            fitted.doubts.push(DoubtName::OneOutcome.doubt(
                "every row that the classifier is fitted on has the same label",
                "check `label` and the filters in `prepare`, or `stratify` the split by the label",
            ));
        }
        if let Some(Err((share, rule))) = accept.map(Accept::rule) {
            fitted.accept_share(share, rule, people)?;
        }
        if !learns || self.model.family().is_command() {
            fitted.try_on(people)?;
        }

        Ok(fitted)
    }

    /// Which scores the model accepts, unless it is a regressor; an error if the family does not suit the label.
    fn accept(&self, people: &Population) -> Result<Option<Accept>, ModelError> {
        if let Some(fault) = self.faults().into_iter().next() {
            return Err(fault);
        }
        let (family, classifies) = (self.model.family(), people.roles().is_classification());
        let (place, problem) = match (family.learns(), family.accept()) {
            (Learns::Nothing, None) if classifies => (
                "model",
                "must say which scores it accepts, such as `accept: {at_least: 0.5}` or `accept: {below: 0.08}`",
            ),
            (Learns::Nothing, accept) => return Ok(accept),
            _ if people.roles().label.is_none() => return Err(ModelError::NothingToFit),
            (Learns::Classification, _) if !classifies => (
                "model.type",
                "is a classifier, but the label is a number; give the label a `favourable` value in `prepare`",
            ),
            (Learns::Regression, _) if classifies => (
                "model.type",
                "is a regressor, but the label has a `favourable` value; use `logistic`, `tree` or `mlp`",
            ),
            (_, Some(_)) if !classifies && !family.is_command() => (
                "model.accept",
                "is for a classifier, but the label is a number; give the label a `favourable` value in `prepare`",
            ),
            (_, accept) => return Ok(accept.or(classifies.then_some(Accept::AtLeast(0.5)))),
        };
        Err(ModelError::setting(place, problem))
    }
}

impl Fitted {
    /// Sets the threshold that accepts this share of the people.
    fn accept_share(
        &mut self,
        share: f64,
        rule: decision::RuleAt,
        people: &Population,
    ) -> Result<(), ModelError> {
        let (scores, weights) = (self.model.predict(people)?, people.weights());
        let rule = decision::accepting(share, rule, &scores, weights).ok_or_else(|| {
            ModelError::setting(
                "model.accept",
                "is a share of nobody, as `data` has no rows",
            )
        })?;
        let threshold = rule.threshold();
        let part = |test: &dyn Fn(f64) -> bool| {
            weights
                .mean(&Vec::from_iter(
                    scores.iter().map(|score| f64::from(test(*score))),
                ))
                .unwrap_or_default()
        };
        let (rate, tied) = (
            part(&|score| rule.accepts(score)),
            part(&|score| score == threshold),
        );
        let at_threshold = (0..scores.len()).filter(|row| scores[*row] == threshold);
        // The lottery is left out where it would hardly change the share.
        let note = if rate > 1.01 * share
            && at_threshold.map(|row| weights.size_of(row)).sum::<usize>() > 1
        {
            let chance = 1.0 - (rate - share) / tied;
            (self.model.rule, self.model.tie_chance) = (Some(rule.strict()), Some(chance));
            format!("{threshold}, at which people are accepted by lot, with the chance {chance}")
        } else {
            self.model.rule = Some(rule);
            format!("{threshold}, which accepts {rate} of the people")
        };
        self.notes.push(("threshold", note));
        Ok(())
    }

    /// Has an outside model score these people, and finds what contradicts its rule. A program gets the first of them,
    /// and all only if those leave a doubt.
    fn try_on(&mut self, people: &Population) -> Result<(), ModelError> {
        let model = &self.model;
        let doubt = |people: &Population| {
            model.predictor.check_data(people)?;
            let scores = model.predict(people)?;
            Ok::<_, ModelError>(
                model
                    .cut_off_outside(&scores)
                    .or_else(|| model.contradiction(people, &scores)),
            )
        };
        let is_slow = model.config.model.family().is_command() && people.len() > TRIAL_ROWS;
        if !is_slow || doubt(&people.take(&Vec::from_iter(0..TRIAL_ROWS)))?.is_some() {
            self.doubts.extend(doubt(people)?);
        }
        Ok(())
    }
}
