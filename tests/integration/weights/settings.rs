//! What `weight` and `count` refuse, count, and hand on.

use crate::metrics::{Rows, project};
use crate::project::Project;

const TRACTS: &str = "tract,race,people\nt1,A,900\nt1,B,100\nt2,A,100\nt2,B,900\nt3,B,0\n";

fn tracts(data: &str, settings: &str, stages: &str) -> Project {
    let people =
        "people: {kind: prepare, data: table, groups: {race: {protected: B}}, keep: [tract]";
    project(data, &format!("\n  {people}, {settings}}}{stages}"))
}

#[test]
fn counts_per_tract_need_no_features_or_model() {
    let apart = "\n  apart: {kind: segregate, data: people, area: tract, indices: [dissimilarity], suppress: 3}";
    let found = Rows::of(&tracts(TRACTS, "count: people", apart), "apart");
    found.assert_near("metric=dissimilarity n=2000", 0.8, 1e-15);
    // As sampling weights, each group is two people.
    let project = tracts(TRACTS, "weight: people", apart);
    assert_eq!(Rows::of(&project, "apart").column("value"), "-");
    project.edit("pipeline.yaml", "suppress: 3", "suppress: 2");
    Rows::of(&project, "apart").assert_near("metric=dissimilarity n=4", 0.8, 1e-15);
}

#[test]
fn a_bad_weight_is_an_error_with_its_row_in_the_file() {
    for (setting, cell, message) in [
        ("weight", "-1", "row 4: `-1` is negative"),
        ("weight", "", "first in row 4"),
        ("weight", "inf", "row 4: `inf` is not a finite number"),
        ("weight", "many", "read as text because of `many`"),
        (
            "weight",
            "1e-200",
            "is under 1e-100 times the largest weight",
        ),
        ("count", "2.5", "row 4: `2.5` is not a whole number"),
        ("count", "1e300", "takes the total past 1e15 people"),
    ] {
        let data = TRACTS.replace("t2,B,900", &format!("t2,B,{cell}"));
        let settings =
            format!("{setting}: people, missing: drop, filter: [{{column: tract, in: [t2]}}]");
        let outcome = tracts(&data, &settings, "").effortlab(&["run"]);
        assert_ne!(outcome.says(message).code, Some(0));
    }
}

#[test]
fn the_weight_column_has_no_other_role() {
    for (settings, message) in [
        (
            "weight: people, features: {people: }",
            "cannot be a feature too",
        ),
        ("count: people, label: people", "cannot be the label too"),
        ("count: people, weight: people", "not both"),
        ("count: peple", "did you mean `people`?"),
    ] {
        let outcome = tracts(TRACTS, settings, "").effortlab(&["run"]);
        assert_ne!(outcome.says(message).code, Some(0));
    }
}

#[test]
fn a_split_keeps_rows_whole_and_says_so_for_counts() {
    let parts = "\n  parts: {kind: split, data: people, train: 0.75, shuffle: false}";
    for (setting, says) in [("count: people", true), ("weight: people", false)] {
        let project = tracts(TRACTS, setting, parts);
        let said = project
            .effortlab(&["show", "parts.train", "--notes"])
            .exits(0)
            .stdout;
        assert_eq!(said.contains("keeps each row whole"), says, "{said}");
        project.run(&[]).quietly();
        assert_eq!(
            Rows::of(&project, "parts.train").column("people"),
            "900 100 100"
        );
    }
}

#[test]
fn a_second_prepare_keeps_the_weights() {
    let stages = "
  again: {kind: prepare, data: people, groups: {race: {protected: B}}, keep: [tract]}
  apart: {kind: segregate, data: again, area: tract, indices: [dissimilarity]}";
    Rows::of(&tracts(TRACTS, "count: people", stages), "apart").assert_near("n=2000", 0.8, 1e-15);
}

#[cfg(unix)]
#[test]
fn programs_get_the_weights_and_must_return_them() {
    let stages = r#"
  changed:
    kind: command
    run: [sh, -c, 'grep -q ''"weighting":{"column":"people","kind":"count"}'' a.roles.json && cp new.csv b.csv']
    files: [new.csv]
    inputs: {a: people}
    outputs: {b: population}
  apart: {kind: segregate, data: changed, area: tract, indices: [dissimilarity]}"#;
    let project =
        tracts(TRACTS, "count: people", stages).with("new.csv", TRACTS.replace("900", "300"));
    Rows::of(&project, "apart").assert_near("n=800", 0.5, 1e-15);
    for (returned, message) in [
        (
            TRACTS.replace("people", "other"),
            "`people`, which weights the rows, is gone",
        ),
        (TRACTS.replace("100", "-1"), "row 2: the weight is negative"),
    ] {
        project.write("new.csv", returned);
        assert_ne!(project.effortlab(&["run"]).says(message).code, Some(0));
    }
}

/// At `x` = 0, 1 and 2, a share of 0.1, 0.4 and 0.8 repaid.
const LOANS: &str =
    "g,x,repaid,n\na,0,1,1e9\na,0,0,9e9\na,1,1,4e9\na,1,0,6e9\nb,2,1,8e9\nb,2,0,2e9\n";

fn loans(stages: &str) -> Project {
    let people = "
  people:
    kind: prepare
    data: table
    count: n
    label: {column: repaid, favourable: 1}
    groups: {g: }
    features: {x: {step: 1, range: [0, 2], improvable: up}}
  tree: {kind: train, data: people, model: {type: tree}}";
    project(LOANS, &format!("{people}{stages}"))
}

#[test]
fn billions_of_people_get_their_intervals_and_their_counts_in_the_people_table() {
    let project = loans(
        "\n  audit: {kind: evaluate, model: tree, data: people, measures: [base_rate, mean_prediction], intervals: {}}",
    );
    let found = Rows::of(&project, "audit");
    for (metric, deviation) in [("base_rate", 0.1875_f64.sqrt()), ("mean_prediction", 0.15)] {
        let row = found.row(&format!("metric={metric} group=a n=20000000000"));
        let [low, high] = ["low", "high"].map(|end| row[end].parse::<f64>().unwrap());
        let reach = 1.96 * deviation / 2e10_f64.sqrt();
        assert!(
            [0.25 - low, high - 0.25]
                .iter()
                .all(|side| (side / reach - 1.0).abs() < 0.1),
            "{row:?}"
        );
    }
    assert_eq!(
        Rows::of(&project, "audit.people").row("row=2")["n"],
        "9000000000"
    );
}

#[test]
fn under_truth_each_counted_person_has_their_own_luck() {
    let project = loans(
        "
  later: {kind: simulate, dynamics: improvement, model: tree, truth: tree, data: people, budget: 1, rounds: 3, retrain: false}
  audit: {kind: evaluate, data: later, measures: [base_rate]}",
    );
    let found = Rows::of(&project, "audit");
    for (round, rate) in [(0, 0.25), (1, 0.6), (2, 0.8), (3, 0.8)] {
        found.assert_near(&format!("round={round} group=a n=20000000000"), rate, 2e-5);
    }
    Rows::of(&project, "later.metrics").assert_near("round=2 group=a", 0.5, 0.0);
    assert!(Rows::of(&project, "later.population").0.len() <= 4 * 6);
}

#[test]
fn one_batch_of_billions_is_fitted_on_their_rows() {
    let project = loans(
        "
  fit: {kind: train, data: people, model: {type: logistic, l2: 3e9}, optimizer: {batch: 1000000000000, epochs: 20}}",
    );
    let many = Rows::of(&project, "fit.weights");
    project.write("data.csv", LOANS.replace("e9", ""));
    project.edit("pipeline.yaml", "3e9", "3");
    for (many, few) in many.0.iter().zip(Rows::of(&project, "fit.weights").0) {
        let [many, few] = [many, &few].map(|row| row["weight"].parse::<f64>().unwrap());
        assert!((many - few).abs() < 1e-12, "{many}, not {few}");
    }
}

#[test]
fn minibatches_of_billions_come_from_a_sample_of_them() {
    let project = loans(
        "
  fit: {kind: train, data: people, model: {type: logistic}, optimizer: {epochs: 1, rate: 0.005}}
  audit: {kind: evaluate, model: fit, data: people, measures: [mean_prediction]}",
    );
    project
        .effortlab(&["show", "fit", "--notes"])
        .exits(0)
        .says("a sample of 1000000 of the 30000000000 people");
    // A fitted logistic model predicts the base rate on average. Unweighted, that would be a half.
    Rows::of(&project, "audit").assert_near("statistic=overall", 13.0 / 30.0, 0.02);
}
