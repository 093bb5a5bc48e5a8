//! What a run tells whoever is watching. The engine itself never prints.

use std::sync::Arc;

use super::{Outcome, TaskId};

pub enum Event<'a> {
    Begun {
        tasks: usize,
    },
    Started(TaskId),
    Progress {
        task: TaskId,
        done: u64,
        total: u64,
    },
    Finished(TaskId, &'a Outcome),
    /// A download has moved on; it is over once `done` is `None`.
    Download {
        name: &'a str,
        done: Option<u64>,
        total: Option<u64>,
    },
    Notice(String),
    Warning(String),
    Ended,
}

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;
