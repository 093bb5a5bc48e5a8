//! The digest of a column or a table covers its content, never its Parquet bytes, which vary with the writer.

use std::sync::{MutexGuard, PoisonError};

use arrow_array::{Array as _, ArrowPrimitiveType, Int64Array, PrimitiveArray};
use rayon::prelude::*;

use super::{Array, Column};
use crate::digest::{Buffered, Digest};
use crate::{Table, doubt::ColumnDoubt};

#[doc(hidden)]
impl Column {
    fn digests(&self) -> MutexGuard<'_, Vec<(Vec<ColumnDoubt>, Digest)>> {
        (self.cells.digests.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// The digest, if these cells have been hashed with these doubts.
    pub fn known_digest(&self) -> Option<Digest> {
        let all = self.digests();
        Some(all.iter().find(|(doubts, _)| *doubts == self.doubts)?.1)
    }

    /// Takes the digest on trust. Whoever decodes the cells must hold them to it.
    #[must_use]
    pub fn with_digest(self, digest: Digest) -> Self {
        self.digests().push((self.doubts.clone(), digest));
        self
    }

    pub fn digest(&self) -> Digest {
        self.known_digest().unwrap_or_else(|| {
            let digest = self.hash();
            self.digests().push((self.doubts.clone(), digest));
            digest
        })
    }

    /// The type, the length, the positions of the missing cells, the cells that are present, then any doubts.
    fn hash(&self) -> Digest {
        let hasher = &mut Buffered::default();
        let (values, keys) = self.indexed();
        match (values.array(), keys) {
            (Array::Text(texts), Some(keys)) if texts.null_count() == 0 => {
                head(hasher, "text", keys);
                present(keys, |key| {
                    hasher.field(texts.value(key as usize).as_bytes())
                });
            }
            (Array::Bytes(blobs), Some(keys)) if blobs.null_count() == 0 => {
                head(hasher, "bytes", keys);
                present(keys, |key| hasher.field(blobs.value(key as usize)));
            }
            _ => cells(hasher, self.array()),
        }
        for doubt in self.doubts() {
            hasher.field(&serde_json::to_vec(doubt).unwrap_or_default());
        }
        std::mem::take(hasher).finish()
    }
}

fn head(hasher: &mut Buffered, kind: &str, cells: &dyn arrow_array::Array) {
    hasher.field(kind.as_bytes());
    hasher.raw(&(cells.len() as u64).to_le_bytes());
    hasher.raw(&(cells.null_count() as u64).to_le_bytes());
    if let Some(nulls) = cells.nulls() {
        let missing = !nulls.inner();
        (missing.set_indices()).for_each(|row| hasher.raw(&(row as u64).to_le_bytes()));
    }
}

fn cells(hasher: &mut Buffered, array: &Array) {
    match array {
        Array::Float(cells) => numbers(hasher, "float", cells, f64::to_le_bytes),
        Array::Int(cells) => numbers(hasher, "int", cells, i64::to_le_bytes),
        Array::Temporal(cells) => {
            let ticks: Int64Array = cells.ticks();
            numbers(hasher, &cells.unit(), &ticks, i64::to_le_bytes);
        }
        Array::Bool(cells) => {
            head(hasher, "bool", cells);
            match cells.nulls() {
                None => cells
                    .values()
                    .iter()
                    .for_each(|flag| hasher.raw(&[u8::from(flag)])),
                Some(_) => (cells.iter().flatten()).for_each(|flag| hasher.raw(&[u8::from(flag)])),
            }
        }
        Array::Text(cells) => {
            head(hasher, "text", cells);
            (cells.iter().flatten()).for_each(|text| hasher.field(text.as_bytes()));
        }
        Array::Bytes(cells) => {
            head(hasher, "bytes", cells);
            cells.iter().flatten().for_each(|bytes| hasher.field(bytes));
        }
    }
}

fn numbers<T: ArrowPrimitiveType>(
    hasher: &mut Buffered,
    kind: &str,
    cells: &PrimitiveArray<T>,
    bytes: impl Fn(T::Native) -> [u8; 8],
) {
    head(hasher, kind, cells);
    match cells.nulls().is_none() && cfg!(target_endian = "little") {
        true => hasher.bulk(cells.values().inner()),
        false => present(cells, |number| hasher.raw(&bytes(number))),
    }
}

fn present<T: ArrowPrimitiveType>(cells: &PrimitiveArray<T>, mut each: impl FnMut(T::Native)) {
    match cells.nulls() {
        None => cells.values().iter().copied().for_each(each),
        Some(nulls) => nulls.valid_indices().for_each(|row| each(cells.value(row))),
    }
}

impl Table {
    /// The digest of the names, types, cells and metadata.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        let of = |(_, column): &(String, Column)| column.digest();
        let columns: Vec<Digest> = if self.rows() > 10_000 {
            self.columns.par_iter().with_max_len(1).map(of).collect()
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
