//! Collects one column's cells under the narrowest type that holds them all.

use arrow_array::{BooleanArray, Float64Array, Int64Array, LargeStringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};

use super::numbers;
use super::records::Cell;
use crate::table::read::{DEFAULT_MISSING, ReadOptions, encoding};
use crate::table::{Array, Column};

/// The spellings of a missing value.
pub struct Markers {
    spellings: Vec<String>,
    first_bytes: [bool; 256],
}

impl Markers {
    /// Those of the `missing` setting, or the usual ones.
    pub fn new(options: &ReadOptions) -> Self {
        let usual = || {
            DEFAULT_MISSING
                .iter()
                .map(|&marker| marker.to_owned())
                .collect()
        };
        let spellings: Vec<String> = options.missing.clone().unwrap_or_else(usual);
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
            self.first_bytes[usize::from(first)]
                && self.spellings.iter().any(|marker| marker == cell)
        })
    }
}

/// A column, or the part of one that lies in one block of rows.
#[derive(Default)]
pub struct Collected {
    values: Values,
    rows: usize,
    /// The rows whose value is missing.
    gaps: Vec<usize>,
    /// The markers that were met, other than an empty cell.
    pub markers_met: Vec<String>,
    /// Whether some number shows that a point is its decimal mark, as `0.5` does and `1.234` does not.
    pub proves_point: bool,
}

#[derive(Default)]
enum Values {
    /// Every cell so far is missing.
    #[default]
    Unknown,
    Whole(Vec<i64>),
    Real(Vec<f64>),
    Flags(Vec<bool>),
    Text {
        bytes: Vec<u8>,
        offsets: Vec<i64>,
    },
    /// Blocks disagree. Numbers cannot be turned back into their spellings, so the column must be
    /// collected again, as text.
    Mixed,
}

impl Collected {
    /// Types the cells of one block.
    pub fn new<'a>(
        cells: impl ExactSizeIterator<Item = &'a Cell<'a>> + Clone,
        markers: &Markers,
        as_text: bool,
    ) -> Self {
        let mut column = Self {
            rows: cells.len(),
            ..Self::default()
        };
        if !as_text {
            if let Some(values) = column.parse(cells.clone(), markers, numbers::whole) {
                if column.gaps.len() < column.rows {
                    column.values = Values::Whole(values);
                }
                return column;
            }
            if let Some(values) = column.parse(cells.clone(), markers, numbers::plain) {
                column.proves_point = cells
                    .into_iter()
                    .any(|cell| !numbers::may_be_grouped(cell.raw) && !markers.has(cell.raw));
                column.values = Values::Real(values);
                return column;
            }
            if let Some(values) = column.parse(cells.clone(), markers, flag) {
                column.values = Values::Flags(values);
                return column;
            }
        }
        column.gaps.clear();
        let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(column.rows + 1));
        offsets.push(0);
        for (row, cell) in cells.enumerate() {
            if markers.has(cell.raw) {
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
        markers: &Markers,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.gaps.clear();
        let mut values = Vec::with_capacity(self.rows);
        for cell in cells {
            if markers.has(cell.raw) {
                self.mark_missing(values.len(), cell.raw);
                values.push(T::default());
            } else {
                values.push(parse(cell.raw)?);
            }
        }
        Some(values)
    }

    fn mark_missing(&mut self, row: usize, marker: &str) {
        self.gaps.push(row);
        self.meet(marker);
    }

    fn meet(&mut self, marker: &str) {
        if !marker.is_empty() && !self.markers_met.iter().any(|met| met == marker) {
            self.markers_met.push(marker.to_owned());
        }
    }

    /// Adds the next block.
    pub fn append(&mut self, next: &Self) {
        if matches!(self.values, Values::Unknown) {
            self.values = next.values.blanks(self.rows);
        }
        if let (Values::Whole(whole), Values::Real(_)) = (&self.values, &next.values) {
            self.values = widened(whole).map_or(Values::Mixed, Values::Real);
        }
        let blanks;
        let more = if matches!(next.values, Values::Unknown) {
            blanks = self.values.blanks(next.rows);
            &blanks
        } else {
            &next.values
        };
        match (&mut self.values, more) {
            (Values::Unknown, _) => {}
            (Values::Whole(values), Values::Whole(more)) => values.extend_from_slice(more),
            (Values::Real(values), Values::Real(more)) => values.extend_from_slice(more),
            (Values::Flags(values), Values::Flags(more)) => values.extend_from_slice(more),
            (Values::Real(values), Values::Whole(more)) => match widened(more) {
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
        self.gaps
            .extend(next.gaps.iter().map(|row| self.rows + row));
        self.rows += next.rows;
        self.proves_point |= next.proves_point;
        next.markers_met.iter().for_each(|marker| self.meet(marker));
    }

    /// Whether the column must be collected again as text.
    pub fn is_mixed(&self) -> bool {
        matches!(self.values, Values::Mixed)
    }

    /// Whether the column was read with a point as its decimal mark.
    pub fn has_fractions(&self) -> bool {
        matches!(self.values, Values::Real(_))
    }

    /// The finished column, which must not be mixed.
    pub fn into_column(self) -> Column {
        debug_assert!(!self.is_mixed());
        let nulls = (!self.gaps.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(self.rows);
            present.append_n(self.rows, true);
            self.gaps
                .iter()
                .for_each(|&row| present.set_bit(row, false));
            NullBuffer::new(present.finish())
        });
        let array = match self.values {
            Values::Unknown | Values::Mixed => Array::Int(Int64Array::new_null(self.rows)),
            Values::Whole(values) => Array::Int(Int64Array::new(values.into(), nulls)),
            Values::Real(values) => Array::Float(Float64Array::new(values.into(), nulls)),
            Values::Flags(values) => Array::Bool(BooleanArray::new(values.into(), nulls)),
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
    /// Stand-ins of the same type for `rows` missing values.
    fn blanks(&self, rows: usize) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Whole(_) => Self::Whole(vec![0; rows]),
            Self::Real(_) => Self::Real(vec![0.0; rows]),
            Self::Flags(_) => Self::Flags(vec![false; rows]),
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

fn flag(cell: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&flag| cell.eq_ignore_ascii_case(if flag { "true" } else { "false" }))
}
