//! A claim that would hold for a trivial reason, or on other values than it names, is undefined.

use super::refused;
use crate::boosted::{applicants, overall};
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

fn value(conditions: &str, rest: &str) -> String {
    format!("value: {{from: audit, where: {{{conditions}}}, {rest}}}")
}

/// The claim is refused, and after the edit that the `advice` asks for its check ends with `code` and says `found`.
#[track_caller]
fn assert_settled(
    project: &Project,
    snapshot: &str,
    [advice, old, new]: [&str; 3],
    code: i32,
    found: &str,
) {
    refused(project, snapshot, &["check"]).follow(advice, old, new);
    let checked = project.effortlab(&["check"]).exits(code).says(found);
    assert!(
        !checked.stdout.contains("undefined  ") && !checked.stderr.contains("warning"),
        "{checked:?}"
    );
}

const ERM: &str = "metric: error, method: erm";

#[test]
fn a_value_that_passes_against_itself() {
    let erm = format!("{{where: {{{ERM}}}}}");
    let itself = project(&format!("{}, at_most: {erm}", value(ERM, "")));
    let edit = ["make the two selections differ", "erm}, }", "fair}}"];
    assert_settled(
        &itself,
        "self-comparison",
        edit,
        3,
        "expected at most 0.1, found 0.3",
    );
    let some = project(&format!(
        "{}, some: method, at_most: {erm}",
        value("metric: error", "")
    ));
    let edit = [
        "`not` in `where`",
        "{metric: error}",
        "{metric: error, method: {not: erm}}",
    ];
    assert_settled(
        &some,
        "self-comparison.some",
        edit,
        3,
        "expected at most 0.1, found 0.3",
    );
    let every = project(&format!(
        "{}, at_least: {erm}",
        value("metric: error", "every: method")
    ));
    every.effortlab(&["check"]).quietly();
}

#[test]
fn a_test_without_spread() {
    let project = project(&format!("{}, below: 0.11, test: {{}}", value(ERM, "")));
    assert_settled(
        &project,
        "no-spread",
        ["remove `test`", ", test: {}", ""],
        0,
        "found 0.1,",
    );
}

#[test]
fn means_over_different_seeds() {
    let seconds = |seeds: &str| format!("{{from: audit, where: {{metric: seconds, {seeds}}}}}");
    let project = project(&format!(
        "value: {}, below: {}",
        seconds("method: fair, seed: [1, 2]"),
        seconds("method: erm")
    ));
    let edit = [
        "as `seed` in `where`",
        "method: erm",
        "method: erm, seed: [1, 2]",
    ];
    assert_settled(
        &project,
        "unequal-repeats",
        edit,
        3,
        "expected below 1.5, found 1.5",
    );
}

#[test]
fn rows_that_where_drops() {
    let above = |conditions: &str, every: &str| {
        let value = value(
            &format!("method: erm, {conditions}"),
            &format!("every: [{every}]"),
        );
        project(&format!("{value}, above: 0.2"))
    };
    let picked = above("metric: rate, round: 1, value: {above: 0.2}", "group");
    let edit = ["remove `value` from `where`", ", value: {above: 0.2}", ""];
    assert_settled(
        &picked,
        "left-out-rows",
        edit,
        3,
        "group=b: expected above 0.2, found 0.1",
    );
    let gone = above("metric: rate, round: 2", "group");
    let edit = [
        "name only what is meant",
        "round: 2",
        "round: 2, group: [a, b]",
    ];
    assert_settled(&gone, "left-out-rows.unmatched", edit, 0, "1 holds");
    let pairs = above("metric: [reach, gain], at: [1, 2]", "metric, at");
    pairs
        .effortlab(&["check"])
        .exits(3)
        .says("leave out `metric=gain, at=2`");
    above("metric: rate, round: 1, n: {at_least: 10}", "group")
        .effortlab(&["check"])
        .quietly();
}

#[test]
fn the_best_of_several_tests_is_corrected_unless_that_is_allowed() {
    // The mean of 1, 2 and 3 is below 4.5 with p = 0.0247, for either method.
    let seconds = value("metric: seconds", "");
    let allow = ", allow: {uncorrected-tests: The paper corrects nothing.}";
    let project = project(&format!(
        "{seconds}, some: method, below: 4.5, test: {{alpha: 0.03}}{allow}"
    ));
    let allowed = project.effortlab(&["check", "--json"]).quietly().json();
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("uncorrected-tests", allowed["claims"][0]["warnings"][0].as_str().unwrap());
    });
    project.edit("pipeline.yaml", allow, "");
    project
        .effortlab(&["check"])
        .exits(3)
        .says("p = 0.049 after Holm");
}

#[test]
fn a_condition_without_an_answer() {
    let when = "when: {value: {where: {metric: rate, method: erm, round: 1, group: b}, column: n}, at_least: 10, reason: Too few.}";
    let undefined = project(&format!("{}, above: 0.2, {when}", value(ERM, "")));
    let edit = ["always has a value", "round: 1", "round: 2"];
    assert_settled(
        &undefined,
        "undefined-condition",
        edit,
        3,
        "expected above 0.2, found 0.1",
    );
    let mistyped = project(&format!(
        "{}, above: 0.2, when: {{value: ture, is: true, reason: A sample.}}",
        value(ERM, "")
    ));
    assert_settled(
        &mistyped,
        "undefined-condition.text",
        ["as true or false", "ture", "true"],
        3,
        "found 0.1",
    );
}

#[test]
fn a_control_that_moves_only_the_bound() {
    let project = project(&format!("{}, below: $most, control: harsh", value(ERM, "")));
    project.edit(
        "pipeline.yaml",
        "stages:",
        "controls: {harsh: {most: 0}}\nstages:",
    );
    refused(&project, "control-changes-test", &["check"]).follow(
        "a param that a stage reads",
        "$method]",
        "$most]",
    );
    project.edit("pipeline.yaml", ", method: {erm: 0.1, fair: 0.3}", "");
    project.edit(
        "pipeline.yaml",
        ", method: erm}, }, below: $most",
        "}}, above: 0.5",
    );
    project
        .effortlab(&["check"])
        .quietly()
        .says("it fails: expected above 0.5, found 0");
}

#[test]
fn a_null_bound_and_a_mark_that_says_no() {
    let null = project(&format!("{}, at_least: null, at_most: 1", value(ERM, "")));
    assert_settled(
        &null,
        "null-bound",
        ["give it a value", "null", "0.2"],
        3,
        "expected at least 0.2, found 0.1",
    );
    let no = project(&format!("{}, above: 1, differs: no", value(ERM, "")));
    assert_settled(
        &no,
        "empty-reason",
        ["remove it", ", differs: no", ""],
        3,
        "expected above 1, found 0.1",
    );
}

#[test]
fn a_search_that_ran_out_proves_only_what_holds_over_its_bounds() {
    let model = "type: lightgbm, file: model.txt";
    let truth = overall(&applicants(model), "equal_improvability")["value"]
        .as_f64()
        .unwrap();
    let claim = |bound: String| {
        let project = applicants(&format!("{model}, max_nodes: 2"));
        let stages = project.read("pipeline.yaml");
        let claim = format!(
            "claims:\n  - {{name: The claim, {}, {bound}}}\n",
            value("metric: equal_improvability, statistic: overall", "")
        );
        project.write(
            "pipeline.yaml",
            stages.split("claims:").next().unwrap().to_owned() + &claim,
        );
        project
    };
    let found = overall(&claim("above: 0".into()), "equal_improvability")["value"]
        .as_f64()
        .unwrap();
    assert!(found < truth);
    claim(format!("at_least: {found}"))
        .effortlab(&["check"])
        .quietly();
    let between = claim(format!("at_most: {:.3}", (found + truth) / 2.0));
    let edit = [
        "raise `model.max_nodes`",
        "max_nodes: 2",
        "max_nodes: 1000000",
    ];
    assert_settled(
        &between,
        "inexact-search",
        edit,
        3,
        &format!("found {truth:.3},"),
    );
}

#[test]
fn every_format_says_what_a_claim_that_holds_left_out() {
    let project = Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv, share: true}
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

#[test]
fn a_condition_or_a_filter_that_just_misses_excuses_nothing() {
    for when in ["value: 3.10, is: '3.10'", "value: Prod, is: prod"] {
        let project = project(&format!(
            "{}, above: 1, when: {{{when}, reason: Another.}}",
            value(ERM, "")
        ));
        project
            .effortlab(&["check"])
            .exits(3)
            .says("[undefined-condition]");
    }
    let project = super::means_of("", "").with("data", "g,x\na,10\na,11\na,12\nb,0\nb,1\nb,2\n");
    let claim = "intervals: {}}\nclaims: [{name: High, value: {from: audit, where: {statistic: group, low: {above: 3}}, every: group}, above: 3}]";
    project.edit(
        "pipeline.yaml",
        "[mean_label]}",
        &format!("[mean_label], {claim}"),
    );
    project
        .effortlab(&["check"])
        .exits(3)
        .says("[left-out-rows]");
}
