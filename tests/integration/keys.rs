//! What makes a task run again, and what does not.

use std::{fs, time::SystemTime};

use crate::{
    project::Project,
    study::{self, Results, TASKS},
};

#[test]
fn a_second_run_executes_nothing_and_restores_the_report() {
    let project = study::project();
    assert_eq!(project.run(&[]).ran().len(), TASKS);
    fs::remove_dir_all(project.path("results")).unwrap();
    assert_eq!(project.run(&[]).with_status("cached").len(), TASKS);
    assert_eq!(&Results::of(&project, &[]), Results::clean());
    assert_eq!(
        project.run(&["pipeline.yaml", "people", "--force"]).ran(),
        ["people"]
    );
}

#[test]
fn one_lambda_reruns_its_method_and_the_report_and_plan_says_why() {
    let project = study::project();
    project.run(&[]);
    project
        .effortlab(&["plan", "--set", "lambda=0.99"])
        .exits(0)
        .says("fit: 2 tasks will run: fairness.lambda: 0.9 → 0.99")
        .says("audit: 2 tasks may run: if `fit` gives a new result");
    assert_eq!(
        project.run(&["--set", "lambda=0.99"]).ran(),
        [
            "fit[method=fair,seed=1]",
            "fit[method=fair,seed=2]",
            "audit[method=fair,seed=1]",
            "audit[method=fair,seed=2]",
            "summary"
        ]
    );
}

#[test]
fn digests_are_equal_at_any_number_of_jobs() {
    for jobs in ["1", "2", "8"] {
        let results = Results::of(&study::project(), &["--jobs", jobs]);
        assert_eq!(&results, Results::clean(), "--jobs {jobs}");
    }
}

#[test]
fn every_setting_that_matters_changes_the_key() {
    let project = study::project();
    project.run(&[]);
    for (stage, old, new) in [
        ("credit", "phone, foreign", "foreign, phone"),
        ("credit", "kind: load", "kind: load\n    footer: 1"),
        ("people", "favourable: 1", "favourable: 2"),
        ("people", "cut: [30]", "cut: [31]"),
        ("people", "[young, older]", "[older, young]"),
        ("people", "protected: young", "protected: older"),
        (
            "people",
            "savings: *improvable",
            "savings: {levels: sorted}",
        ),
        ("people", "duration:\n", "duration: {effort: fixed}\n"),
        ("parts", "train: 0.7", "train: 0.7000000000000001"),
        ("parts", "0.7, seed: $seed", "0.7, seed: 7"),
        ("fit", "data: parts.train", "data: parts.test"),
        ("fit", "type: logistic", "type: mlp"),
        ("fit", "{standard: [duration]}", "min-max"),
        ("fit", "penalty: covariance", "penalty: kde"),
        ("fit", "budget: 1", "budget: 2"),
        ("fit", "rate: 0.05", "rate: 0.06"),
        ("fit", "epochs: 10", "epochs: 11"),
        ("fit", "batch: 256", "batch: 255"),
        ("fit", "weight_decay: 1e-3", "weight_decay: 0"),
        ("fit", "kind: train", "kind: train\n    use_groups: true"),
        ("fit", "kind: train", "kind: train\n    holdout: 0.1"),
        ("audit", "demographic_parity", "equal_opportunity"),
        ("summary", "title: Error", "title: Errors"),
        ("summary", "statistic: overall", "statistic: deviation"),
    ] {
        project.write("pipeline.yaml", study::PIPELINE);
        project.edit("pipeline.yaml", old, new);
        let tasks = project.effortlab(&["plan", "--json"]).exits(0).tasks();
        let first = tasks.iter().find(|(_, task)| task["action"] != "cached");
        let first = first.map(|(_, task)| (task["stage"].as_str(), task["action"].as_str()));
        assert_eq!(first, Some((Some(stage), Some("run"))), "{old} → {new}");
    }
}

#[test]
fn the_way_a_pipeline_is_written_changes_no_key() {
    let project = study::project();
    project.run(&[]);
    for (old, new) in [
        ("version: 1", "# A comment.\nversion: 1"),
        ("rate: 0.05, epochs: 10", "epochs: 10, rate: 5e-2"),
        ("weight_decay: 1e-3", "weight_decay: 0.001"),
        ("budget: 1", "budget: 1.0"),
        ("*improvable", "{improvable: true, levels: 'sorted'}"),
        ("train: 0.7", "train: 0.7, shuffle: true"),
        ("kind: train", "kind: train\n    use_groups: false"),
        (
            "kind: train",
            "kind: train\n    resources: {cpus: 2, time: 1h}",
        ),
        ("share: true", "share: false"),
        ("parts", "halves"),
        ("audit", "review"),
        ("path: german.data", "path: ./german.data"),
    ] {
        project.edit("pipeline.yaml", old, new);
        assert_eq!(project.run(&[]).ran(), [""; 0], "{old} → {new}");
    }
    project.edit("pipeline.yaml", "plain:", "baseline:");
    assert_eq!(project.run(&[]).ran(), ["summary"]);
    let page = project.read("results/pipeline/report.html");
    assert!(page.contains(">baseline<") && !page.contains(">plain<"));
}

#[test]
fn a_touch_a_moved_checkout_and_another_user_change_no_key() {
    let project = study::project();
    project.run(&[]);
    let data = fs::File::options()
        .write(true)
        .open(project.path("german.data"));
    data.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(project.run(&[]).ran(), [""; 0]);

    let moved = study::project().with_variable("USER", "other");
    fs::rename(project.path("cache"), moved.path("cache")).unwrap();
    assert_eq!(moved.run(&[]).ran(), [""; 0]);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = Project::new("version: 1\nstages: {rows: {kind: load, path: rows.csv}}");
    for value in [1, 2] {
        project.write("rows.csv", format!("x\n{value}\n"));
        let file = fs::File::options()
            .write(true)
            .open(project.path("rows.csv"));
        file.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(project.show("rows")[0]["x"], value);
    }
}

/// The first task edits a file that the second has been keyed on already. Small files are held in memory, large ones read again.
#[test]
#[cfg(unix)]
fn a_file_edited_during_a_run_leaves_nothing_under_the_old_key() {
    for padding in [0, 2 << 20] {
        let project = Project::new(
            "version: 1
stages:
  editor: {kind: command, run: [sh, -c, 'cp $$HOME/new.csv $$HOME/rows.csv; cp $$HOME/new.csv done.csv'], outputs: {done: table}}
  reader: {kind: command, run: [sh, -c, 'head -2 rows.csv > top.csv'], files: [rows.csv], outputs: {top: table}}",
        );
        let table = |value: u8| format!("x\n{value}\n{}", "0\n".repeat(padding / 2));
        project.write("rows.csv", table(1));
        project.write("new.csv", table(2));
        let outcome = project.effortlab(&["run", "--jobs", "1"]);
        if padding > 0 {
            outcome.exits(1).says("rows.csv changed during the run");
        }
        assert_eq!(project.show("reader")[0]["x"], 2);
        project.write("rows.csv", table(1));
        assert_eq!(project.show("reader")[0]["x"], 1);
    }
}

#[test]
fn equal_keys_run_once_and_a_file_is_hashed_once() {
    let project = Project::new(
        "version: 1\nstages: {rows: {kind: load, path: rows.csv, footer: $cut, matrix: {cut: [0, 1], copy: [a, b, c]}, allow: {idle-axis: The copies are the test.}}}",
    )
    .with("rows.csv", "x\n1\n2\n");
    let outcome = project.run(&["-vv"]);
    assert_eq!(outcome.ran(), ["rows[copy=a,cut=0]", "rows[copy=a,cut=1]"]);
    assert_eq!(outcome.stderr.matches("hashing").count(), 1);
}

/// Counts instructions, which unlike seconds do not depend on what else the machine does.
#[test]
#[ignore = "needs valgrind"]
fn ten_times_the_tasks_cost_under_fifteen_times_the_bookkeeping() {
    let [fixed, few, many] = [1, 21, 201].map(|seeds| {
        let project = study::sweep(seeds);
        project.run(&[]);
        let mut valgrind = project.program("valgrind");
        valgrind.args(["--tool=cachegrind", "--cache-sim=no"]);
        valgrind.args([env!("CARGO_BIN_EXE_effortlab"), "run", "--json"]);
        let outcome = crate::project::Outcome::from(valgrind.output().unwrap()).exits(0);
        assert_eq!(outcome.ran(), [""; 0]);
        let count = outcome.stderr.split("refs:").nth(1).unwrap().lines().next();
        let count = count.unwrap().trim().replace(',', "");
        count.parse::<f64>().unwrap()
    });
    let growth = (many - fixed) / (few - fixed);
    assert!((5.0..15.0).contains(&growth), "{growth}");
}
