//! The fairness criterion of each policy: its disparity and its error rate at given thresholds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Environment, Pair, distribution::upper_quantile};
use effortlab_numeric::normal::{cdf, pdf};

/// A threshold lies within this many standard deviations of its group's mean.
pub(super) const MAX_Z: f64 = 3.0;

/// The fairness criterion that the thresholds should equalise between the two groups.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// No criterion (empirical risk minimisation): both groups get the true threshold.
    Erm,
    /// Demographic parity: the selection rate.
    Dp,
    /// Bounded effort: the share of the whole group that is rejected but within the budget of acceptance.
    Be,
    /// Equal improvability: the share of the rejected who are within the budget of acceptance.
    Ei,
    /// Equal recourse: the mean distance of the rejected from the threshold.
    Er,
    /// Individual-level fair causal recourse: the distance from the threshold of people with the same z-score in their groups.
    Ilfcr,
    /// The variant of `ilfcr` that the curves of Guldogan et al. 2023 follow.
    IlfcrPublished,
}

/// One protected attribute at the start of a round.
#[derive(Clone, Copy, Debug)]
pub(super) struct AttributeState {
    policy: Policy,
    pub groups: Pair,
    pub true_threshold: f64,
    /// The true threshold's z-score in each group.
    pub true_zs: [f64; 2],
    pub budget: f64,
}

/// One group's threshold, with the term of the disparity that does not depend on the other group.
#[derive(Clone, Copy)]
pub(super) struct GroupTerm {
    z: f64,
    quantity: f64,
}

impl AttributeState {
    pub fn new(environment: &Environment, groups: Pair) -> Self {
        let true_threshold = upper_quantile(groups, environment.qualified);
        let true_zs = groups.map(|group| group.z_score(true_threshold));
        let rejected = true_zs.map(cdf);
        let weighted =
            [0, 1].map(|g| rejected[g] * groups[g].mean_improvement(true_zs[g], environment.beta));
        Self {
            policy: environment.policy,
            groups,
            true_threshold,
            true_zs,
            budget: (weighted[0] + weighted[1]) / (rejected[0] + rejected[1]),
        }
    }

    pub fn term(&self, g: usize, z: f64) -> GroupTerm {
        let sd = self.groups[g].sd;
        let out_of_budget = || cdf(z - self.budget / sd);
        let quantity = match self.policy {
            Policy::Erm => 0.0,
            Policy::Dp => cdf(-z),
            Policy::Be => cdf(z) - out_of_budget(),
            Policy::Ei => 1.0 - out_of_budget() / cdf(z),
            Policy::Er => sd * (z + pdf(z) / cdf(z)),
            Policy::Ilfcr => sd * (z + MAX_Z).max(0.0),
            Policy::IlfcrPublished => 1.0 / cdf(z),
        };
        GroupTerm { z, quantity }
    }

    pub fn disparity(&self, terms: [GroupTerm; 2]) -> f64 {
        let difference = |of: &dyn Fn(usize) -> f64| (of(0) - of(1)).abs();
        let gap = (terms[0].quantity - terms[1].quantity).abs();
        let lower_z = terms[0].z.min(terms[1].z);
        match self.policy {
            Policy::Ilfcr => gap.max(difference(&|g| self.groups[g].sd * (terms[g].z - lower_z))),
            Policy::IlfcrPublished => {
                let at = |u: f64| {
                    difference(&|g| {
                        let group = self.groups[g];
                        (group.value_at(terms[g].z) - group.mean / group.sd + u) * terms[g].quantity
                    })
                };
                at(MAX_Z).max(at(lower_z))
            }
            _ => gap,
        }
    }

    pub fn disparity_at(&self, zs: [f64; 2]) -> f64 {
        self.disparity([0, 1].map(|g| self.term(g, zs[g])))
    }

    /// The fraction of people whom these thresholds and the true one classify differently.
    pub fn error_rate(&self, zs: [f64; 2]) -> f64 {
        let [first, second] = [0, 1].map(|g| (cdf(zs[g]) - cdf(self.true_zs[g])).abs());
        0.5 * (first + second)
    }

    /// The summed squared distance of the thresholds from the true one.
    pub fn distance(&self, zs: [f64; 2]) -> f64 {
        let [first, second] = [0, 1].map(|g| self.groups[g].sd * (zs[g] - self.true_zs[g]));
        first * first + second * second
    }
}
