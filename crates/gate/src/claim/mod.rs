//! Claims: reading them from a pipeline, and judging one against the results.

mod compare;
mod condition;
mod control;
mod estimates;
mod groups;
mod judge;
mod omissions;
mod pattern;
mod phrase;
#[cfg(test)]
mod property_tests;
mod quantifiers;
mod read;
mod reader;
mod settings;
mod significance;
mod t_test;
#[cfg(test)]
mod tests;
mod validate;
mod warnings;
mod written;

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

pub use control::Control;

pub use read::Claims;
pub use settings::ClaimSettings;

use self::{quantifiers::Quantifiers, reader::SelectionReader, settings::Relation};
use super::exceeds;
use crate::claim_warning::ClaimWarning;
use crate::verdict::{CellResult, Comparison, Verdict};
use effortlab_table::select::{
    Alternative, REPEATS, ScalarOr, SelectError, display_value, identity,
};
use effortlab_table::{Gathered, Value};

/// A value for each key column.
type Case = Vec<(String, Value)>;

/// Finds the outputs that a selection's `from` names.
type GatherFn<'a> = &'a dyn Fn(&[String]) -> Result<Arc<Gathered>, SelectError>;

/// One test's result at one case.
struct CaseResult {
    case: Case,
    /// `None` for an order or a trend.
    relation: Option<Relation>,
    finding: Comparison,
    /// Whether skipped tasks leave the result unsettled.
    is_open: bool,
}

/// All that the results say of one cell of a claim, short of its verdict.
#[derive(Default)]
struct Evidence {
    outcomes: Vec<CaseResult>,
    quantifiers: Quantifiers,
    /// Why a condition is not met.
    unmet: Option<String>,
    /// Why tasks were skipped.
    missing: Option<String>,
    /// Why values are undefined.
    undefined: String,
    warnings: Vec<ClaimWarning>,
}

impl ClaimSettings {
    /// The verdict on the cell at `labels`, taken alone.
    #[cfg(test)]
    fn evaluate(
        &self,
        labels: &Case,
        gather: GatherFn,
        suppress: usize,
    ) -> Result<CellResult, SelectError> {
        Ok(self.conclude(labels, self.examine(labels, gather, suppress)?))
    }

    /// Makes the tests of the cell at `labels`.
    fn examine(
        &self,
        labels: &Case,
        gather: GatherFn,
        suppress: usize,
    ) -> Result<Evidence, SelectError> {
        let mut reader = SelectionReader::new(gather, suppress);
        let mut unmet = None;
        for condition in (self.conditions().iter()).filter(|one| one.cells.admits(labels)) {
            unmet = unmet.or(match condition.is_met(self, &mut reader)? {
                Some(true) => None,
                Some(false) => Some(condition.reason.clone()),
                None => Some(reader.missing.iter().join("; ")),
            });
        }
        reader.keys.clear();
        reader.undefined.clear();
        // An untested claim still shows its comparisons, but a selection's error is none: its rows may be missing.
        let (outcomes, quantifiers) = match self.outcomes(&mut reader) {
            Ok(tested) => tested,
            Err(_) if unmet.is_some() => Default::default(),
            Err(error) if reader.missing.is_empty() => return Err(error),
            Err(error) => {
                // The error may quote the data.
                let why = if suppress == 0 {
                    format!(": {error}")
                } else {
                    String::new()
                };
                let text = format!("the data that is present cannot be judged{why}");
                reader.warnings.insert(ClaimWarning::Untested(text));
                Default::default()
            }
        };
        Ok(Evidence {
            outcomes,
            quantifiers,
            unmet,
            missing: (!reader.missing.is_empty()).then(|| reader.missing.iter().join("; ")),
            undefined: reader.undefined.iter().join("; "),
            warnings: Vec::from_iter(reader.warnings),
        })
    }

    /// The outcome of each test at each case, and how they add up.
    fn outcomes(
        &self,
        reader: &mut SelectionReader,
    ) -> Result<(Vec<CaseResult>, Quantifiers), SelectError> {
        let looked_across = self.pattern_columns();
        let mut values = reader.read(&self.value, &looked_across, &self.some)?;
        let within = self.within.unwrap_or(0.0);
        let mut outcomes = Vec::new();
        for (relation, reference) in self.comparisons() {
            outcomes.extend(compare::outcomes(
                self, &values, relation, reference, reader,
            )?);
        }
        if let Some(order) = &self.order {
            outcomes.extend(pattern::order(order, &values, within)?);
        }
        if let Some(trend) = &self.trend {
            pattern::orient(&mut values, &self.value, &trend.along)?;
            outcomes.extend(pattern::trend(trend, &values, within)?);
        }
        for column in REPEATS.into_iter().filter(|column| !values.has_key(column)) {
            let is_fixed = |column: &str| !looked_across.iter().any(|name| name == column);
            for (_, cells) in grouped(&values.cells, |cell| &cell.case, is_fixed) {
                let mut pairs = cells.iter().map(|cell| &cell.estimate).tuple_windows();
                let warning =
                    pairs.find_map(|(one, next)| warnings::different_repeats(column, one, next));
                reader.warnings.extend(warning);
            }
        }
        for column in self.some.iter().filter(|_| reader.missing.is_empty()) {
            if !reader.keys.contains(column) {
                reader.warnings.insert(ClaimWarning::NoEffect(format!(
                    "`some` has nothing to choose from, since the values do not differ in `{column}`"
                )));
            }
        }
        let has_candidates = self.some.iter().any(|column| reader.keys.contains(column));
        if has_candidates && self.test.is_some() && !self.is_corrected() {
            reader.warnings.insert(ClaimWarning::Uncorrected);
        }
        for CaseResult { case, finding, .. } in &mut outcomes {
            finding.case = describe(case);
        }
        let quantifiers = Quantifiers {
            keys: values.keys,
            some: self.some.to_vec(),
            absent: values.absent,
        };
        Ok((outcomes, quantifiers))
    }

    /// The verdict that the evidence gives. Missing data excuses only what it could change.
    fn conclude(&self, labels: &Case, evidence: Evidence) -> CellResult {
        let may_hold = evidence.quantifiers.may_hold(&evidence.outcomes);
        let settled = evidence.outcomes.into_iter().filter(|one| !one.is_open);
        let findings = Vec::from_iter(settled.map(|outcome| outcome.finding));
        let is_defined = findings.iter().all(|finding| finding.holds.is_some());
        let lacks_data = evidence.missing.is_some();
        let untested = match evidence.missing {
            Some(reason) if evidence.unmet.is_some() || (may_hold && is_defined) => Some(reason),
            _ => evidence.unmet,
        };
        let holds = (is_defined && !findings.is_empty()).then_some(may_hold);
        let (verdict, reason) = match (untested, holds, self.known_difference(labels)) {
            (Some(reason), ..) => (Verdict::NotTested, reason),
            (_, Some(true), None) => (Verdict::Holds, String::new()),
            (_, Some(false), None) => (Verdict::Fails, String::new()),
            (_, Some(true), Some(_)) => (
                Verdict::Fails,
                "it is marked `differs`, but now holds; remove the mark".to_owned(),
            ),
            (_, Some(false), Some((reason, _))) | (_, None, Some((reason, true))) => {
                (Verdict::NotReproduced, reason)
            }
            (_, None, _) => (Verdict::Undefined, evidence.undefined),
        };
        CellResult {
            lacks_data,
            warnings: evidence.warnings,
            ..CellResult::new(labels, verdict, reason, findings)
        }
    }

    /// The reason that `differs` gives for this cell, and whether it expects an undefined value.
    fn known_difference(&self, labels: &Case) -> Option<(String, bool)> {
        (self.differences().iter()).find_map(|difference| match difference {
            ScalarOr::Scalar(reason) => Some((reason.to_string(), false)),
            ScalarOr::Map(known) => known
                .cells
                .admits(labels)
                .then(|| (known.reason.clone(), known.undefined)),
        })
    }
}

/// "method=erm, attribute=sex".
fn describe(case: &Case) -> String {
    let pair = |(column, value): &(String, Value)| format!("{column}={}", display_value(value));
    case.iter().map(pair).join(", ")
}

/// Whether two cases have the same values in the columns that they share.
fn agree(one: &Case, other: &Case) -> bool {
    one.iter().all(|(column, level)| {
        (other.iter()).all(|(name, value)| name != column || value.matches(level))
    })
}

/// Whether a task with these labels can have rows that meet the conditions.
fn may_match(conditions: &Alternative, labels: &Case) -> bool {
    (labels.iter()).all(|(axis, label)| conditions.get(axis).is_none_or(|one| one.admits(label)))
}

/// The columns of `case` that `is_kept` selects.
fn restricted(case: &Case, is_kept: impl Fn(&str) -> bool) -> Case {
    let kept = case.iter().filter(|(column, _)| is_kept(column));
    kept.cloned().collect()
}

/// `items` grouped by the columns of their cases that `is_key` selects, in order of first appearance.
fn grouped<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    case: impl Fn(&T) -> &Case,
    is_key: impl Fn(&str) -> bool,
) -> Vec<(Case, Vec<&'a T>)> {
    let mut groups = IndexMap::new();
    for item in items {
        let key = restricted(case(item), &is_key);
        let columns = Vec::from_iter(key.iter().map(|(column, _)| column.clone()));
        let group = groups.entry((columns, identity(key.iter().map(|(_, value)| value))));
        group.or_insert((key, Vec::new())).1.push(item);
    }
    groups.into_values().collect()
}
