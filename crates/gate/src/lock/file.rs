//! The lock file: JSON, laid out so that git merges it.
//!
//! Each stage is an independent block with fixed first and last lines, and there is no global checksum.
//! Within a block, whatever the tasks share is written once, and each task takes one line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::LockSettings;
use super::{Lock, LockedTask};

/// Raise this when a release before it would misread the file. Every earlier format stays readable.
const FORMAT: u64 = 1;

/// Why a lock file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("it has format {0}, and this release reads up to {FORMAT}; upgrade effortlab")]
    Newer(u64),
    #[error("it has an unresolved merge conflict; `effortlab lock` writes it anew")]
    Conflict,
    #[error("it is damaged ({0}); `effortlab lock` writes it anew")]
    Malformed(String),
    #[error(
        "effortlab did not write it, and will not replace it; a lock file takes its pipeline's name, so rename the pipeline"
    )]
    Foreign,
}

#[derive(Deserialize)]
struct Header {
    format: u64,
}

#[derive(Deserialize)]
struct File {
    stages: BTreeMap<String, StageEntry>,
    lock: Option<LockSettings>,
}

#[derive(Deserialize)]
struct StageEntry {
    settings: BTreeMap<String, Json>,
    /// The different lists of metric names that the tasks have.
    #[serde(default)]
    metrics: Vec<Vec<String>>,
    tasks: BTreeMap<String, TaskEntry>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct TaskEntry {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    settings: BTreeMap<String, Json>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    /// Which of the block's lists names the values; the first by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<Option<f64>>,
    /// Under a tolerance. It is there even if all are null, and so tells that the values are not rounded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    n: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "all_null")]
    low: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "all_null")]
    high: Vec<Option<f64>>,
}

fn all_null(numbers: &[Option<f64>]) -> bool {
    numbers.iter().all(Option::is_none)
}

/// Whether `text` is one of our locks, however damaged. Many other tools have a `NAME.lock` too.
fn is_ours(text: &str) -> bool {
    let squeezed: String = text.split_whitespace().collect();
    r#"{"format":1,"stages":"#.starts_with(&squeezed)
        || squeezed.contains(r#""format":"#) && squeezed.contains("stages")
        || squeezed.contains(r#""tasks":{"#) && squeezed.contains(r#""outputs":{"#)
}

impl Lock {
    /// Reads a lock file.
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self, LockError> {
        Self::decode(bytes.as_ref()).map_err(|error| match error {
            LockError::Newer(_) => error,
            _ if is_ours(&effortlab_text::encoding::decode(bytes.as_ref(), None).text) => error,
            _ => LockError::Foreign,
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, LockError> {
        let text = &effortlab_text::encoding::decode_strict(bytes)
            .ok_or_else(|| LockError::Malformed("it is not UTF-8 text".to_owned()))?;
        if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            return Err(LockError::Conflict);
        }
        let malformed = |error: serde_json::Error| LockError::Malformed(error.to_string());
        let Header { format } = serde_json::from_str(text).map_err(malformed)?;
        if format > FORMAT {
            return Err(LockError::Newer(format));
        }
        let File {
            stages,
            lock: settings,
        } = serde_json::from_str(text).map_err(malformed)?;
        let mut lock = Self {
            settings,
            ..Self::default()
        };
        for (stage, block) in stages {
            let mut tasks = BTreeMap::new();
            for (labels, line) in block.tasks {
                let names = block
                    .metrics
                    .get(line.metrics.unwrap_or(0))
                    .map_or(&[][..], Vec::as_slice);
                let details = [&line.n, &line.low, &line.high];
                let misfits = |list: &Vec<_>, length| !list.is_empty() && list.len() != length;
                if misfits(&line.values, names.len())
                    || details.iter().any(|list| misfits(list, line.values.len()))
                {
                    let task = super::task_name(&stage, &labels);
                    return Err(LockError::Malformed(format!(
                        "the values of {task} do not fit their names"
                    )));
                }
                let row = |row| details.map(|list| list.get(row).copied().flatten());
                let mut task = LockedTask {
                    details: (0..line.n.len()).map(row).collect(),
                    outputs: line.outputs,
                    is_partial: line.partial,
                    metrics: names.iter().cloned().zip(line.values).collect(),
                    ..LockedTask::default()
                };
                if !task.is_skipped() {
                    task.settings = block.settings.clone();
                    task.settings.extend(line.settings);
                }
                task.settings
                    .values_mut()
                    .for_each(crate::settings::hide_passwords);
                tasks.insert(labels, task);
            }
            lock.stages.insert(stage, tasks);
        }
        Ok(lock)
    }

    /// The lock file's text.
    pub fn to_text(&self) -> String {
        let blocks = self
            .stages
            .iter()
            .map(|(stage, tasks)| member(stage, block(tasks)));
        let file = [
            member("format", FORMAT.to_string()),
            member("stages", lines('{', blocks, '}')),
        ];
        let settings = self
            .settings
            .iter()
            .map(|settings| member("lock", compact(settings)));
        lines('{', file.into_iter().chain(settings), '}') + "\n"
    }
}

fn block(tasks: &BTreeMap<String, LockedTask>) -> String {
    let mut ran = tasks.values().filter(|task| !task.is_skipped());
    let mut shared = ran
        .next()
        .map(|task| task.settings.clone())
        .unwrap_or_default();
    for task in ran {
        shared.retain(|name, value| task.settings.get(name) == Some(value));
    }
    let mut name_lists: Vec<Vec<&String>> = Vec::new();
    let mut task_lines = Vec::new();
    for (labels, task) in tasks {
        let names: Vec<&String> = task.metrics.iter().map(|(name, _)| name).collect();
        if !names.is_empty() && !name_lists.contains(&names) {
            name_lists.push(names.clone());
        }
        let mut settings = task.settings.clone();
        settings.retain(|name, _| !shared.contains_key(name));
        let [n, low, high] = [0, 1, 2].map(|at| task.details.iter().map(|row| row[at]).collect());
        let line = TaskEntry {
            n,
            low,
            high,
            settings,
            outputs: task.outputs.clone(),
            partial: task.is_partial,
            metrics: name_lists
                .iter()
                .position(|list| *list == names)
                .filter(|&position| position > 0),
            values: task.metrics.iter().map(|(_, value)| *value).collect(),
        };
        task_lines.push(member(labels, compact(&line)));
    }
    let settings = shared
        .iter()
        .map(|(name, value)| member(name, compact(value)));
    let mut members = vec![member("settings", lines('{', settings, '}'))];
    if !name_lists.is_empty() {
        let list = |names: &Vec<&String>| lines('[', names.iter().map(compact), ']');
        let lists = lines('[', name_lists.iter().map(list), ']');
        members.push(member("metrics", lists));
    }
    members.push(member("tasks", lines('{', task_lines, '}')));
    lines('{', members, '}')
}

fn compact(value: &impl Serialize) -> String {
    // These types have text keys and no custom serializer, so this cannot fail.
    serde_json::to_string(value).unwrap_or_default()
}

fn member(name: &str, value: String) -> String {
    format!("{}: {value}", compact(&name))
}

/// `items` between brackets, each starting a line of its own.
fn lines(open: char, items: impl IntoIterator<Item = String>, close: char) -> String {
    let items: Vec<String> = items.into_iter().collect();
    match items.is_empty() {
        true => format!("{open}{close}"),
        false => format!(
            "{open}\n  {}\n{close}",
            items.join(",\n").replace('\n', "\n  ")
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never edit this file: every release must go on reading it.
    const FORMAT_1: &str = include_str!("../../../../tests/fixtures/lock/format-1.lock");

    #[test]
    fn format_1_opens_and_is_written_back_unchanged() {
        let lock = Lock::parse(FORMAT_1).unwrap();
        let fit = lock.get("fit", "method=kde").unwrap();
        assert_eq!(
            (&fit.settings["kind"], &fit.settings["fairness.lambda"]),
            (&Json::from("train"), &Json::from(0.8))
        );
        let metrics = &lock.get("audit", "method=kde").unwrap().metrics;
        assert_eq!(
            metrics[1],
            (
                "equal_improvability at=1.1 attribute=age deviation".to_owned(),
                None
            )
        );
        assert_eq!(
            lock.get("audit", "method=erm").unwrap().metrics,
            [("error_rate overall".to_owned(), Some(0.22))]
        );
        assert!(lock.get("census", "").unwrap().is_skipped());
        assert_eq!(lock.to_text(), FORMAT_1.replace("\r\n", "\n"));
    }

    #[test]
    fn a_file_that_cannot_be_trusted_is_refused() {
        let newer = r#"{"format": 2, "stages": "anything"}"#;
        assert!(matches!(Lock::parse(newer), Err(LockError::Newer(2))));
        assert!(matches!(
            Lock::parse(format!("<<<<<<< HEAD\n{FORMAT_1}")),
            Err(LockError::Conflict)
        ));
        for text in [
            &FORMAT_1[..FORMAT_1.len() / 2],
            &FORMAT_1.replace("[0.22]", "[0.22,1]"),
            "",
        ] {
            assert!(matches!(Lock::parse(text), Err(LockError::Malformed(_))));
        }
        for text in [
            "numpy==2.0\n",
            "schema: '2.0'\nstages:\n  train: {}\n",
            "<<<<<<< HEAD\nnumpy==2.0\n",
            r#"{"format": 1, "packages": []}"#,
        ] {
            assert!(matches!(Lock::parse(text), Err(LockError::Foreign)));
        }
    }
}
