//! The numbers that a report shows, as data. The report's artifact holds them beside its tables and figures.

use serde::{Deserialize, Serialize};

use crate::{Column, Digest, Table, Value};

/// The column of a report's artifact that holds each section's [`Shown`], as JSON.
pub const COLUMN: &str = "shown";

/// The numbers of one table or figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The title of its section.
    pub title: String,
    /// The columns that identify a mean.
    pub keys: Vec<String>,
    pub means: Vec<Mean>,
    /// A histogram or a density has no means, and is known by this digest of its data.
    pub distribution: Option<Digest>,
    /// Whether a task that it reads had no result.
    pub is_incomplete: bool,
}

/// One number of a table or figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    /// Its values in the [`Shown::keys`].
    pub key: Vec<Value>,
    /// `x` or `y`, if a point has a mean on each axis.
    pub axis: Option<char>,
    /// `None` if it is undefined or suppressed.
    pub value: Option<f64>,
}

impl Shown {
    /// The [`COLUMN`] for a report's sections, of which some have only text.
    pub fn column<'a>(sections: impl Iterator<Item = &'a Option<Self>>) -> Column {
        Column::texts(sections.map(|shown| serde_json::to_string(shown.as_ref()?).ok()))
    }

    /// The numbers of each table and figure in a report's artifact, if it has them.
    pub fn of_report(artifact: &Table) -> Option<Vec<Self>> {
        let column = artifact.get(COLUMN)?;
        let sections = (0..artifact.rows()).filter_map(|row| column.text(row));
        sections
            .map(|json| serde_json::from_str(json).ok())
            .collect()
    }
}
