//! Dates, which tables hold as ISO 8601 text.

use std::cmp::Ordering;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

/// How long a stretch of time a date names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Span {
    Instant,
    Day,
    Month,
    Quarter,
}

/// A moment, a day, a month or a quarter. A time with a zone is in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Date {
    start: NaiveDateTime,
    span: Span,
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
            return Some(Self { start, span });
        }
        let time = text
            .strip_prefix(['T', ' '])
            .filter(|_| span == Span::Day)?;
        Some(Self {
            start: start.checked_add_signed(since_midnight(time)?)?,
            span: Span::Instant,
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
        Self { start, span }
    }

    /// The moment at which it starts, and the day, month and quarter in which that lies.
    pub fn enclosing(self) -> [Self; 4] {
        [Span::Instant, Span::Day, Span::Month, Span::Quarter].map(|span| self.widened(span))
    }

    /// How a cell compares with a limit. It equals a limit that it starts in, as noon does its day.
    pub fn compare(self, limit: Self) -> Ordering {
        self.widened(limit.span).start.cmp(&limit.start)
    }
}

/// A time of day with an optional zone, as the time since midnight in UTC.
fn since_midnight(mut text: &str) -> Option<TimeDelta> {
    let text = &mut text;
    let (hour, minute) = (field(text, "", 2)?, field(text, ":", 2)?);
    let (second, mut nanos) = (field(text, ":", 2).unwrap_or(0), 0);
    if let Some(fraction) = text.strip_prefix('.') {
        let width = fraction.bytes().take_while(u8::is_ascii_digit).count();
        nanos = field(text, ".", width.min(9))? * 10_u32.pow(9 - width.min(9) as u32);
    }
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)? - NaiveTime::MIN;
    *text = text.trim_start();
    if matches!(*text, "" | "Z" | "UTC") {
        return Some(time);
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let hours = field(text, "+", 2).or_else(|| field(text, "-", 2))?;
    let minutes = field(text, ":", 2).or_else(|| field(text, "", 2));
    let offset = TimeDelta::minutes(sign * i64::from(60 * hours + minutes.unwrap_or(0)));
    text.is_empty().then(|| time - offset)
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

/// Text in a `strftime` format as ISO 8601: a month, a day or a moment, according to what the format has.
/// A year of two digits lies in the hundred years from `first_year`.
pub fn to_iso(text: &str, format: &str, first_year: i32) -> Option<String> {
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
        return Some(match parsed.offset() {
            Some(_) => format!("{}Z", parsed.to_datetime().ok()?.naive_utc()),
            None => parsed.to_naive_datetime_with_offset(0).ok()?.to_string(),
        });
    }
    if let Ok(day) = parsed.to_naive_date() {
        return Some(day.to_string());
    }
    let first = parsed.day().is_none().then(|| parsed.set_day(1).ok())?;
    let day = first.and_then(|()| parsed.to_naive_date().ok())?;
    Some(month(day.year().into(), day.month0().into()))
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
            ("2024-04-01 00:30:00 +0100", "2024-03-31", Equal),
            ("0999-12-31", "9999-12-31", Less),
        ] {
            let [a, b] = [cell, limit].map(|text| Date::parse(text).unwrap());
            assert_eq!(a.compare(b), order, "{cell} and {limit}");
            assert_eq!(
                a.enclosing().contains(&b),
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
                Some("2024-01-31 23:30:00Z"),
            ),
            ("30/2/2024", "%d/%m/%Y", None),
            ("05/03/24", "%d/%m/%Y", None),
            ("1/2/2024 x", "%d/%m/%Y", None),
        ] {
            assert_eq!(to_iso(text, format, 1969).as_deref(), iso, "{text}");
        }
    }
}
