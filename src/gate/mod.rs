//! The gate: judges a run's claims, compares it with its lock, and assembles its report page.
//!
//! It reads a finished run, and knows nothing of how tasks are run.

mod check;
mod claim;
mod diff;
mod drift;
mod lock;
mod owner;
mod page;
mod provenance;
mod results;
mod settings;
mod snapshot;
mod tolerance;
mod warnings;

pub use check::{CheckResult, LockState, junit};
pub use claim::ClaimSettings;
pub use diff::{Diff, Findings};
pub use drift::Drift;
pub use lock::{Lock, LockError, LockSettings};
pub use owner::{Owners, WriteError};
pub use results::{ResultsFolder, write_if_changed};
pub use settings::quoted;
pub use snapshot::Snapshot;
pub use warnings::warnings;

use self::claim::Claims;
use crate::engine::Plan;
use crate::spec::Faults;

/// A pipeline's claims and lock settings, checked.
pub struct Gate {
    claims: Claims,
    pub lock: LockSettings,
}

impl Gate {
    /// Reads the claims and the lock settings, and records every fault in them.
    pub fn read(plan: &Plan, faults: &mut Faults) -> Self {
        let lock = plan.pipeline.lock.as_ref();
        let lock = lock.map(|node| LockSettings::read(node, plan, faults));
        Self {
            claims: Claims::read(plan, faults),
            lock: lock.unwrap_or_default(),
        }
    }
}

/// Whether `left` is more than `margin` above `right`, by more than binary rounding could account for.
fn exceeds(left: f64, right: f64, margin: f64) -> bool {
    left - right - margin > 16.0 * f64::EPSILON * left.abs().max(right.abs())
}

/// `lines` without control characters, so that they can inject neither escape sequences nor line breaks.
fn printable(lines: &[String]) -> String {
    lines
        .iter()
        .map(|line| crate::printable::line(&line.replace(char::is_control, " ")) + "\n")
        .collect()
}
