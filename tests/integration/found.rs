//! What a `command` turns out to use reruns it, and a failed one leaves its log.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

fn job(run: &str) -> String {
    format!(
        "version: 1\nstages:\n  job: {{kind: command, run: {run}, outputs: {{out: table}}, share: true}}"
    )
}

fn with_program(project: Project, answer: u8) -> Project {
    project.write(
        "bin/measure",
        format!("#!/bin/sh\nprintf 'x\\n{answer}\\n' > out.csv\n"),
    );
    fs::set_permissions(
        project.path("bin/measure"),
        fs::Permissions::from_mode(0o700),
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    project.with_variable("PATH", path)
}

#[test]
fn a_file_in_the_arguments_reruns_the_program() {
    let project = Project::empty().with("score.sh", "printf 'x\\n1\\n' > out.csv\n");
    project.write(
        "pipeline.yaml",
        job(&format!("[sh, {:?}]", project.path("score.sh"))),
    );
    assert_eq!(project.show("job")[0]["x"], 1);
    project.edit("score.sh", "1", "2");
    project
        .effortlab(&["plan"])
        .says("job: 1 task will run: file score.sh: ");
    assert_eq!(project.show("job")[0]["x"], 2);
    project.edit("score.sh", "2", "1");
    assert!(project.run(&[]).ran().is_empty());

    // Only the result in use outlives a collection, and it is still found.
    project.effortlab(&["cache", "gc", "--grace=0s"]).exits(0);
    assert!(project.run(&[]).ran().is_empty());
    project.edit("score.sh", "1", "2");
    assert_eq!(project.run(&[]).ran(), ["job"]);
}

#[test]
fn an_executable_binds_its_own_machine_and_no_teammate() {
    let remote = Project::empty();
    let member = |name, answer| {
        with_program(Project::new(&job("[measure]")), answer)
            .with_variable("EFFORTLAB_PRODUCER", name)
            .with_variable(
                "EFFORTLAB_REMOTE",
                format!("file://{}", remote.path("").display()),
            )
    };
    let author = member("author", 1);
    author.run(&["--push"]);
    assert_eq!(member("teammate", 2).show("job")[0]["x"], 1);

    author.edit("bin/measure", "n1", "n3");
    author.effortlab(&["plan"]).says("program measure: ");
    fs::remove_dir_all(author.path("cache")).unwrap();
    assert_eq!(author.show("job")[0]["x"], 3);
}

#[test]
fn a_failed_program_is_not_run_again_for_its_log() {
    let script = "echo x >> $$HOME/runs; echo first clue; seq 50000; test -e $$HOME/mended && echo x > out.csv";
    let project = Project::new(&job(&format!("[sh, -c, '{script}']")));
    project
        .effortlab(&["run"])
        .exits(1)
        .says("its whole log and its folder are in cache/v1/failed/job-");
    let log = project.effortlab(&["show", "job", "--log"]).exits(0).stdout;
    assert!(log.starts_with("== job, which failed\nfirst clue\n1\n") && log.ends_with("\n50000\n"));
    assert_eq!(project.read("runs"), "x\n");

    project.write("mended", "");
    project
        .effortlab(&["run", "--stream"])
        .exits(0)
        .says("job | first clue\n");
    assert_eq!(
        fs::read_dir(project.path("cache/v1/failed"))
            .unwrap()
            .count(),
        0
    );
}
