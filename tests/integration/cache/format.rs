//! A store of format 1, as committed, which every later release must open. Never write it anew.

use effortlab::table::{Column, Table};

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

#[test]
fn its_tables_hold_their_rows() {
    let project = fixture();
    let store = effortlab_store::Store::open(&project.path("store"));
    let mut outputs = store.records().flat_map(|encoded| encoded.record.outputs);

    let expected = [
        ("x", Column::floats([3.0, 4.0])),
        ("y", Column::floats([30.0, 40.0])),
        ("g", Column::texts(["a", "b"].map(Some))),
    ];
    let has_them = |table: Table| {
        table
            .columns()
            .eq(expected.iter().map(|(name, column)| (*name, column)))
    };
    assert!(outputs.any(|stored| has_them(store.table(&stored).unwrap())));
}

#[test]
fn it_serves_as_a_cache_and_as_a_remote_for_todays_results() {
    let (project, stages) = (fixture(), ["rows", "people", "parts"]);
    project.run(&[]);
    let remote = format!("{}/store", address(&project));
    let elsewhere = ["--cache", "other", "--remote", &remote];
    assert_eq!(project.run(&elsewhere).with_status("fetched"), stages);
    let shown = project.effortlab(&["show", "parts.test", "--format", "csv"]);
    assert_eq!(shown.stdout, "x,y,g\n3,30,a\n4,40,b\n");
}
