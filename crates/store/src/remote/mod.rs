//! A cache that others can reach: a shared folder, a bucket, or a read-only web host.
//!
//! A remote has the layout of a local store. It needs no conditional write, since any two writers of one
//! name write something equally valid. Nothing that comes from it is used before it is verified.

mod evictions;
mod folder;
mod results;
mod signatures;
mod verify;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;

pub use crate::backend::RemoteError;
pub use crate::web::Timeout;
pub use results::RemoteStatus;

use super::{Area, SigningKey};
use crate::backend::{Backend, Found, Result};
use crate::bucket::Bucket;
use effortlab_table::Digest;

/// A file that every push leaves, so that a reader can tell an absent result from a remote that refuses everything,
/// and `gc` a remote from a cache.
pub(crate) const MARKER: &str = "v1/marker";

/// The size limit of a record or a list of evictions.
const MAX_METADATA_BYTES: u64 = 64 << 20;

pub struct Remote {
    /// The address, without secrets.
    pub name: String,
    backend: Box<dyn Backend>,
    pub writable: bool,
    timeout: Timeout,
    /// The first failure that the remote did not recover from. After it, nothing more is asked.
    failure: OnceLock<RemoteError>,
    /// The time lost to slow responses, minus the computing time that hits saved.
    lost_seconds: Mutex<f64>,
    lookups_under_way: AtomicUsize,
    /// A large object's transfer holds one of these, in turn, so that few are in memory at once.
    lanes: (AtomicUsize, [Mutex<()>; 8]),
    /// A lock for each object that is pushed. Many results may have the same one, and Google takes one write a second of a name.
    uploads: Mutex<HashMap<Digest, Arc<Mutex<()>>>>,
    /// Files seen to be damaged there, which a push replaces.
    damaged: Mutex<HashSet<String>>,
    /// Signs what is pushed.
    pub signing_key: Option<SigningKey>,
    /// The first answer about a result that may have been a refusal rather than a miss.
    doubt: OnceLock<String>,
    has_read: AtomicBool,
    has_written: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remote {
    /// Checks the address and finds credentials. Nothing is contacted.
    pub fn open(address: &str, writable: bool, timeout: Timeout) -> Result<Self> {
        let name = effortlab_text::address::public(address);
        let invalid =
            |why: &str| RemoteError::Setup(format!("cannot use the remote {name}: {why}"));
        // What is no address may be a connection string, with its key.
        let unreadable = format!("the remote is no valid address; {}", Bucket::SCHEMES);
        let url = url::Url::parse(address).map_err(|_| RemoteError::Setup(unreadable))?;
        let backend: Box<dyn Backend> = match url.scheme() {
            "file" => {
                let relative = |()| invalid("write a full path, as in file:///srv/cache");
                let path = url.to_file_path().map_err(relative)?;
                Box::new(folder::SharedFolder::new(&path, writable))
            }
            "http" | "https" if writable => {
                return Err(invalid(
                    "a web host is read-only; push to a folder or bucket, and publish that",
                ));
            }
            _ => Box::new(Bucket::open(&url, timeout).map_err(|why| invalid(&why))?),
        };
        Ok(Self::new(name, backend, writable, timeout))
    }

    /// A folder, which messages call `name`.
    pub fn in_folder(name: &str, path: &Path, writable: bool) -> Self {
        let backend = Box::new(folder::SharedFolder::new(path, writable));
        Self::new(name.to_owned(), backend, writable, Timeout::Long)
    }

    fn new(name: String, backend: Box<dyn Backend>, writable: bool, timeout: Timeout) -> Self {
        let (failure, lost_seconds, damaged, doubt, has_read, has_written) = Default::default();
        Self {
            name,
            backend,
            writable,
            timeout,
            failure,
            lost_seconds,
            lookups_under_way: AtomicUsize::new(0),
            lanes: Default::default(),
            uploads: Mutex::default(),
            damaged,
            signing_key: None,
            doubt,
            has_read,
            has_written,
        }
    }

    pub fn failure(&self) -> Option<&RemoteError> {
        self.failure.get()
    }

    /// Stops using the remote, and returns the first failure recorded.
    pub fn disable(&self, reason: RemoteError) -> RemoteError {
        self.failure.get_or_init(|| reason).clone()
    }

    /// Fails the remote if its misses may all have been refusals.
    pub fn require_readable(&self) {
        let works = [&self.has_read, &self.has_written].map(|has| has.load(Ordering::Relaxed));
        if let Some(doubt) = self.doubt.get().filter(|_| !works.contains(&true))
            && !matches!(
                self.ask(|backend| backend.get(MARKER, 1024)),
                Ok(Found::Blob(_))
            )
        {
            self.disable(RemoteError::Unavailable(format!(
                "nothing on it could be read, so it is empty or closed to you: {doubt}"
            )));
        }
    }

    /// Any failure but a damaged file ends the use of the remote.
    fn ask<T>(&self, request: impl FnOnce(&dyn Backend) -> Result<T>) -> Result<T> {
        if let Some(failure) = self.failure() {
            return Err(failure.clone());
        }
        request(self.backend.as_ref()).map_err(|error| match error {
            RemoteError::Damaged(_) => error,
            _ => {
                tracing::info!(target: "effortlab::transfer", remote = %self.name, %error, "request failed");
                self.disable(error)
            }
        })
    }

    fn put(&self, name: &str, bytes: impl Into<Bytes>) -> Result<()> {
        if !self.writable {
            return Err(RemoteError::Local(format!(
                "{} is read-only without --push",
                self.name
            )));
        }
        self.ask(|backend| backend.put(name, bytes.into()))?;
        if !self.has_written.swap(true, Ordering::Relaxed) {
            // A policy may allow only the store's folders, and no result depends on this.
            drop(self.backend.put(MARKER, "an effortlab cache\n".into()));
        }
        Ok(())
    }

    /// Gets a blob and decodes it with `check`. If that fails twice, the blob is recorded as damaged.
    ///
    /// One bad copy may be a passing fault: after two racing writes, rclone first serves one's bytes at the other's length.
    fn get_verified<T>(
        &self,
        name: &str,
        limit: u64,
        check: impl Fn(Bytes) -> Option<T>,
    ) -> Result<Option<T>> {
        let get = |backend: &dyn Backend| match backend.get(name, limit)? {
            Found::Blob(bytes) => {
                self.has_read.store(true, Ordering::Relaxed);
                check(bytes)
                    .map(Some)
                    .ok_or_else(|| RemoteError::Damaged(name.to_owned()))
            }
            // Most remotes have no evictions, and a run that asks for nothing else has lost nothing.
            Found::Ambiguous(doubt) if !name.starts_with(Area::Evictions.folder()) => {
                self.doubt.get_or_init(|| doubt);
                Ok(None)
            }
            Found::Missing | Found::Ambiguous(_) => Ok(None),
        };
        let result = match self.ask(get) {
            Err(RemoteError::Damaged(_)) => self.ask(get),
            result => result,
        };
        if matches!(result, Err(RemoteError::Damaged(_))) {
            lock(&self.damaged).insert(name.to_owned());
        }
        result
    }

    /// The hashes that an area's files are named by; `None` where there is no listing.
    fn hashes(&self, area: Area) -> Result<Option<Vec<Digest>>> {
        let hash = |name: &String| name.rsplit('/').next()?.parse().ok();
        let names = self.ask(|backend| backend.list(area.folder()))?;
        Ok(names.map(|names| names.iter().filter_map(hash).collect()))
    }
}
