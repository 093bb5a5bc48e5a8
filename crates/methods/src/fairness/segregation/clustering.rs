//! The absolute clustering index: how much of a protected person's proximity is to other protected people.
//!
//! The exact index sums over all pairs, in quadratic time. The estimate sums over a stratified
//! sample of people, each paired with everybody.

use super::distance::{Space, distinct};
use super::tile::{Rounding, TILE};
use crate::fairness::{Interrupted, Progress};
use effortlab_note::Reason;
use effortlab_numeric::{random::Random, special::exp, sum::sum, weights::Weights};

/// Accumulators per person. Their number is fixed, so that every CPU adds in the same order.
const WIDTH: usize = 8;

/// How to estimate the index.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    /// How many people to draw from the protected group, and again from the rest; at least 2.
    pub size: usize,
    /// The random seed of the sample.
    pub seed: u64,
}

/// The index, exact or estimated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clustering {
    /// The index.
    pub value: f64,
    /// The standard error that comes from sampling; 0 if everybody was measured.
    pub error: f64,
    /// The sample size; the population's rows if the index is exact.
    pub measured: usize,
}

/// One person's total proximity, `exp(−distance)`, to the protected group and to everybody.
#[derive(Clone, Copy)]
struct Proximity {
    protected: f64,
    all: f64,
}

/// Computes the index, from everybody or from a sample. The inner error says why there is none.
pub fn clustering(
    space: &Space,
    protected: &[bool],
    sample: Option<Sample>,
    progress: Progress,
) -> Result<Result<Clustering, Reason>, Interrupted> {
    let (members, others): (Vec<u32>, Vec<u32>) =
        (0..space.people() as u32).partition(|&row| protected[row as usize]);
    match (members.len(), others.len()) {
        (0, _) => return Ok(Err(Reason::NoneProtected)),
        (_, 0) => return Ok(Err(Reason::AllProtected)),
        _ => {}
    }
    let [mut members, mut others] = [members, others].map(|rows| Stratum::new(rows, space.weights));
    let share = members.weight / (members.weight + others.weight);
    if let Some(Sample { size, seed }) = sample {
        for (stream, stratum) in (0..).zip([&mut members, &mut others]) {
            stratum.draw(size, &mut Random::stream(seed, stream));
        }
    }
    let sources = [&members.rows[..], &others.rows].concat();
    let measured = proximities(space, protected, &sources, progress)?;
    let (of_members, of_others) = measured.split_at(members.rows.len());

    let members_total = members.mean(of_members, |person| person.all);
    let expected = share
        * (share * members_total + (1.0 - share) * others.mean(of_others, |person| person.all));
    let denominator = members_total - expected;
    if denominator <= 1e-12 * members_total {
        return Ok(Err(Reason::TooDistant));
    }
    let value = (members.mean(of_members, |person| person.protected) - expected) / denominator;

    // The delta method: each sampled person's first-order influence on the ratio.
    let through_expected = (value - 1.0) * share;
    let variance = members.variance_of_mean(of_members, |person| {
        person.protected + (through_expected * share - value) * person.all
    }) + others.variance_of_mean(of_others, |person| {
        through_expected * (1.0 - share) * person.all
    });
    let error = variance.sqrt() / denominator;
    Ok(Ok(Clustering {
        value,
        error,
        measured: measured.len(),
    }))
}

fn proximities(
    space: &Space,
    protected: &[bool],
    sources: &[u32],
    progress: Progress,
) -> Result<Vec<Proximity>, Interrupted> {
    // Imitation leaves many duplicate rows, so each distinct row is visited once, weighted by its count.
    let first_copies = space.first_copies(&(0..space.people() as u32).collect::<Vec<_>>());
    let mut weights = vec![[0.0; 2]; space.people()];
    for (row, (&first, &member)) in first_copies.iter().zip(protected).enumerate() {
        weights[first as usize][0] += f64::from(u8::from(member)) * space.weights.of(row);
        weights[first as usize][1] += space.weights.of(row);
    }
    let destinations = space.destinations(&distinct(first_copies));
    let tile_weights = |slots: [Option<u32>; TILE]| {
        [0, 1].map(|kind| slots.map(|row| row.map_or(0.0, |row| weights[row as usize][kind])))
    };
    let weights: Vec<[[f64; TILE]; 2]> =
        destinations.slots().into_iter().map(tile_weights).collect();
    let totals = space.fold(
        sources,
        &destinations,
        Rounding::Fast,
        [[0.0; WIDTH]; 2],
        #[inline(always)]
        |totals, tile, distances| {
            let mut close = [0.0; TILE];
            for (close, distance) in close.iter_mut().zip(distances) {
                *close = exp(-distance);
            }
            for (total, weights) in totals.iter_mut().zip(&weights[tile]) {
                let mut running = *total;
                for (close, weights) in close
                    .as_chunks::<WIDTH>()
                    .0
                    .iter()
                    .zip(weights.as_chunks::<WIDTH>().0)
                {
                    for lane in 0..WIDTH {
                        running[lane] += close[lane] * weights[lane];
                    }
                }
                *total = running;
            }
        },
        progress,
    )?;
    Ok(totals
        .iter()
        .map(|[protected, all]| Proximity {
            protected: sum(protected),
            all: sum(all),
        })
        .collect())
}

/// The protected group or the rest, or a sample that stands for it.
struct Stratum {
    rows: Vec<u32>,
    /// Of `rows`, in a mean.
    weights: Weights,
    /// The whole stratum's.
    weight: f64,
    /// The finite population correction of a mean's variance: 0 until a sample is drawn.
    correction: f64,
}

impl Stratum {
    fn new(rows: Vec<u32>, weights: &Weights) -> Self {
        let weights = weights.take(rows.iter().map(|row| *row as usize));
        Self {
            weight: weights.total(rows.len()),
            weights,
            rows,
            correction: 0.0,
        }
    }

    /// Keeps at most `size` rows. Weighted rows are drawn with replacement, in proportion to their weights.
    fn draw(&mut self, size: usize, random: &mut Random) {
        let all = self.rows.len();
        match self.weights.values() {
            None => {
                random.shuffle(&mut self.rows);
                self.rows.truncate(size);
                self.correction = 1.0 - self.rows.len() as f64 / all as f64;
            }
            Some(weights) if size < all => {
                let ends = Vec::from_iter(weights.iter().scan(0.0, |total, weight| {
                    *total += weight;
                    Some(*total)
                }));
                let draw = |_| {
                    let point = random.uniform() * ends[all - 1];
                    self.rows[ends[..all - 1].partition_point(|end| *end <= point)]
                };
                self.rows = (0..size).map(draw).collect();
                (self.weights, self.correction) = (Weights::Equal, 1.0);
            }
            Some(_) => {}
        }
    }

    fn mean(&self, measured: &[Proximity], of: impl Fn(&Proximity) -> f64) -> f64 {
        let values = Vec::from_iter(measured.iter().map(of));
        self.weights.sum(&values) / self.weights.total(values.len())
    }

    fn variance_of_mean(&self, measured: &[Proximity], of: impl Fn(&Proximity) -> f64) -> f64 {
        if self.correction == 0.0 {
            return 0.0;
        }
        let centre = self.mean(measured, &of);
        let variance = self.mean(measured, |person| {
            (of(person) - centre) * (of(person) - centre)
        });
        variance / (measured.len() - 1) as f64 * self.correction
    }
}
