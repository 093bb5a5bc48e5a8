//! Selections on small tables whose answers are worked out by hand.

use super::samples::{audit, people};
use super::*;
use crate::{Absent, Gathered};
use effortlab_note::Note;

/// Settings read from YAML.
fn settings<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
    serde_yaml::from_str(yaml).unwrap()
}

fn cells(gathered: &Gathered, yaml: &str) -> Result<Vec<Cell>, SelectError> {
    let selection: Selection = settings(yaml);
    selection.select(gathered)?.estimates(&selection.every)
}

fn one(yaml: &str) -> Estimate {
    let mut cells = cells(&audit(), yaml).unwrap();
    assert_eq!(cells.len(), 1);
    cells.remove(0).content
}

fn error(gathered: &Gathered, yaml: &str) -> String {
    cells(gathered, yaml).unwrap_err().to_string()
}

#[test]
fn seeds_become_a_mean_and_a_population_standard_deviation() {
    let estimate = one("where: {method: erm, metric: error_rate}");
    assert_eq!(
        (estimate.mean, estimate.std_dev),
        (Some(0.375), Some(0.125))
    );
    assert_eq!(estimate.interval, Some((0.25, 0.5)));
    assert_eq!(
        one("{where: {method: erm, metric: error_rate, seed: 1}, column: low}").mean,
        Some(0.125)
    );
}

#[test]
fn an_estimate_keeps_the_value_of_each_seed_and_fold_unless_suppressed() {
    let mut gathered = audit();
    for part in &mut gathered.parts {
        part.labels.push(("fold".into(), 7.into()));
    }
    let estimate = |more: &str| {
        let yaml = format!("{{where: {{method: fair, metric: parity}}, {more}}}");
        cells(&gathered, &yaml).unwrap().remove(0).content
    };
    let repeat = |seed, value| estimate::Repeat {
        seed,
        fold: 7.into(),
        value,
    };
    let strict = estimate("mean_over: attribute");
    let first = repeat(1.into(), Some(0.9375));
    assert_eq!(strict.per_repeat, [first.clone(), repeat(2.into(), None)]);
    let lenient = estimate("mean_over: attribute, skip_undefined: true");
    assert_eq!(lenient.per_repeat, [first, repeat(2.into(), Some(1.0))]);
    assert_eq!((strict.repeats(), lenient.repeats()), (1, 2));
    let extreme = estimate("max_over: [seed, attribute]");
    assert_eq!(extreme.per_repeat, [repeat(Value::Null, None)]);
}

#[test]
fn two_attributes_are_never_averaged_unasked() {
    let message = error(&audit(), "where: {method: erm, metric: parity}");
    assert!(
        message.starts_with("`attribute` (race, sex) still varies"),
        "{message}"
    );
    // One row per seed is not enough: the rows must measure the same thing.
    let crossed =
        "where: [{method: erm, seed: 1, attribute: race}, {method: erm, seed: 2, attribute: sex}]";
    assert!(error(&audit(), crossed).contains("still varies"));
    let asked = one("{where: {method: erm, metric: parity}, mean_over: attribute}");
    assert_eq!(
        (asked.mean, asked.std_dev, asked.interval),
        (Some(0.6875), Some(0.0625), None)
    );
}

#[test]
fn extremes_are_taken_seed_by_seed() {
    assert_eq!(
        one("{where: {method: erm, metric: parity}, max_over: attribute}").mean,
        Some(0.875)
    );
    assert_eq!(
        one("{where: {method: erm, metric: parity}, min_over: attribute}").mean,
        Some(0.5)
    );
    let partly =
        one("{where: {method: fair, metric: parity}, min_over: attribute, skip_undefined: true}");
    assert_eq!(
        (partly.mean, partly.undefined, partly.values),
        (Some(0.875), 1, 2)
    );
}

#[test]
fn one_undefined_value_makes_the_mean_undefined_unless_skipped() {
    let strict = one("where: {method: fair, attribute: race}");
    assert_eq!(
        (strict.mean, strict.interval, strict.undefined),
        (None, None, 1)
    );
    assert_eq!(strict.notes, [Note::from_text("nobody was rejected")]);
    let lenient = one("{where: {method: fair, attribute: race}, skip_undefined: true}");
    assert_eq!(
        (lenient.mean, lenient.repeats(), lenient.undefined),
        (Some(0.875), 1, 1)
    );
}

#[test]
fn a_name_that_matches_nothing_is_an_error() {
    for (yaml, expected) in [
        (
            "where: {metric: [error_rate, pairty]}",
            "no row has `metric: pairty`; did you mean `parity`?",
        ),
        (
            "where: {metric: {not: pairty}}",
            "no row has `metric: pairty`",
        ),
        (
            "where: {metrc: parity}",
            "there is no column `metrc`; did you mean `metric`?",
        ),
        (
            "where: {metric: error_rate, statistic: ratio}",
            "no row that meets the other conditions has",
        ),
        ("where: {seed: {above: 2}}", "the selection matches no row"),
        (
            "{where: {metric: error_rate, method: erm}, column: metric}",
            "`metric` holds text",
        ),
    ] {
        let message = error(&audit(), yaml);
        assert!(message.starts_with(expected), "{yaml}: {message}");
    }
}

#[test]
fn cells_come_in_the_order_that_where_lists() {
    let found = cells(
        &audit(),
        "{where: {method: [fair, erm], attribute: null}, every: method}",
    )
    .unwrap();
    let keys: Vec<String> = found.iter().map(|cell| cell.key[0].to_string()).collect();
    assert_eq!(keys, ["fair", "erm"]);
}

#[test]
fn the_rows_of_a_plain_table_are_averaged_only_on_request() {
    assert!(error(&people(), "{column: age, every: sex}").contains("would stand for 3 rows"));
    let found = cells(&people(), "{column: age, every: sex, mean_over: row}").unwrap();
    let means: Vec<_> = found
        .iter()
        .map(|cell| (cell.content.mean, cell.content.people))
        .collect();
    assert_eq!(means, [(Some(21.0), Some(3)), (Some(30.0), Some(1))]);
}

#[test]
fn a_skipped_task_counts_only_where_it_could_have_matched() {
    let mut gathered = audit();
    let labels = vec![("method".into(), "census".into())];
    gathered.absent.push(Absent {
        labels,
        reason: "no file".into(),
    });
    for (method, absent) in [("erm", 0), ("census", 1), ("[erm, census]", 1)] {
        let selection: Selection =
            settings(&format!("where: {{method: {method}, metric: error_rate}}"));
        assert_eq!(selection.select(&gathered).unwrap().absent.len(), absent);
    }
}
