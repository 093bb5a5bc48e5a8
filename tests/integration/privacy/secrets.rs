//! Addresses with a secret, files that are left out of an archive, and the log of a public CI job.

use super::all_of;
use crate::project::Project;

const DATA: &str = "name,x\nZelmira,1\nYolanda,3\n";

fn project(load: &str) -> Project {
    let project = Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, {load}}}
  mean: {{kind: sql, inputs: {{t: rows}}, query: \"select 'x' as metric, avg(x) as value from t\", output: metrics, share: true}}
"
    ));
    project
        .with("data.csv", DATA)
        .with_variable("EFFORTLAB_MIRROR", ".")
}

const ARCHIVE: [&str; 3] = ["archive", "--out", "a.zip"];

#[test]
fn an_archive_takes_no_password_and_a_query_only_with_consent() {
    let sha256 = effortlab_store::sha256(DATA.as_bytes());
    for (address, share, is_written) in [
        ("host.invalid/data.csv", "", true),
        ("host.invalid/data.csv?sig=1", "", false),
        ("host.invalid/data.csv?raw=1", ", share: true", true),
        ("me:pw@host.invalid/data.csv", ", share: true", false),
    ] {
        let project = project(&format!(
            "url: 'https://{address}', sha256: '{sha256}'{share}"
        ));
        project.effortlab(&["lock"]).exits(0);
        match is_written {
            true => project.effortlab(&ARCHIVE).exits(0),
            false => (project.effortlab(&ARCHIVE).exits(2)).says("rows has an address with a user"),
        };
        assert_eq!(
            all_of(&project.path("a.zip")).contains("Zelmira"),
            is_written
        );
    }
    let project = project("path: data.csv");
    project.edit(
        "pipeline.yaml",
        "stages:",
        "# From ftp://me:pw@host.invalid\nstages:",
    );
    project.effortlab(&["lock"]).exits(0);
    (project.effortlab(&ARCHIVE).exits(2)).says("pipeline.yaml has an address with a password");
}

#[test]
fn an_excluded_file_takes_the_results_that_repeat_it_along() {
    let project = project("path: data.csv, share: true");
    project.effortlab(&["lock"]).exits(0);
    let excluding = [&ARCHIVE[..], &["--exclude", "data.csv"]].concat();
    project
        .effortlab(&excluding)
        .exits(0)
        .says("private   data.csv");
    assert!(!all_of(&project.path("a.zip")).contains("Zelmira"));
    let shown = project.effortlab(&["show", "a.zip", "mean", "--json"]);
    assert_eq!(shown.exits(0).rows()[0]["value"], 2.0);
}

#[test]
#[cfg(unix)]
fn a_private_file_may_have_a_colon_in_its_name() {
    let project = project("path: 'exports/*.csv'").with("exports/08:30.csv", DATA);
    project.effortlab(&["lock"]).exits(0);
    project.effortlab(&ARCHIVE).exits(0);
    project.effortlab(&["check", "a.zip"]).exits(0);
    (project.effortlab(&["check", "a.zip", "--recompute", "--mirror", "."])).exits(0);
}

#[test]
fn a_public_log_quotes_no_error_about_private_rows() {
    for (load, is_public, is_quoted) in [
        ("", "false", true),
        ("", "true", false),
        (", share: true", "true", true),
    ] {
        let project = project(&format!("path: data.csv, types: {{name: number}}{load}"));
        let failed = (project.with_variable("EFFORTLAB_PUBLIC_LOG", is_public)).effortlab(&["run"]);
        let failed = failed.exits(1).says("rows failed");
        assert_eq!(
            failed.stderr.contains("Zelmira"),
            is_quoted,
            "{}",
            failed.stderr
        );
    }
}

#[test]
fn a_share_that_releases_nothing_fails_a_strict_check() {
    let project = project("path: data.csv");
    let copy =
        "stages:\n  copy: {kind: prepare, data: rows, label: x, groups: {name: }, share: true}";
    project.edit("pipeline.yaml", "stages:", copy);
    project.effortlab(&["lock"]).exits(0);
    project.effortlab(&["check"]).exits(0);
    (project.effortlab(&["check", "--strict"]).exits(3))
        .says("`share` has no effect on `population`");
}
