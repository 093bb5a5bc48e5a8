//! Dates in `prepare`'s filters, labels and groups.

use serde_json::{Value as Json, json};

use crate::project::Project;

const LOANS: &str = "id,sex,at,day
1,F,2023-12-31 23:59:59,31/12/2023
2,M,2024-01-01 00:00:00,01/01/2024
3,F,2024-03-31T18:00:00Z,31/03/2024
4,M,2024-04-01T01:00:00+02:00,1/4/2024
5,F,,
";

fn project(settings: &str) -> Project {
    let pipeline = format!(
        "version: 1
stages:
  file: {{kind: load, path: loans.csv}}
  people: {{kind: prepare, data: file, keep: [id], groups: {{sex: }}, {settings}}}"
    );
    Project::new(&pipeline).with("loans.csv", LOANS)
}

fn cells(project: &Project, column: &str) -> Json {
    let rows = project.show("people");
    rows.iter().map(|row| row[column].clone()).collect()
}

#[test]
fn timestamps_and_days_in_a_stated_format_compare_alike() {
    for column in ["at", "day"] {
        let project = |settings: &str| {
            project(&format!(
                "dates: {{day: \"%d/%m/%Y\"}}, {}",
                settings.replace('X', column)
            ))
        };
        for (test, ids) in [
            ("at_least: 2024-01-01, at_most: 2024-03-31", json!([2, 3])),
            ("above: 2024-03", json!([4])),
            ("below: 2024-01-01 00:00", json!([1])),
            ("in: [2024-01-01, 2024Q2]", json!([2, 4])),
            ("not_in: 2024-03", json!([1, 2, 4, 5])),
        ] {
            let filtered = project(&format!("filter: [{{column: X, {test}}}]"));
            assert_eq!(cells(&filtered, "id"), ids, "{column}, {test}");
        }
        let labelled = project("label: {column: X, at_most: 2024Q1}");
        assert_eq!(cells(&labelled, column), json!([1, 1, 1, 0, null]));
        let cut = project("");
        let group =
            format!("when: {{column: {column}, cut: [2023-12-31, 2024-03], missing: drop}}");
        cut.edit("pipeline.yaml", "sex: ", &group);
        let middle = "over 2023-12-31 to 2024-03";
        assert_eq!(
            cells(&cut, "when"),
            json!(["up to 2023-12-31", middle, middle, "over 2024-03"])
        );
    }
}

#[test]
fn a_date_that_cannot_be_compared_is_refused() {
    for (settings, cause) in [
        (
            "filter: [{column: day, above: 2024-01}]",
            "row 1: `31/12/2023` is not a date",
        ),
        (
            "filter: [{column: at, above: 2023}]",
            "the limit is a number",
        ),
        (
            "filter: [{column: id, above: 2024-01}]",
            "`1` is not a date",
        ),
        (
            "filter: [{column: at, above: 2024-02-30}]",
            "a number, or a date",
        ),
        (
            "filter: [{column: at, above: 2024-01, below: 5}]",
            "unless all are dates",
        ),
        ("dates: {day: \"%m/%d/%Y\"}", "no date of the form"),
        ("dates: {day: DD/MM/YYYY}", "not a date format"),
    ] {
        let outcome = project(settings).effortlab(&["run"]).says(cause);
        assert_ne!(outcome.code, Some(0), "{settings}");
    }
}
