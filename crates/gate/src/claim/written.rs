//! Slips in a claim's YAML that its typed settings no longer show, since an empty setting reads as an absent one.

use std::collections::HashSet;

use super::{ClaimSettings, settings::Difference};
use effortlab_doubt::{DoubtName, Reason};
use effortlab_pipeline::language::{Fault, Node, Point, matrix};
use effortlab_table::Value;
use effortlab_table::select::ScalarOr;

/// The settings without which a claim tests less.
const TESTS: [&str; 9] = [
    "near", "above", "below", "at_least", "at_most", "order", "trend", "test", "correct",
];

/// The other settings that may be left out, and change what is tested.
const MODIFIERS: [&str; 5] = ["within", "times", "plus", "when", "is"];

/// The settings that only describe a claim or its verdict.
pub(super) const DESCRIPTIONS: [&str; 6] = [
    "name",
    "source",
    "note",
    "differs",
    "uninformative",
    "allow",
];

/// The faults in the empty values of a `claim` whose `$` values are filled in, given how it is `written`.
///
/// An empty `--set` is what an unset shell variable gives, so it is never taken as meant. A null that the claim's own matrix gives is.
pub(super) fn empty_values(claim: &Node, written: &Node, point: &Point) -> Vec<Fault> {
    let mut faults = Vec::new();
    claim.walk(&mut Vec::new(), &mut |path, node| {
        let mut keys = (path.iter().rev())
            .map(String::as_str)
            .filter(|step| step.parse::<usize>().is_err());
        let key = keys.next().unwrap_or_default();
        // In a filter a key is a column, and null picks the rows that have nothing there.
        let is_column = matches!(keys.next(), Some("where" | "cells"));
        let is_test = !is_column && TESTS.contains(&key);
        let is_setting = is_test || (!is_column && MODIFIERS.contains(&key));
        let is_blank = node.text() == Some("");
        let place = path.join(".");
        let is_from_matrix = || {
            written
                .select(&place)
                .variables()
                .iter()
                .any(|name| matrix::find(point, name).is_some())
        };
        let doubt = |message: String, cure: &str| {
            Fault::doubt_at(
                claim.locate(&place).span(),
                DoubtName::NullBound.doubt(message, cure),
            )
        };
        faults.extend(match (node.value(), node.set_by()) {
            _ if !is_column
                && path
                    .first()
                    .is_some_and(|top| DESCRIPTIONS.contains(&top.as_str())) =>
            {
                None
            }
            (Some(Value::Null), Some(flag)) if is_blank || is_setting => Some(doubt(
                format!("`{flag}` leaves the claim's `{key}` empty"),
                "give it a value; is a shell variable unset?",
            )),
            (Some(Value::Null), None)
                if is_blank && (is_test || key == "control" && !is_column)
                    || is_setting && !is_from_matrix() =>
            {
                Some(doubt(
                    format!("the claim's `{key}` is empty, so it would be judged without it"),
                    "give it a value, or remove it",
                ))
            }
            _ => None,
        });
    });

    // A list of no filters reads as no filter, which matches everything.
    for key in ["cells", "where"] {
        let is_empty = |node: &Node| node.items().is_some_and(<[_]>::is_empty);
        if let Some(owner) = claim.find(|node, _| node.get(key).is_some_and(is_empty)) {
            let doubt = DoubtName::NullBound.doubt(
                format!("`{key}` is an empty list, which would match everything"),
                format!("list something, or leave `{key}` out"),
            );
            faults.push(Fault::doubt_at(owner.locate(key).span(), doubt));
        }
    }
    faults
}

/// A fault for each mark whose reason is no more than a yes or a no.
pub(super) fn empty_reasons(claim: &Node, settings: &ClaimSettings) -> Vec<Fault> {
    let is_empty = |mark: &ScalarOr<Difference>| match mark {
        ScalarOr::Scalar(Value::Text(text)) => Reason::is_empty(text),
        ScalarOr::Scalar(_) => true,
        ScalarOr::Map(mark) => Reason::is_empty(&mark.reason),
    };
    let empty = settings
        .marks()
        .into_iter()
        .filter(|(_, marks)| marks.iter().any(is_empty));
    let fault = |(key, _)| {
        let doubt = DoubtName::EmptyReason.doubt(
            format!("`{key}` takes a reason in words, and with any would excuse the claim"),
            "remove it to gate on the claim, or say what is known of the cause",
        );
        Fault::doubt_at(claim.locate(key).span(), doubt)
    };
    empty.map(fault).collect()
}

/// A fault for each axis of the claim's matrix whose cells all make the same test.
pub(super) fn unused_axes(claim: &Node, points: &[Point]) -> Vec<Fault> {
    let tested = claim.without(&DESCRIPTIONS);
    let used = tested.variables();
    let axes = points.first().into_iter().flatten();
    let unused = axes.map(|binding| &*binding.axis).filter(|axis| {
        let bindings = points.iter().filter_map(|point| matrix::find(point, axis));
        let labels: HashSet<&str> = bindings.map(|binding| binding.text.as_str()).collect();
        labels.len() > 1 && !used.contains(axis)
    });
    let fault = |axis| {
        let message = format!(
            "nothing that is tested uses `${axis}`, so the cells along that axis would repeat one test"
        );
        let doubt = DoubtName::IdleAxis.doubt(
            message,
            format!("use `${axis}` in the test, or remove the axis"),
        );
        Fault::doubt_at(claim.locate(&format!("matrix.{axis}")).span(), doubt)
    };
    unused.map(fault).collect()
}
