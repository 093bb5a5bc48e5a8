//! Projected gradient ascent, for everybody at once.

use super::{Freedom, Landscape, Norm, Rooms, Starts};
use crate::{learn::matrix::Matrix, numeric::simd::vectorised};

const STEPS: u32 = 20;

/// The best move seen on each person's way up.
///
/// The way itself ignores whole steps, or strides shorter than one would never leave the start; each
/// point on it is rounded toward no move before it is judged.
pub fn climb<L: Landscape>(
    freedom: &Freedom,
    landscape: &mut L,
    starts: &Starts,
    rooms: &Rooms,
) -> Result<Matrix, L::Error> {
    let zeros = || Matrix::zeros(freedom.movables.len(), starts.len());
    let (mut point, mut rounded, mut slopes, mut best) = (zeros(), zeros(), zeros(), zeros());
    let (mut heights, mut best_heights) = (Vec::new(), starts.heights.clone());
    let has_steps = freedom
        .movables
        .iter()
        .any(|movable| movable.step.is_some());
    for step in 1..=STEPS {
        if step == 1 || has_steps {
            landscape.heights(&starts.people, &point, &mut heights)?;
        }
        slopes.reset(point.rows(), starts.len(), 0.0);
        landscape.add_slopes(&mut slopes);
        let share = 0.5 / f64::from(step).sqrt();
        match freedom.norm {
            Norm::Linf => follow_signs(&mut point, &slopes, share, starts, rooms),
            norm => follow_slopes(norm, &mut point, &slopes, share, starts, rooms),
        }
        if has_steps {
            for (feature, movable) in freedom.movables.iter().enumerate() {
                for (whole, change) in rounded.row_mut(feature).iter_mut().zip(point.row(feature)) {
                    *whole = movable.round_in(*change);
                }
            }
        }
        let judged = if has_steps { &rounded } else { &point };
        landscape.heights(&starts.people, judged, &mut heights)?;
        keep_better((&mut best, &mut best_heights), judged, &heights);
    }
    Ok(best)
}

fn follow_signs(point: &mut Matrix, slopes: &Matrix, share: f64, starts: &Starts, rooms: &Rooms) {
    vectorised(
        #[inline(always)]
        || {
            for feature in 0..point.rows() {
                let limits = rooms.low.row(feature).iter().zip(rooms.high.row(feature));
                let people = point
                    .row_mut(feature)
                    .iter_mut()
                    .zip(slopes.row(feature))
                    .zip(&starts.budgets);
                for (((change, &slope), budget), (&low, &high)) in people.zip(limits) {
                    let stride = (share * budget).copysign(slope) * f64::from(slope != 0.0);
                    let next = *change + stride;
                    let next = if next < low { low } else { next };
                    *change = if next > high { high } else { next };
                }
            }
        },
    );
}

fn follow_slopes(
    norm: Norm,
    point: &mut Matrix,
    slopes: &Matrix,
    share: f64,
    starts: &Starts,
    rooms: &Rooms,
) {
    let mut next = vec![0.0; point.rows()];
    for (at, &budget) in starts.budgets.iter().enumerate() {
        let limits = |feature: usize| (rooms.low[(feature, at)], rooms.high[(feature, at)]);
        // A feature that is pressed against its limit takes no part of the stride.
        for (feature, open_slope) in next.iter_mut().enumerate() {
            let (slope, change, (low, high)) =
                (slopes[(feature, at)], point[(feature, at)], limits(feature));
            let blocked = if slope > 0.0 {
                change >= high
            } else {
                change <= low
            };
            *open_slope = if blocked { 0.0 } else { slope };
        }
        let steepness = Norm::L2.of(next.iter().copied());
        if steepness == 0.0 {
            continue;
        }
        for (feature, change) in next.iter_mut().enumerate() {
            let (low, high) = limits(feature);
            *change = (point[(feature, at)] + share * budget * *change / steepness)
                .max(low)
                .min(high);
        }
        project(norm, &mut next, budget);
        point.set_column(at, &next);
    }
}

/// Moves to the nearest point within the budget. No change grows or turns, so the bounds still hold.
fn project(norm: Norm, changes: &mut [f64], budget: f64) {
    // Under L1 each round shrinks all changes alike, and all but the last bring one more to zero.
    for _ in 0..changes.len() {
        let size = norm.of(changes.iter().copied());
        if size <= budget {
            return;
        }
        if norm == Norm::L2 {
            return changes
                .iter_mut()
                .for_each(|change| *change *= budget / size);
        }
        let cut = (size - budget) / changes.iter().filter(|change| **change != 0.0).count() as f64;
        for change in changes.iter_mut() {
            *change = (change.abs() - cut).max(0.0).copysign(*change);
        }
    }
}

fn keep_better((best, best_heights): (&mut Matrix, &mut [f64]), moves: &Matrix, heights: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for feature in 0..moves.rows() {
                let changes = best.row_mut(feature).iter_mut().zip(moves.row(feature));
                for ((kept, &change), (height, best)) in
                    changes.zip(heights.iter().zip(&*best_heights))
                {
                    *kept = std::hint::select_unpredictable(height > best, change, *kept);
                }
            }
            for (best, &height) in best_heights.iter_mut().zip(heights) {
                *best = best.max(height);
            }
        },
    );
}
