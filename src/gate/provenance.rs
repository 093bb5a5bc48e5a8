//! What the page says about each stage: its data, what it noted, and its settings.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::settings;
use crate::engine::{Run, TaskId};
use crate::report::page::StageProvenance;
use crate::spec::matrix;

/// A topic or setting with more different values than this shows only the first ones.
const MAX_VALUES: usize = 12;

/// The facts of every stage, each after the stages that it reads.
pub fn stages(run: &Run) -> Vec<StageProvenance> {
    let plan = &run.plan;
    let edges = plan.stage_edges();
    let inputs = |stage: usize| {
        edges
            .iter()
            .filter(move |edge| edge.1 == stage)
            .map(|edge| edge.0)
    };
    // Topological order, otherwise in the order written.
    let (mut waiting, mut order): (Vec<usize>, Vec<usize>) =
        ((0..plan.pipeline.stages.len()).collect(), Vec::new());
    while !waiting.is_empty() {
        let ready = waiting
            .iter()
            .position(|&stage| inputs(stage).all(|input| order.contains(&input)));
        order.push(waiting.remove(ready.unwrap_or(0)));
    }
    let describe = |&stage: &usize| {
        let tasks = plan.tasks_of(stage);
        StageProvenance {
            name: plan.pipeline.stages[stage].name.clone(),
            kind: tasks
                .first()
                .map_or("", |&id| plan.task(id).config.kind.name)
                .to_owned(),
            tasks: tasks.len(),
            skipped: tasks.iter().filter(|&&id| run.record(id).is_none()).count(),
            inputs: inputs(stage)
                .filter_map(|input| order.iter().position(|&placed| placed == input))
                .collect(),
            facts: facts(run, tasks),
            settings: settings_of(run, tasks),
        }
    };
    order.iter().map(describe).collect()
}

/// One task's credits, files, digests, notes and warnings, as topic and text.
fn task_facts(run: &Run, id: TaskId) -> Vec<(String, String)> {
    let config = &run.plan.task(id).config;
    let mut facts: Vec<_> = config
        .common
        .credit
        .iter()
        .map(|credit| ("credit".to_owned(), credit.clone()))
        .collect();
    let Some(record) = run.record(id) else {
        return facts;
    };
    if !config.sources.is_empty() {
        let parts = run
            .ingredients(id)
            .map(|known| known.parts)
            .unwrap_or_default();
        for file in &config.sources {
            let digest = parts
                .get(&format!("file {}", file.source.place))
                .map_or("", String::as_str);
            facts.push(("file".to_owned(), format!("{} {digest}", file.name())));
        }
    }
    if run.plan.task(id).inputs.is_empty() && run.plan.task(id).gathers.is_empty() {
        facts.extend(record.outputs.iter().map(|stored| {
            (
                format!("digest of the {}", stored.name),
                stored.digest.to_string(),
            )
        }));
    }
    facts.extend(record.notes.iter().cloned());
    facts.extend(
        record
            .warnings
            .iter()
            .map(|warning| ("warning".to_owned(), warning.clone())),
    );
    facts
}

/// The tasks' facts, merged. One that holds for only some tasks is prefixed with their common labels.
fn facts(run: &Run, tasks: &[TaskId]) -> Vec<(String, String)> {
    type Texts = Vec<(String, Vec<TaskId>)>;
    let mut topics: Vec<(String, Texts)> = Vec::new();
    for &id in tasks {
        for (topic, text) in task_facts(run, id) {
            let texts = list_for(&mut topics, topic);
            if texts.len() <= MAX_VALUES || texts.iter().any(|(known, _)| *known == text) {
                list_for(texts, text).push(id);
            }
        }
    }
    let shared_labels = |ids: &[TaskId]| {
        let mut shared = ids
            .first()
            .map(|&id| run.plan.task(id).point.clone())
            .unwrap_or_default();
        let has = |id: TaskId, axis: &str, label: &str| {
            matrix::find(&run.plan.task(id).point, axis).is_some_and(|own| own.text == label)
        };
        shared.retain(|binding| ids.iter().all(|&id| has(id, &binding.axis, &binding.text)));
        matrix::describe(&shared)
    };
    let mut facts = Vec::new();
    for (topic, texts) in topics {
        for (index, (text, ids)) in texts.into_iter().enumerate() {
            let text = match shared_labels(&ids) {
                _ if index == MAX_VALUES => "and others".to_owned(),
                _ if ids.len() >= tasks.len() => text,
                labels if labels.is_empty() => {
                    format!("{} of {} tasks: {text}", ids.len(), tasks.len())
                }
                labels if ids.len() == 1 => format!("{labels}: {text}"),
                labels => format!("{labels} ({} tasks): {text}", ids.len()),
            };
            facts.push((topic.clone(), text));
        }
    }
    facts
}

/// The list under `name`, added at the end if it is new.
fn list_for<T>(lists: &mut Vec<(String, Vec<T>)>, name: String) -> &mut Vec<T> {
    let position = lists
        .iter()
        .position(|(known, _)| *known == name)
        .unwrap_or_else(|| {
            lists.push((name, Vec::new()));
            lists.len() - 1
        });
    &mut lists[position].1
}

/// The axes and then the settings, each with the different values that the tasks give it.
fn settings_of(run: &Run, tasks: &[TaskId]) -> Vec<(String, String)> {
    let add = |values: &mut Vec<String>, value: &String| {
        if values.len() <= MAX_VALUES {
            super::add_new(values, [value]);
        }
    };
    let (mut axes, mut by_name, mut seen) = (Vec::new(), BTreeMap::new(), HashSet::new());
    for task in tasks.iter().map(|&id| run.plan.task(id)) {
        for binding in &task.point {
            add(
                list_for(&mut axes, format!("axis {}", binding.axis)),
                &binding.text,
            );
        }
        if !settings::is_report(&task.config) && seen.insert(Arc::as_ptr(&task.config)) {
            for (name, value) in settings::flat(&task.config) {
                add(by_name.entry(name).or_default(), &settings::text(&value));
            }
        }
    }
    let joined = |(name, mut values): (String, Vec<String>)| {
        if let Some(excess) = values.get_mut(MAX_VALUES) {
            *excess = "…".to_owned();
        }
        (name, values.join(" | "))
    };
    axes.into_iter().chain(by_name).map(joined).collect()
}
