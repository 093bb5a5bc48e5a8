//! The scheduler: a state machine that takes each task to its outcome. A [`Runner`] does all its I/O.
//!
//! ```text
//! Waiting → Ready → Fetching → Queued → Running → Done
//!            ↑ ↓
//!          Duplicate
//! ```
//!
//! A task skips the states that it has no need of: a cache hit goes from `Ready` to `Done`. Queued tasks start
//! deepest first, so that a sweep finishes chains before it starts new ones and few artifacts are alive at once.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::{cmp::Reverse, mem, sync::Arc};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::{Direction, visit::EdgeRef};

use super::outcome::{TaskError, TaskResult};
use super::{Outcome, Reuse, Skip, Status, TaskId, plan::Dependency};
use effortlab_pipeline::kind::StageError;
use effortlab_store::Record;
use effortlab_table::Digest;

/// The most ready tasks that are looked up at once.
const MAX_BATCH: usize = 4096;

/// The scheduler's access to caches, workers and outcomes.
pub(super) trait Runner {
    fn cancelled(&self) -> bool;
    /// What `finish` recorded for a task.
    fn outcome(&self, id: TaskId) -> Option<&Outcome>;
    /// Tells of many tasks that have become ready, so that their keys and lookups can be found together.
    fn prefetch(&mut self, _ready: &[TaskId]) {}
    fn key(&mut self, id: TaskId) -> Result<Digest, TaskError>;
    fn lookup(&mut self, id: TaskId, key: Digest) -> Lookup;
    /// A result to use without a key, as for a task that would be skipped for missing data.
    fn fallback(&mut self, id: TaskId) -> Option<Record>;
    /// Why a task cannot run although its dependencies have results.
    fn withheld_input(&self, _id: TaskId) -> Option<Skip> {
        None
    }
    /// Starts computing a task. `wait` gives the result.
    fn start(&mut self, id: TaskId, key: Digest);
    /// Blocks until a remote lookup or a computation ends.
    fn wait(&mut self) -> (TaskId, TaskResult);
    /// Whether an error fails its task or only skips it.
    fn classify(&mut self, id: TaskId, error: TaskError) -> Outcome;
    /// The unfinished tasks that name a column which the prepared data lacks.
    fn check_columns(&mut self) -> Vec<(TaskId, StageError)>;
    /// Records an outcome. It is called once for each needed task.
    fn finish(&mut self, id: TaskId, outcome: Outcome);
}

pub(super) enum Lookup {
    Hit(Box<Record>),
    Miss,
    /// The remote is being asked, and [`Runner::wait`] gives its answer.
    Fetching,
}

/// What decides when a task starts. The fields are those of [`super::plan::Task`] and its config.
#[derive(Clone, Copy)]
pub(super) struct TaskInfo {
    pub needed: bool,
    pub early: bool,
    pub depth: usize,
    pub waits: bool,
}

pub(super) struct Policy<'a> {
    /// The number of local jobs; `None` on a cluster, which has its own queue.
    pub jobs: Option<usize>,
    pub keep_going: bool,
    pub reuse: &'a Reuse,
}

enum TaskState {
    /// The targets do not depend on it.
    Unneeded,
    /// This many of its dependencies are not done.
    Waiting(usize),
    Ready,
    /// Another task is working on the same key. This one is ready again when that is done.
    Duplicate,
    Fetching(Box<Work>),
    Queued(Box<Work>),
    Running(Box<Work>),
    Done,
}

impl TaskState {
    fn work(&mut self) -> Option<&mut Work> {
        match self {
            Self::Fetching(work) | Self::Queued(work) | Self::Running(work) => Some(work),
            _ => None,
        }
    }

    /// Leaves the state `Done`.
    fn take_work(&mut self) -> Option<Box<Work>> {
        match mem::replace(self, Self::Done) {
            Self::Fetching(work) | Self::Queued(work) | Self::Running(work) => Some(work),
            _ => None,
        }
    }
}

/// A key that is being fetched or computed.
struct Work {
    key: Digest,
    duplicates: Vec<TaskId>,
    /// When recomputing, the result to compare with.
    baseline: Option<Record>,
}

pub(super) struct Scheduler<'a, N, R> {
    graph: &'a DiGraph<N, Dependency>,
    tasks: Vec<TaskInfo>,
    policy: Policy<'a>,
    runner: &'a mut R,
    states: Vec<TaskState>,
    /// The `Ready` tasks, first come first served.
    ready: VecDeque<TaskId>,
    /// The `Queued` tasks: early ones first, then the deepest, then in the order of the plan.
    queue: BTreeSet<(bool, Reverse<usize>, TaskId)>,
    /// The task that last took on each key.
    owners: HashMap<Digest, TaskId>,
    early_unfinished: usize,
    fetching: usize,
    running: usize,
    /// How many of the running tasks mostly wait, as for a program.
    off_pool: usize,
    failed: bool,
}

/// The most tasks that are started at once on this machine. The rayon pool has only `jobs` threads, so the rest queue
/// for it. Otherwise a thread between two tasks would steal half of its neighbour's work, and delay that task.
pub(super) fn max_running(jobs: usize) -> usize {
    jobs + jobs / 2
}

/// Why a task cannot run, given the outcomes of its dependencies.
pub(super) fn skip_reason<'a, N>(
    graph: &DiGraph<N, Dependency>,
    id: TaskId,
    outcome: impl Fn(TaskId) -> Option<&'a Outcome>,
) -> Option<Skip> {
    let mut absence = None;
    for edge in graph.edges_directed(NodeIndex::new(id), Direction::Incoming) {
        match (outcome(edge.source().index()), edge.weight()) {
            (Some(Outcome::Failed(_)), _) => return Some(Skip::Blocked),
            (Some(Outcome::Skipped(Skip::Absent(_))), Dependency::Optional) => {}
            (Some(Outcome::Skipped(skip @ Skip::Absent(_))), _) => absence = Some(skip),
            (Some(Outcome::Skipped(skip)), _) => return Some(skip.clone()),
            _ => {}
        }
    }
    absence.cloned()
}

impl<'a, N, R: Runner> Scheduler<'a, N, R> {
    /// Gives every needed task an outcome.
    pub fn run(
        graph: &'a DiGraph<N, Dependency>,
        tasks: Vec<TaskInfo>,
        policy: Policy<'a>,
        runner: &'a mut R,
    ) {
        let initial = |node| match graph.neighbors_directed(node, Direction::Incoming).count() {
            _ if !tasks[NodeIndex::index(node)].needed => TaskState::Unneeded,
            0 => TaskState::Ready,
            count => TaskState::Waiting(count),
        };
        let states: Vec<TaskState> = graph.node_indices().map(initial).collect();
        let is_ready = |id: &TaskId| matches!(states[*id], TaskState::Ready);
        let scheduler = Self {
            ready: (0..states.len()).filter(is_ready).collect(),
            early_unfinished: tasks.iter().filter(|t| t.needed && t.early).count(),
            queue: BTreeSet::new(),
            owners: HashMap::new(),
            fetching: 0,
            running: 0,
            off_pool: 0,
            failed: false,
            graph,
            tasks,
            policy,
            runner,
            states,
        };
        scheduler.event_loop();
    }

    fn event_loop(mut self) {
        loop {
            while !self.ready.is_empty() {
                let batch = Vec::from_iter(self.ready.drain(..self.ready.len().min(MAX_BATCH)));
                self.runner.prefetch(&batch);
                for id in batch {
                    if matches!(self.states[id], TaskState::Ready) && !self.runner.cancelled() {
                        self.resolve(id);
                    }
                }
            }
            self.start_queued();
            if self.running + self.fetching == 0 {
                break;
            }
            match self.runner.wait() {
                (id, TaskResult::Fetched(found)) => {
                    self.fetching -= 1;
                    self.fetched(id, found);
                }
                (id, TaskResult::Computed(result)) => {
                    self.running -= 1;
                    self.off_pool -= usize::from(self.tasks[id].waits);
                    self.computed(id, result);
                }
            }
        }
        for (id, state) in self.states.iter().enumerate() {
            if !matches!(state, TaskState::Unneeded | TaskState::Done) {
                self.runner.finish(id, Outcome::Skipped(Skip::Stopped));
            }
        }
    }

    /// Finishes a ready task if its outcome is known already, or else starts its lookup or queues it.
    fn resolve(&mut self, id: TaskId) {
        let skip = skip_reason(self.graph, id, |before| self.runner.outcome(before));
        if matches!(skip, None | Some(Skip::Absent(_)))
            && let Some(record) = self.runner.fallback(id)
        {
            return self.finish(id, Outcome::done(Status::Fetched, record));
        } else if let Some(skip) = skip.or_else(|| self.runner.withheld_input(id)) {
            return self.finish(id, Outcome::Skipped(skip));
        }
        let key = match self.runner.key(id) {
            Ok(key) => key,
            Err(error) => return self.fail(id, error),
        };
        if let Some(&owner) = self.owners.get(&key) {
            if let Some(work) = self.states[owner].work() {
                work.duplicates.push(id);
                return self.states[id] = TaskState::Duplicate;
            } else if let Some(outcome) = self.runner.outcome(owner)
                && let (Status::Ran, Some(record)) = (outcome.status(), outcome.record())
            {
                return self.finish(id, Outcome::done(Status::Cached, Arc::clone(record)));
            }
        }
        let lookup = match self.policy.reuse {
            Reuse::Force(tasks) if tasks.contains(&id) => {
                tracing::debug!(target: "effortlab::cache", ?key, reason = %"--force", "miss");
                Lookup::Miss
            }
            _ => self.runner.lookup(id, key),
        };
        let work = |baseline| {
            let duplicates = Vec::new();
            Box::new(Work {
                key,
                duplicates,
                baseline,
            })
        };
        match lookup {
            Lookup::Hit(record) if !self.policy.reuse.recomputes(id) => {
                return self.finish(id, Outcome::done(Status::Cached, record));
            }
            Lookup::Hit(record) => self.enqueue(id, work(Some(*record))),
            Lookup::Miss => self.enqueue(id, work(None)),
            Lookup::Fetching => {
                self.fetching += 1;
                self.states[id] = TaskState::Fetching(work(None));
            }
        }
        self.owners.insert(key, id);
    }

    fn enqueue(&mut self, id: TaskId, work: Box<Work>) {
        let task = self.tasks[id];
        self.queue.insert((!task.early, Reverse(task.depth), id));
        self.states[id] = TaskState::Queued(work);
    }

    /// Queues a task that was fetching or running, to be compared with `baseline`.
    fn requeue(&mut self, id: TaskId, baseline: Option<Record>) {
        if let Some(mut work) = self.states[id].take_work() {
            work.baseline = baseline;
            self.enqueue(id, work);
        }
    }

    fn start_queued(&mut self) {
        while !self.runner.cancelled()
            && (self.policy.keep_going || !self.failed)
            && let Some(&(.., id)) = self.queue.first()
        {
            let task = self.tasks[id];
            let limit = match self.policy.jobs {
                None => usize::MAX,
                Some(jobs) if task.waits || self.off_pool > 0 => jobs,
                Some(jobs) => max_running(jobs),
            };
            // Training waits until all the data is prepared, so that a wrong column name wastes none.
            if self.running >= limit || !task.early && self.early_unfinished > 0 {
                return;
            }
            self.queue.pop_first();
            if let Some(work) = self.states[id].take_work() {
                self.running += 1;
                self.off_pool += usize::from(task.waits);
                self.runner.start(id, work.key);
                self.states[id] = TaskState::Running(work);
            }
        }
    }

    fn fetched(&mut self, id: TaskId, found: Option<Record>) {
        match found {
            Some(record) if !self.policy.reuse.recomputes(id) => {
                self.finish(id, Outcome::done(Status::Fetched, record));
            }
            baseline => self.requeue(id, baseline),
        }
    }

    fn computed(&mut self, id: TaskId, result: Result<Record, TaskError>) {
        let baseline = self.states[id].work().and_then(|work| work.baseline.take());
        match (result, baseline) {
            (Ok(record), None) if self.policy.reuse.recomputes(id) => {
                self.requeue(id, Some(record))
            }
            (Ok(record), baseline) => self.finish(id, Outcome::ran(record, baseline)),
            (Err(error), _) => self.fail(id, error),
        }
    }

    fn fail(&mut self, id: TaskId, error: TaskError) {
        let outcome = match self.runner.cancelled() || matches!(error, TaskError::Stopped) {
            true => Outcome::Skipped(Skip::Stopped),
            false => self.runner.classify(id, error),
        };
        self.finish(id, outcome);
    }

    /// The column check may finish a task in any state, so every transition allows for one that is done already.
    fn finish(&mut self, id: TaskId, outcome: Outcome) {
        if matches!(self.states[id], TaskState::Done) {
            return;
        }
        let duplicates = self.states[id].take_work().map(|work| work.duplicates);
        self.failed |= outcome.status() == Status::Failed;
        self.runner.finish(id, outcome);
        // petgraph lists the latest edge first.
        let dependants = Vec::from_iter(self.graph.neighbors(NodeIndex::new(id)));
        let dependants = dependants.into_iter().rev().map(NodeIndex::index);
        for next in duplicates.into_iter().flatten().chain(dependants) {
            match &mut self.states[next] {
                state @ (TaskState::Duplicate | TaskState::Waiting(1)) => {
                    *state = TaskState::Ready;
                    self.ready.push_back(next);
                }
                TaskState::Waiting(count) => *count -= 1,
                _ => {}
            }
        }
        if self.tasks[id].early {
            self.early_unfinished -= 1;
            if self.early_unfinished == 0 {
                for (id, error) in self.runner.check_columns() {
                    self.finish(id, Outcome::Failed(Box::new(error)));
                }
            }
        }
    }
}
