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
        special::{ln, sigmoid},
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

/// The group of somebody whom the penalty is to pass over.
pub const NOT_REJECTED: f64 = -1.0;

/// One attribute of a batch.
pub struct Membership<'a> {
    /// How many groups the attribute has, in or out of the batch.
    pub groups: usize,
    /// The group of each person in the batch.
    pub everybody: &'a [f64],
    /// The group of each person who moved, or [`NOT_REJECTED`].
    pub rejected: &'a [f64],
}

/// One group's gap is `own · (its total) − shared · (everybody's total)`.
struct Gap {
    group: f64,
    total: f64,
    own: f64,
    shared: f64,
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
    fn fill_values(self, log_odds: &[f64], bandwidth: f64, values: &mut [f64], slopes: &mut [f64]) {
        for ((log_odds, value), slope) in log_odds.iter().zip(&mut *values).zip(&mut *slopes) {
            *value = sigmoid(*log_odds);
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
        let all_rejected = rejected.len() as f64 - count(rejected, NOT_REJECTED);
        let mut gaps = Vec::with_capacity(groups);
        for group in 0..groups {
            let group = group as f64;
            let size = count(rejected, group);
            if size == 0.0 {
                continue;
            }
            let (own, shared) = match self {
                Self::Covariance => (1.0 / all_rejected, size / all_rejected / all_rejected),
                Self::Bounded => (1.0 / count(everybody, group), 1.0 / everybody.len() as f64),
                _ => (1.0 / size, 1.0 / all_rejected),
            };
            let total = sum_pairs(
                values,
                rejected,
                |value, member| if member == group { value } else { 0.0 },
            );
            gaps.push(Gap {
                group,
                total,
                own,
                shared,
            });
        }
        let total: f64 = gaps.iter().map(|gap| gap.total).sum();
        let cost = |gap: &Gap| self.cost(gap.own * gap.total - gap.shared * total, groups);
        let shared_slope: f64 = gaps.iter().map(|gap| cost(gap).1 * gap.shared).sum();
        for gap in &gaps {
            let slope = cost(gap).1 * gap.own - shared_slope;
            for (weight, member) in weights.iter_mut().zip(rejected) {
                *weight += if *member == gap.group { slope } else { 0.0 };
            }
        }
        gaps.iter().map(|gap| cost(gap).0).sum()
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

#[inline(always)]
fn count(members: &[f64], group: f64) -> f64 {
    sum_pairs(members, members, |member, _| f64::from(member == group))
}
