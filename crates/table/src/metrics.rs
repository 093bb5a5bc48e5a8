//! The one long shape that all metrics have. Gathering puts a task's axes in front of these columns.

use super::{Column, Table};

/// The columns of a metrics table, in order. No axis may take one of these names.
pub const COLUMNS: [&str; 11] = [
    "metric",
    "at",
    "round",
    "attribute",
    "statistic",
    "group",
    "value",
    "n",
    "low",
    "high",
    "note",
];

/// One row. What does not apply is `None`; so is an undefined `value`, whose `note` says why.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    pub metric: String,
    /// The measure's budget or reward.
    pub at: Option<f64>,
    pub round: Option<i64>,
    pub attribute: Option<String>,
    pub statistic: String,
    pub group: Option<String>,
    pub value: Option<f64>,
    pub n: Option<i64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub note: Option<String>,
}

/// The rows as a table.
pub fn table(rows: &[Metric]) -> Table {
    let columns = [
        Column::texts(rows.iter().map(|r| Some(&r.metric))),
        Column::floats(rows.iter().map(|r| r.at)),
        Column::ints(rows.iter().map(|r| r.round)),
        Column::texts(rows.iter().map(|r| r.attribute.as_ref())),
        Column::texts(rows.iter().map(|r| Some(&r.statistic))),
        Column::texts(rows.iter().map(|r| r.group.as_ref())),
        Column::floats(rows.iter().map(|r| r.value)),
        Column::ints(rows.iter().map(|r| r.n)),
        Column::floats(rows.iter().map(|r| r.low)),
        Column::floats(rows.iter().map(|r| r.high)),
        Column::texts(rows.iter().map(|r| r.note.as_ref())),
    ];
    let columns = COLUMNS.map(String::from).into_iter().zip(columns).collect();
    Table {
        columns,
        ..Table::default()
    }
}

/// The metadata that gives the level of the intervals in `low` and `high`, such as 0.95.
pub const LEVEL: &str = "confidence";

/// The rows as a table that says at which level their intervals are, if they have any.
pub fn table_at(rows: &[Metric], level: Option<f64>) -> Table {
    match level {
        Some(level) => table(rows).with_metadata(LEVEL, level.to_string()),
        None => table(rows),
    }
}
