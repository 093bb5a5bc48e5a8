//! One of our tables, as DataFusion reads it.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, MutableArrayData, NullArray, RecordBatch, RecordBatchOptions, make_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use effortlab_table::{Array, Column, ColumnType, Table, read::without_nan};
use futures::{StreamExt, stream};

use crate::operator::Operator;
use crate::syntax::Keys;

/// Only the columns that the query scans are decoded.
#[derive(Debug)]
pub struct Input {
    table: Table,
    schema: SchemaRef,
}

impl Input {
    pub fn new(table: &Table, keys: &Keys) -> Self {
        let field = |(name, column): (&str, &Column)| {
            let kind = match column.kind() {
                ColumnType::Int if column.is_blank() => DataType::Null,
                _ => column.data_type(),
            };
            Field::new(keys.of(name), kind, true)
        };
        Self {
            table: table.clone(),
            schema: Arc::new(Schema::new(Vec::from_iter(table.columns().map(field)))),
        }
    }
}

fn cells(column: &Column) -> ArrayRef {
    match column.array() {
        Array::Float(numbers) => Arc::new(without_nan(numbers)),
        // A reader gives this type to a column in which it found nothing.
        Array::Int(_) if column.is_blank() => Arc::new(NullArray::new(column.len())),
        _ => column.to_arrow(),
    }
}

fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema,
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

fn copied(cells: &ArrayRef) -> Result<ArrayRef> {
    let data = cells.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(copy.freeze()))
}

#[async_trait::async_trait]
impl TableProvider for Input {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Each batch is a copy. DataFusion counts memory by the size of buffers, and those of a table
    /// depend on whether it was just computed or came from the cache.
    async fn scan(
        &self,
        state: &dyn Session,
        wanted: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = Vec::from_iter(self.table.columns().map(|(_, column)| column));
        let wanted = wanted.map_or_else(|| (0..columns.len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(self.schema.project(&wanted)?);
        let arrays = wanted.iter().map(|at| cells(columns[*at])).collect();
        let table = batch(schema, arrays, self.table.rows())?;
        let (schema, rows, size) = (
            table.schema(),
            table.num_rows(),
            state.config().batch_size(),
        );
        Ok(Operator::source(schema, rows, move |_, _| {
            let table = table.clone();
            let copy = move |start| {
                let slice = table.slice(start, size.min(rows - start));
                let columns = slice.columns().iter().map(copied).collect::<Result<_>>()?;
                batch(slice.schema(), columns, slice.num_rows())
            };
            Ok(stream::iter((0..rows).step_by(size).map(copy)).boxed())
        }))
    }
}
