//! Has a program score rows: by a launch for each batch, or as a server if it announces itself as one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{BATCH, Command, PEOPLE, cache::ScoreCache, scorer};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, predict::Attachments};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_pipeline::program::{ProgramError, Scratch, Server};
use effortlab_table::{Table, population::Population};

/// A program with all that it needs.
#[derive(Debug)]
pub struct ProgramModel {
    command: Command,
    attachments: Attachments,
    /// The hash of each declared variable that is set, so that another value makes another model.
    environment: BTreeMap<String, String>,
    cancel: Arc<AtomicBool>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Known from the first batch on.
    serves: bool,
    server: Option<Server>,
    cache: ScoreCache,
}

/// The files' content follows, one after the other.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Description {
    Program {
        /// Names and lengths.
        files: Vec<(String, usize)>,
        environment: BTreeMap<String, String>,
        #[serde(default)]
        fingerprint: Option<String>,
        #[serde(default)]
        serves: bool,
    },
}

impl ProgramModel {
    pub fn new(command: &Command, attachments: Attachments, cancel: &Arc<AtomicBool>) -> Self {
        Self {
            command: command.clone(),
            attachments,
            environment: hashes(&command.env),
            cancel: cancel.clone(),
            state: Mutex::default(),
        }
    }

    pub fn load(
        command: &Command,
        stored: &Stored,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, ModelError> {
        let Description::Program {
            files,
            environment,
            fingerprint,
            serves,
        } = stored.read()?;
        let mut bytes = &stored.parameters[..];
        let cut = |(name, length)| Some((name, Bytes::copy_from_slice(bytes.split_off(..length)?)));
        let files: Option<_> = files.into_iter().map(cut).collect();
        let files = files.ok_or_else(|| ModelError::damaged("its program is incomplete"))?;
        Ok(Self {
            environment,
            state: Mutex::new(State {
                serves,
                ..State::default()
            }),
            ..Self::new(command, Attachments { files, fingerprint }, cancel)
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn score_batch(&self, state: &mut State, batch: &Table) -> Result<Vec<f64>, ModelError> {
        let cancelled = || self.cancel.load(Ordering::Relaxed);
        let invocation = self.command.invocation(&self.command.run, &cancelled);
        let folder = || Scratch::with_files(&self.attachments.files);
        if !state.serves {
            let launch = |batch: &Table| {
                let scratch = folder()?;
                scratch.write_table(PEOPLE, batch)?;
                // A server finds its input empty, and exits. It need not have scored the batch.
                state.serves = Server::is_announced(&invocation.run(&scratch)?);
                match scratch.read_table("scores") {
                    Err(ProgramError::NoOutput(_)) if state.serves => Ok(None),
                    written => scores_in(&written?, batch.rows()).map(Some),
                }
            };
            if let Some(scores) = state.cache.by_batch(batch, launch)? {
                return Ok(scores);
            }
        }
        state.cache.by_row(batch, |unknown| {
            let mut server = match state.server.take() {
                Some(server) => server,
                None => Server::start(&invocation, folder()?, &self.cancel)?,
            };
            let reply = server.ask(unknown)?;
            state.server = Some(server);
            scores_in(&reply, unknown.rows())
        })
    }
}

fn scores_in(written: &Table, wanted: usize) -> Result<Vec<f64>, ModelError> {
    let bad = |what: &str| ModelError::BadScores(what.to_owned());
    let column = (written.get("score")).ok_or_else(|| bad("no column named `score`"))?;
    if column.len() != wanted {
        return Err(bad(&format!("{} scores for {wanted} rows", column.len())));
    }
    let numbers = column
        .numbers()
        .ok_or_else(|| bad("scores that are not numbers"))?;
    Ok(numbers.into_owned())
}

impl Predict for ProgramModel {
    fn raw_columns(&self, people: &Population) -> Vec<String> {
        people.unlabelled().names().map(String::from).collect()
    }

    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let now = hashes(&self.command.env);
        let differs = |name: &&String| now.get(*name) != self.environment.get(*name);
        if let Some(name) = self.command.env.iter().find(differs) {
            return Err(ModelError::OtherEnvironment(name.clone()));
        }
        let (table, rows): (_, Vec<usize>) = (people.unlabelled(), (0..people.len()).collect());
        let (mut scores, mut state) = (Vec::with_capacity(rows.len()), self.state());
        for batch in rows.chunks(BATCH) {
            scores.extend(self.score_batch(&mut state, &table.take(batch))?);
        }
        Ok(scores)
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        let serves = self.state().serves;
        scorer::search(self, search, serves)
    }

    fn store(&self) -> Stored {
        let Attachments { files, fingerprint } = self.attachments.clone();
        let contents = Vec::from_iter(files.iter().map(|(_, content)| &content[..])).concat();
        let description = Description::Program {
            files: files
                .into_iter()
                .map(|(name, content)| (name, content.len()))
                .collect(),
            environment: self.environment.clone(),
            fingerprint,
            serves: self.state().serves,
        };
        Stored::new(&description, contents)
    }

    fn attachments(&self) -> Attachments {
        self.attachments.clone()
    }

    /// A program may read any column.
    fn reads_groups(&self, _: &Population) -> bool {
        true
    }

    fn release(&self) {
        let mut state = self.state();
        (state.server, state.cache) = Default::default();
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
