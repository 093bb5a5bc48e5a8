//! A pipeline as a graph of tasks, with every setting checked.

mod config;
mod expand;
mod filled;
mod gather;
mod idle;
mod join;
mod listing;
mod parts;
pub(crate) mod privacy;
mod reference;
mod remarks;
mod test_rows;

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};

pub use config::{Common, Config, Resources, Share, SourceFile};
pub use gather::Gathering;

pub use listing::{ListingError, RESULTS_MANIFEST};
pub use remarks::Remark;

use self::privacy::Privacy;
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Kinds, Output, Shape, StageError};
use effortlab_pipeline::language::{Entry, Fault, Faults, Pipeline, Point, matrix};
use effortlab_text::suggest;
use strum::VariantArray;

/// A task's position in the plan. A task comes after all that it depends on.
pub type TaskId = usize;

/// One output of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OutputRef {
    pub task: TaskId,
    pub output: usize,
}

/// One stage at one point of its matrix.
pub struct Task {
    /// Its stage's position in the pipeline.
    pub stage: usize,
    pub point: Point,
    pub config: Arc<Config>,
    /// By port.
    pub inputs: Vec<(String, OutputRef)>,
    /// By place, or by port for an input with `gather`. Places that name the same stages share one gathering.
    pub gathers: Vec<(String, Arc<Gathering>)>,
    /// The longest chain of tasks before it.
    pub depth: usize,
    pub(crate) privacy: Privacy,
    /// Whether it and all its ancestors only load or prepare data. Such tasks run first.
    pub early: bool,
    /// Whether it or an ancestor runs a program. It may then have found dependencies, as through a model.
    pub(crate) may_run_program: bool,
}

/// Whether a task can run when a dependency was skipped for missing optional data.
pub(super) enum Dependency {
    Required,
    Optional,
}

pub struct Plan {
    pub pipeline: Pipeline,
    /// What is doubtful in the pipeline, or has no effect, but does not stop it.
    pub remarks: Vec<Remark>,
    /// The largest `suppress` of any report, which holds for all metrics.
    pub(crate) report_suppress: usize,
    /// Whether any stage sets `suppress`.
    pub(crate) has_suppression: bool,
    pub(super) graph: DiGraph<Task, Dependency>,
    /// Each stage's tasks; `None` where faults kept a stage from being expanded.
    stages: Vec<Option<Vec<TaskId>>>,
}

impl Plan {
    /// Expands every stage. If any fault is recorded, the plan is good only for finding more.
    pub fn build(pipeline: Pipeline, kinds: &Kinds, faults: &mut Faults) -> Self {
        expand::Planner::new(pipeline, kinds, faults).finish()
    }

    pub fn len(&self) -> usize {
        self.graph.node_count()
    }

    pub fn task(&self, id: TaskId) -> &Task {
        &self.graph[NodeIndex::new(id)]
    }

    pub fn tasks(&self) -> impl Iterator<Item = (TaskId, &Task)> {
        self.graph.node_weights().enumerate()
    }

    pub fn tasks_of(&self, stage: usize) -> &[TaskId] {
        self.stages[stage].as_deref().unwrap_or_default()
    }

    /// The tasks that each read one file for this one.
    pub fn parts(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        let inputs = self.task(id).inputs.iter().map(|(_, source)| source.task);
        inputs.filter(|before| self.task(*before).config.is_part)
    }

    pub fn entry(&self, id: TaskId) -> &Entry {
        &self.pipeline.stages[self.task(id).stage]
    }

    /// As in `fit[method=erm, seed=1]`.
    pub fn name(&self, id: TaskId) -> String {
        match &self.task(id).point[..] {
            [] => self.entry(id).name.clone(),
            point => format!("{}[{}]", self.entry(id).name, matrix::describe(point)),
        }
    }

    /// What a task's warnings are headed with: its stage, or its own name if it reads one file of many.
    pub fn source_of_warnings(&self, id: TaskId) -> String {
        match self.task(id).config.is_part {
            true => self.name(id),
            false => self.entry(id).name.clone(),
        }
    }

    pub fn output(&self, source: OutputRef) -> &Output {
        &self.task(source.task).config.outputs[source.output]
    }

    /// Every output that a task reads.
    pub fn inputs(&self, id: TaskId) -> impl Iterator<Item = OutputRef> {
        let task = self.task(id);
        let gathered = task.gathers.iter().flat_map(|(_, all)| all.outputs());
        task.inputs.iter().map(|input| input.1).chain(gathered)
    }

    pub fn outputs(&self, task: TaskId) -> impl Iterator<Item = OutputRef> {
        (0..self.task(task).config.outputs.len()).map(move |output| OutputRef { task, output })
    }

    pub fn dependencies(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.graph
            .neighbors_directed(NodeIndex::new(id), Direction::Incoming)
            .map(NodeIndex::index)
    }

    pub fn dependants(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.graph
            .neighbors(NodeIndex::new(id))
            .map(NodeIndex::index)
    }

    /// What the stages list under `unconfirmed`, each once.
    pub fn unconfirmed(&self) -> Vec<String> {
        let guesses = self
            .tasks()
            .flat_map(|(_, task)| &task.config.common.unconfirmed);
        guesses.flatten().unique().cloned().collect()
    }

    /// The unconfirmed guesses of these tasks and of all before them, each once.
    pub fn guesses_behind(&self, tasks: &[TaskId]) -> Vec<String> {
        let needed = self.needed_for(tasks);
        let behind = self.tasks().filter(|(id, _)| needed[*id]);
        behind
            .flat_map(|(_, task)| task.config.common.unconfirmed.iter().flatten())
            .unique()
            .cloned()
            .collect()
    }

    /// The doubts that do not stop a task.
    pub fn allowed(&self, id: TaskId) -> Vec<DoubtName> {
        let allow = &self.task(id).config.common.allow;
        let names = DoubtName::VARIANTS.iter().copied();
        names
            .filter(|name| self.pipeline.standing(Some(*name), allow).is_some())
            .collect()
    }

    /// The graph of stages, as pairs of their positions.
    pub fn stage_edges(&self) -> BTreeSet<(usize, usize)> {
        let stage = |node: NodeIndex| self.graph[node].stage;
        self.graph
            .raw_edges()
            .iter()
            .map(|edge| (stage(edge.source()), stage(edge.target())))
            .filter(|(from, to)| from != to)
            .collect()
    }

    /// The tasks of the stages named on a command line, or all tasks if none is named.
    pub fn targets(&self, names: &[String]) -> Result<Vec<TaskId>, Fault> {
        if names.is_empty() {
            return Ok((0..self.len()).collect());
        }
        let mut targets = Vec::new();
        for target in names {
            let (name, output) = reference::split(target);
            for &task in self.tasks_of(self.find_stage(name, None)?) {
                self.pick(task, output, Shape::Table)?;
                targets.extend(self.parts(task).chain([task]));
            }
        }
        Ok(targets)
    }

    /// As [`Pipeline::find`], with the fault if there is no such stage.
    fn find_stage(&self, name: &str, from: Option<&Entry>) -> Result<usize, Fault> {
        self.pipeline.find(name, from).ok_or_else(|| {
            let names = self.pipeline.stages.iter().map(|entry| entry.name.as_str());
            Fault::new(format!("there is no stage `{name}`")).hint(suggest::hint(name, names))
        })
    }

    /// For each task, whether it is one of the targets or comes before one.
    pub fn needed_for(&self, targets: &[TaskId]) -> Vec<bool> {
        let mut needed = vec![false; self.len()];
        let ancestors = Reversed(&self.graph);
        let mut search = Dfs::empty(ancestors);
        search
            .stack
            .extend(targets.iter().map(|id| NodeIndex::new(*id)));
        search
            .iter(ancestors)
            .for_each(|node| needed[node.index()] = true);
        needed
    }

    /// A task's error, placed at the setting that it names or else at its stage.
    pub fn fault(&self, id: TaskId, error: &StageError) -> Fault {
        let fault = config::located(error, &self.task(id).config.body, self.entry(id));
        Fault {
            message: format!("{} failed: {}", self.name(id), fault.message),
            ..fault
        }
    }
}
