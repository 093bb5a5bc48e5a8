//! Projected gradient ascent, for everybody at once.

use super::{ActionSet, Bounds, Norm, ScoreFn, StartPoints, score_fn::pick};
use effortlab_numeric::{matrix::Matrix, simd::vectorised};

const STEPS: u32 = 20;

/// Each person's best iterate.
///
/// The iterates ignore whole steps, or updates smaller than one would never leave the start; each
/// is rounded toward zero before it is scored. One that rounding leaves as it is gets its score
/// along with the next gradient.
pub fn search<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
) -> Result<Matrix, L::Error> {
    let zeros = || Matrix::zeros(action_set.actions.len(), starts.len());
    let iterates = Iterates {
        point: zeros(),
        rounded: Matrix::from_fn(action_set.actions.len(), starts.len(), |_, _| f64::NAN),
        best: zeros(),
        best_scores: starts.scores.clone(),
    };
    ascend(action_set, score_fn, starts, iterates, 1)
}

/// How far the ascent has come, with a column for each person.
#[derive(Default)]
struct Iterates {
    point: Matrix,
    /// The point in whole steps. Before the first update it equals nothing.
    rounded: Matrix,
    best: Matrix,
    best_scores: Vec<f64>,
}

impl Iterates {
    fn take(&self, positions: &[u32]) -> Self {
        let mut taken = Self::default();
        taken.point.gather(&self.point, positions);
        taken.rounded.gather(&self.rounded, positions);
        taken.best.gather(&self.best, positions);
        taken.best_scores = pick(&self.best_scores, positions);
        taken
    }
}

fn ascend<L: ScoreFn>(
    action_set: &ActionSet,
    score_fn: &mut L,
    starts: &StartPoints,
    mut iterates: Iterates,
    first_step: u32,
) -> Result<Matrix, L::Error> {
    let bounds = &Bounds::new(action_set, starts);
    let zeros = || Matrix::zeros(action_set.actions.len(), starts.len());
    let (mut before, mut last_rounded, mut gradient) = (zeros(), zeros(), zeros());
    let mut scores = Vec::new();
    let has_steps = action_set
        .actions
        .iter()
        .any(|action| action.step.is_some());
    // Going on without some people costs a copy, so under a cheap score it waits until they are half.
    let most = if score_fn.is_costly() {
        starts.len().saturating_sub(1)
    } else {
        starts.len() / 2
    };
    for step in first_step..=STEPS {
        let Iterates {
            point,
            rounded,
            best,
            best_scores,
        } = &mut iterates;
        score_fn.scores(&starts.people, point, &mut scores)?;
        if step > 1 {
            if has_steps {
                for (score, fractional) in scores.iter_mut().zip(differ(point, rounded)) {
                    *score = if fractional {
                        f64::NEG_INFINITY
                    } else {
                        *score
                    };
                }
            }
            keep_better((best, best_scores), point, &scores);
        }
        gradient.reset(point.rows(), starts.len(), 0.0);
        score_fn.add_gradient(&mut gradient);
        before.copy_mapped(point, |change| change);
        let share = 0.5 / f64::from(step).sqrt();
        match action_set.norm {
            Norm::Linf => sign_step(point, &gradient, share, starts, bounds),
            norm => gradient_step(norm, point, &gradient, share, starts, bounds),
        }
        if has_steps || step == STEPS {
            std::mem::swap(rounded, &mut last_rounded);
            for (feature, action) in action_set.actions.iter().enumerate() {
                for (whole, change) in rounded.row_mut(feature).iter_mut().zip(point.row(feature)) {
                    *whole = action.truncate(*change);
                }
            }
            let mut unscored = differ(rounded, &last_rounded);
            if step < STEPS {
                (unscored.iter_mut().zip(differ(rounded, point)))
                    .for_each(|(new, fractional)| *new &= fractional);
            }
            match positions(&unscored, most) {
                Some(some) => score_some(score_fn, &starts.people, rounded, &some, &mut scores)?,
                None => score_fn.scores(&starts.people, rounded, &mut scores)?,
            }
            keep_better((best, best_scores), rounded, &scores);
        }

        // Under L∞, whoever an update leaves in place has converged: the later ones are smaller and point
        // the same way.
        if action_set.norm == Norm::Linf
            && let Some(moving) = positions(&differ(&before, point), most)
        {
            if !moving.is_empty() {
                let (starts, rest) = (starts.take(&moving), iterates.take(&moving));
                let found = ascend(action_set, score_fn, &starts, rest, step + 1)?;
                iterates.best.scatter(&found, &moving);
            }
            break;
        }
    }
    Ok(iterates.best)
}

/// For each column, whether the two differ in it.
fn differ(left: &Matrix, right: &Matrix) -> Vec<bool> {
    let mut differ = vec![false; left.columns()];
    vectorised(
        #[inline(always)]
        || {
            for row in 0..left.rows() {
                for ((differs, a), b) in differ.iter_mut().zip(left.row(row)).zip(right.row(row)) {
                    *differs |= a != b;
                }
            }
        },
    );
    differ
}

/// Where the flags are set, unless more than `most` are.
fn positions(flags: &[bool], most: usize) -> Option<Vec<u32>> {
    let set = (0..).zip(flags).filter(|(_, flag)| **flag);
    (flags.iter().filter(|flag| **flag).count() <= most).then(|| set.map(|(at, _)| at).collect())
}

/// Scores the moves at these positions. The others get a score that beats none.
fn score_some<L: ScoreFn>(
    score_fn: &mut L,
    people: &[u32],
    moves: &Matrix,
    positions: &[u32],
    scores: &mut [f64],
) -> Result<(), L::Error> {
    scores.fill(f64::NEG_INFINITY);
    if positions.is_empty() {
        return Ok(());
    }
    let (mut chosen, mut found) = (Matrix::default(), Vec::new());
    chosen.gather(moves, positions);
    score_fn.scores(&pick(people, positions), &chosen, &mut found)?;
    for (at, score) in positions.iter().zip(found) {
        scores[*at as usize] = score;
    }
    Ok(())
}

fn sign_step(
    point: &mut Matrix,
    gradient: &Matrix,
    share: f64,
    starts: &StartPoints,
    bounds: &Bounds,
) {
    vectorised(
        #[inline(always)]
        || {
            for feature in 0..point.rows() {
                let limits = bounds.low.row(feature).iter().zip(bounds.high.row(feature));
                let people = point
                    .row_mut(feature)
                    .iter_mut()
                    .zip(gradient.row(feature))
                    .zip(&starts.budgets);
                for (((change, &slope), budget), (&low, &high)) in people.zip(limits) {
                    let update = (share * budget).copysign(slope) * f64::from(slope != 0.0);
                    let next = *change + update;
                    let next = if next < low { low } else { next };
                    *change = if next > high { high } else { next };
                }
            }
        },
    );
}

fn gradient_step(
    norm: Norm,
    point: &mut Matrix,
    gradient: &Matrix,
    share: f64,
    starts: &StartPoints,
    bounds: &Bounds,
) {
    let mut next = vec![0.0; point.rows()];
    for (at, &budget) in starts.budgets.iter().enumerate() {
        let limits = |feature: usize| (bounds.low[(feature, at)], bounds.high[(feature, at)]);
        // A feature that is at its bound takes no part of the update.
        for (feature, free_slope) in next.iter_mut().enumerate() {
            let (slope, change, (low, high)) = (
                gradient[(feature, at)],
                point[(feature, at)],
                limits(feature),
            );
            let blocked = if slope > 0.0 {
                change >= high
            } else {
                change <= low
            };
            *free_slope = if blocked { 0.0 } else { slope };
        }
        let gradient_norm = Norm::L2.of(next.iter().copied());
        if gradient_norm == 0.0 {
            continue;
        }
        for (feature, change) in next.iter_mut().enumerate() {
            let (low, high) = limits(feature);
            *change = (point[(feature, at)] + share * budget * *change / gradient_norm)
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

fn keep_better((best, best_scores): (&mut Matrix, &mut [f64]), moves: &Matrix, scores: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for feature in 0..moves.rows() {
                let changes = best.row_mut(feature).iter_mut().zip(moves.row(feature));
                for ((kept, &change), (score, best)) in
                    changes.zip(scores.iter().zip(&*best_scores))
                {
                    *kept = std::hint::select_unpredictable(score > best, change, *kept);
                }
            }
            for (best, &score) in best_scores.iter_mut().zip(scores) {
                *best = best.max(score);
            }
        },
    );
}
