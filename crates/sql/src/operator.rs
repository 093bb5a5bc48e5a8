//! An operation of our own in a physical plan: a function that gives one stream of rows.

use std::{fmt, sync::Arc};

use datafusion::arrow::{array::RecordBatch, datatypes::SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, stats::Precision};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::stream::BoxStream;

pub type Node = Arc<dyn ExecutionPlan>;
type Batches = BoxStream<'static, Result<RecordBatch>>;
type Run = dyn Fn(&[Node], Arc<TaskContext>) -> Result<Batches> + Send + Sync;

#[derive(Clone)]
pub struct Operator {
    inputs: Vec<Node>,
    properties: Arc<PlanProperties>,
    /// How many rows it gives, unless they are those of its input.
    rows: usize,
    run: Arc<Run>,
}

fn unordered(schema: SchemaRef) -> Arc<PlanProperties> {
    let columns = EquivalenceProperties::new(schema);
    Arc::new(PlanProperties::new(
        columns,
        Partitioning::UnknownPartitioning(1),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

impl Operator {
    /// Gives so many rows of its own.
    pub fn source(
        schema: SchemaRef,
        rows: usize,
        run: impl Fn(&[Node], Arc<TaskContext>) -> Result<Batches> + Send + Sync + 'static,
    ) -> Node {
        Arc::new(Self {
            inputs: Vec::new(),
            properties: unordered(schema),
            rows,
            run: Arc::new(run),
        })
    }

    /// Gives the rows of `input`, in their order if that has one partition.
    pub fn above(
        input: Node,
        run: impl Fn(&[Node], Arc<TaskContext>) -> Result<Batches> + Send + Sync + 'static,
    ) -> Node {
        let properties = match input.properties().partitioning.partition_count() {
            1 => Arc::clone(input.properties()),
            _ => unordered(input.schema()),
        };
        Arc::new(Self {
            inputs: vec![input],
            properties,
            rows: 0,
            run: Arc::new(run),
        })
    }

    /// Gives the rows that `node` would, from the same inputs.
    pub fn instead_of(
        node: &Node,
        run: impl Fn(&[Node], Arc<TaskContext>) -> Result<Batches> + Send + Sync + 'static,
    ) -> Node {
        Arc::new(Self {
            inputs: node.children().into_iter().cloned().collect(),
            properties: Arc::clone(node.properties()),
            rows: 0,
            run: Arc::new(run),
        })
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Operator {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Operator {
    fn name(&self) -> &str {
        "Operator"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Node> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Node>) -> Result<Node> {
        Ok(Arc::new(Self {
            inputs,
            ..Self::clone(&self)
        }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            (self.run)(&self.inputs, context)?,
        )))
    }

    fn child_stats_requests(&self, _: Option<usize>) -> Vec<ChildStats> {
        self.inputs.iter().map(|_| ChildStats::At(None)).collect()
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let own = || {
            Arc::new(
                Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Exact(self.rows)),
            )
        };
        Ok(inputs.first().map_or_else(own, Arc::clone))
    }
}
