//! A model that is an outside program.
//!
//! For each batch the program gets a fresh folder with its files and `people.parquet`, and leaves
//! `scores.parquet` or `scores.csv` there. The model carries the files' content, so it is the same
//! model wherever its artifact goes.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Accept, ModelError};
use crate::{
    program::{DeclaredFile, Invocation, Scratch, Timeout},
    table::{Value, population::Population},
};

const PEOPLE: &str = "people.parquet";
const SCORES: &str = "scores";

/// The most rows that the program gets at once.
pub const BATCH: usize = 250_000;

/// How to run a model's program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The program and its arguments; no shell is involved. It reads `people.parquet`, and writes a
    /// `score` for each row to `scores.parquet` or `scores.csv`.
    pub run: Vec<Value>,
    /// The code, model and environment files that it needs. It gets copies, and editing one reruns what uses the model.
    #[serde(default)]
    pub files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on. Changing one's value reruns what uses the model.
    #[serde(default)]
    pub env: Vec<String>,
    /// How long one batch may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(default)]
    pub timeout: Option<Timeout>,
    /// Which scores a classifier accepts, such as `{at_least: 0.5}` or `{below: 0.08}`.
    #[serde(default)]
    pub accept: Option<Accept>,
}

/// A program with all that it needs.
#[derive(Clone, Debug)]
pub struct BlackBox {
    pub command: Command,
    /// By name in the program's folder.
    pub files: Vec<(String, Bytes)>,
    /// The hash of each declared variable that is set, so that another value makes another model.
    pub environment: BTreeMap<String, String>,
    pub cancel: Arc<AtomicBool>,
}

impl BlackBox {
    pub fn new(
        command: &Command,
        files: Vec<(String, Bytes)>,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self, ModelError> {
        for (at, (name, _)) in files.iter().enumerate() {
            let is_reserved = [PEOPLE, "scores.parquet", "scores.csv"]
                .iter()
                .any(|reserved| name.eq_ignore_ascii_case(reserved));
            if is_reserved || files[..at].iter().any(|(other, _)| other == name) {
                return Err(ModelError::setting(
                    "model.files",
                    format!(
                        "has `{name}`, a name that is taken in the program's folder; rename the file"
                    ),
                ));
            }
        }
        Ok(Self {
            command: command.clone(),
            files,
            environment: hashes(&command.env),
            cancel,
        })
    }

    /// Everybody's score; not a number where the program gave none.
    pub fn scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let now = hashes(&self.command.env);
        if let Some(name) = self
            .command
            .env
            .iter()
            .find(|name| now.get(*name) != self.environment.get(*name))
        {
            return Err(ModelError::OtherEnvironment(name.clone()));
        }
        let (table, rows): (_, Vec<usize>) = (people.unlabelled(), (0..people.len()).collect());
        let mut scores = Vec::with_capacity(rows.len());
        for batch in rows.chunks(BATCH) {
            let scratch = Scratch::new()?;
            for (name, content) in &self.files {
                scratch.write(name, content)?;
            }
            scratch.write_table(PEOPLE, &table.take(batch))?;
            let Command {
                run, env, timeout, ..
            } = &self.command;
            let cancelled = &|| self.cancel.load(Ordering::Relaxed);
            Invocation {
                run,
                env,
                timeout: *timeout,
                cancelled,
            }
            .run(&scratch)?;
            let written = scratch.read_table(SCORES)?;
            let column = written
                .get("score")
                .ok_or_else(|| ModelError::BadScores("no column named `score`".to_owned()))?;
            if column.len() != batch.len() {
                return Err(ModelError::BadScores(format!(
                    "{} scores for {} rows",
                    column.len(),
                    batch.len()
                )));
            }
            scores.extend_from_slice(
                &column.numbers().ok_or_else(|| {
                    ModelError::BadScores("scores that are not numbers".to_owned())
                })?,
            );
        }
        Ok(scores)
    }
}

fn hashes(variables: &[String]) -> BTreeMap<String, String> {
    let hash = |name: &String| {
        Some((
            name.clone(),
            blake3::hash(std::env::var_os(name)?.as_encoded_bytes()).to_string(),
        ))
    };
    variables.iter().filter_map(hash).collect()
}
