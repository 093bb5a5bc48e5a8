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
    project.run(&[]).quietly();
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
    hurried.run(&[]).quietly();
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
            "\"gblinear\"",
            "the booster `gblinear`",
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
            "version=v4",
            "version=v5",
            "the version `v5`",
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

/// A project that scores the people of `tests/fixtures/boosted/releases` with one of the files there.
pub fn released(file: &str, settings: &str) -> Project {
    let read =
        |name: &str| fs::read(repository("tests/fixtures/boosted/releases").join(name)).unwrap();
    let library = file.split('-').next().unwrap();
    let pipeline = format!(
        "version: 1
stages:
  file: {{kind: load, path: people.csv}}
  people: {{kind: prepare, data: file, groups: {{band: {{column: a, cut: [0]}}}}, keep: [a, b, marked, job, town, grade]}}
  fit:
    kind: train
    data: people
    model: {{type: {library}, file: model, {settings}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [mean_prediction]}}
"
    );
    Project::new(&pipeline)
        .with("people.csv", read("people.csv"))
        .with("model", read(file))
}

/// The project gives the scores that the file's own library gave.
#[track_caller]
pub fn assert_scores(project: &Project, file: &str) {
    let (release, name) = file.split_once('/').unwrap();
    let found = project
        .effortlab(&["show", "audit.people", "--json"])
        .quietly()
        .rows();
    let expected = stored_scores(release)[name]["scores"].take();
    assert_eq!(found.len(), expected.as_array().unwrap().len());
    for (row, score) in found.iter().zip(expected.as_array().unwrap()) {
        let distance = row["prediction"].as_f64().unwrap() - score.as_f64().unwrap();
        assert!(distance.abs() < 1e-6, "{file}: {row} is not {score}");
    }
}

fn stored_scores(release: &str) -> Json {
    let path = repository(&format!(
        "tests/fixtures/boosted/releases/{release}/scores.json"
    ));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_files_of_every_release_give_its_scores() {
    let mut files = 0;
    for folder in fs::read_dir(repository("tests/fixtures/boosted/releases"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir())
    {
        let release = folder.file_name().into_string().unwrap();
        for (name, stored) in stored_scores(&release).as_object().unwrap() {
            let file = format!("{release}/{name}");
            let grades = if name == "grades.json" {
                "categories: {grade: [10, 20, 30]}"
            } else {
                ""
            };
            let project = released(
                &file,
                &format!("features: {}, {grades}", stored["features"]),
            );
            match file.as_str() {
                "lightgbm-2.1.2/forest.txt" => drop(
                    project
                        .effortlab(&["run"])
                        .exits(1)
                        .says("`rf` of version 2"),
                ),
                _ => assert_scores(&project, &file),
            }
            files += 1;
        }
    }
    assert!(files > 55, "{files}");
}

#[test]
fn a_field_that_is_not_known_is_refused_by_its_name() {
    for (file, old, new) in [
        (
            "xgboost-3.5.0/plain.json",
            "\"tree_info\"",
            "\"novelty\":[2],\"tree_info\"",
        ),
        (
            "xgboost-3.5.0/plain.json",
            "\"parents\"",
            "\"novelty\":[2],\"parents\"",
        ),
        (
            "xgboost-3.5.0/plain.json",
            "\"num_class\"",
            "\"novelty\":\"2\",\"num_class\"",
        ),
        (
            "lightgbm-4.7.0/plain.txt",
            "label_index",
            "novelty=2\nlabel_index",
        ),
        (
            "lightgbm-4.7.0/plain.txt",
            "shrinkage",
            "novelty=2\nshrinkage",
        ),
    ] {
        let project = released(file, "");
        project.edit("model", old, new);
        project
            .effortlab(&["run"])
            .exits(1)
            .says("the field `novelty` is not supported");
    }
}

#[test]
fn a_category_keeps_its_code_with_the_spaces_that_pandas_left() {
    let file = "lightgbm-4.7.0/categories.txt";
    let project = released(file, "");
    project.edit("model", "\"cook\"", "\" cook\"");
    assert_scores(&project, file);
}
