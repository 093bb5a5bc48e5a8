//! Columns and cases as they read inside a sentence.

use itertools::Itertools;

use super::{Case, estimates::Estimates};
use effortlab_table::select::display_value;

/// Words for the columns of one selection.
#[derive(Clone, Copy)]
pub(super) struct Phrases {
    /// What the column `at` holds, which depends on the measure.
    at: &'static str,
}

impl Phrases {
    pub fn of(values: &Estimates) -> Self {
        let rows = values.cells.iter().filter_map(|cell| cell.rows.first());
        let words = rows.map(
            |&row| match values.value(row, "metric").to_string().as_str() {
                "threshold_reward" | "reachable" => "the reward",
                "bounded_effort" | "equal_improvability" | "bounded_improvability" => "the budget",
                _ => "the level",
            },
        );
        let at = words.dedup().exactly_one().unwrap_or("the level");
        Self { at }
    }

    /// "the model", "the budget".
    pub fn column(self, column: &str) -> String {
        match column {
            "at" => self.at.to_owned(),
            _ => format!("the {column}"),
        }
    }

    /// "the model is tree and the budget is 0.5".
    pub fn case(self, case: &Case) -> String {
        let mut clauses = (case.iter())
            .map(|(column, value)| format!("{} is {}", self.column(column), display_value(value)));
        clauses.join(" and ")
    }
}
