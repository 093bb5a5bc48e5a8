//! Narrow floats and long ids, wherever a pipeline compares them with a number.

use std::fs;

use serde_json::{Value as Json, json};

use crate::project::{Project, repository};

/// Each holds 0.1, 0.3, 0.7, 0.7, 0.9 and -99.9.
const FLOATS: [&str; 4] = ["float64", "float32", "float16", "decimal"];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository("tests/fixtures/formats").join(name)).unwrap()
}

fn project(stages: &str) -> Project {
    let head = "version: 1\nstages:\n  file: {kind: load, path: data}\n";
    Project::new(&[head, stages].concat()).with("data", fixture("narrow.parquet"))
}

fn cells(project: &Project, target: &str, column: &str) -> Json {
    let rows = project.show(target);
    rows.iter().map(|row| row[column].clone()).collect()
}

#[track_caller]
fn assert_filter_keeps(data: &[u8], column: &str, test: &str, rows: Json) {
    let filter = format!("filter: [{{column: {column}, {test}}}]");
    let stage =
        format!("  p: {{kind: prepare, data: file, groups: {{sex: }}, keep: [row], {filter}}}");
    let kept = cells(&project(&stage).with("data", data), "p", "row");
    assert_eq!(kept, rows, "{filter}");
}

#[test]
fn floats_of_every_width_meet_their_thresholds_in_prepare() {
    for column in FLOATS {
        for (test, rows) in [
            ("at_least: 0.7", json!([3, 4, 5])),
            ("above: 0.3, below: 0.9", json!([3, 4])),
            ("at_most: 0.3", json!([1, 2, 6])),
            ("in: [0.7, 0.1]", json!([1, 3, 4])),
            ("not_in: -99.9", json!([1, 2, 3, 4, 5])),
        ] {
            assert_filter_keeps(&fixture("narrow.parquet"), column, test, rows);
        }
        let stages = "  a:
    kind: prepare
    data: file
    label: {column: X, at_least: 0.7}
    groups:
      cut: {column: X, cut: [0.1, 0.3], names: [a, b, c]}
      map: {column: X, map: {a: [0.1, 0.7]}, other: b}
      each: {column: X, protected: 0.7}
  b: {kind: prepare, data: file, groups: {sex: }, features: {X: {levels: [-99.9, 0.1, 0.3, 0.7, 0.9]}}}
  c: {kind: prepare, data: file, groups: {sex: }, features: {X: {range: [-99.9, 0.9]}}}
  d: {kind: load, path: data, missing: [-99.9, 0.7]}
";
        let project = project(&stages.replace('X', column));
        assert_eq!(cells(&project, "a", column), json!([0, 0, 1, 1, 1, 0]));
        assert_eq!(
            cells(&project, "a", "cut"),
            json!(["a", "b", "c", "c", "c", "a"])
        );
        assert_eq!(
            cells(&project, "a", "map"),
            json!(["a", "b", "a", "a", "b", "b"])
        );
        assert_eq!(cells(&project, "b", column)[2], 0.7);
        assert_eq!(cells(&project, "c", column)[5], -99.9);
        let loaded = cells(&project, "d", column);
        let missing = [0, 2, 5].map(|row| loaded[row].is_null());
        assert_eq!(missing, [false, true, true]);
    }
}

#[test]
fn a_32_bit_float_keeps_its_value_so_that_locks_do_not_move() {
    assert_eq!(
        cells(&project(""), "file", "float32")[2],
        f64::from(0.7_f32)
    );
}

#[track_caller]
fn assert_accepts(model: &str, rule: &str, people: f64) {
    let project = project(&format!(
        "  p: {{kind: prepare, data: file, groups: {{sex: }}, label: {{column: row, above: 3}}, keep: {FLOATS:?}}}
  fit: {{kind: train, data: p, model: {{{model}, accept: {{{rule}}}}}}}
  audit: {{kind: evaluate, data: p, model: fit, measures: [demographic_parity]}}"
    ));
    let rows = project
        .with("saved", fixture("scores.parquet"))
        .show("audit");
    let overall = rows.iter().find(|row| row["statistic"] == "overall");
    let rate = overall.unwrap()["value"].as_f64().unwrap();
    assert_eq!((rate * 6.0).round(), people, "{model}, {rule}");
}

#[test]
fn scores_of_every_width_meet_their_thresholds() {
    let mut models = Vec::from(FLOATS.map(|column| format!("type: scores, column: {column}")));
    if cfg!(unix) {
        models.push("type: command, run: [cp, saved, scores.parquet], files: [saved]".into());
    }
    for model in models {
        assert_accepts(&model, "at_least: 0.7", 3.0);
        assert_accepts(&model, "below: 0.7", 3.0);
        assert_accepts(&model, "at_most: 0.3", 3.0);
        assert_accepts(&model, "above: 0.3", 3.0);
    }
}

/// Checks that `where` keeps rows whose numbers have this mean.
#[track_caller]
fn assert_where_keeps(column: &str, condition: &str, mean: f64) {
    let project = project(&format!(
        "claims:
  - name: the rows kept
    value: {{from: file, column: n, where: {{{column}: {condition}}}, mean_over: row}}
    near: {mean}
    within: 0.001"
    ));
    let names = "columns: [n, sex, float64, float32, float16, decimal, int64, uint64]";
    project.edit(
        "pipeline.yaml",
        "path: data",
        &format!("path: data, {names}"),
    );
    project.effortlab(&["check"]).exits(0);
}

#[test]
fn where_compares_as_prepare_does() {
    for column in FLOATS {
        assert_where_keeps(column, "{at_least: 0.7}", 4.0);
        assert_where_keeps(column, "[0.7, 0.3]", 3.0);
        assert_where_keeps(column, "{not: [0.7, -99.9, 0.9]}", 1.5);
    }
    assert_where_keeps("int64", "{at_most: 9007199254740992}", 1.0);
    assert_where_keeps("int64", "9007199254740993", 2.0);
    assert_where_keeps("uint64", "{above: 9223372036854775808}", 5.5);
    assert_where_keeps("uint64", "[9223372036854775807, 9223372036854775808]", 3.5);
}

#[test]
fn a_claim_on_a_32_bit_float_holds_on_its_bound() {
    let claim = "claims:\n  - {name: a, value: {from: file, column: float32, where: {row: 3}}, ";
    for (bound, code) in [("at_least: 0.7}", 0), ("below: 0.7}", 3)] {
        project(&[claim, bound].concat())
            .effortlab(&["check"])
            .exits(code);
    }
}

#[test]
fn long_ids_compare_exactly_in_every_format() {
    let parquet = fixture("narrow.parquet");
    let mut files = vec![
        (parquet.clone(), "int64", 1_i128 << 53),
        (parquet, "uint64", (1 << 63) - 3),
    ];
    for first in [1 << 53, -(1 << 62), 1 << 64, 10_i128.pow(30)] {
        let lines = |line: &dyn Fn(i128, i128) -> String| {
            String::from_iter((1..=6).map(|row| line(row, first + row - 1)))
        };
        let csv = lines(&|row, id| format!("{row},F,{id}\n"));
        let padded = lines(&|row, id| format!("{row},F,{id:035}\n"));
        let json = lines(&|row, id| format!("{{\"row\": {row}, \"sex\": \"F\", \"id\": {id}}}\n"));
        for text in [
            format!("row,sex,id\n{csv}"),
            format!("row,sex,id\n{padded}"),
            json,
        ] {
            files.push((text.into_bytes(), "id", first));
        }
    }
    for (data, column, first) in files {
        let [a, b, c] = [1, 2, 3].map(|step| first + step);
        assert_filter_keeps(
            &data,
            column,
            &format!("above: {a}, at_most: {c}"),
            json!([3, 4]),
        );
        assert_filter_keeps(
            &data,
            column,
            &format!("in: [{a}, {b}], not_in: {b}"),
            json!([2]),
        );
        let stages = format!(
            "  p: {{kind: prepare, data: file, label: {{column: {column}, below: {b}}},
      groups: {{g: {{column: {column}, cut: [{a}, {b}], names: [a, b, c]}}}}}}"
        );
        let project = project(&stages).with("data", data);
        assert_eq!(cells(&project, "p", column), json!([1, 1, 0, 0, 0, 0]));
        assert_eq!(
            cells(&project, "p", "g"),
            json!(["a", "a", "b", "c", "c", "c"])
        );
    }
}

#[test]
fn a_long_id_is_missing_only_where_it_is_listed() {
    let project =
        project("  d: {kind: load, path: data, missing: [9007199254740993, 9223372036854775808]}");
    for (column, row) in [("int64", 1), ("uint64", 3)] {
        let cells = cells(&project, "d", column);
        assert_eq!(
            Vec::from_iter((0..6).filter(|row| cells[row].is_null())),
            [row]
        );
    }
}

#[test]
fn no_digit_of_an_id_is_lost_beside_a_fraction_or_beyond_128_bits() {
    let mixed = project("").with("data", "{\"id\": 9007199254740993}\n{\"id\": 0.5}\n");
    assert_eq!(cells(&mixed, "file", "id")[0], "9007199254740993");
    let stem = "9".repeat(44);
    let csv = format!("row,sex,id\n1,F,{stem}1\n2,M,{stem}2\n");
    assert_filter_keeps(csv.as_bytes(), "id", &format!("in: {stem}2"), json!([2]));
}

#[test]
fn what_is_not_json_is_read_as_python_meant_it_or_named() {
    let with = |cell: &str| project("").with("data", format!("{{\"x\": 1}}\n{{\"x\": {cell}}}\n"));
    let infinite = with("-Infinity").effortlab(&["show", "file", "--format", "csv"]);
    infinite.exits(0).says("-inf");
    for (cell, cause) in [
        ("None", "line 2: expected value, but found `None`"),
        ("nan", "found `nan`"),
        ("'a'", "straight double quotes"),
        ("\u{a0}1", "no-break space"),
        ("[1", "line 2"),
    ] {
        with(cell).effortlab(&["run"]).exits(1).says(cause);
    }
}

#[test]
fn an_invisible_character_in_a_pipeline_is_named_on_its_own_line() {
    for (plain, odd, line, cause) in [
        ("version: 1", "version:\u{a0} 1", 1, "no-break space"),
        (
            "version: 1\n",
            "version:\u{202f}1\n\n# A comment\n",
            1,
            "U+202F",
        ),
        ("  file", "\u{a0}\u{a0}file", 3, "no-break space"),
        ("kind: load", "kind: load\u{200b}", 3, "zero-width space"),
    ] {
        let project = project("");
        project.edit("pipeline.yaml", plain, odd);
        let place = format!("pipeline.yaml:{line}:");
        project.effortlab(&["validate"]).says(cause).says(&place);
    }
}
