//! The mathematics of fairness, on plain slices: measures and their statistics, effort, dynamics
//! and segregation.

pub mod effort;
pub mod gaussian;
pub mod imitation;
pub mod improvement;
pub mod measures;

pub mod segregation;
pub mod statistics;
pub mod thresholds;

#[cfg(test)]
mod test_support;

/// The caller interrupted a long computation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Called from any thread with the steps done and their total. An error interrupts the work.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) -> Result<(), Interrupted> + Sync);
