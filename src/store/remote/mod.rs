//! A cache that others can reach: a shared folder, an S3 bucket, or a read-only web host.
//!
//! A remote has the layout of a local store. It needs no conditional write, since any two writers of one
//! name write something equally valid. Nothing that comes from it is used before it is verified.

mod aws;
mod folder;
mod http;
mod s3;

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::{Area, EncodedRecord, Evictions, Miss, Record, Store, StoreError, StoredOutput};
use super::{record, web};
use crate::table::Digest;

/// The size limit of a record or a list of evictions.
const MAX_METADATA_BYTES: u64 = 64 << 20;

/// Why a remote could not do something. No variant holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("{0}")]
    Setup(String),
    /// Worth another try.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("access was refused: {0}")]
    Refused(String),
    #[error("its copy of {0} is damaged")]
    Damaged(String),
    /// The error is on this machine.
    #[error("{0}")]
    Local(String),
}

impl From<StoreError> for RemoteError {
    fn from(error: StoreError) -> Self {
        Self::Local(error.to_string())
    }
}

type Result<T> = std::result::Result<T, RemoteError>;

/// Blob storage by name.
trait Backend: Send + Sync {
    /// A blob of at most `limit` bytes.
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>>;
    fn size(&self, name: &str) -> Result<Option<u64>>;
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()>;
    fn delete(&self, name: &str) -> Result<()>;
    /// The names below a folder, or `None` where there is no listing.
    fn list(&self, folder: &str) -> Result<Option<Vec<String>>>;
}

/// How long to wait for a remote, and how often to retry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeout {
    /// In a run, which can compute what it cannot fetch.
    Short,
    /// In a command whose whole purpose is the transfer.
    Long,
}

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
    /// Files seen to be damaged there, which a push replaces.
    damaged: Mutex<HashSet<String>>,
}

impl Remote {
    /// Checks the address and finds credentials. Nothing is contacted.
    pub fn open(address: &str, writable: bool, timeout: Timeout) -> Result<Self> {
        let name = web::public(address);
        let invalid =
            |why: &str| RemoteError::Setup(format!("cannot use the remote {name}: {why}"));
        let url = url::Url::parse(address)
            .map_err(|_| invalid("it must start with file://, s3:// or https://"))?;
        let wait = Duration::from_secs(if timeout == Timeout::Short { 3 } else { 30 });
        let backend: Box<dyn Backend> = match url.scheme() {
            "file" => {
                let path = url
                    .to_file_path()
                    .map_err(|()| invalid("write a full path, as in file:///srv/cache"))?;
                Box::new(folder::SharedFolder::new(&path, writable))
            }
            "s3" => Box::new(s3::Bucket::new(&url, wait).map_err(|why| invalid(&why))?),
            "http" | "https" if writable => {
                return Err(invalid(
                    "a web host is read-only; push to a folder or bucket, and publish that",
                ));
            }
            "http" | "https" => Box::new(http::Host::new(url, wait)),
            _ => return Err(invalid("it must start with file://, s3:// or https://")),
        };
        let (failure, lost_seconds, damaged) = Default::default();
        Ok(Self {
            name,
            backend,
            writable,
            timeout,
            failure,
            lost_seconds,
            damaged,
        })
    }

    pub fn failure(&self) -> Option<&RemoteError> {
        self.failure.get()
    }

    fn damaged(&self) -> MutexGuard<'_, HashSet<String>> {
        self.damaged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops using the remote, and returns the first failure recorded.
    pub fn disable(&self, reason: RemoteError) -> RemoteError {
        self.failure.get_or_init(|| reason).clone()
    }

    fn with_retries<T>(&self, request: impl Fn(&dyn Backend) -> Result<T>) -> Result<T> {
        let tries = if self.timeout == Timeout::Short { 4 } else { 8 };
        let mut attempt = 0;
        loop {
            if let Some(failure) = self.failure() {
                return Err(failure.clone());
            }
            attempt += 1;
            let result = request(self.backend.as_ref());
            if let Err(error) = &result {
                tracing::info!(target: "effortlab::transfer", remote = %self.name, attempt, %error, "request failed");
            }
            match result {
                Err(RemoteError::Transient(_)) if attempt < tries => {
                    std::thread::sleep(Duration::from_millis(10 << attempt));
                }
                Err(damaged @ RemoteError::Damaged(_)) => return Err(damaged),
                Err(error) => return Err(self.disable(error)),
                Ok(answer) => return Ok(answer),
            }
        }
    }

    fn write(&self, request: impl Fn(&dyn Backend) -> Result<()>) -> Result<()> {
        match self.writable {
            true => self.with_retries(request),
            false => Err(RemoteError::Local(format!(
                "{} is read-only without --push",
                self.name
            ))),
        }
    }

    /// Gets a blob and decodes it with `check`; if that fails, the blob is recorded as damaged.
    fn get_verified<T>(
        &self,
        name: &str,
        limit: u64,
        check: impl Fn(Bytes) -> Option<T>,
    ) -> Result<Option<T>> {
        let damaged = || RemoteError::Damaged(name.to_owned());
        let result = self.with_retries(|b| {
            b.get(name, limit)?
                .map(|bytes| check(bytes).ok_or_else(damaged))
                .transpose()
        });
        if matches!(result, Err(RemoteError::Damaged(_))) {
            self.damaged().insert(name.to_owned());
        }
        result
    }

    fn record(&self, key: &Digest) -> Result<Option<EncodedRecord>> {
        self.get_verified(&Area::Records.name(key), MAX_METADATA_BYTES, |bytes| {
            EncodedRecord::open(bytes, key)
        })
    }

    /// A key's record, unless it is evicted. Its objects stay where they are until they are needed.
    pub fn lookup(&self, key: &Digest, store: &Store) -> Result<Option<EncodedRecord>> {
        const EXPECTED_LATENCY_SECONDS: f64 = 0.3;
        const MAX_LOST_SECONDS: f64 = 4.0;
        let started = Instant::now();
        let found = match self.record(key) {
            Ok(Some(encoded)) if store.is_evicted(&encoded.record) => Err(Miss::Evicted),
            found => found?.ok_or(Miss::NoRecord),
        };
        match &found {
            Ok(_) => tracing::debug!(target: "effortlab::cache", ?key, "remote hit"),
            Err(reason) => {
                tracing::debug!(target: "effortlab::cache", ?key, %reason, "remote miss")
            }
        }
        let saved = found.as_ref().map_or(0.0, |encoded| encoded.record.seconds);
        let mut lost = self
            .lost_seconds
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *lost += (started.elapsed().as_secs_f64() - EXPECTED_LATENCY_SECONDS).max(0.0) - saved;
        if *lost > MAX_LOST_SECONDS && self.timeout == Timeout::Short {
            self.disable(RemoteError::Unavailable(
                "it is slower than computing".into(),
            ));
        }
        Ok(found.ok())
    }

    fn object(&self, stored: &StoredOutput) -> Result<Option<Bytes>> {
        let valid = |bytes: Bytes| (Digest::of(&bytes) == stored.object).then_some(bytes);
        self.get_verified(&Area::Objects.name(&stored.object), stored.bytes, valid)
    }

    /// Copies an object into the store, and tells whether the remote had it.
    pub fn fetch(&self, stored: &StoredOutput, store: &Store) -> Result<bool> {
        let _span =
            tracing::info_span!(target: "effortlab::transfer", "fetch", name = %stored.name)
                .entered();
        let put = self.object(stored)?.map(|bytes| store.put_object(&bytes));
        let found = put.transpose()?.is_some();
        tracing::info!(target: "effortlab::transfer", object = ?stored.object, bytes = stored.bytes, found, "fetched");
        Ok(found)
    }

    fn needs_upload(&self, stored: &StoredOutput) -> Result<bool> {
        let name = Area::Objects.name(&stored.object);
        let damaged = self.damaged().contains(&name);
        Ok(damaged || self.with_retries(|backend| backend.size(&name))? != Some(stored.bytes))
    }

    /// Whether the remote already has a complete result for this record's key.
    pub fn compare(&self, ours: &Record, store: &Store) -> Result<RemoteStatus> {
        let theirs = match self.record(&ours.key) {
            Err(RemoteError::Damaged(_)) => None,
            found => found?
                .map(|encoded| encoded.record)
                .filter(|record| !store.is_evicted(record)),
        };
        if let Some(theirs) = theirs {
            let lacking = theirs.outputs.iter().map(|s| self.needs_upload(s));
            let lacking: Result<Vec<bool>> = lacking.collect();
            if ours.differences(&theirs).next().is_some() {
                return Ok(RemoteStatus::Conflict {
                    producer: theirs.producer,
                });
            } else if !lacking?.contains(&true) {
                return Ok(RemoteStatus::Present);
            }
        }
        Ok(RemoteStatus::Absent)
    }

    /// Uploads a result, the record last.
    pub fn push(&self, encoded: &EncodedRecord, store: &Store) -> Result<()> {
        for stored in &encoded.record.outputs {
            if self.needs_upload(stored)? {
                let name = Area::Objects.name(&stored.object);
                let bytes = store.object(&stored.object)?;
                self.write(|backend| backend.put(&name, &bytes))?;
                self.damaged().remove(&name);
                tracing::info!(target: "effortlab::transfer", object = ?stored.object, bytes = stored.bytes, "uploaded");
            }
        }
        self.write(|backend| backend.put(&Area::Records.name(&encoded.record.key), &encoded.bytes))
    }

    pub fn recipe(&self, recipe: &Digest) -> Result<Option<Digest>> {
        self.get_verified(&Area::Recipes.name(recipe), 1024, |bytes| {
            let (named, key) = record::verify_checksum(&bytes)?.1.split_once(' ')?;
            (named.parse().ok() == Some(*recipe)).then(|| key.parse().ok())?
        })
    }

    pub fn put_recipe(&self, recipe: &Digest, key: &Digest) -> Result<()> {
        let bytes = record::add_checksum(&format!("{recipe} {key}"));
        self.write(|backend| backend.put(&Area::Recipes.name(recipe), &bytes))
    }

    /// The hashes that an area's files are named by; `None` where there is no listing.
    fn hashes(&self, area: Area) -> Result<Option<Vec<Digest>>> {
        let hash = |name: &String| name.rsplit('/').next()?.parse().ok();
        let names = self.with_retries(|backend| backend.list(area.folder()))?;
        Ok(names.map(|names| names.iter().filter_map(hash).collect()))
    }

    /// Merges the remote's evictions into ours and, if it is writable, ours into its.
    pub fn sync_evictions(&self, store: &Store) -> Result<()> {
        let _span = tracing::debug_span!(target: "effortlab::transfer", "sync evictions", remote = %self.name).entered();
        let read = |name: &str| {
            self.get_verified(name, MAX_METADATA_BYTES, |bytes| Evictions::decode(&bytes))
        };
        let index = read(&Evictions::index());
        let mut theirs = index.clone().ok().flatten().unwrap_or_default();
        let listed = self.hashes(Area::Evictions)?;
        let mut whole = listed.is_some();
        for hash in listed.unwrap_or_default() {
            match read(&Area::Evictions.name(&hash)) {
                Ok(found) => drop(theirs.merge(&found.unwrap_or_default())),
                Err(RemoteError::Damaged(_)) => whole = false,
                Err(error) => return Err(error),
            }
        }
        let index = match index {
            Err(error) if !whole => return Err(error),
            index => index.ok().map(Option::unwrap_or_default),
        };
        store.evict(&theirs)?;
        let all = store.evictions();
        if self.writable && index.as_ref() != Some(&all) {
            for (name, bytes) in all.files(&all).map_err(StoreError::from)? {
                self.write(|backend| backend.put(&name, &bytes))?;
            }
        }
        Ok(())
    }

    /// Every undamaged record; `None` where there is no listing.
    pub fn records(&self) -> Result<Option<Vec<Record>>> {
        let Some(keys) = self.hashes(Area::Records)? else {
            return Ok(None);
        };
        let mut records = Vec::new();
        for key in keys {
            match self.record(&key) {
                Err(RemoteError::Damaged(_)) => {}
                found => records.extend(found?.map(|encoded| encoded.record)),
            }
        }
        Ok(Some(records))
    }

    /// Downloads and checks all that the records name, and gives the damaged files, which it removes if it may.
    pub fn verify(&self, records: &[Record]) -> Result<Vec<String>> {
        let mut seen = HashSet::new();
        let outputs = records.iter().flat_map(|record| &record.outputs);
        for stored in outputs.filter(|stored| seen.insert(stored.object)) {
            match self.object(stored) {
                Ok(_) | Err(RemoteError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let mut damaged = Vec::from_iter(self.damaged().clone());
        damaged.sort();
        if self.writable {
            // A record that stayed would keep its task from being computed and pushed again.
            let is_lost =
                |stored: &StoredOutput| damaged.contains(&Area::Objects.name(&stored.object));
            let affected = records.iter().filter(|r| r.outputs.iter().any(is_lost));
            Vec::from_iter(affected.map(|record| Area::Records.name(&record.key)))
                .iter()
                .chain(&damaged)
                .try_for_each(|name| self.write(|backend| backend.delete(name)))?;
        }
        Ok(damaged)
    }
}

/// The remote's state for one of our results.
#[derive(Clone, Debug, PartialEq)]
pub enum RemoteStatus {
    Absent,
    Present,
    /// It has another result for the same key. A push never replaces that: one of the two is wrong.
    Conflict {
        producer: String,
    },
}
