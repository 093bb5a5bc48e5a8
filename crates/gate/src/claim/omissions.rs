//! Finds the metrics that a claim seems to cover, but that its `where` drops without a word.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{Case, describe, estimates::Estimates, may_match, warnings::without_rows};
use crate::claim_warning::ClaimWarning;
use effortlab_table::Value;
use effortlab_table::select::{Alternative, Selection, identity};

/// The columns of metrics that hold results, where the others hold names.
const RESULTS: [&str; 4] = ["value", "n", "low", "high"];

/// Longer lists are of ids, and nobody expects every pair of those.
const MAX_PAIRS: usize = 10_000;

/// A warning for each way in which the selection loses rows of metrics.
pub(super) fn warnings(values: &Estimates, selection: &Selection) -> Vec<ClaimWarning> {
    let mut texts = Vec::new();
    let mut gaps = IndexSet::new();
    for alternative in selection.filter.alternatives() {
        for column in RESULTS {
            let dropped = dropped_by(values, alternative, column);
            if (dropped.iter()).any(|&row| values.value(row, column).is_null()) {
                texts.push(format!(
                    "the rows whose `{column}` is undefined or suppressed, since `where` tests that column"
                ));
            } else if column == selection.column && !dropped.is_empty() {
                texts.push(format!(
                    "some values for their size alone, since `where` tests `{column}`, as the claim does"
                ));
            }
        }
        // A group can die out in a simulation.
        let at_other_rounds = dropped_by(values, alternative, "round").into_iter();
        let keys = Vec::from_iter(selection.every.iter().filter(|key| *key != "round"));
        let cases = at_other_rounds.map(|row| {
            let level = |&key: &&String| (key.clone(), values.value(row, key));
            keys.iter().map(level).collect()
        });
        gaps.extend(uncovered(values, &keys, cases));
        gaps.extend(unmatched_pairs(values, selection, alternative));
    }
    if !gaps.is_empty() && values.absent.is_empty() {
        texts.push(without_rows(&gaps));
    }
    texts.into_iter().map(ClaimWarning::LeftOut).collect()
}

/// The rows of metrics that are not selected, though they meet every condition but that on `column`.
fn dropped_by(values: &Estimates, alternative: &Alternative, column: &str) -> Vec<[usize; 2]> {
    if !alternative.contains_key(column) {
        return Vec::new();
    }
    let selected: HashSet<_> = values.cells.iter().flat_map(|cell| &cell.rows).collect();
    let others = alternative.iter().filter(|(name, _)| *name != column);
    let others = Vec::from_iter(others.map(|(name, condition)| (name, condition.matcher())));
    (values.gathered.parts.iter().enumerate())
        .filter(|(_, part)| {
            ["metric", column].map(|name| part.table.get(name).is_some()) == [true; 2]
        })
        .filter(|(_, part)| may_match(alternative, &part.labels))
        .flat_map(|(at, part)| (0..part.table.rows()).map(move |row| [at, row]))
        .filter(|row| !selected.contains(row))
        .filter(|&row| (others.iter()).all(|(name, other)| other.admits(&values.value(row, name))))
        .collect()
}

/// The pairs of values that `where` lists in two columns of `every`, and that no row has.
fn unmatched_pairs(
    values: &Estimates,
    selection: &Selection,
    alternative: &Alternative,
) -> Vec<String> {
    let is_axis = |key: &str| {
        let mut labels = values.gathered.parts.iter().flat_map(|part| &part.labels);
        labels.any(|(axis, _)| axis == key)
    };
    let lists = (selection.every.iter().filter(|key| !is_axis(key)))
        .filter_map(|key| Some((key, Vec::from_iter(alternative.get(key)?.wanted()))))
        // A group belongs to one attribute, so most pairs with it cannot exist.
        .filter(|(key, wanted)| *key != "group" && wanted.len() * wanted.len() <= MAX_PAIRS);
    let lists = Vec::from_iter(lists);
    let mut gaps = Vec::new();
    for ((one, firsts), (other, seconds)) in lists.iter().tuple_combinations() {
        let pair = |(&first, &second): (&&Value, &&Value)| {
            vec![
                (one.to_string(), first.clone()),
                (other.to_string(), second.clone()),
            ]
        };
        let pairs = firsts.iter().cartesian_product(seconds).map(pair);
        gaps.extend(uncovered(values, &[one, other], pairs));
    }
    gaps
}

/// Those of `cases`, each with a value for every one of `keys`, that no estimate is about.
fn uncovered(
    values: &Estimates,
    keys: &[&String],
    cases: impl Iterator<Item = Case>,
) -> Vec<String> {
    let levels = |case: &Case| {
        let level = |key: &&String| case.iter().find(|(column, _)| column == *key);
        identity(keys.iter().filter_map(level).map(|(_, level)| level))
    };
    let covered: HashSet<_> = values.cells.iter().map(|cell| levels(&cell.case)).collect();
    let gaps = cases.filter(|case| !covered.contains(&levels(case)));
    gaps.map(|case| describe(&case)).collect()
}
