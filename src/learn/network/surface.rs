//! A network's output as a landscape for the best-move search.

use std::convert::Infallible;

use super::{BLOCK, Network, Pass};
use crate::learn::{
    matrix::Matrix,
    moves::{Landscape, Terrain},
};

/// The output of a network around some people. A move shifts the first layer's sums, so a trial
/// costs nothing for the inputs that stay put, however many they are.
pub struct Surface<'a> {
    network: &'a Network,
    entry: &'a Matrix,
    /// What one unit of budget, spent on each feature, adds to each first-layer unit.
    shifts: Matrix,
    pass: &'a mut Pass,
    /// The people last visited and their sums, since gradient ascent visits the same ones at every step.
    last: (Vec<u32>, Matrix),
}

impl<'a> Surface<'a> {
    /// `entry` holds the people's first-layer sums. A unit of budget changes the numeric inputs
    /// `slots` by `sizes`.
    pub fn new(
        network: &'a Network,
        entry: &'a Matrix,
        slots: &[usize],
        sizes: &[f64],
        pass: &'a mut Pass,
    ) -> Self {
        let first = network.layers[0];
        let shifts = Matrix::from_fn(first.units, slots.len(), |unit, feature| {
            network.parameters[unit * first.inputs + slots[feature]] * sizes[feature]
        });
        Self {
            network,
            entry,
            shifts,
            pass,
            last: Default::default(),
        }
    }

    /// Room for some people's first-layer sums, to be filled before [`Self::shift`].
    pub(super) fn entry(&mut self, people: usize) -> &mut Matrix {
        self.pass.entry.reshape(self.entry.rows(), people);
        &mut self.pass.entry
    }

    /// Applies a move to each person, and runs the rest of the network.
    pub(super) fn shift(&mut self, moves: &Matrix) {
        self.pass.entry.add_product(self.shifts.view(), moves);
        self.network.run_from_entry(self.pass);
    }
}

impl Landscape for Surface<'_> {
    type Error = Infallible;

    fn terrain(&self) -> Terrain<'_> {
        match self.network.is_linear() {
            true => Terrain::Plane(self.shifts.row(0)),
            false => Terrain::Smooth,
        }
    }

    fn appetite(&self) -> usize {
        BLOCK
    }

    fn heights(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        heights: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        let (known, sums) = &mut self.last;
        if known.is_empty() || known != people {
            people.clone_into(known);
            sums.gather(self.entry, people);
        }
        self.pass.entry.copy_mapped(sums, |sum| sum);
        self.shift(moves);
        heights.clear();
        heights.extend_from_slice(self.pass.output());
        Ok(())
    }

    fn add_slopes(&mut self, slopes: &mut Matrix) {
        self.pass.slopes.reset(1, slopes.columns(), 1.0);
        self.network.return_to_entry(self.pass, None);
        slopes.add_product(self.shifts.view().t(), &self.pass.slopes);
    }
}
