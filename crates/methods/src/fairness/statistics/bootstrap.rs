//! Seeded bootstrap intervals.
//!
//! Each group is resampled on its own, which gives *draws*: plausible values of its true mean. Two
//! plainer methods fail where audits need them most, and are not used. Resampling 0 of 30 accepted
//! gives the interval [0, 0], so shares use the Bayesian bootstrap with one person added.
//! And a resampled largest-minus-smallest gap is never 0, so its percentiles would find every
//! model unfair; gaps come from simultaneous intervals on signed differences instead.
//!
//! No resample shows a tail that the sample missed. So each draw of an amount also counts one more person, at the
//! far end of what is possible on that side, as Gaffke's bound does. Where that end is open, the further of this and
//! the bootstrap-t's draw is taken.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pooled;
use super::weighted::{Mass, Share, resample_rows};
use effortlab_numeric::{random::Random, sum::dot, weights::Weights};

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

/// Up to this mean count, drawing people one by one is quicker than from [pools](pooled).
const MAX_REPEATS: usize = 8;
/// The same up to this many people.
const MAX_UNPOOLED: usize = 2_000;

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
    pub(super) fn repeat(
        &self,
        stream: Stream,
        draw: impl Fn(&mut Random) -> f64 + Sync,
    ) -> Replicates {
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

    /// Replicates for the mean of `values`. One person shows no spread, and gives none; nor do equal amounts without a range.
    pub(super) fn draws(
        &self,
        values: &[f64],
        weights: &Weights,
        (is_share, range): (bool, Option<[f64; 2]>),
        stream: Stream,
    ) -> Option<Replicates> {
        let people = weights.size(values.len());
        if people < 2 {
            return None;
        }
        if is_share {
            let share = Share::of(values, weights);
            return Some(self.repeat(stream, |random| share.draw(random)));
        }
        let is_pooled = people > MAX_UNPOOLED.min(MAX_REPEATS * values.len());
        if matches!(weights, Weights::Counts(_)) && !is_pooled {
            let repeated = (values.iter().enumerate())
                .flat_map(|(row, value)| std::iter::repeat_n(*value, weights.size_of(row)));
            return self.draws(
                &Vec::from_iter(repeated),
                &Weights::Equal,
                (false, range),
                stream,
            );
        }
        // The bootstrap-t allows for skew and for small groups. Within a known range, the added person does.
        let is_open = range.is_none();
        let mean = weights.mean(values)?;
        let centred: Vec<f64> = values.iter().map(|value| value - mean).collect();
        let mut draws = match weights {
            _ if is_pooled => self.repeat(stream, pooled::resample(&centred, weights, is_open)),
            Weights::Sampling(weights) => {
                self.repeat(stream, resample_rows(&centred, weights, is_open))
            }
            _ => self.repeat(stream, resample(&centred, is_open)),
        };
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // An open end is taken to lie as far again beyond the furthest value, and further where few people can show it.
        let reach = 1.0 + 10.0 / people as f64;
        let [floor, ceiling] =
            range.unwrap_or([least - reach * (mean - least), most + reach * (most - mean)]);
        let floor = if least >= 0.0 && range.is_none() {
            floor.max(0.0)
        } else {
            floor
        };
        if floor >= ceiling || range.is_none() && least == most {
            return None;
        }
        let everybody = Mass::of(weights, values.len());
        let mut random = Random::stream(self.seed, stream.0 | 0xffff);
        for (at, draw) in draws.iter_mut().enumerate() {
            // A resample of equal values has no spread, and would put the draw at infinity.
            let seen = if draw.is_nan() {
                mean
            } else {
                (mean - *draw).clamp(floor, ceiling)
            };
            // Which side a draw on the mean takes must not turn on rounding.
            let is_on_mean = (seen - mean).abs() <= 1e-9 * (ceiling - floor);
            let is_above = if is_on_mean { at % 2 == 0 } else { seen > mean };
            let end = if is_above { ceiling } else { floor };
            let from = if is_open { mean } else { seen };
            let pulled =
                from + everybody.one_more().draw_share(everybody, &mut random) * (end - from);
            *draw = if is_above {
                seen.max(pulled)
            } else {
                seen.min(pulled)
            };
        }
        Some(draws)
    }

    /// Replicates for the overall mean that go with those of the groups, given each one's size, mean and
    /// draws. The sizes are uncertain too.
    pub(super) fn pooled<'a>(
        &self,
        groups: impl Iterator<Item = (Mass, f64, Option<&'a Replicates>)>,
        stream: Stream,
    ) -> Replicates {
        let groups: Vec<_> = groups.collect();
        let mut random = Random::stream(self.seed, stream.0);
        let draw = |resample: usize| {
            let (mut total, mut weights) = (0.0, 0.0);
            for &(size, mean, draws) in &groups {
                let weight = size.draw(&mut random);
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

/// Resamples values less their mean, and returns the bootstrap-t's estimate of that mean's error, or else the plain shift, negated.
fn resample(centred: &[f64], is_studentised: bool) -> impl Fn(&mut Random) -> f64 + Sync {
    let (n, spread) = (centred.len() as f64, dot(centred, centred));
    move |random| {
        let (mut shift, mut squares) = (0.0, 0.0);
        for _ in 0..centred.len() {
            let index = (u128::from(random.bits()) * centred.len() as u128) >> 64;
            let value = centred[index as usize];
            shift += value;
            squares += value * value;
        }
        let resampled_spread = (squares - shift * shift / n).max(0.0);
        shift / n
            * if is_studentised {
                (spread / resampled_spread).sqrt()
            } else {
                -1.0
            }
    }
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}
