//! Where people can move by default, and moves between categories.

use itertools::iproduct;
use serde_json::Value as Json;

use crate::metrics::project;
use crate::project::Project;

const HOMES: [&str; 3] = ["free", "own", "rent"];

/// Everybody from 0 to 5 years in each home, whose label says that owning is worth 3.5 years and renting 1.5.
fn tenants(features: &str, model: &str, norm: &str) -> Project {
    let rows = iproduct!(0..6, 0..3, 0..4).map(|(years, home, noise)| {
        let is_good = f64::from(years) + [0.0, 3.5, 1.5][home] + f64::from(noise) > 6.2;
        let [free, own, rent] = [0, 1, 2].map(|level| u8::from(level == home));
        format!(
            "a,{years},{},{free},{own},{rent},{}\n",
            HOMES[home],
            u8::from(is_good)
        )
    });
    let stages = format!(
        "
  people: {{kind: prepare, data: table, label: {{column: y, favourable: 1}}, groups: {{g: }}, features: {{years: {{step: 1, unit: 2, improvable: up}}, {features}}}}}
  fit: {{kind: train, data: people, model: {{type: {model}}}}}
  audit: {{kind: evaluate, model: fit, data: people, norm: {norm}, actions: true, measures: [equal_recourse, {{equal_improvability: {{at: [1.2]}}}}]}}"
    );
    project(
        &format!(
            "g,years,home,home_free,home_own,home_rent,y\n{}",
            String::from_iter(rows)
        ),
        &stages,
    )
}

#[test]
fn a_category_and_its_dummies_move_as_brute_force_finds() {
    type Cost = fn(usize, usize) -> Option<f64>;
    let codings: [(&str, Cost); 5] = [
        (
            "home_own: {improvable: up, dummy_of: home}, home_rent: {dummy_of: home}",
            |_, to| (to == 1).then_some(1.0),
        ),
        (
            "home: {categorical: true, improvable: true, cost: 0.8}",
            |_, _| Some(0.8),
        ),
        (
            "home: {categorical: true, improvable: true, costs: {free: {own: null, rent: 0.1}}}",
            |from, to| {
                if from > 0 {
                    Some(1.0)
                } else {
                    (to == 2).then_some(0.1)
                }
            },
        ),
        (
            "home_free: , home_own: {improvable: up}, home_rent: ",
            |_, to| (to == 1).then_some(1.0),
        ),
        (
            "home_own: {improvable: true}, home_rent: {improvable: true}",
            |_, _| Some(1.0),
        ),
    ];
    for ((features, cost), model, norm) in iproduct!(codings, ["logistic", "tree"], ["l1", "linf"])
    {
        let project = tenants(features, model, norm);
        let people = project.show("audit.people");
        let is_accepted =
            |years: usize, home: usize| people[12 * years + 4 * home]["accepted"] == true;
        let actions = project.show("audit.actions");
        for (years, home) in
            iproduct!(0..6, 0..3).filter(|(years, home)| !is_accepted(*years, *home))
        {
            let effort = |(later, other): (usize, usize)| {
                let parts = [
                    (later - years) as f64 / 2.0,
                    if other == home {
                        0.0
                    } else {
                        cost(home, other)?
                    },
                ];
                is_accepted(later, other).then(|| {
                    if norm == "l1" {
                        parts[0] + parts[1]
                    } else {
                        parts[0].max(parts[1])
                    }
                })
            };
            let least = iproduct!(years..6, 0..3)
                .filter_map(effort)
                .reduce(f64::min)
                .unwrap();
            let person = &people[12 * years + 4 * home];
            let advised = actions
                .iter()
                .find(|row| row["row"] == person["row"])
                .unwrap();
            let is_near = |found: &Json| (found.as_f64().unwrap() - least).abs() < 1e-9;
            assert!(
                is_near(&person["equal_recourse"]) && is_near(&advised["effort"]),
                "{features} {model} {norm}: {least} {person} {advised}"
            );
            assert_eq!(
                person["equal_improvability_at_1.2"],
                f64::from(least <= 1.2)
            );
        }
    }
}

#[test]
fn nobody_moves_past_the_datas_range_unless_a_range_says_so() {
    // Group a is rejected even with no late payment.
    let rows = iproduct!(0..4, [0, 1], 0..6).map(|(late, rich, noise)| {
        format!(
            "{},{late},{rich},{}\n",
            ["a", "b"][rich],
            u8::from(6 * rich + noise > 4 + late)
        )
    });
    let stages = "
  people: {kind: prepare, data: table, label: {column: y, favourable: 1}, groups: {g: }, features: {late: {improvable: down}, rich: }}
  fit: {kind: train, data: people, model: {type: logistic}}
  audit: {kind: evaluate, model: fit, data: people, measures: [equal_recourse]}";
    let project = project(
        &format!("g,late,rich,y\n{}", String::from_iter(rows)),
        stages,
    );
    let stuck = || {
        project
            .show("audit")
            .into_iter()
            .find(|row| row["metric"] == "no_recourse" && row["group"] == "a")
            .unwrap()["value"]
            .clone()
    };
    assert_eq!(stuck(), 1.0);
    project.edit("pipeline.yaml", "down}", "down, move_range: [null, null]}");
    assert_eq!(stuck(), 0.0);
}

#[test]
fn nobody_changes_their_group_or_borrows_its_score_unless_that_is_written() {
    let data = "sex,skill,s,y\nF,1,0.1,0\nF,2,0.2,0\nM,1,0.6,1\nM,2,0.7,1\n";
    for (features, model, old, new, gains) in [
        (
            "sex: {categorical: true}, skill: ",
            "tree",
            "true}",
            "true, effort: both}",
            [0.0, 1.0],
        ),
        (
            "skill: ",
            "scores, column: s, accept: {at_least: 0.5}",
            "measures",
            "role_models: any, measures",
            [0.05, 0.55],
        ),
    ] {
        let stages = format!(
            "
  people: {{kind: prepare, data: table, label: {{column: y, favourable: 1}}, groups: {{sex: }}, keep: [s], features: {{{features}}}}}
  fit: {{kind: train, data: people, model: {{type: {model}}}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [{{bounded_effort: {{at: [1]}}}}], allow: {{nobody-can-move: That is the test.}}}}"
        );
        let project = project(data, &stages);
        let gain = || {
            project
                .show("audit")
                .into_iter()
                .find(|row| row["group"] == "F")
                .unwrap()["value"]
                .as_f64()
                .unwrap()
        };
        assert!((gain() - gains[0]).abs() < 1e-12, "{model}");
        project.edit("pipeline.yaml", old, new);
        assert!((gain() - gains[1]).abs() < 1e-12, "{model}");
    }
}

#[test]
fn flags_are_one_category_by_their_values_and_not_by_any_shared_start() {
    let data = "g,has_loan,has_lien,x,own,rent,y\na,1,0,1,1,0,1\na,0,1,2,0,1,0\na,0,0,3,0,1,0\n";
    let people = "\n  people: {kind: prepare, data: table, label: y, groups: {g: }, features: {has_loan: {improvable: up}, has_lien: , x: , own: {improvable: up}, rent: }}";
    let notes = project(data, people).notes("people").stdout;
    assert!(
        notes.contains("one category: `own`, `rent`") && !notes.contains("has_"),
        "{notes}"
    );
}

#[test]
fn those_rejected_by_lot_count_by_their_chance_of_that() {
    // Half of those at 1 are accepted, and all at 2.
    let rows = "a,0,0\na,0,0\na,1,0\na,1,1\na,2,1\na,2,1\n";
    let stages = "
  people: {kind: prepare, data: table, label: {column: y, favourable: 1}, groups: {g: }, features: {x: {step: 1, improvable: up}}}
  fit: {kind: train, data: people, model: {type: tree, accept: {share: 0.5}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [equal_recourse]}";
    let found = project(&format!("g,x,y\n{rows}"), stages).show("audit")[0]["value"]
        .as_f64()
        .unwrap();
    assert!((found - (2.0 * 2.0 + 1.0) / 3.0).abs() < 1e-12, "{found}");
}
