//! The CSV file behind a table or figure: a row per number, at full precision, under the data's own names.

use super::escape;
use effortlab_table::Value;

/// A builder of a CSV file.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct CsvFile {
    rows: Vec<Vec<String>>,
}

impl CsvFile {
    /// A file with these column names.
    pub fn new(header: impl IntoIterator<Item = String>) -> Self {
        let mut file = Self { rows: Vec::new() };
        file.push(header.into_iter().map(Value::Text));
        file
    }

    /// Adds a row.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Value>) {
        let escaped = |cell: Value| escape::spreadsheet(&cell.to_string());
        self.rows.push(cells.into_iter().map(escaped).collect());
    }

    /// Adds a column on the right, with a cell for each row.
    pub fn add_column(&mut self, name: &str, cells: impl IntoIterator<Item = Value>) {
        let cells = std::iter::once(name.into()).chain(cells);
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            row.push(escape::spreadsheet(&cell.to_string()));
        }
    }

    /// The file's text.
    pub fn finish(self) -> String {
        let mut writer = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(Vec::new());
        for row in &self.rows {
            // Writing to memory cannot fail.
            let _ = writer.write_record(row);
        }
        let text = String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned();
        // Without a byte order mark, Excel reads UTF-8 as the system's legacy encoding.
        if text.is_ascii() {
            text
        } else {
            format!("\u{feff}{text}")
        }
    }
}
