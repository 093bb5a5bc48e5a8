//! A remote that is a folder, as on a network share.

use std::{fs, path::Path};

use bytes::Bytes;

use crate::StoreError;
use crate::backend::{Backend, Found, RemoteError, Result};
use crate::files::{self, Folder};

pub(super) struct SharedFolder {
    folder: Folder,
    /// A pusher makes the folder; for a reader, its absence means that the share is not mounted.
    may_create: bool,
}

impl SharedFolder {
    pub fn new(root: &Path, may_create: bool) -> Self {
        Self {
            folder: Folder::new(root),
            may_create,
        }
    }
}

fn unavailable(error: StoreError) -> RemoteError {
    match error {
        StoreError::Io {
            action,
            path,
            source,
        } => RemoteError::Unavailable(format!("cannot {action} {}: {source}", path.display())),
        other => RemoteError::Unavailable(other.to_string()),
    }
}

impl Backend for SharedFolder {
    fn get(&self, name: &str, limit: u64) -> Result<Found> {
        if self.size(name)?.is_some_and(|size| size > limit) {
            return Err(RemoteError::Damaged(name.to_owned()));
        }
        Ok(self
            .folder
            .read(name)
            .map_err(unavailable)?
            .map_or(Found::Missing, |bytes| Found::Blob(bytes.into())))
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        match fs::metadata(self.folder.path(name)) {
            Ok(metadata) if metadata.is_file() => Ok(Some(metadata.len())),
            // A pipe or device in a file's place would block the reader for good.
            Ok(_) => Err(RemoteError::Damaged(name.to_owned())),
            Err(_) if self.may_create || self.folder.root().is_dir() => Ok(None),
            Err(_) => Err(RemoteError::Unavailable("the folder does not exist".into())),
        }
    }

    fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.folder.write(name, &bytes).map_err(unavailable)
    }

    fn delete(&self, name: &str) -> Result<()> {
        files::remove(&self.folder.path(name)).map_err(unavailable)
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<String>>> {
        Ok(Some(
            self.folder
                .list(folder)
                .iter()
                .map(|file| file.stem().to_owned())
                .collect(),
        ))
    }
}
