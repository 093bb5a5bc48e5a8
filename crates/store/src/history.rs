//! The files of the history of runs. They never leave the cache, and `gc` leaves them alone.

use super::{Area, Store, StoreError, files};
use effortlab_table::Digest;

impl Store {
    pub fn history_files(&self, area: Area) -> Vec<Digest> {
        self.folder
            .list_area(area)
            .iter()
            .filter_map(files::FileEntry::hash)
            .collect()
    }

    pub fn history_file(&self, area: Area, name: &Digest) -> Option<Vec<u8>> {
        self.folder.read(&area.name(name)).ok()?
    }

    pub fn put_history_file(
        &self,
        area: Area,
        name: &Digest,
        content: &[u8],
    ) -> Result<(), StoreError> {
        match self.history_file(area, name) {
            Some(known) if known == content => Ok(()),
            _ => self.folder.write(&area.name(name), content),
        }
    }

    /// Gives the history its own copy of an artifact: a second link to the file, where the file system has those.
    pub fn keep_for_history(&self, object: &Digest) -> Result<(), StoreError> {
        let [from, to] =
            [Area::Objects, Area::RunFiles].map(|area| self.folder.path(&area.name(object)));
        match to.exists() || std::fs::hard_link(from, to).is_ok() {
            true => Ok(()),
            false => self.put_history_file(Area::RunFiles, object, &self.object(object)?),
        }
    }

    pub fn remove_history_file(&self, area: Area, name: &Digest) -> Result<(), StoreError> {
        files::remove(&self.folder.path(&area.name(name)))
    }
}
