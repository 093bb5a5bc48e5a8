//! Reads users' files into tables.
//!
//! The format is told from the content, never from a name, since only the content is in a task's key.
//! A file that could be read in two ways is refused with the setting that settles it, and every guess
//! is reported in the [`Diagnostics`].

mod arrow;
mod coerce;
mod columnar;
mod container;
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
mod periods;
mod stata;
#[cfg(test)]
mod tests;
mod text;
mod unsupported;
mod unwind;
mod xlsx;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use encoding::by_name as encoding_by_name;
pub use error::ReadError;
pub use options::{DEFAULT_MISSING, Decimal, Delimiter, Orient, ReadAs, ReadOptions};

use super::{Column, Table};

/// The most columns that a file may have: as many as a spreadsheet can.
pub const MAX_COLUMNS: usize = 16_384;

type Columns = Vec<(String, Column)>;

/// Notes and warnings on what was inferred or dropped while reading.
#[derive(Debug, Default)]
pub struct Diagnostics {
    /// Facts for the record, by topic.
    pub notes: Vec<(String, String)>,
    /// Guesses that the user should check.
    pub warnings: Vec<String>,
    /// What the table no longer shows, and files that are stacked must agree on, such as a column's unit.
    pub conventions: BTreeMap<String, String>,
    /// The text columns that hold amounts with a currency or percent sign.
    amounts: Vec<String>,
}

impl Diagnostics {
    fn note(&mut self, topic: impl Into<String>, text: impl ToString) {
        let (topic, text) = (topic.into(), text.to_string());
        match self.notes.iter_mut().find(|(noted, _)| *noted == topic) {
            Some((_, list)) => list.extend([", ", &text]),
            None => self.notes.push((topic, text)),
        }
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }
}

/// Reads a file of any supported format.
pub fn read(content: Bytes, options: &ReadOptions) -> Result<(Table, Diagnostics), ReadError> {
    let mut diagnostics = Diagnostics::default();
    let columns = columns(content, options, &mut diagnostics)?;
    doubts::warn(&columns, options, &mut diagnostics);
    Ok((Table::new(columns)?, diagnostics))
}

/// Reads a file for a draft. Amounts such as `$41,670` join the options' `types` as numbers, if all can be read so.
pub fn read_with_amounts(
    content: Bytes,
    options: &mut ReadOptions,
) -> Result<(Table, Diagnostics), ReadError> {
    let (table, diagnostics) = read(content.clone(), options)?;
    let mut typed = options.clone();
    let amounts = diagnostics.amounts.iter();
    typed
        .types
        .extend(amounts.map(|name| (name.clone(), ReadAs::Number)));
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
        let columns = columnar::read(format, content, limit, options, diagnostics)?;
        return normalize::apply_settings(columns, options, diagnostics);
    }
    if stata::is_stata(&content) {
        diagnostics.note("format", "Stata");
        let columns = stata::read(&content, limit, options, diagnostics)?;
        return normalize::apply_settings(columns, options, diagnostics);
    }
    unsupported::reject(&content)?;
    let text = encoding::decode(&content, options.encoding.as_deref(), diagnostics)?;
    if options.delimiter.is_none() && json::starts_like_json(&text) {
        diagnostics.note("format", "JSON");
        return json::read(&text, limit, options, diagnostics);
    }
    unsupported::reject_arff(&text, options)?;
    diagnostics.note("format", "delimited text");
    text::read(&text, options, diagnostics)
}
