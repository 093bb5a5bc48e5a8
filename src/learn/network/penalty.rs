//! The improvability penalties of Guldogan et al. (2023), on a batch's rejected people.
//!
//! All four compare each group's total of some value of the improved score with everybody's total.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    learn::matrix::Matrix,
    numeric::{
        normal,
        simd::vectorised,
        special::{exp, ln},
        sum::sum_pairs,
    },
};

/// What a fit pays for unequal improvability among the people whom it rejects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Penalty {
    /// Nothing: plain training, whatever `lambda` is.
    #[default]
    None,
    /// The squared covariance of group and improved score.
    Covariance,
    /// The gaps in a smoothed share of those whom a move gets accepted.
    Kde,
    /// The gaps in the mean of `−log` of the improved score.
    Loss,
    /// As `loss`, but over each whole group rather than its rejected part: the bounded-effort baseline.
    Bounded,
}

/// One attribute of a batch.
pub struct Membership<'a> {
    /// How many groups the attribute has, in or out of the batch.
    pub groups: usize,
    /// The group of each person in the batch.
    pub everybody: &'a [f64],
    /// The group of each person who was rejected.
    pub rejected: &'a [f64],
}

/// One group's part in a batch.
pub struct Tally {
    pub size: f64,
    pub rejected: f64,
    /// The sum of the rejected members' values.
    pub total: f64,
}

impl Penalty {
    /// The penalty on the rejected people's improved log-odds. `slopes` becomes its derivative by those.
    pub fn measure(
        self,
        log_odds: &[f64],
        attributes: &[Membership],
        bandwidth: f64,
        slopes: &mut [f64],
        scratch: &mut Matrix,
    ) -> f64 {
        scratch.reset(2, log_odds.len(), 0.0);
        let mut rows = scratch.rows_mut();
        let (values, weights) = (
            rows.next().unwrap_or_default(),
            rows.next().unwrap_or_default(),
        );
        vectorised(
            #[inline(always)]
            || {
                self.fill_values(log_odds, bandwidth, values, slopes);
                let mut penalty = 0.0;
                for attribute in attributes {
                    penalty += self.compare_groups(values, attribute, weights);
                }
                for (slope, weight) in slopes.iter_mut().zip(weights) {
                    *slope *= *weight;
                }
                penalty
            },
        )
    }

    /// Each person's value, and its derivative by their log-odds.
    #[inline(always)]
    pub(super) fn fill_values(
        self,
        log_odds: &[f64],
        bandwidth: f64,
        values: &mut [f64],
        slopes: &mut [f64],
    ) {
        for (log_odds, odds) in log_odds.iter().zip(&mut *values) {
            *odds = exp(-log_odds);
        }
        for (value, slope) in values.iter_mut().zip(&mut *slopes) {
            *value = 1.0 / (1.0 + *value);
            *slope = *value * (1.0 - *value);
        }
        match self {
            Self::None | Self::Covariance => {}
            Self::Kde => {
                let sharpness = 1.0 / bandwidth;
                for (value, slope) in values.iter_mut().zip(slopes) {
                    let (share, density) = normal::cdf_and_pdf((*value - 0.5) * sharpness);
                    *value = share;
                    *slope *= density * sharpness;
                }
            }
            Self::Loss | Self::Bounded => {
                for ((log_odds, value), slope) in log_odds.iter().zip(values).zip(slopes) {
                    *slope = *value - 1.0;
                    // So far down, the logarithm of the score is the log-odds, and the score may have underflowed.
                    let logarithm = ln(*value);
                    *value = if *log_odds < -40.0 {
                        -log_odds
                    } else {
                        -logarithm
                    };
                }
            }
        }
    }

    /// One attribute's penalty. Adds its derivative by each person's value to `weights`.
    #[inline(always)]
    fn compare_groups(self, values: &[f64], attribute: &Membership, weights: &mut [f64]) -> f64 {
        let Membership {
            groups,
            everybody,
            rejected,
        } = *attribute;
        let mut tallies = Vec::with_capacity(groups);
        for group in (0..groups).map(|group| group as f64) {
            let own = |value, member| if member == group { value } else { 0.0 };
            tallies.push(Tally {
                size: sum_pairs(everybody, everybody, |_, member| own(1.0, member)),
                rejected: sum_pairs(rejected, rejected, |_, member| own(1.0, member)),
                total: sum_pairs(values, rejected, own),
            });
        }
        let (penalty, slopes) = self.compare(&tallies, everybody.len());
        for (group, &slope) in slopes.iter().enumerate() {
            for (weight, member) in weights.iter_mut().zip(rejected) {
                *weight += if *member == group as f64 { slope } else { 0.0 };
            }
        }
        penalty
    }

    /// One attribute's penalty in a batch of `people`, and its derivative by each group's total.
    ///
    /// A group's gap is `own · (its total) − shared · (everybody's total)`. One with nobody rejected has none.
    pub(super) fn compare(self, tallies: &[Tally], people: usize) -> (f64, Vec<f64>) {
        let rejected: f64 = tallies.iter().map(|tally| tally.rejected).sum();
        let total: f64 = tallies.iter().map(|tally| tally.total).sum();
        let (mut penalty, mut shared_slope) = (0.0, 0.0);
        let mut slopes = vec![0.0; tallies.len()];
        for (tally, own_slope) in tallies.iter().zip(&mut slopes) {
            let (own, shared) = match self {
                _ if tally.rejected == 0.0 => continue,
                Self::Covariance => (1.0 / rejected, tally.rejected / rejected / rejected),
                Self::Bounded => (1.0 / tally.size, 1.0 / people as f64),
                _ => (1.0 / tally.rejected, 1.0 / rejected),
            };
            let (cost, slope) = self.cost(own * tally.total - shared * total, tallies.len());
            penalty += cost;
            shared_slope += slope * shared;
            *own_slope = slope * own;
        }
        slopes.iter_mut().for_each(|slope| *slope -= shared_slope);
        (penalty, slopes)
    }

    /// What a gap costs, and the derivative of that.
    fn cost(self, gap: f64, groups: usize) -> (f64, f64) {
        match self {
            Self::None => (0.0, 0.0),
            // Two groups have one indicator between them, and their covariances differ only in sign.
            Self::Covariance if groups == 2 => (0.5 * gap * gap, gap),
            Self::Covariance => (gap * gap, 2.0 * gap),
            Self::Kde if gap.abs() <= 0.5 => (0.5 * gap * gap, gap),
            Self::Kde => (0.5 * (gap.abs() - 0.25), 0.5 * gap.signum()),
            Self::Loss | Self::Bounded if gap == 0.0 => (0.0, 0.0),
            Self::Loss | Self::Bounded => (gap.abs(), gap.signum()),
        }
    }
}
