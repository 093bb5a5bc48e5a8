//! One of our tables, as DataFusion reads it.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, MutableArrayData, NullArray, RecordBatch, RecordBatchOptions, make_array,
};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use effortlab_table::{Array, Table, read::without_nan};
use futures::{StreamExt, stream};

use crate::operator::Operator;
use crate::syntax::Keys;

#[derive(Debug)]
pub struct Input(RecordBatch);

impl Input {
    pub fn new(table: &Table, keys: &Keys) -> Result<Self> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (name, column) in table.columns() {
            let cells: ArrayRef = match column.array() {
                Array::Float(numbers) => Arc::new(without_nan(numbers)),
                // A reader gives this type to a column in which it found nothing.
                Array::Int(_) if column.missing() == column.len() => {
                    Arc::new(NullArray::new(column.len()))
                }
                _ => column.to_arrow(),
            };
            fields.push(Field::new(keys.of(name), cells.data_type().clone(), true));
            columns.push(cells);
        }
        Ok(Self(batch(
            Arc::new(Schema::new(fields)),
            columns,
            table.rows(),
        )?))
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
        self.0.schema()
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
        let table = wanted.map_or_else(|| Ok(self.0.clone()), |columns| self.0.project(columns))?;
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
