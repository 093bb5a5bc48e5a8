//! Doubts that arise in a file, and are raised where its columns are used.

use std::fs;

use serde_json::{Value as Json, json};

use super::{by_group, means_of, refused};
use crate::project::{Project, repository};

/// The project is refused, and gives these means once `setting` is in `load`.
#[track_caller]
fn assert_settled(project: &Project, snapshot: &str, setting: &str, means: Json) {
    project.effortlab(&["show", "rows"]).quietly();
    let line = format!("path: data\n    {setting}");
    refused(project, snapshot, &["run"]).follow(setting, "path: data", &line);
    assert_eq!(by_group(project), means);
}

fn file(content: &str) -> Project {
    means_of("", "").with("data", content)
}

#[test]
fn na_among_codes() {
    let text = "g,x\nNA,1\nEU,2\nNA,3\nAS,4\n";
    let means = json!({"AS": 4.0, "EU": 2.0, "NA": 2.0});
    assert_settled(&file(text), "na-is-a-code", "missing: []", means);
    let dropping = means_of("", "missing: drop").with("data", text);
    let means = json!({"AS": 4.0, "EU": 2.0});
    assert_settled(
        &dropping,
        "na-is-a-code.dropped",
        "also_missing: [NA]",
        means,
    );
}

#[test]
fn na_in_a_file_of_its_own_or_in_a_filter() {
    let project = means_of("", "missing: drop")
        .with("data/1.csv", "g,x\nEU,2\n")
        .with("data/2.csv", "g,x\nNA,1\nNA,3\n");
    assert_settled(
        &project,
        "na-is-a-code.files",
        "missing: []",
        json!({"EU": 2.0, "NA": 2.0}),
    );
    let project = means_of("", "filter: [{column: g, in: [NA, Asia]}]")
        .with("data", "g,x\nNA,1\nAsia,2\nAfrica,3\n");
    assert_settled(
        &project,
        "na-is-a-code.listed",
        "missing: []",
        json!({"Asia": 2.0, "NA": 1.0}),
    );
}

#[test]
fn na_as_a_code_in_one_column_and_a_marker_in_another() {
    let project =
        means_of("missing: []", "missing: drop").with("data", "g,x\nNA,1\nNA,3\nEU,NA\nEU,4\n");
    let recode = "recode: {x: {\"NA\": null}}";
    refused(&project, "text-among-numbers.one-column", &["run"]).follow(
        recode,
        "label: x",
        &format!("label: x\n    {recode}"),
    );
    assert_eq!(by_group(&project), json!({"EU": 4.0, "NA": 2.0}));
}

#[test]
fn a_marker_that_a_list_replaced() {
    let project = means_of("missing: [Exempt]", "missing: drop");
    project.write("data", "g,x\nnorth,1\nN/A,2\nsouth,Exempt\nsouth,4\n");
    refused(&project, "unlisted-marker", &["run"]).follow(
        "`also_missing` for `missing`",
        "missing: [",
        "also_missing: [",
    );
    assert_eq!(by_group(&project), json!({"north": 1.0, "south": 4.0}));
}

#[test]
fn codes_that_merge() {
    let project = file("g,x\n250.1,1\n250.10,2\n250.1,5\n");
    assert_settled(
        &project,
        "merged-codes",
        "types: {g: text}",
        json!({"250.1": 3.0, "250.10": 2.0}),
    );
}

#[test]
fn a_word_among_numbers() {
    let project = means_of("", "missing: drop");
    project.write("data", "g,x\na,1\na,2\nb,3\nb,Exempt\nb,5\n");
    refused(&project, "text-among-numbers", &["run"]).follow(
        "`also_missing`",
        "path: data",
        "path: data\n    also_missing: [Exempt]",
    );
    assert_eq!(by_group(&project), json!({"a": 1.5, "b": 4.0}));
}

#[test]
fn amounts_with_their_sign() {
    let project = file("g,x\na,\"$1,000.50\"\nb,$20\n");
    assert_settled(
        &project,
        "amounts-as-text",
        "types: {x: number}",
        json!({"a": 1000.5, "b": 20.0}),
    );
}

#[test]
fn a_decimal_mark_that_no_cell_shows_or_that_differs_between_files() {
    let project = file("g;x\na;1.250\nb;2.500\n");
    assert_settled(
        &project,
        "decimal-mark",
        "decimal: \",\"",
        json!({"a": 1250.0, "b": 2500.0}),
    );
    let project = means_of("", "")
        .with("data/1.csv", "g;x\na;1.250,5\na;1.000\n")
        .with("data/2.csv", "g,x\nb,2.500\n");
    assert_settled(
        &project,
        "decimal-mark.files",
        "decimal: \",\"",
        json!({"a": 1125.25, "b": 2500.0}),
    );
    let project = means_of("allow: {decimal-mark: Each office writes its own.}", "")
        .with("data/1.csv", "g;x;share\na;45.000;0,5\n")
        .with("data/2.csv", "g,x,share\nb,\"41,000\",0.5\n");
    assert_eq!(by_group(&project), json!({"a": 45000.0, "b": 41000.0}));
    let euros = means_of("types: {x: number}", "").with("data", "g,x,share\na,52.240 €,0.5\n");
    euros
        .effortlab(&["run"])
        .exits(1)
        .says("depends on the decimal mark");
}

#[test]
fn two_columns_of_one_name() {
    let project = file("g,x,x\na,1,10\nb,2,20\n");
    let named = "path: data\n    header: true\n    columns: [g, before, x]";
    refused(&project, "repeated-column", &["run"]).follow(
        "`columns` and `header: true`",
        "path: data",
        named,
    );
    assert_eq!(by_group(&project), json!({"a": 10.0, "b": 20.0}));
}

#[test]
fn a_labelled_code_among_amounts() {
    let labels = fs::read(repository("tests/fixtures/formats/exports/labels.dta")).unwrap();
    let project = means_of("", "missing: drop").with("data", labels);
    project.edit(
        "pipeline.yaml",
        "label: x\n    groups: {g: }",
        "label: age\n    groups: {race: }",
    );
    refused(&project, "labelled-codes", &["run"]).follow(
        "`also_missing`",
        "path: data",
        "path: data\n    also_missing: [99]",
    );
    assert_eq!(
        by_group(&project),
        json!({"other (2)": null, "other (3)": 28.0, "white": 34.0})
    );
}

#[test]
fn formulas_that_were_never_calculated() {
    let workbook = |name: &str| fs::read(repository("tests/fixtures/formats").join(name)).unwrap();
    let project = means_of("", "missing: drop").with("data", workbook("formula.xlsx"));
    project.edit(
        "pipeline.yaml",
        "label: x\n    groups: {g: }",
        "label: twice\n    groups: {n: }",
    );
    let refusal = refused(&project, "unsaved-formulas", &["run"]);
    assert!(refusal.message.contains("save it"));
    project.write("data", workbook("formula-saved.xlsx"));
    assert_eq!(by_group(&project), json!({"1": 2.0}));
}

#[test]
fn files_that_name_or_type_a_column_differently() {
    let project = means_of("", "missing: drop")
        .with("data/1.csv", "id,g,day,x\n1,a,mon,1\n")
        .with("data/2.csv", "id,g,day,X\n2,b,tue,2\n");
    assert!(
        refused(&project, "unlike-files", &["run"])
            .message
            .contains("one name in all files")
    );
    project.edit("data/2.csv", "X", "x");
    assert_eq!(by_group(&project), json!({"a": 1.0, "b": 2.0}));

    let project = means_of("", "")
        .with("data/1.csv", "g,x\n7,1\n")
        .with("data/2.csv", "g,x\n007,2\n");
    assert_settled(
        &project,
        "unlike-files.types",
        "types: {g: text}",
        json!({"007": 2.0, "7": 1.0}),
    );
}

#[test]
fn a_copy_of_a_file() {
    let project = means_of("", "")
        .with("data/1.csv", "g,x\na,1\nb,2\n")
        .with("data/2.csv", "g,x\na,4\nb,8\n")
        .with("data/2.csv.bak", "x,g\n8,b\n4,a\n");
    project.edit(
        "pipeline.yaml",
        "path: data",
        "path: data\n    file_column: month",
    );
    refused(&project, "copied-file", &["run"]).follow(
        "narrow `path`",
        "path: data",
        "path: data/*.csv",
    );
    assert_eq!(by_group(&project), json!({"a": 2.5, "b": 5.0}));
}

#[test]
fn a_row_of_totals_in_any_language() {
    let project = file("g,x\na,11\na,27\nb,35\nb,49\nYhteensä,122\n");
    assert_settled(
        &project,
        "totals-row",
        "footer: 1",
        json!({"a": 19.0, "b": 42.0}),
    );
}

#[test]
fn three_rows_that_count_upwards_are_no_totals() {
    let run = |rows: &str| file(&format!("g,id,x\n{rows}")).effortlab(&["run"]);
    run("a,1,10\nb,2,20\nb,3,30\n").exits(0);
    run("a,1,10\nb,2,25\nSumma,3,35\n")
        .exits(1)
        .says("[totals-row]");
}

#[test]
fn a_doubt_travels_through_a_query_and_is_raised_only_by_a_use() {
    let project = file("g,x\nNA,1\nEU,2\nAS,4\n");
    let copy =
        "  copy: {kind: sql, inputs: {t: rows}, query: 'select * from t where x > 0'}\n  people:";
    project.edit("pipeline.yaml", "  people:", copy);
    project.edit("pipeline.yaml", "data: rows", "data: copy");
    project.effortlab(&["show", "copy"]).quietly();
    project
        .effortlab(&["run"])
        .exits(1)
        .says("[na-is-a-code]: people failed");
    project.edit("pipeline.yaml", "where x > 0", "order by g");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("[na-is-a-code]: copy failed");
}
