//! Controls, and the verdict `uninformative`.

use serde_json::{Value as Json, json};

use crate::project::Project;

/// Scores of 0.05 to 0.95, so a cut of 0.8 accepts two in ten and one of 0.5 accepts five.
const PEOPLE: &str = "score,team,y\n0.95,a,1\n0.85,a,1\n0.75,a,1\n0.65,a,1\n0.05,a,0\n\
                      0.55,b,1\n0.45,b,1\n0.35,b,0\n0.25,b,0\n0.15,b,0\n";

const STAGES: &str = "version: 1
params: {cut: 0.8, column: score, smallest: 1, other: {smallest: 1}}
controls:
  lax: {cut: 0.5}
stages:
  file: {kind: load, path: people.csv, share: true}
  people: {kind: prepare, data: file, label: {column: y, favourable: 1}, groups: {team: }, keep: [score]}
  rule:
    kind: train
    data: people
    matrix: {method: {usual: {at_least: 0.5}, strict: {at_least: $cut}, spare: {above: $cut}}}
    model: {type: scores, column: $column, accept: $method}
  audit: {kind: evaluate, model: rule, data: people, measures: [demographic_parity], min_group: $smallest}
  errors: {kind: evaluate, model: rule, data: people, measures: [error_rate], min_group: $other.smallest}
claims:
";

const STRICT: &str = "value: {from: audit, where: {statistic: overall, method: strict}}";

fn project(claims: &[String]) -> Project {
    let line = |(index, body)| format!("  - {{name: Claim {index}, {body}}}\n");
    let claims = String::from_iter(claims.iter().enumerate().map(line));
    Project::new(&format!("{STAGES}{claims}")).with("people.csv", PEOPLE)
}

fn informative() -> String {
    format!("{STRICT}, below: {{where: {{statistic: overall, method: usual}}}}, control: lax")
}

fn check(project: &Project, arguments: &[&str], code: i32) -> Json {
    let arguments = [&["check", "--json"], arguments].concat();
    project.effortlab(&arguments).exits(code).json()
}

/// The tasks of the control that `run` gives this status.
fn control_tasks(project: &Project, arguments: &[&str], status: &str) -> Vec<String> {
    let result = project.run(arguments).json();
    let tasks = result["controls"]["lax"].as_array().unwrap().iter();
    let name =
        |task: &Json| format!("{} {}", task["stage"], task["axes"]["method"]).replace('"', "");
    tasks
        .filter(|task| task["status"] == status)
        .map(name)
        .collect()
}

#[test]
fn every_format_tells_informative_uninformative_and_uncontrolled_claims_apart() {
    let project = project(&[
        informative(),
        format!("{STRICT}, below: 0.9, control: lax, uninformative: The bound is wide."),
        format!("{STRICT}, below: 0.9"),
    ]);
    let counts = "1 uninformative, 1 holds and is informative, 1 holds with no control";
    let reason = "it holds under the control `lax` too";
    project.effortlab(&["run"]).exits(0).says(counts);
    let page = project.read("results/pipeline/report.html");
    assert!(page.contains("</span>uninformative</span>") && page.contains(reason));
    assert!(page.contains("under the control `lax` it fails: expected below 0.5, found 0.5"));

    let files = [
        "check",
        "--strict",
        "--junit",
        "junit.xml",
        "--summary",
        "summary.md",
        "--index",
        "index.html",
    ];
    (project.effortlab(&files).exits(0).says(counts))
        .says("uninformative   Claim 1")
        .says(reason);
    assert!(
        project
            .read("junit.xml")
            .contains("<skipped message=\"uninformative: it holds")
    );
    for file in ["summary.md", "results/pipeline/report.md"] {
        let text = project.read(file);
        assert!(
            text.contains("| **uninformative** |") && text.contains("| holds and is informative |"),
            "{text}"
        );
    }
    let index = project.read("index.html");
    assert!(
        counts.split(", ").all(|count| index.contains(count)),
        "{index}"
    );

    let result = check(&project, &[], 0);
    let verdicts = [0, 1, 2].map(|index| {
        let claim = &result["claims"][index];
        json!([claim["verdict"], claim["cells"][0]["control"]["verdict"]])
    });
    assert_eq!(
        json!(verdicts),
        json!([
            ["holds", "fails"],
            ["uninformative", "holds"],
            ["holds", null]
        ])
    );
    let count = |key: &str| result["counts"][key].as_u64().unwrap();
    assert_eq!(
        [
            "holds",
            "informative",
            "uncontrolled",
            "uninformative",
            "fails"
        ]
        .map(count),
        [2, 1, 1, 1, 0]
    );

    (project.effortlab(&["check", "--require-all", "--junit", "junit.xml"]))
        .exits(3)
        .says("not every claim is informative (--require-all)");
    assert!(
        project
            .read("junit.xml")
            .contains("<failure message=\"uninformative")
    );
}

#[test]
fn only_the_needed_tasks_run_and_they_are_cached_shared_and_not_locked() {
    let project = project(&[informative()]);
    project.edit("pipeline.yaml", "cut: 0.5}", "cut: 0.4}");
    let own = ["rule strict", "audit strict"];
    assert_eq!(control_tasks(&project, &[], "ran"), own);
    assert_eq!(control_tasks(&project, &[], "cached").len(), 6);
    assert_eq!(control_tasks(&project, &["--force"], "ran"), own);

    project.effortlab(&["lock"]).exits(0);
    project
        .effortlab(&["cache", "gc", "--grace", "0s"])
        .exits(0);
    assert_eq!(control_tasks(&project, &[], "ran"), [""; 0]);
    check(&project, &["--recompute", "--locked"], 0);

    std::fs::create_dir(project.path("remote")).unwrap();
    let remote = url::Url::from_file_path(project.path("remote")).unwrap();
    project
        .effortlab(&["cache", "push", "--remote", remote.as_str()])
        .exits(0);
    project
        .effortlab(&[
            "cache",
            "pull",
            "--remote",
            remote.as_str(),
            "--cache",
            "other",
        ])
        .exits(0);
    assert_eq!(
        control_tasks(&project, &["--cache", "other"], "ran"),
        [""; 0]
    );

    let lock = project.read("pipeline.lock");
    project.edit("pipeline.yaml", ", control: lax", "");
    project.effortlab(&["lock"]).exits(0);
    assert_eq!(project.read("pipeline.lock"), lock);
}

#[test]
fn mistakes_in_a_control_are_found_before_anything_runs() {
    for (old, new, message) in [
        (
            "lax: {cut: 0.5}",
            "lax: {cutt: 0.5}",
            "there is no param `cutt`",
        ),
        (
            "lax: {cut: 0.5}",
            "lax: {other.least: 2}",
            "has no field `least`",
        ),
        ("lax: {cut: 0.5}", "lax: {}", "sets no param"),
        (
            "lax: {cut: 0.5}",
            "lax: {cut: high}",
            "under the control `lax`, ",
        ),
        ("control: lax", "control: lux", "there is no control `lux`"),
        ("control: lax", "control: ", "`control` is empty"),
    ] {
        let project = project(&[informative()]);
        project.edit("pipeline.yaml", old, new);
        project.effortlab(&["validate"]).exits(2).says(message);
    }
    let by_rule =
        "matrix: {rule: $rules}, value: {from: audit, where: {statistic: overall, method: $rule}}";
    let project = project(&[format!("{by_rule}, below: 0.9, control: lax")]);
    project.edit(
        "pipeline.yaml",
        "params: {",
        "params: {rules: [usual, strict], ",
    );
    project.edit("pipeline.yaml", "lax: {cut: 0.5}", "lax: {rules: [usual]}");
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("has no cell [rule=strict]");
}

#[test]
fn a_control_that_does_nothing_is_named() {
    let unused = project(&[format!("{STRICT}, below: 0.9")]);
    (unused.effortlab(&["check", "--strict"]))
        .exits(3)
        .says("no claim uses the control `lax`");

    let idle = project(&[informative()]);
    idle.edit(
        "pipeline.yaml",
        "lax: {cut: 0.5}",
        "lax: {other.smallest: 2}",
    );
    assert_eq!(
        check(&idle, &[], 3)["claims"][0]["verdict"],
        "uninformative"
    );
    (idle.effortlab(&["check"]))
        .exits(3)
        .says("which does not change its values");
}

#[test]
fn a_control_overrides_set() {
    let project = project(&[format!("{STRICT}, below: 0.45, control: lax")]);
    let cell = &check(&project, &["--set", "cut=0.7"], 0)["claims"][0]["cells"][0];
    let found = [cell, &cell["control"]].map(|one| one["findings"][0]["found_value"].as_f64());
    assert_eq!(
        (&cell["verdict"], found),
        (&json!("holds"), [Some(0.3), Some(0.5)])
    );
}

#[test]
fn a_control_without_an_answer_never_makes_a_claim_informative() {
    let gap =
        "value: {from: audit, where: {statistic: gap, method: strict}}, below: 0.9, control: lax";
    let undefined = project(&[gap.to_owned()]);
    undefined.edit("pipeline.yaml", "lax: {cut: 0.5}", "lax: {smallest: 6}");
    assert_eq!(
        check(&undefined, &[], 3)["claims"][0]["verdict"],
        "not_tested"
    );
    (undefined.effortlab(&["check"]).exits(3)).says("is undefined under the control `lax`");

    let failing = project(&[informative()]);
    failing.edit("pipeline.yaml", "lax: {cut: 0.5}", "lax: {column: nowhere}");
    for command in ["check", "run"] {
        failing
            .effortlab(&[command])
            .exits(1)
            .says("under the control `lax`, rule[");
    }
    assert!(
        failing
            .read("results/pipeline/report.html")
            .contains("</span>not tested</span>")
    );
}

#[test]
fn a_control_excuses_no_failure_and_differs_does_not_invert_it() {
    for (body, verdict, code) in [
        ("above: 0.9", "fails", 3),
        ("above: 0.9, differs: known", "not_reproduced", 0),
        ("below: 0.9, differs: known", "fails", 3),
        ("below: 0.3, differs: known", "fails", 3),
    ] {
        let project = project(&[format!("{STRICT}, {body}, control: lax")]);
        assert_eq!(
            check(&project, &[], code)["claims"][0]["verdict"],
            verdict,
            "{body}"
        );
    }
}

#[test]
fn each_cell_has_its_own_control_and_an_included_file_keeps_its_own() {
    let cells = "matrix: {rule: {usual: null, strict: lax}}, control: $rule, \
                 value: {from: audit, where: {statistic: overall, method: $rule.label}}, at_most: 0.5, \
        uninformative: {cells: {rule: strict}, reason: Half is the most under either cut.}";
    let project = project(&[cells.to_owned(), informative()]).with(
        "outer.yaml",
        "version: 1\ninclude: {file: pipeline.yaml, as: inner, params: {cut: 0.7}}\n",
    );
    let counts = &check(&project, &["outer.yaml", "--strict"], 0)["counts"];
    assert_eq!(
        ["informative", "uncontrolled", "uninformative"].map(|key| counts[key].as_u64()),
        [Some(1); 3]
    );
}

#[test]
fn a_control_may_switch_to_another_stage_and_break_one_that_no_claim_needs() {
    let pipeline = "version: 1
params: {source: real, sizes: [1, 2]}
controls: {placebo: {source: shuffled, sizes: [3]}, other: {sizes: [3]}}
stages:
  real: {kind: load, path: real.csv}
  shuffled: {kind: load, path: shuffled.csv}
  people: {kind: prepare, data: $source, label: {column: y, favourable: 1}, groups: {team: }}
  audit: {kind: evaluate, data: people, measures: [base_rate], matrix: {size: $sizes}, min_group: $size}
claims:
  - {name: Gap, value: {from: audit, where: {statistic: gap}, max_over: size}, above: 0.3, control: placebo}
";
    let project = Project::new(pipeline)
        .with("real.csv", PEOPLE)
        .with("shuffled.csv", PEOPLE.replace("0.35,b,0", "0.35,b,1"));
    assert_eq!(check(&project, &[], 0)["counts"]["informative"], 1);

    let table =
        "{title: One, table: {from: audit, where: {size: 1, statistic: gap}, rows: metric}}";
    project.edit(
        "pipeline.yaml",
        "claims:",
        &format!("  page: {{kind: report, sections: [{table}]}}\nclaims:"),
    );
    project.edit("pipeline.yaml", "control: placebo", "control: other");
    assert_eq!(check(&project, &[], 3)["counts"]["uninformative"], 1);
}
