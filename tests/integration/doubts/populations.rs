//! Doubts that arise in making, measuring and simulating a population.

use serde_json::json;

use super::{by_group, means_of, refused};
use crate::project::Project;

#[test]
fn groups_that_differ_only_in_how_they_are_typed() {
    let project = means_of("", "").with("data", "g,x\nF,1\nf,2\nM,5\n");
    refused(&project, "lookalike-groups", &["run"]).follow(
        "`recode`",
        "label: x",
        "label: x\n    recode: {g: {f: F}}",
    );
    assert_eq!(by_group(&project), json!({"F": 1.5, "M": 5.0}));
}

#[test]
fn a_listed_value_that_just_misses_a_cell() {
    let project = means_of("", "filter: [{column: kind, not_in: [test]}]");
    project.write("data", "g,x,kind\na,1,real\na,99,Test\nb,2,real\n");
    refused(&project, "lookalike-value", &["run"]).follow("list `Test`", "[test]", "[Test]");
    assert_eq!(by_group(&project), json!({"a": 1.0, "b": 2.0}));
}

#[test]
fn a_number_that_matches_two_codes() {
    let project = means_of("", "filter: [{column: g, in: [7]}]").with("data", "g,x\n007,1\n7,2\n");
    refused(&project, "ambiguous-code", &["run"]).follow("\"007\"", "[7]", "[\"007\"]");
    assert_eq!(by_group(&project), json!({"007": 1.0}));
}

#[test]
fn years_without_their_century() {
    let settings = "dates: {born: \"%d/%m/%y\"}\n    filter: [{column: born, below: 1970-01-01}]";
    let project = means_of("", settings).with(
        "data",
        "g,x,born\na,1,13/01/55\na,3,14/01/68\na,8,15/01/01\n",
    );
    let century = "{format: \"%d/%m/%y\", from: 1925}";
    refused(&project, "two-digit-year", &["run"]).follow(century, "\"%d/%m/%y\"", century);
    assert_eq!(by_group(&project), json!({"a": 2.0}));
}

/// Levels of 2 and over are accepted. The rejected are at 0 in group a, and at 1 in group b.
fn levels(last: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: rows.csv}}
  people:
    kind: prepare
    data: rows
    label: {{column: y, favourable: 1}}
    groups: {{g: }}
    features: {{level: {{step: 1, unit: 1, improvable: up}}}}
  fit: {{kind: train, data: people, model: {{type: tree}}}}
{last}"
    ))
    .with("rows.csv", "g,level,y\na,0,0\na,3,1\nb,1,0\nb,2,1\n")
}

#[test]
fn a_budget_that_buys_no_step() {
    let project = levels(
        "  audit: {kind: evaluate, model: fit, data: people, measures: [{equal_improvability: {at: [0.5]}}]}",
    );
    refused(&project, "nobody-can-move", &["run"]).follow(
        "the cheapest step costs 1",
        "[0.5]",
        "[1]",
    );
    assert_eq!(by_group(&project), json!({"a": 0.0, "b": 1.0}));
}

const AUDIT: &str =
    "\n  audit: {kind: evaluate, model: years, data: years, measures: [demographic_parity]}";

#[test]
fn outcomes_that_move_people_the_same_way() {
    let years = "  years: {kind: simulate, dynamics: outcome, model: fit, data: people, column: level, success: 1, failure: 2}";
    let project = levels(years);
    refused(&project, "reversed-outcomes", &["run"]).follow(
        "minus sign",
        "failure: 2",
        "failure: -2",
    );
    // The accepted are sure to repay, and gain a level; the rest get no loan.
    let last = project
        .show("years.population")
        .into_iter()
        .filter(|row| row["round"] != 0);
    assert_eq!(
        Vec::from_iter(last.map(|row| row["level"].as_f64().unwrap())),
        [0.0, 4.0, 1.0, 3.0]
    );
}

#[test]
fn a_program_that_misspells_the_column_that_it_changes() {
    let years = "  years: {kind: simulate, dynamics: command, model: fit, data: people, rounds: 1, run: [sh, -c, \"printf 'Level\\\\n2\\\\n3\\\\n1\\\\n2\\\\n' > next.csv\"]}";
    let project = levels(&format!("{years}{AUDIT}"));
    refused(&project, "misspelt-column", &["run"]).follow("write `level`", "Level", "level");
    // The last round's rows are the last.
    assert_eq!(by_group(&project), json!({"a": 1.0, "b": 0.5}));
}

#[test]
fn metrics_without_a_size_under_suppress() {
    let query = "select 'x' as metric, g as \"group\", avg(x) as value from t group by g";
    let project = Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: data.csv}}
  audit:
    kind: sql
    inputs: {{t: rows}}
    query: {query}
    output: metrics
  page: {{kind: report, suppress: 2}}
"
    ))
    .with("data.csv", "g,x\na,1\na,3\nb,7\n");
    refused(&project, "unknown-size", &["run"]).follow(
        "`count(*) as n`",
        "as value",
        "as value, count(*) as n",
    );
    assert_eq!(by_group(&project), json!({"a": 2.0, "b": null}));
}
