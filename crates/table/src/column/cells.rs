//! A column's cells, which are decoded, gathered and hashed only when something needs them, and then once.
//!
//! Nothing here may use rayon: a thread that waits inside a `OnceLock` could take up a job that needs the same cells.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use arrow_array::{Array as _, ArrayRef, Int64Array, cast::AsArray, new_null_array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, TimeUnit};
use arrow_select::take::{TakeOptions, take};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Array, Column, ColumnType, codes::Codes};
use crate::{digest::Digest, doubt::ColumnDoubt};

/// What is known of a column before it is decoded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Summary {
    #[serde(rename = "type")]
    pub kind: ColumnType,
    pub rows: usize,
    /// About how much memory its cells take.
    pub bytes: usize,
    /// Whether every cell is missing.
    pub is_blank: bool,
}

/// A file in the store, by the hash of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub object: Digest,
    pub bytes: u64,
}

/// Where the store holds a column.
#[derive(Clone, Debug)]
pub struct Home {
    /// The file of its table, and then all that this file refers to.
    pub objects: Arc<[Object]>,
    pub column: usize,
}

/// A column of a user's Parquet file.
#[derive(Clone)]
pub struct InFile {
    /// For messages.
    pub name: String,
    pub content: Bytes,
    pub position: usize,
    /// The most bytes that the file may unpack to.
    pub limit: u64,
}

type Decoder = Arc<dyn Fn() -> Result<Column, String> + Send + Sync>;

/// How to decode a column. It is let go when a stored column is decoded, and with the last one goes their file.
pub struct Encoded(Mutex<Option<(Decoder, Option<InFile>)>>);

impl Encoded {
    fn lock(&self) -> MutexGuard<'_, Option<(Decoder, Option<InFile>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a column is made from.
pub enum Origin {
    Memory,
    Encoded(Encoded),
    Taken { of: Column, rows: Column },
    Stacked(Vec<Column>),
}

/// Cells as places in a column that is in memory, or without `keys` as that column.
struct Indexed {
    values: Column,
    keys: Option<Int64Array>,
    /// Why they could not be decoded, in which case all are missing.
    failure: Option<String>,
}

pub(super) struct Cells {
    pub kind: ColumnType,
    pub len: usize,
    pub bytes: usize,
    pub origin: Origin,
    pub is_blank: OnceLock<bool>,
    /// By the doubts that went into each.
    pub digests: Mutex<Vec<(Vec<ColumnDoubt>, Digest)>>,
    pub codes: OnceLock<Arc<Codes>>,
    home: Mutex<Option<Home>>,
    indexed: OnceLock<Indexed>,
    array: OnceLock<Array>,
}

impl Cells {
    fn new(kind: ColumnType, len: usize, bytes: usize, origin: Origin) -> Self {
        Self {
            kind,
            len,
            bytes,
            origin,
            is_blank: OnceLock::new(),
            digests: Mutex::default(),
            codes: OnceLock::new(),
            home: Mutex::default(),
            indexed: OnceLock::new(),
            array: OnceLock::new(),
        }
    }

    pub fn of(array: Array) -> Self {
        let (len, bytes) = (array.arrow().len(), array.arrow().get_buffer_memory_size());
        let cells = Self::new(array.kind(), len, bytes, Origin::Memory);
        Self {
            array: array.into(),
            ..cells
        }
    }
}

/// The usual one, for a timestamp.
fn arrow_type(kind: ColumnType) -> DataType {
    match kind {
        ColumnType::Float => DataType::Float64,
        ColumnType::Int => DataType::Int64,
        ColumnType::Bool => DataType::Boolean,
        ColumnType::Text => DataType::LargeUtf8,
        ColumnType::Bytes => DataType::LargeBinary,
        ColumnType::Date => DataType::Date32,
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Time => DataType::Time64(TimeUnit::Nanosecond),
    }
}

fn nulls(kind: ColumnType, len: usize) -> Column {
    Column::from_arrow(&new_null_array(&arrow_type(kind), len))
        .unwrap_or_else(|| Column::ints(vec![None; len]))
}

fn gather(cells: &dyn arrow_array::Array, rows: &Int64Array) -> Result<ArrayRef, String> {
    take(cells, rows, Some(TakeOptions { check_bounds: true })).map_err(|error| error.to_string())
}

#[doc(hidden)]
impl Column {
    fn lazy(cells: Cells) -> Self {
        Self {
            cells: Arc::new(cells),
            doubts: Vec::new(),
        }
    }

    /// A column that `decode` gives once it is read.
    pub fn encoded(
        summary: Summary,
        file: Option<InFile>,
        decode: impl Fn() -> Result<Column, String> + Send + Sync + 'static,
    ) -> Self {
        let origin = Origin::Encoded(Encoded(Mutex::new(Some((Arc::new(decode), file)))));
        Self::lazy(Cells {
            is_blank: summary.is_blank.into(),
            ..Cells::new(summary.kind, summary.rows, summary.bytes, origin)
        })
    }

    /// Row numbers for [`Self::take_at`], with a missing cell for each one past the end.
    pub fn row_numbers(rows: &[usize], length: usize) -> Self {
        Self::new(Array::Int(match rows.iter().all(|row| *row < length) {
            true => Int64Array::from_iter_values(rows.iter().map(|row| *row as i64)),
            false => (rows.iter())
                .map(|row| (*row < length).then_some(*row as i64))
                .collect(),
        }))
    }

    /// The cells at these row numbers, which are gathered when they are read.
    #[must_use]
    pub fn keyed(&self, rows: &Self) -> Self {
        let bytes = rows.len() * (self.cells.bytes / self.len().max(1)).clamp(1, 256);
        let (of, len, rows) = (self.clone(), rows.len(), rows.clone());
        Self::lazy(Cells::new(
            self.kind(),
            len,
            bytes,
            Origin::Taken { of, rows },
        ))
    }

    /// The cells at these row numbers. A stored column is only pointed to, and so is text that repeats a few values.
    #[must_use]
    pub fn take_at(&self, rows: &Self) -> Self {
        let column = self.keyed(rows);
        let column = match self.kind() {
            kind if rows.is_empty() && kind != ColumnType::Timestamp => nulls(kind, 0),
            _ if self.home().is_some() => column,
            _ => match column.indexed() {
                _ if column.failure().is_some() => column,
                (values, Some(keys))
                    if self.kind().is_keyable() && 4 * values.len() <= keys.len() =>
                {
                    values.keyed(&Self::new(Array::Int(keys.clone())))
                }
                _ => Self::new(column.array().clone()),
            },
        };
        column.with_doubts(self.doubts.iter().cloned())
    }

    /// Stored columns of one plain type end to end, without reading them.
    pub(super) fn stacked(pieces: &[(Option<&Self>, usize)]) -> Option<Self> {
        let kind = pieces.first()?.0?.kind();
        let is_alike = |piece: &Self| piece.kind() == kind && kind != ColumnType::Timestamp;
        let pieces = pieces
            .iter()
            .map(|(piece, _)| piece.filter(|piece| is_alike(piece)));
        let pieces: Vec<Self> = pieces.map(|piece| piece.cloned()).collect::<Option<_>>()?;
        pieces.iter().all(|piece| piece.home().is_some()).then(|| {
            let len = pieces.iter().map(Self::len).sum();
            let bytes = pieces.iter().map(|piece| piece.cells.bytes).sum();
            let is_blank = pieces.iter().all(Self::is_blank).into();
            let cells = Cells::new(kind, len, bytes, Origin::Stacked(pieces));
            Self::lazy(Cells { is_blank, ..cells })
        })
    }

    fn resolve(&self) -> Result<(Self, Option<Int64Array>), String> {
        let sound = |column: &Self| {
            let (values, keys) = column.indexed();
            column.check().map(|()| (values.clone(), keys.cloned()))
        };
        let (values, keys) = match &self.cells.origin {
            Origin::Memory => (self.clone(), None),
            Origin::Encoded(encoded) => {
                let (decode, _) = encoded.lock().clone().ok_or("it was decoded before")?;
                let decoded = sound(&decode()?)?;
                encoded.lock().take_if(|_| self.home().is_some());
                decoded
            }
            Origin::Taken { of, rows } => {
                let ((values, keys), Array::Int(numbers)) = (sound(of)?, rows.array()) else {
                    return Err("its row numbers are no whole numbers".to_owned());
                };
                rows.check()?;
                let is_outside = |row: i64| row as usize >= of.len();
                let keys = match keys {
                    Some(keys) => gather(&keys, numbers)?.as_primitive().clone(),
                    None if numbers.values().iter().any(|row| is_outside(*row))
                        && numbers.iter().flatten().any(is_outside) =>
                    {
                        return Err("a row number lies past the end".to_owned());
                    }
                    None => numbers.clone(),
                };
                (values, Some(keys))
            }
            Origin::Stacked(pieces) => sound(&Self::concatenated(pieces)?)?,
        };
        let len = keys.as_ref().map_or(values.len(), Int64Array::len);
        match (values.kind(), len) == (self.kind(), self.len()) {
            true => Ok((values, keys)),
            false => Err("it has another type or length than is stated".to_owned()),
        }
    }

    /// Pieces of one type end to end. Text stays keyed if all of it is.
    pub fn concatenated(pieces: &[Self]) -> Result<Self, String> {
        let concat = |arrays: Vec<&dyn arrow_array::Array>| {
            let joined =
                arrow_select::concat::concat(&arrays).map_err(|error| error.to_string())?;
            Self::from_arrow(&joined).ok_or_else(|| "its type is foreign".to_owned())
        };
        let indexed = Vec::from_iter(pieces.iter().map(Self::indexed));
        pieces.iter().try_for_each(Self::check)?;
        let is_keyed = |(values, keys): &(&Self, Option<&Int64Array>)| {
            values.kind().is_keyable() && keys.is_some_and(|keys| values.len() <= keys.len())
        };
        match pieces {
            [only] => return Ok(only.clone()),
            _ if indexed.iter().all(is_keyed) => {}
            _ => return concat(pieces.iter().map(Self::arrow).collect()),
        }
        let keys = || indexed.iter().filter_map(|(_, keys)| *keys);
        let rows = keys().map(Int64Array::len).sum();
        let (mut all, mut nulls, mut start) =
            (Vec::with_capacity(rows), NullBufferBuilder::new(rows), 0);
        for ((values, _), keys) in indexed.iter().zip(keys()) {
            all.extend(keys.values().iter().map(|key| key.wrapping_add(start)));
            match keys.nulls() {
                Some(own) => nulls.append_buffer(own),
                None => nulls.append_n_non_nulls(keys.len()),
            }
            start += values.len() as i64;
        }
        let values = concat(indexed.iter().map(|(values, _)| values.arrow()).collect())?;
        Ok(values.keyed(&Self::new(Array::Int(Int64Array::new(
            all.into(),
            nulls.finish(),
        )))))
    }

    /// A column in memory, and each cell's place in it unless that is its row.
    pub(crate) fn indexed(&self) -> (&Self, Option<&Int64Array>) {
        if matches!(self.cells.origin, Origin::Memory) {
            return (self, None);
        }
        let indexed = self.cells.indexed.get_or_init(|| {
            let ((values, keys), failure) = match self.resolve() {
                Ok(cells) => (cells, None),
                Err(why) => ((nulls(self.kind(), self.len()), None), Some(why)),
            };
            Indexed {
                values,
                keys,
                failure,
            }
        });
        (&indexed.values, indexed.keys.as_ref())
    }

    #[inline]
    pub fn array(&self) -> &Array {
        self.cells.array.get_or_init(|| match self.indexed() {
            (values, None) => values.array().clone(),
            (values, Some(keys)) => values.gathered(keys),
        })
    }

    /// The cells at places that are known to exist.
    pub(crate) fn gathered(&self, keys: &Int64Array) -> Array {
        let taken = take(self.arrow(), keys, None).ok();
        let taken = taken.as_ref().and_then(Array::from_arrow);
        taken.unwrap_or_else(|| nulls(self.kind(), keys.len()).array().clone())
    }

    fn failure(&self) -> Option<&String> {
        self.cells.indexed.get()?.failure.as_ref()
    }

    /// Fails if the cells were needed and could not be decoded, so that they all read as missing.
    pub fn check(&self) -> Result<(), String> {
        self.failure().cloned().map_or(Ok(()), Err)
    }

    /// Decodes the cells now.
    pub fn decode(&self) -> Result<(), String> {
        self.indexed();
        self.check()
    }

    /// Whether every cell is missing.
    pub fn is_blank(&self) -> bool {
        *self.cells.is_blank.get_or_init(|| {
            let starts_with_a_value = match self.indexed() {
                (values, Some(keys)) => keys
                    .iter()
                    .next()
                    .flatten()
                    .is_some_and(|key| values.holds(key as usize)),
                (values, None) => values.holds(0),
            };
            !starts_with_a_value && self.missing() == self.len()
        })
    }

    /// Only a timestamp's cells are read for it, since they decide its unit.
    pub fn data_type(&self) -> DataType {
        match self.kind() {
            ColumnType::Timestamp => self.arrow().data_type().clone(),
            kind => arrow_type(kind),
        }
    }

    pub fn summary(&self) -> Summary {
        Summary {
            kind: self.kind(),
            rows: self.len(),
            bytes: self.cells.bytes,
            is_blank: self.is_blank(),
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.cells.bytes
    }

    pub fn origin(&self) -> &Origin {
        &self.cells.origin
    }

    /// The user's file that it is decoded from when it is read.
    pub fn in_file(&self) -> Option<InFile> {
        match self.origin() {
            Origin::Encoded(encoded) => encoded.lock().as_ref()?.1.clone(),
            _ => None,
        }
    }

    pub fn home(&self) -> Option<Home> {
        (self
            .cells
            .home
            .lock()
            .unwrap_or_else(PoisonError::into_inner))
        .clone()
    }

    /// Remembers where these cells are stored, for every table that shares them.
    pub fn set_home(&self, home: Home) {
        *self
            .cells
            .home
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(home);
    }
}
