//! Slips in a claim's YAML that its typed settings no longer show, since an empty setting reads as an absent one.

use std::collections::HashSet;

use crate::claim_warning::ClaimWarning;
use effortlab_pipeline::language::{Fault, Faults, Node, Point, matrix};
use effortlab_table::Value;

/// The settings without which a claim tests less.
const TESTS: [&str; 9] = [
    "near", "above", "below", "at_least", "at_most", "order", "trend", "test", "correct",
];

/// The other settings that may be left out, and change what is tested.
const MODIFIERS: [&str; 5] = ["within", "times", "plus", "when", "is"];

/// The settings that only describe a claim or its verdict.
pub(super) const DESCRIPTIONS: [&str; 4] = ["name", "source", "note", "differs"];

/// Refuses the empty values that look like slips, and warns of those that may be meant.
///
/// An empty `--set` is what an unset shell variable gives, so it is never taken as meant.
pub(super) fn check_empty_values(claim: &Node, faults: &mut Faults) -> Vec<ClaimWarning> {
    let mut warnings = Vec::new();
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
        let mut refuse = |message: String, hint: &str| {
            faults.push(Fault::at(claim.locate(&path.join(".")).span(), message).hint(hint));
        };
        match (node.value(), node.set_by()) {
            _ if DESCRIPTIONS.contains(&key) && !is_column => {}
            (Some(Value::Null), Some(flag)) if is_blank || is_setting => refuse(
                format!("`{flag}` leaves the claim's `{key}` empty"),
                "give it a value; is a shell variable unset?",
            ),
            // A matrix spells `null` for its cells that have no control, which the counts then show.
            (Some(Value::Null), None)
                if is_blank && (is_test || (key == "control" && !is_column)) =>
            {
                refuse(
                    format!("the claim's `{key}` is empty"),
                    "give it a value, or remove it",
                )
            }
            (Some(Value::Null), None) if is_setting => warnings.push(ClaimWarning::NoEffect(
                format!("`{key}` is null, so the claim is judged without it"),
            )),
            _ => {}
        }
    });

    // A list of no filters reads as no filter, which matches everything.
    let empty_list = |key: &str| {
        let is_empty = |node: &Node| node.items().is_some_and(<[_]>::is_empty);
        claim.find(|node, _| node.get(key).is_some_and(is_empty))
    };
    if let Some(owner) = empty_list("cells") {
        faults.push(
            Fault::at(owner.locate("cells").span(), "`cells` lists no cell")
                .hint("list some, or leave `cells` out to mean all"),
        );
    }
    let differs = claim
        .get("differs")
        .and_then(Node::text)
        .unwrap_or_default();
    if ["no", "off", "none", "false"].contains(&differs.to_lowercase().as_str()) {
        warnings.push(ClaimWarning::NoEffect(format!(
            "`differs: {differs}` is read as a reason, and marks the claim as not reproduced; remove it to gate on the claim"
        )));
    }
    if empty_list("where").is_some() {
        let message = "`where` is an empty list, so it keeps every row";
        warnings.push(ClaimWarning::NoEffect(message.to_owned()));
    }
    warnings
}

/// A warning for each axis of the claim's matrix whose cells all make the same test.
pub(super) fn unused_axes(claim: &Node, points: &[Point]) -> Vec<ClaimWarning> {
    let tested = claim.without(&DESCRIPTIONS);
    let used = tested.variables();
    let axes = points.first().into_iter().flatten();
    let unused = axes.map(|binding| &*binding.axis).filter(|axis| {
        let bindings = points.iter().filter_map(|point| matrix::find(point, axis));
        let labels: HashSet<&str> = bindings.map(|binding| binding.text.as_str()).collect();
        labels.len() > 1 && !used.contains(axis)
    });
    let warning = |axis| {
        ClaimWarning::NoEffect(format!(
            "nothing that is tested uses `${axis}`, so the cells along that axis repeat one test"
        ))
    };
    unused.map(warning).collect()
}
