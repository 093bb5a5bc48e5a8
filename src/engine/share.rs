//! A run's dealings with a remote: what it asks for, and what may leave the machine.
//!
//! A private task is neither looked up nor uploaded. So that a teammate without the private data can still
//! find a shared result below it, that result is also filed under its *recipe*: the hash of all the settings
//! and pinned files that lead to it, which needs no digest of anything private.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Mutex, OnceLock, PoisonError},
    thread,
};

use serde::Serialize;

use super::{
    Event, Ingredients, Outcome, Plan, Run, Status, TaskId, crew::Crew, key::Known,
    schedule::TRANSFERS,
};
use crate::{
    store::{
        Record,
        remote::{Remote, RemoteError, Standing},
    },
    table::Digest,
};

/// Shared results that stand in for tasks whose private data is not on this machine.
#[derive(Default)]
pub(super) struct StandIns {
    pub records: HashMap<TaskId, Record>,
    /// The tasks that read that data, whose failure to find it is then no error.
    pub excused: HashSet<TaskId>,
}

fn usable(run: &Run) -> Option<&Remote> {
    run.options
        .remote
        .as_deref()
        .filter(|remote| remote.failure().is_none())
}

/// Each task's recipe, where its files can be identified.
fn recipes(run: &Run) -> Vec<Option<Digest>> {
    let mut recipes: Vec<Option<Digest>> = Vec::with_capacity(run.plan.len());
    for id in 0..run.plan.len() {
        let known = |source: super::OutputRef| match recipes[source.task] {
            Some(recipe) => Known::Digest(Digest::of_fields([
                recipe.as_bytes(),
                run.plan.output(source).name.as_bytes(),
            ])),
            None => Known::NotYet,
        };
        let ingredients = Ingredients::of(&run.plan, id, &run.sources, known)
            .ok()
            .filter(Ingredients::is_complete);
        recipes.push(ingredients.map(|ingredients| ingredients.key()));
    }
    recipes
}

fn follows_private(plan: &Plan, id: TaskId) -> bool {
    plan.task(id).shared
        && plan
            .dependencies(id)
            .any(|before| !plan.task(before).shared)
}

/// Learns the remote's evictions, which must come before any lookup, and finds the stand-ins.
pub(super) fn begin(run: &Run, needed: &[bool]) -> StandIns {
    let (plan, mut stand_ins) = (&run.plan, StandIns::default());
    let Some(remote) = usable(run) else {
        return stand_ins;
    };
    if let Err(error) = remote.exchange_evictions(&run.options.store) {
        remote.give_up(error);
    }
    let withheld = |id: &TaskId| {
        let task = plan.task(*id);
        needed[*id]
            && !task.shared
            && task
                .config
                .sources
                .iter()
                .any(|file| file.is_out_of_reach(&run.options))
    };
    let mut cut_off: HashSet<TaskId> = (0..plan.len()).filter(withheld).collect();
    let lacking = cut_off.clone();
    if lacking.is_empty() {
        return stand_ins;
    }
    for (id, recipe) in recipes(run)
        .into_iter()
        .enumerate()
        .filter(|(id, _)| needed[*id])
    {
        if plan
            .dependencies(id)
            .any(|before| cut_off.contains(&before))
        {
            let key = recipe
                .filter(|_| follows_private(plan, id))
                .and_then(|recipe| remote.recipe(&recipe).ok()?);
            match key.and_then(|key| lookup(run, id, &key)) {
                Some(record) => drop(stand_ins.records.insert(id, record)),
                None => drop(cut_off.insert(id)),
            }
        }
    }
    let served = plan.needed_for(&stand_ins.records.keys().copied().collect::<Vec<_>>());
    // One shared result that is not to be had makes the missing file an error again.
    let unserved = cut_off.into_iter().filter(|id| follows_private(plan, *id));
    let wanted = plan.needed_for(&unserved.collect::<Vec<_>>());
    let is_excused = |id: &TaskId| served[*id] && !wanted[*id];
    stand_ins.excused = lacking.into_iter().filter(is_excused).collect();
    stand_ins
}

pub(super) fn may_have(run: &Run, id: TaskId) -> bool {
    run.plan.task(id).shared && usable(run).is_some()
}

/// A record from the remote, kept in the store. Its objects are fetched only when something reads them.
pub(super) fn lookup(run: &Run, id: TaskId, key: &Digest) -> Option<Record> {
    let remote = usable(run).filter(|_| !run.interrupted())?;
    let sealed = remote
        .lookup(key, &run.options.store)
        .unwrap_or_else(|error| {
            if matches!(error, RemoteError::Damaged(_)) {
                run.tell(Event::Warning(format!("{}: {error}", remote.name)));
            }
            None
        })?;
    let (given, declared) = (&sealed.record.outputs, &run.plan.task(id).config.outputs);
    let is_given = |name: &str| given.iter().any(|stored| stored.name == name);
    if given.len() != declared.len() || !declared.iter().all(|output| is_given(&output.name)) {
        run.tell(Event::Warning(format!(
            "{}: its record of {} names the wrong outputs",
            remote.name,
            run.plan.name(id)
        )));
        return None;
    }
    run.options.store.put_record(&sealed).ok()?;
    Some(sealed.record)
}

/// What a push or a pull moved, or would move.
#[derive(Debug, Default, Serialize)]
pub struct Transfer {
    pub moved: Vec<Moved>,
    /// Results that were on both sides already.
    pub present: usize,
    /// Stages that were held back as private.
    pub private: BTreeSet<String>,
    /// The stages among those where the privacy starts.
    pub private_origins: BTreeSet<String>,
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
    fn hold_back(&mut self, plan: &Plan, id: TaskId) {
        let (task, name) = (plan.task(id), &plan.entry(id).name);
        self.private.insert(name.clone());
        if task.config.common.share.is_some()
            || plan.dependencies(id).all(|before| plan.task(before).shared)
        {
            self.private_origins.insert(name.clone());
        }
    }

    fn add(&mut self, plan: &Plan, id: TaskId, record: &Record) {
        let outputs = record
            .outputs
            .iter()
            .map(|stored| stored.name.clone())
            .collect();
        self.moved.push(Moved {
            task: plan.name(id),
            outputs,
            bytes: record.outputs.iter().map(|s| s.bytes).sum(),
        });
    }

    /// What was held back and how to share it, if anything was.
    pub fn held_back(&self) -> Option<String> {
        let list =
            |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        (!self.private.is_empty()).then(|| {
            format!(
                "held back as private: {}. To share a stage and what follows from it, give it `share: true`; \
                 the privacy starts at: {}",
                list(&self.private),
                list(&self.private_origins)
            )
        })
    }
}

/// Uploads finished tasks, from several threads.
pub(super) struct Pusher<'a> {
    run: &'a Run,
    dry_run: bool,
    recipes: OnceLock<Vec<Option<Digest>>>,
    transfer: Mutex<Transfer>,
}

impl<'a> Pusher<'a> {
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
            return transfer().hold_back(plan, id);
        }
        let Some(remote) = usable(run).filter(|_| !run.interrupted()) else {
            // With no remote to compare with, a dry run lists all that may be shared.
            if run.options.remote.is_none() {
                transfer().add(plan, id, record);
            }
            return;
        };
        match self.send(id, record, remote) {
            Ok(Standing::Absent) => transfer().add(plan, id, record),
            Ok(Standing::Present) => transfer().present += 1,
            Ok(Standing::Conflict { producer }) => transfer().problems.push(format!(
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

    fn send(&self, id: TaskId, record: &Record, remote: &Remote) -> Result<Standing, RemoteError> {
        let (run, store) = (self.run, &self.run.options.store);
        let standing = match run.outcome(id).map(Outcome::status) {
            Some(Status::Fetched) => return Ok(Standing::Present),
            _ => remote.compare(record, store)?,
        };
        if standing == Standing::Absent && !self.dry_run {
            let gone = || RemoteError::Local("its record has left the cache".into());
            remote.push(&store.record(&record.key).ok_or_else(gone)?, store)?;
        }
        let whole = run
            .plan
            .dependencies(id)
            .all(|before| run.record(before).is_some());
        if !self.dry_run
            && whole
            && follows_private(&run.plan, id)
            && !matches!(standing, Standing::Conflict { .. })
            && let Some(recipe) = self.recipes.get_or_init(|| recipes(run))[id]
        {
            remote.put_recipe(&recipe, &record.key)?;
        }
        Ok(standing)
    }

    fn finish(self) -> Transfer {
        let mut transfer = self
            .transfer
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer.problems.sort();
        transfer
    }
}

/// Says what a run pushed and held back, and whether the remote failed it.
pub(super) fn end(run: &Run, pusher: Pusher) {
    let Some(remote) = &run.options.remote else {
        return;
    };
    let transfer = pusher.finish();
    if let Some(failure) = remote.failure() {
        run.tell(Event::Warning(format!(
            "went on without the remote {}: {failure}",
            remote.name
        )));
    }
    if !transfer.moved.is_empty() {
        run.tell(Event::Notice(format!(
            "pushed {} results to {}",
            transfer.moved.len(),
            remote.name
        )));
    }
    transfer
        .held_back()
        .into_iter()
        .for_each(|notice| run.tell(Event::Notice(notice)));
    transfer
        .problems
        .into_iter()
        .for_each(|problem| run.tell(Event::Warning(problem)));
}

impl Run {
    /// Uploads every shared result of a survey.
    pub fn push(&self, dry_run: bool) -> Transfer {
        let pusher = Pusher::new(self, dry_run);
        thread::scope(|scope| {
            let mut crew = Crew::new(scope, TRANSFERS, |id| pusher.push(id));
            (0..self.plan.len()).for_each(|id| crew.give(id));
        });
        pusher.finish()
    }

    /// Downloads the objects of every result that a survey found on the remote.
    pub fn pull(&self) -> Transfer {
        let transfer = Mutex::new(Transfer::default());
        let pull = |id: TaskId| {
            let fetched = self.record(id).zip(usable(self)).map(|(record, remote)| {
                let lacking = record
                    .outputs
                    .iter()
                    .filter(|stored| !self.options.store.has(stored));
                let found: Result<Vec<bool>, _> = lacking
                    .map(|stored| remote.fetch(stored, &self.options.store))
                    .collect();
                (record, found)
            });
            let mut transfer = transfer.lock().unwrap_or_else(PoisonError::into_inner);
            match fetched {
                _ if self
                    .outcome(id)
                    .is_some_and(|o| o.status() == Status::Cached) =>
                {
                    transfer.present += 1
                }
                Some((record, Ok(found))) if !found.contains(&false) => {
                    transfer.add(&self.plan, id, record)
                }
                Some((_, Err(error))) => transfer
                    .problems
                    .push(format!("{} was not pulled: {error}", self.plan.name(id))),
                _ if !self.plan.task(id).shared => transfer.hold_back(&self.plan, id),
                _ => transfer.missing += 1,
            }
        };
        thread::scope(|scope| {
            let mut crew = Crew::new(scope, TRANSFERS, pull);
            (0..self.plan.len()).for_each(|id| crew.give(id));
        });
        self.remember(&self.previous());
        let mut transfer = transfer
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer
    }
}
