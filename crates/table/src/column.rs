//! A column: an Arrow array of one of a few canonical types.

use std::borrow::Cow;

use arrow_array::{Array as _, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeBinaryArray};
use arrow_array::{LargeStringArray, UInt64Array, cast::AsArray, new_null_array};

use super::Value;
use crate::{date::Date, doubt::ColumnDoubt, temporal::Temporal};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// 64-bit floating point.
    Float,
    /// 64-bit whole numbers.
    Int,
    /// True or false.
    Bool,
    /// UTF-8 text.
    Text,
    /// Raw bytes, such as a file's.
    Bytes,
    /// Days of the calendar.
    Date,
    /// Moments, with or without a time zone.
    Timestamp,
    /// Times of day.
    Time,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    Float(Float64Array),
    Int(Int64Array),
    Bool(BooleanArray),
    Text(LargeStringArray),
    Bytes(LargeBinaryArray),
    Temporal(Temporal),
}

/// Cells of one type, any of which may be missing. Negative zero and all NaNs are normalised.
#[derive(Clone, Debug, PartialEq)]
pub struct Column(Array, Vec<ColumnDoubt>);

fn canonical(number: f64) -> f64 {
    if number.is_nan() {
        f64::from_bits(0x7ff8 << 48)
    } else {
        number + 0.0
    }
}

/// Whether a cell is a number that a float holds without rounding.
fn fits_a_float(cell: &Value) -> bool {
    match *cell {
        Value::Int(whole) => whole as f64 as i128 == i128::from(whole),
        _ => matches!(cell, Value::Float(_)),
    }
}

/// Rows as Arrow takes them, with a null for each one past the end.
pub(crate) fn indices(rows: &[usize], length: usize) -> UInt64Array {
    match rows.iter().all(|row| *row < length) {
        true => UInt64Array::from_iter_values(rows.iter().map(|row| *row as u64)),
        false => rows
            .iter()
            .map(|row| (*row < length).then_some(*row as u64))
            .collect(),
    }
}

impl From<Array> for Column {
    fn from(array: Array) -> Self {
        let odd = |x: &f64| canonical(*x).to_bits() != x.to_bits();
        match array {
            Array::Float(a) if a.values().iter().any(odd) => {
                Self::new(Array::Float(a.unary(canonical)))
            }
            array => Self::new(array),
        }
    }
}

impl Column {
    fn new(array: Array) -> Self {
        Self(array, Vec::new())
    }

    #[doc(hidden)]
    pub fn doubts(&self) -> &[ColumnDoubt] {
        &self.1
    }

    /// The column with these doubts too.
    #[doc(hidden)]
    #[must_use]
    pub fn with_doubts(mut self, doubts: impl IntoIterator<Item = ColumnDoubt>) -> Self {
        for doubt in doubts {
            if !self.1.contains(&doubt) {
                self.1.push(doubt);
            }
        }
        self
    }

    #[doc(hidden)]
    pub fn take_doubts(&mut self) -> Vec<ColumnDoubt> {
        std::mem::take(&mut self.1)
    }

    /// A column of numbers, from `f64` or `Option<f64>`.
    pub fn floats(cells: impl IntoIterator<Item = impl Into<Option<f64>>>) -> Self {
        Array::Float(cells.into_iter().map(Into::into).collect::<Vec<_>>().into()).into()
    }

    /// A column of whole numbers, from `i64` or `Option<i64>`.
    pub fn ints(cells: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Self {
        Self::new(Array::Int(
            cells.into_iter().map(Into::into).collect::<Vec<_>>().into(),
        ))
    }

    /// A column of flags, from `bool` or `Option<bool>`.
    pub fn bools(cells: impl IntoIterator<Item = impl Into<Option<bool>>>) -> Self {
        Self::new(Array::Bool(
            cells.into_iter().map(Into::into).collect::<Vec<_>>().into(),
        ))
    }

    /// A column of text.
    pub fn texts(cells: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> Self {
        Self::new(Array::Text(cells.into_iter().collect()))
    }

    /// A column of byte strings.
    pub fn blobs(cells: impl IntoIterator<Item = Option<impl AsRef<[u8]>>>) -> Self {
        Self::new(Array::Bytes(cells.into_iter().collect()))
    }

    /// A column of the narrowest type that holds all the values.
    #[doc(hidden)]
    pub fn from_values(cells: &[Value]) -> Self {
        let all = |test: fn(&Value) -> bool| cells.iter().all(|v| v.is_null() || test(v));
        if all(|v| matches!(v, Value::Int(_))) {
            Self::ints(cells.iter().map(|v| match v {
                Value::Int(whole) => Some(*whole),
                _ => None,
            }))
        } else if all(fits_a_float) {
            Self::floats(cells.iter().map(Value::number))
        } else if all(|v| matches!(v, Value::Bool(_))) {
            Self::bools(cells.iter().map(|v| v.number().map(|x| x != 0.0)))
        } else {
            Self::texts(cells.iter().map(|v| (!v.is_null()).then(|| v.to_string())))
        }
    }

    /// What the column holds.
    pub fn kind(&self) -> ColumnType {
        match self.0 {
            Array::Float(_) => ColumnType::Float,
            Array::Int(_) => ColumnType::Int,
            Array::Bool(_) => ColumnType::Bool,
            Array::Text(_) => ColumnType::Text,
            Array::Bytes(_) => ColumnType::Bytes,
            Array::Temporal(ref cells) => cells.kind(),
        }
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.arrow().len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of missing cells.
    pub fn missing(&self) -> usize {
        self.arrow().null_count()
    }

    #[doc(hidden)]
    pub fn holds(&self, row: usize) -> bool {
        row < self.len() && self.arrow().is_valid(row)
    }

    /// One cell; null past the end. Dates read as ISO 8601 text, and bytes as text where they are UTF-8, else as hexadecimal.
    pub fn value(&self, row: usize) -> Value {
        if !self.holds(row) {
            return Value::Null;
        }
        match &self.0 {
            Array::Float(a) => Value::Float(a.value(row)),
            Array::Int(a) => Value::Int(a.value(row)),
            Array::Bool(a) => Value::Bool(a.value(row)),
            Array::Text(a) => a.value(row).into(),
            Array::Temporal(cells) => cells.text(row).map_or(Value::Null, Value::Text),
            Array::Bytes(a) => str::from_utf8(a.value(row))
                .map_or_else(|_| Value::Text(hex::encode(a.value(row))), Value::from),
        }
    }

    /// Every cell, in order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + '_ {
        (0..self.len()).map(|row| self.value(row))
    }

    /// A cell of a text column, unless it is missing.
    pub fn text(&self, row: usize) -> Option<&str> {
        match &self.0 {
            Array::Text(a) if self.holds(row) => Some(a.value(row)),
            _ => None,
        }
    }

    /// A cell that is a date, or is text that names one.
    #[doc(hidden)]
    pub fn date(&self, row: usize) -> Option<Date> {
        match &self.0 {
            Array::Temporal(cells) => cells.date(row),
            _ => Date::parse(self.text(row)?),
        }
    }

    /// Text as dates or times, if every cell is one.
    #[doc(hidden)]
    #[must_use]
    pub fn dates_if_possible(self) -> Self {
        match &self.0 {
            Array::Text(texts) => match Temporal::recognise(texts) {
                Some(cells) => Self(Array::Temporal(cells), self.1),
                None => self,
            },
            _ => self,
        }
    }

    /// A cell of a bytes column, unless it is missing.
    pub fn blob(&self, row: usize) -> Option<&[u8]> {
        match &self.0 {
            Array::Bytes(a) if self.holds(row) => Some(a.value(row)),
            _ => None,
        }
    }

    /// The cells as numbers, NaN where missing, or `None` for text, bytes and dates.
    pub fn numbers(&self) -> Option<Cow<'_, [f64]>> {
        Some(match &self.0 {
            Array::Float(a) if a.null_count() == 0 => Cow::Borrowed(a.values()),
            Array::Float(a) => a.iter().map(|x| x.unwrap_or(f64::NAN)).collect(),
            Array::Int(a) => a.iter().map(|x| x.map_or(f64::NAN, |x| x as f64)).collect(),
            Array::Bool(a) => a.iter().map(|x| x.map_or(f64::NAN, f64::from)).collect(),
            Array::Text(_) | Array::Bytes(_) | Array::Temporal(_) => return None,
        })
    }

    /// The given rows, in the given order. A row past the end is null.
    pub fn take(&self, rows: &[usize]) -> Self {
        self.take_at(&indices(rows, self.len()))
    }

    pub(crate) fn take_at(&self, indices: &UInt64Array) -> Self {
        let taken = arrow_select::take::take(self.arrow(), indices, None).ok();
        // Arrow takes any rows that are in range, and keeps the type.
        let taken = taken.as_ref().and_then(Self::from_arrow);
        let taken = taken.unwrap_or_else(|| Self::ints(vec![None; indices.len()]));
        taken.with_doubts(self.1.iter().cloned())
    }

    /// Pieces end to end; an absent piece is that many nulls. Mixed types widen to numbers, or else to text.
    #[doc(hidden)]
    pub fn stack(pieces: &[(Option<&Column>, usize)]) -> Self {
        let joined = || {
            let kind = pieces
                .iter()
                .find_map(|(piece, _)| *piece)?
                .arrow()
                .data_type();
            let arrays: Vec<ArrayRef> = pieces
                .iter()
                .map(|(p, rows)| p.map_or_else(|| new_null_array(kind, *rows), Self::to_arrow))
                .collect();
            let arrays: Vec<_> = arrays.iter().map(AsRef::as_ref).collect();
            Self::from_arrow(&arrow_select::concat::concat(&arrays).ok()?)
        };
        let stacked = joined().unwrap_or_else(|| {
            let cells = pieces.iter().flat_map(|&(piece, rows)| {
                (0..rows).map(move |row| piece.map_or(Value::Null, |p| p.value(row)))
            });
            let mixed = Self::from_values(&cells.collect::<Vec<_>>());
            let has_dates = |(piece, _): &(Option<&Column>, usize)| {
                matches!(piece, Some(Self(Array::Temporal(_), _)))
            };
            match pieces.iter().any(has_dates) {
                true => mixed.dates_if_possible(),
                false => mixed,
            }
        });
        let doubts = pieces
            .iter()
            .filter_map(|(piece, _)| *piece)
            .flat_map(Self::doubts);
        stacked.with_doubts(doubts.cloned())
    }

    #[doc(hidden)]
    pub fn array(&self) -> &Array {
        &self.0
    }

    #[doc(hidden)]
    pub fn arrow(&self) -> &dyn arrow_array::Array {
        match &self.0 {
            Array::Float(a) => a,
            Array::Int(a) => a,
            Array::Bool(a) => a,
            Array::Text(a) => a,
            Array::Bytes(a) => a,
            Array::Temporal(cells) => cells.arrow().as_ref(),
        }
    }

    #[doc(hidden)]
    pub fn to_arrow(&self) -> ArrayRef {
        self.arrow().slice(0, self.len())
    }

    /// Wraps an array that already has a canonical type.
    pub(crate) fn from_arrow(array: &ArrayRef) -> Option<Self> {
        let wrapped = (array.as_primitive_opt().cloned().map(Array::Float))
            .or_else(|| array.as_primitive_opt().cloned().map(Array::Int))
            .or_else(|| array.as_boolean_opt().cloned().map(Array::Bool))
            .or_else(|| array.as_string_opt().cloned().map(Array::Text))
            .or_else(|| array.as_binary_opt().cloned().map(Array::Bytes))
            .or_else(|| Temporal::from_arrow(array).map(Array::Temporal));
        wrapped.map(Self::from)
    }
}
