//! The inputs of a task's cache key. They feed both the hash and `plan`'s explanation, so the two cannot disagree.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, value::RawValue};

use super::{
    Gathering, OutputRef, Plan, TaskId,
    sources::{Sources, TaskError},
};
use crate::table::Digest;

/// Everything that can change a task's result. It holds no stage name, path, comment or time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyInputs {
    pub kind: Cow<'static, str>,
    pub version: u32,
    /// Sorted JSON, with defaults filled in.
    pub settings: Arc<RawValue>,
    /// The digests of `input PORT`, `gathered PLACE`, `file PLACE` and `variable NAME`, and a few other facts.
    /// An entry is empty while the task that gives it has not run.
    pub parts: BTreeMap<String, String>,
}

/// What is known about an upstream task's output.
#[derive(Clone, Copy)]
pub(super) enum InputDigest {
    Digest(Digest),
    /// The task was skipped because optional data is missing.
    Absent,
    Pending,
}

/// One key input that differs between two tasks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// A setting's place, such as `fairness.lambda`, or a part, such as `input data`.
    pub what: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|value| value.as_deref().unwrap_or("unset"));
        write!(f, "{}: {old} → {new}", self.what)
    }
}

impl KeyInputs {
    pub(super) fn of(
        plan: &Plan,
        id: TaskId,
        sources: &Sources,
        known: impl Fn(OutputRef) -> InputDigest,
    ) -> Result<Self, TaskError> {
        let task = plan.task(id);
        let config = &task.config;
        let mut parts = BTreeMap::new();
        for (port, source) in &task.inputs {
            let digest = if let InputDigest::Digest(digest) = known(*source) {
                digest.to_string()
            } else {
                String::new()
            };
            parts.insert(["input ", port].concat(), digest);
        }
        let mut digests: BTreeMap<&[String], String> = BTreeMap::new();
        for (place, gathering) in &task.gathers {
            let digest = digests
                .entry(&gathering.from)
                .or_insert_with(|| gathered(plan, gathering, &known));
            parts.insert(["gathered ", place].concat(), digest.clone());
        }
        for file in &config.sources {
            parts.insert(
                ["file ", &file.source.place].concat(),
                sources.identify(file)?,
            );
        }
        for name in &config.environment {
            let hash = |value: std::ffi::OsString| Digest::of(value.as_encoded_bytes()).to_string();
            parts.insert(
                ["variable ", name].concat(),
                std::env::var_os(name).map_or("unset".into(), hash),
            );
        }
        parts.extend(
            config
                .infinities()
                .into_iter()
                .map(|(place, x)| (format!("infinite {place}"), x.to_string())),
        );
        if !has_fma() {
            parts.insert("processor".into(), "without FMA".into());
        }
        let (kind, settings) = (config.kind.name.into(), Arc::clone(&config.json));
        Ok(Self {
            kind,
            version: config.kind.version,
            settings,
            parts,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.parts.values().all(|part| !part.is_empty())
    }

    pub fn key(&self) -> Digest {
        let version = self.version.to_le_bytes();
        let head = [
            self.kind.as_bytes(),
            &version,
            self.settings.get().as_bytes(),
        ];
        let parts = self
            .parts
            .iter()
            .flat_map(|(name, part)| [name.as_bytes(), part.as_bytes()]);
        Digest::of_fields(head.into_iter().chain(parts))
    }

    /// What differs from an earlier task's ingredients, as far as is known yet.
    pub fn changes_from(&self, old: &Self) -> Vec<Change> {
        let change = |what: &str, old: String, new: String| {
            (old != new).then(|| Change {
                what: what.to_owned(),
                old: Some(old),
                new: Some(new),
            })
        };
        if let Some(kind) = change("kind", old.kind.to_string(), self.kind.to_string()) {
            return vec![kind];
        }
        let version = change(
            &format!("the version of `{}`", self.kind),
            old.version.to_string(),
            self.version.to_string(),
        );
        let mut changes = Vec::from_iter(version);
        let [was, is] =
            [old, self].map(|of| serde_json::from_str(of.settings.get()).unwrap_or(Json::Null));
        Change::between("", &was, &is, &mut changes);
        for name in old
            .parts
            .keys()
            .chain(self.parts.keys())
            .collect::<BTreeSet<_>>()
        {
            let [was, is] = [old, self].map(|of| of.parts.get(name));
            if was != is && is.is_none_or(|part| !part.is_empty()) {
                let [old, new] = [was, is].map(|part| part.map(|part| shortened(part)));
                changes.push(Change {
                    what: name.clone(),
                    old,
                    new,
                });
            }
        }
        changes
    }
}

impl Change {
    /// Adds each setting below `place` that differs between two JSON values.
    pub fn between(place: &str, old: &Json, new: &Json, changes: &mut Vec<Change>) {
        let below = |step: &str| {
            if place.is_empty() {
                step.to_owned()
            } else {
                format!("{place}.{step}")
            }
        };
        let nested = |item: &Json| item.is_object() || item.is_array();
        match (old, new) {
            _ if old == new => {}
            (Json::Object(was), Json::Object(is)) => {
                for key in was.keys().chain(is.keys()).collect::<BTreeSet<_>>() {
                    Self::between(&below(key), &old[key], &new[key], changes);
                }
            }
            (Json::Array(was), Json::Array(is))
                if was.len() == is.len() && was.iter().any(nested) =>
            {
                for (index, (was, is)) in was.iter().zip(is).enumerate() {
                    Self::between(&below(&index.to_string()), was, is, changes);
                }
            }
            _ => {
                let shown = |value: &Json| match value {
                    Json::Null => None,
                    Json::String(text) => Some(text.clone()),
                    other => Some(other.to_string()),
                };
                changes.push(Change {
                    what: place.to_owned(),
                    old: shown(old),
                    new: shown(new),
                });
            }
        }
    }
}

fn shortened(part: &str) -> String {
    let is_hash = part.len() >= 64 && part.is_ascii();
    if is_hash {
        part[..part.len() - 52].to_owned()
    } else {
        part.to_owned()
    }
}

/// The hash of the ordered (labels, digest) pairs, or nothing while any digest is unknown.
fn gathered(
    plan: &Plan,
    gathering: &Gathering,
    known: &impl Fn(OutputRef) -> InputDigest,
) -> String {
    let mut parts = Vec::with_capacity(gathering.parts.len());
    for (labels, source) in gathering.labelled(plan) {
        let content = match known(source) {
            InputDigest::Digest(digest) => digest,
            InputDigest::Absent => Digest::ZERO,
            InputDigest::Pending => return String::new(),
        };
        let labels = serde_json::to_vec(&labels).unwrap_or_default();
        parts.push(*Digest::of_fields([&labels[..], content.as_bytes()]).as_bytes());
    }
    Digest::of_fields(parts).to_string()
}

/// Matrix products round differently on a processor without fused multiply-add.
pub(super) fn has_fma() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx2");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return cfg!(target_arch = "aarch64");
}
