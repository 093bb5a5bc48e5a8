//! How a run differs from a lock or from another run, and why.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value as Json;

use super::lock::{Lock, LockedTask, task_name};
use crate::engine::Change;
use crate::report::number::{digits_to_tell_apart, signed, significant};

/// A run's results as a lock holds them, with the task graph, which a lock omits.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub lock: Lock,
    /// The tasks in topological order.
    pub lineage: Vec<TaskNode>,
}

/// One task, and the positions in the lineage of those that it reads.
#[derive(Debug)]
pub struct TaskNode {
    pub stage: String,
    pub labels: String,
    pub parents: Vec<usize>,
}

/// Everything that differs.
#[derive(Debug, Default, Serialize)]
pub struct Drift {
    /// The tasks at which a difference starts, earliest first.
    pub origins: Vec<RootCause>,
    /// How many tasks gave other results.
    pub diverged: usize,
    pub moved: Vec<MetricChange>,
    /// Tasks that only this run has.
    pub added: Vec<String>,
    /// Tasks that only the other side has.
    pub removed: Vec<String>,
    /// Tasks whose settings differ, though their results do not.
    pub unaffected: usize,
    /// Tasks that were skipped on either side.
    pub not_compared: usize,
    pub compared: usize,
}

/// A task whose results changed because of its own settings or files, or for no known reason.
#[derive(Clone, Debug, Serialize)]
pub struct RootCause {
    pub task: String,
    pub causes: Vec<String>,
}

/// A metric whose value changed.
#[derive(Debug, Serialize)]
pub struct MetricChange {
    pub task: String,
    pub metric: String,
    pub before: MetricValue,
    pub after: MetricValue,
    pub difference: Option<f64>,
    /// The changed settings and inputs that its task descends from.
    pub causes: Vec<String>,
}

/// A metric's value on one side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MetricValue {
    Absent,
    Undefined,
    #[serde(untagged)]
    Number(f64),
}

impl Drift {
    /// Compares `current` with `baseline`. With a `tolerance`, only metrics that moved further count, with their origins.
    pub fn between(baseline: &Lock, current: &Snapshot, tolerance: Option<f64>) -> Self {
        let mut drift = Self::default();
        // By position in the lineage: the root causes of each task's difference.
        let mut upstream_causes: Vec<BTreeSet<usize>> = Vec::new();
        let mut origins: BTreeMap<usize, RootCause> = BTreeMap::new();
        let mut reported = BTreeSet::new();
        for (position, node) in current.lineage.iter().enumerate() {
            let (stage, labels) = (&node.stage, &node.labels);
            let task = task_name(stage, labels);
            let mut sources = BTreeSet::new();
            let root_cause = |causes| RootCause {
                task: task.clone(),
                causes,
            };
            match (baseline.get(stage, labels), current.lock.get(stage, labels)) {
                (_, None) => {}
                (old, Some(new)) if new.is_skipped() || old.is_some_and(LockedTask::is_skipped) => {
                    drift.not_compared += 1
                }
                (None, Some(_)) => {
                    origins.insert(
                        position,
                        root_cause(vec![format!("the task {task} is new")]),
                    );
                    sources.insert(position);
                    drift.added.push(task);
                }
                (Some(old), Some(new))
                    if old.outputs == new.outputs && old.metrics == new.metrics =>
                {
                    drift.compared += 1;
                    drift.unaffected += usize::from(old.settings != new.settings);
                }
                (Some(old), Some(new)) => {
                    drift.compared += 1;
                    let parents = node.parents.iter();
                    sources.extend(parents.filter_map(|&at| upstream_causes.get(at)).flatten());
                    let mut causes = changes(stage, &old.settings, &new.settings);
                    if causes.is_empty() && sources.is_empty() {
                        causes.push(fallback_cause(stage, old, new));
                    }
                    if !causes.is_empty() {
                        origins.insert(position, root_cause(causes));
                        sources.insert(position);
                    }
                    let causes = sources.iter().flat_map(|source| &origins[source].causes);
                    let causes = Vec::from_iter(IndexSet::<_>::from_iter(causes.cloned()));
                    let moved = metric_changes(&task, old, new, tolerance.unwrap_or(0.0), &causes);
                    if tolerance.is_none() || !moved.is_empty() {
                        drift.diverged += 1;
                        reported.extend(sources.iter().copied());
                    }
                    drift.moved.extend(moved);
                }
            }
            upstream_causes.push(sources);
        }
        drift.origins = reported
            .iter()
            .filter_map(|position| origins.remove(position))
            .collect();
        let gone = baseline
            .tasks()
            .filter(|(stage, labels, _)| current.lock.get(stage, labels).is_none());
        drift.removed = gone
            .map(|(stage, labels, _)| task_name(stage, labels))
            .collect();
        drift
    }

    /// Whether the results differ.
    pub fn any(&self) -> bool {
        self.diverged > 0 || !self.added.is_empty() || !self.removed.is_empty()
    }
}

impl MetricChange {
    /// The value before, the value after and their difference, with enough digits to tell them apart.
    pub fn texts(&self) -> [String; 3] {
        let digits = match (self.before, self.after) {
            (MetricValue::Number(before), MetricValue::Number(after)) => {
                digits_to_tell_apart(before, after)
            }
            _ => 4,
        };
        let text = |side| match side {
            MetricValue::Absent => "absent".to_owned(),
            MetricValue::Undefined => "undefined".to_owned(),
            MetricValue::Number(number) => significant(number, digits),
        };
        [
            text(self.before),
            text(self.after),
            self.difference.map(signed).unwrap_or_default(),
        ]
    }
}

fn fallback_cause(stage: &str, old: &LockedTask, new: &LockedTask) -> String {
    match old.outputs == new.outputs {
        true => format!(
            "{stage}: the digests are equal, so the lock was edited or other values are suppressed"
        ),
        false => format!(
            "{stage}: none of its own settings or files changed, and no locked input did; `check --recompute` tells whether it is repeatable"
        ),
    }
}

/// Each setting that differs, as `fit.fairness.lambda: 0.8 → 0.9`.
fn changes(stage: &str, old: &BTreeMap<String, Json>, new: &BTreeMap<String, Json>) -> Vec<String> {
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [was, is] = [old, new].map(|settings| settings.get(name).unwrap_or(&Json::Null));
        Change::between(name, was, is, &mut changes);
    }
    changes
        .iter()
        .map(|change| format!("{stage}.{change}"))
        .collect()
}

fn metric_changes(
    task: &str,
    old: &LockedTask,
    new: &LockedTask,
    tolerance: f64,
    causes: &[String],
) -> Vec<MetricChange> {
    let side = |value: &Option<f64>| value.map_or(MetricValue::Undefined, MetricValue::Number);
    let mut before: HashMap<&String, MetricValue> = old
        .metrics
        .iter()
        .map(|(name, value)| (name, side(value)))
        .collect();
    let mut pairs: Vec<_> = (new.metrics.iter())
        .map(|(name, value)| {
            (
                name,
                before.remove(name).unwrap_or(MetricValue::Absent),
                side(value),
            )
        })
        .collect();
    pairs.extend(
        old.metrics
            .iter()
            .filter_map(|(name, _)| Some((name, before.remove(name)?, MetricValue::Absent))),
    );
    let moved = pairs.into_iter().filter_map(|(metric, before, after)| {
        let (has_moved, difference) = match (before, after) {
            (MetricValue::Number(old), MetricValue::Number(new)) => (
                super::exceeds(old.max(new), old.min(new), tolerance),
                Some(new - old),
            ),
            _ => (before != after, None),
        };
        has_moved.then(|| MetricChange {
            task: task.to_owned(),
            metric: metric.clone(),
            before,
            after,
            difference,
            causes: causes.to_vec(),
        })
    });
    moved.collect()
}
