//! The index of a large run never stands in for a record that has changed or gone.

use std::fs;

use super::contents;
use crate::project::{Project, wait_until};

const SWEEP: &str = "
version: 1
stages:
  step:
    kind: command
    matrix: {i: {from: 1, to: 520, step: 1}}
    run: [sh, -c, '(echo n; echo ${i}; cat $$HOME/unseen) > out.csv']
    outputs: {out: table}
";

#[test]
fn a_forced_a_removed_and_an_evicted_result_are_all_noticed() {
    let project = Project::new(SWEEP).with("unseen", "-1\n");
    let home = project.path("");
    let project = project
        .with_variable("HOME", home)
        .with_variable("EFFORTLAB_PRODUCER", "ci");
    let index = || {
        let is_there = || {
            project.run(&[]).ran().is_empty()
                && project.path("cache/v1/indexes").exists()
                && !contents(&project.path("cache/v1/indexes")).is_empty()
        };
        wait_until("an index", is_there);
    };
    let first = project.run(&[]).digests();
    index();
    assert_eq!(project.run(&[]).digests(), first);

    // Another pipeline computes the same keys anew.
    project.write("unseen", "-2\n");
    project.write("other.yaml", SWEEP);
    let forced = project.run(&["other.yaml", "--force"]).digests();
    assert_ne!(forced, first);
    assert_eq!(project.run(&[]).digests(), forced);

    for area in ["records", "objects"] {
        index();
        let folder = project.path("cache/v1").join(area);
        let names = contents(&folder).into_keys();
        names.for_each(|name| fs::remove_file(folder.join(name)).unwrap());
        assert_eq!(project.run(&[]).ran().len(), 520, "{area}");
    }
    index();
    project
        .effortlab(&["cache", "verify", "--evict-producer", "ci"])
        .exits(0);
    assert_eq!(project.run(&[]).ran().len(), 520);
}
