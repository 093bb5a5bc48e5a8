//! Reads an artifact from wherever it still is, or computes it again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::request::{self, ArtifactRef};
use super::{Run, TaskId};
use effortlab_pipeline::kind::StageError;
use effortlab_pipeline::program::python::has_pickle;
use effortlab_store::{Record, StoreError};
use effortlab_table::Table;

/// By task, the record that was computed here in place of a fetched one with a pickle.
pub(super) type Confirmed = Mutex<HashMap<TaskId, Arc<OnceLock<Result<Record, StageError>>>>>;

impl Run {
    /// An artifact for a task to read. Loading a pickle runs code, so one that nobody vouches for must first be computed here too.
    ///
    /// Every task's inputs pass through here, so a pickle in a result of this machine is always safe.
    pub(super) fn load_input(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        let (table, task) = (self.load(artifact)?, artifact.task);
        if !has_pickle(&table) || self.is_vouched_for(task) {
            return Ok(table);
        }
        let once = Arc::clone(
            self.confirmed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(task)
                .or_default(),
        );
        let again = once.get_or_init(|| {
            self.compute(task)
                .map(|(record, _)| record)
                .map_err(|why| why.error())
        });
        let name = self.plan.name(task);
        let refusal = |why: String, cure: &str| {
            StageError::new(format!("the fetched result of {name} holds a pickle that no trusted key has signed, and {why}"))
                .hint(format!("{cure}have its author sign it, and list their key in `trusted_keys`"))
        };
        match again {
            Ok(record)
                if record
                    .outputs
                    .iter()
                    .any(|own| own.digest == artifact.stored.digest) =>
            {
                Ok(table)
            }
            Ok(_) => Err(refusal(
                "it comes out differently here".into(),
                "run again to go on from your own result, or ",
            )),
            Err(why) => Err(refusal(format!("it cannot be computed here: {why}"), "")),
        }
    }

    pub(super) fn is_vouched_for(&self, task: TaskId) -> bool {
        self.record(task)
            .is_some_and(|record| self.options.store.vouches_for(record))
    }

    /// An artifact with all its columns decoded.
    pub(super) fn load_whole(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        Ok(self.load(artifact)?.decoded()?)
    }

    /// An artifact from memory, the store or the remote, or else computed again. Its columns are decoded once they are read.
    fn load(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        let digest = &artifact.stored.digest;
        if let Some(table) = (self.memory.get(digest)).or_else(|| self.given.get(digest).cloned()) {
            return Ok(table);
        }
        request::start_pool(self.options.jobs);
        let table = self.restore(artifact)?;
        if self.plan.dependants(artifact.task).nth(1).is_some() {
            self.memory.insert_if_room(artifact.stored.digest, &table);
        }
        Ok(table)
    }

    /// Reads an artifact from the store, putting it there first if it is missing or damaged.
    pub(super) fn restore(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        let (store, name) = (&self.options.store, || self.plan.name(artifact.task));
        let mut failure = match store.open_table(&artifact.stored) {
            Ok(table) => return Ok(table),
            Err(error) => error,
        };
        let mut outputs = self.plan.outputs(artifact.task);
        let is_on_remote = outputs.any(|source| {
            self.plan.output(source).name == artifact.stored.name && self.is_on_remote(source)
        });
        let is_private = !is_on_remote && self.plan.shares_any(artifact.task);
        // A fetched result never has its private outputs.
        let mut is_explained = is_private && matches!(failure, StoreError::Gone(_));
        if let Some(remote) = &self.options.remote
            && is_on_remote
        {
            let address = &remote.name;
            if !matches!(failure, StoreError::Gone(_)) {
                self.warn(format!("{failure}; looking for it on {address}"));
            }
            match remote.fetch(&artifact.stored, store) {
                Ok(true) => match store.open_table(&artifact.stored) {
                    Ok(table) => return Ok(table),
                    Err(error) => failure = error,
                },
                Ok(false) => {}
                // One warning covers all that a lost remote costs.
                Err(_) if remote.failure().is_some() => {
                    self.warn_of_lost_remote();
                    is_explained = matches!(failure, StoreError::Gone(_));
                }
                Err(error) => self.warn(format!("cannot fetch {} from {address}: {error}", name())),
            }
        }
        // Computing it again may give other Parquet bytes, which the newer record then names.
        let same = |record: Record| {
            let mut outputs = record.outputs.into_iter();
            outputs.find(|stored| stored.digest == artifact.stored.digest)
        };
        let current = self
            .record(artifact.task)
            .and_then(|r| store.lookup(&r.key).ok());
        if let Some(table) = current.and_then(|record| store.open_table(&same(record)?).ok()) {
            return Ok(table);
        }
        if !is_explained {
            self.warn(format!("{failure}; computing {} again", name()));
        }
        let (again, tables) = self.compute(artifact.task).map_err(|why| {
            let (task, why) = (name(), why.error());
            StageError::new(format!("{task} cannot be computed again: {why}"))
        })?;
        let differs = || {
            StageError::new(format!("{} was computed again and gave another result than its record", name()))
                .hint("run again to go on from the new result, and find the cause with `check --recompute`")
        };
        // The store's copy is not read back, as a `gc` that planned before it was written may remove it.
        let mut outputs = again.outputs.iter().zip(tables);
        // An archive's record may be of another version of the kind, whose digests say nothing of this one's.
        let is_upgraded = self.options.archive.is_some()
            && self
                .record(artifact.task)
                .is_some_and(|record| record.key != again.key);
        let found = outputs.find(|(stored, _)| match is_upgraded {
            true => stored.name == artifact.stored.name,
            false => stored.digest == artifact.stored.digest,
        });
        Ok(found.ok_or_else(differs)?.1.1)
    }
}
