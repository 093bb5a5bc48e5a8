//! `diff`'s claims and cells, before and after.

use serde_json::json;

use crate::gate::project;
use crate::project::Project;

/// The base rates are 0.8 and 0.4, or 0.2 and 0.6 once the other outcome is the favourable one.
const CONCLUSIONS: &str = "  page:
    kind: report
    sections:
      - {title: Rates, table: {from: audit, rows: group, where: {statistic: group}}}
      - {title: Sizes, table: {from: audit, rows: group, column: n, where: {statistic: group}}}
claims:
  - {name: Half, value: {from: audit, where: {statistic: ratio}}, at_least: 0.5}
  - {name: Some, value: {from: audit, where: {statistic: overall}}, above: 0}
";

fn locked(more: &str) -> Project {
    let project = project(more);
    project.edit("people.csv", ",a,", ",team a,");
    project.effortlab(&["lock"]).exits(0);
    project
}

#[test]
fn claims_and_cells_lead_whether_the_earlier_side_is_cached_locked_or_run() {
    let project = locked(CONCLUSIONS);
    project.edit("pipeline.yaml", "favourable: 1,", "favourable: 0,");
    for more in ["--cache=cache", "--cache=empty", "--against=favourable=1"] {
        let text = project.effortlab(&["diff", more]).exits(0).stdout;
        let lines = Vec::from_iter(
            text.lines()
                .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
        );
        assert_eq!(
            lines[..8],
            [
                "Claims: 1 of 2 verdicts changed; 1 stayed, on other numbers; now 1 fails, 1 holds",
                "holds → fails: Half: 0.5 → 0.3333, expected at least 0.5",
                "holds: Some: 0.6 → 0.4, expected above 0",
                "",
                "Report: 2 of 4 cells moved",
                "Rates: 2 of 2",
                "group=team a 0.8 → 0.2 -0.6",
                "group=b 0.4 → 0.6 +0.2",
            ],
            "{more}"
        );
        assert!(
            text.contains("people.label.favourable: [1] → [0]"),
            "{text}"
        );
        // The lock has no sizes, and says so rather than that they moved.
        let json = project.effortlab(&["diff", more, "--json"]).json();
        let unknown = if more == "--cache=empty" {
            json!(["Sizes"])
        } else {
            json!([])
        };
        assert_eq!(json["unknown"], unknown);
        assert_eq!(json["claims"][0]["after"], "fails");
        assert_eq!(json["sections"][0]["moved"][0]["before"], 0.8);
    }
}

#[test]
fn a_claim_that_fails_since_its_bound_was_edited_is_named() {
    let project = locked(CONCLUSIONS);
    project.edit("pipeline.yaml", "at_least: 0.5", "at_least: 0.6");
    (project.effortlab(&["diff"]).exits(0))
        .says("fails on both sides' results: Half: expected at least 0.6, found 0.5");
}

#[test]
fn a_report_that_no_longer_fits_the_locked_rows_is_compared_with_the_one_that_was_made() {
    let project = locked(
        "  page: {kind: report, sections: [{title: Rate, table: {from: audit, where: {metric: base_rate, statistic: overall}}}]}\n",
    );
    project.edit("pipeline.yaml", "base_rate", "mean_label");
    project.edit("people.csv", "5,b,0", "5,b,1");
    project.effortlab(&["diff"]).exits(0).says("0.6 → 0.7");
    (project.effortlab(&["diff", "--cache=empty"]).exits(0))
        .says("nor the cache gives: the report page");
}

#[test]
fn a_large_change_takes_a_screenful_unless_all_is_asked_for() {
    let section = |index| {
        format!(
            "{{title: T{index}, table: {{from: audit, rows: group, where: {{statistic: group}}}}}}"
        )
    };
    let sections = Vec::from_iter((0..30).map(section)).join(", ");
    let project = locked(&format!(
        "  page: {{kind: report, sections: [{sections}]}}
claims:
  - {{name: Level, matrix: {{bound: {{from: 0.41, to: 0.59, count: 40}}}}, value: {{from: audit, where: {{statistic: overall}}}}, above: $bound}}\n"
    ));
    let diff = |more| {
        project
            .effortlab(&["diff", "--set=favourable=0", more])
            .exits(0)
            .stdout
    };
    let (short, all) = (diff("-q"), diff("--all"));
    assert!(
        short.starts_with("Claims: 40 of 40 verdicts changed") && short.lines().count() <= 40,
        "{short}"
    );
    assert_eq!(all.matches("holds → fails").count(), 40);
    assert_eq!(all.matches("group=team a").count(), 31);
}
