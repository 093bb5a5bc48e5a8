//! The numbers and dates that filters, labels and cuts compare cells with.

use std::{borrow::Cow, cmp::Ordering};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::rows::Rows;
use effortlab_pipeline::kind::StageError;
use effortlab_table::number::{Bounds, Number};
use effortlab_table::{Value, date::Date};

/// A number, or a date as it was written.
#[derive(Clone, Debug, derive_more::Display)]
pub enum Limit {
    Number(Number),
    #[display("{_1}")]
    Date(Date, String),
}

/// A cell, read as its limits ask.
#[derive(Clone, Copy)]
pub enum Cell {
    Number(Number),
    Date(Date),
}

impl Cell {
    /// How it compares with a limit of its own kind.
    pub fn compare(self, limit: &Limit) -> Option<Ordering> {
        match (self, limit) {
            (Self::Number(cell), Limit::Number(limit)) => cell.compare(*limit),
            (Self::Date(cell), Limit::Date(limit, _)) => Some(cell.compare(*limit)),
            _ => None,
        }
    }

    /// Whether it lies within every limit.
    pub fn is_within(self, bounds: &Bounds<&Limit>) -> bool {
        bounds.admit(|limit| self.compare(limit))
    }
}

impl Limit {
    /// Whether all that equals `next` is above this limit.
    pub fn precedes(&self, next: &Self) -> bool {
        let order = match (self, next) {
            (Self::Number(own), Self::Number(next)) => next.order(*own),
            (Self::Date(own, _), Self::Date(next, _)) => Some(next.compare(*own)),
            _ => None,
        };
        order.is_some_and(Ordering::is_gt)
    }
}

/// Whether the limits are all finite numbers, or all dates.
pub fn are_of_one_kind<'a>(mut limits: impl Iterator<Item = &'a Limit> + Clone) -> bool {
    limits.clone().all(|limit| matches!(limit, Limit::Date(..)))
        || limits.all(|limit| matches!(limit, Limit::Number(number) if number.is_finite()))
}

/// What `judge` makes of each cell of a column, or `None` where it is missing. The cells are read as
/// dates if the limits are; otherwise `for_text` is the hint on a cell that is no number.
pub fn judge_cells<'a, T>(
    rows: &Rows,
    (name, place): (&str, &str),
    mut limits: impl Iterator<Item = &'a Limit>,
    for_text: &str,
    judge: impl Fn(Cell) -> T,
) -> Result<Vec<Option<T>>, StageError> {
    let wants_dates = matches!(limits.next(), Some(Limit::Date(..)));
    let column = rows.column(name, place)?;
    let judged = |row: usize| {
        if wants_dates && let Some(date) = column.date(row) {
            return Ok(Some(judge(Cell::Date(date))));
        }
        let cell = column.value(row);
        if cell.is_null() || cell.number().is_some_and(f64::is_nan) {
            return Ok(None);
        }
        let read = Number::of(&cell).filter(|x| x.is_finite() && !wants_dates);
        let fault = |problem| rows.fault(name, row, &cell, problem).at(place);
        match read {
            Some(read) => Ok(Some(judge(Cell::Number(read)))),
            None if wants_dates => Err(fault("is not a date such as 2024-01-31").hint(format!(
                "say how the dates are written, as in `dates: {{{name}: \"%d/%m/%Y\"}}`"
            ))),
            None if column.date(row).is_some() => {
                Err(fault("is a date, and the limit is a number")
                    .hint("write the limit as 2024-01 or 2024-01-31"))
            }
            None => Err(fault("is not a finite number").hint(for_text)),
        }
    };
    (0..column.len()).map(judged).collect()
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => number.serialize(serializer),
            Self::Date(_, written) => written.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let written = value.to_string();
        let date = || Some(Self::Date(Date::parse(&written)?, written.clone()));
        let limit = Number::written(&value).map(Self::Number).or_else(date);
        limit.ok_or_else(|| {
            let expected = "a number, or a date such as 2024-01-31";
            de::Error::invalid_type(de::Unexpected::Str(&written), &expected)
        })
    }
}

impl schemars::JsonSchema for Limit {
    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["number", "string"]})
    }
}
