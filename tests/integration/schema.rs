//! `effortlab schema`: the JSON Schema, and the stage reference that is made from the same types.

use serde_json::{Map, Value as Json};

use crate::project::{Outcome, Project, files_below, python, repository};

#[test]
fn the_stage_reference_is_current() {
    let made = Project::empty().effortlab(&["schema", "--markdown"]);
    assert!(
        made.exits(0).stdout
            == std::fs::read_to_string(repository("docs/reference/stages.md")).unwrap(),
        "write it anew: effortlab schema --markdown > docs/reference/stages.md"
    );
}

/// The pipeline as an editor sees it, with its aliases and merges resolved.
fn as_json(pipeline: &str) -> Json {
    // A merge of a `$` value is ours to make, and stays a key.
    let pipeline = pipeline
        .replace("<<: $", "merged later: $")
        .replace("<<:\n", "merged later:\n")
        .replace("<<: [$", "merged later: [$");
    let mut value: serde_yaml::Value = serde_yaml::from_str(&pipeline).unwrap();
    value.apply_merge().unwrap();
    let json = serde_json::to_string(&value).unwrap();
    serde_json::from_str(&json.replace("merged later", "<<")).unwrap()
}

/// What Python's `jsonschema` finds wrong with each pipeline, by name.
fn complaints(pipelines: Map<String, Json>) -> Map<String, Json> {
    let project = Project::empty().with("pipelines.json", Json::from(pipelines).to_string());
    project.write("schema.json", project.effortlab(&["schema"]).stdout);
    let mut validate = project.program(python());
    validate.arg(repository("tests/fixtures/schema/validate.py"));
    let outcome = Outcome::from(validate.output().unwrap()).exits(0);
    outcome.json().as_object().unwrap().clone()
}

#[test]
#[ignore = "needs Python with jsonschema"]
fn the_shipped_and_documented_pipelines_fit_the_schema() {
    let shipped = files_below(&repository("pipelines"))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|ending| ending == "yaml"))
        .map(|file| {
            (
                file.display().to_string(),
                std::fs::read_to_string(file).unwrap(),
            )
        });
    let all: Map<String, Json> = shipped
        .chain(crate::docs::pipelines())
        .map(|(name, text)| (name, as_json(&text)))
        .collect();
    assert!(all.len() > 10);
    let found = complaints(all);
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
#[ignore = "needs Python with jsonschema"]
fn the_schema_refuses_what_effortlab_refuses() {
    let right = std::fs::read_to_string(repository("pipelines/quickstart.yaml")).unwrap();
    let slips = [
        ("version: 1", "version: 2"),
        ("version: 1", "version: 1\nlock: {tolerence: 1}"),
        ("claims:", "claim:"),
        ("kind: split", "kind: spilt"),
        ("train: 0.7", "train: most"),
        ("    data: people\n", ""),
        ("type: logistic", "type: logistik"),
        ("type: logistic", "type: logistic, depht: 2"),
        ("epochs: 300", "epoch: 300"),
        ("effort: only-up", "effort: upward"),
        ("- error_rate", "- eror_rate"),
        ("dynamics: imitation", "dynamics: imitation\n    round: 2"),
        ("color: group", "colour: group"),
        ("below: 0.3", "bellow: 0.3"),
        ("plus: 0.05", "plus: [0.05]"),
    ];
    let mut wrong = Map::new();
    for (old, new) in slips {
        let text = right.replace(old, new);
        assert_ne!(text, right, "{old}");
        Project::new(&text).effortlab(&["validate"]).exits(2);
        wrong.insert(format!("{old} → {new}"), as_json(&text));
    }
    let found = complaints(wrong.clone());
    let missed = Vec::from_iter(wrong.keys().filter(|name| !found.contains_key(*name)));
    assert!(missed.is_empty(), "{missed:?}");
}
