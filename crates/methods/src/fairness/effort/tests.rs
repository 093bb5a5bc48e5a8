use std::ops::RangeInclusive;

use super::candidates::{BLOCK, Candidates};
use super::*;
use super::{boxes::BoxScreen, lookup::LookupTable, metric::EffortMetric, ranks::Codes};
use super::{scan::MIN_CODEBOOK_PEOPLE, screen::TILE};
use crate::fairness::Interrupted;
use crate::fairness::test_support::{self, no_progress, pick, plain_model, take, unweighted};
use effortlab_numeric::{random::Random, weights::Weights};

/// Every move that the person can make, straight from the definition.
fn all_moves(model: &EffortModel, people: Rows, peers: Rows, person: usize) -> Vec<Move> {
    let group = people.groups[person];
    let group_costs = &model.group_costs[group as usize];
    let columns = peers.features.iter();
    let sorted: Vec<_> = columns
        .map(|all| test_support::sorted_within(all, peers.groups, group))
        .collect();
    let (size, features) = (sorted[0].len() as f64, sorted.len() as f64);
    let to_peer = |peer: usize| {
        let mut costs = Vec::new();
        for (k, change) in model.changes.iter().enumerate() {
            let (from, to) = (people.features[k][person], peers.features[k][peer]);
            let (passed, stated) = test_support::cost(change, &sorted[k], from, to)?;
            costs.push((
                group_costs.weights[k] * passed,
                group_costs.weights[k] * stated,
            ));
        }
        let joined = match model.combine {
            Combine::Mean => {
                costs.iter().map(|cost| cost.0).sum::<f64>() / (size * features)
                    + costs.iter().map(|cost| cost.1).sum::<f64>() / features
            }
            Combine::Max => costs
                .iter()
                .map(|cost| cost.0 / size + cost.1)
                .fold(0.0, f64::max),
        };
        let reward = peers.benefits[peer] - people.benefits[person];
        let effort = group_costs.entry + joined;
        (!reward.is_nan()).then_some(Move {
            peer: Some(peer as u32),
            effort,
            reward,
        })
    };
    [Move::STAY]
        .into_iter()
        .chain((0..peers.groups.len()).filter_map(to_peer))
        .collect()
}

/// The first of the best moves.
fn best_of(moves: &[Move], goal: Goal) -> Option<Move> {
    let merit = |candidate: &Move| match goal {
        Goal::Utility => Some(candidate.reward - candidate.effort),
        Goal::Budget(budget) => (candidate.effort <= budget).then_some(candidate.reward),
        Goal::Reward(wanted) => (candidate.reward >= wanted).then_some(-candidate.effort),
    };
    let allowed = moves.iter().filter(|candidate| merit(candidate).is_some());
    allowed.copied().reduce(|best, next| {
        if merit(&next) > merit(&best) {
            next
        } else {
            best
        }
    })
}

const BOTH: [Pruning; 2] = [Pruning::On, Pruning::Off];

fn few_features(random: &mut Random) -> Vec<(Change, usize)> {
    Vec::from_iter((0..=random.below(7)).map(|_| test_support::feature(random)))
}

/// Enough for most rows to differ, and none fixed, so that the search stays in one large part.
fn many_features(random: &mut Random) -> Vec<(Change, usize)> {
    let count = pick(random, &[2, 6, 12, 30]);
    let drawn = std::iter::repeat_with(|| test_support::feature(random));
    let mut features = Vec::from_iter(
        drawn
            .filter(|(change, _)| *change != Change::Fixed)
            .take(count),
    );
    features.extend([(Change::Both, 40), (Change::Both, 5), (Change::Up, 100_000)]);
    features
}

/// Each group pays one of the `entries`.
fn random_model(
    random: &mut Random,
    features: &[(Change, usize)],
    groups: usize,
    entries: &[f64],
) -> EffortModel {
    let weights = pick(random, &[&[1.0][..], &[0.0, 0.3, 1.0, 7.0], &[1e-6, 1e6]]);
    EffortModel {
        changes: features.iter().map(|(change, _)| change.clone()).collect(),
        feature_count: features.len(),
        combine: pick(random, &[Combine::Mean, Combine::Mean, Combine::Max]),
        group_costs: (0..groups)
            .map(|_| GroupCosts {
                entry: pick(random, entries),
                weights: features.iter().map(|_| pick(random, weights)).collect(),
            })
            .collect(),
    }
}

/// Checks every `stride`th person against brute force.
fn compare_with_brute_force(
    seed: u64,
    draw_features: impl Fn(&mut Random) -> Vec<(Change, usize)>,
    [people, peers]: [RangeInclusive<usize>; 2],
    stride: usize,
    prunings: &[Pruning],
) -> usize {
    let random = &mut Random::stream(seed, 0);
    let features = draw_features(random);
    let group_count = 1 + random.below(4);
    let model = random_model(random, &features, group_count, &[0.0, 0.0, 0.125]);
    // Powers of two make ties in reward and utility exact, and common.
    let (levels, step) = pick(
        random,
        &[(3, 0.25), (16, 0.0625), (4096, 1.0 / 4096.0), (64, 1.0)],
    );
    let mut make = |sizes: RangeInclusive<usize>| {
        let rows = sizes.start() + random.below(sizes.clone().count());
        let benefit = |_| match random.below(20) {
            0 => f64::NAN,
            _ => (random.below(levels) as f64 - 1.0) * step,
        };
        let benefits: Vec<f64> = (0..rows).map(benefit).collect();
        let groups = test_support::groups(random, group_count, rows);
        let columns = test_support::columns(random, &features, rows);
        (columns, groups, benefits)
    };
    let tables = [make(people), make(peers)];
    let [people, others] = tables
        .each_ref()
        .map(|(features, groups, benefits)| unweighted(features, groups, benefits));
    let peers = if seed.is_multiple_of(3) {
        people
    } else {
        others
    };
    let mut goals = vec![Goal::Utility];
    goals.extend([0.0, 0.125, 0.25, 2.0].map(Goal::Budget));
    goals.extend([0.0, 0.25, 0.5, 20.0].map(Goal::Reward));
    // On its own a goal prunes hardest.
    if seed.is_multiple_of(2) {
        goals = vec![pick(random, &goals)];
    }

    let found = Vec::from_iter(
        prunings
            .iter()
            .map(|&pruning| search(&model, people, peers, &goals, pruning, &no_progress).unwrap()),
    );
    let mut moved = 0;
    for person in (0..people.groups.len()).step_by(stride) {
        let covered =
            !people.benefits[person].is_nan() && peers.groups.contains(&people.groups[person]);
        let moves = if covered {
            all_moves(&model, people, peers, person)
        } else {
            Vec::new()
        };
        for (index, &goal) in goals.iter().enumerate() {
            let expected = best_of(&moves, goal);
            moved += usize::from(expected.is_some_and(|best| best.peer.is_some()));
            for found in &found {
                assert_eq!(found.covers(person), covered);
                assert_eq!(
                    found.best(person, index),
                    expected,
                    "seed {seed}, {person}, {goal:?}"
                );
            }
        }
    }
    moved
}

#[test]
fn the_search_equals_brute_force_on_small_tables_full_of_ties() {
    let moved: usize = (0..600)
        .map(|seed| compare_with_brute_force(seed, few_features, [1..=25, 1..=25], 1, &BOTH))
        .sum();
    assert!(moved > 5000, "only {moved} moves were compared");
}

#[test]
fn the_search_equals_brute_force_across_batches_and_blocks() {
    let moved: usize = (1000..1016)
        .map(|seed| compare_with_brute_force(seed, few_features, [1..=400, 1..=2000], 1, &BOTH))
        .sum();
    assert!(moved > 2000, "only {moved} moves were compared");
}

#[test]
fn the_search_equals_brute_force_with_enough_people_for_lookup_tables() {
    let people = 3 * MIN_CODEBOOK_PEOPLE;
    let sizes = || [people..=people + TILE, 9 * BLOCK..=10 * BLOCK];
    let moved: usize = (2000..2008)
        .map(|seed| compare_with_brute_force(seed, many_features, sizes(), 100, &[Pruning::On]))
        .sum();
    assert!(moved > 300, "only {moved} moves were compared");
}

#[test]
fn a_lookup_table_passes_every_move_within_the_limit_and_few_others() {
    let (mut within, mut passed, mut pairs) = (0, 0, 0);
    for seed in 0..20 {
        let random = &mut Random::stream(seed, 0);
        let kinds = many_features(random);
        let model = random_model(random, &kinds, 1, &[0.0, 0.125]);
        let rows = Vec::from_iter(0..(4 * BLOCK - 7) as u32);
        let columns = test_support::columns(random, &kinds, rows.len());
        let codes = (model.changes.iter().zip(&columns))
            .map(|(change, column)| Codes::of_feature(change, &[column]));
        let codes = Vec::from_iter(codes);
        let counts = Weights::Counts(test_support::counts(random, rows.len()).0);
        let weights = pick(random, &[Weights::Equal, counts]);
        let metric = EffortMetric::new(&model, &codes, 0, &rows, &weights, false);
        let boxes = BoxScreen::new(&metric);
        let benefits = vec![0.0; rows.len()];
        let candidates = Candidates::new(&metric, rows, 0, &benefits);
        let section = &candidates.sections[2];
        let codebook = candidates.codebook(section, &boxes).unwrap();

        let people = Vec::from_iter((0..TILE - 3).map(|place| candidates.block(0).position(place)));
        let efforts = |person: &[u32], index: usize| {
            let block = candidates.block(index);
            Vec::from_iter(
                (0..block.peers.len()).map(|place| metric.effort(person, block.position(place))),
            )
        };
        // Each limit is some move's effort exactly.
        let mut limits = Vec::from_iter(people.iter().map(|person| {
            let possible = efforts(person, section.blocks.end - 1)
                .into_iter()
                .flatten();
            possible.fold(f64::INFINITY, f64::min)
        }));
        let terms = Vec::from_iter(
            people
                .iter()
                .map(|person| Vec::from_iter(boxes.terms(person))),
        );
        let lanes = boxes.lanes(terms.iter().map(Vec::as_slice));
        let factor = pick(random, &[1.0, 1.5]);
        let cutoffs = Vec::from_iter(limits.iter().map(|limit| boxes.cutoff(limit * factor)));
        let mut table = LookupTable::new(&boxes, codebook, &lanes, &cutoffs);
        for (person, &limit) in limits.iter().enumerate() {
            table.tighten(person, Some(boxes.cutoff(limit)));
        }
        table.tighten(0, None);
        limits[0] = -1.0;

        for index in section.blocks.clone() {
            let mut found = [0; BLOCK];
            for (place, lanes) in table.screen(index - section.blocks.start) {
                assert_eq!((lanes & 1, lanes >> people.len()), (0, 0), "seed {seed}");
                found[place] = lanes;
                passed += lanes.count_ones();
            }
            for (person, position) in people.iter().enumerate() {
                for (effort, lanes) in efforts(position, index).into_iter().zip(found) {
                    pairs += 1;
                    if effort.is_some_and(|effort| effort <= limits[person]) {
                        assert_eq!(lanes >> person & 1, 1, "seed {seed}, {person}");
                        within += 1;
                    }
                }
            }
        }
    }
    assert!(within > 1500, "only {within} moves were within the limit");
    assert!(passed < pairs / 10, "{passed} of {pairs} pairs passed");
}

fn search_one_feature(change: Change, people: Rows, peers: Rows, goal: Goal) -> BestMoves {
    let model = plain_model(vec![change], Combine::Mean, 1);
    search(&model, people, peers, &[goal], Pruning::On, &no_progress).unwrap()
}

#[test]
fn a_move_costs_the_share_of_peers_that_it_passes() {
    let features = [vec![1.0, 1.0, 1.0, 2.0, 3.0]];
    let effort = |change, from: usize, to: usize| {
        let mut benefits = [0.0; 5];
        benefits[to] = 1.0;
        let rows = unweighted(&features, &[0; 5], &benefits);
        let found = search_one_feature(change, rows, rows, Goal::Reward(1.0));
        found.best(from, 0).map(|best| best.effort)
    };
    let both_ways = |change: Change| [effort(change.clone(), 0, 4), effort(change, 4, 0)];
    assert_eq!(both_ways(Change::Both), [Some(0.8), Some(0.4)]);
    assert_eq!(both_ways(Change::Up), [Some(0.8), Some(0.0)]);
    assert_eq!(both_ways(Change::Down), [Some(0.0), Some(0.4)]);
    assert_eq!(both_ways(Change::OnlyUp), [Some(0.8), None]);
    assert_eq!(both_ways(Change::OnlyDown), [None, Some(0.4)]);
    assert_eq!(both_ways(Change::Fixed), [None, None]);
}

#[test]
fn a_barrier_holds_between_values_that_the_screen_cannot_tell_apart() {
    // Benefit rises with a feature that can only fall, and it has more values than 16 bits do.
    let values: Vec<f64> = (0..140_000).map(f64::from).collect();
    let features = [values.clone()];
    let groups = vec![0; values.len()];
    let peers = unweighted(&features, &groups, &values);
    let own: Vec<f64> = values[..8].to_vec();
    let people = unweighted(std::slice::from_ref(&own), &[0; 8], &own);
    let found = search_one_feature(Change::OnlyDown, people, peers, Goal::Utility);
    assert!((0..8).all(|person| found.best(person, 0) == Some(Move::STAY)));
}

#[test]
fn the_search_stops_when_asked_to() {
    let features = [vec![0.0, 1.0]];
    let rows = unweighted(&features, &[0, 0], &[0.0, 1.0]);
    let model = plain_model(vec![Change::Both], Combine::Mean, 1);
    let stop = |_, _| Err(Interrupted);
    let found = search(&model, rows, rows, &[Goal::Utility], Pruning::On, &stop);
    assert!(found.is_err());
}

#[test]
fn risk_aversion_takes_a_power_and_refuses_a_negative_benefit() {
    assert_eq!(Benefit::Residual.values(&[5.0], &[2.0], 0.5), Ok(vec![2.0]));
    assert_eq!(
        Benefit::Residual.values(&[1.0], &[4.0], 1.0),
        Ok(vec![-2.0])
    );
    assert_eq!(
        Benefit::Prediction.values(&[9.0], &[f64::NAN], 0.5),
        Ok(vec![3.0])
    );
    let refusal = Benefit::Residual
        .values(&[5.0, 1.0], &[2.0, 4.0], 0.5)
        .unwrap_err();
    assert_eq!(
        refusal,
        BenefitError::Negative {
            row: 2,
            benefit: -2.0,
            power: 0.5
        }
    );
}

#[test]
fn weighted_peers_give_the_moves_of_repeated_ones() {
    let goals = [Goal::Utility, Goal::Budget(0.25), Goal::Reward(0.5)];
    let mut moved = 0;
    for seed in 0..150 {
        let random = &mut Random::stream(seed, 0);
        let kinds = Vec::from_iter((0..=random.below(5)).map(|_| test_support::feature(random)));
        let changes = kinds.iter().map(|(change, _)| change.clone()).collect();
        let model = plain_model(changes, pick(random, &[Combine::Mean, Combine::Max]), 3);
        let size = if seed % 50 == 0 { 400 } else { 20 };
        let features = test_support::columns(random, &kinds, size);
        let groups = test_support::groups(random, 3, size);
        let benefits = Vec::from_iter((0..size).map(|_| random.below(16) as f64 / 16.0));
        let (counts, rows) = test_support::counts(random, size);
        let people = unweighted(&features, &groups, &benefits);
        let repeated = Rows {
            features: &Vec::from_iter(features.iter().map(|column| take(column, &rows))),
            groups: &take(&groups, &rows),
            benefits: &take(&benefits, &rows),
            ..people
        };
        let find =
            |peers: Rows| search(&model, people, peers, &goals, Pruning::On, &no_progress).unwrap();
        let expected = find(repeated);
        // These are far beyond 32 bits, and have the same ratios.
        let large = Vec::from_iter(counts.iter().map(|count| count * 1e9));
        for weights in [Weights::Counts(counts), Weights::Sampling(large)] {
            let found = find(Rows {
                weights: &weights,
                ..people
            });
            for (person, goal) in (0..size).flat_map(|person| [0, 1, 2].map(|goal| (person, goal)))
            {
                let expected = expected.best(person, goal).map(|best| Move {
                    peer: best.peer.map(|peer| rows[peer as usize] as u32),
                    ..best
                });
                assert_eq!(found.best(person, goal), expected, "seed {seed}");
                moved += usize::from(expected.is_some_and(|best| best.peer.is_some()));
            }
        }
    }
    assert!(moved > 5000, "only {moved} moves were compared");
}

#[test]
fn a_move_costs_the_share_of_the_weight_that_it_passes() {
    let weights = [2f64.sqrt(), 1e-3, std::f64::consts::PI, 700.0];
    let rows = Rows {
        features: &[vec![1.0, 1.0, 2.0, 3.0]],
        groups: &[0; 4],
        benefits: &[0.0, 0.0, 1.0, 0.0],
        weights: &Weights::sampling(&weights),
    };
    let found = search_one_feature(Change::Both, rows, rows, Goal::Reward(1.0));
    for (person, passed) in [(0, weights[0] + weights[1]), (3, weights[3])] {
        let effort = found.best(person, 0).unwrap().effort;
        assert!((effort - passed / weights.iter().sum::<f64>()).abs() < 1e-14);
    }
}
