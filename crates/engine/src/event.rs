//! Progress events, sent to an observer. The engine itself never prints.

use std::sync::Arc;

use super::{Outcome, TaskId};

pub enum Event<'a> {
    RunStarted {
        /// For each task of the plan, whether it is part of the run.
        needed: &'a [bool],
    },
    Started(TaskId),
    Progress {
        task: TaskId,
        done: u64,
        total: u64,
    },
    /// A line from one of a task's programs.
    Printed(TaskId, &'a str),
    Finished(TaskId, &'a Outcome),
    /// Download progress; `done` is `None` when the download has ended.
    Download {
        name: &'a str,
        done: Option<u64>,
        total: Option<u64>,
    },
    Notice(String),
    Warning(String),
    RunEnded,
}

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;
