//! Gives every column a name of its own, and picks the columns to read.

use std::collections::{HashMap, HashSet};

use super::{Diagnostics, ReadError, ReadOptions, encoding, limits};
use crate::doubt::About;
use effortlab_text::suggest;

/// A column of the file that is to be read.
#[derive(Debug, Clone)]
pub struct SelectedColumn {
    /// Its position in the file.
    pub position: usize,
    /// Its name in the table.
    pub name: String,
    /// Whether the file or the settings named it.
    pub named: bool,
}

/// Names the columns from the file's `header` or the `columns` setting, and applies `select`.
pub fn choose(
    header: &[String],
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<SelectedColumn>, ReadError> {
    limits::check_width(header.len())?;
    let written = options.columns.as_deref().unwrap_or(header);
    if written.len() != header.len() {
        return Err(ReadError::ColumnCount {
            given: written.len(),
            found: header.len(),
        });
    }
    if options.columns.is_some() {
        let replaced = (header.iter().zip(1_usize..)).filter(|(name, _)| !name.is_empty());
        diagnostics
            .conventions
            .extend(replaced.map(|(name, position)| {
                let topic = format!("the position of `{name}`, which `columns` renames");
                (topic, position.to_string())
            }));
    }
    let mut columns = distinct(written, diagnostics);
    let selected = options.select.iter().flatten().map(|name| ("select", name));
    for (setting, name) in selected.chain(options.types.keys().map(|name| ("types", name))) {
        if !columns.iter().any(|column| &column.name == name) {
            return Err(ReadError::NoSuchColumn {
                setting,
                name: name.clone(),
                hint: suggest::hint(name, columns.iter().map(|column| column.name.as_str())),
            });
        }
    }
    if let Some(select) = &options.select {
        columns.retain(|column| select.contains(&column.name));
    }
    Ok(columns)
}

fn distinct(written: &[String], diagnostics: &mut Diagnostics) -> Vec<SelectedColumn> {
    let written: Vec<String> = written
        .iter()
        .map(|name| encoding::canonical(name).trim().replace('\n', " "))
        .collect();
    // A generated name must not take one that a later column really has.
    let mut taken: HashSet<String> = written.iter().cloned().collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();

    let mut columns = Vec::new();
    for (position, name) in written.iter().enumerate() {
        let named = !name.is_empty();
        let number = uses.entry(name).or_default();
        *number = if named {
            *number + 1
        } else {
            (*number).max(position + 1)
        };
        let mut unique = name.clone();
        if !named || *number > 1 {
            let stem = if named { name } else { "column" };
            unique = format!("{stem}_{number}");
            while !taken.insert(unique.clone()) {
                *number += 1;
                unique = format!("{stem}_{number}");
            }
            if named {
                diagnostics.note("renamed, as they repeat a name", &unique);
                diagnostics.doubt(name, About::RepeatedName(unique.clone()));
            }
        }
        columns.push(SelectedColumn {
            position,
            name: unique,
            named,
        });
    }
    columns
}
