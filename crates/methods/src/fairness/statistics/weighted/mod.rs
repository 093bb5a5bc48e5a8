//! Bootstrap resamples of weighted rows.

#[cfg(test)]
mod tests;

use effortlab_numeric::sum::{dot, sum, sum_pairs};
use effortlab_numeric::{random::Random, weights::Weights};

/// The total weight that the Bayesian bootstrap gives to some people: a gamma distribution. With unequal
/// sampling weights it is the one with that total's mean and variance, and `shape` is Kish's effective sample size.
#[derive(Clone, Copy)]
pub struct Mass {
    shape: f64,
    scale: f64,
}

impl Mass {
    /// Of all `rows` rows.
    pub fn of(weights: &Weights, rows: usize) -> Self {
        match weights {
            Weights::Sampling(weights) => Self::with_moments(sum(weights), dot(weights, weights)),
            _ => Self::of_people(weights.total(rows)),
        }
    }

    /// Of those whose answer is 1 and of those whose answer is 0, with half a person added to each.
    pub fn of_answers(answers: &[f64], weights: &Weights) -> [Self; 2] {
        let Weights::Sampling(values) = weights else {
            let yes = weights.sum(answers);
            let no = weights.total(answers.len()) - yes;
            return [yes, no].map(|people| Self::of_people(people + 0.5));
        };
        let typical = Self::of(weights, answers.len()).scale;
        [1.0, 0.0].map(|side| {
            let total = |term: fn(f64) -> f64| {
                sum_pairs(answers, values, |answer, weight| {
                    (1.0 - (side - answer).abs()) * term(weight)
                })
            };
            let (rows, mean, variance) = (total(|_| 1.0), total(|w| w), total(|w| w * w));
            // The added half weighs as its own side does, since a sample may be weighted by outcome. With few rows
            // there, that says little about who was missed, so everybody's typical weight counts as one row more.
            let own = if rows > 0.0 { variance / mean } else { 0.0 };
            let added = (rows * own + typical) / (rows + 1.0);
            Self::with_moments(mean + 0.5 * added, variance + 0.5 * added * added)
        })
    }

    pub fn of_people(shape: f64) -> Self {
        Self { shape, scale: 1.0 }
    }

    fn with_moments(mean: f64, variance: f64) -> Self {
        let scale = variance / mean;
        let shape = mean / scale;
        Self { shape, scale }
    }

    /// Draws this mass and then the `other`, and gives this one's share of both.
    pub fn draw_share(self, other: Self, random: &mut Random) -> f64 {
        let own = self.draw(random);
        own / (own + other.draw(random))
    }

    pub fn draw(self, random: &mut Random) -> f64 {
        self.scale * gamma(random, self.shape)
    }
}

/// Resamples people, given each row's count and its value less the mean, and returns the bootstrap-t's estimate of
/// that mean's error. It draws how many come from each row, so its time does not grow with the counts.
pub fn resample_people(centred: &[f64], counts: &[f64]) -> impl Fn(&mut Random) -> f64 + Sync {
    let people = sum(counts);
    let spread = sum_pairs(centred, counts, |value, count| count * value * value);
    move |random| {
        let (mut shift, mut squares) = (0.0, 0.0);
        let (mut to_draw, mut in_later_rows) = (people, people);
        for (value, count) in centred.iter().zip(counts) {
            let drawn = random.binomial(to_draw, count / in_later_rows);
            to_draw -= drawn;
            in_later_rows -= count;
            shift += drawn * value;
            squares += drawn * value * value;
        }
        let resampled_spread = (squares - shift * shift / people).max(0.0);
        shift / people * (spread / resampled_spread).sqrt()
    }
}

/// The same for sampling weights: rows are resampled, each with its weight. A weighted mean is a ratio of
/// two totals, and is studentised by its linearised variance, `Σ w²(x − mean)² / (Σ w)²`.
pub fn resample_rows(centred: &[f64], weights: &[f64]) -> impl Fn(&mut Random) -> f64 + Sync {
    let rows = Vec::from_iter((weights.iter().zip(centred)).map(|(w, value)| (*w, w * value)));
    let squares = sum_pairs(centred, weights, |value, w| (w * value) * (w * value));
    let error = squares.sqrt() / sum(weights);
    move |random| {
        let [
            mut weight,
            mut total,
            mut weight_squares,
            mut products,
            mut squares,
        ] = [0.0; 5];
        for _ in 0..rows.len() {
            let index = (u128::from(random.bits()) * rows.len() as u128) >> 64;
            let (w, weighted) = rows[index as usize];
            weight += w;
            total += weighted;
            weight_squares += w * w;
            products += w * weighted;
            squares += weighted * weighted;
        }
        let shift = total / weight;
        let spread: f64 = squares - shift * (2.0 * products - shift * weight_squares);
        total / spread.max(0.0).sqrt() * error
    }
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
