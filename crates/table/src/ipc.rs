//! Tables as Arrow IPC streams, for a program that keeps running.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Schema};

use super::Table;

/// The table as a stream of one batch.
pub fn encode(table: &Table) -> Result<Vec<u8>, ArrowError> {
    let (fields, arrays) = table.to_arrow();
    let schema = Schema::new(fields);
    let mut writer = StreamWriter::try_new(Vec::with_capacity(table.memory()), &schema)?;
    let options = RecordBatchOptions::new().with_row_count(Some(table.rows()));
    let batch = RecordBatch::try_new_with_options(schema.into(), arrays, &options)?;
    writer.write(&batch)?;
    writer.into_inner()
}
