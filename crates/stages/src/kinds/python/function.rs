//! One call of a Python function, for the `python` stage and for each round of the `python` dynamics.

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use effortlab_model::{Model, movable_inputs};
use effortlab_numeric::random::Random;
use effortlab_pipeline::kind::{Context, StageError, metrics};
use effortlab_pipeline::program::python::{Code, Pickle, Question, Worker};
use effortlab_pipeline::program::{ProgramError, decode, encode};
use effortlab_table::population::{Population, Roles};
use effortlab_table::{Column, Table, Value};

/// The format of one output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Returned")]
pub enum Format {
    /// A frame of pandas or Polars, or a pyarrow table. A named index becomes columns.
    Table,
    /// A frame with the columns of the input populations, whose roles it inherits. New columns are kept.
    Population,
    /// A number, a dict of numbers by name, or a frame or a list of rows with `metric` and `value`. Claims, reports and locks read it as they do built-in metrics.
    Metrics,
    /// A matplotlib figure, which is stored as the files `NAME.pdf`, `NAME.svg` and `NAME.png`.
    Figure,
    /// A dict of files' contents by name, or the path of a file or a folder.
    Files,
    /// Anything that can be pickled, for another `python` stage.
    Object,
}

pub enum Argument {
    Table(Table),
    Files(Table),
    Object(Pickle),
    Model(Box<Model>),
}

pub struct Function<'a> {
    pub code: Code<'a>,
    pub seed: u64,
    /// The roles of the frames that it has a model score.
    pub roles: Option<&'a Roles>,
    /// In a simulation: the round, and its people.
    pub round: Option<(usize, &'a Population)>,
}

impl Function<'_> {
    /// Gives a table for each output.
    pub fn call(
        &self,
        arguments: &[(String, Argument)],
        outputs: &[(String, Format)],
        context: &Context,
    ) -> Result<Vec<Table>, StageError> {
        let at_call = |error: ProgramError| StageError::from(error).at("call");
        let mut worker = Worker::start(&self.code, &context.supervisor).map_err(at_call)?;
        let (scratch, mut inputs, mut parts) = (worker.scratch().clone(), Vec::new(), Vec::new());
        for (name, argument) in arguments {
            let (described, part) = match argument {
                Argument::Table(table) => (json!("table"), encode(table)?),
                Argument::Files(files) => (
                    json!("files"),
                    scratch.write_files(name, files).map(|()| Bytes::new())?,
                ),
                Argument::Object(Pickle { folder, content }) => {
                    let folder = context.supervisor.environment.path_of(folder);
                    (json!({"object": folder.to_string_lossy()}), content.clone())
                }
                Argument::Model(model) => (json!({"model": facts(model)}), Bytes::new()),
            };
            inputs.push((name, described));
            parts.push(part);
        }
        let is_folder = |format: &Format| matches!(format, Format::Files | Format::Figure);
        for (name, _) in outputs.iter().filter(|(_, format)| is_folder(format)) {
            scratch.make_folder(name)?;
        }
        let (round, people) = self.round.unzip();
        let request = json!({
            "do": "call",
            "call": self.code.call.in_its_folder(),
            "settings": self.code.settings,
            "seed": self.seed,
            // With one seed for all rounds, each would draw the same numbers.
            "global_seed": round.map_or(self.seed, |round| Random::stream(self.seed, round as u64).bits()),
            "round": round,
            "features": people.map(|people| movable_inputs(people, None).map_err(|error| error.to_string())),
            "scratch": scratch.path().to_string_lossy(),
            "inputs": inputs,
            "outputs": outputs,
        });
        let answer = |question| {
            self.answer(question, arguments)
                .map_err(|error| error.to_string())
        };
        let reply = worker
            .converse::<BTreeMap<String, Vec<(String, Vec<Value>)>>>(&request, parts, &answer);
        if reply.is_err() || context.supervisor.is_debugged() {
            // The folder is kept, and is of more use with the inputs in it.
            for (name, argument) in arguments {
                if let Argument::Table(table) = argument {
                    drop(scratch.write_table(&format!("{name}.parquet"), table));
                }
            }
        }
        let (listed, parts) = reply.map_err(at_call)?;
        let mut parts = parts.into_iter();
        let mut read = |name: &String, format: &Format| {
            let table = match listed.get(name) {
                Some(columns) => Table::new(
                    columns
                        .iter()
                        .map(|(name, cells)| (name, Column::from_values(cells))),
                )?,
                None if is_folder(format) => return Ok(scratch.read_files(name)?),
                None if *format == Format::Object => {
                    let (folder, content) = (
                        self.code.folder().to_owned(),
                        parts.next().unwrap_or_default(),
                    );
                    return Ok(Pickle { folder, content }.to_table()?);
                }
                None => decode(name, parts.next().unwrap_or_default())?,
            };
            if *format == Format::Metrics {
                metrics::conform(&table)
            } else {
                Ok(table)
            }
        };
        let table = |(name, format): &(String, Format)| {
            read(name, format).map_err(|error: StageError| error.at(format!("outputs.{name}")))
        };
        outputs.iter().map(table).collect()
    }

    fn answer(
        &self,
        question: Question,
        arguments: &[(String, Argument)],
    ) -> Result<Vec<f64>, StageError> {
        let named = arguments.iter().find(|(name, _)| *name == question.model);
        let (Some((_, Argument::Model(model))), Some(roles)) = (named, self.roles) else {
            return Err(StageError::new(
                "a model scores frames like those of a population; list one under `inputs` too",
            ));
        };
        // The frame needs only the columns that the model reads.
        let has = |name: &String| question.people.get(name).is_some();
        let roles = Roles {
            features: roles
                .features
                .iter()
                .filter(|one| has(&one.name))
                .cloned()
                .collect(),
            attributes: roles
                .attributes
                .iter()
                .filter(|one| has(&one.column))
                .cloned()
                .collect(),
            label: roles.label.clone().filter(|label| has(&label.column)),
            ..Roles::default()
        };
        let people = Population::new(roles, question.people)?;
        let scores = model.predict(&people)?;
        match question.is_for_decisions {
            true if !model.is_classifier() => Err(StageError::new(
                "the model predicts an amount, and accepts nobody",
            )),
            true => Ok(model.chances(&people, &scores)?),
            false => Ok(scores),
        }
    }
}

/// What the function's `model` says of itself.
fn facts(model: &Model) -> Json {
    let (weights, intercept) = model.unscaled_weights().unzip();
    json!({"weights": weights, "intercept": intercept, "threshold": model.threshold()})
}
