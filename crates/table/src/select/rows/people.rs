//! How many people stand behind a selection's cells, where a row may be a person.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Cell, ROW, Row, SelectError, Selected, Weightings};
use super::{all_rows, finite, identity, is_metrics};
use crate::{Part, Value, metrics};

/// A row that has a number in a selection's column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Person {
    /// The positions of its gathered part, and of the row in that.
    pub row: [usize; 2],
    /// The number of its task and round, in each of which one person may appear once.
    pub copy: usize,
    /// How many people the row is.
    pub people: usize,
}

/// Whether the table sums people up: it holds metrics, or is a built-in output about a model.
/// Nothing is known of any other table, so its rows count as people.
fn is_summary(part: &Part) -> bool {
    let names: Vec<&str> = part.table.names().collect();
    metrics::COLUMNS.iter().all(|name| names.contains(name))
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

    /// The stages and the column that the selection reads.
    pub(crate) fn source(&self) -> (Vec<String>, String) {
        (self.selection.from.to_vec(), self.selection.column.clone())
    }

    /// Every gathered row that has a number, also those that `where` drops.
    pub(crate) fn everybody(&self) -> Vec<Person> {
        let (parts, weightings) = (&self.gathered.parts, Weightings::of(self.gathered));
        let mut copies = IndexSet::new();
        let person = |row: Row| {
            finite(&row.get(&self.selection.column))?;
            let part = parts.element_offset(row.part)?;
            Some(Person {
                row: [part, row.index],
                copy: copies.insert_full((part, identity([&row.get("round")]))).0,
                people: weightings.size_of(&row),
            })
        };
        all_rows(parts.iter()).filter_map(person).collect()
    }

    /// For each cell of [`Selected::samples`], how often it may hold one person: once per task and round that it pools.
    pub fn copies(&self, keys: &[String]) -> Result<Vec<Cell<usize>>, SelectError> {
        let weightings = Weightings::of(self.gathered);
        self.cells(keys, |rows| Ok(rows_per_copy(rows, &weightings).count()))
    }
}
