//! A claim's `test`: pairs the two sides by seed or fold, and judges their differences.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::Evidence;
use super::settings::{ClaimSettings, Over, Relation, Test};
use super::t_test::{Differences, holm};
use super::{CaseResult, describe, restricted};
use crate::verdict::{Comparison, Significance};
use effortlab_numeric::sum;
use effortlab_table::select::Estimate;
use effortlab_table::select::{SelectError, display_value};

/// The mean at each seed or fold; empty if the estimate has none, and so is the same for all.
fn by_label(estimate: &Estimate, over: Over) -> IndexMap<String, Option<f64>> {
    let repeats = estimate.per_repeat.iter();
    let repeats = repeats.map(|repeat| match over {
        Over::Seed => (&repeat.seed, repeat.value),
        Over::Fold => (&repeat.fold, repeat.value),
    });
    let mut values: IndexMap<String, Vec<f64>> = IndexMap::new();
    if repeats.clone().any(|(label, _)| !label.is_null()) {
        for (label, value) in repeats {
            values
                .entry(display_value(label))
                .or_default()
                .extend(value);
        }
    }
    (values.into_iter())
        .map(|(label, values)| (label, sum::mean(&values)))
        .collect()
}

impl Test {
    /// Replaces the comparison of means in `finding` by the test. Returns why the test is undefined, if it is.
    pub(super) fn apply(
        &self,
        claim: &ClaimSettings,
        relation: Relation,
        sides: [&Estimate; 2],
        finding: &mut Comparison,
    ) -> Result<Option<String>, SelectError> {
        let (over, within) = (self.over.column(), claim.within.unwrap_or(0.0));
        let result = finding.test.insert(Significance {
            over,
            alpha: self.alpha,
            ..Significance::default()
        });
        if finding.holds.take().is_none() {
            return Ok(None);
        }
        let by_label = sides.map(|side| by_label(side, self.over));
        let [own, other] = by_label
            .each_ref()
            .map(|values| BTreeSet::from_iter(values.keys()));
        if !own.is_empty() && !other.is_empty() && own != other {
            let alone = own.symmetric_difference(&other).take(5).join(", ");
            return Err(SelectError::new(
                format!("`test` cannot pair the {over}s, since only one side has {alone}"),
                format!(
                    "select the same {over}s in `value` and `{}`",
                    relation.key()
                ),
            ));
        }
        let at = |side: usize, label: &String| match by_label[side].get(label) {
            Some(value) => *value,
            None => sides[side].mean,
        };
        // Only `skip_undefined` leaves a label without a value, and its pair is then left out.
        let pairs = (own.union(&other))
            .filter_map(|label| Some((at(0, label)?, claim.scaled(at(1, label)?))))
            .collect_vec();
        let is_won = |&&(found, target): &&(f64, f64)| relation.holds(found, target, within);
        (result.pairs, result.won) = (pairs.len(), pairs.iter().filter(is_won).count());

        let Some(differences) = Differences::new(&pairs) else {
            return Ok(Some(format!(
                "a test needs two {over}s at least, and the values have {}",
                if pairs.is_empty() { "none" } else { "one" }
            )));
        };
        let p = differences.p_value(relation, within);
        let (low, high) = differences.interval(self.alpha);
        (result.p, result.low, result.high) = (Some(p), Some(low), Some(high));
        (finding.holds, finding.difference) = (Some(p < self.alpha), Some(differences.mean));
        Ok(None)
    }
}

/// Applies Holm's correction across all the tests that these cells made.
pub(super) fn correct<'a>(cells: impl Iterator<Item = &'a mut Evidence>) {
    let tested = cells.filter(|evidence| evidence.unmet.is_none());
    correct_together(tested.flat_map(|evidence| &mut evidence.outcomes));
}

/// Applies Holm's correction among the candidates of `some`, for each comparison and each value of the other columns.
pub(super) fn correct_candidates(outcomes: &mut [CaseResult], some: &[String]) {
    let family = |outcome: &&mut CaseResult| {
        (
            outcome.relation,
            describe(&restricted(&outcome.case, |column| {
                !some.iter().any(|name| name == column)
            })),
        )
    };
    for family in outcomes.iter_mut().into_group_map_by(family).into_values() {
        correct_together(family.into_iter());
    }
}

fn correct_together<'a>(outcomes: impl Iterator<Item = &'a mut CaseResult>) {
    let (family, p_values): (Vec<_>, Vec<f64>) = outcomes
        .filter_map(|outcome| {
            let Comparison { test, holds, .. } = &mut outcome.finding;
            let test = test.as_mut()?;
            let p = test.p?;
            Some(((test, holds), p))
        })
        .unzip();
    for ((test, holds), adjusted) in family.into_iter().zip(holm(&p_values)) {
        test.p_unadjusted = test.p.replace(adjusted);
        *holds = Some(adjusted < test.alpha);
    }
}
