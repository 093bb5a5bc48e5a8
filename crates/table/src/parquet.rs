//! Artifacts as plain Parquet files, which pandas, Polars and DuckDB open.

use std::{collections::HashMap, sync::Arc};

use arrow_array::new_empty_array;
use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;

use super::{Column, Table, TableError};
use crate::doubt::ColumnDoubt;

const GROUP_ROWS: usize = 1 << 20;
/// The writer builds an index for all the rows that it is given at once; this many stay in the cache.
const SLICE_ROWS: usize = 1 << 14;
/// Below this many cells, handing columns to other threads costs more than it saves.
const PARALLEL_CELLS: usize = 200_000;

/// The metadata of a field that lists its column's doubts, as JSON.
const DOUBTS_KEY: &str = "effortlab.doubts";

fn fault(error: impl ToString) -> TableError {
    TableError::Parquet(error.to_string())
}

/// The table as a Parquet file. Columns are encoded in parallel, which does not change the bytes.
pub fn encode(table: &Table) -> Result<Vec<u8>, TableError> {
    let (mut fields, arrays) = table.to_arrow();
    for (field, (_, column)) in fields.iter_mut().zip(table.columns()) {
        if !column.doubts().is_empty() {
            let doubts = serde_json::to_string(column.doubts()).map_err(fault)?;
            field.set_metadata(HashMap::from([(DOUBTS_KEY.to_owned(), doubts)]));
        }
    }
    let metadata: HashMap<String, String> = table.metadata.clone().into_iter().collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        // A column with more distinct values than this fills gains little from a dictionary.
        .set_dictionary_page_size_limit(128 << 10)
        .build();
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties));
    let (mut file, factory) = writer
        .and_then(ArrowWriter::into_serialized_writer)
        .map_err(fault)?;
    for (index, start) in (0..table.rows()).step_by(GROUP_ROWS).enumerate() {
        let rows = GROUP_ROWS.min(table.rows() - start);
        let encode_column = |(column, mut writer): (usize, ArrowColumnWriter)| {
            for offset in (0..rows).step_by(SLICE_ROWS) {
                let slice = arrays[column].slice(start + offset, SLICE_ROWS.min(rows - offset));
                for leaf in compute_leaves(schema.field(column), &slice)? {
                    writer.write(&leaf)?;
                }
            }
            writer.close()
        };
        let writers = factory.create_column_writers(index).map_err(fault)?;
        let chunks: Result<Vec<_>, _> = if rows * arrays.len() < PARALLEL_CELLS {
            writers.into_iter().enumerate().map(encode_column).collect()
        } else {
            writers
                .into_par_iter()
                .with_max_len(1)
                .enumerate()
                .map(encode_column)
                .collect()
        };
        let mut group = file.next_row_group().map_err(fault)?;
        for chunk in chunks.map_err(fault)? {
            chunk.append_to_row_group(&mut group).map_err(fault)?;
        }
        group.close().map_err(fault)?;
    }
    file.into_inner().map_err(fault)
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
        let doubts = field
            .metadata()
            .get(DOUBTS_KEY)
            .map_or("[]", String::as_str);
        let doubts: Vec<ColumnDoubt> = serde_json::from_str(doubts).map_err(fault)?;
        columns.push((field.name().clone(), column.with_doubts(doubts)));
    }
    let mut table = Table::new(columns)?;
    table.metadata.extend(schema.metadata().clone());
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_of_no_and_of_several_row_groups_come_back_whole() {
        for rows in [0, GROUP_ROWS as i64 + 3] {
            let cells = (0..rows).map(|row| (row % 7 > 0).then_some(row));
            let table = Table::new([("n", Column::ints(cells))]).unwrap();
            assert!(decode(encode(&table).unwrap().into()).unwrap() == table);
        }
    }
}
