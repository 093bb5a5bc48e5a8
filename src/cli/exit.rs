//! Exit codes, and the error type of commands.

use std::{fmt::Display, path::Path, process::ExitCode};

use effortlab_pipeline::language::{Fault, Faults};
use effortlab_store::{StoreError, remote::RemoteError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// A task failed, or a file could not be written.
    Failed = 1,
    /// Bad usage, or an invalid pipeline.
    Usage = 2,
    /// A claim failed, or the results drifted from the lock.
    Gate = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// What stops a command, and the code to end with.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub faults: Faults,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Fault::new(message.to_string()).into()
    }

    pub fn failed(message: impl Display) -> Self {
        Self::at_run_time(Fault::new(message.to_string()))
    }

    pub fn cannot_write(path: &Path, why: impl Display) -> Self {
        Self::failed(format!("cannot write {}: {why}", path.display()))
    }

    /// A fault that is not the pipeline file's.
    pub fn at_run_time(fault: Fault) -> Self {
        Self {
            exit: Exit::Failed,
            faults: fault.into(),
        }
    }

    /// A failure whose cause has been printed already.
    pub fn quiet(exit: Exit) -> Self {
        Self {
            exit,
            faults: Faults::default(),
        }
    }

    /// Each fault with its place, for editors and scripts.
    pub fn to_json(&self) -> Vec<serde_json::Value> {
        self.faults.sorted().into_iter().map(fault_json).collect()
    }
}

/// A fault or a warning with its place.
pub fn fault_json(fault: &Fault) -> serde_json::Value {
    let span = fault.places.first().map(|(span, _)| span);
    let (line, column) = span.map(|span| span.position()).unzip();
    let file = span.map(|span| &span.document.name);
    serde_json::json!({"message": fault.message, "hint": fault.hint, "doubt": fault.doubt, "file": file, "line": line, "column": column})
}

impl From<Faults> for Failure {
    fn from(faults: Faults) -> Self {
        Self {
            exit: Exit::Usage,
            faults,
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Faults::from(fault).into()
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::failed(error)
    }
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Self {
        match error {
            RemoteError::Setup(message) => Self::usage(message),
            RemoteError::Local(message) => Self::failed(message),
            other => Self::failed(format!("the remote failed: {other}")),
        }
    }
}
