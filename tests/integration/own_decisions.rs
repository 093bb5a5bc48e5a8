//! `accept` on the models that are trained here, their actions, and exact recourse under a tree.

use serde_json::json;

use crate::boosted::{applicants, overall};
use crate::project::Project;

fn trained(model: &str) -> Project {
    let project = applicants("MODEL");
    project.edit(
        "pipeline.yaml",
        "{MODEL, accept: {below: 0.2}}",
        &format!("{{{model}}}\n    scale: standard"),
    );
    project.edit("pipeline.yaml", "missing: keep", "missing: median");
    project
}

#[test]
fn a_share_is_accepted_whatever_the_model() {
    let risk = applicants("type: lightgbm, file: model.txt");
    risk.edit("pipeline.yaml", "below: 0.2", "lowest_share: 0.7");
    for project in [risk, trained("type: logistic, accept: {share: 0.7}")] {
        let rate = overall(&project, "demographic_parity")["value"]
            .as_f64()
            .unwrap();
        assert!((0.7..0.71).contains(&rate), "{rate}");
    }
    let stump = trained("type: tree, max_depth: 1, accept: {share: 0.2}");
    let rate = overall(&stump, "demographic_parity")["value"]
        .as_f64()
        .unwrap();
    assert!((rate - 0.2).abs() < 1e-12, "{rate}");
    for (accept, cause) in [
        ("below: 0.5", "takes low scores"),
        ("at_least: 70", "from 0 to 1"),
        ("share: 70", "at most 1"),
    ] {
        let project = trained(&format!("type: logistic, accept: {{{accept}}}"));
        project.effortlab(&["run"]).exits(2).says(cause);
    }
}

#[test]
fn every_family_gives_actions_that_pass_its_own_threshold() {
    for (model, is_exact) in [
        ("logistic", true),
        ("tree, max_depth: 5", true),
        ("mlp, hidden: [4]", false),
    ] {
        let project = trained(&format!("type: {model}, accept: {{at_least: 0.8}}"));
        project.edit("pipeline.yaml", ", step: 50", "");
        project.edit("pipeline.yaml", ", step: 100", "");
        let (people, actions) = (project.show("audit.people"), project.show("audit.actions"));
        let changes = Vec::from_iter(actions.iter().filter(|row| row["feature"].is_string()));
        assert!(changes.len() > 20, "{model}");
        let most = project
            .show("people")
            .iter()
            .map(|row| row["savings"].as_f64().unwrap())
            .fold(0.0, f64::max);
        for change in changes {
            let person = &people[change["row"].as_u64().unwrap() as usize - 1];
            assert!(
                person["prediction"].as_f64() < Some(0.8) && change["score"].as_f64() >= Some(0.8)
            );
            assert_eq!(change["note"].is_null(), is_exact, "{model}: {change}");
            assert!(change["feature"] == "debt" || change["to"].as_f64().unwrap() <= most);
        }
    }
}

/// Only those between 0.5 and 0.52 are favourable, which no grid of eight points finds from afar.
fn narrow_window(budget: &str) -> Project {
    let rows = (0..200).map(|at| {
        format!(
            "{},{},{}\n",
            f64::from(at) / 100.0,
            at % 2,
            u8::from(at == 51)
        )
    });
    Project::new(&format!(
        "version: 1
stages:
  file: {{kind: load, path: d.csv}}
  people: {{kind: prepare, data: file, label: {{column: y, favourable: 1}}, groups: {{g: }}, features: {{x: {{improvable: true}}}}}}
  fit: {{kind: train, data: people, model: {{type: tree}}, scale: standard}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [{budget}]}}"
    ))
    .with("d.csv", "x,g,y\n".to_owned() + &String::from_iter(rows))
}

#[test]
fn a_tree_is_searched_exactly() {
    let project = narrow_window("equal_recourse, equal_improvability: {at: [0.3]}");
    let found = overall(&project, "equal_improvability");
    assert_eq!(
        (&found["value"], &found["note"]),
        (&json!(60.0 / 199.0), &json!(null))
    );
    let efforts = (0..200)
        .filter(|at| *at != 51)
        .map(|at| (f64::from(at) / 100.0 - 0.51).abs() - 0.005);
    let mean = overall(&project, "equal_recourse")["value"]
        .as_f64()
        .unwrap();
    assert!((mean - efforts.sum::<f64>() / 199.0).abs() < 1e-12);
}

/// Commit 7a23bca wrote this lock. Its search found every move within this budget, but noted that it might not.
#[test]
fn a_released_lock_passes_where_only_that_note_has_gone() {
    let project = narrow_window("equal_improvability: {at: [0.02]}");
    project.write(
        "pipeline.lock",
        include_str!("../fixtures/release/tree.lock"),
    );
    project.effortlab(&["check", "--locked"]).exits(0);
    assert!(overall(&project, "equal_improvability")["note"].is_null());
}
