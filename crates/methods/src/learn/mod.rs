//! The algorithms that fit models.
//!
//! Every linear, logistic and multi-layer model ends up as a [`network::Network`]; they differ only
//! in how they are fitted. Nothing here knows of tables or files.

pub(crate) mod cholesky;
pub mod dataset;
pub mod linear;
pub mod network;
pub mod penalty;
#[cfg(test)]
pub mod reference;
pub mod tree;

/// Called with the epochs done and their total. Returning `false` interrupts the fit.
pub type ProgressFn<'a> = &'a (dyn Fn(u64, u64) -> bool + Sync);

/// Why a fit gave no model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FitError {
    #[error(
        "the fit diverged in epoch {epoch}: {symptom}; lower `optimizer.rate`, or `scale` the features"
    )]
    Diverged { epoch: usize, symptom: String },
    #[error("the fit diverged: its sums overflowed; `scale` the features, or rescale the label")]
    Overflow,
    #[error(
        "the fit did not converge in {0} passes; regularise more, or drop nearly collinear features"
    )]
    NotConverged(u32),
    #[error(
        "the model would have {found} {what}, and the limit is {limit}; use fewer features, levels or units"
    )]
    TooLarge {
        what: &'static str,
        found: usize,
        limit: usize,
    },
    #[error("the solver failed: {0}")]
    Solver(String),
    #[error("the fit was interrupted")]
    Interrupted,
}
