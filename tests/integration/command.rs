//! The `command` stage, with `sh` as the outside program.
#![cfg(unix)]

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::project::{Outcome, Project, python, repository, signal, wait_until};

/// A project whose one stage runs `script` and expects `result.csv`.
fn scripted(script: &str, more: &str) -> Project {
    let stage = "kind: command, run: [./job.sh], files: [job.sh], outputs: {result: table}";
    Project::new(&format!(
        "version: 1\nstages:\n  job: {{{stage}, {more}}}\n"
    ))
    .with("job.sh", format!("#!/bin/sh\n{script}\n"))
}

const WRITE: &str = "printf 'n\\n1\\n' > result.csv";

/// Waits until the process whose id a script wrote down has ended. Its new parent may be slow to reap it.
fn wait_until_ended(project: &Project, id_file: &str) {
    let id = project.read(id_file);
    wait_until("the program's child has ended", || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", id.trim()));
        let is_zombie = stat.is_ok_and(|stat| stat.contains(") Z "));
        is_zombie
            || rustix::process::test_kill_process(
                Pid::from_raw(id.trim().parse().unwrap()).unwrap(),
            )
            .is_err()
    });
}

#[test]
fn settings_keep_their_types_and_arguments_meet_no_shell() {
    let settings = "settings: {depth: 3, rate: 1e-3, one: 1.0, fast: true, answer: no, zip: 06037, list: [a, null]}";
    let project = scripted(
        &format!("cat settings.json; echo; echo \"$1\" >&2; {WRITE}"),
        settings,
    );
    project.edit(
        "pipeline.yaml",
        "[./job.sh]",
        "[./job.sh, 'a; echo $$HOME *']",
    );
    let log = project
        .effortlab(&["show", "job", "--log"])
        .exits(0)
        .says("a; echo $HOME *")
        .stdout;
    let passed: serde_json::Value = log
        .lines()
        .find_map(|line| serde_json::from_str(line).ok())
        .unwrap();
    assert_eq!(
        passed,
        json!({"depth": 3, "rate": 0.001, "one": 1.0, "fast": true, "answer": "no", "zip": "06037", "list": ["a", null]})
    );
    project.edit("pipeline.yaml", "one: 1.0", "one: 1");
    assert_eq!(
        project.run(&[]).ran(),
        ["job"],
        "a program can tell 1 from 1.0"
    );
}

#[test]
fn editing_a_declared_file_or_variable_reruns_only_what_uses_it() {
    let project = Project::new(
        "version: 1
stages:
  first: {kind: command, run: [sh, first.sh], files: [first.sh, env/lock.txt], env: [FLAVOUR], outputs: {model: files}}
  second: {kind: command, run: [sh, second.sh], files: [second.sh], inputs: {model: first}, outputs: {result: table}}
  apart: {kind: command, run: [sh, -c, 'echo 1 > out/n'], outputs: {out: files}}
",
    )
    .with("first.sh", "test -f env/lock.txt && echo \"$FLAVOUR-${UNDECLARED:-unset}\" > model/word\n")
    .with("second.sh", "(echo word; cat model/word) > result.csv\n")
    .with("env/lock.txt", "tool==1\n")
    .with_variable("FLAVOUR", "mint")
    .with_variable("UNDECLARED", "seen");
    assert_eq!(project.run(&[]).ran().len(), 3);
    assert_eq!(project.show("second"), [json!({"word": "mint-unset"})]);

    project.write("env/lock.txt", "tool==2\n");
    assert_eq!(project.run(&[]).ran(), ["first"], "its output is the same");
    project.edit("second.sh", "echo word", "echo name");
    assert_eq!(project.run(&[]).ran(), ["second"]);
    let project = project.with_variable("UNDECLARED", "other");
    assert!(project.run(&[]).ran().is_empty());
    assert_eq!(
        project.with_variable("FLAVOUR", "lime").run(&[]).ran(),
        ["first", "second"]
    );
}

#[test]
fn a_program_that_did_not_finish_its_work_is_never_cached() {
    for (script, cause) in [
        (
            format!("{WRITE}; echo out of memory; exit 3"),
            "out of memory",
        ),
        (format!("{WRITE}; kill -9 $$"), "signal"),
        ("true".to_owned(), "without writing `result.parquet`"),
        (
            "printf 'PAR1\\001\\002' > result.parquet".to_owned(),
            "damaged",
        ),
    ] {
        let project = scripted(&format!("echo ran >> \"$HOME/runs\"; {script}"), "");
        project.effortlab(&["run"]).exits(1).says(cause);
        project.effortlab(&["run"]).exits(1).says(cause);
        assert_eq!(project.read("runs"), "ran\nran\n");
    }
}

/// Writes its output, starts a child that ignores the polite signal, and exits with 0 when told to stop.
const STUBBORN: &str = "printf 'n\\n1\\n' > result.csv
test -f \"$HOME/child\" && exit 0
trap 'exit 0' TERM
sh -c 'trap \"\" TERM; echo $$ > \"$HOME/starting\"; mv \"$HOME/starting\" \"$HOME/child\"; exec sleep 600' &
wait";

#[test]
fn an_interruption_ends_the_whole_process_group_and_caches_nothing() {
    for stop in [Signal::INT, Signal::HUP] {
        let project = scripted(STUBBORN, "");
        let mut command = project.program("env");
        // The tests themselves may run under `nohup`.
        command.args([
            "--default-signal=HUP",
            env!("CARGO_BIN_EXE_effortlab"),
            "run",
        ]);
        let run = command.spawn().unwrap();
        wait_until("the program has a child", || project.path("child").exists());
        signal(&run, stop);
        Outcome::from(run.wait_with_output().unwrap()).exits(130);
        wait_until_ended(&project, "child");
        assert_eq!(project.run(&[]).ran(), ["job"]);
    }
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let project = scripted(&format!("kill -HUP $PPID; sleep 0.3; {WRITE}"), "");
    let mut command = project.program("nohup");
    command.args([env!("CARGO_BIN_EXE_effortlab"), "run"]);
    Outcome::from(command.output().unwrap()).exits(0);
}

#[test]
fn a_program_and_its_log_are_private_unless_its_stage_says_otherwise() {
    let pipeline = "version: 1
params: {share: }
stages:
  job: {kind: command, run: [sh, -c, 'echo token; (echo y; echo 1; echo 0) > a.csv'], outputs: {a: table}, share: $share}
  rows: {kind: generate, rows: 9, features: [x], groups: [{share: 0.5, <<: &d {positive_rate: 0.5, negative: {mean: [0], variance: 1}, positive: {mean: [1], variance: 1}}}, *d]}
  people: {kind: prepare, data: rows, label: label, groups: {group: }, features: {x: }}
  box: {kind: train, data: people, model: {type: command, run: [sh, -c, '(echo score; seq 9) > scores.csv']}, share: $share}";
    let project = Project::new(pipeline);
    let remote = format!("file://{}", project.path("remote").display());
    let logs_pushed = |flags: &[&str]| {
        let run = project.run(&[&["--remote", &remote, "--push"], flags].concat());
        let files = crate::project::files_below(&project.path("remote"));
        let has_log =
            |file: &_| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("token\\n");
        (
            run.stderr.contains("held back as private: box, job"),
            files.iter().any(has_log),
        )
    };
    assert_eq!(logs_pushed(&[]), (true, false));
    assert_eq!(logs_pushed(&["--set", "share=true"]), (false, true));
}

/// Slurm's signals, in the order that is worst for us: the program hears of the end first.
#[test]
fn a_program_that_is_ended_just_before_its_runner_neither_fails_nor_is_cached() {
    for response in ["trap 'exit 0' TERM", "trap - TERM"] {
        let script = format!(
            "{WRITE}
test -f \"$HOME/program\" && exit 0
{response}
echo $$ > \"$HOME/starting\"; mv \"$HOME/starting\" \"$HOME/program\"
sleep 600 & wait"
        );
        let project = scripted(&script, "");
        let run = project.command(&["run"]).spawn().unwrap();
        wait_until("the program runs", || project.path("program").exists());
        let program = Pid::from_raw(project.read("program").trim().parse().unwrap()).unwrap();
        let pause = || std::thread::sleep(Duration::from_millis(200));
        signal(&run, Signal::CONT);
        pause();
        kill_process(program, Signal::TERM).unwrap();
        pause();
        signal(&run, Signal::TERM);
        Outcome::from(run.wait_with_output().unwrap()).exits(130);
        assert_eq!(project.run(&[]).ran(), ["job"], "{response}");
    }
}

#[test]
fn a_run_that_was_only_suspended_keeps_its_programs_result() {
    let project = scripted(&format!("kill -CONT $PPID; sleep 0.2; {WRITE}"), "");
    assert_eq!(project.run(&[]).ran(), ["job"]);
    assert_eq!(project.run(&[]).with_status("cached"), ["job"]);
}

#[test]
fn an_interruption_ends_a_black_box_that_is_being_audited() {
    let project = Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {g: {}}, features: {x: {}}}
  box: {kind: train, data: people, model: {type: command, run: [sh, score.sh], files: [score.sh], accept: {at_least: 0.5}}}
  audit: {kind: evaluate, data: people, model: box, measures: [error_rate]}
",
    )
    .with("rows.csv", "x,g,y\n1,a,0\n2,b,1\n3,a,1\n4,b,0\n")
    .with("score.sh", STUBBORN);
    let run = project.command(&["run"]).spawn().unwrap();
    wait_until("the program has a child", || project.path("child").exists());
    signal(&run, Signal::INT);
    Outcome::from(run.wait_with_output().unwrap()).exits(130);
    wait_until_ended(&project, "child");
}

#[test]
fn a_time_out_is_a_failure_even_if_the_program_then_exits_with_0() {
    let project = scripted(
        &format!("{WRITE}; trap 'exit 0' TERM; sleep 600 & wait"),
        "timeout: 0.2",
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("was stopped after 200ms");
}

#[test]
fn nothing_outlives_a_program_that_succeeds() {
    let project = scripted(
        &format!("sleep 600 & echo $! > \"$HOME/child\"; {WRITE}"),
        "",
    );
    project.run(&[]);
    wait_until_ended(&project, "child");
}

#[test]
fn common_slips_are_named() {
    let project = scripted(WRITE, "");
    project.edit(
        "pipeline.yaml",
        "run: [./job.sh], files: [job.sh]",
        "run: [sh, job.sh]",
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("is `job.sh` missing from `files`?");
    project.edit("pipeline.yaml", "[sh, job.sh]", "[sh job.sh]");
    project.effortlab(&["run"]).exits(2).says("no shell");
    // Otherwise the declared file would pass for the program's output.
    let project = scripted("true", "").with("result.csv", "n\n1\n");
    project.edit(
        "pipeline.yaml",
        "files: [job.sh]",
        "files: [job.sh, result.csv]",
    );
    project
        .effortlab(&["run"])
        .exits(2)
        .says("already the name of a file");
}

#[test]
#[ignore = "needs Python with effortlab and scikit-learn"]
fn a_command_model_audits_what_scikit_learn_predicts() {
    let project = Project::empty();
    for name in [
        "own-model/pipeline.yaml",
        "own-model/train.py",
        "own-model/score.py",
    ] {
        project.write(
            name,
            std::fs::read(repository(&format!("tests/fixtures/{name}"))).unwrap(),
        );
    }
    project.write(
        "data/german.data",
        std::fs::read(repository("pipelines/data/german.data")).unwrap(),
    );
    project.edit(
        "own-model/pipeline.yaml",
        "python: python3",
        &format!("python: {}", python()),
    );
    // The same error rate, worked out by scikit-learn alone.
    project.edit(
        "own-model/pipeline.yaml",
        "  summary:",
        "  direct:
    kind: command
    run: [$python, direct.py]
    files: [direct.py]
    inputs: {model: boost, test: parts.test}
    outputs: {error: table}
  summary:",
    );
    project.write(
        "own-model/direct.py",
        "import pickle, pandas as pd
model, test = pickle.load(open('model/boosting.pickle', 'rb')), pd.read_parquet('test.parquet')
wrong = 1 - model.score(test[model.feature_names_in_], test.status == 1)
pd.DataFrame({'value': [wrong]}).to_parquet('error.parquet')
",
    );
    project.run(&["own-model/pipeline.yaml"]);
    assert!(project.run(&["own-model/pipeline.yaml"]).ran().is_empty());
    let show = |stage| {
        project
            .effortlab(&["show", "own-model/pipeline.yaml", stage, "--json"])
            .exits(0)
            .rows()
    };
    let audit = show("audit");
    let overall = |metric: &str| {
        let row = audit
            .iter()
            .find(|row| row["metric"] == metric && row["statistic"] == "overall");
        row.unwrap()["value"].as_f64().unwrap()
    };
    assert!((overall("error_rate") - show("direct")[0]["value"].as_f64().unwrap()).abs() < 1e-12);
    assert!(overall("equal_improvability") > 0.0);
}
