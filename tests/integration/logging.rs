//! The log, its filter in `EFFORTLAB_LOG`, and the timeline of `--trace`.
#![cfg(unix)]

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::Value as Json;
use sha2::Digest as _;

use crate::{
    project::{Outcome, Project, files_below, signal, wait_until},
    services::web::{Host, Reply},
};

/// `job` reads `rows`, and runs `$HOME/step.sh`, which is not in its key.
fn project(step: &str) -> Project {
    Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv, share: true}
  job:
    kind: command
    run: [sh, -c, '. $$HOME/step.sh; echo x > out.csv; echo 1 >> out.csv', hunter2]
    env: [TOKEN]
    share: true
    inputs: {a: rows}
    outputs: {out: table}",
    )
    .with("rows.csv", "x,y\n1,2\n3,4\n")
    .with("step.sh", step)
    .with_variable("TOKEN", "hunter2")
}

#[track_caller]
fn assert_logged(outcome: &Outcome, words: &[&str]) {
    let has_all = |line: &str| words.iter().all(|word| line.contains(word));
    assert!(
        outcome.stderr.lines().any(has_all),
        "no line has {words:?}:\n{}",
        outcome.stderr
    );
}

/// The names of a timeline's slices, each of which must end on its own thread, and of its instants.
#[track_caller]
fn timeline(project: &Project) -> Vec<String> {
    let events: Vec<Json> = serde_json::from_str(&project.read("trace.json")).unwrap();
    let (mut open, mut names) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for event in events.iter().filter(|event| event["ph"] != "M") {
        assert!(event["ts"].is_number(), "{event}");
        let (stack, name) = (
            open.entry(event["tid"].as_u64()).or_default(),
            &event["name"],
        );
        match event["ph"].as_str().unwrap() {
            "B" => stack.push(name),
            "E" => assert_eq!(stack.pop(), Some(name)),
            other => assert_eq!(other, "i"),
        }
        names.push(name.as_str().unwrap().to_owned());
    }
    assert!(open.values().all(Vec::is_empty), "{open:?}");
    names
}

#[track_caller]
fn assert_traced(project: &Project, wanted: &[&str]) {
    let names = timeline(project);
    for name in wanted {
        assert!(names.iter().any(|n| n == name), "no `{name}` in {names:?}");
    }
}

#[test]
fn nothing_is_logged_unasked_and_each_verbose_flag_adds_a_level() {
    let project = project("");
    assert_eq!(project.run(&["--quiet"]).stderr, "");
    let once = project.run(&["-v", "--force"]);
    assert_logged(&once, &["effortlab::plan", "tasks=2"]);
    assert_logged(
        &once,
        &["effortlab::task", "computed", "task=job", "seconds="],
    );
    assert_logged(&once, &["effortlab::program", "exited", "exit status: 0"]);
    assert!(!once.stderr.contains("DEBUG") && !once.stderr.contains('\x1b'));
    let twice = project.run(&["-vv"]);
    let key = twice.tasks()[1].1["key"].as_str().unwrap().to_owned();
    assert_logged(
        &twice,
        &["effortlab::key", "task=job", &key, "input inputs.a"],
    );
}

#[test]
fn the_filter_picks_targets_and_a_miss_has_its_reason() {
    let project = project("").with_variable("EFFORTLAB_LOG", "off, effortlab::cache=debug,");
    let files = |area: &str| {
        let files = files_below(&project.path("cache/v1").join(area)).into_iter();
        files.filter(|file| !file.ends_with(".keep"))
    };
    let cold = project.run(&["--quiet"]);
    assert_logged(&cold, &["miss", "task=job", "reason=no record"]);
    assert!(cold.stderr.lines().all(|l| l.contains("effortlab::cache")));
    let warm = project.run(&["-v"]);
    assert_logged(&warm, &["hit", "task=job"]);
    assert_logged(&warm, &["effortlab::plan"]);
    assert_logged(&project.run(&["--force"]), &["miss", "reason=--force"]);
    files("objects").for_each(|file| fs::remove_file(file).unwrap());
    assert_logged(&project.run(&[]), &["miss", "`out` is missing"]);
    files("records").for_each(|file| fs::write(file, "?").unwrap());
    let mended = project.run(&[]);
    assert_logged(&mended, &["miss", "the record is damaged"]);
    let key = mended.tasks()[1].1["key"].as_str().unwrap().to_owned();
    project
        .effortlab(&["cache", "verify", "--evict", &key])
        .exits(0);
    assert_logged(&project.run(&[]), &["task=job", "the record is evicted"]);
}

#[test]
fn a_bad_filter_is_named() {
    let with = |filter| project("").with_variable("EFFORTLAB_LOG", filter);
    let refused = with("effortlab=loud");
    refused
        .effortlab(&["run"])
        .exits(2)
        .says("EFFORTLAB_LOG=`effortlab=loud` is not a valid filter");
    assert!(!refused.path("cache").exists());
    with("debgu")
        .run(&[])
        .says("warning: `debgu` in EFFORTLAB_LOG")
        .says("did you mean `debug`?");
    with("effortlab::cahce=debug")
        .run(&[])
        .says("did you mean `effortlab::cache`?");
}

#[test]
fn transfers_are_logged_and_traced() {
    let remote = Project::empty();
    let address = format!("file://{}", remote.path("").display());
    let flags = ["-vv", "--trace", "trace.json", "--remote", &address];
    let (first, second) = (project(""), project(""));
    let pushed = first.run(&[&flags[..], &["--push"]].concat());
    assert_logged(&pushed, &["remote miss", "rows", "reason=no record"]);
    assert_logged(&pushed, &["effortlab::transfer", "uploaded", "bytes="]);
    assert_traced(&first, &["look up rows", "push job"]);
    let pulled = second
        .effortlab(&[&["cache", "pull"], &flags[..]].concat())
        .exits(0);
    assert_logged(&pulled, &["remote hit", "job"]);
    assert_logged(&pulled, &["effortlab::transfer", "fetched", "found=true"]);
    assert_traced(&second, &["fetch out"]);
}

#[test]
fn no_secret_reaches_the_log_or_the_timeline() {
    const TABLE: &[u8] = b"x\n1\n";
    let host = Host::new(|path, _| match path {
        "rows.csv" => Reply::Body(TABLE.into()),
        _ => Reply::Status(500),
    });
    let address = |path| {
        format!(
            "http://me:hunter2@127.0.0.1:{}/{path}?sig=hunter2",
            host.port
        )
    };
    let digest = hex::encode(sha2::Sha256::digest(TABLE));
    for remote in [address("cache"), "s3://bucket/cache".to_owned()] {
        let project = project("echo $TOKEN")
            .with_variable("EFFORTLAB_LOG", "trace")
            .with_variable("EFFORTLAB_OFFLINE", "0")
            .with_variable("AWS_ENDPOINT_URL", host.address())
            .with_variable("AWS_ACCESS_KEY_ID", "hunter2")
            .with_variable("AWS_SECRET_ACCESS_KEY", "hunter2")
            .with_variable("AWS_SESSION_TOKEN", "hunter2");
        let source = format!("url: '{}', sha256: '{digest}'", address("rows.csv"));
        project.edit("pipeline.yaml", "path: rows.csv", &source);
        let outcome = project.run(&["--trace", "trace.json", "--remote", &remote]);
        assert_logged(&outcome, &["request failed", "status 500"]);
        assert_logged(&outcome, &["download ended", "bytes=4"]);
        let all = outcome.stderr + &project.read("trace.json");
        for secret in ["hunter2", "X-Amz", &blake3::hash(b"hunter2").to_hex()] {
            assert!(!all.contains(secret), "{secret} is in:\n{all}");
        }
    }
}

#[test]
fn slurm_commands_and_job_states_are_logged_and_traced() {
    let project = project("").with("effortlab.yaml", "slurm: {retries: 0}");
    for (command, answer) in [("bin/sbatch", "7"), ("bin/squeue", "7_0|TIMEOUT|None")] {
        project.write(command, format!("#!/bin/sh\necho '{answer}'\n"));
        fs::set_permissions(project.path(command), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = project.path("bin");
    let project = project.with_variable("PATH", path);
    let arguments = ["run", "-vv", "--executor=slurm", "--trace=trace.json"];
    let outcome = project.effortlab(&arguments).exits(1);
    assert_logged(&outcome, &["effortlab::slurm", "submitted", "array=7"]);
    assert_logged(&outcome, &["polled", "job=7_0", "TIMEOUT"]);
    assert_logged(&outcome, &["attempt failed", "task=rows"]);
    assert_traced(&project, &["slurm sbatch", "slurm squeue"]);
}

#[test]
fn the_timeline_ignores_the_filter_and_adds_no_log() {
    let project = project("");
    assert_eq!(project.run(&["-q", "--trace", "trace.json"]).stderr, "");
    let slices = [
        "plan pipeline.yaml",
        "run",
        "task rows",
        "stage load",
        "program sh",
        "write out",
        "miss",
    ];
    assert_traced(&project, &slices);
    let project = project.with_variable("EFFORTLAB_LOG", "off");
    project.run(&["--trace", "trace.json"]);
    assert_traced(&project, &["run", "hit"]);
    assert!(!timeline(&project).contains(&"task job".to_owned()));
}

#[test]
fn the_timeline_is_complete_after_a_failure_or_an_interruption() {
    let (project, arguments) = (project("exit 4"), ["run", "--trace", "trace.json"]);
    project.effortlab(&arguments).exits(1);
    assert_traced(&project, &["task job", "failed"]);
    project.write("step.sh", "touch $HOME/begun; sleep 100");
    let child = project.command(&arguments).spawn().unwrap();
    wait_until("the program runs", || project.path("begun").exists());
    signal(&child, Signal::INT);
    Outcome::from(child.wait_with_output().unwrap()).exits(130);
    assert_traced(&project, &["program sh", "skipped"]);
    project.write("pipeline.yaml", "version: 7");
    project.effortlab(&arguments).exits(2);
    assert_traced(&project, &["plan pipeline.yaml"]);
}

#[test]
fn a_timeline_that_cannot_be_written_is_an_error() {
    let project = project("");
    let run = |file| project.effortlab(&["run", "--trace", file]);
    run("nowhere/trace.json")
        .exits(1)
        .says("cannot write the trace nowhere/trace.json");
    run("pipeline.yaml").exits(2).says("would overwrite");
    assert!(
        project.read("pipeline.yaml").starts_with("version") && !project.path("cache").exists()
    );
    #[cfg(target_os = "linux")]
    run("/dev/full").exits(1).says("cannot write the trace");
}

#[test]
fn events_are_lines_of_json_with_progress_warnings_and_errors() {
    let events = |project: &Project, arguments: &[&str], code| -> Vec<Json> {
        let outcome = project.effortlab(&[arguments, &["--events"]].concat());
        let lines = outcome.exits(code).stderr;
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    let of = |events: &[Json], kind: &str| -> Vec<Json> {
        events
            .iter()
            .filter(|event| event["event"] == kind)
            .cloned()
            .collect()
    };
    let project = project("echo 'error: not ours' >&2; exit 7");
    let absent = url::Url::from_file_path(project.path("absent")).unwrap();
    let failed = events(&project, &["run", "--remote", absent.as_str()], 1);
    let done: Vec<_> = of(&failed, "progress")
        .iter()
        .map(|event| event["done"].clone())
        .collect();
    assert_eq!(done, [1, 2, 2]);
    assert_eq!(of(&failed, "warning").len(), 1);
    let [error] = &of(&failed, "error")[..] else {
        panic!("{failed:?}")
    };
    assert!(
        error["text"].as_str().unwrap().starts_with("job failed"),
        "{error}"
    );
    assert_eq!(
        (&error["file"], &error["line"]),
        (&"pipeline.yaml".into(), &6.into())
    );

    let refused = events(&project, &["run", "--jobs", "none"], 2);
    let message = of(&refused, "error")[0]["message"].to_string();
    assert!(
        message.starts_with("\"invalid value 'none' for '--jobs"),
        "{message}"
    );
    assert!(!of(&events(&project, &["plan", "-v"], 0), "log").is_empty());
}
