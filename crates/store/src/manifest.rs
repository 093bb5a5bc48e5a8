//! Lists of keys: a pipeline's last run, the run behind a lock file, and a run in progress.
//!
//! They are advisory. `plan` explains against them and `gc` spares what they list, but no result depends
//! on one, so a list that cannot be read or written is no error.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Area, Store, files};
use effortlab_table::Digest;

/// A first line that names the owner, then a line per task: its key, a space and its name.
#[derive(Debug, Default, PartialEq)]
pub struct Manifest(String);

impl Manifest {
    pub fn new(owner: &str) -> Self {
        Self(format!("# {}\n", owner.replace('\n', " ")))
    }

    pub fn add(&mut self, task: &str, key: &Digest) {
        self.0
            .extend([&key.to_string(), " ", &task.replace('\n', " "), "\n"]);
    }

    pub fn owner(&self) -> &str {
        self.0
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .unwrap_or_default()
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.0.lines().filter_map(|line| {
            let (key, task) = line.split_once(' ')?;
            Some((task, key.parse().ok()?))
        })
    }

    pub(super) fn read(path: &Path) -> Self {
        Self(String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned())
    }
}

impl Store {
    /// How a file is known to this store: by its path below the store's own parent, so that a checkout
    /// can move with its cache, or else by its full path.
    pub fn owner_name(&self, file: &Path) -> String {
        let (file, home) = (resolved(file), self.home());
        file.strip_prefix(&home)
            .unwrap_or(&file)
            .to_string_lossy()
            .into_owned()
    }

    /// The folder that owners' names are relative to.
    pub(super) fn home(&self) -> PathBuf {
        resolved(self.root())
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default()
    }

    pub fn manifest(&self, owner: &str) -> Manifest {
        Manifest::read(&self.folder.path(&list_name(Area::Manifests, owner)))
    }

    /// Replaces the owner's manifest, or only marks it as used if it is what `previous` was.
    pub fn put_manifest(&self, manifest: &Manifest, previous: &Manifest) {
        let name = list_name(Area::Manifests, manifest.owner());
        let touch = || {
            File::options()
                .write(true)
                .open(self.folder.path(&name))?
                .set_modified(SystemTime::now())
        };
        if manifest != previous || touch().is_err() {
            let _ = self.folder.write(&name, manifest.0.as_bytes());
        }
    }

    /// The keys of the last run that matched the lock file of this name.
    pub fn locked(&self, owner: &str) -> Manifest {
        Manifest::read(&self.folder.path(&list_name(Area::Locked, owner)))
    }

    /// Keeps these tasks' results for as long as the lock file that owns the list exists.
    pub fn put_locked(&self, manifest: &Manifest) {
        let _ = self.folder.write(
            &list_name(Area::Locked, manifest.owner()),
            manifest.0.as_bytes(),
        );
    }

    /// Starts the journal of a run, with the keys of its previous run.
    pub fn journal(&self, previous: &Manifest) -> Journal {
        let unique = format!(
            "{:?} {} {:p}",
            SystemTime::now(),
            std::process::id(),
            previous
        );
        let name = list_name(Area::Running, &unique);
        let file = self.folder.create(&name, previous.0.as_bytes()).ok();
        Journal {
            file,
            path: self.folder.path(&name),
            written: Instant::now(),
        }
    }
}

pub(super) fn list_name(area: Area, owner: &str) -> String {
    area.name(&Digest::of(owner.replace('\n', " ").as_bytes()))
}

/// The real path of something that may not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path,
    }
}

/// The keys that a run in progress uses. A killed run leaves its journal, which keeps its work from `gc` for a while.
pub struct Journal {
    file: Option<File>,
    path: PathBuf,
    written: Instant,
}

impl Journal {
    /// After this long without a write, the run is taken to be dead.
    pub(super) const LIFETIME: Duration = Duration::from_secs(24 * 3600);

    pub fn add(&mut self, key: &Digest) {
        self.append(&format!("{key} \n"));
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.file.as_ref()?.metadata().ok()?.modified().ok()
    }

    /// Shows that the run is alive while one long task keeps it busy.
    pub fn heartbeat(&mut self) {
        if self.written.elapsed() > Self::LIFETIME / 24 {
            self.append("\n");
        }
    }

    fn append(&mut self, line: &str) {
        self.written = Instant::now();
        if let Some(file) = &mut self.file {
            let _ = file.write_all(line.as_bytes());
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.file = None;
        let _ = files::remove(&self.path);
    }
}
