//! Whom an epoch visits when rows are weighted.
//!
//! Counts are honoured by visiting a row once for each of its people, so that minibatches, the number of steps and
//! the strength of `l2` are those of the repeated rows. Sampling weights multiply each row's terms instead.

use effortlab_numeric::weights::Weights;

/// An epoch over counts visits everybody if there are at most this many people, or this many per row.
const MAX_VISITS: usize = 1_000_000;
const MAX_VISITS_PER_ROW: usize = 10;
/// Of more people it visits a sample: one for each row, or more if all epochs together would visit fewer than this.
const MIN_VISITS_IN_ALL: usize = 10_000_000;

/// The rows of each epoch, and their weights in the objective.
pub struct Epochs<'a> {
    /// How many rows an epoch visits, repeats included.
    pub length: usize,
    /// What multiplies each row's terms. Their mean is 1.
    pub weights: Weights,
    /// The factor on `l2` that makes up for a batch of many people being stored as few rows.
    pub l2_factor: f64,
    /// The counts, if rows are repeated by them.
    counts: Option<&'a [f64]>,
    people: usize,
}

impl<'a> Epochs<'a> {
    pub fn new(weights: &'a Weights, rows: usize, [epochs, batch]: [usize; 2]) -> Self {
        let sample = MIN_VISITS_IN_ALL
            .div_ceil(epochs.max(1))
            .max(rows)
            .max(batch);
        let (people, most) = (
            weights.size(rows),
            MAX_VISITS.max(MAX_VISITS_PER_ROW * rows),
        );
        match weights {
            Weights::Counts(counts) if people.min(batch) <= most => Self {
                length: if people <= most {
                    people
                } else {
                    sample.min(most)
                },
                weights: Weights::Equal,
                l2_factor: 1.0,
                counts: Some(counts),
                people,
            },
            // Counts come here only if one batch would be longer than an epoch may be. It is then everybody.
            _ => Self {
                length: rows,
                weights: weights.with_mean_one(),
                l2_factor: match weights {
                    Weights::Counts(_) => rows as f64 / people.min(batch) as f64,
                    _ => 1.0,
                },
                counts: None,
                people,
            },
        }
    }

    /// Whether there are too many people to visit all, so that each epoch needs a sample of its own.
    pub fn is_sampled(&self) -> bool {
        self.counts.is_some() && self.length < self.people
    }

    /// The rows of one epoch, in order. Of too many people it takes a systematic sample, which starts
    /// at `offset`, from 0 to under 1, of the distance between two of its members.
    pub fn rows(&self, offset: f64) -> Vec<u32> {
        let Some(counts) = self.counts else {
            return (0..self.length as u32).collect();
        };
        let mut rows = Vec::with_capacity(self.length);
        let (length, people) = (self.length as u128, self.people as u128);
        let mut passed = ((offset * people as f64) as u128).min(people - 1);
        for (row, count) in (0..).zip(counts) {
            passed += u128::from(*count as u64) * length;
            while passed >= people {
                passed -= people;
                rows.push(row);
            }
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_repeats_each_row_or_samples_it_in_proportion() {
        let few = Weights::Counts(vec![2.0, 1.0, 3.0]);
        assert_eq!(Epochs::new(&few, 3, [1, 4]).rows(0.9), [0, 0, 1, 2, 2, 2]);
        // The second row is a quarter of a visit, so it is in one epoch of four.
        let many = Weights::Counts(vec![3e9, 10_000.0, 1e9 - 10_000.0]);
        let epochs = Epochs::new(&many, 3, [100, 256]);
        assert!(epochs.is_sampled());
        let visits = [0.1, 0.35, 0.6, 0.85].map(|offset| {
            let rows = epochs.rows(offset);
            [1, 2, 3].map(|end| rows.partition_point(|row| *row < end))
        });
        assert_eq!(visits[..3], [[75_000, 75_000, 100_000]; 3]);
        assert_eq!(visits[3], [75_000, 75_001, 100_000]);
    }
}
