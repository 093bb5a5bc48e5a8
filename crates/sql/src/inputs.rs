//! Copies a query's inputs into SQLite.

use std::collections::HashSet;

use itertools::Itertools;
use rusqlite::{Connection, Result, types::ValueRef};

use super::tokens::{self, Token};
use effortlab_table::{Array, Column, ColumnType, Table, Value};

/// The declared type of a column of flags. SQLite holds them as 0 and 1.
pub(super) const BOOLEAN: &str = "BOOLEAN";

/// About how many cells one `insert` carries, since each statement has a cost of its own.
const INSERT_CELLS: usize = 250;

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The names in a query. A column that is not among them need not be loaded.
pub(super) struct Names {
    lowercase: HashSet<String>,
    /// Whether it reads columns without naming them.
    has_wildcard: bool,
}

impl Names {
    pub fn of(all: &[Token]) -> Self {
        let follows =
            |index: usize, words: &[&str]| tokens::is_at(all, index.checked_sub(1), words);
        let is_wildcard = |(index, token): (usize, &Token)| {
            token.is("natural")
                || (token.is("*") && follows(index, &["select", "distinct", "all", ",", "."]))
                || (!token.is("(") && follows(index, &["in"]))
        };
        Self {
            lowercase: all
                .iter()
                .map(|token| token.unquoted().to_ascii_lowercase())
                .collect(),
            has_wildcard: all.iter().enumerate().any(is_wildcard),
        }
    }

    /// The columns of a table that the query may read. There is at least one, to count the rows by.
    fn columns<'a>(&self, table: &'a Table) -> Vec<(&'a str, &'a Column)> {
        let is_read = |(name, _): &(&str, &Column)| {
            self.has_wildcard || self.lowercase.contains(&name.to_ascii_lowercase())
        };
        let mut columns = Vec::from_iter(table.columns().filter(is_read));
        if columns.is_empty() {
            columns.extend(table.columns().next());
        }
        columns
    }
}

/// Indexes a loaded table by the keys of a join. The index holds the other columns too, which spares a second lookup.
pub(super) fn index(
    connection: &Connection,
    (name, table): (&str, &Table),
    keys: &[&str],
    names: &Names,
) -> Result<()> {
    let others = names.columns(table).into_iter().map(|(name, _)| name);
    let columns = (keys.iter().copied().chain(others)).unique_by(|name| name.to_ascii_lowercase());
    connection.execute_batch(&format!(
        "create index if not exists {} on {} ({})",
        quoted(&format!("{name} by {keys:?}")),
        quoted(name),
        columns.map(quoted).join(", ")
    ))
}

pub(super) fn load(
    connection: &Connection,
    name: &str,
    table: &Table,
    names: &Names,
) -> Result<()> {
    let columns = names.columns(table);
    let declare = |(name, column): &(&str, &Column)| {
        let kind = match column.kind() {
            ColumnType::Int => "INTEGER",
            ColumnType::Float => "REAL",
            ColumnType::Bool => BOOLEAN,
            ColumnType::Text => "TEXT",
            _ => "BLOB",
        };
        format!("{} {kind}", quoted(name))
    };
    let (name, declared) = (quoted(name), columns.iter().map(declare).join(", "));
    connection.execute_batch(&format!("create table {name} ({declared})"))?;

    let (batch, mut next) = (INSERT_CELLS.div_ceil(columns.len()), 0);
    let one_row = format!("({})", vec!["?"; columns.len()].join(","));
    for rows in [batch, 1] {
        let values = vec![one_row.as_str(); rows].join(",");
        // `or fail` needs no journal to undo half a statement.
        let mut insert =
            connection.prepare(&format!("insert or fail into {name} values {values}"))?;
        while next + rows <= table.rows() {
            for (index, (row, (_, column))) in
                (next..next + rows).cartesian_product(&columns).enumerate()
            {
                insert.raw_bind_parameter(index + 1, cell(column, row))?;
            }
            insert.raw_execute()?;
            next += rows;
        }
    }
    Ok(())
}

/// Eight bytes for each cell, and the content of texts and blobs.
pub(super) fn size(table: &Table) -> u64 {
    let content = |column: &Column| -> usize {
        let length = |row| cell(column, row).as_bytes().map_or(0, <[u8]>::len);
        (0..column.len()).map(length).sum()
    };
    let texts = table.columns().filter(|(_, column)| !is_number(column));
    let contents: usize = texts.map(|(_, column)| content(column)).sum();
    (8 * table.rows() * table.names().len() + contents) as u64
}

pub(super) fn is_number(column: &Column) -> bool {
    !matches!(column.kind(), ColumnType::Text | ColumnType::Bytes)
}

/// A cell as SQLite holds it.
pub(super) fn cell(column: &Column, row: usize) -> ValueRef<'_> {
    match column.array() {
        _ if row >= column.len() || column.arrow().is_null(row) => ValueRef::Null,
        Array::Float(cells) if cells.value(row).is_nan() => ValueRef::Null,
        Array::Float(cells) => ValueRef::Real(cells.value(row)),
        Array::Int(cells) => ValueRef::Integer(cells.value(row)),
        Array::Bool(cells) => ValueRef::Integer(cells.value(row).into()),
        Array::Text(cells) => ValueRef::Text(cells.value(row).as_bytes()),
        Array::Bytes(cells) => ValueRef::Blob(cells.value(row)),
    }
}

pub(super) fn parameter(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Bool(flag) => ValueRef::Integer((*flag).into()),
        Value::Int(whole) => ValueRef::Integer(*whole),
        Value::Float(number) => ValueRef::Real(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
    }
}

/// An input by its name, and the columns by which a join looks up its rows.
pub(super) type Lookup<'a> = ((&'a str, &'a Table), Vec<&'a str>);
