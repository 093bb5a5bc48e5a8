//! A stable sort, so that rows that tie keep their order. The order of ties in DataFusion's own depends on the size of the table.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::{TaskContext, memory_pool::MemoryConsumer};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::operator::{Node, Operator};

/// Under a `limit`, the rows that cannot be among the first are dropped whenever so many more have come.
const SURPLUS_ROWS: usize = 1 << 16;

pub(super) fn make_stable(node: Node) -> Result<Transformed<Node>> {
    let Some(sort) = node.downcast_ref::<SortExec>() else {
        return Ok(Transformed::no(node));
    };
    let (keys, limit) = (sort.expr().clone(), sort.fetch().unwrap_or(usize::MAX));
    Ok(Transformed::yes(Operator::instead_of(
        &node,
        move |inputs, context| {
            let batches = sorted(Arc::clone(&inputs[0]), keys.clone(), limit, context);
            Ok(stream::once(batches).try_flatten().boxed())
        },
    )))
}

async fn sorted(
    input: Node,
    keys: LexOrdering,
    limit: usize,
    context: Arc<TaskContext>,
) -> Result<impl Stream<Item = Result<RecordBatch>>> {
    let memory = MemoryConsumer::new("sort").register(context.memory_pool());
    let (schema, size) = (input.schema(), context.session_config().batch_size());
    let (mut batches, mut held, mut rows) = (input.execute(0, context)?, Vec::new(), 0);
    while let Some(batch) = batches.try_next().await? {
        let bytes = batch
            .columns()
            .iter()
            .map(|cells| cells.to_data().get_slice_memory_size().unwrap_or(0));
        memory.try_grow(2 * bytes.sum::<usize>() + size_of::<(u64, usize)>() * batch.num_rows())?;
        rows += batch.num_rows();
        held.push(batch);
        if rows / 2 > limit.max(SURPLUS_ROWS) {
            let all = concat_batches(&schema, &held)?;
            (held, rows) = (
                vec![take_record_batch(&all, &order(&all, &keys, limit)?)?],
                limit,
            );
            memory.try_resize(held[0].get_array_memory_size())?;
        }
    }
    let all = concat_batches(&schema, &held)?;
    drop(held);
    let order = order(&all, &keys, limit)?;
    Ok(
        stream::iter((0..order.len()).step_by(size)).map(move |start| {
            let _held_until_the_end = &memory;
            Ok(take_record_batch(
                &all,
                &order.slice(start, size.min(order.len() - start)),
            )?)
        }),
    )
}

/// The numbers of the first rows, in order.
fn order(batch: &RecordBatch, keys: &LexOrdering, limit: usize) -> Result<UInt64Array> {
    let columns = evaluate_expressions_to_arrays(keys.iter().map(|key| &key.expr), batch)?;
    let fields = keys
        .iter()
        .zip(&columns)
        .map(|(key, cells)| SortField::new_with_options(cells.data_type().clone(), key.options));
    let rows = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
    let mut entries = Vec::from_iter((0..batch.num_rows()).map(|row| (0, row)));
    sort_from(0, &mut entries, &rows);
    Ok(UInt64Array::from_iter_values(
        entries.iter().take(limit).map(|(_, row)| *row as u64),
    ))
}

/// Sorts rows whose keys agree up to `offset`, eight bytes at a time. Arrow encodes keys so that none starts another.
fn sort_from(offset: usize, entries: &mut [(u64, usize)], keys: &Rows) {
    let rest = |row| keys.row(row).data().get(offset..).unwrap_or_default();
    if entries.first().is_none_or(|(_, row)| rest(*row).is_empty()) {
        return entries.sort_unstable();
    } else if entries.len() < 8 || offset >= 128 {
        return entries.sort_unstable_by_key(|(_, row)| (rest(*row), *row));
    }
    for (word, row) in &mut *entries {
        let rest = rest(*row);
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        *word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    }
    entries.sort_unstable_by_key(|(word, _)| *word);
    for alike in entries
        .chunk_by_mut(|a, b| a.0 == b.0)
        .filter(|alike| alike.len() > 1)
    {
        sort_from(offset + 8, alike, keys);
    }
}
