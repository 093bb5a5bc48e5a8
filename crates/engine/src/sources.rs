//! The files that tasks read: their hashes for keys, and their content for the stage.
//!
//! A file is known by its content alone, never by its size or time. A stage gets the very bytes that its key
//! was made from, or an error, so an edit during a run cannot leave a result under the old key.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{collections::HashMap, fs, io};

use bytes::Bytes;

use super::{
    Options, download,
    outcome::TaskError,
    plan::{ListingError, SourceFile},
};
use effortlab_pipeline::kind::{Source, StageError};
use effortlab_store::{bucket::DownloadError, sha256};
use effortlab_table::Digest;
use effortlab_text::address;
use effortlab_text::file;

/// Files up to this size stay in memory after hashing, as many tasks may read one script.
const MAX_KEPT_BYTES: u64 = 1 << 16;

const RELATIVE: &str =
    "a path is relative to the file that it is written in, or in --set to the working folder";

#[derive(Clone)]
struct HashedFile {
    hash: String,
    content: Option<Bytes>,
}

/// It is locked while its file is hashed.
type Slot = Arc<Mutex<Option<HashedFile>>>;

/// Hashes each file once per run, however many tasks read it.
#[derive(Default)]
pub(super) struct Sources {
    /// By path and pin. The hash of a pinned file is its SHA-256.
    hashed: Mutex<HashMap<(PathBuf, Option<String>), Slot>>,
    pub fingerprints: super::fingerprint::Fingerprints,
}

/// A file's hash and content. If a checkout changed the line ends of a pinned file, they are changed back.
fn hash(bytes: Vec<u8>, pin: Option<&String>) -> (String, Bytes) {
    let Some(pin) = pin else {
        return (Digest::of(&bytes).to_string(), bytes.into());
    };
    let hash = sha256(&bytes);
    let restored = (hash != *pin).then(|| file::before_checkout(&bytes));
    match restored.flatten().filter(|text| sha256(text) == *pin) {
        Some(text) => (pin.clone(), text.into()),
        None => (hash, bytes.into()),
    }
}

impl SourceFile {
    /// The file's name without its folder, which is also its name in a mirror.
    pub fn name(&self) -> String {
        let address = || self.source.url.as_deref().map(address::public);
        let written = self
            .source
            .path
            .clone()
            .or_else(address)
            .unwrap_or_default();
        written.rsplit(['/', '\\']).next().unwrap_or("").to_owned()
    }

    /// Its path, unless it is pinned and not there.
    fn own_path(&self) -> Option<&Path> {
        let is_pinned = self.source.sha256.is_some();
        self.path.as_deref().filter(|at| !is_pinned || at.exists())
    }

    fn error(&self, message: String) -> StageError {
        StageError::new(message).at(&self.source.place)
    }

    fn missing(&self, error: StageError) -> TaskError {
        TaskError::Missing {
            name: self.name(),
            optional: self.source.optional,
            error,
        }
    }

    fn unreadable(&self, path: &Path, error: &io::Error) -> TaskError {
        let failed = self.error(format!("cannot read {}: {error}", path.display()));
        match error.kind() {
            io::ErrorKind::NotFound => self.missing(failed.hint(RELATIVE)),
            _ => failed.into(),
        }
    }

    /// Fails for a folder or a pattern that gave no files.
    fn require_listed(&self) -> Result<(), TaskError> {
        match &self.unlisted {
            Some(none @ ListingError::NoMatch(_)) => {
                Err(self.missing(self.error(none.to_string()).hint(RELATIVE)))
            }
            Some(failed) => Err(self.error(failed.to_string()).into()),
            None => Ok(()),
        }
    }

    fn mismatch(&self, origin: impl std::fmt::Display, found: &str) -> TaskError {
        let pinned = self.source.sha256.as_deref().unwrap_or_default();
        let error = self.error(format!(
            "{origin} has the SHA-256 {found}, but the pipeline pins {pinned}"
        ));
        error
            .hint("get the pinned file, or change `sha256` if this one is the right one")
            .into()
    }

    fn in_mirrors(&self, options: &Options) -> Vec<PathBuf> {
        let names = [self.name(), self.source.sha256.clone().unwrap_or_default()];
        let paths = options
            .mirrors
            .iter()
            .flat_map(|mirror| names.iter().map(|name| mirror.join(name)));
        paths.filter(|path| path.is_file()).collect()
    }

    /// Whether the file is known, without trying, to be neither on this machine nor downloadable.
    pub(super) fn is_unobtainable(&self, options: &Options) -> bool {
        let pinned_here =
            |pin| !self.in_mirrors(options).is_empty() || options.store.source(pin).is_some();
        let downloadable = self.source.url.is_some() && !options.offline;
        !(downloadable
            || (self.unlisted.is_none() && self.path.as_deref().is_some_and(Path::exists))
            || self.source.sha256.as_deref().is_some_and(pinned_here))
    }
}

impl Sources {
    fn hash_once(&self, path: &Path, source: &Source) -> io::Result<HashedFile> {
        let (pin, key) = (
            source.sha256.as_ref(),
            (path.to_owned(), source.sha256.clone()),
        );
        let mut all = self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(all.entry(key).or_default());
        drop(all);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(hashed) = &*slot {
            return Ok(hashed.clone());
        }
        let _span = tracing::debug_span!(target: "effortlab::key", "hash", name = %path.display())
            .entered();
        tracing::debug!(target: "effortlab::key", file = %path.display(), "hashing");
        // A pipe has no size and can be read only once, so it counts as small.
        let size = fs::metadata(path)?.len();
        let small = size <= MAX_KEPT_BYTES;
        let hashed = if small || pin.is_some() {
            let limit = (size + file::MAX_PIPE_BYTES).max(source.max_bytes.unwrap_or(0));
            let (hash, bytes) = hash(file::read_at_most(path, limit)?, pin);
            HashedFile {
                hash,
                content: small.then_some(bytes),
            }
        } else {
            let hash = blake3::Hasher::new()
                .update_reader(fs::File::open(path)?)?
                .finalize();
            HashedFile {
                hash: hash.to_string(),
                content: None,
            }
        };
        Ok(slot.insert(hashed).clone())
    }

    /// The file's hash for a key. A pinned file may be absent, but if present it must match its pin.
    pub fn identify(&self, file: &SourceFile) -> Result<String, TaskError> {
        file.require_listed()?;
        let pin = file.source.sha256.as_ref();
        if let Some(path) = file.own_path() {
            let hashed = self.checked(file, path)?;
            if pin.is_none() {
                return Ok(hashed.hash);
            }
        }
        pin.map(|pin| format!("sha256:{pin}"))
            .ok_or_else(|| file.error("no file is named".into()).into())
    }

    /// The file's content: from its path, or if it is pinned, from the store, a mirror or its address.
    pub fn read(&self, file: &SourceFile, options: &Options) -> Result<Bytes, TaskError> {
        if let Some(path) = file.own_path() {
            return self.read_path(file, path);
        }
        let pin = file.source.sha256.as_deref().unwrap_or_default();
        let store = &options.store;
        if let Some(bytes) = store.source(pin) {
            return Ok(bytes);
        }
        // Two data sets may share a file name, so a mirror's wrong file is an error only if there is no right one.
        let mut wrong = None;
        for path in file.in_mirrors(options) {
            match self.read_path(file, &path) {
                Ok(bytes) => return Ok(bytes),
                Err(error) => wrong = Some(error),
            }
        }
        let mut is_absent = true;
        let cause = match &file.source.url {
            Some(url) if options.offline => format!(
                "--offline keeps it from being downloaded from {}",
                address::public(url)
            ),
            Some(url) => match download::fetch(url, &file.name(), options) {
                Ok(bytes) if sha256(&bytes) != pin => {
                    return Err(file.mismatch(address::public(url), &sha256(&bytes)));
                }
                Ok(bytes) => return Ok(store.put_source(&bytes).map(|()| bytes)?),
                Err(error) => {
                    is_absent = matches!(error, DownloadError::Absent(_));
                    format!("cannot download {}: {error}", address::public(url))
                }
            },
            None => format!(
                "it is not at {}",
                file.path.clone().unwrap_or_default().display()
            ),
        };
        let folder = match options.mirrors.first() {
            Some(mirror) => mirror.display().to_string(),
            None => "a folder, and set EFFORTLAB_MIRROR to that folder".to_owned(),
        };
        let error = file.error(format!("{} is not to be had: {cause}", file.name()));
        let put = format!("put {} (SHA-256 {pin}) in {folder}", file.name());
        let error = match (is_absent, file.source.optional) {
            (true, _) => file.missing(error.hint(put)),
            (false, false) => error.hint(put).into(),
            (false, true) => error
                .hint(put + ", or run with --offline to go without it")
                .into(),
        };
        Err(wrong.unwrap_or(error))
    }

    /// The file at `path`, hashed, unless it differs from its pin.
    fn checked(&self, file: &SourceFile, path: &Path) -> Result<HashedFile, TaskError> {
        let hashed = self.hash_once(path, &file.source);
        let hashed = hashed.map_err(|error| file.unreadable(path, &error))?;
        match &file.source.sha256 {
            Some(pin) if *pin != hashed.hash => Err(file.mismatch(path.display(), &hashed.hash)),
            _ => Ok(hashed),
        }
    }

    fn read_path(&self, file: &SourceFile, path: &Path) -> Result<Bytes, TaskError> {
        let hashed = self.checked(file, path)?;
        if let Some(content) = hashed.content {
            return Ok(content);
        }
        let bytes = file::read(path).map_err(|error| file.unreadable(path, &error))?;
        let (hash, bytes) = hash(bytes, file.source.sha256.as_ref());
        if hash != hashed.hash {
            let error = file.error(format!("{} changed during the run", path.display()));
            return Err(error
                .hint("run again once it is no longer being written")
                .into());
        }
        Ok(bytes)
    }
}
