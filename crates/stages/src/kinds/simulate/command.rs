//! `dynamics: command`.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::measurement::simulation::{self, PREFIX, Simulation, Step, one_round};
use effortlab_doubt::DoubtName;
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_pipeline::kind::{Context, Input, Outputs, StageError};
use effortlab_pipeline::program::{self, DeclaredFile, Invocation, Scratch, Timeout};
use effortlab_table::{Column, Table, Value, population::Population};
use effortlab_text::suggest::are_lookalikes;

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
    pub(super) run: Vec<Value>,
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
    fn simulation(&self) -> Simulation<'_> {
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
            program::check("", &self.run, &self.files, &self.env),
        ]
        .concat();
        faults.extend(
            self.fingerprint
                .as_deref()
                .and_then(|run| program::check_run("fingerprint", run)),
        );
        for name in ["round", "seed"] {
            if self.settings.contains_key(name) {
                let message =
                    format!("`{name}` comes from the stage; give this setting another name");
                faults.push(StageError::new(message).at(format!("settings.{name}")));
            }
        }
        faults
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = program::copies(context, "files", &self.files)?;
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
            let (scratch, mut settings) = (Scratch::with_files(&files)?, self.settings.clone());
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
                cancelled: &|| context.cancelled(),
            };
            let ran = invocation
                .run(&scratch)
                .inspect_err(|error| context.log(error.log()));
            context.log(&ran.map_err(|error| {
                StageError::new(format!("in round {round}, {error}")).at("run")
            })?);
            changed(scored.people, &scratch.read_table("next")?, context)
                .map_err(|fault| fault.at("run"))
        })
    }
}

/// The people with the program's columns in place of theirs. A new column is kept, as state for later rounds.
fn changed(before: &Population, written: &Table, context: &Context) -> Result<Step, StageError> {
    if written.rows() != before.len() {
        let message = format!(
            "the program wrote {} rows for {} people",
            written.rows(),
            before.len()
        );
        return Err(
            StageError::new(message).hint("write every row, in the order of `people.parquet`")
        );
    }
    for name in written
        .names()
        .filter(|name| before.table().get(name).is_none())
    {
        let mut unwritten = before
            .table()
            .names()
            .filter(|own| written.get(own).is_none());
        context.raise(unwritten.find(|own| are_lookalikes(own, name)).map(|own| {
            DoubtName::MisspeltColumn.doubt(
                format!("the program wrote a new column `{name}`, and left `{own}` as it was"),
                format!("have it write `{own}`"),
            )
        }))?;
    }
    let mut table = before.table().clone();
    let mut roles = before.roles().clone();
    let mut moved = vec![false; before.len()];
    let is_fixed = |name: &str| {
        let roles = before.roles();
        roles.attributes.iter().any(|each| each.column == name)
            || roles.weighting.iter().any(|by| by.column == name)
    };
    for (name, column) in written
        .columns()
        .filter(|(name, _)| !name.starts_with(PREFIX) && *name != "__index_level_0__")
    {
        let Some(old) = before.table().get(name) else {
            roles.kept.push(name.to_owned());
            table = table.with_column(name, column.clone())?;
            continue;
        };
        // CSV may give a group's name back as a number.
        let differs = |row: &usize| {
            let (old, new) = (old.value(*row), column.value(*row));
            old != new && !old.matches(&new) && old.to_string() != new.to_string()
        };
        let rows = Vec::from_iter((0..before.len()).filter(differs));
        if let Some(row) = rows.first().filter(|_| is_fixed(name)) {
            let message = format!("the program changed `{name}` in row {}", row + 1);
            return Err(StageError::new(message)
                .hint("people keep their groups, their weight and their order"));
        } else if !rows.is_empty() {
            if 2 * rows.len() > before.len() && sorted(old) == sorted(column) {
                let message =
                    format!("the program gave back the values of `{name}` in another order");
                return Err(
                    StageError::new(message).hint("keep the rows in the order of `people.parquet`")
                );
            }
            table = table.with_column(name, column.clone())?;
            rows.into_iter().for_each(|row| moved[row] = true);
        }
    }
    Ok(Step::new(Population::new(roles, table)?, moved))
}

fn sorted(column: &Column) -> Vec<String> {
    (0..column.len())
        .map(|row| column.value(row).to_string())
        .sorted()
        .collect()
}
