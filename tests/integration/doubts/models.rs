//! Doubts that arise in making, choosing and using a model.

use serde_json::json;

use super::{by_group, refused};
use crate::boosted::{assert_scores, released};
use crate::project::Project;

/// Of 20 in each group, 15 in a and 5 in b have the favourable label, a `risk` of 20, an `income` of 9000 and own their home.
fn lending(features: &str, model: &str, rest: &str) -> Project {
    let rows = (0..40).map(|row| {
        let (group, is_good) = (["a", "b"][row % 2], row / 2 < [15, 5][row % 2]);
        format!(
            "{group},{}\n",
            if is_good {
                "1,20,9000,own"
            } else {
                "0,80,2000,rent"
            }
        )
    });
    Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: rows.csv}}
  people: &people {{kind: prepare, data: rows, label: {{column: y, favourable: 1}}, groups: {{g: }}, keep: [risk], features: {{{features}}}}}
  fit:
    kind: train
    data: people
    model: {model}
  audit: {{kind: evaluate, model: fit, data: people, measures: [demographic_parity]}}
{rest}"
    ))
    .with("rows.csv", format!("g,y,risk,income,home\n{}", String::from_iter(rows)))
}

#[track_caller]
fn assert_settled(project: &Project, snapshot: &str, [advice, old, new]: [&str; 3]) {
    refused(project, snapshot, &["run"]).follow(advice, old, new);
    assert_eq!(by_group(project), json!({"a": 0.75, "b": 0.25}));
}

#[test]
fn a_cut_off_on_another_scale_or_on_the_wrong_side() {
    let scores = |accept: &str| {
        lending(
            "",
            &format!("{{type: scores, column: risk, accept: {{{accept}}}}}"),
            "",
        )
    };
    assert_settled(
        &scores("below: 0.5"),
        "cut-off-outside-scores",
        ["on the scale of the scores", "0.5", "50"],
    );
    assert_settled(
        &scores("at_least: 50"),
        "worse-than-chance",
        ["a risk score needs `below`", "at_least", "below"],
    );
    let sweep = lending(
        "",
        "{type: scores, column: risk, accept: {at_least: 0.1}}",
        "",
    );
    sweep.edit("rows.csv", ",20,", ",0.2,");
    sweep.edit("rows.csv", ",80,", ",0.8,");
    assert_eq!(by_group(&sweep), json!({"a": 1.0, "b": 1.0}));
}

#[test]
fn fixed_steps_on_large_features() {
    let project = lending(
        "income: ",
        "{type: logistic}\n    optimizer: {epochs: 5}",
        "",
    );
    assert_settled(
        &project,
        "unscaled-feature",
        ["remove `optimizer`", "optimizer: {epochs: 5}", ""],
    );
}

#[test]
fn training_rows_of_one_outcome() {
    let project = lending(
        "income: ",
        "{type: tree}",
        "  parts: {kind: split, data: people, train: 0.25, shuffle: false}",
    );
    project.edit("pipeline.yaml", "    data: people", "    data: parts.train");
    assert_settled(
        &project,
        "one-outcome",
        [
            "`stratify` the split by the label",
            "shuffle: false",
            "stratify: [y]",
        ],
    );
}

/// The same, audited on a second `prepare` with these settings.
fn audited_later(settings: &str) -> Project {
    let later = format!(
        "  more: {{kind: load, path: more.csv}}\n  later: {{<<: *people, data: more, {settings}}}"
    );
    let project = lending("home: {categorical: true}", "{type: tree}", &later);
    project.edit("pipeline.yaml", "fit, data: people", "fit, data: later");
    project.write("more.csv", project.read("rows.csv"));
    project
}

#[test]
fn a_label_that_is_flipped_between_training_and_audit() {
    let project = audited_later("label: {column: y, favourable: 0}");
    assert_settled(
        &project,
        "flipped-label",
        ["`favourable: 1`", "favourable: 0", "favourable: 1"],
    );
    audited_later("label: {column: y, below: 0.5}")
        .effortlab(&["run"])
        .exits(1)
        .says("label");
}

#[test]
fn a_level_that_no_training_data_had() {
    let project = audited_later("");
    project.edit("more.csv", "rent", "Rent");
    assert_settled(
        &project,
        "unseen-level",
        [
            "`recode` them",
            "data: more,",
            "data: more, recode: {home: {Rent: rent}}",
        ],
    );

    let file = "lightgbm-4.7.0/categories.txt";
    let project = released(file, "");
    project.edit("people.csv", "cook", "Cook");
    refused(&project, "unseen-level.trees", &["run"]).follow(
        "`recode` it to `cook`",
        "keep:",
        "recode: {job: {Cook: cook}}, keep:",
    );
    assert_scores(&project, file);
}

#[test]
fn a_category_that_load_reads_as_missing() {
    let file = "lightgbm-4.7.0/categories.txt";
    let project = released(file, "");
    project.edit("model", "\"cook\"", "\"?\"");
    project.edit("people.csv", "cook", "?");
    refused(&project, "missing-is-a-category", &["run"]).follow(
        "`missing: []`",
        "people.csv",
        "people.csv, missing: []",
    );
    assert_scores(&project, file);
}

#[test]
fn categories_of_numbers_that_the_file_does_not_list() {
    let file = "xgboost-2.1.4/grades.json";
    let project = released(file, "");
    refused(&project, "unlisted-categories", &["run"]).follow(
        "`categories: {grade: [",
        "model, ",
        "model, categories: {grade: [10, 20, 30]}",
    );
    assert_scores(&project, file);
}

#[test]
fn a_choice_on_the_test_rows() {
    let rest = "  parts: {kind: split, data: people, train: 0.8, stratify: [y, g]}
  tuning: {kind: split, data: parts.train, train: 0.75, stratify: [y]}
  trials: {kind: train, data: tuning.train, matrix: {least: [20, 1]}, model: {type: tree, min_leaf: $least}}
  validation: {kind: evaluate, model: trials, data: parts.test, measures: [error_rate]}
  best: {kind: select, from: trials, over: least, minimize: {from: validation, where: {statistic: overall}}}";
    let project = lending("income: ", "{type: tree}", rest);
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("[selects-on-test]");
    project.edit(
        "pipeline.yaml",
        "fit, data: people",
        "best, data: parts.test",
    );
    assert_settled(
        &project,
        "selects-on-test",
        [
            "choose on the `test` of that split",
            "trials, data: parts.test",
            "trials, data: tuning.test",
        ],
    );
    project.edit(
        "pipeline.yaml",
        "data: parts.train, train: 0.75",
        "data: people, train: 0.75",
    );
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("[selects-on-test]");
}
