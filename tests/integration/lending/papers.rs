//! The three lending papers against figures that were computed independently, in NumPy.

use std::fs;

use super::number;
use crate::metrics::{Row, Rows};
use crate::project::{Project, repository, shared};

fn paper(name: &str) -> Project {
    let read =
        |path: &str| fs::read_to_string(repository(&format!("pipelines/{path}.yaml"))).unwrap();
    Project::new(&read(name))
        .with("fico/cells.yaml", read("fico/cells"))
        .with_variable("EFFORTLAB_MIRROR", shared("data"))
}

fn reference(name: &str) -> Vec<Row> {
    Rows::parse(&fs::read_to_string(shared(&format!("reference/{name}.csv"))).unwrap()).0
}

#[test]
#[ignore = "needs ../shared"]
fn hardt_matches_its_reference() {
    let project = paper("hardt-2016");
    let [audit, shares] = ["audit", "shares"].map(|stage| Rows::of(&project, stage));
    for row in reference("hardt-2016") {
        let (rule, group) = (
            format!("rule={}", row["policy"]),
            format!("group={}", row["group"]),
        );
        for (metric, who, column) in [
            ("demographic_parity", &*group, "selection_rate"),
            ("equal_opportunity", &group, "tpr"),
            ("false_positive_rate", &group, "fpr"),
            ("profit", "statistic=overall", "profit"),
        ] {
            audit.assert_near(
                &format!("{rule} {who} metric={metric}"),
                number(&row, column),
                1e-9,
            );
        }
        shares.assert_near(&rule, 100.0 * number(&row, "profit_share"), 1e-9);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn liu_matches_its_reference() {
    let project = paper("liu-2018");
    let [thresholds, impact, curves, landmarks] =
        ["lender.metrics", "impact", "impact.curves", "landmarks"]
            .map(|output| Rows::of(&project, output));
    for row in reference("liu-2018") {
        let loss = if row["loss"] == "4" { "mild" } else { "severe" };
        let task = format!("black_share=sample loss={loss} rule={}", row["policy"]);
        let group = format!("group={}", row["group"]);
        thresholds.assert_near(&format!("{task} {group}"), number(&row, "threshold"), 1e-9);
        for (what, who, column) in [
            (
                "clip=expectation metric=selection_rate",
                &*group,
                "selection_rate",
            ),
            ("clip=expectation metric=change", &group, "mean_change"),
            (
                "clip=outcomes metric=change",
                &group,
                "mean_change_outcomes_clipped",
            ),
            ("clip=outcomes metric=profit", "statistic=overall", "profit"),
        ] {
            impact.assert_near(&format!("{task} {what} {who}"), number(&row, column), 1e-9);
        }
    }
    let task = [
        ("black_share", "sample"),
        ("loss", "mild"),
        ("rule", "max_profit"),
        ("clip", "expectation"),
    ];
    let ours = Vec::from_iter(
        curves
            .0
            .iter()
            .filter(|row| task.iter().all(|(axis, label)| row[*axis] == *label)),
    );
    for row in reference("liu-2018-curves") {
        let is_near =
            |ours: &Row, column| (number(ours, column) - number(&row, column)).abs() < 1e-9;
        let is_it = |ours: &&Row| {
            ours["group"] == row["group"]
                && is_near(ours, "selection_rate")
                && is_near(ours, "mean_change")
        };
        assert!(ours.iter().any(is_it), "{row:?}");
    }
    for metric in ["best_rate", "best_change", "harm_rate", "harm_threshold"] {
        landmarks.assert_near(
            &format!("metric={metric}"),
            number(&reference("liu-2018-landmarks")[0], metric),
            1e-9,
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_run_of_damour_matches_its_reference() {
    let project = paper("damour-2020");
    project.edit(
        "pipeline.yaml",
        "{from: 0, to: 99, step: 1}",
        &format!("{:?}", Vec::from_iter((0..100).chain([200]))),
    );
    let (runs, expected) = (Rows::of(&project, "runs").0, reference("damour-2020"));
    assert_eq!(expected.len(), 303);
    for row in expected {
        let world = if row["move"] == "1" {
            "moving"
        } else {
            "static"
        };
        let is_it = |ours: &&Row| {
            ours["seed"] == row["seed"] && ours["rule"] == row["policy"] && ours["world"] == world
        };
        let run = Rows(runs.iter().filter(is_it).cloned().collect());
        let metrics = [
            ("loans", "loans"),
            ("success_chance", "credit"),
            ("true_positive_rate", "tpr"),
            ("total_profit", "profit"),
        ];
        for ((metric, column), (group, place)) in
            itertools::iproduct!(metrics, [("advantaged", 1), ("disadvantaged", 2)])
        {
            run.assert_near(
                &format!("metric={metric} group={group}"),
                number(&row, &format!("{column}_{place}")),
                1e-9,
            );
        }
    }
}
