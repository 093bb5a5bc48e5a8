//! A failed task and Ctrl-C stop what depends on them, and keep all finished work.
#![cfg(unix)]

use rustix::process::Signal;

use crate::project::{Outcome, Project, signal, wait_until};

/// `middle` runs `$HOME/step.sh`, which is not in its key.
fn project(step: &str) -> Project {
    let job = |script: &str, more: &str| {
        format!(
            "{{kind: command, run: [sh, -c, '{script}; echo x > out.csv; echo 1 >> out.csv'], outputs: {{out: table}}, {more}}}"
        )
    };
    Project::new(&format!(
        "version: 1\nstages:\n  first: {}\n  middle: {}\n  last: {}\n  aside: {}\n",
        job(": first", ""),
        job(". $$HOME/step.sh", "inputs: {a: first}"),
        job(": last", "inputs: {a: middle}"),
        job(": aside", ""),
    ))
    .with("step.sh", step)
}

#[test]
fn a_failure_stops_its_dependants_and_keeps_what_finished() {
    let project = project("echo no luck >&2; exit 4");
    let run = |more: &[&str]| {
        project
            .effortlab(&[&["run", "--json", "--jobs", "1"], more].concat())
            .exits(1)
    };
    let stopped = run(&[]).says("middle failed").says("no luck");
    assert_eq!(stopped.ran(), ["first"]);
    assert_eq!(stopped.with_status("skipped"), ["last", "aside"]);
    let went_on = run(&["--keep-going"]);
    assert_eq!(went_on.ran(), ["aside"]);
    assert_eq!(went_on.with_status("skipped"), ["last"]);
    project.write("step.sh", "");
    assert_eq!(project.run(&[]).ran(), ["middle", "last"]);
}

#[test]
fn ctrl_c_exits_with_130_and_the_next_run_goes_on() {
    let project = project("touch $HOME/begun; sleep 100");
    let mut command = project.command(&["run", "--json", "--jobs", "1"]);
    let child = command.spawn().unwrap();
    wait_until("the slow task begins", || project.path("begun").exists());
    signal(&child, Signal::INT);
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    let outcome = outcome.exits(130).says("finished tasks are kept");
    assert_eq!(outcome.ran(), ["first"]);
    project.write("step.sh", "");
    assert_eq!(project.run(&[]).ran(), ["middle", "last", "aside"]);
}

#[test]
fn ctrl_c_stops_a_long_fit() {
    let project = crate::study::project();
    project.edit("pipeline.yaml", "epochs: 10", "epochs: 1000000");
    let child = project.command(&["run", "--json"]).spawn().unwrap();
    let records = || crate::project::files_below(&project.path("cache/v1/records"));
    let is_record = |path: &&std::path::PathBuf| path.file_name().unwrap().len() == 64;
    wait_until("the data is split", || {
        records().iter().filter(is_record).count() == 4
    });
    signal(&child, Signal::INT);
    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(outcome.ran().len(), 4);
}
