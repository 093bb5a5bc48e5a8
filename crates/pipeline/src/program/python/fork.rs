//! A worker that imports, and is then copied for others.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::launch::{self, Message, PYTHON};
use crate::program::connection::{Connection, Deadline, Process, exits_within};
use crate::program::{Scratch, Supervisor, lock, process::platform::GRACE, trail::Trail};

pub(super) struct Parent {
    connection: Mutex<Connection>,
    /// The children that it may reap. Until it has, their ids cannot pass to other processes.
    ended: Mutex<Vec<i32>>,
    /// Its working folder, if it has imported the user's code.
    scratch: Option<Scratch>,
}

/// Sends a request that involves no table. `None` stands for any failure, which the task then meets and reports itself.
pub(super) fn ask<T: DeserializeOwned>(
    connection: &mut Connection,
    request: &Json,
    deadline: Deadline,
    supervisor: &Supervisor,
) -> Option<T> {
    // What is printed here is streamed with each task's own log.
    let quiet = Supervisor::new(
        &supervisor.cancel,
        &supervisor.environment,
        Default::default(),
    );
    let reply = connection.exchange(launch::pack(request, Vec::new()), deadline, &quiet);
    match launch::unpack(reply.ok()?).ok()? {
        (Message::Done(result), _) => launch::typed(result).ok(),
        _ => None,
    }
}

impl Parent {
    pub fn new(connection: Connection, scratch: Option<Scratch>) -> Arc<Self> {
        Arc::new(Self {
            connection: Mutex::new(connection),
            ended: Mutex::default(),
            scratch,
        })
    }

    pub fn ask<T: DeserializeOwned>(
        &self,
        request: &Json,
        deadline: Deadline,
        supervisor: &Supervisor,
    ) -> Option<T> {
        ask(&mut lock(&self.connection), request, deadline, supervisor)
    }

    /// A copy of this worker, which opens our ends of its pipes through `/proc`.
    pub fn fork(self: &Arc<Self>, supervisor: &Supervisor) -> Option<Connection> {
        let trail = Trail::new(&supervisor.environment, PYTHON).ok()?;
        if self.scratch.is_some() {
            let printed = lock(&self.connection).trail.tail();
            trail
                .writer()
                .and_then(|mut log| log.write_all(printed.as_bytes()))
                .ok()?;
        }
        let ((unread, requests), (replies, unwritten)) = (io::pipe().ok()?, io::pipe().ok()?);
        let path =
            |end: &dyn AsRawFd| format!("/proc/{}/fd/{}", std::process::id(), end.as_raw_fd());
        let request = json!({
            "do": "fork",
            "requests": path(&unread),
            "replies": path(&unwritten),
            "ended": std::mem::take(&mut *lock(&self.ended)),
        });
        let id = Pid::from_raw(self.ask(&request, None, supervisor)?)?;
        tracing::debug!(target: "effortlab::program", program = %PYTHON, pid = id.as_raw_pid(), "forked");
        let fork = Fork {
            id,
            parent: Arc::clone(self),
        };
        Connection::new(Box::new(fork), requests, replies, trail).ok()
    }
}

struct Fork {
    id: Pid,
    parent: Arc<Parent>,
}

impl Fork {
    /// `None` while it runs. The kernel shows the status of a process that has not been reaped.
    fn status(&self) -> Option<ExitStatus> {
        let Ok(stat) = std::fs::read_to_string(format!("/proc/{}/stat", self.id.as_raw_pid()))
        else {
            return Some(ExitStatus::default());
        };
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let status = fields
            .next()
            .filter(|state| *state == "Z")
            .and(fields.nth(48))?;
        Some(ExitStatus::from_raw(status.parse().unwrap_or_default()))
    }
}

impl Process for Fork {
    fn has_exited(&mut self) -> bool {
        self.status().is_some()
    }

    fn stop(mut self: Box<Self>) -> Option<ExitStatus> {
        // Signalling fails only if the group is already gone.
        if !self.has_exited() && kill_process_group(self.id, Signal::TERM).is_ok() {
            exits_within(&mut *self, GRACE);
        }
        kill_process_group(self.id, Signal::KILL).unwrap_or_default();
        let status = self.status();
        lock(&self.parent.ended).push(self.id.as_raw_pid());
        status
    }
}
