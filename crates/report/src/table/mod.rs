//! Tables: a selection laid out in rows and columns.

mod bold;
mod grid;
mod published;
mod sizes;

use std::collections::HashMap;
use std::ops::Range;

pub use published::{Draft, DraftCell, Published, SIGNIFICANCE_MARKS};

use self::bold::Bold;
use self::grid::{Entry, Grid};
use super::csv_file::CsvFile;
use super::labels::{self, Style, push_new};
use super::statistic::{Statistic, Uncertainty};
use super::{Caption, Exhibit, MAX_CELLS, suppress};
use effortlab_table::select::{Cell, Estimate, Filter, OneOrMany, SelectError, Selected, identity};
use effortlab_table::select::{default_column, with_selection};
use effortlab_table::shown::{Mean, Shown};
use effortlab_table::{Gathered, Value};
use effortlab_text::number;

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
        /// Whether each row ends with `n`: the most people that any of its values counts. Needs `columns`.
        #[serde(default)]
        pub sizes: bool,
        /// Decimal places, 0 to 15. Default: 3; none for counts, and more if all values are under 0.01.
        #[serde(default)]
        pub decimals: Option<usize>,
        /// What stands beside a mean over seeds or folds: `sd`, `se` or `ci`. Default: `sd`, and the metric's own interval.
        #[serde(default)]
        pub uncertainty: Option<Uncertainty>,
        /// The confidence level of `uncertainty: ci`. Default: 0.95.
        #[serde(default)]
        pub level: Option<f64>,
        /// Shows differences from the rows that have these values, such as `{method: erm}`, paired by seed and fold.
        #[serde(default)]
        pub baseline: Option<Filter>,
        /// Claims, by their names or first words, whose `near` values are shown beside the cells that they test.
        #[serde(default)]
        pub published: OneOrMany<String>,
        /// Up to four claims with a `test`, by their names or first words. Each marks the cells that it finds significant.
        #[serde(default)]
        pub significance: OneOrMany<String>,
        /// Rules for the values to set in bold.
        #[serde(default)]
        pub bold: OneOrMany<Bold>,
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

    /// What it shows of the repeats.
    pub fn statistic(&self) -> Statistic<'_> {
        Statistic {
            uncertainty: self.uncertainty,
            level: self.level,
            baseline: self.baseline.as_ref(),
        }
    }

    /// The errors that can be found without data.
    pub fn check(&self) -> Vec<SelectError> {
        let keys = self.keys();
        let mut faults = [self.selection().check(&keys), self.statistic().check()].concat();
        faults.extend(crate::check_decimals(self.decimals));
        faults.extend(self.bold.iter().flat_map(|rule| rule.check(&keys)));
        if self.baseline.is_some() && !self.published.is_empty() {
            faults.push(SelectError::new(
                "`published` values cannot stand beside differences from a `baseline`",
                "show them in a table of their own",
            ));
        }
        if self.significance.len() > SIGNIFICANCE_MARKS.len() {
            faults.push(SelectError::new(
                "`significance` has marks for four claims",
                "name several at once by their first words",
            ));
        }
        if self.sizes && self.columns.is_empty() {
            faults.push(SelectError::new(
                "`sizes` needs `columns`",
                "add `columns: metric`",
            ));
        }
        faults
    }

    /// The table in every format, and its numbers.
    pub fn build(
        &self,
        caption: &Caption,
        gathered: &Gathered,
        style: Style,
    ) -> Result<(Exhibit, Shown), SelectError> {
        let (selection, keys, statistic) = (self.selection(), self.keys(), self.statistic());
        let selected = selection.select(gathered)?;
        let mut notes = style.selection_notes(&selection, &selected, &keys);
        let mut cells =
            statistic.cells((&selection, &selected), gathered, &keys, style, &mut notes)?;
        if cells.is_empty() {
            return Ok((Exhibit::Missing { notes }, Shown::default()));
        }
        let sides = (&keys[..], keys.len() - self.columns.len());
        notes.extend(suppress::hide_labels(&mut cells, sides, &selected, style));
        let mut csv = CsvFile::new(keys.iter().cloned().chain(statistic.csv_header("")));
        for Cell { key, content } in &cells {
            csv.push(key.iter().cloned().chain(statistic.csv_cells(content)));
        }

        let measure = style.measure(&selection, &selected);
        let estimates: Vec<&Estimate> = cells.iter().map(|cell| &cell.content).collect();
        notes.splice(0..0, legend(&selected, &estimates, statistic, style));
        if !self.columns.is_empty() && measure != effortlab_table::select::VALUE {
            notes.insert(0, format!("Values: {measure}."));
        }
        notes.extend(labels::undefined_notes(&estimates));
        let decimals = (self.decimals).unwrap_or_else(|| {
            number::decimals_for(cells.iter().filter_map(|cell| cell.content.mean))
        });
        let (mut grid, positions) = self.arrange(&keys, &cells, &selected, decimals, style)?;
        if self.columns.is_empty() {
            grid.headings = vec![vec![statistic.title(measure, style)]];
        }
        for rule in self.bold.iter() {
            let (best, note) = rule.apply(&cells, &keys, decimals, style);
            for (row, column) in best.into_iter().map(|index| positions[index]) {
                grid.rows[row].1[column].is_best = true;
            }
            notes.extend(note);
        }
        (grid.notes, grid.caption) = (notes, caption.clone());
        let mean = |cell: &Cell| Mean {
            key: cell.key.clone(),
            axis: None,
            value: cell.content.mean,
        };
        let shown = Shown {
            keys: keys.clone(),
            means: cells.iter().map(mean).collect(),
            ..Shown::default()
        };
        let mut exhibit = grid.exhibit(csv.clone().finish());
        if self.published.is_empty() && self.significance.is_empty() {
            return Ok((exhibit, shown));
        }

        let unplaced = self
            .filter
            .mentions()
            .filter(|(column, _)| !keys.contains(column));
        let fixed = unplaced.filter_map(|(column, _)| Some((selected.constant(&column)?, column)));
        let fixed = Vec::from_iter(fixed.map(|(value, column)| (column, value)));
        let draft_cell = |(cell, position): (Cell, _)| DraftCell {
            position,
            labels: keys
                .iter()
                .cloned()
                .zip(cell.key)
                .chain(fixed.clone())
                .collect(),
            mean: cell.content.mean,
        };
        if let Exhibit::Table { draft, .. } = &mut exhibit {
            *draft = Some(Box::new(Draft {
                claims: self.published.to_vec(),
                significance: self.significance.to_vec(),
                grid,
                csv,
                cells: cells.into_iter().zip(positions).map(draft_cell).collect(),
            }));
        }
        Ok((exhibit, shown))
    }

    /// The grid, and each cell's row and column in it.
    fn arrange(
        &self,
        keys: &[String],
        cells: &[Cell],
        selected: &Selected,
        decimals: usize,
        style: Style,
    ) -> Result<(Grid, Vec<(usize, usize)>), SelectError> {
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
        let by_key: HashMap<_, usize> = cells
            .iter()
            .map(|cell| identity(&cell.key))
            .zip(0..)
            .collect();
        let mut positions = vec![(0, 0); cells.len()];
        let mut grid = Grid {
            row_headers: row_keys.iter().map(|name| style.column(name)).collect(),
            headings: columns.iter().map(heading).collect(),
            ..Grid::default()
        };
        for (down, row) in rows.iter().enumerate() {
            let entries = columns.iter().enumerate().map(|(across, column)| {
                match by_key.get(&identity(row.iter().chain(column))) {
                    Some(&index) => {
                        positions[index] = (down, across);
                        entry(
                            &cells[index].content,
                            self.statistic(),
                            decimals,
                            &mut grid.footnotes,
                        )
                    }
                    None => Entry {
                        word: "–".to_owned(),
                        ..Entry::default()
                    },
                }
            });
            grid.rows.push((words(row_keys, row), entries.collect()));
        }
        if self.sizes {
            sizes::add(&mut grid, &rows, cells, style);
        }
        Ok((grid, positions))
    }
}

/// Sentences on what the ± and the brackets mean.
fn legend(
    selected: &Selected,
    estimates: &[&Estimate],
    statistic: Statistic,
    style: Style,
) -> Vec<String> {
    if statistic.is_of_mean() {
        let sentence = |repeats| match statistic.uncertainty {
            Some(Uncertainty::Se) => format!("Mean ± standard error over {repeats}."),
            _ => format!(
                "Mean over {repeats}. In brackets: its {}.",
                statistic.interval_name()
            ),
        };
        return Vec::from_iter(statistic.repeats(estimates, style).map(sentence));
    }
    let repeats = labels::repeats(selected, estimates);
    let mut sentences: Vec<String> = (repeats.iter())
        .map(|repeats| format!("Mean ± population standard deviation over {repeats}."))
        .collect();
    if estimates
        .iter()
        .any(|estimate| statistic.interval(estimate).is_some())
    {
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

fn entry(
    estimate: &Estimate,
    statistic: Statistic,
    decimals: usize,
    footnotes: &mut Vec<(char, String)>,
) -> Entry {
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
        std_dev: statistic.plus_minus(estimate).map(fixed),
        interval: statistic
            .interval(estimate)
            .map(|(low, high)| format!("[{}, {}]", fixed(low), fixed(high))),
        word,
        marks: marks.join(","),
        ..Entry::default()
    }
}
