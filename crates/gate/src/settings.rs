//! A task's settings as a flat list, for the lock and the page.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value as Json;

use effortlab_engine::plan::Config;
use effortlab_engine::{Plan, Run};
use effortlab_pipeline::kind::Shape;

/// The settings by name, flattened by one level (`optimizer.rate`), without those that are unset.
pub fn flat(config: &Config) -> BTreeMap<String, Json> {
    let mut flat = BTreeMap::new();
    for (name, value) in
        serde_json::from_str::<BTreeMap<String, Json>>(config.json.get()).unwrap_or_default()
    {
        match value {
            Json::Object(entries) => {
                for (key, value) in entries {
                    flat.insert(format!("{name}.{key}"), value);
                }
            }
            Json::Array(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
                for (index, item) in items.into_iter().enumerate() {
                    flat.insert(format!("{name}.{index}"), item);
                }
            }
            _ => flat.extend([(name, value)]),
        }
    }
    flat.retain(|_, value| prune(value));
    flat
}

/// Removes what is unset inside `value`, and says whether it is set itself.
fn prune(value: &mut Json) -> bool {
    match value {
        Json::Null => return false,
        Json::Object(entries) => entries.retain(|_, value| prune(value)),
        Json::Array(items) => items.iter_mut().for_each(|item| _ = prune(item)),
        _ => {}
    }
    true
}

/// A setting's value for a reader: text without quotes, and room to break a long list.
pub fn text(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!(
            "[{}]",
            items.iter().map(text).collect::<Vec<_>>().join(", ")
        ),
        Json::Object(entries) => {
            let entries: Vec<String> = entries
                .iter()
                .map(|(key, value)| format!("{key}: {}", text(value)))
                .collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// Whether the task makes a report.
pub fn is_report(config: &Config) -> bool {
    config
        .outputs
        .iter()
        .any(|output| output.shape == Shape::Report)
}

/// The largest `suppress` threshold of any report. It applies to claims and locks too.
pub fn suppression(run: &Run) -> usize {
    let reports = run.plan.tasks().filter(|(_, task)| is_report(&task.config));
    reports
        .filter_map(|(_, task)| flat(&task.config).get("suppress")?.as_u64())
        .max()
        .unwrap_or(0) as usize
}

/// Whether any stage sets `suppress`. Warnings and errors may quote people's cells, so pages and summaries then leave their text out.
pub fn withholds_messages(plan: &Plan) -> bool {
    let mut configs = (plan.tasks().map(|(_, task)| &task.config))
        .unique_by(|config| std::sync::Arc::as_ptr(config))
        .filter(|config| config.json.get().contains("\"suppress\":"));
    configs.any(|config| flat(config).get("suppress").and_then(Json::as_u64) > Some(0))
}

/// What stands in place of a message that is withheld.
pub const WITHHELD: &str = "withheld under `suppress`, since it may quote the data; the log has it";

/// An error as a page or a summary may show it.
pub fn quoted(plan: &Plan, error: &impl ToString) -> String {
    match withholds_messages(plan) {
        true => format!("the error is {WITHHELD}"),
        false => error.to_string(),
    }
}
