//! Tests that compare a value with a number or with another selection.

use super::settings::{ClaimSettings, Reference, Relation};
use super::{Case, CaseResult, Estimates, SelectionReader, describe, exceeds};
use crate::report::number::{digits_to_tell_apart, significant};
use crate::report::verdict::Comparison;
use crate::table::number::is_float32_of;
use crate::table::select::{Estimate, ScalarOr, SelectError};

/// One outcome per value and per reference that it is compared with.
pub(super) fn outcomes(
    claim: &ClaimSettings,
    values: &Estimates,
    relation: Relation,
    reference: &Reference,
    reader: &mut SelectionReader,
) -> Result<Vec<CaseResult>, SelectError> {
    let references = match reference {
        ScalarOr::Scalar(number) => vec![(
            Case::new(),
            Estimate {
                mean: number.number(),
                ..Estimate::default()
            },
        )],
        ScalarOr::Map(selection) => {
            // Group the reference by the value's key columns too, so that matching cases are compared.
            let shared: Vec<String> = values
                .keys
                .iter()
                .chain(claim.some.iter())
                .cloned()
                .collect();
            reader
                .read(&claim.with_default_from(selection), &[], &shared)?
                .cells
        }
    };
    let mut outcomes = Vec::new();
    for (case, value) in &values.cells {
        let agrees = |other: &Case| {
            other.iter().all(|(column, level)| {
                case.iter()
                    .all(|(own, own_level)| own != column || own_level.matches(level))
            })
        };
        let before = outcomes.len();
        for (other, reference) in references.iter().filter(|(other, _)| agrees(other)) {
            let mut case = case.clone();
            case.extend(
                other
                    .iter()
                    .filter(|(column, _)| !values.keys.contains(column))
                    .cloned(),
            );
            outcomes.push(CaseResult {
                case,
                finding: finding(claim, relation, value, reference),
            });
        }
        if outcomes.len() == before && reader.missing.is_empty() {
            return Err(SelectError::new(
                format!(
                    "`{}` selects nothing to compare with at {}",
                    relation.key(),
                    describe(case)
                ),
                "make both selections cover the same values",
            ));
        }
    }
    Ok(outcomes)
}

/// Whether `found` stands in `relation` to `target`.
pub(super) fn holds(relation: Relation, found: f64, target: f64, within: f64) -> bool {
    let found = if is_float32_of(found, target) {
        target
    } else {
        found
    };
    match relation {
        Relation::Near => !exceeds(found, target, within) && !exceeds(target, found, within),
        Relation::Above => exceeds(found, target, 0.0),
        Relation::Below => exceeds(target, found, 0.0),
        Relation::AtLeast => !exceeds(target, found, 0.0),
        Relation::AtMost => !exceeds(found, target, 0.0),
    }
}

fn finding(
    claim: &ClaimSettings,
    relation: Relation,
    value: &Estimate,
    reference: &Estimate,
) -> Comparison {
    let within = claim.within.unwrap_or(0.0);
    let target = reference
        .mean
        .map(|mean| mean * claim.times.unwrap_or(1.0) + claim.plus.unwrap_or(0.0));
    let target = target.filter(|target| target.is_finite());
    let both = value.mean.zip(target);
    let verdict = both.map(|(found, target)| holds(relation, found, target, within));
    // Show enough digits that a failure never reads as "expected at least 0.8, found 0.8".
    let digits = match both {
        Some((found, target))
            if verdict == Some(false) && !holds(Relation::Near, found, target, 0.0) =>
        {
            digits_to_tell_apart(found, target + within.copysign(found - target))
        }
        _ => 4,
    };
    let number = |number: Option<f64>| {
        number.map_or("undefined".to_owned(), |number| significant(number, digits))
    };

    let mut expected = match relation {
        Relation::Near => format!("{} ± {}", number(target), significant(within, 6)),
        _ => format!("{} {}", relation.key().replace('_', " "), number(target)),
    };
    if target.is_some() && (claim.times.is_some() || claim.plus.is_some()) {
        let times = claim
            .times
            .map(|times| format!(" × {times}"))
            .unwrap_or_default();
        let plus = claim
            .plus
            .map(|plus| format!(" {} {}", if plus < 0.0 { '−' } else { '+' }, plus.abs()));
        expected += &format!(
            " ({}{times}{})",
            number(reference.mean),
            plus.unwrap_or_default()
        );
    }
    let counted = |estimate: &Estimate| match estimate.undefined > 0 && estimate.values > 1 {
        true => format!(
            " ({} of {} values undefined)",
            estimate.undefined, estimate.values
        ),
        false => String::new(),
    };
    Comparison {
        case: String::new(),
        expected: expected + &counted(reference),
        found: number(value.mean) + &counted(value),
        holds: verdict,
        expected_value: target,
        found_value: value.mean,
        difference: both.map(|(found, target)| found - target),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_the_boundary_is_judged_as_in_decimals() {
        // In binary, 0.235 − 0.22 is under 0.015 and 0.22 − 0.205 is over it.
        assert!(
            holds(Relation::Near, 0.235, 0.22, 0.015) && holds(Relation::Near, 0.205, 0.22, 0.015)
        );
        assert!(!holds(Relation::Near, 0.235_000_001, 0.22, 0.015));
        let sum = 0.1 + 0.2;
        assert!(holds(Relation::AtMost, sum, 0.3, 0.0) && !holds(Relation::Above, sum, 0.3, 0.0));
        assert!(holds(Relation::Above, 1e-20, 0.0, 0.0));
    }
}
