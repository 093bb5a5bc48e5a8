//! Standard errors, t intervals and paired differences in tables and figures.

use serde_json::Value as Json;

use crate::project::{Project, repository};

/// The stage `runs`, with three methods, two metrics and five seeds, and a report with these keys.
pub fn project(report: &str) -> Project {
    let runs = std::fs::read(repository("tests/fixtures/report/runs.csv")).unwrap();
    let stages = "  runs: {kind: load, path: runs.csv}\n  summary:\n    kind: report\n";
    Project::new(&format!("version: 1\nstages:\n{stages}{report}")).with("runs.csv", runs)
}

/// A file of the results folder.
#[track_caller]
pub fn result(project: &Project, name: &str) -> String {
    project.read(&format!("results/pipeline/{name}"))
}

#[test]
fn means_and_paired_differences_agree_with_scipy() {
    let project = project(
        "    sections:
      - {title: means, table: {from: runs, rows: method, columns: metric, uncertainty: ci}}
      - {title: errors, table: {from: runs, rows: method, columns: metric, uncertainty: se}}
      - {title: bars, bars: {from: runs, x: metric, color: method, uncertainty: se}}
      - {title: differences, bars: {from: runs, x: metric, color: method, uncertainty: ci, level: 0.9, baseline: {method: erm}}}
",
    );
    project.run(&[]);
    let scipy = std::fs::read(repository("tests/fixtures/report/uncertainty.json")).unwrap();
    let scipy: Json = serde_json::from_slice(&scipy).unwrap();
    for (name, folder, count) in [("means", "tables", 6), ("differences", "figures", 4)] {
        let csv = result(&project, &format!("{folder}/{name}.csv"));
        let rows = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
        assert_eq!(rows.len(), count + 1, "{csv}");
        for row in &rows[1..] {
            let expected = &scipy[name][row[..2].join(",")];
            for (index, column) in ["mean", "sd", "se", "ci_low", "ci_high"].iter().enumerate() {
                let found = row[rows[0].iter().position(|name| name == column).unwrap()];
                let error = found.parse::<f64>().unwrap() - expected[index].as_f64().unwrap();
                assert!(error.abs() < 1e-12, "{column} of {row:?}");
            }
        }
    }
    let page = result(&project, "report.md");
    for text in [
        r"| erm | 0.221 \[0.211, 0.230\] |",
        "Mean over 5 seeds. In brackets: its 95% confidence interval (Student's t).",
        "| erm | 0.221 ± 0.003 |",
        "Mean ± standard error over 5 seeds.",
        "error bars show ± one standard error.",
        "its 90% confidence interval (Student's t). Differences from erm, paired by seed.",
    ] {
        assert!(page.contains(text), "{text}\n{page}");
    }
}

#[test]
fn a_seeds_folds_count_once() {
    let project = project("    sections: [{title: t, table: {from: runs, uncertainty: se}}]\n");
    // The seeds' means are 1 and 5, so the sample deviation is √8, and the standard error 2.
    project.write("runs.csv", "seed,fold,value\n1,1,0\n1,2,2\n2,1,4\n2,2,6\n");
    project.run(&[]);
    let table = result(&project, "tables/t.md");
    assert!(
        table.contains("| 3 ± 2 |") && table.contains("2 seeds, each a mean"),
        "{table}"
    );
    project.write("runs.csv", "seed,fold,value\n1,1,0\n");
    project.run(&[]).says("`uncertainty` has no effect");
}

#[test]
fn a_baseline_must_exist_and_have_the_same_seeds() {
    let project = project(
        "    sections: [{title: t, table: {from: runs, rows: [method, rate], baseline: {method: erm}}}]\n",
    );
    let run = |rows: &str| {
        project.write("runs.csv", format!("method,rate,seed,value\n{rows}"));
        project.effortlab(&["run"])
    };
    run("erm,1,1,5\nerm,1,2,6\nkde,1,1,7\nkde,1,3,9\n")
        .exits(1)
        .says("other seeds or folds");
    run("erm,1,1,5\nkde,2,1,7\n")
        .exits(1)
        .says("has no baseline");
    run("erm,1,1,5\n").exits(1).says("only the baseline");
    // A baseline without seeds is a constant.
    run("erm,1,,5\nkde,1,1,7\nkde,1,2,9\n").exits(0);
    assert!(result(&project, "tables/t.csv").contains("kde,1,3,1,"));
    project.edit(
        "pipeline.yaml",
        "{method: erm}",
        "{method: [erm, kde]}, level: 0.9",
    );
    (project.effortlab(&["validate"]).exits(2))
        .says("one value for each")
        .says("`level` belongs to");
}
