//! Gaussian kernel density estimates.

use std::ops::Range;

use super::sorted::Sorted;
use effortlab_numeric::{sum::dot, weights::Weights};
use effortlab_text::number;

/// The points of an even grid over the whole sample.
pub const GRID_POINTS: usize = 161;

/// The widest step, in bandwidths, at which a grid still gives each kernel its area, to within 0.04%.
const MAX_STEP: f64 = 1.5;

/// Beyond this many bandwidths a kernel adds less than rounding does.
const REACH: f64 = 9.0;

/// Under suppression, the curve is shown where enough people lie within this many bandwidths.
const NEIGHBOURHOOD: f64 = 2.0;

/// The estimate for a sample that is not empty, with Silverman's bandwidth.
pub struct Density {
    sorted: Sorted,
    /// The sample's total weight.
    weight: f64,
    bandwidth: f64,
}

impl Density {
    pub fn new(sample: &[f64], weights: &Weights) -> Self {
        let sorted = Sorted::new(sample, weights);
        Self {
            bandwidth: silverman(&sorted),
            weight: weights.total(sample.len()),
            sorted,
        }
    }

    /// Points of the curve, from left to right.
    pub fn curve(&self) -> Vec<(f64, Option<f64>)> {
        let values = &self.sorted.values;
        let start = values[0] - 3.0 * self.bandwidth;
        let end = values[values.len() - 1] + 3.0 * self.bandwidth;
        let steps = (GRID_POINTS - 1) as f64;
        let grid = if end - start > steps * MAX_STEP * self.bandwidth {
            self.grid_near_values()
        } else {
            Vec::from_iter((0..GRID_POINTS).map(|step| start + (end - start) * step as f64 / steps))
        };
        Vec::from_iter(grid.into_iter().map(|x| (x, Some(self.at(x)))))
    }

    /// The curve where at least `least` values are near. A point without a height marks each gap.
    pub fn curve_among(&self, least: usize) -> Vec<(f64, Option<f64>)> {
        let is_crowded = |x: &f64| self.sorted.size(self.within(*x, NEIGHBOURHOOD)) >= least;
        let step = self.step();
        let mut curve: Vec<(f64, Option<f64>)> = Vec::new();
        for x in self.grid_near_values().into_iter().filter(is_crowded) {
            if let Some(&(last, _)) = curve.last().filter(|(last, _)| x - last > 1.5 * step) {
                curve.push((last.midpoint(x), None));
            }
            curve.push((x, Some(self.at(x))));
        }
        curve
    }

    /// A power of two, so that a point's position gives away no value of the sample.
    fn step(&self) -> f64 {
        libm::exp2(libm::log2(0.7 * self.bandwidth).floor())
    }

    /// Multiples of the step around each cluster of values, which skips the empty stretches of a skewed sample.
    fn grid_near_values(&self) -> Vec<f64> {
        let (step, bandwidth) = (self.step(), self.bandwidth);
        let index = |value: f64, offset: f64| ((value + offset * bandwidth) / step).round() as i64;
        let mut indices = Vec::new();
        let is_near = |left: &f64, right: &f64| right - left <= 2.0 * (REACH + 2.0) * bandwidth;
        for cluster in self.sorted.values.chunk_by(is_near) {
            let (first, last) = (cluster[0], cluster[cluster.len() - 1]);
            // A point of height zero on either side, or the line to the next cluster would enclose an area.
            indices.push(index(first, -REACH - 0.5));
            indices.extend(index(first, -4.0)..=index(last, 4.0));
            indices.push(index(last, REACH + 0.5));
        }
        Vec::from_iter(indices.into_iter().map(|index| index as f64 * step))
    }

    fn within(&self, x: f64, bandwidths: f64) -> Range<usize> {
        let edge = |offset: f64| self.sorted.below(x + offset * self.bandwidth);
        edge(-bandwidths)..edge(bandwidths)
    }

    fn at(&self, x: f64) -> f64 {
        let scale = self.weight * self.bandwidth * std::f64::consts::TAU.sqrt();
        let near = self.sorted.weighted(self.within(x, REACH));
        near.fold(0.0, |sum, (value, weight)| {
            let distance = (x - value) / self.bandwidth;
            sum + weight * libm::exp(-0.5 * distance * distance)
        }) / scale
    }
}

/// Silverman's rule of thumb, `0.9 · min(sd, IQR / 1.34) · n^(−1/5)`, ignoring a term that is zero.
/// Under sampling weights, `n` is Kish's effective sample size.
fn silverman(sorted: &Sorted) -> f64 {
    let rows = sorted.values.len();
    let (all, total) = (|| sorted.weighted(0..rows), sorted.weights.total(rows));
    let count = match &sorted.weights {
        Weights::Sampling(weights) => total / dot(weights, weights) * total,
        _ => total,
    };
    let per_weight = count / total;
    let mean = all().map(|(value, weight)| weight * value).sum::<f64>() / total;
    let squares: f64 = all()
        .map(|(value, weight)| weight * (value - mean) * (value - mean))
        .sum();
    let deviation = (squares * per_weight / (count - 1.0).max(1.0)).sqrt();
    let at_rank = |rank: f64| {
        let mut passed = 0.0;
        let found = all().find(|(_, weight)| {
            passed += weight;
            passed * per_weight > rank
        });
        found.map_or(sorted.values[rows - 1], |(value, _)| value)
    };
    let quantile = |share: f64| {
        let position = share * (count - 1.0);
        let (below, above) = (at_rank(position.floor()), at_rank(position.ceil()));
        below + (above - below) * position.fract()
    };
    let spreads = [deviation, (quantile(0.75) - quantile(0.25)) / 1.34].into_iter();
    let fallback = libm::exp10(f64::from(number::magnitude(mean.abs().max(1.0)) - 1));
    let std_dev = spreads
        .filter(|&std_dev| std_dev > 1e-12 * mean.abs())
        .reduce(f64::min)
        .unwrap_or(fallback);
    0.9 * std_dev * libm::pow(count, -0.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bandwidth_is_silvermans() {
        // The quartiles of 1 to 5 are 2 and 4, and 2 / 1.34 is less than the standard deviation, √2.5.
        let expected = 0.9 * (2.0 / 1.34) / 1.379_729_661_461_215;
        let sorted = Sorted::new(&[1.0, 2.0, 3.0, 4.0, 5.0], &Weights::Equal);
        assert!((silverman(&sorted) - expected).abs() < 1e-12);
    }

    #[test]
    fn any_sample_gives_the_sum_of_its_kernels_and_unit_area() {
        let shares = || (0..500).map(|index| (f64::from(index) + 0.5) / 500.0);
        let with = |outlier: f64| Vec::from_iter(shares().chain([outlier]));
        let mut samples = vec![
            vec![7.0],
            vec![0.0; 9],
            Vec::from_iter(shares().map(|share| libm::pow(share, -2.0))),
            Vec::from_iter(shares().map(|share| libm::tan(3.13 * (share - 0.5)))),
            Vec::from_iter(shares().map(|share| share + 1e6 * f64::from(share > 0.8))),
        ];
        samples.extend([2.0, 10.0, 17.0, 19.0, 25.0, 40.0, 1e3, -1e9].map(with));
        for sample in samples {
            let density = Density::new(&sample, &Weights::Equal);
            let curve = Vec::from_iter(density.curve().iter().map(|(x, y)| (*x, y.unwrap())));
            let trapezoid =
                |pair: &[(f64, f64)]| (pair[1].0 - pair[0].0) * pair[0].1.midpoint(pair[1].1);
            let area: f64 = curve.windows(2).map(trapezoid).sum();
            assert!((area - 1.0).abs() < 0.004, "{area}");
            assert!(curve.is_sorted_by(|left, right| left.0 < right.0));
            let width = density.bandwidth;
            for (x, height) in curve.into_iter().step_by(7) {
                let kernel = |value: &f64| (-0.5 * ((x - value) / width).powi(2)).exp();
                let mean = sample.iter().map(kernel).sum::<f64>() / sample.len() as f64;
                assert!((height * width * std::f64::consts::TAU.sqrt() - mean).abs() < 1e-12);
            }
        }
    }
}
