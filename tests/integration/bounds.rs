//! Input that would never end, or that poses as something else, and runs that must stop.
#![cfg(unix)]

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use crate::project::{Outcome, Project, signal, wait_until};

const LOAD: &str = "version: 1
params: {file: rows.csv}
stages:
  rows: {kind: load, path: $file}
";

#[test]
fn a_device_is_refused_wherever_a_file_is_read() {
    let code = "  job: {kind: command, run: [sh], files: [endless], outputs: {a: table}}";
    for (more, arguments) in [
        ("", &["run", "endless"][..]),
        ("", &["run", "--set", "file=endless"]),
        (
            "",
            &["init", "new", "--from", "endless", "--label=y", "--group=g"],
        ),
        ("include: endless", &["run"]),
        (code, &["run"]),
    ] {
        let project = Project::new(&format!("{LOAD}{more}")).with("rows.csv", "x\n1\n");
        std::os::unix::fs::symlink("/dev/zero", project.path("endless")).unwrap();
        let outcome = project.effortlab(arguments).says("it is a device");
        assert_ne!(outcome.code, Some(0));
    }
}

#[test]
fn a_pipe_is_read_if_it_ends() {
    let project = Project::new(LOAD);
    let piped = |arguments: &[&str], endless: bool| {
        let mut run = project
            .command(arguments)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = run.stdin.take().unwrap();
        pipe.write_all(b"x\n17\n").unwrap();
        while endless && pipe.write_all(&[b'\n'; 1 << 16]).is_ok() {}
        drop(pipe);
        Outcome::from(run.wait_with_output().unwrap())
    };
    let data = ["show", "rows", "--set", "file=/dev/stdin"];
    piped(&data, false).exits(0).says("17");
    piped(&data, true)
        .exits(1)
        .says("has not ended after 512 MiB");
    piped(&["run", "/dev/stdin"], true)
        .exits(2)
        .says("limit of 4 MiB");

    let made = project.program("mkfifo").arg("pipeline.lock").status();
    assert!(made.unwrap().success());
    project
        .effortlab(&["check"])
        .exits(2)
        .says("nothing writes to");
}

#[test]
fn no_cell_label_or_program_can_forge_a_line() {
    let forged = "b\n::error::x\nwarning: forged ##[error] \x1b[2J";
    let quoted = serde_json::to_string(forged).unwrap();
    let project = Project::new(&format!(
        "{LOAD}  people: {{kind: prepare, data: rows, groups: {{g: }}, filter: [{{column: g, not_in: [c]}}]}}
  label: {{kind: prepare, data: rows, label: {{column: g, favourable: z}}, groups: {{x: }}}}
  job: {{kind: command, matrix: {{end: {{{quoted}: 0, bad: 1}}}}, files: [rows.csv], outputs: {{a: table}},
    run: [sh, -c, 'cat rows.csv; cp rows.csv a.csv; exit ${{end}}']}}
  fine: {{kind: command, files: [rows.csv], outputs: {{a: table}}, run: [sh, -c, 'grep -v warning: rows.csv; cp rows.csv a.csv']}}"
    ))
    .with("rows.csv", format!("g,x\n::error::y,1\n\"{forged}\",2\n"));
    for arguments in [
        &["plan"][..],
        &["run", "-k", "-vv"],
        &["run", "-k", "--json"],
        &["show", "rows"],
        &["show", "rows", "--json"],
        &["show", "people", "--notes"],
        &["show", "fine", "--log"],
    ] {
        let Outcome {
            stdout,
            stderr,
            code,
        } = project.effortlab(arguments);
        assert_ne!(code, Some(2), "{stderr}");
        for line in stdout.lines().chain(stderr.lines()).map(str::trim_start) {
            let poses = line.starts_with("::") || line.starts_with("warning: forged");
            let acts = line.contains("##[") || line.contains('\x1b');
            assert!(!poses && !acts, "{arguments:?}: {line}");
        }
    }
    assert_eq!(project.show("rows")[1]["g"], forged);
}

#[test]
fn the_checking_stops_at_a_hundred_errors() {
    let stages = (0..300).map(|n| format!("  s{n}: {{kind: split, data: nope{n}, train: 1}}\n"));
    let project = Project::new(&(LOAD.to_owned() + &String::from_iter(stages)));
    let said = project.effortlab(&["validate"]).exits(2);
    said.says("100 errors; the checking stopped there");
}

#[test]
fn an_interruption_ends_a_long_bootstrap_and_leaves_the_store_sound() {
    let rows = (0..200_000).map(|row| format!("{},{}\n", row % 2, row % 977));
    let project = Project::new(&format!(
        "{LOAD}  people: {{kind: prepare, data: rows, label: y, groups: {{g: }}}}
  audit: {{kind: evaluate, data: people, measures: [mean_label], intervals: {{resamples: 1000000}}}}"
    ))
    .with("rows.csv", "g,y\n".to_owned() + &String::from_iter(rows));
    let log = std::fs::File::create(project.path("log")).unwrap();
    let run = project
        .command(&["run", "--json"])
        .stderr(log)
        .spawn()
        .unwrap();
    wait_until("the audit starts", || {
        project.read("log").contains("ran people")
    });
    std::thread::sleep(std::time::Duration::from_millis(500));
    signal(&run, Signal::INT);
    let outcome = Outcome::from(run.wait_with_output().unwrap()).exits(130);
    assert_eq!(outcome.ran(), ["rows", "people"]);
    project.effortlab(&["cache", "verify"]).exits(0);
    assert_eq!(project.run(&["people"]).ran(), [""; 0]);
}
