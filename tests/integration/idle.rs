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

/// What `validate` refuses or notes, each as `LINE: MESSAGE`, with the name of a refusal first.
fn findings(project: &Project, file: &str) -> Vec<String> {
    let json = project.effortlab(&["validate", file, "--json"]).json();
    let found = ["errors", "warnings"]
        .into_iter()
        .filter_map(|key| json[key].as_array())
        .flatten();
    let line = |found: &serde_json::Value| {
        let name = found["doubt"].as_str().map(|name| format!("[{name}] "));
        format!(
            "{}{}: {}",
            name.unwrap_or_default(),
            found["line"],
            found["message"].as_str().unwrap()
        )
    };
    found.map(line).collect()
}

#[track_caller]
fn assert_finds(rest: &str, expected: &[&str]) {
    let found = findings(&project(rest), "pipeline.yaml");
    let agrees = found.iter().zip(expected).all(|(f, e)| f.starts_with(e));
    assert!(agrees && found.len() == expected.len(), "{found:#?}");
}

const PARTS: &str = "  parts: {kind: split, data: people, train: 0.5, matrix: {seed: [1, 2, 3]}";
const FIT: &str = "  fit: {kind: train, data: parts, model: {type: mlp}";

#[test]
fn an_axis_must_change_some_task() {
    let idle = "[idle-axis] 5: the axis `seed` changes nothing";
    assert_finds(&format!("{PARTS}}}"), &[]);
    assert_finds(&format!("{PARTS}, seed: 0}}"), &[idle]);
    assert_finds(&format!("{PARTS}, seed: $seed}}"), &[]);
    assert_finds(
        &format!("{PARTS}, seed: $seed, shuffle: false}}"),
        &[idle, "[unread-setting] 5: `seed` has no effect"],
    );
    assert_finds(&format!("{PARTS}, seed: 0}}\n{FIT}, seed: $seed}}"), &[]);
    assert_finds(&format!("{PARTS}}}\n{FIT}, seed: $seed}}"), &[]);
    assert_finds(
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
    assert_finds(&fit("a: {lambda: 0}, b: {lambda: 0.9, penalty: kde}"), &[]);
    assert_finds(
        &fit("a: {lambda: 0}, b: {lambda: 0.9}, c: {lambda: 0.9, penalty: kde}"),
        &["9: `a` and `b` on the axis `method` give the same tasks"],
    );
    assert_finds(
        &fit("a: {lambda: 0}, b: {lambda: 0.9}"),
        &[
            "[idle-axis] 9: the axis `method` changes nothing",
            "[unread-setting] 9: `fairness.lambda` has no effect",
            "[unread-setting] 10: `fairness.budget` has no effect",
        ],
    );
}

#[test]
fn a_param_must_be_read() {
    assert_finds(
        "  parts: {kind: split, data: people, train: $share}
params: {share: $half, half: 0.5,
  spare: $behind, behind: 1}",
        &["7: nothing reads the param `spare`"],
    );
}

#[test]
fn claims_must_list_one() {
    assert_finds("claims: []", &["5: `claims` lists no claim"]);
}

#[test]
fn what_does_not_reach_an_included_file_is_refused() {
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
    let validate = |flag: &str| project.effortlab(&["validate", "outer.yaml", flag]);
    let flags = ["--set=share=0.6", "--profile=full"];
    for flag in flags {
        validate(flag)
            .exits(2)
            .says("does not reach the param `share`");
    }
    project.edit("outer.yaml", ".yaml}", ".yaml, params: {share: $share}}");
    for flag in flags {
        validate(flag).quietly();
    }
    project.edit(
        "pipeline.yaml",
        "profiles:",
        "lock: {tolerance: 1}\nprofiles:",
    );
    validate(flags[0]).says("`lock` of an included file has no effect");
}

#[test]
fn what_changes_no_result_is_a_note_on_which_only_strict_fails() {
    let project = project("  page: {kind: report}\nparams: {spare: 1}");
    let note = "nothing reads the param `spare`";
    project.effortlab(&["validate"]).quietly().says(note);
    for command in ["plan", "run", "lock", "check"] {
        let said = project.effortlab(&[command]).quietly();
        assert!(!(said.stdout + &said.stderr).contains(note), "{command}");
    }
    project
        .effortlab(&["check", "--strict"])
        .exits(3)
        .says(note);
    for page in ["report.html", "report.md"] {
        let text = project.read(&format!("results/pipeline/{page}"));
        assert!(text.contains("nothing reads the param"), "{page}");
    }
}

#[test]
fn the_shipped_pipelines_have_nothing_idle() {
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
            findings(&Project::empty(), file.to_str().unwrap()),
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
