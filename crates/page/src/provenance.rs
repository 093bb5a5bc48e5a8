//! What the page says about each stage: its data, what it noted, and its settings.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::StageProvenance;
use effortlab_engine::{Run, TaskId};
use effortlab_gate::settings;
use effortlab_pipeline::language::matrix;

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
    let withholds = settings::withholds_messages(plan);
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
            facts: facts(run, tasks, withholds),
            settings: settings_of(run, tasks),
        }
    };
    order.iter().map(describe).collect()
}

/// One task's credits, files, digests, notes and warnings, as topic and text.
fn task_facts(run: &Run, id: TaskId) -> Vec<(String, String)> {
    let config = &run.plan.task(id).config;
    let credits = config.common.credit.iter();
    let mut facts = Vec::from_iter(credits.map(|text| ("credit".to_owned(), text.clone())));
    for part in run.plan.parts(id) {
        let file = run
            .plan
            .task(part)
            .point
            .last()
            .map_or("", |binding| &binding.text);
        facts.extend(
            task_facts(run, part)
                .into_iter()
                .filter_map(|(topic, text)| match &*topic {
                    "file" => Some((topic, text)),
                    "warning" => Some((topic, format!("{file}: {text}"))),
                    _ => None,
                }),
        );
    }
    let Some(record) = run.record(id) else {
        // Shared results may rest on a file that is not here.
        let pinned = config.sources.iter().filter(|file| !file.source.optional);
        let pinned = pinned.filter_map(|file| Some((file.name(), file.source.sha256.as_ref()?)));
        let left_out = run
            .private_files(id)
            .map(|file| (file.path.clone(), &file.sha256));
        for (name, digest) in left_out.chain(pinned).unique_by(|file| file.1) {
            facts.push((
                "file, not here".to_owned(),
                format!("{name} sha256:{digest}"),
            ));
        }
        return facts;
    };
    if !config.sources.is_empty() {
        let parts = run
            .key_inputs(id)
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
        for stored in &record.outputs {
            let topic = format!("digest of the {}", stored.name);
            facts.push((topic, stored.digest.to_string()));
        }
    }
    facts.extend(record.notes.iter().cloned());
    let warnings = record.warnings.iter();
    facts.extend(warnings.map(|text| ("warning".to_owned(), text.clone())));
    facts
}

/// The facts without what they may quote of people's rows: any warning, and the median or mode that filled a column.
fn without_cells(facts: Vec<(String, String)>) -> Vec<(String, String)> {
    let redacted = |(topic, text): (String, String)| match topic.split_once(" filled with ") {
        Some((column, _)) => (format!("{column} filled"), text),
        None if topic == "warning" => (topic, settings::WITHHELD.to_owned()),
        None => (topic, text),
    };
    Vec::from_iter(IndexSet::<_>::from_iter(facts.into_iter().map(redacted)))
}

/// The tasks' facts, merged. One that holds for only some tasks is prefixed with their common labels.
fn facts(run: &Run, tasks: &[TaskId], withholds: bool) -> Vec<(String, String)> {
    let mut topics: IndexMap<String, IndexMap<String, Vec<TaskId>>> = IndexMap::new();
    for &id in tasks {
        let facts = task_facts(run, id);
        for (topic, text) in if withholds {
            without_cells(facts)
        } else {
            facts
        } {
            let texts = topics.entry(topic).or_default();
            if texts.len() <= MAX_VALUES || texts.contains_key(&text) {
                texts.entry(text).or_default().push(id);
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

/// The axes and then the settings, each with the different values that the tasks give it.
fn settings_of(run: &Run, tasks: &[TaskId]) -> Vec<(String, String)> {
    let mut axes: IndexMap<String, IndexSet<String>> = IndexMap::new();
    let mut by_name: BTreeMap<String, IndexSet<String>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for task in tasks.iter().map(|&id| run.plan.task(id)) {
        for binding in &task.point {
            let values = axes.entry(format!("axis {}", binding.axis)).or_default();
            values.insert(binding.text.clone());
        }
        if !settings::is_report(&task.config) && seen.insert(Arc::as_ptr(&task.config)) {
            for (name, value) in settings::flat(&task.config) {
                let values = by_name.entry(name).or_default();
                values.insert(settings::text(&value));
            }
        }
    }
    let joined = |(name, values): (String, IndexSet<String>)| {
        let more = (values.len() > MAX_VALUES).then(|| "…".to_owned());
        let shown = values.into_iter().take(MAX_VALUES).chain(more);
        (name, Vec::from_iter(shown).join(" | "))
    };
    axes.into_iter().chain(by_name).map(joined).collect()
}
