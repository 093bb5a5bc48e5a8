//! Reads users' files into tables.
//!
//! The format is told from the content, never from a name, since only the content is in a task's key.
//! A file that could be read in two ways is refused with the setting that settles it, and every guess
//! is reported in the [`Diagnostics`].

mod arrow;
mod columnar;
mod container;
mod encoding;
mod error;
mod json;
mod names;
mod normalize;
mod options;
#[cfg(test)]
mod tests;
mod text;
mod unwind;
mod xlsx;

use bytes::Bytes;

pub use encoding::by_name as encoding_by_name;
pub use error::ReadError;
pub use options::{DEFAULT_MISSING, Decimal, Delimiter, ReadAs, ReadOptions};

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
    let mut reader = Reader {
        limit: options
            .max_bytes
            .unwrap_or_else(|| container::default_limit(content.len())),
        options,
        diagnostics: Diagnostics::default(),
    };
    let columns = reader.unpack(content, MAX_NESTING)?;
    Ok((Table::new(columns)?, reader.diagnostics))
}

/// Enough for a gzip file in a zip archive; an archive can be made to hold itself.
const MAX_NESTING: usize = 3;

const ZIP: &[u8] = b"PK\x03\x04";
const GZIP: &[u8] = b"\x1f\x8b";

/// Unsupported formats that are often mistaken for tables: how each starts, what it is and what to do.
const UNSUPPORTED: [(&[u8], &str, &str); 8] = [
    (
        b"\xd0\xcf\x11\xe0",
        "an old or password-protected Excel workbook",
        "save it as plain xlsx or CSV",
    ),
    (b"%PDF", "a PDF", "export the table as CSV"),
    (
        b"\x28\xb5\x2f\xfd",
        "packed with zstd",
        "unpack it, or use gzip",
    ),
    (b"\xfd7zXZ", "packed with xz", "unpack it, or use gzip"),
    (b"BZh91AY", "packed with bzip2", "unpack it, or use gzip"),
    (
        b"version https://git-lfs",
        "a Git LFS pointer",
        "fetch the data with `git lfs pull`",
    ),
    (
        b"<!doctype html",
        "a web page",
        "download the raw file instead",
    ),
    (b"<html", "a web page", "download the raw file instead"),
];

struct Reader<'a> {
    options: &'a ReadOptions,
    limit: u64,
    diagnostics: Diagnostics,
}

impl Reader<'_> {
    fn unpack(&mut self, content: Bytes, layers: usize) -> Result<Columns, ReadError> {
        let inner = if layers > 0 && content.starts_with(GZIP) {
            self.diagnostics.note("format", "gzip");
            container::gunzip(&content, self.limit)?
        } else if layers > 0 && content.starts_with(ZIP) {
            let mut archive = container::open_zip(content.clone())?;
            if archive.index_for_name(xlsx::WORKBOOK).is_some() {
                self.diagnostics.note("format", "xlsx");
                container::check_size(&mut archive, self.limit)?;
                return xlsx::read(content, self.limit, self.options, &mut self.diagnostics);
            }
            let (name, inner) =
                container::member(&mut archive, self.options.member.as_deref(), self.limit)?;
            self.diagnostics.note("format", "zip");
            self.diagnostics.note("member", name);
            inner
        } else {
            return self.table(content);
        };
        self.unpack(inner, layers - 1)
    }

    fn table(&mut self, content: Bytes) -> Result<Columns, ReadError> {
        let (options, diagnostics) = (self.options, &mut self.diagnostics);
        if let Some(format) = columnar::Format::of(&content) {
            diagnostics.note("format", format.name());
            let columns = columnar::read(format, content, self.limit, options, diagnostics)?;
            return normalize::apply_settings(columns, options, diagnostics);
        }
        reject_unsupported(&content)?;
        let text = encoding::decode(&content, options.encoding.as_deref(), diagnostics)?;
        if options.delimiter.is_none() && json::starts_like_json(&text) {
            diagnostics.note("format", "JSON");
            let columns = json::read(&text, self.limit, options, diagnostics)?;
            return normalize::apply_settings(columns, options, diagnostics);
        }
        diagnostics.note("format", "delimited text");
        text::read(&text, options, diagnostics)
    }
}

fn reject_unsupported(content: &[u8]) -> Result<(), ReadError> {
    let start = content.trim_ascii_start();
    let starts_with = |magic: &[u8]| {
        start
            .get(..magic.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(magic))
    };
    let (found, fix) = match UNSUPPORTED.iter().find(|(magic, ..)| starts_with(magic)) {
        Some(&(_, found, fix)) => (found, fix),
        None if content.get(257..262) == Some(b"ustar") => {
            ("a tar archive", "unpack it, or use zip")
        }
        None => return Ok(()),
    };
    Err(ReadError::Unsupported { found, fix })
}
