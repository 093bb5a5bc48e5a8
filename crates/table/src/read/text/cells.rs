//! Builds a column from text cells, inferring the narrowest type that holds them all.

use std::collections::HashSet;

use arrow_array::{BooleanArray, Float64Array, Int64Array, LargeStringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};

use super::{records::Cell, spellings::Spellings};
use crate::read::{DEFAULT_MISSING, ReadOptions, encoding, numbers};
use crate::{Array, Column, lookup::flag};

/// The most markers of a missing value that are named in the notes on one column.
const MAX_NOTED: usize = 20;

/// The strings that denote a missing value.
pub struct NullValues {
    spellings: HashSet<String, ahash::RandomState>,
    first_bytes: [bool; 256],
}

impl NullValues {
    /// Those of `missing` or else the usual ones, and those of `also_missing`.
    pub fn new(options: &ReadOptions) -> Self {
        let mut spellings: HashSet<String, _> = options.listed_missing().cloned().collect();
        if options.missing.is_none() {
            spellings.extend(DEFAULT_MISSING.iter().map(|&marker| marker.to_owned()));
        }
        let mut first_bytes = [false; 256];
        for byte in spellings
            .iter()
            .filter_map(|spelling| spelling.bytes().next())
        {
            first_bytes[usize::from(byte)] = true;
        }
        Self {
            spellings,
            first_bytes,
        }
    }

    /// Whether a cell is empty or spells a missing value.
    #[inline]
    pub fn has(&self, cell: &str) -> bool {
        cell.bytes().next().is_none_or(|first| {
            self.first_bytes[usize::from(first)] && self.spellings.contains(cell)
        })
    }
}

/// A column, or the part of one that lies in one block of rows.
#[derive(Default)]
pub struct ColumnBuilder {
    values: Values,
    rows: usize,
    /// The rows whose value is missing.
    null_rows: Vec<usize>,
    /// The first null values that occurred, other than an empty cell.
    pub null_values_seen: Vec<String>,
    /// Whether some number shows that a point is its decimal mark, as `0.5` does and `1.234` does not.
    pub proves_point: bool,
    /// How its numbers are written.
    pub spellings: Spellings,
}

#[derive(Default)]
enum Values {
    /// Every cell so far is missing.
    #[default]
    Unknown,
    Int(Vec<i64>),
    Float(Vec<f64>),
    Bool(Vec<bool>),
    Text {
        bytes: Vec<u8>,
        offsets: Vec<i64>,
    },
    /// Blocks disagree. Parsed numbers have lost their original text, so the column must be
    /// collected again, as text.
    Mixed,
}

impl ColumnBuilder {
    /// Types the cells of one block.
    pub fn new<'a>(
        cells: impl ExactSizeIterator<Item = &'a Cell<'a>> + Clone,
        null_values: &NullValues,
        as_text: bool,
    ) -> Self {
        let mut column = Self {
            rows: cells.len(),
            ..Self::default()
        };
        if !as_text {
            if let Some(values) = column.parse(cells.clone(), null_values, numbers::whole) {
                if column.null_rows.len() < column.rows {
                    column.values = Values::Int(values);
                    column.spellings = Spellings::WHOLE;
                }
                return column;
            }
            let mut spellings = Spellings::default();
            let plain = |cell: &str| numbers::plain(cell).inspect(|_| spellings.add(cell));
            if let Some(values) = column.parse(cells.clone(), null_values, plain) {
                column.spellings = spellings;
                column.proves_point = cells
                    .into_iter()
                    .any(|cell| !numbers::may_be_grouped(cell.raw) && !null_values.has(cell.raw));
                column.values = Values::Float(values);
                return column;
            }
            if let Some(values) = column.parse(cells.clone(), null_values, flag) {
                column.values = Values::Bool(values);
                return column;
            }
        }
        column.null_rows.clear();
        let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(column.rows + 1));
        offsets.push(0);
        for (row, cell) in cells.enumerate() {
            if null_values.has(cell.raw) {
                column.mark_missing(row, cell.raw);
            } else {
                bytes.extend_from_slice(encoding::canonical(&cell.text()).as_bytes());
            }
            offsets.push(bytes.len() as i64);
        }
        column.values = Values::Text { bytes, offsets };
        column
    }

    fn parse<'a, T: Default>(
        &mut self,
        cells: impl Iterator<Item = &'a Cell<'a>>,
        null_values: &NullValues,
        mut parse: impl FnMut(&str) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.null_rows.clear();
        let mut values = Vec::with_capacity(self.rows);
        for cell in cells {
            if null_values.has(cell.raw) {
                self.mark_missing(values.len(), cell.raw);
                values.push(T::default());
            } else {
                values.push(parse(cell.raw)?);
            }
        }
        Some(values)
    }

    fn mark_missing(&mut self, row: usize, marker: &str) {
        self.null_rows.push(row);
        self.record_null_value(marker);
    }

    fn record_null_value(&mut self, marker: &str) {
        let seen = &self.null_values_seen;
        if !marker.is_empty() && seen.len() < MAX_NOTED && !seen.iter().any(|met| met == marker) {
            self.null_values_seen.push(marker.to_owned());
        }
    }

    /// Adds the next block.
    pub fn append(&mut self, next: &Self) {
        if matches!(self.values, Values::Unknown) {
            self.values = next.values.placeholders(self.rows);
        }
        if let (Values::Int(whole), Values::Float(_)) = (&self.values, &next.values) {
            self.values = widened(whole).map_or(Values::Mixed, Values::Float);
        }
        let placeholders;
        let more = if matches!(next.values, Values::Unknown) {
            placeholders = self.values.placeholders(next.rows);
            &placeholders
        } else {
            &next.values
        };
        match (&mut self.values, more) {
            (Values::Unknown, _) => {}
            (Values::Int(values), Values::Int(more)) => values.extend_from_slice(more),
            (Values::Float(values), Values::Float(more)) => values.extend_from_slice(more),
            (Values::Bool(values), Values::Bool(more)) => values.extend_from_slice(more),
            (Values::Float(values), Values::Int(more)) => match widened(more) {
                Some(more) => values.extend(more),
                None => self.values = Values::Mixed,
            },
            (
                Values::Text { bytes, offsets },
                Values::Text {
                    bytes: more,
                    offsets: ends,
                },
            ) => {
                offsets.extend(ends[1..].iter().map(|end| bytes.len() as i64 + end));
                bytes.extend_from_slice(more);
            }
            _ => self.values = Values::Mixed,
        }
        self.null_rows
            .extend(next.null_rows.iter().map(|row| self.rows + row));
        self.rows += next.rows;
        self.proves_point |= next.proves_point;
        self.spellings.merge(next.spellings);
        next.null_values_seen
            .iter()
            .for_each(|marker| self.record_null_value(marker));
    }

    /// Whether the column must be collected again as text.
    pub fn is_mixed(&self) -> bool {
        matches!(self.values, Values::Mixed)
    }

    /// Whether the column was read with a point as its decimal mark.
    pub fn has_fractions(&self) -> bool {
        matches!(self.values, Values::Float(_))
    }

    /// The finished column, which must not be mixed.
    pub fn into_column(self) -> Column {
        debug_assert!(!self.is_mixed());
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(self.rows);
            present.append_n(self.rows, true);
            self.null_rows
                .iter()
                .for_each(|&row| present.set_bit(row, false));
            NullBuffer::new(present.finish())
        });
        let array = match self.values {
            Values::Unknown | Values::Mixed => Array::Int(Int64Array::new_null(self.rows)),
            Values::Int(values) => Array::Int(Int64Array::new(values.into(), nulls)),
            Values::Float(values) => Array::Float(Float64Array::new(values.into(), nulls)),
            Values::Bool(values) => Array::Bool(BooleanArray::new(values.into(), nulls)),
            Values::Text { bytes, offsets } => Array::Text(LargeStringArray::new(
                OffsetBuffer::new(offsets.into()),
                bytes.into(),
                nulls,
            )),
        };
        array.into()
    }
}

impl Values {
    /// Placeholders of the same type for `rows` missing values.
    fn placeholders(&self, rows: usize) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Int(_) => Self::Int(vec![0; rows]),
            Self::Float(_) => Self::Float(vec![0.0; rows]),
            Self::Bool(_) => Self::Bool(vec![false; rows]),
            Self::Text { .. } => Self::Text {
                bytes: Vec::new(),
                offsets: vec![0; rows + 1],
            },
            Self::Mixed => Self::Mixed,
        }
    }
}

/// The same numbers as floats, unless that would round one.
fn widened(whole: &[i64]) -> Option<Vec<f64>> {
    whole
        .iter()
        .map(|&number| numbers::is_exact(number).then_some(number as f64))
        .collect()
}
