//! The absolute clustering index: how much of what is close to a protected person is protected too.
//!
//! Every pair of people counts, so the exact index takes quadratic time. The estimate takes a sample
//! of people and still measures each of them against everybody.

use super::distance::{Space, distinct};
use super::tile::{Rounding, TILE};
use super::{EVERYBODY_PROTECTED, NOBODY_PROTECTED};
use crate::fairness::{Progress, Stopped};
use crate::numeric::random::Random;
use crate::numeric::special::exp;
use crate::numeric::sum::sum;

/// Running totals per person: one vector register's worth, in an order that no CPU changes.
const WIDTH: usize = 8;

/// How to estimate the index.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    /// How many people to draw from the protected group, and again from the rest; at least 2.
    pub size: usize,
    /// Decides who is drawn.
    pub seed: u64,
}

/// The index, exact or estimated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clustering {
    /// The index.
    pub value: f64,
    /// The standard error that comes from sampling; 0 if everybody was measured.
    pub error: f64,
    /// How many people were measured against everybody.
    pub measured: usize,
}

/// One person's summed closeness to the protected group, and to everybody.
#[derive(Clone, Copy)]
struct Closeness {
    protected: f64,
    all: f64,
}

/// Computes the index, from everybody or from a sample. The inner error says why there is none.
pub fn clustering(
    space: &Space,
    protected: &[bool],
    sample: Option<Sample>,
    progress: Progress,
) -> Result<Result<Clustering, &'static str>, Stopped> {
    let (mut inside, mut outside): (Vec<u32>, Vec<u32>) =
        (0..space.people() as u32).partition(|&row| protected[row as usize]);
    match (inside.len(), outside.len()) {
        (0, _) => return Ok(Err(NOBODY_PROTECTED)),
        (_, 0) => return Ok(Err(EVERYBODY_PROTECTED)),
        _ => {}
    }
    let sizes = [inside.len(), outside.len()];
    if let Some(Sample { size, seed }) = sample {
        for (stream, stratum) in (0..).zip([&mut inside, &mut outside]) {
            Random::stream(seed, stream).shuffle(stratum);
            stratum.truncate(size);
        }
    }
    let measured = closeness(
        space,
        protected,
        &[&inside[..], &outside].concat(),
        progress,
    )?;
    let (inside, outside) = measured.split_at(inside.len());

    let share = sizes[0] as f64 / space.people() as f64;
    let all_inside = mean(inside, |person| person.all);
    let expected =
        share * (share * all_inside + (1.0 - share) * mean(outside, |person| person.all));
    let denominator = all_inside - expected;
    if denominator <= 1e-12 * all_inside {
        return Ok(Err(
            "the protected group is so far from everybody that the denominator is not positive",
        ));
    }
    let value = (mean(inside, |person| person.protected) - expected) / denominator;

    // The delta method: how far each sampled person moves the ratio, to first order.
    let through_expected = (value - 1.0) * share;
    let variance = variance_of_mean(inside, sizes[0], |person| {
        person.protected + (through_expected * share - value) * person.all
    }) + variance_of_mean(outside, sizes[1], |person| {
        through_expected * (1.0 - share) * person.all
    });
    let error = variance.sqrt() / denominator;
    Ok(Ok(Clustering {
        value,
        error,
        measured: measured.len(),
    }))
}

fn closeness(
    space: &Space,
    protected: &[bool],
    sources: &[u32],
    progress: Progress,
) -> Result<Vec<Closeness>, Stopped> {
    // Imitation leaves few distinct rows, so each stands for all its duplicates.
    let originals = space.originals(&(0..space.people() as u32).collect::<Vec<_>>());
    let mut weights = vec![[0.0; 2]; space.people()];
    for (&original, &member) in originals.iter().zip(protected) {
        weights[original as usize][0] += f64::from(u8::from(member));
        weights[original as usize][1] += 1.0;
    }
    let destinations = space.destinations(&distinct(originals));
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
        .map(|[protected, all]| Closeness {
            protected: sum(protected),
            all: sum(all),
        })
        .collect())
}

fn mean(sample: &[Closeness], of: impl Fn(&Closeness) -> f64) -> f64 {
    sum(&sample.iter().map(of).collect::<Vec<_>>()) / sample.len() as f64
}

/// For a sample drawn without replacement from `size` people.
fn variance_of_mean(sample: &[Closeness], size: usize, of: impl Fn(&Closeness) -> f64) -> f64 {
    if sample.len() == size {
        return 0.0;
    }
    let centre = mean(sample, &of);
    let spread = mean(sample, |person| {
        (of(person) - centre) * (of(person) - centre)
    });
    spread / (sample.len() - 1) as f64 * (1.0 - sample.len() as f64 / size as f64)
}
