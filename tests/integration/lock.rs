//! The lock file, drift from it, and `diff`.

use crate::gate::{CENSUS, PEOPLE, project};
use crate::project::Project;

fn locked(more: &str) -> Project {
    let project = project(more);
    project.effortlab(&["lock"]).exits(0);
    project
}

#[track_caller]
fn git(project: &Project, arguments: &[&str]) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
    let output = project
        .program("git")
        .args(identity)
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn start_repository(project: &Project) {
    git(project, &["init", "--initial-branch", "main"]);
    git(project, &["add", "pipeline.yaml", "pipeline.lock"]);
    git(project, &["commit", "-m", "Start"]);
}

#[test]
fn a_lock_is_the_same_anywhere_and_holds_no_path_or_report() {
    let report = "  summary: {kind: report, sections: [{title: Rates, table: {from: audit, rows: [statistic, group]}}]}\n";
    let (here, there) = (locked(report), project(report));
    there
        .effortlab(&[
            "lock",
            there.path("pipeline.yaml").to_str().unwrap(),
            "--jobs",
            "1",
        ])
        .exits(0);
    let text = here.read("pipeline.lock");
    assert_eq!(text, there.read("pipeline.lock"));
    assert!(
        !text.contains("people.csv") && !text.contains("summary"),
        "{text}"
    );
    assert!(
        text.contains(
            here.run(&[]).digests()["audit"]["metrics"]
                .as_str()
                .unwrap()
        )
    );
    here.edit("pipeline.yaml", "Rates", "Base rates");
    here.effortlab(&["check"])
        .exits(0)
        .says("The results match the lock: 3 tasks compared.");
}

#[test]
fn drift_names_the_first_task_the_cause_and_the_numbers() {
    let project = locked("");
    (project
        .effortlab(&["check", "--set", "favourable=0"])
        .exits(3))
    .says("first to diverge: people\n")
    .says("people.label.favourable: [1] → [0]")
    .says("audit base_rate attribute=team group=a: expected 0.8, found 0.2, difference -0.6");
    project.edit("people.csv", "5,b,0", "5,b,1");
    project
        .effortlab(&["check"])
        .exits(3)
        .says("first to diverge: rows\n")
        .says("rows.file.path: ");
    (project.effortlab(&["check", "--no-lock"]).exits(3)).says("there is nothing to check");
    project.effortlab(&["lock"]).exits(0);
    project.effortlab(&["check"]).exits(0);
}

#[test]
fn other_bytes_with_equal_results_are_no_drift_but_a_new_or_lost_task_is() {
    let project = locked("");
    project.write("people.csv", PEOPLE.replace('\n', "\r\n"));
    project
        .effortlab(&["check"])
        .exits(0)
        .says("1 task with other settings but equal results");
    project.edit("pipeline.yaml", "  audit:", "  review:");
    project
        .effortlab(&["check"])
        .exits(3)
        .says("not in the lock: review")
        .says("only in the lock: audit");
}

#[test]
fn what_is_not_compared_fails_the_check_and_is_not_erased_from_the_lock() {
    let project = locked(CENSUS);
    project.write("census.csv", PEOPLE);
    project
        .effortlab(&["check"])
        .exits(3)
        .says("3 tasks not compared, as the lock was written without the data");
    project.effortlab(&["lock"]).exits(0);
    let whole = project.read("pipeline.lock");
    std::fs::remove_file(project.path("census.csv")).unwrap();
    project
        .effortlab(&["check"])
        .exits(3)
        .says("3 tasks not compared for lack of data");
    project
        .effortlab(&["lock"])
        .exits(0)
        .says("3 kept their earlier entries");
    assert_eq!(project.read("pipeline.lock"), whole);
}

#[test]
fn a_suppressed_value_is_not_in_the_lock() {
    assert!(locked("").read("pipeline.lock").contains("0.8,"));
    let at_source = project("");
    at_source.edit("pipeline.yaml", "[base_rate]", "[base_rate], suppress: 6");
    at_source.effortlab(&["lock"]).exits(0);
    for project in [
        at_source,
        locked("  summary: {kind: report, suppress: 6}\n"),
    ] {
        assert!(!project.read("pipeline.lock").contains("0.8"));
    }
}

#[test]
fn a_damaged_lock_is_an_error_and_a_newer_one_is_never_overwritten() {
    let project = locked("");
    project.edit("pipeline.lock", "\"stages\"", "stages");
    project
        .effortlab(&["check"])
        .exits(2)
        .says("cannot read pipeline.lock");
    project.effortlab(&["lock"]).exits(0);
    project.edit("pipeline.lock", "\"format\": 1", "\"format\": 2");
    project
        .effortlab(&["lock"])
        .exits(2)
        .says("upgrade effortlab");
    assert!(project.read("pipeline.lock").contains("\"format\": 2"));
}

#[test]
fn branches_that_edit_neighbouring_stages_merge_their_locks() {
    let project = locked(
        "  audit2: {kind: evaluate, data: people, measures: [mean_label]}
  summary: {kind: report, sections: [{title: All, table: {from: [audit, audit2], rows: [stage, metric, statistic, group]}}]}
",
    );
    project.edit(
        "pipeline.yaml",
        "  audit2:",
        "  # The second audit.\n  audit2:",
    );
    start_repository(&project);
    for (branch, old, new) in [
        ("one", "[base_rate]", "[base_rate], intervals: {}"),
        ("two", "[mean_label]", "[mean_label, base_rate]"),
    ] {
        git(&project, &["checkout", "-b", branch, "main"]);
        project.edit("pipeline.yaml", old, new);
        project.effortlab(&["check"]).exits(3);
        project.effortlab(&["lock"]).exits(0);
        git(&project, &["commit", "-am", branch]);
    }
    git(&project, &["merge", "one", "-m", "Merge"]);
    let merged = project.read("pipeline.lock");
    project.effortlab(&["check"]).exits(0);
    project.effortlab(&["lock"]).exits(0);
    assert_eq!(project.read("pipeline.lock"), merged);
}

#[test]
fn diff_compares_with_the_lock_a_revision_or_another_run() {
    let project = project("");
    let moved = |arguments: &[&str], before: f64, after: f64| {
        let json = project
            .effortlab(&[&["diff", "--json"], arguments].concat())
            .exits(0)
            .json();
        let all = json["moved"].as_array().unwrap();
        let rate = all
            .iter()
            .find(|moved| moved["metric"] == "base_rate attribute=team group=a")
            .unwrap();
        assert_eq!(
            (&rate["before"], &rate["after"]),
            (&before.into(), &after.into())
        );
        assert!(
            rate["causes"][0]
                .as_str()
                .unwrap()
                .starts_with("people.label.favourable"),
            "{rate}"
        );
    };
    project
        .effortlab(&["diff"])
        .exits(2)
        .says("there is no pipeline.lock");
    moved(&["--set", "favourable=0"], 0.8, 0.2);
    moved(&["--against", "favourable=0"], 0.2, 0.8);

    project.effortlab(&["lock"]).exits(0);
    start_repository(&project);
    project
        .effortlab(&["diff"])
        .exits(0)
        .says("0 metrics moved");
    project.edit("pipeline.yaml", "favourable: 1,", "favourable: 0,");
    moved(&[], 0.8, 0.2);
    project.effortlab(&["lock"]).exits(0);
    moved(&["--rev", "main"], 0.8, 0.2);
    project
        .effortlab(&["diff", "--rev", "nowhere"])
        .exits(2)
        .says("pipeline.lock at nowhere");
}

#[test]
#[cfg(unix)]
fn a_checkout_with_crlf_passes_the_lock_of_its_scripts_pins_and_cells() {
    use sha2::Digest as _;
    let rows = "g,y,x,note\na,1,1,\"two\nlines\"\na,0,2,b\nb,1,3,c\nb,0,4,d\n";
    let pipeline = format!(
        "version: 1
stages:
  rows: {{kind: load, path: rows.csv}}
  pinned: {{kind: load, path: rows.csv, sha256: '{}'}}
  people: {{kind: prepare, data: rows, label: {{column: y, favourable: 1}}, groups: {{g: }}, features: {{x: }}}}
  fit: {{kind: train, data: people, model: {{type: command, run: [sh, score.sh], files: [score.sh], accept: {{at_least: 0.5}}}}}}
",
        hex::encode(sha2::Sha256::digest(rows))
    );
    let author = Project::new(&pipeline).with("rows.csv", rows).with(
        "score.sh",
        "# A score for each row.\nprintf '%s\\n' score 0.9 0.1 0.8 0.2 >scores.csv\n",
    );
    author.effortlab(&["lock"]).exits(0);
    let checkout = Project::empty();
    for name in ["pipeline.yaml", "pipeline.lock", "rows.csv", "score.sh"] {
        checkout.write(name, author.read(name).replace('\n', "\r\n"));
    }
    checkout.effortlab(&["check", "--locked"]).exits(0);
    checkout.edit("score.sh", "A score", "One score");
    checkout.effortlab(&["check", "--locked"]).exits(3);
}
