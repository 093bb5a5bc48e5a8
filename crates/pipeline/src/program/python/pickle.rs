//! Python objects in artifacts. Loading a pickle runs code, so all are kept in one column, which the engine looks for.

use bytes::Bytes;

use effortlab_table::{Column, ColumnType, Table, TableError};

const COLUMN: &str = "pickle";
const FOLDER: &str = "folder";

/// An output of the format `object`.
pub struct Pickle {
    /// The name of the folder whose modules define its classes.
    pub folder: String,
    pub content: Bytes,
}

impl Pickle {
    pub fn to_table(&self) -> Result<Table, TableError> {
        with_pickle(
            Table::new([(FOLDER, Column::texts([Some(&self.folder)]))])?,
            &self.content,
        )
    }

    pub fn from_table(table: &Table) -> Option<Self> {
        Some(Self {
            folder: table.get(FOLDER)?.text(0)?.to_owned(),
            content: pickle_in(table)?,
        })
    }
}

/// A table of one row, with a pickle added.
pub fn with_pickle(table: Table, content: &[u8]) -> Result<Table, TableError> {
    table.with_column(COLUMN, Column::blobs([Some(content)]))
}

/// The pickle in a table of one row.
pub fn pickle_in(table: &Table) -> Option<Bytes> {
    let column = table.get(COLUMN).filter(|_| table.rows() == 1)?;
    column.blob(0).map(Bytes::copy_from_slice)
}

pub fn has_pickle(table: &Table) -> bool {
    table
        .get(COLUMN)
        .is_some_and(|column| column.kind() == ColumnType::Bytes)
}
