//! Student's t-test on paired differences, its equivalence form, and Holm's correction.

use super::settings::Relation;
use effortlab_numeric::{student, sum};

/// The differences of two or more pairs.
pub(super) struct Differences {
    pub mean: f64,
    /// The standard error of the mean; 0 if the differences are equal but for binary rounding.
    error: f64,
    df: f64,
    /// Any one of the pairs, which stands for all if their differences are equal.
    first: (f64, f64),
}

impl Differences {
    /// From each pair's value and target; `None` with fewer than two pairs.
    pub fn new(pairs: &[(f64, f64)]) -> Option<Self> {
        let &[first, _, ..] = pairs else {
            return None;
        };
        let differences = Vec::from_iter(pairs.iter().map(|(found, target)| found - target));
        let (mean, count) = (sum::mean(&differences)?, pairs.len() as f64);
        // In units of the largest number, the squares neither overflow nor vanish.
        let sizes = pairs
            .iter()
            .map(|(found, target)| found.abs().max(target.abs()));
        let unit = sizes.fold(f64::MIN_POSITIVE, f64::max);
        let deviations = differences.iter().map(|one| (one - mean) / unit);
        let spread = (deviations.map(|one| one * one).sum::<f64>() / (count - 1.0)).sqrt();
        let is_constant = spread <= 16.0 * f64::EPSILON;
        Some(Self {
            mean,
            error: if is_constant {
                0.0
            } else {
                spread * unit / count.sqrt()
            },
            df: count - 1.0,
            first,
        })
    }

    /// The one-sided p-value of `relation`; for `near`, the larger of the two against `±within` (TOST).
    pub fn p_value(&self, relation: Relation, within: f64) -> f64 {
        if self.error == 0.0 {
            return f64::from(!relation.holds(self.first.0, self.first.1, within));
        }
        let below = |bound: f64| student::cdf((self.mean - bound) / self.error, self.df);
        let above = |bound: f64| student::cdf((bound - self.mean) / self.error, self.df);
        match relation {
            Relation::Below | Relation::AtMost => below(0.0),
            Relation::Above | Relation::AtLeast => above(0.0),
            Relation::Near => below(within).max(above(-within)),
        }
    }

    /// The two-sided `1 − alpha` confidence interval of the mean.
    pub fn interval(&self, alpha: f64) -> (f64, f64) {
        let margin = -student::quantile(alpha / 2.0, self.df) * self.error;
        (self.mean - margin, self.mean + margin)
    }
}

/// Holm's step-down adjustment of a family of p-values, in the order given.
pub(super) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&left, &right| p_values[left].total_cmp(&p_values[right]));
    let (mut adjusted, mut largest) = (vec![0.0; p_values.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        largest = largest.max((p_values.len() - rank) as f64 * p_values[index]);
        adjusted[index] = largest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use effortlab_numeric::random::Random;

    /// Five pairs that share a seed's luck, and whose differences are normal around `effect`.
    fn draw(random: &mut Random, effect: f64) -> Differences {
        let pairs = [(); 5].map(|()| {
            let luck = 10.0 * random.normal();
            (luck + effect + random.normal(), luck)
        });
        Differences::new(&pairs).unwrap()
    }

    /// The share of trials in which `happens` does, which must be within four standard errors of `expected`.
    #[track_caller]
    fn assert_rate(expected: f64, mut happens: impl FnMut(&mut Random) -> bool) {
        const TRIALS: usize = 10_000;
        let mut random = Random::stream(1, 0);
        let rate = (0..TRIALS).filter(|_| happens(&mut random)).count() as f64 / TRIALS as f64;
        let error = (expected * (1.0 - expected) / TRIALS as f64).sqrt();
        assert!((rate - expected).abs() < 4.0 * error, "{rate}");
    }

    #[test]
    fn the_false_positive_rate_is_alpha() {
        for relation in [Relation::Below, Relation::AtLeast] {
            assert_rate(0.05, |random| {
                draw(random, 0.0).p_value(relation, 0.0) < 0.05
            });
        }
        // The null hypothesis of equivalence is that the effect lies on the margin, or beyond.
        for effect in [-4.0, 4.0] {
            assert_rate(0.05, |random| {
                draw(random, effect).p_value(Relation::Near, 4.0) < 0.05
            });
        }
    }

    #[test]
    fn holm_keeps_the_chance_of_any_false_positive_at_alpha() {
        let family =
            |random: &mut Random| [(); 4].map(|()| draw(random, 0.0).p_value(Relation::Below, 0.0));
        let any = |p_values: &[f64]| p_values.iter().any(|&p| p < 0.05);
        let chance_of_any = |each: f64| 1.0 - (1.0 - each).powi(4);
        assert_rate(chance_of_any(0.05), |random| any(&family(random)));
        assert_rate(chance_of_any(0.05 / 4.0), |random| {
            any(&holm(&family(random)))
        });
    }

    #[test]
    fn equal_differences_give_zero_or_one_whatever_their_rounding() {
        let p = |pairs: &[(f64, f64)], relation| {
            Differences::new(pairs).unwrap().p_value(relation, 0.1)
        };
        let shifted = [(0.3, 0.2), (0.8, 0.7), (0.4, 0.3)];
        let relations = [
            Relation::Above,
            Relation::Below,
            Relation::AtMost,
            Relation::Near,
        ];
        assert_eq!(relations.map(|one| p(&shifted, one)), [0.0, 1.0, 1.0, 0.0]);
        let equal = [(0.1 + 0.2, 0.3), (0.1 + 0.2, 0.3)];
        assert_eq!(relations.map(|one| p(&equal, one)), [1.0, 1.0, 0.0, 0.0]);
        let scaled = |unit: f64| p(&[(unit, 0.0), (3.0 * unit, 0.0)], Relation::Above);
        assert!(
            [1e-200, 1e200]
                .iter()
                .all(|&unit| (scaled(unit) - scaled(1.0)).abs() < 1e-12)
        );
    }
}
