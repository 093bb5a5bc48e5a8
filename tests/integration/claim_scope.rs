//! A claim never loses a bound, a condition, a direction or part of its scope silently, and says why it fails.

use serde_json::{Value as Json, json};

use crate::project::Project;

/// Scores of 0.05 to 0.95. Four of the five in team a have the favourable label, and two of the five in team b.
const PEOPLE: &str = "score,team,y\n0.95,a,1\n0.85,a,1\n0.75,a,1\n0.65,a,1\n0.05,a,0\n\
                      0.55,b,1\n0.45,b,1\n0.35,b,0\n0.25,b,0\n0.15,b,0\n";

/// The shares accepted at the three cuts are 0.9, 0.5 and 0.1.
const STAGES: &str = "version: 1
params: {floor: 0.8, rows: 10000, team: b, blank: }
stages:
  rows: {kind: load, path: $data, optional: true, matrix: {data: {here: people.csv, gone: gone.csv}}}
  all: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {team: }}
  rates: {kind: evaluate, data: all, measures: [base_rate]}
  file: {kind: load, path: people.csv}
  people: {kind: prepare, data: file, label: {column: y, favourable: 1}, groups: {team: }, keep: [score]}
  base: {kind: evaluate, data: people, measures: [base_rate], intervals: {}}
  rule:
    kind: train
    data: people
    matrix: {cut: {low: 0.1, middle: 0.5, high: 0.9}}
    model: {type: scores, column: score, accept: {at_least: $cut}}
  audit: {kind: evaluate, model: rule, data: people, measures: [demographic_parity]}
";

const OVERALL: &str = "value: {from: base, where: {statistic: overall}}";

fn project(stages: &str, claim: &str) -> Project {
    let text = format!("{STAGES}{stages}claims:\n  - {{name: The claim, {claim}}}\n");
    Project::new(&text).with("people.csv", PEOPLE)
}

fn claim(project: &Project, code: i32) -> Json {
    project.effortlab(&["check", "--json"]).exits(code).json()["claims"][0].clone()
}

/// The claim is undefined, for the doubt that `text` names.
#[track_caller]
fn assert_doubted(project: &Project, text: &str) {
    let cell = &claim(project, 3)["cells"][0];
    assert!(
        cell["verdict"] == "undefined" && cell["reason"].as_str().unwrap().contains(text),
        "{cell}"
    );
}

#[test]
fn an_empty_value_from_the_command_line_is_refused() {
    for (body, assignment) in [
        (format!("{OVERALL}, at_least: $floor, at_most: 1"), "floor="),
        (
            format!("{OVERALL}, at_least: $floor.low, at_most: 1"),
            "floor={low: null}",
        ),
        (format!("{OVERALL}, at_most: 1, times: $floor"), "floor="),
        (
            format!("{OVERALL}, at_most: 1, when: {{value: $team, is: b, reason: r}}"),
            "team=",
        ),
        (
            format!("{OVERALL}, at_most: 1, when: {{value: 1, is: 1, at_most: $rows, reason: r}}"),
            "rows=",
        ),
        (
            "value: {from: base, where: {statistic: [overall, group], group: $team}}, above: 0.5"
                .into(),
            "team=",
        ),
        (
            "value: {from: base, where: {statistic: overall, n: {above: $rows}}}, above: 0.5"
                .into(),
            "rows=",
        ),
    ] {
        let name = assignment.split_once('=').unwrap().0;
        project("", &body)
            .effortlab(&["validate", "--set", assignment])
            .exits(2)
            .says(&format!("`--set {name}` leaves the claim's"));
    }
}

#[test]
fn slips_that_would_switch_a_test_off_are_refused() {
    let when = |condition: &str| format!("{OVERALL}, above: 0.9, when: {{{condition}, reason: r}}");
    let parity = "from: audit, where: {statistic: overall}";
    for (body, message) in [
        (
            format!("{OVERALL}, at_least: , at_most: 1"),
            "`at_least` is empty",
        ),
        (
            format!("{OVERALL}, at_least: $blank, at_most: 1"),
            "`at_least` is empty",
        ),
        (
            when("value: 10_000, at_least: 100"),
            "`10_000`, which is not a number",
        ),
        (
            when("value: $blank, at_least: 100"),
            "`null`, which is not a number",
        ),
        (
            when("value: true, at_least: 100"),
            "`true`, which is not a number",
        ),
        (when("value: .nan, at_least: 100"), "can be `.nan`"),
        (when("value: 5, at_most: .nan"), "can be `.nan`"),
        (
            when("value: 5, at_least: 9, at_most: 1"),
            "can never be met",
        ),
        (
            when("value: {where: {statistic: overall}}, is: high"),
            "never is `high`",
        ),
        (when("value: false, cells: []"), "`cells`"),
        (
            format!("{OVERALL}, at_least: null, at_most: 1"),
            "[null-bound]",
        ),
        (
            format!("{OVERALL}, at_most: 1, plus: $blank"),
            "[null-bound]",
        ),
        (
            format!("{OVERALL}, at_most: 1, matrix: {{method: [a, b]}}"),
            "[idle-axis]",
        ),
        (
            format!("{OVERALL}, above: 0.9, differs: [{{cells: [], reason: r}}]"),
            "`cells` is an empty list",
        ),
        (
            format!("value: {{{parity}, every: cut}}, some: cut, above: 0.8"),
            "both `every` and `some`",
        ),
        (
            format!("{OVERALL}, some: cut, above: {{{parity}, every: cut}}"),
            "both `every` and `some`",
        ),
    ] {
        project("", &body)
            .effortlab(&["validate"])
            .exits(2)
            .says(message);
    }
}

#[test]
fn a_some_that_does_nothing_is_noted_and_a_null_that_selects_is_meant() {
    let idle = project("", &format!("{OVERALL}, at_most: 1, some: tema"));
    idle.effortlab(&["check"]).quietly();
    (idle.effortlab(&["check", "--strict"]).exits(3)).says("do not differ in `tema`");
    let pinned = "value: {from: base, where: {statistic: overall, group: null}}, at_most: 1";
    assert_eq!(claim(&project("", pinned), 0)["verdict"], "holds");
}

#[test]
fn a_where_that_matches_in_only_some_tasks_is_refused() {
    let with_other_names = |body: &str| {
        let other = PEOPLE.replace(",b,", ",c,");
        project("", body).with("gone.csv", other)
    };
    let one = "value: {from: rates, where: {group: b}, every: data}, below: 0.5";
    assert_doubted(&with_other_names(one), "would leave out `data=gone`");
    let both =
        "value: {from: rates, where: {group: [a, b]}, every: group, mean_over: data}, above: 0";
    assert_doubted(&with_other_names(both), "data=gone, group=b");
    let fewer = "value: {from: audit, where: {statistic: overall, cut: high}, every: cut}, \
                 at_most: {column: n, where: {statistic: overall}, every: cut}";
    assert_doubted(&project("", fewer), "`at_most` where the cut is low");
}

#[test]
fn the_order_of_where_is_never_the_direction_of_a_trend() {
    let trend = |cuts: &str, shape: &str| {
        let value = format!("value: {{from: audit, where: {{statistic: overall, cut: {cuts}}}}}");
        project("", &format!("{value}, trend: {{along: cut, is: {shape}}}"))
    };
    assert_eq!(
        claim(&trend("[low, high]", "falling"), 0)["verdict"],
        "holds"
    );
    (trend("[high, middle, low]", "rising").effortlab(&["check"]))
        .exits(2)
        .says("another order than the pipeline (low, middle, high)");
    for (shape, code) in [("rising", 3), ("falling", 0)] {
        let numeric = trend("[0.9, 0.5, 0.1]", shape);
        numeric.edit(
            "pipeline.yaml",
            "{low: 0.1, middle: 0.5, high: 0.9}",
            "[0.5, 0.9, 0.1]",
        );
        numeric.effortlab(&["check"]).exits(code);
    }
}

#[test]
fn a_missing_data_set_does_not_excuse_the_one_that_is_there() {
    // The base rate is 0.6.
    let rate = "from: rates, where: {statistic: overall}";
    let enough =
        format!("when: {{value: {{{rate}, column: n, every: data}}, at_least: 5, reason: r}}");
    for (body, verdict, code) in [
        (
            format!("value: {{{rate}, every: data}}, above: 0.9"),
            "fails",
            3,
        ),
        (
            format!("value: {{{rate}, every: data}}, above: 0.9, {enough}"),
            "fails",
            3,
        ),
        (
            format!("value: {{{rate}, every: data}}, above: 0.5"),
            "not_tested",
            0,
        ),
        (
            format!("value: {{{rate}, max_over: data}}, below: 0.5"),
            "fails",
            3,
        ),
        (
            format!("value: {{{rate}, max_over: data}}, above: 0.9"),
            "not_tested",
            0,
        ),
        (
            format!("value: {{{rate}, min_over: data}}, above: 0.9"),
            "fails",
            3,
        ),
        (
            format!("value: {{{rate}, mean_over: data}}, above: 0.9"),
            "not_tested",
            0,
        ),
        (
            format!("value: {{{rate}}}, some: data, above: 0.9"),
            "not_tested",
            0,
        ),
        (
            format!("{OVERALL}, above: {{{rate}, every: data}}"),
            "fails",
            3,
        ),
        (
            format!("{OVERALL}, above: 0.9, below: {{{rate}, mean_over: data}}"),
            "fails",
            3,
        ),
    ] {
        assert_eq!(
            claim(
                &project(
                    "",
                    &format!("{body}}}\n  - {{name: Another, {OVERALL}, above: 0")
                ),
                code
            )["verdict"],
            verdict,
            "{body}"
        );
    }
}

#[test]
fn sides_that_average_different_seeds_are_not_compared() {
    let stages =
        "  parts: {kind: split, data: people, train: 0.5, matrix: {seed: [1, 2, 3]}, seed: $seed}
  tested: {kind: evaluate, data: parts.test, measures: [base_rate]}
";
    let against = |seeds: &str| {
        let value =
            format!("value: {{from: tested, where: {{statistic: overall, seed: {seeds}}}}}");
        project(
            stages,
            &format!("{value}, at_most: {{column: n, where: {{statistic: overall}}}}"),
        )
    };
    assert_doubted(&against("[1, 2]"), "different seeds: only one side has `3`");
    assert_eq!(claim(&against("[3, 2, 1]"), 0)["verdict"], "holds");
}

#[test]
fn an_allowed_search_has_its_reason_once_in_the_report() {
    let stages = "  movable: {kind: prepare, data: file, label: {column: y, favourable: 1}, groups: {team: }, features: {score: {improvable: true}}}
  network: {kind: train, data: movable, model: {type: mlp, hidden: [2]}, scale: standard}
  searched: {kind: evaluate, model: network, data: movable, measures: [{bounded_improvability: {at: [0.5]}}]}
  page: {kind: report, sections: [{title: Gaps, table: {from: searched, where: {statistic: gap}, rows: metric}}]}
";
    let body = "matrix: {cap: [0.99, 0.999]}, value: {from: searched, where: {statistic: gap}}, at_most: $cap";
    let project = project(stages, body);
    assert_doubted(&project, "[inexact-search]");
    let reason = "A network has no exact search";
    project.edit(
        "pipeline.yaml",
        "at_most: $cap",
        &format!("at_most: $cap, allow: {{inexact-search: {reason}}}"),
    );
    project.effortlab(&["check"]).quietly();
    for page in ["report.html", "report.md"] {
        assert_eq!(
            project
                .read(&format!("results/pipeline/{page}"))
                .matches(reason)
                .count(),
            1,
            "{page}"
        );
    }
    let stored = Json::from(project.show("searched")).to_string();
    assert!(stored.contains("is a lower bound"));
    assert!(
        project
            .read("results/pipeline/tables/gaps.md")
            .contains("bound")
    );
}

#[test]
fn a_failing_ratio_names_its_groups_with_their_sizes_and_intervals() {
    let body = "value: {from: base, where: {statistic: ratio}}, at_least: 0.8";
    let shown = project("", body);
    let rows = shown.show("base");
    let group = |role: &str, name: &str, value: f64| {
        let row = rows.iter().find(|row| row["group"] == name).unwrap();
        assert!(row["low"].is_f64());
        json!({"role": role, "name": name, "value": value, "n": 5, "low": row["low"], "high": row["high"]})
    };
    assert_eq!(
        claim(&shown, 3)["cells"][0]["findings"][0]["groups"],
        json!([group("highest", "a", 0.8), group("lowest", "b", 0.4)])
    );
    (shown.effortlab(&["check"])).says("lowest group b: 0.4 (n = 5, interval ");

    let report = "  page: {kind: report, suppress: 6, sections: [{title: Note, text: None}]}\n";
    let hidden = project(report, body).effortlab(&["check"]).exits(3);
    hidden.says("reason: suppressed: it would give a small group away");

    let averaged = "value: {from: audit, where: {statistic: gap}, mean_over: cut}, below: 0.1";
    (project("", averaged).effortlab(&["check"]))
        .says("where the cut is middle, highest group a: 0.8 (n = 5), lowest group b: 0.2 (n = 5)");
}
