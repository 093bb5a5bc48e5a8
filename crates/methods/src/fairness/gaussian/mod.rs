//! Long-term dynamics of two Gaussian groups under a threshold policy (Guldogan et al. 2023).
//!
//! In each round a policy picks a threshold per group, those below it improve by more the closer they
//! are, and each group becomes the Gaussian with the resulting mean and variance.

mod distribution;
mod line_search;
mod policy;
#[cfg(test)]
mod tests;
mod thresholds;

pub use distribution::{Gaussian, total_variation};
use policy::AttributeState;
pub use policy::Policy;

/// The two equally large groups of one attribute.
pub type Pair = [Gaussian; 2];

/// The parameters of the dynamics, which are the same in every round.
#[derive(Clone, Copy, Debug)]
pub struct Environment {
    pub policy: Policy,
    /// The fraction of people who are truly qualified.
    pub qualified: f64,
    /// The limit on the sum of the attributes' error rates.
    pub max_error: f64,
    /// Somebody `gap` below their threshold improves by `1 / (gap + beta)²`.
    pub beta: f64,
}

/// The result of one round for one protected attribute.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The threshold that accepts exactly the qualified.
    pub true_threshold: f64,
    /// The effort budget that the improvability policies use.
    pub budget: f64,
    pub thresholds: [f64; 2],
    /// What the policy minimises; `erm` has none.
    pub disparity: Option<f64>,
    pub error_rate: f64,
    /// The groups once the rejected have improved.
    pub after: Pair,
}

/// No thresholds within three standard deviations of the groups' means satisfy the error constraint.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "thresholds within three standard deviations of the groups' means have an error rate of at least {least:.3e}"
)]
pub struct Infeasible {
    pub least: f64,
}

impl Environment {
    /// One round, with a decision for each attribute.
    pub fn round(&self, attributes: &[Pair]) -> Result<Vec<Decision>, Infeasible> {
        let states: Vec<AttributeState> = attributes
            .iter()
            .map(|&groups| AttributeState::new(self, groups))
            .collect();
        let zs = match self.policy {
            Policy::Erm => states.iter().map(|one| one.true_zs).collect(),
            _ => thresholds::choose(&states, self.max_error)?,
        };
        let decide = |(state, zs): (&AttributeState, [f64; 2])| Decision {
            true_threshold: state.true_threshold,
            budget: state.budget,
            thresholds: [0, 1].map(|g| state.groups[g].value_at(zs[g])),
            disparity: (self.policy != Policy::Erm).then(|| state.disparity_at(zs)),
            error_rate: state.error_rate(zs),
            after: [0, 1].map(|g| state.groups[g].improved(zs[g], self.beta)),
        };
        Ok(states.iter().zip(zs).map(decide).collect())
    }
}
