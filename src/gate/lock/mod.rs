//! The lock: each task's inputs, output digests and metrics, independent of any cache.

mod file;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

pub use file::LockError;

use crate::table::{Table, metrics};

/// Locked values keep this many significant digits: more than any tolerance needs, and half the size of all 17.
const DIGITS: usize = 10;

/// How `check` compares results with the lock file.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockSettings {
    /// How far a metric may move from its locked value. Default: any change of a digest is drift.
    pub tolerance: Option<f64>,
}

/// The locked tasks, by stage and then by their labels, as `method=erm, seed=1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub stages: BTreeMap<String, BTreeMap<String, LockedTask>>,
}

/// One task. It holds digests and aggregates, and never a row of data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockedTask {
    /// The kind, the settings, the names of the inputs and the digests of the files read.
    pub settings: BTreeMap<String, Json>,
    /// The digest of each output; none if the task was skipped.
    pub outputs: BTreeMap<String, String>,
    /// Each metric's name and its value, unless that is undefined or suppressed.
    pub metrics: Vec<(String, Option<f64>)>,
}

impl LockedTask {
    /// Whether the task was skipped because optional data was missing.
    pub fn is_skipped(&self) -> bool {
        self.outputs.is_empty()
    }

    /// Adds the rows of a metrics table, without the values about fewer than `suppress` people.
    pub fn add_metrics(&mut self, table: &Table, suppress: usize) {
        let cell = |column: &str, row: usize| {
            table
                .get(column)
                .map(|cells| cells.value(row))
                .unwrap_or_default()
        };
        let name_columns = metrics::COLUMNS
            .into_iter()
            .take_while(|&column| column != "value");
        for row in 0..table.rows() {
            let words =
                name_columns
                    .clone()
                    .filter_map(|column| match (column, cell(column, row)) {
                        (_, value) if value.is_null() => None,
                        ("statistic", value) if value.to_string() == "group" => None,
                        ("metric" | "statistic", value) => Some(value.to_string()),
                        (_, value) => Some(format!("{column}={value}")),
                    });
            let is_shown = cell("n", row)
                .number()
                .is_none_or(|people| people >= suppress as f64);
            let value = cell("value", row)
                .number()
                .filter(|value| is_shown && value.is_finite());
            let rounded = value.and_then(|value| format!("{value:.*e}", DIGITS - 1).parse().ok());
            self.metrics
                .push((words.collect::<Vec<_>>().join(" "), rounded));
        }
    }
}

impl Lock {
    /// The entry of one task.
    pub fn get(&self, stage: &str, labels: &str) -> Option<&LockedTask> {
        self.stages.get(stage)?.get(labels)
    }

    /// Every task, with its stage and labels.
    pub fn tasks(&self) -> impl Iterator<Item = (&str, &str, &LockedTask)> {
        (self.stages.iter()).flat_map(|(stage, tasks)| {
            tasks
                .iter()
                .map(move |(labels, task)| (stage.as_str(), labels.as_str(), task))
        })
    }

    /// Copies `previous`'s entries for the tasks that were skipped, so that locking without some data erases nothing.
    /// Returns how many it took.
    pub fn keep_skipped_from(&mut self, previous: &Lock) -> usize {
        let mut kept = 0;
        for (stage, tasks) in &mut self.stages {
            for (labels, task) in tasks.iter_mut().filter(|(_, task)| task.is_skipped()) {
                if let Some(known) = previous
                    .get(stage, labels)
                    .filter(|known| !known.is_skipped())
                {
                    *task = known.clone();
                    kept += 1;
                }
            }
        }
        kept
    }
}

/// A task as people name it: `fit[method=erm, seed=1]`.
pub fn task_name(stage: &str, labels: &str) -> String {
    if labels.is_empty() {
        stage.to_owned()
    } else {
        format!("{stage}[{labels}]")
    }
}
