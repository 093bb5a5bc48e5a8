//! What each policy tries to make equal, and the error that it pays for that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::distribution::upper_quantile;
use super::{Pair, World};
use crate::numeric::normal::{cdf, pdf};

/// A threshold lies within this many standard deviations of its group's mean.
pub(super) const REACH: f64 = 3.0;

/// What the thresholds should make equal between the two groups.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// Nothing: both groups get the true threshold.
    Erm,
    /// Demographic parity: the share accepted.
    Dp,
    /// Bounded effort: the share of the whole group that is rejected but within the budget of acceptance.
    Be,
    /// Equal improvability: the share of the rejected who are within the budget of acceptance.
    Ei,
    /// Equal recourse: the mean distance of the rejected from the threshold.
    Er,
    /// Individual-level fair causal recourse: the distance from the threshold of people of the same standing in their group.
    Ilfcr,
    /// The variant of `ilfcr` that the curves of Guldogan et al. 2023 follow.
    IlfcrPublished,
}

/// One attribute as a policy finds it at the start of a round.
#[derive(Clone, Copy, Debug)]
pub(super) struct Situation {
    policy: Policy,
    pub groups: Pair,
    pub true_threshold: f64,
    /// The true threshold in each group's standard units.
    pub true_cuts: [f64; 2],
    pub budget: f64,
}

/// One group at one cut, with the part of the disparity that does not depend on the other group.
#[derive(Clone, Copy)]
pub(super) struct Side {
    cut: f64,
    quantity: f64,
}

impl Situation {
    pub fn new(world: &World, groups: Pair) -> Self {
        let true_threshold = upper_quantile(groups, world.qualified);
        let true_cuts = groups.map(|group| group.cut_at(true_threshold));
        let rejected = true_cuts.map(cdf);
        let weighted =
            [0, 1].map(|z| rejected[z] * groups[z].mean_improvement(true_cuts[z], world.beta));
        Self {
            policy: world.policy,
            groups,
            true_threshold,
            true_cuts,
            budget: (weighted[0] + weighted[1]) / (rejected[0] + rejected[1]),
        }
    }

    pub fn side(&self, z: usize, cut: f64) -> Side {
        let sd = self.groups[z].sd;
        let out_of_budget = || cdf(cut - self.budget / sd);
        let quantity = match self.policy {
            Policy::Erm => 0.0,
            Policy::Dp => cdf(-cut),
            Policy::Be => cdf(cut) - out_of_budget(),
            Policy::Ei => 1.0 - out_of_budget() / cdf(cut),
            Policy::Er => sd * (cut + pdf(cut) / cdf(cut)),
            Policy::Ilfcr => sd * (cut + REACH).max(0.0),
            Policy::IlfcrPublished => 1.0 / cdf(cut),
        };
        Side { cut, quantity }
    }

    pub fn disparity(&self, sides: [Side; 2]) -> f64 {
        let difference = |of: &dyn Fn(usize) -> f64| (of(0) - of(1)).abs();
        let plain = (sides[0].quantity - sides[1].quantity).abs();
        let lower_cut = sides[0].cut.min(sides[1].cut);
        match self.policy {
            Policy::Ilfcr => plain.max(difference(&|z| {
                self.groups[z].sd * (sides[z].cut - lower_cut)
            })),
            Policy::IlfcrPublished => {
                let at = |standing: f64| {
                    difference(&|z| {
                        let group = self.groups[z];
                        (group.value_at(sides[z].cut) - group.mean / group.sd + standing)
                            * sides[z].quantity
                    })
                };
                at(REACH).max(at(lower_cut))
            }
            _ => plain,
        }
    }

    pub fn disparity_at(&self, cuts: [f64; 2]) -> f64 {
        self.disparity([0, 1].map(|z| self.side(z, cuts[z])))
    }

    /// The share of people whom these cuts and the true threshold treat differently.
    pub fn error_rate(&self, cuts: [f64; 2]) -> f64 {
        let [first, second] = [0, 1].map(|z| (cdf(cuts[z]) - cdf(self.true_cuts[z])).abs());
        0.5 * (first + second)
    }

    /// The summed squared distance of the thresholds from the true one.
    pub fn distance(&self, cuts: [f64; 2]) -> f64 {
        let [first, second] = [0, 1].map(|z| self.groups[z].sd * (cuts[z] - self.true_cuts[z]));
        first * first + second * second
    }
}
