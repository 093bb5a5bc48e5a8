//! Ordinary untidy work runs, gives the right value and prints no warning.

use std::fs;

use serde_json::json;

use super::{by_group, means_of};
use crate::project::{Project, repository};

#[test]
fn what_no_stage_uses_costs_nothing() {
    for text in [
        "Loans in the first quarter\n\ng,x\na,1\na,3\nb,5\n",
        "g,x,land,price,icd,rate,note,note\na,1,NA,$5,250.1,1,p,q\na,3,DE,$6,250.10,2,r,s\nb,5,FR,$7,3,Exempt,t,u\n",
        "g;x;sum\na;1;1.250\na;3;2.500\nb;5;3.000\n",
    ] {
        let project = means_of("", "").with("data", text);
        assert_eq!(by_group(&project), json!({"a": 2.0, "b": 5.0}), "{text}");
    }
    let answers = means_of("", "missing: drop").with("data", "g,x\nYES,1\nNO,2\nNA,3\n");
    assert_eq!(by_group(&answers), json!({"NO": 2.0, "YES": 1.0}));
    let project = means_of("", "")
        .with("data/1.csv", "id,g,x\n1,a,1\n2,a,3\n")
        .with("data/2.csv", "id,g,x,remark\nB3,b,5,late\n");
    assert_eq!(by_group(&project), json!({"a": 2.0, "b": 5.0}));
}

#[test]
fn a_doubt_lapses_with_the_cells_that_it_is_about() {
    let project = means_of("", "filter: [{column: g, in: [a, b]}]");
    project.write("data", "g,x\na,11\na,27\nb,35\nb,49\nYhteensä,122\n");
    assert_eq!(by_group(&project), json!({"a": 19.0, "b": 42.0}));
}

#[test]
fn a_rare_level_in_the_test_rows_is_a_note() {
    let rows = (0..40).map(|row| {
        format!(
            "{},{},{}\n",
            ["a", "b"][row % 2],
            ["cook", "clerk"][row / 2 % 2],
            row / 2 % 2
        )
    });
    let project = Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {g: }, features: {job: {categorical: true}}}
  parts: {kind: split, data: people, train: 0.75, shuffle: false}
  fit: {kind: train, data: parts.train, model: {type: logistic}}
  audit: {kind: evaluate, model: fit, data: parts.test, measures: [error_rate]}
",
    );
    project.write(
        "rows.csv",
        format!("g,job,y\n{}a,diver,0\n", String::from_iter(rows)),
    );
    project.run(&[]).quietly();
    assert_eq!(by_group(&project)["b"], 0.0);
    project.notes("audit").says("diver");
}

#[test]
fn a_pattern_never_reads_the_cache_or_the_results() {
    let project = means_of("", "").with("data.csv", "g,x\na,1\nb,5\n");
    project.edit("pipeline.yaml", "path: data", "path: '**/*.csv'");
    let page = "  page: {kind: report, sections: [{title: Means, table: {from: audit, where: {statistic: group}, rows: group}}]}\n";
    project.write("pipeline.yaml", project.read("pipeline.yaml") + page);
    project.run(&["--cache", "store"]).quietly();
    assert!(project.path("results/pipeline/tables/means.csv").exists());
    assert_eq!(project.run(&["--cache", "store"]).ran(), [""; 0]);
    assert_eq!(by_group(&project), json!({"a": 1.0, "b": 5.0}));
}

#[test]
fn a_partition_without_a_value_is_missing_and_a_table_with_a_log_is_refused() {
    let project = means_of("", "missing: drop")
        .with("data/g=a/0.csv", "x\n1\n")
        .with("data/g=__HIVE_DEFAULT_PARTITION__/0.csv", "x\n2\n")
        .with("data/g=NULL/0.csv", "x\n3\n");
    assert_eq!(by_group(&project), json!({"a": 1.0}));
    project.write("data/_delta_log/0.json", "{}");
    project.effortlab(&["run"]).exits(1).says("Delta");
}

/// `tests/fixtures/formats/make_exports.py` writes these, with the values that the tests expect.
#[test]
fn an_index_categories_and_leap_seconds_are_read_as_their_writer_meant() {
    for (name, expected) in [
        (
            "range-index.parquet",
            json!([{"id": 100, "x": 1.5}, {"id": 102, "x": 2.5}]),
        ),
        (
            "categories.parquet",
            json!([{"flag": true, "grade": 3}, {"flag": false, "grade": null}]),
        ),
        ("leap-seconds.dta", json!([{"seen": "2017-01-01 00:00:00"}])),
    ] {
        let file = fs::read(repository("tests/fixtures/formats/exports").join(name)).unwrap();
        let project = means_of("", "").with("data", file);
        assert_eq!(json!(project.show("rows")), expected, "{name}");
    }
}
