//! The kinds that a pipeline may use, with their types erased.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::{
    ColumnUse, Context, Defaults, Gather, Output, Outputs, Port, Source, Stage, StageError,
};
use crate::language::{Faults, Node, ReadError, Reader, Verbatim};
use effortlab_table::Value;

/// What the methods of [`Stage`] with these names give, for a plan to keep without the settings.
#[derive(Default)]
pub struct Declaration {
    pub metrics: Option<Vec<String>>,
    /// The columns that its metrics have for their segments.
    pub segments: Vec<String>,
    pub rounds: Option<usize>,
    pub environment: Vec<String>,
    pub fingerprint: Option<(&'static str, Vec<Value>)>,
    pub gathers: Vec<Gather>,
    pub columns: Vec<ColumnUse>,
}

/// A task's checked settings: [`Stage`] as a trait object.
pub trait Settings: Send + Sync {
    fn json(&self) -> serde_json::Result<serde_json::Value>;
    fn outputs(&self) -> Vec<Output>;
    fn check(&self) -> Vec<StageError>;
    fn unread(&self) -> Vec<StageError>;
    fn runs_program(&self) -> bool;
    fn sources(&self) -> Vec<Source>;
    fn for_file(&self, name: &str) -> Vec<(&'static str, serde_json::Value)>;
    fn declaration(&self) -> Declaration;
    fn waits(&self) -> bool;
    fn suppress(&self) -> usize;
    fn run(&self, context: &Context) -> Result<Outputs, StageError>;
}

/// Keeps the methods of [`Settings`] off the settings types, where they would clash with those of [`Stage`].
struct Erased<S>(S);

impl<S: Stage> Settings for Erased<S> {
    fn json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(&self.0)
    }

    fn outputs(&self) -> Vec<Output> {
        self.0.outputs()
    }

    fn check(&self) -> Vec<StageError> {
        self.0.check()
    }

    fn unread(&self) -> Vec<StageError> {
        self.0.unread()
    }

    fn runs_program(&self) -> bool {
        self.0.runs_program()
    }

    fn sources(&self) -> Vec<Source> {
        self.0.sources()
    }

    fn for_file(&self, name: &str) -> Vec<(&'static str, serde_json::Value)> {
        self.0.for_file(name)
    }

    fn declaration(&self) -> Declaration {
        Declaration {
            segments: self.0.segments().to_vec(),
            metrics: (self.0.metrics()).map(|all| all.into_iter().map(String::from).collect()),
            rounds: self.0.rounds(),
            environment: self.0.environment(),
            fingerprint: self.0.fingerprint().map(|(at, run)| (at, run.to_vec())),
            gathers: self.0.gathers(),
            columns: self.0.columns(),
        }
    }

    fn waits(&self) -> bool {
        self.0.waits()
    }

    fn suppress(&self) -> usize {
        self.0.suppress()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        self.0.run(context)
    }
}

/// One registered kind.
pub struct Kind {
    pub name: &'static str,
    pub version: u32,
    pub ports: &'static [Port],
    pub early: bool,
    pub samples: super::Samples,
    pub suppresses: bool,
    /// Whether it is another crate's, which may use any column of its inputs.
    pub is_custom: bool,
    pub verbatim: &'static [Verbatim],
    pub read: fn(Reader<'_>) -> Result<Box<dyn Settings>, ReadError>,
    pub schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
    /// The defaults that its keys leave out.
    pub defaults: LazyLock<Defaults>,
}

impl Kind {
    /// Reads settings that a plan has checked already.
    pub fn settings(&self, body: &Node) -> Result<Box<dyn Settings>, StageError> {
        let mut faults = Faults::default();
        let settings = body.read_with(self.read, true, &mut faults);
        settings.ok_or_else(|| StageError::new(faults.to_string()))
    }
}

/// The stage kinds that a pipeline may use.
#[derive(Clone, Default)]
pub struct Kinds {
    kinds: BTreeMap<&'static str, Arc<Kind>>,
}

impl Kinds {
    /// Adds a built-in kind, whose keys leave out the defaults. A test holds its defaults to its version.
    #[must_use]
    pub fn with<S: Stage>(self) -> Self {
        self.insert::<S>(Defaults::of::<S>, false)
    }

    /// Adds another crate's kind, replacing one of the same name. No test watches its defaults, so its keys hold them.
    #[must_use]
    pub fn with_custom<S: Stage>(self) -> Self {
        self.insert::<S>(Defaults::default, true)
    }

    fn insert<S: Stage>(mut self, defaults: fn() -> Defaults, is_custom: bool) -> Self {
        let kind = Kind {
            name: S::KIND,
            version: S::VERSION,
            ports: S::PORTS,
            early: S::EARLY,
            samples: S::SAMPLES,
            suppresses: S::SUPPRESSES,
            is_custom,
            verbatim: S::VERBATIM,
            read: |reader| Ok(Box::new(Erased(S::deserialize(reader)?))),
            schema: S::json_schema,
            defaults: LazyLock::new(defaults),
        };
        self.kinds.insert(S::KIND, Arc::new(kind));
        self
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Kind>> {
        self.kinds.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Kind>> {
        self.kinds.values()
    }
}
