//! A claim's `test`, through `check`.

use serde_json::{Value as Json, json};

use crate::project::{Project, repository};

const SCORES: &str = "version: 1\nstages:\n  scores: {kind: load, path: scores.csv}\n";
const GOOD: &str = "value: {from: scores, where: {method: good}}";
const BASE: &str = "{where: {method: base}}";

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fixtures/significance").join(name)).unwrap()
}

fn project(claim: &str) -> Project {
    Project::new(&format!(
        "{SCORES}claims:\n  - {{name: The claim, {claim}}}\n"
    ))
    .with("scores.csv", fixture("scores.csv"))
}

/// The claim's first cell.
fn cell(project: &Project, code: i32) -> Json {
    let result = project.effortlab(&["check", "--json"]).exits(code).json();
    result["claims"][0]["cells"][0].clone()
}

#[test]
fn findings_match_scipy_and_statsmodels() {
    let cases: Vec<Json> = serde_json::from_str(&fixture("scipy.json")).unwrap();
    let claims = cases.iter().enumerate().map(|(index, case)| {
        let mut claim = case["claim"].clone();
        claim["name"] = json!(index.to_string());
        claim
    });
    let pipeline = format!("{SCORES}claims: {}\n", Json::from_iter(claims));
    let project = Project::new(&pipeline).with("scores.csv", fixture("scores.csv"));
    let result = project.effortlab(&["check", "--json"]).exits(3).json();
    for (index, case) in cases.iter().enumerate() {
        let cells = result["claims"][index]["cells"].as_array().unwrap();
        let found = cells
            .iter()
            .flat_map(|cell| cell["findings"].as_array().unwrap());
        let (found, expected) = (Vec::from_iter(found), case["findings"].as_array().unwrap());
        assert_eq!(found.len(), expected.len(), "{case}");
        let is_significant =
            |one: &Json| one["p"].as_f64() < case["claim"]["test"]["alpha"].as_f64();
        for (found, expected) in found.into_iter().zip(expected) {
            for (key, number) in expected.as_object().unwrap() {
                let error = found[key].as_f64().unwrap() - number.as_f64().unwrap();
                assert!(error.abs() < 1e-10, "{key} in {found}, for {case}");
            }
            assert_eq!(found["holds"], is_significant(expected), "{case}");
        }
        let verdict = if expected.iter().all(is_significant) {
            "holds"
        } else {
            "fails"
        };
        assert_eq!(result["claims"][index]["verdict"], verdict, "{case}");
    }
}

#[test]
fn a_difference_of_means_that_is_noise_fails_and_every_format_says_so() {
    let body = format!("value: {{from: scores, where: {{method: fair}}}}, below: {BASE}");
    assert_eq!(cell(&project(&body), 0)["findings"][0].get("p"), None);
    let tested = project(&format!("{body}, test: {{}}"));
    let said = "p = 0.1, which is not under 0.05";
    (tested.effortlab(&["check", "--junit", "junit.xml", "--summary", "summary.md"]))
        .exits(3)
        .says("95% interval")
        .says(" of 6 seeds")
        .says(said);
    for file in [
        "junit.xml",
        "summary.md",
        "results/pipeline/report.html",
        "results/pipeline/report.md",
    ] {
        assert!(tested.read(file).contains(said), "{file}");
    }
}

#[test]
fn the_best_of_several_tests_is_corrected_by_default() {
    // Alone, the best method has p = 0.0015; among three, 0.0046.
    let check = |test: &str| {
        let value = "value: {from: scores, where: {method: {not: base}}}";
        project(&format!(
            "{value}, some: method, below: {BASE}, test: {test}"
        ))
        .effortlab(&["check", "--strict"])
    };
    check("{alpha: 0.003}")
        .exits(3)
        .says("p = 0.0046 after Holm");
    check("{alpha: 0.003, correct: holm}").exits(3);
    check("{}").quietly();
    let allowed = check("{alpha: 0.003}, allow: {uncorrected-tests: The paper corrects nothing.}");
    allowed.quietly().says("p = 0.0015");
}

#[test]
fn what_a_test_cannot_honour_is_refused() {
    let seeds = |more: &str| {
        format!("value: {{from: scores, where: {{method: good}}, {more}}}, below: 1, test: {{}}")
    };
    for (body, message) in [
        (
            format!("{GOOD}, trend: {{along: fold, is: flat}}, test: {{}}"),
            "not to `order` or `trend`",
        ),
        (
            format!("{GOOD}, below: 1, test: {{alpha: 0.95}}"),
            "`alpha` must lie",
        ),
        (format!("{GOOD}, below: 1, test: {{over: method}}"), "seed"),
        (
            format!("{GOOD}, below: 1, test: {{correct: }}"),
            "`correct` is empty",
        ),
        (format!("{GOOD}, below: 1, test: "), "`test` is empty"),
        (
            format!("{GOOD}, near: 1, within: 0, test: {{}}"),
            "a margin above 0",
        ),
        (
            format!("{GOOD}, below: 1, some: seed, test: {{}}"),
            "needs each `seed`",
        ),
        (seeds("every: seed"), "needs each `seed`"),
        (seeds("max_over: seed"), "needs each `seed`"),
        (
            format!("{GOOD}, below: {{where: {{method: base, seed: [0, 1]}}}}, test: {{}}"),
            "only one side has 2, 3, 4, 5",
        ),
    ] {
        project(&body).effortlab(&["check"]).exits(2).says(message);
    }
}

#[test]
fn one_pair_is_undefined_and_an_undefined_pair_is_left_out_only_on_request() {
    let one = cell(
        &project("value: {from: scores, where: {method: good, seed: 1}}, below: 1, test: {}"),
        3,
    );
    assert_eq!(
        (&one["verdict"], &one["findings"][0]["pairs"]),
        (&json!("undefined"), &json!(1))
    );

    // The seeds are paired by label, whatever the order of the rows.
    let gappy = "method,seed,value\ngood,1,1\ngood,2,\ngood,3,3\ngood,4,5\nbase,4,6\nbase,3,4\nbase,2,9\nbase,1,2\n";
    let body = format!("{GOOD}, below: {BASE}, test: {{}}");
    assert_eq!(
        cell(&project(&body).with("scores.csv", gappy), 3)["verdict"],
        "undefined"
    );
    let skipping = project(
        &body
            .replace("good}", "good}, skip_undefined: true")
            .replace("test: {}", "test: {}, allow: {no-spread: Made-up values.}"),
    )
    .with("scores.csv", gappy);
    let finding = &cell(&skipping, 0)["findings"][0];
    assert_eq!(
        ["pairs", "p", "difference"].map(|key| finding[key].as_f64()),
        [3.0, 0.0, -1.0].map(Some)
    );
}

#[test]
fn equal_differences_are_no_test_unless_that_is_allowed() {
    let pipeline = "version: 1
stages:
  rows: {kind: load, path: people.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {team: }, keep: [x]}
  parts: {kind: split, data: people, train: 0.6, matrix: {seed: [1, 2, 3, 4]}}
  audit: {kind: evaluate, data: parts.train, measures: [base_rate]}
claims:
  - {name: The claim, value: {from: audit, column: n, where: {statistic: overall}}, above: 5, test: {}}
";
    let project = Project::new(pipeline).with("people.csv", crate::gate::PEOPLE);
    assert_eq!(cell(&project, 3)["verdict"], "undefined");
    project.edit(
        "pipeline.yaml",
        "test: {}",
        "test: {}, allow: {no-spread: Each split has six rows.}",
    );
    assert_eq!(cell(&project, 0)["findings"][0]["p"], 0.0);
}
