//! `dynamics: outcome`: the accepted succeed or fail, and that moves them (Liu et al. 2018; D'Amour et al. 2020).

mod applicants;
mod curves;
mod loans;
mod queue;
mod rounds;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::effort::require_not_negative;
use crate::measurement::rounds::{last_model, last_round};
use crate::measurement::simulation::{self, Simulation, one_round};
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_numeric::random::Rng;
use effortlab_pipeline::kind::{Context, Input, Output, Outputs, Shape, StageError};
use loans::Loans;

const MAX_APPLICANTS: u64 = 1_000_000_000;

/// Those who are accepted succeed or fail, and that moves their score or one of their features. It also gives `curves`:
/// each group's mean change at each selection rate, at the start.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// The classifier, or a `decide` stage.
    model: Input,
    /// The starting population.
    data: Input,
    /// The feature or kept column that moves. Default: the model's column of scores.
    #[serde(default)]
    column: Option<String>,
    /// What a success adds to it.
    success: f64,
    /// What a failure adds to it, such as -150.
    failure: f64,
    /// The least and the greatest value that it can take. Default: the feature's own bounds.
    #[serde(default)]
    range: Option<[f64; 2]>,
    /// How a round is played. Default `expected`.
    #[serde(default)]
    play: Play,
    /// What `range` limits in an `expected` round. Default `outcomes`.
    #[serde(default)]
    clip: Clip,
    /// A classifier whose score is each person's chance of success. Default: their group's labels at their score.
    #[serde(default)]
    truth: Option<Input>,
    /// What a failure costs in `profit`, where a success earns 1. Default: that of `decide`, or else 1.
    #[serde(default)]
    loss: Option<f64>,
    /// The protected attribute of the chances, the curves and the applicants. Default: that of `decide`, or the only one.
    #[serde(default)]
    attribute: Option<String>,
    /// How many rounds, from 1 to 10,000; an `expected` one is alone. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// Whether the model is fitted again after each round, and the rule of `decide` after each applicant too. Default false.
    #[serde(default)]
    retrain: bool,
    /// Random seed for who applies and succeeds. Default 0.
    #[serde(default)]
    seed: u64,
    /// Random seed for decisions that are chances. Default: one that follows from `seed`.
    #[serde(default)]
    decision_seed: Option<u64>,
    /// The random number generator. Default `chacha`.
    #[serde(default)]
    rng: Rng,
    /// How many applicants are accepted before the model decides, as a warm-up. Default 0.
    #[serde(default)]
    accept_first: u64,
    /// As in `evaluate`.
    #[serde(default)]
    min_group: usize,
    /// As in `evaluate`. It does not cover `curves`.
    #[serde(default)]
    pub(super) suppress: usize,
    /// As in `evaluate`.
    #[serde(default)]
    intervals: Option<Intervals>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Play {
    /// Everybody moves by their expected change. Nothing is random.
    #[default]
    Expected,
    /// Everybody applies once, and decisions and outcomes are drawn.
    Sampled,
    /// `{applicants: N}`: N people are drawn and decided, one after the other.
    Applicants(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Clip {
    /// The values after a success and after a failure, whose mean is then taken.
    #[default]
    Outcomes,
    /// Their mean, as in Liu et al.
    Expectation,
}

impl Outcome {
    fn simulation(&self) -> Simulation<'_> {
        Simulation {
            rounds: self.rounds,
            retrain: self.retrain,
            rules: Rules::new(self.min_group, self.intervals),
            ranks: None,
        }
    }

    pub fn outputs() -> Vec<Output> {
        [
            simulation::outputs(),
            vec![Output::new("curves", Shape::Table)],
        ]
        .concat()
    }

    pub fn metrics(&self) -> Vec<&'static str> {
        let of_play: &[&str] = match self.play {
            Play::Applicants(_) => &[
                "success_chance",
                "loans",
                "total_profit",
                "true_positive_rate",
            ],
            Play::Sampled => &["success_chance"],
            Play::Expected => &[],
        };
        [&["moved", "change", "selection_rate", "profit"], of_play].concat()
    }

    pub fn check(&self) -> Vec<StageError> {
        let mut faults = self.simulation().check();
        faults.extend(
            self.loss
                .and_then(|loss| require_not_negative(loss, "loss")),
        );
        let mut require = |holds: bool, place: &str, problem: &str| {
            faults.extend(
                (!holds).then(|| StageError::new(format!("`{place}` {problem}")).at(place)),
            );
        };
        for (place, change) in [("success", self.success), ("failure", self.failure)] {
            require(change.is_finite(), place, "must be a finite number");
        }
        require(
            self.range.is_none_or(|[least, most]| least < most),
            "range",
            "must be the least value, then the greatest",
        );
        require(
            self.rounds == 1 || self.play != Play::Expected,
            "rounds",
            "above 1 needs `play: sampled`, since nobody really has the expected value",
        );
        if let Play::Applicants(count) = self.play {
            let total = count.saturating_mul(self.rounds as u64);
            require(
                (1..=MAX_APPLICANTS).contains(&total),
                "play",
                "must have from 1 to a billion applicants in all rounds together",
            );
        }
        faults
    }

    pub fn unread(&self) -> Vec<StageError> {
        let is_expected = self.play == Play::Expected;
        [
            StageError::unread(
                is_expected,
                &["seed", "decision_seed", "rng"],
                "nothing in an `expected` round is random",
            ),
            StageError::unread(
                !is_expected,
                &["clip"],
                "only an `expected` round has a mean to limit",
            ),
            StageError::unread(
                !matches!(self.play, Play::Applicants(_)),
                &["accept_first"],
                "only `play: {applicants: N}` has a first applicant",
            ),
        ]
        .concat()
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let (people, model) = (last_round(context)?, last_model(context, "model")?);
        let loans = Loans::new(self, &people, &model, context)?;
        let (simulation, mut luck) = (self.simulation(), loans.luck());
        let mut outputs = simulation.run(context, |round, model, scored| match self.play {
            Play::Expected => rounds::expected(&loans, model, scored),
            Play::Sampled => rounds::sampled(&loans, (round, &mut luck), model, scored),
            Play::Applicants(count) => {
                applicants::play(&loans, (round, &mut luck), count, model, scored)
            }
        })?;
        outputs.push(("curves".to_owned(), curves::table(&loans, &people, &model)?));
        Ok(outputs)
    }
}
