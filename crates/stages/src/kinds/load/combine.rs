//! The tables of several files as one, matched by column name.

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::conventions::{Conventions, checksum};
use super::{Load, partitions};
use effortlab_pipeline::kind::StageError;
use effortlab_table::doubt::About;
use effortlab_table::{Column, ColumnType, Table, Value, date::Date};
use effortlab_text::listing::listing;

impl Load {
    /// The files' rows in order, with the columns in the order first met.
    pub(super) fn combine(&self, files: &[(&str, &Table)]) -> Result<Table, StageError> {
        let mut doubts = Conventions::compare(files)?;
        let recorded = |(name, table): &(&str, &Table)| {
            (name.to_string(), Conventions::recorded_in(table).checksum)
        };
        let checksums = files.iter().map(recorded).collect();
        let mut files = self.with_partitions(files)?;
        // A month without rows may have been written without a header too.
        if files.iter().any(|(_, table)| table.rows() > 0) {
            files.retain(|(_, table)| table.rows() > 0);
        }
        let names = Vec::from_iter(files.iter().flat_map(|(_, table)| table.names()).unique());
        require_one_table(&files)?;
        let copy = first_copy(&files, &checksums, self.file_column.is_some());
        let stack = |name: &str| {
            let doubts = doubts.remove(name).into_iter().chain(copy.clone());
            Ok((
                name.to_owned(),
                doubts.fold(stack(name, &files)?, |column, about| {
                    column.doubted(name, about)
                }),
            ))
        };
        let columns: Result<Vec<_>, StageError> = names.into_iter().map(stack).collect();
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
                let moment = Date::parse(written).map(Date::in_utc);
                let agrees = |own: &Column, row| {
                    if moment.is_some() && own.date(row).map(Date::in_utc) == moment {
                        return true;
                    }
                    let cell = own.value(row);
                    cell.matches(&value) || number.is_some() && cell.number() == number
                };
                match table.get(key) {
                    _ if found[index].is_none() => {}
                    // Some writers keep the column in the files as well.
                    Some(own) if (0..own.len()).all(|row| agrees(own, row)) => {}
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

/// The first file with the rows of an earlier one, in any order. Where a column tells the files apart, equal rows may
/// be meant, and only a name such as `jan (1).csv` beside `jan.csv` shows a forgotten copy.
fn first_copy(
    files: &[(&str, Table)],
    checksums: &HashMap<String, u64>,
    are_told_apart: bool,
) -> Option<About> {
    let sorted_rows = |table: &Table| {
        let columns = Vec::from_iter(table.columns().sorted_by_key(|(name, _)| *name));
        let row = |row| {
            columns
                .iter()
                .map(|(_, column)| column.value(row).to_string())
                .collect_vec()
        };
        (0..table.rows()).map(row).sorted().collect_vec()
    };
    let extends = |name: &str, other: &str| {
        let stem = other.rsplit_once('.').map_or(other, |(stem, _)| stem);
        name.strip_prefix(stem)
            .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let lengths = files
        .iter()
        .map(|(name, table)| (table.rows(), checksums[*name]))
        .counts();
    let mut alike: HashMap<_, Vec<&(&str, Table)>> = HashMap::new();
    for file @ (name, table) in files.iter().filter(|(_, table)| table.rows() > 0) {
        // Only files of one length whose cells add up alike are worth comparing.
        if lengths[&(table.rows(), checksums[*name])] == 1 {
            continue;
        }
        let total = checksum(table.columns().map(|(_, column)| column));
        let earlier = alike.entry((table.rows(), total)).or_default();
        let is_copy = |(first, other): &&&(&str, Table)| {
            (!are_told_apart || extends(name, first) || extends(first, name))
                && sorted_rows(other) == sorted_rows(table)
        };
        if let Some((first, _)) = earlier.iter().find(is_copy) {
            return Some(About::CopiedFile([*first, *name].map(String::from)));
        }
        earlier.push(file);
    }
    None
}

/// Refuses a file that shares at most half of its columns with the first, and so holds something else.
fn require_one_table(files: &[(&str, Table)]) -> Result<(), StageError> {
    let (first_name, first) = &files[0];
    let theirs: HashSet<&str> = first.names().collect();
    for (name, table) in files {
        let shared = table
            .names()
            .filter(|column| theirs.contains(column))
            .count();
        if 2 * shared <= theirs.len().max(table.names().len()) {
            let [own, theirs] = [table, first].map(|table| listing(table.names()));
            return Err(StageError::new(format!(
                "{name} has the columns {own}, but {first_name} has {theirs}"
            ))
            .hint("narrow `path`, or list the columns that all files have under `select`"));
        }
    }
    Ok(())
}

/// One column of all the files. Whole numbers widen to fractions, and a file in which it is empty takes any type.
fn stack(name: &str, files: &[(&str, Table)]) -> Result<Column, StageError> {
    let mut filled = Vec::new();
    let mut pieces = Vec::with_capacity(files.len());
    for (file, table) in files {
        let column = table.get(name).filter(|column| !column.is_blank());
        filled.extend(column.map(|column| (*file, column)));
        pieces.push((column, table.rows()));
    }
    let own = files.iter().filter_map(|(_, table)| table.get(name));
    let stacked = match own.clone().next().filter(|_| filled.is_empty()) {
        // A column that is empty throughout keeps its type.
        Some(first) => first.take(&vec![usize::MAX; pieces.iter().map(|(_, rows)| rows).sum()]),
        None => cells(name, &pieces, &filled)?,
    };
    let stacked = stacked.with_doubts(own.flat_map(Column::doubts).cloned());
    let lacking = files.iter().find(|(_, table)| table.get(name).is_none());
    Ok(match lacking.zip(filled.first()) {
        Some(((file, _), (other, _))) => stacked.doubted(
            name,
            About::Absent {
                file: (*file).to_owned(),
                other: (*other).to_owned(),
            },
        ),
        None => stacked,
    })
}

/// The `pieces` end to end, of which those of the `filled` files have a value.
fn cells(
    name: &str,
    pieces: &[(Option<&Column>, usize)],
    filled: &[(&str, &Column)],
) -> Result<Column, StageError> {
    let sort = |(file, column): &(&str, &Column)| {
        let sort = match column.kind() {
            ColumnType::Int | ColumnType::Float => "numbers",
            ColumnType::Bool => "true and false",
            ColumnType::Bytes => "bytes",
            _ => "text",
        };
        ((*file).to_owned(), sort.to_owned())
    };
    if let Some((first, odd)) = filled
        .iter()
        .map(sort)
        .unique_by(|(_, sort)| sort.clone())
        .next_tuple()
    {
        return Ok(Column::stack(pieces).doubted(name, About::MixedTypes([odd, first])));
    }
    let kinds = || filled.iter().map(|(_, column)| column.kind());
    if kinds().all_equal() || !kinds().contains(&ColumnType::Float) {
        return Ok(Column::stack(pieces));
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
        return Err(StageError::new(message).hint(format!("set `types: {{{name}: text}}`")));
    }
    let numbers = pieces.iter().flat_map(|&(column, rows)| {
        (0..rows).map(move |row| column.and_then(|column| column.value(row).number()))
    });
    Ok(Column::floats(numbers))
}
