//! What one process leaves behind: its log, and its tracer's report of what it used.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use tempfile::NamedTempFile;

use super::dependency::{Dependencies, Dependency, Interpreter};
use super::states::{Stamp, is_python, presence, stamp};
use super::{Environment, ProgramError, Scratch, find_on_path, lock};

/// How much of the end of a log is kept with a result.
const MAX_LOG_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: u64 = 1 << 16;

/// A line of the report. `_effortlab_tracer.py` writes them.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Use {
    Module(PathBuf, Option<Stamp>),
    Read(PathBuf, Option<Stamp>),
    /// The file may have been read by native code, unless it was written.
    Named(PathBuf, Option<Stamp>),
    Listed(PathBuf, Option<Stamp>),
    /// Whether it existed.
    Probed(PathBuf, bool),
    Written(PathBuf),
    /// A name, its state, and the interpreter's executable.
    Import(String, String, PathBuf),
}

pub(super) struct Trail {
    /// A file rather than a pipe: it needs no draining, and a leftover child that holds it open cannot block us.
    log: NamedTempFile,
    /// How much of the log was streamed.
    streamed: Mutex<u64>,
    /// The program that was started.
    pub program: String,
    /// The folder that a worker searches first for modules.
    pub modules: Option<String>,
    /// The files that its arguments name.
    pub named: Vec<(PathBuf, Option<Stamp>)>,
    _folder: Arc<Scratch>,
}

impl Trail {
    pub fn new(environment: &Environment, program: &str) -> Result<Self, ProgramError> {
        let folder = environment.folder(false)?;
        let log = tempfile::Builder::new()
            .append(true)
            .tempfile_in(folder.path());
        Ok(Self {
            log: log.map_err(ProgramError::at_start(program))?,
            streamed: Mutex::default(),
            program: program.to_owned(),
            modules: None,
            named: Vec::new(),
            _folder: folder,
        })
    }

    /// A handle that appends to the log.
    pub fn writer(&self) -> io::Result<File> {
        self.log.as_file().try_clone()
    }

    pub fn reader(&self) -> io::Result<File> {
        File::open(self.log.path())
    }

    pub fn log_path(&self) -> &Path {
        self.log.path()
    }

    fn report_path(&self) -> PathBuf {
        self.log.path().with_extension("report")
    }

    /// The value of the variable that has the tracer write its report, for a process that works in `scratch`.
    pub fn tracer_settings(&self, environment: &Environment, scratch: &Path) -> String {
        let folder = self.modules.as_ref().map(|name| environment.path_of(name));
        let text = |path: &Path| path.to_string_lossy().into_owned();
        serde_json::json!({
            "report": text(&self.report_path()),
            "root": text(&environment.root),
            "folder": folder.as_deref().map(text),
            "scratch": text(scratch),
        })
        .to_string()
    }

    pub fn tail(&self) -> String {
        self.reader()
            .and_then(|mut log| tail(&mut log))
            .unwrap_or_default()
    }

    /// Passes on the lines that are new. An unfinished one waits until the process `has_ended`.
    pub fn stream(&self, sink: &dyn Fn(&str), has_ended: bool) -> io::Result<()> {
        let (mut streamed, mut log) = (lock(&self.streamed), BufReader::new(self.reader()?));
        log.seek(SeekFrom::Start(*streamed))?;
        // A program that prints without end must not keep us from its time limit.
        let end = log.get_ref().metadata()?.len();
        while *streamed < end {
            let mut line = Vec::new();
            let length = (&mut log)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)? as u64;
            if length == 0 || !(has_ended || line.ends_with(b"\n") || length == MAX_LINE_BYTES) {
                break;
            }
            *streamed += length;
            // Of a progress bar that redraws its line, the last state is shown.
            let text = String::from_utf8_lossy(&line);
            sink(text.trim_end().rsplit('\r').next().unwrap_or_default());
        }
        Ok(())
    }

    /// What the process and the Pythons below it used.
    pub fn dependencies(&self, environment: &Environment) -> Dependencies {
        let report = fs::read(self.report_path()).unwrap_or_default();
        let lines = report
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok());
        let named = self
            .named
            .iter()
            .map(|(path, stamp)| Use::Named(path.clone(), *stamp));
        let uses = Vec::from_iter(named.chain(lines));
        let outputs = HashSet::<_>::from_iter(uses.iter().filter_map(|used| match used {
            Use::Written(path) => Some(path),
            _ => None,
        }));
        let (mut found, mut written) = (Dependencies::default(), HashSet::new());
        // A file that is written only if it is not there yet will be read by the next run.
        let sought = HashSet::<_>::from_iter(uses.iter().filter_map(|used| match used {
            Use::Probed(path, false) => Some(path),
            _ => None,
        }));
        for used in &uses {
            let (dependency, path, then): (fn(String) -> Dependency, _, _) = match used {
                Use::Module(path, then) => (Dependency::Module, path, then),
                Use::Read(path, then) if !written.contains(path) || sought.contains(path) => {
                    (Dependency::File, path, then)
                }
                Use::Named(path, then) if !outputs.contains(path) => (Dependency::File, path, then),
                Use::Listed(path, then) if !written.contains(path) => {
                    (Dependency::Listing, path, then)
                }
                Use::Probed(path, exists) if !outputs.contains(path) => {
                    found.add(
                        Dependency::Presence(environment.name_of(path)),
                        presence(*exists),
                    );
                    continue;
                }
                Use::Import(name, state, executable) => {
                    let python = Interpreter {
                        program: self.interpreter(environment, executable),
                        folder: self.modules.clone(),
                    };
                    found.add(Dependency::Import(name.clone(), python), state.clone());
                    continue;
                }
                Use::Written(path) => {
                    written.insert(path);
                    continue;
                }
                _ => continue,
            };
            // What is gone already was a temporary file.
            if then.is_none() || stamp(path).is_some() || matches!(used, Use::Module(..)) {
                found.add(
                    dependency(environment.name_of(path)),
                    environment.state_at(path, *then),
                );
            }
        }
        found
    }

    /// How to start the Python that ran, on this machine and if possible on another.
    fn interpreter(&self, environment: &Environment, executable: &Path) -> String {
        let own_name = executable.file_name().unwrap_or_default().to_string_lossy();
        let starts_it = |program: &&str| {
            // A shim, such as pyenv's, has to be asked.
            let asked = || {
                let python = Interpreter {
                    program: (*program).to_owned(),
                    folder: None,
                };
                environment.states_of([Dependency::Import("sys.executable".into(), python)].iter())
            };
            is_python(program)
                && !program.contains(std::path::is_separator)
                && find_on_path(program).is_some_and(|path| {
                    path == executable || asked() == [executable.to_string_lossy()]
                })
        };
        let by_name = [&self.program, &*own_name, "python3"]
            .into_iter()
            .find(starts_it);
        by_name.map_or_else(|| environment.name_of(executable), String::from)
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        drop(fs::remove_file(self.report_path()));
    }
}

/// The end of a log, as text.
pub(super) fn tail(log: &mut File) -> io::Result<String> {
    let skipped = log.seek(SeekFrom::End(0))?.saturating_sub(MAX_LOG_BYTES);
    log.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    log.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if skipped > 0 {
        format!("[{skipped} earlier bytes left out]\n{text}")
    } else {
        text.into_owned()
    })
}
