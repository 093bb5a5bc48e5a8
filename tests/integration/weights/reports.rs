//! Tables, figures and claims that read weighted people's rows.

use crate::metrics::{Rows, project};
use crate::project::{Project, files_below};

const ROWS: [(&str, usize); 7] = [
    ("a,1.5,own", 7),
    ("a,2,rent", 1),
    ("a,4,own", 2),
    ("a,,free", 3),
    ("b,0.5,rent", 4),
    ("b,3,own", 9),
    ("b,90,free", 1),
];

const STAGES: &str = "
  people: {kind: prepare, data: table, WEIGHTING label: income, groups: {g: }, keep: [home]}
  audit: {kind: evaluate, data: people, measures: [mean_label]}
  summary:
    kind: report
    suppress: LEAST
    sections:
      - {title: means, table: {from: audit.people, rows: g, column: income, mean_over: row, skip_undefined: true}}
      - {title: bins, histogram: {from: audit.people, x: income, color: g, bins: 4}}
      - {title: bars, histogram: {from: people, x: home}}
      - {title: curve, density: {from: people, x: income, color: g}}";

fn report(weighting: &str, least: &str) -> Project {
    let line = |(row, count): (&str, usize)| match weighting {
        "" => format!("{row},1\n").repeat(count),
        _ => format!("{row},{count}\n"),
    };
    let data = format!("g,income,home,w\n{}", String::from_iter(ROWS.map(line)));
    let project = project(
        &data,
        &STAGES
            .replace("WEIGHTING", weighting)
            .replace("LEAST", least),
    );
    project.run(&[]);
    project
}

/// The numbers behind the table or figure with this title.
fn numbers(project: &Project, title: &str) -> Rows {
    let mut files = files_below(&project.path("results")).into_iter();
    let file = files.find(|file| file.ends_with(format!("{title}.csv")));
    Rows::parse(&std::fs::read_to_string(file.unwrap()).unwrap())
}

#[test]
fn a_report_on_counts_is_that_on_repeated_rows() {
    for least in ["0", "3"] {
        let projects = [report("count: w,", least), report("", least)];
        for title in ["means", "bins", "bars", "curve"] {
            let [counted, repeated] = projects.each_ref().map(|project| numbers(project, title));
            // These two say how many cells were read.
            super::assert_same_rows(title, [counted, repeated], |column| {
                !["values", "undefined"].contains(&column)
            });
        }
    }
}

#[test]
fn sampling_weights_give_the_shares_and_rows_give_the_counts() {
    let project = report("weight: w,", "0");
    let own = numbers(&project, "bars").row("home=own count=3")["share"].clone();
    assert_eq!(own.parse(), Ok(18.0 / 27.0));
    let curve = numbers(&project, "curve")
        .0
        .into_iter()
        .filter(|row| row["g"] == "a");
    let points =
        curve.map(|row| ["income", "density"].map(|column| row[column].parse::<f64>().unwrap()));
    let (moment, area) = points.fold((0.0, 0.0), |(moment, area), [x, y]| {
        (moment + x * y, area + y)
    });
    assert!((moment / area - 2.05).abs() < 0.01, "{}", moment / area);

    let claim = "{name: mean, value: {from: people, column: income, where: {g: b}, mean_over: row}, near: 8.5, within: 1e-12}";
    project.write(
        "pipeline.yaml",
        format!("{}\nclaims: [{claim}]", project.read("pipeline.yaml")),
    );
    project.effortlab(&["check"]).exits(0);
    project.edit("pipeline.yaml", "weight: w,", "");
    project.effortlab(&["check"]).exits(3);
}
