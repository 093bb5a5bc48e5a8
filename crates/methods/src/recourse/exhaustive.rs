//! Trying every whole-step move.

use std::ops::ControlFlow;

use super::candidates::Candidates;
use super::{ActionSet, Bounds, Norm, ScoreFn, StartPoints, action::STEP_TOLERANCE};

/// The most moves that are tried for one person, staying put included.
pub const MAX_MOVES: usize = 4096;

/// Scores every move of everybody who has few enough, and returns the positions of the others.
pub fn try_all<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
    mut visit: impl FnMut(usize, &[f64], f64),
) -> Result<Vec<u32>, L::Error> {
    let step_costs: Option<Vec<f64>> = action_set
        .actions
        .iter()
        .map(|action| action.step_cost())
        .collect();
    let Some(step_costs) = step_costs else {
        return Ok((0..starts.len() as u32).collect());
    };
    let bounds = Bounds::new(action_set, starts);
    let mut step = vec![0.0; step_costs.len()];
    let mut grid = StepGrid {
        norm: action_set.norm,
        spans: vec![(0.0, 0.0); step_costs.len()],
        step_costs,
    };
    let (mut candidates, mut left) = (Candidates::default(), Vec::new());
    for (at, &budget) in starts.budgets.iter().enumerate() {
        for (feature, (span, step_cost)) in grid.spans.iter_mut().zip(&grid.step_costs).enumerate()
        {
            let steps = |limit: f64| whole(limit.abs() / step_cost + 0.5);
            *span = (
                steps(bounds.low[(feature, at)]),
                steps(bounds.high[(feature, at)]),
            );
        }
        if !grid.is_small(budget, &mut step) {
            left.push(at as u32);
            continue;
        }
        let _ = grid.walk(0, budget, &mut step, &mut |step| {
            if step.iter().any(|change| *change != 0.0) {
                candidates.push(at, step);
            }
            ControlFlow::Continue(())
        });
        if candidates.len() >= score_fn.batch_size() {
            candidates.score(score_fn, starts, &mut visit)?;
        }
    }
    candidates.score(score_fn, starts, &mut visit)?;
    Ok(left)
}

/// Rounds a count down, and stops where it is too large anyway.
fn whole(count: f64) -> f64 {
    f64::from(count.min(MAX_MOVES as f64) as i32)
}

/// One person's whole-step moves.
struct StepGrid {
    norm: Norm,
    step_costs: Vec<f64>,
    /// How many steps each feature may go down and up.
    spans: Vec<(f64, f64)>,
}

impl StepGrid {
    fn is_small(&self, budget: f64, step: &mut [f64]) -> bool {
        let in_box: f64 = self
            .spans
            .iter()
            .map(|(down, up)| down + up + 1.0)
            .product();
        if in_box <= MAX_MOVES as f64 || self.norm == Norm::Linf {
            return in_box <= MAX_MOVES as f64;
        }
        let mut count = 0;
        let mut counter = |_: &[f64]| {
            count += 1;
            if count > MAX_MOVES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        self.walk(0, budget, step, &mut counter).is_continue()
    }

    /// Visits every way to spend at most `budget` on the features from `feature` on.
    fn walk(
        &self,
        feature: usize,
        budget: f64,
        step: &mut [f64],
        visit: &mut impl FnMut(&[f64]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Some((&step_cost, &(down, up))) =
            self.step_costs.get(feature).zip(self.spans.get(feature))
        else {
            return visit(step);
        };
        let affordable = whole(budget / step_cost + STEP_TOLERANCE);
        for count in -(down.min(affordable) as i32)..=up.min(affordable) as i32 {
            step[feature] = f64::from(count) * step_cost;
            self.walk(
                feature + 1,
                self.norm.left(budget, step[feature]),
                step,
                visit,
            )?;
        }
        ControlFlow::Continue(())
    }
}
