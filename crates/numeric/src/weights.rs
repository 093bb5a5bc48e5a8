//! Row weights: frequency weights (counts) and sampling weights.
//!
//! Under [`Weights::Equal`] every method gives the bits of the plain unweighted formula, so callers need no second path.

use std::borrow::Cow;

use super::sum::{dot, sum};

/// Sampling weights are tried as multiples of a unit that is at most this many times under the least of them.
const MAX_DENOMINATOR: f64 = 100_000.0;

/// The relative error of a ratio of two numbers that were saved with 15 digits.
const ROUNDING: f64 = 2e-14;

/// How much each of some rows counts. Every value is finite and above 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Weights {
    /// Each row is one person.
    #[default]
    Equal,
    /// Each row is this whole number of identical people.
    Counts(Vec<f64>),
    /// Each row is one sampled person. Only the ratios of these matter.
    Sampling(Vec<f64>),
}

impl Weights {
    /// Sampling weights in a form that does not depend on their scale: the smallest whole numbers with their
    /// ratios if there are any, so that equal sums tie exactly; otherwise shares of the largest.
    pub fn sampling(values: &[f64]) -> Self {
        Self::Sampling(whole_multiples(values).unwrap_or_else(|| {
            let most = values.iter().copied().fold(0.0, f64::max);
            values.iter().map(|value| value / most).collect()
        }))
    }

    /// One for each row, unless the rows are unweighted.
    #[inline]
    pub fn values(&self) -> Option<&[f64]> {
        match self {
            Self::Equal => None,
            Self::Counts(values) | Self::Sampling(values) => Some(values),
        }
    }

    /// One row's weight.
    #[inline]
    pub fn of(&self, row: usize) -> f64 {
        self.values().map_or(1.0, |values| values[row])
    }

    /// The total weight of all `rows` rows.
    pub fn total(&self, rows: usize) -> f64 {
        self.values().map_or(rows as f64, sum)
    }

    /// The sample size `n` of all `rows` rows: people for counts, and otherwise rows.
    pub fn size(&self, rows: usize) -> usize {
        match self {
            Self::Counts(counts) => sum(counts) as usize,
            _ => rows,
        }
    }

    /// What one row adds to the sample size.
    #[inline]
    pub fn size_of(&self, row: usize) -> usize {
        match self {
            Self::Counts(counts) => counts[row] as usize,
            _ => 1,
        }
    }

    /// The weighted sum of a value for each row.
    pub fn sum(&self, values: &[f64]) -> f64 {
        (self.values()).map_or_else(|| sum(values), |weights| dot(values, weights))
    }

    /// The weighted mean of a value for each row, or `None` if there are no rows.
    pub fn mean(&self, values: &[f64]) -> Option<f64> {
        (!values.is_empty()).then(|| self.sum(values) / self.total(values.len()))
    }

    /// Each row's value times its weight.
    pub fn times<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        match self.values() {
            Some(weights) => values.iter().zip(weights).map(|(a, b)| a * b).collect(),
            None => values.into(),
        }
    }

    /// The weights of the given rows, which may repeat.
    pub fn take(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        self.map(|values| rows.into_iter().map(|row| values[row]).collect())
    }

    /// The weights of the rows whose value is not NaN.
    pub fn where_known(&self, values: &[f64]) -> Self {
        self.take((0..values.len()).filter(|row| !values[*row].is_nan()))
    }

    /// The weights of each of `count` groups, given each row's group.
    pub fn by_group(&self, groups: &[u32], count: usize) -> Vec<Self> {
        let mut parts = vec![Vec::new(); count];
        for (weight, group) in self.values().unwrap_or_default().iter().zip(groups) {
            parts[*group as usize].push(*weight);
        }
        parts.into_iter().map(|part| self.map(|_| part)).collect()
    }

    /// Sampling weights in the same ratios, with a mean of 1.
    pub fn with_mean_one(&self) -> Self {
        self.values().map_or(Self::Equal, |values| {
            let mean = sum(values) / values.len() as f64;
            Self::Sampling(values.iter().map(|value| value / mean).collect())
        })
    }

    /// Rounded to a grid on which their total has `bits` bits. Up to 52, every sum of them is then exact, so
    /// that it does not depend on the order of its terms. Whole numbers with a total under `2^bits` stay as they are.
    pub fn on_grid(&self, bits: i32) -> Self {
        self.map(|values| {
            let step = libm::ldexp(1.0, libm::frexp(sum(values)).1 - bits);
            let rounded = |value: &f64| (value / step).round().max(1.0) * step;
            values.iter().map(rounded).collect()
        })
    }

    fn map(&self, change: impl FnOnce(&[f64]) -> Vec<f64>) -> Self {
        match self {
            Self::Equal => Self::Equal,
            Self::Counts(values) => Self::Counts(change(values)),
            Self::Sampling(values) => Self::Sampling(change(values)),
        }
    }
}

/// The values in their largest common unit, if they have one.
fn whole_multiples(values: &[f64]) -> Option<Vec<f64>> {
    let least = values.iter().copied().reduce(f64::min)?;
    let is_whole = |number: f64| (number - number.round()).abs() <= ROUNDING * number;
    let mut denominator = 1.0_f64;
    for value in values {
        denominator = (1_u32..)
            .map(|factor| denominator * f64::from(factor))
            .take_while(|candidate| *candidate <= MAX_DENOMINATOR)
            .find(|candidate| is_whole(value / least * candidate))?;
    }
    let multiple = |value: &f64| (value / least * denominator).round();
    Some(values.iter().map(multiple).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn weights_with_a_common_unit_are_the_same_at_any_scale() {
        let whole = [6.0, 10.0, 15.0, 1207.0];
        for scale in [1.0, 0.1, 1.0 / 3.0, 7e-300, 1e300] {
            let scaled = whole.map(|weight| weight * scale);
            assert_eq!(Weights::sampling(&scaled), Weights::Sampling(whole.into()));
        }
        let root = 2f64.sqrt();
        let expected = Weights::Sampling(vec![root / 2.0, 1.0]);
        assert_eq!(Weights::sampling(&[root, 2.0]), expected);
    }

    #[test]
    fn sums_on_the_grid_are_the_same_in_any_order() {
        let random = &mut Random::stream(0, 0);
        let raw = Vec::from_iter((0..1000).map(|_| libm::exp(3.0 * random.normal())));
        let weights = Weights::sampling(&raw);
        let rounded = weights.on_grid(52);
        let values = rounded.values().unwrap();
        assert_eq!(values.iter().sum::<f64>(), sum(values));
        assert_eq!(values.iter().rev().sum::<f64>(), sum(values));
        let error = |row| (rounded.of(row) - weights.of(row)).abs() / sum(values);
        assert!((0..1000).all(|row| error(row) <= f64::EPSILON));
        let counts = Weights::Counts(vec![1.0, 3.0, 1e14]);
        assert_eq!(counts.on_grid(48), counts);
    }
}
