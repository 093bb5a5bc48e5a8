//! XGBoost's and LightGBM's models.

use std::fs;

use serde_json::Value as Json;

use crate::project::{Outcome, Project, python, repository};

const XGBOOST: &str = "type: xgboost, file: model.json";
const LIGHTGBM: &str = "type: lightgbm, file: model.txt";

/// The guide's project, with another model.
pub fn applicants(model: &str) -> Project {
    let guide = fs::read_to_string(repository("docs/guides/audit-boosted-trees.md")).unwrap();
    let pipeline = guide
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("yaml")
        .unwrap();
    let project = Project::new(
        &pipeline
            .replace(LIGHTGBM, model)
            .replace("    intervals: {}\n", ""),
    );
    add_files(&project);
    project
}

/// The applicants, and a model of each library.
pub fn add_files(project: &Project) {
    for path in [
        "docs/examples/applicants.csv",
        "docs/examples/model.txt",
        "tests/fixtures/boosted/model.json",
    ] {
        project.write(
            path.rsplit('/').next().unwrap(),
            fs::read(repository(path)).unwrap(),
        );
    }
}

pub fn overall(project: &Project, metric: &str) -> Json {
    let is_it = |row: &Json| row["metric"] == metric && row["statistic"] == "overall";
    project.show("audit").into_iter().find(is_it).unwrap()
}

#[test]
#[ignore = "needs Python with xgboost and lightgbm"]
fn scores_actions_and_measures_agree_with_the_libraries() {
    let project = Project::empty();
    let mut compare = project.program(python());
    compare.arg(repository("tests/fixtures/boosted/compare.py"));
    let output = compare.arg(env!("CARGO_BIN_EXE_effortlab")).output();
    Outcome::from(output.unwrap())
        .exits(0)
        .says("21 models agree");
}

#[test]
fn scores_are_the_stored_ones_of_the_libraries() {
    let expected = fs::read_to_string(repository("tests/fixtures/boosted/scores.csv")).unwrap();
    for (column, model) in [XGBOOST, LIGHTGBM].into_iter().enumerate() {
        let people = applicants(model).show("audit.people");
        assert_eq!(people.len(), 400);
        for (person, line) in people.iter().zip(expected.lines().skip(1)) {
            let score: f64 = line.split(',').nth(column).unwrap().parse().unwrap();
            assert!((person["prediction"].as_f64().unwrap() - score).abs() < 1e-6);
        }
    }
}

#[test]
fn the_guides_actions_get_everybody_in_who_has_one() {
    let project = applicants(LIGHTGBM);
    project.run(&[]).is_quiet();
    let (actions, file) = (
        project.show("audit.actions"),
        project.read("applicants.csv"),
    );
    let mut rows = Vec::from_iter(
        file.lines()
            .map(|line| Vec::from_iter(line.split(',').map(String::from))),
    );
    let (changes, stuck): (Vec<_>, Vec<_>) = actions.iter().partition(|row| row["note"].is_null());
    for change in &changes {
        let column = rows[0]
            .iter()
            .position(|name| change["feature"] == **name)
            .unwrap();
        let cell = &mut rows[change["id"].as_u64().unwrap() as usize][column];
        assert_eq!(cell.parse().ok(), change["from"].as_f64());
        *cell = change["to"].to_string();
    }
    project.write(
        "applicants.csv",
        String::from_iter(rows.iter().map(|row| row.join(",") + "\n")),
    );
    let rejected = project
        .show("audit.people")
        .into_iter()
        .filter(|row| row["accepted"] == false);
    assert!(changes.len() > 100 && !stuck.is_empty());
    assert!(
        rejected
            .map(|row| row["id"].clone())
            .eq(stuck.iter().map(|row| row["id"].clone()))
    );
}

#[test]
fn a_search_that_runs_out_gives_bounds_that_hold() {
    let (exact, hurried) = (
        applicants(LIGHTGBM),
        applicants(&format!("{LIGHTGBM}, max_nodes: 2")),
    );
    hurried.run(&[]).is_quiet();
    hurried.notes("audit").says("reached `model.max_nodes` in");
    for (metric, words) in [
        ("equal_improvability", "at most "),
        ("no_recourse", "at least "),
    ] {
        let (truth, found) = (overall(&exact, metric), overall(&hurried, metric));
        let bound: f64 = found["note"]
            .as_str()
            .unwrap()
            .rsplit_once(words)
            .unwrap()
            .1
            .split(';')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let [truth, value] = [truth, found].map(|row| row["value"].as_f64().unwrap());
        assert!(value != bound && (value.min(bound)..=value.max(bound)).contains(&truth));
    }
}

#[test]
fn the_best_score_is_found_only_when_asked_for_and_moves_no_measure() {
    let project = applicants(XGBOOST);
    let quick = project.show("audit");
    assert!(
        project.show("audit.people")[0]
            .get("improved_score")
            .is_none()
    );
    project.edit("pipeline.yaml", "actions: true", "improved_score: true");
    let is_lower = |row: &&Json| row["improved_score"].as_f64() < row["prediction"].as_f64();
    assert!(project.show("audit.people").iter().filter(is_lower).count() > 100);
    assert_eq!(project.show("audit"), quick);
}

#[test]
fn what_cannot_be_scored_rightly_is_refused_by_name() {
    for (model, file, old, new, cause) in [
        (
            XGBOOST,
            "model.json",
            "binary:logistic",
            "rank:ndcg",
            "the objective `rank:ndcg`",
        ),
        (
            XGBOOST,
            "model.json",
            "\"gbtree\"",
            "\"dart\"",
            "the booster `dart`",
        ),
        (
            XGBOOST,
            "model.json",
            "\"num_target\":\"1\"",
            "\"num_target\":\"2\"",
            "several outputs",
        ),
        (
            XGBOOST,
            "model.json",
            "\"left_children\":[1,",
            "\"left_children\":[0,",
            "tree 0 has a loop",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "binary sigmoid:1",
            "multiclass num_class:3",
            "the objective `multiclass",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "binary sigmoid:1",
            "regression sqrt",
            "`regression sqrt`",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "is_linear=0",
            "is_linear=1",
            "`linear_tree`",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "label_index",
            "average_output\nlabel_index",
            "the booster `rf`",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "savings debt late_payments housing",
            "Column_0 Column_1 Column_2 Column_3",
            "`model.features` must list the 4",
        ),
        (
            LIGHTGBM,
            "model.txt",
            "\npandas_categorical",
            "\nnone",
            "no readable list of its categories",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "      late_payments:\n",
            "",
            "reads `late_payments`, which the population lacks",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "type: lightgbm",
            "type: xgboost",
            "it is a model of LightGBM",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "file: model.txt",
            "file: model.txt, iterations: 21",
            "from 1 to the 20",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "file: model.txt",
            "file: model.txt, features: [debt, savings, late_payments, housing]",
            "keep the model's order",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "file: model.txt",
            "file: model.txt, categories: {housing: [rents, owns, family]}",
            "another code than the model's file",
        ),
        (
            XGBOOST,
            "pipeline.yaml",
            "file: model.json",
            "file: model.json, categories: {housing: [rents, owns, family]}",
            "another code than the model's file",
        ),
        (
            LIGHTGBM,
            "pipeline.yaml",
            "file: model.txt",
            "file: model.txt, categories: {housing: [a, b, c]}",
            "none is among the model's",
        ),
    ] {
        let project = applicants(model);
        project.edit(file, old, new);
        project.effortlab(&["run"]).exits(1).says(cause);
    }
}

#[test]
fn the_usual_slips_get_a_warning() {
    for (file, old, new, warning) in [
        (
            "pipeline.yaml",
            "below: 0.2",
            "at_least: 0.2",
            "a risk score needs `below`",
        ),
        (
            "pipeline.yaml",
            "below: 0.2",
            "share: 0.7",
            "a risk score needs `below`",
        ),
        (
            "applicants.csv",
            "owns",
            "Owns",
            "never saw, such as `Owns`",
        ),
        (
            "pipeline.yaml",
            "    missing: keep\n    keep: [id]",
            "      id: {improvable: up}\n    missing: keep",
            "`id` is improvable, but no input",
        ),
    ] {
        let project = applicants(LIGHTGBM);
        project.edit(file, old, new);
        project.run(&[]).says(warning);
    }
}

#[cfg(unix)]
#[test]
fn a_model_comes_from_an_earlier_stage_and_goes_back_to_a_folder() {
    let project = applicants("type: lightgbm");
    let stage = "  made: {kind: command, run: [cp, model.txt, out], files: [model.txt], outputs: {out: files}}
  fit:
    model_files: made\n";
    project.edit("pipeline.yaml", "  fit:\n", stage);
    assert_eq!(project.show("audit"), applicants(LIGHTGBM).show("audit"));
    for stage in ["fit", "made"] {
        project
            .effortlab(&["show", stage, "--files", stage])
            .exits(0);
        assert_eq!(
            project.read(&format!("{stage}/model.txt")),
            project.read("model.txt")
        );
    }
    project.write("fit/model.txt", "mine");
    (project
        .effortlab(&["show", "fit", "--files", "fit"])
        .exits(1))
    .says("with other content");
    assert_eq!(project.read("fit/model.txt"), "mine");
}

#[test]
fn a_model_reads_the_datas_values_and_never_the_groups_made_of_them() {
    let scores = |project: &Project| {
        let people = project.show("audit.people").into_iter();
        Vec::from_iter(people.map(|person| person["prediction"].clone()))
    };
    let project = applicants(LIGHTGBM);
    let expected = scores(&project);
    project.edit("pipeline.yaml", "      housing: {categorical: true}\n", "");
    let grouped = "    groups:\n      housing: {map: {owns: owns}, other: rents}\n";
    project.edit("pipeline.yaml", "    groups:\n", grouped);
    project
        .effortlab(&["run"])
        .exits(1)
        .says("also if it is under `groups`");
    project.edit("pipeline.yaml", "keep: [id]", "keep: [id, housing]");
    assert_eq!(scores(&project), expected);
}

#[test]
fn two_columns_that_lightgbm_spells_alike_are_refused() {
    let project = applicants(LIGHTGBM);
    project.edit("applicants.csv", "id,", "late payments,");
    project.edit("pipeline.yaml", "keep: [id]", "keep: [late payments]");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("could be `late payments` or `late_payments`");
}
