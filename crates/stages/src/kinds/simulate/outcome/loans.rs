//! What a loan does to a person: their chance of success, and where each outcome takes them.

use std::borrow::Cow;

use super::{Clip, Outcome, Play};
use crate::measurement::rounds::{Scored, last_model, the_attribute};
use crate::measurement::summary;
use crate::{kinds::simulate::labels, measurement::simulation::Step};
use effortlab_doubt::DoubtName;
use effortlab_methods::fairness::measures::PerPerson;
use effortlab_methods::fairness::thresholds::{Cell, Steps};
use effortlab_model::Model;
use effortlab_note::Reason;
use effortlab_numeric::random::{Random, Rng};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::metrics::Metric;
use effortlab_table::population::{FeatureKind, Population};

pub struct Loans<'a> {
    pub settings: &'a Outcome,
    pub context: &'a Context,
    pub attribute: usize,
    pub loss: f64,
    column: String,
    range: [f64; 2],
    /// The trusted model; or the starting one, with each group's chance at each of its scores.
    truth: (Model, Option<Vec<Steps>>),
}

/// The random numbers of all rounds.
pub struct Luck {
    pub outcomes: Random,
    pub decisions: Random,
    /// How many have applied.
    pub applicants: u64,
}

impl<'a> Loans<'a> {
    pub fn new(
        settings: &'a Outcome,
        people: &Population,
        model: &Model,
        context: &'a Context,
    ) -> Result<Self, StageError> {
        if !model.is_classifier() {
            let fault = StageError::new(
                "outcomes need a model that accepts or rejects, but this one predicts a number",
            );
            return Err(fault.at("model").hint("give the label a `favourable` value in `prepare`, or an outside model an `accept` rule"));
        }
        let (roles, policy) = (people.roles(), model.policy());
        let named = settings
            .attribute
            .as_deref()
            .or(policy.map(|policy| &*policy.attribute));
        let column = (settings.column.as_deref().or(model.score_column())).ok_or_else(|| {
            StageError::new("the model has no column of scores to move")
                .hint("name a feature as `column`")
        })?;
        let feature = roles.features.iter().find(|feature| feature.name == column);
        let are_whole = [settings.success, settings.failure]
            .iter()
            .all(|change| change.fract() == 0.0);
        let problem = match feature.map(|feature| &feature.kind) {
            None if !roles.kept.iter().any(|kept| kept == column) => {
                Some("is neither a feature nor kept; list it in `prepare`")
            }
            Some(FeatureKind::Categorical { .. }) => {
                Some("is categorical, and so has no direction to move in")
            }
            Some(FeatureKind::Ordinal { .. }) if settings.play == Play::Expected || !are_whole => {
                Some(
                    "has levels, so it needs whole `success` and `failure`, and a `play` other than `expected`",
                )
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(StageError::new(format!("`{column}` {problem}")).at("column"));
        }
        context
            .raise(people.table().doubt([(column, Use::Number)]))
            .map_err(|error| error.at("column"))?;
        let own_range = feature.map_or([None; 2], |feature| [feature.min, feature.max]);
        let mut loans = Self {
            settings,
            context,
            attribute: the_attribute(roles, named)?,
            loss: settings
                .loss
                .or(policy.map(|policy| policy.criterion.loss))
                .unwrap_or(1.0),
            column: column.to_owned(),
            range: settings.range.unwrap_or([
                own_range[0].unwrap_or(f64::MIN),
                own_range[1].unwrap_or(f64::MAX),
            ]),
            truth: (model.clone(), None),
        };
        if policy
            .is_some_and(|policy| roles.attribute(&policy.attribute).ok() != Some(loans.attribute))
        {
            return Err(StageError::new(
                "`attribute` is not that of the `decide` stage; leave it out",
            )
            .at("attribute"));
        }
        loans.find_truth(people, model)?;
        loans.check_values(people)?;
        if model.score_column() == Some(column)
            && model.benefit(settings.success) < model.benefit(settings.failure)
        {
            let message = "a `failure` leaves people with a better score than a `success` does";
            context
                .raise(DoubtName::ReversedOutcomes.doubt(message, "swap their signs"))
                .map_err(|error| error.at("failure"))?;
        }
        Ok(loans)
    }

    fn find_truth(&mut self, people: &Population, model: &Model) -> Result<(), StageError> {
        if self.settings.truth.is_some() {
            self.truth.0 = last_model(self.context, "truth")?;
            self.context
                .note("chances of success", "the `truth` model's scores");
            return Ok(());
        }
        if !people.roles().is_classification() || people.labels().iter().any(|label| label.is_nan())
        {
            let fault = StageError::new(
                "without `truth`, everybody needs a label, and the label a `favourable` value",
            );
            return Err(fault
                .at("data")
                .hint("give `truth` a classifier, or set `missing: drop` in the label"));
        }
        let cells = model.cells(
            people,
            self.attribute,
            &model.predict(people)?,
            people.labels(),
        );
        let (curve, note): (fn(&[Cell]) -> Steps, _) = match self.settings.play {
            Play::Expected => (
                |cells| Steps(cells.iter().map(|cell| (cell.score, cell.chance)).collect()),
                "each group's mean label at each score",
            ),
            _ => (
                Steps::isotonic,
                "each group's isotonic regression of the label on the starting model's score",
            ),
        };
        self.context.note("chances of success", note);
        self.truth.1 = Some(cells.iter().map(|cells| curve(cells)).collect());
        Ok(())
    }

    fn check_values(&self, people: &Population) -> Result<(), StageError> {
        let ([least, most], column) = (self.range, &self.column);
        let values = self.values(people)?;
        if let Some(row) = values
            .iter()
            .position(|value| !(least..=most).contains(value))
        {
            let message = format!(
                "`{column}` is missing or outside its range in row {}",
                row + 1
            );
            return Err(
                StageError::new(message).hint("widen `range`, or drop such rows in `prepare`")
            );
        }
        if self.settings.success * self.settings.failure > 0.0 {
            let message = "`success` and `failure` move people the same way";
            let doubt =
                DoubtName::ReversedOutcomes.doubt(message, "write a fall with its minus sign");
            self.context
                .raise(doubt)
                .map_err(|error| error.at("failure"))?;
        }
        Ok(())
    }

    pub fn luck(&self) -> Luck {
        let (rng, seed) = (self.settings.rng, self.settings.seed);
        Luck {
            outcomes: Random::new(rng, seed),
            decisions: match (self.settings.decision_seed, rng) {
                (Some(own), Rng::Numpy | Rng::Gym) => Random::new(rng, own),
                (own, _) => Random::stream(own.unwrap_or(seed), u64::MAX),
            },
            applicants: 0,
        }
    }

    /// The column that moves.
    pub fn values<'b>(&self, people: &'b Population) -> Result<Cow<'b, [f64]>, StageError> {
        Ok(match people.roles().feature(&self.column) {
            Ok(feature) => people.feature(feature).into(),
            Err(_) => people.numbers(&self.column)?.into(),
        })
    }

    pub fn with_values(
        &self,
        people: &Population,
        values: &[f64],
    ) -> Result<Population, StageError> {
        let Ok(feature) = people.roles().feature(&self.column) else {
            return Ok(people.with_numbers(&self.column, values)?);
        };
        let mut features = people.features().to_vec();
        features[feature] = values.to_vec();
        Ok(people.with_values(features, people.labels().to_vec())?)
    }

    /// Each person's chance of success.
    pub fn chances(&self, people: &Population) -> Result<Vec<f64>, StageError> {
        let (model, Some(curves)) = &self.truth else {
            return Ok(self.truth.0.true_chances(people)?);
        };
        let scored = model
            .predict(people)?
            .into_iter()
            .zip(people.groups(self.attribute));
        Ok(scored
            .map(|(score, group)| curves[*group as usize].at(model.benefit(score)))
            .collect())
    }

    pub fn after(&self, value: f64, succeeds: bool) -> f64 {
        let change = if succeeds {
            self.settings.success
        } else {
            self.settings.failure
        };
        (value + change).clamp(self.range[0], self.range[1])
    }

    /// The mean change of somebody who is accepted.
    pub fn expected_change(&self, value: f64, chance: f64) -> f64 {
        let (success, failure) = (self.settings.success, self.settings.failure);
        match self.settings.clip {
            Clip::Outcomes => {
                chance * (self.after(value, true) - value)
                    + (1.0 - chance) * (self.after(value, false) - value)
            }
            Clip::Expectation => {
                (value + success * chance + failure * (1.0 - chance))
                    .clamp(self.range[0], self.range[1])
                    - value
            }
        }
    }

    /// Of a loan, or its mean for a chance of success.
    pub fn profit(&self, success: f64) -> f64 {
        success - self.loss * (1.0 - success)
    }

    /// Every statistic of a number that each of these people has.
    pub fn summarise(
        &self,
        name: &str,
        people: &Population,
        values: impl Iterator<Item = f64>,
    ) -> Vec<Metric> {
        let values = PerPerson {
            is_share: name == "selection_rate",
            ..PerPerson::amount(Reason::Nobody, values.map(Some))
        };
        let rows = summary::sample(people).summarise(&values, &self.settings.simulation().rules);
        summary::metrics(name, people, rows)
    }

    /// Completes a round in which the people `before` came to have these values: their labels follow their chances.
    pub fn finish(
        &self,
        round: usize,
        before: Scored,
        values: &[f64],
        mut metrics: Vec<Metric>,
    ) -> Result<Step, StageError> {
        let old = self.values(before.people)?;
        let people = self.with_values(before.people, values)?;
        let changes = || values.iter().zip(&*old).map(|(new, old)| new - old);
        let chances = [self.chances(before.people)?, self.chances(&people)?];
        if self.settings.truth.is_some()
            && chances[0] == chances[1]
            && changes().any(|change| change != 0.0)
        {
            self.context.note(
                "truth",
                format!(
                    "`{}` moved, but nobody's chance of success did",
                    self.column
                ),
            );
        }
        metrics.extend(self.summarise("change", &people, changes()));
        metrics.extend(self.summarise("success_chance", &people, chances[1].iter().copied()));
        let step = Step {
            metrics,
            ..Step::new(people, changes().map(|change| change != 0.0).collect())
        };
        match step.people.roles().is_classification() {
            true => labels::follow(
                step,
                [&chances[0], &chances[1]],
                &mut Random::stream(self.settings.seed, round as u64),
            ),
            false => Ok(step),
        }
    }
}
