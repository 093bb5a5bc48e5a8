//! Bootstrap resamples of weighted rows.

#[cfg(test)]
mod tests;

use super::pooled::Moments;
use effortlab_numeric::sum::{dot, sum, sum_pairs};
use effortlab_numeric::{random::Random, weights::Weights};

/// The total weight that the Bayesian bootstrap gives to some people: a gamma distribution. With unequal
/// sampling weights it is the one with that total's mean and variance, and `shape` is Kish's effective sample size.
#[derive(Clone, Copy)]
pub struct Mass {
    shape: f64,
    scale: f64,
}

/// The plausible values of a share.
///
/// One more person is divided between the answers, mostly on the side of the draw. Even halves are Jeffreys's
/// interval, which covers as little as 87% of some shares; all on that side is Clopper and Pearson's.
pub struct Share {
    /// Of those whose answer is 1, and of the others.
    sides: [Mass; 2],
    /// What the added person weighs on each side.
    added: [f64; 2],
    mean: f64,
}

/// The least part, in twentieths, at which no share of 5 to 200 people is covered under 93%.
const ON_THE_DRAWS_SIDE: f64 = 0.85;

impl Share {
    pub fn of(answers: &[f64], weights: &Weights) -> Self {
        let everybody = Mass::of(weights, answers.len());
        let sides = [1.0, 0.0].map(|side| {
            let own = Vec::from_iter(answers.iter().map(|answer| 1.0 - (side - answer).abs()));
            match (weights, weights.sum(&own)) {
                (Weights::Sampling(values), total) if total > 0.0 => {
                    Mass::with_moments(total, dot(&weights.times(&own), values))
                }
                (_, total) => Mass {
                    shape: total,
                    ..everybody
                },
            }
        });
        // A sample may be weighted by outcome, or one side may have missed its heavy rows.
        let added = sides.map(|side| side.scale.max(everybody.scale));
        Self {
            sides,
            added,
            mean: weights.mean(answers).unwrap_or_default(),
        }
    }

    pub fn draw(&self, random: &mut Random) -> f64 {
        let [yes, no] = self.sides.map(|side| {
            if side.shape > 0.0 {
                side.draw(random)
            } else {
                0.0
            }
        });
        let [most, rest] =
            [ON_THE_DRAWS_SIDE, 1.0 - ON_THE_DRAWS_SIDE].map(|part| gamma(random, part));
        let [high, low] = [[most, rest], [rest, most]].map(|[to_yes, to_no]| {
            let yes = yes + to_yes * self.added[0];
            yes / (yes + no + to_no * self.added[1])
        });
        if high.midpoint(low) > self.mean {
            high
        } else {
            low
        }
    }
}

impl Mass {
    /// Of all `rows` rows.
    pub fn of(weights: &Weights, rows: usize) -> Self {
        match weights {
            Weights::Sampling(weights) => Self::with_moments(sum(weights), dot(weights, weights)),
            _ => Self::of_people(weights.total(rows)),
        }
    }

    /// The effective number of people.
    pub fn people(self) -> f64 {
        self.shape
    }

    /// One more person, of these people's typical weight.
    pub fn one_more(self) -> Self {
        Self { shape: 1.0, ..self }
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

/// Resamples rows, each with its sampling weight and its value less the mean, and returns [`Moments::error`].
pub fn resample_rows(
    centred: &[f64],
    weights: &[f64],
    is_studentised: bool,
) -> impl Fn(&mut Random) -> f64 + Sync {
    let rows = Vec::from_iter((weights.iter().zip(centred)).map(|(w, value)| (*w, w * value)));
    let squares = sum_pairs(centred, weights, |value, w| (w * value) * (w * value));
    let error = is_studentised.then(|| squares.sqrt() / sum(weights));
    move |random| {
        let mut drawn = Moments::default();
        for _ in 0..rows.len() {
            let index = (u128::from(random.bits()) * rows.len() as u128) >> 64;
            let (weight, distance) = rows[index as usize];
            drawn.add(1.0, &Moments::of(weight, distance));
        }
        drawn.error(error, 0.0)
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
