//! Going on from fewer rounds, `lag`, measures of one's own, and people without groups.

use crate::project::Project;

const PEOPLE: &str = "version: 1
params: {rounds: 3}
stages:
  rows: {kind: load, path: rows.csv}
  people:
    kind: prepare
    data: rows
    label: {column: repaid, favourable: 1}
    groups: {sex: }
    features: {income: {improvable: up, unit: 2.5}, debt: }
    keep: [accepted]
  fit: {kind: train, data: people, model: {type: logistic, l2: 1}}
";

fn project(stages: &str) -> Project {
    let row = |at: usize| {
        let (sex, income, debt) = (["F", "M"][at % 2], at * 7 % 40, at % 5);
        format!(
            "{sex},{income},{debt},{},{}\n",
            usize::from(income + at % 13 > 25),
            at % 2
        )
    };
    let rows = String::from_iter((0..80).map(row));
    Project::new(&format!("{PEOPLE}{stages}")).with(
        "rows.csv",
        format!("sex,income,debt,repaid,accepted\n{rows}"),
    )
}

#[test]
fn a_simulation_that_goes_on_from_fewer_rounds_has_the_same_bits() {
    for dynamics in ["improvement, budget: 1, truth: fit, seed: 3", "imitation"] {
        let stage = format!(
            "  years: {{kind: simulate, dynamics: {dynamics}, model: fit, data: people, rounds: $rounds, retrain: true, intervals: {{}}, suppress: 3}}"
        );
        let stepwise = project(&stage);
        stepwise.run(&["--set=rounds=1"]);
        let shorter =
            stepwise.run(&["--set=rounds=2"]).tasks().pop().unwrap().1["seconds"].as_f64();
        let whole = stepwise.run(&[]);
        assert!(whole.tasks().pop().unwrap().1["seconds"].as_f64() > shorter);
        let direct = project(&stage);
        assert_eq!(whole.digests(), direct.run(&[]).digests(), "{dynamics}");
        assert_eq!(stepwise.notes("years").stdout, direct.notes("years").stdout);
    }
}

#[test]
fn a_mean_of_a_built_in_measure_s_expression_is_that_measure() {
    let own =
        "{mean: {name: own, of: 'prediction >= :cut', among: favourable, parameters: {cut: 0.5}}}";
    let project = project(&format!(
        "  audit: {{kind: evaluate, model: fit, data: people, intervals: {{}}, measures: [equal_opportunity, {own}]}}"
    ));
    let mut rows = project.show("audit");
    rows.iter_mut().for_each(|row| drop(row["metric"].take()));
    let (theirs, ours) = rows.split_at(rows.len() / 2);
    assert_eq!(theirs, ours);

    for (old, new, message) in [
        (
            ">= :cut",
            ">= ${rounds}",
            "cannot paste a value into a query",
        ),
        (
            "among: favourable",
            "among: debt",
            "`among` must be a condition",
        ),
        (
            "among: favourable",
            "among: accepted",
            "`accepted` could be the data's own column",
        ),
        ("name: own", "name: auc", "`auc` cannot be the name"),
        ("prediction >=", "predicton >=", "did you mean `prediction`"),
        (
            "intervals: {}",
            "lag: 1",
            "a `lag` of 1 needs a model with more rounds",
        ),
    ] {
        project.edit("pipeline.yaml", old, new);
        project.effortlab(&["run"]).says(message);
        project.edit("pipeline.yaml", new, old);
    }
}

#[test]
fn people_without_groups_have_overall_values() {
    let stages = "  years: {kind: simulate, dynamics: improvement, budget: 1, model: fit, data: people, rounds: 2}
  audit: {kind: evaluate, model: years, data: years, intervals: {}, suppress: 3, actions: true,
          measures: [error_rate, auc, calibration, equal_recourse, equal_improvability: {at: [1]}]}";
    let (grouped, plain) = (project(stages), project(stages));
    plain.edit("pipeline.yaml", "    groups: {sex: }\n", "");
    let errors = |project: &Project| {
        let rows = project.show("audit").into_iter();
        let overall = rows.filter(|row| {
            row["statistic"] == "overall"
                && ["error_rate", "auc"]
                    .iter()
                    .any(|name| row["metric"] == *name)
        });
        Vec::from_iter(overall.map(|row| row["value"].as_f64().unwrap()))
    };
    assert_eq!(
        (errors(&plain).len(), errors(&plain)),
        (6, errors(&grouped))
    );
    for measure in ["impact_ratio", "equalized_odds"] {
        plain.edit("pipeline.yaml", "[error_rate,", &format!("[{measure},"));
        plain
            .effortlab(&["run"])
            .exits(1)
            .says("compares groups, and the population has none");
        plain.edit("pipeline.yaml", &format!("[{measure},"), "[error_rate,");
    }
}
