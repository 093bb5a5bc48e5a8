//! Objects and records, on this machine and on remotes. It knows nothing of pipelines.
//!
//! Every file is written beside its target and then renamed, a record after its objects, and every file
//! carries or is named by its own hash. So a crash or a race leaves at worst a miss, and nothing needs a
//! lock or an fsync. `docs/reference/store-format.md` describes the layout.

mod backend;
pub mod bucket;
mod evictions;
mod failures;
mod files;
pub mod gc;
mod history;
mod index;
mod layout;
mod links;
mod manifest;
mod recipes;
mod record;
pub mod remote;
mod signing;
mod tables;
mod trust;
mod variants;
pub mod verify;
mod web;

use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};
use std::{fs, io};

use bytes::Bytes;
use sha2::Digest as _;

pub use evictions::Evictions;
pub use index::Index;
pub use layout::Area;
pub use manifest::{Journal, Manifest, resolved};
pub use recipes::Lead;
pub use record::{Details, EncodedRecord, Found, Record, Release, StoredOutput};
pub use signing::{PublicKey, Signatures, SigningKey};
pub use tables::Storage;

use effortlab_table::{Digest, Object, TableError};
use files::Folder;

/// Why the store could not do something.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {source}{}", path.display(), hint(source))]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{} is gone from the cache", .0.display())]
    Gone(PathBuf),
    #[error("{} is damaged", .0.display())]
    Damaged(PathBuf),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("cannot encode a record: {0}")]
    Encode(#[from] serde_json::Error),
}

fn hint(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded => {
            "; free some space, as with `effortlab cache gc`, and run again"
        }
        PermissionDenied | ReadOnlyFilesystem => {
            "; choose a folder that you may write to with --cache"
        }
        _ => "",
    }
}

/// Why a cache has no result for a key.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("no record")]
    NoRecord,
    #[error(transparent)]
    Unreadable(#[from] StoreError),
    #[error("the record is damaged")]
    Damaged,
    #[error("the record is evicted")]
    Evicted,
    #[error("the record has no trusted signature")]
    Untrusted,
    #[error("the record has a dependency that changed, or a doubt that is not allowed")]
    Outdated,
    #[error("the output `{0}` is missing or has the wrong size")]
    NoObject(String),
}

/// The SHA-256 of a file's content, by which pipelines pin their data.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(sha2::Sha256::digest(bytes))
}

/// A cache folder. Opening it creates nothing.
pub struct Store {
    folder: Folder,
    evictions: RwLock<Evictions>,
    trust: trust::Trust,
    recent: tables::Recent,
}

impl Store {
    pub fn open(root: &Path) -> Self {
        let folder = Folder::of_cache(root);
        let files = folder.list_area(Area::Evictions).into_iter();
        let mut evictions = Evictions::default();
        for found in files.filter_map(|file| Evictions::decode(&fs::read(file.path).ok()?)) {
            evictions.merge(&found);
        }
        Self {
            folder,
            evictions: RwLock::new(evictions),
            trust: trust::Trust::default(),
            recent: tables::Recent::default(),
        }
    }

    pub fn root(&self) -> &Path {
        self.folder.root()
    }

    /// A key's record, unless it is missing, damaged, evicted or untrusted.
    pub fn record(&self, key: &Digest) -> Option<EncodedRecord> {
        self.read_record(key).ok()
    }

    fn read_unchecked(&self, key: &Digest) -> Result<EncodedRecord, Miss> {
        let bytes = self.folder.read(&Area::Records.name(key))?;
        EncodedRecord::open(bytes.ok_or(Miss::NoRecord)?.into(), key).ok_or(Miss::Damaged)
    }

    fn read_record(&self, key: &Digest) -> Result<EncodedRecord, Miss> {
        match self.read_unchecked(key)? {
            encoded if self.is_evicted(&encoded.record) => Err(Miss::Evicted),
            encoded if !self.is_trusted(&encoded.record.id) => Err(Miss::Untrusted),
            encoded => Ok(encoded),
        }
    }

    /// A key's record, if its objects are here too.
    pub fn lookup(&self, key: &Digest) -> Result<Record, Miss> {
        let record = self.read_record(key)?.record;
        match record.outputs.iter().find(|stored| !self.has(stored)) {
            Some(stored) => Err(Miss::NoObject(stored.name.clone())),
            None => Ok(record),
        }
    }

    pub fn has(&self, stored: &StoredOutput) -> bool {
        stored.objects().all(|stored| self.has_object(&stored))
    }

    fn has_object(&self, stored: &Object) -> bool {
        let path = self.folder.path(&Area::Objects.name(&stored.object));
        fs::metadata(path).is_ok_and(|file| file.len() == stored.bytes)
    }

    pub fn put_record(&self, encoded: &EncodedRecord) -> Result<(), StoreError> {
        self.folder
            .write(&Area::Records.name(&encoded.record.key), &encoded.bytes)?;
        self.list_variant(&encoded.record)
    }

    /// Stores bytes under their hash. An existing copy is replaced, as it may be damaged, or old enough to be collected.
    pub fn put_object(&self, bytes: &[u8]) -> Result<Object, StoreError> {
        let write = |object| self.folder.write(&Area::Objects.name(object), bytes);
        let (object, bytes) = (Digest::of_file(bytes), bytes.len() as u64);
        write(&object).map(|()| Object { object, bytes })
    }

    /// An object's bytes, verified.
    pub fn object(&self, object: &Digest) -> Result<Bytes, StoreError> {
        let name = Area::Objects.name(object);
        match self.folder.read(&name)? {
            Some(bytes) if Digest::of_file(&bytes) == *object => Ok(bytes.into()),
            Some(_) => Err(StoreError::Damaged(self.folder.path(&name))),
            None => Err(StoreError::Gone(self.folder.path(&name))),
        }
    }

    /// A downloaded data file, verified.
    pub fn source(&self, digest: &str) -> Option<Bytes> {
        let bytes = self.folder.read(&Area::Sources.name(&digest)).ok()??;
        (sha256(&bytes) == digest).then(|| bytes.into())
    }

    pub fn put_source(&self, bytes: &[u8]) -> Result<(), StoreError> {
        self.folder
            .write(&Area::Sources.name(&sha256(bytes)), bytes)
    }

    /// Creates a folder for the files that a driver and its cluster jobs exchange.
    pub fn job_folder(&self, name: &str) -> Result<PathBuf, StoreError> {
        let path = self.folder.path(&format!("{}/{name}", Area::Jobs.folder()));
        self.folder.make(&path)?;
        Ok(std::path::absolute(&path).unwrap_or(path))
    }

    pub fn is_evicted(&self, record: &Record) -> bool {
        self.evictions
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .covers(record)
    }

    /// Stops using these records from now on.
    pub fn evict(&self, more: &Evictions) -> Result<(), StoreError> {
        let mut all = self
            .evictions
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        if all.merge(more) {
            for (name, bytes) in more.files(&all)? {
                self.folder.write(&name, &bytes)?;
            }
        }
        Ok(())
    }

    pub fn evictions(&self) -> Evictions {
        self.evictions
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Every readable record, evicted ones too.
    pub fn records(&self) -> impl Iterator<Item = EncodedRecord> {
        self.folder
            .list_area(Area::Records)
            .into_iter()
            .filter_map(|file| file.record())
    }
}
