//! What a stage declares before it runs: its inputs, outputs, files and columns.
//!
//! A *place* is the path to a setting, its keys and list positions joined by dots, as in `sections.0.table`.

use std::borrow::Cow;
use std::path::{Component, Path};

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};

use effortlab_table::doubt::Use;
use effortlab_table::{Value, select::Selection};

/// What an artifact is, so that a wrong connection is found before anything runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// Any rows and columns. A port of this shape takes every artifact.
    Table,
    /// A table whose metadata gives its columns' roles.
    Population,
    /// A fitted model.
    Model,
    /// Metrics in the long shape.
    Metrics,
    /// Files, a row each, in the columns `name` (text) and `content` (bytes).
    Files,
    /// A Python object, as a pickle.
    #[doc(hidden)]
    Object,
    /// A report's tables and figures.
    #[doc(hidden)]
    Report,
    /// Known only once the task has run. Every port takes it.
    #[doc(hidden)]
    Unknown,
}

/// A top-level setting that refers to other stages. The stage inherits their axes.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    #[doc(hidden)]
    pub key: &'static str,
    #[doc(hidden)]
    pub shape: Shape,
    #[doc(hidden)]
    pub many: bool,
    #[doc(hidden)]
    pub collapse: Option<&'static str>,
}

impl Port {
    /// One reference. A bare stage name stands for its first output that has this shape.
    pub const fn one(key: &'static str, shape: Shape) -> Self {
        Self {
            key,
            shape,
            many: false,
            collapse: None,
        }
    }

    /// A map from names to references, read as `context.input("KEY.NAME")`.
    #[doc(hidden)]
    pub const fn many(key: &'static str) -> Self {
        Self {
            many: true,
            ..Self::one(key, Shape::Table)
        }
    }

    /// A stage whose axes are inherited, except those that the setting `over` names (one, or a list).
    /// Its tasks are read through a [`Gather`].
    #[doc(hidden)]
    pub const fn collapsing(key: &'static str, over: &'static str) -> Self {
        Self {
            collapse: Some(over),
            ..Self::one(key, Shape::Table)
        }
    }
}

/// The field behind a [`Port`]. It holds nothing, since names are not part of a key; the table comes from the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Input {}

impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self {})
    }
}

impl schemars::JsonSchema for Input {
    fn schema_name() -> Cow<'static, str> {
        "Reference".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "`STAGE`, `STAGE.OUTPUT`, or `{from: STAGE, where: {AXIS: LABEL}}`. Under `inputs`, `gather: [AXIS]` stacks the tasks along axes into one table.",
            "anyOf": [
                {"type": "string"},
                {
                    "type": "object",
                    "properties": {"from": {"type": "string"}, "where": {"type": "object"}, "gather": {"type": ["string", "array"]}},
                    "required": ["from"],
                    "additionalProperties": false
                }
            ]
        })
    }
}

/// One output of a stage.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    #[doc(hidden)]
    pub name: Cow<'static, str>,
    #[doc(hidden)]
    pub shape: Shape,
    #[doc(hidden)]
    pub repeats: Repeats,
}

/// What can be read back from an output. While that is private, no `share` of the output's own stage releases it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeats {
    Nothing,
    /// The files that its own stage reads.
    Files,
    /// The input at this place.
    Input(&'static str),
    Inputs,
    /// The inputs, and whatever the stage's program opened. Only a `share` that names the output releases it.
    InputsAndProgram,
}

impl Output {
    /// An output that references name as `STAGE.NAME`. Unless it is metrics, it stays private while any input is.
    pub fn new(name: impl Into<Cow<'static, str>>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            shape,
            repeats: match shape {
                Shape::Metrics => Repeats::Nothing,
                _ => Repeats::Inputs,
            },
        }
    }

    /// Declares that the output repeats no row or model of the inputs, so that its stage's `share` may release it.
    #[must_use]
    pub fn derived(self) -> Self {
        self.repeating(Repeats::Nothing)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn repeating(self, repeats: Repeats) -> Self {
        Self { repeats, ..self }
    }
}

/// A file that a stage reads, as `context.file(place)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// The setting that names the file.
    #[doc(hidden)]
    pub place: String,
    /// The path as written, relative to the file that it was written in.
    #[doc(hidden)]
    pub path: Option<String>,
    /// Where to download the file; needs `sha256`.
    #[doc(hidden)]
    pub url: Option<String>,
    /// The file's pinned digest, which then stands in for its content in the key.
    #[doc(hidden)]
    pub sha256: Option<String>,
    /// If the file is unavailable, the task and its dependants are skipped.
    #[doc(hidden)]
    pub optional: bool,
    /// How much a pipe may give, if that is more than the usual limit.
    #[doc(hidden)]
    pub max_bytes: Option<u64>,
    /// What a folder or a pattern stands for, if `path` may be one.
    #[doc(hidden)]
    pub listed: Option<Listed>,
    /// Whether the stage reads the file's name too, which is then part of the key.
    #[doc(hidden)]
    pub is_named: bool,
    /// Whether it is code that runs where it lies, so that its folder is part of the key.
    #[doc(hidden)]
    pub is_code: bool,
}

/// How a stage gets the files of a folder or a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Listed {
    /// Through [`super::Context::files_below`], by their [`local_name`].
    Files,
    /// Each is read by a task of its own, whose settings [`super::Stage::for_file`] gives. Their outputs come
    /// through [`super::Context::inputs_below`], by their names below the folder.
    Tasks,
}

/// A path as written if it stays below the pipeline's folder, else its last part.
pub fn local_name(path: &str) -> String {
    let parts = Path::new(path).components();
    let parts = Vec::from_iter(parts.filter(|part| *part != Component::CurDir));
    let is_name = |part: &&Component| matches!(part, Component::Normal(_));
    let skipped = match parts.iter().all(|part| is_name(&part)) {
        true => 0,
        false => parts.len() - 1,
    };
    let names = parts[skipped..].iter().filter(is_name);
    Vec::from_iter(names.map(|part| part.as_os_str().to_string_lossy())).join("/")
}

impl Source {
    /// The file at `path`, which the setting at `place` names. It is relative to the file that it was written in.
    pub fn file(place: impl Into<String>, path: impl Into<String>) -> Self {
        Self {
            place: place.into(),
            path: Some(path.into()),
            ..Self::default()
        }
    }
}

/// Stages read whole, as `context.gather(&from)`. A stage with axes of its own sees only the tasks that agree with it.
/// A bare stage name stands for its metrics if it has any, else its main output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gather {
    /// The setting that holds the selection.
    pub place: String,
    /// `STAGE` or `STAGE.OUTPUT`, one or more. Skip these when serializing the settings: the engine keys what they gather.
    pub from: Vec<String>,
    /// What the selection names, to be checked against the axes and the metric columns.
    pub mentions: Vec<Mention>,
    /// The columns that the selection reads, whose doubts the engine raises.
    pub uses: Vec<(String, Use)>,
    /// Axes along which every task is taken, even if this stage has them too.
    pub across: Vec<String>,
}

impl Gather {
    /// What the engine must check and gather for the selection at `place`, which shows the `keys` columns separately.
    pub fn of(place: &str, selection: &Selection, keys: &[String]) -> Self {
        let mentions = selection
            .mentions(keys)
            .into_iter()
            .map(|(column, values)| Mention { column, values });
        Self {
            place: place.to_owned(),
            from: selection.from.to_vec(),
            mentions: mentions.collect(),
            uses: selection.uses(keys),
            ..Self::default()
        }
    }
}

/// A column that a selection names, with the values that it asks for there.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// An axis or a column.
    pub column: String,
    /// For an axis, each must be one of its labels.
    pub values: Vec<Value>,
}

/// A column of the `data` input that a setting names.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnUse {
    /// The setting.
    pub place: String,
    /// The column.
    pub column: String,
}
