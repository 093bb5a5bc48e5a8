//! `load`, `prepare` and `split`, through the binary.

use serde_json::json;

use crate::project::{Outcome, Project, python, repository, shared};

const PIPELINE: &str = "version: 1
stages:
  file: {kind: load, path: people.csv}
  people:
    kind: prepare
    data: file
    filter: [{column: zip, not_in: 94110}]
    label: {column: hired, favourable: yes}
    groups: {land: {protected: NO}}
    features:
      zip: {levels: [06037, 10001]}
      lamp: {levels: [off, on]}
  rates: {kind: evaluate, data: people, measures: [base_rate]}
";
const PEOPLE: &str =
    "zip,land,lamp,hired\n06037,NO,on,yes\n10001,NO,off,no\n06037,SE,on,yes\n94110,SE,on,no\n";

fn project() -> Project {
    Project::new(PIPELINE).with("people.csv", PEOPLE)
}

#[test]
fn words_and_codes_stay_as_written() {
    assert_eq!(
        project().show("people")[0],
        json!({"zip": "06037", "lamp": "on", "hired": "yes", "land": "NO"})
    );
}

#[test]
fn another_form_of_the_same_table_reruns_only_load() {
    let project = project();
    project.run(&[]);
    for form in [
        PEOPLE.replace('\n', "\r\n"),
        format!("\u{feff}{}", PEOPLE.replace(',', "; ")),
    ] {
        project.write("people.csv", form);
        assert_eq!(project.run(&[]).ran(), ["file"]);
    }
    project
        .effortlab(&["show", "file", "--notes"])
        .says("semicolon");
    project
        .effortlab(&["show", "people", "--notes"])
        .says("kept 3, dropped 1");
}

#[test]
fn every_spelling_of_a_label_gives_equal_metrics() {
    let project = project();
    let expected = project.show("rates");
    assert!(
        expected
            .iter()
            .any(|row| row["group"] == "NO" && row["value"] == 0.5)
    );
    for (good, bad) in [("1", "0"), ("1", "-1"), ("1", "2"), ("0", "1")] {
        project.write("people.csv", PEOPLE.replace("yes", good).replace("no", bad));
        project.write("pipeline.yaml", PIPELINE.replace("yes", good));
        assert_eq!(project.show("rates"), expected);
    }
}

#[test]
fn a_fault_in_the_data_names_the_file_the_place_and_the_fix() {
    let project = project();
    project.write("people.csv", PEOPLE.replace("NO,off", "off"));
    project
        .effortlab(&["run"])
        .exits(1)
        .says("people.csv: line 3 has 3 cells")
        .says("fill_short_rows");
    project.write("people.csv", PEOPLE.replace("NO,off", "?,off"));
    project
        .effortlab(&["run"])
        .exits(1)
        .says("column `land` is missing in 1 of 3 rows")
        .says("pipeline.yaml:9");
    project.write(
        "people.csv",
        PEOPLE
            .replace("off,no", "off,maybe")
            .replace("SE,on,yes", "SE,on,no"),
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("`maybe`, `no`, `yes`");
}

#[test]
#[ignore = "needs ../shared, and Python with pandas, pyarrow and openpyxl"]
fn real_files_load_as_pandas_and_pyarrow_read_them() {
    let files = [
        crate::project::files_below(&shared("inputs")),
        crate::project::files_below(&shared("data")),
    ]
    .concat();
    let project = Project::new(
        "version: 1\nparams: {file: none}\nstages:\n  file: {kind: load, path: $file}\n",
    );
    let mut compare = project.program(python());
    compare.arg(repository("tests/fixtures/formats/compare.py"));
    let tables: Vec<_> = files
        .iter()
        .filter(|file| !file.ends_with("LICENSE.txt"))
        .collect();
    for (index, file) in tables.iter().enumerate() {
        let set = format!("file={}", file.display());
        let shown = project
            .command(&["show", "file", "--format", "parquet", "--set", &set])
            .output()
            .unwrap();
        assert!(
            shown.status.success(),
            "{}",
            String::from_utf8_lossy(&shown.stderr)
        );
        project.write(&index.to_string(), shown.stdout);
        compare.arg(file).arg(index.to_string());
    }
    Outcome::from(compare.output().unwrap())
        .exits(0)
        .says(&format!("{} files agree", tables.len()));
}
