//! Progress events, sent to an observer. The engine itself never prints.

use std::sync::Arc;

use super::{Outcome, TaskId};

pub enum Event<'a> {
    RunStarted {
        tasks: usize,
    },
    Started(TaskId),
    Progress {
        task: TaskId,
        done: u64,
        total: u64,
    },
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
