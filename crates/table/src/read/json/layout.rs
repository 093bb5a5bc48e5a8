//! The layouts in which one JSON value holds a whole table: those of pandas' `to_json`, by its `orient`.

use indexmap::IndexSet;
use serde_json::value::RawValue;

use super::{Grid, Object, syntax};
use crate::read::{Diagnostics, Orient, ReadError};

/// What pandas calls the column of row labels.
pub const INDEX: &str = "index";

fn parse<'a, T: serde::Deserialize<'a>>(raw: &'a RawValue) -> Result<T, ReadError> {
    serde_json::from_str(raw.get()).map_err(|error| ReadError::JsonLayout(syntax::cause(&error)))
}

fn is_count(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Object<'a> {
    fn get(&self, key: &str) -> Option<&'a RawValue> {
        let entry = self.0.iter().find(|(own, _)| own == key);
        entry.map(|(_, raw)| *raw)
    }

    fn require(&self, key: &str) -> Result<&'a RawValue, ReadError> {
        (self.get(key)).ok_or_else(|| ReadError::JsonLayout(format!("it has no key `{key}`")))
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }
}

/// The layout of a file that is one object. Labels that count rows tell `columns` from `index`.
pub fn detect(only: &Object, diagnostics: &mut Diagnostics) -> Result<Orient, ReadError> {
    let opens = |raw: &RawValue, start: char| raw.get().starts_with(start);
    let all_open = |start| !only.0.is_empty() && only.0.iter().all(|(_, raw)| opens(raw, start));
    let data = only.get("data").filter(|data| opens(data, '['));
    let first_item = data.and_then(|data| data.get()[1..].trim_start().chars().next());
    Ok(match first_item {
        Some('[' | ']') if only.get("columns").is_some() => Orient::Split,
        Some('{') => Orient::Table,
        Some(']') if only.get("schema").is_some() => Orient::Table,
        _ if all_open('[') && !only.0[0].1.get()[1..].trim_start().starts_with(['{', '[']) => {
            Orient::Columns
        }
        _ if all_open('{') => {
            let inner: Object = parse(only.0[0].1)?;
            match (only.keys().all(is_count), inner.keys().all(is_count)) {
                (false, true) => Orient::Columns,
                (true, false) => Orient::Index,
                _ => return Err(ReadError::AmbiguousOrient),
            }
        }
        _ => {
            if only
                .0
                .iter()
                .any(|(_, raw)| opens(raw, '[') || opens(raw, '{'))
            {
                diagnostics.note(
                    "orient",
                    "one object, read as one row, with what is nested in it as text",
                );
            }
            Orient::Records
        }
    })
}

/// Puts the table that an object holds into the grid, and returns the labels of its rows.
pub fn unfold<'a>(
    only: Object<'a>,
    orient: Orient,
    grid: &mut Grid<'a>,
) -> Result<Vec<String>, ReadError> {
    let mut labels = Vec::new();
    match orient {
        Orient::Records => grid.push(only)?,
        Orient::Values => return Err(ReadError::JsonLayout("it is not an array of arrays".into())),
        Orient::Table => {
            for row in parse::<Vec<Object>>(only.require("data")?)? {
                grid.push(row)?;
            }
            let cells = grid.columns.get(INDEX).into_iter().flatten();
            let written = Vec::from_iter(cells.map(|cell| cell.map_or("", RawValue::get)));
            if only.get("schema").is_some() && are_row_numbers(&written) {
                grid.columns.shift_remove(INDEX);
            }
        }
        Orient::Split => {
            let names = texts(only.require("columns")?)?;
            labels = only.get(INDEX).map(texts).transpose()?.unwrap_or_default();
            let rows: Vec<Vec<&RawValue>> = parse(only.require("data")?)?;
            require_length(&rows, names.len())?;
            for (column, name) in names.into_iter().enumerate() {
                grid.add_column(name, rows.iter().map(|row| Some(row[column])).collect())?;
            }
        }
        Orient::Index => {
            for (label, row) in only.0 {
                grid.push(parse(row)?)?;
                labels.push(label);
            }
        }
        Orient::Columns => {
            let mut rows = IndexSet::new();
            for (name, written) in only.0 {
                let mut cells = Vec::new();
                if written.get().starts_with('[') {
                    cells = parse(written)?;
                    if !grid.columns.is_empty() && cells.len() != grid.rows {
                        let cause = format!("`{name}` is not as long as the lists before it");
                        return Err(ReadError::JsonLayout(cause));
                    }
                } else {
                    for (label, cell) in parse::<Object>(written)?.0 {
                        let (row, _) = rows.insert_full(label);
                        cells.resize(cells.len().max(row + 1), None);
                        if cells[row].replace(cell).is_some() {
                            let cause = format!("`{name}` has the row `{}` twice", rows[row]);
                            return Err(ReadError::JsonLayout(cause));
                        }
                    }
                }
                grid.add_column(name, cells)?;
            }
            labels = Vec::from_iter(rows);
        }
    }
    if !labels.is_empty() && labels.len() != grid.rows {
        let cause = format!("it has {} labels for {} rows", labels.len(), grid.rows);
        return Err(ReadError::JsonLayout(cause));
    }
    Ok(if are_row_numbers(&labels) {
        Vec::new()
    } else {
        labels
    })
}

/// Fails unless every row has so many cells.
pub fn require_length(rows: &[Vec<&RawValue>], length: usize) -> Result<(), ReadError> {
    match rows.iter().zip(1..).find(|(row, _)| row.len() != length) {
        Some((row, number)) => Err(ReadError::JsonLayout(format!(
            "row {number} has {} cells for {length} columns",
            row.len()
        ))),
        None => Ok(()),
    }
}

/// Whether the labels are 0, 1, …, which say nothing.
fn are_row_numbers(labels: &[impl AsRef<str>]) -> bool {
    (labels.iter().zip(0_usize..)).all(|(label, row)| label.as_ref() == row.to_string())
}

/// A string's content, or any other value as it is written.
fn as_text(raw: &RawValue) -> String {
    parse(raw).unwrap_or_else(|_| raw.get().to_owned())
}

/// An array's items as text.
fn texts(array: &RawValue) -> Result<Vec<String>, ReadError> {
    let items: Vec<&RawValue> = parse(array)?;
    Ok(items.into_iter().map(as_text).collect())
}

/// An array of arrays as tab-separated text, a line for each, so that its header is found as in any text.
pub fn rows_as_text(rows: &[Vec<&RawValue>]) -> String {
    let mut text = String::new();
    for row in rows {
        for (cell, column) in row.iter().zip(0..) {
            text.extend((column > 0).then_some('\t'));
            if cell.get() != "null" {
                text.extend(["\"", &as_text(cell).replace('"', "\"\""), "\""]);
            }
        }
        text.push('\n');
    }
    text
}
