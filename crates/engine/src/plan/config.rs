//! One task's settings: filled in, read, checked, and reduced to what the engine needs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{path::PathBuf, sync::Arc, time::Duration};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Value as Json, value::RawValue};

use super::listing::ListingError;
use effortlab_doubt::{Allow, DoubtName};
use effortlab_pipeline::kind::{Declaration, Kind, Output, Settings, Shape, Source, StageError};
use effortlab_pipeline::language::{Entry, Fault, Faults, Node};
use effortlab_table::Value;
use effortlab_text::address;

/// Keys that every stage takes. Of these, only the names under `allow` are part of a task's key.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Common {
    /// What may go to remotes and archives: all outputs (`true`), none (`false`), or those listed, such as `[metrics]`. For a simulation by a program, `true` is only the metrics. Rows, models and logs that repeat a private input stay private all the same. If unset, a stage is shared unless it reads a local file or a secret address, runs a program, or has a private input.
    pub share: Option<Share>,
    /// Cluster resources to request for each task.
    #[serde(default)]
    pub resources: Resources,
    /// Attribution and licence of the data, shown in the report.
    pub credit: Option<String>,
    /// Guesses in this stage that nobody has checked yet, as `init` drafts them. Each stands at the top of the report, and no claim that rests on one passes `check`.
    pub unconfirmed: Option<Vec<String>>,
    /// The [doubts](doubts.md) that are meant here, each with the reason, which the report shows: `{NAME: REASON}`.
    #[serde(default)]
    pub allow: Allow,
}

impl Common {
    /// These, and the keys that the planner reads itself.
    pub const KEYS: [&str; 8] = [
        "kind",
        "matrix",
        "exclude",
        "share",
        "resources",
        "credit",
        "unconfirmed",
        "allow",
    ];
}

/// What a stage shares.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected `true`, `false` or a list of outputs, such as `[metrics]`"
)]
#[schemars(inline)]
pub enum Share {
    All(bool),
    Only(Vec<String>),
}

/// Cluster resources to request for each task.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    /// Number of CPUs; 1 if unset.
    pub cpus: Option<std::num::NonZeroU32>,
    /// Memory, such as `4GB`.
    #[serde(default, deserialize_with = "size")]
    #[schemars(with = "Option<String>")]
    pub memory: Option<u64>,
    /// Time limit, such as `30m` or `2h`.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Duration>,
    /// Number of GPUs, for a program that uses them.
    pub gpus: Option<u32>,
    /// The partition to submit to.
    pub partition: Option<String>,
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let size = text
        .parse::<bytesize::ByteSize>()
        .ok()
        .filter(|_| text.ends_with(char::is_alphabetic));
    size.map(|size| Some(size.0))
        .ok_or_else(|| D::Error::custom("expected a size with its unit, such as `4GB`"))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let parsed = humantime::parse_duration(&String::deserialize(deserializer)?);
    parsed
        .map(Some)
        .map_err(|_| D::Error::custom("expected a time with its unit, such as `30m` or `2h`"))
}

/// A file that a task reads, with its path resolved.
#[derive(Debug)]
pub struct SourceFile {
    pub source: Source,
    pub path: Option<PathBuf>,
    /// Why a folder or a pattern gave no files.
    pub unlisted: Option<ListingError>,
}

/// The settings of a task that reads one file for another task of its stage. It is cached by itself, so
/// that a new file is the only one to be read.
pub struct Part {
    /// The input that it is to that task.
    pub port: String,
    /// The file's name below its folder.
    pub name: String,
    pub config: Arc<Config>,
}

/// The settings of one or more tasks. The typed form is not kept: an executor reads it from `body` again.
pub struct Config {
    pub kind: Arc<Kind>,
    /// The stage's own keys, with every `$` filled in.
    pub body: Node,
    /// The settings as the key sees them: sorted, and without defaults, paths and names.
    pub json: Arc<RawValue>,
    /// Empty if the settings have faults.
    pub outputs: Vec<Output>,
    pub sources: Vec<SourceFile>,
    /// For a folder or a pattern, the task that reads each file.
    pub parts: Vec<Part>,
    /// Whether this is one of those tasks. They are not among their stage's own.
    pub is_part: bool,
    pub(crate) declared: Declaration,
    /// Whether it mostly waits, as for a program, and so runs outside the rayon pool.
    pub waits: bool,
    /// Whether it runs a program.
    pub runs_program: bool,
    /// Its `suppress`: the least number of people behind a value that it shows.
    pub suppress: usize,
    /// In an archive, what this release refuses in the settings. The task can be read there, but not run.
    pub(crate) objections: Vec<StageError>,
    /// The places that hold an infinite number, with its sign. JSON writes either infinity as `null`, so the key needs them separately.
    pub infinities: Vec<(String, f64)>,
    /// A hash of the settings that it reads, and of its files' paths.
    pub(super) effect: u64,
    /// The ports that it does not read.
    pub(super) unread_ports: Vec<&'static str>,
    pub common: Common,
}

impl Config {
    /// Reads a stage whose `$` values are filled in. `complete` is false if invalid entries were dropped while filling.
    /// It also gives the settings that the task does not read.
    pub(super) fn read(
        kind: &Arc<Kind>,
        entry: &Entry,
        filled: &Node,
        complete: bool,
        faults: &mut Faults,
    ) -> (Self, Vec<StageError>) {
        let mut misspelt = Faults::default();
        let body = (kind.verbatim.iter()).fold(filled.without(&Common::KEYS), |body, place| {
            body.with_verbatim(*place, &mut misspelt)
        });
        faults.extend(
            misspelt
                .into_iter()
                .filter(|fault| !(entry.is_old_archive && fault.doubt.is_some())),
        );
        let mut unread = Vec::new();
        let mut config = Self {
            kind: Arc::clone(kind),
            body,
            json: RawValue::NULL.to_owned().into(),
            outputs: Vec::new(),
            sources: Vec::new(),
            parts: Vec::new(),
            is_part: false,
            declared: Declaration::default(),
            waits: false,
            runs_program: false,
            suppress: 0,
            objections: Vec::new(),
            infinities: Vec::new(),
            effect: 0,
            unread_ports: Vec::new(),
            common: filled.read(faults).unwrap_or_default(),
        };
        if let Some(settings) = config.body.read_with(kind.read, complete, faults) {
            unread = settings.unread();
            let mut errors = settings.check();
            if entry.is_old_archive {
                config.objections = std::mem::take(&mut errors);
            }
            errors.extend(config.load_settings(settings.as_ref(), &unread));
            for error in &errors {
                faults.push(located(error, &config.body, entry));
            }
            if let Some(error) = config.check_share() {
                faults.push(located(&error, filled, entry));
            }
        }
        (config, unread)
    }

    /// Its settings as the key holds them, without the defaults.
    pub fn keyed_settings(&self) -> Json {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    /// All its settings, also those that are at their defaults.
    pub fn full_settings(&self) -> Json {
        let settings = self.kind.settings(&self.body).ok();
        settings.and_then(|s| s.json().ok()).unwrap_or_default()
    }

    /// Its settings without the defaults that the pipeline does not write.
    pub fn written_settings(&self) -> Json {
        let mut settings = self.full_settings();
        self.kind.defaults.remove(&mut settings, Some(&self.body));
        settings
    }

    /// The columns that its metrics have for their segments.
    pub fn segments(&self) -> &[String] {
        &self.declared.segments
    }

    /// Whether it makes a report.
    pub fn is_report(&self) -> bool {
        self.outputs
            .iter()
            .any(|output| output.shape == Shape::Report)
    }

    /// Whether it selects among the tasks that it gathers, and so needs them all.
    pub fn selects(&self) -> bool {
        self.kind.ports.iter().any(|port| port.collapse.is_some())
    }

    fn check_share(&self) -> Option<StageError> {
        let outputs = self.outputs.iter().map(|output| &*output.name);
        let Some(Share::Only(listed)) = &self.common.share else {
            return None;
        };
        let mut listed = listed.iter().enumerate();
        let (at, name) = listed.find(|(_, name)| outputs.clone().all(|own| own != *name))?;
        let error = StageError::new(format!("this stage has no output `{name}` to share"));
        Some(
            error
                .at(format!("share.{at}"))
                .hint(effortlab_text::suggest::hint(name, outputs)),
        )
    }

    fn load_settings(&mut self, settings: &dyn Settings, unread: &[StageError]) -> Vec<StageError> {
        let mut errors = Vec::new();
        let unread = unread
            .iter()
            .filter(|error| error.doubt == Some(DoubtName::UnreadSetting));
        let unread = unread.filter_map(|error| error.place.as_deref());
        let mut effect = DefaultHasher::new();
        match canonical(settings, &self.kind) {
            Ok((text, mut json)) => {
                self.json = text.into();
                unread.clone().for_each(|place| erase(&mut json, place));
                json.hash(&mut effect);
            }
            Err(error) => errors.push(error.into()),
        }
        let ports = self.kind.ports.iter().map(|port| port.key);
        self.unread_ports = ports.filter(|key| unread.clone().contains(key)).collect();
        self.infinities = self.find_infinities();
        for (place, x) in &self.infinities {
            (place, x.to_bits()).hash(&mut effect);
        }
        for mut source in settings.sources() {
            source.sha256 = source.sha256.map(|digest| digest.to_lowercase());
            errors.extend(check_source(&source).err());
            let path = source
                .path
                .as_deref()
                .map(|path| self.resolve(&source.place, path));
            (&path, &source.url, &source.sha256).hash(&mut effect);
            self.sources.push(SourceFile {
                source,
                path,
                unlisted: None,
            });
        }
        self.declared = settings.declaration();
        self.waits = settings.waits();
        self.runs_program = settings.runs_program();
        self.suppress = settings.suppress();
        self.effect = effect.finish();
        self.outputs = settings.outputs();
        errors
    }

    /// A path is relative to the file that it was written in, which for a param may be another one.
    fn resolve(&self, place: &str, path: &str) -> PathBuf {
        let is_it = |node: &Node, _| node.text() == Some(path);
        let setting = self.body.locate(place);
        let written = setting
            .find(is_it)
            .or_else(|| self.body.find(is_it))
            .unwrap_or(setting);
        written.span().document.folder.join(path)
    }

    fn find_infinities(&self) -> Vec<(String, f64)> {
        let infinite = |value: &Value| value.number().is_some_and(f64::is_infinite);
        let mut found = Vec::new();
        if self.body.any(&infinite) {
            self.body.walk(&mut Vec::new(), &mut |path, node| {
                let number = node.value().and_then(Value::number);
                if let Some(x) = number.filter(|x| x.is_infinite()) {
                    found.push((path.join("."), x));
                }
            });
        }
        found
    }
}

fn canonical(settings: &dyn Settings, kind: &Kind) -> serde_json::Result<(Box<RawValue>, Json)> {
    let mut json = settings.json()?;
    kind.defaults.remove(&mut json, None);
    json.sort_all_objects();
    Ok((serde_json::value::to_raw_value(&json)?, json))
}

/// Removes the setting at a dotted place.
fn erase(json: &mut Json, place: &str) {
    match (json, place.split_once('.')) {
        (Json::Object(entries), None) => drop(entries.remove(place)),
        (json, Some((step, rest))) => json
            .get_mut(step)
            .into_iter()
            .for_each(|inner| erase(inner, rest)),
        _ => {}
    }
}

fn check_source(source: &Source) -> Result<(), StageError> {
    let is_digest =
        |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (&source.url, &source.sha256) {
        (_, Some(digest)) if !is_digest(digest) => {
            Err(StageError::new("a SHA-256 digest has 64 hexadecimal digits").at("sha256"))
        }
        (Some(_), None) => Err(StageError::new("a `url` needs its `sha256`")
            .at("url")
            .hint("download the file once, and run `sha256sum` on it")),
        (Some(url), _) if !address::is_web(url) && !address::is_bucket(url) => Err(
            StageError::new("a `url` starts with https://, http://, s3://, gs:// or az://")
                .at("url")
                .hint("use `path` for a file"),
        ),
        _ => Ok(()),
    }
}

/// A stage's error, at the setting that it names or else at the stage's name.
pub(super) fn located(error: &StageError, body: &Node, entry: &Entry) -> Fault {
    let setting = error.place.as_deref().map(|place| body.locate(place));
    let node = setting
        .filter(|node| node.span() != body.span())
        .unwrap_or(&entry.head);
    let word = error.offset.and_then(|offset| node.span_of(offset));
    Fault {
        hint: error.hint.clone(),
        doubt: error.doubt,
        ..Fault::at(word.as_ref().unwrap_or(node.span()), &error.message)
    }
}
