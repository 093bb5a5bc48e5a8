//! Evictions: the list of records that must no longer be used.
//!
//! Deleting a wrong record would not reach those who have fetched it, and one of them would push it
//! back. So an eviction is a small file that is only ever added, and that every client merges.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Area, Record, record};
use effortlab_table::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evictions {
    /// By checksum, so a fresh record for the same key is not affected.
    #[serde(default)]
    pub records: BTreeSet<Digest>,
    /// Everything that a producer computed up to a time, which covers records that the evicting client never saw.
    #[serde(default)]
    pub producers: BTreeMap<String, u64>,
}

impl Evictions {
    pub fn covers(&self, record: &Record) -> bool {
        record.ids().any(|id| self.records.contains(&id))
            || self
                .producers
                .get(&record.producer)
                .is_some_and(|until| record.created <= *until)
    }

    /// Adds the other's entries, and tells whether any was new.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for id in &other.records {
            grew |= self.records.insert(*id);
        }
        for (producer, until) in &other.producers {
            let known = self.producers.entry(producer.clone()).or_default();
            grew |= *until > *known;
            *known = (*until).max(*known);
        }
        grew
    }

    /// The file that holds all evictions, for static hosts, which cannot list a folder.
    pub(super) fn index() -> String {
        Area::Evictions.name(&"index")
    }

    /// What to write for these evictions: a file of their own, which no other writer can replace, and the index of `all`.
    pub(super) fn files(&self, all: &Self) -> serde_json::Result<[(String, Vec<u8>); 2]> {
        let own = record::add_checksum(&serde_json::to_string(self)?);
        let index = record::add_checksum(&serde_json::to_string(all)?);
        Ok([
            (Area::Evictions.name(&Digest::of(&own)), own),
            (Self::index(), index),
        ])
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_str(record::verify_checksum(bytes)?.1).ok()
    }
}
