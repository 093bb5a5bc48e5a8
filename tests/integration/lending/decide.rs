//! `decide`, and measures of decisions that are chances.

use super::{number, scored};
use crate::metrics::Rows;

const EXAMPLE: &str = include_str!("../../fixtures/thresholds/example.csv");
const RULES: [&str; 5] = [
    "max_profit",
    "single_threshold",
    "equal_opportunity",
    "equalized_odds",
    "demographic_parity",
];

fn stages(loss: f64, measures: &str) -> String {
    format!(
        "
  lender: {{kind: decide, model: scores, data: people, matrix: {{rule: {RULES:?}}}, rule: $rule, loss: {loss}}}
  audit: {{kind: evaluate, model: lender, data: people, measures: [{measures}]}}"
    )
}

#[test]
fn each_persons_chance_is_that_of_the_worked_example_and_measures_are_its_expectations() {
    let measures = "demographic_parity, error_rate, precision, {profit: {loss: 1.5}}";
    let project = scored(EXAMPLE, &stages(1.5, measures));
    let (people, audit) = (
        Rows::of(&project, "audit.people").0,
        Rows::of(&project, "audit"),
    );
    let expected = Rows::parse(EXAMPLE).0;
    for rule in RULES {
        let found = people.iter().filter(|row| row["rule"] == rule);
        for (found, expected) in itertools::zip_eq(found, &expected) {
            assert!((number(found, "accept_chance") - number(expected, rule)).abs() < 1e-9);
        }
        let mean = |value: fn(f64, f64) -> f64| {
            let values = expected
                .iter()
                .map(|row| value(number(row, rule), number(row, "label")));
            values.sum::<f64>() / expected.len() as f64
        };
        for (metric, value) in [
            ("demographic_parity", mean(|a, _| a)),
            ("error_rate", mean(|a, y| (a - y).abs())),
            ("precision", mean(|a, y| a * y) / mean(|a, _| a)),
            ("profit", mean(|a, y| a * (y - 1.5 * (1.0 - y)))),
        ] {
            audit.assert_near(
                &format!("rule={rule} metric={metric} statistic=overall"),
                value,
                1e-9,
            );
        }
    }
}

#[test]
fn the_errors_are_those_of_fairlearns_threshold_optimizer() {
    let measures = "error_rate, demographic_parity, equal_opportunity, equalized_odds";
    let project = scored(
        include_str!("../../fixtures/thresholds/rows.csv"),
        &stages(1.0, measures),
    );
    let audit = Rows::of(&project, "audit");
    for row in Rows::parse(include_str!("../../fixtures/thresholds/fairlearn.csv")).0 {
        let rule = &row["rule"];
        // Fairlearn searches a grid of a million rates.
        audit.assert_near(
            &format!("rule={rule} metric=error_rate statistic=overall"),
            number(&row, "error_rate"),
            1e-6,
        );
        audit.assert_near(
            &format!("rule={rule} metric={rule} statistic=gap"),
            0.0,
            1e-12,
        );
    }
}

#[test]
fn a_risk_score_gets_the_same_decisions() {
    let chances = |project| Rows::of(&project, "audit.people").column("accept_chance");
    let stages = stages(1.5, "error_rate");
    let negated = EXAMPLE
        .replace("\na,", "\na,-")
        .replace("\nb,", "\nb,-")
        .replace("\nc,", "\nc,-");
    let risks = scored(&negated, &stages);
    risks.edit("pipeline.yaml", "at_least: 0.5", "below: -0.5");
    assert_eq!(chances(risks), chances(scored(EXAMPLE, &stages)));
}

#[test]
fn a_group_with_one_outcome_is_refused_by_name() {
    let project = scored(
        &format!("{EXAMPLE}z,0.5,0,0,0,0,0,0\n"),
        &stages(1.0, "error_rate"),
    );
    project.effortlab(&["run"]).exits(1).says("`z`");
}

#[test]
fn segregation_divides_each_person_between_the_accepted_and_the_rejected() {
    let more = "
  still: {kind: simulate, dynamics: outcome, model: lender, data: people, success: 0, failure: 0}
  divide: {kind: segregate, data: still, area: simulated_accepted, indices: [dissimilarity]}";
    let project = scored(EXAMPLE, &(stages(1.5, "error_rate") + more));
    project.edit("pipeline.yaml", "{group: }", "{group: {protected: a}}");
    let (found, people) = (Rows::of(&project, "divide"), Rows::parse(EXAMPLE).0);
    for rule in RULES {
        let rate = |is_a: bool| {
            let own = people.iter().filter(|row| (row["group"] == "a") == is_a);
            own.clone().map(|row| number(row, rule)).sum::<f64>() / own.count() as f64
        };
        found.assert_near(
            &format!("rule={rule} round=0"),
            (rate(true) - rate(false)).abs(),
            1e-9,
        );
    }
}
