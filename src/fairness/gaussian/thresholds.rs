//! Choosing the thresholds: three line searches, one inside the other.
//!
//! The outermost shares the allowed error among the attributes, the next moves an attribute's first
//! threshold, and the innermost its second. Each is finer than the one around it, whose ties must not drown in its noise.

use super::Infeasible;
use super::line::{Cost, Precision};
use super::policy::{REACH, Situation};
use crate::numeric::normal::{cdf, pdf};

const SHARING: Precision = Precision {
    tie: 1e-9,
    position: 1e-10,
};
const FIRST_CUT: Precision = Precision {
    tie: 3e-11,
    position: 1e-11,
};
const SECOND_CUT: Precision = Precision {
    tie: 1e-12,
    position: 1e-13,
};

/// The parts into which the allowed error is cut for a first sharing among three or more attributes.
const PORTIONS: usize = 24;

/// The most passes in which every two attributes trade error.
const PASSES: usize = 12;

/// Each attribute's cuts, such that the summed disparity is least and the summed error at most `max_error`.
pub(super) fn choose(
    situations: &[Situation],
    max_error: f64,
) -> Result<Vec<[f64; 2]>, Infeasible> {
    // A true threshold that is out of reach costs some error whatever is chosen.
    let least: f64 = situations
        .iter()
        .map(|one| one.error_rate(nearest_cuts(one)))
        .sum();
    if least > max_error {
        return Err(Infeasible { least });
    }
    let spare = max_error - least;
    let alone: Vec<[f64; 2]> = situations
        .iter()
        .map(|one| best_within(one, spare).1)
        .collect();
    let used: f64 = situations
        .iter()
        .zip(&alone)
        .map(|(one, &cuts)| one.error_rate(cuts))
        .sum();
    if situations.len() == 1 || used <= max_error {
        return Ok(alone);
    }
    let shares = match situations.len() {
        2 => trade([&situations[0], &situations[1]], [0.5 * spare; 2]).to_vec(),
        _ => share_among_many(situations, spare),
    };
    Ok(situations
        .iter()
        .zip(shares)
        .map(|(one, share)| best_within(one, share).1)
        .collect())
}

fn nearest_cuts(situation: &Situation) -> [f64; 2] {
    situation.true_cuts.map(|cut| cut.clamp(-REACH, REACH))
}

/// One attribute's best cuts, for at most `spare` more error than the nearest cuts have.
fn best_within(situation: &Situation, spare: f64) -> (Cost, [f64; 2]) {
    let nearest = nearest_cuts(situation);
    let rejected = nearest.map(cdf);
    // Each group is half of everyone, so its rejected share may shift by twice the error.
    let range = |z: usize, shift: f64| {
        let [low, high] = [-shift, shift].map(|shift| cut_rejecting(rejected[z] + shift));
        [low.min(nearest[z]), nearest[z], high.max(nearest[z])]
    };
    let best = FIRST_CUT.search(range(0, 2.0 * spare), |first| {
        let side = situation.side(0, first);
        let left_over = (2.0 * spare - (cdf(first) - rejected[0]).abs()).max(0.0);
        let best = SECOND_CUT.search(range(1, left_over), |second| {
            let cost = Cost {
                disparity: situation.disparity([side, situation.side(1, second)]),
                distance: situation.distance([first, second]),
            };
            (cost, ())
        });
        (best.cost, best.at)
    });
    (best.cost, [best.at, best.found])
}

/// The cut within reach that comes closest to rejecting this share. Newton's method from 0 never overshoots here.
fn cut_rejecting(share: f64) -> f64 {
    let mut cut: f64 = 0.0;
    for _ in 0..20 {
        let step = (share - cdf(cut)) / pdf(cut);
        cut += step;
        if cut.abs() >= REACH || step.abs() < 1e-9 {
            break;
        }
    }
    cut.clamp(-REACH, REACH)
}

/// The best way for two attributes to divide the error that they hold between them.
fn trade([first, second]: [&Situation; 2], shares: [f64; 2]) -> [f64; 2] {
    let total = shares[0] + shares[1];
    let best = SHARING.search([0.0, shares[0], total], |share| {
        (
            best_within(first, share).0 + best_within(second, total - share).0,
            (),
        )
    });
    [best.at, total - best.at]
}

/// The best sharing in whole portions, by dynamic programming, then refined by trades until they stop.
fn share_among_many(situations: &[Situation], spare: f64) -> Vec<f64> {
    let portion = spare / PORTIONS as f64;
    // For each number of portions, the best way to give at most that many to the attributes so far.
    let mut best = vec![(Cost::default(), Vec::new()); PORTIONS + 1];
    for situation in situations {
        let own: Vec<Cost> = (0..=PORTIONS)
            .map(|count| best_within(situation, count as f64 * portion).0)
            .collect();
        let extend = |total: usize| {
            let cost = |count: usize| best[total - count].0 + own[count];
            let least = (0..=total).fold(f64::INFINITY, |least, count| {
                least.min(cost(count).disparity)
            });
            let count = (0..=total).fold(0, |old, new| {
                match SHARING.prefers(cost(old), cost(new), least) {
                    true => old,
                    false => new,
                }
            });
            (
                cost(count),
                [&best[total - count].1[..], &[count as f64 * portion]].concat(),
            )
        };
        best = (0..=PORTIONS).map(extend).collect();
    }
    let mut shares = best.swap_remove(PORTIONS).1;
    shares[0] += (spare - shares.iter().sum::<f64>()).max(0.0);
    for _ in 0..PASSES {
        let before = shares.clone();
        for second in 1..situations.len() {
            for first in 0..second {
                [shares[first], shares[second]] = trade(
                    [&situations[first], &situations[second]],
                    [shares[first], shares[second]],
                );
            }
        }
        if before
            .iter()
            .zip(&shares)
            .all(|(old, new)| (old - new).abs() < 1e-5 * spare)
        {
            break;
        }
    }
    shares
}
