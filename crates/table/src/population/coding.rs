//! Between a population's raw columns and the numbers that methods work on.

use super::{Attribute, Feature, Label, PopulationError};
use crate::distinct::{Distinct, finite_numbers, number_column};
use crate::{Column, Table, Value};

/// A column as numbers, NaN where missing.
pub fn numbers(table: &Table, name: &str) -> Result<Vec<f64>, PopulationError> {
    let column = table.column(name)?;
    finite_numbers(column).map_err(|row| unexpected(name, row, &column.value(row), "a number"))
}

/// A feature's coded values.
pub fn code_feature(table: &Table, feature: &Feature) -> Result<Vec<f64>, PopulationError> {
    let Some(levels) = feature.levels() else {
        return numbers(table, &feature.name);
    };
    let places = places(table, &feature.name, levels, "one of its levels")?;
    Ok(places.into_iter().map(as_number).collect())
}

/// The label as a number, or as 1 where it is favourable and 0 where not.
pub fn code_label(table: &Table, label: &Label) -> Result<Vec<f64>, PopulationError> {
    let Some(classes) = &label.classes else {
        return numbers(table, &label.column);
    };

    let places = places(
        table,
        &label.column,
        &classes.in_code_order(),
        "one of the two outcomes",
    )?;
    Ok(places.into_iter().map(as_number).collect())
}

/// Each row's group index for an attribute.
pub fn code_groups(table: &Table, attribute: &Attribute) -> Result<Vec<u32>, PopulationError> {
    let groups: Vec<Value> = attribute
        .groups
        .iter()
        .map(|group| group.as_str().into())
        .collect();
    complete(
        &attribute.column,
        places(table, &attribute.column, &groups, "one of its groups")?,
    )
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

/// The raw column behind a feature's coded values.
pub fn raw_feature(feature: &Feature, coded: &[f64]) -> Result<Column, PopulationError> {
    match feature.levels() {
        Some(levels) => raw_levels(&feature.name, levels, coded),
        None => Ok(number_column(coded)),
    }
}

/// The raw column behind coded labels.
pub fn raw_label(label: &Label, coded: &[f64]) -> Result<Column, PopulationError> {
    let Some(classes) = &label.classes else {
        return Ok(number_column(coded));
    };

    raw_levels(&label.column, &classes.in_code_order(), coded)
}

fn raw_levels(name: &str, levels: &[Value], coded: &[f64]) -> Result<Column, PopulationError> {
    let place = |(row, &code): (usize, &f64)| match levels.get(code as usize) {
        _ if code.is_nan() => Ok(levels.len()),
        Some(level) if code >= 0.0 && code.fract() == 0.0 && !level.is_null() => Ok(code as usize),
        _ => Err(unexpected(name, row, &code.into(), "the code of a level")),
    };
    let places: Vec<usize> = coded
        .iter()
        .enumerate()
        .map(place)
        .collect::<Result<_, _>>()?;
    Ok(Column::from_values(levels).take(&places))
}

fn places(
    table: &Table,
    name: &str,
    declared: &[Value],
    expected: &'static str,
) -> Result<Vec<Option<u32>>, PopulationError> {
    let distinct = Distinct::of(table.column(name)?);
    let known = |(index, place): (usize, Option<usize>)| {
        let stray = || {
            unexpected(
                name,
                distinct.first_row(index),
                &distinct.values[index],
                expected,
            )
        };
        place.map(|place| place as u32).ok_or_else(stray)
    };
    let places: Vec<u32> = distinct
        .places_in(declared)
        .into_iter()
        .enumerate()
        .map(known)
        .collect::<Result<_, _>>()?;
    Ok(distinct.per_row(&places).collect())
}

fn as_number(place: Option<u32>) -> f64 {
    place.map_or(f64::NAN, f64::from)
}

fn unexpected(column: &str, row: usize, value: &Value, expected: &'static str) -> PopulationError {
    PopulationError::Unexpected {
        column: column.to_owned(),
        row: row + 1,
        value: value.to_string(),
        expected,
    }
}
