//! Each kind of test and each verdict, on small tables whose answers are worked out by hand.

use super::*;
use crate::verdict::Verdict::*;
use effortlab_table::{Absent, Column, Part, Table, select::samples::audit};

fn evaluate(gathered: Gathered, yaml: &str) -> Result<CellResult, SelectError> {
    let claim: ClaimSettings = settings(&format!(
        "{{name: claim, {}}}",
        yaml.replace("value: {", "value: {from: audit, ")
    ));
    assert_eq!(claim.check(), []);
    let gathered = Arc::new(gathered);
    claim.evaluate(
        &vec![("dataset".into(), "german".into())],
        &|_| Ok(gathered.clone()),
        0,
    )
}

fn assert_verdicts(gathered: fn() -> Gathered, common: &str, cases: &[(&str, Verdict)]) {
    for (yaml, expected) in cases {
        let cell = evaluate(gathered(), &format!("{common} {yaml}")).unwrap();
        assert_eq!(cell.verdict, *expected, "{yaml}: {cell:?}");
    }
}

/// Three models at three budgets: `a` rises, `b` rises and then falls below `a`, `c` creeps down above both.
fn curves() -> Gathered {
    let table = Table::new([
        (
            "model",
            Column::texts(["a", "a", "a", "b", "b", "b", "c", "c", "c"].map(Some)),
        ),
        ("at", Column::ints([1, 2, 3, 1, 2, 3, 1, 2, 3])),
        (
            "value",
            Column::floats([1.0, 2.0, 3.0, 2.0, 4.0, 2.5, 9.0, 8.9, 8.8]),
        ),
    ]);
    Gathered {
        parts: vec![Part {
            labels: Vec::new(),
            table: table.unwrap(),
        }],
        absent: Vec::new(),
    }
}

#[test]
fn comparisons_with_numbers_and_selections() {
    // The error rate is 0.375 for `erm` and 0.5 for `fair`.
    let fair = "{where: {metric: error_rate, method: fair}}";
    assert_verdicts(
        audit,
        "value: {where: {metric: error_rate, method: erm}},",
        &[
            ("near: 0.4, within: 0.025", Holds),
            ("near: 0.4, within: 0.02", Fails),
            ("above: 0.375", Fails),
            ("at_least: 0.375", Holds),
            ("above: 0.3, below: 0.35", Fails),
            (&format!("below: {fair}"), Holds),
            (&format!("below: {fair}, times: 0.75"), Fails),
            (&format!("at_most: {fair}, times: 0.5, plus: 0.125"), Holds),
            (
                "at_most: {where: {metric: error_rate}, every: method}",
                Holds,
            ),
            ("below: {where: {metric: error_rate}, every: method}", Fails),
            ("below: {where: {metric: error_rate}}, some: method", Holds),
            (
                "below: {where: {metric: error_rate}}, above: 0.4, some: method",
                Fails,
            ),
        ],
    );
}

#[test]
fn every_and_some_quantify_and_like_is_paired_with_like() {
    // At seed 1 the ratios are 0.5 (race) and 1 (sex) for `erm`, and 0.875 and 1 for `fair`.
    assert_verdicts(
        audit,
        "",
        &[
            (
                "value: {where: {metric: parity, seed: 1, method: fair}, every: attribute}, at_least: 0.8",
                Holds,
            ),
            (
                "value: {where: {metric: parity, seed: 1, method: erm}, every: attribute}, at_least: 0.7",
                Fails,
            ),
            (
                "value: {where: {metric: parity, seed: 1}, every: method}, some: attribute, at_least: 1",
                Holds,
            ),
            (
                "value: {where: {metric: parity, seed: 1}, every: method}, some: attribute, below: 0.8",
                Fails,
            ),
            (
                "value: {where: {metric: parity, seed: 1}, every: attribute}, some: method, at_least: 0.8",
                Holds,
            ),
            (
                "value: {where: {metric: parity, seed: 1, method: fair}, every: attribute}, at_least: {where: {metric: parity, seed: 1, method: erm}}",
                Holds,
            ),
        ],
    );
}

#[test]
fn a_known_difference_passes_until_it_starts_to_hold() {
    assert_verdicts(
        audit,
        "value: {where: {metric: error_rate, method: erm}},",
        &[
            ("above: 0.9, differs: other seeds", NotReproduced),
            ("below: 0.9, differs: other seeds", Fails),
            (
                "above: 0.9, differs: [{cells: {dataset: german}, reason: other seeds}]",
                NotReproduced,
            ),
            (
                "above: 0.9, differs: [{cells: {dataset: census}, reason: other seeds}]",
                Fails,
            ),
        ],
    );
}

#[test]
fn an_undefined_value_fails_unless_that_is_what_is_known() {
    let value = "value: {where: {attribute: race, method: fair}}, above: 0";
    assert_verdicts(
        audit,
        value,
        &[
            ("", Undefined),
            (", differs: other seeds", Undefined),
            (
                ", differs: {reason: nobody is rejected, undefined: true}",
                NotReproduced,
            ),
        ],
    );
    assert_eq!(
        evaluate(audit(), value).unwrap().reason,
        "nobody was rejected"
    );
}

#[test]
fn a_claim_is_not_tested_without_its_condition_or_its_data() {
    let value = "value: {where: {metric: error_rate}, every: method}, above: 0.9,";
    let rows = "value: {column: n, where: {metric: error_rate, method: erm}}";
    assert_verdicts(
        audit,
        value,
        &[
            ("when: {value: false, reason: a sample}", NotTested),
            ("when: {value: true, reason: a sample}", Fails),
            (
                "when: {value: sample, is: census, reason: a sample}",
                NotTested,
            ),
            (
                "when: {value: false, cells: {dataset: census}, reason: a sample}",
                Fails,
            ),
            (
                &format!("when: {{{rows}, at_least: 101, reason: a sample}}"),
                NotTested,
            ),
            (
                &format!("when: {{{rows}, at_least: 100, reason: a sample}}"),
                Fails,
            ),
        ],
    );
    let mut gathered = audit();
    gathered.absent.push(Absent {
        labels: vec![("method".into(), "census".into())],
        reason: "no file".into(),
    });
    let cell = evaluate(
        gathered,
        "value: {where: {metric: error_rate}, every: method}, above: 0",
    )
    .unwrap();
    assert_eq!((cell.verdict, cell.reason.as_str()), (NotTested, "no file"));
}

#[test]
fn orders() {
    assert_verdicts(
        curves,
        "",
        &[
            ("value: {}, order: {of: model, changes_with: at}", Holds),
            (
                "value: {}, order: {of: model, changes_with: at}, within: 0.5",
                Fails,
            ),
            ("value: {}, order: {of: model, same_across: at}", Fails),
            (
                "value: {where: {at: [1, 2]}}, order: {of: model, same_across: at}",
                Holds,
            ),
            (
                "value: {where: {at: 3}}, order: {of: model, is: [b, a, c]}",
                Holds,
            ),
            ("value: {every: at}, order: {of: model, is: [a, b]}", Fails),
        ],
    );
    let error = evaluate(
        curves(),
        "value: {where: {at: 1}}, order: {of: model, same_across: at}",
    )
    .unwrap_err();
    assert!(error.message.contains("`at` has only one value"));
}

#[test]
fn trends() {
    assert_verdicts(
        curves,
        "",
        &[
            (
                "value: {where: {model: a}}, trend: {along: at, is: rising}",
                Holds,
            ),
            (
                "value: {where: {model: b}}, trend: {along: at, is: rising}",
                Fails,
            ),
            (
                "value: {where: {model: b}}, trend: {along: at, is: both-ways}",
                Holds,
            ),
            (
                "value: {where: {model: c}}, trend: {along: at, is: falling}, within: 0.15",
                Holds,
            ),
            (
                "value: {where: {model: c}}, trend: {along: at, is: flat}, within: 0.2",
                Holds,
            ),
            (
                "value: {where: {model: [a, c]}}, trend: {along: at, is: both-ways}, some: model",
                Fails,
            ),
            (
                "value: {where: {model: [a, c]}}, trend: {along: at, is: both-ways, across: model}",
                Holds,
            ),
        ],
    );
    let cell = evaluate(
        curves(),
        "value: {where: {model: b}}, trend: {along: at, is: flat}",
    )
    .unwrap();
    assert_eq!(
        cell.findings[0].found,
        "a rise of 2 as the level goes from 1 to 2 and a fall of 1.5 as the level goes from 2 to 3"
    );
}

pub(super) fn settings<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
    serde_yaml::from_str(yaml).unwrap()
}
