//! How many people stand behind a selection's cells, where a row may be a person.

use std::collections::HashMap;

use super::{Cell, ROW, Row, SelectError, Selected, Weightings, finite, identity, is_metrics};
use crate::{Part, Value};

/// Whether the table sums people up: it holds metrics, or is a built-in output about a model.
/// Nothing is known of any other table, so its rows count as people.
fn is_summary(part: &Part) -> bool {
    let names: Vec<&str> = part.table.names().collect();
    is_metrics(part)
        || matches!(
            names[..],
            ["feature", "weight"]
                | ["epoch", "metric", "value"]
                | [.., "value", "chosen", "note"]
                | [.., "chosen", "reason"]
                | ["round", "attribute", "group", "x", "density"]
        )
}

/// The number of people in `rows` from each task and round. One person may appear once in each.
fn rows_per_copy<'a>(
    rows: impl IntoIterator<Item = &'a Row<'a>>,
    weightings: &Weightings,
) -> impl Iterator<Item = usize> {
    let mut counts = HashMap::new();
    for row in rows {
        let copy = (std::ptr::from_ref(row.part), identity([&row.get("round")]));
        *counts.entry(copy).or_insert(0) += weightings.size_of(row);
    }
    counts.into_values()
}

fn any_person(rows: &[Row]) -> bool {
    let mut parts = rows.chunk_by(|a, b| std::ptr::eq(a.part, b.part));
    parts.any(|rows| !is_summary(rows[0].part))
}

impl Selected<'_> {
    /// Whether any selected row may be a person.
    pub fn has_people(&self) -> bool {
        any_person(&self.rows)
    }

    /// Whether any selected row is a person, or a metric about fewer than `least` people.
    pub fn has_rows_below(&self, least: usize) -> bool {
        let is_small = |row: &Row| {
            is_metrics(row.part) && finite(&row.get("n")).is_some_and(|n| n < least as f64)
        };
        least > 1 && (self.has_people() || self.rows.iter().any(is_small))
    }

    /// A test of whether a value in a column can only be known from people's rows, and not from the pipeline's axes or `where`.
    pub fn personal_values(&self) -> impl Fn(&str, &Value) -> bool {
        let (axes, has_people) = (self.axes(), self.has_people());
        move |column, value| {
            let mut wanted = self.selection.filter.wanted_in(column);
            has_people
                && !(value.is_null() || axes.contains(column) || column == "round")
                && !wanted.any(|wanted| wanted.matches(value))
        }
    }

    /// For each cell of [`Selected::estimates`] that reads people's rows, the fewest people behind it in any task.
    pub fn people(&self, keys: &[String]) -> Result<Vec<Cell<Option<usize>>>, SelectError> {
        let (selection, axes) = (self.selection, self.axes());
        let mut extremes = selection.max_over.iter().chain(selection.min_over.iter());
        // The largest income is one person's income.
        let picks_one = extremes.any(|name| !axes.contains(name.as_str()) && name != "round")
            && !selection.mean_over.iter().any(|name| name == ROW);
        let weightings = Weightings::of(self.gathered);
        self.cells(keys, |rows| {
            let has_value = |row: &&Row| finite(&row.get(&selection.column)).is_some();
            Ok(match any_person(rows) {
                false => None,
                true if picks_one => Some(1),
                true => (rows_per_copy(rows.iter().filter(has_value), &weightings).min())
                    .or_else(|| rows_per_copy(rows, &weightings).min()),
            })
        })
    }

    /// For each cell of [`Selected::samples`], how often it may hold one person: once per task and round that it pools.
    pub fn copies(&self, keys: &[String]) -> Result<Vec<Cell<usize>>, SelectError> {
        let weightings = Weightings::of(self.gathered);
        self.cells(keys, |rows| Ok(rows_per_copy(rows, &weightings).count()))
    }
}
