//! The two losses. Each fills `deltas` with `share` times its derivative by each output.

use effortlab_numeric::special::{exp, ln};
use effortlab_numeric::sum::{dot, sum, sum_pairs};

/// People who each have a running product.
const RUN: usize = 64;

/// Each factor is at most 2, so this many cannot overflow.
const RUNS_PER_LOGARITHM: usize = 512;

/// The sum over the people.
#[inline(always)]
pub fn half_squared_error(outputs: &[f64], labels: &[f64], share: f64, deltas: &mut [f64]) -> f64 {
    for ((delta, output), label) in deltas.iter_mut().zip(outputs).zip(labels) {
        *delta = share * (output - label);
    }
    0.5 * sum_pairs(outputs, labels, |output, label| {
        (output - label) * (output - label)
    })
}

/// The sum over weighted rows of either loss.
#[inline(always)]
pub fn weighted(
    classifies: bool,
    [outputs, labels, weights]: [&[f64]; 3],
    share: f64,
    deltas: &mut [f64],
) -> f64 {
    let mut losses = vec![0.0; outputs.len()];
    let rows = (outputs.iter().zip(labels)).zip(losses.iter_mut().zip(&mut *deltas));
    if classifies {
        for ((&output, label), (loss, delta)) in rows {
            let odds = exp(-output.abs());
            let (numerator, positive_part) = if output < 0.0 {
                (odds, 0.0)
            } else {
                (1.0, output)
            };
            *delta = numerator / (1.0 + odds) - label;
            *loss = ln(1.0 + odds) + (positive_part - label * output);
        }
    } else {
        for ((output, label), (loss, delta)) in rows {
            *delta = output - label;
            *loss = 0.5 * *delta * *delta;
        }
    }
    for (delta, weight) in deltas.iter_mut().zip(weights) {
        *delta *= share * weight;
    }
    dot(&losses, weights)
}

/// A running sum of cross-entropies.
///
/// A person's loss is `ln(1 + e^−|t|)`, plus `|t|` if their log-odds `t` have the wrong sign.
/// Hundreds of the terms under the logarithm are multiplied before one logarithm is taken.
pub struct CrossEntropy {
    products: [f64; RUN],
    excesses: [f64; RUN],
    runs: usize,
    total: f64,
}

impl CrossEntropy {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            products: [1.0; RUN],
            excesses: [0.0; RUN],
            runs: 0,
            total: 0.0,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, outputs: &[f64], labels: &[f64], share: f64, deltas: &mut [f64]) {
        let runs = outputs.chunks(RUN).zip(labels.chunks(RUN));
        for ((outputs, labels), deltas) in runs.zip(deltas.chunks_mut(RUN)) {
            if self.runs == RUNS_PER_LOGARITHM {
                *self = Self {
                    total: self.total(),
                    ..Self::new()
                };
            }
            self.runs += 1;
            // Two short loops let the processor overlap more people than one long loop would.
            for (odds, output) in deltas.iter_mut().zip(outputs) {
                *odds = exp(-output.abs());
            }
            let people = outputs.iter().zip(labels).zip(deltas);
            let totals = self.products.iter_mut().zip(&mut self.excesses);
            for (((&output, label), delta), (product, excess)) in people.zip(totals) {
                let odds = *delta;
                let (numerator, positive_part) = if output < 0.0 {
                    (odds, 0.0)
                } else {
                    (1.0, output)
                };
                *delta = share * (numerator / (1.0 + odds) - label);
                *product *= 1.0 + odds;
                *excess += positive_part - label * output;
            }
        }
    }

    #[inline(always)]
    pub fn total(&self) -> f64 {
        let mut losses = self.excesses;
        for (loss, product) in losses.iter_mut().zip(&self.products) {
            *loss += ln(*product);
        }
        self.total + sum(&losses)
    }
}
