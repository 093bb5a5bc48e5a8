//! The folders in which a failed task's log and working folder are kept.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Store, StoreError, files::FileEntry};
use effortlab_table::Digest;

const FAILED: &str = "v1/failed";
/// The file with the key that the task had.
const KEY: &str = "key";

impl Store {
    /// Where the last failure of a pipeline's task is kept, if there was one.
    pub fn failure_folder(&self, owner: &str, task: &str) -> PathBuf {
        let plain = task
            .chars()
            .take(80)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
        let (plain, unique) = (
            String::from_iter(plain),
            Digest::of_fields([owner, task]).short(),
        );
        self.folder.path(&format!(
            "{FAILED}/{}-{unique}",
            plain.trim_end_matches('-')
        ))
    }

    /// Makes that folder anew.
    pub fn start_failure(
        &self,
        owner: &str,
        task: &str,
        key: &Digest,
    ) -> Result<PathBuf, StoreError> {
        let folder = self.failure_folder(owner, task);
        self.forget_failure(owner, task);
        self.folder.make(&folder)?;
        drop(fs::write(folder.join(KEY), key.to_string()));
        Ok(folder)
    }

    /// That folder, if the task failed with this key.
    pub fn failure(&self, owner: &str, task: &str, key: &Digest) -> Option<PathBuf> {
        let folder = self.failure_folder(owner, task);
        (fs::read_to_string(folder.join(KEY)).ok()? == key.to_string()).then_some(folder)
    }

    pub fn forget_failure(&self, owner: &str, task: &str) {
        drop(fs::remove_dir_all(self.failure_folder(owner, task)));
    }

    /// The files of failures that are at least this old.
    pub(crate) fn old_failures(&self, age: Duration) -> Vec<FileEntry> {
        let mut files = self.folder.list(FAILED);
        files.retain(|file| file.age >= age);
        files
    }

    /// Removes the folders that `gc` has emptied.
    pub(crate) fn prune_failures(&self) {
        let folders = fs::read_dir(self.folder.path(FAILED))
            .into_iter()
            .flatten()
            .flatten();
        for folder in folders.filter(|folder| !folder.path().join(KEY).exists()) {
            drop(fs::remove_dir_all(folder.path()));
        }
    }
}
