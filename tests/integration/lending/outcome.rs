//! `dynamics: outcome` on a feature, against arithmetic by hand.

use super::number;
use crate::metrics::{Rows, project};
use crate::project::Project;

/// In each group, 200 people at level 1, of whom half repay, and 200 at level 3, of whom nine in ten do.
fn borrowers(settings: &str) -> Project {
    let cells = [(1, 0, 100), (1, 1, 100), (3, 0, 20), (3, 1, 180)];
    let rows = itertools::iproduct!(["a", "b"], cells)
        .map(|(group, (level, repaid, count))| format!("{group},{level},{repaid}\n").repeat(count));
    let stages = format!(
        "
  people: {{kind: prepare, data: table, label: {{column: repaid, favourable: 1}}, groups: {{group: }}, features: {{level: {{range: [0, 4]}}}}}}
  tree: {{kind: train, data: people, model: {{type: tree, accept: {{at_least: 0.8}}}}}}
  loans: {{kind: simulate, dynamics: outcome, model: tree, data: people, column: level, success: 2, failure: -2, {settings}}}
  audit: {{kind: evaluate, model: loans, data: loans, measures: [demographic_parity]}}
  divide: {{kind: segregate, data: loans, area: simulated_accepted, indices: [dissimilarity]}}"
    );
    let project = project(
        &format!("group,level,repaid\n{}", String::from_iter(rows)),
        &stages,
    );
    project.edit("pipeline.yaml", "{group: }", "{group: {protected: a}}");
    project
}

#[test]
fn an_expected_round_limits_each_outcome_or_their_mean() {
    // Half are accepted. From 3, they go to 4 or 1; or on average to 4.6, which is limited to 4.
    for (clip, change) in [("outcomes", 0.9 - 0.2), ("expectation", 1.0)] {
        let project = borrowers(&format!("clip: {clip}, loss: 4"));
        let found = Rows::of(&project, "loans");
        found.assert_near("metric=change group=a", change / 2.0, 1e-12);
        found.assert_near("metric=profit statistic=overall", (0.9 - 0.4) / 2.0, 1e-12);
        Rows::of(&project, "divide").assert_near("round=1", 0.0, 1e-12);
    }
}

#[test]
fn sampled_rounds_move_only_the_accepted_and_average_to_the_expected_one() {
    let project = borrowers(
        "play: sampled, rounds: 2, matrix: {seed: {from: 1, to: 30, step: 1}}, seed: $seed",
    );
    let metrics = Rows::of(&project, "loans").0;
    let changes = metrics.iter().filter(|row| {
        row["metric"] == "change" && row["statistic"] == "overall" && row["round"] == "1"
    });
    let mean = changes.map(|row| number(row, "value")).sum::<f64>() / 30.0;
    // A borrower's change has a standard deviation of 0.9, and 12,000 of 24,000 people borrow.
    assert!(
        (mean - 0.35).abs() < 4.0 * 0.9 * 12_000_f64.sqrt() / 24_000.0,
        "{mean}"
    );
    let people = Rows::of(&project, "loans.population").0;
    let round = |round| {
        people
            .iter()
            .filter(move |row| row["seed"] == "1" && row["round"] == round)
    };
    for (before, after) in itertools::zip_eq(round("0"), round("1")) {
        let step = [before, after].map(|row| number(row, "level"));
        assert!(
            [[1.0, 1.0], [3.0, 4.0], [3.0, 1.0]].contains(&step),
            "{step:?}"
        );
    }
    let rate = |round| {
        Rows::of(&project, "audit").value(&format!("seed=1 round={round} statistic=overall"))
    };
    assert!(rate(0) == 0.5 && rate(2) < rate(1) && rate(1) < 0.5);
}

#[test]
fn slips_are_refused() {
    for (settings, code, message) in [
        ("rounds: 3", 2, "needs `play: sampled`"),
        ("range: [2, 4]", 1, "outside its range in row 1"),
        ("seed: 3", 2, "nothing in an `expected` round is random"),
    ] {
        borrowers(settings)
            .effortlab(&["check", "--strict"])
            .exits(code)
            .says(message);
    }
}

#[test]
fn a_truth_that_cannot_follow_is_noted() {
    let stages = "
  flat: {kind: train, data: people, model: {type: scores, column: p, accept: {at_least: 0.5}}}
  loans: {kind: simulate, dynamics: outcome, model: scores, truth: flat, data: people, play: sampled, success: 1, failure: -1}";
    let project = super::scored("group,score,label,p\na,0.9,1,0.8\nb,0.1,0,0.3\n", stages);
    project.edit("pipeline.yaml", "keep: [score]", "keep: [score, p]");
    project
        .notes("loans")
        .says("nobody's chance of success did");
}
