//! Sharing results through a remote cache: lookups, uploads, and the privacy rules.
//!
//! A private task is neither looked up nor uploaded. So that a teammate without the private data can still
//! find a shared result below it, that result is also filed under its *recipe*: the hash of all the settings
//! and pinned files that lead to it, which needs no digest of anything private.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;

use serde::Serialize;

use super::key::{InputDigest, PartialKeyInputs};
use super::{Event, Outcome, Plan, Run, Status, TaskId, pool::WorkerPool};
use crate::store::Record;
use crate::store::remote::{Remote, RemoteError, RemoteStatus};
use crate::table::Digest;

/// Concurrent requests to a remote, in each direction.
pub(super) const MAX_TRANSFERS: usize = 8;

/// Shared results to use for tasks whose private input data is not on this machine.
#[derive(Default)]
pub(super) struct Fallbacks {
    pub records: HashMap<TaskId, Record>,
    /// The tasks that read that data. They are skipped instead of failing.
    pub may_skip: HashSet<TaskId>,
}

fn active_remote(run: &Run) -> Option<&Remote> {
    let remote = run.options.remote.as_deref();
    remote.filter(|remote| remote.failure().is_none())
}

/// Each task's recipe, where its files can be identified.
fn recipes(run: &Run) -> Vec<Option<Digest>> {
    let mut recipes: Vec<Option<Digest>> = Vec::with_capacity(run.plan.len());
    for id in 0..run.plan.len() {
        let known = |source: super::OutputRef| match recipes[source.task] {
            Some(recipe) => InputDigest::Digest(Digest::of_fields([
                recipe.as_bytes(),
                run.plan.output(source).name.as_bytes(),
            ])),
            None => InputDigest::Pending,
        };
        let inputs = PartialKeyInputs::of(&run.plan, id, &run.sources, known).ok();
        recipes.push(inputs.and_then(|inputs| Some(inputs.complete().ok()?.key())));
    }
    recipes
}

fn follows_private(plan: &Plan, id: TaskId) -> bool {
    plan.task(id).shared && plan.dependencies(id).any(|d| !plan.task(d).shared)
}

/// Syncs evictions, which must precede any lookup, and finds the fallbacks.
pub(super) fn prepare(run: &Run, needed: &[bool]) -> Fallbacks {
    let (plan, mut fallbacks) = (&run.plan, Fallbacks::default());
    let Some(remote) = active_remote(run) else {
        return fallbacks;
    };
    if let Err(error) = remote.sync_evictions(&run.options.store) {
        remote.disable(error);
    }
    let lacks_file = |id: &TaskId| {
        let task = plan.task(*id);
        let mut files = task.config.sources.iter();
        needed[*id] && !task.shared && files.any(|file| file.is_unobtainable(&run.options))
    };
    let mut blocked: HashSet<TaskId> = (0..plan.len()).filter(lacks_file).collect();
    let lacking = blocked.clone();
    if lacking.is_empty() {
        return fallbacks;
    }
    for (id, recipe) in recipes(run).into_iter().enumerate() {
        if needed[id] && plan.dependencies(id).any(|d| blocked.contains(&d)) {
            let key = recipe
                .filter(|_| follows_private(plan, id))
                .and_then(|recipe| remote.recipe(&recipe).ok()?);
            match key.and_then(|key| lookup(run, id, &key)) {
                Some(record) => drop(fallbacks.records.insert(id, record)),
                None => drop(blocked.insert(id)),
            }
        }
    }
    let covered = plan.needed_for(&fallbacks.records.keys().copied().collect::<Vec<_>>());
    // If any shared result below it is unavailable, the missing file is still an error.
    let uncovered = blocked.into_iter().filter(|id| follows_private(plan, *id));
    let wanted = plan.needed_for(&uncovered.collect::<Vec<_>>());
    let is_covered = |id: &TaskId| covered[*id] && !wanted[*id];
    fallbacks.may_skip = lacking.into_iter().filter(is_covered).collect();
    fallbacks
}

pub(super) fn can_fetch(run: &Run, id: TaskId) -> bool {
    run.plan.task(id).shared && active_remote(run).is_some()
}

/// A record from the remote, kept in the store. Its objects are fetched only when something reads them.
pub(super) fn lookup(run: &Run, id: TaskId, key: &Digest) -> Option<Record> {
    let remote = active_remote(run).filter(|_| !run.interrupted())?;
    let _span =
        tracing::debug_span!(target: "effortlab::transfer", "look up", name = %run.plan.name(id))
            .entered();
    let encoded = remote
        .lookup(key, &run.options.store)
        .unwrap_or_else(|error| {
            if matches!(error, RemoteError::Damaged(_)) {
                run.warn(format!("{}: {error}", remote.name));
            }
            None
        })?;
    let (given, declared) = (&encoded.record.outputs, &run.plan.task(id).config.outputs);
    let is_given = |name: &str| given.iter().any(|stored| stored.name == name);
    if given.len() != declared.len() || !declared.iter().all(|output| is_given(&output.name)) {
        let (remote, task) = (&remote.name, run.plan.name(id));
        run.warn(format!(
            "{remote}: its record of {task} names the wrong outputs"
        ));
        return None;
    }
    run.options.store.put_record(&encoded).ok()?;
    Some(encoded.record)
}

/// What a push or a pull moved, or would move.
#[derive(Debug, Default, Serialize)]
pub struct Transfer {
    pub moved: Vec<Moved>,
    /// Results that were on both sides already.
    pub present: usize,
    /// Stages that were not transferred because they are private.
    pub private: BTreeSet<String>,
    /// Those of them that are private in their own right, rather than through an input.
    pub private_origins: BTreeSet<String>,
    /// The outputs other than metrics that moved although their stage has a private input.
    #[serde(skip)]
    exposed: BTreeSet<String>,
    /// Tasks with no result to move.
    pub missing: usize,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moved {
    pub task: String,
    pub outputs: Vec<String>,
    pub bytes: u64,
}

impl Transfer {
    /// Adds the transfer of a control's own tasks.
    pub fn add_control(&mut self, name: &str, other: Self) {
        self.moved
            .extend(other.moved.into_iter().map(|moved| Moved {
                task: format!("{} (control {name})", moved.task),
                ..moved
            }));
        self.present += other.present;
        self.missing += other.missing;
        self.private.extend(other.private);
        self.private_origins.extend(other.private_origins);
        self.exposed.extend(other.exposed);
        self.problems.extend(other.problems);
    }

    fn add_private(&mut self, plan: &Plan, id: TaskId) {
        let (task, name) = (plan.task(id), &plan.entry(id).name);
        self.private.insert(name.clone());
        if task.config.common.share.is_some()
            || plan.dependencies(id).all(|before| plan.task(before).shared)
        {
            self.private_origins.insert(name.clone());
        }
    }

    fn add(&mut self, plan: &Plan, id: TaskId, record: &Record) {
        if plan
            .dependencies(id)
            .any(|before| !plan.task(before).shared)
        {
            let stage = &plan.entry(id).name;
            let outputs = record
                .outputs
                .iter()
                .filter(|output| output.name != "metrics");
            self.exposed
                .extend(outputs.map(|output| format!("{stage}.{}", output.name)));
        }
        self.moved.push(Moved {
            task: plan.name(id),
            outputs: record.outputs.iter().map(|s| s.name.clone()).collect(),
            bytes: record.outputs.iter().map(|s| s.bytes).sum(),
        });
    }

    /// Names the private stages, if any, and says how to share them.
    pub fn private_notice(&self) -> Option<String> {
        let list =
            |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        let exposed = match self.exposed.is_empty() {
            true => String::new(),
            false => format!(
                ". These are shared, and may repeat private rows or models: {}",
                list(&self.exposed)
            ),
        };
        (!self.private.is_empty()).then(|| {
            format!(
                "held back as private: {}. To share a stage and what follows from it, give it `share: true`; \
                 the privacy starts at: {}{exposed}",
                list(&self.private),
                list(&self.private_origins)
            )
        })
    }
}

/// Uploads finished tasks, from several threads.
pub(super) struct Uploader<'a> {
    run: &'a Run,
    dry_run: bool,
    recipes: OnceLock<Vec<Option<Digest>>>,
    transfer: Mutex<Transfer>,
}

impl<'a> Uploader<'a> {
    pub fn new(run: &'a Run, dry_run: bool) -> Self {
        Self {
            run,
            dry_run,
            recipes: OnceLock::new(),
            transfer: Mutex::default(),
        }
    }

    pub fn push(&self, id: TaskId) {
        let (run, plan) = (self.run, &self.run.plan);
        let transfer = || self.transfer.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(record) = run.record(id) else {
            return transfer().missing += 1;
        };
        if !plan.task(id).shared {
            return transfer().add_private(plan, id);
        }
        let Some(remote) = active_remote(run).filter(|_| !run.interrupted()) else {
            // With no remote to compare with, a dry run lists all that may be shared.
            if run.options.remote.is_none() {
                transfer().add(plan, id, record);
            }
            return;
        };
        match self.send(id, record, remote) {
            Ok(RemoteStatus::Absent) => transfer().add(plan, id, record),
            Ok(RemoteStatus::Present) => transfer().present += 1,
            Ok(RemoteStatus::Conflict { producer }) => transfer().problems.push(format!(
                "{} was not pushed: the remote has another result for it, by {producer}; \
                 `effortlab cache verify FILE --recompute all` shows which is wrong",
                plan.name(id)
            )),
            Err(_) if remote.failure().is_some() => {}
            Err(error) => transfer()
                .problems
                .push(format!("{} was not pushed: {error}", plan.name(id))),
        }
    }

    fn send(
        &self,
        id: TaskId,
        record: &Record,
        remote: &Remote,
    ) -> Result<RemoteStatus, RemoteError> {
        let (run, store) = (self.run, &self.run.options.store);
        let _span =
            tracing::info_span!(target: "effortlab::transfer", "push", name = %run.plan.name(id))
                .entered();
        let status = match run.outcome(id).map(Outcome::status) {
            Some(Status::Fetched) => return Ok(RemoteStatus::Present),
            _ => remote.compare(record, store)?,
        };
        if status == RemoteStatus::Absent && !self.dry_run {
            let gone = || RemoteError::Local("its record has left the cache".into());
            remote.push(&store.record(&record.key).ok_or_else(gone)?, store)?;
        }
        let has_result = |before| run.record(before).is_some();
        if !self.dry_run
            && run.plan.dependencies(id).all(has_result)
            && follows_private(&run.plan, id)
            && !matches!(status, RemoteStatus::Conflict { .. })
            && let Some(recipe) = self.recipes.get_or_init(|| recipes(run))[id]
        {
            remote.put_recipe(&recipe, &record.key)?;
        }
        Ok(status)
    }

    fn finish(self) -> Transfer {
        let transfer = self.transfer.into_inner();
        let mut transfer = transfer.unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer.problems.sort();
        transfer
    }

    /// Reports what was uploaded, what stayed private, and any failure of the remote.
    pub fn report(self) {
        let (run, transfer) = (self.run, self.finish());
        let Some(remote) = &run.options.remote else {
            return;
        };
        let (name, count) = (&remote.name, transfer.moved.len());
        run.warn_of_lost_remote();
        let pushed = (count > 0).then(|| format!("pushed {count} results to {name}"));
        for notice in pushed.into_iter().chain(transfer.private_notice()) {
            run.emit(Event::Notice(notice));
        }
        transfer.problems.into_iter().for_each(|p| run.warn(p));
    }
}

impl Run {
    fn transfer_each(&self, tasks: &[TaskId], transfer: impl Fn(TaskId) + Send + Sync) {
        thread::scope(|scope| {
            let mut pool = WorkerPool::new(scope, MAX_TRANSFERS, transfer);
            tasks.iter().for_each(|&id| pool.submit(id));
        });
    }

    /// Uploads the shared results of these tasks of a [`Run::from_cache`].
    pub fn push(&self, tasks: &[TaskId], dry_run: bool) -> Transfer {
        let uploader = Uploader::new(self, dry_run);
        self.transfer_each(tasks, |id| uploader.push(id));
        uploader.finish()
    }

    /// Downloads the objects of those of these tasks that [`Run::from_cache`] found on the remote.
    pub fn pull(&self, tasks: &[TaskId]) -> Transfer {
        let transfer = Mutex::new(Transfer::default());
        let store = &self.options.store;
        self.transfer_each(tasks, |id| {
            let fetch = |(record, remote): (&Arc<Record>, &Remote)| {
                let lacking = record.outputs.iter().filter(|stored| !store.has(stored));
                lacking.map(|stored| remote.fetch(stored, store)).collect()
            };
            let record = self.record(id);
            let found: Option<Result<Vec<bool>, _>> = record.zip(active_remote(self)).map(fetch);
            let is_cached = self.outcome(id).map(Outcome::status) == Some(Status::Cached);
            let mut transfer = transfer.lock().unwrap_or_else(PoisonError::into_inner);
            match record.zip(found) {
                _ if is_cached => transfer.present += 1,
                Some((record, Ok(found))) if !found.contains(&false) => {
                    transfer.add(&self.plan, id, record)
                }
                Some((_, Err(error))) => transfer
                    .problems
                    .push(format!("{} was not pulled: {error}", self.plan.name(id))),
                _ if !self.plan.task(id).shared => transfer.add_private(&self.plan, id),
                _ => transfer.missing += 1,
            }
        });
        self.update_manifest(&self.previous());
        let mut transfer = transfer
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer
    }
}
