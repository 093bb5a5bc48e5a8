//! The list of columns in a large table's file. Each is in that file, or is a link to another.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use effortlab_table::doubt::ColumnDoubt;
use effortlab_table::{Column, Digest, InFile, Object, Origin, Summary, Table};

/// The metadata of the file that holds the list, as JSON.
pub(super) const KEY: &str = "effortlab.columns";

/// No link leads to a table that is spread over more files, since every later record would have to list them.
const MAX_LINKED_FILES: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    pub columns: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<ColumnDoubt>,
    pub place: Place,
}

/// A column of another table.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Link {
    pub object: Digest,
    pub column: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    /// At this position in the file.
    Here(usize),
    /// Numbers that are all 0 or 1, as flags at this position in the file.
    Flags(usize),
    Same(Link),
    /// Some rows, whose numbers from 0 are at the position `rows` in the file.
    Taken {
        of: Link,
        rows: usize,
    },
    Stacked(Vec<Link>),
    /// In a Parquet file that was loaded, which may unpack to `limit` bytes.
    Loaded {
        name: String,
        object: Digest,
        position: usize,
        limit: u64,
    },
}

impl Place {
    /// The tables that it links to.
    pub fn links(&self) -> &[Link] {
        match self {
            Self::Same(link) | Self::Taken { of: link, .. } => std::slice::from_ref(link),
            Self::Stacked(links) => links,
            Self::Here(_) | Self::Flags(_) | Self::Loaded { .. } => &[],
        }
    }
}

/// Decides which of a table's columns its file must hold.
pub(super) struct Linker<'a> {
    /// The columns of the file.
    pub own: Vec<(String, Column)>,
    /// All the files that its links lead to.
    pub parts: Vec<Object>,
    is_stored: &'a dyn Fn(&Object) -> bool,
    checked: HashMap<Object, bool>,
    by_digest: HashMap<Digest, Place>,
}

impl<'a> Linker<'a> {
    pub fn new(is_stored: &'a dyn Fn(&Object) -> bool) -> Self {
        Self {
            own: Vec::new(),
            parts: Vec::new(),
            is_stored,
            checked: HashMap::new(),
            by_digest: HashMap::new(),
        }
    }

    /// `loaded` is the user's file in which some columns still are.
    pub fn list(&mut self, table: &Table, loaded: Option<Object>) -> Listing {
        let linked = Vec::from_iter(table.columns().map(|(_, column)| self.link(column, loaded)));
        for ((_, column), place) in table.columns().zip(&linked) {
            (self.by_digest).extend(column.known_digest().zip(place.clone()));
        }
        let entry = |((name, column), place): ((&str, &Column), Option<Place>)| Entry {
            name: name.to_owned(),
            summary: column.summary(),
            digest: column.known_digest(),
            doubts: column.doubts().to_vec(),
            place: place.unwrap_or_else(|| self.hold(name, column)),
        };
        let columns = table.columns().zip(linked).map(entry).collect();
        self.parts = self.parts.iter().copied().unique().collect();
        Listing { columns }
    }

    fn link(&mut self, column: &Column, loaded: Option<Object>) -> Option<Place> {
        if let Some(links) = self.links(std::slice::from_ref(column)) {
            return links.first().copied().map(Place::Same);
        }
        match column.origin() {
            Origin::Taken { of, rows } => {
                let of = *self.links(std::slice::from_ref(of))?.first()?;
                let rows = self.position("row numbers", rows);
                Some(Place::Taken { of, rows })
            }
            Origin::Stacked(pieces) => self.links(pieces).map(Place::Stacked),
            Origin::Encoded(_) => {
                let InFile {
                    name,
                    position,
                    limit,
                    ..
                } = column.in_file()?;
                self.parts.push(loaded?);
                let object = loaded?.object;
                Some(Place::Loaded {
                    name,
                    object,
                    position,
                    limit,
                })
            }
            _ => None,
        }
    }

    /// Links to these columns, if all are in the store.
    fn links(&mut self, columns: &[Column]) -> Option<Vec<Link>> {
        let (mut links, mut parts) = (Vec::new(), Vec::new());
        for column in columns {
            let home = column
                .home()
                .filter(|home| home.objects.len() <= MAX_LINKED_FILES)?;
            for part in home.objects.iter() {
                let is_stored = self
                    .checked
                    .entry(*part)
                    .or_insert_with(|| (self.is_stored)(part));
                parts.push(is_stored.then_some(*part)?);
            }
            let (object, column) = (home.objects.first()?.object, home.column);
            links.push(Link { object, column });
        }
        self.parts.extend(parts);
        Some(links)
    }

    fn hold(&mut self, name: &str, column: &Column) -> Place {
        let known = column
            .known_digest()
            .and_then(|digest| self.by_digest.get(&digest));
        if let Some(place) = known {
            return place.clone();
        }
        let place = match column.as_flags() {
            Some(flags) => Place::Flags(self.add(name, &flags)),
            None => Place::Here(self.add(name, column)),
        };
        (self.by_digest).extend(column.known_digest().map(|digest| (digest, place.clone())));
        place
    }

    /// The position of a column that several others share.
    fn position(&mut self, name: &str, column: &Column) -> usize {
        let known = self.own.iter().position(|(_, own)| own == column);
        known.unwrap_or_else(|| self.add(name, column))
    }

    fn add(&mut self, name: &str, column: &Column) -> usize {
        let mut name = name.to_owned();
        while self.own.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        self.own.push((name, column.clone()));
        self.own.len() - 1
    }
}
