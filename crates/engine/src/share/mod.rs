//! Sharing results through a remote cache. A private task is neither looked up nor uploaded.

mod export;
mod fallbacks;
mod recipes;
mod transfer;
mod upload;

use std::sync::{Mutex, PoisonError};
use std::thread;

pub(super) use fallbacks::Fallbacks;
pub use transfer::Transfer;
pub(super) use upload::Uploader;

use super::{Outcome, Run, Status, TaskId, pool::WorkerPool};
use effortlab_store::remote::{Remote, RemoteError};
use effortlab_store::{EncodedRecord, Record, Release, StoredOutput};
use effortlab_table::Digest;

/// Concurrent requests to a remote. Each may hold a socket and a file, of which macOS allows a process 256.
pub(super) const MAX_TRANSFERS: usize = 96;

fn active_remote(run: &Run) -> Option<&Remote> {
    let remote = run.options.remote.as_deref();
    remote.filter(|remote| remote.failure().is_none())
}

/// Syncs evictions, which must precede any lookup, and finds the fallbacks.
pub(super) fn prepare(run: &Run, needed: &[bool]) -> Fallbacks {
    if let Some(remote) = active_remote(run)
        && let Err(error) = remote.sync_evictions(&run.options.store)
    {
        remote.disable(error);
    }
    Fallbacks::find(run, needed)
}

pub(super) fn can_fetch(run: &Run, id: TaskId) -> bool {
    run.plan.shares_any(id) && active_remote(run).is_some()
}

/// A task's result on the remote: the record under its key, or else a variant whose dependencies hold.
pub(super) fn find(run: &Run, id: TaskId, task_key: &Digest) -> Option<Record> {
    let usable =
        |key: &Digest| lookup(run, id, key).filter(|record| record.task_key() == *task_key);
    usable(task_key).or_else(|| {
        let remote = active_remote(run).filter(|_| run.plan.task(id).may_run_program)?;
        remote.variants(task_key).ok()?.iter().find_map(usable)
    })
}

/// A record from the remote, kept in the store. Its objects are fetched only when something reads them.
fn lookup(run: &Run, id: TaskId, key: &Digest) -> Option<Record> {
    let remote = active_remote(run).filter(|_| !run.interrupted())?;
    let _span =
        tracing::debug_span!(target: "effortlab::transfer", "look up", name = %run.plan.name(id))
            .entered();
    let fits = |encoded: &EncodedRecord| {
        let (given, declared) = (&encoded.record.outputs, &run.plan.task(id).config.outputs);
        let is_given = |name: &str| given.iter().any(|stored| stored.name == name);
        // A kind may have had other outputs in the release that wrote an archive.
        let fits = run.options.archive.is_some()
            || given.len() == declared.len()
                && declared.iter().all(|output| is_given(&output.name));
        if !fits {
            let (remote, task) = (&remote.name, run.plan.name(id));
            run.warn(format!(
                "{remote}: its record of {task} names the wrong outputs"
            ));
        }
        fits
    };
    let found = remote
        .lookup(key, &run.options.store, fits)
        .inspect_err(|error| {
            if matches!(error, RemoteError::Damaged(_)) {
                run.warn(format!("{}: {error}", remote.name));
            }
        });
    Some(found.ok()??.record).filter(|record| run.admits(id, record))
}

impl Run {
    /// A finished task's outputs that may leave this machine.
    fn shared_outputs(&self, id: TaskId) -> impl Iterator<Item = &StoredOutput> {
        let shared = self
            .plan
            .outputs(id)
            .filter(|source| self.plan.is_shared(*source));
        shared.filter_map(|source| self.stored(source))
    }

    /// What of a finished task may leave this machine.
    fn release(&self, id: TaskId) -> Release {
        let outputs = self.shared_outputs(id).map(|stored| stored.name.clone());
        Release {
            outputs: outputs.collect(),
            has_messages: self.plan.shares_messages(id) && !self.has_found_files(id),
            producer: None,
        }
    }

    /// Warns of results that were refused, and of a remote that failed or gave nothing.
    pub fn warn_of_caches(&self) {
        self.require_readable_remote();
        self.warn_of_lost_remote();
        self.warn_of_untrusted();
    }

    fn require_readable_remote(&self) {
        if let Some(remote) = &self.options.remote {
            remote.require_readable();
        }
    }

    fn warn_of_untrusted(&self) {
        if let Some(warning) = self.options.store.take_trust_warning() {
            self.warn(warning.into());
        }
    }

    /// The size of a task's shared outputs as they travel.
    fn shared_bytes(&self, id: TaskId) -> u64 {
        let size = |stored: &StoredOutput| {
            let plain = self.options.store.without_links(stored).ok().flatten();
            plain.map_or(stored.bytes, |file| file.len() as u64)
        };
        self.shared_outputs(id).map(size).sum()
    }

    fn transfer_each(&self, tasks: &[TaskId], transfer: impl Fn(TaskId) + Send + Sync) {
        thread::scope(|scope| {
            let mut pool = WorkerPool::new(scope, MAX_TRANSFERS, transfer);
            tasks.iter().for_each(|&id| pool.submit(id));
        });
        self.warn_of_untrusted();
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
            let fetch = |remote: &Remote| {
                let lacking = self.shared_outputs(id).filter(|stored| !store.has(stored));
                lacking.map(|stored| remote.fetch(stored, store)).collect()
            };
            let found: Option<Result<Vec<bool>, _>> =
                self.record(id).and(active_remote(self)).map(fetch);
            let is_cached = self.outcome(id).map(Outcome::status) == Some(Status::Cached);
            let mut transfer = transfer.lock().unwrap_or_else(PoisonError::into_inner);
            match found {
                _ if is_cached => transfer.present += 1,
                Some(Ok(found)) if !found.contains(&false) => {
                    transfer.add(self, id, self.shared_bytes(id))
                }
                Some(Err(error)) => transfer
                    .problems
                    .push(format!("{} was not pulled: {error}", self.plan.name(id))),
                _ if !self.plan.shares_any(id) => transfer.add_private(&self.plan, id),
                _ => transfer.missing += 1,
            }
        });
        self.require_readable_remote();
        self.update_manifest(&self.previous());
        let mut transfer = transfer
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer
    }
}
