use serde_json::{Value as Json, json};

use super::reference::{assert_close, entry};
use super::{train::Fitted, *};
use effortlab_methods::recourse::Norm;
use effortlab_table::population::{Attribute, ChangeCost, Classes, Direction, Effort, Feature};
use effortlab_table::population::{FeatureKind, Label, Roles};
use effortlab_table::{Column, Table};

fn feature(name: &str, kind: FeatureKind) -> Feature {
    Feature {
        name: name.into(),
        kind,
        effort: Effort::Both,
        improvable: None,
        step: None,
        min: None,
        max: None,
        unit: 1.0,
    }
}

fn levels(names: &str) -> Vec<Value> {
    names.split(' ').map(Value::from).collect()
}

fn categorical(names: &str, every_level: bool) -> FeatureKind {
    FeatureKind::Categorical {
        levels: levels(names),
        every_level,
        cost: ChangeCost::Constant(1.0),
    }
}

/// The reference rows: numbers `a`, `b` and `c`, and the category `town`, after `adjust` has changed their roles.
fn people_with(classifies: bool, adjust: impl FnOnce(&mut Roles)) -> Population {
    let (numbers, towns): (Vec<[f64; 3]>, Vec<usize>) = (entry("numbers"), entry("levels"));
    let number = |at: usize| Column::floats(numbers.iter().map(|row| row[at]));
    let table = Table::new([
        ("a", number(0)),
        ("b", number(1)),
        ("c", number(2)),
        (
            "town",
            Column::texts(towns.iter().map(|town| Some(["w", "x", "y", "z"][*town]))),
        ),
        (
            "side",
            Column::texts(
                numbers
                    .iter()
                    .map(|row| Some(if row[1] < 0.0 { "left" } else { "right" })),
            ),
        ),
        (
            "y",
            Column::floats(entry::<Vec<f64>>(if classifies {
                "favourable"
            } else {
                "labels"
            })),
        ),
    ]);
    let classes = classifies.then_some(Classes {
        favourable: 1.0.into(),
        other: Some(0.0.into()),
    });
    let groups = vec!["left".into(), "right".into()];
    let mut roles = Roles {
        label: Some(Label {
            column: "y".into(),
            classes,
        }),
        attributes: vec![Attribute {
            name: "side".into(),
            column: "side".into(),
            groups,
            protected: None,
            reference: None,
            unjudged: Vec::new(),
        }],
        features: ["a", "b", "c"]
            .map(|name| feature(name, FeatureKind::Numeric))
            .into(),
        ..Roles::default()
    };
    roles
        .features
        .push(feature("town", categorical("w x y z", false)));
    adjust(&mut roles);
    Population::new(roles, table.unwrap()).unwrap()
}

fn people(classifies: bool) -> Population {
    people_with(classifies, |_| ())
}

/// `town` is ordered, and both it and `b` move in whole steps.
fn improvable_people() -> Population {
    people_with(true, |roles| {
        let town = feature(
            "town",
            FeatureKind::Ordinal {
                levels: levels("w x y z"),
            },
        );
        roles.features[3] = Feature {
            improvable: Some(Direction::Both),
            step: Some(1.0),
            min: Some(0.0),
            max: Some(3.0),
            ..town
        };
        let b = roles.features[1].clone();
        roles.features[1] = Feature {
            improvable: Some(Direction::Up),
            step: Some(1.5),
            max: Some(6.0),
            unit: 3.0,
            ..b
        };
    })
}

fn config(settings: Json) -> TrainingConfig {
    let mut all = json!({"use_groups": false, "scale": "none", "fairness": {}, "optimizer": {"epochs": 30, "rate": 0.05}, "holdout": 0, "seed": 1});
    all.as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

fn fit(settings: Json, people: &Population) -> Model {
    config(settings)
        .fit(
            people,
            &|_, _| true,
            &Attachments::default(),
            &Arc::default(),
        )
        .unwrap()
        .model
}

fn weights(model: &Model) -> Vec<f64> {
    model
        .weights()
        .into_iter()
        .map(|(_, weight)| weight)
        .collect()
}

fn classifiers() -> [Json; 4] {
    [
        json!({"type": "logistic"}),
        json!({"type": "mlp", "hidden": [9, 8]}),
        json!({"type": "mlp", "hidden": [9, 8], "precision": "single"}),
        json!({"type": "tree"}),
    ]
}

#[test]
fn weights_are_named_and_agree_with_scikit_learn() {
    let model = fit(
        json!({"model": {"type": "ridge", "alpha": 7}}),
        &people(false),
    );
    assert_close(&weights(&model), &entry::<Vec<f64>>("ridge"), 1e-12);
    let names: Vec<String> = model.weights().into_iter().map(|(name, _)| name).collect();
    assert_eq!(
        names,
        ["a", "b", "c", "town=x", "town=y", "town=z", "(intercept)"]
    );

    let every_level = people_with(false, |roles| {
        roles.features[3].kind = categorical("w x y z", true)
    });
    let model = fit(
        json!({"model": {"type": "ridge"}, "use_groups": true}),
        &every_level,
    );
    let names: Vec<String> = model.weights().into_iter().map(|(name, _)| name).collect();
    assert_eq!(
        names[3..8],
        ["town=w", "town=x", "town=y", "town=z", "side=right"]
    );
}

#[test]
fn scaling_comes_from_the_fitted_rows_alone() {
    let people = people(false);
    let settings =
        |scale: Json| json!({"model": {"type": "linear"}, "scale": scale, "holdout": 0.5});
    let fitted = people.take(&config(settings(json!("none"))).rows(&people).fitted);
    let raw = weights(&fit(settings(json!("none")), &people));
    let scaled = weights(&fit(
        settings(json!({"standard": ["a"], "min-max": ["b"]})),
        &people,
    ));
    let (a, b) = (
        ndarray::arr1(fitted.feature(0)),
        fitted.feature(1).iter().copied(),
    );
    let range = b.clone().fold(f64::MIN, f64::max) - b.fold(f64::MAX, f64::min);
    assert_close(
        &scaled[..3],
        &[raw[0] * a.std(0.0), raw[1] * range, raw[2]],
        1e-11,
    );
}

#[test]
fn a_constant_column_scales_to_zero_for_everybody() {
    let people = people(false);
    let mut features = people.features().to_vec();
    features[0].fill(0.1);
    let constant = people
        .with_values(features, people.labels().to_vec())
        .unwrap();
    for scale in ["standard", "min-max"] {
        let model = fit(
            json!({"model": {"type": "mlp", "hidden": [3]}, "scale": scale}),
            &constant,
        );
        assert_eq!(
            model.predict(&people).unwrap(),
            model.predict(&constant).unwrap()
        );
    }
}

#[test]
fn rows_without_a_label_are_left_out() {
    let people = people(false);
    let mut labels = people.labels().to_vec();
    labels[60..].fill(f64::NAN);
    let partly = people
        .with_values(people.features().to_vec(), labels)
        .unwrap();
    let settings = json!({"model": {"type": "ridge"}, "scale": "standard"});
    let labelled = people.take(&Vec::from_iter(0..60));
    assert_eq!(
        fit(settings.clone(), &partly).to_table(),
        fit(settings.clone(), &labelled).to_table()
    );
    let nobody = config(settings).fit(
        &partly.take(&[70, 80]),
        &|_, _| true,
        &Attachments::default(),
        &Arc::default(),
    );
    assert!(matches!(nobody, Err(ModelError::NothingToFit)));
}

#[test]
fn levels_are_matched_by_name_and_an_unseen_category_is_all_zeros() {
    let all = people(false);
    let rows = Vec::from_iter((0..all.len()).filter(|row| all.feature(3)[*row] != 2.0));
    let model = fit(
        json!({"model": {"type": "mlp", "hidden": [3]}}),
        &all.take(&rows),
    );
    let recoded = people_with(false, |roles| {
        roles.features[3].kind = categorical("z q y x w", false);
        roles.features.reverse();
    });
    let mut as_first = all.features().to_vec();
    as_first[3]
        .iter_mut()
        .filter(|town| **town == 2.0)
        .for_each(|town| *town = 0.0);
    let as_first = all.with_values(as_first, all.labels().to_vec()).unwrap();
    assert_eq!(
        model.predict(&recoded).unwrap(),
        model.predict(&as_first).unwrap()
    );
    let findings = |people: &Population| model.predictor.findings(people);
    assert!(findings(&as_first).is_empty());
    let expected = format!("such as `y`, in {} of 90 rows", 90 - rows.len());
    assert!(
        matches!(&findings(&recoded)[..], [crate::encoding::Finding::Note(text)] if text.contains(&expected))
    );
}

#[test]
fn data_that_the_model_cannot_read_is_an_error() {
    let ordered = |names: &'static str| {
        people_with(false, |roles| {
            roles.features[3].kind = FeatureKind::Ordinal {
                levels: levels(names),
            }
        })
    };
    let all = ordered("w x y z");
    let some = all.take(&Vec::from_iter(
        (0..all.len()).filter(|row| all.feature(3)[*row] < 3.0),
    ));
    let known = Population::new(
        Roles {
            features: vec![feature(
                "town",
                FeatureKind::Ordinal {
                    levels: levels("w x y"),
                },
            )],
            ..all.roles().clone()
        },
        some.into_table(),
    );
    let model = fit(json!({"model": {"type": "linear"}}), &known.unwrap());
    assert!(
        matches!(model.predict(&all), Err(ModelError::UnseenLevel { level, .. }) if level == "z")
    );
    let without = people_with(false, |roles| roles.features.truncate(3));
    assert!(
        matches!(model.predict(&without), Err(ModelError::Mismatch { name, .. }) if name == "town")
    );
}

#[test]
fn single_precision_halves_the_parameters_and_is_refused_without_a_hidden_layer() {
    let people = people(true);
    let [unset, double, single] = [
        json!({"type": "mlp", "hidden": [3]}),
        json!({"type": "mlp", "hidden": [3], "precision": "double"}),
        json!({"type": "mlp", "hidden": [3], "precision": "single"}),
    ]
    .map(|model| fit(json!({"model": model}), &people).to_table());
    assert_eq!(unset, double);
    let bytes = |table: &Table| table.column("parameters").unwrap().blob(0).unwrap().len();
    assert_eq!(2 * bytes(&single), bytes(&double));

    let linear = config(json!({"model": {"type": "mlp", "hidden": [], "precision": "single"}}));
    assert!(linear.faults()[0].to_string().contains("hidden layer"));
    let logistic = json!({"type": "logistic", "precision": "single"});
    assert!(serde_json::from_value::<family::ModelSettings>(logistic).is_err());
}

#[test]
fn a_model_survives_its_table_and_refits_to_itself() {
    let people = improvable_people();
    for model in classifiers() {
        let model = fit(
            json!({"model": model, "scale": "standard", "holdout": 0.2, "use_groups": true}),
            &people,
        );
        let back = Model::from_table(&model.to_table(), &Arc::default()).unwrap();
        assert_eq!(
            back.predict(&people).unwrap(),
            model.predict(&people).unwrap()
        );
        assert_eq!(
            back.refit(&people, None).unwrap().to_table(),
            model.to_table()
        );
        assert!(back.predict(&people.take(&[])).unwrap().is_empty());
    }
    let table = fit(json!({"model": {"type": "logistic"}}), &people).to_table();
    let cut = Table::new([
        ("description", table.column("description").unwrap().clone()),
        ("parameters", Column::blobs([Some([0; 9])])),
    ]);
    for table in [&cut.unwrap(), people.table(), &table.take(&[0, 0])] {
        assert!(matches!(
            Model::from_table(table, &Arc::default()),
            Err(ModelError::NotAModel(_))
        ));
    }
}

#[test]
fn improved_scores_and_least_efforts_equal_brute_force_through_predict() {
    let people = improvable_people();
    for (model, norm) in classifiers()
        .into_iter()
        .flat_map(|model| [Norm::Linf, Norm::L2, Norm::L1].map(|norm| (model.clone(), norm)))
    {
        let model = fit(json!({"model": model, "scale": "standard"}), &people);
        let (mut best, mut least) = (vec![0.0f64; people.len()], vec![None::<f64>; people.len()]);
        for (up, towns) in (0..16)
            .flat_map(|up| (-3..=3).map(move |towns| (1.5 * f64::from(up), f64::from(towns))))
        {
            let is_allowed = |row: &usize| {
                (up == 0.0 || people.feature(1)[*row] + up <= 6.0)
                    && (0.0..=3.0).contains(&(people.feature(3)[*row] + towns))
            };
            let rows = Vec::from_iter((0..people.len()).filter(is_allowed));
            let (movers, effort) = (people.take(&rows), norm.of([up / 3.0, towns]));
            let mut features = movers.features().to_vec();
            features[1].iter_mut().for_each(|b| *b += up);
            features[3].iter_mut().for_each(|town| *town += towns);
            let scores = model
                .predict(
                    &movers
                        .with_values(features, movers.labels().to_vec())
                        .unwrap(),
                )
                .unwrap();
            for (row, score) in rows.into_iter().zip(scores) {
                best[row] = best[row].max(if effort <= 1.6 { score } else { 0.0 });
                least[row] = least[row]
                    .into_iter()
                    .chain((score >= 0.5).then_some(effort))
                    .reduce(f64::min);
            }
        }
        let (improved, recourse) = (
            model.improve(&people, 1.6, norm).unwrap(),
            model.recourse(&people, norm).unwrap(),
        );
        assert!(improved.0.is_exact() && recourse.is_exact());
        assert_close(&improved.1, &best, 1e-12);
        assert_eq!(recourse.efforts, least);
        assert!(least.iter().any(|effort| *effort > Some(0.0)));
    }
}

#[test]
fn gradient_ascent_reaches_the_top_wherever_the_score_only_rises_or_falls() {
    let people = people_with(true, |roles| {
        roles.features[0].improvable = Some(Direction::Both)
    });
    let model = fit(
        json!({"model": {"type": "mlp", "hidden": [9, 8]}, "scale": "min-max"}),
        &people,
    );
    let after = |change: i32| {
        let mut features = people.features().to_vec();
        features[0]
            .iter_mut()
            .for_each(|a| *a += f64::from(change) / 100.0);
        model
            .predict(
                &people
                    .with_values(features, people.labels().to_vec())
                    .unwrap(),
            )
            .unwrap()
    };
    let grid: Vec<Vec<f64>> = (-50..=50).map(after).collect();
    let (moves, improved) = model.improve(&people, 0.5, Norm::Linf).unwrap();
    assert!(!moves.is_exact());
    assert!(
        improved
            .iter()
            .zip(&grid[50])
            .all(|(after, before)| after >= before)
    );
    let mut monotonic = 0;
    for row in 0..people.len() {
        let line = Vec::from_iter(grid.iter().map(|scores| scores[row]));
        if line.is_sorted_by(|a, b| a < b) || line.is_sorted_by(|a, b| a > b) {
            assert_close(&[improved[row]], &[line[0].max(line[100])], 1e-12);
            monotonic += 1;
        }
    }
    assert!(
        monotonic >= 20,
        "only {monotonic} people have a monotonic score"
    );
}

#[test]
fn a_penalty_means_the_same_moves_however_the_features_are_scaled() {
    // At a tiny rate the model stays at its start, so the history holds that model's penalty.
    let people = improvable_people();
    let fairness = json!({"penalty": "loss", "lambda": 0.5, "budget": 1.2});
    let settings = json!({"model": {"type": "logistic"}, "scale": "standard", "fairness": fairness, "optimizer": {"rate": 1e-30, "epochs": 1}});
    let Fitted { model, history, .. } = config(settings)
        .fit(
            &people,
            &|_, _| true,
            &Attachments::default(),
            &Arc::default(),
        )
        .unwrap();
    let (scores, improved) = (
        model.predict(&people).unwrap(),
        model.improve(&people, 1.2, Norm::Linf).unwrap().1,
    );
    let mean_loss = |group: Option<u32>| {
        let rows = (0..people.len()).filter(|row| {
            scores[*row] < 0.5 && group.is_none_or(|group| people.groups(0)[*row] == group)
        });
        effortlab_numeric::sum::mean(&Vec::from_iter(rows.map(|row| -libm::log(improved[row]))))
            .unwrap()
    };
    let expected =
        (mean_loss(Some(0)) - mean_loss(None)).abs() + (mean_loss(Some(1)) - mean_loss(None)).abs();
    assert_close(&[history[0].penalty], &[expected], 1e-12);
}

#[test]
fn grid_search_agrees_with_scikit_learn() {
    let expected: Json = entry("search");
    let grid: Grid = serde_json::from_value(
        json!({"over": {"model.alpha": expected["alphas"]}, "folds": 4, "shuffle": false}),
    )
    .unwrap();
    let (trials, best) = grid
        .search(
            &config(json!({"model": {"type": "ridge"}})),
            &people(false),
            &|_, _| true,
            (&Attachments::default(), &Arc::default()),
        )
        .unwrap();
    let errors: Vec<f64> = serde_json::from_value(expected["errors"].clone()).unwrap();
    assert_close(
        &Vec::from_iter(trials.iter().map(|trial| trial.error.clone().unwrap())),
        &errors,
        1e-12,
    );
    assert!(errors.iter().all(|error| *error >= errors[best]));
}

#[test]
fn grid_search_refuses_a_setting_that_another_replaces() {
    let model = json!({"type": "command", "run": ["a"], "fit": ["b"], "settings": {"depth": 1}});
    let over = json!({"over": {"model.settings": [1], "model.settings.depth": [2]}});
    let fault = serde_json::from_value::<Grid>(over)
        .unwrap()
        .fault(&config(json!({"model": model})));
    assert!(
        fault
            .unwrap()
            .to_string()
            .contains("another of its settings replaces")
    );
}

#[test]
fn grid_search_passes_over_a_fit_that_diverges_unless_all_do() {
    let search = |rates: Json| {
        let grid: Grid =
            serde_json::from_value(json!({"over": {"optimizer.rate": rates}})).unwrap();
        grid.search(
            &config(json!({"model": {"type": "logistic"}})),
            &people(true),
            &|_, _| true,
            (&Attachments::default(), &Arc::default()),
        )
    };
    let (trials, best) = search(json!([1e9, 0.1])).unwrap();
    assert!(trials[0].error.is_err() && best == 1);
    assert!(search(json!([1e9])).is_err_and(|error| error.to_string().contains("diverged")));
}
