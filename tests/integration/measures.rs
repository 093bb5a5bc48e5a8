//! `evaluate` and `segregate` against peer libraries, and on groups that break naive measures.

use crate::metrics::{Rows, project};

const APPLICANTS: &str = include_str!("../fixtures/measures/applicants.csv");

const SCORED: &str = "
  people:
    kind: prepare
    data: table
    label: {column: repaid, favourable: 1}
    groups:
      sex: {protected: F}
      origin: {protected: c, reference: a}
      both: {of: [sex, origin]}
    keep: [score, area]
  fit: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: 0.5}}}";

fn audit(settings: &str) -> Rows {
    let stages =
        format!("{SCORED}\n  audit: {{kind: evaluate, model: fit, data: people, {settings}}}");
    Rows::of(&project(APPLICANTS, &stages), "audit")
}

#[test]
fn the_standard_measures_agree_with_fairlearn() {
    let found = audit(
        "measures: [base_rate, demographic_parity, error_rate, equal_opportunity, false_positive_rate, \
         equalized_odds, mean_prediction, mae, mse]",
    );
    found.assert_holds(
        &Rows::parse(include_str!("../fixtures/measures/fairlearn.csv")).0,
        1e-12,
    );
    let rate = |group: &str| {
        found.value(&format!(
            "metric=demographic_parity statistic=group group={group}"
        ))
    };
    found.assert_near(
        "metric=demographic_parity statistic=ratio group=c",
        rate("c") / rate("a"),
        1e-12,
    );
}

#[test]
fn the_area_indices_agree_with_pysal() {
    let stages = format!(
        "{SCORED}
  apart: {{kind: segregate, data: people, area: area, beta: 0.3, indices: [atkinson, dissimilarity, isolation, gini, theil]}}"
    );
    let expected = Rows::parse(include_str!("../fixtures/measures/pysal.csv"));
    Rows::of(&project(APPLICANTS, &stages), "apart").assert_holds(&expected.0, 1e-12);
}

#[test]
fn every_statistic_carries_an_interval_that_the_seed_decides() {
    let with = |seed: u32| {
        audit(&format!(
            "measures: [mae, error_rate, equalized_odds], intervals: {{resamples: 200, seed: {seed}}}"
        ))
    };
    let found = with(1);
    for row in &found.0 {
        let [low, value, high] =
            ["low", "value", "high"].map(|column| row[column].parse::<f64>().unwrap());
        assert!(
            low <= value && value <= high && (low < high || row["group"] == "a"),
            "{row:?}"
        );
    }
    assert_eq!(found.column("high"), with(1).column("high"));
    assert_ne!(found.column("high"), with(2).column("high"));
}

#[test]
fn intersections_are_listed_with_their_sizes_and_the_worst_pair_is_named() {
    let found = audit("measures: [demographic_parity]");
    let cells = found
        .0
        .iter()
        .filter(|row| row["attribute"] == "both" && row["statistic"] == "group");
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by(|a, b| a["value"].cmp(&b["value"]));
    assert_eq!(cells.len(), 6);
    assert_eq!(
        cells
            .iter()
            .map(|row| row["n"].parse::<usize>().unwrap())
            .sum::<usize>(),
        240
    );
    let worst = format!(
        "highest: {}; lowest: {}",
        cells[5]["group"], cells[0]["group"]
    );
    assert_eq!(found.row("attribute=both statistic=gap")["note"], worst);
}

/// Group `solo` has one row, `good` one class, and `new` no labels.
const AWKWARD: &str = "g,y,score\nbig,1,0.9\nbig,0,0.8\nbig,1,0.2\nbig,0,0.1\ngood,1,0.9\ngood,1,0.1\nnew,,0.9\nnew,,0.8\nsolo,0,0.3\n";

fn awkward(settings: &str) -> Rows {
    let stages = format!(
        "
  people: {{kind: prepare, data: table, label: {{column: y, favourable: 1, missing: keep}}, groups: {{g: }}, keep: [score]}}
  fit: {{kind: train, data: people, model: {{type: scores, column: score, accept: {{above: 0.5}}}}}}
  audit: {{kind: evaluate, model: fit, data: people, {settings}}}"
    );
    Rows::of(&project(AWKWARD, &stages), "audit")
}

#[test]
fn groups_of_one_row_one_class_or_no_labels_are_never_perfectly_fair() {
    let found = awkward(
        "measures: [demographic_parity, equal_opportunity, false_positive_rate, equalized_odds]",
    );
    for (conditions, reason) in [
        (
            "metric=equal_opportunity group=solo",
            "nobody in it has the favourable label",
        ),
        (
            "metric=false_positive_rate group=good",
            "nobody in it has the unfavourable label",
        ),
        (
            "metric=equal_opportunity statistic=ratio",
            "new has no value",
        ),
        ("metric=equalized_odds statistic=gap", "new has no value"),
    ] {
        let row = found.row(conditions);
        assert!(
            row["value"].is_empty() && row["note"].contains(reason),
            "{row:?}"
        );
    }
    assert_eq!(found.value("metric=demographic_parity group=new"), 1.0);
    assert_eq!(
        found.row("metric=demographic_parity statistic=overall")["n"],
        "9"
    );
}

#[test]
fn a_suppressed_group_shows_neither_value_nor_size() {
    let found = awkward("measures: [demographic_parity], suppress: 2");
    assert_eq!(found.column("group"), "- big good new solo - - -");
    assert_eq!(found.column("value"), "- 0.5 0.5 1 - - - -");
    assert_eq!(found.column("n"), "- 4 2 2 - - - -");
    let found = awkward("measures: [demographic_parity], suppress: 2, min_group: 2");
    assert_eq!(found.column("value"), "- 0.5 0.5 1 - 0.5 - 0.5");
}

#[test]
fn a_measure_or_index_that_lacks_what_it_needs_says_what_to_add() {
    for (stage, message) in [
        ("evaluate, measures: [mae]", "`mae` needs a model"),
        ("evaluate, measures: [base_rate, base_rate]", "listed twice"),
        (
            "evaluate, model: fit, measures: [bounded_effort: {at: [-1]}]",
            "at least 0",
        ),
        (
            "evaluate, model: fit, measures: [mae], intervals: {level: 95}",
            "95% is written 0.95",
        ),
        (
            "evaluate, model: fit, measures: [effort_reward]",
            "list `features` in `prepare`",
        ),
        (
            "segregate, indices: [gini]",
            "name the column that holds them with `area`",
        ),
        (
            "segregate, indices: [gini], area: aera",
            "did you mean `area`?",
        ),
        ("segregate, indices: [centralization]", "add `model: STAGE`"),
    ] {
        let project = project(
            APPLICANTS,
            &format!("{SCORED}\n  last: {{data: people, kind: {stage}}}"),
        );
        assert_ne!(project.effortlab(&["run"]).says(message).code, Some(0));
    }
}

#[test]
fn a_risk_score_is_compared_with_the_unfavourable_outcome() {
    let loans = "sex,default,risk\nF,0,0\nF,1,1\nM,0,0.4\nM,1,0.7\nM,0,0.1\n";
    let stages = "
  people: {kind: prepare, data: table, label: {column: default, favourable: 0}, groups: {sex: {protected: M}}, keep: [risk]}
  fit: {kind: train, data: people, model: {type: scores, column: risk, accept: {below: 0.5}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [mse, mae, positive_residual, negative_residual]}
  apart: {kind: segregate, model: fit, data: people, indices: [centralization], cutoff: mean_label}";
    let project = project(loans, stages);
    let found = Rows::of(&project, "audit");
    for (row, expected) in [
        ("metric=mse group=F", 0.0),
        ("metric=mse group=M", (0.16 + 0.09 + 0.01) / 3.0),
        ("metric=mae group=M", 0.8 / 3.0),
        ("metric=positive_residual group=M", 0.25),
        ("metric=negative_residual group=M", 0.3),
    ] {
        found.assert_near(row, expected, 1e-12);
    }
    // Two in five default, and only one man's risk is under that.
    Rows::of(&project, "apart").assert_near("metric=centralization", 1.0 / 3.0, 1e-12);
}

#[test]
fn a_budget_within_which_nobody_can_move_is_refused() {
    let rows = "sex,level,ok\nF,0,0\nF,3,1\nM,1,0\nM,2,1\n";
    let run = |stage: &str| {
        let stages = format!(
            "
  people: {{kind: prepare, data: table, label: {{column: ok, favourable: 1}}, groups: {{sex: }}, features: {{level: {{step: 1, improvable: true}}}}}}
  fit: {{kind: train, data: people, model: {{type: logistic}}}}
  last: {{data: people, {stage}}}"
        );
        project(rows, &stages).effortlab(&["run"])
    };
    for stage in [
        "kind: evaluate, model: fit, measures: [{equal_improvability: {at: [0, BUDGET]}}]",
        "kind: evaluate, model: fit, measures: [{bounded_effort: {at: [BUDGET]}}], effort: {entry_cost: 0.5}",
        "kind: simulate, dynamics: improvement, model: fit, budget: BUDGET",
        "kind: train, model: {type: logistic}, fairness: {penalty: loss, lambda: 0.5, budget: BUDGET}",
    ] {
        run(&stage.replace("BUDGET", "0.4"))
            .exits(1)
            .says("[nobody-can-move]");
        run(&stage.replace("BUDGET", "1")).quietly();
    }
}
