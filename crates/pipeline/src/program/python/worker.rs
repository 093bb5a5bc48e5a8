//! A Python process that has imported a task's code, and takes its requests.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value as Json, json};

use super::call::Code;
use super::idle::{self, Sort};
use super::launch::{self, Message, PYTHON};
use crate::program::{ProgramError, Scratch, Server, Supervisor, decode, encode, trail::Trail};
use effortlab_table::{Column, Table};

#[derive(Debug)]
pub struct Worker {
    server: Server,
    /// Set while it could serve another task.
    sort: Option<Sort>,
}

/// What the user's code asks about the model of this name.
pub struct Question {
    pub model: String,
    pub people: Table,
    /// Whether it wants the chances of being accepted, and not the scores.
    pub is_for_decisions: bool,
}

impl Worker {
    pub fn start(code: &Code, supervisor: &Arc<Supervisor>) -> Result<Self, ProgramError> {
        let (scratch, is_debugged) = (supervisor.scratch(code.files)?, supervisor.is_debugged());
        let (environment, sort) = (
            &supervisor.environment,
            idle::sort(code).filter(|_| !is_debugged),
        );
        let warm = sort.as_ref().and_then(|sort| environment.idle.take(sort));
        let warm =
            warm.or_else(|| (!is_debugged).then(|| environment.pool.fork(code, supervisor))?);
        let mut connection = match warm {
            Some(connection) => connection,
            None => launch::start(code.env, is_debugged, supervisor)?,
        };
        let enter = launch::enter(&mut connection, code, scratch.path(), supervisor);
        let mut worker = Self {
            sort,
            server: Server {
                connection,
                timeout: code.timeout,
                scratch,
                supervisor: Arc::clone(supervisor),
            },
        };
        worker.ask::<IgnoredAny>(&enter, Vec::new())?;
        Ok(worker)
    }

    pub fn scratch(&self) -> &Arc<Scratch> {
        &self.server.scratch
    }

    /// Sends a request, and gives the result with its binary parts.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Json,
        parts: Vec<Bytes>,
    ) -> Result<(T, Vec<Bytes>), ProgramError> {
        self.converse(request, parts, &|_| {
            Err("there is no model to ask".to_owned())
        })
    }

    /// The same for code that may ask about models meanwhile. An error in `answer` is raised in Python.
    pub fn converse<T: DeserializeOwned>(
        &mut self,
        request: &Json,
        parts: Vec<Bytes>,
        answer: &dyn Fn(Question) -> Result<Vec<f64>, String>,
    ) -> Result<(T, Vec<Bytes>), ProgramError> {
        let (mut outgoing, deadline) = (launch::pack(request, parts), self.server.deadline());
        loop {
            let (message, mut parts) = launch::unpack(self.server.exchange(outgoing, deadline)?)?;
            let (model, is_for_decisions) = match message {
                Message::Done(result) => return Ok((launch::typed(result)?, parts)),
                Message::Failed(message) => {
                    self.sort = None;
                    self.server.supervisor.failed_in(&self.server.scratch);
                    return Err(ProgramError::Python(message));
                }
                Message::Score(model) => (model, false),
                Message::Accepts(model) => (model, true),
                Message::Input(()) => {
                    let mut line = String::new();
                    drop(std::io::stdin().read_line(&mut line));
                    outgoing = launch::pack(&json!({}), vec![line.into()]);
                    continue;
                }
            };
            let people =
                decode("frame", parts.pop().unwrap_or_default()).map_err(|error| error.to_string());
            outgoing = match people.and_then(|people| {
                answer(Question {
                    model,
                    people,
                    is_for_decisions,
                })
            }) {
                Ok(numbers) => launch::pack(
                    &json!({}),
                    vec![encode(&Table::new([("score", Column::floats(numbers))])?)?],
                ),
                Err(message) => launch::pack(&json!({"Err": message}), Vec::new()),
            };
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let environment = &self.server.supervisor.environment;
        if let Some(sort) = self.sort.take()
            && let Ok(trail) = Trail::new(environment, PYTHON)
            && let Some(connection) = self.server.connection.hand_on(trail)
        {
            environment.idle.put(sort, connection);
        }
    }
}
