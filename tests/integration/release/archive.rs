//! A paper's supplement that commit 32bc491 wrote, with its data private.

use std::fs;

use serde_json::{Value as Json, json};

use crate::archive::{Files, reader, sealed, unzip};
use crate::project::{Project, repository};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository("tests/fixtures/release/32bc491").join(name)).unwrap()
}

fn supplement() -> Files {
    unzip(&Project::empty().with("paper.zip", fixture("supplement.zip")))
}

/// Each claim's verdict, and what its cells found with and without their control.
fn verdicts(checked: &Json) -> Json {
    let claims = checked["claims"].as_array().unwrap().iter();
    claims
        .map(|claim| json!([claim["verdict"], claim["cells"]]))
        .collect()
}

#[test]
fn it_passes_with_its_verdicts_and_shows_its_numbers_without_computing() {
    let project = reader(&supplement());
    let checked = project
        .effortlab(&["check", "paper.zip", "--json"])
        .exits(0);
    assert!(!checked.stderr.contains("] ran "), "{}", checked.stderr);
    let then = serde_json::from_slice(&fixture("check.json")).unwrap();
    assert_eq!(verdicts(&checked.json()), verdicts(&then));
    assert_eq!(checked.json()["counts"]["informative"], 2);
    // This figure shows private rows, so it can only have come from the archive.
    assert_eq!(
        fs::read(project.path("results/paper/figures/incomes.csv")).unwrap(),
        supplement()["report/figures/incomes.csv"]
    );
    let shown = project.effortlab(&["show", "paper.zip", "audit", "--format", "csv"]);
    assert_eq!(shown.exits(0).stdout.as_bytes(), fixture("audit.csv"));
    project
        .effortlab(&["show", "paper.zip", "audit.people"])
        .exits(1)
        .says("private");
}

#[test]
fn with_its_data_it_is_recomputed_and_shows_its_private_outputs() {
    let project =
        reader(&supplement()).with("data/applicants.csv", fixture("project/applicants.csv"));
    let with_data =
        |arguments: &[&str]| project.effortlab(&[arguments, &["--mirror", "data"]].concat());
    // Its penalty moved people past the data's range, which has been corrected since.
    with_data(&["check", "paper.zip"])
        .exits(3)
        .says("lender[seed=1, penalty=loss] threshold");
    with_data(&["check", "paper.zip", "--recompute"])
        .exits(3)
        .says("because of an upgrade");
    let people = with_data(&["show", "paper.zip", "rates.people", "--json"]);
    assert_eq!(people.exits(0).rows().len(), 90);
    let audited = with_data(&["show", "paper.zip", "audit.people", "--json"]);
    assert_eq!(audited.exits(0).rows().len(), 4 * 36);
}

/// The recipes hold the settings, which a later release may read differently.
#[test]
fn its_lock_alone_leads_to_its_numbers() {
    let mut files = supplement();
    let name = "project/pipeline.yaml";
    let pipeline = String::from_utf8_lossy(&files[name])
        .replace("path: applicants.csv", "path: applicants.csv, skip: 0");
    files.insert(name.into(), pipeline.into());
    let shown =
        reader(&sealed(&files)).effortlab(&["show", "paper.zip", "audit", "--format", "csv"]);
    assert_eq!(shown.exits(0).stdout.as_bytes(), fixture("audit.csv"));
}

#[test]
fn what_this_release_would_refuse_is_printed_and_never_run() {
    let project = super::released_project(super::PROJECTS[1]);
    project.effortlab(&["lock"]).exits(0);
    project
        .effortlab(&["archive", "--out", "paper.zip"])
        .exits(0);
    let (mut files, name) = (unzip(&project), "project/pipeline.yaml");
    let pipeline =
        String::from_utf8_lossy(&files[name]).replace("resamples: 100", "resamples: 100, level: 2");
    files.insert(name.into(), pipeline.into());
    let manifest = files.get_mut("effortlab-archive.json").unwrap();
    let mut earlier: serde_json::Value = serde_json::from_slice(manifest).unwrap();
    earlier["effortlab"] = "0.1.0".into();
    *manifest = earlier.to_string().into();

    let project =
        reader(&sealed(&files)).with("data/applicants.csv", fixture("project/applicants.csv"));
    project
        .effortlab(&["check", "paper.zip"])
        .exits(0)
        .says("audit: this release would not run it");
    project
        .effortlab(&["check", "paper.zip", "--recompute", "--mirror", "data"])
        .exits(1)
        .says("level");
}
