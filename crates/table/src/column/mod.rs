//! A column: an Arrow array of one of a few canonical types.

mod cells;
mod codes;
mod digest;

use std::{borrow::Cow, fmt, sync::Arc};

use arrow_array::{Array as _, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeBinaryArray};
use arrow_array::{
    ArrowPrimitiveType, LargeStringArray, PrimitiveArray, cast::AsArray, new_null_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use serde::{Deserialize, Serialize};

use cells::Cells;
pub use cells::{Home, InFile, Object, Origin, Summary};
pub(crate) use codes::Codes;

use super::Value;
use crate::{date::Date, doubt::ColumnDoubt, temporal::Temporal};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

impl ColumnType {
    /// Whether its cells are long enough to be held as keys to their different values.
    pub(crate) fn is_keyable(self) -> bool {
        matches!(self, Self::Text | Self::Bytes)
    }

    fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Time)
    }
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

impl Array {
    fn kind(&self) -> ColumnType {
        match self {
            Self::Float(_) => ColumnType::Float,
            Self::Int(_) => ColumnType::Int,
            Self::Bool(_) => ColumnType::Bool,
            Self::Text(_) => ColumnType::Text,
            Self::Bytes(_) => ColumnType::Bytes,
            Self::Temporal(cells) => cells.kind(),
        }
    }

    pub(crate) fn arrow(&self) -> &dyn arrow_array::Array {
        match self {
            Self::Float(a) => a,
            Self::Int(a) => a,
            Self::Bool(a) => a,
            Self::Text(a) => a,
            Self::Bytes(a) => a,
            Self::Temporal(cells) => cells.arrow().as_ref(),
        }
    }

    fn from_arrow(array: &ArrayRef) -> Option<Self> {
        (array.as_primitive_opt().cloned().map(Self::Float))
            .or_else(|| array.as_primitive_opt().cloned().map(Self::Int))
            .or_else(|| array.as_boolean_opt().cloned().map(Self::Bool))
            .or_else(|| array.as_string_opt().cloned().map(Self::Text))
            .or_else(|| array.as_binary_opt().cloned().map(Self::Bytes))
            .or_else(|| Temporal::from_arrow(array).map(Self::Temporal))
    }
}

/// Cells of one type, any of which may be missing. Negative zero and all NaNs are normalised.
#[derive(Clone)]
pub struct Column {
    cells: Arc<Cells>,
    doubts: Vec<ColumnDoubt>,
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.doubts == other.doubts
            && self.len() == other.len()
            && (Arc::ptr_eq(&self.cells, &other.cells) || self.array() == other.array())
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("Column")
            .field(self.array())
            .field(&self.doubts))
        .finish()
    }
}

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

/// Arrow's own collector appends to its list of nulls bit by bit, which takes several times as long.
fn primitive<T: ArrowPrimitiveType>(
    cells: impl Iterator<Item = Option<T::Native>>,
) -> PrimitiveArray<T> {
    let (mut values, mut missing) = (Vec::with_capacity(cells.size_hint().0), Vec::new());
    values.extend(cells.enumerate().map(|(row, cell)| {
        cell.unwrap_or_else(|| {
            missing.resize(missing.len().max(row / 8 + 1), 0_u8);
            missing[row / 8] |= 1 << (row % 8);
            T::Native::default()
        })
    }));
    let nulls = (!missing.is_empty()).then(|| {
        missing.resize(values.len().div_ceil(8), 0);
        NullBuffer::new(!&BooleanBuffer::new(
            Buffer::from_vec(missing),
            0,
            values.len(),
        ))
    });
    PrimitiveArray::new(values.into(), nulls)
}

impl From<Array> for Column {
    fn from(array: Array) -> Self {
        let odd = |x: &f64| canonical(*x).to_bits() != x.to_bits();
        match array {
            Array::Float(a) if a.values().iter().fold(false, |any, x| any | odd(x)) => {
                Self::new(Array::Float(a.unary(canonical)))
            }
            array => Self::new(array),
        }
    }
}

impl Column {
    fn new(array: Array) -> Self {
        Self {
            cells: Arc::new(Cells::of(array)),
            doubts: Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn doubts(&self) -> &[ColumnDoubt] {
        &self.doubts
    }

    /// The column with these doubts too.
    #[doc(hidden)]
    #[must_use]
    pub fn with_doubts(mut self, doubts: impl IntoIterator<Item = ColumnDoubt>) -> Self {
        for doubt in doubts {
            if !self.doubts.contains(&doubt) {
                self.doubts.push(doubt);
            }
        }
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn without_doubts(&self) -> Self {
        Self {
            cells: Arc::clone(&self.cells),
            doubts: Vec::new(),
        }
    }

    /// The `new` column; or these very cells if it has the same, which are then neither hashed nor stored again.
    #[doc(hidden)]
    #[must_use]
    pub fn unless_changed(&self, new: Self) -> Self {
        match self.kind() == new.kind() && self.array() == new.array() {
            true => self.without_doubts().with_doubts(new.doubts),
            false => new,
        }
    }

    #[doc(hidden)]
    pub fn take_doubts(&mut self) -> Vec<ColumnDoubt> {
        std::mem::take(&mut self.doubts)
    }

    /// A column of numbers, from `f64` or `Option<f64>`.
    pub fn floats(cells: impl IntoIterator<Item = impl Into<Option<f64>>>) -> Self {
        Self::new(Array::Float(primitive(
            cells.into_iter().map(|cell| cell.into().map(canonical)),
        )))
    }

    /// A column of whole numbers, from `i64` or `Option<i64>`.
    pub fn ints(cells: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Self {
        Self::new(Array::Int(primitive(cells.into_iter().map(Into::into))))
    }

    /// A column of flags, from `bool` or `Option<bool>`.
    pub fn bools(cells: impl IntoIterator<Item = impl Into<Option<bool>>>) -> Self {
        Self::new(Array::Bool(
            cells.into_iter().map(Into::into).collect::<Vec<_>>().into(),
        ))
    }

    /// A column of these very numbers, with a missing cell for each NaN.
    #[doc(hidden)]
    pub fn from_numbers(mut numbers: Vec<f64>) -> Self {
        let known = BooleanBuffer::collect_bool(numbers.len(), |row| !numbers[row].is_nan());
        (numbers.iter_mut()).for_each(|x| *x = if x.is_nan() { 0.0 } else { *x + 0.0 });
        let nulls = Some(NullBuffer::new(known)).filter(|nulls| nulls.null_count() > 0);
        Self::new(Array::Float(Float64Array::new(numbers.into(), nulls)))
    }

    /// A column of flags, of which none is missing.
    #[doc(hidden)]
    pub fn flags(rows: usize, flag: impl Fn(usize) -> bool) -> Self {
        Self::new(Array::Bool(BooleanBuffer::collect_bool(rows, flag).into()))
    }

    /// The cells as flags, if they are floats and all 0 or 1.
    #[doc(hidden)]
    pub fn as_flags(&self) -> Option<Self> {
        let Some(Array::Float(cells)) = (self.kind() == ColumnType::Float).then(|| self.array())
        else {
            return None;
        };
        let are_flags = |some: &[f64]| {
            some.iter()
                .fold(true, |all, x| all & ((*x == 0.0) | (*x == 1.0)))
        };
        let flags = || Self::new(Array::Bool(BooleanArray::from_unary(cells, |x| x == 1.0)));
        cells.values().chunks(1024).all(are_flags).then(flags)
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
        self.cells.kind
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.cells.len
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of missing cells.
    pub fn missing(&self) -> usize {
        match self.indexed() {
            (values, Some(keys)) if values.missing() == 0 => keys.null_count(),
            _ => self.arrow().null_count(),
        }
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
        match self.array() {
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
        match self.array() {
            Array::Text(a) if self.holds(row) => Some(a.value(row)),
            _ => None,
        }
    }

    /// A cell that is a date, or is text that names one.
    #[doc(hidden)]
    pub fn date(&self, row: usize) -> Option<Date> {
        match self.array() {
            Array::Temporal(cells) => cells.date(row),
            _ => Date::parse(self.text(row)?),
        }
    }

    /// Text as dates or times, if every cell is one.
    #[doc(hidden)]
    #[must_use]
    pub fn dates_if_possible(self) -> Self {
        match self.array() {
            Array::Text(texts) => match Temporal::recognise(texts) {
                Some(cells) => Self::new(Array::Temporal(cells)).with_doubts(self.doubts),
                None => self,
            },
            _ => self,
        }
    }

    /// A cell of a bytes column, unless it is missing.
    pub fn blob(&self, row: usize) -> Option<&[u8]> {
        match self.array() {
            Array::Bytes(a) if self.holds(row) => Some(a.value(row)),
            _ => None,
        }
    }

    /// The cells as numbers, NaN where missing, or `None` for text, bytes and dates.
    pub fn numbers(&self) -> Option<Cow<'_, [f64]>> {
        if self.kind() == ColumnType::Text {
            return None;
        }
        Some(match self.array() {
            Array::Float(a) if a.null_count() == 0 => Cow::Borrowed(a.values()),
            Array::Int(a) if a.null_count() == 0 => a.values().iter().map(|x| *x as f64).collect(),
            Array::Float(a) => a.iter().map(|x| x.unwrap_or(f64::NAN)).collect(),
            Array::Int(a) => a.iter().map(|x| x.map_or(f64::NAN, |x| x as f64)).collect(),
            Array::Bool(a) => a.iter().map(|x| x.map_or(f64::NAN, f64::from)).collect(),
            Array::Text(_) | Array::Bytes(_) | Array::Temporal(_) => return None,
        })
    }

    /// The given rows, in the given order. A row past the end is null.
    pub fn take(&self, rows: &[usize]) -> Self {
        self.take_at(&Self::row_numbers(rows, self.len()))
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
        let stacked = Self::stacked(pieces).or_else(joined).unwrap_or_else(|| {
            let cells = pieces.iter().flat_map(|&(piece, rows)| {
                (0..rows).map(move |row| piece.map_or(Value::Null, |p| p.value(row)))
            });
            let mixed = Self::from_values(&cells.collect::<Vec<_>>());
            let has_dates = |(piece, _): &(Option<&Column>, usize)| {
                piece.is_some_and(|piece| piece.kind().is_temporal())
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
    pub fn arrow(&self) -> &dyn arrow_array::Array {
        self.array().arrow()
    }

    #[doc(hidden)]
    pub fn to_arrow(&self) -> ArrayRef {
        self.arrow().slice(0, self.len())
    }

    /// Wraps an array that already has a canonical type.
    pub(crate) fn from_arrow(array: &ArrayRef) -> Option<Self> {
        Array::from_arrow(array).map(Self::from)
    }
}
