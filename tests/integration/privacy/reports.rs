//! With `suppress`, nothing that a run writes for readers shows one person's cell.

use crate::project::{Project, files_below};

/// Forty ordinary people, and one whose every cell is telling.
fn project(rest: &str) -> Project {
    let row = |id: usize| {
        let (team, ward) = (["a", "b"][id % 2], ["north", "south"][id / 20]);
        format!("Secret{id},{team},{ward},{},{}\n", 1000 + id, id % 2)
    };
    let rows = String::from_iter((0..40).map(row));
    let pipeline = format!("version: 1\nstages:\n  raw: {{kind: load, path: people.csv}}\n{rest}");
    let text = format!("name,team,ward,income,ok\n{rows}SecretOne,a,SecretWard,987654,1\n");
    Project::new(&pipeline).with("people.csv", text)
}

fn report(suppress: usize, sections: &[&str]) -> String {
    let section = |(index, body)| format!("      - {{title: s{index}, {body}}}\n");
    let sections = String::from_iter(sections.iter().enumerate().map(section));
    format!("  summary:\n    kind: report\n    suppress: {suppress}\n    sections:\n{sections}")
}

/// The files in `results` that hold a name, or a number near the outlier's income.
fn leaks(project: &Project) -> Vec<String> {
    let is_telling = |text: &str| {
        let numbers = text.split(|c: char| !c.is_alphanumeric() && c != '.');
        let mut numbers = numbers.filter_map(|word| word.parse::<f64>().ok());
        text.contains("Secret") || numbers.any(|number| (987_000.0..988_000.0).contains(&number))
    };
    let files = files_below(&project.path("results")).into_iter();
    let files = files.filter(|file| is_telling(&std::fs::read_to_string(file).unwrap()));
    Vec::from_iter(files.map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()))
}

#[test]
fn no_table_or_figure_shows_one_person() {
    let sections = [
        "table: {from: raw, rows: name, column: income}",
        "table: {from: raw, rows: team, columns: ward, column: income, mean_over: row}",
        "table: {from: raw, rows: team, column: income, max_over: row}",
        "table: {from: raw, column: income, max_over: name}",
        "table: {from: raw, column: ok, where: {income: {above: 5000}}}",
        "scatter: {from: raw, x: income, y: ok, every: row}",
        "scatter: {from: raw, x: {column: income}, y: ok, color: name}",
        "lines: {from: raw, x: income, y: ok, mean_over: row}",
        "bars: {from: raw, x: ward, column: income, mean_over: row}",
        "bars: {from: raw, x: team, facet: ward, column: ok, mean_over: row}",
        "heatmap: {from: raw, x: team, y: ward, column: ok, mean_over: row}",
        "histogram: {from: raw, x: ward}",
        "histogram: {from: raw, x: income, bins: 2}",
        "density: {from: raw, x: income}",
    ];
    let open = project(&report(0, &sections));
    open.run(&[]);
    let leaked = leaks(&open);
    for index in 0..sections.len() {
        let prefix = format!("s{index}.");
        assert!(
            leaked.iter().any(|file| file.starts_with(&prefix)),
            "{prefix}"
        );
    }

    let project = project(&report(10, &sections));
    project.run(&[]);
    assert_eq!(leaks(&project), [""; 0]);
    let read = |name: &str| project.read(&format!("results/pipeline/{name}"));
    // The team's mean would give the last cell away.
    assert!(read("tables/s1.md").contains("| a | 1009 | suppressed<sup>a</sup> | suppressed"));
    assert!(read("figures/s8.csv").contains("north,1009.5,"));
    assert!(read("figures/s11.csv").contains("south,20,"));
    assert!(read("figures/s12.csv").contains("1000,1020,20,"));
    assert!(read("report.md").contains("Suppressed: 41 points about fewer than 10 people."));
}

#[test]
fn copies_of_one_person_are_not_many_people() {
    let sections = [
        "histogram: {from: people, x: ward}",
        "table: {from: people, rows: ward, column: income, mean_over: [row, seed]}",
    ];
    let people = "  people: {kind: prepare, data: raw, matrix: {seed: [1, 2, 3]}, label: ok, groups: {team: }, keep: [ward, income], allow: {idle-axis: The copies are the test.}}\n";
    let project = project(&(people.to_owned() + &report(3, &sections)));
    project.run(&[]);
    assert_eq!(leaks(&project), [""; 0]);
    assert!(
        project
            .read("results/pipeline/figures/s0.csv")
            .contains("north,60,")
    );
}

#[test]
fn a_models_own_tables_are_still_shown() {
    let stages = "  people: {kind: prepare, data: raw, label: {column: ok, favourable: 1}, groups: {team: }, features: {income: }}
  fit: {kind: train, data: people, model: {type: logistic}, scale: standard, optimizer: {epochs: 2}, search: {over: {model.l2: [0, 1]}, folds: 2}}
";
    let sections = [
        "table: {from: fit.weights, rows: feature, column: weight}",
        "lines: {from: fit.history, x: epoch, color: metric}",
        "table: {from: fit.search, rows: model.l2}",
    ];
    let project = project(&(stages.to_owned() + &report(10, &sections)));
    project.run(&[]);
    assert!(
        !project
            .read("results/pipeline/report.md")
            .contains("uppressed")
    );
}

#[test]
fn no_warning_or_error_quotes_a_cell() {
    for (share, suppress, leaked) in [(true, 0, true), (true, 10, false), (false, 0, false)] {
        let project = project(&format!(
            "  people: {{kind: prepare, data: raw, label: ok, groups: {{team: }}, filter: [{{column: name, not_in: [Test]}}]}}
  audit: {{kind: evaluate, data: people, measures: [mean_label], suppress: {suppress}}}
claims:
  - {{name: Typo, value: {{from: raw, column: ok, where: {{name: Nobody}}}}, above: 0}}
"
        ));
        project.edit(
            "pipeline.yaml",
            "kind: load",
            &format!("kind: load, share: {share}"),
        );
        let files = [
            "--junit",
            "results/junit.xml",
            "--summary",
            "results/summary.md",
        ];
        (project.effortlab(&[&["check"][..], &files].concat()))
            .exits(2)
            .says("Secret0");
        assert_eq!(!leaks(&project).is_empty(), leaked, "{:?}", leaks(&project));
        project.edit("pipeline.yaml", "name: Nobody}", "team: a}, mean_over: row");
        project.edit("pipeline.yaml", "not_in: [Test]", "not_in: [secret0]");
        let refused = project.effortlab(&[&["check"][..], &files].concat());
        refused.exits(1).says("Secret0");
        assert!(
            leaked || leaks(&project).is_empty(),
            "{:?}",
            leaks(&project)
        );
    }
}
