//! A network's output as a score function for the best-move search.

use std::convert::Infallible;

use super::{Activations, BLOCK, Network};
use crate::recourse::{ScoreFn, Shape};
use effortlab_numeric::{matrix::Matrix, real::Real};

/// The parameters after the first layer from which a pass costs far more than gathering people for it.
const COSTLY: usize = 1 << 15;

/// The output of a network around some people. A move shifts the first layer's sums, so a candidate
/// costs nothing for the inputs that stay put, however many they are.
pub struct NetworkScorer<'a, T> {
    network: &'a Network<T>,
    first_layer: &'a Matrix<T>,
    /// What one unit of budget, spent on each feature, adds to each first-layer unit.
    shifts: Matrix<T>,
    /// Its first row, which is the whole gradient of a linear model.
    linear: Vec<f64>,
    pass: &'a mut Activations<T>,
    /// The people last visited and their sums, since gradient ascent visits the same ones at every step.
    last: (Vec<u32>, Matrix<T>),
}

impl<'a, T: Real> NetworkScorer<'a, T> {
    /// `first_layer` holds the people's first-layer sums. A unit of budget changes the numeric inputs
    /// `slots` by `sizes`.
    pub fn new(
        network: &'a Network<T>,
        first_layer: &'a Matrix<T>,
        slots: &[usize],
        sizes: &[f64],
        pass: &'a mut Activations<T>,
    ) -> Self {
        let first = network.layers[0];
        let shifts = Matrix::from_fn(first.units, slots.len(), |unit, feature| {
            network.parameters[unit * first.inputs + slots[feature]] * T::of(sizes[feature])
        });
        Self {
            network,
            first_layer,
            linear: T::doubles(shifts.row(0)).into_owned(),
            shifts,
            pass,
            last: Default::default(),
        }
    }

    /// Room for some people's first-layer sums, to be filled before [`Self::shift`].
    pub(super) fn first_layer(&mut self, people: usize) -> &mut Matrix<T> {
        self.pass
            .first_layer
            .reshape(self.first_layer.rows(), people);
        &mut self.pass.first_layer
    }

    /// Applies a move to each person, and runs the rest of the network.
    pub(super) fn shift(&mut self, moves: &Matrix) {
        self.pass
            .first_layer
            .add_product(self.shifts.view(), &moves.cast());
        self.network.forward_from_first_layer(self.pass);
    }
}

impl<T: Real> ScoreFn for NetworkScorer<'_, T> {
    type Error = Infallible;

    fn shape(&self) -> Shape<'_> {
        match self.network.is_linear() {
            true => Shape::Linear(&self.linear),
            false => Shape::Differentiable,
        }
    }

    fn batch_size(&self) -> usize {
        BLOCK
    }

    fn is_costly(&self) -> bool {
        self.network.parameters.len() - self.network.layers[0].biases().end >= COSTLY
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        let (known, sums) = &mut self.last;
        if known.is_empty() || known != people {
            people.clone_into(known);
            sums.gather(self.first_layer, people);
        }
        self.pass.first_layer.copy_mapped(sums, |sum| sum);
        self.shift(moves);
        scores.clear();
        scores.extend_from_slice(&self.pass.output());
        Ok(())
    }

    fn add_gradient(&mut self, gradient: &mut Matrix) {
        let pass = &mut *self.pass;
        pass.output_deltas.clear();
        pass.output_deltas.resize(gradient.columns(), 1.0);
        self.network.backward_to_first_layer(pass, None);
        pass.scratch.copy_mapped(gradient, T::of);
        pass.scratch
            .add_product(self.shifts.view().t(), &pass.deltas);
        gradient.copy_mapped(&pass.scratch, T::double);
    }
}
