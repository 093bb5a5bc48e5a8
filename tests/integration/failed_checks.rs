//! `--locked` and `--strict`, and what a failed check says and leaves behind.

use crate::gate::{CENSUS, STAGES, project};
use crate::project::{Outcome, Project};

const CLAIM: &str =
    "claims:\n  - {name: Even, value: {from: audit, where: {statistic: ratio}}, above: 0}\n";
const FLAGS: [&str; 3] = ["--junit=j.xml", "--summary=s.md", "--index=i.html"];
const SUMMARIES: [&str; 3] = ["j.xml", "s.md", "i.html"];
const PAGES: [&str; 2] = ["results/pipeline/report.html", "results/pipeline/report.md"];

#[track_caller]
fn check(project: &Project, more: &[&str]) -> Outcome {
    project.effortlab(&[&["check"], &FLAGS[..], more].concat())
}

/// The check exits with `code`, and gives `reason` in its headline in every format.
#[track_caller]
fn assert_fails(project: &Project, more: &[&str], code: i32, reason: &str) {
    let json = check(project, &[more, &["--json"]].concat())
        .exits(code)
        .json();
    assert!(
        json["headline"].as_str().unwrap().contains(reason),
        "{json}"
    );
    let text = check(project, more).exits(code).stdout;
    assert!(text.lines().last().unwrap().contains(reason), "{text}");
    let summary = project.read("s.md").replace('\\', "");
    assert!(
        summary.lines().next().unwrap().contains(reason),
        "{summary}"
    );
    assert!(project.read("i.html").contains(reason));
    let junit = project.read("j.xml");
    let mut failures = junit.lines().filter(|line| line.contains("<failure"));
    assert!(failures.any(|line| line.contains(reason)), "{junit}");
}

#[track_caller]
fn assert_nothing_is_green(project: &Project) {
    for name in SUMMARIES.iter().chain(&PAGES) {
        let text = project.read(name);
        assert!(
            !text.contains("Even") && text.contains("fail"),
            "{name}: {text}"
        );
    }
}

#[test]
fn locked_needs_a_lock_and_something_to_compare() {
    let project = project("");
    assert_fails(
        &project,
        &["--locked"],
        3,
        "there is no lock file (--locked)",
    );
    project.effortlab(&["lock"]).exits(0);
    check(&project, &["--locked"]).exits(0);
    assert_fails(&project, &["--set=favourable=0"], 3, "drift from the lock");
    check(&project, &["--locked", "--no-lock"]).exits(2);

    project.write("pipeline.yaml", format!("version: 1\nstages:\n{CENSUS}"));
    project.effortlab(&["lock"]).exits(0);
    check(&project, &[])
        .exits(3)
        .says("were not compared with the lock");
    assert_fails(&project, &["--locked"], 3, "nothing was compared");
}

#[test]
fn data_that_came_after_the_lock_fails_the_check() {
    let project = project("  late: {kind: load, path: late.csv, optional: true}\n");
    project.effortlab(&["lock"]).exits(0);
    check(&project, &["--locked"]).exits(0);
    project.write("late.csv", "x\n1\n");
    (check(&project, &[]).exits(3)).says("1 task not compared, as the lock was written without");
    assert_fails(&project, &[], 3, "so lock again");
    project.effortlab(&["lock"]).exits(0);
    check(&project, &["--locked"]).exits(0);
}

#[test]
fn strict_fails_on_what_does_nothing_and_not_on_a_remotes_warning() {
    let project = project(CLAIM);
    check(&project, &[]).quietly();
    assert_fails(
        &project,
        &["--strict"],
        3,
        "1 thing with no effect (--strict)",
    );
    project.edit("pipeline.yaml", ", full: false", "");
    let absent = url::Url::from_file_path(project.path("absent")).unwrap();
    (check(&project, &["--strict", "--remote", absent.as_str()]).exits(0)).says("warning:");
}

#[test]
fn no_way_to_fail_leaves_an_earlier_verdict() {
    let project = project(CLAIM);
    let lost = format!("{}{CLAIM}", STAGES.replace("people.csv", "gone.csv"));
    for (file, text, code, reason) in [
        ("pipeline.yaml", "version: [", 2, "pipeline.yaml:"),
        ("pipeline.yaml", &lost, 1, "the task rows failed"),
        (
            "pipeline.lock",
            "{\"format\": 1, \"stages\"",
            2,
            "cannot read pipeline.lock",
        ),
        ("effortlab.yaml", "jbos: 1", 2, "jbos"),
    ] {
        check(&project, &[]).exits(0);
        assert!(PAGES.iter().all(|page| project.read(page).contains("Even")));
        project.write(file, text);
        assert_fails(&project, &[], code, reason);
        assert_nothing_is_green(&project);
        std::fs::remove_file(project.path(file)).unwrap();
        project.write("pipeline.yaml", format!("{STAGES}{CLAIM}"));
    }
    for flag in ["--jobs=none", "--strcit", "--trace=people.csv"] {
        check(&project, &[]).exits(0);
        check(&project, &[flag]).exits(2);
        assert_nothing_is_green(&project);
    }
    for slip in [&["--strcit"][..], &["--profil", "full"], &["--profil=full"]] {
        check(&project, &[]).exits(0);
        (project.effortlab(&[&["check"], slip, &FLAGS[..]].concat())).exits(2);
        assert_nothing_is_green(&project);
    }
}

#[test]
#[cfg(unix)]
fn nor_does_a_signal() {
    use rustix::process::Signal;
    for signal in [Signal::INT, Signal::KILL] {
        let project = project(CLAIM);
        check(&project, &[]).exits(0);
        let slow = "  slow: {kind: command, run: [sh, -c, 'touch $$HOME/begun; while [ -e $$HOME/begun ]; do sleep 0.1; done'], outputs: {t: table}}\n";
        project.write("pipeline.yaml", format!("{STAGES}{slow}{CLAIM}"));
        let mut child = (project.command(&[&["check"], &FLAGS[..]].concat()).spawn()).unwrap();
        crate::project::wait_until("the task begins", || project.path("begun").exists());
        crate::project::signal(&child, signal);
        child.wait().unwrap();
        assert_nothing_is_green(&project);
        assert_eq!(
            project.read("s.md").contains("interrupted"),
            signal == Signal::INT
        );
    }
}

#[test]
fn two_claims_of_one_name_are_two_tests() {
    let project = project(&format!(
        "{CLAIM}{}",
        CLAIM.replace("claims:\n", "").replace("above", "below")
    ));
    check(&project, &[]).exits(3);
    let junit = project.read("j.xml");
    assert!(
        junit.contains(r#"name="Even"/>"#) && junit.contains(r#"name="Even (2)">"#),
        "{junit}"
    );
}
