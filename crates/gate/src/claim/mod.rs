//! Claims: reading them from a pipeline, and judging one against the results.

mod compare;
mod condition;
mod control;
mod estimates;
mod groups;
mod inexact;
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
mod shortfall;
mod significance;
mod t_test;
#[cfg(test)]
mod tests;
mod validate;

mod written;

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

pub use control::Control;

pub use read::Claims;
pub use settings::ClaimSettings;

use self::{quantifiers::Quantifiers, reader::SelectionReader, settings::Relation};
use super::exceeds;
use crate::verdict::ClaimRemark;
use crate::verdict::{CellResult, Comparison, Verdict};
use effortlab_doubt::{Doubt, DoubtName, Standing};
use effortlab_table::select::OneOrMany;
use effortlab_table::select::{
    Alternative, REPEATS, ScalarOr, SelectError, display_value, identity,
};
use effortlab_table::{Gathered, Value};
use settings::Difference;

/// A value for each key column.
type Case = Vec<(String, Value)>;

/// Finds the outputs that a selection's `from` names.
type GatherFn<'a> = &'a dyn Fn(&[String]) -> Result<Arc<Gathered>, SelectError>;

/// One test's result at one case.
#[derive(Clone)]
struct CaseResult {
    case: Case,
    /// `None` for an order or a trend.
    relation: Option<Relation>,
    finding: Comparison,
    /// Whether skipped tasks leave the result unsettled.
    is_open: bool,
    /// Whether it could go the other way within what a search left open.
    is_inexact: bool,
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
    /// The doubts in its conditions, and those in its tests.
    of_conditions: Vec<Doubt>,
    doubts: Vec<Doubt>,
    /// The doubt to raise if the verdict turns on an inexact value.
    inexact: Option<Doubt>,
    /// The columns of `some` that leave nothing to choose from.
    idle: Vec<String>,
    is_personal: bool,
    /// The rows of metrics that it read, as [`SelectionReader::metrics`].
    metrics: Vec<(Vec<String>, Vec<[usize; 2]>)>,
}

impl ClaimSettings {
    /// The verdict on the cell at `labels`, taken alone.
    #[cfg(test)]
    fn evaluate(
        &self,
        labels: &Case,
        gather: GatherFn,
        least: usize,
    ) -> Result<CellResult, SelectError> {
        Ok(self.conclude(labels, self.examine(labels, gather, least)?))
    }

    /// Makes the tests of the cell at `labels`. A value of fewer than `least` people's rows is personal.
    fn examine(
        &self,
        labels: &Case,
        gather: GatherFn,
        least: usize,
    ) -> Result<Evidence, SelectError> {
        let mut reader = SelectionReader::new(gather, least);
        let mut unmet = None;
        let (mut of_conditions, mut is_excused) = (Vec::new(), false);
        for condition in self
            .conditions()
            .iter()
            .filter(|one| one.cells.admits(labels))
        {
            let reason = match condition.is_met(self, &mut reader)? {
                Some(true) => None,
                Some(false) => Some(condition.reason.clone()),
                None => Some(reader.missing.iter().join("; ")),
            };
            // One sound condition that is not met settles it, whatever the others are.
            is_excused |= reason.is_some() && reader.doubts.is_empty();
            of_conditions.extend(reader.doubts.drain(..));
            unmet = unmet.or(reason);
        }
        of_conditions.retain(|_| !is_excused);
        reader.keys.clear();
        reader.undefined.clear();
        // An untested claim still shows its comparisons, but a selection's error is none: its rows may be missing.
        let (outcomes, quantifiers) = match self.outcomes(&mut reader) {
            Err(_) if unmet.is_some() || self.is_old_archive && !reader.missing.is_empty() => {
                Default::default()
            }
            tested => tested?,
        };
        let is_idle = |column: &&String| {
            reader.missing.is_empty() && unmet.is_none() && !reader.keys.contains(*column)
        };
        let idle = self.some.iter().filter(is_idle).cloned().collect();
        Ok(Evidence {
            outcomes,
            quantifiers,
            unmet,
            missing: (!reader.missing.is_empty()).then(|| reader.missing.iter().join("; ")),
            undefined: reader.undefined.iter().join("; "),
            of_conditions,
            doubts: Vec::from_iter(reader.doubts),
            inexact: reader.inexact,
            idle,
            is_personal: reader.is_personal,
            metrics: reader.metrics,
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
                reader
                    .doubts
                    .extend(pairs.find_map(|(one, next)| one.unequal_repeats(next, column)));
            }
        }
        let has_candidates = self.some.iter().any(|column| reader.keys.contains(column));
        if has_candidates && self.test.is_some() && !self.is_corrected() {
            match self.standing(DoubtName::UncorrectedTests) {
                None => significance::correct_candidates(&mut outcomes, &self.some),
                Some(_) => {
                    let message = "`some` takes the best of several tests, so a false positive is likelier than `alpha`";
                    reader
                        .doubts
                        .insert(DoubtName::UncorrectedTests.doubt(message, "add `correct: holm`"));
                }
            }
        }
        for CaseResult { case, finding, .. } in &mut outcomes {
            finding.case = describe(case);
            finding.levels = case
                .iter()
                .map(|(column, value)| (column.clone(), display_value(value)))
                .collect();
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
        let could_turn = evidence.inexact.is_some() && {
            let [at_worst, at_best] = [false, true].map(|holds| {
                let mut outcomes = evidence.outcomes.clone();
                let inexact = outcomes.iter_mut().filter(|outcome| outcome.is_inexact);
                inexact.for_each(|outcome| outcome.finding.holds = Some(holds));
                evidence.quantifiers.may_hold(&outcomes)
            });
            at_worst != at_best
        };
        let settled = evidence.outcomes.into_iter().filter(|one| !one.is_open);
        let findings = Vec::from_iter(settled.map(|outcome| outcome.finding));
        // A significant shortfall is not put in doubt by another group's missing value.
        let is_short =
            |finding: &Comparison| finding.shortfall.is_some() && finding.holds == Some(false);
        let is_defined =
            findings.iter().all(|finding| finding.holds.is_some()) || findings.iter().any(is_short);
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
        let idle = evidence.idle.iter().map(|column| ClaimRemark {
            name: None,
            text: format!(
                "`some` has nothing to choose from, since the values do not differ in `{column}`"
            ),
            standing: Standing::Idle,
        });
        let mut result = CellResult {
            lacks_data,
            is_personal: evidence.is_personal,
            is_excused: verdict == Verdict::NotTested,
            remarks: idle.collect(),
            ..CellResult::new(labels, verdict, reason, findings)
        };
        let of_tests = evidence
            .doubts
            .into_iter()
            .chain(evidence.inexact.filter(|_| could_turn && is_defined));
        let doubts = evidence
            .of_conditions
            .into_iter()
            .chain(of_tests.filter(|_| verdict != Verdict::NotTested));
        self.raise(doubts, &mut result);
        result
    }

    /// Makes the verdict undefined for the first of the doubts that the claim does not allow, and remarks on those that it does.
    fn raise(&self, doubts: impl IntoIterator<Item = Doubt>, result: &mut CellResult) {
        let mut refused = None;
        for doubt in doubts {
            match self.standing(doubt.name) {
                Some(standing) => result.remarks.push(ClaimRemark {
                    name: Some(doubt.name),
                    text: doubt.message,
                    standing,
                }),
                None => refused = refused.or(Some(doubt)),
            }
        }
        if let Some(doubt) = refused {
            (result.verdict, result.reason) =
                (Verdict::Undefined, format!("[{}] {doubt}", doubt.name));
        }
    }

    /// The reason that `differs` gives for this cell, and whether it expects an undefined value.
    fn known_difference(&self, labels: &Case) -> Option<(String, bool)> {
        marked(&self.differs, labels)
    }
}

/// The first of the `marks` that is about this cell: its reason, and whether it expects an undefined value.
fn marked(
    marks: &Option<OneOrMany<ScalarOr<Difference>>>,
    labels: &Case,
) -> Option<(String, bool)> {
    marks.as_deref()?.iter().find_map(|mark| match mark {
        ScalarOr::Scalar(reason) => Some((reason.to_string(), false)),
        ScalarOr::Map(known) => known
            .cells
            .admits(labels)
            .then(|| (known.reason.clone(), known.undefined)),
    })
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
