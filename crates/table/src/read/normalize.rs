//! Normalises columns, so that equal data gives the same table in every file format.

use super::coerce::{apply_null_values, ints_if_possible};
use super::{Columns, Decimal, Diagnostics, ReadAs, ReadError, ReadOptions, numbers, text};
use crate::distinct::{finite_numbers, number_column};
use crate::{Array, Column};

/// Applies `missing` and `types` to a format that has types of its own.
pub fn apply_settings(
    columns: Columns,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let finish = |(name, column): (String, Column)| {
        if column.in_file().is_some() {
            return Ok((name, column));
        }
        let column = apply_null_values(column, options);
        let column = match (options.types.get(&name), column.array()) {
            (Some(ReadAs::Text), _) => Column::texts(
                column
                    .values()
                    .map(|cell| (!cell.is_null()).then(|| cell.to_string())),
            ),
            (Some(ReadAs::Number), Array::Text(_) | Array::Bytes(_) | Array::Temporal(_)) => {
                as_numbers(&name, &column, options, diagnostics)?
            }
            _ => column,
        };
        Ok((name, column))
    };
    columns.into_iter().map(finish).collect()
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
        (Array::Bytes(_) | Array::Temporal(_), Err(row)) => {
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
