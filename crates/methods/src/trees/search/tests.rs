//! The search beside brute force, on small random ensembles.

use itertools::Itertools;

use super::*;
use crate::recourse::{Action, Norm};
use crate::trees::{Link, SourceNode, Split};
use effortlab_numeric::random::Random;

/// Inputs 0 and 1 are numbers, 2 has levels, and 3 cannot move.
const LEVELS: [f64; 4] = [2.0, 0.0, f64::NAN, 1.0];

fn ensemble(random: &mut Random) -> Ensemble {
    let mut ensemble = Ensemble::new(4);
    ensemble.is_single_precision = random.below(2) == 0;
    ensemble.link = [Link::Identity, Link::Sigmoid(1.0)][random.below(2)];
    for _ in 0..1 + random.below(12) {
        let seed = random.bits();
        let describe = |id: u64| {
            let mut random = Random::stream(seed, id);
            if id >= 8 || random.below(6) == 0 {
                // Quarters, so that sums tie with each other and with the cut-off.
                return Some(SourceNode::Leaf(random.below(9) as f64 / 4.0 - 1.0));
            }
            let (input, limit) = (random.below(4) as u32, random.below(13) as f64 / 2.0 - 3.0);
            // As in LightGBM, no threshold lies within what counts as zero.
            let limit = if limit == 0.0 { ZERO } else { limit };
            let split = Split {
                input,
                condition: match (input, random.below(4)) {
                    (2, 0 | 1) => Condition::OneOf([random.below(3) as u32].into()),
                    (_, 2) => Condition::NonZeroAtMost(limit),
                    _ => Condition::AtMost(limit),
                },
                holds_if_missing: random.below(2) == 0,
            };
            Some(SourceNode::Split(split, [2 * id, 2 * id + 1]))
        };
        ensemble.add_tree(1, 15, describe).unwrap();
    }
    ensemble
}

fn action(feature: usize, random: &mut Random) -> Action {
    let (direction, is_levels) = (random.below(3), feature == 2);
    Action {
        feature,
        unit: [0.5, 1.0, 2.0][random.below(3)],
        step: [Some(1.0), Some(0.75), None, None][if is_levels { 0 } else { random.below(4) }],
        min: if is_levels {
            0.0
        } else {
            [-4.0, -1.25][random.below(2)]
        },
        max: if is_levels {
            3.0
        } else {
            [4.0, 1.75][random.below(2)]
        },
        can_increase: direction != 0,
        can_decrease: direction != 1,
    }
}

/// Every step, or every half and the numbers just beside it, whatever the ensemble's thresholds are.
fn candidates(action: &Action, start: f64) -> Vec<f64> {
    let halves = (-8..=8).map(|half| f64::from(half) / 2.0);
    let mut values = match action.step {
        Some(step) => Vec::from_iter((-12..=12).map(|count| start + f64::from(count) * step)),
        None => halves
            .flat_map(|x| [x, x + 1e-10])
            .chain([-1e-10])
            .collect(),
    };
    let (low, high) = (action.min.min(start), action.max.max(start));
    values.retain(|value| {
        let is_allowed = if *value > start {
            action.can_increase
        } else {
            action.can_decrease
        };
        is_allowed && !start.is_nan() && (low..=high).contains(value)
    });
    values.push(start);
    values
}

#[test]
fn every_answer_equals_that_of_brute_force() {
    let (mut moved, mut stuck) = (0, 0);
    for seed in 0..600 {
        let random = &mut Random::stream(seed, 0);
        let ensemble = &ensemble(random);
        let actions = &ActionSet {
            actions: (0..3).map(|feature| action(feature, random)).collect(),
            norm: [Norm::Linf, Norm::L2, Norm::L1][seed as usize % 3],
        };
        let mut number =
            || [random.below(17) as f64 / 4.0 - 2.0, f64::NAN][usize::from(random.below(12) == 0)];
        let [a, b, fixed] = [number(), number(), number()];
        let start = [a, b, random.below(4) as f64];
        let row = |values: &[f64]| [values[0], values[1], LEVELS[values[2] as usize], fixed];
        let sign = [1.0, -1.0][random.below(2)];
        let benefit = |values: &[f64]| sign * ensemble.score(&row(values));
        let cut_off = sign * ensemble.score_at(sign * random.below(6) as f64 / 4.0);
        let effort = |values: &[f64]| {
            let changes = (0..3).map(|at| (values[at] - start[at]) / actions.actions[at].unit);
            actions.norm.of(changes.filter(|change| !change.is_nan()))
        };
        let all =
            (actions.actions.iter().zip(start)).map(|(action, start)| candidates(action, start));
        let all = Vec::from_iter(
            all.multi_cartesian_product()
                .map(|to| (effort(&to), benefit(&to))),
        );
        let solve = |query, max_nodes| {
            let levels = |input| (input == 2).then(|| LEVELS.to_vec());
            let problem = Problem {
                ensemble,
                actions,
                movables: &[0, 1, 2].map(|input| Movable {
                    input,
                    levels: levels(input),
                }),
                query,
                accepts: &|score| sign * score >= cut_off,
                prefers_low_scores: sign < 0.0,
                max_nodes,
                cancel: &AtomicBool::new(false),
            };
            let mut found = problem
                .solve(&row(&start), &start.map(|value| vec![value]))
                .unwrap()
                .remove(0);
            if found.values.is_empty() {
                found.values = start.to_vec();
            }
            found
        };

        let accepted = all.iter().filter(|(_, benefit)| *benefit >= cut_off);
        let least = accepted.map(|(effort, _)| *effort).reduce(f64::min);
        let found = solve(Query::LeastEffort, u64::MAX);
        assert_eq!(
            (found.effort.is_some(), found.certainty),
            (least.is_some(), Certainty::Exact),
            "{seed}"
        );
        if let Some((own, least)) = found.effort.zip(least) {
            assert!(
                (own - least).abs() < 1e-8 && (own - effort(&found.values)).abs() < 1e-12,
                "{seed}"
            );
            assert!(benefit(&found.values) >= cut_off, "{seed}");
        }
        (moved, stuck) = (
            moved + u32::from(least > Some(0.0)),
            stuck + u32::from(least.is_none()),
        );

        let hurried = solve(Query::LeastEffort, 2);
        if let Certainty::Unfinished { least_effort } = hurried.certainty {
            let [truth, upper] =
                [least, hurried.effort].map(|effort| effort.unwrap_or(f64::INFINITY));
            assert!(least_effort <= truth && truth <= upper + 1e-8, "{seed}");
        }

        // Many moves end exactly on the budget's edge. Under L2 those just past it would round back onto it.
        let budget =
            random.below(7) as f64 / 2.0 + if actions.norm == Norm::L2 { 0.01 } else { 0.0 };
        let within = all.iter().filter(|(effort, _)| *effort <= budget);
        let best = within.map(|(_, benefit)| *benefit).fold(f64::MIN, f64::max);
        let found = solve(Query::BestMove { budget }, u64::MAX);
        assert!(
            benefit(&found.values) == best && effort(&found.values) <= budget,
            "{seed}"
        );
        let found = solve(Query::AnyMove { budget }, u64::MAX);
        assert_eq!(benefit(&found.values) >= cut_off, best >= cut_off, "{seed}");
        assert!(effort(&found.values) <= budget, "{seed}");
    }
    assert!(
        moved > 100 && stuck > 100,
        "{moved} moved, and {stuck} could not"
    );
}
