//! Tables: a selection laid out in rows and columns.

mod grid;

use std::collections::HashMap;
use std::ops::Range;

use self::grid::{Entry, Grid};
use super::csv_file::{CsvFile, estimate_cells, estimate_header};
use super::labels::{self, Style, push_new};
use super::{Exhibit, MAX_CELLS, number, suppress};
use crate::table::select::with_selection;
use crate::table::select::{Cell, Estimate, OneOrMany, SelectError, Selected, identity};
use crate::table::{Gathered, Value};

/// Notes beyond this many are left to the CSV file.
const FOOTNOTE_MARKS: &str = "abcdefghijkl";

with_selection! {
    /// A table with one number per row and column: the mean ± the population standard deviation over seeds and folds.
    pub struct TableSettings {
        /// The columns whose values label the table's rows. Those in `every` are put before them.
        #[serde(default)]
        pub rows: OneOrMany<String>,
        /// The columns whose values label the table's columns.
        #[serde(default)]
        pub columns: OneOrMany<String>,
        /// Decimal places, 0 to 15. Default: 3; none for counts, and more if all values are under 0.01.
        #[serde(default)]
        pub decimals: Option<usize>,
    }
}

impl TableSettings {
    /// The columns that identify a cell: those of the rows, then those of the columns.
    pub fn keys(&self) -> Vec<String> {
        let unplaced = self
            .every
            .iter()
            .filter(|name| !self.rows.contains(name) && !self.columns.contains(name));
        unplaced
            .chain(self.rows.iter())
            .chain(self.columns.iter())
            .cloned()
            .collect()
    }

    /// The errors that can be found without data.
    pub fn check(&self) -> Vec<SelectError> {
        let mut faults = self.selection().check(&self.keys());
        if self.decimals.is_some_and(|decimals| decimals > 15) {
            faults.push(SelectError::new(
                "`decimals` is over 15",
                "a number holds no more digits than that",
            ));
        }
        faults
    }

    /// The table in every format.
    pub fn build(
        &self,
        title: &str,
        gathered: &Gathered,
        style: Style,
    ) -> Result<Exhibit, SelectError> {
        let (selection, keys) = (self.selection(), self.keys());
        let selected = selection.select(gathered)?;
        let mut cells = suppress::estimates(&selected, &keys, style)?;
        let mut notes = style.selection_notes(&selection, &selected, &keys);
        if cells.is_empty() {
            return Ok(Exhibit::Missing { notes });
        }
        let sides = (&keys[..], keys.len() - self.columns.len());
        notes.extend(suppress::hide_labels(&mut cells, sides, &selected, style));
        let mut csv_file = CsvFile::new(keys.iter().cloned().chain(estimate_header("")));
        for cell in &cells {
            csv_file.push(
                cell.key
                    .iter()
                    .cloned()
                    .chain(estimate_cells(&cell.content)),
            );
        }

        let measure = style.measure(&selection, &selected);
        let estimates: Vec<&Estimate> = cells.iter().map(|cell| &cell.content).collect();
        notes.splice(0..0, legend(&selected, &estimates));
        if !self.columns.is_empty() && measure != crate::table::select::VALUE {
            notes.insert(0, format!("Values: {measure}."));
        }
        notes.extend(labels::undefined_notes(&estimates));
        let mut grid = self.arrange(&keys, &cells, &selected, style)?;
        if self.columns.is_empty() {
            grid.headings = vec![vec![measure]];
        }
        grid.notes = notes;
        Ok(Exhibit::Table {
            html: grid.html(),
            markdown: grid.markdown(),
            latex: grid.latex(title),
            csv: csv_file.finish(),
        })
    }

    fn arrange(
        &self,
        keys: &[String],
        cells: &[Cell],
        selected: &Selected,
        style: Style,
    ) -> Result<Grid, SelectError> {
        let split = keys.len() - self.columns.len();
        let (row_keys, column_keys) = keys.split_at(split);
        let labels = |side: Range<usize>| {
            let of_cells = cells.iter().map(|cell| &cell.key[side.clone()]);
            let mut labels = super::combinations(of_cells, &keys[side.clone()], selected);
            let others = Value::from(suppress::OTHERS);
            labels.sort_by_key(|label| style.suppress > 1 && label.contains(&others));
            labels
        };
        let (rows, columns) = (labels(0..split), labels(split..keys.len()));
        if rows.len() * columns.len() > MAX_CELLS {
            return Err(super::too_large(rows.len() * columns.len()));
        }
        let words = |names: &[String], values: &[Value]| -> Vec<String> {
            names
                .iter()
                .zip(values)
                .map(|(name, value)| style.level(name, value))
                .collect()
        };
        let heading = |values: &Vec<Value>| {
            let single =
                |index| style.levels(&column_keys[index..=index], &values[index..=index], true);
            (0..values.len()).map(single).collect()
        };
        let decimals = (self.decimals).unwrap_or_else(|| {
            number::decimals_for(cells.iter().filter_map(|cell| cell.content.mean))
        });
        let by_key: HashMap<_, _> = cells
            .iter()
            .map(|cell| (identity(&cell.key), &cell.content))
            .collect();
        let mut grid = Grid {
            row_headers: row_keys.iter().map(|name| style.column(name)).collect(),
            headings: columns.iter().map(heading).collect(),
            ..Grid::default()
        };
        for row in &rows {
            let entries = columns.iter().map(|column| {
                match by_key.get(&identity(row.iter().chain(column))) {
                    Some(estimate) => entry(estimate, decimals, &mut grid.footnotes),
                    None => Entry {
                        word: "–".to_owned(),
                        ..Entry::default()
                    },
                }
            });
            grid.rows.push((words(row_keys, row), entries.collect()));
        }
        Ok(grid)
    }
}

/// Sentences on what the ± and the brackets mean.
fn legend(selected: &Selected, estimates: &[&Estimate]) -> Vec<String> {
    let repeats = labels::repeats(selected, estimates);
    let mut sentences: Vec<String> = (repeats.iter())
        .map(|repeats| format!("Mean ± population standard deviation over {repeats}."))
        .collect();
    if estimates.iter().any(|estimate| estimate.interval.is_some()) {
        let averaged = if repeats.is_some() {
            ", its bounds averaged likewise"
        } else {
            ""
        };
        sentences.push(format!(
            "In brackets: {}{averaged}.",
            labels::interval(&[selected])
        ));
    }
    sentences
}

fn entry(estimate: &Estimate, decimals: usize, footnotes: &mut Vec<(char, String)>) -> Entry {
    let fixed = |value| number::fixed(value, decimals);
    let (undefined, values) = (estimate.undefined, estimate.values);
    let word = match estimate.mean {
        None if estimate.is_suppressed() => "suppressed".to_owned(),
        None if values > 1 => format!("undefined ({undefined} of {values})"),
        None => "undefined".to_owned(),
        Some(_) if undefined > 0 => format!("({undefined} of {values} undefined)"),
        Some(_) => String::new(),
    };
    let mut marks = Vec::new();
    for note in labels::note_sentences(estimate, values == 1) {
        let known = footnotes.iter().find(|(_, text)| *text == note).cloned();
        let fresh = FOOTNOTE_MARKS
            .chars()
            .nth(footnotes.len())
            .map(|mark| (mark, note.clone()));
        let footnote = known
            .or(fresh)
            .unwrap_or(('+', "See the CSV file.".to_owned()));
        push_new(&mut marks, footnote.0.to_string());
        push_new(footnotes, footnote);
    }
    Entry {
        mean: estimate.mean.map(fixed),
        std_dev: estimate.std_dev.map(fixed),
        interval: estimate
            .interval
            .map(|(low, high)| format!("[{}, {}]", fixed(low), fixed(high))),
        word,
        marks: marks.join(","),
    }
}
