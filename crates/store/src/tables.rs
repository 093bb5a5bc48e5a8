//! Writing and reading tables.
//!
//! A small table is one plain Parquet file, which is checked whole when it is read. A large one's file holds only the
//! columns that no other file does, with [links](crate::links) to the rest. Each of its columns is decoded, and held to its digest, once it is read.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use itertools::{Itertools, chain};
use rayon::prelude::*;

use super::links::{self, Entry, Link, Linker, Listing, Place};
use super::{Area, Store, StoreError, StoredOutput};
use effortlab_table::read::DeferredFile;
use effortlab_table::{Column, ColumnType, Digest, Home, Object, Summary, Table, parquet};

/// In a smaller table, links would cost more than they save.
const MIN_LINKED_ROWS: usize = 512;
const MIN_LINKED_CELLS: usize = 10_000;
/// A file may only link to others in so many steps, which is more than the store ever writes.
const MAX_DEPTH: usize = 32;
const MAX_RECENT: usize = 8;

const DAMAGED: &str =
    "the cache holds something else than its record says; run `effortlab cache verify`";

/// The tables that links led to last. The splits of one population so decode it once.
pub(super) type Recent = Mutex<VecDeque<(Digest, Opened)>>;

#[derive(Clone)]
pub(super) struct Opened {
    table: Table,
    /// Its file, and all that this links to.
    objects: Arc<[Object]>,
}

/// How to store a table.
#[derive(Clone, Copy, Default)]
pub struct Storage {
    /// Whether it must be a file that stands alone.
    pub is_plain: bool,
    /// The key of the task that loaded it, if that stands for its content, which is then not hashed.
    pub source: Option<Digest>,
}

fn is_large(table: &Table) -> bool {
    table.rows() >= MIN_LINKED_ROWS && table.rows() * table.names().len() >= MIN_LINKED_CELLS
}

fn digest_of(table: &Table, source: Option<Digest>) -> Digest {
    match source {
        Some(key) => Digest::of_fields([b"loaded by", &key.as_bytes()[..]]),
        None => table.digest(),
    }
}

fn settle_in(table: &Table, objects: &Arc<[Object]>) {
    for (column, (_, cells)) in table.columns().enumerate().filter(|_| is_large(table)) {
        if cells
            .home()
            .is_none_or(|home| !objects.contains(&home.objects[0]))
        {
            let objects = Arc::clone(objects);
            cells.set_home(Home { objects, column });
        }
    }
}

impl Store {
    pub fn put_table(
        &self,
        name: &str,
        table: &Table,
        storage: Storage,
    ) -> Result<StoredOutput, StoreError> {
        let _span =
            tracing::debug_span!(target: "effortlab::cache", "write", name = %name).entered();
        let digest = digest_of(table, storage.source);
        let (bytes, parts) = match storage.is_plain || !is_large(table) {
            true => (parquet::encode(table)?, Vec::new()),
            false => self.encode_with_links(table, storage.source.is_some())?,
        };
        table.check()?;
        let own = self.put_object(&bytes)?;
        settle_in(table, &chain!([own], parts.iter().copied()).collect());
        Ok(StoredOutput {
            name: name.to_owned(),
            digest,
            object: own.object,
            bytes: own.bytes,
            parts,
            source: storage.source,
        })
    }

    fn encode_with_links(
        &self,
        table: &Table,
        is_loaded: bool,
    ) -> Result<(Vec<u8>, Vec<Object>), StoreError> {
        let file = table
            .columns()
            .find_map(|(_, column)| column.in_file().filter(|_| is_loaded));
        let loaded = file
            .map(|file| self.put_object(&file.content))
            .transpose()?;
        let is_stored = |part: &Object| self.has_object(part);
        let mut linker = Linker::new(&is_stored);
        let listing = serde_json::to_string(&linker.list(table, loaded))?;
        let metadata = chain!(table.metadata().clone(), [(links::KEY.to_owned(), listing)]);
        let own = metadata.fold(Table::new(linker.own)?, |own, (key, value)| {
            own.with_metadata(key, value)
        });
        Ok((parquet::encode_compactly(&own)?, linker.parts))
    }

    /// An output, verified both as bytes and as content: the lock and later keys rest on the digest.
    pub fn table(&self, stored: &StoredOutput) -> Result<Table, StoreError> {
        self.open_table(stored)?
            .decoded()
            .map_err(|error| match stored.source {
                // Its files have the right hashes, and were never decoded whole. So the user's own is at fault.
                Some(_) => error.into(),
                None => self.damaged(&stored.object),
            })
    }

    /// The same, but a column is decoded and verified only once it is read. So [`Table::check`] must pass before anything made of it is kept.
    pub fn open_table(&self, stored: &StoredOutput) -> Result<Table, StoreError> {
        let _span = tracing::debug_span!(target: "effortlab::cache", "read", name = %stored.name, bytes = stored.bytes).entered();
        let table = self.open_object(&stored.object, 0)?.table;
        match digest_of(&table, stored.source) == stored.digest && table.check().is_ok() {
            true => Ok(table),
            false => Err(self.damaged(&stored.object)),
        }
    }

    /// An output written anew without its links, as it leaves the machine. `None` if its own file stands alone.
    pub fn without_links(&self, stored: &StoredOutput) -> Result<Option<Bytes>, StoreError> {
        if stored.parts.is_empty() {
            return Ok(None);
        }
        Ok(Some(
            parquet::encode_compactly(&self.table(stored)?)?.into(),
        ))
    }

    fn damaged(&self, object: &Digest) -> StoreError {
        StoreError::Damaged(self.folder.path(&Area::Objects.name(object)))
    }

    fn open_linked(&self, object: &Digest, depth: usize) -> Result<Opened, StoreError> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, opened)) = recent().iter().find(|(known, _)| known == object) {
            return Ok(opened.clone());
        }
        let opened = self.open_object(object, depth)?;
        let mut recent = recent();
        recent.push_front((*object, opened.clone()));
        recent.truncate(MAX_RECENT);
        Ok(opened)
    }

    fn open_object(&self, object: &Digest, depth: usize) -> Result<Opened, StoreError> {
        let content = self.object(object)?;
        let mut objects = vec![Object {
            object: *object,
            bytes: content.len() as u64,
        }];
        let file = parquet::File::open(content).map_err(|_| self.damaged(object))?;
        let listing = file.metadata().find(|(key, _)| *key == links::KEY);
        let table = match listing.map(|(_, text)| serde_json::from_str(text)) {
            None => file.table().ok(),
            Some(Ok(listing)) if depth < MAX_DEPTH => {
                self.follow(file, listing, depth, &mut objects)?
            }
            Some(_) => None,
        };
        let table = table.ok_or_else(|| self.damaged(object))?;
        let objects = objects.into_iter().unique().collect();
        settle_in(&table, &objects);
        Ok(Opened { table, objects })
    }

    /// The table that a file lists, unless the list makes no sense. The files that it links to are added to `objects`.
    fn follow(
        &self,
        file: parquet::File,
        Listing { columns }: Listing,
        depth: usize,
        objects: &mut Vec<Object>,
    ) -> Result<Option<Table>, StoreError> {
        let links = columns.iter().flat_map(|entry| entry.place.links());
        let linked = Vec::from_iter(links.map(|link| link.object).unique());
        let open = |object: &Digest| self.open_linked(object, depth + 1);
        let opened: Vec<Opened> = linked.par_iter().map(open).collect::<Result<_, _>>()?;
        objects.extend(opened.iter().flat_map(|one| one.objects.iter()));
        let cells =
            |one: Opened| Vec::from_iter(one.table.columns().map(|(_, cells)| cells.clone()));
        let mut sources = Sources {
            file: Arc::new(file),
            linked: linked
                .into_iter()
                .zip(opened.into_iter().map(cells))
                .collect(),
            loaded: HashMap::new(),
            own: HashMap::new(),
        };
        for entry in &columns {
            if let Place::Loaded { object, limit, .. } = entry.place
                && !sources.loaded.contains_key(&object)
            {
                let content = self.object(&object)?;
                objects.push(Object {
                    object,
                    bytes: content.len() as u64,
                });
                let file = DeferredFile::open(content, limit).map_err(|_| self.damaged(&object))?;
                sources.loaded.insert(object, file);
            }
        }
        let columns: Option<Vec<_>> = columns
            .into_iter()
            .map(|entry| sources.column(entry))
            .collect();
        let metadata = sources
            .file
            .metadata()
            .filter(|(key, _)| *key != links::KEY);
        let table = columns.and_then(|columns| Table::new(columns).ok());
        Ok(table.map(|table| {
            metadata.fold(table, |table, (key, value)| table.with_metadata(key, value))
        }))
    }
}

/// All that the columns of one listing are made from.
struct Sources {
    file: Arc<parquet::File>,
    linked: HashMap<Digest, Vec<Column>>,
    loaded: HashMap<Digest, DeferredFile>,
    /// The file's own columns, by position.
    own: HashMap<usize, Column>,
}

impl Sources {
    fn linked(&self, link: &Link) -> Option<Column> {
        self.linked.get(&link.object)?.get(link.column).cloned()
    }

    fn own(&mut self, position: usize, summary: Summary) -> Column {
        let file = Arc::clone(&self.file);
        let decode = move || file.column(position).map_err(|_| DAMAGED.to_owned());
        let column = self.own.entry(position);
        column
            .or_insert_with(|| Column::encoded(summary, None, decode))
            .clone()
    }

    fn column(&mut self, entry: Entry) -> Option<(String, Column)> {
        let summary = entry.summary;
        let cells = match &entry.place {
            Place::Here(position) => self.own(*position, summary),
            Place::Flags(position) => {
                let flags = self.own(
                    *position,
                    Summary {
                        kind: ColumnType::Bool,
                        ..summary
                    },
                );
                let numbers = move || {
                    flags
                        .decode()
                        .map(|()| flags.numbers().unwrap_or_default().into())
                };
                Column::encoded(summary, None, move || numbers().map(Column::from_numbers))
            }
            Place::Same(link) => self.linked(link)?,
            Place::Taken { of, rows } => {
                let kind = ColumnType::Int;
                self.linked(of)?
                    .keyed(&self.own(*rows, Summary { kind, ..summary }))
            }
            Place::Stacked(links) => {
                let pieces: Vec<_> = links
                    .iter()
                    .map(|link| self.linked(link))
                    .collect::<Option<_>>()?;
                Column::encoded(summary, None, move || Column::concatenated(&pieces))
            }
            &Place::Loaded {
                ref name,
                object,
                position,
                ..
            } => {
                let (file, name) = (self.loaded.get(&object)?.clone(), name.clone());
                Column::encoded(summary, None, move || file.column(&name, position))
            }
        };
        let (cells, digest) = (
            cells.without_doubts().with_doubts(entry.doubts.clone()),
            entry.digest,
        );
        let verified = move || {
            cells.decode()?;
            let is_sound = digest.is_none_or(|digest| digest == cells.digest());
            is_sound
                .then(|| cells.clone())
                .ok_or_else(|| DAMAGED.to_owned())
        };
        let column = Column::encoded(summary, None, verified).with_doubts(entry.doubts);
        Some((
            entry.name,
            digest.into_iter().fold(column, Column::with_digest),
        ))
    }
}
