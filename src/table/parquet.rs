//! Artifacts as plain Parquet files, which pandas, Polars and DuckDB open.

use std::{collections::HashMap, sync::Arc};

use arrow_array::{RecordBatch, RecordBatchOptions, new_empty_array};
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Compression,
    file::properties::WriterProperties,
};

use super::{Column, Table, TableError};

fn fault(error: impl ToString) -> TableError {
    TableError::Parquet(error.to_string())
}

/// The table as a Parquet file.
pub fn encode(table: &Table) -> Result<Vec<u8>, TableError> {
    let fields: Vec<Field> = table
        .columns()
        .map(|(name, column)| Field::new(name, column.arrow().data_type().clone(), true))
        .collect();
    let metadata: HashMap<String, String> = table.metadata.clone().into_iter().collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    let arrays = table
        .columns()
        .map(|(_, column)| column.to_arrow())
        .collect();
    let options = RecordBatchOptions::new().with_row_count(Some(table.rows()));
    let batch =
        RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(fault)?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties)).map_err(fault)?;
    writer.write(&batch).map_err(fault)?;
    writer.into_inner().map_err(fault)
}

/// Reads back what [`encode`] wrote.
pub fn decode(bytes: Bytes) -> Result<Table, TableError> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).map_err(fault)?;
    let schema = builder.schema().clone();
    let mut reader = builder.with_batch_size(usize::MAX).build().map_err(fault)?;
    let batch = reader.next().transpose().map_err(fault)?;
    let mut columns = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let array = match &batch {
            Some(batch) => batch.column(index).clone(),
            None => new_empty_array(field.data_type()),
        };
        let column = Column::from_arrow(&array)
            .ok_or_else(|| fault(format!("column `{}` has a foreign type", field.name())))?;
        columns.push((field.name().clone(), column));
    }
    let mut table = Table::new(columns)?;
    table.metadata = schema
        .metadata()
        .iter()
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
    Ok(table)
}
