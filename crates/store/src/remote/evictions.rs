//! Exchanging evictions with a remote.

use super::{MAX_METADATA_BYTES, Remote, RemoteError, Result};
use crate::{Area, Evictions, Store, StoreError, record};

impl Remote {
    /// A file of evictions, unless it is missing or untrusted.
    fn evictions(&self, name: &str, store: &Store) -> Result<Option<Evictions>> {
        let parse = |text: &str| serde_json::from_str(text).ok();
        let found = self.get_trusted(name, MAX_METADATA_BYTES, store, parse)?;
        Ok(found.map(|(evictions, _)| evictions))
    }

    /// Merges the remote's evictions into ours and, if it is writable, ours into its.
    pub fn sync_evictions(&self, store: &Store) -> Result<()> {
        let _span = tracing::debug_span!(target: "effortlab::transfer", "sync evictions", remote = %self.name).entered();
        let index = self.evictions(&Evictions::index(), store);
        let mut theirs = index.clone().ok().flatten().unwrap_or_default();
        let listed = self.hashes(Area::Evictions)?;
        let mut whole = listed.is_some();
        for hash in listed.unwrap_or_default() {
            match self.evictions(&Area::Evictions.name(&hash), store) {
                Ok(found) => drop(theirs.merge(&found.unwrap_or_default())),
                Err(RemoteError::Damaged(_)) => whole = false,
                Err(error) => return Err(error),
            }
        }
        let index = match index {
            Err(error) if !whole => return Err(error),
            index => index.ok().map(Option::unwrap_or_default),
        };
        store.evict(&theirs)?;
        let all = store.evictions();
        if self.writable && index.as_ref() != Some(&all) {
            let files = all.files(&all).map_err(StoreError::from)?;
            // The two have the same content.
            if let Some((checksum, _)) = record::verify_checksum(&files[0].1) {
                self.put_signatures(&checksum, &self.sign(&checksum))?;
            }
            files
                .into_iter()
                .try_for_each(|(name, bytes)| self.put(&name, bytes))?;
        }
        Ok(())
    }
}
