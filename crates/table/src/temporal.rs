//! Columns of dates, timestamps and times of day.
//!
//! Equal cells have one Arrow type, whatever file they came from. A timestamp is in microseconds, unless a cell needs
//! nanoseconds, and keeps its zone.

use arrow_array::temporal_conversions::time64ns_to_time;
use arrow_array::types::{
    Date32Type, Int64Type, Time64NanosecondType, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{
    Array as _, ArrayRef, Int64Array, LargeStringArray, cast::AsArray, timezone::Tz,
};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{
    DataType,
    TimeUnit::{Microsecond, Nanosecond},
};
use chrono::{DateTime, NaiveTime, Offset, TimeZone};
use itertools::Itertools;

use crate::ColumnType;
use crate::date::{Date, Span, time_of_day};

const UTC: &str = "UTC";
const SECONDS_PER_DAY: i64 = 86_400;

/// The cells of a column of dates, timestamps or times of day.
#[derive(Clone, Debug)]
pub struct Temporal {
    array: ArrayRef,
    zone: Option<Tz>,
}

impl PartialEq for Temporal {
    fn eq(&self, other: &Self) -> bool {
        *self.array == *other.array
    }
}

/// The zone of a type; `None` if it has one that is unknown.
fn zone_of(kind: &DataType) -> Option<Option<Tz>> {
    match kind {
        DataType::Timestamp(_, Some(zone)) => zone.parse().ok().map(Some),
        _ => Some(None),
    }
}

impl Temporal {
    /// Takes any of Arrow's types for these, unless its zone is unknown or a cell lies beyond the calendar.
    pub fn from_arrow(array: &ArrayRef) -> Option<Self> {
        let kind = match array.data_type() {
            DataType::Date32 | DataType::Date64 => DataType::Date32,
            DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(Nanosecond),
            DataType::Timestamp(_, zone) => {
                let finest = array.as_primitive_opt::<TimestampNanosecondType>();
                let is_fine = finest
                    .is_some_and(|cells| cells.iter().flatten().any(|nanos| nanos % 1000 != 0));
                let zone = zone.as_deref().map(|zone| match zone {
                    "Z" | "+00:00" | "Etc/UTC" | "utc" => UTC,
                    zone => zone,
                });
                DataType::Timestamp(
                    if is_fine { Nanosecond } else { Microsecond },
                    zone.map(Into::into),
                )
            }
            _ => return None,
        };
        let checked = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let cells = Self {
            zone: zone_of(&kind)?,
            array: cast_with_options(array, &kind, &checked).ok()?,
        };
        let ends = cells.ticks().iter().flatten().minmax().into_option();
        let fits = |tick| cells.text_of(tick).is_some();
        ends.is_none_or(|(first, last)| fits(first) && fits(last))
            .then_some(cells)
    }

    /// Reads a column whose every cell is a day, a moment or a time of day in ISO 8601. A column has one zone, so
    /// moments with several offsets stay text, in which each keeps its own.
    pub fn recognise(texts: &LargeStringArray) -> Option<Self> {
        // Without seconds, `12:30` may be a length of time or a score.
        let time = |text: &str| {
            time_of_day(text).filter(|(_, offset)| offset.is_none() && text.len() >= 8)
        };
        if time(texts.iter().flatten().next()?).is_some() {
            let nanos = |text| (time(text)?.0 - NaiveTime::MIN).num_nanoseconds();
            let ticks = Int64Array::from(each(texts.iter(), nanos)?);
            return Self::from_arrow(&cast(&ticks, &DataType::Time64(Nanosecond)).ok()?);
        }
        let parse =
            |text| Date::parse(text).filter(|date| matches!(date.span, Span::Day | Span::Instant));
        let dates = each(texts.iter(), parse)?;
        let present = || dates.iter().flatten();
        let zone = present().map(|date| date.offset).all_equal_value().ok()?;
        let is_fine =
            present().any(|date| date.start.and_utc().timestamp_subsec_nanos() % 1000 != 0);
        let kind = match present().all(|date| date.span == Span::Day) {
            true => DataType::Date32,
            false => DataType::Timestamp(
                if is_fine { Nanosecond } else { Microsecond },
                zone.map(|zone| zone.to_string().into()),
            ),
        };
        Self::from_arrow(&array_of(&dates, &kind)?)
    }

    pub fn arrow(&self) -> &ArrayRef {
        &self.array
    }

    pub(crate) fn kind(&self) -> ColumnType {
        match self.array.data_type() {
            DataType::Date32 => ColumnType::Date,
            DataType::Time64(_) => ColumnType::Time,
            _ => ColumnType::Timestamp,
        }
    }

    /// What the ticks count, as a digest names it.
    pub(crate) fn unit(&self) -> String {
        match self.array.data_type() {
            DataType::Timestamp(unit, zone) => {
                let unit = if *unit == Nanosecond {
                    "nanosecond"
                } else {
                    "microsecond"
                };
                format!("{unit} {}", zone.as_deref().unwrap_or_default())
            }
            DataType::Date32 => "day".to_owned(),
            _ => "time".to_owned(),
        }
    }

    /// The cells as counts of their unit.
    pub(crate) fn ticks(&self) -> Int64Array {
        let ticks = cast(&self.array, &DataType::Int64);
        ticks.map_or_else(
            |_| Int64Array::new_null(self.array.len()),
            |ticks| ticks.as_primitive::<Int64Type>().clone(),
        )
    }

    fn tick(&self, row: usize) -> Option<i64> {
        (row < self.array.len() && self.array.is_valid(row)).then(|| match self.array.data_type() {
            DataType::Date32 => self.array.as_primitive::<Date32Type>().value(row).into(),
            DataType::Time64(_) => self.array.as_primitive::<Time64NanosecondType>().value(row),
            DataType::Timestamp(Nanosecond, _) => self
                .array
                .as_primitive::<TimestampNanosecondType>()
                .value(row),
            _ => self
                .array
                .as_primitive::<TimestampMicrosecondType>()
                .value(row),
        })
    }

    fn date_of(&self, tick: i64) -> Option<Date> {
        let (utc, span) = match self.array.data_type() {
            DataType::Date32 => (
                DateTime::from_timestamp(tick * SECONDS_PER_DAY, 0)?,
                Span::Day,
            ),
            DataType::Timestamp(Nanosecond, _) => {
                (DateTime::from_timestamp_nanos(tick), Span::Instant)
            }
            DataType::Timestamp(..) => (DateTime::from_timestamp_micros(tick)?, Span::Instant),
            _ => return None,
        };
        let utc = utc.naive_utc();
        let offset = self
            .zone
            .map(|zone| zone.offset_from_utc_datetime(&utc).fix());
        let start = offset.map_or(Some(utc), |offset| utc.checked_add_offset(offset))?;
        Some(Date {
            start,
            span,
            offset,
        })
    }

    fn text_of(&self, tick: i64) -> Option<String> {
        match self.kind() {
            ColumnType::Time => Some(time64ns_to_time(tick)?.to_string()),
            _ => Some(self.date_of(tick)?.to_string()),
        }
    }

    /// A day or a moment; `None` for a missing cell or a time of day.
    pub fn date(&self, row: usize) -> Option<Date> {
        self.date_of(self.tick(row)?)
    }

    /// A cell in ISO 8601, unless it is missing.
    pub fn text(&self, row: usize) -> Option<String> {
        self.text_of(self.tick(row)?)
    }
}

/// What `read` makes of each cell that is present, if it can read them all.
fn each<C, T>(
    cells: impl Iterator<Item = Option<C>>,
    read: impl Fn(C) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    cells
        .map(|cell| cell.map_or(Some(None), |cell| read(cell).map(Some)))
        .collect()
}

/// The starts of dates as an array of one of Arrow's types, unless one does not fit it. A type without a zone takes
/// each one's own clock, and a type with a zone is the clock of those that have no offset.
pub fn array_of(dates: &[Option<Date>], kind: &DataType) -> Option<ArrayRef> {
    let zone = zone_of(kind)?;
    let tick = |date: Date| {
        let moment = match (zone, date.offset) {
            (None, _) => date.start,
            (Some(_), Some(_)) => date.in_utc().start,
            (Some(zone), None) => zone
                .from_local_datetime(&date.start)
                .earliest()?
                .naive_utc(),
        };
        match kind {
            DataType::Date32 => Some(moment.and_utc().timestamp().div_euclid(SECONDS_PER_DAY)),
            DataType::Time64(Nanosecond) => (moment.time() - NaiveTime::MIN).num_nanoseconds(),
            DataType::Timestamp(Nanosecond, _) => moment.and_utc().timestamp_nanos_opt(),
            DataType::Timestamp(Microsecond, _) => Some(moment.and_utc().timestamp_micros()),
            _ => None,
        }
    };
    cast(&Int64Array::from(each(dates.iter().copied(), tick)?), kind).ok()
}
