//! Reads the rows of data, in blocks, on all threads.
//!
//! A block starts at a line break, which may turn out to lie inside a quoted cell. That shows when
//! the block before it ends somewhere else, and the block is then read again from the right place.

use rayon::prelude::*;

use super::cells::{ColumnBuilder, NullValues};
use super::records::{BadQuote, Cell, Records, line_at, next_line};
use crate::read::{Delimiter, ReadError};

/// Small enough for a block's cells to stay in the processor's cache while they are typed.
pub const BLOCK_BYTES: usize = 128 << 10;
/// Blocks are joined this many at a time, so that their memory is reused.
const BLOCKS_PER_BATCH: usize = 64;

/// The rows of data and what is needed to split them.
pub struct Body<'a> {
    /// The text up to the end of the data.
    pub text: &'a str,
    /// Where the data starts.
    pub start: usize,
    /// What separates cells.
    pub delimiter: Delimiter,
    /// The number of columns.
    pub width: usize,
    /// The header, which files joined end to end repeat.
    pub header: Option<&'a [String]>,
    /// The strings that denote a missing value.
    pub null_values: &'a NullValues,
    /// Whether short rows are filled with missing values.
    pub fill_short_rows: bool,
    /// The size of a block. It changes no result.
    pub block_bytes: usize,
}

/// A column to collect.
#[derive(Clone, Copy)]
pub struct ColumnRequest {
    /// Its position in the row.
    pub position: usize,
    /// Whether to keep its cells as text, whatever they look like.
    pub as_text: bool,
}

/// The wanted columns of some rows.
#[derive(Default)]
pub struct Rows {
    /// The columns.
    pub columns: Vec<ColumnBuilder>,
    /// Empty rows, dropped, that had data below them.
    pub empty: usize,
    /// Repeats of the header, dropped.
    pub headers: usize,
    /// Empty rows since the last row of data.
    trailing: usize,
    has_data: bool,
    end: usize,
}

enum Fault {
    Quote(BadQuote),
    Ragged { offset: usize, found: usize },
}

impl Body<'_> {
    /// Collects the wanted columns.
    pub fn read(&self, wanted: &[ColumnRequest]) -> Result<Rows, ReadError> {
        let columns = wanted.iter().map(|_| ColumnBuilder::default()).collect();
        let mut all = Rows {
            columns,
            end: self.start,
            ..Rows::default()
        };
        while all.end < self.text.len() {
            let next = |&start: &usize| {
                (start < self.text.len()).then(|| next_line(self.text, start + self.block_bytes))
            };
            let bounds: Vec<usize> = std::iter::successors(Some(all.end), next)
                .take(BLOCKS_PER_BATCH + 1)
                .collect();
            let attempts: Vec<_> = bounds
                .par_windows(2)
                .map_init(Vec::new, |cells, span| {
                    self.block(span[0], span[1], wanted, cells)
                })
                .collect();
            let mut blocks = Vec::with_capacity(attempts.len());
            for (span, mut attempt) in bounds.windows(2).zip(attempts) {
                if span[0] != all.end {
                    attempt = self.block(all.end, span[1], wanted, &mut Vec::new());
                }
                let block = attempt.map_err(|fault| self.explain(fault))?;
                if block.has_data {
                    all.empty += std::mem::take(&mut all.trailing) + block.empty;
                }
                all.trailing += block.trailing;
                all.headers += block.headers;
                all.end = block.end;
                blocks.push(block);
            }
            all.columns
                .par_iter_mut()
                .enumerate()
                .for_each(|(index, column)| {
                    blocks
                        .iter()
                        .for_each(|block| column.append(&block.columns[index]));
                });
        }
        Ok(all)
    }

    /// Reads the rows that start from `start` and before `stop`.
    fn block<'a>(
        &'a self,
        start: usize,
        stop: usize,
        wanted: &[ColumnRequest],
        cells: &mut Vec<Cell<'a>>,
    ) -> Result<Rows, Fault> {
        let mut rows = Rows::default();
        let mut records = Records::new(self.text, start, self.delimiter);
        cells.clear();
        while records.offset() < stop {
            let (offset, first) = (records.offset(), cells.len());
            records.read(cells).map_err(Fault::Quote)?;
            let row = &cells[first..];
            if row.iter().all(|cell| cell.raw.is_empty()) {
                rows.trailing += 1;
                cells.truncate(first);
            } else if self.repeats_header(row) {
                rows.headers += 1;
                cells.truncate(first);
            } else if self.fits(row) {
                rows.empty += std::mem::take(&mut rows.trailing);
                cells.resize(first + self.width, Cell::default());
            } else {
                return Err(Fault::Ragged {
                    offset,
                    found: row.len(),
                });
            }
        }
        rows.has_data = !cells.is_empty();
        rows.end = records.offset();
        rows.columns = wanted
            .iter()
            .map(|column| {
                let cells = cells
                    .chunks_exact(self.width)
                    .map(|row| &row[column.position]);
                ColumnBuilder::new(cells, self.null_values, column.as_text)
            })
            .collect();
        Ok(rows)
    }

    fn fits(&self, row: &[Cell]) -> bool {
        match row.get(self.width..) {
            Some(extra) => extra.iter().all(|cell| cell.raw.is_empty()),
            None => self.fill_short_rows,
        }
    }

    fn repeats_header(&self, row: &[Cell]) -> bool {
        self.header.is_some_and(|header| {
            header.len() > 1
                && row.len() >= header.len()
                && header.iter().zip(row).all(|(name, cell)| name == cell.raw)
                && !header
                    .iter()
                    .all(|name| crate::read::numbers::looks_numeric(name))
        })
    }

    fn explain(&self, fault: Fault) -> ReadError {
        match fault {
            Fault::Quote(quote) => quote.in_text(self.text),
            Fault::Ragged { offset, found } => {
                let is_last = self.text[next_line(self.text, offset)..].trim().is_empty();
                let fix = match (found < self.width, is_last) {
                    (true, true) => "`footer: 1` if it is a note (the file may also be cut short)",
                    (true, false) => "`fill_short_rows: true` if its last cells are missing",
                    (false, _) => "`delimiter`; a cell that holds the delimiter needs quotes",
                };
                ReadError::Ragged {
                    line: line_at(self.text, offset),
                    found,
                    expected: self.width,
                    delimiter: self.delimiter.name(),
                    fix,
                }
            }
        }
    }
}
