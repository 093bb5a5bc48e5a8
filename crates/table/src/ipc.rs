//! Tables as Arrow IPC streams, for a program that keeps running.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, Schema};

use super::Table;

/// The table as a stream of one batch.
pub fn encode(table: &Table) -> Result<Vec<u8>, ArrowError> {
    let field = |(name, column): (&str, &super::Column)| {
        Field::new(name, column.arrow().data_type().clone(), true)
    };
    let schema = Schema::new(Vec::from_iter(table.columns().map(field)));
    let mut writer = StreamWriter::try_new(Vec::with_capacity(table.memory()), &schema)?;
    let arrays = table
        .columns()
        .map(|(_, column)| column.to_arrow())
        .collect();
    let options = RecordBatchOptions::new().with_row_count(Some(table.rows()));
    writer.write(&RecordBatch::try_new_with_options(
        schema.into(),
        arrays,
        &options,
    )?)?;
    writer.into_inner()
}
