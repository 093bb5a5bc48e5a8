//! Runs plans on one thread, in one partition and without a disk, so that rows and sums always come in one order.

mod meter;
mod optimize;
mod sort;
mod subquery;
mod window;

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch, new_empty_array};
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, tree_node::TreeNode};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::{SessionState, SessionStateBuilder, runtime_env::RuntimeEnvBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use effortlab_table::{Table, read::column_of_arrow};
use futures::TryStreamExt;

use meter::Meter;

use crate::{Limits, Plan, Query, SqlError};
use crate::{functions::Class, operator::Node};

#[derive(Clone)]
pub struct Engine {
    state: Arc<SessionState>,
    limits: Limits,
    cancel: Arc<std::sync::atomic::AtomicBool>,
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .build()?
        .block_on(work)
}

impl Engine {
    pub fn new(query: &Query) -> Result<Self> {
        let mut config = SessionConfig::new()
            .with_target_partitions(1)
            .with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        // Our functions may give null where DataFusion's casts could not, which is all that this check would find.
        options.execution.skip_physical_aggregate_schema_check = true;
        // Rows are never passed on as parts of an aggregate.
        options
            .execution
            .skip_partial_aggregation_probe_rows_threshold = usize::MAX;
        let resources = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(GreedyMemoryPool::new(
                query.limits.bytes.try_into().unwrap_or(usize::MAX),
            )))
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled),
            );
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(resources.build_arc()?)
            .with_physical_optimizer_rules(optimize::physical_rules());
        Ok(Self {
            state: Arc::new(state.build()),
            limits: query.limits,
            cancel: Arc::clone(query.cancel),
        })
    }

    /// Hands on a plan's rows as they come.
    pub fn each_batch(
        &self,
        plan: &LogicalPlan,
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.metered(plan, &Meter::new(self.limits, &self.cancel), take)
    }

    fn physical(&self, plan: &LogicalPlan) -> Result<Node> {
        let plan = optimize::logical(plan.clone(), &self.state)?;
        let plan =
            block_on(DefaultPhysicalPlanner::default().create_physical_plan(&plan, &*self.state))?;
        let plan = plan.transform_up(window::in_bulk)?.data;
        Ok(plan.transform_up(sort::make_stable)?.data)
    }

    fn metered(
        &self,
        plan: &LogicalPlan,
        meter: &Meter,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let plan = self
            .physical(plan)
            .or_else(|_| self.physical(&subquery::as_calls(plan.clone(), self, meter)?))?;
        block_on(async {
            let mut batches = execute_stream(meter.watch(plan)?, self.state.task_ctx())?;
            while let Some(batch) = batches.try_next().await? {
                take(batch)?;
            }
            Ok(())
        })
    }

    /// A query's result.
    pub fn table(&self, plan: &Plan) -> Result<Table> {
        let fields = plan.typed.schema().fields();
        let stored = |kind: &DataType| {
            if Class::of(kind) == Class::Text {
                DataType::LargeUtf8
            } else {
                kind.clone()
            }
        };
        let mut pieces = Vec::from_iter(
            fields
                .iter()
                .map(|field| vec![new_empty_array(&stored(field.data_type()))]),
        );
        let mut bytes = 0;
        self.each_batch(&plan.typed, |batch| {
            for (pieces, cells) in pieces.iter_mut().zip(batch.columns()) {
                let cells = cast(cells, pieces[0].data_type())?;
                bytes += cells.to_data().get_slice_memory_size()? as u64;
                pieces.push(cells);
            }
            meter::require_size(bytes, self.limits)
        })?;
        let column = |(name, pieces): (&String, Vec<Arc<dyn Array>>)| -> Result<_> {
            let cells = concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?;
            let unfit = || {
                SqlError::new(
                    format!("`{name}` is of a type that a table cannot hold"),
                    "`cast` it to `text`",
                )
            };
            Ok((name.clone(), column_of_arrow(&cells).ok_or_else(unfit)?))
        };
        let columns = plan
            .names
            .iter()
            .zip(pieces)
            .map(column)
            .collect::<Result<Vec<_>>>()?;
        let hint = "give each a name of its own with `as`, or join with `using`";
        Ok(Table::new(columns).map_err(|error| SqlError::new(error.to_string(), hint))?)
    }
}
