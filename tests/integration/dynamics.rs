//! Effort, imitation and improvement, on populations small enough to work out by hand.

use crate::metrics::{Rows, project};

/// Two groups of four on a ladder: each rung passes a quarter of a group, and is worth 1.
const LADDER: &str = "id,g,rung,town,y\n\
    a0,a,0,x,0\na1,a,1,x,1\na2,a,2,x,2\na3,a,3,z,3\nb0,b,0,x,0\nb1,b,1,x,1\nb2,b,2,x,2\nb3,b,3,z,3\n";

const LADDER_STAGES: &str = "
  people:
    kind: prepare
    data: table
    label: y
    groups: {g: {protected: a}}
    features: {rung: , town: {categorical: true, costs: {x: {z: 0.5}}}}
    keep: [id]
  fit: {kind: train, data: people, model: {type: tree}}";

fn ladder(stages: &str, output: &str) -> Rows {
    Rows::of(
        &project(LADDER, &format!("{LADDER_STAGES}\n  {stages}")),
        output,
    )
}

fn evaluate(settings: &str) -> Rows {
    ladder(
        &format!("audit: {{kind: evaluate, model: fit, data: people, {settings}}}"),
        "audit.people",
    )
}

#[test]
fn each_person_has_a_role_model_with_the_changes_effort_and_reward() {
    let people = evaluate("measures: [effort_reward]");
    assert_eq!(people.column("role_model"), "4 4 4 - 4 4 4 -");
    assert_eq!(people.column("role_model_id"), "a3 a3 a3 - a3 a3 a3 -");
    assert_eq!(people.row("id=b1")["changes"], "rung, town");
    // (3/4 + 0.5) / 2 from the lowest rung.
    assert_eq!(
        people.column("effort"),
        "0.625 0.5 0.375 0 0.625 0.5 0.375 0"
    );
    assert_eq!(people.column("reward"), "3 2 1 0 3 2 1 0");
}

#[test]
fn every_effort_setting_reaches_the_search() {
    for (settings, efforts) in [
        ("{}", "0.125 0.125 0.375 - 0.125 0.125 0.375 -"),
        ("{combine: max}", "0.25 0.25 0.5 - 0.25 0.25 0.5 -"),
        ("{feature_count: 1}", "0.25 0.25 0.75 - 0.25 0.25 0.75 -"),
        (
            "{entry_cost: {b: 1}}",
            "0.125 0.125 0.375 - 1.125 1.125 1.375 -",
        ),
        (
            "{weights: {town: 0, rung: {a: 2}}}",
            "0.25 0.25 0.25 - 0.125 0.125 0.125 -",
        ),
        (
            "{weights: {rung: 4}, interventions: [{feature: rung, group: b, factor: 0.5}]}",
            "0.5 0.5 0.75 - 0.25 0.25 0.5 -",
        ),
        ("{risk_aversion: 0.5}", "0.125 - - - 0.125 - - -"),
        ("{benefit: residual}", "- - - - - - - -"),
    ] {
        let people = evaluate(&format!(
            "measures: [threshold_reward: {{at: [1]}}], effort: {settings}"
        ));
        assert_eq!(people.column("effort"), efforts, "{settings}");
    }
}

#[test]
fn a_misspelt_group_or_feature_in_the_effort_settings_is_an_error() {
    for (settings, hint) in [
        ("{weights: {rnug: 2}}", "`rung`"),
        ("{entry_cost: {aa: 1}}", "`a`"),
        ("{ranks: gg}", "`g`"),
    ] {
        let audit = format!(
            "audit: {{kind: evaluate, model: fit, data: people, measures: [effort_reward], effort: {settings}}}"
        );
        project(LADDER, &format!("{LADDER_STAGES}\n  {audit}"))
            .effortlab(&["run"])
            .exits(1)
            .says(hint);
    }
}

#[test]
fn ranks_are_taken_anew_in_each_round_and_evaluate_follows() {
    let stages = "\
  copying: {kind: simulate, dynamics: imitation, model: fit, data: people, rounds: 2, criterion: {budget: 0.125}, retrain: true}
  grades: {kind: evaluate, model: copying, data: copying, measures: [mean_label, mae]}";
    // Round 1 leaves two on rung 2 and one on rung 1, who still passes only a quarter.
    let rounds = ladder(stages, "copying.population");
    assert_eq!(
        rounds.column("rung"),
        "0 1 2 3 0 1 2 3 1 2 2 3 1 2 2 3 2 2 2 3 2 2 2 3"
    );
    assert_eq!(rounds.column("y"), rounds.column("rung"));
    assert_eq!(rounds.column("g"), ["a a a a b b b b"; 3].join(" "));
    let moved = ladder(stages, "copying");
    assert_eq!(
        [1, 2].map(|round| moved.value(&format!("round={round} group=b"))),
        [0.5, 0.25]
    );
    let grades = ladder(stages, "grades");
    let by_round = [0, 1, 2].map(|round| {
        grades.value(&format!(
            "metric=mean_label statistic=overall round={round}"
        ))
    });
    assert_eq!(by_round, [1.5, 2.0, 2.25]);
}

#[test]
fn an_intervention_lifts_only_its_group() {
    let stages = "\
  copying:
    {kind: simulate, dynamics: imitation, model: fit, data: people, criterion: {budget: 0.125},
     effort: {interventions: [{feature: town, group: a, factor: 0}]}}";
    assert!(
        ladder(stages, "copying.population")
            .column("rung")
            .ends_with("1 2 3 3 1 2 2 3")
    );
}

#[test]
fn with_nobody_copied_the_area_indices_are_undefined_and_the_others_are_not() {
    let stages = "\
  copying: {kind: simulate, dynamics: imitation, model: fit, data: people, who: underpredicted}
  apart: {kind: segregate, data: copying, indices: [atkinson, centralization], cutoff: 2.5}";
    let found = ladder(stages, "apart");
    assert_eq!(found.column("value"), "- 0.25 - 0.25");
    assert!(found.0[0]["note"].contains("nobody copied a role model"));
}

#[test]
fn each_rounds_mean_label_is_a_cutoff_that_counts_ties() {
    // Everybody climbs to the top rung, so the mean label goes from 1.5 to 3, which is what all are then predicted.
    let stages = "\
  copying: {kind: simulate, dynamics: imitation, model: fit, data: people}
  apart: {kind: segregate, data: copying, indices: [centralization], cutoff: round_mean_label}";
    assert_eq!(ladder(stages, "apart").column("value"), "0.5 1");
    // Within this budget the top rung is out of reach: the rungs become 2, 2, 2 and 3, with a mean of 2.25.
    let limited = stages.replace("data: people", "data: people, criterion: {budget: 0.25}");
    assert_eq!(ladder(&limited, "apart").column("value"), "0.5 0.25");
}

#[test]
fn a_move_range_bounds_moves_but_not_the_data() {
    let data = "g,x,y\na,0,0\na,1,0\na,2,0\na,3,1\nb,0,0\nb,1,0\nb,4,1\nb,5,1\n";
    let stages = "
  people:
    kind: prepare
    data: table
    matrix: {top: [2, 3]}
    label: {column: y, favourable: 1}
    groups: {g: }
    features: {x: {improvable: true, move_range: [1, $top]}}
  fit: {kind: train, data: people, model: {type: tree}}
  audit: {kind: evaluate, model: fit, data: people, measures: [{equal_improvability: {at: [10]}}]}";
    let found = Rows::of(&project(data, stages), "audit");
    assert_eq!(found.value("top=2 statistic=overall"), 0.0);
    assert_eq!(found.value("top=3 statistic=overall"), 1.0);
}

#[test]
fn an_outside_score_goes_with_the_copy_and_may_be_better_low() {
    let data = "g,hours,risk\na,1,0.9\na,2,0.1\nb,1,0.8\nb,2,0.2\n";
    let stages = "
  people: {kind: prepare, data: table, groups: {g: {protected: a}}, features: {hours: }, keep: [risk]}
  fit: {kind: train, data: people, model: {type: scores, column: risk, accept: {below: 0.5}}}
  copying: {kind: simulate, dynamics: imitation, model: fit, data: people}
  apart: {kind: segregate, data: copying, indices: [centralization]}";
    let project = project(data, stages);
    assert_eq!(
        Rows::of(&project, "copying.population").column("risk"),
        "0.9 0.1 0.8 0.2 0.1 0.1 0.2 0.2"
    );
    assert_eq!(Rows::of(&project, "apart").column("value"), "0.5 1");
}

#[test]
fn clustering_above_the_stated_size_is_labelled_an_estimate() {
    let stages = "
  people: {kind: prepare, data: table, label: repaid, groups: {sex: {protected: F}}, features: {score: , area: }}
  apart:
    {kind: segregate, data: people, matrix: {most: [239, 240]}, indices: [clustering],
     clustering: {exact_up_to: $most, sample: 60}}";
    let found = Rows::of(
        &project(include_str!("../fixtures/measures/applicants.csv"), stages),
        "apart",
    );
    let (estimate, exact) = (found.row("most=239"), found.row("most=240"));
    assert!(estimate["note"].starts_with("estimate from a sample of 120 people"));
    assert!(exact["note"].is_empty() && exact["low"].is_empty());
    let width = estimate["high"].parse::<f64>().unwrap() - estimate["low"].parse::<f64>().unwrap();
    found.assert_near("most=239", found.value("most=240"), width);
}

/// The tree accepts from skill 3 upward, and is sure of it.
fn striving(settings: &str) -> (Rows, Rows) {
    let data = "g,skill,y\na,0,0\na,1,0\na,2,0\nb,2,0\nb,3,1\nb,4,1\n";
    let stages = format!(
        "
  people:
    kind: prepare
    data: table
    label: {{column: y, favourable: 1}}
    groups: {{g: {{protected: a}}}}
    features: {{skill: {{step: 1, improvable: true}}}}
  fit: {{kind: train, data: people, model: {{type: tree}}}}
  striving: {{kind: simulate, dynamics: improvement, model: fit, data: people, budget: 1, {settings}}}
  audit: {{kind: evaluate, model: striving, data: striving, measures: [demographic_parity, equal_improvability: {{at: [1]}}]}}"
    );
    let project = project(data, &stages);
    (
        Rows::of(&project, "striving.population"),
        Rows::of(&project, "audit"),
    )
}

#[test]
fn without_a_truth_a_move_changes_no_label_and_retraining_takes_the_gain_back() {
    let (rounds, audit) = striving("retrain: false");
    assert_eq!(rounds.column("skill"), "0 1 2 2 3 4 0 1 3 3 3 4");
    assert_eq!(rounds.column("y"), "0 0 0 0 1 1 0 0 0 0 1 1");
    assert_eq!(
        audit.value("metric=equal_improvability round=0 statistic=overall"),
        0.5
    );
    assert_eq!(
        audit.value("metric=demographic_parity round=1 group=b"),
        1.0
    );
    let (rounds, audit) = striving("retrain: true");
    assert!(rounds.column("simulated_accepted").ends_with("0 0 0 0 0 1"));
    assert_eq!(
        audit.value("metric=demographic_parity round=1 group=a"),
        0.0
    );
}

#[test]
fn under_a_truth_labels_follow_the_move() {
    let (rounds, audit) = striving("truth: fit");
    assert_eq!(rounds.column("y"), "0 0 0 0 1 1 0 0 1 1 1 1");
    assert_eq!(
        audit.value("metric=demographic_parity round=1 group=b"),
        1.0
    );
}
