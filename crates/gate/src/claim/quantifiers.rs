//! `every` and `some`: how the outcomes at single cases add up to one answer.

use itertools::Itertools;

use super::{Case, CaseResult, agree, grouped};

/// What a claim ranges over.
#[derive(Default)]
pub(super) struct Quantifiers {
    /// The columns that the claim's `value` is grouped by.
    pub keys: Vec<String>,
    /// The columns in which one value is enough.
    pub some: Vec<String>,
    /// The labels of the skipped tasks that could have added to the claim's `value`.
    pub absent: Vec<Case>,
}

impl Quantifiers {
    /// Whether, at every combination of the value's other keys, one combination of the `some` columns passes all tests.
    /// Whatever skipped tasks could still change counts as passing, so `false` stands however they would end.
    pub fn may_hold(&self, outcomes: &[CaseResult]) -> bool {
        let is_key = |column: &str| self.keys.iter().any(|key| key == column);
        let is_some = |column: &str| self.some.iter().any(|name| name == column);
        let is_every = |column: &str| is_key(column) && !is_some(column);
        let lacks_candidate = |case: &Case| {
            self.absent.iter().any(|task| {
                agree(task, case) && task.iter().any(|(axis, _)| is_key(axis) && is_some(axis))
            })
        };
        let value_passes = |(_, outcomes): (Case, Vec<&CaseResult>)| {
            let tests = outcomes.into_iter().into_group_map_by(|one| one.relation);
            // For each test, the references' candidates at which it passes.
            let passing = tests.into_values().map(|outcomes| {
                let candidates = grouped(outcomes, |one| &one.case, |c| is_some(c) && !is_key(c));
                let passes = |one: &&CaseResult| one.is_open || one.finding.holds == Some(true);
                let passing = (candidates.into_iter()).filter(|(_, all)| all.iter().all(passes));
                passing.map(|(case, _)| case).collect()
            });
            have_common_case(&Vec::from_iter(passing), &Case::new())
        };
        (grouped(outcomes, |one| &one.case, is_every).into_iter()).all(|(case, outcomes)| {
            let values = grouped(outcomes, |one| &one.case, is_key);
            lacks_candidate(&case) || values.into_iter().any(value_passes)
        })
    }
}

/// Whether one case can be taken from each list, such that all agree with one another and with `chosen`.
fn have_common_case(lists: &[Vec<Case>], chosen: &Case) -> bool {
    let Some((first, rest)) = lists.split_first() else {
        return true;
    };
    (first.iter())
        .any(|case| agree(case, chosen) && have_common_case(rest, &[&chosen[..], case].concat()))
}
