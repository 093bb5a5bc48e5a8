//! The result of checking one pipeline, and whether it passes the gate. Each submodule renders it in one format.

mod json;
mod reasons;
mod text;
pub mod wording;

use super::drift::Drift;
use crate::verdict::ClaimResult;

/// The result of checking one pipeline.
#[derive(Default)]
pub struct CheckResult {
    /// The pipeline's name.
    pub name: String,
    /// The title of its report, or else its name.
    pub title: String,
    pub claims: Vec<ClaimResult>,
    /// The guesses that the results rest on.
    pub unconfirmed: Vec<String>,
    /// Messages about missing data and tasks that did not run.
    pub missing: Vec<String>,
    pub lock: LockState,
    /// The tasks that gave other results from equal inputs.
    pub unrepeatable: Vec<Unrepeatable>,
    /// Whether an archive is checked, whose lock cannot be written again.
    pub is_archive: bool,
    /// For an archive, the claims whose verdicts are not those that it was made with.
    pub not_borne_out: Vec<String>,
    /// Whether a claim that is not tested, or is uninformative, fails the gate even with an excuse.
    pub require_all: bool,
    /// What the pipeline says to no effect.
    pub idle: Vec<String>,
    /// The tasks' warnings, and the objections to an old archive.
    pub warnings: Vec<String>,
    /// Whether either of those fails the gate.
    pub strict: bool,
    /// Whether the gate fails unless something was compared with a lock.
    pub locked: bool,
}

/// A task that gave other results from equal inputs.
pub struct Unrepeatable {
    pub task: String,
    /// The outputs that differ.
    pub outputs: Vec<String>,
    /// Who computed the earlier result.
    pub producer: Option<String>,
}

impl std::fmt::Display for Unrepeatable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}", self.task, self.outputs.join(", "))?;
        (self.producer.iter()).try_for_each(|name| write!(f, "; computed before by {name}"))?;
        f.write_str(")")
    }
}

/// The outcome of the comparison with the lock file.
#[derive(Default)]
pub enum LockState {
    #[default]
    Ignored,
    Absent,
    Compared(Box<Drift>),
    /// The check ended, for this reason, before the lock was reached.
    Unreached(String),
}

impl LockState {
    pub fn drift(&self) -> Option<&Drift> {
        match self {
            Self::Compared(drift) if drift.any() => Some(drift),
            _ => None,
        }
    }
}

impl CheckResult {
    /// The result of a check that an error ended. It fails, so that a summary cannot look clean.
    pub fn unfinished(name: String, reason: String) -> Self {
        Self {
            title: name.clone(),
            name,
            lock: LockState::Unreached(reason),
            ..Self::default()
        }
    }

    /// Whether the check ran to its end.
    pub fn is_finished(&self) -> bool {
        !matches!(self.lock, LockState::Unreached(_))
    }

    /// Whether the pipeline passes the gate.
    pub fn passed(&self) -> bool {
        let mut cells = self.claims.iter().flat_map(|claim| &claim.cells);
        !cells.any(|cell| cell.blocks(self.require_all)) && self.reasons().is_empty()
    }
}
