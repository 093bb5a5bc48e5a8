//! Coordinate search on a grid, for models that have no gradient.

use super::{ActionSet, Bounds, Norm, ScoreFn, StartPoints, candidates::Candidates};
use crate::numeric::matrix::Matrix;

/// Grid points on each side of no move.
const POINTS: i32 = 8;

/// Each round tries every grid point of every feature and takes the best one, until none helps.
pub fn search<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
    bounds: &Bounds,
) -> Result<Matrix, L::Error> {
    let features = action_set.actions.len();
    let (mut best, mut scores) = (Matrix::zeros(features, starts.len()), starts.scores.clone());
    let mut improving: Vec<usize> = (0..starts.len()).collect();
    let mut candidates = Candidates::default();
    for _ in 0..2 * features {
        let (points, before) = (best.clone(), scores.clone());
        let mut keep_better = |at: usize, step: &[f64], score: f64| {
            if score > scores[at] {
                scores[at] = score;
                best.set_column(at, step);
            }
        };
        for &at in &improving {
            let point: Vec<f64> = points.column(at).collect();
            for feature in 0..features {
                for change in grid(action_set, bounds, feature, at)
                    .into_iter()
                    .filter(|change| *change != point[feature])
                {
                    candidates.push(
                        at,
                        &with_change(action_set, &point, feature, change, starts.budgets[at]),
                    );
                }
            }
            if candidates.len() >= score_fn.batch_size() {
                candidates.score(score_fn, starts, &mut keep_better)?;
            }
        }
        candidates.score(score_fn, starts, &mut keep_better)?;
        improving.retain(|at| scores[*at] > before[*at]);
    }
    Ok(best)
}

/// The changes to try for one feature, smallest first so that a tie goes to the smaller move.
fn grid(action_set: &ActionSet, bounds: &Bounds, feature: usize, at: usize) -> Vec<f64> {
    let mut changes = vec![0.0];
    for point in 1..=POINTS {
        for limit in [bounds.high[(feature, at)], bounds.low[(feature, at)]] {
            let change =
                action_set.actions[feature].truncate(limit * f64::from(point) / f64::from(POINTS));
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
    }
    changes
}

/// `point` with one feature's change replaced, and the others shrunk as far as the budget needs.
fn with_change(
    action_set: &ActionSet,
    point: &[f64],
    feature: usize,
    change: f64,
    budget: f64,
) -> Vec<f64> {
    let mut step = point.to_vec();
    step[feature] = 0.0;
    let (others, left) = (
        action_set.norm.of(step.iter().copied()),
        action_set.norm.left(budget, change),
    );
    if action_set.norm != Norm::Linf && others > left {
        for (other, action) in step.iter_mut().zip(&action_set.actions) {
            *other = action.truncate(*other * left / others);
        }
    }
    step[feature] = change;
    step
}
