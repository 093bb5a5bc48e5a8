//! The first rows of a text, from which its delimiter and layout are worked out.

use std::collections::BTreeMap;

use super::records::{BadQuote, Records};
use crate::read::{Delimiter, ReadError, numbers::looks_numeric};

const SAMPLE_ROWS: usize = 200;
/// Keeps the sample small when the rows are very wide.
const SAMPLE_CELLS: usize = 1 << 20;

/// A row that is not blank.
pub struct Row {
    /// Where it starts in the text.
    pub start: usize,
    /// Where the next line starts.
    pub end: usize,
    /// Its cells.
    pub cells: Vec<String>,
}

impl Row {
    /// How many cells are not empty.
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many cells there are up to the last that is not empty.
    pub fn used(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }
}

/// The first rows under one delimiter.
pub struct Sample {
    /// The delimiter.
    pub delimiter: Delimiter,
    /// The rows.
    pub rows: Vec<Row>,
    /// The fault that cut the sample short.
    pub fault: Option<BadQuote>,
}

impl Sample {
    /// Reads the first rows from `start`.
    pub fn take(text: &str, start: usize, delimiter: Delimiter) -> Self {
        let mut records = Records::new(text, start, delimiter);
        let mut sample = Self {
            delimiter,
            rows: Vec::new(),
            fault: None,
        };
        let mut cells = Vec::new();
        let mut total = 0;
        while !records.is_done() && sample.rows.len() < SAMPLE_ROWS && total < SAMPLE_CELLS {
            let start = records.offset();
            cells.clear();
            if let Err(fault) = records.read(&mut cells) {
                sample.fault = Some(fault);
                break;
            }
            if cells.iter().any(|cell| !cell.raw.is_empty()) {
                total += cells.len();
                let cells = cells.iter().map(|cell| cell.text().into()).collect();
                sample.rows.push(Row {
                    start,
                    end: records.offset(),
                    cells,
                });
            }
        }
        sample
    }

    /// Samples under the delimiter that splits the most rows evenly.
    pub fn sniff(text: &str, start: usize) -> Result<Self, ReadError> {
        use Delimiter::{Bar, Comma, Semicolon, Space, Tab};
        let mut fitting: Vec<Self> = [Tab, Semicolon, Bar, Comma]
            .into_iter()
            .map(|delimiter| Self::take(text, start, delimiter))
            .filter(Self::is_a_table)
            .collect();
        fitting.sort_by_key(|sample| std::cmp::Reverse(sample.usual_length().1));
        // Names and sentences hold spaces, so spaces must split every row, or most rows into numbers.
        let spaced = Self::take(text, start, Space);
        let spaces_fit =
            spaced.is_even() || (fitting.is_empty() && spaced.is_mostly_rows_of_numbers());
        let mut fitting = fitting.into_iter();
        match (fitting.next(), fitting.next()) {
            (Some(best), Some(next))
                if best.delimiter != Tab
                    && best.is_even()
                    && next.is_even()
                    && !(next.delimiter == Comma && best.has_commas_only_in_numbers()) =>
            {
                Err(ReadError::AmbiguousDelimiter(
                    best.delimiter.name(),
                    next.delimiter.name(),
                ))
            }
            (Some(best), _) if best.splits_first_row() || !spaces_fit => Ok(best),
            _ if spaces_fit => Ok(spaced),
            _ => Ok(Self::take(text, start, Comma)),
        }
    }

    /// The most common number of cells among the rows that split, and how many rows have it.
    pub fn usual_length(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.cells.len() > 1) {
            *counts.entry(row.cells.len()).or_insert(0) += 1;
        }
        let first = self.rows.first().map(|row| row.cells.len());
        counts
            .into_iter()
            .max_by_key(|&(length, rows)| (rows, Some(length) == first))
            .unwrap_or((1, 0))
    }

    /// Whether the delimiter splits enough of the rows to be more than a character in some cells.
    pub fn is_a_table(&self) -> bool {
        let (_, agreeing) = self.usual_length();
        let last_splits = self.rows.last().is_some_and(|row| row.cells.len() > 1);
        self.splits_first_row() || 2 * agreeing > self.rows.len() || (agreeing > 1 && last_splits)
    }

    fn splits_first_row(&self) -> bool {
        self.rows.first().is_some_and(|row| row.cells.len() > 1)
    }

    fn is_even(&self) -> bool {
        self.fault.is_none() && !self.rows.is_empty() && self.usual_length().1 == self.rows.len()
    }

    fn is_mostly_rows_of_numbers(&self) -> bool {
        let (length, _) = self.usual_length();
        let numbers = |row: &Row| row.cells.iter().filter(|cell| looks_numeric(cell)).count();
        2 * self
            .rows
            .iter()
            .filter(|row| row.cells.len() == length && numbers(row) > 1)
            .count()
            >= self.rows.len()
    }

    fn has_commas_only_in_numbers(&self) -> bool {
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        cells
            .filter(|cell| cell.contains(','))
            .all(|cell| looks_numeric(cell))
    }
}
