//! Changes of type: those that a query asks for, and those that lose nothing.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, LargeStringArray,
};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Float64Type, TimeUnit};
use datafusion::logical_expr::expr::ScalarFunction;
use effortlab_table::date::{Date, Span};
use effortlab_table::{Column, read, temporal};

use super::Scalar;
use crate::SqlError;

/// The types that hold the same sort of value.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Null,
    Flag,
    Whole,
    Real,
    Text,
    /// A date or a timestamp.
    Date,
    Time,
    /// A length of time.
    Interval,
    Other,
}

impl Class {
    pub fn of(kind: &DataType) -> Self {
        use DataType::*;
        match kind {
            Null => Self::Null,
            Boolean => Self::Flag,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Date32 | Date64 | Timestamp(..) => Self::Date,
            Time32(_) | Time64(_) => Self::Time,
            Interval(_) | Duration(_) => Self::Interval,
            _ if kind.is_integer() => Self::Whole,
            _ if kind.is_floating() => Self::Real,
            _ => Self::Other,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Flag => "a flag",
            Self::Whole => "a whole number",
            Self::Real => "a fraction",
            Self::Text => "text",
            Self::Date => "a date",
            Self::Time => "a time of day",
            Self::Interval => "a length of time",
            Self::Other => "bytes",
        }
    }

    /// How to get a number from such a value, or to treat it as what it is.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Text => {
                "write numbers without quotes, and text with them; `cast(x as real)` or `types` in `load` makes text a number"
            }
            Self::Date | Self::Time => {
                "write a date in quotes, as `'2026-03-31'`; `extract(year from x)` gives a number"
            }
            Self::Interval => "`extract(epoch from x)` gives its seconds",
            _ => "give both one type with `cast`",
        }
    }
}

/// What a value can be cast to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Integer,
    Real,
    Text,
    Flag,
    Date,
    Time,
    Timestamp,
    ZonedTimestamp,
    /// A fraction, from a number or a flag only.
    Number,
    /// A term of `sum` or `avg`: a number, or a flag as one.
    Term,
    /// A timestamp, which keeps the zone that it may have.
    Moment,
    /// That, or a length of time.
    MomentOrLength,
}

const CAST: &str = "cast to ";

pub fn is_cast(call: &ScalarFunction) -> bool {
    call.name().starts_with(CAST)
}

impl Target {
    /// The name of its function. A lenient one gives null for what it cannot read.
    pub fn function(self, is_lenient: bool) -> String {
        format!("{CAST}{self:?}{}", if is_lenient { " or null" } else { "" }).to_lowercase()
    }

    fn result(self, given: &DataType) -> Result<DataType, SqlError> {
        let result = match (self, given) {
            (Self::Integer, _) => DataType::Int64,
            (Self::Real, _) => DataType::Float64,
            (Self::Term, _) => return number_type("a sum or a mean", std::slice::from_ref(given)),
            (Self::Number, _) => {
                return number_type("a statistic", std::slice::from_ref(given))
                    .map(|_| DataType::Float64);
            }
            (Self::Text, _) if Class::of(given) == Class::Text => given.clone(),
            (Self::Text, _) => DataType::LargeUtf8,
            (Self::Flag, _) => DataType::Boolean,
            (Self::Date, _) => DataType::Date32,
            (Self::Time, _) => DataType::Time64(TimeUnit::Nanosecond),
            (
                Self::Moment | Self::MomentOrLength,
                DataType::Timestamp(..) | DataType::Time64(_),
            )
            | (Self::MomentOrLength, DataType::Duration(_) | DataType::Interval(_)) => {
                given.clone()
            }
            (Self::ZonedTimestamp, DataType::Timestamp(_, Some(_))) => given.clone(),
            (Self::ZonedTimestamp, _) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            (Self::Timestamp | Self::Moment | Self::MomentOrLength, _) => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
        };
        use Class::*;
        match (Class::of(given), Class::of(&result)) {
            (from, to) if from == to => Ok(result),
            (Null | Text, _)
            | (_, Text)
            | (Date, Time)
            | (Flag | Whole | Real, Flag | Whole | Real) => Ok(result),
            (from, to) => Err(SqlError::new(
                format!("{} cannot become {}", from.words(), to.words()),
                match to {
                    Date if from != Interval => {
                        "`to_date(x, '%Y%m%d')` reads digits as a date, and `from_unixtime` seconds since 1970"
                    }
                    _ => from.advice(),
                },
            )),
        }
    }

    pub fn scalar(self, is_lenient: bool) -> Scalar {
        let returns =
            move |types: &[DataType]| self.result(types.first().unwrap_or(&DataType::Null));
        Scalar::new(
            self.function(is_lenient),
            returns,
            move |cells, kind| match cells {
                [cells] => converted(cells, kind, is_lenient),
                _ => Err(SqlError::plain("a cast takes one value")),
            },
        )
    }
}

pub(super) fn functions() -> Vec<Scalar> {
    use Target::*;
    let written = [
        Integer,
        Real,
        Text,
        Flag,
        Date,
        Time,
        Timestamp,
        ZonedTimestamp,
    ];
    written
        .into_iter()
        .flat_map(|target| [target.scalar(false), target.scalar(true)])
        .collect()
}

/// The conversion that puts two types side by side, which fails rather than round a whole number.
pub fn implicit_cast(kind: DataType) -> Scalar {
    Scalar::new(
        format!("{CAST}{kind}"),
        move |_| Ok(kind.clone()),
        |cells, kind| {
            let is_rounded = |whole: i64| whole as f64 as i128 != i128::from(whole);
            if kind.is_floating() && wholes(&cells[0])?.iter().flatten().any(is_rounded) {
                let message = "a whole number is too long to be held beside fractions";
                return Err(SqlError::new(
                    message,
                    "`cast` it to `real` if its last digits do not matter, or both to `text`",
                ));
            }
            converted(&cells[0], kind, false)
        },
    )
}

/// The type in which these are calculated with: whole numbers, unless one is a fraction.
pub(super) fn number_type(function: &str, types: &[DataType]) -> Result<DataType, SqlError> {
    let mut classes = types.iter().map(Class::of);
    match classes.find(|class| {
        !matches!(
            class,
            Class::Null | Class::Flag | Class::Whole | Class::Real
        )
    }) {
        Some(odd) => {
            let quote = if function.contains(' ') { "" } else { "`" };
            Err(SqlError::new(
                format!(
                    "{quote}{function}{quote} takes numbers, and was given {}",
                    odd.words()
                ),
                odd.advice(),
            ))
        }
        None if types.iter().any(DataType::is_floating) => Ok(DataType::Float64),
        None => Ok(DataType::Int64),
    }
}

pub(super) fn wholes(cells: &ArrayRef) -> Result<Int64Array, SqlError> {
    let checked = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(cells, &DataType::Int64, &checked)?
        .as_primitive()
        .clone())
}

pub fn reals(cells: &ArrayRef) -> Result<Float64Array, SqlError> {
    Ok(cast(cells, &DataType::Float64)?.as_primitive().clone())
}

fn column(cells: &ArrayRef) -> Result<Column, SqlError> {
    read::column_of_arrow(cells).ok_or_else(|| {
        SqlError::plain(format!(
            "{} cannot be converted",
            Class::of(cells.data_type()).words()
        ))
    })
}

/// Any cells as text: dates as `show` writes them, and a fraction always with its point.
pub(super) fn texts(cells: &ArrayRef) -> Result<LargeStringArray, SqlError> {
    Ok(match Class::of(cells.data_type()) {
        Class::Date | Class::Time => column(cells)?
            .values()
            .map(|cell| (!cell.is_null()).then(|| cell.to_string()))
            .collect(),
        _ => cast(cells, &DataType::LargeUtf8)?.as_string().clone(),
    })
}

fn converted(cells: &ArrayRef, kind: &DataType, is_lenient: bool) -> Result<ArrayRef, SqlError> {
    let result = match (Class::of(cells.data_type()), Class::of(kind)) {
        _ if cells.data_type() == kind => return Ok(Arc::clone(cells)),
        (_, Class::Text) => cast(&texts(cells)?, kind)?,
        (Class::Text | Class::Date, Class::Date) | (Class::Date, Class::Time) => {
            let column = column(cells)?;
            let dates = (0..column.len()).map(|row| {
                column
                    .date(row)
                    .filter(|date| matches!(date.span, Span::Day | Span::Instant))
            });
            dated(&Vec::from_iter(dates), kind)?
        }
        (Class::Text, Class::Real) => {
            let numbers = reals(cells)?.unary::<_, Float64Type>(|x| x + 0.0);
            Arc::new(read::without_nan(&numbers))
        }
        _ => cast(cells, kind)?,
    };
    let unread = (result.null_count() > cells.logical_null_count() && !is_lenient)
        .then(|| (0..cells.len()).find(|row| cells.is_valid(*row) && result.is_null(*row)));
    let Some(row) = unread.flatten() else {
        return Ok(result);
    };
    let message = format!(
        "`{}` is not {}",
        texts(&cells.slice(row, 1))?.value(0),
        match Class::of(kind) {
            Class::Real => "a number",
            other => other.words(),
        }
    );
    Err(SqlError::new(
        message,
        match Class::of(kind) {
            Class::Date => {
                "`to_date(x, '%d/%m/%Y')` reads other forms than 2026-03-31, and `try_cast` gives null for them"
            }
            _ => {
                "if it means no value, list it under `also_missing` in `load`, or write `try_cast`, which gives null"
            }
        },
    ))
}

pub(super) fn dated(dates: &[Option<Date>], kind: &DataType) -> Result<ArrayRef, SqlError> {
    let hint = "`cast` both sides to `date` or `timestamp`";
    temporal::array_of(dates, kind).ok_or_else(|| {
        SqlError::new(
            "a date does not exist in the other side's time zone or range",
            hint,
        )
    })
}
