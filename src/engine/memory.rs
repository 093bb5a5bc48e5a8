//! An in-memory cache of artifacts between the task that writes them and those that read them. Past its size limit they are read from the store.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::table::{Digest, Table};

const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Tables {
    tables: HashMap<Digest, (Table, usize)>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct MemoryCache(Mutex<Tables>);

impl MemoryCache {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, digest: &Digest) -> Option<Table> {
        self.lock()
            .tables
            .get(digest)
            .map(|(table, _)| table.clone())
    }

    /// Never evicts, since every cached table still has a consumer.
    pub fn insert_if_room(&self, digest: Digest, table: &Table) {
        let (bytes, mut lock) = (table.memory(), self.lock());
        if lock.bytes + bytes <= MAX_BYTES && !lock.tables.contains_key(&digest) {
            lock.bytes += bytes;
            lock.tables.insert(digest, (table.clone(), bytes));
        }
    }

    pub fn release(&self, digest: &Digest) {
        let mut lock = self.lock();
        if let Some((_, bytes)) = lock.tables.remove(digest) {
            lock.bytes -= bytes;
        }
    }
}
