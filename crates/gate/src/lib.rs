//! The gate: judges a run's claims, and compares its results with a lock or with another run.
//!
//! It reads a finished run. It knows nothing of how tasks are run, or of pages.

pub mod check;
mod claim;

mod diff;
mod drift;

mod lock;
mod redact;
mod remarks;
pub mod settings;
mod snapshot;
mod tolerance;
pub mod verdict;

pub use check::{CheckResult, LockState};
pub use claim::{ClaimSettings, Control};
pub use diff::{Diff, Findings};
pub use drift::Drift;
pub use lock::{Lock, LockError, LockSettings};

pub use remarks::{idle, warnings};
pub use snapshot::{Snapshot, digests};

use self::claim::Claims;
use effortlab_doubt::Standing;
use effortlab_engine::{Plan, Run, plan::Remark};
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

    /// Whether a claim reads rows that others may not see, which its error can then quote.
    pub fn reads_private_rows(&self, plan: &Plan) -> bool {
        (self.claims.cells()).any(|(_, cell)| self.claims.least(cell, plan) > 0)
    }

    /// How `run` differs from a lock, under the lock's own tolerance unless the pipeline's is stricter.
    pub fn drift(&self, baseline: &Lock, run: &Run) -> Result<Drift, Fault> {
        let settings = baseline
            .settings
            .as_ref()
            .map_or(self.lock.clone(), |own| own.stricter(&self.lock));
        Ok(Drift {
            is_loosened: settings != self.lock,
            ..Drift::between(baseline, &Snapshot::of(run)?, &settings)
        })
    }

    /// A remark on each control that no claim names.
    pub fn unused_controls(&self, plan: &Plan) -> Vec<Remark> {
        let faults = self.claims.unused_controls(plan).into_iter();
        faults
            .map(|fault| Remark {
                stage: None,
                fault,
                standing: Standing::Idle,
            })
            .collect()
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
