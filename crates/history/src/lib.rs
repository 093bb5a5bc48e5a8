//! The runs of a pipeline: a record of each that differed from the one before, and what can be had from it later.

mod git;
mod recorder;
mod results;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use recorder::Recorder;

use effortlab_gate::verdict::RecordedVerdicts;
use effortlab_store::{Area, Manifest, Store, StoreError};
use effortlab_table::Digest;

/// Why a run cannot be recorded or read.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("this pipeline has no run `{0}`; `effortlab runs` lists them")]
    Unknown(String),
    #[error("the run {run} is named `{name}` already; choose another name, or forget that run")]
    Taken { name: String, run: String },
    #[error("the run has no output `{name}`; {hint}")]
    NoOutput { name: String, hint: String },
    #[error(
        "`{0}` of that run is not in the cache; a run keeps its report and the metrics that were on this machine, and more only if it is named"
    )]
    Collected(String),
    #[error("the record of a run is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl HistoryError {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// One run. Its fields are part of the store's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub name: Option<String>,
    /// The pipeline, as the store knows it.
    pub pipeline: String,
    /// When it started, in UTC, as RFC 3339 to the microsecond.
    pub time: String,
    /// The git commit, and whether the tree had no other change, if it ran in a repository.
    pub revision: Option<String>,
    pub clean: Option<bool>,
    pub profile: Option<String>,
    /// Each `--set`.
    pub set: Vec<String>,
    /// The value of every param.
    pub params: BTreeMap<String, serde_json::Value>,
    /// The stages that were asked for, unless all were.
    pub stages: Vec<String>,
    /// The verdicts in words, and by claim.
    pub verdicts: String,
    pub claims: Vec<RecordedVerdicts>,
    /// The hash of the file that lists its results.
    pub results: Digest,
}

/// The runs of one pipeline in one cache.
pub struct History<'a> {
    store: &'a Store,
    pipeline: String,
}

impl<'a> History<'a> {
    pub fn of(store: &'a Store, pipeline: &Path) -> Self {
        Self {
            store,
            pipeline: store.owner_name(pipeline),
        }
    }

    /// The name of a record, or with no id that of the file which says what the last run was.
    fn file(&self, id: &str) -> Digest {
        Digest::of_fields([&self.pipeline, id])
    }

    fn of_all_pipelines(&self) -> impl Iterator<Item = Entry> {
        let files = self.store.history_files(Area::Runs).into_iter();
        files.filter_map(|name| {
            serde_json::from_slice(&self.store.history_file(Area::Runs, &name)?).ok()
        })
    }

    /// All of them, the newest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::from_iter(
            self.of_all_pipelines()
                .filter(|entry| entry.pipeline == self.pipeline),
        );
        entries.sort_by(|left, right| right.time.cmp(&left.time));
        entries
    }

    /// The other pipelines that have runs, one of which this may have been called before.
    pub fn other_pipelines(&self) -> Vec<String> {
        let names = self.of_all_pipelines().map(|entry| entry.pipeline);
        BTreeSet::from_iter(names.filter(|name| *name != self.pipeline))
            .into_iter()
            .collect()
    }

    /// The run with this id or name.
    pub fn find(&self, wanted: &str) -> Result<Entry, HistoryError> {
        let mut entries = self.entries().into_iter();
        let found =
            entries.find(|entry| entry.id == wanted || entry.name.as_deref() == Some(wanted));
        found.ok_or_else(|| HistoryError::Unknown(wanted.to_owned()))
    }

    fn save(&self, entry: &Entry) -> Result<(), HistoryError> {
        let json = serde_json::to_vec(entry).map_err(HistoryError::damaged)?;
        Ok(self
            .store
            .put_history_file(Area::Runs, &self.file(&entry.id), &json)?)
    }

    /// Names a run, which keeps all its results from `gc`. Gives the number of its tasks whose results are gone already.
    pub fn name(&self, mut entry: Entry, name: &str) -> Result<usize, HistoryError> {
        if let Some(other) = self.find(name).ok().filter(|other| other.id != entry.id) {
            return Err(HistoryError::Taken {
                name: name.to_owned(),
                run: other.id,
            });
        }
        // Like a lock file's, the list counts for as long as the file that owns it exists.
        let record = self
            .store
            .root()
            .join(Area::Runs.name(&self.file(&entry.id)));
        let (mut list, keys) = (
            Manifest::new(&self.store.owner_name(&record)),
            self.results(&entry)?.keys,
        );
        keys.iter().for_each(|key| list.add("", key));
        self.store.put_locked(&list);
        entry.name = Some(name.to_owned());
        self.save(&entry)?;
        Ok(keys
            .iter()
            .filter(|key| self.store.lookup(key).is_err())
            .count())
    }

    /// Deletes a run's record, and the files that no other run has.
    pub fn forget(&self, entry: &Entry) -> Result<(), HistoryError> {
        let files_of = |entry: &Entry| {
            self.results(entry)
                .map(|results| results.files())
                .unwrap_or_default()
                .into_iter()
                .chain([entry.results])
        };
        let mut own = HashSet::<Digest>::from_iter(files_of(entry));
        self.store
            .remove_history_file(Area::Runs, &self.file(&entry.id))?;
        if self.entries().is_empty() {
            self.store.remove_history_file(Area::Runs, &self.file(""))?;
        }
        for other in self.of_all_pipelines() {
            own = &own - &HashSet::from_iter(files_of(&other));
        }
        Ok(own
            .iter()
            .try_for_each(|file| self.store.remove_history_file(Area::RunFiles, file))?)
    }
}
