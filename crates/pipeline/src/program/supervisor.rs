//! Watches over the programs of one task, and collects their log, their dependencies and their folder.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::trail::{self, Trail};
use super::{Dependencies, Dependency, Environment, ProgramError, Scratch, lock};

/// The names below the folder of a failed task.
pub const KEPT_LOG: &str = "log.txt";
pub const KEPT_FOLDER: &str = "folder";

/// Who sees what a task's programs print, while they run.
#[derive(Default)]
pub enum Audience {
    #[default]
    Nobody,
    /// Each line goes here.
    Stream(Box<dyn Fn(&str) + Send + Sync>),
    /// The programs run in the foreground, on the user's terminal.
    Debugger,
}

#[derive(Default)]
pub struct Supervisor {
    /// Set when the run is interrupted.
    pub cancel: Arc<AtomicBool>,
    pub environment: Arc<Environment>,
    pub audience: Audience,
    collected: Mutex<Collected>,
}

#[derive(Default)]
struct Collected {
    /// All that was printed, once there is any.
    log: Option<File>,
    dependencies: Dependencies,
    /// The folder of the program that failed, or else of the last one.
    folder: Option<Arc<Scratch>>,
    has_failed: bool,
}

impl std::fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Supervisor")
    }
}

impl Supervisor {
    pub fn new(
        cancel: &Arc<AtomicBool>,
        environment: &Arc<Environment>,
        audience: Audience,
    ) -> Self {
        Self {
            cancel: Arc::clone(cancel),
            environment: Arc::clone(environment),
            audience,
            collected: Mutex::default(),
        }
    }

    pub fn cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    pub fn is_debugged(&self) -> bool {
        matches!(self.audience, Audience::Debugger)
    }

    /// A working folder with these files.
    pub fn scratch(&self, files: &[(String, Bytes)]) -> Result<Arc<Scratch>, ProgramError> {
        let (scratch, mut collected) =
            (Arc::new(Scratch::with_files(files)?), lock(&self.collected));
        if !collected.has_failed {
            collected.folder = Some(Arc::clone(&scratch));
        }
        Ok(scratch)
    }

    pub(super) fn failed_in(&self, scratch: &Arc<Scratch>) {
        let mut collected = lock(&self.collected);
        (collected.folder, collected.has_failed) = (Some(Arc::clone(scratch)), true);
    }

    pub(super) fn stream(&self, trail: &Trail, has_ended: bool) {
        if let Audience::Stream(sink) = &self.audience {
            drop(trail.stream(sink, has_ended));
        }
    }

    /// Takes in what a process that has ended left behind.
    pub(super) fn collect(&self, trail: &Trail) {
        self.stream(trail, true);
        self.depend_on(trail.dependencies(&self.environment));
        drop(trail.reader().and_then(|log| self.append(log)));
    }

    fn append(&self, mut more: File) -> io::Result<()> {
        if more.metadata()?.len() > 0 {
            let log = &mut lock(&self.collected).log;
            let log = match log {
                Some(log) => log,
                None => log.insert(tempfile::tempfile()?),
            };
            log.seek(io::SeekFrom::End(0))?;
            io::copy(&mut more, log)?;
        }
        Ok(())
    }

    pub fn depend_on(&self, more: Dependencies) {
        lock(&self.collected).dependencies.extend(more);
    }

    /// Records a dependency in its present state.
    pub(super) fn depend_now_on(&self, dependency: Dependency) {
        let state = self
            .environment
            .states_of([&dependency].into_iter())
            .concat();
        lock(&self.collected).dependencies.add(dependency, state);
    }

    /// What the programs that have ended used.
    pub fn dependencies(&self) -> Dependencies {
        lock(&self.collected).dependencies.clone()
    }

    /// The end of what they printed.
    pub fn log_tail(&self) -> String {
        let log = &mut lock(&self.collected).log;
        log.as_mut()
            .and_then(|log| trail::tail(log).ok())
            .unwrap_or_default()
    }

    pub fn has_run_a_program(&self) -> bool {
        lock(&self.collected).folder.is_some()
    }

    /// Copies the whole log and the working folder into an empty folder.
    pub fn keep(&self, target: &Path) -> io::Result<()> {
        let (mut kept, mut collected) =
            (File::create(target.join(KEPT_LOG))?, lock(&self.collected));
        if let Some(log) = &mut collected.log {
            log.rewind()?;
            io::copy(log, &mut kept)?;
        }
        let folder = collected.folder.as_ref();
        folder.map_or(Ok(()), |folder| {
            copy(folder.path(), &target.join(KEPT_FOLDER))
        })
    }
}

/// Links and devices are left out.
fn copy(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir(target)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let (kind, to) = (entry.file_type()?, target.join(entry.file_name()));
        if kind.is_dir() {
            copy(&entry.path(), &to)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), to)?;
        }
    }
    Ok(())
}
