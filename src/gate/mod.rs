//! The gate: judges a run's claims, compares it with its lock, and assembles its report page.
//!
//! It reads a finished run, and knows nothing of how tasks are run.

mod check;
mod claim;
mod diff;
mod drift;
mod lock;
mod page;
mod provenance;
mod results;
mod settings;
mod snapshot;

pub use check::{CheckResult, LockState, junit};
pub use claim::ClaimSettings;
pub use drift::{Drift, Snapshot};
pub use lock::{Lock, LockError, LockSettings};
pub use results::{sync_folder, write_if_changed};

use self::claim::Claims;
use crate::engine::Plan;
use crate::spec::{Fault, Faults};

/// A pipeline's claims and lock settings, checked.
pub struct Gate {
    claims: Claims,
    /// How far a metric may move from its locked value; `None` compares digests.
    pub tolerance: Option<f64>,
}

impl Gate {
    /// Reads the claims and the lock settings, and records every fault in them.
    pub fn read(plan: &Plan, faults: &mut Faults) -> Self {
        let mut tolerance = None;
        if let Some(node) = &plan.pipeline.lock {
            tolerance = node
                .read::<LockSettings>(faults)
                .and_then(|settings| settings.tolerance);
            if tolerance.is_some_and(|tolerance| !(tolerance.is_finite() && tolerance >= 0.0)) {
                faults.push(Fault::at(
                    node.locate("tolerance").span(),
                    "`tolerance` must be a number from 0 up",
                ));
            }
        }
        Self {
            claims: Claims::read(plan, faults),
            tolerance,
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
        .map(|line| line.replace(char::is_control, " ") + "\n")
        .collect()
}
