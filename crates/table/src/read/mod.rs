//! Reads users' files into tables.
//!
//! The format is told from the content, never from a name, since only the content is in a task's key.
//! A file whose layout could be read in two ways is refused with the setting that settles it. A column that could
//! carries a [doubt](crate::doubt), and every guess is noted in the [`Diagnostics`].

mod arrow;
mod coerce;
mod columnar;
mod container;
mod deferred;
mod doubts;
mod encoding;
mod error;
mod int96;
mod json;
mod limits;
mod merged;
mod names;
mod normalize;
mod numbers;
mod options;
mod parquet_schema;
mod periods;
mod range_index;
mod stata;
#[cfg(test)]
mod tests;
mod text;
mod unsupported;
mod unwind;
mod xlsx;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use arrow::{flat as column_of_arrow, without_nan};
pub use deferred::{DeferredFile, MIN_DEFERRED_ROWS};
pub use encoding::by_name as encoding_by_name;
pub use error::ReadError;
pub(crate) use numbers::looks_numeric;
pub use options::{DEFAULT_MISSING, Decimal, Delimiter, Orient, ReadAs, ReadOptions};
pub(crate) use text::amounts::example as amount_example;

use super::{Column, Table};
use crate::doubt::About;
use options::Family;

/// The most columns that a file may have: as many as a spreadsheet can.
pub const MAX_COLUMNS: usize = 16_384;

type Columns = Vec<(String, Column)>;

/// What was inferred or dropped while reading.
#[derive(Debug, Default)]
pub struct Diagnostics {
    /// Facts for the record, by topic.
    pub notes: Vec<(String, String)>,
    /// The settings that do not apply to the file's format, and that format.
    pub unread: Option<(Vec<&'static str>, &'static str)>,
    /// What the table no longer shows, and files that are stacked must agree on, such as a column's unit.
    pub conventions: BTreeMap<String, String>,
    /// The decimal mark that the file's numbers showed, or were read by.
    pub decimal: Option<Decimal>,
    /// The columns that would hold other numbers under the other mark.
    pub depend_on_decimal: Vec<String>,
    /// By column. They move to the table's columns once those are final.
    doubts: Vec<(String, About)>,
    /// By column, each marker that was read as a missing value.
    markers: Vec<(String, String)>,
}

impl Diagnostics {
    fn note(&mut self, topic: impl Into<String>, text: impl ToString) {
        let (topic, text) = (topic.into(), text.to_string());
        match self.notes.iter_mut().find(|(noted, _)| *noted == topic) {
            Some((_, list)) => list.extend([", ", &text]),
            None => self.notes.push((topic, text)),
        }
    }

    fn doubt(&mut self, column: &str, about: About) {
        self.doubts.push((column.to_owned(), about));
    }
}

/// Reads a file of any supported format.
pub fn read(content: Bytes, options: &ReadOptions) -> Result<(Table, Diagnostics), ReadError> {
    let mut diagnostics = Diagnostics::default();
    let columns = columns(content, options, &mut diagnostics)?;
    let columns = doubts::attach(columns, options, &mut diagnostics);
    let with_dates = |(name, column): (String, Column)| match options.types.contains_key(&name)
        || column.in_file().is_some()
    {
        true => (name, column),
        false => (name, column.dates_if_possible()),
    };
    Ok((
        Table::new(columns.into_iter().map(with_dates))?,
        diagnostics,
    ))
}

/// Reads a file for a draft. Amounts such as `$41,670` join the options' `types` as numbers, if all can be read so.
pub fn read_with_amounts(
    content: Bytes,
    options: &mut ReadOptions,
) -> Result<(Table, Diagnostics), ReadError> {
    let (table, diagnostics) = read(content.clone(), options)?;
    let mut typed = options.clone();
    let is_amounts = |column: &Column| {
        column
            .doubts()
            .iter()
            .any(|doubt| doubt.about == About::Amounts)
    };
    let amounts = table.columns().filter(|(_, column)| is_amounts(column));
    typed
        .types
        .extend(amounts.map(|(name, _)| (name.to_owned(), ReadAs::Number)));
    if typed.types != options.types
        && let Ok(with_numbers) = read(content, &typed)
    {
        *options = typed;
        return Ok(with_numbers);
    }
    Ok((table, diagnostics))
}

/// Enough for a gzip file in a zip archive; an archive can be made to hold itself.
const MAX_NESTING: usize = 3;

const ZIP: &[u8] = b"PK\x03\x04";
const GZIP: &[u8] = b"\x1f\x8b";

/// Unpacks the file, and hands it to the reader of its format.
fn columns(
    mut content: Bytes,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let limit = limits::max_bytes(options, content.len());
    for _ in 0..MAX_NESTING {
        if content.starts_with(GZIP) {
            diagnostics.note("format", "gzip");
            content = container::gunzip(&content, limit)?;
        } else if content.starts_with(ZIP) {
            let mut archive = container::open_zip(content.clone())?;
            if archive.index_for_name(xlsx::WORKBOOK).is_some() {
                diagnostics.note("format", "xlsx");
                diagnostics.unread = options.unread_by(Family::Workbook);
                container::check_size(&mut archive, limit)?;
                return xlsx::read(content, limit, options, diagnostics);
            }
            let (name, inner) = container::member(&mut archive, options.member.as_deref(), limit)?;
            diagnostics.note("format", "zip");
            diagnostics.note("member", name);
            content = inner;
        }
    }
    if let Some(format) = columnar::Format::of(&content) {
        diagnostics.note("format", format.name());
        diagnostics.unread = options.unread_by(Family::Typed(format.name()));
        let columns = columnar::read(format, content, limit, options, diagnostics)?;
        return normalize::apply_settings(columns, options, diagnostics);
    }
    if stata::is_stata(&content) {
        diagnostics.note("format", "Stata");
        diagnostics.unread = options.unread_by(Family::Stata);
        let columns = stata::read(&content, limit, options, diagnostics)?;
        return normalize::apply_settings(columns, options, diagnostics);
    }
    unsupported::reject(&content)?;
    let text = encoding::decode(&content, options.encoding.as_deref(), diagnostics)?;
    if options.delimiter.is_none() && json::starts_like_json(&text) {
        diagnostics.note("format", "JSON");
        diagnostics.unread = options.unread_by(Family::JsonObjects);
        return json::read(&text, limit, options, diagnostics);
    }
    unsupported::reject_arff(&text, options)?;
    diagnostics.note("format", "delimited text");
    diagnostics.unread = options.unread_by(Family::Text);
    text::read(&text, options, diagnostics)
}
