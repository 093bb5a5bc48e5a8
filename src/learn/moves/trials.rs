//! Moves that wait to be scored together, since a landscape may be a program that is slow to start.

use super::{Landscape, Starts};
use crate::learn::matrix::Matrix;

#[derive(Default)]
pub struct Trials {
    /// Whose move each is, by position among the starts.
    positions: Vec<usize>,
    /// Move after move.
    steps: Vec<f64>,
    people: Vec<u32>,
    moves: Matrix,
    heights: Vec<f64>,
}

impl Trials {
    #[inline]
    pub fn push(&mut self, position: usize, step: &[f64]) {
        self.positions.push(position);
        self.steps.extend(step.iter().copied());
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Scores the waiting moves and tells `visit` of each: whose it is, the move, and its height.
    pub fn score<L: Landscape>(
        &mut self,
        landscape: &mut L,
        starts: &Starts,
        visit: &mut impl FnMut(usize, &[f64], f64),
    ) -> Result<(), L::Error> {
        if self.positions.is_empty() {
            return Ok(());
        }
        let features = starts.values.rows();
        self.people.clear();
        self.people
            .extend(self.positions.iter().map(|at| starts.people[*at]));
        self.moves.reshape(features, self.positions.len());
        for feature in 0..features {
            let steps = self.steps.chunks_exact(features);
            for (cell, step) in self.moves.row_mut(feature).iter_mut().zip(steps) {
                *cell = step[feature];
            }
        }
        landscape.heights(&self.people, &self.moves, &mut self.heights)?;
        let steps = self.steps.chunks_exact(features);
        for ((at, step), height) in self.positions.iter().zip(steps).zip(&self.heights) {
            visit(*at, step, *height);
        }
        self.positions.clear();
        self.steps.clear();
        Ok(())
    }
}
