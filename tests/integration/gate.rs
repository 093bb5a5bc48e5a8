//! Claims through `check`: each verdict, each exit code, and the formats for CI.

use crate::project::Project;

/// 4 of 5 people in group a have the favourable label, and 2 of 5 in group b. The ratio is 0.5.
pub const PEOPLE: &str =
    "x,team,y\n1,a,1\n2,a,1\n3,a,1\n4,a,1\n5,a,0\n1,b,1\n2,b,1\n3,b,0\n4,b,0\n5,b,0\n";

pub const STAGES: &str = "version: 1
params: {favourable: 1, full: false}
stages:
  rows: {kind: load, path: people.csv, share: true}
  people:
    kind: prepare
    data: rows
    label: {column: y, favourable: $favourable}
    groups: {team: {protected: b}}
    features: {x: }
  audit: {kind: evaluate, data: people, measures: [base_rate]}
";

/// Stages whose optional file is not there.
pub const CENSUS: &str = "  census: {kind: load, path: census.csv, optional: true}
  everyone: {kind: prepare, data: census, label: {column: y, favourable: 1}, groups: {team: {protected: b}}, features: {x: }}
  survey: {kind: evaluate, data: everyone, measures: [base_rate]}
";

const RATIO: &str = "value: {from: audit, where: {statistic: ratio}}";

pub fn project(more: &str) -> Project {
    Project::new(&format!("{STAGES}{more}")).with("people.csv", PEOPLE)
}

fn claim(body: &str) -> Project {
    project(&format!("claims:\n  - {{name: The claim, {body}}}\n"))
}

#[test]
fn each_verdict_has_its_exit_code() {
    let strict = "  strict: {kind: evaluate, data: people, measures: [base_rate], min_group: 6}\n";
    for (body, verdict, code, code_if_all_required) in [
        (format!("{RATIO}, near: 0.5, within: 0"), "holds", 0, 0),
        (format!("{RATIO}, at_least: 0.8"), "fails", 3, 3),
        (
            format!("{RATIO}, at_least: 0.8, differs: other data"),
            "not_reproduced",
            0,
            0,
        ),
        (
            format!("{RATIO}, at_least: 0.4, differs: other data"),
            "fails",
            3,
            3,
        ),
        (
            format!("{RATIO}, at_least: 0.8, when: {{value: $full, reason: a sample}}"),
            "not_tested",
            0,
            3,
        ),
        (
            format!("{}, at_least: 0.8", RATIO.replace("audit", "survey")),
            "not_tested",
            0,
            3,
        ),
        (
            format!("{}, at_least: 0", RATIO.replace("audit", "strict")),
            "undefined",
            3,
            3,
        ),
    ] {
        let project = project(&format!(
            "{strict}{CENSUS}claims:\n  - {{name: The claim, {body}}}\n  - {{name: Another, {RATIO}, above: 0}}\n"
        ));
        let json = project.effortlab(&["check", "--json"]).exits(code).json();
        assert_eq!(
            (&json["claims"][0]["verdict"], &json["passed"]),
            (&verdict.into(), &(code == 0).into()),
            "{body}"
        );
        project
            .effortlab(&["check", "--require-all"])
            .exits(code_if_all_required);
        // A verdict never fails a plain run, and is on its page all the same.
        project.run(&[]);
        let page = project.read("results/pipeline/report.html");
        assert!(
            page.contains(&format!("</span>{}</span>", verdict.replace('_', " "))),
            "{body}"
        );
        assert!(page.contains("census.csv is not available"));
    }
}

#[test]
fn a_failure_is_told_with_its_numbers_in_every_format() {
    let project = claim(&format!("{RATIO}, at_least: 0.8"));
    let numbers = "expected at least 0.8, found 0.5, difference -0.3; \
                   highest group a: 0.8 (n = 5), lowest group b: 0.4 (n = 5)";
    project
        .effortlab(&[
            "check",
            "--junit",
            "ci/junit.xml",
            "--summary",
            "ci/summary.md",
        ])
        .exits(3)
        .says(numbers);
    let junit = project.read("ci/junit.xml");
    assert!(
        junit.contains(r#"tests="2" failures="1" errors="0" skipped="1""#),
        "{junit}"
    );
    assert!(
        junit.contains(&format!("<failure message=\"fails: {numbers}\">")),
        "{junit}"
    );
    assert!(
        project
            .read("ci/summary.md")
            .contains("| fails | at least 0.8 | 0.5 | -0.3 |")
    );
    let json = project.effortlab(&["check", "--json"]).json();
    let finding = &json["claims"][0]["cells"][0]["findings"][0];
    assert_eq!(
        (&finding["expected_value"], &finding["found_value"]),
        (&0.8.into(), &0.5.into())
    );
}

#[test]
fn a_matrix_has_a_value_a_tolerance_and_a_verdict_per_cell() {
    let project = project(
        "claims:
  - name: Table 1
    matrix:
      group: {a: {published: 0.75, within: 0.05}, b: {published: 0.3, within: 0.01}}
    value: {from: audit, where: {statistic: group, group: $group.label}}
    near: $group.published
    within: $group.within
    differs: [{cells: {group: b}, reason: a misprint}]
",
    );
    let json = project.effortlab(&["check", "--json"]).exits(0).json();
    let cells = json["claims"][0]["cells"].as_array().unwrap();
    let verdicts: Vec<_> = cells
        .iter()
        .map(|cell| (cell["axes"]["group"].as_str(), cell["verdict"].as_str()))
        .collect();
    assert_eq!(
        verdicts,
        [
            (Some("a"), Some("holds")),
            (Some("b"), Some("not_reproduced"))
        ]
    );
    project.edit("pipeline.yaml", "cells: {group: b}", "cells: {group: c}");
    project
        .effortlab(&["check"])
        .exits(2)
        .says("`c` is not a label of the claim's axis `group`");
}

#[test]
fn all_faults_in_claims_are_found_before_anything_runs() {
    let project = project(&format!(
        "claims:
  - {{name: One, {RATIO}, near: 0.5}}
  - {{name: Two, value: {{from: audti}}, above: 0}}
  - {{name: Three, {RATIO}, abov: 0}}
  - {{name: Four, value: {{from: audit, where: {{statistc: gap}}}}, above: 0}}
  - {{name: Five, {RATIO}}}
"
    ));
    let mut outcome = project.effortlab(&["check"]).exits(2).says("5 errors");
    for (line, fix) in (13..).zip([
        "add `within`",
        "`audit`?",
        "`above`?",
        "`statistic`?",
        "tests nothing",
    ]) {
        outcome = outcome.says(&format!("pipeline.yaml:{line}:")).says(fix);
    }
    assert!(!project.path("cache").exists());
}

#[test]
fn a_selection_without_one_answer_is_an_error_even_under_differs() {
    for (selection, message) in [
        (
            "{from: audit, where: {statistic: raito}}",
            "did you mean `ratio`?",
        ),
        (
            "{from: audit, where: {statistic: group}}",
            "`group` (a, b) still varies",
        ),
    ] {
        let project = claim(&format!("value: {selection}, above: 9, differs: known"));
        project
            .effortlab(&["check"])
            .exits(2)
            .says(message)
            .says("pipeline.yaml:13:");
        project.effortlab(&["run"]).exits(2).says(message);
    }
}

#[test]
fn several_pipelines_share_an_index_and_a_broken_one_hides_no_other() {
    let project = claim(&format!("{RATIO}, at_least: 0.4"));
    project.write(
        "second try.yaml",
        project.read("pipeline.yaml").replace("0.4", "0.8"),
    );
    project.write(
        "broken.yaml",
        project
            .read("pipeline.yaml")
            .replace("people.csv", "gone.csv"),
    );
    let flags = ["--index", "site/index.html", "--junit", "junit.xml"];
    project
        .effortlab(&[&["check", "pipeline.yaml", "second try.yaml"], &flags[..]].concat())
        .exits(3);
    let index = project.read("site/index.html");
    for text in [
        "href=\"../results/second%20try/report.html\"",
        "gate passed",
        "gate failed",
        "1 fails",
        "1 holds",
    ] {
        assert!(index.contains(text), "{text}");
    }
    project
        .effortlab(&[&["check", "broken.yaml", "pipeline.yaml"], &flags[..]].concat())
        .exits(1)
        .says("pipeline passed");
    assert!(
        project
            .read("junit.xml")
            .contains(r#"name="broken" tests="1" failures="1""#)
    );
}

#[test]
#[cfg(unix)]
fn recomputing_names_a_task_that_is_not_repeatable() {
    claim(&format!("{RATIO}, above: 0"))
        .effortlab(&["check", "--recompute"])
        .exits(0);
    let project = project(
        "  dice: {kind: command, run: [sh, roll.sh], files: [roll.sh], outputs: {rolls: table}}\n",
    );
    project.write("roll.sh", "printf 'process\\n%s\\n' $$ > rolls.csv\n");
    // With nothing in the cache, and with a result to compare with.
    for _ in 0..2 {
        let json = project
            .effortlab(&["check", "--recompute", "--json"])
            .exits(3)
            .json();
        let named = json["unrepeatable"].as_array().unwrap();
        assert!(
            named.len() == 1 && named[0].as_str().unwrap().starts_with("dice (rolls"),
            "{named:?}"
        );
        project.run(&[]);
    }
}
