//! The gate: judges a run's claims, and compares its results with a lock or with another run.
//!
//! It reads a finished run. It knows nothing of how tasks are run, or of pages.

pub mod check;
mod claim;
pub mod claim_warning;
mod diff;
mod drift;

mod lock;
pub mod settings;
mod snapshot;
pub mod suppress;
mod tolerance;
pub mod verdict;
mod warnings;

pub use check::{CheckResult, LockState};
pub use claim::{ClaimSettings, Control};
pub use diff::{Diff, Findings};
pub use drift::Drift;
pub use lock::{Lock, LockError, LockSettings};

pub use snapshot::{Snapshot, digests};
pub use warnings::warnings;

use self::claim::Claims;
use effortlab_engine::{Plan, Run, plan::Warning};
use effortlab_pipeline::kind::Kinds;
use effortlab_pipeline::language::{Fault, Faults};
use verdict::ClaimResult;

/// A pipeline's claims and lock settings, checked.
pub struct Gate {
    claims: Claims,
    /// Those that some claim needs.
    pub controls: Vec<Control>,
    pub lock: LockSettings,
}

impl Gate {
    /// Reads the claims, their controls and the lock settings, and records every fault in them.
    pub fn read(plan: &Plan, registry: &Kinds, faults: &mut Faults) -> Self {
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

    /// The verdicts, given the runs of the controls. A claim whose selection gives no answer fails, and its fault is recorded.
    pub fn judge(&self, run: &Run, controls: &[Run], faults: &mut Faults) -> Vec<ClaimResult> {
        self.claims
            .evaluate_with_controls(run, &self.controls, controls, faults)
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
        .map(|line| effortlab_text::printable::line(&line.replace(char::is_control, " ")) + "\n")
        .collect()
}
