//! Executes a plan: connects the scheduler to the store, the remote, and the local or Slurm workers.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};
use std::{thread, time::Duration};

use super::outcome::{TaskError, TaskResult};
use super::scheduler::{Lookup, Policy, Runner, Scheduler, TaskInfo, max_running};
use super::share::{self, Fallbacks, MAX_TRANSFERS, Uploader};
use super::slurm::Driver;
use super::{
    Event, Options, Outcome, Plan, Reuse, Run, Skip, Status, TaskId, batch, columns,
    pool::WorkerPool,
};
use effortlab_pipeline::kind::StageError;
use effortlab_store::{Index, Journal, Record};
use effortlab_table::Digest;
use std::sync::PoisonError;

enum Workers<'scope, 'env> {
    Local(WorkerPool<'scope, 'env, TaskId>),
    Slurm(mpsc::Sender<(TaskId, Digest)>),
}

struct Executor<'scope, 'env> {
    run: &'env Run,
    needed: &'env [bool],
    journal: &'env mut Journal,
    index: &'env Index,
    /// The keys in the journal.
    journalled: HashSet<Digest>,
    /// The ready tasks that are known to be in the local cache.
    hits: HashMap<TaskId, Record>,
    fallbacks: Fallbacks,
    /// For each task, its unfinished dependants. At zero its outputs leave the memory cache.
    consumers: Vec<usize>,
    workers: Workers<'scope, 'env>,
    lookups: WorkerPool<'scope, 'env, (TaskId, Digest)>,
    uploads: WorkerPool<'scope, 'env, TaskId>,
    results: mpsc::Receiver<(TaskId, TaskResult)>,
}

impl Run {
    /// Runs the targets and what they need. A failure or an interruption shows in the outcomes.
    pub fn execute(plan: Arc<Plan>, targets: &[TaskId], options: Options) -> Self {
        let _span = tracing::info_span!(target: "effortlab::task", "run").entered();
        let this = Self::new(plan, options);
        let (run, plan, options) = (&this, &this.plan, &this.options);
        let (previous, needed) = (run.previous(), plan.needed_for(targets));
        // It protects the run's results from `gc`, so it must outlive the writing of the manifest.
        let mut journal = options.store.journal(&previous);
        let index = match plan.len() >= 2 * batch::MIN_ITEMS && matches!(options.reuse, Reuse::All)
        {
            true => options.store.index(&run.owner(), &journal),
            false => Index::default(),
        };
        run.emit(Event::RunStarted { needed: &needed });
        let uploader = Uploader::new(run, false);
        let (sender, results) = mpsc::channel();
        let compute = |id| {
            run.emit(Event::Started(id));
            let record = run.compute(id).map(|(record, _)| record);
            drop(sender.send((id, TaskResult::Computed(record))));
        };
        let fetch = |(id, key)| {
            // A task that can run here gives the warnings that a shared result had to leave out.
            let record = share::find(run, id, &key).filter(|record| !record.lacks_warnings());
            drop(sender.send((id, TaskResult::Fetched(record))));
        };
        let consumers = |id| plan.dependants(id).filter(|next| needed[*next]).count();
        let info = plan.tasks().map(|(id, task)| TaskInfo {
            needed: needed[id],
            early: task.early,
            depth: task.depth,
            waits: task.config.waits,
        });
        let policy = Policy {
            jobs: options.slurm.is_none().then_some(options.jobs),
            keep_going: options.keep_going,
            reuse: &options.reuse,
        };
        thread::scope(|scope| {
            let mut executor = Executor {
                run,
                needed: &needed,
                journal: &mut journal,
                index: &index,
                journalled: previous.tasks().map(|(_, key)| key).collect(),
                hits: HashMap::new(),
                fallbacks: share::prepare(run, &needed),
                consumers: (0..plan.len()).map(consumers).collect(),
                workers: match &options.slurm {
                    Some(settings) => Workers::Slurm(Driver::spawn(scope, run, settings, &sender)),
                    None => {
                        Workers::Local(WorkerPool::new(scope, max_running(options.jobs), compute))
                    }
                },
                lookups: WorkerPool::new(scope, MAX_TRANSFERS / 3, fetch),
                uploads: WorkerPool::new(scope, MAX_TRANSFERS / 3, |id| uploader.push(id)),
                results,
            };
            Scheduler::run(&plan.graph, info.collect(), policy, &mut executor);
        });
        uploader.report();
        run.emit(Event::RunEnded);
        if options.update_manifest {
            run.update_manifest(&previous);
        }
        run.update_index(&index);
        this
    }
}

impl Runner for Executor<'_, '_> {
    fn cancelled(&self) -> bool {
        self.run.interrupted()
    }

    fn outcome(&self, id: TaskId) -> Option<&Outcome> {
        self.run.outcome(id)
    }

    fn prefetch(&mut self, ready: &[TaskId]) {
        let (run, options, journalled) = (self.run, &self.run.options, &self.journalled);
        let index = self.index;
        self.hits.clear();
        // A key needs the hashes of its files, which are remembered.
        let parts = Vec::from_iter(ready.iter().filter(|id| run.plan.task(**id).config.is_part));
        batch::map_files(&parts, options.jobs, |id| {
            !run.interrupted() && run.key(**id).is_ok()
        });
        // Only a key in the journal is safe from `gc`, and only a rerun has any there.
        if ready.len() < 2 * batch::MIN_ITEMS
            || journalled.is_empty()
            || !matches!(options.reuse, Reuse::All)
        {
            return;
        }
        let hit = |&id: &TaskId| {
            let key = run
                .key(id)
                .ok()
                .filter(|key| !run.interrupted() && journalled.contains(key))?;
            Some((id, run.lookup(id, &key, index)?))
        };
        let hits = batch::map(ready, options.jobs, hit);
        self.hits.reserve(hits.len());
        self.hits.extend(hits.into_iter().flatten());
    }

    fn key(&mut self, id: TaskId) -> Result<Digest, TaskError> {
        if let Some(record) = self.hits.get(&id) {
            return Ok(record.task_key());
        }
        let key = self.run.key(id)?;
        if self.journalled.insert(key) {
            self.journal.add(&key);
        }
        Ok(key)
    }

    fn lookup(&mut self, id: TaskId, key: Digest) -> Lookup {
        match self
            .hits
            .remove(&id)
            .or_else(|| self.run.lookup(id, &key, self.index))
        {
            Some(record) => Lookup::Hit(record.into()),
            None if share::can_fetch(self.run, id) => {
                self.lookups.submit((id, key));
                Lookup::Fetching
            }
            None => Lookup::Miss,
        }
    }

    fn fallback(&mut self, id: TaskId) -> Option<Record> {
        self.fallbacks.take(self.run, id)
    }

    fn withheld_input(&self, id: TaskId) -> Option<Skip> {
        let (run, task) = (self.run, self.run.plan.task(id));
        // A selection does without what is absent, unless the stage stacks it or selects among it.
        let selects = task.config.selects();
        let gathers = task.gathers.iter().map(|(_, gathering)| gathering);
        let gathers = gathers.filter(|gathering| selects || gathering.axes.is_some());
        let gathered = gathers.flat_map(|gathering| gathering.outputs());
        let mut required = task.inputs.iter().map(|input| input.1).chain(gathered);
        (required.any(|source| run.is_withheld(source)))
            .then(|| Skip::Absent(super::run::WITHHELD.into()))
    }

    fn start(&mut self, id: TaskId, key: Digest) {
        match &mut self.workers {
            Workers::Local(pool) => pool.submit(id),
            Workers::Slurm(driver) => drop(driver.send((id, key))),
        }
    }

    fn wait(&mut self) -> (TaskId, TaskResult) {
        const STOPPING: &str =
            "waiting for running tasks to stop; Ctrl-C again ends at once, and is safe";
        loop {
            match self.results.recv_timeout(Duration::from_millis(500)) {
                Ok(result) => return result,
                Err(_) if self.cancelled() => self.run.warn(STOPPING.into()),
                Err(_) => self.journal.heartbeat(),
            }
        }
    }

    fn classify(&mut self, id: TaskId, error: TaskError) -> Outcome {
        let may_skip = self.fallbacks.may_skip.contains(&id);
        match error {
            TaskError::Missing {
                name,
                optional,
                error,
            } if optional || may_skip => {
                let task = self.run.plan.name(id);
                self.run.emit(Event::Notice(format!(
                    "skipping {task} and what needs it: {error}"
                )));
                if !may_skip && self.run.options.archive.is_none() {
                    self.run
                        .lack_optional
                        .write()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(id);
                }
                Outcome::Skipped(Skip::absent(&name))
            }
            other => Outcome::Failed(Box::new(other.error())),
        }
    }

    fn check_columns(&mut self) -> Vec<(TaskId, StageError)> {
        let unfinished = |id: &TaskId| self.needed[*id] && self.outcome(*id).is_none();
        columns::check(self.run, (0..self.needed.len()).filter(unfinished))
    }

    fn finish(&mut self, id: TaskId, outcome: Outcome) {
        let run = self.run;
        let outcome = run.set_outcome(id, outcome);
        run.emit(Event::Finished(id, outcome));
        let task = || run.plan.name(id);
        // An error's text is left out, since it may quote what a program printed.
        match (outcome.status(), outcome.record()) {
            (Status::Ran, Some(record)) => {
                tracing::info!(target: "effortlab::task", task = %task(), key = ?record.key, seconds = record.seconds, "computed")
            }
            (Status::Failed, _) => {
                tracing::info!(target: "effortlab::task", task = %task(), "failed")
            }
            (status, _) => {
                tracing::debug!(target: "effortlab::task", task = %task(), "{}", status.word())
            }
        }
        if outcome.record().is_some() && run.options.remote.as_ref().is_some_and(|r| r.writable) {
            self.uploads.submit(id);
        }
        for before in run.plan.dependencies(id) {
            self.consumers[before] -= 1;
            if let Some(record) = run.record(before).filter(|_| self.consumers[before] == 0) {
                run.memory.release(&record.outputs);
            }
        }
    }
}
