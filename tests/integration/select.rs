//! The `select` stage, on made-up scores whose winners can be read off.

use crate::project::Project;

/// Error and disparity by candidate and seed. On average `b` wins: `c` errs too much, and `a` is less fair. Seed 2 alone prefers `a`.
const SCORES: [(&str, [&str; 2]); 3] = [
    ("a", ["0.10,0.30", "0.10,0.02"]),
    ("b", ["0.12,0.05", "0.12,0.07"]),
    ("c", ["0.20,0.00", "0.20,0.01"]),
];

const PIPELINE: &str = "
version: 1
stages:
  scores:
    kind: load
    matrix: {candidate: [a, b, c], seed: [1, 2]}
    path: '${candidate}${seed}.csv'
    types: {disparity: number}
  best:
    kind: select
    from: scores
    over: candidate
    seeds: averaged
    minimize: {from: scores.table, column: disparity}
    subject_to: {column: error, near_lowest: 0.02}
";

fn project() -> Project {
    let project = Project::new(PIPELINE);
    for (candidate, seeds) in SCORES {
        for (seed, scores) in (1..).zip(seeds) {
            project.write(
                &format!("{candidate}{seed}.csv"),
                format!("name,error,disparity\n{candidate}{seed},{scores}\n"),
            );
        }
    }
    project
}

fn add(project: &Project, line: &str) {
    project.write(
        "pipeline.yaml",
        format!("{}    {line}\n", project.read("pipeline.yaml")),
    );
}

fn texts(project: &Project, target: &str, column: &str) -> Vec<String> {
    project
        .show(target)
        .iter()
        .map(|row| row[column].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn seeds_choose_together_or_each_for_itself_and_keep_their_own_output() {
    let project = project();
    assert_eq!(texts(&project, "best", "name"), ["b1", "b2"]);
    assert_eq!(
        texts(&project, "best.choices", "reason")[..3],
        [
            "a higher value than the chosen one",
            "the lowest value of the 2 that qualify",
            "fails condition 1: 0.2 is above 0.12"
        ]
    );
    assert!((project.show("best.choices")[0]["value"].as_f64().unwrap() - 0.16).abs() < 1e-12);
    project.edit("pipeline.yaml", "seeds: averaged", "");
    assert_eq!(texts(&project, "best", "name"), ["b1", "a2"]);
}

#[test]
fn another_seeds_score_changes_an_averaged_choice() {
    let project = project();
    assert_eq!(texts(&project, "best", "name"), ["b1", "b2"]);
    project.edit("b2.csv", "0.07", "0.90");
    assert_eq!(texts(&project, "best", "name"), ["a1", "a2"]);
}

#[test]
fn several_axes_are_chosen_at_once_and_ties_go_to_the_first() {
    let project = project();
    project.edit(
        "pipeline.yaml",
        "over: candidate",
        "over: [candidate, seed]",
    );
    assert_eq!(texts(&project, "best", "name"), ["a2"]);
    project.edit(
        "pipeline.yaml",
        "minimize: {from: scores.table, column: disparity}",
        "maximize: {from: scores.table, column: error}",
    );
    assert_eq!(texts(&project, "best", "name"), ["b1"]);
    assert_eq!(
        texts(&project, "best.choices", "reason")[3],
        "tied with the chosen one, which comes first"
    );
}

#[test]
fn an_undefined_value_is_an_error_until_the_rule_says_otherwise() {
    let project = project();
    project.edit("b2.csv", "0.07", "");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("candidate=b cannot be judged")
        .says("undefined: exclude");
    add(&project, "undefined: exclude");
    project.notes("best.choices").quietly().says("passed over");
    assert_eq!(texts(&project, "best", "name"), ["a1", "a2"]);
    assert_eq!(
        texts(&project, "best.choices", "reason")[1],
        "undefined (1 of 2 values)"
    );
}

#[test]
fn a_rule_that_nobody_meets_or_that_misses_a_candidate_is_an_error() {
    let project = project();
    project.edit("pipeline.yaml", "near_lowest: 0.02", "at_most: 0.05");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("none of the 3 candidates is left")
        .says("0.1 is above 0.05");
    project.edit(
        "pipeline.yaml",
        "at_most: 0.05",
        "at_most: 1, where: {candidate: [a, b]}",
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("no number for candidate=c");
}

#[test]
fn a_bad_rule_is_refused_before_anything_runs() {
    for (old, new, message) in [
        ("over: candidate", "over: candidat", "no axis `candidat`"),
        (", near_lowest: 0.02", "", "sets no limit"),
        ("near_lowest: 0.02", "near_lowest: -1", "at least 0"),
        ("minimize", "# minimize", "exactly one of"),
        ("scores.table", "scores", "name its source differently"),
    ] {
        let project = project();
        project.edit("pipeline.yaml", old, new);
        project.effortlab(&["validate"]).exits(2).says(message);
    }
}
