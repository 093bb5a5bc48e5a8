//! A statement's rows as a table. SQLite types each cell, and a table each column.

use rusqlite::{Statement, types::ValueRef};

use super::stop::{ReadError, too_large};
use super::{SqlError, inputs::BOOLEAN};
use effortlab_table::{Column, Table, Value};

/// One column's cells, each in a byte and a word, with the content of its texts and blobs end to end.
#[derive(Default)]
struct Cells {
    kinds: Vec<Kind>,
    /// A number's bits, or where the content ends.
    words: Vec<u64>,
    content: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Null,
    Integer,
    Real,
    Text,
    Blob,
}

/// The table, and a warning for each column that mixes text and numbers.
pub(super) fn collect(
    statement: &mut Statement,
    max_bytes: u64,
) -> Result<(Table, Vec<String>), ReadError> {
    let header = statement.columns().map(|column| {
        let declared = column.decl_type().unwrap_or_default();
        (
            column.name().to_owned(),
            declared.to_owned(),
            Cells::default(),
        )
    });
    let mut columns = Vec::from_iter(header);
    let (mut rows, mut bytes) = (statement.raw_query(), 0);
    while let Some(row) = rows.next()? {
        for (index, (.., cells)) in columns.iter_mut().enumerate() {
            bytes += cells.push(row.get_ref(index)?);
        }
        if bytes > max_bytes {
            return Err(ReadError::Result(too_large("gives", max_bytes)));
        }
    }
    let mut warnings = Vec::new();
    let typed = columns.into_iter().map(|(name, declared, cells)| {
        if cells.has(Kind::Text) && (cells.has(Kind::Integer) || cells.has(Kind::Real)) {
            warnings.push(format!(
                "`{name}` mixes text and numbers, so all of it is text; `cast` it to the type that is meant"
            ));
        }
        let column = cells.column(&declared).map_err(|problem| {
            SqlError::new(format!("`{name}` {problem}"), "`cast` it to the type that is meant")
        })?;
        Ok((name, column))
    });
    let typed = typed
        .collect::<Result<Vec<_>, _>>()
        .map_err(ReadError::Result)?;
    let table = Table::new(typed).map_err(|error| {
        let hint = "rename one with `as`, or join with `using`, which keeps one copy of the key";
        ReadError::Result(SqlError::new(error.to_string(), hint))
    })?;
    Ok((table, warnings))
}

impl Cells {
    /// Adds a cell, and gives its size.
    fn push(&mut self, cell: ValueRef) -> u64 {
        let before = self.content.len();
        let mut append = |bytes: &[u8]| {
            self.content.extend_from_slice(bytes);
            self.content.len() as u64
        };
        let (kind, word) = match cell {
            ValueRef::Null => (Kind::Null, 0),
            ValueRef::Integer(whole) => (Kind::Integer, whole.cast_unsigned()),
            ValueRef::Real(number) => (Kind::Real, number.to_bits()),
            ValueRef::Text(bytes) => (Kind::Text, append(bytes)),
            ValueRef::Blob(bytes) => (Kind::Blob, append(bytes)),
        };
        self.kinds.push(kind);
        self.words.push(word);
        (9 + self.content.len() - before) as u64
    }

    fn has(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    fn iter(&self) -> impl Iterator<Item = ValueRef<'_>> {
        let mut start = 0;
        self.kinds
            .iter()
            .zip(&self.words)
            .map(move |(kind, &word)| {
                let mut bytes =
                    || &self.content[std::mem::replace(&mut start, word as usize)..word as usize];
                match kind {
                    Kind::Null => ValueRef::Null,
                    Kind::Integer => ValueRef::Integer(word.cast_signed()),
                    Kind::Real => ValueRef::Real(f64::from_bits(word)),
                    Kind::Text => ValueRef::Text(bytes()),
                    Kind::Blob => ValueRef::Blob(bytes()),
                }
            })
    }

    /// The column of the narrowest type. Where the cells leave that open, it has the type of the input's column.
    fn column(&self, declared: &str) -> Result<Column, &'static str> {
        let [integers, reals, texts, blobs] =
            [Kind::Integer, Kind::Real, Kind::Text, Kind::Blob].map(|kind| self.has(kind));
        let is_empty = !(integers || reals || texts || blobs);
        let wholes = || self.iter().map(|cell| cell.as_i64().ok());
        if blobs && (integers || reals || texts) {
            Err("mixes bytes with other values")
        } else if blobs || (is_empty && declared == "BLOB") {
            Ok(Column::blobs(self.iter().map(|cell| cell.as_blob().ok())))
        } else if texts || (is_empty && declared == "TEXT") {
            if self
                .iter()
                .any(|cell| matches!(cell, ValueRef::Text(_)) && cell.as_str().is_err())
            {
                return Err("has text that is not UTF-8");
            }
            Ok(Column::texts(self.iter().map(|cell| match cell {
                ValueRef::Integer(whole) => Some(whole.to_string().into()),
                ValueRef::Real(number) => Some(Value::Float(number).to_string().into()),
                other => other.as_bytes().ok().map(String::from_utf8_lossy),
            })))
        } else if reals || (is_empty && declared != "INTEGER" && declared != BOOLEAN) {
            if wholes()
                .flatten()
                .any(|whole| whole as f64 as i128 != i128::from(whole))
            {
                return Err("mixes fractions with whole numbers too long to be held beside them");
            }
            Ok(Column::floats(self.iter().map(number)))
        } else if declared == BOOLEAN && wholes().flatten().all(|whole| whole == 0 || whole == 1) {
            Ok(Column::bools(
                wholes().map(|whole| whole.map(|whole| whole == 1)),
            ))
        } else {
            Ok(Column::ints(wholes()))
        }
    }
}

pub(super) fn number(cell: ValueRef) -> Option<f64> {
    match cell {
        ValueRef::Integer(whole) => Some(whole as f64),
        ValueRef::Real(number) => Some(number),
        _ => None,
    }
}
