//! The inputs of a task's cache key. They feed both the hash and `plan`'s explanation, so the two cannot disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json, value::RawValue};

use super::plan::SourceFile;
use super::{Gathering, OutputRef, Plan, TaskId, outcome::TaskError, sources::Sources};
use effortlab_pipeline::kind::{Shape, StageError};
use effortlab_pipeline::program::Environment;
use effortlab_table::Digest;
use itertools::Itertools;

/// Starts the name of the part that says in which folder a file of code lies.
pub(super) const FOLDER: &str = "folder ";

/// All that a task declares, and that can change its result. It holds no stage name, comment or time, and no path but that of code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyInputs {
    pub kind: Cow<'static, str>,
    pub version: u32,
    /// Sorted JSON, without the defaults.
    pub settings: Arc<RawValue>,
    /// The digests of `input PORT`, `gathered PLACE`, `file PLACE` and `variable NAME`, and a few other facts.
    pub parts: BTreeMap<String, String>,
}

/// A task's key inputs, of which some may wait for upstream tasks. Only complete ones have a key.
pub(super) struct PartialKeyInputs {
    pub known: KeyInputs,
    /// The parts that are not known yet, each with the output that it waits for.
    pending: Vec<(String, OutputRef)>,
}

/// What is known about an upstream task's output.
#[derive(Clone, Copy)]
pub(super) enum InputDigest {
    Digest(Digest),
    /// The task was skipped because optional data is missing. The digest is that of the reason, which reports quote.
    Absent(Digest),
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

impl PartialKeyInputs {
    pub fn of(
        plan: &Plan,
        id: TaskId,
        (sources, environment): (&Sources, &Environment),
        known: impl Fn(OutputRef) -> InputDigest,
    ) -> Result<Self, TaskError> {
        let task = plan.task(id);
        let config = &task.config;
        let (mut parts, mut pending) = (BTreeMap::new(), Vec::new());
        let mut add = |name, digest: Result<Digest, OutputRef>| match digest {
            Ok(digest) => drop(parts.insert(name, digest.to_string())),
            Err(source) => pending.push((name, source)),
        };
        for (port, source) in &task.inputs {
            let digest = match known(*source) {
                InputDigest::Digest(digest) => Ok(digest),
                InputDigest::Absent(_) | InputDigest::Pending => Err(*source),
            };
            add(["input ", port].concat(), digest);
        }
        let (mut digests, mut reads) = (BTreeMap::new(), BTreeMap::new());
        for (place, gathering) in &task.gathers {
            let digest = digests.entry(Arc::as_ptr(gathering));
            let digest = digest.or_insert_with(|| gathered(plan, gathering, &known));
            // One setting may read several stages, as a figure's `x` and `y` do.
            let name = match *reads.entry(place).and_modify(|n| *n += 1).or_insert(1) {
                1 => format!("gathered {place}"),
                nth => format!("gathered {place} ({nth})"),
            };
            add(name, *digest);
        }
        for file in &config.sources {
            parts.insert(file_part(file), sources.identify(file)?);
            if file.source.is_named {
                parts.insert(["name ", &file.source.place].concat(), file.name());
            }
            if let Some(path) = file.path.as_ref().filter(|_| file.source.is_code) {
                parts.insert(
                    [FOLDER, &file.source.place].concat(),
                    environment.name_of_folder(path),
                );
            }
        }
        for name in &config.declared.environment {
            let hash = |value: std::ffi::OsString| Digest::of(value.as_encoded_bytes()).to_string();
            let value = std::env::var_os(name).map_or("unset".into(), hash);
            parts.insert(["variable ", name].concat(), value);
        }
        if let Some((place, run)) = &config.declared.fingerprint {
            let folder = &config.body.locate(place).span().document.folder;
            let digest = (sources.fingerprints).digest(
                environment,
                run,
                folder,
                &config.declared.environment,
            );
            let digest = digest.map_err(|message| StageError::new(message).at(*place))?;
            parts.insert("fingerprint".into(), digest.to_string());
        }
        for (place, x) in &config.infinities {
            parts.insert(format!("infinite {place}"), x.to_string());
        }
        // An allowed doubt leaves the columns that the task passes on.
        let allowed = config.common.allow.names().join(", ");
        parts.extend((!allowed.is_empty()).then(|| ("allow".into(), allowed)));
        let has_metrics = || config.outputs.iter().any(|one| one.shape == Shape::Metrics);
        if plan.suppress(id) > config.suppress.max(1) && has_metrics() {
            parts.insert("report suppress".into(), plan.suppress(id).to_string());
        }
        if !has_fma() {
            parts.insert("processor".into(), "without FMA".into());
        }
        let known = KeyInputs {
            kind: config.kind.name.into(),
            version: config.kind.version,
            settings: Arc::clone(&config.json),
            parts,
        };
        Ok(Self { known, pending })
    }

    /// The complete inputs, or else an output that they wait for.
    pub fn complete(&self) -> Result<&KeyInputs, OutputRef> {
        self.pending.first().map_or(Ok(&self.known), |p| Err(p.1))
    }

    /// What differs from an earlier task's key inputs, among those that are known.
    pub fn changes_from(&self, old: &KeyInputs) -> Vec<Change> {
        let (new, mut changes) = (&self.known, Vec::new());
        if old.kind != new.kind {
            Change::between("kind", &json!(old.kind), &json!(new.kind), &mut changes);
            return changes;
        }
        // Another version may store its settings in another way.
        if old.version != new.version {
            let what = format!("the version of `{}`", new.kind);
            Change::between(
                &what,
                &json!(old.version),
                &json!(new.version),
                &mut changes,
            );
            return changes;
        }
        let [was, is] =
            [old, new].map(|of| serde_json::from_str(of.settings.get()).unwrap_or(Json::Null));
        Change::between("", &was, &is, &mut changes);
        for name in BTreeSet::from_iter(old.parts.keys().chain(new.parts.keys())) {
            let [was, is] = [old, new].map(|of| of.parts.get(name));
            if was != is && !self.pending.iter().any(|(pending, _)| pending == name) {
                changes.push(Change::of_part(
                    name.clone(),
                    [was, is].map(|part| part.map(String::as_str)),
                ));
            }
        }
        changes
    }
}

fn file_part(file: &SourceFile) -> String {
    ["file ", &file.source.place].concat()
}

impl KeyInputs {
    /// The digest that stands for one of the task's files.
    pub fn file(&self, file: &SourceFile) -> Option<&String> {
        self.parts.get(&file_part(file))
    }

    pub fn key(&self) -> Digest {
        let (version, settings) = (self.version.to_le_bytes(), self.settings.get());
        let head = [self.kind.as_bytes(), &version, settings.as_bytes()];
        let parts = self.parts.iter();
        let parts = parts.flat_map(|(name, part)| [name.as_bytes(), part.as_bytes()]);
        Digest::of_fields(head.into_iter().chain(parts))
    }
}

impl Change {
    /// A change from one state to another, with any hash shortened.
    pub(super) fn of_part(what: String, states: [Option<&str>; 2]) -> Self {
        let [old, new] = states.map(|state| state.map(shortened));
        Self { what, old, new }
    }

    /// Adds each setting below `place` that differs between two JSON values.
    pub fn between(place: &str, old: &Json, new: &Json, changes: &mut Vec<Change>) {
        let below = |step: &str| match place {
            "" => step.to_owned(),
            _ => format!("{place}.{step}"),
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
    let is_hash = part.len() >= 64
        && part
            .bytes()
            .rev()
            .take(64)
            .all(|byte| byte.is_ascii_hexdigit());
    part[..part.len() - if is_hash { 52 } else { 0 }].to_owned()
}

/// The hash of the ordered (labels, digest) pairs, or else an output whose digest is pending.
fn gathered(
    plan: &Plan,
    gathering: &Gathering,
    known: &impl Fn(OutputRef) -> InputDigest,
) -> Result<Digest, OutputRef> {
    let mut parts = Vec::with_capacity(gathering.parts.len());
    for (labels, source) in gathering.labelled(plan) {
        let content = match known(source) {
            InputDigest::Digest(digest) | InputDigest::Absent(digest) => digest,
            InputDigest::Pending => return Err(source),
        };
        let labels = serde_json::to_vec(&labels).unwrap_or_default();
        parts.push(*Digest::of_fields([&labels[..], content.as_bytes()]).as_bytes());
    }
    Ok(Digest::of_fields(parts))
}

/// Matrix products round differently on a processor without fused multiply-add.
pub(super) fn has_fma() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx2");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return cfg!(target_arch = "aarch64");
}
