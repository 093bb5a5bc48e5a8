//! Splits delimited text into rows of cells.
//!
//! The `csv` crate accepts any input, so a stray quote silently swallows the rows after it. It also
//! cannot split at runs of spaces or see a quote behind padding. This splitter does all three.

use std::borrow::Cow;

use crate::read::{Delimiter, ReadError};

/// A row is cut to this many cells, far more than a table may have columns, so that its memory is bounded.
/// The last one then stands for all the rest: it is empty only if they are.
const MAX_CELLS: usize = 1 << 20;

/// One cell, without its quotes and padding.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cell<'a> {
    /// The text as it stands in the file.
    pub raw: &'a str,
    /// Whether `raw` holds doubled quotes that stand for one.
    escaped: bool,
}

impl<'a> Cell<'a> {
    /// The text that the cell stands for.
    pub fn text(&self) -> Cow<'a, str> {
        if self.escaped {
            self.raw.replace("\"\"", "\"").into()
        } else {
            self.raw.into()
        }
    }
}

/// A quoted cell that does not end with its closing quote.
#[derive(Debug, Clone, Copy)]
pub struct BadQuote {
    offset: usize,
}

impl BadQuote {
    /// The error to show, with its line in `text`.
    pub fn in_text(self, text: &str) -> ReadError {
        ReadError::Quote {
            line: line_at(text, self.offset),
        }
    }
}

/// A position in delimited text, from which rows are read one by one.
pub struct Records<'a> {
    text: &'a str,
    offset: usize,
    delimiter: u8,
    /// The bytes that end an unquoted cell.
    ends_cell: [bool; 256],
}

impl<'a> Records<'a> {
    /// Starts at `offset`, which must be the start of a line.
    pub fn new(text: &'a str, offset: usize, delimiter: Delimiter) -> Self {
        let mut ends_cell = [false; 256];
        for byte in [b'\n', b'\r', delimiter.byte()] {
            ends_cell[usize::from(byte)] = true;
        }
        ends_cell[usize::from(b'\t')] |= delimiter == Delimiter::Space;
        Self {
            text,
            offset,
            delimiter: delimiter.byte(),
            ends_cell,
        }
    }

    /// Where the next row starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Whether every row has been read.
    pub fn is_done(&self) -> bool {
        self.offset >= self.text.len()
    }

    /// Appends the cells of the next row to `cells`; a blank line has one empty cell.
    pub fn read(&mut self, cells: &mut Vec<Cell<'a>>) -> Result<(), BadQuote> {
        let bytes = self.text.as_bytes();
        let mut at = self.offset;
        let full = cells.len() + MAX_CELLS;
        loop {
            at = self.after_padding(at);
            if bytes.get(at) == Some(&b'"') {
                let (cell, end) = self.quoted(at)?;
                cells.push(cell);
                at = end;
            } else {
                let rest = &bytes[at..];
                let length = rest
                    .iter()
                    .position(|&byte| self.ends_cell[usize::from(byte)])
                    .unwrap_or(rest.len());
                cells.push(Cell {
                    raw: trim(&self.text[at..at + length]),
                    escaped: false,
                });
                at += length;
            }
            if cells.len() > full
                && let Some(extra) = cells.pop().filter(|extra| !extra.raw.is_empty())
            {
                cells[full - 1] = extra;
            }
            if self.delimiter == b' ' {
                at = self.after_padding(at);
            }
            match bytes.get(at) {
                None | Some(b'\n' | b'\r') => {
                    self.offset = after_line_end(bytes, at);
                    return Ok(());
                }
                Some(_) => at += usize::from(self.delimiter != b' '),
            }
        }
    }

    fn after_padding(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        while bytes
            .get(at)
            .is_some_and(|&byte| byte == b' ' || (byte == b'\t' && self.delimiter != b'\t'))
        {
            at += 1;
        }
        at
    }

    /// The cell whose opening quote is at `open`, and the offset of what ends it.
    fn quoted(&self, open: usize) -> Result<(Cell<'a>, usize), BadQuote> {
        let bytes = self.text.as_bytes();
        let fault = BadQuote { offset: open };
        let mut escaped = false;
        let mut at = open + 1;
        let close = loop {
            let quote = at + memchr::memchr(b'"', &bytes[at..]).ok_or(fault)?;
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            escaped = true;
            at = quote + 2;
        };
        let end = if self.delimiter == b' ' {
            close + 1
        } else {
            self.after_padding(close + 1)
        };
        if bytes
            .get(end)
            .is_some_and(|&byte| !self.ends_cell[usize::from(byte)])
        {
            return Err(fault);
        }
        Ok((
            Cell {
                raw: trim(&self.text[open + 1..close]),
                escaped,
            },
            end,
        ))
    }
}

/// Drops padding, with a quick way out for the usual cell that has none.
#[inline]
fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        // `cat a.csv b.csv` leaves a byte-order mark mid-file, where no decoder removes it. Fixed-width exports pad with NUL.
        _ => cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == '\0'),
    }
}

fn after_line_end(bytes: &[u8], end: usize) -> usize {
    let length = if bytes[end..].starts_with(b"\r\n") {
        2
    } else {
        1
    };
    (end + length).min(bytes.len())
}

/// The start of the line after the one that holds `offset`, quotes notwithstanding.
pub fn next_line(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    let rest = bytes.get(offset..).unwrap_or_default();
    memchr::memchr2(b'\n', b'\r', rest)
        .map_or(bytes.len(), |end| after_line_end(bytes, offset + end))
}

/// The line, from 1, that holds `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', &bytes[..offset]);
    1 + ends
        .filter(|&end| !bytes[end..].starts_with(b"\r\n"))
        .count()
}
