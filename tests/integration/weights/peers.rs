//! Weighted results against Fairlearn, PySAL, scikit-learn and CVXPY, from `tests/fixtures/weights/generate.py`.

use std::fs::read_to_string;

use crate::metrics::{Rows, project};
use crate::project::repository;

const STAGES: &str = "
  applicants:
    kind: prepare
    data: table
    matrix: &by {by: {weight: {weight: weight}, count: {count: count}}}
    <<: $by
    label: {column: repaid, favourable: 1}
    groups: &groups {origin: {protected: c}}
    features: &features {x: , z: , town: {categorical: true}}
    keep: [score, area]
  earners: {kind: prepare, data: table, matrix: *by, <<: $by, label: income, groups: *groups, features: *features}
  scored: {kind: train, data: applicants, model: {type: scores, column: score, accept: {at_least: 0.5}}}
  measures:
    kind: evaluate
    model: scored
    data: applicants
    measures: [base_rate, demographic_parity, error_rate, equal_opportunity, false_positive_rate, equalized_odds, mean_prediction, mae, mse]
  indices: {kind: segregate, data: applicants, area: area, indices: [atkinson, dissimilarity, isolation, gini, theil]}
  linear:
    kind: train
    data: earners
    scale: standard
    model: $family
    matrix:
      family:
        linear: {type: linear}
        ridge: {type: ridge, alpha: 30}
        lasso: {type: lasso, alpha: 0.1}
        elastic-net: {type: elastic-net, alpha: 0.1, l1_ratio: 0.3}
        welfare: {type: welfare, alpha: 0.5, tau: 1.8, benefit: residual}
  logistic: {kind: train, data: applicants, scale: standard, model: {type: logistic, l2: 5}, optimizer: {rate: 0.05, epochs: 500, batch: 10000}}
  tree: {kind: train, data: earners, model: {type: tree, max_depth: 3, min_leaf: 12}}
  leaves: {kind: evaluate, model: tree, data: earners, measures: [mae]}
  search: {kind: train, data: earners, scale: standard, model: {type: ridge}, search: {over: {model.alpha: [1, 100]}, shuffle: false}}";

fn fixture(name: &str) -> String {
    read_to_string(repository(&format!("tests/fixtures/weights/{name}.csv"))).unwrap()
}

/// An output, with `column` as its `value`.
fn found(output: &str, column: &str) -> Rows {
    let mut rows = Rows::of(&project(&fixture("survey"), STAGES), output);
    for row in &mut rows.0 {
        row.insert("value".into(), row[column].clone());
        row.entry("family".into()).or_insert("logistic".into());
    }
    rows
}

fn expected(name: &str) -> Rows {
    Rows::parse(&fixture(name))
}

#[test]
fn weighted_measures_agree_with_fairlearn() {
    found("measures", "value").assert_holds(&expected("measures").0, 1e-12);
}

#[test]
fn weighted_indices_agree_with_pysal() {
    found("indices", "value").assert_holds(&expected("indices").0, 1e-12);
}

#[test]
fn weighted_coefficients_agree_with_scikit_learn_and_cvxpy() {
    let mut fits = found("linear.weights", "weight");
    fits.0.extend(found("logistic.weights", "weight").0);
    for row in expected("fits").0 {
        // These two are iterative on both sides.
        let is_iterative = ["logistic", "welfare"].contains(&row["family"].as_str());
        fits.assert_holds(&[row], if is_iterative { 1e-5 } else { 1e-9 });
    }
}

#[test]
fn weighted_trees_and_grid_searches_agree_with_scikit_learn() {
    found("leaves.people", "prediction").assert_holds(&expected("leaves").0, 1e-12);
    found("search.search", "value").assert_holds(&expected("search").0, 1e-12);
}
