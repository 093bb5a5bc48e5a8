//! Adam (Kingma and Ba 2015), with weight decay added to the gradient.

use rayon::prelude::*;

use effortlab_numeric::{real::Real, simd::vectorised};

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// The weights of a dead unit decay without end, and would reach the slow subnormal numbers. Below this they are zero.
const LEAST: f64 = 1e-100;

/// Parameters that one thread updates at a time.
const SHARE: usize = 1 << 16;

/// Zeros that are written, not lent by the system: the first write to a page that has only been read
/// interrupts every other thread.
pub fn zeros<T: Real>(length: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::zero(), length)
        .with_min_len(SHARE)
        .collect()
}

/// The running moments of the gradient.
pub struct Adam<T> {
    pub rate: f64,
    weight_decay: f64,
    first: Vec<T>,
    second: Vec<T>,
    /// Each decay to the power of the number of steps.
    powers: (f64, f64),
}

impl<T: Real> Adam<T> {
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
    pub fn step(&mut self, parameters: &mut [T], gradient: &mut [T]) {
        self.powers = (
            (self.powers.0 * FIRST_DECAY).flushed_below(LEAST),
            (self.powers.1 * SECOND_DECAY).flushed_below(LEAST),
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
    fn apply<T: Real>(
        &self,
        parameters: &mut [T],
        gradient: &mut [T],
        first: &mut [T],
        second: &mut [T],
    ) {
        let [size, floor, weight_decay] = [self.size, self.floor, self.weight_decay].map(T::of);
        let [first_decay, second_decay] = [FIRST_DECAY, SECOND_DECAY].map(T::of);
        let [first_share, second_share] = [1.0 - FIRST_DECAY, 1.0 - SECOND_DECAY].map(T::of);
        let least = T::NEGLIGIBLE.max(T::of(LEAST));
        let least_square = (second_share * T::NEGLIGIBLE * T::NEGLIGIBLE).max(T::of(LEAST));
        vectorised(
            #[inline(always)]
            || {
                let moments = first.iter_mut().zip(second);
                for ((parameter, gradient), (first, second)) in
                    parameters.iter_mut().zip(gradient).zip(moments)
                {
                    let slope = parameter
                        .mul_add(weight_decay, std::mem::take(gradient))
                        .flushed();
                    *first = first
                        .mul_add(first_decay, first_share * slope)
                        .flushed_below(least);
                    *second = second
                        .mul_add(second_decay, second_share * slope * slope)
                        .flushed_below(least_square);
                    *parameter =
                        (*parameter - size * *first / (second.sqrt() + floor)).flushed_below(least);
                }
            },
        );
    }
}
