//! A search for models that have no gradient: one feature at a time, and joint moves on a grid.

use itertools::Itertools;

use super::{ActionSet, Bounds, Norm, ScoreFn, StartPoints, candidates::Candidates};
use effortlab_numeric::matrix::Matrix;

/// Grid points on each side of no move.
const POINTS: i32 = 8;

/// The most joint moves for one person: three values for each of six features.
const MAX_JOINT_MOVES: usize = 729;

/// The best move found for each person, and its score.
struct Best {
    moves: Matrix,
    scores: Vec<f64>,
}

impl Best {
    fn consider(&mut self, at: usize, step: &[f64], score: f64) {
        if score > self.scores[at] {
            self.scores[at] = score;
            self.moves.set_column(at, step);
        }
    }
}

/// Coordinate search stalls at a rule that needs two features to change at once. So joint moves are
/// tried after it, and it goes on from any that is better.
pub fn search<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
) -> Result<Matrix, L::Error> {
    let bounds = &Bounds::new(action_set, starts);
    let mut best = Best {
        moves: Matrix::zeros(action_set.actions.len(), starts.len()),
        scores: starts.scores.clone(),
    };
    let mut people: Vec<usize> = (0..starts.len()).collect();
    ascend(
        action_set,
        score_fn,
        starts,
        bounds,
        people.clone(),
        &mut best,
    )?;
    people.retain(|at| !score_fn.is_enough(best.scores[*at]));
    let (stalled, mut candidates) = (best.scores.clone(), Candidates::default());
    let mut consider = |at: usize, step: &[f64], score: f64| best.consider(at, step, score);
    for &at in &people {
        for mut step in joint_moves(action_set, bounds, at) {
            shrink(action_set, &mut step, starts.budgets[at]);
            candidates.push(at, &step);
        }
        if candidates.len() >= score_fn.batch_size() {
            candidates.score(score_fn, starts, &mut consider)?;
        }
    }
    candidates.score(score_fn, starts, &mut consider)?;
    people.retain(|at| best.scores[*at] > stalled[*at]);
    ascend(action_set, score_fn, starts, bounds, people, &mut best)?;
    Ok(best.moves)
}

/// Moves of two or more features within one person's bounds: the finest full grid that is small
/// enough, or failing that the extremes of every pair of features and of all together.
fn joint_moves(action_set: &ActionSet, bounds: &Bounds, at: usize) -> Vec<Vec<f64>> {
    let features = action_set.actions.len();
    let axes = |points| {
        Vec::from_iter((0..features).map(|feature| grid(action_set, bounds, feature, at, points)))
    };
    let is_small = |axes: &Vec<Vec<f64>>| {
        axes.iter()
            .fold(1usize, |count, axis| count.saturating_mul(axis.len()))
            <= MAX_JOINT_MOVES
    };
    let mut moves: Vec<Vec<f64>> = match [POINTS, 4, 2, 1].into_iter().map(axes).find(is_small) {
        Some(axes) => axes.into_iter().multi_cartesian_product().collect(),
        None => {
            let mut moves = vec![
                bounds.high.column(at).collect(),
                bounds.low.column(at).collect(),
            ];
            for ((a, first), (b, second)) in axes(1).iter().enumerate().tuple_combinations() {
                for (x, y) in first[1..].iter().cartesian_product(&second[1..]) {
                    let mut step = vec![0.0; features];
                    (step[a], step[b]) = (*x, *y);
                    moves.push(step);
                }
            }
            moves
        }
    };
    moves.retain(|step| step.iter().filter(|change| **change != 0.0).count() > 1);
    moves
}

/// Each round tries every grid point of every feature and takes the best one, until none helps.
fn ascend<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
    bounds: &Bounds,
    mut improving: Vec<usize>,
    best: &mut Best,
) -> Result<(), L::Error> {
    let (features, mut candidates) = (action_set.actions.len(), Candidates::default());
    for _ in 0..2 * features {
        improving.retain(|at| !score_fn.is_enough(best.scores[*at]));
        let (points, before) = (best.moves.clone(), best.scores.clone());
        let mut keep_better = |at: usize, step: &[f64], score: f64| best.consider(at, step, score);
        for &at in &improving {
            let point: Vec<f64> = points.column(at).collect();
            for feature in 0..features {
                for change in grid(action_set, bounds, feature, at, POINTS)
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
        improving.retain(|at| best.scores[*at] > before[*at]);
    }
    Ok(())
}

/// The changes to try for one feature, smallest first so that a tie goes to the smaller move.
fn grid(
    action_set: &ActionSet,
    bounds: &Bounds,
    feature: usize,
    at: usize,
    points: i32,
) -> Vec<f64> {
    let mut changes = vec![0.0];
    for point in 1..=points {
        for limit in [bounds.high[(feature, at)], bounds.low[(feature, at)]] {
            let change =
                action_set.actions[feature].truncate(limit * f64::from(point) / f64::from(points));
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
    shrink(action_set, &mut step, action_set.norm.left(budget, change));
    step[feature] = change;
    step
}

/// Scales a move down to the budget. Under L∞ the bounds already hold each change within it.
fn shrink(action_set: &ActionSet, step: &mut [f64], budget: f64) {
    let size = action_set.norm.of(step.iter().copied());
    if action_set.norm != Norm::Linf && size > budget {
        for (change, action) in step.iter_mut().zip(&action_set.actions) {
            *change = action.truncate(*change * budget / size);
        }
    }
}
