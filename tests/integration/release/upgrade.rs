//! The upgrade rule, on projects that earlier releases locked and cached. Every kind's version has moved since.

use std::fs;

use serde_json::{Value as Json, json};

use super::{PROJECTS, released_project};
use crate::project::{Outcome, Project};

fn check(project: &Project) -> Outcome {
    project.effortlab(&["check", "--locked", "--quiet"])
}

fn differences(project: &Project) -> Json {
    project.effortlab(&["check", "--json"]).json()["lock"]["differences"].take()
}

fn edit_lock(project: &Project, edit: impl FnOnce(&mut Json)) {
    let mut lock: Json = serde_json::from_str(&project.read("pipeline.lock")).unwrap();
    edit(&mut lock["stages"]);
    project.write("pipeline.lock", lock.to_string());
}

/// A released project whose numbers no release has corrected. The later one's penalty moved `income` past the data's
/// range, so it is given the setting for that, as if it had been locked with it.
fn uncorrected(name: &str) -> Project {
    let project = released_project(name);
    if name == PROJECTS[1] {
        project.edit(
            "pipeline.yaml",
            "improvable: up, unit: 5",
            "improvable: up, unit: 5, move_range: [null, null]",
        );
        edit_lock(&project, |stages| {
            stages["people"]["settings"]["features.income"]["move_range"] = json!([null, null])
        });
    }
    project
}

#[test]
fn a_corrected_number_is_drift_that_names_the_upgrade() {
    check(&released_project(PROJECTS[1]))
        .exits(3)
        .says("because of an upgrade");
}

/// The later project, after a check has filled its cache.
fn upgraded() -> Project {
    let project = uncorrected(PROJECTS[1]);
    check(&project).exits(0);
    project
}

#[test]
fn a_released_lock_passes_with_and_without_its_cache_until_it_is_renewed() {
    for name in PROJECTS {
        let project = uncorrected(name);
        project
            .effortlab(&["cache", "verify"])
            .exits(0)
            .says(" 0 damaged");
        check(&project)
            .exits(0)
            .says("`effortlab lock` would renew the digests");
        fs::remove_dir_all(project.path("cache")).unwrap();
        let found = differences(&project);
        assert_eq!(
            [
                &found["diverged"],
                &found["not_compared"],
                &found["unaffected"]
            ],
            [0, 0, 0]
        );
        let listed = found["without_numbers"].as_array().unwrap();
        assert!(listed.contains(&json!("audit.people")), "{listed:?}");
        assert!(!listed.contains(&json!("audit.metrics")), "{listed:?}");
        project
            .effortlab(&["diff"])
            .exits(0)
            .says("0 metrics moved");

        project.effortlab(&["lock"]).exits(0);
        assert_eq!(differences(&project)["excused"], 0);
    }
}

#[test]
fn a_locked_number_must_agree_to_its_last_digit_and_must_not_vanish() {
    let project = upgraded();
    let lock = project.read("pipeline.lock");
    edit_lock(&project, |stages| {
        let value = &mut stages["rates"]["tasks"][""]["values"][0];
        *value = json!(value.as_f64().unwrap() + 1e-9);
    });
    check(&project)
        .exits(3)
        .says("rates demographic_parity overall: expected");

    project.write("pipeline.lock", &lock);
    edit_lock(&project, |stages| {
        stages["rates"]["metrics"][0][0] = json!("gone overall")
    });
    check(&project).exits(3).says("found absent");

    // A number that the lock lacks is a later version's addition.
    project.write("pipeline.lock", &lock);
    edit_lock(&project, |stages| {
        let rates = &mut stages["rates"];
        rates["metrics"][0].as_array_mut().unwrap().pop();
        rates["tasks"][""]["values"].as_array_mut().unwrap().pop();
    });
    check(&project).exits(0);
}

/// None of these edits moves a locked number.
#[test]
fn an_upgrade_excuses_no_edit_of_a_setting_or_a_file() {
    let project = upgraded();
    for (file, old, new, cause) in [
        (
            "pipeline.yaml",
            "keep: [rating, district]",
            "keep: [rating, district, id]",
            "people.keep",
        ),
        ("pipeline.yaml", "every_level: true", "", "every_level"),
        (
            "pipeline.yaml",
            "[demographic_parity], share",
            "[demographic_parity], intervals: {}, share",
            "rates.intervals",
        ),
        ("applicants.csv", "\n1,", "\n1001,", "applicants.file.path"),
    ] {
        let text = project.read(file);
        project.edit(file, old, new);
        check(&project).exits(3);
        let origins = differences(&project)["origins"][0].to_string();
        assert!(origins.contains(cause), "{origins}");
        project.write(file, text);
    }
    // To write a default is no edit.
    project.edit(
        "pipeline.yaml",
        "[demographic_parity], share",
        "[demographic_parity], min_group: 0, share",
    );
    check(&project).exits(0);
}

#[test]
fn a_digest_must_match_unless_a_version_at_or_before_it_moved_a_digest() {
    let project = released_project(PROJECTS[1]);
    project.effortlab(&["lock"]).exits(0);
    let other = |stage: &mut Json, output: &str| {
        stage["tasks"][""]["outputs"][output] = json!("0".repeat(64))
    };
    edit_lock(&project, |stages| other(&mut stages["rates"], "people"));
    check(&project).exits(3).says("first to diverge: rates");
    edit_lock(&project, |stages| {
        stages["rated"]["settings"]["version"] = json!(0)
    });
    check(&project).exits(3).says("first to diverge: rates");
    edit_lock(&project, |stages| other(&mut stages["rated"], "model"));
    check(&project)
        .exits(0)
        .says("no numbers to compare: rated.model, rates.people");
}

#[test]
fn a_null_that_is_added_to_a_map_is_an_edit() {
    let project = Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, groups: {g: {}}, keep: [grade], recode: {grade: {a: x}}}",
    )
    .with("rows.csv", "g,grade\nf,a\nm,b\nf,c\n");
    project.effortlab(&["lock"]).exits(0);
    edit_lock(&project, |stages| {
        stages["people"]["settings"]["version"] = json!(0)
    });
    project.edit("pipeline.yaml", "a: x", "a: x, b: null");
    check(&project).exits(3).says("recode.grade.b");
}

#[test]
fn a_lock_of_a_later_release_passes_with_no_advice_to_write_it_again() {
    let project = released_project(PROJECTS[1]);
    project.effortlab(&["lock"]).exits(0);
    edit_lock(&project, |stages| {
        stages["rates"]["settings"]["version"] = json!(1000);
        stages["rates"]["tasks"][""]["outputs"]["people"] = json!("0".repeat(64));
    });
    check(&project).exits(0).says("The later release that wrote the lock gave 1 task other digests, and every locked number agrees.\n");
}
