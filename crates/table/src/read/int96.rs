//! Parquet's old INT96 timestamps, which Spark, Hive and Impala write.
//!
//! They are decoded to 64 bits of nanoseconds, which silently wrap outside the years 1678 to 2261.
//! Microseconds reach far enough, so a file with such a date, often 9999-12-31, is read in those.

use std::sync::Arc;

use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, cast::AsArray, make_array};
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::Result;

/// The file's metadata, with INT96 in microseconds if one of the columns at `roots` needs that.
pub fn widen(
    content: &Bytes,
    metadata: ArrowReaderMetadata,
    roots: &[usize],
) -> Result<ArrowReaderMetadata> {
    let leaves = metadata.parquet_schema();
    let is_int96 = |leaf: usize| leaves.column(leaf).physical_type() == Type::INT96;
    let wanted = (0..leaves.num_columns())
        .filter(|&leaf| is_int96(leaf) && roots.contains(&leaves.get_column_root_idx(leaf)));
    let wanted = Vec::from_iter(wanted);
    if wanted.is_empty() {
        return Ok(metadata);
    }
    let mut flags = (0..leaves.num_columns()).map(is_int96);
    let fields = metadata.schema().fields().iter();
    let fields = Vec::from_iter(fields.map(|field| in_microseconds(field, &mut flags)));
    let schema = Schema::new_with_metadata(fields, metadata.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    let wide = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?;
    let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(content.clone(), wide.clone())
        .with_projection(ProjectionMask::leaves(leaves, wanted))
        .build()?;
    for batch in batches {
        if batch?.columns().iter().any(|column| wraps(column)) {
            return Ok(wide);
        }
    }
    Ok(metadata)
}

/// `is_int96` has an item for each leaf of the schema, in order.
fn in_microseconds(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let mut inner = |field: &FieldRef| in_microseconds(field, is_int96);
    let data_type = match field.data_type().clone() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::List(item) => DataType::List(inner(&item)),
        DataType::LargeList(item) => DataType::LargeList(inner(&item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(inner(&item), size),
        DataType::Map(entry, sorted) => DataType::Map(inner(&entry), sorted),
        leaf => match (is_int96.next(), leaf) {
            (Some(true), DataType::Timestamp(_, zone)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone)
            }
            (_, leaf) => leaf,
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn wraps(array: &dyn Array) -> bool {
    match array.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(times) => times
            .iter()
            .flatten()
            .any(|micros| micros.checked_mul(1000).is_none()),
        None => {
            (array.to_data().child_data().iter()).any(|child| wraps(&make_array(child.clone())))
        }
    }
}
