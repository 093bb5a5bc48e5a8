//! Sums in a fixed order, always in double precision.
//!
//! Term `i` goes to running total `i mod 16`, and the totals are then added as a balanced tree. That
//! order fills the vector registers of any CPU, and loses less precision than one running total.

use super::real::Real;

const LANES: usize = 16;

/// An accumulator for a sum whose terms come in several batches.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Running([f64; LANES]);

impl Running {
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Adds `term(a, b)` for each pair of elements, up to the shorter slice's length.
    #[inline(always)]
    pub fn add_pairs<T: Real>(&mut self, left: &[T], right: &[T], term: impl Fn(f64, f64) -> f64) {
        let length = left.len().min(right.len());
        let (left_blocks, left_rest) = left[..length].as_chunks::<LANES>();
        let (right_blocks, right_rest) = right[..length].as_chunks::<LANES>();
        let mut totals = self.0;
        for (a, b) in left_blocks.iter().zip(right_blocks) {
            for lane in 0..LANES {
                totals[lane] += term(a[lane].double(), b[lane].double());
            }
        }
        self.0 = totals;
        for ((total, a), b) in self.0.iter_mut().zip(left_rest).zip(right_rest) {
            *total += term(a.double(), b.double());
        }
    }

    #[inline(always)]
    pub fn total(self) -> f64 {
        let mut totals = self.0;
        for width in [8, 4, 2, 1] {
            for lane in 0..width {
                totals[lane] += totals[lane + width];
            }
        }
        totals[0]
    }
}

/// The sum of `term(a, b)` for each pair of elements, up to the shorter slice's length.
#[inline(always)]
pub fn sum_pairs<T: Real>(left: &[T], right: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut running = Running::ZERO;
    running.add_pairs(left, right, term);
    running.total()
}

/// The sum of the values.
#[inline(always)]
pub fn sum<T: Real>(values: &[T]) -> f64 {
    sum_pairs(values, values, |value, _| value)
}

/// The dot product.
#[inline(always)]
pub fn dot<T: Real>(left: &[T], right: &[T]) -> f64 {
    sum_pairs(left, right, |a, b| a * b)
}

/// The mean, or `None` if there are no values.
pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| sum(values) / values.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::vectorised;

    #[test]
    fn every_term_counts_once_at_any_length() {
        for length in 0..70 {
            let values: Vec<f64> = (1..=length).map(f64::from).collect();
            assert_eq!(sum(&values), f64::from(length * (length + 1) / 2));
            let squares = length * (length + 1) * (2 * length + 1) / 6;
            assert_eq!(dot(&values, &values), f64::from(squares));
        }
    }

    #[test]
    fn wide_vectors_change_no_bit() {
        let values: Vec<f64> = (1..1000).map(|n| 1.0 / f64::from(n)).collect();
        let wide = vectorised(
            #[inline(always)]
            || sum(&values),
        );
        assert_eq!(wide.to_bits(), sum(&values).to_bits());
    }

    #[test]
    fn the_mean_of_nothing_is_undefined() {
        assert_eq!(mean(&[]), None);
        assert_eq!(mean(&[1.0, 2.0]), Some(1.5));
    }
}
