//! Seeded populations for tests, and the definitions written out slowly to compare against.

use super::effort::{CategoryCost, Change, Combine, EffortModel, GroupCosts, Rows};
use super::{Interrupted, measures::PerPerson};
use effortlab_note::Reason;
use effortlab_numeric::{random::Random, weights::Weights};

pub fn no_progress(_done: usize, _total: usize) -> Result<(), Interrupted> {
    Ok(())
}

pub fn unweighted<'a>(
    features: &'a [Vec<f64>],
    groups: &'a [u32],
    benefits: &'a [f64],
) -> Rows<'a> {
    Rows {
        features,
        groups,
        benefits,
        weights: &Weights::Equal,
    }
}

/// A model in which entry is free and every feature weighs 1.
pub fn plain_model(changes: Vec<Change>, combine: Combine, groups: usize) -> EffortModel {
    let costs = GroupCosts {
        entry: 0.0,
        weights: vec![1.0; changes.len()],
    };
    EffortModel {
        feature_count: changes.len(),
        changes,
        combine,
        group_costs: vec![costs; groups],
    }
}

pub fn measure(values: Vec<f64>, is_share: bool, nobody: Reason) -> PerPerson {
    PerPerson {
        range: None,
        values,
        is_share,
        nobody,
        counted: None,
    }
}

pub fn pick<T: Clone>(random: &mut Random, options: &[T]) -> T {
    options[random.below(options.len())].clone()
}

/// A feature of any kind, and how many distinct values it takes.
pub fn feature(random: &mut Random) -> (Change, usize) {
    let levels = pick(random, &[1, 2, 3, 5, 1000]);
    let matrix = (0..3)
        .map(|_| {
            (0..3)
                .map(|_| pick(random, &[None, Some(0.0), Some(0.25), Some(2.0)]))
                .collect()
        })
        .collect();
    let kinds = [
        (Change::Both, levels),
        (Change::Both, levels),
        (Change::Both, levels),
        (Change::Up, levels),
        (Change::Down, levels),
        (Change::OnlyUp, levels),
        (Change::OnlyDown, levels),
        (Change::Fixed, 2),
        (Change::Category(CategoryCost::Constant(0.5)), 3),
        (Change::Category(CategoryCost::Matrix(matrix)), 3),
    ];
    pick(random, &kinds)
}

/// Columns for the features: whole numbers, or for every other ranked one fractions around zero.
pub fn columns(random: &mut Random, features: &[(Change, usize)], rows: usize) -> Vec<Vec<f64>> {
    let column = |(index, (change, levels)): (usize, &(Change, usize))| {
        let whole = index % 2 == 0 || matches!(change, Change::Category(_));
        let (shift, scale) = if whole { (0.0, 1.0) } else { (1.0, -0.3) };
        (0..rows)
            .map(|_| (random.below(*levels) as f64 - shift) * scale)
            .collect()
    };
    features.iter().enumerate().map(column).collect()
}

pub fn groups(random: &mut Random, count: usize, rows: usize) -> Vec<u32> {
    // The smaller of two draws makes the later groups small.
    (0..rows)
        .map(|_| random.below(count).min(random.below(count)) as u32)
        .collect()
}

/// A count for each row, and each row repeated that often.
pub fn counts(random: &mut Random, rows: usize) -> (Vec<f64>, Vec<usize>) {
    let counts = Vec::from_iter((0..rows).map(|_| pick(random, &[1.0, 1.0, 2.0, 3.0, 11.0])));
    let repeated = (0..rows)
        .flat_map(|row| vec![row; counts[row] as usize])
        .collect();
    (counts, repeated)
}

pub fn take<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|row| values[*row]).collect()
}

/// The values that the members of `group` have, in order.
pub fn sorted_within(column: &[f64], groups: &[u32], group: u32) -> Vec<f64> {
    let members = column
        .iter()
        .zip(groups)
        .filter(|(value, own)| **own == group && !value.is_nan());
    let mut values: Vec<f64> = members.map(|(value, _)| *value).collect();
    values.sort_by(f64::total_cmp);
    values
}

/// How many of the sorted `peers` a move passes and what it costs as a change of category, or
/// `None` if it is impossible.
pub fn cost(change: &Change, peers: &[f64], from: f64, to: f64) -> Option<(f64, f64)> {
    let below = |value: f64| peers.partition_point(|&peer| peer < value) as f64;
    let above = |value: f64| (peers.len() - peers.partition_point(|&peer| peer <= value)) as f64;
    match (change, to > from) {
        _ if from == to => Some((0.0, 0.0)),
        (Change::Both | Change::Up | Change::OnlyUp, true) => Some((below(to) - below(from), 0.0)),
        (Change::Both | Change::Down | Change::OnlyDown, false) => {
            Some((above(to) - above(from), 0.0))
        }
        (Change::Up, false) | (Change::Down, true) => Some((0.0, 0.0)),
        (Change::OnlyUp, false) | (Change::OnlyDown, true) | (Change::Fixed, _) => None,
        (Change::Category(CategoryCost::Constant(cost)), _) => Some((0.0, *cost)),
        (Change::Category(CategoryCost::Matrix(costs)), _) => {
            costs[from as usize][to as usize].map(|cost| (0.0, cost))
        }
    }
}
