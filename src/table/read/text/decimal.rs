//! Finds numbers in the columns that plain notation left as text, and settles the decimal mark.

use arrow_array::{Array as _, Float64Array, LargeStringArray};
use rayon::prelude::*;

use super::numbers::{looks_numeric, written};
use crate::table::read::{Decimal, Delimiter, ReadAs, ReadError, ReadOptions, Remarks};
use crate::table::{Array, Column};

/// What a text column's cells are under each decimal mark.
pub enum Reading {
    /// Not numbers.
    Text,
    /// The same numbers under either mark.
    Either(Float64Array),
    /// Numbers under one mark only.
    Only(Decimal, Float64Array),
    /// Different numbers under the two marks.
    Both {
        point: Float64Array,
        comma: Float64Array,
    },
}

impl Reading {
    /// Reads a column under both marks.
    pub fn of(name: &str, column: &Column, options: &ReadOptions) -> Self {
        let declared = options.types.get(name);
        let (Array::Text(cells), None | Some(ReadAs::Number)) = (column.array(), declared) else {
            return Self::Text;
        };
        let under = |mark: Decimal| -> Option<Float64Array> {
            if options.decimal.is_some_and(|set| set != mark) {
                return None;
            }
            let number = |cell| written(cell, mark, declared.is_some()).map(Some);
            cells
                .iter()
                .map(|cell| cell.map_or(Some(None), number))
                .collect()
        };
        match (under(Decimal::Point), under(Decimal::Comma)) {
            (None, None) => Self::Text,
            (Some(point), None) => Self::Only(Decimal::Point, point),
            (None, Some(comma)) => Self::Only(Decimal::Comma, comma),
            (Some(point), Some(comma)) if point == comma => Self::Either(point),
            (Some(point), Some(comma)) => Self::Both { point, comma },
        }
    }
}

/// Reads every column under both marks.
pub fn readings(columns: &[(String, Column)], options: &ReadOptions) -> Vec<Reading> {
    columns
        .par_iter()
        .map(|(name, column)| Reading::of(name, column, options))
        .collect()
}

/// The marks that the file's numbers have shown.
pub struct Evidence {
    /// Some number can only have a decimal point.
    pub point: bool,
    /// Some number can only have a decimal comma.
    pub comma: bool,
}

impl Evidence {
    /// Gathers what the readings show; `plain_point` says what the plain numbers showed.
    pub fn new(readings: &[Reading], plain_point: bool) -> Self {
        let shows = |mark| {
            readings
                .iter()
                .any(|reading| matches!(reading, Reading::Only(only, _) if *only == mark))
        };
        Self {
            point: plain_point || shows(Decimal::Point),
            comma: shows(Decimal::Comma),
        }
    }

    /// The file's mark, unless it is in doubt. In a comma-separated file, `1,2` may well be a list.
    fn mark(&self, delimiter: Delimiter) -> Option<Decimal> {
        match (self.point, self.comma) {
            (true, false) => Some(Decimal::Point),
            (false, true) if delimiter != Delimiter::Comma => Some(Decimal::Comma),
            _ => None,
        }
    }
}

/// Replaces each column that holds numbers with those numbers.
pub fn settle(
    columns: &mut [(String, Column)],
    readings: Vec<Reading>,
    evidence: &Evidence,
    delimiter: Delimiter,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<(), ReadError> {
    let mark = options.decimal.or(evidence.mark(delimiter));
    if mark == Some(Decimal::Comma) {
        remarks.note("decimal", "comma");
    }
    for ((name, column), reading) in columns.iter_mut().zip(readings) {
        let Array::Text(cells) = column.array() else {
            continue;
        };
        let numbers = match (reading, mark) {
            (Reading::Text, _) => {
                check_text(name, cells, options, remarks)?;
                continue;
            }
            (Reading::Either(numbers) | Reading::Only(Decimal::Point, numbers), _)
            | (Reading::Only(Decimal::Comma, numbers), Some(Decimal::Comma))
            | (Reading::Both { point: numbers, .. }, Some(Decimal::Point))
            | (Reading::Both { comma: numbers, .. }, Some(Decimal::Comma)) => numbers,
            _ => {
                let (row, value) =
                    first(cells, |cell| cell.contains([',', '.'])).unwrap_or_default();
                return Err(ReadError::AmbiguousNumber {
                    column: name.clone(),
                    row,
                    value,
                });
            }
        };
        *column = Array::Float(numbers).into();
    }
    Ok(())
}

/// Points out the few cells that keep a column from being numbers.
fn check_text(
    name: &str,
    cells: &LargeStringArray,
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<(), ReadError> {
    let mark = options.decimal.unwrap_or(Decimal::Point);
    let odd_one = |any_digits| {
        first(cells, |cell| !looks_numeric(cell))
            .or_else(|| first(cells, |cell| written(cell, mark, any_digits).is_none()))
    };
    match options.types.get(name) {
        Some(ReadAs::Text) => {}
        Some(ReadAs::Number) => {
            let (row, value) = odd_one(true).unwrap_or_default();
            return Err(ReadError::NotANumber {
                column: name.to_owned(),
                row,
                value,
            });
        }
        None => {
            let sample = || cells.iter().flatten().take(1000);
            if 2 * sample().filter(|cell| looks_numeric(cell)).count() < sample().count()
                || cells.is_empty()
            {
                return Ok(());
            }
            match odd_one(true) {
                Some((row, value)) => remarks.warn(format!(
                    "column `{name}` is mostly numbers but was read as text, because row {row} has `{value}`; mend it, list it under `missing`, or confirm with `types`"
                )),
                None => remarks.note("text, to keep every digit", name),
            }
        }
    }
    Ok(())
}

/// The row, from 1, and the text of the first cell that passes a test.
fn first(cells: &LargeStringArray, test: impl Fn(&str) -> bool) -> Option<(usize, String)> {
    let mut rows = cells.iter().zip(1..);
    rows.find_map(|(cell, row)| {
        cell.filter(|cell| test(cell))
            .map(|cell| (row, cell.to_owned()))
    })
}
