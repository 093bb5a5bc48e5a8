//! Counts a query's steps, and stops it at its limits or on Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use futures::StreamExt;

use crate::operator::{Node, Operator};
use crate::{Limits, SqlError};

/// What a batch costs beside its rows. A recursion may have a batch for each row.
const STEPS_PER_BATCH: u64 = 200;

#[derive(Clone)]
pub(super) struct Meter {
    limits: Limits,
    cancel: Arc<AtomicBool>,
    steps: Arc<AtomicU64>,
}

pub(super) fn require_size(bytes: u64, limits: Limits) -> Result<()> {
    let message = format!("the query gives over {} bytes", limits.bytes);
    match bytes > limits.bytes {
        true => Err(SqlError::new(
            message,
            "see that each join has its keys, or raise `max_bytes`",
        )
        .into()),
        false => Ok(()),
    }
}

impl Meter {
    pub fn new(limits: Limits, cancel: &Arc<AtomicBool>) -> Self {
        Self {
            limits,
            cancel: Arc::clone(cancel),
            steps: Arc::default(),
        }
    }

    pub fn spend(&self, steps: u64) -> Result<()> {
        if self.cancel.load(Relaxed) {
            return Err(SqlError::plain("interrupted").into());
        } else if self.steps.fetch_add(steps, Relaxed) + steps > self.limits.steps {
            let hint =
                "see that each join has its keys and each recursion its end, or raise `max_steps`";
            return Err(SqlError::new(
                format!("the query has taken {} steps", self.limits.steps),
                hint,
            )
            .into());
        }
        Ok(())
    }

    fn charge(&self, batch: &RecordBatch, steps_per_row: u64) -> Result<()> {
        self.spend(STEPS_PER_BATCH + batch.num_rows() as u64 * steps_per_row)?;
        let text = batch
            .columns()
            .iter()
            .filter(|cells| !cells.data_type().is_primitive());
        require_size(
            text.map(|cells| cells.to_data().get_slice_memory_size().unwrap_or(0) as u64)
                .sum(),
            self.limits,
        )
    }

    /// The plan, with a count of the rows that each operation reads.
    pub fn watch(&self, plan: Node) -> Result<Node> {
        let watched = plan.transform_up(|node| {
            // Such a join holds its first input, and tries each row of the second with all of that.
            let (tries_all_pairs, held, mut position) = (
                node.is::<NestedLoopJoinExec>(),
                Arc::new(AtomicU64::new(0)),
                0,
            );
            node.map_children(|input| {
                let (meter, held, is_first) = (self.clone(), Arc::clone(&held), position == 0);
                position += 1;
                if input.properties().partitioning.partition_count() != 1 {
                    return Ok(Transformed::no(input));
                }
                Ok(Transformed::yes(Operator::above(
                    input,
                    move |inputs, context| {
                        let (meter, held) = (meter.clone(), Arc::clone(&held));
                        if is_first {
                            held.store(0, Relaxed);
                        }
                        let charged = move |batch: Result<RecordBatch>| {
                            let batch = batch?;
                            if tries_all_pairs && is_first {
                                held.fetch_add(batch.num_rows() as u64, Relaxed);
                            }
                            meter
                                .charge(&batch, if is_first { 1 } else { 1 + held.load(Relaxed) })
                                .map(|()| batch)
                        };
                        Ok(inputs[0].execute(0, context)?.map(charged).boxed())
                    },
                )))
            })
        });
        Ok(watched?.data)
    }
}
