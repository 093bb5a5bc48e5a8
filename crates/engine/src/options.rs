//! The options of a run.

use std::sync::{Arc, atomic::AtomicBool};
use std::{collections::HashSet, num::NonZeroUsize, path::PathBuf};

use super::{Inventory, Observer, TaskId};
use effortlab_pipeline::program::Environment;
use effortlab_store::{Store, remote::Remote};

#[derive(Clone)]
pub struct Options {
    /// Tasks at once, and threads in the pool.
    pub jobs: usize,
    pub keep_going: bool,
    pub reuse: Reuse,
    /// Whether to save this run's manifest, which `plan` compares with and `gc` keeps.
    pub update_manifest: bool,
    pub mirrors: Vec<PathBuf>,
    pub offline: bool,
    pub producer: String,
    pub store: Arc<Store>,
    pub remote: Option<Arc<Remote>>,
    /// If the pipeline is an archive's, and the remote that archive's store: what it holds.
    pub archive: Option<Arc<Inventory>>,
    pub slurm: Option<SlurmSettings>,
    pub environment: Arc<Environment>,
    /// Whether the observer gets what programs print, as they print it.
    pub stream: bool,
    pub cancel: Arc<AtomicBool>,
    pub observer: Observer,
}

/// What a run takes from the caches.
#[derive(Clone, Debug)]
pub enum Reuse {
    All,
    /// These tasks run even if cached.
    Force(HashSet<TaskId>),
    /// These tasks run and are compared with their earlier result, or else run twice and compared with themselves.
    Recompute(HashSet<TaskId>),
}

impl Reuse {
    pub(super) fn recomputes(&self, id: TaskId) -> bool {
        matches!(self, Self::Recompute(tasks) if tasks.contains(&id))
    }
}

/// The `slurm` section of the project's settings.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmSettings {
    /// For stages that name none.
    pub partition: Option<String>,
    /// More arguments for every `sbatch`, such as `--account=lab`.
    pub arguments: Vec<String>,
    /// Retries for a task that fails or whose job is lost.
    pub retries: u32,
    /// Jobs in the queue at once.
    pub max_jobs: NonZeroUsize,
    /// How long the controller may be unreachable before the waiting tasks fail.
    pub outage_seconds: u64,
    /// How long a network file system may take to show the last results of a job that has ended.
    pub filesystem_seconds: u32,
}

impl Default for SlurmSettings {
    fn default() -> Self {
        Self {
            partition: None,
            arguments: Vec::new(),
            retries: 2,
            // Slurm's own default allows arrays of 1,001.
            max_jobs: NonZeroUsize::MIN.saturating_add(999),
            outage_seconds: 600,
            // NFS caches attributes and failed look-ups for up to 60 s.
            filesystem_seconds: 90,
        }
    }
}
