//! A folder whose files are written atomically, with permissions that let everyone who shares it use them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use super::{Area, EncodedRecord, StoreError};
use effortlab_table::Digest;

/// The name prefix of a file that is still being written.
const TEMP_PREFIX: &str = ".tmp-";
const TEMP_RANDOM_BYTES: usize = 12;
const RETRIES: usize = 3;

pub(super) struct Folder {
    root: PathBuf,
    /// The root's permissions, which all below it get whatever the umask.
    mode: OnceLock<u32>,
    /// For a cache, which holds private rows: set once it has been closed to git and, if it is new, to other users.
    closed: Option<OnceLock<()>>,
}

/// A file found in a folder.
#[derive(Clone, Debug)]
pub(super) struct FileEntry {
    pub path: PathBuf,
    pub bytes: u64,
    pub age: Duration,
}

impl FileEntry {
    pub fn stem(&self) -> &str {
        self.path
            .file_stem()
            .and_then(|stem| stem.to_str())
            .unwrap_or_default()
    }

    /// The hash that the file is named by; `None` for an unfinished or foreign file.
    pub fn hash(&self) -> Option<Digest> {
        self.stem().parse().ok()
    }

    pub fn is_temporary(&self) -> bool {
        let name = self.path.file_name().and_then(|name| name.to_str());
        name.and_then(|name| name.strip_prefix(TEMP_PREFIX))
            .is_some_and(|rest| {
                rest.len() == TEMP_RANDOM_BYTES && rest.chars().all(|c| c.is_ascii_alphanumeric())
            })
    }

    pub fn record(&self) -> Option<EncodedRecord> {
        EncodedRecord::open(fs::read(&self.path).ok()?.into(), &self.hash()?)
    }
}

pub(super) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |source| StoreError::Io {
        action,
        path: path.to_owned(),
        source,
    }
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            mode: OnceLock::new(),
            closed: None,
        }
    }

    pub fn of_cache(root: &Path) -> Self {
        Self {
            closed: Some(OnceLock::new()),
            ..Self::new(root)
        }
    }

    /// Prepares a cache for its first file. If it cannot be written to, that file's error says so.
    fn close(&self) {
        let Some(closed) = &self.closed else { return };
        closed.get_or_init(|| {
            let builder = &mut fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
            drop(self.root.parent().map(fs::create_dir_all));
            let is_new = builder.create(&self.root).is_ok();
            // A folder that was there may hold somebody's own files.
            let names = [(".gitignore", is_new), ("v1/.gitignore", true)];
            for (name, is_ours) in names {
                if is_ours && !self.path(name).exists() {
                    drop(self.place(name, b"*\n"));
                }
            }
        });
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let path = self.path(name);
        // Most files are records. Asking for their size first would take longer than reading them.
        const SMALL: usize = 1000;
        let mut bytes = Vec::with_capacity(SMALL);
        let read = |mut file: File| match (&file).take(SMALL as u64).read_to_end(&mut bytes)? {
            SMALL => file.read_to_end(&mut bytes),
            size => Ok(size),
        };
        match File::open(&path).and_then(read) {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed("read", &path)(error)),
        }
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        self.create(name, bytes).map(drop)
    }

    /// Writes a file and leaves it open at its end.
    pub fn create(&self, name: &str, bytes: &[u8]) -> Result<File, StoreError> {
        self.close();
        // A `gc` without a grace period may take the temporary file of a writer whose run has ended.
        let is_taken = |error: &StoreError| matches!(error, StoreError::Io { source, .. } if source.kind() == io::ErrorKind::NotFound);
        let mut placed = self.place(name, bytes);
        for _ in 0..RETRIES {
            if placed.as_ref().is_err_and(is_taken) {
                placed = self.place(name, bytes);
            }
        }
        placed
    }

    fn place(&self, name: &str, bytes: &[u8]) -> Result<File, StoreError> {
        let path = self.path(name);
        let parent = path.parent().unwrap_or(&self.root);
        let begin = || {
            tempfile::Builder::new()
                .prefix(TEMP_PREFIX)
                .rand_bytes(TEMP_RANDOM_BYTES)
                .tempfile_in(parent)
        };
        let temporary = match begin() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.make_below(parent).map(|()| begin())?
            }
            temporary => temporary,
        };
        let finish = |mut temporary: tempfile::NamedTempFile| {
            set_mode(temporary.path(), self.mode() & 0o666);
            temporary.as_file_mut().write_all(bytes)?;
            effortlab_text::file::replace(&path, temporary)
        };
        temporary.and_then(finish).map_err(failed("write", &path))
    }

    /// Makes a folder below the root, and those above it.
    pub fn make(&self, path: &Path) -> Result<(), StoreError> {
        self.close();
        self.make_below(path)
    }

    fn make_below(&self, path: &Path) -> Result<(), StoreError> {
        let parent = match path.parent() {
            _ if path.is_dir() => return Ok(()),
            Some(parent) if path != self.root => parent,
            _ => return fs::create_dir_all(path).map_err(failed("create", path)),
        };
        self.make_below(parent)?;
        if self.is_private() && fs::create_dir(path).is_ok() {
            set_mode(path, self.mode() & 0o2777);
            return Ok(());
        }
        // Another user must never see the folder before it has its permissions. It holds an empty
        // file because a rename would replace an empty folder, under a writer about to use it.
        let attempt = || {
            let temporary = tempfile::Builder::new()
                .prefix(TEMP_PREFIX)
                .tempdir_in(parent)?;
            set_mode(temporary.path(), self.mode() & 0o2777);
            File::create(temporary.path().join(".keep"))?;
            fs::rename(temporary.path(), path)
        };
        attempt().or_else(|error| {
            if path.is_dir() {
                Ok(())
            } else {
                Err(failed("create", path)(error))
            }
        })
    }

    /// Whether only its owner may write here.
    fn is_private(&self) -> bool {
        self.mode() & 0o022 == 0
    }

    fn mode(&self) -> u32 {
        *self.mode.get_or_init(|| mode_of(&self.root))
    }

    /// The files of an area that have a name of ours. Any other is somebody else's, never to be counted or removed.
    pub fn list_area(&self, area: Area) -> Vec<FileEntry> {
        let mut files = self.list(area.folder());
        files.retain(|file| {
            let name = file.path.strip_prefix(&self.root);
            file.is_temporary() || name.is_ok_and(|name| area.has_name(name))
        });
        files
    }

    /// Every file below a folder, in order of name. Links are not followed.
    pub fn list(&self, folder: &str) -> Vec<FileEntry> {
        let (mut found, mut pending) = (Vec::new(), vec![self.path(folder)]);
        let now = SystemTime::now();
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.metadata() {
                    Ok(metadata) if metadata.is_dir() => pending.push(entry.path()),
                    Ok(metadata) if entry.file_name() != ".keep" => {
                        let age = metadata
                            .modified()
                            .ok()
                            .and_then(|time| now.duration_since(time).ok());
                        found.push(FileEntry {
                            path: entry.path(),
                            bytes: metadata.len(),
                            age: age.unwrap_or_default(),
                        });
                    }
                    _ => {}
                }
            }
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found
    }
}

/// Removes a file that may already be gone.
pub(super) fn remove(path: &Path) -> Result<(), StoreError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed("remove", path)(error)),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn mode_of(path: &Path) -> u32 {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(path).map_or(0o700, |metadata| metadata.permissions().mode() | 0o700)
}

/// Some network shares refuse this and set permissions their own way, so a failure is no error.
#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) {
    use std::os::unix::fs::PermissionsExt;
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode));
}

#[cfg(not(unix))]
fn mode_of(_: &Path) -> u32 {
    0
}

/// Elsewhere, files inherit their folder's access rules by themselves.
#[cfg(not(unix))]
fn set_mode(_: &Path, _: u32) {}
