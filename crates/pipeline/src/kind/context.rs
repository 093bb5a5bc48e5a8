//! A running task's access to its inputs, and its channel for notes, warnings and progress.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use super::StageError;
use crate::program::Supervisor;
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::{Gathered, Table};

/// The topic of the notes of [`Context::idle`].
pub const NO_EFFECT: &str = "no effect";

/// A task's notes, allowed doubts and warnings. They are kept in the record, and are part of no digest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostics {
    /// Provenance, such as a guessed dialect or the rows that a filter dropped.
    pub notes: Vec<(String, String)>,
    /// Provenance that gives the value of a cell.
    pub quotes: Vec<(String, String)>,
    /// The doubts that were allowed.
    pub doubts: Vec<Doubt>,
    pub warnings: Vec<String>,
    /// Whether the task's key stands for its outputs, whose cells are then not hashed.
    pub is_known_by_key: bool,
}

/// A task's inputs and files, and its channel for notes, warnings and progress. The default is empty, for tests to fill.
#[derive(Default)]
pub struct Context {
    #[doc(hidden)]
    pub inputs: BTreeMap<String, Table>,
    /// By place: the path or address as written, and the content that the key was made from.
    #[doc(hidden)]
    pub files: BTreeMap<String, (String, Bytes)>,
    #[doc(hidden)]
    pub gathers: BTreeMap<Vec<String>, Gathered>,
    /// The hash of what the stage's fingerprint printed.
    #[doc(hidden)]
    pub fingerprint: Option<String>,
    /// The doubts that do not stop this task.
    #[doc(hidden)]
    pub allowed: Vec<DoubtName>,
    /// The least number of people behind a metric: the stage's `suppress`, or a report's if that is larger.
    #[doc(hidden)]
    pub suppress: usize,
    #[doc(hidden)]
    pub diagnostics: Mutex<Diagnostics>,
    /// By the place of a file of code: the name of its folder.
    #[doc(hidden)]
    pub folders: BTreeMap<String, String>,
    /// The ports whose inputs may be models or objects, and not only rows.
    #[doc(hidden)]
    pub opaque: Vec<String>,
    /// The outputs of the same task with fewer rounds, if it may go on from those.
    #[doc(hidden)]
    pub earlier: BTreeMap<String, Table>,
    #[doc(hidden)]
    pub supervisor: Arc<Supervisor>,
    #[doc(hidden)]
    pub on_progress: Option<Box<dyn Fn(u64, u64) + Send + Sync>>,
}

fn below<'a, T>(
    all: &'a BTreeMap<String, T>,
    place: &str,
) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
    let prefix = format!("{place}.");
    (all.range(prefix.clone()..))
        .map_while(move |(key, value)| Some((key.strip_prefix(&prefix)?, value)))
}

impl Context {
    /// Supplies an input.
    #[must_use]
    pub fn with_input(mut self, port: &str, table: Table) -> Self {
        self.inputs.insert(port.to_owned(), table);
        self
    }

    /// The table behind a port.
    pub fn input(&self, port: &str) -> Result<&Table, StageError> {
        (self.inputs.get(port))
            .ok_or_else(|| StageError::new(format!("`{port}` is not set")).at(port))
    }

    /// The name to use in messages and the content of the source declared at `place`.
    pub fn file(&self, place: &str) -> Result<(&str, &Bytes), StageError> {
        let found = self
            .files
            .get(place)
            .map(|(name, bytes)| (name.as_str(), bytes));
        found.ok_or_else(|| StageError::new(format!("`{place}` is not a declared source")))
    }

    /// Records provenance, which reports show. It must hold no path, no time and no cell of the data.
    pub fn note(&self, topic: impl Into<String>, text: impl ToString) {
        let (note, mut diagnostics) = ((topic.into(), text.to_string()), self.diagnostics());
        if diagnostics.notes.last() != Some(&note) {
            diagnostics.notes.push(note);
        }
    }

    /// Warns the user, now and whenever the result is reused.
    pub fn warn(&self, message: impl Into<String>) {
        let (message, mut diagnostics) = (message.into(), self.diagnostics());
        if !diagnostics.warnings.contains(&message) {
            diagnostics.warnings.push(message);
        }
    }

    fn diagnostics(&self) -> MutexGuard<'_, Diagnostics> {
        self.diagnostics
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the task's progress bar.
    pub fn progress(&self, done: u64, total: u64) {
        if let Some(report) = &self.on_progress {
            report(done, total);
        }
    }

    /// Whether the run was interrupted. A long task should poll this, and return any error once it is true.
    pub fn cancelled(&self) -> bool {
        self.supervisor.cancelled()
    }
}

// These methods serve the built-in kinds, and may change in any release.
#[doc(hidden)]
impl Context {
    /// Lets the task's key stand for its outputs. Equal tables from other files then get other digests.
    pub fn identify_by_key(&self) {
        self.diagnostics().is_known_by_key = true;
    }

    /// The inputs `PLACE.NAME`, sorted by name.
    pub fn inputs_below(&self, place: &str) -> impl Iterator<Item = (&str, &Table)> {
        below(&self.inputs, place)
    }

    /// The files of the folder or pattern at `place`, sorted by name.
    pub fn files_below(&self, place: &str) -> impl Iterator<Item = (&str, &Bytes)> {
        below(&self.files, place).map(|(name, (_, content))| (name, content))
    }

    /// The outputs that a declared gather names.
    pub fn gather(&self, from: &[String]) -> Result<&Gathered, StageError> {
        (self.gathers.get(from))
            .ok_or_else(|| StageError::new(format!("`{}` was not gathered", from.join(", "))))
    }

    /// Raises a doubt, if there is one. It is an error unless the stage allows it, and is then recorded with the result.
    pub fn raise(&self, doubt: impl Into<Option<Doubt>>) -> Result<(), StageError> {
        let (Some(doubt), mut diagnostics) = (doubt.into(), self.diagnostics()) else {
            return Ok(());
        };
        if !self.allowed.contains(&doubt.name) {
            return Err(StageError::of(doubt));
        } else if !diagnostics.doubts.contains(&doubt) {
            diagnostics.doubts.push(doubt);
        }
        Ok(())
    }

    /// Notes something that the settings ask for to no effect. `check --strict` fails on it.
    pub fn idle(&self, text: impl ToString) {
        self.note(NO_EFFECT, text);
    }

    /// As [`Self::note`], for a text that gives the value of a cell. No report shows it of private data, or under `suppress`.
    pub fn quote(&self, topic: String, text: impl ToString) {
        self.diagnostics().quotes.push((topic, text.to_string()));
    }
}
