//! The least move that gets somebody accepted.

use super::{ActionSet, Bounds, ScoreFn, Shape, StartPoints, exhaustive};
use effortlab_numeric::matrix::Matrix;

/// The budget starts at 1 and grows by this factor until it is enough.
const GROWTH: f64 = 8.0;

/// Whoever needs more than this has no recourse.
pub const LARGEST_BUDGET: f64 = 1e12;

/// Budgets below and above one person's least effort.
struct Bracket {
    infeasible: f64,
    feasible: Option<f64>,
    /// The move of that size.
    step: Vec<f64>,
    /// A budget beyond this buys nothing more.
    max_useful: f64,
}

impl Bracket {
    /// The next budget to try, until the bracket is narrow enough or no budget can help.
    fn next(&self, precision: f64) -> Option<f64> {
        match self.feasible {
            Some(feasible)
                if feasible - self.infeasible <= precision * feasible || feasible < 1e-12 =>
            {
                None
            }
            Some(feasible) => Some(0.5 * (self.infeasible + feasible)),
            None if self.infeasible >= self.max_useful => None,
            None => Some((GROWTH * self.infeasible).max(1.0).min(self.max_useful)),
        }
    }
}

impl ActionSet {
    /// Each person's least effort: 0 if they are accepted as they are, `None` if no move was found
    /// that gets them in. Also whether all are certainly the least. The moves fill `moves`. The budgets of `starts` play no part.
    pub fn least_efforts<L: ScoreFn>(
        &self,
        score_fn: &mut L,
        starts: &StartPoints,
        accepts: impl Fn(f64) -> bool,
        moves: &mut Matrix,
    ) -> Result<(Vec<Option<f64>>, bool), L::Error> {
        moves.reset(self.actions.len(), starts.len(), 0.0);
        let mut efforts: Vec<Option<f64>> = starts
            .scores
            .iter()
            .map(|score| accepts(*score).then_some(0.0))
            .collect();
        let positions: Vec<u32> = (0..starts.len() as u32)
            .filter(|at| efforts[*at as usize].is_none())
            .collect();
        let mut rejected = starts.take(&positions);
        rejected.budgets.fill(LARGEST_BUDGET);
        let is_linear = matches!(score_fn.shape(), Shape::Linear(_));
        let left = if is_linear {
            (0..rejected.len() as u32).collect()
        } else {
            exhaustive::try_all(self, score_fn, &rejected, |at, step, score| {
                let (least, effort) = (
                    &mut efforts[positions[at] as usize],
                    self.norm.of(step.iter().copied()),
                );
                if accepts(score) && least.is_none_or(|least| effort < least) {
                    *least = Some(effort);
                    moves.set_column(positions[at] as usize, step);
                }
            })?
        };
        // A search is too approximate, and too slow, to be worth narrowing to the last digit.
        let precision = if is_linear { 1e-13 } else { 1e-3 };
        let (brackets, exact) = self.bisect(score_fn, &rejected.take(&left), accepts, precision)?;
        for (at, bracket) in left.iter().zip(brackets) {
            let at = positions[*at as usize] as usize;
            efforts[at] = bracket.feasible;
            if bracket.feasible.is_some() {
                moves.set_column(at, &bracket.step);
            }
        }
        Ok((efforts, exact && (is_linear || left.is_empty())))
    }

    fn bisect<L: ScoreFn>(
        &self,
        score_fn: &mut L,
        starts: &StartPoints,
        accepts: impl Fn(f64) -> bool,
        precision: f64,
    ) -> Result<(Vec<Bracket>, bool), L::Error> {
        let bounds = Bounds::new(self, starts);
        let mut brackets: Vec<Bracket> = (0..starts.len())
            .map(|at| {
                let corner = bounds
                    .low
                    .column(at)
                    .zip(bounds.high.column(at))
                    .map(|(low, high)| high.max(-low));
                let max_useful = self.norm.of(corner).min(LARGEST_BUDGET);
                Bracket {
                    infeasible: 0.0,
                    feasible: None,
                    step: Vec::new(),
                    max_useful,
                }
            })
            .collect();
        let (mut moves, mut scores, mut exact) = (Matrix::default(), Vec::new(), true);
        loop {
            let open = (0..)
                .zip(&brackets)
                .filter_map(|(position, bracket)| Some((position, bracket.next(precision)?)));
            let (positions, budgets): (Vec<u32>, Vec<f64>) = open.unzip();
            if positions.is_empty() {
                return Ok((brackets, exact));
            }
            let trying = StartPoints {
                budgets,
                ..starts.take(&positions)
            };
            exact &= self.best_moves(score_fn, &trying, &mut moves)?;
            score_fn.scores(&trying.people, &moves, &mut scores)?;
            for (at, position) in positions.iter().enumerate() {
                let (bracket, budget) = (&mut brackets[*position as usize], trying.budgets[at]);
                let effort = self.norm.of(moves.column(at));
                // Whole steps may overshoot a budget by a rounding error, and then bring nothing new.
                if accepts(scores[at]) && bracket.feasible.is_none_or(|feasible| effort < feasible)
                {
                    bracket.feasible = Some(effort);
                    bracket.step.clear();
                    bracket.step.extend(moves.column(at));
                } else {
                    bracket.infeasible = budget;
                }
            }
        }
    }
}
