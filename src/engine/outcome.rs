//! How one task ended.

use std::sync::Arc;

use serde::Serialize;

use crate::{stage::StageError, store::Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ran,
    Cached,
    Fetched,
    Failed,
    Skipped,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::Cached => "cached",
            Self::Fetched => "fetched",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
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

    pub fn status(&self) -> Status {
        match self {
            Self::Done { status, .. } => *status,
            Self::Failed(_) => Status::Failed,
            Self::Skipped(_) => Status::Skipped,
        }
    }

    pub fn record(&self) -> Option<&Arc<Record>> {
        if let Self::Done { record, .. } = self {
            Some(record)
        } else {
            None
        }
    }

    /// What is missing, if the task was skipped because optional data is unavailable.
    pub fn absence(&self) -> Option<&Arc<str>> {
        if let Self::Skipped(Skip::Absent(reason)) = self {
            Some(reason)
        } else {
            None
        }
    }

    pub fn mismatch(&self) -> Option<&Mismatch> {
        if let Self::Done { mismatch, .. } = self {
            mismatch.as_deref()
        } else {
            None
        }
    }
}
