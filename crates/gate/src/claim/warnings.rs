//! Finds what in the results makes a verdict doubtful.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{describe, estimates::Estimates, grouped, may_match};
use crate::claim_warning::ClaimWarning;

use effortlab_table::select::{Estimate, REPEATS, Selection, display_value};
use effortlab_table::{Part, Value};

/// The most labels or cases that a warning lists.
const MAX_LISTED: usize = 5;

/// A warning for each measure and statistic whose rows say that they come from a search.
pub(super) fn inexact(values: &Estimates, selection: &Selection) -> IndexSet<ClaimWarning> {
    let rows = values.cells.iter().flat_map(|cell| &cell.rows);
    let warning = |&row: &[usize; 2]| {
        let text = |column| values.value(row, column).to_string();
        Some(ClaimWarning::Inexact {
            search: values.note(row).search()?,
            metric: text("metric"),
            statistic: text("statistic"),
        })
    };
    let is_count = selection.column == "n";
    rows.filter(|_| !is_count).filter_map(warning).collect()
}

/// A warning if both estimates have seeds, or folds, but their means are over different ones.
pub(super) fn different_repeats(
    column: &'static str,
    one: &Estimate,
    other: &Estimate,
) -> Option<ClaimWarning> {
    let sides = [one, other].map(|estimate| -> IndexSet<String> {
        let averaged = (estimate.per_repeat.iter()).filter(|repeat| repeat.value.is_some());
        averaged
            .map(|repeat| match column {
                "seed" => &repeat.seed,
                _ => &repeat.fold,
            })
            .filter(|label| estimate.mean.is_some() && !label.is_null())
            .map(Value::to_string)
            .collect()
    });
    let [one, other] = &sides;
    // One seed against another is asked for by name, and averages nothing.
    let is_averaged = one.len().min(other.len()) > 0 && one.len().max(other.len()) > 1;
    (is_averaged && one != other).then(|| ClaimWarning::DifferentRepeats {
        column,
        sides: sides.each_ref().map(|labels| listed(labels, ", ")),
    })
}

/// A warning if `where` matches in some of the tasks that the selection ranges over, but not in others:
/// one data set may spell a group differently, or one method lack a measure.
pub(super) fn left_out(
    values: &Estimates,
    selection: &Selection,
    compared_by: &[String],
) -> Option<ClaimWarning> {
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
    (!gaps.is_empty()).then(|| ClaimWarning::LeftOut(without_rows(&gaps)))
}

/// Words for the cases that `where` matches no row of.
pub(super) fn without_rows(gaps: &IndexSet<String>) -> String {
    let gaps = listed(gaps, "; ");
    format!("what has no row that matches `where`: {gaps}")
}

fn listed(items: &IndexSet<String>, separator: &str) -> String {
    let shown = items.iter().take(MAX_LISTED).join(separator);
    match items.len().saturating_sub(MAX_LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
