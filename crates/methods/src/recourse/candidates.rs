//! Candidate moves, scored in batches, since the score function may be a program that is slow to start.

use super::{ScoreFn, StartPoints};
use effortlab_numeric::matrix::Matrix;

#[derive(Default)]
pub struct Candidates {
    /// Whose move each is, by position among the starts.
    positions: Vec<usize>,
    /// Move after move.
    steps: Vec<f64>,
    people: Vec<u32>,
    moves: Matrix,
    scores: Vec<f64>,
}

impl Candidates {
    #[inline]
    pub fn push(&mut self, position: usize, step: &[f64]) {
        self.positions.push(position);
        self.steps.extend(step.iter().copied());
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Scores the waiting moves and tells `visit` of each: whose it is, the move, and its score.
    pub fn score<L: ScoreFn>(
        &mut self,
        score_fn: &mut L,
        starts: &StartPoints,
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
        score_fn.scores(&self.people, &self.moves, &mut self.scores)?;
        let steps = self.steps.chunks_exact(features);
        for ((at, step), score) in self.positions.iter().zip(steps).zip(&self.scores) {
            visit(*at, step, *score);
        }
        self.positions.clear();
        self.steps.clear();
        Ok(())
    }
}
