//! Optimises the thresholds by three nested line searches.
//!
//! The outermost allocates the allowed error among the attributes, the next moves an attribute's first
//! threshold, and the innermost its second. Inner tolerances are tighter, so that their error cannot break an outer tie.

use super::Infeasible;
use super::line_search::{Cost, Tolerance};
use super::policy::{AttributeState, MAX_Z};
use effortlab_numeric::normal::{cdf, pdf};

const ALLOCATION: Tolerance = Tolerance {
    tie: 1e-9,
    position: 1e-10,
};
const FIRST_THRESHOLD: Tolerance = Tolerance {
    tie: 3e-11,
    position: 1e-11,
};
const SECOND_THRESHOLD: Tolerance = Tolerance {
    tie: 1e-12,
    position: 1e-13,
};

/// Grid steps for the initial allocation of error among three or more attributes.
const GRID_STEPS: usize = 24;

/// Maximum passes of reallocation over all pairs of attributes.
const MAX_PASSES: usize = 12;

/// Each attribute's thresholds as z-scores, minimising the total disparity with a total error of at most `max_error`.
pub(super) fn choose(
    states: &[AttributeState],
    max_error: f64,
) -> Result<Vec<[f64; 2]>, Infeasible> {
    // A true threshold beyond `MAX_Z` makes some error unavoidable.
    let least: f64 = states
        .iter()
        .map(|one| one.error_rate(nearest_feasible(one)))
        .sum();
    if least > max_error {
        return Err(Infeasible { least });
    }
    let slack = max_error - least;
    let separate: Vec<[f64; 2]> = states.iter().map(|one| best_within(one, slack).1).collect();
    let used: f64 = states
        .iter()
        .zip(&separate)
        .map(|(one, &zs)| one.error_rate(zs))
        .sum();
    if states.len() == 1 || used <= max_error {
        return Ok(separate);
    }
    let allowances = match states.len() {
        2 => reallocate([&states[0], &states[1]], [0.5 * slack; 2]).to_vec(),
        _ => allocate(states, slack),
    };
    Ok(states
        .iter()
        .zip(allowances)
        .map(|(one, share)| best_within(one, share).1)
        .collect())
}

fn nearest_feasible(state: &AttributeState) -> [f64; 2] {
    state.true_zs.map(|z| z.clamp(-MAX_Z, MAX_Z))
}

/// One attribute's best thresholds, with at most `slack` more error than the nearest feasible ones.
fn best_within(state: &AttributeState, slack: f64) -> (Cost, [f64; 2]) {
    let nearest = nearest_feasible(state);
    let rejected = nearest.map(cdf);
    // Each group is half of everyone, so its rejected share may shift by twice the error.
    let range = |g: usize, shift: f64| {
        let [low, high] = [-shift, shift].map(|shift| clamped_quantile(rejected[g] + shift));
        [low.min(nearest[g]), nearest[g], high.max(nearest[g])]
    };
    let best = FIRST_THRESHOLD.search(range(0, 2.0 * slack), |first| {
        let term = state.term(0, first);
        let left_over = (2.0 * slack - (cdf(first) - rejected[0]).abs()).max(0.0);
        let best = SECOND_THRESHOLD.search(range(1, left_over), |second| {
            let cost = Cost {
                disparity: state.disparity([term, state.term(1, second)]),
                distance: state.distance([first, second]),
            };
            (cost, ())
        });
        (best.cost, best.at)
    });
    (best.cost, [best.at, best.payload])
}

/// The standard normal quantile, clamped to `±MAX_Z`. Newton's method from 0 never overshoots here.
fn clamped_quantile(share: f64) -> f64 {
    let mut z: f64 = 0.0;
    for _ in 0..20 {
        let step = (share - cdf(z)) / pdf(z);
        z += step;
        if z.abs() >= MAX_Z || step.abs() < 1e-9 {
            break;
        }
    }
    z.clamp(-MAX_Z, MAX_Z)
}

/// The best division of two attributes' combined error allowance between them.
fn reallocate([first, second]: [&AttributeState; 2], allowances: [f64; 2]) -> [f64; 2] {
    let total = allowances[0] + allowances[1];
    let best = ALLOCATION.search([0.0, allowances[0], total], |share| {
        (
            best_within(first, share).0 + best_within(second, total - share).0,
            (),
        )
    });
    [best.at, total - best.at]
}

/// The best allocation on a grid, by dynamic programming, then refined by pairwise reallocation until it converges.
fn allocate(states: &[AttributeState], slack: f64) -> Vec<f64> {
    let step = slack / GRID_STEPS as f64;
    // For each number of grid steps, the best allocation of at most that many to the attributes so far.
    let mut best = vec![(Cost::default(), Vec::new()); GRID_STEPS + 1];
    for state in states {
        let own: Vec<Cost> = (0..=GRID_STEPS)
            .map(|count| best_within(state, count as f64 * step).0)
            .collect();
        let extend = |total: usize| {
            let cost = |count: usize| best[total - count].0 + own[count];
            let least = (0..=total).fold(f64::INFINITY, |least, count| {
                least.min(cost(count).disparity)
            });
            let count = (0..=total).fold(0, |old, new| {
                match ALLOCATION.prefers(cost(old), cost(new), least) {
                    true => old,
                    false => new,
                }
            });
            (
                cost(count),
                [&best[total - count].1[..], &[count as f64 * step]].concat(),
            )
        };
        best = (0..=GRID_STEPS).map(extend).collect();
    }
    let mut allowances = best.swap_remove(GRID_STEPS).1;
    allowances[0] += (slack - allowances.iter().sum::<f64>()).max(0.0);
    for _ in 0..MAX_PASSES {
        let before = allowances.clone();
        for second in 1..states.len() {
            for first in 0..second {
                [allowances[first], allowances[second]] = reallocate(
                    [&states[first], &states[second]],
                    [allowances[first], allowances[second]],
                );
            }
        }
        if before
            .iter()
            .zip(&allowances)
            .all(|(old, new)| (old - new).abs() < 1e-5 * slack)
        {
            break;
        }
    }
    allowances
}
