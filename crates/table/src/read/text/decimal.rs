//! Finds numbers in the columns that plain notation left as text, and infers the decimal mark.

use arrow_array::{Array as _, Float64Array, LargeStringArray};
use rayon::prelude::*;

use super::{amounts, spellings::doubt_collision};
use crate::doubt::About;
use crate::read::numbers::{localized, looks_numeric, whole_column};
use crate::read::{Decimal, Delimiter, Diagnostics, ReadAs, ReadError, ReadOptions};
use crate::{Array, Column};

/// What a text column's cells are under each decimal mark.
pub enum ParsedColumn {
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

impl ParsedColumn {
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
            let number = |cell| localized(cell, mark, declared.is_some()).map(Some);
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

/// Reads every column under both marks, after taking the unit off amounts that are declared numbers.
pub fn parsed_columns(
    columns: &mut [(String, Column)],
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<ParsedColumn>, ReadError> {
    let parse = |(name, column): &mut (String, Column)| {
        let mut unit = None;
        if options.types.get(name) == Some(&ReadAs::Number) && column.missing() < column.len() {
            unit = Some(String::new());
            if let Some((bare, own)) = amounts::strip(name, column)? {
                (*column, unit) = (bare, Some(own));
            }
        }
        let is_in_dollars_or_pounds =
            matches!(unit.as_deref(), Some("$" | "US$" | "USD" | "£" | "GBP"));
        let parsed = match (ParsedColumn::of(name, column, options), column.array()) {
            // `$41,670` is never 41 dollars and 67 cents.
            (ParsedColumn::Both { point, .. }, Array::Text(cells))
                if is_in_dollars_or_pounds && !cells.value_data().contains(&b'.') =>
            {
                ParsedColumn::Either(point)
            }
            // Nor is `52.240 €` 52 euros and 24 cents, whatever mark the other columns have.
            (ParsedColumn::Both { .. }, Array::Text(cells))
                if unit
                    .as_deref()
                    .is_some_and(|unit| !["", "%"].contains(&unit)) =>
            {
                let (row, value) =
                    first(cells, |cell| cell.contains([',', '.'])).unwrap_or_default();
                return Err(ReadError::AmbiguousNumber {
                    column: name.clone(),
                    row,
                    value,
                });
            }
            (parsed, _) => parsed,
        };
        Ok((parsed, unit))
    };
    // In order, so that the same fault is reported on any number of threads.
    let results: Vec<Result<_, ReadError>> = columns.par_iter_mut().map(parse).collect();
    let mut all = Vec::new();
    for (result, (name, _)) in results.into_iter().zip(columns) {
        let (parsed, unit) = result?;
        all.push(parsed);
        if let Some(unit) = unit {
            let conventions = amounts::conventions(name, &unit);
            diagnostics.conventions.extend(conventions);
        }
    }
    Ok(all)
}

/// The marks that the file's numbers have shown.
pub struct MarksSeen {
    /// Some number can only have a decimal point.
    pub point: bool,
    /// Some number can only have a decimal comma.
    pub comma: bool,
}

impl MarksSeen {
    /// Collects the marks in the parsed columns. `plain_point` is whether a plain number had a decimal point.
    pub fn new(parsed_columns: &[ParsedColumn], plain_point: bool) -> Self {
        let shows = |mark| {
            parsed_columns
                .iter()
                .any(|parsed| matches!(parsed, ParsedColumn::Only(only, _) if *only == mark))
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
pub fn resolve(
    columns: &mut [(String, Column)],
    parsed_columns: Vec<ParsedColumn>,
    marks_seen: &MarksSeen,
    delimiter: Delimiter,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<(), ReadError> {
    let mark = options.decimal.or(marks_seen.mark(delimiter));
    if options.decimal.is_none() {
        diagnostics.decimal = diagnostics.decimal.or(mark);
    }
    if mark == Some(Decimal::Comma) {
        diagnostics.note("decimal", "comma");
    }
    for ((name, column), parsed) in columns.iter_mut().zip(parsed_columns) {
        let Array::Text(cells) = column.array() else {
            continue;
        };
        if options.decimal.is_none()
            && mark.is_some()
            && matches!(parsed, ParsedColumn::Both { .. })
        {
            diagnostics.depend_on_decimal.push(name.clone());
        }
        let numbers = match (parsed, mark) {
            (ParsedColumn::Text, _) => {
                check_text(name, cells, options, diagnostics)?;
                continue;
            }
            (ParsedColumn::Either(numbers) | ParsedColumn::Only(Decimal::Point, numbers), _)
            | (ParsedColumn::Only(Decimal::Comma, numbers), Some(Decimal::Comma))
            | (ParsedColumn::Both { point: numbers, .. }, Some(Decimal::Point))
            | (ParsedColumn::Both { comma: numbers, .. }, Some(Decimal::Comma)) => numbers,
            _ if !options.types.contains_key(name) => {
                diagnostics.doubt(name, About::UnknownMark);
                continue;
            }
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
        let numbers = Array::Float(numbers).into();
        *column = if options.types.contains_key(name) {
            whole_column(column)
                .filter(|_| !cells.value_data().contains(&b'.'))
                .unwrap_or(numbers)
        } else {
            doubt_collision(name, column, &numbers, diagnostics);
            numbers
        };
    }
    Ok(())
}

/// Refuses text in a column that is declared numeric, and doubts it in one that is mostly numeric.
fn check_text(
    name: &str,
    cells: &LargeStringArray,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<(), ReadError> {
    let mark = options.decimal.unwrap_or(Decimal::Point);
    let first_non_numeric = |any_digits| {
        first(cells, |cell| !looks_numeric(cell))
            .or_else(|| first(cells, |cell| localized(cell, mark, any_digits).is_none()))
    };
    match options.types.get(name) {
        Some(ReadAs::Text) => {}
        Some(ReadAs::Number) => {
            let (row, value) = first_non_numeric(true).unwrap_or_default();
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
            match first_non_numeric(true) {
                Some(_) => diagnostics.doubt(name, About::TextAmongNumbers),
                None => diagnostics.note("text, to keep every digit", name),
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
