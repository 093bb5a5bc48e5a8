//! One date or moment, and its ISO 8601 text.

use std::{cmp::Ordering, fmt};

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

/// How long a stretch of time a date names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    Instant,
    Day,
    Month,
    Quarter,
}

/// A moment, a day, a month or a quarter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Date {
    /// The time on the local clock.
    pub start: NaiveDateTime,
    pub span: Span,
    /// How far that clock is ahead of UTC, if that is known.
    pub offset: Option<FixedOffset>,
}

/// Takes `prefix` and a number of so many digits off the front of the text, if they are there.
fn field(text: &mut &str, prefix: &str, width: usize) -> Option<u32> {
    let (digits, rest) = text.strip_prefix(prefix)?.split_at_checked(width)?;
    let number = digits.bytes().try_fold(0, |number, digit| {
        Some(10 * number + char::from(digit).to_digit(10)?)
    })?;
    *text = rest;
    Some(number)
}

impl Date {
    /// Reads `2024Q1`, `2024-01`, `2024-01-31`, or that with a time such as `T08:30` or ` 08:30:00.5+01:00`.
    pub fn parse(mut text: &str) -> Option<Self> {
        let text = &mut text;
        let year = field(text, "", 4)? as i32;
        let (month, day, span) = match field(text, "Q", 1).or_else(|| field(text, "-Q", 1)) {
            Some(quarter) => ((3 * quarter).checked_sub(2)?, 1, Span::Quarter),
            None => match (field(text, "-", 2)?, field(text, "-", 2)) {
                (month, None) => (month, 1, Span::Month),
                (month, Some(day)) => (month, day, Span::Day),
            },
        };
        let start = NaiveDate::from_ymd_opt(year, month, day)?.and_time(NaiveTime::MIN);
        if text.is_empty() {
            return Some(Self {
                start,
                span,
                offset: None,
            });
        }
        let time = text
            .strip_prefix(['T', ' '])
            .filter(|_| span == Span::Day)?;
        let (time, offset) = time_of_day(time)?;
        Some(Self {
            start: start.date().and_time(time),
            span: Span::Instant,
            offset,
        })
    }

    fn widened(self, span: Span) -> Self {
        let day = self.start.date();
        let first = |month| NaiveDate::from_ymd_opt(day.year(), month, 1).unwrap_or(day);
        let start = match span {
            Span::Instant => self.start,
            Span::Day => day.into(),
            Span::Month => first(day.month()).into(),
            Span::Quarter => first(day.month0() / 3 * 3 + 1).into(),
        };
        Self {
            start,
            span,
            offset: None,
        }
    }

    /// Its start on the clock of UTC. A time without an offset is taken as it is written.
    pub fn in_utc(self) -> Self {
        let start = self
            .offset
            .and_then(|offset| self.start.checked_sub_offset(offset));
        Self {
            start: start.unwrap_or(self.start),
            span: Span::Instant,
            offset: FixedOffset::east_opt(0),
        }
    }

    /// The day, month or quarter that follows this one.
    pub fn next(self) -> Option<Self> {
        let start = match self.span {
            Span::Instant => None,
            Span::Day => self.start.checked_add_signed(TimeDelta::days(1)),
            Span::Month => self.start.checked_add_months(Months::new(1)),
            Span::Quarter => self.start.checked_add_months(Months::new(3)),
        }?;
        Some(Self { start, ..self })
    }

    /// The form in which a limit is found among the dates that [enclose](Self::enclosing) a cell.
    pub fn as_limit(self) -> Self {
        self.offset.map_or(self, |_| self.in_utc())
    }

    /// The moment at which it starts, in UTC and on its own clock, and the day, month and quarter in which that lies.
    pub fn enclosing(self) -> [Self; 5] {
        let [moment, day, month, quarter] =
            [Span::Instant, Span::Day, Span::Month, Span::Quarter].map(|span| self.widened(span));
        [self.in_utc(), moment, day, month, quarter]
    }

    /// How a cell compares with a limit. It equals a limit that it starts in, as noon does its day.
    /// A limit without an offset is read on the cell's own clock.
    pub fn compare(self, limit: Self) -> Ordering {
        match limit.offset {
            Some(_) => self.in_utc().start.cmp(&limit.in_utc().start),
            None => self.widened(limit.span).start.cmp(&limit.start),
        }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, months) = (self.start.year().into(), i64::from(self.start.month0()));
        match (self.span, self.offset) {
            (Span::Quarter, _) => f.write_str(&quarter(year, months / 3)),
            (Span::Month, _) => f.write_str(&month(year, months)),
            (Span::Day, _) => self.start.date().fmt(f),
            (Span::Instant, None) => self.start.fmt(f),
            (Span::Instant, Some(offset)) if offset.local_minus_utc() == 0 => {
                write!(f, "{}Z", self.start)
            }
            (Span::Instant, Some(offset)) => write!(f, "{}{offset}", self.start),
        }
    }
}

/// A time of day, and the offset that may follow it.
pub(crate) fn time_of_day(mut text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    let text = &mut text;
    let (hour, minute) = (field(text, "", 2)?, field(text, ":", 2)?);
    let (second, mut nanos) = (field(text, ":", 2).unwrap_or(0), 0);
    if let Some(fraction) = text.strip_prefix('.') {
        let width = fraction.bytes().take_while(u8::is_ascii_digit).count();
        nanos = field(text, ".", width.min(9))? * 10_u32.pow(9 - width.min(9) as u32);
    }
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?;
    *text = text.trim_start();
    match *text {
        "" => return Some((time, None)),
        "Z" | "UTC" => return Some((time, FixedOffset::east_opt(0))),
        _ => {}
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let hours = field(text, "+", 2).or_else(|| field(text, "-", 2))?;
    let minutes = field(text, ":", 2).or_else(|| field(text, "", 2));
    // Before railways, zones had offsets with seconds.
    let seconds = field(text, ":", 2).unwrap_or(0);
    let offset =
        FixedOffset::east_opt(sign * (3600 * hours + 60 * minutes.unwrap_or(0) + seconds) as i32)?;
    text.is_empty().then_some((time, Some(offset)))
}

/// Whether this is a `strftime` format.
pub fn is_format(format: &str) -> bool {
    format.contains('%') && StrftimeItems::new(format).parse().is_ok()
}

fn parse(text: &str, format: &str) -> Option<Parsed> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    Some(parsed)
}

/// The year of text in a `strftime` format, if only its last two digits are written.
pub fn two_digit_year(text: &str, format: &str) -> Option<i32> {
    let parsed = parse(text, format)?;
    parsed
        .year_mod_100()
        .filter(|_| parsed.year().or(parsed.year_div_100()).is_none())
}

/// Reads text in a `strftime` format: a month, a day or a moment, according to what the format has.
/// A year of two digits lies in the hundred years from `first_year`.
pub fn in_format(text: &str, format: &str, first_year: i32) -> Option<Date> {
    let mut parsed = parse(text, format)?;
    if let Some(digits) = two_digit_year(text, format) {
        let year = first_year + (digits - first_year).rem_euclid(100);
        parsed.set_year_div_100((year / 100).into()).ok()?;
    }
    // `%Y` would take `24` for the year 24.
    if (parsed.year()).is_some_and(|year| !text.contains(&format!("{year:04}"))) {
        return None;
    }
    if parsed.hour_mod_12().is_some() || parsed.timestamp().is_some() {
        let start = parsed
            .to_naive_datetime_with_offset(parsed.offset().unwrap_or(0))
            .ok()?;
        return Some(Date {
            start,
            span: Span::Instant,
            offset: parsed.to_fixed_offset().ok(),
        });
    }
    let (day, span) = match parsed.to_naive_date() {
        Ok(day) => (day, Span::Day),
        Err(_) if parsed.day().is_some() => return None,
        Err(_) => (
            parsed
                .set_day(1)
                .and_then(|()| parsed.to_naive_date())
                .ok()?,
            Span::Month,
        ),
    };
    Some(Date {
        start: day.into(),
        span,
        offset: None,
    })
}

/// The month so many after January of `year`, as in `2024-03`.
pub fn month(year: i64, months: i64) -> String {
    let (years, month) = (months.div_euclid(12), months.rem_euclid(12));
    format!("{:04}-{:02}", year + years, month + 1)
}

/// The quarter so many after the first of `year`, as in `2024Q1`.
pub fn quarter(year: i64, quarters: i64) -> String {
    let (years, quarter) = (quarters.div_euclid(4), quarters.rem_euclid(4));
    format!("{:04}Q{}", year + years, quarter + 1)
}

/// The day so many after the first of `year`, as in `2024-03-31`.
pub fn day(year: i32, days: i64) -> Option<String> {
    Some(moment(year, TimeDelta::try_days(days))?.date().to_string())
}

/// The moment so long after the start of `year`, unless the calendar ends before it.
pub fn moment(year: i32, elapsed: Option<TimeDelta>) -> Option<NaiveDateTime> {
    NaiveDateTime::from(NaiveDate::from_yo_opt(year, 1)?).checked_add_signed(elapsed?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_equals_the_limit_that_it_starts_in() {
        use Ordering::{Equal, Greater, Less};
        for (cell, limit, order) in [
            ("2024-03-31 23:59:59.999", "2024-03-31", Equal),
            ("2024-03-31T23:59", "2024-03", Equal),
            ("2024-03-31", "2024Q1", Equal),
            ("2024-04-01", "2024-Q1", Greater),
            ("2024-03", "2024-03-15", Less),
            ("2024-03-31", "2024-03-31 00:00", Equal),
            ("2024-03-31T08:00:00.5", "2024-03-31 08:00:00.25", Greater),
            ("2024-03-31T23:30:00-05:00", "2024-04-01 04:30Z", Equal),
            ("2024-04-01 00:30:00 +0100", "2024-03-31", Greater),
            ("2024-03-31 22:00-04:00", "2024-03", Equal),
            ("0999-12-31", "9999-12-31", Less),
        ] {
            let [a, b] = [cell, limit].map(|text| Date::parse(text).unwrap());
            assert_eq!(a.compare(b), order, "{cell} and {limit}");
            assert_eq!(
                a.enclosing().contains(&b.as_limit()),
                order.is_eq(),
                "{cell} and {limit}"
            );
        }
    }

    #[test]
    fn other_text_is_no_date() {
        let texts = "2024|2024-13|2023-02-29|2024-1-5|01/02/2024|2024Q0|2024Q5|2024-03 08:00|2024-03-01 25:00|2024-03-01 08:00 PM|2024-03-01x|20é4-01";
        for text in texts.split('|') {
            assert_eq!(Date::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_format_gives_as_much_of_a_date_as_it_has() {
        for (text, format, iso) in [
            ("1/2/2024", "%d/%m/%Y", Some("2024-02-01")),
            ("Dec-2015", "%b-%Y", Some("2015-12")),
            ("20240131", "%Y%m%d", Some("2024-01-31")),
            (
                "1/2/24 3:04 PM",
                "%m/%d/%y %I:%M %p",
                Some("2024-01-02 15:04:00"),
            ),
            (
                "1.2.2024 00:30 +0100",
                "%d.%m.%Y %H:%M %z",
                Some("2024-02-01 00:30:00+01:00"),
            ),
            ("30/2/2024", "%d/%m/%Y", None),
            ("05/03/24", "%d/%m/%Y", None),
            ("1/2/2024 x", "%d/%m/%Y", None),
        ] {
            let read = in_format(text, format, 1969).map(|date| date.to_string());
            assert_eq!(read.as_deref(), iso, "{text}");
        }
    }
}
