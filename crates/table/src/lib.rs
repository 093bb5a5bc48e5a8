//! Tables: the one shape that every artifact has.
//!
//! A table holds Arrow arrays of a few canonical types, so equal content has one representation and one digest.

mod column;
pub mod date;
mod digest;
pub mod distinct;
pub mod doubt;
mod gathered;
pub mod ipc;
pub mod lookup;
pub mod metrics;
pub mod number;
pub mod parquet;
pub mod population;
mod raised;
pub mod read;
pub mod select;
pub mod shown;
pub mod suppress;
pub mod temporal;
mod value;

use std::collections::{BTreeMap, HashSet};

use arrow_array::ArrayRef;
use arrow_schema::Field;
use itertools::Itertools;
use rayon::prelude::*;

pub use column::{Array, Column, ColumnType, Home, InFile, Object, Origin, Summary};
pub use digest::Digest;

pub use gathered::{Absent, Gathered, Part};
pub use value::Value;

/// Why a table could not be built or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The columns differ in length.
    #[error("column `{name}` has {found} rows, but the columns before it have {expected}")]
    Ragged {
        /// The odd column.
        name: String,
        /// Its length.
        found: usize,
        /// The length of the others.
        expected: usize,
    },
    /// Two columns share a name.
    #[error("two columns are named `{0}`")]
    Repeated(String),
    /// A column was asked for that the table lacks.
    #[error("there is no column `{name}`; {hint}")]
    NoColumn {
        /// The name asked for.
        name: String,
        /// The nearest name, or the list of them.
        hint: String,
    },
    /// The bytes are not the Parquet file of an artifact, or it could not be written.
    #[error("not a valid Parquet artifact: {0}")]
    Parquet(String),
    /// A column that was left in its file turned out to be damaged.
    #[error("column `{name}` cannot be read: {cause}")]
    Undecodable {
        /// The column.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
}

/// Named columns of equal length, with metadata that counts as content. Cloning shares the data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    columns: Vec<(String, Column)>,
    metadata: BTreeMap<String, String>,
}

impl Table {
    /// Builds a table from `(name, column)` pairs.
    pub fn new<N: Into<String>>(
        columns: impl IntoIterator<Item = (N, Column)>,
    ) -> Result<Self, TableError> {
        let columns: Vec<(String, Column)> =
            columns.into_iter().map(|(n, c)| (n.into(), c)).collect();
        let expected = columns.first().map_or(0, |(_, column)| column.len());
        let mut seen = HashSet::new();
        for (name, column) in &columns {
            if !seen.insert(name) {
                return Err(TableError::Repeated(name.clone()));
            }
            if column.len() != expected {
                let (name, found) = (name.clone(), column.len());
                return Err(TableError::Ragged {
                    name,
                    found,
                    expected,
                });
            }
        }
        Ok(Self {
            columns,
            metadata: BTreeMap::new(),
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.len())
    }

    /// The column names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// The columns with their names, in order.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Column)> + Clone {
        self.columns
            .iter()
            .map(|(name, column)| (name.as_str(), column))
    }

    /// The column of that name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Column> {
        self.columns()
            .find(|(n, _)| *n == name)
            .map(|(_, column)| column)
    }

    /// The column of that name, or an error that suggests the nearest one.
    pub fn column(&self, name: &str) -> Result<&Column, TableError> {
        self.get(name).ok_or_else(|| TableError::NoColumn {
            name: name.to_owned(),
            hint: effortlab_text::suggest::hint(name, self.names()),
        })
    }

    /// The given rows, in the given order, with the metadata. A row past the end is null.
    pub fn take(&self, rows: &[usize]) -> Self {
        let indices = Column::row_numbers(rows, self.rows());
        let columns = self
            .columns
            .iter()
            .map(|(n, c)| (n.clone(), c.take_at(&indices)))
            .collect();
        Self {
            columns,
            metadata: self.metadata.clone(),
        }
    }
}

#[doc(hidden)]
impl Table {
    /// All metadata, such as a population's roles.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Replaces a column, or adds it at the end.
    pub fn with_column(mut self, name: &str, column: Column) -> Result<Self, TableError> {
        if column.len() != self.rows() {
            return Err(TableError::Ragged {
                name: name.to_owned(),
                found: column.len(),
                expected: self.rows(),
            });
        }
        match self.columns.iter_mut().find(|(other, _)| other == name) {
            Some((_, old)) => *old = column,
            None => self.columns.push((name.to_owned(), column)),
        }
        Ok(self)
    }

    /// Sets one metadata entry.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Tables one below the other, matched by column name; a column that a table lacks is null there.
    /// The metadata is the first table's.
    pub fn stack(tables: &[Table]) -> Self {
        let names = tables.iter().flat_map(Table::names).unique();
        let columns = names
            .map(|name| {
                let pieces: Vec<_> = tables.iter().map(|t| (t.get(name), t.rows())).collect();
                (name.to_owned(), Column::stack(&pieces))
            })
            .collect();
        let metadata = tables
            .first()
            .map(|t| t.metadata.clone())
            .unwrap_or_default();
        Self { columns, metadata }
    }

    /// Each column's field and array.
    fn to_arrow(&self) -> (Vec<Field>, Vec<ArrayRef>) {
        let pair = |(name, column): (&str, &Column)| {
            let array = column.to_arrow();
            (Field::new(name, array.data_type().clone(), true), array)
        };
        self.columns().map(pair).unzip()
    }

    /// Fails if a column that has been read could not be decoded. What was made of it must then be thrown away.
    pub fn check(&self) -> Result<(), TableError> {
        self.columns().try_for_each(|(name, column)| {
            column.check().map_err(|cause| TableError::Undecodable {
                name: name.to_owned(),
                cause,
            })
        })
    }

    /// Decodes these columns now, side by side.
    pub fn decode(&self, is_wanted: impl Fn(&str) -> bool) -> Result<(), TableError> {
        let is_lazy = |column: &Column| !matches!(column.origin(), Origin::Memory);
        let wanted = self
            .columns()
            .filter(|(name, column)| is_lazy(column) && is_wanted(name));
        let decode = |(_, column): &(&str, &Column)| drop(column.decode());
        match Vec::from_iter(wanted) {
            few if few.len() < 2 => few.iter().for_each(decode),
            many => many.par_iter().with_max_len(1).for_each(decode),
        }
        self.check()
    }

    /// The table with all its columns decoded.
    pub fn decoded(self) -> Result<Self, TableError> {
        self.decode(|_| true).map(|()| self)
    }

    /// About how many bytes the table takes in memory, once it is decoded.
    pub fn memory(&self) -> usize {
        let arrays = self.columns().map(|(_, column)| column.memory());
        arrays.sum::<usize>() + self.metadata.values().map(String::len).sum::<usize>()
    }
}
