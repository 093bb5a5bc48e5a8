//! Turns a finished run into what a lock holds.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::drift::{Snapshot, TaskNode};
use super::lock::{LockedTask, task_name};
use super::settings;
use crate::engine::{OutputRef, Run, TaskId};
use crate::spec::{Fault, matrix};
use crate::stage::Shape;

impl Snapshot {
    /// Every task of `run` but the reports, whose bytes may change with any release.
    pub fn of(run: &Run) -> Result<Self, Fault> {
        let (plan, suppress) = (&run.plan, settings::suppression(run));
        let mut snapshot = Self::default();
        for (id, task) in plan.tasks() {
            let (stage, labels) = (plan.entry(id).name.clone(), matrix::describe(&task.point));
            if !settings::is_report(&task.config) {
                let tasks = snapshot.lock.stages.entry(stage.clone()).or_default();
                tasks.insert(labels.clone(), locked(run, id, suppress)?);
            }
            snapshot.lineage.push(TaskNode {
                stage,
                labels,
                parents: plan.dependencies(id).collect(),
            });
        }
        Ok(snapshot)
    }
}

fn locked(run: &Run, id: TaskId, suppress: usize) -> Result<LockedTask, Fault> {
    let Some(record) = run.record(id) else {
        return Ok(LockedTask::default());
    };
    let mut locked = LockedTask {
        settings: key_inputs(run, id),
        outputs: record
            .outputs
            .iter()
            .map(|stored| (stored.name.clone(), stored.digest.to_string()))
            .collect(),
        metrics: Vec::new(),
    };
    for (output, declared) in run.plan.task(id).config.outputs.iter().enumerate() {
        if declared.shape == Shape::Metrics {
            locked.add_metrics(&run.table(OutputRef { task: id, output })?, suppress);
        }
    }
    Ok(locked)
}

/// The inputs of a task's key. Upstream outputs appear by name, since their own stage's block has their digests.
fn key_inputs(run: &Run, id: TaskId) -> BTreeMap<String, Json> {
    let (plan, task) = (&run.plan, run.plan.task(id));
    let mut inputs = settings::flat(&task.config);
    inputs.insert("kind".to_owned(), task.config.kind.name.into());
    inputs.insert("version".to_owned(), task.config.kind.version.into());
    for (port, source) in &task.inputs {
        let mut pinned = plan.task(source.task).point.clone();
        pinned.retain(|binding| {
            matrix::find(&task.point, &binding.axis).is_none_or(|own| own.text != binding.text)
        });
        let output = format!(
            "{}.{}",
            plan.entry(source.task).name,
            plan.output(*source).name
        );
        inputs.insert(
            format!("input.{port}"),
            task_name(&output, &matrix::describe(&pinned)).into(),
        );
    }
    for (place, gathering) in &task.gathers {
        inputs.insert(
            format!("gathered.{place}"),
            gathering.from.join(", ").into(),
        );
    }
    for (name, part) in run
        .key_inputs(id)
        .map(|known| known.parts)
        .unwrap_or_default()
    {
        inputs
            .entry(name.replacen(' ', ".", 1))
            .or_insert(part.into());
    }
    inputs
}
