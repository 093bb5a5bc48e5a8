//! Adam (Kingma and Ba 2015), with weight decay added to the gradient.

use rayon::prelude::*;

use crate::numeric::simd::vectorised;

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// Parameters that one thread updates at a time.
const SHARE: usize = 1 << 16;

/// Zeros that are written, not lent by the system: the first write to a page that has only been read
/// interrupts every other thread.
pub fn zeros(length: usize) -> Vec<f64> {
    rayon::iter::repeat_n(0.0, length)
        .with_min_len(SHARE)
        .collect()
}

/// The running moments of the gradient.
pub struct Adam {
    rate: f64,
    weight_decay: f64,
    first: Vec<f64>,
    second: Vec<f64>,
    /// Each decay to the power of the number of steps.
    powers: (f64, f64),
}

impl Adam {
    pub fn new(parameters: usize, rate: f64, weight_decay: f64) -> Self {
        let (first, second) = (zeros(parameters), zeros(parameters));
        Self {
            rate,
            weight_decay,
            first,
            second,
            powers: (1.0, 1.0),
        }
    }

    /// Takes one step, and leaves the gradient at zero for the next batch.
    pub fn step(&mut self, parameters: &mut [f64], gradient: &mut [f64]) {
        self.powers = (
            flush(self.powers.0 * FIRST_DECAY),
            flush(self.powers.1 * SECOND_DECAY),
        );
        let correction = (1.0 - self.powers.1).sqrt();
        let step = Step {
            size: self.rate * correction / (1.0 - self.powers.0),
            floor: EPSILON * correction,
            weight_decay: self.weight_decay,
        };
        if parameters.len() <= SHARE {
            return step.apply(parameters, gradient, &mut self.first, &mut self.second);
        }
        let moments = self
            .first
            .par_chunks_mut(SHARE)
            .zip(self.second.par_chunks_mut(SHARE));
        (parameters
            .par_chunks_mut(SHARE)
            .zip(gradient.par_chunks_mut(SHARE)))
        .zip(moments)
        .for_each(|((parameters, gradient), (first, second))| {
            step.apply(parameters, gradient, first, second)
        });
    }

    /// Whether no squared gradient has overflowed, which would freeze its parameter unseen.
    pub fn is_finite(&self) -> bool {
        self.second.iter().all(|moment| moment.is_finite())
    }
}

/// One step's constants, with the bias corrections folded in.
struct Step {
    size: f64,
    floor: f64,
    weight_decay: f64,
}

impl Step {
    fn apply(
        &self,
        parameters: &mut [f64],
        gradient: &mut [f64],
        first: &mut [f64],
        second: &mut [f64],
    ) {
        let Self {
            size,
            floor,
            weight_decay,
        } = *self;
        vectorised(
            #[inline(always)]
            || {
                let moments = first.iter_mut().zip(second);
                for ((parameter, gradient), (first, second)) in
                    parameters.iter_mut().zip(gradient).zip(moments)
                {
                    let slope = parameter.mul_add(weight_decay, std::mem::take(gradient));
                    *first = flush(first.mul_add(FIRST_DECAY, (1.0 - FIRST_DECAY) * slope));
                    *second =
                        flush(second.mul_add(SECOND_DECAY, (1.0 - SECOND_DECAY) * slope * slope));
                    *parameter = flush(*parameter - size * *first / (second.sqrt() + floor));
                }
            },
        );
    }
}

/// The weights of a dead unit decay without end, and would reach the slow subnormal numbers.
#[inline(always)]
fn flush(value: f64) -> f64 {
    if value.abs() < 1e-100 { 0.0 } else { value }
}
