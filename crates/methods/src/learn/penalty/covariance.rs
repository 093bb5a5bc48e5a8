//! `penalty: covariance`.

use super::{GroupPenalty, GroupTotals};

pub struct Covariance;

impl GroupPenalty for Covariance {
    fn gap_weights(group: &GroupTotals, rejected: f64, _: f64) -> (f64, f64) {
        (1.0 / rejected, group.rejected / rejected / rejected)
    }

    fn cost(gap: f64, groups: usize) -> (f64, f64) {
        match groups {
            // Two groups have one indicator between them, and their covariances differ only in sign.
            2 => (0.5 * gap * gap, gap),
            _ => (gap * gap, 2.0 * gap),
        }
    }
}
