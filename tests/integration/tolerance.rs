//! What `lock.tolerance` compares, and what is no drift.
#![cfg(unix)]

use serde_json::{Value as Json, json};

use crate::gate::{PEOPLE, project};
use crate::project::{Outcome, Project};

const TOLERANCE: &str = "lock: {tolerance: 1e-6}\n";

const STEADY: &str = "score=0.75 auc=0.91";

/// A program scores people, a stage audits the scores, and the program also gives a table that nothing reads.
fn scored(more: &str) -> Project {
    let project = Project::new(&format!(
        "version: 1
{TOLERANCE}stages:
  program:
    kind: command
    run: [sh, score.sh]
    files: [score.sh]
    outputs: {{scores: table, quality: table}}
  people: {{kind: prepare, data: program.scores, label: {{column: y, favourable: 1}}, groups: {{team: }}, keep: [score]}}
  fit: {{kind: train, data: people, model: {{type: scores, column: score, accept: {{at_least: 0.5}}}}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [demographic_parity], share: [metrics]}}
{more}"
    ));
    // The script reads its numbers from outside its key, as a program reads its hardware.
    let script = format!(
        ". {:?}
printf 'team,y,score\\na,1,%s\\na,0,0.25\\nb,1,0.7\\nb,0,0.3\\n' $score > scores.csv
printf 'auc\\n%s\\n' $auc > quality.csv\n",
        project.path("noise")
    );
    project.write("score.sh", script);
    project.write("noise", STEADY);
    project.effortlab(&["lock"]).exits(0);
    project
}

/// A check from an empty cache, in which the program meets this noise.
#[track_caller]
fn check_with(project: &Project, noise: &str, arguments: &[&str]) -> Outcome {
    project.write("noise", format!("{STEADY} {noise}"));
    let cache = tempfile::tempdir().unwrap();
    project.effortlab(
        &[
            &["check", "--cache", cache.path().to_str().unwrap()],
            arguments,
        ]
        .concat(),
    )
}

fn edit_lock(project: &Project, edit: impl Fn(&mut Json)) {
    let mut lock: Json = serde_json::from_str(&project.read("pipeline.lock")).unwrap();
    edit(&mut lock["stages"]);
    project.write("pipeline.lock", lock.to_string());
}

fn remove(object: &mut Json, key: &str) {
    object.as_object_mut().unwrap().remove(key).unwrap();
}

#[test]
fn the_digest_stands_for_the_values_of_a_handful_of_private_people() {
    let project = scored("");
    project.edit(
        "pipeline.yaml",
        "[demographic_parity], share: [metrics]",
        "[mean_prediction]",
    );
    project.effortlab(&["lock"]).exits(0);
    assert!(
        !project
            .read("pipeline.lock")
            .contains("mean_prediction overall")
    );
    project.write("noise", "score=0.95 auc=0.91");
    (project.effortlab(&["check", "--cache", "other"]).exits(3))
        .says("which alone stands for its values of fewer than 10 private people");
}

#[test]
fn noise_before_the_metrics_is_no_drift_but_an_output_that_none_covers_is_compared_by_digest() {
    let project = scored("");
    let noisy = check_with(&project, "score=0.7500001", &["--json"]);
    let outputs = &noisy.exits(0).json()["lock"]["differences"]["coverage"]["outputs"];
    assert_eq!(outputs["numbers"], json!(["audit.metrics"]));
    assert_eq!(outputs["digest"], json!(["program.quality"]));
    assert_eq!(outputs["through_metrics"][0], "program.scores");
    (check_with(&project, "score=0.1", &[]).exits(3))
        .says("demographic_parity attribute=team group=a: expected 0.5, found 0");
    (check_with(&project, "auc=0.12", &[]).exits(3))
        .says("program.quality has another digest")
        .says("compared by digest: program.quality");

    project.edit("pipeline.yaml", "1e-6", "1e-6, ignore: [program.quality]");
    (check_with(&project, "auc=0.12", &[]).exits(3)).says("applies once you lock again");
    project.effortlab(&["lock"]).exits(0);
    (check_with(&project, "auc=0.12", &[]).exits(0))
        .says("not compared, under `lock.ignore`: program.quality");
    project.edit("pipeline.yaml", "program.quality", "program.qualty");
    (project.effortlab(&["check"]).exits(2)).says("did you mean `program.quality`?");
}

#[test]
fn an_edit_may_not_move_what_a_report_or_a_claim_reads() {
    for reader in [
        "  page: {kind: report, sections: [{title: Scores, histogram: {from: program.scores, x: score}}]}\n",
        "claims: [{name: Low, value: {from: program.scores, column: score, mean_over: row}, below: 1}]\n",
    ] {
        let project = scored(reader);
        project.edit("score.sh", "$score >", "0.99 >");
        project
            .effortlab(&["check"])
            .exits(3)
            .says("first to diverge: program");
    }
}

#[test]
fn intervals_and_sizes_are_compared_and_an_older_lock_still_passes() {
    let project = project(TOLERANCE);
    let level = "[base_rate], intervals: {level: 0.95}";
    project.edit("pipeline.yaml", "[base_rate]", level);
    project.effortlab(&["lock"]).exits(0);
    project.effortlab(&["check"]).exits(0);
    project.edit("pipeline.yaml", "0.95", "0.5");
    (project.effortlab(&["check"]).exits(3)).says("base_rate overall (low): expected");

    project.edit("pipeline.yaml", ", intervals: {level: 0.5}", "");
    project.effortlab(&["lock"]).exits(0);
    let twice = format!("{PEOPLE}{}", PEOPLE.split_once('\n').unwrap().1);
    project.write("people.csv", twice);
    (project.effortlab(&["check"]).exits(3)).says("base_rate overall (n): expected 10, found 20");

    edit_lock(&project, |all| remove(&mut all["audit"]["tasks"][""], "n"));
    project.write("people.csv", PEOPLE);
    (project.effortlab(&["check"]).exits(0)).says("by value alone until `effortlab lock`");
    project.edit("pipeline.yaml", "[base_rate]", level);
    (project.effortlab(&["check"]).exits(3)).says("audit.metrics has another digest");
}

#[test]
fn an_output_that_the_lock_lacks_is_no_drift_but_one_that_the_run_lacks_is() {
    for tolerance in ["", TOLERANCE] {
        let project = project(tolerance);
        project.effortlab(&["lock"]).exits(0);
        edit_lock(&project, |all| {
            let task = &mut all["audit"]["tasks"][""];
            remove(&mut task["outputs"], "metrics");
            *task = json!({"outputs": task["outputs"]});
        });
        (project.effortlab(&["check"]).exits(0))
            .says("as the lock does not list them: audit.metrics");
        edit_lock(&project, |all| {
            all["rows"]["tasks"][""]["outputs"]["extra"] = "0".into()
        });
        (project.effortlab(&["check"]).exits(3)).says("only in the lock: the output rows.extra");
    }
}

#[test]
fn drift_is_put_down_to_an_upgrade_only_if_nothing_else_changed() {
    let project = project("");
    project.effortlab(&["lock"]).exits(0);
    edit_lock(&project, |all| {
        all["audit"]["settings"]["version"] = 1.into()
    });
    (project.effortlab(&["check"]).exits(0)).says("match the lock: 3 tasks compared.");
    edit_lock(&project, |all| {
        all["audit"]["tasks"][""]["outputs"]["metrics"] = "0".into();
        all["audit"]["tasks"][""]["values"][0] = 0.123.into();
    });
    (project.effortlab(&["check"]).exits(3))
        .says("failed: the results drift from the lock because of an upgrade (see CHANGELOG.md)");
    (project
        .effortlab(&["check", "--set", "favourable=0"])
        .exits(3))
    .says("Some of the drift may come from an upgrade")
    .says("failed: the results drift from the lock;");
}

#[test]
fn a_tolerance_covers_noise_and_no_edit_and_cannot_be_raised_without_locking_again() {
    let project = scored("");
    project.edit("pipeline.yaml", "1e-6", "0.5");
    // The rate of team a goes from 0.5 to 0, and so the gap from 0 to 0.5 and the ratio from 1 to 0.
    (check_with(&project, "score=0.1", &[]).exits(3)).says("applies once you lock again");
    project.edit("pipeline.yaml", "tolerance: 0.5", "tolerance: 1");
    project.effortlab(&["lock"]).exits(0);
    check_with(&project, "score=0.1", &[]).exits(0);
    project.edit("pipeline.yaml", "at_least: 0.5", "at_least: 0.72");
    (check_with(&project, "", &[]).exits(3)).says("first to diverge: fit");
}
