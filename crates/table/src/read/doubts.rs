//! Finds what is in doubt in a table that was read as its settings say, but perhaps not as they were meant.

use super::{Columns, Diagnostics, ReadOptions, text::amounts};
use crate::{
    Array, Column, Value,
    doubt::{About, are_short_codes},
};

/// The columns, each with the doubts that the reader found and those that show in its cells.
pub fn attach(
    mut columns: Columns,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Columns {
    let mut doubts = std::mem::take(&mut diagnostics.doubts);
    // A repeated name is harmless if both columns are the same.
    let named = |name: &str| {
        columns
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, column)| column)
    };
    doubts.retain(|(first, about)| !matches!(about, About::RepeatedName(second) if named(first) == named(second)));
    doubts.extend(totals(&columns, options));

    let is_listed = |marker: &str| options.listed_missing().any(|listed| listed == marker);
    for (name, column) in decoded(&columns) {
        let has_na = (diagnostics.markers.iter()).any(|(of, marker)| of == name && marker == "NA");
        let may_be_codes = || match column.array() {
            Array::Text(cells) if column.missing() < column.len() => are_short_codes(cells),
            _ => column.missing() == column.len(),
        };
        if has_na && !is_listed("NA") && may_be_codes() {
            doubts.push((name.clone(), About::NaCode));
        }
        let Array::Text(cells) = column.array() else {
            continue;
        };
        if !options.types.contains_key(name) && amounts::example(cells).is_some() {
            doubts.push((name.clone(), About::Amounts));
        }
    }
    for (name, about) in doubts {
        if let Some((_, column)) = columns.iter_mut().find(|(own, _)| *own == name) {
            *column = column.clone().doubted(&name, about);
        }
    }
    columns
}

/// A column is left in its file only if it is known to raise none of these doubts.
fn decoded(columns: &Columns) -> impl Iterator<Item = &(String, Column)> {
    (columns.iter()).filter(|(_, column)| column.in_file().is_none())
}

/// The columns in which the last row, or else the first, is the sum of the others, if that is too much for chance.
fn totals(columns: &Columns, options: &ReadOptions) -> Vec<(String, About)> {
    let rows = columns.first().map_or(0, |(_, column)| column.len());
    let ends = [(true, options.footer), (false, options.skip_after_header)];
    for (is_last, _) in ends
        .into_iter()
        .filter(|(_, skipped)| rows > 2 && *skipped != Some(0))
    {
        let row = if is_last { rows - 1 } else { 0 };
        let summed = decoded(columns)
            .filter_map(|(name, column)| Some((name, column, terms_of_total(column, row)?)));
        let summed = Vec::from_iter(summed);
        // A few small numbers add up to another by chance, and so do two round ones.
        let is_telling = |&(_, column, terms): &(_, &Column, usize)| {
            terms >= 5
                || terms >= 3
                    && column
                        .value(row)
                        .number()
                        .is_some_and(|sum| sum.abs() >= 100.0)
        };
        // Columns that count 1, 2, 3 or 10, 20, 30 add up together, and show nothing by it.
        let is_counting = |&(_, column, terms): &(_, &Column, usize)| {
            let sum = column.value(row).number();
            let is_third = |cell: Value| cell.number().map(|cell| 3.0 * cell) == sum;
            terms == 2 && column.values().any(is_third)
        };
        let is_repeated = summed.len() > 1 && !summed.iter().all(is_counting);
        if is_repeated || summed.iter().any(is_telling) {
            let doubt = |(name, column, _): (&String, &Column, _)| {
                (
                    name.clone(),
                    About::Totals {
                        sum: column.value(row),
                        is_last,
                    },
                )
            };
            return summed.into_iter().map(doubt).collect();
        }
    }
    Vec::new()
}

/// How many of the other cells add up to the one in `row`, if two or more do and it is the largest.
fn terms_of_total(column: &Column, row: usize) -> Option<usize> {
    let total = column.value(row).number()?;
    let others = column.values().enumerate().filter(|(at, _)| *at != row);
    let (sum, terms) = sum_below(total, others.map(|(_, cell)| cell))?;
    (terms > 1 && (sum - total).abs() <= 1e-9 * total.abs()).then_some(terms)
}

/// The sum of some cells and how many are not 0, unless they rule out that `total` is their column's. In nearly every column, a few do.
pub fn sum_below(total: f64, cells: impl Iterator<Item = Value>) -> Option<(f64, usize)> {
    let (mut sum, mut terms) = (0.0, 0);
    for cell in cells {
        let cell = cell.number().unwrap_or(0.0);
        if !total.is_finite() || cell.abs() >= total.abs() || sum > 2.0 * total.abs() {
            return None;
        }
        (sum, terms) = (sum + cell, terms + usize::from(cell != 0.0));
    }
    Some((sum, terms))
}
