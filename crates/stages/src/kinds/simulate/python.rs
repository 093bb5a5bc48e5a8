//! `dynamics: python`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::changes;
use crate::kinds::python::function::{Argument, Format, Function};
use crate::measurement::simulation::{self, Simulation, one_round};
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_pipeline::kind::programs::{self, DeclaredFile};
use effortlab_pipeline::kind::{Context, Input, Outputs, StageError};
use effortlab_pipeline::program::Timeout;
use effortlab_pipeline::program::python::{Call, Code};

/// In each round a Python function takes `people` and `model`, and returns the people as they then are, or the columns that change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PythonDynamics {
    /// The model that people respond to.
    model: Input,
    /// The starting population.
    data: Input,
    /// The function, as in `study.py:respond`.
    pub(super) call: Call,
    /// More arguments, by name.
    #[serde(default)]
    settings: BTreeMap<String, Json>,
    /// Files to copy into its working folder, also as folders or patterns. Modules need no listing.
    #[serde(default)]
    pub(super) files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on.
    #[serde(default)]
    pub(super) env: Vec<String>,
    /// How long one round may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(skip_serializing)]
    timeout: Option<Timeout>,
    /// How many rounds, from 1 to 10,000. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// Whether the model is fitted again on the population after each round. Default false.
    #[serde(default)]
    retrain: bool,
    /// Random seed. With the round, it seeds the global generators and the parameter `rng`. Default 0.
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

impl PythonDynamics {
    pub(super) fn simulation(&self) -> Simulation<'_> {
        Simulation {
            rounds: self.rounds,
            retrain: self.retrain,
            rules: Rules::new(self.min_group, self.intervals),
            ranks: None,
        }
    }

    pub fn check(&self) -> Vec<StageError> {
        let taken = changes::check_settings(&self.settings, &["people", "model", "round", "seed"]);
        [
            self.simulation().check(),
            programs::check("", &self.files, &self.env),
            taken,
        ]
        .concat()
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = programs::copies(context, "files", &self.files)?;
        let code = Code {
            call: &self.call,
            folder: context.folders.get("call").map(String::as_str),
            settings: &self.settings,
            files: &files,
            env: &self.env,
            timeout: self.timeout,
            has_tables: true,
        };
        // Each round has a worker of its own, so that a simulation can go on from any round.
        self.simulation().run(context, |round, model, scored| {
            let people = scored.people;
            context
                .raise(people.table().any_doubt())
                .map_err(|error| error.at("data"))?;
            let shown = simulation::with_decisions(people, model, scored.scores)?.into_table();
            let arguments = [
                ("people".to_owned(), Argument::Table(shown)),
                ("model".to_owned(), Argument::Model(model.clone().into())),
            ];
            let function = Function {
                code,
                seed: self.seed,
                roles: Some(people.roles()),
                round: Some((round, people)),
            };
            let next = function.call(&arguments, &[("people".to_owned(), Format::Table)], context);
            let step = next.and_then(|mut next| changes::apply(people, &next.remove(0), context));
            step.map_err(|error| {
                StageError {
                    message: format!("in round {round}, {}", error.message),
                    ..error
                }
                .at("call")
            })
        })
    }
}
