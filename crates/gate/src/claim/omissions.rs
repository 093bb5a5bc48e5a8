//! Finds the metrics that a claim seems to cover, but that its `where` drops.

use std::collections::HashSet;

use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::{
    Part, Value,
    select::{Alternative, REPEATS, Selection, display_value, identity},
};
use effortlab_text::listing::listing;
use indexmap::IndexSet;
use itertools::Itertools;

use super::{Case, describe, estimates::Estimates, grouped, may_match};

/// The columns of metrics that hold results, where the others hold names.
const RESULTS: [&str; 5] = ["value", "n", "low", "high", "p"];

/// Longer lists are of ids, and nobody expects every pair of those.
const MAX_PAIRS: usize = 10_000;

/// A doubt for each way in which the selection loses rows. Its values are also `compared_by` these columns.
pub(super) fn doubts(
    values: &Estimates,
    selection: &Selection,
    compared_by: &[String],
) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let mut gaps = IndexSet::new();
    for alternative in selection.filter.alternatives() {
        for column in RESULTS
            .into_iter()
            .filter(|column| !is_axis(values, column))
        {
            let dropped = dropped_by(values, alternative, column);
            // Leaving out small groups is usual, and a suppressed one has no `n`.
            let drops_undefined = column != "n"
                && dropped
                    .iter()
                    .any(|&row| values.value(row, column).is_null());
            // An interval's ends follow its value.
            let is_tested = (column == "n") == (selection.column == "n");
            if drops_undefined || is_tested && !dropped.is_empty() {
                let what = if drops_undefined {
                    "is undefined"
                } else {
                    "might fail the claim"
                };
                doubts.push(DoubtName::LeftOutRows.doubt(
                    format!(
                        "`where` tests `{column}`, and so leaves out rows in which that {what}"
                    ),
                    format!(
                        "remove `{column}` from `where`, and leave groups out by name or by `n`"
                    ),
                ));
            }
        }
        // A group can die out in a simulation.
        let at_other_rounds = dropped_by(values, alternative, "round").into_iter();
        let keys = Vec::from_iter(selection.every.iter().filter(|key| *key != "round"));
        let case = |row| -> Case {
            let level = |&key: &&String| (key.clone(), values.value(row, key));
            keys.iter().map(level).collect()
        };
        let too_small = Vec::from_iter(dropped_by(values, alternative, "n").into_iter().map(case));
        let cases = at_other_rounds
            .map(case)
            .filter(|case| !too_small.contains(case));
        gaps.extend(uncovered(values, &keys, cases));
        gaps.extend(unmatched_pairs(values, selection, alternative));
    }
    if !values.absent.is_empty() {
        gaps.clear();
    }
    gaps.extend(unmatched_tasks(values, selection, compared_by));
    doubts.extend((!gaps.is_empty()).then(|| {
        DoubtName::LeftOutRows.doubt(
            format!(
                "the claim would leave out {}, where no row matches `where`",
                listing(&gaps)
            ),
            "spell the values alike everywhere, or have `where` name only what is meant",
        )
    }));
    doubts
}

fn is_axis(values: &Estimates, column: &str) -> bool {
    let mut labels = values.gathered.parts.iter().flat_map(|part| &part.labels);
    labels.any(|(axis, _)| axis == column)
}

/// The tasks that the selection ranges over in which `where` matches less than in others:
/// one data set may spell a group differently, or one method lack a measure.
fn unmatched_tasks(
    values: &Estimates,
    selection: &Selection,
    compared_by: &[String],
) -> IndexSet<String> {
    let is_ranged_over = |axis: &str| {
        let mut named = (values.keys.iter().chain(selection.reduced())).chain(compared_by);
        REPEATS.contains(&axis) || named.any(|name| name == axis)
    };
    let mut parts = Vec::from_iter((values.gathered.parts.iter()).map(|part| (part, Vec::new())));
    for &row in values.cells.iter().flat_map(|cell| &cell.rows) {
        parts[row[0]].1.push(row);
    }
    let label = |part: &Part, column: &str| {
        let found = part.labels.iter().find(|(axis, _)| axis == column);
        found.map(|(_, label)| label.clone())
    };
    let mut gaps = IndexSet::new();
    for alternative in selection.filter.alternatives() {
        let admitted = (parts.iter()).filter(|(part, _)| may_match(alternative, &part.labels));
        let cases = grouped(admitted, |(part, _)| &part.labels, is_ranged_over);
        for (case, parts) in cases.iter().filter(|_| cases.len() > 1) {
            let rows = || parts.iter().flat_map(|(_, rows)| rows);
            if rows().next().is_none() {
                gaps.insert(describe(case));
                continue;
            }
            let is_column =
                |column: &str| parts.iter().all(|(part, _)| label(part, column).is_none());
            for (column, condition) in alternative {
                if !is_column(column) || condition.wanted().nth(1).is_none() {
                    continue;
                }
                let cells = || rows().map(|&row| values.value(row, column));
                let texts: HashSet<String> = cells().map(|cell| cell.to_string()).collect();
                let unmatched = condition.wanted().filter(|wanted| {
                    !texts.contains(&wanted.to_string())
                        && !cells().any(|cell| wanted.matches(&cell))
                });
                for value in unmatched.map(display_value) {
                    gaps.insert(format!("{}, {column}={value}", describe(case)));
                }
            }
        }
    }
    gaps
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
    let lists = (selection.every.iter().filter(|key| !is_axis(values, key)))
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
