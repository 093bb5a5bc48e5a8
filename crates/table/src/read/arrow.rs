//! Converts Arrow's types to a table's column types.
//!
//! Decimals and durations become numbers, a struct a column per field, and a list
//! JSON text. NaN becomes a missing cell, which is what pandas means by it.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array as _, ArrayRef, Float64Array, LargeStringArray};
use arrow_schema::{DataType, TimeUnit};

use super::{Columns, ReadError, limits};
use crate::number::{Number, significant_digits};
use crate::{Array, Column, Value};

/// Appends the column or columns that an array becomes.
pub fn convert(
    name: &str,
    array: &ArrayRef,
    limit: u64,
    columns: &mut Columns,
) -> Result<(), ReadError> {
    // A column of nulls takes no room in the file, so nothing else bounds its length.
    if array.len() as u64 > limit / 8 {
        return Err(ReadError::TooLarge { limit });
    }
    if let Some(record) = array.as_struct_opt() {
        let rows = rows_or_null(array, 0..array.len());
        let first = columns.len();
        for (field, inner) in record.fields().iter().zip(record.columns()) {
            convert(&format!("{name}.{}", field.name()), inner, limit, columns)?;
        }
        columns[first..]
            .iter_mut()
            .for_each(|(_, column)| *column = column.take(&rows));
        return Ok(());
    }
    limits::check_size(expanded_size(array), limit)?;
    let unsupported = || match array.data_type() {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            ReadError::FarDate(name.to_owned())
        }
        other => ReadError::UnsupportedType {
            column: name.to_owned(),
            found: other.to_string(),
        },
    };
    columns.push((name.to_owned(), flat(array).ok_or_else(unsupported)?));
    Ok(())
}

/// Bytes as text if they all are: older writers do not mark their strings.
pub fn text_if_possible(column: Column) -> Column {
    match column.array() {
        Array::Bytes(bytes) => LargeStringArray::try_from_binary(bytes.clone())
            .map_or(column, |text| Array::Text(text).into()),
        _ => column,
    }
}

/// The text that a dictionary column holds once each row has its own copy.
fn expanded_size(array: &ArrayRef) -> u64 {
    let Some(dictionary) = array
        .as_any_dictionary_opt()
        .filter(|dictionary| !dictionary.values().is_empty())
    else {
        return 0;
    };
    let Some(values) = flat(dictionary.values()) else {
        return 0;
    };
    let size = |key: usize| {
        values
            .text(key)
            .map(str::len)
            .or(values.blob(key).map(<[u8]>::len))
            .unwrap_or(0) as u64
    };
    dictionary.normalized_keys().into_iter().map(size).sum()
}

/// The column that an array becomes, unless it is a struct or has no counterpart.
pub fn flat(array: &ArrayRef) -> Option<Column> {
    use DataType as T;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let cast = |kind| arrow_cast::cast(array, &kind).ok();
    Some(match array.data_type() {
        T::Boolean => Column::from_arrow(array)?,
        T::Null | T::Int8 | T::Int16 | T::Int32 | T::Int64 | T::UInt8 | T::UInt16 | T::UInt32 => {
            Column::from_arrow(&cast(T::Int64)?)?
        }
        T::UInt64 => {
            let cell = |whole: u64| {
                i64::try_from(whole).map_or_else(|_| Value::Text(whole.to_string()), Value::Int)
            };
            let cells = array
                .as_primitive::<UInt64Type>()
                .iter()
                .map(|whole| whole.map_or(Value::Null, cell));
            Column::from_values(&cells.collect::<Vec<_>>())
        }
        T::Float16 => halves(array),
        T::Float32 | T::Float64 => {
            Array::Float(without_nan(cast(T::Float64)?.as_primitive())).into()
        }
        T::Decimal32(..) => decimals::<Decimal32Type>(array),
        T::Decimal64(..) => decimals::<Decimal64Type>(array),
        T::Decimal128(..) => decimals::<Decimal128Type>(array),
        T::Decimal256(..) => decimals::<Decimal256Type>(array),
        T::Utf8 | T::LargeUtf8 | T::Utf8View => Column::from_arrow(&cast(T::LargeUtf8)?)?,
        T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => {
            Column::from_arrow(&cast(T::LargeBinary)?)?
        }
        T::Date32 | T::Date64 | T::Time32(_) | T::Time64(_) | T::Timestamp(..) => {
            Column::from_arrow(array)?
        }
        T::Duration(Second) => seconds::<DurationSecondType>(array, 1.0),
        T::Duration(Millisecond) => seconds::<DurationMillisecondType>(array, 1e3),
        T::Duration(Microsecond) => seconds::<DurationMicrosecondType>(array, 1e6),
        T::Duration(Nanosecond) => seconds::<DurationNanosecondType>(array, 1e9),
        T::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = if dictionary.values().is_empty() {
                vec![0; array.len()]
            } else {
                dictionary.normalized_keys()
            };
            flat(dictionary.values())?.take(&rows_or_null(array, keys))
        }
        T::List(_) | T::LargeList(_) | T::FixedSizeList(..) | T::Map(..) => {
            let cells = json(array)?;
            Column::texts(
                cells
                    .iter()
                    .map(|cell| (!cell.is_null()).then(|| cell.to_string())),
            )
        }
        _ => return None,
    })
}

/// The given row indices, with an out-of-range index wherever the array is null.
fn rows_or_null(array: &ArrayRef, rows: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let row_or_null = |(place, row)| match array.is_valid(place) {
        true => row,
        false => usize::MAX,
    };
    rows.into_iter().enumerate().map(row_or_null).collect()
}

/// The numbers, with a missing cell for each NaN.
pub fn without_nan(numbers: &Float64Array) -> Float64Array {
    match numbers.values().iter().any(|x| x.is_nan()) {
        true => numbers.unary_opt(|x| (!x.is_nan()).then_some(x)),
        false => numbers.clone(),
    }
}

/// 16-bit floats as the shortest decimals that round to them: 0.7, not 0.7001953125.
///
/// Unlike a 32-bit float, one cannot be recognised later: any share of 1,024 people looks like it.
fn halves(array: &ArrayRef) -> Column {
    type Half = <Float16Type as ArrowPrimitiveType>::Native;
    let shortest = |half: Half| {
        let exact = half.to_f64();
        let rounded = |decimals| format!("{exact:.decimals$e}").parse().ok();
        // A value that is short already, such as 100.25, is more likely meant than the 100.2 that rounds to it.
        let mut shorter = (0..significant_digits(exact).saturating_sub(2)).filter_map(rounded);
        shorter
            .find(|x| Half::from_f64(*x) == half)
            .unwrap_or(exact)
    };
    let cells = array.as_primitive::<Float16Type>();
    Array::Float(cells.unary_opt(|half| (!half.is_nan()).then(|| shortest(half)))).into()
}

fn seconds<T: ArrowPrimitiveType<Native = i64>>(array: &ArrayRef, per_second: f64) -> Column {
    Array::Float(
        array
            .as_primitive::<T>()
            .unary(|ticks| ticks as f64 / per_second),
    )
    .into()
}

/// Through text, which rounds correctly and keeps every digit of a long whole number.
fn decimals<T: DecimalType>(array: &ArrayRef) -> Column {
    let decimals = array.as_primitive::<T>();
    let cell = |row: usize| {
        if decimals.is_null(row) {
            return Value::Null;
        }
        let written = decimals.value_as_string(row);
        let number = match Number::of(&written.as_str().into()) {
            Some(Number::Whole(whole))
                if decimals.scale() <= 0 || whole as f64 as i128 != whole =>
            {
                whole.try_into().map(Value::Int).ok()
            }
            _ if decimals.scale() > 0 => written.parse().map(Value::Float).ok(),
            _ => None,
        };
        number.unwrap_or(Value::Text(written))
    };
    Column::from_values(&(0..array.len()).map(cell).collect::<Vec<_>>())
}

fn json(array: &ArrayRef) -> Option<Vec<serde_json::Value>> {
    use serde_json::Value as Json;
    let list = |row: usize| -> Option<ArrayRef> {
        (array.as_list_opt::<i32>().map(|list| list.value(row)))
            .or_else(|| array.as_list_opt::<i64>().map(|list| list.value(row)))
            .or_else(|| array.as_fixed_size_list_opt().map(|list| list.value(row)))
            .or_else(|| Some(std::sync::Arc::new(array.as_map_opt()?.value(row))))
    };
    let mut cells: Vec<Json> = if let Some(record) = array.as_struct_opt() {
        let fields: Vec<Vec<Json>> = record.columns().iter().map(json).collect::<Option<_>>()?;
        let object = |row: usize| {
            record
                .column_names()
                .into_iter()
                .zip(&fields)
                .map(|(name, cells)| (name, cells[row].clone()))
                .collect()
        };
        (0..array.len()).map(object).collect()
    } else if array.data_type().is_nested() {
        (0..array.len())
            .map(|row| json(&list(row)?).map(Json::Array))
            .collect::<Option<_>>()?
    } else {
        flat(array)?
            .values()
            .map(|cell| serde_json::to_value(cell).ok())
            .collect::<Option<_>>()?
    };
    for row in (0..array.len()).filter(|row| array.is_null(*row)) {
        cells[row] = Json::Null;
    }
    Some(cells)
}
