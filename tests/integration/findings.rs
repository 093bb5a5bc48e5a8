//! Named numbers, headlines, and published values beside a table's own.

use crate::project::Project;
use crate::uncertainty::{project, result};

const REPORT: &str = r#"    numbers:
      error: {from: runs, where: {method: erm, metric: error}, percent: true}
      gain-2: {from: runs, where: {method: loss, metric: gap}, baseline: {method: erm}, uncertainty: ci, level: 0.9}
    text: ERM errs on {{error}} ± {{ error.sd }}, and {braces} stay.
    headlines:
      - {title: The errors reproduce, text: "By {{gain-2}} [{{gain-2.low}}, {{gain-2.high}}].", claims: Table 2}
    sections:
      - title: Ours
        caption: "ERM's {{error}} is lowest"
        table: {from: runs, rows: metric, columns: method, published: Table 2}
claims:
  - name: Table 2, errors
    matrix: {who: {erm: 0.22, kde: 0.305}}
    value: {from: runs, where: {metric: error, method: $who.label}}
    near: $who
    within: 0.01
    differs: [{cells: {who: kde}, reason: Unknown.}]
  - {name: Table 20, value: {from: runs, where: {metric: gap, method: erm}}, near: 0.117, within: 0.01}
"#;

fn checked() -> Project {
    let project = project(REPORT);
    project.effortlab(&["check"]).exits(0);
    project
}

#[test]
fn named_numbers_reach_the_text_the_captions_and_latex() {
    let project = checked();
    let page = result(&project, "report.html");
    for text in [
        "on 22.1% ± 0.7%, and {braces} stay.",
        "By −0.097 [−0.101, −0.093].",
        "22.1% is lowest.",
    ] {
        assert!(page.contains(text), "{text}");
    }
    assert!(result(&project, "tables/ours.tex").contains(r"\caption{ERM's 22.1\% is lowest. Mean"));
    let numbers = result(&project, "numbers.tex");
    assert!(
        numbers.contains(r"{gain-2.low}\endcsname{\ensuremath{-0.101}}"),
        "{numbers}"
    );

    project.edit("pipeline.yaml", "{{error}} ±", "{{eror}} ±");
    let refused = project.effortlab(&["validate"]).exits(2);
    refused
        .says("no number `eror`")
        .says("did you mean `error`?");
}

#[test]
fn without_numbers_braces_stay_text_and_no_file_is_left() {
    let project = checked();
    project.write(
        "pipeline.yaml",
        self::project("    text: A {{name}}.\n").read("pipeline.yaml"),
    );
    project.run(&[]).says("`{{name}}` stays text");
    assert!(result(&project, "report.html").contains("A {{name}}."));
    assert!(!project.path("results/pipeline/numbers.tex").exists());
}

#[test]
fn a_table_shows_what_its_claims_state_even_from_the_cache() {
    let project = checked();
    let table = result(&project, "tables/ours.md");
    let rows = "| error | 0.221 ± 0.007 (0.220) | 0.250 ± 0.003 (0.305 ≠) | 0.239 ± 0.003 |\n| gap | 0.117 ± 0.004 | ";
    assert!(table.contains(rows), "{table}");
    assert!(result(&project, "tables/ours.csv").contains(",0.305,not reproduced\n"));

    project.edit("pipeline.yaml", "kde: 0.305", "kde: 0.4");
    assert_eq!(project.run(&[]).ran(), [""; 0]);
    assert!(result(&project, "tables/ours.md").contains("(0.40 ≠)"));
}

#[test]
fn a_published_value_never_stands_beside_another_number() {
    for (old, new, error) in [
        (
            "published: Table 2",
            "published: Table 3",
            "no claim's name starts with `Table 3`",
        ),
        (
            "claims: Table 2",
            "claims: Tab",
            "no claim's name starts with `Tab`",
        ),
        (
            "published: Table 2",
            "max_over: seed, published: Table 2",
            "another number than the table shows",
        ),
        (
            "published: Table 2",
            "where: {metric: gap}, published: Table 2",
            "for a cell of the table",
        ),
    ] {
        let project = project(&REPORT.replace(old, new));
        project.effortlab(&["check"]).exits(2).says(error);
    }
}

#[test]
fn headlines_come_first_and_only_failing_claims_stay_unfolded() {
    let project = checked();
    let page = result(&project, "report.html");
    let position = |text: &str| page.find(text).unwrap_or_else(|| panic!("{text}"));
    assert!(position("The errors reproduce") < position("<table"));
    assert!(position("<table") < position("<details class=\"claim\"><summary>Table 2, errors"));
    assert!(!page.contains("Claims that fail"));
    assert!(
        result(&project, "report.md")
            .contains("**The errors reproduce** (1 not reproduced, 1 holds)")
    );

    project.edit("pipeline.yaml", "near: 0.117", "near: 0.5");
    project.effortlab(&["check"]).exits(3);
    let page = result(&project, "report.html");
    assert!(page.find("Table 20").unwrap() < page.find("<table").unwrap());
    assert!(!page.contains("Not borne out"));
    project.edit("pipeline.yaml", "erm: 0.22,", "erm: 0.5,");
    project.effortlab(&["check"]).exits(3);
    for file in ["report.html", "report.md"] {
        assert!(result(&project, file).contains("Not borne out: The errors reproduce"));
    }
}
