//! A small study on German credit, for the tests of the engine and the store.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::project::Project;

pub const PIPELINE: &str = "\
version: 1
params: {lambda: 0.9, share: true}
stages:
  credit:
    kind: load
    path: german.data
    share: $share
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]
  people:
    kind: prepare
    data: credit
    label: {column: status, favourable: 1}
    groups: {age: {cut: [30], names: [young, older], protected: young}}
    features:
      account: &improvable {levels: sorted, improvable: true}
      savings: *improvable
      duration:
  parts: {kind: split, data: people, matrix: {seed: [1, 2]}, train: 0.7, seed: $seed}
  fit:
    kind: train
    data: parts.train
    matrix:
      method:
        plain: {penalty: none, lambda: 0}
        fair: {penalty: covariance, lambda: $lambda}
    model: {type: logistic}
    scale: {standard: [duration]}
    fairness: {penalty: $method.penalty, lambda: $method.lambda, budget: 1}
    optimizer: {rate: 0.05, epochs: 10, batch: 256, weight_decay: 1e-3}
    seed: $seed
  audit: {kind: evaluate, model: fit, data: parts.test, measures: [error_rate, demographic_parity]}
  summary:
    kind: report
    title: A study
    sections: [{title: Error, table: {from: audit, rows: [method], where: {metric: error_rate, statistic: overall}}}]
";

pub const TASKS: usize = 13;

pub fn project() -> Project {
    Project::new(PIPELINE).with_german()
}

/// What a run arrives at: each task's digests, and the page, which is made from the stored tables.
#[derive(Debug, PartialEq)]
pub struct Results {
    pub digests: BTreeMap<String, Json>,
    page: String,
}

impl Results {
    #[track_caller]
    pub fn of(project: &Project, arguments: &[&str]) -> Self {
        Self {
            digests: project.run(arguments).digests(),
            page: project.read("results/pipeline/report.html"),
        }
    }

    /// Those of an undisturbed run in a project of its own.
    pub fn clean() -> &'static Self {
        static CLEAN: std::sync::OnceLock<Results> = std::sync::OnceLock::new();
        CLEAN.get_or_init(|| Self::of(&project(), &[]))
    }
}

/// A pipeline of `seeds` splits, fits and audits of made-up people, and one report on them all.
pub fn sweep(seeds: usize) -> Project {
    let project = crate::language::project(
        "  fit: {kind: train, data: parts.train, model: {type: linear}}
  audit: {kind: evaluate, model: fit, data: parts.test, measures: [mae]}
  summary: {kind: report, title: A sweep, sections: [{title: Error, table: {from: audit, rows: [group], where: {statistic: group}}}]}
",
    );
    let range = format!("{{from: 1, to: {seeds}, step: 1}}");
    project.edit("pipeline.yaml", "[1, 2]", &range);
    project
}
