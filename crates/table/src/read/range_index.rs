//! pandas' index of evenly spaced whole numbers, which a Parquet or Arrow file holds only in its metadata.

use arrow_schema::Schema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::Column;

/// An index that has a name, and so is one of the frame's columns to its author.
#[derive(Deserialize)]
pub struct RangeIndex {
    pub name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    pub fn of(schema: &Schema) -> Option<Self> {
        let pandas: Json = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let index = Self::deserialize(&pandas["index_columns"][0]).ok()?;
        schema.index_of(&index.name).is_err().then_some(index)
    }

    /// Its values, unless the file has another number of rows, as after a filter that kept the metadata.
    pub fn column(&self, rows: usize) -> Option<Column> {
        let at = |row: i64| self.start.checked_add(self.step.checked_mul(row)?);
        let is_inside = |value: i64| {
            if self.step > 0 {
                value < self.stop
            } else {
                value > self.stop
            }
        };
        let rows = i64::try_from(rows).ok()?;
        let fits = !is_inside(at(rows)?) && (rows == 0 || is_inside(at(rows - 1)?));
        fits.then(|| Column::ints((0..rows).map(at)))
    }
}
