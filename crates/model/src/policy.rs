//! Decisions by group, which `decide` fits on top of a model's scores. They may be chances.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Model, ModelError, decision::DecisionRule};
use effortlab_methods::fairness::thresholds::{self, Cell, Criterion, OneOutcome, Solver, Steps};
use effortlab_table::population::Population;

/// A group's rows, and the model with its threshold.
type GroupModel = (Vec<usize>, Model);

/// Its scores are signed so that higher is better.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub criterion: Criterion,
    pub attribute: String,
    /// Whether a trusted model's chances stood in for the labels.
    pub uses_truth: bool,
    /// By the group's name.
    pub groups: Vec<(String, Steps)>,
}

impl Policy {
    /// The steps of each of these people's groups, and each person's group.
    pub fn steps_for<'a>(
        &'a self,
        people: &'a Population,
    ) -> Result<(Vec<Option<&'a Steps>>, &'a [u32]), ModelError> {
        let attribute = people.roles().attribute(&self.attribute).map_err(|_| {
            ModelError::Mismatch {
                name: self.attribute.clone(),
                expected: "an attribute under `groups`, since `decide` gave each group its rule",
            }
        })?;
        let own = |name: &String| {
            let found = self.groups.iter().find(|(group, _)| group == name);
            found
                .map(|(_, steps)| steps)
                .filter(|steps| !steps.0.is_empty())
        };
        let names = &people.roles().attributes[attribute].groups;
        let steps = Vec::from_iter(names.iter().map(own));
        let members = people.groups(attribute);
        match members
            .iter()
            .find(|group| steps[**group as usize].is_none())
        {
            Some(group) => Err(ModelError::UnseenGroup(names[*group as usize].clone())),
            None => Ok((steps, members)),
        }
    }
}

impl Model {
    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_deref()
    }

    /// Each person's chance of being accepted with these scores.
    pub fn chances(&self, people: &Population, scores: &[f64]) -> Result<Vec<f64>, ModelError> {
        let Some(policy) = &self.policy else {
            return Ok(match self.rule.filter(|_| !self.gives_chances()) {
                Some(rule) => scores
                    .iter()
                    .map(|score| f64::from(rule.accepts(*score)))
                    .collect(),
                None => scores.iter().map(|score| self.chance(*score)).collect(),
            });
        };
        let (steps, members) = policy.steps_for(people)?;
        let chance = |(group, score): (&u32, &f64)| {
            steps[*group as usize].map_or(0.0, |steps| steps.at(self.benefit(*score)))
        };
        Ok(members.iter().zip(scores).map(chance).collect())
    }

    /// Each person's chance of the favourable label, if this model is taken for the truth.
    pub fn true_chances(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let scores = self.predict(people)?;
        match self.is_classifier()
            && !self.prefers_low_scores()
            && scores.iter().all(|score| (0.0..=1.0).contains(score))
        {
            true => Ok(scores),
            false => Err(ModelError::setting(
                "truth",
                "must be a classifier that scores each row with its chance of the favourable label, from 0 to 1",
            )),
        }
    }

    /// By group of an attribute, the cells of the people whose chance of success is known.
    pub fn cells(
        &self,
        people: &Population,
        attribute: usize,
        scores: &[f64],
        successes: &[f64],
    ) -> Vec<Vec<Cell>> {
        let mut rows = vec![Vec::new(); people.roles().attributes[attribute].groups.len()];
        let groups = people.groups(attribute).iter().enumerate();
        for (row, group) in groups.filter(|(row, _)| !successes[*row].is_nan()) {
            rows[*group as usize].push(Cell {
                // Adding 0 makes −0 equal to it in a sort.
                score: self.benefit(scores[row]) + 0.0,
                mass: people.weights().of(row),
                chance: successes[row],
            });
        }
        rows.into_par_iter().map(thresholds::cells).collect()
    }

    /// The same scores under the most profitable decisions that meet the criterion, and the cells that those were fitted on.
    pub fn decide(
        &self,
        people: &Population,
        (criterion, attribute): (Criterion, usize),
        truth: Option<&Model>,
    ) -> Result<(Self, Vec<Vec<Cell>>), ModelError> {
        let successes = match truth {
            _ if !self.is_classifier() => return Err(ModelError::NotAClassifier),
            Some(truth) => truth.true_chances(people)?,
            None if people.roles().is_classification() => people.labels().to_vec(),
            None => {
                return Err(ModelError::setting(
                    "data",
                    "needs a label with a `favourable` value, or else the stage needs `truth`",
                ));
            }
        };
        let cells = self.cells(people, attribute, &self.predict(people)?, &successes);
        if cells.iter().all(Vec::is_empty) {
            return Err(ModelError::NothingToFit);
        }
        let (mut solver, attribute) = (Solver::default(), &people.roles().attributes[attribute]);
        let one_outcome =
            |OneOutcome(group)| ModelError::OneOutcome(attribute.groups[group].clone());
        solver.solve(criterion, &cells).map_err(one_outcome)?;
        let policy = Policy {
            criterion,
            attribute: attribute.name.clone(),
            uses_truth: truth.is_some(),
            groups: attribute.groups.iter().cloned().zip(solver.steps).collect(),
        };
        let mut model = self.clone();
        model.policy = Some(Arc::new(policy));
        Ok((model, cells))
    }

    /// `base` under this model's criterion, if it has one, fitted on these people.
    pub(super) fn decide_again(
        &self,
        base: Self,
        people: &Population,
        truth: Option<&Model>,
    ) -> Result<Self, ModelError> {
        let Some(policy) = &self.policy else {
            return Ok(base);
        };
        if policy.uses_truth && truth.is_none() {
            return Err(ModelError::setting(
                "truth",
                "is needed, since the decisions were fitted with one",
            ));
        }
        let attribute = people.roles().attribute(&policy.attribute)?;
        let truth = truth.filter(|_| policy.uses_truth);
        let (model, _) = base.decide(people, (policy.criterion, attribute), truth)?;
        Ok(model)
    }

    /// Under a policy: the rows of each group, with a model that has their threshold. It fails if decisions are chances.
    pub(super) fn by_threshold(
        &self,
        people: &Population,
    ) -> Result<Option<Vec<GroupModel>>, ModelError> {
        let Some(policy) = &self.policy else {
            return Ok(None);
        };
        let (steps, members) = policy.steps_for(people)?;
        let mut groups = Vec::new();
        for (steps, group) in steps.into_iter().zip(0..) {
            let Some(steps) = steps else { continue };
            let lowest = match steps.0[..] {
                [(_, 1.0)] => f64::NEG_INFINITY,
                [(_, 0.0)] => f64::INFINITY,
                [(lowest, 1.0), (_, 0.0)] => lowest,
                _ => return Err(ModelError::Randomised),
            };
            let rule = match self.prefers_low_scores() {
                true => DecisionRule::AtMost(-lowest),
                false => DecisionRule::AtLeast(lowest),
            };
            let rows = (0..people.len()).filter(|row| members[*row] == group);
            let mut model = self.clone();
            (model.rule, model.policy, model.tie_chance) = (Some(rule), None, None);
            groups.push((rows.collect(), model));
        }
        Ok(Some(groups))
    }
}
