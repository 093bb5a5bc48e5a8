//! Published values beside a table's own. They come from claims, which are judged after the table is cached,
//! so such a table is stored with its parts and finished with the page.

use serde::{Deserialize, Serialize};

use super::grid::Grid;
use crate::{Exhibit, csv_file::CsvFile};
use effortlab_table::{Value, select::Filter};
use effortlab_text::number;

/// The marks of significant cells, one for each claim.
pub const SIGNIFICANCE_MARKS: [char; 4] = ['*', '†', '‡', '§'];

/// A table that waits for its published values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// The claims' names, or their first words.
    pub claims: Vec<String>,
    /// The same for the claims that mark significant cells.
    #[serde(default)]
    pub significance: Vec<String>,
    pub(super) grid: Grid,
    pub(super) csv: CsvFile,
    /// In the order of the CSV file's rows.
    pub cells: Vec<DraftCell>,
}

/// What a claim's cell is matched by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DraftCell {
    /// Its row and column in the grid.
    pub position: (usize, usize),
    /// Its values in the table's rows and columns, and in those that `where` fixes.
    pub labels: Vec<(String, Value)>,
    pub mean: Option<f64>,
}

impl DraftCell {
    /// Whether `filter` could select this cell: no condition contradicts a label.
    pub fn agrees_with(&self, filter: &Filter) -> bool {
        filter.alternatives().iter().any(|alternative| {
            let mut labels = self.labels.iter();
            labels
                .all(|(column, value)| alternative.get(column).is_none_or(|one| one.admits(value)))
        })
    }
}

/// The value that a source gives for one cell.
pub struct Published {
    pub value: f64,
    /// The sign beside it, which the legend explains.
    pub mark: Option<char>,
    /// How the table's own value compares with it, for the CSV file.
    pub verdict: String,
}

impl Draft {
    /// Puts a mark after one of the cells.
    pub fn mark(&mut self, cell: usize, mark: char) {
        let (row, column) = self.cells[cell].position;
        let marks = &mut self.grid.rows[row].1[column].marks;
        if !marks.contains(mark) {
            marks.insert(0, mark);
        }
    }

    /// Adds a sentence to the notes.
    pub fn note(&mut self, text: String) {
        self.grid.notes.push(crate::math::literal(&text));
    }

    /// The table with each cell's published value beside it, and the `legend` among its notes.
    pub fn finish(mut self, published: &[Option<Published>], legend: Option<String>) -> Exhibit {
        // As many decimals as the source gives, since YAML drops a last zero.
        let values = published.iter().flatten().map(|one| one.value);
        let decimals = values.map(number::exact_decimals).max().unwrap_or(0);
        for (cell, published) in self.cells.iter().zip(published) {
            let entry = &mut self.grid.rows[cell.position.0].1[cell.position.1];
            entry.published = published
                .as_ref()
                .map(|one| (number::fixed(one.value, decimals), one.mark));
        }
        self.grid.notes.extend(legend);
        let column = |cell: fn(&Published) -> Value| {
            published
                .iter()
                .map(move |one| one.as_ref().map_or(Value::Null, cell))
        };
        if !self.significance.is_empty() {
            let marks = |cell: &DraftCell| {
                let marks = self.grid.rows[cell.position.0].1[cell.position.1]
                    .marks
                    .chars();
                Value::Text(
                    marks
                        .filter(|mark| SIGNIFICANCE_MARKS.contains(mark))
                        .collect(),
                )
            };
            self.csv
                .add_column("significant", self.cells.iter().map(marks));
        }
        if !self.claims.is_empty() {
            self.csv
                .add_column("published", column(|one| one.value.into()));
            self.csv
                .add_column("verdict", column(|one| one.verdict.as_str().into()));
        }
        self.grid.exhibit(self.csv.finish())
    }
}
