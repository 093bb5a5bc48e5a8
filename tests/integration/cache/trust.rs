//! A wrong result on a remote can be traced, shown wrong and evicted, and no record can do other harm.

use std::fs;

use super::{address, contents};
use crate::{
    project::{Project, files_below},
    services::web::Host,
    study::{self, Results},
};

/// A member of a team. The stage gives what the file `machine` says, which is not in its key.
#[cfg(unix)]
fn member(name: &str, answer: u8, remote: &Project) -> Project {
    Project::new(
        "version: 1
stages:
  sum: {kind: command, run: [sh, -c, 'cp $$HOME/machine out.csv'], outputs: {out: table}, share: true}
  copy: {kind: command, run: [cp, a.parquet, out.parquet], inputs: {a: sum}, outputs: {out: table}, share: true}",
    )
    .with("machine", format!("x\n{answer}\n"))
    .with_variable("EFFORTLAB_PRODUCER", name)
    .with_variable("EFFORTLAB_REMOTE", address(remote))
}

#[test]
#[cfg(unix)]
fn a_wrong_result_is_traced_shown_wrong_and_evicted_for_everyone() {
    for by_producer in [false, true] {
        let remote = Project::empty();
        let host = Host::of(remote.path(""));
        let faulty = member("faulty", 5, &remote);
        faulty.run(&["--push"]);
        let teammate = member("teammate", 4, &remote);
        let reader = member("reader", 4, &remote).with_variable("EFFORTLAB_REMOTE", host.address());
        for project in [&teammate, &reader] {
            project.effortlab(&["cache", "pull"]).exits(0);
            assert_eq!(project.show("copy")[0]["x"], 5);
        }

        let auditor = member("auditor", 4, &remote);
        assert_eq!(auditor.run(&[]).tasks()[0].1["producer"], "faulty");
        let verify = |more: &[&str]| auditor.effortlab(&[&["cache", "verify"], more].concat());
        let found = verify(&["--recompute", "all", "--json"]).exits(3).json();
        let wrong = &found["wrong"][0];
        assert_eq!([&wrong["task"], &wrong["producer"]], ["sum", "faulty"]);
        let push = auditor.effortlab(&["cache", "push"]).exits(1);
        push.says("the remote has another result for it, by faulty");
        let eviction = match by_producer {
            true => ["--push", "--evict-producer", "faulty"],
            false => ["--push", "--evict", wrong["record"].as_str().unwrap()],
        };
        verify(&eviction).exits(0).says("evicted");

        // Not even its producer can push it back.
        faulty.effortlab(&["cache", "push"]).exits(0);
        for project in [&teammate, &reader] {
            assert_eq!(project.show("copy")[0]["x"], 4);
        }
        auditor.effortlab(&["cache", "push"]).exits(0);
        let newcomer = member("newcomer", 9, &remote);
        assert_eq!(newcomer.show("copy")[0]["x"], 4);
    }
}

/// Rewrites each record, and seals it again so that only its content is wrong.
pub fn forge(remote: &Project, change: impl Fn(&mut serde_json::Value)) {
    forge_in(&remote.path(""), change);
}

pub fn forge_in(store: &std::path::Path, change: impl Fn(&mut serde_json::Value)) {
    let folder = store.join("v1/records");
    for (name, bytes) in contents(&folder) {
        let text = String::from_utf8(bytes).unwrap();
        let lines: Vec<&str> = text.lines().collect();
        let mut record = serde_json::from_str(lines[1]).unwrap();
        change(&mut record);
        let body = format!("{record}\n{}\n", lines[2]);
        let sealed = format!("{}\n{body}", blake3::hash(body.as_bytes()));
        fs::write(folder.join(name), sealed).unwrap();
    }
}

#[test]
fn a_record_that_names_a_path_or_the_wrong_table_is_not_believed() {
    let original = Project::empty();
    study::project().run(&["--remote", &address(&original), "--push"]);
    let objects = contents(&original.path("v1/objects"));
    let (name, bytes) = objects.iter().next().unwrap();
    let other = name.file_stem().unwrap().to_str().unwrap();
    for (field, value) in [
        ("object", "../../../outside"),
        ("name", "../../../outside"),
        ("object", other),
    ] {
        let remote = Project::empty();
        super::lay(&remote, "", &contents(&original.path("")));
        forge(&remote, |record| {
            record["outputs"][0][field] = value.into();
            if value == other {
                record["outputs"][0]["bytes"] = bytes.len().into();
            }
        });
        let project = study::project().with_variable("EFFORTLAB_REMOTE", address(&remote));
        project.effortlab(&["cache", "pull"]);
        assert_eq!(&Results::of(&project, &[]), Results::clean(), "{field}");
        let files = files_below(&project.path(""));
        assert!(
            !files
                .iter()
                .any(|f| f.to_str().unwrap().contains("outside"))
        );
    }
}
