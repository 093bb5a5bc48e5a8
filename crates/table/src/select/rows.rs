//! Finds a selection's rows and gathers them into cells.

mod people;
mod weights;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

pub(crate) use self::people::Person;
use self::weights::Weightings;
use super::estimate::{Observation, Repeat, finite};
use super::filter::{Alternative, Matcher};
use super::{Estimate, REPEATS, ROW, SelectError, Selection, VALUE};
use crate::lookup::{Codes, Lookup, unmatched};
use crate::{Absent, Gathered, Part, Value, metrics};
use effortlab_note::Clause;
use effortlab_numeric::weights::Weights;
use effortlab_text::suggest;

/// The columns that say what a row of metrics measures.
const METRIC_KEYS: [&str; 6] = ["metric", "at", "round", "attribute", "statistic", "group"];

/// The rows that a selection's `where` keeps.
pub struct Selected<'a> {
    selection: &'a Selection,
    gathered: &'a Gathered,
    rows: Vec<Row<'a>>,
    /// The skipped tasks that could have added rows.
    pub absent: Vec<&'a Absent>,
}

/// What is found at one combination of the key columns' values.
#[derive(Clone, Debug)]
pub struct Cell<T = Estimate> {
    pub key: Vec<Value>,
    pub content: T,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    part: &'a Part,
    index: usize,
}

/// A hashable form of `values`, in which `1`, `1.0` and `"1"` are the same.
pub fn identity<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Option<String>> {
    let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
    values.into_iter().map(text).collect()
}

impl Row<'_> {
    /// The label or cell in `column`; null where this row's task has neither.
    fn get(&self, column: &str) -> Value {
        match self.part.get(column, self.index) {
            Some(value) => value,
            None if column == ROW => Value::Int(self.index as i64 + 1),
            None => Value::Null,
        }
    }

    fn meets(&self, conditions: &[(&str, Matcher)]) -> bool {
        (conditions.iter()).all(|(column, condition)| condition.admits(&self.get(column)))
    }
}

fn matchers(alternative: &Alternative) -> Vec<(&str, Matcher)> {
    let conditions = alternative.iter();
    Vec::from_iter(conditions.map(|(column, condition)| (column.as_str(), condition.matcher())))
}

/// Those of `rows` that meet every condition of `alternative`.
fn meeting<'a>(rows: &[Row<'a>], alternative: &Alternative) -> Vec<Row<'a>> {
    let conditions = matchers(alternative);
    Vec::from_iter(rows.iter().copied().filter(|row| row.meets(&conditions)))
}

/// Those of `values` that no row has in `column`.
fn lacking<'r, 'v>(
    rows: impl IntoIterator<Item = Row<'r>>,
    column: &str,
    values: impl IntoIterator<Item = &'v Value>,
) -> Vec<&'v Value> {
    let cells = rows.into_iter().map(|row| row.get(column));
    unmatched(values, cells, Codes::AsWritten)
}

fn is_metrics(part: &Part) -> bool {
    metrics::is_metrics(&part.table)
}

/// `rows` grouped by their values in `columns`, in order of first appearance.
fn group_by<'a>(rows: &[Row<'a>], columns: &[&str]) -> Vec<Cell<Vec<Row<'a>>>> {
    let mut cells = IndexMap::new();
    for row in rows {
        let key: Vec<Value> = columns.iter().map(|column| row.get(column)).collect();
        let content = Vec::new();
        let cell = cells.entry(identity(&key)).or_insert(Cell { key, content });
        cell.content.push(*row);
    }
    cells.into_values().collect()
}

/// The distinct values in `column`, as text for a message.
fn distinct(rows: &[Row], column: &str) -> Vec<String> {
    group_by(rows, &[column])
        .iter()
        .map(|cell| display_value(&cell.key[0]))
        .collect()
}

/// A value as text for a message, in which a missing one reads `null`.
pub fn display_value(value: &Value) -> String {
    if value.is_null() {
        "null".to_owned()
    } else {
        value.to_string()
    }
}

fn varies(rows: &[Row], column: &str) -> bool {
    let Some((first, rest)) = rows.split_first() else {
        return false;
    };
    let first = first.get(column);
    rest.iter().any(|row| {
        let value = row.get(column);
        value != first && identity([&value]) != identity([&first])
    })
}

fn names(columns: &[String]) -> Vec<&str> {
    columns.iter().map(String::as_str).collect()
}

impl Selection {
    /// The rows that `where` keeps. Asking for a value that no row has is an error, unless a skipped task may have had it.
    pub fn select<'a>(&'a self, gathered: &'a Gathered) -> Result<Selected<'a>, SelectError> {
        let mut selected = Selected {
            selection: self,
            gathered,
            rows: Vec::new(),
            absent: Vec::new(),
        };
        let axes = selected.axes();
        let may_hold = |labels: &[(String, Value)], conditions: &[(&str, Matcher)]| {
            let mut on_axes = conditions
                .iter()
                .filter(|(column, _)| axes.contains(column));
            on_axes.all(|(column, condition)| {
                match labels.iter().find(|(axis, _)| axis == column) {
                    Some((_, label)) => condition.admits(label),
                    // Another stage's axis may be a column of this one's.
                    None => true,
                }
            })
        };
        let written = self.filter.alternatives();
        let alternatives = Vec::from_iter(written.iter().map(matchers));
        let is_relevant =
            |labels: &[(String, Value)]| alternatives.iter().any(|one| may_hold(labels, one));
        selected.absent = gathered
            .absent
            .iter()
            .filter(|task| is_relevant(&task.labels))
            .collect();
        let rows = all_rows(
            gathered
                .parts
                .iter()
                .filter(|part| is_relevant(&part.labels)),
        );
        selected.rows = rows
            .filter(|row| alternatives.iter().any(|one| row.meets(one)))
            .collect();

        for (alternative, conditions) in written.iter().zip(&alternatives) {
            if !selected
                .absent
                .iter()
                .any(|task| may_hold(&task.labels, conditions))
            {
                selected.require_columns(alternative.keys().map(String::as_str))?;
                selected.require_matches(alternative)?;
            }
        }
        Ok(selected)
    }
}

fn all_rows<'a>(parts: impl Iterator<Item = &'a Part>) -> impl Iterator<Item = Row<'a>> {
    parts.flat_map(|part| (0..part.table.rows()).map(move |index| Row { part, index }))
}

impl<'a> Selected<'a> {
    /// One estimate per combination of the `keys` columns.
    pub fn estimates(&self, keys: &[String]) -> Result<Vec<Cell>, SelectError> {
        let selection = self.selection;
        let extremes = [names(&selection.max_over), names(&selection.min_over)].concat();
        let averaged = names(&selection.mean_over);
        let repeats: Vec<&str> = REPEATS
            .into_iter()
            .filter(|name| !extremes.contains(name))
            .collect();
        let reduced = [&repeats[..], &averaged, &extremes].concat();

        // A mean over axes or rounds alone is not one over people.
        let axes = self.axes();
        let over_people = (averaged.iter()).any(|name| *name != "round" && !axes.contains(*name));
        let weightings = Weightings::of(self.gathered);
        let estimate = |rows: &[Row]| {
            if let Some(same) = group_by(rows, &reduced)
                .iter()
                .find(|same| same.content.len() > 1)
            {
                return Err(self.duplicates(&same.content));
            }
            let mut observations = Vec::new();
            let mut fewest_rows = usize::MAX;
            for repeat in group_by(rows, &repeats) {
                let mut size = repeat.content.len();
                if reduced.contains(&ROW) {
                    size = weightings.weights(&repeat.content)?.size(size);
                }
                fewest_rows = fewest_rows.min(size);
                let values = group_by(&repeat.content, &averaged);
                let weights = match over_people {
                    true => weightings
                        .weights(&Vec::from_iter(values.iter().map(|value| value.content[0])))?,
                    false => Weights::Equal,
                };
                let values = values.iter().enumerate().map(|(at, value)| {
                    let candidates = value.content.iter().map(|row| self.observe(row));
                    let candidates = candidates.collect::<Result<_, _>>()?;
                    Ok(Observation {
                        weight: Some(weights.of(at)),
                        ..Observation::extreme(candidates, selection.min_over.is_empty())
                    })
                });
                let [seed, fold] = REPEATS.map(|column| {
                    let index = repeats.iter().position(|name| *name == column);
                    index.map_or(Value::Null, |index| repeat.key[index].clone())
                });
                let value = values.collect::<Result<_, SelectError>>()?;
                observations.push(Repeat { seed, fold, value });
            }
            let mut estimate = Estimate::of(&observations, selection.skip_undefined);
            if reduced.contains(&ROW) {
                estimate.people.get_or_insert(fewest_rows);
            }
            Ok(estimate)
        };
        self.cells(keys, estimate)
    }

    /// Every value of the selection's column, per combination of the `keys` columns. Repeats are pooled.
    pub fn samples(&self, keys: &[String]) -> Result<Vec<Cell<Vec<Value>>>, SelectError> {
        self.cells(keys, |rows| {
            Ok(rows
                .iter()
                .map(|row| row.get(&self.selection.column))
                .collect())
        })
    }

    /// The rows behind each of [`Self::estimates`], as positions of a gathered part and of its row.
    pub fn sources(&self, keys: &[String]) -> Result<Vec<Cell<Vec<[usize; 2]>>>, SelectError> {
        let parts = &self.gathered.parts;
        let position = |row: &Row| Some([parts.element_offset(row.part)?, row.index]);
        self.cells(keys, |rows| Ok(rows.iter().filter_map(position).collect()))
    }

    /// The values in `column` in the order to show them: as `where` lists them, else numbers by size, else as they come.
    pub fn levels(&self, column: &str) -> Vec<Value> {
        let mut levels: Vec<Value> = group_by(&self.rows, &[column])
            .into_iter()
            .flat_map(|cell| cell.key)
            .collect();
        if levels.iter().all(|level| !matches!(level, Value::Text(_))) {
            levels.sort_by(Value::order);
        }
        let wanted = Lookup::new(self.selection.filter.wanted_in(column), Codes::AsWritten);
        levels.sort_by_cached_key(|level| {
            (wanted.find(level).unwrap_or(usize::MAX), level.is_null())
        });
        levels
    }

    /// Puts `items`, whose `key` holds their values in `columns`, in the order of those columns' levels.
    pub fn sort<T>(&self, columns: &[String], items: &mut [T], key: impl Fn(&T) -> &[Value]) {
        let ranks_in = |column: &String| -> HashMap<_, usize> {
            let levels = self.levels(column).into_iter();
            levels.map(|level| identity([&level])).zip(0..).collect()
        };
        let ranks = Vec::from_iter(columns.iter().map(ranks_in));
        items.sort_by_cached_key(|item| {
            let ranked = key(item).iter().zip(&ranks);
            ranked
                .map(|(value, ranks)| ranks.get(&identity([value])).copied())
                .collect::<Vec<_>>()
        });
    }

    /// The one value that all rows have in `column`, if they agree on one.
    pub fn constant(&self, column: &str) -> Option<Value> {
        let first = self.rows.first()?.get(column);
        (!first.is_null() && !varies(&self.rows, column)).then_some(first)
    }

    /// The rows of each value in `column`, in the order of its levels.
    pub fn split(&self, column: &str) -> Vec<(Value, Self)> {
        let mut cells = group_by(&self.rows, &[column]);
        self.sort(&[column.to_owned()], &mut cells, |cell| &cell.key);
        let narrowed = |mut cell: Cell<Vec<Row<'a>>>| {
            let (rows, absent) = (cell.content, self.absent.clone());
            (
                cell.key.remove(0),
                Self {
                    rows,
                    absent,
                    ..*self
                },
            )
        };
        cells.into_iter().map(narrowed).collect()
    }

    /// The different levels that the rows' confidence intervals are at, as far as their tables say.
    pub fn confidence_levels(&self) -> Vec<f64> {
        let stated = |row: &Row| row.part.table.metadata().get(metrics::LEVEL)?.parse().ok();
        let mut levels: Vec<f64> = self.rows.iter().filter_map(stated).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        levels
    }

    /// Whether the rows differ in `column`.
    pub fn varies(&self, column: &str) -> bool {
        varies(&self.rows, column)
    }

    fn cells<T>(
        &self,
        keys: &[String],
        summarize: impl Fn(&[Row<'a>]) -> Result<T, SelectError>,
    ) -> Result<Vec<Cell<T>>, SelectError> {
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        let selection = self.selection;
        let named = || keys.iter().chain(selection.reduced()).map(String::as_str);
        self.require_columns(named().chain([selection.column.as_str()]))?;
        let mut must_be_constant = Vec::from_iter(self.axes());
        match self.gathered.parts.iter().any(is_metrics) {
            true => must_be_constant.extend(METRIC_KEYS),
            false => must_be_constant.push("round"),
        }
        must_be_constant.retain(|column| {
            !REPEATS.contains(column)
                && *column != selection.column
                && !named().any(|name| name == *column)
        });

        let mut cells = Vec::new();
        for Cell { key, content: rows } in group_by(&self.rows, &names(keys)) {
            let mut varying = must_be_constant.clone();
            varying.retain(|column| varies(&rows, column));
            if !varying.is_empty() {
                return Err(still_varies(&rows, &varying));
            }
            cells.push(Cell {
                key,
                content: summarize(&rows)?,
            });
        }
        self.sort(keys, &mut cells, |cell| &cell.key);
        Ok(cells)
    }

    fn observe(&self, row: &Row) -> Result<Observation, SelectError> {
        let column = &self.selection.column;
        let cell = row.get(column);
        if matches!(cell, Value::Text(_)) {
            let hint = "set `column` to a column of numbers";
            return Err(SelectError::new(
                format!("`{column}` holds text, not numbers"),
                hint,
            ));
        }
        let mut observation = Observation {
            value: finite(&cell),
            ..Observation::default()
        };
        if is_metrics(row.part) {
            observation.people = finite(&row.get("n")).map(|count| count as usize);
            let note = metrics::note(&row.part.table, row.index);
            observation.note =
                (!note.is_empty()).then(|| note.with_caveat(&row.get("statistic").to_string()));
            if column == VALUE {
                observation.interval = finite(&row.get("low")).zip(finite(&row.get("high")));
            } else if observation.value.is_none() && !row.get(VALUE).is_null() {
                observation.note = Some(Clause::NoColumn(column.clone()).into());
            }
        }
        Ok(observation)
    }

    /// The names of all axes, in order of first appearance.
    fn axes(&self) -> IndexSet<&'a str> {
        let labels = (self.gathered.parts.iter().flat_map(|part| &part.labels))
            .chain(self.gathered.absent.iter().flat_map(|task| &task.labels));
        labels.map(|(axis, _)| axis.as_str()).collect()
    }

    fn columns(&self) -> IndexSet<&'a str> {
        let mut columns = self.axes();
        for part in &self.gathered.parts {
            columns.extend(part.table.names());
        }
        columns
    }

    fn require_columns<'n>(
        &self,
        mut wanted: impl Iterator<Item = &'n str>,
    ) -> Result<(), SelectError> {
        let columns = self.columns();
        match wanted.find(|name| *name != ROW && !columns.contains(name)) {
            Some(name) => Err(SelectError::new(
                format!("there is no column `{name}`"),
                suggest::hint(name, columns),
            )),
            None => Ok(()),
        }
    }

    /// Fails unless `alternative` keeps a row for each value that it names.
    fn require_matches(&self, alternative: &Alternative) -> Result<(), SelectError> {
        let kept = meeting(&self.rows, alternative);
        let everything = || all_rows(self.gathered.parts.iter());
        let nowhere = |column, value| no_match(&Vec::from_iter(everything()), column, value, "");
        let mut unmatched = Vec::new();
        for (column, condition) in alternative {
            let wanted = lacking(kept.iter().copied(), column, condition.wanted());
            if !wanted.is_empty() {
                unmatched.push((column, wanted));
            }
            // A misspelt exclusion would silently exclude nothing.
            let unwanted = (condition.unwanted())
                .filter(|value| !value.is_null() && self.gathered.absent.is_empty());
            if let Some(value) = lacking(everything(), column, unwanted).first() {
                return Err(nowhere(column, value));
            }
        }
        if unmatched.is_empty() && !kept.is_empty() {
            return Ok(());
        }
        for (column, values) in &unmatched {
            if let Some(value) = lacking(everything(), column, values.iter().copied()).first() {
                return Err(nowhere(column, value));
            }
        }
        // Each value occurs somewhere, so blame the condition without which there would be rows.
        for (column, values) in unmatched {
            let mut others = alternative.clone();
            others.remove(column);
            let (near, value) = (meeting(&Vec::from_iter(everything()), &others), values[0]);
            if !near.is_empty() {
                return Err(no_match(
                    &near,
                    column,
                    value,
                    " that meets the other conditions",
                ));
            }
        }
        Err(SelectError::new(
            "the selection matches no row",
            "`effortlab show` prints the rows that there are",
        ))
    }

    /// The error for several rows behind one value. It names the columns in which they differ.
    fn duplicates(&self, rows: &[Row]) -> SelectError {
        let mut differing = self.columns();
        differing.retain(|column| *column != self.selection.column && varies(rows, column));
        let mut examples = differing.iter().take(4).map(|column| format!("`{column}`"));
        let difference = match differing.is_empty() {
            true => String::new(),
            false => format!(", which differ in {}", examples.join(", ")),
        };
        SelectError::new(
            format!("one value would stand for {} rows{difference}", rows.len()),
            "narrow `where`, list what tells them apart in `every`, or average them with `mean_over: row`",
        )
    }
}

fn no_match(rows: &[Row], column: &str, value: &Value, among: &str) -> SelectError {
    let (value, known) = (display_value(value), distinct(rows, column));
    SelectError::new(
        format!("no row{among} has `{column}: {value}`"),
        suggest::hint(&value, known.iter().map(String::as_str)),
    )
}

fn still_varies(rows: &[Row], columns: &[&str]) -> SelectError {
    let mut described = columns.iter().map(|column| {
        let values = distinct(rows, column);
        let more = if values.len() > 4 { ", …" } else { "" };
        format!("`{column}` ({}{more})", values.iter().take(4).join(", "))
    });
    let verb = if columns.len() == 1 { "varies" } else { "vary" };
    SelectError::new(
        format!(
            "{} still {verb} among the rows behind one value",
            described.join(" and ")
        ),
        "pick one value in `where`, or list the column in `every`, `mean_over`, `max_over` or `min_over`",
    )
}
