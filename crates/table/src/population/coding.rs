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
    let places = places(table, name, levels, expected)?.into_iter();
    Ok(places
        .map(|place| place.map_or(f64::NAN, f64::from))
        .collect())
}

/// Each row's group index for an attribute.
pub fn code_groups(table: &Table, attribute: &Attribute) -> Result<Vec<u32>, PopulationError> {
    let groups = Vec::from_iter(attribute.groups.iter().cloned().map(Value::Text));
    let places = places(table, &attribute.column, &groups, "one of its groups")?;
    complete(&attribute.column, places)
}

/// The codes of a column that must have no missing cell.
pub fn complete(column: &str, codes: Vec<Option<u32>>) -> Result<Vec<u32>, PopulationError> {
    match codes.iter().filter(|code| code.is_none()).count() {
        0 => Ok(codes.into_iter().flatten().collect()),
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

fn places(
    table: &Table,
    name: &str,
    declared: &[Value],
    expected: &'static str,
) -> Result<Vec<Option<u32>>, PopulationError> {
    let distinct = Distinct::of(table.column(name)?);
    let places = distinct.places_in(declared).into_iter();
    let places = distinct
        .require(places.map(|place| place.map(|place| place as u32)))
        .map_err(|(row, value)| unexpected(name, row, value, expected))?;
    Ok(distinct.per_row(&places).collect())
}

fn unexpected(column: &str, row: usize, value: &Value, expected: &'static str) -> PopulationError {
    PopulationError::Unexpected {
        column: column.to_owned(),
        row: row + 1,
        value: value.to_string(),
        expected,
    }
}
