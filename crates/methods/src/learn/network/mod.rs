//! A ReLU network of any depth. Without hidden layers it is a linear or logistic model.

mod adam;
mod baselines;
mod batches;
mod convergence;
mod descent;
mod epochs;
mod logistic;
mod loss;
mod newton;
mod objective;
#[cfg(test)]
mod precision_tests;
mod scorer;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range};

use ndarray::{ArrayView2, ArrayViewMut2, s};
use rayon::prelude::*;

pub use convergence::fit_logistic;
pub use descent::{Epoch, Optimizer, fit};
pub use epochs::Epochs;
pub use objective::{FairnessTerm, Objective};
pub use scorer::NetworkScorer;

use super::FitError;
use super::dataset::{Inputs, Layout};
use effortlab_numeric::simd::{map_in_place, vectorised};
use effortlab_numeric::{matrix::Matrix, random::Random, real::Real, sum::sum};

/// People scored at a time: enough to fill vector loops, and few enough to stay in the cache.
pub const BLOCK: usize = 512;

/// Training holds four numbers per parameter, so this is about 3 GB.
const MAX_PARAMETERS: usize = 100_000_000;

/// Where a layer lies among the parameters: its weights, unit after unit, and then its biases.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Layer {
    inputs: usize,
    units: usize,
    start: usize,
}

impl Layer {
    fn weights(&self) -> Range<usize> {
        self.start..self.start + self.inputs * self.units
    }

    fn biases(&self) -> Range<usize> {
        self.weights().end..self.weights().end + self.units
    }

    fn view<'a, T>(&self, parameters: &'a [T]) -> ArrayView2<'a, T> {
        ArrayView2::from_shape((self.units, self.inputs), &parameters[self.weights()])
            .expect("the weights fill the layer")
    }

    fn view_mut<'a, T>(&self, parameters: &'a mut [T]) -> ArrayViewMut2<'a, T> {
        ArrayViewMut2::from_shape((self.units, self.inputs), &mut parameters[self.weights()])
            .expect("the weights fill the layer")
    }

    /// Starts each unit's sum at its bias.
    fn begin<T: Real>(&self, parameters: &[T], people: usize, sums: &mut Matrix<T>) {
        sums.reshape(self.units, people);
        vectorised(
            #[inline(always)]
            || {
                for (unit, bias) in parameters[self.biases()].iter().enumerate() {
                    sums.row_mut(unit).fill(*bias);
                }
            },
        );
    }

    fn add_bias_gradient<T: Real>(&self, deltas: &Matrix<T>, gradient: &mut [T]) {
        vectorised(
            #[inline(always)]
            || {
                for (unit, bias) in gradient[self.biases()].iter_mut().enumerate() {
                    *bias += T::of(sum(deltas.row(unit)));
                }
            },
        );
    }
}

/// The values that a block of people leaves in each layer, a row per unit and a column per person.
#[derive(Debug, Default)]
pub struct Activations<T = f64> {
    /// The first layer's pre-activations. A move only shifts these, so the inputs need not be read again.
    pub first_layer: Matrix<T>,
    /// The first layer's activations, then those of each later one; last, the output.
    layers: Vec<Matrix<T>>,
    /// Each layer's units that are not zero for everybody. The products leave out the others.
    active: Vec<Vec<usize>>,
    /// The derivative by the output, from which back-propagation starts.
    output_deltas: Vec<f64>,
    /// The derivative by the pre-activations of the layer that back-propagation has reached.
    deltas: Matrix<T>,
    scratch: Matrix<T>,
}

impl<T: Real> Activations<T> {
    /// The last layer's sum: a prediction, or a classifier's log-odds.
    pub fn output(&self) -> Cow<'_, [f64]> {
        T::doubles(self.layers.last().unwrap_or(&self.first_layer).row(0))
    }
}

/// A fitted model with one output, whose weights and sums are of type `T`.
#[derive(Clone, Debug, PartialEq)]
pub struct Network<T = f64> {
    layout: Layout,
    layers: Vec<Layer>,
    parameters: Vec<T>,
}

impl Network {
    /// A network in double precision whose parameters are all zero.
    pub fn new(layout: &Layout, hidden: &[usize]) -> Result<Self, FitError> {
        Self::zeros(layout, hidden)
    }
}

impl<T: Real> Network<T> {
    /// A network whose parameters are all zero.
    pub fn zeros(layout: &Layout, hidden: &[usize]) -> Result<Self, FitError> {
        let (mut layers, mut inputs, mut start) = (Vec::new(), layout.slots, 0usize);
        for &units in hidden.iter().chain(&[1]) {
            layers.push(Layer {
                inputs,
                units,
                start,
            });
            start = start.saturating_add(units.saturating_mul(inputs.saturating_add(1)));
            inputs = units;
        }
        if start > MAX_PARAMETERS {
            return Err(FitError::TooLarge {
                what: "parameters",
                found: start,
                limit: MAX_PARAMETERS,
            });
        }
        Ok(Self {
            layout: layout.clone(),
            layers,
            parameters: vec![T::zero(); start],
        })
    }

    /// Draws every weight and bias uniformly within `±1/√fan_in`.
    fn randomise(&mut self, random: &mut Random) {
        for (depth, layer) in self.layers.iter().enumerate() {
            let fan_in = if depth == 0 {
                self.layout.width()
            } else {
                layer.inputs
            };
            let bound = 1.0 / (fan_in.max(1) as f64).sqrt();
            for parameter in &mut self.parameters[layer.start..layer.biases().end] {
                *parameter = T::of(bound * (2.0 * random.uniform() - 1.0));
            }
        }
        clear_blanks(&self.layout, self.layers[0], &mut self.parameters);
    }

    /// Layer after layer, the weights and then the biases. For a linear model, a weight per slot and the intercept.
    pub fn parameters(&self) -> &[T] {
        &self.parameters
    }

    pub fn parameters_mut(&mut self) -> &mut [T] {
        &mut self.parameters
    }

    /// Makes every output `offset + factor` times what it was.
    pub fn rescale_output(&mut self, offset: f64, factor: f64) {
        let last = self.layers[self.layers.len() - 1];
        for parameter in &mut self.parameters[last.start..] {
            *parameter *= T::of(factor);
        }
        self.parameters[last.biases().start] += T::of(offset);
    }

    pub fn is_linear(&self) -> bool {
        self.layers.len() == 1
    }

    /// Everybody's output.
    pub fn outputs(&self, inputs: &Inputs) -> Vec<f64> {
        let blocks = inputs.blocks(BLOCK).into_par_iter();
        let outputs = blocks.map_init(Activations::default, |pass, people| {
            self.run(&inputs.take(&people), pass);
            pass.output().into_owned()
        });
        outputs.collect::<Vec<_>>().concat()
    }

    /// The forward pass for a block of people.
    pub fn run(&self, inputs: &Inputs, pass: &mut Activations<T>) {
        let first = self.layers[0];
        first.begin(&self.parameters, inputs.people(), &mut pass.first_layer);
        let weights = first.view(&self.parameters);
        pass.first_layer.add_product(
            weights.slice(s![.., ..self.layout.numbers]),
            &inputs.numbers.cast(),
        );
        let categories = self.layout.blanks.len();
        if categories > 0 {
            let units = self.parameters[first.weights()].chunks_exact(first.inputs);
            for (unit, weights) in units.enumerate() {
                let people = inputs.codes.chunks_exact(categories);
                for (total, codes) in pass.first_layer.row_mut(unit).iter_mut().zip(people) {
                    *total = codes
                        .iter()
                        .fold(*total, |sum, code| sum + weights[*code as usize]);
                }
            }
        }
        self.forward_from_first_layer(pass);
    }

    /// The forward pass from the first layer's pre-activations on.
    fn forward_from_first_layer(&self, pass: &mut Activations<T>) {
        if self.is_linear() {
            return pass.layers.clear();
        }
        let people = pass.first_layer.columns();
        pass.layers.resize_with(self.layers.len(), Matrix::default);
        pass.active.resize_with(self.layers.len(), Vec::new);
        let relu = |sum: T| if sum < T::NEGLIGIBLE { T::zero() } else { sum };
        pass.layers[0].copy_mapped(&pass.first_layer, relu);
        for (depth, layer) in self.layers.iter().enumerate() {
            let (before, after) = pass.layers.split_at_mut(depth);
            let sums = &mut after[0];
            if let Some(inputs) = before.last() {
                layer.begin(&self.parameters, people, sums);
                let rows = [None, Some(&pass.active[depth - 1][..])];
                sums.add_sparse_product(layer.view(&self.parameters), inputs, rows);
            }
            let active = &mut pass.active[depth];
            active.clear();
            if depth + 1 == self.layers.len() {
                return active.push(0);
            }
            for (unit, sums) in sums.rows_mut().enumerate() {
                if depth > 0 {
                    map_in_place(sums, relu);
                }
                active.extend(has_nonzero(sums).then_some(unit));
            }
        }
    }

    /// Back-propagates `pass.output_deltas` to the first layer's pre-activations, in `pass.deltas`,
    /// and adds the later layers' gradients to `gradient`.
    fn backward_to_first_layer(&self, pass: &mut Activations<T>, mut gradient: Option<&mut [T]>) {
        pass.deltas.reshape(1, pass.output_deltas.len());
        for (delta, given) in pass.deltas.row_mut(0).iter_mut().zip(&pass.output_deltas) {
            *delta = T::of(*given).flushed();
        }
        for (depth, layer) in self.layers.iter().enumerate().skip(1).rev() {
            let inputs = &pass.layers[depth - 1];
            let [below, own] = [depth - 1, depth].map(|depth| Some(&pass.active[depth][..]));
            if let Some(gradient) = &mut gradient {
                pass.deltas
                    .add_sparse_outer_to(inputs, layer.view_mut(gradient), [own, below]);
                layer.add_bias_gradient(&pass.deltas, gradient);
            }
            let (weights, deltas) = (layer.view(&self.parameters), &mut pass.scratch);
            deltas.reset(inputs.rows(), inputs.columns(), T::zero());
            deltas.add_sparse_product(weights.t(), &pass.deltas, [below, own]);
            vectorised(
                #[inline(always)]
                || {
                    for unit in 0..inputs.rows() {
                        for (delta, input) in deltas.row_mut(unit).iter_mut().zip(inputs.row(unit))
                        {
                            let slope = if *input > T::zero() {
                                T::one()
                            } else {
                                T::zero()
                            };
                            *delta = (*delta * slope).flushed();
                        }
                    }
                },
            );
            std::mem::swap(&mut pass.deltas, &mut pass.scratch);
        }
    }

    /// Adds the first layer's gradient, given the derivative by its pre-activations.
    fn add_first_layer_gradient(&self, inputs: &Inputs, deltas: &Matrix<T>, gradient: &mut [T]) {
        let first = self.layers[0];
        let numbers = first
            .view_mut(gradient)
            .slice_move(s![.., ..self.layout.numbers]);
        deltas.add_outer_to(&inputs.numbers.cast(), numbers);
        first.add_bias_gradient(deltas, gradient);
        let categories = self.layout.blanks.len();
        if categories > 0 {
            let units = gradient[first.weights()].chunks_exact_mut(first.inputs);
            for (unit, totals) in units.enumerate() {
                for (delta, codes) in deltas
                    .row(unit)
                    .iter()
                    .zip(inputs.codes.chunks_exact(categories))
                {
                    for code in codes {
                        totals[*code as usize] += *delta;
                    }
                }
            }
            clear_blanks(&self.layout, first, gradient);
        }
    }
}

fn has_nonzero<T: Real>(values: &[T]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            // Stopping only between chunks lets the comparisons be vectorised.
            for chunk in values.chunks(128) {
                if chunk
                    .iter()
                    .fold(false, |any, value| any | (*value != T::zero()))
                {
                    return true;
                }
            }
            false
        },
    )
}

fn clear_blanks<T: Real>(layout: &Layout, first: Layer, parameters: &mut [T]) {
    for unit in 0..first.units {
        layout.clear_blanks(&mut parameters[unit * first.inputs..]);
    }
}
