//! Looking up, fetching and uploading results, and the recipes that lead to them.

use std::sync::{MutexGuard, atomic::Ordering};
use std::time::Instant;

use bytes::Bytes;

use super::{MAX_METADATA_BYTES, Remote, RemoteError, Result, Timeout, lock};
use crate::{
    Area, EncodedRecord, Lead, Miss, Record, Release, Signatures, Store, StoreError, StoredOutput,
    recipes, record, variants,
};
use effortlab_table::{Digest, Object};

/// A result as it leaves this machine.
pub struct Upload {
    encoded: EncodedRecord,
    /// The names of the outputs that go with it.
    shared: Vec<String>,
    signatures: Signatures,
    /// Whether it was computed here.
    is_own: bool,
}

/// The remote's state for one of our results.
#[derive(Clone, Debug, PartialEq)]
pub enum RemoteStatus {
    Absent,
    Present,
    /// It has another result for the same key. A push never replaces that: one of the two is wrong.
    Conflict {
        producer: String,
    },
}

impl Upload {
    fn shared_of<'a>(
        &'a self,
        encoded: &'a EncodedRecord,
    ) -> impl Iterator<Item = &'a StoredOutput> {
        let outputs = encoded.record.outputs.iter();
        outputs.filter(|stored| self.shared.contains(&stored.name))
    }
}

impl Remote {
    pub(super) fn record(&self, key: &Digest) -> Result<Option<EncodedRecord>> {
        self.get_verified(&Area::Records.name(key), MAX_METADATA_BYTES, |bytes| {
            EncodedRecord::open(bytes, key)
        })
    }

    /// A key's record, unless it is evicted or untrusted. If it `fits`, it is kept in the store.
    /// Its objects stay where they are until they are needed.
    pub fn lookup(
        &self,
        key: &Digest,
        store: &Store,
        fits: impl Fn(&EncodedRecord) -> bool,
    ) -> Result<Option<EncodedRecord>> {
        let (started, paused) = (Instant::now(), self.backend.paused());
        let at_once = 1 + self.lookups_under_way.fetch_add(1, Ordering::Relaxed);
        let record = self.record(key);
        self.lookups_under_way.fetch_sub(1, Ordering::Relaxed);
        let found = match record? {
            None => Err(Miss::NoRecord),
            Some(encoded) if store.is_evicted(&encoded.record) => Err(Miss::Evicted),
            Some(encoded) => match self.trusted_signatures(&encoded.record.id, store)? {
                None => Err(Miss::Untrusted),
                Some(_) if !fits(&encoded) => Err(Miss::Damaged),
                Some(signatures) => {
                    Ok(store.put_fetched(&encoded, &signatures).map(|()| encoded)?)
                }
            },
        };
        match &found {
            Ok(_) => tracing::debug!(target: "effortlab::cache", ?key, "remote hit"),
            Err(reason) => {
                tracing::debug!(target: "effortlab::cache", ?key, %reason, "remote miss")
            }
        }
        // Backoff has a budget of its own.
        let waited = started
            .elapsed()
            .saturating_sub(self.backend.paused() - paused);
        let saved = found.as_ref().map_or(0.0, |encoded| encoded.record.seconds);
        self.count_time(waited.as_secs_f64(), at_once, saved);
        Ok(found.ok())
    }

    /// Gives up on a remote that has cost a run more time than it saved. Many lookups at once share their wait.
    fn count_time(&self, waited: f64, at_once: usize, saved: f64) {
        const EXPECTED_LATENCY_SECONDS: f64 = 0.3;
        const MAX_LOST_SECONDS: f64 = 4.0;
        let mut lost = lock(&self.lost_seconds);
        *lost += (waited - EXPECTED_LATENCY_SECONDS).max(0.0) / at_once.div_ceil(8) as f64 - saved;
        if *lost > MAX_LOST_SECONDS && self.timeout == Timeout::Short {
            self.disable(RemoteError::Unavailable(
                "it is slower than computing".into(),
            ));
        }
    }

    pub(super) fn object(&self, stored: &Object) -> Result<Option<Bytes>> {
        let valid = |bytes: Bytes| (Digest::of(&bytes) == stored.object).then_some(bytes);
        self.get_verified(&Area::Objects.name(&stored.object), stored.bytes, valid)
    }

    fn lane(&self, stored: &Object) -> Option<MutexGuard<'_, ()>> {
        let (turn, lanes) = &self.lanes;
        let next = || &lanes[turn.fetch_add(1, Ordering::Relaxed) % lanes.len()];
        (stored.bytes > 1 << 20).then(|| lock(next()))
    }

    /// Copies an output's files into the store, and tells whether the remote had it.
    pub fn fetch(&self, stored: &StoredOutput, store: &Store) -> Result<bool> {
        let _span =
            tracing::info_span!(target: "effortlab::transfer", "fetch", name = %stored.name)
                .entered();
        // Only a cache that serves as a remote has outputs in several files.
        let is_needed =
            |one: &Object| stored.parts.is_empty() || store.object(&one.object).is_err();
        let found = stored
            .objects()
            .filter(is_needed)
            .map(|one| self.fetch_object(&one, store));
        Ok(!found.collect::<Result<Vec<_>>>()?.contains(&false))
    }

    fn fetch_object(&self, stored: &Object, store: &Store) -> Result<bool> {
        let _lane = self.lane(stored);
        let put = self.object(stored)?.map(|bytes| store.put_object(&bytes));
        let found = put.transpose()?.is_some();
        tracing::info!(target: "effortlab::transfer", object = ?stored.object, bytes = stored.bytes, found, "fetched");
        Ok(found)
    }

    fn needs_upload(&self, stored: &Object) -> Result<bool> {
        let name = Area::Objects.name(&stored.object);
        let damaged = lock(&self.damaged).contains(&name);
        Ok(damaged || self.ask(|backend| backend.size(&name))? != Some(stored.bytes))
    }

    /// Readies a stored result.
    ///
    /// Only what was computed here is signed. A fetched result travels on with the signatures that it came with.
    pub fn prepare(&self, key: &Digest, release: Release, store: &Store) -> Result<Upload> {
        let gone = || RemoteError::Local("its record has left the cache".into());
        let stored = store.record(key).ok_or_else(gone)?;
        let id = stored.record.id;
        let encoded = stored.released(&release).map_err(StoreError::from)?;
        let fetched = store.fetched_signatures(&id);
        let is_own = fetched.is_none();
        let signatures = match fetched {
            None => self.sign(&encoded.record.id),
            Some(theirs) if encoded.record.id == id => theirs,
            Some(_) => Signatures::default(),
        };
        Ok(Upload {
            encoded,
            shared: release.outputs,
            signatures,
            is_own,
        })
    }

    /// Whether the remote already has a complete result for this upload's key.
    pub fn compare(&self, ours: &Upload, store: &Store) -> Result<RemoteStatus> {
        let theirs = match self.record(&ours.encoded.record.key) {
            Err(RemoteError::Damaged(_)) => None,
            found => found?.filter(|encoded| !store.is_evicted(&encoded.record)),
        };
        let Some(theirs) = theirs else {
            return Ok(RemoteStatus::Absent);
        };
        let differs = ours
            .encoded
            .record
            .differences(&theirs.record)
            .next()
            .is_some();
        // A signed result takes the place of one that readers would refuse.
        let is_outranked = match store.trusted_keys() {
            _ if ours.signatures.is_empty() => false,
            Some(keys) => {
                ours.signatures.has_any(keys) && !self.signatures(&theirs.record.id)?.has_any(keys)
            }
            None => !differs && self.signatures(&theirs.record.id)?.is_empty(),
        };
        if differs && !is_outranked {
            let producer = theirs.record.producer;
            return Ok(RemoteStatus::Conflict { producer });
        }
        let lacking: Result<Vec<bool>> = ours
            .shared_of(&theirs)
            .flat_map(StoredOutput::objects)
            .map(|stored| self.needs_upload(&stored))
            .collect();
        Ok(match is_outranked || lacking?.contains(&true) {
            true => RemoteStatus::Absent,
            false => RemoteStatus::Present,
        })
    }

    /// Uploads a result, the record last, and gives the size of its outputs.
    ///
    /// Each goes as a file that stands alone, so that nothing but what is shared can leave with it.
    pub fn push(&self, upload: &Upload, store: &Store) -> Result<u64> {
        let (mut outputs, mut size) = (upload.encoded.record.outputs.clone(), 0);
        for stored in &mut outputs {
            if upload.shared.contains(&stored.name) {
                Object {
                    object: stored.object,
                    bytes: stored.bytes,
                } = self.push_output(stored, store)?;
                size += stored.bytes;
            }
            stored.parts.clear();
        }
        let (encoded, signatures) = match outputs == upload.encoded.record.outputs {
            true => (upload.encoded.clone(), upload.signatures.clone()),
            false => {
                let encoded = upload
                    .encoded
                    .with_outputs(outputs)
                    .map_err(StoreError::from)?;
                let signatures = upload.is_own.then(|| self.sign(&encoded.record.id));
                (encoded, signatures.unwrap_or_default())
            }
        };
        let EncodedRecord { record, bytes } = encoded;
        self.put_signatures(&record.id, &signatures)?;
        self.put(&Area::Records.name(&record.key), bytes)?;
        self.list_variant(&record).map(|()| size)
    }

    fn push_output(&self, stored: &StoredOutput, store: &Store) -> Result<Object> {
        let plain = store.without_links(stored)?;
        let (object, bytes) = match &plain {
            Some(plain) => (Digest::of(plain), plain.len() as u64),
            None => (stored.object, stored.bytes),
        };
        let own = lock(&self.uploads).entry(object).or_default().clone();
        let (_alone, file) = (lock(&own), Object { object, bytes });
        if self.needs_upload(&file)? {
            let (name, _lane) = (Area::Objects.name(&object), self.lane(&file));
            self.put(&name, plain.map_or_else(|| store.object(&object), Ok)?)?;
            lock(&self.damaged).remove(&name);
            tracing::info!(target: "effortlab::transfer", ?object, bytes, "uploaded");
        }
        Ok(file)
    }

    /// The keys of a task's results under different found dependencies.
    pub fn variants(&self, task_key: &Digest) -> Result<Vec<Digest>> {
        let name = Area::Variants.name(task_key);
        Ok(self
            .get_verified(&name, 1 << 16, |list| Some(variants::keys(&list)))?
            .unwrap_or_default())
    }

    /// Adds a record to its task's list. Of two that are added at once one may be lost, until it is pushed again.
    pub fn list_variant(&self, record: &Record) -> Result<()> {
        let task_key = record.task_key();
        let known = if task_key == record.key {
            return Ok(());
        } else {
            self.variants(&task_key)?
        };
        let list = (!known.contains(&record.key)).then(|| variants::with(known, record.key));
        list.flatten().map_or(Ok(()), |list| {
            self.put(&Area::Variants.name(&task_key), list)
        })
    }

    /// What a recipe leads to, which is kept in the store. It needs a signature as a record does, or it could lead to a true result of other data.
    pub fn recipe(&self, recipe: &Digest, store: &Store) -> Result<Option<Lead>> {
        let name = Area::Recipes.name(recipe);
        let found = self.get_trusted(&name, MAX_METADATA_BYTES, store, |text| {
            recipes::lead(recipe, text)
        })?;
        let Some((lead, signatures)) = found else {
            return Ok(None);
        };
        store.put_recipe(recipe, &lead, &signatures)?;
        Ok(Some(lead))
    }

    /// `vouch` says whether all that led to the key is trusted, so that the recipe may be signed.
    pub fn put_recipe(&self, recipe: &Digest, lead: &Lead, vouch: bool) -> Result<()> {
        let text = recipes::text(recipe, lead);
        if vouch {
            let checksum = Digest::of(text.as_bytes());
            self.put_signatures(&checksum, &self.sign(&checksum))?;
        }
        self.put(&Area::Recipes.name(recipe), record::add_checksum(&text))
    }
}
