//! The mathematics of fairness, on plain slices: measures and their statistics, effort, dynamics
//! and segregation.

pub mod effort;
pub mod gaussian;
pub mod imitation;
pub mod improvement;
pub mod measures;
pub mod note;
pub mod segregation;
pub mod statistics;

#[cfg(test)]
mod made_up;

/// A long computation gave up because its caller asked it to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Stopped;

/// Hears how many steps of how many are done, from any thread, and may stop the work.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) -> Result<(), Stopped> + Sync);
