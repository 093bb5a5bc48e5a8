//! `dynamics: gaussian` through the binary.

use crate::project::Project;

const PIPELINE: &str = "
version: 1
stages:
  drift:
    kind: simulate
    dynamics: gaussian
    attributes:
      sex: {women: {mean: 0, sd: 0.5}, men: {mean: 1, sd: 0.5}}
      region: {1: {mean: 0, sd: 2}, 2: {mean: 0, sd: 1}}
    policy: ei
    rounds: 2
";

#[test]
fn the_curves_are_the_densities_of_the_reported_groups() {
    let project = Project::new(PIPELINE);
    let (metrics, curves) = (project.show("drift"), project.show("drift.densities"));
    let means: Vec<_> = metrics
        .iter()
        .filter(|row| row["metric"] == "mean")
        .collect();
    assert_eq!(means.len(), 3 * 2 * 2);
    for mean in means {
        let own = |row: &&serde_json::Value| {
            ["round", "attribute", "group"]
                .iter()
                .all(|key| row[key] == mean[key])
        };
        let points: Vec<[f64; 2]> = curves
            .iter()
            .filter(own)
            .map(|row| ["x", "density"].map(|key| row[key].as_f64().unwrap()))
            .collect();
        let width = points[1][0] - points[0][0];
        let mass: f64 = points.iter().map(|[_, density]| density * width).sum();
        let moment: f64 = points.iter().map(|[x, density]| x * density * width).sum();
        assert!((mass - 1.0).abs() < 1e-3);
        assert!((moment / mass - mean["value"].as_f64().unwrap()).abs() < 1e-9);
    }
    for round in [0, 1] {
        let errors = metrics
            .iter()
            .filter(|row| row["metric"] == "error_rate" && row["round"] == round);
        let total: f64 = errors.map(|row| row["value"].as_f64().unwrap()).sum();
        assert!(total > 0.0 && total < 0.1 + 1e-12, "{total}");
    }
}

#[test]
fn bad_settings_are_all_named_before_anything_runs() {
    let project = Project::new(PIPELINE);
    project.edit("pipeline.yaml", "sd: 2", "sd: 0");
    project.edit("pipeline.yaml", ", men: {mean: 1, sd: 0.5}", "");
    project.edit("pipeline.yaml", "rounds: 2", "qualified: 1");
    (project.effortlab(&["validate"]).exits(2))
        .says("`sd` must be from")
        .says("`sex` must have two groups, not 1")
        .says("`qualified` must be from");
}

#[test]
fn extreme_settings_give_finite_results_or_an_error_with_its_fix() {
    let project = Project::new(PIPELINE);
    project.edit("pipeline.yaml", "mean: 1, sd: 0.5", "mean: 1e6, sd: 1e-6");
    project.edit("pipeline.yaml", "rounds: 2", "rounds: 2\n    beta: 1e-6");
    assert!(
        project
            .show("drift")
            .iter()
            .all(|row| row["value"].as_f64().is_some_and(f64::is_finite))
    );
    project.edit("pipeline.yaml", "rounds: 2", "error_allowance: 0");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("raise `error_allowance`");
}
