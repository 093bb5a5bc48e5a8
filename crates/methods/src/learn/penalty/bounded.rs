//! `penalty: bounded`.

use super::{GroupPenalty, GroupTotals, loss::Loss};

pub struct Bounded;

impl GroupPenalty for Bounded {
    #[inline(always)]
    fn transform(
        log_odds: &[f64],
        kernel: super::Kernel,
        values: &mut [f64],
        derivatives: &mut [f64],
    ) {
        Loss::transform(log_odds, kernel, values, derivatives);
    }

    fn gap_weights(group: &GroupTotals, _: f64, people: f64) -> (f64, f64) {
        (1.0 / group.size, 1.0 / people)
    }

    fn cost(gap: f64, groups: usize) -> (f64, f64) {
        Loss::cost(gap, groups)
    }
}
