//! The two questions that measures and simulations ask of a model, and their answers.

use super::{ActionSet, ScoreFn, StartPoints};
use crate::numeric::matrix::Matrix;

#[derive(Clone, Copy)]
pub enum Query {
    BestMove { budget: f64 },
    LeastEffort,
}

/// What a search found for each person.
#[derive(Default)]
pub struct Solution {
    /// For [`Query::BestMove`]: the change under each action.
    pub moves: Vec<Vec<f64>>,
    /// For [`Query::LeastEffort`]: 0 for those already accepted, `None` for those without recourse.
    pub efforts: Vec<Option<f64>>,
    /// Whether a heuristic search was used for anybody, so that a better move may exist.
    pub approximate: bool,
}

impl Query {
    /// `accepts` is the decision rule on the scale of `score_fn`.
    pub fn solve<S: ScoreFn>(
        self,
        action_set: &ActionSet,
        score_fn: &mut S,
        mut starts: StartPoints,
        accepts: impl Fn(f64) -> bool,
    ) -> Result<Solution, S::Error> {
        let mut solution = Solution::default();
        let exact;
        match self {
            Self::BestMove { budget } => {
                starts.budgets.fill(budget);
                let mut moves = Matrix::default();
                exact = action_set.best_moves(score_fn, &starts, &mut moves)?;
                solution.moves =
                    Vec::from_iter((0..starts.len()).map(|at| moves.column(at).collect()));
            }
            Self::LeastEffort => {
                (solution.efforts, exact) = action_set.least_efforts(score_fn, &starts, accepts)?
            }
        }
        solution.approximate = !exact;
        Ok(solution)
    }
}

impl Solution {
    /// Adds the solution for the next block of people.
    #[must_use]
    pub fn chain(mut self, next: Self) -> Self {
        self.moves.extend(next.moves);
        self.efforts.extend(next.efforts);
        self.approximate |= next.approximate;
        self
    }
}

/// Everybody's counterfactual: their features and score after their best move.
pub struct Improvement {
    /// Never worse than before.
    pub scores: Vec<f64>,
    /// Every feature, coded, by `[feature][row]`.
    pub features: Vec<Vec<f64>>,
    /// If not, a better move may exist, and the scores are a lower bound.
    pub exact: bool,
}
