//! Coordinate search on a grid, for models that have no slopes.

use super::{Freedom, Landscape, Norm, Rooms, Starts, trials::Trials};
use crate::learn::matrix::Matrix;

/// Grid points on each side of no move.
const POINTS: i32 = 8;

/// Each round tries every grid point of every feature and takes the best one, until none helps.
pub fn climb<L: Landscape>(
    freedom: &Freedom,
    landscape: &mut L,
    starts: &Starts,
    rooms: &Rooms,
) -> Result<Matrix, L::Error> {
    let features = freedom.movables.len();
    let (mut best, mut heights) = (
        Matrix::zeros(features, starts.len()),
        starts.heights.clone(),
    );
    let mut climbing: Vec<usize> = (0..starts.len()).collect();
    let mut trials = Trials::default();
    for _ in 0..2 * features {
        let (points, before) = (best.clone(), heights.clone());
        let mut keep_better = |at: usize, step: &[f64], height: f64| {
            if height > heights[at] {
                heights[at] = height;
                best.set_column(at, step);
            }
        };
        for &at in &climbing {
            let point: Vec<f64> = points.column(at).collect();
            for feature in 0..features {
                for change in grid(freedom, rooms, feature, at)
                    .into_iter()
                    .filter(|change| *change != point[feature])
                {
                    trials.push(
                        at,
                        &with_change(freedom, &point, feature, change, starts.budgets[at]),
                    );
                }
            }
            if trials.len() >= landscape.appetite() {
                trials.score(landscape, starts, &mut keep_better)?;
            }
        }
        trials.score(landscape, starts, &mut keep_better)?;
        climbing.retain(|at| heights[*at] > before[*at]);
    }
    Ok(best)
}

/// The changes to try for one feature, smallest first so that a tie goes to the smaller move.
fn grid(freedom: &Freedom, rooms: &Rooms, feature: usize, at: usize) -> Vec<f64> {
    let mut changes = vec![0.0];
    for point in 1..=POINTS {
        for limit in [rooms.high[(feature, at)], rooms.low[(feature, at)]] {
            let change =
                freedom.movables[feature].round_in(limit * f64::from(point) / f64::from(POINTS));
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
    }
    changes
}

/// `point` with one feature's change replaced, and the others shrunk as far as the budget needs.
fn with_change(
    freedom: &Freedom,
    point: &[f64],
    feature: usize,
    change: f64,
    budget: f64,
) -> Vec<f64> {
    let mut step = point.to_vec();
    step[feature] = 0.0;
    let (others, left) = (
        freedom.norm.of(step.iter().copied()),
        freedom.norm.left(budget, change),
    );
    if freedom.norm != Norm::Linf && others > left {
        for (other, movable) in step.iter_mut().zip(&freedom.movables) {
            *other = movable.round_in(*other * left / others);
        }
    }
    step[feature] = change;
    step
}
