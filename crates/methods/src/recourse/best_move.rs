//! Picks the method that finds each person's best move.

use super::{ActionSet, ScoreFn, Shape, StartPoints};
use super::{coordinate_search, exhaustive, gradient_ascent, linear};
use effortlab_numeric::matrix::Matrix;

impl ActionSet {
    /// Makes each column of `moves` that person's best move, and says whether all are certainly the best.
    /// No move lowers a score.
    pub fn best_moves<L: ScoreFn>(
        &self,
        score_fn: &mut L,
        starts: &StartPoints,
        moves: &mut Matrix,
    ) -> Result<bool, L::Error> {
        moves.reshape(self.actions.len(), starts.len());
        let differentiable = match score_fn.shape() {
            Shape::Linear(gradient) => {
                return Ok(linear::best_moves(self, gradient, starts, moves));
            }
            Shape::Differentiable => true,
            Shape::BlackBox => false,
        };
        moves.reset(self.actions.len(), starts.len(), 0.0);
        let mut best = starts.scores.clone();
        let left = exhaustive::try_all(self, score_fn, starts, |at, step, score| {
            // Of equally good moves, the smallest.
            let smaller = || self.norm.of(step.iter().copied()) < self.norm.of(moves.column(at));
            if score > best[at] || (score == best[at] && smaller()) {
                best[at] = score;
                moves.set_column(at, step);
            }
        })?;
        if left.is_empty() {
            return Ok(true);
        }
        let starts = starts.take(&left);
        let found = match differentiable {
            true => gradient_ascent::search(self, score_fn, &starts)?,
            false => coordinate_search::search(self, score_fn, &starts)?,
        };
        moves.scatter(&found, &left);
        Ok(false)
    }
}
