//! Resamples of many people, in a time that does not grow with their number.
//!
//! People are pooled into bins by their weighted distance from the mean, eight bins to each doubling. A resample draws
//! how many come from each bin, so the tails weigh as they would in a plain one. What is left, the spread within
//! the bins, is a few thousandths of the whole, and is added as a normal error.

use effortlab_numeric::{random::Random, weights::Weights};

/// The bits of a float's fraction that tell bins apart.
const FRACTION_BITS: u32 = 3;
/// Distances under `2⁻⁴` standard deviations share one bin on each side, and none exceeds `2²⁸`.
const LEAST_DISTANCE: f64 = 0.0625;
const BINS_A_SIDE: usize = 32 << FRACTION_BITS;

/// Sums over people of their weight `w` and their weighted distance `d` from the mean.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub weight: f64,
    pub distance: f64,
    pub weight_squares: f64,
    pub products: f64,
    pub squares: f64,
}

impl Moments {
    #[inline]
    pub fn of(weight: f64, distance: f64) -> Self {
        Self {
            weight,
            distance,
            weight_squares: weight * weight,
            products: weight * distance,
            squares: distance * distance,
        }
    }

    #[inline]
    pub fn add(&mut self, times: f64, other: &Self) {
        self.weight += times * other.weight;
        self.distance += times * other.distance;
        self.weight_squares += times * other.weight_squares;
        self.products += times * other.products;
        self.squares += times * other.squares;
    }

    /// Of a resample: the bootstrap-t's estimate of the error of a mean with this standard error, or without one the plain shift, negated.
    ///
    /// A weighted mean is a ratio of two totals, and is studentised by its linearised variance, `Σ w²(x − mean)² / (Σ w)²`.
    /// `noise` is added to the total distance, and leaves the spread as it is.
    pub fn error(&self, standard_error: Option<f64>, noise: f64) -> f64 {
        let shift = self.distance / self.weight;
        let spread = self.squares - shift * (2.0 * self.products - shift * self.weight_squares);
        let distance = self.distance + noise;
        standard_error.map_or(-distance / self.weight, |error| {
            distance / spread.max(0.0).sqrt() * error
        })
    }
}

/// Resamples people, given each row's value less the mean, and returns [`Moments::error`].
pub fn resample(
    centred: &[f64],
    weights: &Weights,
    is_studentised: bool,
) -> impl Fn(&mut Random) -> f64 + Sync + use<> {
    let rows = || {
        centred.iter().enumerate().map(|(row, value)| {
            let people = weights.size_of(row) as f64;
            let weight = weights.of(row) / people;
            (people, Moments::of(weight, weight * value))
        })
    };
    let (mut all, people) = (Moments::default(), weights.size(centred.len()) as f64);
    rows().for_each(|(people, own)| all.add(people, &own));
    let least = LEAST_DISTANCE * (all.squares / people).sqrt();
    let mut bins = vec![(0.0, Moments::default()); 2 * BINS_A_SIDE];
    for (people, own) in rows() {
        let above = (own.distance.abs() / least).max(1.0).to_bits() - 1f64.to_bits();
        let bin = ((above >> (52 - FRACTION_BITS)) as usize).min(BINS_A_SIDE - 1);
        let (count, sums) = &mut bins[2 * bin + usize::from(own.distance < 0.0)];
        *count += people;
        sums.add(people, &own);
    }
    bins.retain(|(count, _)| *count > 0.0);
    let standard_error = is_studentised.then(|| all.squares.sqrt() / all.weight);
    move |random| {
        let (mut drawn, mut within) = (Moments::default(), 0.0);
        let (mut to_draw, mut in_later_bins) = (people, people);
        for (count, sums) in &bins {
            let taken = random.binomial(to_draw, count / in_later_bins);
            to_draw -= taken;
            in_later_bins -= count;
            drawn.add(taken / count, sums);
            within += taken / count * (sums.squares - sums.distance * sums.distance / count);
        }
        drawn.error(standard_error, within.max(0.0).sqrt() * random.normal())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fairness::statistics::weighted::resample_rows;

    #[test]
    fn pools_give_the_quantiles_of_a_plain_resample_also_with_heavy_tails() {
        for (spread, weight_spread) in [(0.3, 0.0), (2.5, 0.0), (1.0, 1.0)] {
            let random = &mut Random::stream(0, 0);
            let mut draw = |spread: f64| {
                Vec::from_iter((0..1000).map(|_| libm::exp(spread * random.normal())))
            };
            let (values, each) = (draw(spread), draw(weight_spread));
            let weights = Weights::Sampling(each.clone());
            let mean = weights.mean(&values).unwrap();
            let centred = Vec::from_iter(values.iter().map(|value| value - mean));
            let mut quantiles = |resample: &dyn Fn(&mut Random) -> f64| {
                let mut draws = Vec::from_iter((0..8000).map(|_| resample(random)));
                draws.sort_by(f64::total_cmp);
                [200, 4000, 7800].map(|place| draws[place])
            };
            let plain = quantiles(&resample_rows(&centred, &each, true));
            let pooled = quantiles(&resample(&centred, &weights, true));
            for (own, expected) in pooled.iter().zip(plain) {
                assert!(
                    (own - expected).abs() < 0.04 * (plain[2] - plain[0]),
                    "{pooled:?}, not {plain:?}"
                );
            }
        }
    }

    #[test]
    fn a_resample_that_misses_the_one_amount_shows_no_spread() {
        let random = &mut Random::stream(0, 0);
        let weights = Weights::Sampling(
            (0..3000)
                .map(|_| libm::exp(2.0 * random.normal()))
                .collect(),
        );
        let values = Vec::from_iter((0..3000).map(|row| f64::from(row == 0)));
        let mean = weights.mean(&values).unwrap();
        let draw = resample(
            &Vec::from_iter(values.iter().map(|value| value - mean)),
            &weights,
            true,
        );
        let boundless = (0..1000).filter(|_| draw(random) < -1000.0).count();
        // One person is missed with the chance 1/e.
        assert!((320..420).contains(&boundless), "{boundless}");
    }
}
