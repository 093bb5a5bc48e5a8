//! Uploads a run's shared results.

use std::sync::{Mutex, PoisonError};

use super::recipes::SharedRecipes;
use super::{Transfer, active_remote};
use crate::{Event, Outcome, Run, Status, TaskId};
use effortlab_store::Record;
use effortlab_store::remote::{Remote, RemoteError, RemoteStatus};

/// Uploads finished tasks, from several threads.
pub(crate) struct Uploader<'a> {
    run: &'a Run,
    dry_run: bool,
    recipes: SharedRecipes,
    transfer: Mutex<Transfer>,
}

impl<'a> Uploader<'a> {
    pub fn new(run: &'a Run, dry_run: bool) -> Self {
        Self {
            run,
            dry_run,
            recipes: SharedRecipes::default(),
            transfer: Mutex::default(),
        }
    }

    pub fn push(&self, id: TaskId) {
        let (run, plan) = (self.run, &self.run.plan);
        let transfer = || self.transfer.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(record) = run.record(id) else {
            return transfer().missing += 1;
        };
        if !plan.shares_any(id) {
            return transfer().add_private(plan, id);
        }
        let Some(remote) = active_remote(run).filter(|_| !run.interrupted()) else {
            // With no remote to compare with, a dry run lists all that may be shared.
            if run.options.remote.is_none() {
                let bytes = run.shared_bytes(id);
                transfer().add(run, id, bytes);
            }
            return;
        };
        match self.send(id, record, remote) {
            Ok((RemoteStatus::Absent, bytes)) => transfer().add(run, id, bytes),
            Ok((RemoteStatus::Present, _)) => transfer().present += 1,
            Ok((RemoteStatus::Conflict { producer }, _)) => transfer().problems.push(format!(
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

    /// The remote's state for a result, and how many bytes were missing there.
    fn send(
        &self,
        id: TaskId,
        record: &Record,
        remote: &Remote,
    ) -> Result<(RemoteStatus, u64), RemoteError> {
        let (run, store) = (self.run, &self.run.options.store);
        let _span =
            tracing::info_span!(target: "effortlab::transfer", "push", name = %run.plan.name(id))
                .entered();
        if run.outcome(id).map(Outcome::status) == Some(Status::Fetched) {
            return Ok((RemoteStatus::Present, 0));
        }
        let upload = remote.prepare(&record.key, run.release(id), store)?;
        let status = remote.compare(&upload, store)?;
        let bytes = match (&status, self.dry_run) {
            (RemoteStatus::Absent, true) => run.shared_bytes(id),
            (RemoteStatus::Absent, false) => remote.push(&upload, store)?,
            (RemoteStatus::Present, false) => remote.list_variant(record).map(|()| 0)?,
            _ => 0,
        };
        if !self.dry_run
            && !matches!(status, RemoteStatus::Conflict { .. })
            && let Some((recipe, lead)) = self.recipes.of(run, id)
        {
            let vouch = remote.signing_key.is_some() && self.has_trusted_origins(id);
            remote.put_recipe(&recipe, &lead, vouch)?;
        }
        Ok((status, bytes))
    }

    /// Whether no result that leads to this task's was taken from others without a signature check.
    fn has_trusted_origins(&self, id: TaskId) -> bool {
        let (run, store) = (self.run, &self.run.options.store);
        let is_own =
            |record: &std::sync::Arc<Record>| store.fetched_signatures(&record.id).is_none();
        store.trusted_keys().is_some()
            || (run.plan.needed_for(&[id]).into_iter().enumerate())
                .all(|(before, is_needed)| !is_needed || run.record(before).is_some_and(is_own))
    }

    pub(super) fn finish(self) -> Transfer {
        let transfer = self.transfer.into_inner();
        let mut transfer = transfer.unwrap_or_else(PoisonError::into_inner);
        transfer.moved.sort();
        transfer.problems.sort();
        transfer
    }

    /// Reports what was uploaded, what stayed private, and any failure of the remote.
    pub fn report(self) {
        let (run, transfer) = (self.run, self.finish());
        run.warn_of_caches();
        let Some(remote) = &run.options.remote else {
            return;
        };
        let (name, count) = (&remote.name, transfer.moved.len());
        let pushed = (count > 0).then(|| format!("pushed {count} results to {name}"));
        for notice in pushed.into_iter().chain(transfer.notices()) {
            run.emit(Event::Notice(notice));
        }
        transfer.problems.into_iter().for_each(|p| run.warn(p));
    }
}
