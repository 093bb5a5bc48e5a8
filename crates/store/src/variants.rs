//! The results of one task under different found dependencies.
//!
//! What a program reads is known only after it has run. Its record is therefore filed under a key that covers
//! those dependencies too, and a list under the task's own key says which such records there are. The list is only a hint.

use itertools::Itertools;

use super::{Area, Record, Store, StoreError};
use effortlab_table::Digest;

/// A lookup may read every record of a list, so it holds only the latest.
const MAX_VARIANTS: usize = 16;

/// The keys in a list, the latest first. A damaged line is passed over.
pub(crate) fn keys(list: &[u8]) -> Vec<Digest> {
    let text = String::from_utf8_lossy(list);
    text.lines()
        .filter_map(|line| line.parse().ok())
        .take(MAX_VARIANTS)
        .collect()
}

/// The list with this key first, unless that changes nothing.
pub(crate) fn with(known: Vec<Digest>, key: Digest) -> Option<Vec<u8>> {
    let is_news = known.first() != Some(&key);
    let all = [key].into_iter().chain(known).unique().take(MAX_VARIANTS);
    is_news.then(|| String::from_iter(all.map(|key| format!("{key}\n"))).into_bytes())
}

impl Store {
    pub fn variants(&self, task_key: &Digest) -> Vec<Digest> {
        let list = self.folder.read(&Area::Variants.name(task_key));
        keys(&list.ok().flatten().unwrap_or_default())
    }

    pub(crate) fn list_variant(&self, record: &Record) -> Result<(), StoreError> {
        let task_key = record.task_key();
        let list = (task_key != record.key).then(|| with(self.variants(&task_key), record.key));
        list.flatten().map_or(Ok(()), |list| {
            self.folder.write(&Area::Variants.name(&task_key), &list)
        })
    }
}
