//! Tables that describe the same people give the same study: every model, measure, simulation and index.

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::metrics::{Rows, project};
use crate::project::Project;

const SEEDS: [u64; 2] = [1, 2];

const STUDY: &str = "
  earners:
    kind: prepare
    data: table
    <<: &shared
      WEIGHTING
      groups: {sex: {protected: F, reference: M}}
      features:
        years: {missing: median, step: 1, improvable: true}
        savings: {missing: mean, effort: up, improvable: up}
        town: {categorical: true, missing: mode, cost: 0.2}
      keep: [area]
    label: income
  applicants: {kind: prepare, data: table, <<: *shared, label: {column: repaid, favourable: 1}}
  regressor:
    kind: train
    data: earners
    scale: standard
    model: $family
    optimizer: &quick {rate: 0.05, epochs: 3, batch: 16}
    matrix:
      family:
        linear: {type: linear}
        ridge: {type: ridge, alpha: 20}
        elastic-net: {type: elastic-net, alpha: 0.1}
        welfare: {type: welfare, alpha: 0.5, tau: 4}
        tree: {type: tree, max_depth: 3, min_leaf: 6}
        mlp: {type: mlp, hidden: [3], l2: 1}
  classifier:
    kind: train
    data: applicants
    scale: standard
    model: $network
    fairness: {penalty: $penalty, lambda: 0.3, budget: 1, bandwidth: 0.1}
    optimizer: *quick
    matrix:
      network: {logistic: {type: logistic, l2: 1}, mlp: {type: mlp, hidden: [3]}}
      penalty: [covariance, kde, loss, bounded, demographic_parity, equalized_odds]
  efforts:
    kind: evaluate
    model: regressor
    data: earners
    intervals: {resamples: 100}
    measures: [mean_label, mae, positive_residual, effort_reward, {bounded_effort: {at: [0.1]}}, {threshold_reward: {at: [1]}}]
  decisions:
    kind: evaluate
    model: classifier
    data: applicants
    intervals: {resamples: 100}
    min_group: 4
    suppress: 3
    measures: [base_rate, mse, error_rate, demographic_parity, equalized_odds, {equal_improvability: {at: [1]}}]
  ridge: {kind: train, data: earners, model: {type: ridge}}
  logistic: {kind: train, data: applicants, model: {type: logistic}, scale: standard, optimizer: *quick}
  imitation: {kind: simulate, dynamics: imitation, model: ridge, data: earners, criterion: {budget: 0.1}, rounds: 2, retrain: true}
  improvement: {kind: simulate, dynamics: improvement, model: logistic, data: applicants, budget: 1, rounds: 2}
  improved: {kind: evaluate, model: improvement, data: improvement, measures: [mean_prediction, equal_recourse]}
  reweighed: {kind: train, data: applicants, model: {type: tree, max_depth: 2}, fairness: {reweigh: true}}
  lender: {kind: decide, model: logistic, data: applicants, matrix: {rule: [demographic_parity, equalized_odds]}, rule: $rule}
  lent: {kind: evaluate, model: lender, data: applicants, measures: [error_rate, precision, {equal_improvability: {at: [1]}}, {profit: {loss: 2}}]}
  loans: {kind: simulate, dynamics: outcome, model: logistic, data: applicants, column: savings, success: 1, failure: -2}
  evened: {kind: evaluate, model: reweighed, data: applicants, measures: [mean_prediction]}
  apart:
    kind: segregate
    data: imitation
    indices: [atkinson, atkinson_printed, dissimilarity, isolation, gini, theil, centralization, clustering]
  tracts: {kind: segregate, data: earners, area: area, indices: [dissimilarity, theil]}";

const OUTPUTS: [&str; 11] = [
    "lent",
    "loans.metrics",
    "evened",
    "efforts",
    "decisions",
    "classifier.history",
    "imitation.metrics",
    "improvement.metrics",
    "improved",
    "apart",
    "tracts",
];

/// Made-up rows, each with a whole number from 1 to 5 and an arbitrary positive one.
fn people(seed: u64) -> Vec<(String, u32, f64)> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut uniform = || f64::from(random.next_u32()) / 2f64.powi(32);
    let row = |row: usize| {
        let (years, savings) = ((8.0 * uniform()).floor(), 3.0 * uniform());
        let income = 10.0 + years + savings + 2.0 * uniform();
        let mut cells = [
            years.to_string(),
            savings.to_string(),
            ["p", "q", "r"][(3.0 * uniform()) as usize].to_owned(),
            ["F", "M"][(2.0 * uniform()) as usize].to_owned(),
            (4.0 * uniform()).floor().to_string(),
            income.to_string(),
            u8::from(income + 6.0 * uniform() > 19.0).to_string(),
        ];
        if row % 12 < 3 {
            cells[row % 12].clear();
        }
        (
            cells.join(","),
            1 + (5.0 * uniform()) as u32,
            0.1 + uniform(),
        )
    };
    (0..36).map(row).collect()
}

fn study(weighting: &str, rows: impl IntoIterator<Item = (String, f64)>) -> Project {
    let lines = rows.into_iter().map(|(row, w)| format!("{row},{w:e}\n"));
    let data = format!(
        "years,savings,town,sex,area,income,repaid,w\n{}",
        String::from_iter(lines)
    );
    project(&data, &STUDY.replace("WEIGHTING", weighting))
}

fn counted(weighting: &str, seed: u64, scale: f64) -> Project {
    let rows = people(seed).into_iter();
    study(
        weighting,
        rows.map(|(row, count, _)| (row, scale * f64::from(count))),
    )
}

fn repeated(seed: u64) -> Project {
    let rows = people(seed).into_iter();
    study(
        "",
        rows.flat_map(|(row, count, _)| vec![(row, 1.0); count as usize]),
    )
}

#[track_caller]
fn assert_same(projects: [&Project; 2], columns: impl Fn(&str) -> bool) {
    for output in OUTPUTS {
        super::assert_same_rows(
            output,
            projects.map(|project| Rows::of(project, output)),
            &columns,
        );
    }
}

#[test]
fn counts_equal_repeated_rows() {
    for seed in SEEDS {
        assert_same([&counted("count: w", seed, 1.0), &repeated(seed)], |_| true);
    }
}

#[test]
fn whole_weights_equal_repeated_rows_where_no_sample_size_enters() {
    for seed in SEEDS {
        let projects = [counted("weight: w", seed, 0.37), repeated(seed)];
        for project in &projects {
            project.edit(
                "pipeline.yaml",
                "{type: ridge}",
                "{type: lasso, alpha: 0.01}",
            );
            project.edit("pipeline.yaml", "batch: 16", "batch: 1000");
            for setting in [
                ", l2: 1",
                ", min_leaf: 6",
                "min_group: 4",
                "suppress: 3",
                "positive_residual, ",
            ] {
                project.edit("pipeline.yaml", setting, "");
            }
            project.edit("pipeline.yaml", "alpha: 20", "alpha: 0");
        }
        assert_same(projects.each_ref(), |column| column == "value");
    }
}

#[test]
fn scaling_all_weights_changes_nothing() {
    for (seed, scale) in SEEDS.into_iter().zip([1e-200, 7e12]) {
        let [plain, scaled] = [1.0, scale].map(|scale| {
            let rows = people(seed).into_iter();
            study(
                "weight: w",
                rows.map(|(row, _, weight)| (row, scale * weight)),
            )
        });
        assert_same([&plain, &scaled], |_| true);
    }
}

#[test]
fn equal_weights_equal_no_weights() {
    let [weighted, plain] = ["weight: w", ""]
        .map(|weighting| study(weighting, people(1).into_iter().map(|(row, ..)| (row, 0.3))));
    assert_same([&weighted, &plain], |_| true);
}

#[test]
fn a_row_of_weight_zero_equals_a_dropped_row() {
    for (seed, weighting) in SEEDS.into_iter().zip(["weight: w", "count: w"]) {
        // It would be everybody's role model, and bring a new level and a new group.
        let outlier = ("99,99,new,X,9,999,1".to_owned(), 0.0);
        let rows = people(seed).into_iter();
        let rows = rows.flat_map(|(row, count, _)| [outlier.clone(), (row, f64::from(count))]);
        let [with, without] = [study(weighting, rows), counted(weighting, seed, 1.0)];
        assert_same([&with, &without], |_| true);
    }
}
