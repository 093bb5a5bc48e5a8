//! How each output is compared with the lock under `lock.tolerance`.
//!
//! Metrics have numbers in the lock. Any other output has only its digest, which the least noise changes, so
//! comparing every digest would leave no tolerance at all. The digest is waived only where metrics stand in for it,
//! and nothing but noise or the machine can have moved it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::lock::{Lock, LockSettings, LockedTask};
use super::snapshot::{OutputNode, Snapshot, TaskNode};
use effortlab_engine::Plan;
use effortlab_pipeline::kind::Shape;
use effortlab_pipeline::language::{Fault, Faults, Node};

/// How an output is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Each metric's value, interval and `n`.
    Numbers,
    /// Each metric's value, which is all that a lock written without a tolerance has.
    Values,
    Digest,
    /// By the metrics that are computed from it, or beside it by a built-in stage.
    ThroughMetrics,
    /// Listed under `lock.ignore`.
    Ignored,
}

/// What a comparison under a tolerance covered.
#[derive(Debug, Serialize)]
pub struct Coverage {
    pub tolerance: f64,
    /// Each as `STAGE.OUTPUT`.
    #[serde(serialize_with = "as_lists")]
    pub outputs: BTreeMap<Method, IndexSet<String>>,
}

fn as_lists<S: serde::Serializer>(
    outputs: &BTreeMap<Method, IndexSet<String>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(outputs.iter().map(|(how, all)| (how, Vec::from_iter(all))))
}

/// Chooses the method for each output.
pub struct Methods<'a> {
    ignore: &'a [String],
    /// By position in the lineage: whether the task, or one after it, has numbers that are compared.
    reaches_numbers: Vec<bool>,
}

impl<'a> Methods<'a> {
    pub fn new(baseline: &Lock, current: &Snapshot, settings: &'a LockSettings) -> Self {
        let mut reaches_numbers = vec![false; current.lineage.len()];
        for (position, node) in current.lineage.iter().enumerate().rev() {
            let [old, new] = [baseline, &current.lock].map(|l| l.get(&node.stage, &node.labels));
            let (Some(old), Some(new)) = (old, new) else {
                continue;
            };
            reaches_numbers[position] = node.outputs.iter().any(|output| {
                old.outputs.contains_key(&output.name) && output.has_numbers(new)
                    || output.readers.iter().any(|&at| reaches_numbers[at])
            });
        }
        Self {
            ignore: &settings.ignore,
            reaches_numbers,
        }
    }

    /// The method for an output of the task at `position`.
    pub fn of(&self, position: usize, task: &TaskChange, output: &OutputNode) -> Method {
        let TaskChange { node, old, new, .. } = task;
        if self
            .ignore
            .contains(&format!("{}.{}", node.stage, output.name))
        {
            return Method::Ignored;
        }
        if output.has_unlocked_numbers(old, new) {
            return Method::Digest;
        } else if output.has_numbers(new) {
            let mut details = new.details[output.rows.clone()].iter();
            let has_intervals = details.any(|[_, low, high]| low.or(*high).is_some());
            return match old.details.is_empty() {
                false => Method::Numbers,
                // The edit may have moved the intervals alone, which this lock does not have.
                true if has_intervals && task.follows_edit => Method::Digest,
                true => Method::Values,
            };
        }
        // A built-in stage's outputs are views of one computation. A program's may have nothing in common.
        let is_one_result = new
            .settings
            .get("kind")
            .is_some_and(|kind| kind != "command");
        let is_covered = output.readers.iter().any(|&at| self.reaches_numbers[at])
            || is_one_result && self.reaches_numbers[position];
        // Metrics stand in for noise alone. After an edit, a change that they do not show is a change all the same.
        match is_covered && !task.follows_edit {
            true => Method::ThroughMetrics,
            false => Method::Digest,
        }
    }
}

/// One task on both sides.
pub struct TaskChange<'a> {
    pub node: &'a TaskNode,
    pub old: &'a LockedTask,
    pub new: &'a LockedTask,
    /// Whether its own settings or files changed, or those of a task before it that then gave other results.
    pub follows_edit: bool,
}

impl LockSettings {
    /// Reads the pipeline's `lock`, and records every fault in it.
    pub(super) fn read(node: &Node, plan: &Plan, faults: &mut Faults) -> Self {
        let settings: Self = node.read(faults).unwrap_or_default();
        let at = |place: &str, message: &str| Fault::at(node.locate(place).span(), message);
        match settings.tolerance {
            Some(tolerance) if !(tolerance.is_finite() && tolerance >= 0.0) => {
                faults.push(at("tolerance", "`tolerance` must be a number from 0 up"));
            }
            None if !settings.ignore.is_empty() => faults.push(
                at("ignore", "`ignore` needs a `tolerance`")
                    .hint("add `tolerance: 0` to have the metrics compared exactly"),
            ),
            _ => {}
        }
        // A stage with a fault has no tasks, and so no outputs to look among.
        if settings.ignore.is_empty() || faults.raised() > 0 {
            return settings;
        }
        let mut outputs = BTreeMap::new();
        for (id, task) in plan.tasks() {
            for output in task.config.outputs.iter() {
                let name = format!("{}.{}", plan.entry(id).name, output.name);
                outputs.insert(name, output.shape);
            }
        }
        for (index, name) in settings.ignore.iter().enumerate() {
            let at = |message: String| at(&format!("ignore.{index}"), &message);
            match outputs.get(name) {
                None => faults.push(at(format!("there is no output `{name}`")).hint(
                    effortlab_text::suggest::hint(name, outputs.keys().map(String::as_str)),
                )),
                Some(Shape::Metrics) => faults.push(
                    at(format!("`{name}` holds metrics, which are always compared"))
                        .hint("raise `tolerance` instead"),
                ),
                Some(_) => {}
            }
        }
        settings
    }
}
