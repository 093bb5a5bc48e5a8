//! One file with the records of a run that had nothing to do, which saves the next run five system calls a task.
//!
//! It holds only while no file has come into or left the folders of records and objects, as their times show.

use std::{collections::HashMap, fs, ops::Range, time::SystemTime};

use super::manifest::list_name;
use super::{Area, Journal, Record, Store, files};
use effortlab_table::Digest;

const HASH: usize = size_of::<Digest>();

/// The file has its checksum, the folders' stamp, and then for each record its task's key, its id, and a line of JSON.
#[derive(Default)]
pub struct Index {
    /// `None` if a folder changed so lately that another change might not show in its time.
    stamp: Option<Digest>,
    content: Vec<u8>,
    /// By a task's key, where its record's id and JSON are.
    places: HashMap<Digest, Range<usize>>,
    listed: usize,
}

fn digest_at(bytes: &[u8]) -> Option<Digest> {
    Some(Digest::from_bytes(*bytes.first_chunk()?))
}

impl Index {
    fn read(content: Vec<u8>, stamp: Digest) -> Option<Self> {
        let rest = content.get(HASH..)?;
        (digest_at(rest)? == stamp && digest_at(&content)? == Digest::of(rest)).then_some(())?;
        let (mut places, mut start) = (Vec::new(), 2 * HASH);
        while start < content.len() {
            let line = start + 2 * HASH;
            let end = line + memchr::memchr(b'\n', content.get(line..)?)?;
            places.push((digest_at(&content[start..])?, start + HASH..end));
            start = end + 1;
        }
        Some(Self {
            stamp: Some(stamp),
            content,
            listed: places.len(),
            places: places.into_iter().collect(),
        })
    }

    /// The number of tasks that it was written for, of which some may share a key.
    pub fn listed(&self) -> usize {
        self.listed
    }
}

impl Store {
    /// The owner's index, which is empty unless it holds. The journal tells the time on the file system's own clock.
    pub fn index(&self, owner: &str, journal: &Journal) -> Index {
        let stamp = journal.modified().and_then(|now| self.stamp(now));
        let content = || fs::read(self.folder.path(&list_name(Area::Indexes, owner))).ok();
        let index = stamp.and_then(|stamp| Index::read(content()?, stamp));
        index.unwrap_or(Index {
            stamp,
            ..Index::default()
        })
    }

    fn stamp(&self, now: SystemTime) -> Option<Digest> {
        let mut times = Vec::new();
        for area in [Area::Records, Area::Objects] {
            for shard in fs::read_dir(self.folder.path(area.folder())).ok()? {
                let shard = shard.ok()?;
                let time = shard
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()
                    .filter(|time| *time < now)?;
                times.push(format!("{area:?} {:?} {time:?}", shard.file_name()));
            }
        }
        times.sort();
        Some(Digest::of_fields(times))
    }

    /// The record that an index has for a task, unless it is evicted or untrusted by now.
    pub fn indexed(&self, index: &Index, task_key: &Digest) -> Option<Record> {
        let (id, json) = index.content[index.places.get(task_key)?.clone()].split_at(HASH);
        let record = Record {
            id: digest_at(id)?,
            ..serde_json::from_slice(json).ok()?
        };
        (!self.is_evicted(&record) && self.is_trusted(&record.id)).then_some(record)
    }

    /// Replaces the owner's index by these records, all of which were found here since `earlier` was opened.
    pub fn put_index<'a>(
        &self,
        owner: &str,
        earlier: &Index,
        records: impl Iterator<Item = &'a Record>,
    ) {
        let Some(stamp) = earlier.stamp else { return };
        let mut content = [[0; HASH], *stamp.as_bytes()].concat();
        for record in records {
            content.extend(
                [record.task_key(), record.id]
                    .iter()
                    .flat_map(Digest::as_bytes),
            );
            if serde_json::to_writer(&mut content, record).is_err() {
                return;
            }
            content.push(b'\n');
        }
        let checksum = Digest::of(&content[HASH..]);
        content[..HASH].copy_from_slice(checksum.as_bytes());
        let _ = self
            .folder
            .write(&list_name(Area::Indexes, owner), &content);
    }

    /// Not every file system keeps the times of folders, so a run that wrote a record does not rely on them.
    pub fn forget_index(&self, owner: &str) {
        let _ = files::remove(&self.folder.path(&list_name(Area::Indexes, owner)));
    }
}
