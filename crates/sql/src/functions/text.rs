//! The functions of text whose meaning differs from DataFusion's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, LargeStringArray, Scalar as Constant};
use datafusion::arrow::compute::kernels::{comparison, concat_elements::concat_elements_utf8};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use effortlab_table::date;
use itertools::Itertools;

use super::cast::{dated, number_type, texts, wholes};
use super::{Scalar, require_count};
use crate::SqlError;

/// `||`, of values of any type.
pub fn concatenation() -> Scalar {
    Scalar::new(
        "||",
        |_| Ok(DataType::LargeUtf8),
        |cells, _| {
            Ok(Arc::new(concat_elements_utf8(
                &texts(&cells[0])?,
                &texts(&cells[1])?,
            )?))
        },
    )
}

/// A pattern in lower case, with Arrow's backslash for the query's own escape, if it has one.
fn pattern(written: &str, escape: Option<char>) -> String {
    let (mut pattern, mut letters) = (String::new(), written.chars());
    while let Some(mut letter) = letters.next() {
        let is_escaped = Some(letter) == escape;
        if is_escaped {
            letter = letters.next().unwrap_or(letter);
        }
        pattern.extend((letter == '\\' || is_escaped && "%_".contains(letter)).then_some('\\'));
        pattern.push(letter.to_ascii_lowercase());
    }
    pattern
}

/// `like`, which ignores the case of ASCII letters.
fn like(cells: &[ArrayRef], _: &DataType) -> Result<ArrayRef, SqlError> {
    let escapes = cells.get(2).map(texts).transpose()?;
    let escape = escapes.and_then(|escapes| escapes.iter().flatten().next()?.chars().next());
    let lower = LargeStringArray::from_iter(
        texts(&cells[0])?
            .iter()
            .map(|text| text.map(str::to_ascii_lowercase)),
    );
    let (written, translate) = (texts(&cells[1])?, |text: Option<&str>| {
        text.map(|text| pattern(text, escape))
    });
    Ok(Arc::new(match written.iter().all_equal_value() {
        Ok(only) => comparison::like(
            &lower,
            &Constant::new(LargeStringArray::from_iter([translate(only)])),
        ),
        Err(_) => comparison::like(
            &lower,
            &LargeStringArray::from_iter(written.iter().map(translate)),
        ),
    }?))
}

/// The letters from `start`, which counts from 1, or from the end if it is negative. A negative length goes backwards.
fn part(text: &str, start: i64, length: i64) -> &str {
    let start = if start < 0 {
        text.chars().count() as i64 + start
    } else {
        start - 1
    };
    let end = start.saturating_add(length);
    let offset = |letter: i64| {
        text.char_indices()
            .nth(letter.max(0) as usize)
            .map_or(text.len(), |(at, _)| at)
    };
    &text[offset(start.min(end))..offset(start.max(end))]
}

fn substr(cells: &[ArrayRef], _: &DataType) -> Result<ArrayRef, SqlError> {
    let (texts, starts, lengths) = (
        texts(&cells[0])?,
        wholes(&cells[1])?,
        cells.get(2).map(wholes).transpose()?,
    );
    let length = |row| {
        lengths.as_ref().map_or(Some(i64::MAX), |all| {
            all.is_valid(row).then(|| all.value(row))
        })
    };
    let parts = texts
        .iter()
        .zip(&starts)
        .enumerate()
        .map(|(row, (text, start))| Some(part(text?, start?, length(row)?)));
    Ok(Arc::new(LargeStringArray::from_iter(parts)))
}

/// Reads dates in a format, as `dates` in `prepare` does.
fn in_format(cells: &[ArrayRef], kind: &DataType) -> Result<ArrayRef, SqlError> {
    let read = |(text, format): (&str, &str)| {
        if date::two_digit_year(text, format).is_some() {
            let message = format!("`{text}` does not show its century");
            return Err(SqlError::new(
                message,
                "read the column with `dates` in `prepare`, or put the century into the text",
            ));
        }
        let unread = || {
            SqlError::new(
                format!("`{text}` is no date of the form `{format}`"),
                "mend the format, or `nullif` the cell",
            )
        };
        date::in_format(text, format, 0).ok_or_else(unread)
    };
    let (texts, formats) = (texts(&cells[0])?, texts(&cells[1])?);
    let dates = texts
        .iter()
        .zip(&formats)
        .map(|(text, format)| text.zip(format).map(read).transpose());
    dated(&dates.collect::<Result<Vec<_>, _>>()?, kind)
}

pub(super) fn functions() -> Vec<Scalar> {
    let giving = |name: &'static str, counts: &'static [usize], kind: DataType| {
        move |types: &[DataType]| require_count(name, types, counts).map(|()| kind.clone())
    };
    let of_substr = |types: &[DataType]| {
        require_count("substr", types, &[2, 3])?;
        number_type("substr", &types[1..]).map(|_| DataType::LargeUtf8)
    };
    vec![
        Scalar::new("like", giving("like", &[2, 3], DataType::Boolean), like),
        Scalar::new("substr", of_substr, substr),
        Scalar::new(
            "to_date",
            giving("to_date", &[2], DataType::Date32),
            in_format,
        ),
        Scalar::new(
            "to_timestamp",
            giving(
                "to_timestamp",
                &[2],
                DataType::Timestamp(TimeUnit::Microsecond, None),
            ),
            in_format,
        ),
    ]
}
