//! Artifacts on their way from one task to the next, within a budget. Beyond it they are read back from the store.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::table::{Digest, Table};

const BUDGET_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Held {
    tables: HashMap<Digest, (Table, usize)>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Memory(Mutex<Held>);

impl Memory {
    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, digest: &Digest) -> Option<Table> {
        self.held()
            .tables
            .get(digest)
            .map(|(table, _)| table.clone())
    }

    /// Keeps a table if there is room. Those already held are not pushed out, as each has a task waiting for it.
    pub fn offer(&self, digest: Digest, table: &Table) {
        let (bytes, mut held) = (table.memory(), self.held());
        if held.bytes + bytes <= BUDGET_BYTES && !held.tables.contains_key(&digest) {
            held.bytes += bytes;
            held.tables.insert(digest, (table.clone(), bytes));
        }
    }

    pub fn release(&self, digest: &Digest) {
        let mut held = self.held();
        if let Some((_, bytes)) = held.tables.remove(digest) {
            held.bytes -= bytes;
        }
    }
}
