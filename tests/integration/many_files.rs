//! Folders and patterns, in `load` and in a program's `files`.

use serde_json::json;

use crate::project::Project;

fn load(settings: &str) -> Project {
    Project::new(&format!(
        "version: 1\nstages:\n  rows: {{kind: load, {settings}}}\n"
    ))
}

fn monthly(settings: &str) -> Project {
    load(settings)
        .with("monthly/01.csv", "id,score,note\n1,2,\n")
        .with("monthly/02.csv", "note,score,id\nlate,0.5,2\n")
        .with("monthly/.03.csv", "not a table")
        .with("monthly/_SUCCESS", "")
}

#[test]
fn files_are_stacked_by_column_name() {
    let expected = [
        json!({"id": 1, "score": 2.0, "note": null, "file": "01.csv"}),
        json!({"id": 2, "score": 0.5, "note": "late", "file": "02.csv"}),
    ];
    for path in [
        "monthly",
        "./monthly/",
        "monthly/*.csv",
        "monthly/**/0[12].c?v",
    ] {
        let project = monthly(&format!("path: '{path}', file_column: file"));
        assert_eq!(project.show("rows"), expected, "{path}");
    }
}

#[test]
fn a_new_file_is_the_only_one_read_and_the_lock_names_it() {
    let project = monthly("path: monthly/*.csv");
    assert_eq!(project.run(&[]).ran().len(), 3);
    project.effortlab(&["lock"]).exits(0);
    project
        .effortlab(&["cache", "gc", "--grace", "0s"])
        .exits(0);
    project.write("monthly/03.csv", "id,score,note\n3,1,\n");
    project
        .effortlab(&["plan"])
        .exits(0)
        .says("rows[file=03.csv]");
    assert_eq!(project.run(&[]).ran(), ["rows[file=03.csv]", "rows"]);
    project.effortlab(&["check"]).exits(3).says("03.csv");
    assert_eq!(project.run(&["rows", "--force"]).ran().len(), 4);
    std::fs::remove_file(project.path("monthly/03.csv")).unwrap();
    project.effortlab(&["check"]).exits(0);
}

#[test]
fn diff_compares_a_new_file_with_the_lock() {
    let project = monthly(
        "path: monthly}
  sums: {kind: sql, inputs: {r: rows}, query: \"select 'total' as metric, sum(score) as value from r\", output: metrics}
claims:
  - {name: small, value: {from: sums, where: {metric: total}}, at_most: 3",
    );
    project.effortlab(&["lock"]).exits(0);
    project.write("monthly/03.csv", "id,score,note\n3,1,\n");
    project
        .effortlab(&["diff"])
        .says("03.csv")
        .says("small")
        .says("2.5")
        .says("3.5");
}

#[test]
fn an_extension_in_capitals_matches() {
    let project = monthly("path: monthly/*.csv").with("monthly/03.CSV", "id,score,note\n3,1,\n");
    assert_eq!(project.show("rows").len(), 3);
}

#[test]
fn files_that_are_not_current_are_never_read() {
    let project = load("path: 'data [new]/**/*.csv'")
        .with("data [new]/0.csv", "x\n1\n")
        .with("data [new]/_temporary/0/1.csv", "x\n2\n");
    assert_eq!(project.show("rows"), [json!({"x": 1})]);
    project.write("data [new]/_delta_log/0.json", "{}");
    project.effortlab(&["run"]).exits(1).says("a Delta table");
}

#[test]
fn optional_files_may_all_be_absent() {
    let project = monthly("path: monthly/*.csv, optional: true");
    std::fs::remove_dir_all(project.path("monthly")).unwrap();
    project.effortlab(&["run"]).quietly().says("skipping rows");
}

#[test]
fn a_mismatch_names_the_file() {
    for (content, cause) in [
        (
            "id,scores,note\n3,1,\n",
            "03.csv lacks the column `score`, which 01.csv has",
        ),
        ("a,b,c\n3,1,\n", "03.csv"),
        (
            "id,score,note\n007,1,\n",
            "`id` holds text in 03.csv, but numbers in 01.csv",
        ),
        ("id,score,note\n3,9007199254740993,\n", "03.csv"),
        ("PAR1\x15\x04\0\0", "monthly/03.csv"),
    ] {
        let project = monthly("path: monthly").with("monthly/03.csv", content);
        let sums =
            "  sums: {kind: sql, inputs: {t: rows}, query: 'select sum(id), sum(score) from t'}";
        project.write("pipeline.yaml", project.read("pipeline.yaml") + sums);
        project.effortlab(&["run"]).exits(1).says(cause);
    }
    let nothing = monthly("path: monthly/*.parquet");
    nothing.effortlab(&["validate"]).exits(0);
    nothing
        .effortlab(&["run"])
        .exits(1)
        .says("no file matches monthly/*.parquet");
}

#[test]
fn folders_named_key_equals_value_give_columns() {
    let source = load("path: one.csv").with("one.csv", "x,y\n1,2\n");
    let parquet = source
        .command(&["show", "rows", "--format", "parquet"])
        .output()
        .unwrap()
        .stdout;
    let project = load("path: data")
        .with(
            "data/year=2025/month=01/city=New%20York/0.parquet",
            &parquet,
        )
        .with(
            "data/year=2026/month=12/city=__HIVE_DEFAULT_PARTITION__/0.parquet",
            &parquet,
        );
    let expected = [
        json!({"x": 1, "y": 2, "year": 2025, "month": "01", "city": "New York"}),
        json!({"x": 1, "y": 2, "year": 2026, "month": "12", "city": null}),
    ];
    assert_eq!(project.show("rows"), expected);
    project.edit(
        "pipeline.yaml",
        "path: data",
        "path: data, select: [month, y], types: {month: number}",
    );
    assert_eq!(project.show("rows")[0], json!({"y": 2, "month": 1}));
    project.write("data/stray.parquet", &parquet);
    project.effortlab(&["run"]).exits(1).says("stray.parquet");
}

#[test]
fn one_files_name_is_in_the_key_if_it_is_in_the_table() {
    let project = load("path: 'a[1].csv', file_column: file")
        .with("a[1].csv", "x\n1\n")
        .with("b.csv", "x\n1\n");
    assert_eq!(project.show("rows")[0]["file"], "a[1].csv");
    project.edit("pipeline.yaml", "a[1]", "b");
    assert_eq!(project.show("rows")[0]["file"], "b.csv");
}

#[cfg(unix)]
#[test]
fn a_folder_that_links_to_itself_is_refused() {
    let project = monthly("path: monthly");
    std::os::unix::fs::symlink(".", project.path("monthly/again")).unwrap();
    project
        .effortlab(&["run"])
        .exits(1)
        .says("cannot list monthly");
}

#[cfg(unix)]
#[test]
fn a_program_gets_the_files_of_folders_and_patterns() {
    for files in ["lib", "'lib/**/*.txt', lib/sub/k.txt", "'**/*.txt'"] {
        let project = Project::new(&format!(
            "version: 1
stages:
  c: {{kind: command, run: [sh, -c, '(echo k; cat lib/sub/*.txt) > out.csv'], files: [{files}], outputs: {{out: table}}}}"
        ))
        .with("lib/sub/k.txt", "1\n");
        assert_eq!(project.show("c"), [json!({"k": 1})]);
        project.write("lib/__pycache__/k.txt", "");
        assert_eq!(project.run(&[]).ran(), [""; 0]);
        project.write("lib/sub/l.txt", "2\n");
        assert_eq!(project.show("c").len(), 2);
        std::fs::rename(project.path("lib/sub/l.txt"), project.path("lib/sub/a.txt")).unwrap();
        assert_eq!(project.show("c")[0]["k"], 2);
    }
}

#[cfg(unix)]
#[test]
fn a_matched_file_cannot_pass_for_an_output() {
    Project::new("version: 1\nstages:\n  c: {kind: command, run: ['true'], files: ['*.csv'], outputs: {out: table}}")
        .with("out.csv", "stale\n1\n")
        .effortlab(&["run"])
        .exits(1)
        .says("`out` is already the name of a file");
}

#[cfg(unix)]
#[test]
fn a_command_model_gets_a_folder_from_outside_under_its_name() {
    let project = Project::empty()
        .with(
            "study/pipeline.yaml",
            "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: y, groups: {g: }, features: {x: }}
  box: {kind: train, data: people, model: {type: command, run: [cp, lib/given.csv, scores.csv], files: [../lib]}}
  audit: {kind: evaluate, data: people, model: box, measures: [mae]}",
        )
        .with("study/rows.csv", "x,g,y\n1,a,0\n2,b,1\n")
        .with("lib/given.csv", "score\n1\n3\n");
    let shown = project.effortlab(&["show", "study/pipeline.yaml", "audit", "--json"]);
    assert_eq!(shown.exits(0).rows()[0]["value"], 1.5);
}

#[test]
fn show_keeps_a_column_that_is_empty() {
    let project = load("path: a.csv").with("a.csv", "sex,income,none\nF,,\nM,7,\n");
    let shown = project.effortlab(&["show", "rows", "--rows", "1"]).exits(0);
    shown.says("sex  income  none");
}

#[test]
fn files_must_agree_on_what_reading_takes_off() {
    let numbers = "types: {x: number}";
    for (settings, first, second, cause) in [
        (
            numbers,
            "id,x\n1,5%\n",
            "id,x\n2,0.07\n",
            "the scale of `x`",
        ),
        (numbers, "id,x\n1,$5\n", "id,x\n2,€7\n", "the unit of `x`"),
        (
            "columns: [a, b], header: true",
            "id,x\n1,2\n",
            "x,id\n4,3\n",
            "the position of `id`",
        ),
    ] {
        let project = load(&format!("path: all, {settings}")).with("all/1.csv", first);
        project.write("all/2.csv", second);
        let outcome = project.effortlab(&["run"]).exits(1);
        outcome.says("2.csv and 1.csv differ in").says(cause);
        project.write("all/2.csv", first.replace("\n1", "\n2"));
        assert_eq!(project.show("rows").len(), 2);
    }
}
