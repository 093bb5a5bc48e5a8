//! Claims: reading them from a pipeline, and judging one against the results.

mod compare;
mod pattern;
mod read;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

pub use read::{Claims, has_ended};
pub use settings::ClaimSettings;

use self::settings::{Condition, Relation};
use super::exceeds;
use crate::report::verdict::{CellResult, Comparison, Verdict};
use crate::table::select::{Estimate, ScalarOr, SelectError, Selection, display_value, identity};
use crate::table::{Gathered, Value};

/// A value for each key column.
type Case = Vec<(String, Value)>;

/// Finds the outputs that a selection's `from` names.
type GatherFn<'a> = &'a dyn Fn(&[String]) -> Result<Arc<Gathered>, SelectError>;

/// The estimates of one selection.
struct Estimates {
    keys: Vec<String>,
    cells: Vec<(Case, Estimate)>,
}

/// One test's result at one case.
struct CaseResult {
    case: Case,
    finding: Comparison,
}

/// Evaluates the selections of one cell of a claim, and records why values were missing or undefined.
struct SelectionReader<'a> {
    gather: GatherFn<'a>,
    suppress: usize,
    missing: IndexSet<String>,
    undefined: IndexSet<String>,
}

impl SelectionReader<'_> {
    /// Groups by the selection's `every`, then by those of `if_varying` that vary, then by `always`.
    fn read(
        &mut self,
        selection: &Selection,
        always: &[String],
        if_varying: &[String],
    ) -> Result<Estimates, SelectError> {
        let gathered = (self.gather)(&selection.from)?;
        let selected = selection.select(&gathered)?;
        let varying = if_varying.iter().filter(|column| {
            selected.varies(column) && !selection.reduced().any(|name| name == *column)
        });
        let keys = selection.every.iter().chain(varying).chain(always);
        let keys = Vec::from_iter(IndexSet::<_>::from_iter(keys.cloned()));
        let reasons = selected.absent.iter().map(|task| task.reason.clone());
        self.missing.extend(reasons);
        let mut cells = Vec::new();
        for cell in selected.estimates(&keys)? {
            let estimate = cell.content.unless_fewer_than(self.suppress);
            if estimate.mean.is_none() {
                let notes = estimate.notes.iter().map(ToString::to_string);
                self.undefined.extend(notes);
            }
            cells.push((keys.iter().cloned().zip(cell.key).collect(), estimate));
        }
        Ok(Estimates { keys, cells })
    }
}

impl ClaimSettings {
    /// The verdict on this claim, which is the cell of a matrix at `labels`.
    fn evaluate(
        &self,
        labels: &Case,
        gather: GatherFn,
        suppress: usize,
    ) -> Result<CellResult, SelectError> {
        let mut reader = SelectionReader {
            gather,
            suppress,
            missing: IndexSet::new(),
            undefined: IndexSet::new(),
        };
        let cell = |verdict, reason, findings| CellResult::new(labels, verdict, reason, findings);
        let mut unmet = None;
        for condition in self.conditions() {
            if condition.cells.admits(labels) && !self.is_met(condition, &mut reader)? {
                unmet = unmet.or(Some(condition.reason.clone()));
            }
        }
        let tested = self.test(&mut reader);
        // An untested claim still shows its comparisons, but ignores selection errors: its rows may be missing.
        if !reader.missing.is_empty() {
            let reason = Vec::from_iter(reader.missing).join("; ");
            return Ok(cell(Verdict::NotTested, reason, Vec::new()));
        }
        if let Some(reason) = unmet {
            let (_, findings) = tested.unwrap_or_default();
            return Ok(cell(Verdict::NotTested, reason, findings));
        }
        let (holds, findings) = tested?;
        let known = self
            .differences()
            .iter()
            .find_map(|difference| match difference {
                ScalarOr::Scalar(reason) => Some((reason.to_string(), false)),
                ScalarOr::Map(known) => known
                    .cells
                    .admits(labels)
                    .then(|| (known.reason.clone(), known.undefined)),
            });
        let (verdict, reason) = match (holds, known) {
            (Some(true), None) => (Verdict::Holds, String::new()),
            (Some(false), None) => (Verdict::Fails, String::new()),
            (Some(true), Some(_)) => (
                Verdict::Fails,
                "it is marked `differs`, but now holds; remove the mark".to_owned(),
            ),
            (Some(false), Some((reason, _))) | (None, Some((reason, true))) => {
                (Verdict::NotReproduced, reason)
            }
            (None, _) => (
                Verdict::Undefined,
                Vec::from_iter(reader.undefined).join("; "),
            ),
        };
        Ok(cell(verdict, reason, findings))
    }

    /// Whether the test holds (`None` if any value is undefined), and what it found.
    fn test(
        &self,
        reader: &mut SelectionReader,
    ) -> Result<(Option<bool>, Vec<Comparison>), SelectError> {
        let values = reader.read(&self.value, &self.pattern_columns(), &self.some)?;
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
            outcomes.extend(pattern::trend(trend, &values, within)?);
        }
        for CaseResult { case, finding } in &mut outcomes {
            finding.case = describe(case);
        }

        // For every combination of the other columns, some combination of the `some` columns passes all its tests.
        let is_some = |column: &str| self.some.iter().any(|name| name == column);
        let separately =
            |column: &str| !is_some(column) && values.keys.iter().any(|key| key == column);
        let holds = grouped(&outcomes, |outcome| &outcome.case, separately)
            .into_iter()
            .all(|(_, outcomes)| {
                // A test that does not depend on the `some` columns must hold for every candidate.
                let (free, bound): (Vec<_>, Vec<_>) =
                    grouped(outcomes, |outcome| &outcome.case, is_some)
                        .into_iter()
                        .partition(|(case, _)| !case.is_empty());
                let passes = |(_, outcomes): &(Case, Vec<&CaseResult>)| {
                    outcomes
                        .iter()
                        .all(|outcome| outcome.finding.holds == Some(true))
                };
                bound.iter().all(passes) && (free.is_empty() || free.iter().any(passes))
            });
        let findings = Vec::from_iter(outcomes.into_iter().map(|outcome| outcome.finding));
        let is_defined = !findings.is_empty() && findings.iter().all(|one| one.holds.is_some());
        Ok((is_defined.then_some(holds), findings))
    }

    fn is_met(
        &self,
        condition: &Condition,
        reader: &mut SelectionReader,
    ) -> Result<bool, SelectError> {
        let values = match &condition.value {
            ScalarOr::Scalar(value) => vec![value.clone()],
            ScalarOr::Map(selection) => {
                let cells = reader
                    .read(&self.with_default_from(selection), &[], &[])?
                    .cells;
                cells
                    .into_iter()
                    .map(|(_, estimate)| estimate.mean.map_or(Value::Null, Value::Float))
                    .collect()
            }
        };
        let bounds = [
            (Relation::AtLeast, condition.at_least),
            (Relation::AtMost, condition.at_most),
        ];
        let bounds: Vec<_> = bounds
            .into_iter()
            .filter_map(|(relation, bound)| Some((relation, bound?)))
            .collect();
        let wanted = condition
            .is
            .clone()
            .or(bounds.is_empty().then_some(Value::Bool(true)));
        Ok(values.iter().all(|value| {
            let within = |&(relation, bound): &(Relation, f64)| {
                value
                    .number()
                    .is_some_and(|number| compare::holds(relation, number, bound, 0.0))
            };
            wanted.as_ref().is_none_or(|wanted| wanted.matches(value)) && bounds.iter().all(within)
        }))
    }
}

/// "method=erm, attribute=sex".
fn describe(case: &Case) -> String {
    let pair = |(column, value): &(String, Value)| format!("{column}={}", display_value(value));
    Vec::from_iter(case.iter().map(pair)).join(", ")
}

/// `items` grouped by the columns of their cases that `is_key` selects, in order of first appearance.
fn grouped<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    case: impl Fn(&T) -> &Case,
    is_key: impl Fn(&str) -> bool,
) -> Vec<(Case, Vec<&'a T>)> {
    let mut groups = IndexMap::new();
    for item in items {
        let mut key = case(item).clone();
        key.retain(|(column, _)| is_key(column));
        let group = groups.entry(identity(key.iter().map(|(_, value)| value)));
        group.or_insert((key, Vec::new())).1.push(item);
    }
    groups.into_values().collect()
}
