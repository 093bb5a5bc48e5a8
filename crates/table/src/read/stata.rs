//! Stata's data files, from Stata 8 on.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};

use chrono::TimeDelta;
use dta::stata::dta::{
    byte_order::ByteOrder, dta_reader::DtaReader, release::Release, value::Value as Stored,
    value_label::ValueLabelSet, variable::Variable,
};
use dta::stata::temporal::TemporalKind;
use itertools::Itertools;

use super::{Columns, Diagnostics, ReadAs, ReadError, ReadOptions};
use super::{encoding, limits, names, unwind};
use crate::distinct::{Distinct, number_column};
use crate::doubt::About;
use crate::{Column, Value, date, read::coerce};
use chrono::NaiveDate;

const FORMAT: &str = "a Stata file";
/// What opens a file of Stata 13 or later.
const TAGGED: &[u8] = b"<stata_dta>";
/// Stata counts its dates from the start of this year.
const EPOCH: i32 = 1960;

/// Whether the first bytes announce a Stata file.
pub fn is_stata(content: &[u8]) -> bool {
    content.starts_with(TAGGED) || matches!(content, [113..=115, 1 | 2, 1, ..])
}

/// The part of the file that the decoder has yet to read.
struct Unread<'a>(Cell<&'a [u8]>);

impl Read for &Unread<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut rest = self.0.get();
        let count = rest.read(buffer)?;
        self.0.set(rest);
        Ok(count)
    }
}

impl Unread<'_> {
    /// Checks the length that the next entry of a section states after `offset` bytes. The decoder
    /// would first fill that much memory, which in a damaged file is gigabytes.
    fn check_entry(&self, section: &str, offset: usize, order: ByteOrder) -> Result<(), ReadError> {
        let rest = self.0.get();
        let rest = rest
            .strip_prefix(format!("<{section}>").as_bytes())
            .unwrap_or(rest);
        let length = match rest.get(offset..).and_then(<[u8]>::first_chunk) {
            _ if rest.starts_with(format!("</{section}>").as_bytes()) => 0,
            Some(bytes) if order == ByteOrder::BigEndian => u32::from_be_bytes(*bytes),
            Some(bytes) => u32::from_le_bytes(*bytes),
            None => 0,
        };
        match length as usize > rest.len() {
            true => Err(ReadError::damaged(FORMAT)("one of its parts is cut short")),
            false => Ok(()),
        }
    }
}

/// Reads the chosen columns, with their value labels and dates as text.
pub fn read(
    content: &[u8],
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    unwind::catch_panic(FORMAT, || decode(content, limit, options, diagnostics))
}

fn decode(
    content: &[u8],
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let (unread, damaged) = (Unread(Cell::new(content)), ReadError::damaged(FORMAT));
    let mut reader = DtaReader::new();
    if let Some(name) = &options.encoding {
        reader = reader.encoding(encoding::by_name(name)?);
    }
    let reader = reader
        .from_reader(&unread)
        .read_header()
        .map_err(&damaged)?;
    let header = reader.header().clone();
    let (found, order) = (header.variable_count() as usize, header.byte_order());
    limits::check_width(found)?;
    let is_tagged = content.starts_with(TAGGED);
    if found == 0 {
        return Err(ReadError::Empty);
    }
    // The decoder takes a file that ends among its labels for one that has no more.
    if is_tagged && !content.trim_ascii_end().ends_with(b"</stata_dta>") {
        return Err(ReadError::damaged(FORMAT)("its end is lacking"));
    }

    let mut reader = reader.read_schema().map_err(&damaged)?;
    loop {
        unread.check_entry("characteristics", if is_tagged { 4 } else { 1 }, order)?;
        if reader.read_characteristic().map_err(&damaged)?.is_none() {
            break;
        }
    }
    let mut reader = reader.into_record_reader().map_err(&damaged)?;
    let variables = reader.schema().variables().to_vec();
    let written = Vec::from_iter(variables.iter().map(|variable| variable.name().to_owned()));
    let chosen = names::choose(&written, options, diagnostics)?;
    let mut columns = Vec::from_iter(chosen.iter().map(|_| Cells::default()));
    let mut size = 0;
    let mut grow = |bytes: usize| {
        size += bytes as u64;
        limits::check_size(size, limit)
    };
    while let Some(record) = reader.read_lazy_record().map_err(&damaged)? {
        for (cells, chosen) in columns.iter_mut().zip(&chosen) {
            grow(cells.push(record.value(chosen.position).map_err(&damaged)?))?;
        }
    }

    let mut reader = reader.into_long_string_reader().map_err(&damaged)?;
    let (mut long_texts, encoding) = (HashMap::new(), reader.encoding());
    let offset = if header.release() == Release::V117 {
        12
    } else {
        16
    };
    loop {
        if is_tagged {
            unread.check_entry("strls", offset, order)?;
        }
        let Some(entry) = reader.read_long_string().map_err(&damaged)? else {
            break;
        };
        let text = entry
            .data_str(encoding)
            .map_or_else(|| hex::encode(entry.data()), Into::into);
        long_texts.insert((entry.variable(), entry.observation()), text);
    }
    for cells in &mut columns {
        for (row, key) in std::mem::take(&mut cells.long_texts) {
            let text = match long_texts.get(&key) {
                None if key != (0, 0) => {
                    return Err(ReadError::damaged(FORMAT)("a long text is lacking"));
                }
                text => text.map_or("", String::as_str),
            };
            grow(text.len())?;
            cells.texts[row] = tidy(text);
        }
    }

    let mut reader = reader.into_value_label_reader().map_err(&damaged)?;
    let mut label_sets = HashMap::new();
    loop {
        unread.check_entry("value_labels", if is_tagged { 5 } else { 0 }, order)?;
        let Some(set) = reader.read_value_label_set().map_err(&damaged)? else {
            break;
        };
        label_sets.insert(set.name().to_owned(), set);
    }

    let mut finished = Vec::new();
    for (cells, chosen) in columns.into_iter().zip(chosen) {
        let (variable, name) = (&variables[chosen.position], chosen.name);
        let column = coerce::apply_null_values(cells.into_column(), options);
        let declared = options.types.get(&name).copied();
        let column = match label_sets.get(variable.value_label_name()) {
            _ if declared == Some(ReadAs::Number) => column,
            Some(set) => labelled(
                &name,
                column,
                set,
                declared.is_some(),
                diagnostics,
                &mut grow,
            )?,
            None => dates(&name, column, variable)?,
        };
        finished.push((name, column));
    }
    Ok(finished)
}

/// One variable's cells, which are all numbers or all text.
#[derive(Default)]
struct Cells {
    /// NaN for any of Stata's missing values, `.` and `.a` to `.z`.
    numbers: Vec<f64>,
    texts: Vec<Option<Box<str>>>,
    /// The rows whose text comes later in the file, each with its key there.
    long_texts: Vec<(usize, (u32, u64))>,
}

impl Cells {
    /// Adds a cell, and returns its size in bytes.
    fn push(&mut self, cell: Stored) -> usize {
        let number = match cell {
            Stored::Byte(cell) => cell.present().map(f64::from),
            Stored::Int(cell) => cell.present().map(f64::from),
            Stored::Long(cell) => cell.present().map(f64::from),
            Stored::Float(cell) => cell.present().map(f64::from),
            Stored::Double(cell) => cell.present(),
            Stored::String(text) => {
                self.texts.push(tidy(&text));
                return 8 + text.len();
            }
            Stored::LongStringRef(key) => {
                self.long_texts
                    .push((self.texts.len(), (key.variable(), key.observation())));
                self.texts.push(None);
                return 8;
            }
        };
        self.numbers.push(number.unwrap_or(f64::NAN));
        8
    }

    fn into_column(self) -> Column {
        match self.texts.is_empty() {
            true => coerce::ints_if_possible(number_column(&self.numbers)),
            false => Column::texts(self.texts),
        }
    }
}

/// Empty text is how Stata says that it is missing.
fn tidy(text: &str) -> Option<Box<str>> {
    let text = encoding::canonical(text);
    Some(text.trim())
        .filter(|text| !text.is_empty())
        .map(Box::from)
}

/// A column's labels in place of its codes, if every code has one or `as_text` asks for it.
fn labelled(
    name: &str,
    column: Column,
    set: &ValueLabelSet,
    as_text: bool,
    diagnostics: &mut Diagnostics,
    mut grow: impl FnMut(usize) -> Result<(), ReadError>,
) -> Result<Column, ReadError> {
    let entries = set.entries().iter();
    let labels: BTreeMap<i64, Box<str>> =
        (entries.filter_map(|entry| Some((entry.value().into(), tidy(entry.label())?)))).collect();
    let uses = labels.values().counts();
    let label = |code: &Value| match code {
        // Two codes with one label stay two groups.
        Value::Int(code) => labels.get(code).map(|label| match uses[label] {
            1 => label.to_string(),
            _ => format!("{label} ({code})"),
        }),
        _ => None,
    };
    let distinct = Distinct::of(&column);
    let found = Vec::from_iter(distinct.values.iter().map(label));
    if found.iter().all(Option::is_none) {
        return Ok(column);
    }
    if found.contains(&None) && !as_text {
        let known = (distinct.values.iter().zip(found))
            .filter_map(|(code, label)| Some((code.number()? as i64, label?)));
        diagnostics.doubt(name, About::LabelledCodes(known.collect()));
        return Ok(column);
    }
    diagnostics.note("value labels read in", name);
    let texts = Vec::from_iter(
        (distinct.values.iter().zip(found))
            .map(|(code, label)| label.unwrap_or_else(|| code.to_string())),
    );
    let cells = distinct
        .codes()
        .into_iter()
        .map(|code| code.map(|code| &texts[code as usize]));
    grow(cells.clone().flatten().map(String::len).sum())?;
    Ok(Column::texts(cells))
}

/// A column as ISO 8601 text, if its display format is that of a date.
fn dates(name: &str, column: Column, variable: &Variable) -> Result<Column, ReadError> {
    // `%-td` only aligns it to the left.
    let kind = TemporalKind::from_format(&variable.format().replacen("%-", "%", 1));
    let (Some(kind), Some(counts)) = (
        kind.filter(|kind| *kind != TemporalKind::Year),
        column.numbers(),
    ) else {
        return Ok(column);
    };
    let written = |count: i64| match kind {
        TemporalKind::Date => date::day(EPOCH, count),
        TemporalKind::DateTime => {
            Some(date::moment(EPOCH, TimeDelta::try_milliseconds(count))?.to_string())
        }
        TemporalKind::DateTimeLeap => Some(
            date::moment(
                EPOCH,
                TimeDelta::try_milliseconds(without_leap_seconds(count)),
            )?
            .to_string(),
        ),
        // Every year has 52 weeks, of which the first starts on 1 January.
        TemporalKind::Week => {
            let year = i32::try_from(count.div_euclid(52) + i64::from(EPOCH)).ok()?;
            date::day(year, 7 * count.rem_euclid(52))
        }
        TemporalKind::Month => Some(date::month(EPOCH.into(), count)),
        TemporalKind::Quarter => Some(date::quarter(EPOCH.into(), count)),
        TemporalKind::HalfYear => Some(date::month(EPOCH.into(), count.checked_mul(6)?)),
        _ => None,
    };
    let unsupported = || ReadError::UnsupportedType {
        column: name.to_owned(),
        found: format!("Stata's {}", variable.format()),
    };
    let cells = counts.iter().map(|count| {
        (!count.is_nan())
            .then(|| written(count.floor() as i64).ok_or_else(unsupported))
            .transpose()
    });
    Ok(Column::texts(cells.collect::<Result<Vec<_>, _>>()?))
}

/// Milliseconds on the clock of `%tC`, without the leap seconds before them.
fn without_leap_seconds(mut milliseconds: i64) -> i64 {
    // The year and month at whose start each leap second ended.
    const ENDS: [(i32, u32); 27] = [
        (1972, 7),
        (1973, 1),
        (1974, 1),
        (1975, 1),
        (1976, 1),
        (1977, 1),
        (1978, 1),
        (1979, 1),
        (1980, 1),
        (1981, 7),
        (1982, 7),
        (1983, 7),
        (1985, 7),
        (1988, 1),
        (1990, 1),
        (1991, 1),
        (1992, 7),
        (1993, 7),
        (1994, 7),
        (1996, 1),
        (1997, 7),
        (1999, 1),
        (2006, 1),
        (2009, 1),
        (2012, 7),
        (2015, 7),
        (2017, 1),
    ];
    let start = |year, month| NaiveDate::from_ymd_opt(year, month, 1).unwrap_or_default();
    for (year, month) in ENDS {
        if milliseconds >= (start(year, month) - start(EPOCH, 1)).num_milliseconds() {
            milliseconds -= 1000;
        }
    }
    milliseconds
}
