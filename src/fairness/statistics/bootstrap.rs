//! Seeded bootstrap intervals.
//!
//! Each group is resampled on its own, which gives *draws*: plausible values of its true mean. Two
//! plainer methods fail where audits need them most, and are not used. Resampling 0 of 30 accepted
//! gives the interval [0, 0], so shares use the Bayesian bootstrap with half a person added to each
//! side. And a resampled largest-minus-smallest gap is never 0, so its percentiles would find every
//! model unfair; gaps come from simultaneous intervals on signed differences instead.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numeric::random::Random;
use crate::numeric::sum::{dot, sum};

/// Confidence intervals, which fill the columns `low` and `high`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Intervals {
    /// Confidence level, from 0.5 to 0.999. Default 0.95.
    pub level: f64,
    /// Number of bootstrap resamples of each group, from 100 to 1,000,000. Default 2,000.
    pub resamples: usize,
    /// Random seed for the resamples. Default 0.
    pub seed: u64,
}

impl Default for Intervals {
    fn default() -> Self {
        Self {
            level: 0.95,
            resamples: 2000,
            seed: 0,
        }
    }
}

/// The bootstrap replicates of one mean, one for each resample.
pub type Replicates = Vec<f64>;

/// Names an independent stream of random numbers, so that a group's interval does not depend on
/// which other measures are asked for.
#[derive(Clone, Copy)]
pub struct Stream(u64);

/// Resamples that share one generator and one thread.
const CHUNK: usize = 64;

impl Stream {
    pub fn overall(part: usize) -> Self {
        Self((part as u64) << 60)
    }

    pub fn sizes(part: usize, grouping: usize) -> Self {
        Self(Self::overall(part).0 | (grouping as u64 + 1) << 48)
    }

    pub fn group(part: usize, grouping: usize, group: usize) -> Self {
        Self(Self::sizes(part, grouping).0 | (group as u64 + 1) << 16)
    }
}

impl Intervals {
    /// Runs `draw` once for each resample.
    fn repeat(&self, stream: Stream, draw: impl Fn(&mut Random) -> f64 + Sync) -> Replicates {
        let mut draws = vec![0.0; self.resamples];
        draws
            .par_chunks_mut(CHUNK)
            .enumerate()
            .for_each(|(chunk, draws)| {
                let mut random = Random::stream(self.seed, stream.0 | chunk as u64);
                draws.fill_with(|| draw(&mut random));
            });
        draws
    }

    /// Replicates for the mean of `values`. One person shows no spread, and gives none.
    pub(super) fn draws(
        &self,
        values: &[f64],
        is_share: bool,
        stream: Stream,
    ) -> Option<Replicates> {
        if values.len() < 2 {
            return None;
        }
        let (n, total) = (values.len() as f64, sum(values));
        if is_share {
            return Some(self.repeat(stream, |random| {
                let (yes, no) = (gamma(random, total + 0.5), gamma(random, n - total + 0.5));
                yes / (yes + no)
            }));
        }
        // The bootstrap-t, which allows for skew and for small groups.
        let mean = total / n;
        let centred: Vec<f64> = values.iter().map(|value| value - mean).collect();
        let spread = dot(&centred, &centred);
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Some(self.repeat(stream, |random| {
            let (mut shift, mut squares) = (0.0, 0.0);
            for _ in 0..centred.len() {
                let index = (u128::from(random.bits()) * centred.len() as u128) >> 64;
                let value = centred[index as usize];
                shift += value;
                squares += value * value;
            }
            let resampled_spread = (squares - shift * shift / n).max(0.0);
            let draw = mean - shift / n * (spread / resampled_spread).sqrt();
            // A resample of equal values has no spread, and would put the draw at infinity.
            if draw.is_nan() {
                mean
            } else {
                draw.clamp(least, most)
            }
        }))
    }

    /// Replicates for the overall mean that go with those of the groups, given each one's size, mean and
    /// draws. The sizes are uncertain too.
    pub(super) fn pooled<'a>(
        &self,
        groups: impl Iterator<Item = (usize, f64, Option<&'a Replicates>)>,
        stream: Stream,
    ) -> Replicates {
        let groups: Vec<_> = groups.collect();
        let mut random = Random::stream(self.seed, stream.0);
        let draw = |resample: usize| {
            let (mut total, mut weights) = (0.0, 0.0);
            for &(size, mean, draws) in &groups {
                let weight = gamma(&mut random, size as f64);
                total += weight * draws.map_or(mean, |draws| draws[resample]);
                weights += weight;
            }
            total / weights
        };
        (0..self.resamples).map(draw).collect()
    }

    /// The lower end, the median and the upper end of the draws.
    fn percentiles(&self, mut draws: Replicates) -> [f64; 3] {
        let tail = (1.0 - self.level) / 2.0;
        [tail, 0.5, 1.0 - tail].map(|share| quantile(&mut draws, share))
    }

    /// The central interval of the draws, widened to hold `value`; `None` if it has no end.
    pub(super) fn around(&self, value: f64, draws: Replicates) -> Option<[f64; 2]> {
        let [low, _, high] = self.percentiles(draws);
        (low.is_finite() && high.is_finite()).then_some([low.min(value), high.max(value)])
    }

    /// Simultaneous intervals for several quantities, given the replicates of each.
    ///
    /// Each one's own interval is stretched by one factor, until they hold all the quantities at once
    /// as often as the level asks.
    pub(super) fn simultaneous(
        &self,
        quantities: impl Iterator<Item = Replicates>,
    ) -> Vec<[f64; 2]> {
        let mut needed = vec![0.0_f64; self.resamples];
        let mut own_intervals = Vec::new();
        for draws in quantities {
            let [low, median, high] = self.percentiles(draws.clone());
            for (needed, draw) in needed.iter_mut().zip(draws) {
                let reach = if draw > median { high } else { low } - median;
                if reach != 0.0 {
                    *needed = needed.max((draw - median) / reach);
                }
            }
            own_intervals.push([low, median, high]);
        }
        let stretch = quantile(&mut needed, self.level).max(1.0);
        let stretched = |[low, median, high]: [f64; 3]| {
            [low, high].map(|end| median + stretch * (end - median))
        };
        own_intervals.into_iter().map(stretched).collect()
    }
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

/// A gamma-distributed number, by the method of Marsaglia and Tsang (2000). It is the total weight
/// that the Bayesian bootstrap gives to `shape` people.
fn gamma(random: &mut Random, shape: f64) -> f64 {
    if shape < 1.0 {
        return gamma(random, shape + 1.0) * libm::pow(1.0 - random.uniform(), 1.0 / shape);
    }
    let offset = shape - 1.0 / 3.0;
    loop {
        let normal = random.normal();
        let root = 1.0 + normal / (9.0 * offset).sqrt();
        let cube = root * root * root;
        let bound = || normal * normal / 2.0 + offset * (1.0 - cube + libm::log(cube));
        if root > 0.0 && libm::log(random.uniform()) < bound() {
            return offset * cube;
        }
    }
}
