//! Tests that compare a value with a number or with another selection.

use std::sync::Arc;

use itertools::Itertools;

use super::estimates::Estimates;
use super::settings::{ClaimSettings, Reference, Relation};
use super::{Case, CaseResult, agree, describe, inexact, restricted, shortfall};
use super::{groups::GroupFinder, phrase::Phrases, reader::SelectionReader};
use crate::verdict::{Comparison, Significance};
use effortlab_doubt::DoubtName;
use effortlab_note::Clause;
use effortlab_table::select::{Estimate, REPEATS, ScalarOr, SelectError, identity};
use effortlab_text::number::{digits_to_tell_apart, significant};

/// One outcome per value and per reference that it is compared with.
pub(super) fn outcomes(
    claim: &ClaimSettings,
    values: &Estimates,
    relation: Relation,
    reference: &Reference,
    reader: &mut SelectionReader,
) -> Result<Vec<CaseResult>, SelectError> {
    let references = match reference {
        ScalarOr::Scalar(number) => Estimates::constant(number.number()),
        ScalarOr::Map(selection) => {
            // Group the reference by the value's key columns too, so that matching cases are compared.
            let shared = [&values.keys[..], &claim.some].concat();
            reader.read(&claim.with_default_from(selection), &[], &shared)?
        }
    };
    let is_shared = |column: &str| values.has_key(column) && references.has_key(column);
    let is_own = |column: &str| references.has_key(column) && !values.has_key(column);
    let shared = |case: &Case| {
        let mut shared = restricted(case, is_shared);
        shared.sort_by(|left, right| left.0.cmp(&right.0));
        identity(shared.iter().map(|(_, level)| level))
    };
    let mut by_shared = (references.cells.iter()).into_group_map_by(|one| shared(&one.case));

    let mut groups = GroupFinder::new(values, &claim.value);
    let mut outcomes = Vec::new();
    // A baseline may be among the values of `every`, but it makes `some` true by itself.
    let is_same_column = matches!(reference, ScalarOr::Map(other) if other.column == claim.value.column)
        && Arc::ptr_eq(&values.gathered, &references.gathered);
    let is_chosen = |key: &String| claim.some.contains(key);
    let one_is_enough = (references.keys.iter()).all(|key| !is_own(key) || is_chosen(key))
        && values.keys.iter().chain(&references.keys).any(is_chosen);
    let mut with_itself = Vec::new();
    for value in &values.cells {
        let joined = |other: &Case| [value.case.clone(), restricted(other, is_own)].concat();
        let like = by_shared.get(&shared(&value.case));
        for reference in like.into_iter().flatten() {
            let mut finding = finding(claim, relation, &value.estimate, &reference.estimate);
            let is_too_high = match relation {
                Relation::Near => finding.difference.is_some_and(|excess| excess > 0.0),
                _ => matches!(relation, Relation::Below | Relation::AtMost),
            };
            let is_flipped = claim.times.is_some_and(|times| times < 0.0);
            let mut is_open = match finding.holds {
                Some(false) => {
                    value.may_move(!is_too_high) || reference.may_move(is_too_high != is_flipped)
                }
                _ => value.is_partial() || reference.is_partial(),
            };
            finding.shortfall = shortfall::test(claim, relation, (values, value), &mut finding)?;
            if finding.holds == Some(false) || finding.shortfall.is_some() {
                (finding.groups_at, finding.groups) = groups.behind(value, is_too_high);
            }
            if let Some(test) = &claim.test {
                // More rows can move a p-value either way, since they change the spread too.
                is_open = value.is_partial() || reference.is_partial();
                let sides = [&value.estimate, &reference.estimate];
                if !is_open {
                    let undefined = test.apply(claim, relation, sides, &mut finding)?;
                    reader.undefined.extend(undefined);
                }
            }
            let is_itself = is_same_column
                && value.rows == reference.rows
                && value.estimate == reference.estimate;
            if is_itself && finding.holds == Some(true) {
                with_itself.push(describe(&joined(&reference.case)));
            }
            let has_no_spread = |test: &&Significance| test.p == Some(0.0) && test.low == test.high;
            let constant = finding
                .test
                .as_ref()
                .filter(|test| !is_itself && has_no_spread(test));
            reader.doubts.extend(constant.map(|Significance { over, .. }| {
                DoubtName::NoSpread.doubt(
                    format!("every {over} gives the same difference, so they are one observation and no test"),
                    format!("remove `test`, or let the {over} reach this value, as by a `split`"),
                )
            }));
            // A test pairs its own repeats.
            let paired = claim.test.as_ref().map(|test| test.over.column());
            let unpaired = REPEATS.into_iter().filter(|&column| {
                Some(column) != paired && !values.has_key(column) && !references.has_key(column)
            });
            reader.doubts.extend(
                unpaired.filter_map(|column| {
                    value.estimate.unequal_repeats(&reference.estimate, column)
                }),
            );
            let is_inexact = finding.holds.is_some_and(|holds| {
                inexact::could_turn(claim, relation, [value, reference], holds)
            });
            outcomes.push(CaseResult {
                case: joined(&reference.case),
                relation: Some(relation),
                finding,
                is_open,
                is_inexact,
            });
        }
        // A skipped task may have been the only reference, or the one candidate of `some` that passes.
        let is_candidate =
            |task: &Case| (task.iter()).any(|(axis, _)| is_own(axis) && claim.some.contains(axis));
        let mut skipped = (references.absent.iter())
            .filter(|task| agree(&restricted(task, is_shared), &value.case))
            .filter(|task| like.is_none() || is_candidate(task))
            .peekable();
        if like.is_none() && skipped.peek().is_none() {
            return Err(SelectError::new(
                format!(
                    "`{}` selects nothing to compare with where {}",
                    relation.key(),
                    Phrases::of(values).case(&value.case)
                ),
                "make both selections cover the same values",
            ));
        }
        outcomes.extend(skipped.map(|task| CaseResult {
            case: joined(task),
            relation: Some(relation),
            finding: Comparison::default(),
            is_open: true,
            is_inexact: false,
        }));
    }

    if one_is_enough || with_itself.len() == outcomes.len() {
        let first = with_itself.into_iter().next();
        reader.doubts.extend(first.map(|case| match case.as_str() {
            "" => DoubtName::SelfComparison.doubt(
                "the value is compared with itself",
                "make the two selections differ",
            ),
            _ => DoubtName::SelfComparison.doubt(
                format!(
                    "the value at {case} is compared with itself, and would pass whatever it was"
                ),
                "leave it out with `not` in `where`",
            ),
        }));
    }
    if let ScalarOr::Map(selection) = reference
        && selection.every.iter().any(|column| is_shared(column))
        && values.absent.is_empty()
    {
        for value in &values.cells {
            by_shared.remove(&shared(&value.case));
        }
        let unused =
            (references.cells.iter()).find(|one| by_shared.contains_key(&shared(&one.case)));
        reader.doubts.extend(unused.map(|unused| {
            let (key, case) = (
                relation.key(),
                Phrases::of(values).case(&restricted(&unused.case, is_shared)),
            );
            DoubtName::LeftOutRows.doubt(
                format!("`value` has nothing to compare with `{key}` where {case}"),
                "make both selections cover the same values",
            )
        }));
    }
    Ok(outcomes)
}

fn finding(
    claim: &ClaimSettings,
    relation: Relation,
    value: &Estimate,
    reference: &Estimate,
) -> Comparison {
    let within = claim.within.unwrap_or(0.0);
    let target = reference.mean.map(|mean| claim.scaled(mean));
    let target = target.filter(|target| target.is_finite());
    let both = value.mean.zip(target);
    let verdict = both.map(|(found, target)| relation.holds(found, target, within));
    // Show enough digits that a failure never reads as "expected at least 0.8, found 0.8".
    let digits = match both {
        Some((found, target))
            if verdict == Some(false) && !Relation::Near.holds(found, target, 0.0) =>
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
        expected += &format!(" ({}", number(reference.mean));
        if let Some(times) = claim.times {
            expected += &format!(" × {times}");
        }
        if let Some(plus) = claim.plus {
            expected += &format!(" {} {}", if plus < 0.0 { '−' } else { '+' }, plus.abs());
        }
        expected += ")";
    }
    let counted = |estimate: &Estimate| match estimate.undefined > 0 && estimate.values > 1 {
        true => format!(
            " ({} of {} values undefined)",
            estimate.undefined, estimate.values
        ),
        false => String::new(),
    };
    Comparison {
        expected: expected + &counted(reference),
        found: number(value.mean) + &counted(value),
        holds: verdict,
        expected_value: target,
        found_value: value.mean,
        difference: both.map(|(found, target)| found - target),
        skips_undefined: both.is_some() && value.undefined + reference.undefined > 0,
        left_out: (value.notes.iter().chain(&reference.notes))
            .flat_map(|note| &note.0)
            .filter(|clause| matches!(clause, Clause::LeftOut { .. }))
            .map(ToString::to_string)
            .unique()
            .collect(),
        ..Comparison::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_the_boundary_is_judged_as_in_decimals() {
        // In binary, 0.235 − 0.22 is under 0.015 and 0.22 − 0.205 is over it.
        assert!(
            Relation::Near.holds(0.235, 0.22, 0.015) && Relation::Near.holds(0.205, 0.22, 0.015)
        );
        assert!(!Relation::Near.holds(0.235_000_001, 0.22, 0.015));
        let sum = 0.1 + 0.2;
        assert!(Relation::AtMost.holds(sum, 0.3, 0.0) && !Relation::Above.holds(sum, 0.3, 0.0));
        assert!(Relation::Above.holds(1e-20, 0.0, 0.0));
    }
}
