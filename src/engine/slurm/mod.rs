//! Running tasks as Slurm job arrays. Slurm does all the scheduling; this only submits, watches and retries.
//!
//! The driver writes each job a file of work items, in a folder of the store that every node sees.
//! The worker stores its results as any run does and appends a line per task to a file that the driver reads.
//! So finished work survives the driver, and nothing depends on Slurm's accounting.

mod batch;
mod commands;
mod driver;
pub mod worker;

use std::{sync::mpsc, thread};

use serde::Deserialize;

use super::{
    Run,
    schedule::{Message, Ticket},
};

/// The `slurm` section of the project's settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// For stages that name none.
    pub partition: Option<String>,
    /// More arguments for every `sbatch`, such as `--account=lab`.
    pub arguments: Vec<String>,
    /// Further tries for a task that fails or whose job is lost.
    pub retries: u32,
    /// Jobs in the queue at once.
    pub max_jobs: std::num::NonZeroUsize,
    /// How long the controller may be out of reach before the waiting tasks fail.
    pub outage_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        // Slurm's own default allows arrays of 1,001.
        let max_jobs = std::num::NonZeroUsize::MIN.saturating_add(999);
        Self {
            partition: None,
            arguments: Vec::new(),
            retries: 2,
            max_jobs,
            outage_seconds: 600,
        }
    }
}

/// Starts the driver. It answers every ticket sent to it, and ends when the sender is dropped.
pub(super) fn start<'scope, 'env>(
    scope: &'scope thread::Scope<'scope, 'env>,
    run: &'env Run,
    settings: &'env Settings,
    sender: mpsc::Sender<Message>,
) -> mpsc::Sender<Ticket> {
    let (queue, tickets) = mpsc::channel();
    scope.spawn(move || driver::Driver::new(run, settings, sender).serve(&tickets));
    queue
}
