//! One Gaussian group: how it improves, and how far it is from another.
//!
//! Throughout this module `z` is a threshold's z-score within a group, and `g` is a group's index.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pair;
use effortlab_numeric::normal::{cdf, pdf};

/// Integrals stop at this many standard deviations; the mass beyond is 1e-33.
const TAIL: f64 = 12.0;

/// How one group's feature is distributed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gaussian {
    /// The mean, from −1,000,000 to 1,000,000.
    pub mean: f64,
    /// The standard deviation, from 0.000001 to 1,000,000.
    pub sd: f64,
}

impl Gaussian {
    pub fn value_at(self, z: f64) -> f64 {
        self.mean + self.sd * z
    }

    pub fn z_score(self, value: f64) -> f64 {
        (value - self.mean) / self.sd
    }

    pub fn density(self, value: f64) -> f64 {
        pdf(self.z_score(value)) / self.sd
    }

    /// The group's mean improvement, in which those above the threshold count as 0.
    pub(super) fn mean_improvement(self, z: f64, beta: f64) -> f64 {
        self.integrate_below(z, beta, |_, gain| gain)
    }

    /// The Gaussian with the mean and variance that the group has after improving.
    pub(super) fn improved(self, z: f64, beta: f64) -> Self {
        let gain = self.mean_improvement(z, beta);
        let cross_and_square =
            self.integrate_below(z, beta, |offset, gain| gain * (2.0 * offset + gain));
        Self {
            mean: self.mean + gain,
            sd: (self.sd * self.sd + cross_and_square - gain * gain).sqrt(),
        }
    }

    /// The integral up to `z` of `term(offset from the mean, improvement)` times the density.
    ///
    /// Three-point Gauss–Legendre panels, which narrow towards the threshold as the improvement steepens.
    fn integrate_below(self, z: f64, beta: f64, term: impl Fn(f64, f64) -> f64) -> f64 {
        let node = 0.15_f64.sqrt();
        let rule = [(0.5 - node, 5.0), (0.5, 8.0), (0.5 + node, 5.0)];
        let top = z.min(TAIL);
        // In standard units, so that the improvement is 1 / (sd · (margin + depth))².
        let margin = (z - top) + beta / self.sd;
        let (mut depth, mut total) = (0.0, 0.0);
        while top - depth > -TAIL {
            let width = (margin + depth).min(1.0) / 32.0;
            for (position, weight) in rule {
                let below = depth + position * width;
                let distance = self.sd * (margin + below);
                let value = term(self.sd * (top - below), 1.0 / (distance * distance));
                total += weight / 18.0 * width * pdf(top - below) * value;
            }
            depth += width;
        }
        total
    }
}

/// The value with probability `above` above it in the equal mixture of the groups, by bisection.
pub(super) fn upper_quantile(groups: Pair, above: f64) -> f64 {
    let [mut low, mut high] = [
        groups[0].value_at(-TAIL).min(groups[1].value_at(-TAIL)),
        groups[0].value_at(TAIL).max(groups[1].value_at(TAIL)),
    ];
    loop {
        let middle = 0.5 * (low + high);
        if !(low < middle && middle < high) {
            return middle;
        }
        let [first, second] = groups.map(|group| cdf(-group.z_score(middle)));
        match 0.5 * (first + second) > above {
            true => low = middle,
            false => high = middle,
        }
    }
}

/// The total variation distance between the two groups, from 0 to 1.
///
/// It is the narrower density's excess mass between the two points where the densities cross.
pub fn total_variation([first, second]: Pair) -> f64 {
    let (narrow, wide) = match first.sd <= second.sd {
        true => (first, second),
        false => (second, first),
    };
    let (shift, ratio) = (narrow.z_score(wide.mean).abs(), wide.sd / narrow.sd);
    // The crossings solve a·x² + 2·shift·x − c = 0. This form stays exact as `a` goes to 0, where one runs off to −∞.
    let a = (ratio - 1.0) * (ratio + 1.0);
    let c = shift * shift + 2.0 * ratio * ratio * libm::log(ratio);
    let q = shift + (shift * shift + a * c).sqrt();
    if q == 0.0 {
        return 0.0;
    }
    let excess_below = |x: f64| cdf(x) - cdf((x - shift) / ratio);
    (excess_below(c / q) - excess_below(-q / a)).clamp(0.0, 1.0)
}
