//! A sample of numbers in rising order, with their weights.

use std::ops::Range;

use effortlab_numeric::weights::Weights;

pub struct Sorted {
    pub values: Vec<f64>,
    pub weights: Weights,
    /// The sample size of the first 0, 1, … values.
    sizes: Vec<usize>,
}

impl Sorted {
    pub fn new(values: &[f64], weights: &Weights) -> Self {
        let mut rows = Vec::from_iter(values.iter().copied().zip(0_usize..));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let weights = weights.take(rows.iter().map(|(_, row)| *row));
        let mut sizes = vec![0];
        for row in 0..rows.len() {
            sizes.push(sizes[row] + weights.size_of(row));
        }
        Self {
            values: rows.into_iter().map(|(value, _)| value).collect(),
            weights,
            sizes,
        }
    }

    /// How many people some of the values are, as `suppress` counts them.
    pub fn size(&self, rows: Range<usize>) -> usize {
        self.sizes[rows.end].saturating_sub(self.sizes[rows.start])
    }

    /// The value of the person at this rank, from 0.
    pub fn of_person(&self, rank: usize) -> f64 {
        self.values[self.sizes.partition_point(|size| *size <= rank) - 1]
    }

    /// How many values lie strictly below `limit`.
    pub fn below(&self, limit: f64) -> usize {
        self.values.partition_point(|value| *value < limit)
    }

    /// Each of these values with its weight.
    pub fn weighted(&self, rows: Range<usize>) -> impl Iterator<Item = (f64, f64)> {
        rows.map(|row| (self.values[row], self.weights.of(row)))
    }
}
