//! What each kind of remote provides: blobs by name.

use std::time::Duration;

use bytes::Bytes;

use crate::StoreError;

/// Why a remote could not do something. No variant holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("{0}")]
    Setup(String),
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

pub(crate) type Result<T> = std::result::Result<T, RemoteError>;

/// The answer to a request for a blob.
pub(crate) enum Found {
    Blob(Bytes),
    Missing,
    /// An answer that some services give both for a missing blob and to one who may read nothing. It says which answer, and what to check.
    Ambiguous(String),
}

pub(crate) trait Backend: Send + Sync {
    /// A blob of at most `limit` bytes.
    fn get(&self, name: &str, limit: u64) -> Result<Found>;
    fn size(&self, name: &str) -> Result<Option<u64>>;
    fn put(&self, name: &str, bytes: Bytes) -> Result<()>;
    fn delete(&self, name: &str) -> Result<()>;
    /// The names below a folder, or `None` where there is no listing.
    fn list(&self, folder: &str) -> Result<Option<Vec<String>>>;
    /// The time spent so far in pauses between tries.
    fn paused(&self) -> Duration {
        Duration::ZERO
    }
}
