//! Fair thresholds, and what loans do to people.

mod command;
mod decide;
mod outcome;
mod papers;

use crate::metrics::{Row, project};
use crate::project::Project;

/// `data` has `group`, `score` and `label`. They become the stages `people` and `scores`, and `stages` follow.
fn scored(data: &str, stages: &str) -> Project {
    let start = "
  people: {kind: prepare, data: table, label: {column: label, favourable: 1}, groups: {group: }, keep: [score]}
  scores: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: 0.5}}}";
    project(data, &format!("{start}{stages}"))
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}
