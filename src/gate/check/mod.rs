//! The result of checking one pipeline, and whether it passes the gate. Each submodule renders it in one format.

mod json;
mod junit;
mod markdown;
mod reasons;
mod text;
mod wording;

pub use junit::junit;

use super::drift::Drift;
use crate::report::page::Page;

/// The result of checking one pipeline.
pub struct CheckResult {
    /// The report, which holds the verdicts.
    pub page: Page,
    pub lock: LockState,
    /// The tasks that gave other results from equal inputs, each with the outputs that differ.
    pub unrepeatable: Vec<String>,
    /// Whether a claim that is not tested, or is uninformative, fails the gate.
    pub require_all: bool,
    /// The warnings about the experiment.
    pub warnings: Vec<String>,
    /// Whether a warning fails the gate.
    pub strict: bool,
    /// Whether the gate fails unless something was compared with a lock.
    pub locked: bool,
}

/// The outcome of the comparison with the lock file.
pub enum LockState {
    Ignored,
    Absent,
    Compared(Box<Drift>),
    /// The check ended, for this reason, before the lock was reached.
    Unreached(String),
}

impl LockState {
    fn drift(&self) -> Option<&Drift> {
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
            page: Page {
                name,
                ..Page::default()
            },
            lock: LockState::Unreached(reason),
            unrepeatable: Vec::new(),
            require_all: false,
            warnings: Vec::new(),
            strict: false,
            locked: false,
        }
    }

    /// Whether the check ran to its end.
    pub fn is_finished(&self) -> bool {
        !matches!(self.lock, LockState::Unreached(_))
    }

    /// Whether the pipeline passes the gate.
    pub fn passed(&self) -> bool {
        let mut cells = self.page.claims.iter().flat_map(|claim| &claim.cells);
        !cells.any(|cell| cell.verdict.blocks(self.require_all)) && self.reasons().is_empty()
    }
}
