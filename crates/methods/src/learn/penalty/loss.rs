//! `penalty: loss`.

use super::GroupPenalty;
use effortlab_numeric::special::ln;

pub struct Loss;

impl GroupPenalty for Loss {
    #[inline(always)]
    fn transform(log_odds: &[f64], _: super::Kernel, values: &mut [f64], derivatives: &mut [f64]) {
        for ((log_odds, value), derivative) in log_odds.iter().zip(values).zip(derivatives) {
            *derivative = *value - 1.0;
            // Below −40 the logarithm of the score is the log-odds, and the score may have underflowed.
            let logarithm = ln(*value);
            *value = -if *log_odds < -40.0 {
                *log_odds
            } else {
                logarithm
            };
        }
    }

    fn cost(gap: f64, _: usize) -> (f64, f64) {
        (gap.abs(), if gap == 0.0 { 0.0 } else { gap.signum() })
    }
}
