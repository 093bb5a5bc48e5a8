//! Garbage collection, and statistics of the store.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{path::PathBuf, time::Duration};

use serde::Serialize;

use super::files::{self, FileEntry};
use super::{Area, Journal, Manifest, Store, StoreError, StoredOutput, record, remote::MARKER};
use effortlab_table::Digest;

/// What to remove in addition to the results that no pipeline's last run used.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Forget pipelines that have not run for this long.
    pub older_than: Option<Duration>,
    /// Forget pipelines, the least recently run first, until the store is this small.
    pub max_size: Option<u64>,
    /// Keep every file younger than this.
    pub grace: Duration,
}

/// The files that a policy would remove, records before their objects.
#[derive(Debug, Default, Serialize)]
pub struct GcPlan {
    pub remove: Vec<PathBuf>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
}

/// The size of one area.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub files: usize,
    pub bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Stats {
    pub records: Usage,
    pub objects: Usage,
    pub downloads: Usage,
    /// The pipelines that have run against the store.
    pub pipelines: Vec<String>,
    /// Records by who computed them.
    pub producers: BTreeMap<String, usize>,
    pub evicted_records: usize,
    /// What `gc` without options would free once the grace period has passed.
    pub unreachable_bytes: u64,
}

/// The files that each key keeps alive, and those found alive so far.
struct Reachability {
    needs: HashMap<Digest, Vec<usize>>,
    files: Vec<FileEntry>,
    kept: Vec<bool>,
}

impl Reachability {
    fn scan(store: &Store, grace: Duration) -> Self {
        let mut files = store.folder.list_area(Area::Records);
        let records = files.len();
        for area in [Area::Objects, Area::Variants, Area::Sources, Area::Jobs] {
            files.extend(store.folder.list_area(area));
        }
        let by_name: HashMap<&str, usize> = files
            .iter()
            .map(FileEntry::stem)
            .zip(0..)
            .skip(records)
            .collect();
        let mut needs: HashMap<Digest, Vec<usize>> = HashMap::new();
        for (index, file) in files.iter().enumerate().take(records) {
            let Some(record) = file.record().map(|encoded| encoded.record) else {
                continue;
            };
            if !store.is_evicted(&record) {
                let task_key = record.task_key();
                let names = record
                    .outputs
                    .iter()
                    .flat_map(StoredOutput::objects)
                    .map(|stored| stored.object.to_string())
                    .chain(record.sources)
                    .chain([task_key.to_string()]);
                let others = names.filter_map(|name| by_name.get(name.as_str()).copied());
                let needed = Vec::from_iter(others.chain([index]));
                // A run in progress announces a task's key, before it knows the record's.
                if task_key != record.key {
                    needs.entry(task_key).or_default().extend(&needed);
                }
                needs.entry(record.key).or_default().extend(needed);
            }
        }
        let kept: Vec<bool> = files.iter().map(|file| file.age < grace).collect();
        let recent = files
            .iter()
            .take(records)
            .filter(|file| file.age < grace)
            .filter_map(FileEntry::hash)
            .collect();
        let mut reach = Self { needs, files, kept };
        reach.keep(reach.newly_needed(recent));
        reach
    }

    fn newly_needed(&self, keys: Vec<Digest>) -> HashSet<usize> {
        let needed = keys.iter().filter_map(|key| self.needs.get(key)).flatten();
        needed.copied().filter(|index| !self.kept[*index]).collect()
    }

    fn keep(&mut self, files: HashSet<usize>) {
        files.into_iter().for_each(|index| self.kept[index] = true);
    }

    fn bytes(&self, files: impl Iterator<Item = usize>) -> u64 {
        files.map(|index| self.files[index].bytes).sum()
    }

    fn kept_bytes(&self) -> u64 {
        self.bytes((0..self.files.len()).filter(|index| self.kept[*index]))
    }
}

fn keys(list: &FileEntry) -> Vec<Digest> {
    Manifest::read(&list.path)
        .tasks()
        .map(|(_, key)| key)
        .collect()
}

impl Store {
    /// Decides what to remove. Files that a running job or a lock file needs are always kept.
    pub fn plan_gc(&self, policy: Policy) -> GcPlan {
        // A run announces a key before it writes the record, and writes its manifest before it removes its
        // journal. Looking in this order therefore misses nothing that a run needs.
        let mut reach = Reachability::scan(self, policy.grace);
        let mut garbage = Vec::new();
        let mut running = false;
        for area in [Area::Running, Area::Locked] {
            for list in self.folder.list_area(area) {
                let alive = match area {
                    _ if list.is_temporary() => list.age < Journal::LIFETIME,
                    Area::Running => list.age < Journal::LIFETIME,
                    _ => self.lock_may_exist(&list),
                };
                running |= alive && area == Area::Running;
                match alive {
                    true => reach.keep(reach.newly_needed(keys(&list))),
                    false => garbage.push(list),
                }
            }
        }
        if running {
            // A recent file that no record names yet may belong to the run in progress.
            let named: HashSet<usize> = reach.needs.values().flatten().copied().collect();
            for (index, file) in reach.files.iter().enumerate() {
                reach.kept[index] |= !named.contains(&index) && file.age < Journal::LIFETIME;
            }
        }
        let manifests = self.folder.list_area(Area::Manifests).into_iter();
        let mut uses = Vec::from_iter(manifests.map(|list| (list.age, keys(&list), Some(list))));
        // Nobody's last run is known of a folder that serves as a remote, so each result counts as used when it was pushed.
        if self.folder.path(MARKER).exists() {
            let records = self.folder.list_area(Area::Records).into_iter();
            uses.extend(records.map(|file| (file.age, Vec::from_iter(file.hash()), None)));
        }
        uses.sort_by_key(|(age, ..)| *age);
        let (mut kept_bytes, mut full) = (reach.kept_bytes(), false);
        for (age, keys, list) in uses {
            let more = reach.newly_needed(keys);
            let extra = reach.bytes(more.iter().copied());
            full |= policy
                .max_size
                .is_some_and(|limit| extra > 0 && kept_bytes + extra > limit);
            let stale = policy.older_than.is_some_and(|limit| age > limit);
            let is_being_written = running && list.as_ref().is_some_and(FileEntry::is_temporary);
            if (stale || full && extra > 0) && !is_being_written {
                garbage.extend(list);
            } else {
                reach.keep(more);
                kept_bytes += extra;
            }
        }
        let files = reach.files.into_iter().zip(reach.kept);
        garbage.extend(files.filter_map(|(file, kept)| (!kept).then_some(file)));
        garbage.extend(self.unused_signatures(&garbage, policy.grace));
        garbage.extend(self.old_failures(policy.grace));
        if !garbage.is_empty() {
            let indexes = self.folder.list_area(Area::Indexes).into_iter();
            garbage.extend(indexes.filter(|file| !(running && file.is_temporary())));
        }
        let freed_bytes = garbage.iter().map(|file| file.bytes).sum();
        GcPlan {
            remove: garbage.into_iter().map(|file| file.path).collect(),
            freed_bytes,
            kept_bytes,
        }
    }

    /// The signatures of files that are gone, or in the `garbage`. They come last, as a record without them counts as our own.
    fn unused_signatures(&self, garbage: &[FileEntry], grace: Duration) -> Vec<FileEntry> {
        // They are written just before their record.
        let grace = grace.max(Duration::from_secs(60));
        let mut signatures = self.folder.list_area(Area::Signatures);
        signatures.retain(|file| file.age >= grace);
        if signatures.is_empty() {
            return signatures;
        }
        let garbage: HashSet<_> = garbage.iter().map(|file| &file.path).collect();
        let signed =
            [Area::Records, Area::Recipes, Area::Evictions].map(|area| self.folder.list_area(area));
        let checksum =
            |file: &FileEntry| Some(record::verify_checksum(&std::fs::read(&file.path).ok()?)?.0);
        let kept = signed
            .iter()
            .flatten()
            .filter(|file| !garbage.contains(&file.path));
        let used: HashSet<Digest> = kept.filter_map(checksum).collect();
        signatures.retain(|file| file.hash().is_none_or(|hash| !used.contains(&hash)));
        signatures
    }

    /// A lock file on another machine, or in a folder that we may not read, counts as existing.
    fn lock_may_exist(&self, list: &FileEntry) -> bool {
        let lock = self.home().join(Manifest::read(&list.path).owner());
        !(lock.parent().is_some_and(|folder| folder.is_dir())
            && matches!(lock.try_exists(), Ok(false)))
    }

    pub fn gc(&self, plan: &GcPlan) -> Result<(), StoreError> {
        plan.remove
            .iter()
            .try_for_each(|path| files::remove(path))?;
        self.prune_failures();
        Ok(())
    }

    pub fn stats(&self) -> Stats {
        let usage = |area: Area| {
            let files = self.folder.list_area(area);
            Usage {
                files: files.len(),
                bytes: files.iter().map(|file| file.bytes).sum(),
            }
        };
        let (mut producers, mut evicted_records) = (BTreeMap::new(), 0);
        for encoded in self.records() {
            evicted_records += usize::from(self.is_evicted(&encoded.record));
            *producers.entry(encoded.record.producer).or_default() += 1;
        }
        let manifests = self.folder.list_area(Area::Manifests);
        let mut pipelines: Vec<_> = manifests
            .iter()
            .map(|l| Manifest::read(&l.path).owner().to_owned())
            .collect();
        pipelines.sort();
        let plain = Policy {
            older_than: None,
            max_size: None,
            grace: Duration::ZERO,
        };
        Stats {
            records: usage(Area::Records),
            objects: usage(Area::Objects),
            downloads: usage(Area::Sources),
            pipelines,
            producers,
            evicted_records,
            unreachable_bytes: self.plan_gc(plain).freed_bytes,
        }
    }
}
