//! Which records a project with `trusted_keys` may use.
//!
//! A record that was computed here needs no signature. One that was fetched has a file of signatures beside it,
//! empty if need be, which is checked at every use. So withdrawing a key also withdraws what was fetched before.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Area, EncodedRecord, PublicKey, Record, Signatures, Store, StoreError};
use effortlab_table::Digest;

#[derive(Default)]
pub(super) struct Trust {
    /// `None` trusts everything.
    keys: Option<Vec<PublicKey>>,
    has_refused: AtomicBool,
    has_warned: AtomicBool,
}

impl Store {
    /// With these keys, only what one of them signed is taken from others.
    pub fn trusting(mut self, keys: Option<Vec<PublicKey>>) -> Self {
        self.trust.keys = keys;
        self
    }

    pub fn trusted_keys(&self) -> Option<&[PublicKey]> {
        self.trust.keys.as_deref()
    }

    /// Whether something with these signatures may be used. A refusal is remembered for the warning.
    pub(super) fn accepts(&self, signatures: &Signatures) -> bool {
        let accepts = self
            .trusted_keys()
            .is_none_or(|keys| signatures.has_any(keys));
        self.trust.has_refused.fetch_or(!accepts, Ordering::Relaxed);
        accepts
    }

    /// The signatures that came with a record, or `None` if it was computed here.
    pub fn fetched_signatures(&self, id: &Digest) -> Option<Signatures> {
        let file = self.folder.read(&Area::Signatures.name(id)).transpose()?;
        Some(Signatures::verified(&file.unwrap_or_default(), id))
    }

    pub(super) fn is_trusted(&self, id: &Digest) -> bool {
        self.trusted_keys().is_none()
            || (self.fetched_signatures(id)).is_none_or(|signatures| self.accepts(&signatures))
    }

    /// Whether a record was computed here, or signed by a trusted key. Only then may its pickles be loaded.
    pub fn vouches_for(&self, record: &Record) -> bool {
        (self.fetched_signatures(&record.id)).is_none_or(|signatures| {
            self.trusted_keys()
                .is_some_and(|keys| signatures.has_any(keys))
        })
    }

    /// Keeps a record from a remote. The signatures go first, so that it is never taken for our own.
    pub(super) fn put_fetched(
        &self,
        encoded: &EncodedRecord,
        signatures: &Signatures,
    ) -> Result<(), StoreError> {
        let (key, id) = (&encoded.record.key, &encoded.record.id);
        let is_here = || {
            self.read_unchecked(key)
                .is_ok_and(|own| own.record.id == *id)
        };
        if self.fetched_signatures(id).is_none() && is_here() {
            return Ok(());
        }
        self.put_signatures(id, signatures)?;
        self.put_record(encoded)
    }

    /// Marks a file as fetched, by its checksum, and adds to the signatures that it came with.
    pub(super) fn put_signatures(&self, id: &Digest, more: &Signatures) -> Result<(), StoreError> {
        let file = more.encode(&self.fetched_signatures(id).unwrap_or_default());
        self.folder.write(&Area::Signatures.name(id), &file)
    }

    /// The warning that something was refused. It is given once.
    pub fn take_trust_warning(&self) -> Option<&'static str> {
        let has_refused = self.trust.has_refused.load(Ordering::Relaxed);
        (has_refused && !self.trust.has_warned.swap(true, Ordering::Relaxed)).then_some(
            "some shared results or evictions were not used, as they are unsigned, altered, or signed by a key that is not in `trusted_keys`",
        )
    }
}
