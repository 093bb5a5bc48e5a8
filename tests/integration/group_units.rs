//! A feature whose `unit` differs by group, against brute force.

use serde_json::Value as Json;

use crate::project::Project;

const PIPELINE: &str = "version: 1
stages:
  file: {kind: load, path: people.csv}
  people:
    kind: prepare
    data: file
    label: {column: y, favourable: 1}
    groups: {sex: , town: }
    features:
      a: {improvable: up, step: 1, range: [0, 9], unit: {F: 1, M: 3}}
      b: {improvable: true, step: 1, range: [0, 6], unit: {town: {east: 2, west: 0.5}}}
  fit: {kind: train, data: people, model: {type: logistic}, optimizer: {epochs: 60, rate: 0.1}}
  audit: {kind: evaluate, model: fit, data: people, norm: l1, improved_score: true, measures: [{equal_improvability: {at: [1.5]}}, equal_recourse]}
  moved: {kind: simulate, dynamics: improvement, model: fit, data: people, norm: l1, budget: 1.5, retrain: false}
";

fn project() -> Project {
    let row = |n: usize| {
        let (a, b) = (n * 7 % 10, n * 3 % 7);
        let (sex, town) = (["F", "M", "M"][n % 3], ["east", "west"][n / 4 % 2]);
        format!("{sex},{town},{a},{b},{}\n", u8::from(a + b + n % 4 > 10))
    };
    let data = format!("sex,town,a,b,y\n{}", String::from_iter((0..90).map(row)));
    Project::new(PIPELINE).with("people.csv", data)
}

fn number(cell: &Json) -> f64 {
    cell.as_f64().unwrap()
}

#[test]
fn improvability_recourse_and_dynamics_use_each_persons_own_units() {
    let project = project();
    let weights = Vec::from_iter(
        project
            .show("fit.weights")
            .iter()
            .map(|row| number(&row["weight"])),
    );
    let score =
        |a: f64, b: f64| 1.0 / (1.0 + libm::exp(-(weights[0] * a + weights[1] * b + weights[2])));
    let (found, rounds) = (
        project.show("audit.people"),
        project.show("moved.population"),
    );
    let (mut efforts, mut movers) = ([Vec::new(), Vec::new()], 0);
    for (row, person) in project.show("people").iter().enumerate() {
        let (a, b, is_male) = (
            number(&person["a"]),
            number(&person["b"]),
            person["sex"] == "M",
        );
        let units = [
            if is_male { 3.0 } else { 1.0 },
            if person["town"] == "east" { 2.0 } else { 0.5 },
        ];
        let targets =
            (a as u8..=9).flat_map(|a| (0..=6).map(move |b| (f64::from(a), f64::from(b))));
        let moves =
            targets.map(|(x, z)| ((x - a) / units[0] + (z - b).abs() / units[1], score(x, z)));
        let affordable = moves.clone().filter(|(cost, _)| *cost <= 1.5 + 1e-9);
        let best = affordable.map(|(_, score)| score).fold(0.0, f64::max);
        assert!(
            (number(&found[row]["improved_score"]) - best).abs() < 1e-9,
            "{person}"
        );
        if score(a, b) < 0.5 {
            let after = &rounds[90 + row];
            assert!(
                (score(number(&after["a"]), number(&after["b"])) - best).abs() < 1e-9,
                "{person}"
            );
            let accepted = moves.filter(|(_, score)| *score >= 0.5);
            efforts[usize::from(is_male)]
                .push(accepted.map(|(cost, _)| cost).fold(f64::INFINITY, f64::min));
            movers += 1;
        }
    }
    assert!((20..70).contains(&movers), "{movers}");
    let metrics = project.show("audit");
    for (sex, efforts) in ["F", "M"].into_iter().zip(efforts) {
        let is_own = |row: &&Json| {
            row["metric"] == "equal_recourse" && row["statistic"] == "group" && row["group"] == sex
        };
        let mean = efforts.iter().sum::<f64>() / efforts.len() as f64;
        assert!(
            (number(&metrics.iter().find(is_own).unwrap()["value"]) - mean).abs() < 1e-5,
            "{sex}"
        );
    }
}

#[test]
fn a_penalty_sees_each_groups_unit() {
    let penalty = |unit: &str| {
        let project = project();
        project.edit("pipeline.yaml", "{F: 1, M: 3}", unit);
        project.edit("pipeline.yaml", "{town: {east: 2, west: 0.5}}", "1");
        let settings = "fairness: {penalty: loss, lambda: 0.5, budget: 1}, scale: standard, optimizer: {epochs: 1";
        project.edit("pipeline.yaml", "optimizer: {epochs: 60", settings);
        let history = project.show("fit.history");
        number(
            &history
                .iter()
                .find(|row| row["metric"] == "penalty")
                .unwrap()["value"],
        )
    };
    // Moves are whole steps, so units of 3 and 3.5 buy the same.
    assert!((penalty("{F: 3.5, M: 3}") - penalty("3")).abs() < 1e-9);
    for common in ["1", "3"] {
        assert!((penalty("{F: 1, M: 3}") - penalty(common)).abs() > 1e-4);
    }
}

#[test]
fn a_unit_that_leaves_a_group_in_doubt_is_refused() {
    for (unit, cause) in [
        ("{F: 1}", "group `M` of `sex` has no `unit`"),
        ("{women: 1, men: 3}", "`sex` has `F`, `M`"),
        ("{F: 1, east: 3}", "the groups of one attribute"),
        ("{F: 1, M: 0}", "must be above 0"),
        (
            "{sex: {F: 1, M: 3}, town: {east: 1, west: 1}}",
            "must be above 0: a number,",
        ),
    ] {
        let project = project();
        project.edit("pipeline.yaml", "{F: 1, M: 3}", unit);
        assert_ne!(
            project.effortlab(&["run"]).says(cause).code,
            Some(0),
            "{unit}"
        );
    }
}
