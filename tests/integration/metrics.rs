//! A stage's output as rows of text, for the tests of measures and dynamics.

use std::collections::BTreeMap;

use crate::project::Project;

pub type Row = BTreeMap<String, String>;

pub struct Rows(pub Vec<Row>);

impl Rows {
    pub fn parse(text: &str) -> Self {
        let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
        Self(rows.collect::<Result<_, _>>().unwrap())
    }

    /// An output of the project's `pipeline.yaml`.
    pub fn of(project: &Project, output: &str) -> Self {
        Self::of_file(project, "pipeline.yaml", output)
    }

    pub fn of_file(project: &Project, file: &str, output: &str) -> Self {
        Self::parse(
            &project
                .effortlab(&["show", file, output, "--format", "csv"])
                .exits(0)
                .stdout,
        )
    }

    /// The one row that meets conditions such as `metric=mae group=F`.
    #[track_caller]
    pub fn row(&self, conditions: &str) -> &Row {
        let meets = |row: &&Row| {
            let mut pairs = conditions
                .split_whitespace()
                .map(|pair| pair.split_once('=').unwrap());
            pairs.all(|(column, value)| row[column] == value)
        };
        let found: Vec<&Row> = self.0.iter().filter(meets).collect();
        assert_eq!(found.len(), 1, "rows with {conditions}: {found:?}");
        found[0]
    }

    #[track_caller]
    pub fn value(&self, conditions: &str) -> f64 {
        let row = self.row(conditions);
        row["value"]
            .parse()
            .unwrap_or_else(|_| panic!("no value in {row:?}"))
    }

    #[track_caller]
    pub fn assert_near(&self, conditions: &str, expected: f64, within: f64) {
        let found = self.value(conditions);
        assert!(
            (found - expected).abs() <= within,
            "{conditions}: {found}, not {expected}"
        );
    }

    /// Each row of `expected` picks one of ours by all its other columns, and has its value.
    #[track_caller]
    pub fn assert_holds(&self, expected: &[Row], within: f64) {
        assert!(!expected.is_empty());
        for row in expected {
            let keys = row
                .iter()
                .filter(|(column, _)| !["value", "stage"].contains(&column.as_str()));
            let conditions: Vec<String> = keys
                .map(|(column, value)| format!("{column}={value}"))
                .collect();
            self.assert_near(&conditions.join(" "), row["value"].parse().unwrap(), within);
        }
    }

    /// One column's cells, joined by spaces, with `-` for an empty one.
    pub fn column(&self, name: &str) -> String {
        let cells = self.0.iter().map(|row| {
            if row[name].is_empty() {
                "-"
            } else {
                &row[name]
            }
        });
        cells.collect::<Vec<_>>().join(" ")
    }
}

/// A project whose pipeline loads `data` as the stage `table`, and goes on with `stages`.
pub fn project(data: &str, stages: &str) -> Project {
    Project::new(&format!(
        "version: 1\nstages:\n  table: {{kind: load, path: data.csv}}{stages}"
    ))
    .with("data.csv", data)
}
