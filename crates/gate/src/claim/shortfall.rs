//! A claim's `significant`: a value that misses its bound counts only if its own p-value is small enough.

use super::estimates::{Estimated, Estimates};
use super::settings::{ClaimSettings, Relation};
use super::{Evidence, t_test::holm};
use crate::verdict::{Comparison, Shortfall, ShortfallTest};
use effortlab_note::{Clause, Reason, Undefined};
use effortlab_table::{metrics, select::SelectError};

/// The test of one value, before any correction.
pub(super) fn test(
    claim: &ClaimSettings,
    relation: Relation,
    (values, value): (&Estimates, &Estimated),
    finding: &mut Comparison,
) -> Result<Option<ShortfallTest>, SelectError> {
    let Some(alpha) = claim.significant else {
        return Ok(None);
    };
    let &[row] = &value.rows[..] else {
        return Err(SelectError::new(
            format!(
                "`significant` takes the p-value of one row, but a value has {}",
                value.rows.len()
            ),
            "list what they differ in under `every`, or use `test` over seeds",
        ));
    };
    let [p, low, high] =
        [metrics::P, "low", "high"].map(|column| values.value(row, column).number());
    let text = |column| values.value(row, column).to_string();
    let is_reference = values
        .note(row)
        .0
        .iter()
        .any(|clause| clause.group() == Some(&text("group")))
        && text("statistic") == "ratio";
    let bound = finding.expected_value;
    let is_met = |end: f64| bound.is_some_and(|bound| relation.holds(end, bound, 0.0));
    // A group that is empty, as in one segment, or under `min_group`, is not tested.
    let is_empty = Clause::Undefined(Undefined::InGroup {
        group: text("group"),
        reason: Reason::Nobody,
    });
    let is_passed_over = |clause: &Clause| {
        *clause == is_empty
            || matches!(clause, Clause::LeftOut { groups, .. } if groups.contains(&text("group")))
    };
    let is_untested = values.note(row).0.iter().any(is_passed_over);
    if is_untested {
        finding.holds = Some(true);
    }
    let outcome = match finding.holds {
        _ if is_untested => Shortfall::CannotTell,
        None => Shortfall::NoValue,
        Some(false) => Shortfall::Significant,
        Some(true) if is_reference => Shortfall::Reference,
        Some(true) if low.is_some_and(is_met) && high.is_some_and(is_met) => Shortfall::None,
        Some(true) => Shortfall::CannotTell,
    };
    let level = values.gathered.parts[row[0]]
        .table
        .metadata()
        .get(metrics::LEVEL)
        .and_then(|level| level.parse().ok());
    Ok(Some(ShortfallTest {
        alpha,
        p,
        low,
        high,
        level,
        outcome,
        metric: text("metric"),
        statistic: text("statistic"),
        attribute: text("attribute"),
        group: text("group"),
    }))
}

/// Applies Holm's correction across all the values of a claim, and excuses each miss that is then not significant.
/// One without a p-value stays a miss.
pub(super) fn correct<'a>(cells: impl Iterator<Item = &'a mut Evidence>) {
    let outcomes = cells
        .filter(|evidence| evidence.unmet.is_none())
        .flat_map(|evidence| &mut evidence.outcomes);
    let (family, p_values): (Vec<_>, Vec<f64>) = outcomes
        .filter_map(|outcome| {
            let Comparison {
                shortfall, holds, ..
            } = &mut outcome.finding;
            let test = shortfall.as_mut()?;
            let p = test.p?;
            Some(((test, holds), p))
        })
        .unzip();
    for ((test, holds), p) in family.into_iter().zip(holm(&p_values)) {
        test.p = Some(p);
        if *holds == Some(false) && p >= test.alpha {
            (*holds, test.outcome) = (Some(true), Shortfall::CannotTell);
        }
    }
}
