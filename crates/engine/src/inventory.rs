//! What an archive holds, and what it only names. A run takes an archive's results by this list, and never by their keys,
//! which each release may make differently.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Plan, TaskId};
use effortlab_table::Digest;

/// An archive's own list of its results and of the files that were left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub private: Vec<PrivateFile>,
    #[serde(default)]
    pub results: Results,
    /// The results under each control.
    #[serde(default)]
    pub controls: BTreeMap<String, Results>,
}

/// Results by the name of their task.
pub type Results = BTreeMap<String, Archived>;

/// One task's result in an archive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Archived {
    /// The name of its record in the archive's store.
    pub key: Digest,
    /// The outputs that the archive holds.
    pub outputs: Vec<String>,
}

/// A file that an archive names, but does not hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateFile {
    /// Its path below the archive's project, or its name if it is downloaded.
    pub path: String,
    pub sha256: String,
    /// Whether it is read at that path, and not from a mirror.
    pub is_by_path: bool,
    /// The tasks that read it.
    pub tasks: std::collections::BTreeSet<String>,
    /// Whether the reader has brought it.
    #[serde(skip)]
    pub is_supplied: bool,
}

impl Inventory {
    /// Lists the results of a pipeline, or of one of its controls.
    pub fn add(&mut self, plan: &Plan, results: Results) {
        match &plan.pipeline.control {
            Some(control) => drop(self.controls.insert(control.clone(), results)),
            None => self.results = results,
        }
    }

    pub(crate) fn result(&self, plan: &Plan, id: TaskId) -> Option<&Archived> {
        let results = match &plan.pipeline.control {
            Some(control) => self.controls.get(control)?,
            None => &self.results,
        };
        results.get(&plan.name(id))
    }
}
