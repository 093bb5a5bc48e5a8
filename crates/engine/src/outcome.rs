//! How one task ended.

use std::sync::Arc;

use serde::Serialize;

use effortlab_pipeline::kind::StageError;
use effortlab_store::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ran,
    Cached,
    Fetched,
    Failed,
    Skipped,
}

impl Status {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// Why a task did not run.
#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    /// Optional data that it depends on is unavailable. The text holds no path.
    Absent(Arc<str>),
    /// A task before it failed.
    Blocked,
    /// The run ended first, by a failure elsewhere or by Ctrl-C.
    Stopped,
}

impl Skip {
    pub(super) fn absent(file: &str) -> Self {
        Self::Absent(format!("the data file {file} is not available").into())
    }
}

/// Why a task gave no result.
#[derive(Clone, Debug)]
pub(super) enum TaskError {
    /// A file is unavailable. If it is `optional`, the task is skipped instead of failing.
    Missing {
        name: String,
        optional: bool,
        error: StageError,
    },
    Failed(StageError),
    /// The run ended before the task started.
    Stopped,
}

impl<E: Into<StageError>> From<E> for TaskError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl TaskError {
    pub fn error(self) -> StageError {
        match self {
            Self::Missing { error, .. } | Self::Failed(error) => error,
            Self::Stopped => StageError::new("the run was stopped"),
        }
    }
}

/// What a worker reports to the scheduler.
pub(super) enum TaskResult {
    /// The remote's record, if it has one.
    Fetched(Option<Record>),
    Computed(Result<Record, TaskError>),
}

/// An earlier result for the same key that differs from the recomputed one.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub earlier: Record,
    /// The outputs that differ.
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// `status` is ran, cached or fetched.
    Done {
        status: Status,
        record: Arc<Record>,
        mismatch: Option<Box<Mismatch>>,
    },
    Failed(Box<StageError>),
    Skipped(Skip),
}

impl Outcome {
    pub(super) fn done(status: Status, record: impl Into<Arc<Record>>) -> Self {
        Self::Done {
            status,
            record: record.into(),
            mismatch: None,
        }
    }

    /// A computed result, compared with the `earlier` one if it was recomputed.
    pub(super) fn ran(record: Record, earlier: Option<Record>) -> Self {
        let compare = |earlier| {
            let outputs = Vec::from_iter(record.differences(&earlier).map(String::from));
            (!outputs.is_empty()).then(|| Box::new(Mismatch { earlier, outputs }))
        };
        Self::Done {
            status: Status::Ran,
            mismatch: earlier.and_then(compare),
            record: record.into(),
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Done { status, .. } => *status,
            Self::Failed(_) => Status::Failed,
            Self::Skipped(_) => Status::Skipped,
        }
    }

    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Done { record, .. } => Some(record),
            _ => None,
        }
    }

    /// What is missing, if the task was skipped because optional data is unavailable.
    pub fn absence(&self) -> Option<&Arc<str>> {
        match self {
            Self::Skipped(Skip::Absent(reason)) => Some(reason),
            _ => None,
        }
    }

    pub fn mismatch(&self) -> Option<&Mismatch> {
        match self {
            Self::Done { mismatch, .. } => mismatch.as_deref(),
            _ => None,
        }
    }
}
