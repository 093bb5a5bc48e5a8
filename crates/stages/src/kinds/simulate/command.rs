//! `dynamics: command`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::changes;
use crate::measurement::simulation::{self, Simulation, one_round};
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_pipeline::kind::programs::{self, DeclaredFile};
use effortlab_pipeline::kind::{Context, Input, Outputs, StageError};
use effortlab_pipeline::program::{Invocation, Timeout};
use effortlab_table::Value;

const RESERVED: [&str; 5] = [
    "people.parquet",
    "people.roles.json",
    "settings.json",
    "next.parquet",
    "next.csv",
];

/// In each round a program reads `people.parquet`, and writes the columns that change to `next.parquet` or `next.csv`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandDynamics {
    /// The model that people respond to.
    model: Input,
    /// The starting population.
    data: Input,
    /// The program and its arguments. No shell is involved.
    run: Vec<Value>,
    /// The files that the program needs, also as folders or patterns.
    #[serde(default)]
    pub(super) files: Vec<DeclaredFile>,
    /// Parameters for the program, written to `settings.json` beside `round` and `seed`.
    #[serde(default)]
    settings: BTreeMap<String, Json>,
    /// The names of the environment variables to pass on.
    #[serde(default)]
    pub(super) env: Vec<String>,
    /// A program that prints the state of the environment. If that changes, the simulation reruns.
    #[serde(default)]
    pub(super) fingerprint: Option<Vec<Value>>,
    /// How long one round may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(skip_serializing)]
    timeout: Option<Timeout>,
    /// How many rounds, from 1 to 10,000. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// Whether the model is fitted again on the population after each round. Default false.
    #[serde(default)]
    retrain: bool,
    /// Random seed, for the program. Default 0.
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

impl CommandDynamics {
    pub(super) fn simulation(&self) -> Simulation<'_> {
        Simulation {
            rounds: self.rounds,
            retrain: self.retrain,
            rules: Rules::new(self.min_group, self.intervals),
            ranks: None,
        }
    }

    pub fn check(&self) -> Vec<StageError> {
        let mut faults = [
            self.simulation().check(),
            programs::check("", &self.files, &self.env),
        ]
        .concat();
        faults.extend(
            self.fingerprint
                .as_deref()
                .and_then(|run| programs::check_run("fingerprint", run)),
        );
        faults.extend(programs::check_run("run", &self.run));
        faults.extend(changes::check_settings(&self.settings, &["round", "seed"]));
        faults
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = programs::copies(context, "files", &self.files)?;
        if let Some((name, _)) = files
            .iter()
            .find(|(name, _)| RESERVED.contains(&name.to_lowercase().as_str()))
        {
            let message = format!(
                "`{name}` is a name that is taken in the program's folder; rename the file"
            );
            return Err(StageError::new(message).at("files"));
        }
        self.simulation().run(context, |round, model, scored| {
            let (scratch, mut settings) =
                (context.supervisor.scratch(&files)?, self.settings.clone());
            settings.extend([
                ("round".to_owned(), round.into()),
                ("seed".to_owned(), self.seed.into()),
            ]);
            context
                .raise(scored.people.table().any_doubt())
                .map_err(|error| error.at("data"))?;
            let shown = simulation::with_decisions(scored.people, model, scored.scores)?;
            scratch.write_json("settings.json", &settings)?;
            scratch.write_json("people.roles.json", shown.roles())?;
            scratch.write_table("people.parquet", shown.table())?;
            let invocation = Invocation {
                run: &self.run,
                env: &self.env,
                timeout: self.timeout,
                supervisor: &context.supervisor,
            };
            let ran = invocation.run(&scratch);
            ran.map_err(|error| StageError::new(format!("in round {round}, {error}")).at("run"))?;
            changes::apply(scored.people, &scratch.read_table("next")?, context)
                .map_err(|fault| fault.at("run"))
        })
    }
}
