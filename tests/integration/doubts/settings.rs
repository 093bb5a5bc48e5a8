//! What a pipeline or a command line says is honoured, or refused.

use std::fs;

use serde_json::json;

use super::{by_group, means_of, refused};
use crate::project::Project;

const DATA: &str = "g,x\na,1\na,3\nb,5\nb,7\n";

/// The rows of at least `least` are kept, if the filter reads that param.
fn filtered(bound: &str) -> Project {
    let project =
        means_of("", &format!("filter: [{{column: x, at_least: {bound}}}]")).with("data", DATA);
    project.edit("pipeline.yaml", "stages:", "params: {least: 0}\nstages:");
    project
}

#[test]
fn a_set_that_reaches_nothing() {
    let project = filtered("0");
    refused(&project, "unread-param", &["run", "--set=least=2"]).follow(
        "write `$least`",
        "at_least: 0",
        "at_least: $least",
    );
    let rows = project
        .effortlab(&["show", "people", "--json", "--set=least=2"])
        .quietly()
        .rows();
    assert_eq!(rows.len(), 3);
}

#[test]
fn a_set_that_undoes_another() {
    let project = filtered("$least");
    let refusal = refused(
        &project,
        "repeated-set",
        &["run", "--set=least=2", "--set=least=6"],
    );
    refusal.follow("make the param an axis", "params: {least: 0}\n", "");
    project.edit(
        "pipeline.yaml",
        "label: x",
        "label: x\n    matrix: {least: [2, 6]}",
    );
    let rows = project.show("people");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row["x"].as_f64().unwrap())),
        [3.0, 5.0, 7.0, 7.0]
    );
}

#[test]
fn a_setting_that_nothing_reads() {
    let project = means_of("sheet: Second", "").with("data", DATA);
    refused(&project, "unread-setting.load", &["run"]).follow("remove it", "sheet: Second", "");
    assert_eq!(by_group(&project), json!({"a": 2.0, "b": 6.0}));

    let split =
        "  parts: {kind: split, data: people, train: 0.5, shuffle: false, seed: 7}\n  audit:";
    project.edit("pipeline.yaml", "  audit:", split);
    refused(&project, "unread-setting", &["run"]).follow("remove it", ", seed: 7", "");
    assert_eq!(
        json!(Vec::from_iter(
            project
                .show("parts.train")
                .iter()
                .map(|row| row["g"].clone())
        )),
        json!(["a", "a"])
    );
}

#[test]
fn an_axis_that_changes_nothing() {
    let project = means_of("", "matrix: {least: [2, 6]}").with("data", DATA);
    let filter = "label: x\n    filter: [{column: x, at_least: $least}]";
    refused(&project, "idle-axis", &["run"]).follow("use `$least`", "label: x", filter);
    assert_eq!(project.show("people").len(), 3 + 1);
}

#[test]
fn a_seed_axis_seeds_its_stage() {
    let rows = String::from_iter((0..40).map(|x| format!("a,{x}\n")));
    let parts = |seed: &str| {
        let project = means_of("", "").with("data", format!("g,x\n{rows}"));
        let split = format!(
            "  parts: {{kind: split, data: people, train: 0.5, matrix: {{seed: [1, 2]}}, {seed}}}\n  audit:"
        );
        project.edit("pipeline.yaml", "  audit:", &split);
        project.show("parts.train")
    };
    let implied = parts("");
    assert_eq!(implied, parts("seed: $seed"));
    assert!((0..20).any(|row| implied[row]["x"] != implied[row + 20]["x"]));
}

#[test]
fn a_number_keeps_its_spelling_in_a_files_name() {
    let project = means_of("", "")
        .with("v3.1.csv", "g,x\na,1\n")
        .with("v3.10.csv", "g,x\na,10\n");
    project.edit("pipeline.yaml", "path: data", "path: v${release}.csv");
    project.edit(
        "pipeline.yaml",
        "stages:",
        "params: {release: 3.10}\nstages:",
    );
    assert_eq!(by_group(&project), json!({"a": 10.0}));
    let set = project.effortlab(&["show", "rows", "--json", "--set=release=3.1"]);
    assert_eq!(set.rows()[0]["x"], 1);
}

#[test]
fn a_number_that_json_lacks() {
    let project = Project::new(
        "version: 1
stages:
  echo:
    kind: command
    run: [sh, -c, 'echo limit > seen.csv; grep -o inf settings.json >> seen.csv']
    settings: {limit: .inf}
    outputs: {seen: table}
",
    );
    refused(&project, "infinite-setting", &["run"]).follow("\"inf\"", ".inf", "\"inf\"");
    assert_eq!(
        project
            .effortlab(&["show", "echo", "--format=csv"])
            .quietly()
            .stdout,
        "limit\ninf\n"
    );
}

#[test]
fn a_lock_that_a_renamed_pipeline_left_behind() {
    let project = means_of("", "").with("data", DATA);
    project.effortlab(&["lock"]).exits(0);
    fs::rename(project.path("pipeline.lock"), project.path("earlier.lock")).unwrap();
    project.edit("data", "b,7", "b,9");
    assert!(
        refused(&project, "orphan-lock", &["check"])
            .message
            .contains("rename it")
    );
    fs::rename(project.path("earlier.lock"), project.path("pipeline.lock")).unwrap();
    project
        .effortlab(&["check"])
        .exits(3)
        .says("first to diverge: rows");
}
