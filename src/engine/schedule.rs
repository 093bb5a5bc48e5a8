//! The coordinator: one thread, outside the pool, that takes each task from ready to finished.
//!
//! A task is *ready* once all before it have finished. It then gets its key, and is looked up here, then on
//! the remote. On a miss it *waits* to be admitted, deepest first, so that a sweep finishes chains rather than
//! starts them and few artifacts are alive at once. No pool thread ever waits for another task.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use super::{
    Event, KeyInputs, Outcome, Reuse, Run, Skip, Status, TaskId, columns,
    outcome::Mismatch,
    pool::WorkerPool,
    share::{self, Fallbacks, Uploader},
    slurm,
    sources::TaskError,
};
use crate::{
    store::{Journal, Manifest, Record},
    table::Digest,
};

/// Requests to a remote that are under way at once, in each direction.
pub(super) const MAX_TRANSFERS: usize = 8;

/// A task that has its key.
pub(super) struct Ticket {
    pub id: TaskId,
    pub key_inputs: KeyInputs,
}

pub(super) enum Message {
    Looked(Ticket, Option<Record>),
    Computed(Ticket, Result<Record, TaskError>),
}

enum Executor<'scope, 'env> {
    Local(WorkerPool<'scope, 'env, Ticket>),
    Slurm(mpsc::Sender<Ticket>),
}

struct Coordinator<'scope, 'env> {
    run: &'env Run,
    needed: &'env [bool],
    journal: Journal,
    /// The keys that the journal began with.
    journalled: HashSet<Digest>,
    fallbacks: Fallbacks,
    /// For each task, those before it that have not finished, and those after it.
    blockers: Vec<u32>,
    consumers: Vec<u32>,
    ready: VecDeque<TaskId>,
    /// Data tasks first, then the deepest, then in the order of the plan.
    waiting: BTreeMap<(bool, Reverse<usize>, TaskId), Ticket>,
    early_unfinished: usize,
    /// Tasks with the key of one that is under way.
    twins: HashMap<Digest, Vec<TaskId>>,
    computed: HashMap<Digest, Arc<Record>>,
    /// For a task being recomputed, the result that it should give.
    expected: HashMap<TaskId, Record>,
    executor: Executor<'scope, 'env>,
    lookups: WorkerPool<'scope, 'env, Ticket>,
    pushes: WorkerPool<'scope, 'env, TaskId>,
    computing: usize,
    /// How many of those mostly wait, as for a program.
    off_pool: usize,
    looking: usize,
    failed: bool,
}

/// The most tasks that are under way on this machine.
fn with_spare(jobs: usize) -> usize {
    jobs + jobs / 2
}

/// Gives every needed task an outcome. The journal must outlive the writing of the manifest.
pub(super) fn drive(run: &Run, needed: &[bool], previous: &Manifest) -> Journal {
    let (plan, options) = (&run.plan, &run.options);
    let journal = options.store.journal(previous);
    let ids = || (0..plan.len()).filter(|id| needed[*id]);
    run.emit(Event::RunStarted {
        tasks: ids().count(),
    });
    let fallbacks = share::prepare(run, needed);
    let uploader = Uploader::new(run, false);
    let (post, inbox) = mpsc::channel();
    let journal = thread::scope(|scope| {
        let (post, uploader) = (&post, &uploader);
        let executor = match &options.slurm {
            Some(settings) => Executor::Slurm(slurm::start(scope, run, settings, post.clone())),
            None => Executor::Local(WorkerPool::new(
                scope,
                with_spare(options.jobs),
                move |ticket: Ticket| {
                    run.emit(Event::Started(ticket.id));
                    let result = run.compute(ticket.id, ticket.key_inputs.clone());
                    drop(post.send(Message::Computed(ticket, result)));
                },
            )),
        };
        let look = move |ticket: Ticket| {
            let found = share::lookup(run, ticket.id, &ticket.key_inputs.key());
            drop(post.send(Message::Looked(ticket, found)));
        };
        let blockers: Vec<u32> = (0..plan.len())
            .map(|id| plan.dependencies(id).count() as u32)
            .collect();
        let mut coordinator = Coordinator {
            run,
            needed,
            journal,
            journalled: previous.tasks().map(|(_, key)| key).collect(),
            fallbacks,
            ready: ids().filter(|id| blockers[*id] == 0).collect(),
            blockers,
            consumers: (0..plan.len())
                .map(|id| plan.dependants(id).filter(|next| needed[*next]).count() as u32)
                .collect(),
            waiting: BTreeMap::new(),
            early_unfinished: ids().filter(|id| plan.task(*id).early).count(),
            twins: HashMap::new(),
            computed: HashMap::new(),
            expected: HashMap::new(),
            executor,
            lookups: WorkerPool::new(scope, MAX_TRANSFERS, look),
            pushes: WorkerPool::new(scope, MAX_TRANSFERS, move |id| uploader.push(id)),
            computing: 0,
            off_pool: 0,
            looking: 0,
            failed: false,
        };
        coordinator.work(&inbox);
        coordinator.journal
    });
    for id in ids().filter(|id| run.outcome(*id).is_none()) {
        run.emit(Event::Finished(
            id,
            run.set_outcome(id, Outcome::Skipped(Skip::Stopped)),
        ));
    }
    share::report(run, uploader);
    run.emit(Event::RunEnded);
    journal
}

impl Coordinator<'_, '_> {
    fn work(&mut self, inbox: &mpsc::Receiver<Message>) {
        loop {
            while let Some(id) = self.ready.pop_front().filter(|_| !self.run.interrupted()) {
                self.consider(id);
            }
            self.admit();
            if self.computing + self.looking == 0 {
                return;
            }
            match inbox.recv_timeout(Duration::from_millis(500)) {
                Ok(Message::Looked(ticket, found)) => {
                    self.looking -= 1;
                    self.looked(ticket, found.map(|record| (Status::Fetched, record)));
                }
                Ok(Message::Computed(ticket, result)) => {
                    self.computing -= 1;
                    self.off_pool -= usize::from(self.run.plan.task(ticket.id).config.waits);
                    self.conclude(ticket, result);
                }
                Err(_) if self.run.interrupted() => self.run.emit(Event::Warning(
                    "waiting for running tasks to stop; Ctrl-C again ends at once, and is safe"
                        .into(),
                )),
                Err(_) => self.journal.heartbeat(),
            }
        }
    }

    /// Settles a ready task at once if it can, or sends it on its way.
    fn consider(&mut self, id: TaskId) {
        let run = self.run;
        if run.outcome(id).is_some() {
            return;
        } else if let Some(skip) = skip_for_inputs(run, id) {
            let fallback = self
                .fallbacks
                .records
                .remove(&id)
                .filter(|_| matches!(skip, Skip::Absent(_)));
            return self.finish(
                id,
                fallback.map_or(Outcome::Skipped(skip), |record| {
                    Outcome::done(Status::Fetched, record)
                }),
            );
        }
        let ticket = match run.try_key_inputs(id) {
            Ok(key_inputs) => Ticket { id, key_inputs },
            Err(why) => {
                let outcome = self.unavailable(id, why);
                return self.finish(id, outcome);
            }
        };
        let key = ticket.key_inputs.key();
        if let Some(record) = self.computed.get(&key) {
            return self.finish(id, Outcome::done(Status::Cached, Arc::clone(record)));
        } else if let Some(twins) = self.twins.get_mut(&key) {
            return twins.push(id);
        } else if !self.journalled.contains(&key) {
            self.journal.add(&key);
        }
        let forced = matches!(&run.options.reuse, Reuse::Force(tasks) if tasks.contains(&id));
        let hit = if forced {
            None
        } else {
            run.options.store.hit(&key)
        };
        if hit.is_none() && !forced && share::can_fetch(run, id) {
            self.twins.insert(key, Vec::new());
            self.looking += 1;
            self.lookups.submit(ticket);
        } else {
            self.looked(ticket, hit.map(|record| (Status::Cached, record)));
        }
    }

    fn recomputes(&self, id: TaskId) -> bool {
        matches!(&self.run.options.reuse, Reuse::Recompute(tasks) if tasks.contains(&id))
    }

    fn looked(&mut self, ticket: Ticket, found: Option<(Status, Record)>) {
        match found {
            Some((status, record)) if !self.recomputes(ticket.id) => {
                self.release_twins(&record.key);
                self.finish(ticket.id, Outcome::done(status, record));
            }
            _ => {
                self.expected
                    .extend(found.map(|(_, record)| (ticket.id, record)));
                self.twins.entry(ticket.key_inputs.key()).or_default();
                self.wait(ticket);
            }
        }
    }

    fn release_twins(&mut self, key: &Digest) {
        self.ready
            .extend(self.twins.remove(key).unwrap_or_default());
    }

    fn wait(&mut self, ticket: Ticket) {
        let task = self.run.plan.task(ticket.id);
        self.waiting
            .insert((!task.early, Reverse(task.depth), ticket.id), ticket);
    }

    fn admit(&mut self) {
        let options = &self.run.options;
        while !self.run.interrupted() && (options.keep_going || !self.failed) {
            // Training waits until all the data is prepared, so that a wrong column name costs none.
            let Some(next) = self
                .waiting
                .first_entry()
                .filter(|next| !next.key().0 || self.early_unfinished == 0)
            else {
                return;
            };
            let waits = self.run.plan.task(next.get().id).config.waits;
            // The pool has only `jobs` threads, so a few tasks may queue for it. Otherwise a thread
            // between two tasks would take on half of its neighbour's, and hold that one up.
            let room = match options.slurm {
                Some(_) => usize::MAX,
                None if waits || self.off_pool > 0 => options.jobs,
                None => with_spare(options.jobs),
            };
            if self.computing >= room {
                return;
            }
            let ticket = next.remove();
            if self.run.outcome(ticket.id).is_some() {
                self.release_twins(&ticket.key_inputs.key());
                continue;
            }
            self.computing += 1;
            self.off_pool += usize::from(waits);
            match &mut self.executor {
                Executor::Local(pool) => pool.submit(ticket),
                Executor::Slurm(driver) => drop(driver.send(ticket)),
            }
        }
    }

    fn conclude(&mut self, ticket: Ticket, result: Result<Record, TaskError>) {
        let (id, key) = (ticket.id, ticket.key_inputs.key());
        let outcome = match (result, self.expected.remove(&id)) {
            (Ok(record), None) if self.recomputes(id) => {
                self.expected.insert(id, record);
                return self.wait(ticket);
            }
            (Ok(record), earlier) => {
                let mismatch = earlier.and_then(|earlier| {
                    let outputs: Vec<String> = record
                        .differences(&earlier)
                        .into_iter()
                        .map(String::from)
                        .collect();
                    (!outputs.is_empty()).then(|| Box::new(Mismatch { earlier, outputs }))
                });
                let record = Arc::new(record);
                self.computed.insert(key, Arc::clone(&record));
                Outcome::Done {
                    status: Status::Ran,
                    record,
                    mismatch,
                }
            }
            (Err(why), _) => self.unavailable(id, why),
        };
        self.release_twins(&key);
        self.finish(id, outcome);
    }

    fn unavailable(&self, id: TaskId, why: TaskError) -> Outcome {
        match why {
            _ if self.run.interrupted() => Outcome::Skipped(Skip::Stopped),
            TaskError::Missing {
                name,
                optional,
                error,
            } if optional || self.fallbacks.may_skip.contains(&id) => {
                self.run.emit(Event::Warning(format!(
                    "skipping {} and what needs it: {error}",
                    self.run.plan.name(id)
                )));
                Outcome::Skipped(Skip::absent(&name))
            }
            TaskError::Stopped => Outcome::Skipped(Skip::Stopped),
            other => Outcome::Failed(Box::new(other.error())),
        }
    }

    fn finish(&mut self, id: TaskId, outcome: Outcome) {
        let (run, plan) = (self.run, &self.run.plan);
        let outcome = run.set_outcome(id, outcome);
        run.emit(Event::Finished(id, outcome));
        self.failed |= outcome.status() == Status::Failed;
        if outcome.record().is_some()
            && run
                .options
                .remote
                .as_ref()
                .is_some_and(|remote| remote.writable)
        {
            self.pushes.submit(id);
        }
        let first_new = self.ready.len();
        for next in plan.dependants(id).filter(|next| self.needed[*next]) {
            self.blockers[next] -= 1;
            self.ready
                .extend((self.blockers[next] == 0).then_some(next));
        }
        if self.ready.len() > first_new + 1 {
            // The graph lists the latest dependant first.
            self.ready.make_contiguous()[first_new..].reverse();
        }
        for before in plan.dependencies(id) {
            self.consumers[before] -= 1;
            if let Some(record) = run.record(before).filter(|_| self.consumers[before] == 0) {
                record
                    .outputs
                    .iter()
                    .for_each(|stored| run.memory.release(&stored.digest));
            }
        }
        if plan.task(id).early {
            self.early_unfinished -= 1;
            if self.early_unfinished == 0 {
                let unsettled =
                    (0..plan.len()).filter(|id| self.needed[*id] && run.outcome(*id).is_none());
                for (id, error) in columns::check(run, unsettled) {
                    self.finish(id, Outcome::Failed(Box::new(error)));
                }
            }
        }
    }
}

/// Why a task cannot run, going by the outcomes before it. A gather does without what is absent, unless it chooses among its parts.
pub(super) fn skip_for_inputs(run: &Run, id: TaskId) -> Option<Skip> {
    let task = run.plan.task(id);
    let chooses = task
        .config
        .kind
        .ports
        .iter()
        .any(|port| port.collapse.is_some());
    let mut absence = None;
    for before in run.plan.dependencies(id) {
        match run.outcome(before) {
            Some(Outcome::Failed(_)) => return Some(Skip::Blocked),
            Some(Outcome::Skipped(Skip::Absent(_)))
                if !chooses && !task.inputs.iter().any(|(_, s)| s.task == before) => {}
            Some(Outcome::Skipped(skip @ Skip::Absent(_))) => absence = Some(skip),
            Some(Outcome::Skipped(skip)) => return Some(skip.clone()),
            _ => {}
        }
    }
    absence.cloned()
}
