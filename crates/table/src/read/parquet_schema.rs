//! The types in which a Parquet file's columns are decoded.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use bytes::Bytes;
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    errors::{ParquetError, Result},
};

use super::ReadError;

/// The file's metadata, with the Arrow types that its writer stored wherever the decoder can give them.
///
/// Parquet's own types serve for a dictionary, whose values the decoder gives only for some types, and for all
/// columns if the stored types include one that Arrow lacks, such as Polars' 128-bit integer.
pub fn load(content: &Bytes) -> Result<ArrowReaderMetadata> {
    let plain = ArrowReaderMetadata::load(
        content,
        ArrowReaderOptions::new().with_skip_arrow_metadata(true),
    )?;
    let Ok(stored) =
        ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new())
    else {
        return Ok(plain);
    };
    let is_undecodable = |field: &FieldRef| match field.data_type() {
        DataType::Dictionary(_, values) => !values.is_string(),
        _ => false,
    };
    if !stored.schema().fields().iter().any(is_undecodable) {
        return Ok(stored);
    }
    let pairs = stored.schema().fields().iter().zip(plain.schema().fields());
    let fields = Vec::from_iter(pairs.map(|(stored, plain)| {
        if is_undecodable(stored) {
            plain
        } else {
            stored
        }
        .clone()
    }));
    let schema = Schema::new_with_metadata(fields, stored.schema().metadata().clone());
    ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Arc::new(schema)),
    )
}

/// Tells what the decoder lacks from what is wrong with the file.
pub fn explain(error: ParquetError) -> ReadError {
    match error {
        ParquetError::NYI(feature) => ReadError::ParquetFeature(feature),
        other => ReadError::damaged("Parquet")(other),
    }
}
