//! A process that serves one task: a `command` model that keeps running, or a Python worker.
//!
//! Such a model prints `effortlab ready`, and then answers each Arrow IPC stream with another.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::connection::{Connection, Deadline, READY};
use super::{Invocation, ProgramError, Scratch, Supervisor, Timeout};
use effortlab_table::read::{self, ReadOptions};
use effortlab_table::{Table, ipc};

pub struct Server {
    pub(super) connection: Connection,
    pub(super) timeout: Option<Timeout>,
    pub(super) scratch: Arc<Scratch>,
    pub(super) supervisor: Arc<Supervisor>,
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.connection.trail.program)
    }
}

impl Server {
    /// Runs a program to its end, with no input, and tells whether it announced itself as a server.
    pub fn is_announced(
        invocation: &Invocation,
        scratch: &Arc<Scratch>,
    ) -> Result<bool, ProgramError> {
        invocation.prints(scratch, READY)
    }

    pub fn start(invocation: &Invocation, scratch: Arc<Scratch>) -> Result<Self, ProgramError> {
        let (mut command, trail) = invocation.prepare(&scratch)?;
        Ok(Self {
            connection: Connection::start(
                &mut command,
                trail,
                invocation.supervisor.is_debugged(),
            )?,
            timeout: invocation.timeout,
            scratch,
            supervisor: Arc::clone(invocation.supervisor),
        })
    }

    /// Sends a table, and waits for the answer. After an error the program is gone.
    pub fn ask(&mut self, table: &Table) -> Result<Table, ProgramError> {
        let reply = self.exchange(vec![encode(table)?], self.deadline())?;
        decode("reply", reply.into_iter().next().unwrap_or_default())
    }

    /// The time limit, from now on. Nobody who debugs has one.
    pub(super) fn deadline(&self) -> Deadline {
        self.timeout
            .filter(|_| !self.supervisor.is_debugged())
            .map(|timeout| (Instant::now(), timeout))
    }

    pub(super) fn exchange(
        &mut self,
        parts: Vec<Bytes>,
        deadline: Deadline,
    ) -> Result<Vec<Bytes>, ProgramError> {
        let reply = self.connection.exchange(parts, deadline, &self.supervisor);
        reply.inspect_err(|_| self.supervisor.failed_in(&self.scratch))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.connection.close();
        self.supervisor.collect(&self.connection.trail);
    }
}

/// A table as part of a message.
pub fn encode(table: &Table) -> Result<Bytes, ProgramError> {
    let encoded = ipc::encode(table).map_err(|error| ProgramError::Io {
        name: "a table".to_owned(),
        cause: std::io::Error::other(error),
    });
    Ok(encoded?.into())
}

/// The table in a part of a message, which errors call `name`.
pub fn decode(name: &str, part: Bytes) -> Result<Table, ProgramError> {
    let (table, _) =
        read::read(part, &ReadOptions::default()).map_err(|cause| ProgramError::BadOutput {
            name: name.to_owned(),
            cause: cause.into(),
        })?;
    Ok(table)
}
