//! Tables as Parquet files, which pandas, Polars and DuckDB open.

mod columns;

use std::{collections::HashMap, sync::Arc};

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;

pub(crate) use columns::{Columns, is_text};

use super::{Column, ColumnType, Table, TableError};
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

/// The table as a Parquet file in the encodings that every reader knows.
pub fn encode(table: &Table) -> Result<Vec<u8>, TableError> {
    write(table, false)
}

/// The same with whole numbers as differences, which is quicker to write and holds row numbers in half the room.
pub fn encode_compactly(table: &Table) -> Result<Vec<u8>, TableError> {
    write(table, true)
}

/// Some rows of a column. Keyed text is spelt out only slice by slice.
fn slice(column: &Column, start: usize, rows: usize) -> ArrayRef {
    match column.indexed() {
        (values, Some(keys)) if column.kind().is_keyable() => values
            .gathered(&keys.slice(start, rows))
            .arrow()
            .slice(0, rows),
        _ => column.arrow().slice(start, rows),
    }
}

fn has_long_bytes(column: &Column) -> bool {
    let is_long = |first: Column| {
        first
            .blob(0)
            .is_some_and(|bytes| bytes.len() > columns::LONG_BYTES)
    };
    column.kind() == ColumnType::Bytes && column.len() > 1 && is_long(column.take(&[0]))
}

/// Columns are encoded in parallel, which does not change the bytes.
fn write(table: &Table, is_compact: bool) -> Result<Vec<u8>, TableError> {
    table.decode(|_| true)?;
    let (mut fields, mut properties) = (Vec::new(), WriterProperties::builder());
    for (name, column) in table.columns() {
        let mut field = Field::new(
            name,
            column.data_type(),
            !is_compact || column.missing() > 0,
        );
        if !column.doubts().is_empty() {
            let doubts = serde_json::to_string(column.doubts()).map_err(fault)?;
            field.set_metadata(HashMap::from([(DOUBTS_KEY.to_owned(), doubts)]));
        }
        if is_compact && column.kind() == ColumnType::Int {
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        // A model that stays the same from round to round is written once.
        if has_long_bytes(column) {
            properties = properties.set_column_dictionary_page_size_limit(name.into(), 1 << 30);
        }
        fields.push(field);
    }
    let metadata: HashMap<String, String> = table.metadata.clone().into_iter().collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    let properties = properties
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
            let cells = &table.columns[column].1;
            let step = if has_long_bytes(cells) { 1 } else { SLICE_ROWS };
            for offset in (0..rows).step_by(step) {
                let slice = slice(cells, start + offset, step.min(rows - offset));
                for leaf in compute_leaves(schema.field(column), &slice)? {
                    writer.write(&leaf)?;
                }
            }
            writer.close()
        };
        let writers = factory.create_column_writers(index).map_err(fault)?;
        let chunks: Result<Vec<_>, _> = if rows * table.columns.len() < PARALLEL_CELLS {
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

fn canonical(array: &ArrayRef) -> Result<Column, String> {
    Column::from_arrow(array).ok_or_else(|| "a column has a foreign type".to_owned())
}

/// A file that [`encode`] wrote, of which only the footer has been read.
pub struct File(Columns);

impl File {
    pub fn open(bytes: Bytes) -> Result<Self, TableError> {
        let metadata = ArrowReaderMetadata::load(&bytes, Default::default()).map_err(fault)?;
        Ok(Self(Columns::new(bytes, metadata)))
    }

    /// The table's metadata.
    pub fn metadata(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.metadata.schema().metadata().iter()
    }

    /// One column, without its doubts.
    pub fn column(&self, position: usize) -> Result<Column, String> {
        self.0.read(position, canonical, |_| Ok(()))
    }

    /// All its columns.
    pub fn table(self) -> Result<Table, TableError> {
        let schema = self.0.metadata.schema();
        let metadata = if self.0.has_long_bytes() {
            self.0.keyed()
        } else {
            &self.0.metadata
        };
        let builder = self.0.reader(metadata, 0..schema.fields().len());
        let mut reader = builder.with_batch_size(usize::MAX).build().map_err(fault)?;
        let batch = reader.next().transpose().map_err(fault)?;
        let mut columns = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let array = match &batch {
                Some(batch) => batch.column(index).clone(),
                None => new_empty_array(field.data_type()),
            };
            let column = columns::piece(&array, canonical).map_err(fault)?.0;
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
}

/// Reads back what [`encode`] wrote.
pub fn decode(bytes: Bytes) -> Result<Table, TableError> {
    File::open(bytes)?.table()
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
