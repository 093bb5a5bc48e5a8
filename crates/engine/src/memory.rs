//! An in-memory cache of artifacts between the task that writes them and those that read them. Past its size limit they are read from the store.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use effortlab_store::StoredOutput;
use effortlab_table::{Digest, Table};

const MAX_BYTES: usize = 256 << 20;
/// There is also room for so many of the largest table, which its task has held anyway. They share most of their columns.
const LARGEST_TABLES: usize = 3;

#[derive(Default)]
struct Tables {
    tables: HashMap<Digest, (Table, usize)>,
    bytes: usize,
    largest: usize,
}

#[derive(Default)]
pub(super) struct MemoryCache(Mutex<Tables>);

impl MemoryCache {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, digest: &Digest) -> Option<Table> {
        Some(self.lock().tables.get(digest)?.0.clone())
    }

    /// Never evicts, since every cached table still has a consumer.
    pub fn insert_if_room(&self, digest: Digest, table: &Table) {
        let (bytes, mut cache) = (table.memory(), self.lock());
        cache.largest = cache.largest.max(bytes);
        let room = MAX_BYTES.max(cache.largest.saturating_mul(LARGEST_TABLES));
        if cache.bytes + bytes <= room && !cache.tables.contains_key(&digest) {
            cache.bytes += bytes;
            cache.tables.insert(digest, (table.clone(), bytes));
        }
    }

    pub fn release(&self, outputs: &[StoredOutput]) {
        let mut cache = self.lock();
        for stored in outputs {
            cache.bytes -= cache.tables.remove(&stored.digest).map_or(0, |held| held.1);
        }
    }
}
