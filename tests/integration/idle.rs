//! What the planner finds before anything runs: parts of a pipeline that do nothing, and metrics that nothing measures.

use crate::project::{Project, files_below, repository};

fn project(rest: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: rows.csv}}
  people: {{kind: prepare, data: rows, label: {{column: y, favourable: 1}}, groups: {{g: }}, features: {{x: }}}}
{rest}"
    ))
    .with("rows.csv", "x,g,y\n1,a,0\n2,b,1\n3,a,1\n4,b,0\n")
}

/// Each warning as `LINE: MESSAGE`.
fn warnings(project: &Project, file: &str) -> Vec<String> {
    let json = project
        .effortlab(&["validate", file, "--json"])
        .exits(0)
        .json();
    let found = json["warnings"].as_array().unwrap().iter();
    found
        .map(|w| format!("{}: {}", w["line"], w["message"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn assert_warns(rest: &str, expected: &[&str]) {
    let found = warnings(&project(rest), "pipeline.yaml");
    let agrees = found.iter().zip(expected).all(|(f, e)| f.starts_with(e));
    assert!(agrees && found.len() == expected.len(), "{found:#?}");
}

const PARTS: &str = "  parts: {kind: split, data: people, train: 0.5, matrix: {seed: [1, 2, 3]}";
const FIT: &str = "  fit: {kind: train, data: parts, model: {type: logistic}";

#[test]
fn an_axis_must_change_some_task() {
    let idle = "5: the axis `seed` changes nothing";
    assert_warns(&format!("{PARTS}}}"), &[idle]);
    assert_warns(&format!("{PARTS}, seed: $seed}}"), &[]);
    assert_warns(
        &format!("{PARTS}, seed: $seed, shuffle: false}}"),
        &["5: `seed` has no effect", idle],
    );
    assert_warns(&format!("{PARTS}, seed: 0}}\n{FIT}, seed: $seed}}"), &[]);
    assert_warns(
        &format!("{PARTS}}}\n{FIT}, seed: $seed}}"),
        &["5: the axis `seed` does not reach this stage's own `seed`"],
    );
    assert_warns(
        "  rows2: {kind: load, matrix: {file: [a.csv, b.csv]}, path: $file}",
        &[],
    );
}

#[test]
fn a_setting_must_be_read_by_some_task() {
    let fit = |methods: &str| {
        format!(
            "  fit:
    kind: train
    data: people
    model: {{type: logistic}}
    matrix: {{method: {{{methods}}}}}
    fairness: {{<<: $method, budget: 1}}"
        )
    };
    assert_warns(&fit("a: {lambda: 0}, b: {lambda: 0.9, penalty: kde}"), &[]);
    assert_warns(
        &fit("a: {lambda: 0}, b: {lambda: 0.9}, c: {lambda: 0.9, penalty: kde}"),
        &["9: `a` and `b` on the axis `method` give the same tasks"],
    );
    assert_warns(
        &fit("a: {lambda: 0}, b: {lambda: 0.9}"),
        &[
            "9: `fairness.lambda` has no effect",
            "10: `fairness.budget` has no effect",
            "9: the axis `method` changes nothing",
        ],
    );
}

#[test]
fn a_param_must_be_read() {
    assert_warns(
        "  parts: {kind: split, data: people, train: $share}
params: {share: $half, half: 0.5,
  spare: $behind, behind: 1}",
        &[
            "7: nothing reads the param `spare`",
            "7: nothing reads the param `behind`",
        ],
    );
}

#[test]
fn a_script_must_be_in_the_key_and_claims_must_list_one() {
    let script = std::env::temp_dir().join("score.py");
    let stage =
        format!("  own: {{kind: command, run: [python, {script:?}], outputs: {{a: table}}}}");
    assert_warns(&stage, &["5: editing this script reruns nothing"]);
    assert_warns("claims: []", &["5: `claims` lists no claim"]);
}

#[test]
fn what_does_not_reach_an_included_file_gets_a_warning() {
    let inner = "params: {share: 0.5}\nprofiles: {full: {share: 0.7}}\n";
    let project = project(&format!(
        "  parts: {{kind: split, data: people, train: $share}}\n{inner}"
    ));
    let outer = "version: 1
params: {share: 0.5}
profiles: {full: {}}
include: {file: pipeline.yaml}
stages: {again: {kind: split, data: people, train: $share}}";
    project.write("outer.yaml", outer);
    let warns = |flag: &str, text: &str| {
        let outcome = project
            .effortlab(&["validate", "outer.yaml", flag])
            .exits(0);
        outcome.stderr.contains(text)
    };
    let flags = ["--set=share=0.6", "--profile=full"];
    assert!(
        flags
            .iter()
            .all(|flag| warns(flag, "does not reach the param `share`"))
    );
    project.edit("outer.yaml", ".yaml}", ".yaml, params: {share: $share}}");
    assert!(!flags.iter().any(|flag| warns(flag, "warning")));
    project.edit(
        "pipeline.yaml",
        "profiles:",
        "lock: {tolerance: 1}\nprofiles:",
    );
    assert!(warns(flags[0], "`lock` of an included file has no effect"));
}

#[test]
fn every_command_and_the_report_give_the_warning() {
    let project = project(&format!("{PARTS}}}\n  page: {{kind: report}}"));
    for command in ["validate", "plan", "run", "check"] {
        let said = project.effortlab(&[command, "-q"]).exits(0);
        said.says("warning: pipeline.yaml:5:59: parts: the axis `seed` changes nothing");
    }
    let strict = project.effortlab(&["check", "--strict"]).exits(3);
    strict.says("Warning: parts: the axis `seed`");
    for page in ["report.html", "report.md"] {
        let text = project.read(&format!("results/pipeline/{page}"));
        assert!(text.contains("changes nothing"), "{page}");
    }
}

#[test]
fn the_shipped_pipelines_give_no_warning() {
    let locks = files_below(&repository("pipelines")).into_iter();
    let locks = locks.filter(|file| file.extension().is_some_and(|ending| ending == "lock"));
    let pipelines = Vec::from_iter(
        locks
            .map(|lock| lock.with_extension("yaml"))
            .filter(|f| f.exists()),
    );
    assert!(!pipelines.is_empty());
    for file in pipelines {
        assert_eq!(
            warnings(&Project::empty(), file.to_str().unwrap()),
            [""; 0],
            "{file:?}"
        );
    }
}

#[test]
fn a_misspelt_metric_is_found_before_anything_runs() {
    let audit = "  audit: {kind: evaluate, data: people, measures: [base_rate], matrix: {k: [1]}}";
    let wrong = "{from: audit, where: {metric: base_rte, statistic: overall}}";
    for reader in [
        format!("claims: [{{name: c, value: {wrong}, above: 0}}]"),
        format!("  page: {{kind: report, sections: [{{title: t, table: {wrong}}}]}}"),
        format!("  best: {{kind: select, from: audit.people, over: k, minimize: {wrong}}}"),
    ] {
        let project = project(&format!("{audit}\n{reader}"));
        let said = project.effortlab(&["validate"]).exits(2);
        said.says("`base_rte` is not a metric of `audit`")
            .says("did you mean `base_rate`?");
        project.edit("pipeline.yaml", "base_rte", "base_rate");
        project.effortlab(&["validate"]).exits(0);
    }
}

#[test]
fn run_and_plan_take_a_stage_without_the_file() {
    let project = project(&format!("{PARTS}, seed: $seed}}")).with("people/note.txt", "");
    assert_eq!(project.run(&["people"]).ran(), ["rows", "people"]);
    project
        .effortlab(&["plan", "rows", "people"])
        .exits(0)
        .says("2 cached");
    assert_eq!(project.run(&["parts.test"]).ran().len(), 3);
    project
        .effortlab(&["run", "peple"])
        .exits(2)
        .says("did you mean `people`?");
    project
        .effortlab(&["run", "other.yaml"])
        .exits(2)
        .says("cannot read other.yaml");
}
