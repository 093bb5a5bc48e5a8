//! A record: what one task gave, and who computed it.
//!
//! It has three lines: a checksum of the other two, the [`Record`] and the [`Details`], both JSON.
//! A hit needs only the second, which is why they are not one object.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use effortlab_table::{Digest, Object};
use effortlab_text::address;

/// The one warning that stands for those of a result whose messages stayed at home, so that `check --strict` still fails.
const WITHHELD: &str = "its warnings were not shared, since they may quote private rows; a run with the data shows them";

/// One output: its logical digest, and the Parquet file that holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredOutput {
    pub name: String,
    pub digest: Digest,
    pub object: Digest,
    pub bytes: u64,
    /// The files that it links to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Object>,
    /// The key of the task that loaded it, if the digest is made from that and not from its cells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Digest>,
}

impl StoredOutput {
    /// Every file that it needs, its own last.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        let (object, bytes) = (self.object, self.bytes);
        self.parts.iter().copied().chain([Object { object, bytes }])
    }
}

/// What a task's programs were found to use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// The key of what the task declares. The record's own key may cover the dependencies too.
    pub task_key: Digest,
    pub dependencies: Box<serde_json::value::RawValue>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub key: Digest,
    pub outputs: Vec<StoredOutput>,
    /// Who computed it, as `user@host` unless they chose a name.
    pub producer: String,
    /// Microseconds since 1970, by the producer's clock.
    pub created: u64,
    /// The stage's own computing time.
    pub seconds: f64,
    /// The SHA-256 of each pinned data file that it read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<(String, String)>,
    /// Notes that give the value of a cell, and so may tell of one person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<(String, String)>,
    /// The doubts that the task raised and was allowed, each a name and a message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// The id of the record that this is a copy of, with other files for the same outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Digest>,
    /// The checksum, which tells this record from another one for the same key.
    #[serde(skip)]
    pub id: Digest,
}

impl Record {
    /// The current time, in the unit of `created`.
    pub fn now() -> u64 {
        std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as u64
    }

    /// Its id and its original's. An eviction of either holds for both.
    pub fn ids(&self) -> impl Iterator<Item = Digest> + Clone {
        self.original.into_iter().chain([self.id])
    }

    /// The key that its task had before it ran.
    pub fn task_key(&self) -> Digest {
        self.found.as_ref().map_or(self.key, |found| found.task_key)
    }

    /// Whether it was shared without the warnings that it had.
    pub fn lacks_warnings(&self) -> bool {
        self.warnings == [WITHHELD]
    }

    /// The names of the outputs whose content differs from another record's.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &str> {
        let differs = |ours: &&StoredOutput| {
            let mut theirs = other.outputs.iter();
            !theirs.any(|o| o.name == ours.name && o.digest == ours.digest)
        };
        self.outputs.iter().filter(differs).map(|o| o.name.as_str())
    }
}

/// The part of a record that only explanations need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    /// The inputs of the key.
    #[serde(rename = "ingredients")]
    pub key_inputs: Box<serde_json::value::RawValue>,
    /// The release that computed it.
    pub effortlab: String,
    /// Each output's column names, for stages that only shape data.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// What of a result may leave this machine.
pub struct Release {
    /// The names of the outputs.
    pub outputs: Vec<String>,
    /// Whether its notes, warnings and log go too.
    pub has_messages: bool,
    /// A name in place of its producer's.
    pub producer: Option<String>,
}

/// A record together with its stored bytes.
#[derive(Clone, Debug)]
pub struct EncodedRecord {
    pub record: Record,
    pub bytes: Bytes,
}

impl EncodedRecord {
    pub fn new(mut record: Record, details: &Details) -> serde_json::Result<Self> {
        let lines = format!(
            "{}\n{}\n",
            serde_json::to_string(&record)?,
            serde_json::to_string(details)?
        );
        record.id = Digest::of(lines.as_bytes());
        Ok(Self {
            record,
            bytes: add_checksum(&lines).into(),
        })
    }

    /// Reads a record, unless it is damaged or belongs to another key.
    pub fn open(bytes: Bytes, key: &Digest) -> Option<Self> {
        Self::decode(bytes).filter(|encoded| encoded.record.key == *key)
    }

    /// Reads a record of any key, unless it is damaged.
    pub fn decode(bytes: Bytes) -> Option<Self> {
        let (id, lines) = verify_checksum(&bytes)?;
        let record = Record {
            id,
            ..serde_json::from_str(lines.split_once('\n')?.0).ok()?
        };
        Some(Self { record, bytes })
    }

    /// The record as it may leave this machine, which is never with a password. If nothing has to go, it keeps its bytes.
    pub(super) fn released(self, release: &Release) -> serde_json::Result<Self> {
        let mut this = self;
        if !release.has_messages || release.producer.is_some() {
            let mut details = this.read_details()?;
            let mut record = this.record;
            record.producer = release.producer.clone().unwrap_or(record.producer);
            if !release.has_messages {
                (details.columns, details.log, record.notes, record.quotes) = Default::default();
                record.doubts.iter_mut().for_each(|(_, text)| text.clear());
                record.warnings = Vec::from_iter(record.warnings.first().map(|_| WITHHELD.into()));
            }
            this = Self::new(record, &details)?;
        }
        let lines = verify_checksum(&this.bytes).map_or("", |(_, lines)| lines);
        if let Cow::Owned(clean) = address::without_passwords(lines) {
            let (record, details) = clean.split_once('\n').unwrap_or_default();
            this = Self::new(
                serde_json::from_str(record)?,
                &serde_json::from_str(details)?,
            )?;
        }
        Ok(this)
    }

    /// The record with other files for its outputs.
    pub(super) fn with_outputs(&self, outputs: Vec<StoredOutput>) -> serde_json::Result<Self> {
        let details = self.read_details()?;
        Self::new(
            Record {
                outputs,
                original: self.record.original.or(Some(self.record.id)),
                ..self.record.clone()
            },
            &details,
        )
    }

    pub fn details(&self) -> Option<Details> {
        self.read_details().ok()
    }

    fn read_details(&self) -> serde_json::Result<Details> {
        let line = self.bytes.splitn(3, |byte| *byte == b'\n').nth(2);
        serde_json::from_slice(line.unwrap_or_default())
    }
}

/// Prefixes text with a line that holds its checksum.
pub(super) fn add_checksum(text: &str) -> Vec<u8> {
    format!("{}\n{text}", Digest::of(text.as_bytes())).into_bytes()
}

pub(super) fn verify_checksum(bytes: &[u8]) -> Option<(Digest, &str)> {
    let (checksum, text) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    let actual = Digest::of(text.as_bytes());
    (checksum.parse().ok() == Some(actual)).then_some((actual, text))
}
