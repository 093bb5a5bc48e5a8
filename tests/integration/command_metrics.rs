//! A `command` stage's `metrics` output.
#![cfg(unix)]

use serde_json::json;

use crate::project::Project;

fn project(csv: &str, rest: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  mine: {{kind: command, run: [cp, given.csv, m.csv], files: [given.csv], outputs: {{m: metrics}}}}
{rest}"
    ))
    .with("given.csv", csv)
}

#[test]
fn metrics_get_the_shape_of_built_in_ones() {
    let csv = "value,group,metric,n\n0.5,,auc,10.0\n1,01,auc,4\ninf,1,auc,6\n";
    let rows = project(csv, "").show("mine");
    let cells = |column: &str| json!(Vec::from_iter(rows.iter().map(|row| &row[column])));
    assert_eq!(cells("statistic"), json!(["overall", "group", "group"]));
    assert_eq!(cells("group"), json!([null, "01", "1"]));
    assert_eq!(cells("value"), json!([0.5, 1.0, null]));
    assert_eq!(cells("n"), json!([10, 4, 6]));
    assert_eq!(rows[2]["note"], "the value is inf");
}

#[test]
fn malformed_metrics_are_refused_with_their_cause() {
    for (csv, cause) in [
        ("auc\n0.5\n", "a row for each number"),
        ("metric,valeu\nauc,1\n", "did you mean `value`?"),
        ("metric,n\nauc,1\n", "lack the column `value`"),
        ("metric,value\n", "no rows"),
        ("metric,value\n,1\n", "row 1 of the metrics has no `metric`"),
        (
            "metric,value\na,1\nb,high\n",
            "row 2 of the metrics has `high`",
        ),
        ("metric,value\na,False\n", "which is not a number"),
        ("metric,value\na,1\na,2\n", "rows 1 and 2"),
        ("metric,value,n\na,1,2.5\n", "not a whole number"),
        ("metric,value,low,high\na,1,2,0\n", "`low` above `high`"),
        ("metric,value,statistic\na,1,group\n", "no `group`"),
    ] {
        project(csv, "").effortlab(&["run"]).exits(1).says(cause);
    }
}

#[test]
fn claims_reports_and_the_tolerance_read_them() {
    let project = project(
        "metric,value\nauc,0.75\n",
        "  page: {kind: report, sections: [{title: t, table: {from: mine}}]}
claims:
  - {name: good, value: {from: mine, where: {metric: auc}}, above: 0.7}
lock: {tolerance: 0.01}",
    );
    project.effortlab(&["lock"]).exits(0);
    for (value, exit) in [("0.755", 0), ("0.8", 3)] {
        project.write("given.csv", format!("metric,value\nauc,{value}\n"));
        project.effortlab(&["check"]).exits(exit);
        assert!(
            project
                .read("results/pipeline/tables/t.csv")
                .contains(value)
        );
    }
    project.write("given.csv", "metric,value\nauc,0.6\n");
    project.effortlab(&["check", "--no-lock"]).exits(3);
}

#[test]
fn select_chooses_by_them() {
    let rows = Project::new(
        "version: 1
stages:
  tried: {kind: command, matrix: {k: [3, 1, 2]}, run: [sh, -c, '(echo metric,value; echo loss,${k}) > m.csv'], outputs: {m: metrics}}
  best: {kind: select, from: tried.m, over: k, minimize: {from: tried, where: {metric: loss}}}",
    )
    .show("best");
    assert_eq!(rows[0]["value"], 1.0);
}
