//! A store of format 1, as committed, which every later release must open. Never write it anew.

use super::{address, contents, lay};
use crate::project::{Project, repository};

fn fixture() -> Project {
    let project = Project::empty().with("effortlab.yaml", "cache: store");
    let files = contents(&repository("tests/fixtures/store/format-1"));
    lay(&project, "", &files);
    project
}

#[test]
fn every_file_is_read_and_found_sound() {
    let project = fixture();
    let stats = project.effortlab(&["cache", "stats", "--json"]).json();
    assert_eq!(stats["producers"], serde_json::json!({"good": 3, "bad": 1}));
    assert_eq!(stats["evicted_records"], 1);
    assert_eq!(stats["downloads"]["files"], 1);
    assert_eq!(stats["pipelines"], serde_json::json!(["pipeline.yaml"]));
    let outcome = project.effortlab(&["cache", "verify"]).exits(0);
    outcome.says("13 files checked, 0 damaged");
}

/// A kind whose version is raised stops finding its old results; its stage then leaves this list.
#[test]
fn its_results_are_found_both_as_a_cache_and_as_a_remote() {
    let has_fma = |project: &Project| !project.effortlab(&["plan"]).stdout.contains("without FMA");
    let project = fixture();
    if !has_fma(&project) {
        return eprintln!("this processor has keys of its own");
    }
    assert_eq!(project.run(&[]).with_status("cached"), ["parts"]);
    // That run has added the other two to the store.
    let stages = ["rows", "people", "parts"];
    let remote = format!("{}/store", address(&project));
    let elsewhere = ["--cache", "other", "--remote", &remote];
    assert_eq!(project.run(&elsewhere).with_status("fetched"), stages);
    let shown = project.effortlab(&["show", "parts.test", "--format", "csv"]);
    assert_eq!(shown.stdout, "x,y,g\n3,30,a\n4,40,b\n");
}
