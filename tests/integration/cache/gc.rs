//! `cache gc` and `cache stats`.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::contents;
use crate::{
    project::{Outcome, Project},
    study::{self, TASKS},
};

fn gc(project: &Project, more: &[&str]) -> Outcome {
    let arguments = [&["cache", "gc", "--grace", "0s"], more].concat();
    project.effortlab(&arguments).exits(0)
}

fn files(project: &Project) -> BTreeSet<PathBuf> {
    let names = contents(&project.path("cache")).into_keys();
    names.map(|name| Path::new("cache").join(name)).collect()
}

#[test]
fn a_dry_run_lists_exactly_what_goes_and_that_is_what_no_last_run_used() {
    let project = study::project().with("cache/v2/objects/newer", "kept");
    project.run(&["--set", "lambda=0.5"]);
    project.run(&[]);
    let before = files(&project);
    project.effortlab(&["cache", "gc"]).exits(0);
    let listed = gc(&project, &["--dry-run"]).stdout;
    assert_eq!(files(&project), before, "recent files are spared");
    gc(&project, &[]);
    let listed: BTreeSet<_> = listed.lines().map(PathBuf::from).collect();
    assert_eq!(&before - &files(&project), listed);
    assert_eq!(project.run(&[]).ran().len(), 0);
    assert_eq!(project.run(&["--set", "lambda=0.5"]).ran().len(), 5);
    gc(&project, &["--max-size", "0"]);
    // The history has only what its runs need.
    let runs: Vec<serde_json::Value> =
        serde_json::from_str(&project.effortlab(&["runs", "--json"]).stdout).unwrap();
    assert_eq!(runs.len(), 3);
    for run in runs {
        project
            .effortlab(&["runs", "--forget", "--run", run["id"].as_str().unwrap()])
            .exits(0);
    }
    assert_eq!(
        files(&project),
        [
            "cache/v1/.gitignore".into(),
            "cache/v2/objects/newer".into()
        ]
        .into()
    );
}

#[test]
fn another_project_is_spared_until_it_is_too_old_or_the_cache_too_large() {
    let project = study::project();
    let other = study::sweep(2).with_variable("EFFORTLAB_CACHE", project.path("cache"));
    let stats = || project.effortlab(&["cache", "stats", "--json"]).json();
    let run_other_long_ago = || {
        let ran = other.run(&[]).ran().len();
        for name in contents(&project.path("cache")).into_keys() {
            let path = project.path("cache").join(name);
            let file = fs::File::options().write(true).open(path).unwrap();
            let long_ago = SystemTime::now() - Duration::from_secs(40 * 86400);
            file.set_modified(long_ago).unwrap();
        }
        project.run(&[]);
        ran
    };
    assert_eq!(run_other_long_ago(), 9);
    assert_eq!(stats()["records"]["files"], TASKS + 9);
    assert_eq!(stats()["pipelines"].as_array().unwrap().len(), 2);
    gc(&project, &["--older-than", "50d"]);
    assert_eq!(run_other_long_ago(), 0);
    gc(&project, &["--older-than", "30d"]);
    assert_eq!(stats()["records"]["files"], TASKS);

    assert_eq!(run_other_long_ago(), 9);
    let size = ["records", "objects"].map(|area| stats()[area]["bytes"].as_u64().unwrap());
    let limit = (size[0] + size[1] - 1).to_string();
    gc(&project, &["--max-size", &limit]);
    assert_eq!(stats()["records"]["files"], TASKS);
    assert_eq!(project.run(&[]).ran().len(), 0);
}

#[test]
fn what_a_lock_file_needs_is_spared_while_that_file_exists() {
    let project = study::project();
    project.effortlab(&["lock"]).exits(0);
    project.run(&["--set", "lambda=0.5"]);
    gc(&project, &["--max-size", "0"]).says("a running job needs it");
    assert_eq!(project.run(&[]).ran().len(), 0);
    fs::remove_file(project.path("pipeline.lock")).unwrap();
    gc(&project, &["--max-size", "0"]);
    assert_eq!(project.run(&[]).ran().len(), TASKS);
}

#[test]
#[cfg(unix)]
fn what_a_running_job_needs_is_spared() {
    let project = study::project();
    let script =
        "touch $$HOME/begun; until [ -e $$HOME/go ]; do sleep 0.05; done; cp a.parquet b.parquet";
    let slow = format!(
        "  slow: {{kind: command, run: [sh, -c, '{script}'], inputs: {{a: credit}}, outputs: {{b: table}}}}"
    );
    project.write("pipeline.yaml", format!("{}{slow}", study::PIPELINE));
    let child = project.command(&["run", "--jobs", "1"]).spawn().unwrap();
    crate::project::wait_until("the task begins", || project.path("begun").exists());
    let before = files(&project);
    gc(&project, &["--max-size", "0"]);
    let after = files(&project);
    project.write("go", "");
    Outcome::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(after, before);
}
