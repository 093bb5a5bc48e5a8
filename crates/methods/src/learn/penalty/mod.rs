//! The improvability penalties of Guldogan et al. (2023), on a batch's rejected people.
//!
//! Each compares every group's total of some value of the improved score with everybody's total.
//! To add one, implement [`GroupPenalty`] in a file of its own and list it below.

mod bounded;
mod covariance;
mod kde;
mod loss;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_numeric::{matrix::Matrix, simd::vectorised, special::exp, sum::sum_pairs};

/// Where the `kde` penalty counts a score as accepted, and how gradually.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub threshold: f64,
    pub bandwidth: f64,
}

trait GroupPenalty {
    /// Turns the scores, and their derivatives by the log-odds, into those of the value to compare.
    /// Mark it `#[inline(always)]`, so that it is vectorised with its caller.
    fn transform(
        _log_odds: &[f64],
        _kernel: Kernel,
        _values: &mut [f64],
        _derivatives: &mut [f64],
    ) {
    }

    /// `(own, shared)`, where a group's gap is `own · (its total) − shared · (everybody's total)`.
    /// By default that is its mean over the rejected, less everybody's.
    fn gap_weights(group: &GroupTotals, rejected: f64, _people: f64) -> (f64, f64) {
        (1.0 / group.rejected, 1.0 / rejected)
    }

    /// What one of so many groups pays for its gap, and the derivative of that.
    fn cost(gap: f64, groups: usize) -> (f64, f64);
}

/// Declares the setting, and static dispatch from it to each [`GroupPenalty`].
macro_rules! penalties {
    ($($(#[$doc:meta])* $name:ident($penalty:ty),)*) => {
        /// The regularizer against unequal improvability among the people whom a classifier rejects, or one of the baselines.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Penalty {
            /// No penalty, whatever `lambda` is.
            #[default]
            None,
            $($(#[$doc])* $name,)*
            /// The gaps between groups in the mean score.
            DemographicParity,
            /// The same among those with the favourable label.
            EqualOpportunity,
            /// That, plus the same among those with the other label.
            EqualizedOdds,
            /// The gaps between groups in the mean distance of the rejected from a logistic model's boundary.
            Recourse,
        }

        impl Penalty {
            #[inline(always)]
            fn transform(self, log_odds: &[f64], kernel: Kernel, values: &mut [f64], derivatives: &mut [f64]) {
                match self {
                    $(Self::$name => <$penalty>::transform(log_odds, kernel, values, derivatives),)*
                    _ => {}
                }
            }

            /// One attribute's penalty in a batch of `people`, and its derivative by each group's total.
            pub(super) fn compare(self, groups: &[GroupTotals], people: f64) -> (f64, Vec<f64>) {
                match self {
                    $(Self::$name => compare::<$penalty>(groups, people),)*
                    _ => (0.0, vec![0.0; groups.len()]),
                }
            }

            /// Whether it compares scores after a move. The baselines, in `network::baselines`, do not.
            pub fn is_of_improvability(self) -> bool {
                matches!(self, $(Self::$name)|*)
            }

            pub fn uses_action_set(self) -> bool {
                self.is_of_improvability() || self == Self::Recourse
            }
        }
    };
}

penalties! {
    /// The squared covariance of group membership and improved score.
    Covariance(covariance::Covariance),
    /// The gaps between groups in a kernel density estimate of the share accepted after a move.
    Kde(kde::Kde),
    /// The gaps between groups in the mean of `−log` of the improved score.
    Loss(loss::Loss),
    /// As `loss`, but averaged over each whole group rather than its rejected part: the bounded-effort baseline.
    Bounded(bounded::Bounded),
}

/// One protected attribute of a batch.
pub struct Membership<'a> {
    /// How many groups the attribute has, in or out of the batch.
    pub groups: usize,
    /// The group of each person in the batch.
    pub everybody: &'a [f64],
    /// The group of each person who was rejected.
    pub rejected: &'a [f64],
    /// The row weights of everybody and of the rejected, if there are any.
    pub row_weights: Option<[&'a [f64]; 2]>,
}

/// One group's part in a batch. Under row weights, each is a weighted sum.
#[derive(Clone, Default)]
pub struct GroupTotals {
    pub size: f64,
    pub rejected: f64,
    /// The sum of the rejected members' values.
    pub total: f64,
}

impl Penalty {
    /// The penalty on the rejected people's improved log-odds. `derivatives` becomes its derivative by those.
    pub fn measure(
        self,
        log_odds: &[f64],
        attributes: &[Membership],
        kernel: Kernel,
        derivatives: &mut [f64],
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
                self.fill_values(log_odds, kernel, values, derivatives);
                let mut penalty = 0.0;
                for attribute in attributes {
                    penalty += self.compare_groups(values, attribute, weights);
                }
                for (derivative, weight) in derivatives.iter_mut().zip(weights) {
                    *derivative *= *weight;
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
        kernel: Kernel,
        values: &mut [f64],
        derivatives: &mut [f64],
    ) {
        for (log_odds, odds) in log_odds.iter().zip(&mut *values) {
            *odds = exp(-log_odds);
        }
        for (value, derivative) in values.iter_mut().zip(&mut *derivatives) {
            *value = 1.0 / (1.0 + *value);
            *derivative = *value * (1.0 - *value);
        }
        self.transform(log_odds, kernel, values, derivatives);
    }

    /// One attribute's penalty. Adds its derivative by each person's value to `weights`.
    #[inline(always)]
    fn compare_groups(self, values: &[f64], attribute: &Membership, weights: &mut [f64]) -> f64 {
        let Membership {
            groups,
            everybody,
            rejected,
            row_weights,
        } = *attribute;
        if let Some(row_weights) = row_weights {
            return self.compare_weighted(values, attribute, row_weights, weights);
        }
        let mut group_totals = Vec::with_capacity(groups);
        for group in (0..groups).map(|group| group as f64) {
            let own = |value, member| if member == group { value } else { 0.0 };
            group_totals.push(GroupTotals {
                size: sum_pairs(everybody, everybody, |_, member| own(1.0, member)),
                rejected: sum_pairs(rejected, rejected, |_, member| own(1.0, member)),
                total: sum_pairs(values, rejected, own),
            });
        }
        let (penalty, derivatives) = self.compare(&group_totals, everybody.len() as f64);
        for (group, &derivative) in derivatives.iter().enumerate() {
            for (weight, member) in weights.iter_mut().zip(rejected) {
                *weight += if *member == group as f64 {
                    derivative
                } else {
                    0.0
                };
            }
        }
        penalty
    }

    /// The same for weighted rows.
    fn compare_weighted(
        self,
        values: &[f64],
        attribute: &Membership,
        [of_everybody, of_rejected]: [&[f64]; 2],
        derivatives: &mut [f64],
    ) -> f64 {
        let mut groups = vec![GroupTotals::default(); attribute.groups];
        for (group, weight) in attribute.everybody.iter().zip(of_everybody) {
            groups[*group as usize].size += weight;
        }
        let rejected = || attribute.rejected.iter().zip(of_rejected);
        for ((group, weight), value) in rejected().zip(values) {
            groups[*group as usize].rejected += weight;
            groups[*group as usize].total += weight * value;
        }
        let (penalty, by_total) =
            self.compare(&groups, groups.iter().map(|group| group.size).sum());
        for ((group, weight), derivative) in rejected().zip(derivatives) {
            *derivative += weight * by_total[*group as usize];
        }
        penalty
    }
}

/// A group with nobody rejected has no gap.
fn compare<P: GroupPenalty>(groups: &[GroupTotals], people: f64) -> (f64, Vec<f64>) {
    let rejected: f64 = groups.iter().map(|group| group.rejected).sum();
    let total: f64 = groups.iter().map(|group| group.total).sum();
    let (mut penalty, mut shared_derivative) = (0.0, 0.0);
    let mut derivatives = vec![0.0; groups.len()];
    for (group, own_derivative) in groups.iter().zip(&mut derivatives) {
        if group.rejected != 0.0 {
            let (own, shared) = P::gap_weights(group, rejected, people);
            let (cost, derivative) = P::cost(own * group.total - shared * total, groups.len());
            penalty += cost;
            shared_derivative += derivative * shared;
            *own_derivative = derivative * own;
        }
    }
    derivatives
        .iter_mut()
        .for_each(|own| *own -= shared_derivative);
    (penalty, derivatives)
}
