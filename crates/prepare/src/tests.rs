use serde_json::{Value as Json, json};

use super::*;
use effortlab_table::population::{ChangeCost, Direction, FeatureKind};
use effortlab_table::read::{ReadOptions, read};

const PEOPLE: &str = "\
id,sex,age,job,income,outcome
1,F,30,clerk,10,good
2,M,31,cook,,bad
3,F,17,clerk,30,bad
4,M,45,pilot,80,good
5,F,52,cook,20,
";

type Notes = BTreeMap<String, String>;

fn settings(mut written: Json) -> Preparation {
    written["data"] = json!("table");
    if written.get("groups").is_none() {
        written["groups"] = json!({"sex": null});
    }
    serde_json::from_value(written).unwrap()
}

fn prepare(csv: &str, written: Json) -> Result<(Population, Notes), String> {
    let stage = settings(written);
    if let Some(fault) = stage.check().first() {
        return Err(fault.to_string());
    }
    let (table, _) = read(csv.to_owned().into(), &ReadOptions::default()).unwrap();
    let context = Context::default();
    let people = stage
        .population(&table, &context)
        .map_err(|fault| fault.to_string())?;
    let diagnostics = context.diagnostics.into_inner().unwrap();
    let notes = [diagnostics.notes, diagnostics.quotes]
        .concat()
        .into_iter()
        .collect();
    Ok((Population::from_table(&people.into_table()).unwrap(), notes))
}

#[track_caller]
fn assert_refused(csv: &str, written: Json, cause: &str) {
    let message = prepare(csv, written).map(|_| ()).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn kept_and_dropped_rows_add_up_filter_by_filter() {
    let filter = json!([{"column": "age", "above": 17}, {"column": "job", "not_in": "pilot"}]);
    let (people, notes) = prepare(
        PEOPLE,
        json!({"filter": filter, "features": {"income": null}, "missing": "drop", "keep": ["id"]}),
    )
    .unwrap();
    assert_eq!(notes["age above 17"], "kept 4, dropped 1");
    assert_eq!(notes["job not in [pilot]"], "kept 3, dropped 1");
    assert_eq!(notes["a value for income"], "kept 2, dropped 1");
    assert_eq!(notes["rows"], "kept 2 of 5");
    assert_eq!(people.numbers("id").unwrap(), [1.0, 5.0]);
}

#[test]
fn a_missing_group_is_an_error_unless_a_policy_is_declared() {
    let csv = "id,sex\n1,F\n2,?\n3,M\n4,\n";
    assert_refused(
        csv,
        json!({}),
        "column `sex` is missing in 2 of 4 rows, first in row 2",
    );
    assert_refused(csv, json!({"missing": "mode"}), "column `sex` is missing");
    let (people, notes) = prepare(
        csv,
        json!({"groups": {"sex": {"missing": {"fill": "unknown"}}}}),
    )
    .unwrap();
    assert_eq!(people.roles().attributes[0].groups, ["F", "M", "unknown"]);
    assert_eq!(people.groups(0), [0, 2, 1, 2]);
    assert_eq!(notes["missing sex put in group unknown"], "2 rows");
}

#[test]
fn imputation_is_explicit_and_counted() {
    assert_refused(
        PEOPLE,
        json!({"features": {"income": null}}),
        "missing in 1 of 5 rows",
    );
    for (policy, filler) in [
        (json!("mean"), 35.0),
        (json!("median"), 25.0),
        (json!("mode"), 10.0),
        (json!({"fill": 0}), 0.0),
    ] {
        let (people, notes) =
            prepare(PEOPLE, json!({"features": {"income": {"missing": policy}}})).unwrap();
        assert_eq!(people.feature(0), [10.0, filler, 30.0, 80.0, 20.0]);
        assert_eq!(notes["income filled"], "1 cells");
        assert_eq!(notes["income filled with"], filler.to_string());
    }
    let (people, _) = prepare(
        PEOPLE,
        json!({"features": {"income": null}, "missing": "keep"}),
    )
    .unwrap();
    assert!(people.feature(0)[1].is_nan() && people.require_complete().is_err());
}

#[test]
fn every_spelling_of_a_label_gives_the_same_codes() {
    for (good, bad, favourable) in [
        ("1", "0", json!(1)),
        ("1", "-1", json!(1)),
        ("1", "2", json!(1)),
        ("0", "1", json!(0)),
        ("yes", "no", json!("yes")),
        ("TRUE", "FALSE", json!(true)),
    ] {
        let csv = format!("age,sex,y\n20,F,{bad}\n21,M,{good}\n22,M,{good}\n");
        let label = json!({"label": {"column": "y", "favourable": favourable}});
        assert_eq!(
            prepare(&csv, label.clone()).unwrap().0.labels(),
            [0.0, 1.0, 1.0]
        );
        assert_refused(&format!("{csv}23,F,7\n"), label, "two outcomes");
    }
    assert_refused(
        PEOPLE,
        json!({"label": {"column": "outcome", "favourable": "fine"}}),
        "no row has the favourable value `fine`",
    );
    assert_refused(
        PEOPLE,
        json!({"label": "outcome"}),
        "row 1: `good` is not a finite number",
    );
}

#[test]
fn thresholds_and_lists_make_two_outcomes_and_unlabelled_rows_stay() {
    let (people, _) = prepare(PEOPLE, json!({"label": {"column": "income", "above": 20}})).unwrap();
    assert_eq!(
        format!("{:?}", people.labels()),
        "[0.0, NaN, 1.0, 1.0, 0.0]"
    );
    let label = json!({"column": "job", "favourable": "pilot", "unfavourable": ["clerk", "cook"]});
    assert_eq!(
        prepare(PEOPLE, json!({"label": label})).unwrap().0.labels(),
        [0.0, 0.0, 0.0, 1.0, 0.0]
    );
}

#[test]
fn cuts_maps_and_intersections_divide_people() {
    let groups = json!([
        ["sex", {"protected": "F", "reference": "M"}],
        ["age", {"cut": [30], "names": ["young", "older"]}],
        ["work", {"column": "job", "map": {"air": "pilot"}, "other": "ground"}],
        ["both", {"of": ["sex", "age"]}],
    ]);
    let (people, _) =
        prepare(PEOPLE, json!({"groups": groups, "features": {"age": null}})).unwrap();
    let attributes = &people.roles().attributes;
    assert_eq!(
        (attributes[0].protected, attributes[0].reference),
        (Some(0), Some(1))
    );
    assert_eq!(people.groups(1), [0, 1, 0, 1, 1]);
    assert_eq!(people.groups(2), [1, 1, 1, 0, 1]);
    assert_eq!(
        attributes[3].groups,
        ["F & young", "F & older", "M & older"]
    );
    assert_eq!(people.groups(3), [0, 2, 0, 2, 1]);
    assert_eq!(
        people.table().names().collect::<Vec<_>>(),
        ["age", "sex", "age_group", "work", "both"]
    );
    assert_refused(
        PEOPLE,
        json!({"groups": {"job": {"map": {"air": "pilot"}}}}),
        "row 1: `clerk` is in no group",
    );
    assert_refused(
        PEOPLE,
        json!({"groups": {"sex": {"protected": "f"}}}),
        "its groups are `F`, `M`",
    );
}

#[test]
fn features_take_the_datas_order_and_their_declared_coding() {
    let features = json!({
        "age": {"effort": "only-up", "improvable": true},
        "job": {"categorical": true, "cost": 0.5, "costs": {"cook": {"pilot": null, "clerk": 0.1}}},
        "sex": {"levels": ["M", "F"]},
    });
    let (people, _) = prepare(PEOPLE, json!({"features": features})).unwrap();
    let [sex, age, job] = people.roles().features.as_slice() else {
        panic!("three features")
    };
    assert_eq!(
        (people.feature(0), sex.max),
        ([1.0, 0.0, 1.0, 0.0, 1.0].as_slice(), Some(1.0))
    );
    assert_eq!(age.improvable, Some(Direction::Up));
    let FeatureKind::Categorical {
        cost: ChangeCost::Matrix(costs),
        ..
    } = &job.kind
    else {
        panic!("a matrix")
    };
    assert_eq!(costs[1], [Some(0.1), Some(0.0), None]);
    assert_eq!(costs[2], [Some(0.5), Some(0.5), Some(0.0)]);
}

#[test]
fn contradictory_features_are_refused() {
    let feature = |name: &str, settings: Json| json!({"features": {name: settings}});
    assert_refused(
        PEOPLE,
        feature("age", json!({"effort": "fixed", "improvable": true})),
        "both fixed and improvable",
    );
    assert_refused(
        PEOPLE,
        feature("age", json!({"range": [18, null]})),
        "row 3: `17` lies outside",
    );
    assert_refused(
        PEOPLE,
        feature("job", json!({"levels": ["cook", "clerk"]})),
        "row 4: `pilot` is not among the levels",
    );
    assert_refused(PEOPLE, feature("agee", json!(null)), "did you mean `age`?");
    let ids: String = (0..10_001).map(|id| format!("{id},F\n")).collect();
    assert_refused(
        &format!("id,sex\n{ids}"),
        feature("id", json!({"categorical": true})),
        "10001 levels",
    );
}

#[test]
fn zero_padded_codes_serve_as_their_numbers() {
    let written = json!({
        "recode": {"school": {"9": 10}},
        "filter": [{"column": "weight", "at_least": 1}, {"column": "school", "in": [1, 10]}],
        "features": {"school": null},
    });
    let (people, notes) = prepare(
        "sex,school,weight\nF,01,00032\nM,09,00007\nM,10,00000\nF,02,00001\n",
        written,
    )
    .unwrap();
    assert_eq!(people.feature(0), [1.0, 10.0]);
    assert_eq!(notes["school recoded"], "1 cells");
}

#[test]
fn short_forms_have_the_key_of_the_long_ones() {
    let key = |written: Json| serde_json::to_value(settings(written)).unwrap();
    assert_eq!(
        key(
            json!({"label": "y", "groups": {"g": {"cut": 3}}, "features": {"a": null, "b": {"improvable": true}}})
        ),
        key(json!({
            "label": {"column": "y", "missing": "keep"},
            "groups": {"g": {"cut": [3.0]}},
            "features": {"a": {"unit": 1, "improvable": false}, "b": {"improvable": "both"}},
            "missing": "error",
        }))
    );
}
