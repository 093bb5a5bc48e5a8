//! Digests: blake3 hashes of bytes, and of lists of fields.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A blake3 hash, written as 64 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::From)]
#[from(blake3::Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// The same, on every thread if the bytes are many.
    pub fn of_file(bytes: &[u8]) -> Self {
        match bytes.len() > 8 << 20 {
            true => blake3::Hasher::new().update_rayon(bytes).finalize().into(),
            false => Self::of(bytes),
        }
    }

    /// Hashes a list of fields, each prefixed with its length, so that different lists never hash alike.
    pub fn of_fields(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Buffered::default();
        fields
            .into_iter()
            .for_each(|field| hasher.field(field.as_ref()));
        hasher.finish()
    }

    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// The first twelve digits, for messages.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(Self::from)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

/// blake3 is several times faster on long inputs, so small pieces are gathered first.
#[derive(Default)]
pub(crate) struct Buffered {
    hasher: Option<Box<blake3::Hasher>>,
    pending: Vec<u8>,
}

impl Buffered {
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= 1 << 16 {
            self.flush();
        }
    }

    /// Hashes whole chunks only, since blake3 is slower once it is out of step with them.
    #[cold]
    fn flush(&mut self) {
        let whole = self.pending.len() >> 16 << 16;
        self.hasher
            .get_or_insert_default()
            .update(&self.pending[..whole]);
        self.pending.drain(..whole);
    }

    /// Many bytes at once.
    pub fn bulk(&mut self, bytes: &[u8]) {
        bytes.chunks(1 << 16).for_each(|chunk| self.raw(chunk));
    }

    #[inline]
    pub fn field(&mut self, bytes: &[u8]) {
        self.raw(&(bytes.len() as u64).to_le_bytes());
        match bytes.len() > 1 << 16 {
            true => self.bulk(bytes),
            false => self.raw(bytes),
        }
    }

    pub fn finish(self) -> Digest {
        match self.hasher {
            Some(mut hasher) => hasher.update(&self.pending).finalize().into(),
            None => Digest::of(&self.pending),
        }
    }
}
