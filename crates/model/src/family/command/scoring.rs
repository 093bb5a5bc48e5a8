//! Has a program score rows: by a launch for each batch, or as a server if it announces itself as one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Command, PEOPLE, cache::ScoreCache};
use crate::family::black_box::{self, BATCH};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, predict::Attachments};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_pipeline::kind::programs::variable_hashes;
use effortlab_pipeline::program::{ProgramError, Server, Supervisor};
use effortlab_table::{Table, population::Population};

/// A program with all that it needs.
#[derive(Debug)]
pub struct ProgramModel {
    command: Command,
    attachments: Attachments,
    /// The hash of each declared variable that is set, so that another value makes another model.
    environment: BTreeMap<String, String>,
    supervisor: Arc<Supervisor>,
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
    pub fn new(command: &Command, attachments: Attachments, supervisor: &Arc<Supervisor>) -> Self {
        Self {
            command: command.clone(),
            attachments,
            environment: variable_hashes(&command.env),
            supervisor: supervisor.clone(),
            state: Mutex::default(),
        }
    }

    pub fn load(
        command: &Command,
        stored: &Stored,
        supervisor: &Arc<Supervisor>,
    ) -> Result<Self, ModelError> {
        let Description::Program {
            files,
            environment,
            fingerprint,
            serves,
        } = stored.read()?;
        let attachments =
            Attachments::cut(&files, &mut Bytes::copy_from_slice(&stored.parameters))?;
        Ok(Self {
            environment,
            state: Mutex::new(State {
                serves,
                ..State::default()
            }),
            ..Self::new(
                command,
                Attachments {
                    fingerprint,
                    ..attachments
                },
                supervisor,
            )
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn score_batch(&self, state: &mut State, batch: &Table) -> Result<Vec<f64>, ModelError> {
        let invocation = self.command.invocation(&self.command.run, &self.supervisor);
        let folder = || self.supervisor.scratch(&self.attachments.files);
        if !state.serves {
            let launch = |batch: &Table| {
                let scratch = folder()?;
                scratch.write_table(PEOPLE, batch)?;
                // A server finds its input empty, and exits. It need not have scored the batch.
                state.serves = Server::is_announced(&invocation, &scratch)?;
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
                None => Server::start(&invocation, folder()?)?,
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
        let now = variable_hashes(&self.command.env);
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
        black_box::search(self, search, serves)
    }

    fn store(&self) -> Stored {
        let description = Description::Program {
            files: self.attachments.lengths(),
            environment: self.environment.clone(),
            fingerprint: self.attachments.fingerprint.clone(),
            serves: self.state().serves,
        };
        Stored::new(&description, self.attachments.contents())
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
