//! What is read from a path stays on the machine until a stage says otherwise.

use sha2::Digest as _;

use super::{address, contents};
use crate::{
    project::Project,
    services::web::Host,
    study::{self, TASKS},
};

/// The study with no word on sharing.
fn private(remote: &Project) -> Project {
    let project = study::project().with_variable("EFFORTLAB_REMOTE", address(remote));
    project.edit("pipeline.yaml", "    share: $share\n", "");
    project
}

fn share_the_audit(project: &Project) {
    let shared = "kind: evaluate, share: true";
    project.edit("pipeline.yaml", "kind: evaluate", shared);
}

fn would_leave(project: &Project) -> Vec<String> {
    let dry_run = ["cache", "push", "--dry-run", "--json"];
    let listed = project.effortlab(&dry_run).exits(0).json();
    let tasks = listed["moved"].as_array().unwrap().iter();
    let stage = |moved: &serde_json::Value| {
        let task = moved["task"].as_str().unwrap();
        task.split('[').next().unwrap().to_owned()
    };
    let mut stages: Vec<_> = tasks.map(stage).collect();
    stages.dedup();
    stages
}

#[test]
fn private_data_is_neither_pushed_nor_asked_about_and_the_push_says_so() {
    let remote = Project::empty();
    let project = private(&remote);
    for outcome in [
        project.run(&["--push"]),
        project.effortlab(&["cache", "push"]).exits(0),
    ] {
        outcome
            .says("held back as private: audit, credit, fit, parts, people, summary")
            .says("need `share: true` where their privacy starts: credit");
    }
    assert!(contents(&remote.path("")).is_empty());
    let host = Host::of(remote.path(""));
    private(&remote).run(&["--remote", &host.address()]);
    assert!(host.requests().iter().all(|r| r.contains("evictions")));
}

#[test]
fn sharing_is_inherited_unless_another_input_is_private() {
    let remote = Project::empty();
    let project = private(&remote);
    project.run(&[]);
    let shared = "kind: train\n    share: true";
    project.edit("pipeline.yaml", "kind: train", shared);
    assert_eq!(would_leave(&project), ["fit"], "the audit also reads rows");
    share_the_audit(&project);
    assert_eq!(would_leave(&project), ["audit", "fit", "summary"]);
    let push = project.run(&["--push"]);
    assert_eq!(push.ran().len(), 0);
    push.says("are shared as their stages say: fit.history, fit.model, fit.search, fit.weights");
    assert_eq!(contents(&remote.path("v1/records")).len(), 9);
}

#[test]
fn a_teammate_without_the_pinned_file_gets_what_was_shared() {
    for shares_all in [true, false] {
        let remote = Project::empty();
        let [author, teammate] = [(); 2].map(|()| {
            let project = private(&remote);
            let digest = hex::encode(sha2::Sha256::digest(project.read("german.data")));
            let share = if shares_all { "\n    share: true" } else { "" };
            let pinned = format!("kind: load\n    sha256: {digest}{share}");
            project.edit("pipeline.yaml", "kind: load", &pinned);
            share_the_audit(&project);
            project
        });
        author.run(&["--push"]);
        std::fs::remove_file(teammate.path("german.data")).unwrap();
        let pulled = teammate.effortlab(&["cache", "pull", "--json"]).exits(0);
        let expected = if shares_all { TASKS } else { 5 };
        assert_eq!(pulled.json()["moved"].as_array().unwrap().len(), expected);
        assert_eq!(teammate.run(&["--remote", "none"]).ran().len(), 0);
        assert_eq!(teammate.show("audit"), author.show("audit"));

        // Other settings need the rows, which only one of the two authors shared.
        let changed = teammate.effortlab(&["run", "--json", "--set", "lambda=0.5"]);
        if shares_all {
            assert_eq!(changed.exits(0).ran().len(), 5);
        } else {
            changed.exits(1).says("german.data is not to be had");
        }
    }
}

/// The study with its private file pinned, and only the audit's metrics shared.
pub fn sharing_metrics(remote: &Project) -> Project {
    let project = private(remote);
    let digest = hex::encode(sha2::Sha256::digest(project.read("german.data")));
    project.edit(
        "pipeline.yaml",
        "kind: load",
        &format!("kind: load\n    sha256: {digest}"),
    );
    project.edit(
        "pipeline.yaml",
        "kind: evaluate",
        "kind: evaluate, share: [metrics]",
    );
    project
}

#[test]
fn metrics_are_shared_alone_and_a_teammate_without_the_data_checks_them() {
    let remote = Project::empty();
    let [author, teammate, colleague] = [(); 3].map(|()| sharing_metrics(&remote));
    let rows = "stages:\n  rows: {kind: sql, inputs: {p: audit.people}, query: select count(*) as n from p}\n";
    for project in [&author, &teammate, &colleague] {
        project.edit("pipeline.yaml", "stages:\n", rows);
    }
    author.effortlab(&["lock", "--push"]).exits(0);
    let outputs = author.run(&[]).digests().into_iter();
    let shared = outputs.filter_map(|(task, outputs)| match &task[..3] {
        "aud" => Some(outputs["metrics"].to_string()),
        "sum" => Some(task),
        _ => None,
    });
    let shared = std::collections::BTreeSet::from_iter(shared);
    assert_eq!(contents(&remote.path("v1/objects")).len(), shared.len());

    teammate.write("pipeline.lock", author.read("pipeline.lock"));
    let digest = hex::encode(sha2::Sha256::digest(teammate.read("german.data")));
    std::fs::remove_file(teammate.path("german.data")).unwrap();
    teammate
        .effortlab(&["check", "--locked", "--require-all"])
        .exits(0);
    assert!(
        teammate
            .read("results/pipeline/report.html")
            .contains(&digest)
    );
    assert_eq!(teammate.show("audit"), author.show("audit"));
    teammate
        .effortlab(&["show", "audit.people"])
        .exits(1)
        .says("that output is private");
    teammate
        .effortlab(&["check", "--recompute"])
        .exits(1)
        .says("german.data is not to be had");
    teammate
        .effortlab(&["cache", "verify", "--recompute", "all"])
        .exits(0);

    assert_eq!(colleague.show("rows"), author.show("rows"));
    author.edit("pipeline.yaml", "[metrics]", "[metric]");
    author
        .effortlab(&["validate"])
        .exits(2)
        .says("no output `metric` to share");
}

#[test]
fn a_run_with_the_data_gives_the_warnings_that_were_not_shared() {
    let remote = Project::empty();
    let [author, colleague] = [(); 2].map(|()| sharing_metrics(&remote));
    author.run(&[]);
    super::trust::forge_in(&author.path("cache"), |record| {
        record["warnings"] = serde_json::json!(["Zelmira has no age"]);
    });
    author.effortlab(&["cache", "push"]).exits(0);
    let ran = colleague.run(&[]).ran();
    assert_eq!(
        ran.iter().filter(|task| task.starts_with("audit")).count(),
        4
    );
    assert_eq!(
        ran.len(),
        TASKS - 1,
        "only the report's warning could be shared"
    );
}

#[test]
#[cfg(unix)]
fn a_list_of_outputs_keeps_the_log_and_the_others_at_home() {
    let remote = Project::empty();
    let script = "cat $$HOME/name; echo x > open.csv; (echo name; cat $$HOME/name) > closed.csv";
    let stage = format!(
        "kind: command, run: [sh, -c, '{script}'], outputs: {{open: table, closed: table}}, share: [open]"
    );
    let project = Project::new(&format!("version: 1\nstages: {{one: {{{stage}}}}}"))
        .with("name", "Zelmira\n");
    project
        .run(&["--remote", &address(&remote), "--push"])
        .says("pushed 1");
    assert!(
        super::holds(&project.path("cache/v1/records"), "Zelmira")
            && !super::holds(&remote.path(""), "Zelmira")
    );
    assert_eq!(contents(&remote.path("v1/objects")).len(), 1);
}
