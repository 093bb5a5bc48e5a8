//! The present state of dependencies. Each is found once in a run, however many tasks have it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io, time::UNIX_EPOCH};

use itertools::Itertools;

use super::dependency::{ABSENT, CHANGED, Dependencies, Dependency, Interpreter};
use super::{Environment, Invocation, find_on_path, lock};
use effortlab_table::{Digest, Value};

/// A file's size, and the nanoseconds from 1970 to its last change.
pub(super) type Stamp = (u64, i128);

/// The state of what cannot be examined. It is never recorded, so it matches nothing.
const UNKNOWN: &str = "unreadable";

#[derive(Default)]
pub(super) struct States {
    known: Mutex<HashMap<Dependency, String>>,
    hashes: Mutex<HashMap<(PathBuf, Stamp), String>>,
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let facts = path.metadata().ok()?;
    let nanoseconds = match facts.modified().ok()?.duration_since(UNIX_EPOCH) {
        Ok(since) => since.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    Some((facts.len(), nanoseconds))
}

/// The hash of a file's content, or of the names in a folder.
fn hash(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        let names: Vec<_> = fs::read_dir(path)?
            .map_ok(|entry| entry.file_name())
            .try_collect()?;
        let names = names.iter().filter(|name| *name != "__pycache__").sorted();
        return Ok(Digest::of_fields(names.map(|name| name.as_encoded_bytes())).to_string());
    } else if !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(blake3::Hasher::new()
        .update_reader(fs::File::open(path)?)?
        .finalize()
        .to_string())
}

/// A record may come from anybody, so no program but a Python is started on its word.
pub(super) fn is_python(program: &str) -> bool {
    let name = Path::new(program)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let version = name.strip_prefix("python").or(name.strip_prefix("pypy"));
    version.is_some_and(|version| {
        version
            .trim_end_matches(".exe")
            .chars()
            .all(|c| c.is_ascii_digit() || ".t".contains(c))
    })
}

impl Environment {
    /// The dependencies that are no longer as recorded, each with its state then and now.
    pub fn changes<'a>(
        &self,
        recorded: &'a Dependencies,
    ) -> Vec<(&'a Dependency, &'a str, String)> {
        let now = self.states_of(recorded.0.keys());
        let all = recorded
            .0
            .iter()
            .zip(now)
            .map(|((dependency, then), now)| (dependency, then.as_str(), now));
        all.filter(|(_, then, now)| *then != now).collect()
    }

    pub(super) fn states_of<'a>(
        &self,
        all: impl Iterator<Item = &'a Dependency> + Clone,
    ) -> Vec<String> {
        let mut known = lock(&self.states.known);
        let mut imports: HashMap<&Interpreter, Vec<&String>> = HashMap::new();
        for dependency in all.clone() {
            let of_path = |path: &Path| self.state_at(path, stamp(path));
            let state = match dependency {
                _ if known.contains_key(dependency) => continue,
                Dependency::Import(name, python) => {
                    imports.entry(python).or_default().push(name);
                    continue;
                }
                Dependency::Module(name) | Dependency::File(name) | Dependency::Listing(name) => {
                    of_path(&self.path_of(name))
                }
                Dependency::Presence(name) => presence(self.path_of(name).exists()),
                Dependency::Executable(program) => {
                    find_on_path(program).map_or(ABSENT.into(), |path| of_path(&path))
                }
            };
            known.insert(
                dependency.clone(),
                if state == CHANGED {
                    UNKNOWN.into()
                } else {
                    state
                },
            );
        }
        for (python, names) in imports {
            let mut states = self
                .ask_python(python, &names)
                .unwrap_or_default()
                .into_iter();
            for name in names {
                let state = states.next().unwrap_or(UNKNOWN.into());
                known.insert(Dependency::Import(name.clone(), python.clone()), state);
            }
        }
        all.map(|dependency| known[dependency].clone()).collect()
    }

    /// The state that a file or a folder had when it had this stamp.
    pub(super) fn state_at(&self, path: &Path, then: Option<Stamp>) -> String {
        let Some(then) = then else {
            return ABSENT.to_owned();
        };
        let (key, mut hashes) = ((path.to_owned(), then), lock(&self.states.hashes));
        if let Some(known) = hashes.get(&key) {
            return known.clone();
        }
        match hash(path).ok().filter(|_| stamp(path) == Some(then)) {
            Some(hash) => hashes.entry(key).or_insert(hash).clone(),
            None => CHANGED.to_owned(),
        }
    }

    /// What these names resolve to. Python imports none of them to tell.
    fn ask_python(&self, python: &Interpreter, names: &[&String]) -> Option<Vec<String>> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let program = match python.program.contains('/') {
            true => text(self.path_of(&python.program)),
            false => python.program.clone(),
        };
        let folder = python.folder.as_ref().map(|name| text(self.path_of(name)));
        let script = "import _effortlab_packages as packages; packages.answer()";
        let head = [
            program,
            "-c".into(),
            script.into(),
            text(self.root.clone()),
            folder.unwrap_or_default(),
        ];
        let run = Vec::from_iter(
            head.into_iter()
                .chain(names.iter().copied().cloned())
                .map(Value::Text),
        );
        let own = self
            .folder(false)
            .ok()
            .filter(|_| is_python(&python.program))?;
        let printed = Invocation::output(self, &run, &[], own.path()).ok()?;
        serde_json::from_slice(
            printed
                .trim_ascii_end()
                .rsplit(|byte| *byte == b'\n')
                .next()?,
        )
        .ok()
    }
}

pub(super) fn presence(exists: bool) -> String {
    if exists { "present" } else { ABSENT }.to_owned()
}
