//! Long-term dynamics of two Gaussian groups under a threshold policy (Guldogan et al. 2023).
//!
//! In each round a policy picks a threshold per group, those below it improve by more the closer they
//! are, and each group becomes the Gaussian with the resulting mean and variance.

mod distribution;
mod line;
mod policy;
#[cfg(test)]
mod tests;
mod thresholds;

pub use distribution::{Gaussian, total_variation};
pub use policy::Policy;
use policy::Situation;

/// The two equally large groups of one attribute.
pub type Pair = [Gaussian; 2];

/// What stays the same from round to round.
#[derive(Clone, Copy, Debug)]
pub struct World {
    pub policy: Policy,
    /// The share of people who deserve to be accepted.
    pub qualified: f64,
    /// The limit on the sum of the attributes' error rates.
    pub max_error: f64,
    /// Somebody `gap` below their threshold improves by `1 / (gap + beta)²`.
    pub beta: f64,
}

/// One attribute's part in a round.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The threshold that passes exactly the qualified.
    pub true_threshold: f64,
    /// The effort that the improvability policies reckon with.
    pub budget: f64,
    pub thresholds: [f64; 2],
    /// What the policy minimises; `erm` has none.
    pub disparity: Option<f64>,
    pub error_rate: f64,
    /// The groups once the rejected have improved.
    pub after: Pair,
}

/// No thresholds within reach of the groups' means meet the limit on the error rate.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "thresholds within three standard deviations of the groups' means have an error rate of at least {least:.3e}"
)]
pub struct Infeasible {
    pub least: f64,
}

impl World {
    /// One round, with a decision for each attribute.
    pub fn round(&self, attributes: &[Pair]) -> Result<Vec<Decision>, Infeasible> {
        let situations: Vec<Situation> = attributes
            .iter()
            .map(|&groups| Situation::new(self, groups))
            .collect();
        let cuts = match self.policy {
            Policy::Erm => situations.iter().map(|one| one.true_cuts).collect(),
            _ => thresholds::choose(&situations, self.max_error)?,
        };
        let decide = |(situation, cuts): (&Situation, [f64; 2])| Decision {
            true_threshold: situation.true_threshold,
            budget: situation.budget,
            thresholds: [0, 1].map(|z| situation.groups[z].value_at(cuts[z])),
            disparity: (self.policy != Policy::Erm).then(|| situation.disparity_at(cuts)),
            error_rate: situation.error_rate(cuts),
            after: [0, 1].map(|z| situation.groups[z].improved(cuts[z], self.beta)),
        };
        Ok(situations.iter().zip(cuts).map(decide).collect())
    }
}
