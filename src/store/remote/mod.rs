//! A cache that others can reach: a shared folder, an S3 bucket, or a read-only web host.
//!
//! A remote has the layout of a local store. It needs no conditional write, since any two writers of one
//! name write something equally valid. Nothing that comes from it is used before it is verified.

mod aws;
mod folder;
mod http;
mod s3;

use std::{
    collections::HashSet,
    sync::{Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Area, Evictions, Record, Sealed, Store, StoreError, Stored, record, web};
use crate::table::Digest;

/// The most that a record or a list of evictions may take.
const SMALL: u64 = 64 << 20;

/// Why a remote could not do something. No variant holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("{0}")]
    Setup(String),
    /// Worth another try.
    #[error("{0}")]
    Dropped(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("access was refused: {0}")]
    Refused(String),
    #[error("its copy of {0} is damaged")]
    Damaged(String),
    /// The trouble is on this machine.
    #[error("{0}")]
    Local(String),
}

impl From<StoreError> for RemoteError {
    fn from(error: StoreError) -> Self {
        Self::Local(error.to_string())
    }
}

type Result<T> = std::result::Result<T, RemoteError>;

/// Named blobs, and nothing of what they mean.
trait Backend: Send + Sync {
    /// A blob of at most `limit` bytes.
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>>;
    fn size(&self, name: &str) -> Result<Option<u64>>;
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()>;
    fn delete(&self, name: &str) -> Result<()>;
    /// The names below a folder, or `None` where there is no listing.
    fn list(&self, folder: &str) -> Result<Option<Vec<String>>>;
}

/// How long to put up with a remote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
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
    patience: Patience,
    /// The first failure that the remote did not recover from. After it, nothing more is asked.
    failure: OnceLock<RemoteError>,
    /// The time lost to slow answers, less the computing that hits saved.
    lost_seconds: Mutex<f64>,
    /// Files seen to be damaged there, which a push replaces.
    damaged: Mutex<HashSet<String>>,
}

impl Remote {
    /// Checks the address and finds credentials. Nothing is contacted.
    pub fn open(address: &str, writable: bool, patience: Patience) -> Result<Self> {
        let name = web::public(address);
        let invalid =
            |why: &str| RemoteError::Setup(format!("cannot use the remote {name}: {why}"));
        let url = url::Url::parse(address)
            .map_err(|_| invalid("it must start with file://, s3:// or https://"))?;
        let wait = Duration::from_secs(if patience == Patience::Short { 3 } else { 30 });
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
            patience,
            failure,
            lost_seconds,
            damaged,
        })
    }

    pub fn failure(&self) -> Option<&RemoteError> {
        self.failure.get()
    }

    /// Stops using the remote, and gives the first reason that there was to.
    pub fn give_up(&self, reason: RemoteError) -> RemoteError {
        self.failure.get_or_init(|| reason).clone()
    }

    fn ask<T>(&self, request: impl Fn(&dyn Backend) -> Result<T>) -> Result<T> {
        let tries = if self.patience == Patience::Short {
            4
        } else {
            8
        };
        let mut attempt = 0;
        loop {
            if let Some(failure) = self.failure() {
                return Err(failure.clone());
            }
            attempt += 1;
            match request(self.backend.as_ref()) {
                Err(RemoteError::Dropped(_)) if attempt < tries => {
                    std::thread::sleep(Duration::from_millis(10 << attempt));
                }
                Err(damaged @ RemoteError::Damaged(_)) => return Err(damaged),
                Err(error) => return Err(self.give_up(error)),
                Ok(answer) => return Ok(answer),
            }
        }
    }

    fn change(&self, request: impl Fn(&dyn Backend) -> Result<()>) -> Result<()> {
        match self.writable {
            true => self.ask(request),
            false => Err(RemoteError::Local(format!(
                "{} is read-only without --push",
                self.name
            ))),
        }
    }

    /// Gets a blob and makes something of it; if that fails, the blob is damaged.
    fn checked<T>(
        &self,
        name: &str,
        limit: u64,
        check: impl Fn(Bytes) -> Option<T>,
    ) -> Result<Option<T>> {
        let damaged = || RemoteError::Damaged(name.to_owned());
        let result = self.ask(|b| {
            b.get(name, limit)?
                .map(|bytes| check(bytes).ok_or_else(damaged))
                .transpose()
        });
        if matches!(result, Err(RemoteError::Damaged(_))) {
            self.damaged
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(name.to_owned());
        }
        result
    }

    fn record(&self, key: &Digest) -> Result<Option<Sealed>> {
        self.checked(&Area::Records.name(key), SMALL, |bytes| {
            Sealed::open(bytes, key)
        })
    }

    /// A key's record, unless it is evicted. Its objects stay where they are until they are needed.
    pub fn lookup(&self, key: &Digest, store: &Store) -> Result<Option<Sealed>> {
        const USUAL_SECONDS: f64 = 0.3;
        const BEARABLE_SECONDS: f64 = 4.0;
        let begun = Instant::now();
        let found = self
            .record(key)?
            .filter(|sealed| !store.is_evicted(&sealed.record));
        let saved = found.as_ref().map_or(0.0, |sealed| sealed.record.seconds);
        let mut lost = self
            .lost_seconds
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *lost += (begun.elapsed().as_secs_f64() - USUAL_SECONDS).max(0.0) - saved;
        if *lost > BEARABLE_SECONDS && self.patience == Patience::Short {
            self.give_up(RemoteError::Unavailable(
                "it is slower than computing".into(),
            ));
        }
        Ok(found)
    }

    fn object(&self, stored: &Stored) -> Result<Option<Bytes>> {
        let sound = |bytes: Bytes| (Digest::of(&bytes) == stored.object).then_some(bytes);
        self.checked(&Area::Objects.name(&stored.object), stored.bytes, sound)
    }

    /// Copies an object into the store, and tells whether the remote had it.
    pub fn fetch(&self, stored: &Stored, store: &Store) -> Result<bool> {
        Ok(self
            .object(stored)?
            .map(|bytes| store.put_object(&bytes))
            .transpose()?
            .is_some())
    }

    fn lacks(&self, stored: &Stored) -> Result<bool> {
        let name = Area::Objects.name(&stored.object);
        let damaged = self
            .damaged
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .contains(&name);
        Ok(damaged || self.ask(|backend| backend.size(&name))? != Some(stored.bytes))
    }

    /// What a push of this record would send: nothing, if the remote has a whole result for its key.
    pub fn compare(&self, ours: &Record, store: &Store) -> Result<Standing> {
        let theirs = match self.record(&ours.key) {
            Err(RemoteError::Damaged(_)) => None,
            found => found?
                .map(|sealed| sealed.record)
                .filter(|record| !store.is_evicted(record)),
        };
        if let Some(theirs) = theirs {
            let lacking: Result<Vec<bool>> = theirs
                .outputs
                .iter()
                .map(|stored| self.lacks(stored))
                .collect();
            if !ours.differences(&theirs).is_empty() {
                return Ok(Standing::Conflict {
                    producer: theirs.producer,
                });
            } else if !lacking?.contains(&true) {
                return Ok(Standing::Present);
            }
        }
        Ok(Standing::Absent)
    }

    /// Uploads a result, the record last, and gives the bytes sent.
    pub fn push(&self, sealed: &Sealed, store: &Store) -> Result<u64> {
        let mut sent = sealed.bytes.len() as u64;
        for stored in &sealed.record.outputs {
            if self.lacks(stored)? {
                let (name, bytes) = (
                    Area::Objects.name(&stored.object),
                    store.object(&stored.object)?,
                );
                self.change(|backend| backend.put(&name, &bytes))?;
                self.damaged
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .remove(&name);
                sent += stored.bytes;
            }
        }
        self.change(|backend| backend.put(&Area::Records.name(&sealed.record.key), &sealed.bytes))?;
        Ok(sent)
    }

    pub fn recipe(&self, recipe: &Digest) -> Result<Option<Digest>> {
        self.checked(&Area::Recipes.name(recipe), 1024, |bytes| {
            let (named, key) = record::unseal(&bytes)?.1.split_once(' ')?;
            (named.parse().ok() == Some(*recipe)).then(|| key.parse().ok())?
        })
    }

    pub fn put_recipe(&self, recipe: &Digest, key: &Digest) -> Result<()> {
        let bytes = record::seal(&format!("{recipe} {key}"));
        self.change(|backend| backend.put(&Area::Recipes.name(recipe), &bytes))
    }

    /// The hashes that an area's files are named by; `None` where there is no listing.
    fn hashes(&self, area: Area) -> Result<Option<Vec<Digest>>> {
        let hash = |name: &String| name.rsplit('/').next()?.parse().ok();
        let names = self.ask(|backend| backend.list(area.folder()))?;
        Ok(names.map(|names| names.iter().filter_map(hash).collect()))
    }

    /// Takes in the remote's evictions, and if it is writable, gives it ours.
    pub fn exchange_evictions(&self, store: &Store) -> Result<()> {
        let read = |name: &str| self.checked(name, SMALL, |bytes| Evictions::unseal(&bytes));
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
                self.change(|backend| backend.put(&name, &bytes))?;
            }
        }
        Ok(())
    }

    /// Every sound record; `None` where there is no listing.
    pub fn records(&self) -> Result<Option<Vec<Record>>> {
        let Some(keys) = self.hashes(Area::Records)? else {
            return Ok(None);
        };
        let mut records = Vec::new();
        for key in keys {
            match self.record(&key) {
                Err(RemoteError::Damaged(_)) => {}
                found => records.extend(found?.map(|sealed| sealed.record)),
            }
        }
        Ok(Some(records))
    }

    /// Downloads and checks all that the records name, and gives the damaged files, which it removes if it may.
    pub fn verify(&self, records: &[Record]) -> Result<Vec<String>> {
        let mut seen = HashSet::new();
        for stored in records
            .iter()
            .flat_map(|r| &r.outputs)
            .filter(|stored| seen.insert(stored.object))
        {
            match self.object(stored) {
                Ok(_) | Err(RemoteError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let mut damaged = Vec::from_iter(
            self.damaged
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
        );
        damaged.sort();
        if self.writable {
            // A record that stayed would keep its task from being computed and pushed again.
            let is_lost = |stored: &Stored| damaged.contains(&Area::Objects.name(&stored.object));
            let bereft = records.iter().filter(|r| r.outputs.iter().any(is_lost));
            Vec::from_iter(bereft.map(|record| Area::Records.name(&record.key)))
                .iter()
                .chain(&damaged)
                .try_for_each(|name| self.change(|backend| backend.delete(name)))?;
        }
        Ok(damaged)
    }
}

/// How the remote stands to one of our results.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Absent,
    Present,
    /// It has another result for the same key. A push never replaces that: one of the two is wrong.
    Conflict {
        producer: String,
    },
}
