//! Gives a column that has a type already the whole numbers and the missing values that a text file's would have.

use super::{ReadOptions, numbers};
use crate::lookup::{Codes, Lookup};
use crate::{Array, Column, Value, date::Date};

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

/// Makes the values listed under `missing` missing, so that `-999` covers `-999.0` too.
pub fn apply_null_values(column: Column, options: &ReadOptions) -> Column {
    let is_text = matches!(column.array(), Array::Text(_) | Array::Temporal(_));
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
