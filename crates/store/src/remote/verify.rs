//! Checking every file of a remote against its hash.

use std::collections::HashSet;

use super::{MARKER, Remote, RemoteError, Result, lock};
use crate::{Area, Record, StoredOutput};

impl Remote {
    /// Every undamaged record; `None` where there is no listing.
    pub fn records(&self) -> Result<Option<Vec<Record>>> {
        let Some(keys) = self.hashes(Area::Records)? else {
            self.get_verified(MARKER, 1024, Some)?;
            self.require_readable();
            return self.failure().cloned().map_or(Ok(None), Err);
        };
        let mut records = Vec::new();
        for key in keys {
            match self.record(&key) {
                Err(RemoteError::Damaged(_)) => {}
                found => records.extend(found?.map(|encoded| encoded.record)),
            }
        }
        Ok(Some(records))
    }

    /// Downloads and checks all that the records name, and gives the damaged files, which it removes if it may.
    pub fn verify(&self, records: &[Record]) -> Result<Vec<String>> {
        let mut seen = HashSet::new();
        let outputs = records.iter().flat_map(|record| &record.outputs);
        let outputs = outputs.flat_map(StoredOutput::objects);
        for stored in outputs.filter(|stored| seen.insert(stored.object)) {
            match self.object(&stored) {
                Ok(_) | Err(RemoteError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let mut damaged = Vec::from_iter(lock(&self.damaged).clone());
        damaged.sort();
        if self.writable {
            // A record that stayed would keep its task from being computed and pushed again.
            let is_lost = |stored: &StoredOutput| {
                stored
                    .objects()
                    .any(|one| damaged.contains(&Area::Objects.name(&one.object)))
            };
            let affected = records.iter().filter(|r| r.outputs.iter().any(is_lost));
            Vec::from_iter(affected.map(|record| Area::Records.name(&record.key)))
                .iter()
                .chain(&damaged)
                .try_for_each(|name| self.ask(|backend| backend.delete(name)))?;
        }
        Ok(damaged)
    }
}
