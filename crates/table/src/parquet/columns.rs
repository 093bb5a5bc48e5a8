//! Reading a Parquet file one column at a time.

use std::sync::{Arc, OnceLock};

use arrow_array::{Array as _, ArrayRef, cast::AsArray, new_empty_array, types::Int32Type};
use arrow_schema::{DataType, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ColumnChunkMetaData;

use crate::{Array, Column};

const TEXT_BATCH_ROWS: usize = 1 << 16;
pub(super) const LONG_BYTES: usize = 1 << 14;

pub(crate) struct Columns {
    pub content: Bytes,
    pub metadata: ArrowReaderMetadata,
    /// The same, with bytes, and text of few values, as dictionaries.
    keyed: OnceLock<ArrowReaderMetadata>,
}

pub(crate) fn is_text(kind: &DataType) -> bool {
    match kind {
        DataType::Dictionary(_, values) => values.is_string(),
        kind => kind.is_string(),
    }
}

impl Columns {
    pub fn new(content: Bytes, metadata: ArrowReaderMetadata) -> Self {
        let keyed = OnceLock::new();
        Self {
            content,
            metadata,
            keyed,
        }
    }

    /// Whether it has several rows, and a column of bytes such as a model's.
    pub fn has_long_bytes(&self) -> bool {
        let fields = self.metadata.schema().fields();
        self.metadata
            .metadata()
            .row_groups()
            .first()
            .is_some_and(|group| {
                let is_long = |(field, chunk): (&FieldRef, &ColumnChunkMetaData)| {
                    *field.data_type() == DataType::LargeBinary
                        && chunk.uncompressed_size() > LONG_BYTES as i64
                };
                group.num_rows() > 1 && fields.iter().zip(group.columns()).any(is_long)
            })
    }

    pub fn keyed(&self) -> &ArrowReaderMetadata {
        self.keyed.get_or_init(|| {
            let (own, leaves) = (&self.metadata, self.metadata.parquet_schema());
            let mut fields = own.schema().fields().to_vec();
            for leaf in 0..leaves.num_columns() {
                let chunks = || {
                    own.metadata()
                        .row_groups()
                        .iter()
                        .map(|group| group.column(leaf))
                };
                let spare = chunks().map(|chunk| {
                    (chunk.num_values().saturating_mul(3)).saturating_sub(chunk.uncompressed_size())
                });
                // Text that is spelt out takes at least four bytes a cell.
                let is_keyed = spare.fold(0, i64::saturating_add) > 0;
                let field = &mut fields[leaves.get_column_root_idx(leaf)];
                let keys_to =
                    |values: DataType| DataType::Dictionary(DataType::Int32.into(), values.into());
                let kind = match field.data_type() {
                    DataType::LargeBinary => keys_to(DataType::LargeBinary),
                    kind if is_text(kind) && is_keyed => keys_to(DataType::LargeUtf8),
                    kind if is_text(kind) => DataType::LargeUtf8,
                    _ => continue,
                };
                *field = Arc::new((**field).clone().with_data_type(kind));
            }
            let schema = Schema::new_with_metadata(fields, own.schema().metadata().clone());
            let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
            ArrowReaderMetadata::try_new(own.metadata().clone(), options).unwrap_or(own.clone())
        })
    }

    pub fn reader(
        &self,
        metadata: &ArrowReaderMetadata,
        positions: impl IntoIterator<Item = usize>,
    ) -> ParquetRecordBatchReaderBuilder<Bytes> {
        let mask = ProjectionMask::roots(metadata.parquet_schema(), positions);
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.content.clone(), metadata.clone())
            .with_projection(mask)
    }

    /// The column at `position`. `make_room` is told the size of each piece once it is spelt out, and may refuse it.
    pub fn read(
        &self,
        position: usize,
        convert: impl Fn(&ArrayRef) -> Result<Column, String>,
        make_room: impl Fn(u64) -> Result<(), String>,
    ) -> Result<Column, String> {
        let field = self.metadata.schema().fields().get(position);
        let kind = field.ok_or("there is no such column")?.data_type();
        let groups = Vec::from_iter(0..self.metadata.metadata().num_row_groups());
        // Each row group has a dictionary of its own.
        let (metadata, together, batch_rows) = match is_text(kind) {
            true => (self.keyed(), 1, TEXT_BATCH_ROWS),
            false => (&self.metadata, usize::MAX, usize::MAX),
        };
        let mut pieces = Vec::new();
        for groups in groups.chunks(together) {
            let reader = self
                .reader(metadata, [position])
                .with_row_groups(groups.to_vec());
            let batches = reader.with_batch_size(batch_rows).build();
            for batch in batches.map_err(|error| error.to_string())? {
                let batch = batch.map_err(|error| error.to_string())?;
                let (piece, bytes) = piece(batch.column(0), &convert)?;
                make_room(bytes)?;
                pieces.push(piece);
            }
        }
        match pieces.is_empty() {
            true => convert(&new_empty_array(kind)),
            false => Column::concatenated(&pieces),
        }
    }
}

/// A column, keyed if the array is a dictionary, and its size once it is spelt out.
pub(super) fn piece(
    array: &ArrayRef,
    convert: impl Fn(&ArrayRef) -> Result<Column, String>,
) -> Result<(Column, u64), String> {
    let Some(dictionary) = array.as_dictionary_opt::<Int32Type>() else {
        let bytes = array.to_data().get_slice_memory_size().unwrap_or(0);
        return Ok((convert(array)?, bytes as u64));
    };
    let (values, keys) = (convert(dictionary.values())?, dictionary.keys());
    let lengths = Vec::from_iter((0..values.len()).map(|key| values.text(key).map_or(0, str::len)));
    let length = |key: &i32| lengths.get(*key as usize).map_or(0, |bytes| *bytes as u64);
    let bytes = keys.values().iter().map(length).sum::<u64>() + 8 * keys.len() as u64;
    Ok((
        values.keyed(&Array::Int(keys.unary(i64::from)).into()),
        bytes,
    ))
}
