//! What a fit gives with default settings, and what it may not learn from.

use crate::metrics::project;
use crate::project::{Outcome, Project, python, repository};

const PEOPLE: &str = "\n  people: {kind: prepare, data: table, label: {column: y, favourable: 1}, groups: {g: }, features: {x: {improvable: up}}}";

fn column(project: &Project, target: &str, name: &str) -> Vec<f64> {
    project
        .show(target)
        .iter()
        .map(|row| row[name].as_f64().unwrap())
        .collect()
}

#[test]
#[ignore = "needs Python with scikit-learn"]
fn every_family_agrees_with_its_peer_on_awkward_tables() {
    let project = Project::empty();
    let mut compare = project.program(python());
    compare.arg(repository("tests/fixtures/learn/compare.py"));
    let output = compare.arg(env!("CARGO_BIN_EXE_effortlab")).output();
    Outcome::from(output.unwrap())
        .exits(0)
        .says("12 tables agree");
}

#[test]
fn a_logistic_fit_finds_the_odds_whatever_the_scale_and_beside_a_far_outlier() {
    // The odds are 1 to 3 at the lower value, and 3 to 1 at the higher.
    for (low, step, outlier) in [
        (0.0, 1.0, ""),
        (650.0, 1e-3, ""),
        (1.7e9, 1e5, ""),
        (0.0, 1e-9, ""),
        (0.0, 1.0, "a,1e9,1\n"),
    ] {
        let rows = [(0.0, "0001"), (1.0, "0111")].map(|(at, labels)| {
            String::from_iter(
                labels
                    .chars()
                    .map(|y| format!("a,{:?},{y}\n", low + at * step)),
            )
        });
        let fit = "\n  fit: {kind: train, data: people, model: {type: logistic}}";
        let project = project(
            &format!("g,x,y\n{}{outlier}", rows.concat()),
            &format!("{PEOPLE}{fit}"),
        );
        let weight = column(&project, "fit.weights", "weight")[0];
        assert!(
            (weight * step / 9_f64.ln() - 1.0).abs() < 1e-6,
            "{low} {step} {outlier}: {weight}"
        );
    }
}

#[test]
fn a_fit_has_the_same_bits_on_any_number_of_threads() {
    let rows = String::from_iter((0..20_000_u64).map(|row| {
        format!(
            "a,{},{}\n",
            row * 7919 % 1000,
            u8::from(row * 7919 % 1000 + row * 104_729 % 700 > 850)
        )
    }));
    let project = project(
        &format!("g,x,y\n{rows}"),
        &format!(
            "{PEOPLE}\n  fit: {{kind: train, data: people, model: {{type: logistic, l1: 1}}}}"
        ),
    );
    let [one, three] = ["1", "3"].map(|jobs| project.run(&["--force", "--jobs", jobs]).digests());
    assert_eq!(one, three);
}

#[test]
fn a_penalty_is_about_those_whom_accept_rejects() {
    let rows = String::from_iter((0..200).map(|row| {
        format!(
            "{},{},{}\n",
            ["a", "b"][row % 2],
            (row * 37 % 100 + row % 2 * 30) as f64 / 25.0,
            u8::from(row * 37 % 100 + row * 53 % 60 > 70)
        )
    }));
    let stages = "
  fit: {kind: train, data: people, model: {type: logistic, accept: {at_least: 0.8}}, fairness: {penalty: loss, lambda: 0.1, budget: 0.5}}
  audit: {kind: evaluate, model: fit, data: people, measures: [demographic_parity]}";
    let project = project(&format!("g,x,y\n{rows}"), &format!("{PEOPLE}{stages}"));
    let ([weight, intercept], x) = (
        <[f64; 2]>::try_from(column(&project, "fit.weights", "weight")).unwrap(),
        column(&project, "people", "x"),
    );
    let (most, score) = (x.iter().copied().fold(0.0, f64::max), |x: f64| {
        1.0 / (1.0 + (-weight * x - intercept).exp())
    });
    let mean_loss = |groups: &[usize]| {
        let rejected = (0..200).filter(|row| groups.contains(&(row % 2)) && score(x[*row]) < 0.8);
        let losses = Vec::from_iter(rejected.map(|row| -score((x[row] + 0.5).min(most)).ln()));
        losses.iter().sum::<f64>() / losses.len() as f64
    };
    let expected =
        (mean_loss(&[0]) - mean_loss(&[0, 1])).abs() + (mean_loss(&[1]) - mean_loss(&[0, 1])).abs();
    let history = project.show("fit.history");
    let last = history
        .iter()
        .rfind(|row| row["metric"] == "penalty")
        .unwrap();
    assert!(
        (last["value"].as_f64().unwrap() - expected).abs() < 1e-9,
        "{last} {expected}"
    );
    project.edit("pipeline.yaml", "at_least: 0.8", "share: 0.5");
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("must be a threshold");
}

#[test]
fn gaps_are_filled_from_the_training_rows_of_each_split() {
    let stages = "
  people: {kind: prepare, data: table, label: y, groups: {g: }, features: {x: , job: {categorical: true}}, missing: mean}
  again: {kind: prepare, data: people, label: y, groups: {g: }, features: {x: , job: {categorical: true}}}
  parts: {kind: split, data: again, train: 0.5, shuffle: false}
  inner: {kind: split, data: parts.train, train: 0.5, shuffle: false}";
    let project = project(
        "g,y,x,job\na,0,1,cook\na,0,,\na,0,5,cook\na,0,,nurse\na,0,1000,nurse\na,0,,nurse\na,0,1000,nurse\na,0,1000,\n",
        stages,
    );
    assert_eq!(column(&project, "parts.train", "x"), [1.0, 3.0, 5.0, 3.0]);
    assert_eq!(
        column(&project, "parts.test", "x"),
        [1000.0, 3.0, 1000.0, 1000.0]
    );
    assert_eq!(column(&project, "inner.test", "x"), [5.0, 1.0]);
    assert_eq!(project.show("parts.test")[3]["job"], "cook");
}

#[test]
fn a_share_is_made_up_by_lot_among_equal_scores() {
    let stages = "
  people: {kind: prepare, data: table, groups: {g: }, keep: [s]}
  fit: {kind: train, data: people, model: {type: scores, column: s, accept: {share: 0.4}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [demographic_parity]}";
    let project = project("g,s\na,3\na,2\nb,2\nb,2\nb,1\n", stages);
    let chances = column(&project, "audit.people", "accept_chance");
    let expected = [1.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.0];
    assert!(
        chances
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-12),
        "{chances:?}"
    );
}

#[test]
fn other_people_meet_a_simulations_models_in_turn() {
    let rows = String::from_iter((0..60).map(|row| {
        format!(
            "a,{},{}\n",
            row * 7 % 20,
            u8::from(row * 7 % 20 + row % 7 > 12)
        )
    }));
    let stages = "
  parts: {kind: split, data: people, train: 0.5}
  fit: {kind: train, data: parts.train, model: {type: logistic}}
  years: {kind: simulate, dynamics: improvement, model: fit, data: parts.train, budget: 2, rounds: 2}
  cohort: {kind: simulate, dynamics: improvement, model: years, data: parts.test, budget: 2, rounds: 2, retrain: false}";
    let project = project(&format!("g,x,y\n{rows}"), &format!("{PEOPLE}{stages}"));
    let digests = project.run(&[]).digests();
    assert_eq!(digests["cohort"]["models"], digests["years"]["models"]);
    project.edit("pipeline.yaml", ", retrain: false", "");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("set `retrain: false` and at most 2 `rounds`");
}
