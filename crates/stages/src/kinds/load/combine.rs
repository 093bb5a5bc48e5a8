//! The tables of several files as one, matched by column name.

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::{Load, partitions};
use effortlab_pipeline::kind::StageError;
use effortlab_table::{Column, ColumnType, Table, Value};
use effortlab_text::suggest;

impl Load {
    /// The files' rows in order, with the columns of the first file and then those that folders give.
    pub(super) fn combine(&self, files: &[(&str, &Table)]) -> Result<Table, StageError> {
        require_same_conventions(files)?;
        let mut files = self.with_partitions(files)?;
        // A month without rows may have been written without a header too.
        if files.iter().any(|(_, table)| table.rows() > 0) {
            files.retain(|(_, table)| table.rows() > 0);
        }
        let (first_name, first) = &files[0];
        for (name, table) in &files {
            require_columns((name, table), (first_name, first))?;
            require_columns((first_name, first), (name, table))?;
        }
        let stack = |name: &str| Ok((name.to_owned(), stack(name, &files)?));
        let columns: Result<Vec<_>, StageError> = first.names().map(stack).collect();
        let table = Table::new(columns?)?;
        let sizes = files.iter().map(|(name, table)| (*name, table.rows()));
        self.with_file_column(table, sizes)
    }

    /// Adds `file_column`, if it is set, from each file's name and number of rows.
    pub(super) fn with_file_column<'a>(
        &self,
        table: Table,
        files: impl Iterator<Item = (&'a str, usize)>,
    ) -> Result<Table, StageError> {
        let Some(name) = &self.file_column else {
            return Ok(table);
        };
        let names = files.flat_map(|(name, rows)| std::iter::repeat_n(Some(name), rows));
        let columns = table.columns().map(|(name, column)| (name, column.clone()));
        Table::new(columns.chain([(name.as_str(), Column::texts(names))])).map_err(|error| {
            StageError::from(error)
                .at("file_column")
                .hint("choose another name")
        })
    }

    /// Each file with the columns that its folders give.
    fn with_partitions<'a>(
        &self,
        files: &[(&'a str, &Table)],
    ) -> Result<Vec<(&'a str, Table)>, StageError> {
        let options = self.options();
        let of_files = Vec::from_iter(files.iter().map(|(name, _)| partitions::of(name)));
        let keys = of_files.iter().flatten().map(|(key, _)| key).unique();
        let is_selected =
            |key: &&String| options.select.as_ref().is_none_or(|all| all.contains(key));
        let marks = chain(options.missing.iter().flatten(), &options.also_missing);
        let is_present = |value: &String| !marks.clone().contains(value);
        let mut tables =
            Vec::from_iter(files.iter().map(|(name, table)| (*name, (*table).clone())));
        for key in keys.filter(is_selected) {
            let found = of_files
                .iter()
                .map(|own| own.iter().find(|(own, _)| own == key));
            let found = Vec::from_iter(found);
            let values = Vec::from_iter(
                found
                    .iter()
                    .map(|pair| (*pair)?.1.clone().filter(is_present)),
            );
            let cells = partitions::column(&values, self.types.get(key)).map_err(|index| {
                StageError::new(format!(
                    "{}: its folder's `{key}` is not a number",
                    files[index].0
                ))
            })?;
            for (index, (name, table)) in tables.iter_mut().enumerate() {
                let (column, value) = (cells.take(&vec![index; table.rows()]), cells.value(index));
                let written = values[index].as_deref().unwrap_or_default();
                let number = written.parse::<f64>().ok();
                let agrees = |cell: Value| {
                    cell.matches(&value) || number.is_some() && cell.number() == number
                };
                match table.get(key) {
                    _ if found[index].is_none() => {}
                    // Some writers keep the column in the files as well.
                    Some(own) if own.values().all(agrees) => {}
                    Some(_) => {
                        return Err(StageError::new(format!(
                            "{name}: its column `{key}` differs from its folder's name"
                        )));
                    }
                    None => {
                        let own = table.columns().map(|(name, column)| (name, column.clone()));
                        *table = Table::new(own.chain([(key.as_str(), column)]))?;
                    }
                }
            }
        }
        Ok(tables)
    }
}

/// A warning for each file with the rows of an earlier one in its folder, as a forgotten copy has.
pub(super) fn copies(files: &[(&str, &Table)]) -> Vec<String> {
    // Only files that start alike are worth hashing.
    let start = |(name, table): &&(&str, &Table)| {
        let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
        (folder.to_owned(), table.rows(), table.take(&[0]).digest())
    };
    let filled = files.iter().filter(|(_, table)| table.rows() > 0);
    let mut warnings = Vec::new();
    for alike in filled
        .into_group_map_by(start)
        .values()
        .filter(|alike| alike.len() > 1)
    {
        let mut seen = HashMap::new();
        for (name, table) in alike {
            let first = seen.entry(table.digest()).or_insert(name);
            if *first != name {
                warnings.push(format!(
                    "{first} and {name} have the same rows, which count twice; remove one, or narrow `path`"
                ));
            }
        }
    }
    warnings.sort();
    warnings
}

/// Refuses files whose numbers or columns were written differently, which each one's metadata records.
fn require_same_conventions(files: &[(&str, &Table)]) -> Result<(), StageError> {
    let mut seen = HashMap::new();
    for (name, table) in files {
        for (topic, own) in table.metadata() {
            let (first, theirs) = *seen.entry(topic).or_insert((name, own));
            if own != theirs {
                let message = format!("{name} and {first} differ in {topic}: {own} and {theirs}");
                let hint = "write the files alike, or load them apart and unite them in `sql`";
                return Err(StageError::new(message).hint(hint));
            }
        }
    }
    Ok(())
}

/// Refuses a file that lacks one of another's columns.
fn require_columns(
    (name, table): (&str, &Table),
    (other_name, other): (&str, &Table),
) -> Result<(), StageError> {
    let own: HashSet<&str> = table.names().collect();
    let Some(lacking) = other.names().find(|column| !own.contains(column)) else {
        return Ok(());
    };
    let unshared = table.names().filter(|column| other.get(column).is_none());
    let hint = match suggest::nearest(lacking, unshared) {
        Some(near) => format!("it has `{near}`; give the column one name in all files"),
        None => "list the columns that all files have under `select`, or narrow `path`".to_owned(),
    };
    Err(StageError::new(format!(
        "{name} lacks the column `{lacking}`, which {other_name} has"
    ))
    .hint(hint))
}

/// One column of all the files. Whole numbers widen to fractions, and a file in which it is empty takes any type.
fn stack(name: &str, files: &[(&str, Table)]) -> Result<Column, StageError> {
    let mut filled = Vec::new();
    let mut pieces = Vec::with_capacity(files.len());
    for (file, table) in files {
        let column = Some(table.column(name)?).filter(|column| column.missing() < column.len());
        filled.extend(column.map(|column| (*file, column)));
        pieces.push((column, table.rows()));
    }
    let Some(&(first_file, first)) = filled.first() else {
        let rows = pieces.iter().map(|(_, rows)| rows).sum();
        return Ok(files[0].1.column(name)?.take(&vec![usize::MAX; rows]));
    };
    let sort = |column: &Column| match column.kind() {
        ColumnType::Int | ColumnType::Float => "numbers",
        ColumnType::Bool => "true and false",
        ColumnType::Text => "text",
        _ => "bytes",
    };
    let hint =
        format!("set `types: {{{name}: text}}`, or `number` with its markers under `missing`");
    if let Some((file, odd)) = filled
        .iter()
        .find(|(_, column)| sort(column) != sort(first))
    {
        let (here, there) = (sort(odd), sort(first));
        let message = format!("`{name}` holds {here} in {file}, but {there} in {first_file}");
        return Err(StageError::new(message).hint(hint));
    } else if filled
        .iter()
        .all(|(_, column)| column.kind() == first.kind())
    {
        return Ok(Column::stack(&pieces));
    }
    let is_too_long =
        |cell| matches!(cell, Value::Int(whole) if whole as f64 as i128 != i128::from(whole));
    if let Some((file, _)) = filled
        .iter()
        .find(|(_, column)| column.values().any(is_too_long))
    {
        let message = format!(
            "`{name}` has whole numbers in {file} too long to be held beside another file's fractions"
        );
        return Err(StageError::new(message).hint(hint));
    }
    let numbers = pieces.iter().flat_map(|&(column, rows)| {
        (0..rows).map(move |row| column.and_then(|column| column.value(row).number()))
    });
    Ok(Column::floats(numbers))
}
