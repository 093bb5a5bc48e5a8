//! From a training configuration and a population to a model.

use std::sync::{Arc, atomic::AtomicBool};

use super::decision::{self, Accept, DecisionRule};
use super::fit::{Learns, Runtime, Stream, Training};
use super::{Model, ModelError, TrainingConfig, favourable, predict::Attachments};
use effortlab_methods::learn::{ProgressFn, network::Epoch};
use effortlab_numeric::random::Random;
use effortlab_table::population::Population;

/// The rows that a program must score before it is taken on.
const TRIAL_ROWS: usize = 1000;

/// A model, and how its fit went.
pub struct Fitted {
    pub model: Model,
    /// Empty unless `optimizer` trained it.
    pub history: Vec<Epoch>,
    pub warnings: Vec<String>,
    /// For the record, by topic.
    pub notes: Vec<(&'static str, String)>,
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

    /// Fits the model, or takes on one that was made elsewhere.
    pub fn fit(
        &self,
        people: &Population,
        progress: ProgressFn,
        attachments: &Attachments,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Fitted, ModelError> {
        let (accept, rows) = (self.accept(people)?, self.rows(people));
        let learns = !self.is_external();
        if learns && rows.fitted.is_empty() {
            return Err(ModelError::NothingToFit);
        }
        let labelled = |rows: &[usize]| {
            let is_used = |row: &usize| learns && !people.labels()[*row].is_nan();
            people.take(&Vec::from_iter(rows.iter().copied().filter(is_used)))
        };
        let (mut training, classifies) = (labelled(&rows.fitted), accept.is_some());
        if self.fairness.reweigh {
            training = super::reweigh::reweigh(&training)?;
        }
        let trained = self.model.family().fit(&Training {
            people: &training,
            holdout: &labelled(&rows.held_out),
            use_groups: self.use_groups,
            scale: &self.scale,
            fairness: &self.fairness,
            optimizer: &self.optimizer,
            seed: self.seed,
            attachments,
            runtime: Runtime { classifies, cancel },
            progress,
        })?;
        let mut fitted = Fitted {
            model: Model {
                config: self.clone(),
                rule: accept.and_then(|accept| accept.rule().ok()),
                policy: None,
                favourable: favourable(people).filter(|_| learns).cloned(),
                predictor: trained.predictor,
                cancel: cancel.clone(),
            },
            history: trained.history,
            warnings: Vec::new(),
            notes: trained.notes,
            rows,
        };
        let labels = training.labels();
        if learns && classifies && labels.iter().all(|label| *label == labels[0]) {
            fitted.warn("every row that the classifier is fitted on has the same label");
        }
        if let Some(Err((share, rule))) = accept.map(Accept::rule) {
            fitted.accept_share(share, rule, people)?;
        }
        if self.fairness.penalty.uses_action_set()
            && fitted.model.rule != Some(DecisionRule::AtLeast(0.5))
        {
            fitted.warn("the penalty takes those who score under 0.5 as rejected, and not those whom `model.accept` rejects");
        }
        if !learns || self.model.family().program().is_some() {
            fitted.try_on(people)?;
        }
        fitted.warnings.extend(trained.warnings);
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
            (_, Some(_)) if !classifies && family.program().is_none() => (
                "model.accept",
                "is for a classifier, but the label is a number; give the label a `favourable` value in `prepare`",
            ),
            (_, accept) => return Ok(accept.or(classifies.then_some(Accept::AtLeast(0.5)))),
        };
        Err(ModelError::setting(place, problem))
    }
}

impl Fitted {
    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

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
        self.model.rule = Some(rule);
        let accepted = Vec::from_iter(scores.iter().map(|score| f64::from(rule.accepts(*score))));
        let threshold = rule.threshold();
        let rate = weights.mean(&accepted).unwrap_or_default();
        self.notes.push((
            "threshold",
            format!("{threshold}, which accepts {rate} of the people"),
        ));
        let tied = (0..scores.len()).filter(|row| scores[*row] == threshold);
        if rate > share + 0.01 && tied.map(|row| weights.size_of(row)).sum::<usize>() > 1 {
            self.warn(format!("`model.accept` accepts {rate:.3} of the people and not {share}, since many have the score {threshold}"));
        }
        Ok(())
    }

    /// Has an outside model score these people, or a program the first of them, and warns if its rule looks wrong.
    fn try_on(&mut self, people: &Population) -> Result<(), ModelError> {
        let (model, first) = (&self.model, Vec::from_iter(0..people.len().min(TRIAL_ROWS)));
        let people = match model.config.model.family().program() {
            Some(_) => &people.take(&first),
            None => people,
        };
        model.predictor.check_data(people)?;
        let decisions = model.decisions(&model.predict(people)?);
        let accepted = decisions.iter().filter(|is_in| **is_in).count();
        let rows = people.len();
        if model.is_classifier() && rows > 0 && (accepted == 0 || accepted == rows) {
            self.warn(format!("`model.accept` accepts {accepted} of {rows} rows; check its limit against the scores"));
        } else if people.roles().is_classification() && is_reversed(&decisions, people.labels()) {
            self.warn(
                "those whom `model.accept` accepts have the favourable label less often than the rest; \
                 a risk score needs `below`, `at_most` or `lowest_share`, and any other the opposite",
            );
        }
        Ok(())
    }
}

/// Whether acceptance and the favourable label are correlated negatively, by more than two standard errors.
fn is_reversed(accepted: &[bool], labels: &[f64]) -> bool {
    let mut counts = [[0.0_f64; 2]; 2];
    for (is_in, label) in accepted
        .iter()
        .zip(labels)
        .filter(|(_, label)| !label.is_nan())
    {
        counts[usize::from(*is_in)][*label as usize] += 1.0;
    }
    let [[a, b], [c, d]] = counts;
    let correlation = (a * d - b * c) / ((a + b) * (c + d) * (a + c) * (b + d)).sqrt();
    correlation * (a + b + c + d).sqrt() < -2.0
}
