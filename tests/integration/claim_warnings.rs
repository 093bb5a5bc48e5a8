//! A claim that holds for a trivial reason, or on fewer values than it names, says so.
#![cfg(unix)]

use crate::project::Project;

/// At each of three seeds. Group c is gone by round 2, and the size of group b is withheld.
const METRICS: &str = "metric,round,attribute,group,value,n,at
rate,1,team,a,0.5,50,
rate,1,team,b,0.1,,
rate,1,team,c,0.6,50,
rate,2,team,a,0.5,50,
rate,2,team,b,0.7,50,
seconds,,,,$1,,
error,,,,$2,,
reach,,,,1,,1
reach,,,,1,,2
gain,,,,1,,1
";

fn project(claim: &str) -> Project {
    Project::new(&format!(
        "version: 1
params: {{most: 1}}
stages:
  audit:
    kind: command
    matrix: {{seed: [1, 2, 3], method: {{erm: 0.1, fair: 0.3}}}}
    run: [sh, audit.sh, $seed, $method]
    files: [audit.sh]
    outputs: {{metrics: metrics}}
claims:
  - {{name: The claim, {claim}}}\n"
    ))
    .with(
        "audit.sh",
        format!("cat > metrics.csv <<END\n{METRICS}END\n"),
    )
}

/// The warnings of a claim that holds.
#[track_caller]
fn warnings(project: &Project) -> Vec<String> {
    let json = project.effortlab(&["check", "--json"]).exits(0).json();
    serde_json::from_value(json["claims"][0]["warnings"].clone()).unwrap()
}

#[track_caller]
fn assert_warns(project: &Project, text: &str) {
    let found = warnings(project);
    assert!(
        matches!(&found[..], [one] if one.contains(text)),
        "{found:?}"
    );
}

fn value(conditions: &str, rest: &str) -> String {
    format!("value: {{from: audit, where: {{{conditions}}}, {rest}}}")
}

#[test]
fn a_value_that_passes_against_itself() {
    let erm = "{where: {metric: error, method: erm}}";
    let (one, all) = ("metric: error, method: erm", "metric: error");
    let itself = project(&format!("{}, at_most: {erm}", value(one, "")));
    assert_warns(&itself, "compared with itself");
    let some = project(&format!("{}, some: method, at_most: {erm}", value(all, "")));
    assert_warns(&some, "at method=erm is compared with itself");
    let every = project(&format!("{}, at_least: {erm}", value(all, "every: method")));
    assert_eq!(warnings(&every), [""; 0]);
}

#[test]
fn a_test_without_spread() {
    let error = value("metric: error, method: erm", "");
    let project = project(&format!("{error}, below: 0.11, test: {{}}"));
    assert_warns(&project, "p is 0 only for want of spread");
}

#[test]
fn rows_that_where_drops() {
    for (conditions, every, warning) in [
        (
            "metric: rate, round: 1, n: {at_least: 10}",
            "group",
            "whose `n` is undefined",
        ),
        (
            "metric: seconds, value: {below: 3}",
            "",
            "for their size alone",
        ),
        (
            "metric: rate, round: 2",
            "group",
            "matches `where`: group=c",
        ),
        (
            "metric: [reach, gain], at: [1, 2]",
            "metric, at",
            "metric=gain, at=2",
        ),
    ] {
        let value = value(
            &format!("method: erm, {conditions}"),
            &format!("every: [{every}]"),
        );
        let found = warnings(&project(&format!("{value}, above: 0.2")));
        assert!(found.iter().any(|one| one.contains(warning)), "{found:?}");
    }
    let whole = value("method: erm, metric: rate, round: 1", "every: group");
    assert_eq!(warnings(&project(&format!("{whole}, above: 0"))), [""; 0]);
}

#[test]
fn a_control_that_moves_only_the_bound_and_a_mark_that_says_no() {
    let error = value("metric: error, method: erm", "");
    let controlled = project(&format!("{error}, below: $most, control: harsh"));
    controlled.edit(
        "pipeline.yaml",
        "stages:",
        "controls: {harsh: {most: 0}}\nstages:",
    );
    assert_warns(&controlled, "changes the claim's test but not its value");
    assert_warns(
        &project(&format!("{error}, above: 1, differs: no")),
        "is read as a reason",
    );
}

#[test]
fn every_format_says_what_a_claim_that_holds_left_out() {
    let project = Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {g: }}
  audit: {kind: evaluate, data: people, measures: [base_rate], min_group: 2}
claims:
  - {name: Even, value: {from: audit, where: {statistic: gap}}, at_most: 0}",
    )
    .with("rows.csv", "g,y\na,0\na,1\nb,0\nb,1\nc,0\n");
    let note = "left out, with fewer than 2: c";
    (project.effortlab(&["check", "--junit=j.xml", "--summary=s.md"]))
        .exits(0)
        .says(note);
    for file in ["j.xml", "s.md", "results/pipeline/report.html"] {
        assert!(project.read(file).contains(note), "{file}");
    }
}
