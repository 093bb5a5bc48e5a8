//! Digests: blake3 over a table's logical content, never over its Parquet bytes, which vary with the writer.

use std::{fmt, str::FromStr};

use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Array, Column, Table};

/// A blake3 hash, written as 64 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::From)]
#[from(blake3::Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// Hashes a list of fields, each prefixed with its length, so that different lists never hash alike.
    pub fn of_fields(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Buffered::default();
        fields
            .into_iter()
            .for_each(|field| hasher.field(field.as_ref()));
        hasher.finish()
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// The first twelve digits, for messages.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(Self::from)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

/// blake3 is several times faster on long inputs, so small pieces are gathered first.
#[derive(Default)]
struct Buffered {
    hasher: Option<Box<blake3::Hasher>>,
    pending: Vec<u8>,
}

impl Buffered {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= 1 << 16 {
            self.hasher.get_or_insert_default().update(&self.pending);
            self.pending.clear();
        }
    }

    fn field(&mut self, bytes: &[u8]) {
        self.raw(&(bytes.len() as u64).to_le_bytes());
        self.raw(bytes);
    }

    fn finish(self) -> Digest {
        match self.hasher {
            Some(mut hasher) => hasher.update(&self.pending).finalize().into(),
            None => Digest::of(&self.pending),
        }
    }
}

/// The type, the length, the positions of the missing cells, the cells that are present, then any doubts.
fn column_digest(column: &Column) -> Digest {
    let mut hasher = Buffered::default();
    match column.array() {
        Array::Float(_) => hasher.field(b"float"),
        Array::Int(_) => hasher.field(b"int"),
        Array::Bool(_) => hasher.field(b"bool"),
        Array::Text(_) => hasher.field(b"text"),
        Array::Bytes(_) => hasher.field(b"bytes"),
        Array::Temporal(cells) => hasher.field(cells.unit().as_bytes()),
    }
    hasher.raw(&(column.len() as u64).to_le_bytes());
    hasher.raw(&(column.missing() as u64).to_le_bytes());
    if let Some(nulls) = column.arrow().nulls() {
        let missing = nulls.iter().enumerate().filter(|(_, present)| !present);
        missing.for_each(|(row, _)| hasher.raw(&(row as u64).to_le_bytes()));
    }
    match column.array() {
        Array::Float(a) => a
            .iter()
            .flatten()
            .for_each(|x| hasher.raw(&x.to_le_bytes())),
        Array::Int(a) => a
            .iter()
            .flatten()
            .for_each(|x| hasher.raw(&x.to_le_bytes())),
        Array::Bool(a) => a.iter().flatten().for_each(|x| hasher.raw(&[u8::from(x)])),
        Array::Text(a) => a.iter().flatten().for_each(|x| hasher.field(x.as_bytes())),
        Array::Bytes(a) => a.iter().flatten().for_each(|x| hasher.field(x)),
        Array::Temporal(cells) => cells
            .ticks()
            .iter()
            .flatten()
            .for_each(|x| hasher.raw(&x.to_le_bytes())),
    }
    for doubt in column.doubts() {
        hasher.field(&serde_json::to_vec(doubt).unwrap_or_default());
    }
    hasher.finish()
}

impl Table {
    /// The digest of the names, types, cells and metadata.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        let of = |(_, column): &(String, Column)| column_digest(column);
        let columns: Vec<Digest> = if self.rows() > 10_000 {
            self.columns.par_iter().map(of).collect()
        } else {
            self.columns.iter().map(of).collect()
        };
        let mut hasher = Buffered::default();
        hasher.raw(&(columns.len() as u64).to_le_bytes());
        for (name, digest) in self.names().zip(columns) {
            hasher.field(name.as_bytes());
            hasher.raw(digest.as_bytes());
        }
        for (key, value) in &self.metadata {
            hasher.field(key.as_bytes());
            hasher.field(value.as_bytes());
        }
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(column: Column) -> Digest {
        Table::new([("x", column)]).unwrap().digest()
    }

    fn dates(texts: [Option<&str>; 3]) -> Column {
        let column = Column::texts(texts).dates_if_possible();
        assert!(matches!(column.array(), Array::Temporal(_)));
        column
    }

    #[test]
    fn zeros_and_nans_have_one_form() {
        let odd_nan = f64::from_bits(0xfff8_0000_0000_0001);
        assert_eq!(
            digest(Column::floats([-0.0, odd_nan])),
            digest(Column::floats([0.0, f64::NAN]))
        );
    }

    #[test]
    fn content_that_differs_in_any_way_has_another_digest() {
        let texts = |cells: &[Option<&str>]| digest(Column::texts(cells.iter().copied()));
        let plain = Table::new([("x", Column::ints([1]))]).unwrap();
        let digests = [
            texts(&[Some("ab"), Some("c")]),
            texts(&[Some("a"), Some("bc")]),
            texts(&[Some("a"), None]),
            texts(&[None, Some("a")]),
            texts(&[Some(""), Some("a")]),
            digest(Column::floats([1.0])),
            plain.digest(),
            plain.with_metadata("roles", "").digest(),
            Table::new([("y", Column::ints([1]))]).unwrap().digest(),
        ];
        let distinct: std::collections::BTreeSet<_> = digests.iter().collect();
        assert_eq!(distinct.len(), digests.len());
    }

    #[test]
    fn the_digest_survives_parquet_and_stacking() {
        let table = Table::new([
            ("a", Column::floats([Some(0.5), None, Some(f64::NAN)])),
            ("b", Column::texts([Some("é"), Some(""), None])),
            ("c", Column::blobs([None, Some([0u8, 255]), None])),
            ("d", dates([Some("9999-12-31"), None, Some("1969-12-31")])),
            (
                "e",
                dates([
                    Some("2026-03-31T22:00-04:00"),
                    None,
                    Some("2026-04-01 08:00:00.000000001-04:00"),
                ]),
            ),
            ("f", dates([None, None, Some("08:30:00")])),
        ])
        .unwrap()
        .with_metadata("k", "v");
        let bytes = crate::parquet::encode(&table).unwrap();
        assert_eq!(
            crate::parquet::decode(bytes.into()).unwrap().digest(),
            table.digest()
        );
        assert_eq!(
            Table::stack(&[table.take(&[0]), table.take(&[1, 2])]).digest(),
            table.digest()
        );
    }
}
