//! Normalises columns, so that equal data gives the same table in every file format.

use super::text::{self, numbers};
use super::{Columns, Decimal, Diagnostics, ReadAs, ReadError, ReadOptions};
use crate::date::Date;
use crate::distinct::{finite_numbers, number_column};
use crate::listing::listing;
use crate::lookup::{Codes, Lookup};
use crate::{Array, Column, Value};

/// Whole numbers as integers. Text cannot tell 12 from 12.0, and pandas writes one for the other.
pub fn ints_if_possible(column: Column) -> Column {
    match column.array() {
        Array::Float(cells)
            if cells
                .iter()
                .flatten()
                .all(|x| x.fract() == 0.0 && numbers::is_exact(x as i64)) =>
        {
            Array::Int(cells.unary(|x| x as i64)).into()
        }
        _ => column,
    }
}

/// Applies `missing` and `types` to a format that has types of its own.
pub fn apply_settings(
    columns: Columns,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let for_text = [
        ("delimiter", options.delimiter.is_some()),
        (
            "decimal",
            options.decimal.is_some()
                && !options.types.values().any(|kind| *kind == ReadAs::Number),
        ),
        ("row_names", options.row_names),
        ("header", options.header.is_some()),
        ("skip", options.skip.is_some()),
        ("skip_after_header", options.skip_after_header.is_some()),
        ("footer", options.footer.is_some()),
    ];
    let unused: Vec<&str> = for_text
        .iter()
        .filter(|(_, set)| *set)
        .map(|(name, _)| *name)
        .collect();
    if !unused.is_empty() {
        diagnostics.warn(format!(
            "the file is not delimited text, so {} had no effect",
            listing(unused)
        ));
    }
    let finish = |(name, column): (String, Column)| {
        let column = apply_null_values(column, options);
        let column = match (options.types.get(&name), column.array()) {
            (Some(ReadAs::Text), _) => Column::texts(
                column
                    .values()
                    .map(|cell| (!cell.is_null()).then(|| cell.to_string())),
            ),
            (Some(ReadAs::Number), Array::Text(_) | Array::Bytes(_)) => {
                as_numbers(&name, &column, options, diagnostics)?
            }
            _ => column,
        };
        Ok((name, column))
    };
    columns.into_iter().map(finish).collect()
}

/// Makes the values listed under `missing` missing, so that `-999` covers `-999.0` too.
pub fn apply_null_values(column: Column, options: &ReadOptions) -> Column {
    let is_text = matches!(column.array(), Array::Text(_));
    let marker = |text: &String| {
        if is_text {
            Some(text.as_str().into())
        } else {
            numbers::value(text)
        }
    };
    let mut markers: Vec<Value> = options.listed_missing().filter_map(marker).collect();
    // A column of timestamps holds the day 9999-12-31 as its midnight.
    let midnights = (options.listed_missing())
        .map(|text| format!("{text} 00:00:00"))
        .filter(|moment| is_text && Date::parse(moment).is_some());
    markers.extend(midnights.flat_map(|moment| [format!("{moment}Z"), moment].map(Value::Text)));
    if markers.is_empty() || matches!(column.array(), Array::Bool(_)) {
        return column;
    }
    let markers = Lookup::new(&markers, Codes::AsWritten);
    let place = |(row, cell): (usize, Value)| {
        if markers.has(&cell) { usize::MAX } else { row }
    };
    column.take(&column.values().enumerate().map(place).collect::<Vec<_>>())
}

/// Text that `types` declares to be numbers.
fn as_numbers(
    name: &str,
    column: &Column,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Column, ReadError> {
    let numbers = match (column.array(), finite_numbers(column)) {
        (_, Ok(numbers)) if options.decimal != Some(Decimal::Comma) => {
            numbers::whole_column(column).unwrap_or_else(|| number_column(&numbers))
        }
        (Array::Bytes(_), Err(row)) => {
            return Err(ReadError::NotANumber {
                column: name.to_owned(),
                row: row + 1,
                value: column.value(row).to_string(),
            });
        }
        _ => text::declared_numbers(name, column, options, diagnostics)?,
    };
    Ok(apply_null_values(ints_if_possible(numbers), options))
}
