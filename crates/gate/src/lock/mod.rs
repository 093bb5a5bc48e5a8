//! The lock: each task's inputs, output digests and metrics, independent of any cache.

mod file;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

pub use file::LockError;

use effortlab_table::metrics::Metric;

/// Where digests are compared, values only explain a drift, and keep this many significant digits: half the size of all 17.
const DIGITS: usize = 10;

/// The columns of a metric, beside its value, that a tolerance applies to.
pub const DETAILS: [&str; 3] = ["n", "low", "high"];

/// How `check` compares results with the lock file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockSettings {
    /// How far a metric's value, interval and `n` may move from the locked ones. Default: any change of a digest is drift.
    pub tolerance: Option<f64>,
    /// With `tolerance`: outputs, as `STAGE.OUTPUT`, that are not compared, such as weights that differ from run to run.
    #[serde(default)]
    pub ignore: Vec<String>,
}

/// The locked tasks, by stage and then by their labels, as `method=erm, seed=1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub stages: BTreeMap<String, BTreeMap<String, LockedTask>>,
    /// The settings that it was written under. Release 0.1.0 did not record them.
    pub settings: Option<LockSettings>,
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
    /// Each metric's [`DETAILS`]; empty if the values are [rounded](Self::round).
    pub details: Vec<[Option<f64>; 3]>,
    /// Whether private metrics were left out, for which the digests alone stand.
    pub is_partial: bool,
}

impl LockSettings {
    /// The settings that excuse only what both of these do.
    pub fn stricter(&self, other: &Self) -> Self {
        Self {
            tolerance: self
                .tolerance
                .zip(other.tolerance)
                .map(|(one, other)| one.min(other)),
            ignore: other
                .ignore
                .iter()
                .filter(|output| self.ignore.contains(output))
                .cloned()
                .collect(),
        }
    }
}

impl LockedTask {
    /// Whether the task was skipped because optional data was missing.
    pub fn is_skipped(&self) -> bool {
        self.outputs.is_empty()
    }

    /// The version of its kind.
    pub fn version(&self) -> Option<u64> {
        self.settings.get("version")?.as_u64()
    }

    /// Leaves what a lock without a tolerance holds: rounded values, and no details.
    pub fn round(&mut self) {
        self.details.clear();
        for (_, value) in &mut self.metrics {
            *value = value.map(|value| rounded(value, DIGITS));
        }
    }

    /// Adds metrics, each name after `prefix`.
    pub fn add_metrics(&mut self, rows: &[Metric], prefix: &str) {
        for row in rows {
            let finite = |number: Option<f64>| number.filter(|number| number.is_finite());
            let name = format!("{prefix}{}", row.name());
            self.metrics.push((name, finite(row.value)));
            (self.details).push([row.n.map(|n| n as f64), row.low, row.high].map(finite));
        }
    }

    /// Leaves out the metrics for whose position and name `is_private` holds.
    pub fn leave_out(&mut self, is_private: impl Fn(usize, &String) -> bool) {
        let before = self.metrics.len();
        self.retain(|row, name| !is_private(row, name));
        self.is_partial |= self.metrics.len() < before;
    }

    /// Keeps only the metrics for whose position and name `is_kept` holds.
    pub fn retain(&mut self, is_kept: impl Fn(usize, &String) -> bool) {
        let names = self.metrics.iter().enumerate();
        let kept = Vec::from_iter(names.map(|(row, (name, _))| is_kept(row, name)));
        let [mut metrics, mut details] = [kept.iter(), kept.iter()];
        self.metrics.retain(|_| metrics.next() == Some(&true));
        self.details.retain(|_| details.next() == Some(&true));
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
                if let Some(known) = previous.get(stage, labels)
                    && !known.is_skipped()
                {
                    *task = known.clone();
                    kept += 1;
                }
            }
        }
        kept
    }
}

/// `value` to this many significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A task as people name it: `fit[method=erm, seed=1]`.
pub fn task_name(stage: &str, labels: &str) -> String {
    if labels.is_empty() {
        stage.to_owned()
    } else {
        format!("{stage}[{labels}]")
    }
}
