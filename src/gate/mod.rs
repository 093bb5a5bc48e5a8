//! The gate: judges a run's claims, compares it with its lock, and assembles its report page.
//!
//! It reads a finished run, and knows nothing of how tasks are run.

mod check;
mod claim;
mod definitions;
mod diff;
mod drift;
mod dropped_remark;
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
pub use claim::{ClaimSettings, Control};
pub use diff::{Diff, Findings};
pub use drift::Drift;
pub use lock::{Lock, LockError, LockSettings};
pub use owner::{Owners, WriteError};
pub use results::{ResultsFolder, write_if_changed};
pub use settings::quoted;
pub use snapshot::Snapshot;
pub use warnings::warnings;

use self::claim::Claims;
use crate::engine::{Plan, Run, plan::Warning};
use crate::spec::{Fault, Faults};
use crate::stage::Registry;

/// A pipeline's claims and lock settings, checked.
pub struct Gate {
    claims: Claims,
    /// Those that some claim needs.
    pub controls: Vec<Control>,
    pub lock: LockSettings,
}

impl Gate {
    /// Reads the claims, their controls and the lock settings, and records every fault in them.
    pub fn read(plan: &Plan, registry: &Registry, faults: &mut Faults) -> Self {
        let lock = plan.pipeline.lock.as_ref();
        let lock = lock.map(|node| LockSettings::read(node, plan, faults));
        let claims = Claims::read(plan, None, faults);
        // Each fault of the pipeline would be found again under every control.
        let controls = match faults.raised() {
            0 => Control::plan_all(&claims, plan, registry, faults),
            _ => Vec::new(),
        };
        Self {
            claims,
            controls,
            lock: lock.unwrap_or_default(),
        }
    }

    /// How `run` differs from a lock.
    pub fn drift(&self, baseline: &Lock, run: &Run) -> Result<Drift, Fault> {
        let current = Snapshot::of(run)?.with_claims(&self.claims);
        Ok(Drift::between(baseline, &current, &self.lock))
    }

    /// A warning for each control that no claim names.
    pub fn unused_controls(&self, plan: &Plan) -> Vec<Warning> {
        let faults = self.claims.unused_controls(plan).into_iter();
        faults.map(|fault| Warning { stage: None, fault }).collect()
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
