//! Between a population's raw columns and the numbers that methods work on.

use itertools::Itertools;

use super::{Attribute, PopulationError};
use crate::distinct::{Distinct, finite_numbers, number_column};
use crate::{Column, Table, Value};

/// A column as numbers, NaN where missing.
pub fn numbers(table: &Table, name: &str) -> Result<Vec<f64>, PopulationError> {
    let column = table.column(name)?;
    finite_numbers(column).map_err(|row| unexpected(name, row, &column.value(row), "a number"))
}

/// A column as the indices of its `levels`, or as numbers if it has none; NaN where missing.
pub fn coded(
    table: &Table,
    name: &str,
    levels: Option<&[Value]>,
    expected: &'static str,
) -> Result<Vec<f64>, PopulationError> {
    let Some(levels) = levels else {
        return numbers(table, name);
    };
    places(
        table,
        name,
        levels,
        expected,
        |place| place as f64,
        f64::NAN,
    )
}

/// Each row's group index for an attribute.
pub fn code_groups(table: &Table, attribute: &Attribute) -> Result<Vec<u32>, PopulationError> {
    let (name, groups) = (
        &attribute.column,
        attribute.groups.iter().cloned().map(Value::Text),
    );
    let codes = places(
        table,
        name,
        &Vec::from_iter(groups),
        "one of its groups",
        |place| place as u32,
        MISSING,
    )?;
    complete(name, codes)
}

/// Stands for a missing cell among codes.
pub const MISSING: u32 = u32::MAX;

/// The codes of a column that must have no missing cell.
pub fn complete(column: &str, codes: Vec<u32>) -> Result<Vec<u32>, PopulationError> {
    match codes.iter().filter(|code| **code == MISSING).count() {
        0 => Ok(codes),
        count => Err(PopulationError::Missing {
            column: column.to_owned(),
            count,
        }),
    }
}

/// The raw column behind what [`coded`] gives.
pub fn raw(name: &str, levels: Option<&[Value]>, coded: &[f64]) -> Result<Column, PopulationError> {
    let Some(levels) = levels else {
        return Ok(number_column(coded));
    };
    let place = |(row, &code): (usize, &f64)| match levels.get(code as usize) {
        _ if code.is_nan() => Ok(levels.len()),
        Some(level) if code >= 0.0 && code.fract() == 0.0 && !level.is_null() => Ok(code as usize),
        _ => Err(unexpected(name, row, &code.into(), "the code of a level")),
    };
    let places: Vec<usize> = coded.iter().enumerate().map(place).try_collect()?;
    Ok(Column::from_values(levels).take(&places))
}

/// Each row's place among the `declared` values, as `code` gives it.
fn places<T: Copy>(
    table: &Table,
    name: &str,
    declared: &[Value],
    expected: &'static str,
    code: impl Fn(usize) -> T,
    missing: T,
) -> Result<Vec<T>, PopulationError> {
    let distinct = Distinct::of(table.column(name)?);
    let places = distinct.places_in(declared).into_iter();
    let places = distinct
        .require(places.map(|place| place.map(&code)))
        .map_err(|(row, value)| unexpected(name, row, value, expected))?;
    Ok(distinct.per_row_or(&places, missing))
}

fn unexpected(column: &str, row: usize, value: &Value, expected: &'static str) -> PopulationError {
    PopulationError::Unexpected {
        column: column.to_owned(),
        row: row + 1,
        value: value.to_string(),
        expected,
    }
}
