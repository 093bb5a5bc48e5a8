//! The signatures on a remote.

use super::{Found, Remote, RemoteError, Result};
use crate::{Area, Signatures, Store, record};
use effortlab_table::Digest;

impl Remote {
    /// Ours, if there is a signing key.
    pub(super) fn sign(&self, checksum: &Digest) -> Signatures {
        let key = self.signing_key.as_ref();
        key.map_or_else(Signatures::default, |key| Signatures::by(key, checksum))
    }

    pub(super) fn signatures(&self, checksum: &Digest) -> Result<Signatures> {
        let name = Area::Signatures.name(checksum);
        match self.ask(|backend| backend.get(&name, Signatures::MAX_BYTES)) {
            Ok(Found::Blob(file)) => Ok(Signatures::verified(&file, checksum)),
            Ok(_) | Err(RemoteError::Damaged(_)) => Ok(Signatures::default()),
            Err(error) => Err(error),
        }
    }

    /// A file's signatures, if the store accepts it. A store that trusts everything asks for none.
    pub(super) fn trusted_signatures(
        &self,
        checksum: &Digest,
        store: &Store,
    ) -> Result<Option<Signatures>> {
        let signatures = match store.trusted_keys() {
            Some(_) => self.signatures(checksum)?,
            None => Signatures::default(),
        };
        Ok(store.accepts(&signatures).then_some(signatures))
    }

    /// A file with a checksum, as `parse` reads its text, and its signatures, unless it is missing or untrusted.
    pub(super) fn get_trusted<T>(
        &self,
        name: &str,
        limit: u64,
        store: &Store,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<(T, Signatures)>> {
        let found = self.get_verified(name, limit, |bytes| {
            let (checksum, text) = record::verify_checksum(&bytes)?;
            Some((checksum, parse(text)?))
        })?;
        let Some((checksum, content)) = found else {
            return Ok(None);
        };
        let signatures = self.trusted_signatures(&checksum, store)?;
        Ok(signatures.map(|signatures| (content, signatures)))
    }

    /// Adds to those that are there. If two signers race, one signature is lost until the next push, which costs only a miss.
    pub(super) fn put_signatures(&self, checksum: &Digest, ours: &Signatures) -> Result<()> {
        if ours.is_empty() {
            return Ok(());
        }
        let file = ours.encode(&self.signatures(checksum)?);
        self.put(&Area::Signatures.name(checksum), file)
    }
}
