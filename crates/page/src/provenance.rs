//! What the page says about each stage: its data, what it noted, and its settings.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::StageProvenance;
use effortlab_engine::{Run, TaskId, WITHHELD, plan::SourceFile};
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

/// One task's credits, files, digests, notes and warnings, as topic and text. None quotes a private cell.
fn task_facts(run: &Run, id: TaskId) -> IndexSet<(String, String)> {
    let task = run.plan.task(id);
    let credits = task.config.common.credit.iter();
    let mut facts: IndexSet<_> = credits
        .map(|text| ("credit".to_owned(), text.clone()))
        .collect();
    let warnings = |id: TaskId, prefix: String| {
        let given = run.record(id).into_iter().flat_map(|one| &one.warnings);
        given.map(move |text| match run.plan.may_quote(id) {
            false => ("warning".to_owned(), WITHHELD.to_owned()),
            true => ("warning".to_owned(), format!("{prefix}{text}")),
        })
    };
    for part in run.plan.parts(id) {
        let file = run.plan.task(part).point.last();
        facts.extend(files(run, part));
        let name = file.map_or("", |binding| &binding.text);
        facts.extend(warnings(part, format!("{name}: ")));
    }
    let Some(record) = run.record(id) else {
        // Shared results may rest on a file that is not here.
        let pinned = task
            .config
            .sources
            .iter()
            .filter(|file| !file.source.optional);
        let pinned = pinned.filter_map(|file| Some((file.name(), file.source.sha256.as_ref()?)));
        let left_out = run
            .private_files(id)
            .map(|file| (file.path.clone(), &file.sha256));
        for (name, digest) in left_out.chain(pinned).unique_by(|file| file.1) {
            facts.insert((
                "file, not here".to_owned(),
                format!("{name} sha256:{digest}"),
            ));
        }
        return facts;
    };
    facts.extend(files(run, id));
    if task.inputs.is_empty() && task.gathers.is_empty() {
        for stored in &record.outputs {
            facts.insert((
                format!("digest of the {}", stored.name),
                stored.digest.to_string(),
            ));
        }
    }
    facts.extend(record.notes.iter().cloned());
    let withholds = !run.plan.may_quote(id);
    facts.extend(record.quotes.iter().filter(|_| !withholds).cloned());
    let doubts = record
        .doubts
        .iter()
        .filter(|(_, text)| !withholds && !text.is_empty());
    facts.extend(doubts.map(|(name, text)| (format!("allowed {name}"), text.clone())));
    facts.extend(warnings(id, String::new()));
    facts
}

/// Each file that a finished task has read, with its digest.
fn files(run: &Run, id: TaskId) -> Vec<(String, String)> {
    let sources = &run.plan.task(id).config.sources;
    if sources.is_empty() || run.record(id).is_none() {
        return Vec::new();
    }
    let inputs = run.key_inputs(id);
    let fact = |file: &SourceFile| {
        let digest = inputs.as_ref().and_then(|inputs| inputs.file(file));
        (
            "file".to_owned(),
            format!("{} {}", file.name(), digest.map_or("", String::as_str)),
        )
    };
    sources.iter().map(fact).collect()
}

/// The tasks' facts, merged. One that holds for only some tasks is prefixed with their common labels.
fn facts(run: &Run, tasks: &[TaskId]) -> Vec<(String, String)> {
    let mut topics: IndexMap<String, IndexMap<String, Vec<TaskId>>> = IndexMap::new();
    for &id in tasks {
        for (topic, text) in task_facts(run, id) {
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
        if !task.config.is_report() && seen.insert(Arc::as_ptr(&task.config)) {
            let all = settings::flat(&task.config, task.config.full_settings());
            let is_empty = |value: &Json| *value == json!({}) || *value == json!([]);
            for (name, value) in all.into_iter().filter(|(_, value)| !is_empty(value)) {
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
