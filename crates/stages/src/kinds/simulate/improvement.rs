//! `dynamics: improvement`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels;
use crate::measurement::rounds::{Scored, models};
use crate::measurement::simulation::{Simulation, Step, one_round};
use crate::measurement::{
    effort::require_not_negative,
    improvability::{require_moves, unfinished},
};
use effortlab_doubt::DoubtName;
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_methods::recourse::Norm;
use effortlab_model::{Model, ModelError};
use effortlab_numeric::{random::Random, weights::Weights};
use effortlab_pipeline::kind::{Context, Input, Outputs, StageError};
use effortlab_table::population::Population;

/// In each round the rejected change their improvable features, within a budget, so as to get the best score.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Improvement {
    /// The classifier that people respond to.
    model: Input,
    /// The starting population.
    data: Input,
    /// How far a person can move in one round, in the features' units. At least 0.
    budget: f64,
    /// The norm in which `budget` is measured. Default `linf`.
    #[serde(default)]
    norm: Norm,
    /// How many rounds, from 1 to 10,000. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// Whether the model is fitted again on the population after each round. Default true.
    #[serde(default = "retrain_by_default")]
    retrain: bool,
    /// Which of the rejected move. Default `rejected`.
    #[serde(default)]
    movers: Movers,
    /// A classifier whose score is taken as the true probability of the favourable label, so that labels follow a move.
    /// Default: none, and a move changes nobody's label.
    #[serde(default)]
    truth: Option<Input>,
    /// Random seed for whose label changes under `truth`, and for decisions that are chances. Default 0.
    #[serde(default)]
    seed: u64,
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

fn retrain_by_default() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Movers {
    /// All who can improve their score.
    #[default]
    Rejected,
    /// Only those whose move gets them accepted.
    Successful,
}

impl Improvement {
    pub(super) fn simulation(&self) -> Simulation<'_> {
        Simulation {
            rounds: self.rounds,
            retrain: self.retrain,
            rules: Rules::new(self.min_group, self.intervals),
            ranks: None,
        }
    }

    pub fn check(&self) -> Vec<StageError> {
        let mut faults = self.simulation().check();
        faults.extend(require_not_negative(self.budget, "budget"));
        faults
    }

    pub fn unread(&self) -> Vec<StageError> {
        StageError::idle(
            self.truth.is_none(),
            &["seed"],
            "without `truth`, nothing is random but the lotteries of `decide`",
        )
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let truth = models(context, "truth")?.pop();
        let assumption = match truth {
            Some(_) => "follow the chance that the `truth` model gives",
            None => "stay as they are when people move",
        };
        context.note("labels", assumption);
        self.simulation().run(context, |round, model, scored| {
            let step = self.step(round, model, scored, context)?;
            let Some(truth) = &truth else {
                return Ok(step);
            };
            let before = chances(truth, scored.people)?;
            let after = chances(truth, &step.people)?;
            let random = &mut Random::stream(self.seed, round as u64);
            labels::follow(step, [&before, &after], random)
        })
    }

    /// The population after the moves, and who made one.
    fn step(
        &self,
        round: usize,
        model: &Model,
        scored: Scored,
        context: &Context,
    ) -> Result<Step, StageError> {
        if !model.is_classifier() {
            return Err(StageError::new(
                "improvement needs a model that accepts or rejects, but this one predicts a number",
            )
            .at("model")
            .hint(
                "give the label a `favourable` value in `prepare`, or use `dynamics: imitation`",
            ));
        }
        require_moves(scored.people, &[self.budget], context)
            .map_err(|error| error.at("budget"))?;
        let accepted = model.chances(scored.people, scored.scores)?;
        if matches!(scored.people.weights(), Weights::Counts(_))
            && accepted.iter().any(|chance| chance.fract() != 0.0)
        {
            let fault = StageError::new(
                "this model decides by lottery, and a row of counted people cannot share one draw",
            );
            return Err(fault.at("model").hint("give the counts as `weight`"));
        }
        // A person is accepted if their luck is under their chance, before and after a move.
        let mut random = Random::stream(self.seed, !(round as u64));
        let luck = Vec::from_iter(accepted.iter().map(|_| random.uniform()));
        let rejected = Vec::from_iter((0..luck.len()).filter(|row| luck[*row] >= accepted[*row]));
        let mut features = scored.people.features().to_vec();
        let mut moved = vec![false; scored.people.len()];
        let movers = scored.people.take(&rejected);
        let (best, scores) = model.improve(&movers, self.budget, self.norm)?;
        let after = model.chances(&movers, &scores)?;
        // A move that was missed changes every later round, so no bound on the result is known.
        let doubt =
            |text| DoubtName::InexactSearch.doubt(text, "raise `model.max_nodes` in `train`");
        context
            .raise(unfinished("the best move", &best.certainty).map(doubt))
            .map_err(|error| error.at("model"))?;
        if !best.is_exact() {
            context.note("moves", "found by a search that may miss the best one");
        }
        for (index, (&row, &score)) in rejected.iter().zip(&scores).enumerate() {
            let gains = model.benefit(score) > model.benefit(scored.scores[row]);
            moved[row] = gains && (self.movers == Movers::Rejected || luck[row] < after[index]);
            if moved[row] {
                features
                    .iter_mut()
                    .zip(&best.features)
                    .for_each(|(own, after)| own[row] = after[index]);
            }
        }
        let labels = scored.people.labels().to_vec();
        Ok(Step::new(
            scored.people.with_values(features, labels)?,
            moved,
        ))
    }
}

/// Each person's chance of the favourable label, by a model that can follow a move.
fn chances(truth: &Model, people: &Population) -> Result<Vec<f64>, StageError> {
    let can_follow = truth.score_column().is_none() && people.roles().is_classification();
    match truth.true_chances(people) {
        Ok(chances) if can_follow => Ok(chances),
        Ok(_) | Err(ModelError::Setting { .. }) => {
            let message =
                "`truth` must score any row with its chance of the favourable label, from 0 to 1";
            Err(StageError::new(message)
                .at("truth")
                .hint("use a classifier that accepts high scores, trained without a penalty; a column of scores cannot follow a move"))
        }
        Err(error) => Err(error.into()),
    }
}
