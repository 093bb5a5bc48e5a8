//! `penalty: kde`: the Huber loss of the gaps in a smoothed acceptance rate.

use super::GroupPenalty;
use effortlab_numeric::normal;

pub struct Kde;

impl GroupPenalty for Kde {
    #[inline(always)]
    fn transform(_: &[f64], kernel: super::Kernel, values: &mut [f64], derivatives: &mut [f64]) {
        let sharpness = 1.0 / kernel.bandwidth;
        for (value, derivative) in values.iter_mut().zip(derivatives) {
            let (share, density) = normal::cdf_and_pdf((*value - kernel.threshold) * sharpness);
            *value = share;
            *derivative *= density * sharpness;
        }
    }

    fn cost(gap: f64, _: usize) -> (f64, f64) {
        match gap.abs() <= 0.5 {
            true => (0.5 * gap * gap, gap),
            false => (0.5 * (gap.abs() - 0.25), 0.5 * gap.signum()),
        }
    }
}
