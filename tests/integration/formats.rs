//! Files as other programs export them. `tests/fixtures/formats/make_exports.py` writes the fixtures.

use std::fs;

use serde_json::{Value as Json, json};

use crate::project::{Outcome, Project, repository};

fn export(name: &str) -> Vec<u8> {
    fs::read(repository("tests/fixtures/formats/exports").join(name)).unwrap()
}

fn show(content: impl AsRef<[u8]>, settings: &str) -> Outcome {
    let pipeline = format!("version: 1\nstages:\n  file: {{kind: load, path: data, {settings}}}\n");
    let project = Project::new(&pipeline).with("data", content);
    project.effortlab(&["show", "file", "--json"])
}

/// A run that takes the file's column `x` as a key and as a number.
fn used(content: impl AsRef<[u8]>, settings: &str) -> Outcome {
    let pipeline = format!(
        "version: 1
stages:
  file: {{kind: load, path: data, {settings}}}
  people: {{kind: sql, inputs: {{file: file}}, query: 'select x, count(*), sum(x) from file group by x'}}"
    );
    Project::new(&pipeline)
        .with("data", content)
        .effortlab(&["run"])
}

#[track_caller]
fn notes(content: impl AsRef<[u8]>, settings: &str) -> Outcome {
    let pipeline = format!("version: 1\nstages:\n  file: {{kind: load, path: data, {settings}}}\n");
    Project::new(&pipeline)
        .with("data", content)
        .notes("file")
        .quietly()
}

#[track_caller]
fn rows(content: impl AsRef<[u8]>, settings: &str) -> Vec<Json> {
    show(content, settings).exits(0).rows()
}

fn cells(rows: &[Json], column: &str) -> Json {
    rows.iter().map(|row| row[column].clone()).collect()
}

const PEOPLE: &str =
    "name,age,score,zip\nZoë,34,1234.5,06037\n\"Cy, Jr.\",51,-0.25,10001\nBo,28,,94110\n";

#[test]
fn every_json_layout_and_stata_release_gives_the_same_table() {
    let expected = rows(PEOPLE, "");
    let files = "records.json columns.json index.json split.json table.json 114.dta 117.dta 118.dta 119.dta readstat.dta";
    for name in files.split(' ') {
        assert_eq!(rows(export(name), ""), expected, "{name}");
    }
    assert_eq!(
        rows(export("values.json"), "columns: [name, age, score, zip]"),
        expected
    );
    let census = r#"[["name","age","score","zip"], ["Zoë","34","1234.5","06037"],
        ["Cy, Jr.","51","-0.25","10001"], ["Bo","28",null,"94110"]]"#;
    let lists = r#"{"name": ["Zoë", "Cy, Jr.", "Bo"], "age": [34, 51, 28],
        "score": [1234.5, -0.25, NaN], "zip": ["06037", "10001", "94110"]}"#;
    assert_eq!(rows(census, ""), expected);
    assert_eq!(rows(lists, ""), expected);
}

#[test]
fn json_whose_keys_could_name_rows_or_columns_needs_its_orient() {
    let text = r#"{"a": {"x": 1, "y": 2}, "b": {"y": 4, "x": 3}}"#;
    show(text, "").exits(1).says("`orient: columns`");
    assert_eq!(
        rows(text, "orient: columns")[1],
        json!({"index": "y", "a": 2, "b": 4})
    );
    assert_eq!(
        rows(text, "orient: index")[1],
        json!({"index": "b", "x": 3, "y": 4})
    );
    assert_eq!(rows(text, "orient: records").len(), 1);
    show(text, "orient: split")
        .exits(1)
        .says("no key `columns`");
    show(r#"{"a": [1, 2], "b": [3]}"#, "")
        .exits(1)
        .says("not as long");
    notes(r#"{"count": 1, "results": [{"a": 1}]}"#, "").says("read as one row");
    show(PEOPLE, "orient: split")
        .exits(1)
        .says("`orient` has no effect");
}

#[test]
fn stata_labels_missing_codes_and_dates_come_out_as_in_pandas() {
    let table = rows(export("labels.dta"), "");
    assert_eq!(
        cells(&table, "sex"),
        json!(["male", "female", null, "male"])
    );
    assert_eq!(cells(&table, "age"), json!([34, 99, 28, null]));
    assert_eq!(
        cells(&table, "race"),
        json!(["white", "other (2)", "other (3)", null])
    );
    let table = rows(
        export("labels.dta"),
        "types: {sex: number}, also_missing: [99]",
    );
    assert_eq!(cells(&table, "sex"), json!([1, 2, null, 1]));
    assert_eq!(cells(&table, "age"), json!([34, null, 28, null]));

    let table = rows(export("dates.dta"), "");
    let early = json!({"tc": "1959-11-05 08:30:00", "td": "1959-11-05", "tw": "1959-11-05",
        "tm": "1959-11", "tq": "1959Q4", "th": "1959-07", "ty": 1959, "sex": "M"});
    let late = json!({"tc": "2024-02-29 23:59:59", "td": "2024-02-29", "tw": "2024-02-26",
        "tm": "2024-02", "tq": "2024Q1", "th": "2024-01", "ty": 2024, "sex": "F"});
    assert_eq!(table[..2], [early, late]);
    assert!(table[2].as_object().unwrap().values().all(Json::is_null));
}

#[test]
fn periods_and_int96_timestamps_are_the_dates_that_were_written() {
    assert_eq!(
        rows(export("periods.parquet"), "")[..2],
        rows(export("periods.csv"), "")
    );
    let far = rows(export("int96-far.parquet"), "");
    for column in ["end", "loan.end"] {
        assert_eq!(
            cells(&far, column),
            json!(["9999-12-31 00:00:00", "0001-01-02 03:04:05", null])
        );
    }
    let near = rows(export("int96-near.parquet"), "");
    assert_eq!(near[0]["end"], "2023-11-14 22:13:20.123456789");
}

#[test]
fn merged_cells_fill_their_rows_and_a_merged_title_does_not() {
    notes(export("merged.xlsx"), "").says("repeated in 5 cells");
    let outcome = show(export("merged.xlsx"), "").quietly();
    assert_eq!(outcome.rows(), rows(export("merged.csv"), ""));

    let confirmed = show(export("merged.xlsx"), "fill_merged: true, skip: 1");
    assert_eq!(confirmed.rows(), outcome.rows());
    confirmed.quietly();
    let blanks = |table: Vec<Json>| {
        let cells = table
            .iter()
            .flat_map(|row| row.as_object().unwrap().values());
        cells.filter(|cell| cell.is_null()).count()
    };
    let unfilled = rows(export("merged.xlsx"), "fill_merged: false");
    assert_eq!(blanks(unfilled), blanks(outcome.rows()) + 5);
    show(PEOPLE, "fill_merged: true")
        .exits(1)
        .says("`fill_merged` has no effect");
}

#[test]
fn amounts_are_numbers_where_types_says_so() {
    let file = |cells: [&str; 2]| format!("n,x\n1,\"{}\"\n2,\"{}\"\n", cells[0], cells[1]);
    for (written, expected) in [
        (["$41,670", "-$950"], json!([41670, -950])),
        (["($1,200.50)", "$ 3.25"], json!([-1200.5, 3.25])),
        (["14.25%", "-0.5 %"], json!([14.25, -0.5])),
        (["€1.234,50", "0,25 €"], json!([1234.5, 0.25])),
    ] {
        used(file(written), "header: true")
            .exits(1)
            .says("`types: {x: number}`");
        let mark = if written[0].contains('€') {
            "decimal: \",\""
        } else {
            ""
        };
        let table = rows(
            file(written),
            &format!("header: true, types: {{x: number}}, {mark}"),
        );
        assert_eq!(cells(&table, "x"), expected, "{written:?}");
        let lines = written
            .map(|cell| json!({"x": cell}).to_string())
            .join("\n");
        assert_eq!(cells(&rows(lines, "types: {x: number}"), "x"), expected);
    }
    for (written, cause) in [
        (["$5", "€5"], "row 2: `€5` is not in `$`"),
        (["12%", "0.12"], "row 2: `0.12` is not in `%`"),
        (["$5", "$5K"], "`$5K` is not a number"),
        (["€1,234", "€2"], "depends on the decimal mark"),
    ] {
        show(file(written), "types: {x: number}")
            .exits(1)
            .says(cause);
    }
    show(file(["5%", "10%"]), "types: {x: text}").quietly();
}

#[test]
fn different_texts_never_become_one_number_in_silence() {
    for (text, first, second) in [
        ("n,x\n1,250.1\n2,250.10\n", "250.1", "250.10"),
        ("n,x\n1,250.0\n2,250\n", "250.0", "250"),
        ("n,x\n1,12E3\n2,12000\n", "12E3", "12000"),
        ("n;x\n1;1,1\n2;1,10\n", "1,1", "1,10"),
        ("{\"x\": \"1.1\"}\n{\"x\": \"1.10\"}", "1.1", "1.10"),
    ] {
        used(text, "")
            .exits(1)
            .says(&format!("`{first}` and `{second}` in column `x`"));
        assert_eq!(
            cells(&rows(text, "types: {x: text}"), "x"),
            json!([first, second])
        );
        used(text, "types: {x: number}").quietly();
    }
    used("n,x\n1,1.10\n2,1.2\n3,1.10\n4,1e-05\n", "").quietly();
    let padded = rows("n,x\n1,09007199254740993\n2,07\n", "types: {x: number}");
    assert_eq!(cells(&padded, "x"), json!([9_007_199_254_740_993_i64, 7]));
    let decimal = rows("n,x\n1,9007199254740993.00\n2,9007199254740992.00\n", "");
    assert_ne!(decimal[0]["x"], decimal[1]["x"]);
}

#[test]
fn a_list_of_missing_values_replaces_the_defaults_or_adds_to_them() {
    let text = "land,rate\nNA,1.5\nDE,Exempt\nFR,2.5\nIT,3.5\nES,4.5\n";
    assert_eq!(
        rows(text, "header: true, missing: [Exempt]")[0]["land"],
        "NA"
    );
    let table = rows(text, "also_missing: [Exempt]");
    assert!(table[0]["land"].is_null() && table[1]["rate"].is_null());
    let namibia = show(text, "missing: [], also_missing: [Exempt]");
    assert_eq!(namibia.rows()[0], json!({"land": "NA", "rate": 1.5}));
    namibia.quietly();
}

#[test]
fn a_format_that_is_not_read_is_named_with_its_way_out() {
    let arff = "% Made up\n@RELATION people\n@attribute sex {F,M}\n@attribute age numeric\n@data\nF,30\nM,40\nF,50\n";
    for (content, format, fix) in [
        (export("people.sav"), "SPSS", "read_spss"),
        (export("people.xpt"), "SAS", "read_sas"),
        (b"X\n\0\0\0\x03\0\x04\x04\0".to_vec(), ".rds", "readRDS"),
        (arff.into(), "ARFF", "loadarff"),
    ] {
        show(content, "").exits(1).says(format).says(fix);
    }
    assert_eq!(rows(arff, "skip: 5, columns: [sex, age]").len(), 3);
    let from_r = "\"sex\" \"age\" \"y\"\n\"1\" \"M\" 40 1\n\"2\" \"F\" NA 0\n\"3\" \"F\" 30 0\n";
    show(from_r, "")
        .exits(1)
        .says("write.table")
        .says("`row_names: true`");
    let first = json!({"row_name": 1, "sex": "M", "age": 40, "y": 1});
    assert_eq!(rows(from_r, "row_names: true")[0], first);
}

#[test]
fn the_advice_on_two_headers_loses_no_row_whose_numbers_are_withheld() {
    let text = "id,name,E,M\nGeography,Area,Estimate,Margin\na,One,-,**\nb,Two,5,1\nc,Three,6,1\nd,Four,7,2\n";
    show(text, "").exits(1).says("or `skip_after_header: 1` if");
    assert_eq!(rows(text, "skip_after_header: 1").len(), 4);
}

#[test]
fn a_draft_reads_amounts_as_numbers() {
    let row = |n: usize| {
        format!(
            "{},\"${},500\",{n}.5%,{}\n",
            ["F", "M"][n % 2],
            20 + n % 17,
            n % 3 % 2
        )
    };
    let data = format!("sex,income,rate,y\n{}", String::from_iter((0..60).map(row)));
    let project = Project::empty().with("loans.csv", data);
    let words = "init --from loans.csv --label y --favourable 1 --group sex";
    project
        .effortlab(&Vec::from_iter(words.split(' ')))
        .exits(0);
    let first = &project.show("file")[0];
    assert_eq!(
        [&first["income"], &first["rate"]],
        [&json!(20500), &json!(0.5)]
    );
}
