//! What a program turned out to use, beyond what its stage declares.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The state of a file, a module or a program that is not there.
pub const ABSENT: &str = "absent";

/// The name under which the interpreter's own version is recorded.
const INTERPRETER: &str = "sys";

/// Something that can change a result. A path inside the project is relative to the pipeline's folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependency {
    /// Python code, by its content.
    Module(String),
    /// A data file, by its content.
    File(String),
    /// The names in a folder.
    Listing(String),
    /// Whether a path exists.
    Presence(String),
    /// What a name resolves to in Python: a package's version, a module's place in the project, or another module's hash.
    Import(String, Interpreter),
    /// The content of a program. It binds only the machine that ran it.
    Executable(String),
}

/// A Python, as a task starts it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Interpreter {
    pub program: String,
    /// The folder that it searches first for modules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl Dependency {
    /// Whether a teammate's result is held to it too.
    pub fn is_portable(&self) -> bool {
        !matches!(self, Self::Executable(_))
    }

    /// Whether a teammate's result is held to it, when it is in the state `now` here. Their data need not be here at all.
    pub fn binds_others(&self, now: &str) -> bool {
        self.is_portable() && !(now == ABSENT && matches!(self, Self::File(_) | Self::Listing(_)))
    }
}

impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(path) => write!(f, "module {path}"),
            Self::File(path) => write!(f, "file {path}"),
            Self::Listing(path) => write!(f, "the names in {path}"),
            Self::Presence(path) => write!(f, "path {path}"),
            Self::Import(name, _) if name == INTERPRETER => write!(f, "Python"),
            Self::Import(name, _) => write!(f, "import {name}"),
            Self::Executable(program) => write!(f, "program {program}"),
        }
    }
}

/// Dependencies, each with its state when it was used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Dependency, String)>", into = "Vec<(Dependency, String)>")]
pub struct Dependencies(pub BTreeMap<Dependency, String>);

impl Dependencies {
    /// Those that bind a teammate too.
    #[must_use]
    pub fn portable(mut self) -> Self {
        self.0.retain(|dependency, _| dependency.is_portable());
        self
    }

    /// Adds a dependency. One that was seen in two states gets a state that nothing matches.
    pub fn add(&mut self, dependency: Dependency, state: String) {
        let known = self.0.entry(dependency).or_insert_with(|| state.clone());
        if *known != state {
            *known = CHANGED.to_owned();
        }
    }

    pub fn extend(&mut self, more: Self) {
        (more.0.into_iter()).for_each(|(dependency, state)| self.add(dependency, state));
    }
}

/// The state of a file that changed while a task was using it.
pub(super) const CHANGED: &str = "changed during its task";

impl From<Vec<(Dependency, String)>> for Dependencies {
    fn from(pairs: Vec<(Dependency, String)>) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl From<Dependencies> for Vec<(Dependency, String)> {
    fn from(dependencies: Dependencies) -> Self {
        dependencies.0.into_iter().collect()
    }
}
