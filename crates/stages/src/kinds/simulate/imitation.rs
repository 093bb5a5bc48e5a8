//! `dynamics: imitation`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::effort::{EffortSettings, require_not_negative};
use crate::measurement::role_models::{RoleModelSearch, RoleModels};
use crate::measurement::rounds::Scored;
use crate::measurement::simulation::{Simulation, Step, one_round};
use effortlab_methods::fairness::effort::{Goal, Who};
use effortlab_methods::fairness::imitation::{copy, decide};
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_model::Model;
use effortlab_pipeline::kind::{Context, Input, Outputs, StageError};

/// In each round everybody picks a role model, all at once, and takes on their features and label. People keep their groups.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Imitation {
    /// The model that people respond to.
    model: Input,
    /// The starting population, which also supplies the role models.
    data: Input,
    /// How many rounds, from 1 to 10,000. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// Whether the model is fitted again on the population after each round. Default false.
    #[serde(default)]
    retrain: bool,
    /// How people choose a role model. Default `utility`.
    #[serde(default)]
    criterion: Criterion,
    /// People move only if they gain more than this: in utility, or under the other criteria in reward. Default 0.
    #[serde(default)]
    min_utility: f64,
    /// Who imitates. Default `all`.
    #[serde(default)]
    who: Who,
    /// Who can be a role model. Default `any`, or `own-group` under a column of scores.
    #[serde(default)]
    role_models: Option<RoleModels>,
    /// How effort and reward are computed, and any interventions.
    #[serde(default)]
    effort: EffortSettings,
    /// As in `evaluate`, for `moved`.
    #[serde(default)]
    min_group: usize,
    /// As in `evaluate`, for `moved`.
    #[serde(default)]
    pub(super) suppress: usize,
    /// As in `evaluate`, for `moved`.
    #[serde(default)]
    intervals: Option<Intervals>,
}

/// How a role model is chosen. Ties go to the earliest row.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Criterion {
    /// The highest reward minus effort.
    #[default]
    Utility,
    /// `{budget: B}`: the highest reward for an effort of at most B.
    Budget(f64),
    /// `{reward: R}`: the least effort for a reward of at least R.
    Reward(f64),
}

impl Imitation {
    pub(super) fn simulation(&self) -> Simulation<'_> {
        Simulation {
            rounds: self.rounds,
            retrain: self.retrain,
            rules: Rules::new(self.min_group, self.intervals),
            ranks: self.effort.ranks.as_deref(),
        }
    }

    pub fn check(&self) -> Vec<StageError> {
        let mut faults = [self.simulation().check(), self.effort.check()].concat();
        faults.extend(require_not_negative(self.min_utility, "min_utility"));
        if let Criterion::Budget(level) | Criterion::Reward(level) = self.criterion {
            faults.extend(require_not_negative(level, "criterion"));
        }
        faults
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        self.simulation().run(context, |round, model, scored| {
            self.step(round, model, scored, context)
        })
    }

    fn step(
        &self,
        round: usize,
        model: &Model,
        scored: Scored,
        context: &Context,
    ) -> Result<Step, StageError> {
        let goal = match self.criterion {
            Criterion::Utility => Goal::Utility,
            Criterion::Budget(budget) => Goal::Budget(budget),
            Criterion::Reward(reward) => Goal::Reward(reward),
        };
        let before = scored.people;
        let search = RoleModelSearch {
            effort: &self.effort,
            who: self.who,
            role_models: self.role_models,
            is_first_round: round == 1,
        };
        let found = search.run(model, [scored; 2], &[goal], context)?;
        let role_models = decide(&found, before.len(), goal, self.min_utility);
        let features = before
            .features()
            .iter()
            .map(|column| copy(column, &role_models))
            .collect();
        let mut people = before.with_values(features, copy(before.labels(), &role_models))?;
        // A column of scores cannot score new rows, but a copy has the score of its original.
        if let Some(column) = model
            .score_column()
            .filter(|&name| before.roles().kept.iter().any(|kept| kept == name))
        {
            people = people.with_numbers(column, &copy(scored.scores, &role_models))?;
        }
        let moved = role_models.iter().map(Option::is_some).collect();
        Ok(Step {
            role_models: Some(role_models),
            ..Step::new(people, moved)
        })
    }
}
