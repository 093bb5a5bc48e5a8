//! The usual window functions, computed for many partitions at once.
//!
//! DataFusion starts anew for each partition, which takes most of the time where each person is one.

use std::{ops::Range, sync::Arc};

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{concat_batches, partition, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{EmitTo, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::window::{
    AggregateWindowExpr, PlainAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use datafusion::physical_expr::{
    PhysicalExpr, aggregate::AggregateFunctionExpr, expressions::Literal,
};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use futures::{StreamExt, TryStreamExt, stream};

use crate::functions::running_totals;
use crate::operator::{Node, Operator};

enum Function {
    RowNumber,
    Rank,
    DenseRank,
    /// The value so many rows earlier.
    Lag(i64),
    /// An aggregate of the whole partition.
    Whole(Box<AggregateFunctionExpr>),
    /// The sum or mean up to a row, or up to the last row that ties with it.
    Running {
        is_mean: bool,
        with_ties: bool,
    },
}

struct Window {
    function: Function,
    written: Arc<dyn WindowExpr>,
}

/// Takes over a node whose input is sorted by its partitions, if all of its functions are usual ones.
pub(super) fn in_bulk(node: Node) -> Result<Transformed<Node>> {
    let written = match node.downcast_ref::<BoundedWindowAggExec>() {
        Some(own) if own.input_order_mode == InputOrderMode::Sorted => own.window_expr(),
        _ => node
            .downcast_ref::<WindowAggExec>()
            .map_or(&[][..], WindowAggExec::window_expr),
    };
    let keys = written
        .first()
        .map_or(&[][..], |first| first.partition_by());
    let usual = |written: &Arc<dyn WindowExpr>| {
        let function = Function::of(written.as_ref()).filter(|_| written.partition_by() == keys)?;
        let written = Arc::clone(written);
        Some(Window { function, written })
    };
    let windows: Option<Arc<[Window]>> = written.iter().map(usual).collect();
    let Some(windows) = windows.filter(|_| !keys.is_empty()) else {
        return Ok(Transformed::no(node));
    };
    let (keys, schema) = (keys.to_vec(), node.schema());
    Ok(Transformed::yes(Operator::instead_of(
        &node,
        move |inputs, context| {
            let (keys, schema, windows) = (keys.clone(), Arc::clone(&schema), Arc::clone(&windows));
            // These rows begin with a partition, and may end within one.
            let mut held = Vec::new();
            let batches = inputs[0].execute(0, context)?.map_ok(Some);
            let computed = batches.chain(stream::iter([Ok(None)])).map(move |next| {
                let mut rest = Vec::new();
                if let Some(batch) = next? {
                    let last = runs(&batch, &keys)?.pop().unwrap_or_default();
                    if last.start == 0 {
                        held.push(batch);
                        return Ok(None);
                    }
                    held.push(batch.slice(0, last.start));
                    rest.push(batch.slice(last.start, last.len()));
                }
                with_windows(&std::mem::replace(&mut held, rest), &windows, &schema)
            });
            Ok(computed.try_filter_map(async |rows| Ok(rows)).boxed())
        },
    )))
}

/// The rows of whole partitions, with a column for each window.
fn with_windows(
    batches: &[RecordBatch],
    windows: &[Window],
    schema: &SchemaRef,
) -> Result<Option<RecordBatch>> {
    let Some(first) = batches.iter().find(|batch| batch.num_rows() > 0) else {
        return Ok(None);
    };
    let rows = concat_batches(&first.schema(), batches)?;
    let partitions = runs(&rows, windows[0].written.partition_by())?;
    let own = places(&partitions);
    let mut columns = rows.columns().to_vec();
    for window in windows {
        columns.push(window.column(&rows, &partitions, &own)?);
    }
    Ok(Some(RecordBatch::try_new(Arc::clone(schema), columns)?))
}

/// The ranges of neighbouring rows with equal keys.
fn runs<'a>(
    rows: &RecordBatch,
    keys: impl IntoIterator<Item = &'a Arc<dyn PhysicalExpr>>,
) -> Result<Vec<Range<usize>>> {
    Ok(partition(&evaluate_expressions_to_arrays(keys, rows)?)?.ranges())
}

/// For each row, the number of its range.
fn places(ranges: &[Range<usize>]) -> Vec<usize> {
    let mut places = Vec::with_capacity(ranges.last().map_or(0, |last| last.end));
    for (place, range) in ranges.iter().enumerate() {
        places.resize(range.end, place);
    }
    places
}

impl Function {
    fn of(window: &dyn WindowExpr) -> Option<Self> {
        if let Some(standard) = window.as_any().downcast_ref::<StandardWindowExpr>() {
            let call = standard.get_standard_func_expr().as_any();
            return Self::by_position(call.downcast_ref()?);
        }
        let plain = window.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
        let (call, frame) = (plain.get_aggregate_expr(), window.get_window_frame());
        if call.is_distinct() || plain.filter_expr().is_some() || !frame.start_bound.is_unbounded()
        {
            return None;
        }
        match call.fun().name() {
            "sum" | "avg" | "count" | "min" | "max" if frame.end_bound.is_unbounded() => call
                .groups_accumulator_supported()
                .then(|| Self::Whole(Box::new(call.clone()))),
            name @ ("sum" | "avg") if frame.end_bound == WindowFrameBound::CurrentRow => {
                Some(Self::Running {
                    is_mean: name == "avg",
                    with_ties: frame.units != WindowFrameUnits::Rows,
                })
            }
            _ => None,
        }
    }

    fn by_position(call: &WindowUDFExpr) -> Option<Self> {
        let offset = match call.args() {
            _ if call.is_reversed() || call.ignore_nulls() => return None,
            [] | [_] => 1,
            [_, offset] => match offset.downcast_ref::<Literal>()?.value() {
                ScalarValue::Int64(offset) => (*offset)?,
                _ => return None,
            },
            _ => return None,
        };
        match call.fun().name() {
            "row_number" => Some(Self::RowNumber),
            "rank" => Some(Self::Rank),
            "dense_rank" => Some(Self::DenseRank),
            "lag" => Some(Self::Lag(offset)),
            "lead" => offset.checked_neg().map(Self::Lag),
            _ => None,
        }
    }
}

impl Window {
    /// `own` has the number of each row's partition.
    fn column(
        &self,
        rows: &RecordBatch,
        partitions: &[Range<usize>],
        own: &[usize],
    ) -> Result<ArrayRef> {
        let (count, arguments) = (rows.num_rows(), self.written.evaluate_args(rows)?);
        let start = |row: usize| partitions[own[row]].start;
        let numbers = |number: &dyn Fn(usize) -> usize| {
            UInt64Array::from_iter_values((0..count).map(|row| number(row) as u64))
        };
        let ties = || {
            let order = self.written.order_by().iter().map(|key| &key.expr);
            runs(rows, self.written.partition_by().iter().chain(order))
        };
        Ok(match &self.function {
            Function::RowNumber => Arc::new(numbers(&|row| row - start(row) + 1)),
            Function::Rank => {
                let ties = ties()?;
                let tie = places(&ties);
                Arc::new(numbers(&|row| ties[tie[row]].start - start(row) + 1))
            }
            Function::DenseRank => {
                let tie = places(&ties()?);
                Arc::new(numbers(&|row| tie[row] - tie[start(row)] + 1))
            }
            Function::Lag(offset) => {
                let earlier = |row: usize| {
                    let other = usize::try_from((row as i64).checked_sub(*offset)?).ok()?;
                    (own.get(other) == Some(&own[row])).then_some(other as u64)
                };
                take(
                    &arguments[0],
                    &UInt64Array::from_iter((0..count).map(earlier)),
                    None,
                )?
            }
            Function::Whole(call) => {
                let mut groups = call.create_groups_accumulator()?;
                groups.update_batch(&arguments, own, None, partitions.len())?;
                take(
                    &groups.evaluate(EmitTo::All)?,
                    &numbers(&|row| own[row]),
                    None,
                )?
            }
            Function::Running { is_mean, with_ties } => {
                let steps = match with_ties {
                    true => ties()?,
                    false => Vec::from_iter((0..count).map(|row| row..row + 1)),
                };
                let is_whole = self.written.field()?.data_type().is_integer();
                let restarts = steps
                    .iter()
                    .map(|step| (step.clone(), start(step.start) == step.start));
                let totals = running_totals(&arguments[0], restarts, is_whole, *is_mean)?;
                let step = places(&steps);
                take(&totals, &numbers(&|row| step[row]), None)?
            }
        })
    }
}
