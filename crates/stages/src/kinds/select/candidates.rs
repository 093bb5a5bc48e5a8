//! The candidates of one model selection, and why each is chosen or excluded.

use std::collections::HashMap;

use itertools::{Itertools, chain};

use super::{CHOICES_COLUMNS, Constraint, Undefined};
use effortlab_pipeline::kind::Context;
use effortlab_pipeline::kind::StageError;
use effortlab_table::select::REPEATS;
use effortlab_table::select::{SelectError, Selection, identity};
use effortlab_table::{Column, Gathered, Part, Table, TableError, Value, number::is_float32_of};

/// Relative differences up to this are floating-point error, and count as ties.
const RELATIVE_TOLERANCE: f64 = 1e-12;

struct Candidate {
    /// Its labels on the axes in `over`.
    labels: Vec<Value>,
    /// The objective's value, then each constraint's.
    numbers: Vec<Option<f64>>,
    /// Why it won or lost, once that is known.
    reason: Option<String>,
}

pub(super) struct Candidates<'a> {
    over: &'a [String],
    all: Vec<Candidate>,
    /// Whether some mean left out undefined values.
    skipped_values: bool,
}

fn exceeds(number: f64, limit: f64) -> bool {
    number - limit > RELATIVE_TOLERANCE * number.abs().max(limit.abs())
        && !is_float32_of(number, limit)
        && !is_float32_of(limit, number)
}

/// Formats a number to six significant digits.
fn rounded(number: f64) -> String {
    format!("{number:.5e}")
        .parse()
        .unwrap_or(number)
        .to_string()
}

impl<'a> Candidates<'a> {
    pub fn new(over: &'a [String], parts: &[Part]) -> Self {
        let candidate = |part: &Part| {
            let label = |axis| {
                part.labels
                    .iter()
                    .find(|(name, _)| name == axis)
                    .map_or(Value::Null, |(_, label)| label.clone())
            };
            Candidate {
                labels: over.iter().map(label).collect(),
                numbers: Vec::new(),
                reason: None,
            }
        };
        Self {
            over,
            all: parts.iter().map(candidate).collect(),
            skipped_values: false,
        }
    }

    /// A candidate as `rate=0.1, lambda=0.5`.
    pub fn name(&self, index: usize) -> String {
        let labels = self.over.iter().zip(&self.all[index].labels);
        labels
            .filter(|(_, label)| !label.is_null())
            .map(|(axis, label)| format!("{axis}={label}"))
            .join(", ")
    }

    /// Appends each candidate's value of the objective or of one constraint.
    pub fn add_metric(
        &mut self,
        selection: &Selection,
        gathered: &Gathered,
        undefined: Undefined,
        context: &Context,
    ) -> Result<(), StageError> {
        let stage_error = |error: SelectError| StageError::new(error.message).hint(error.hint);
        let cells = selection
            .select(gathered)
            .and_then(|rows| rows.estimates(self.over))
            .map_err(stage_error)?;
        let defined = cells
            .iter()
            .map(|cell| &cell.content)
            .filter(|estimate| estimate.mean.is_some());
        for ((one, next), column) in defined.tuple_windows().cartesian_product(REPEATS) {
            context.raise(one.unequal_repeats(next, column))?;
        }
        let estimates: HashMap<_, _> = cells
            .iter()
            .map(|cell| (identity(&cell.key), &cell.content))
            .collect();
        for index in 0..self.all.len() {
            let Some(estimate) = estimates.get(&identity(&self.all[index].labels)) else {
                let message = format!("the rule has no number for {}", self.name(index));
                return Err(StageError::new(message)
                    .hint("measure every candidate, and keep `where` off the axes in `over`"));
            };
            if estimate.mean.is_none() {
                let why = (estimate.notes.first()).map_or("undefined".into(), ToString::to_string);
                let why = format!(
                    "{why} ({} of {} values)",
                    estimate.undefined, estimate.values
                );
                if undefined == Undefined::Error {
                    let message = format!("{} cannot be judged: {why}", self.name(index));
                    return Err(StageError::new(message)
                        .hint("set `undefined: exclude` to pass over such candidates"));
                }
                self.all[index].reason.get_or_insert(why);
            }
            self.skipped_values |= estimate.mean.is_some() && estimate.undefined > 0;
            self.all[index].numbers.push(estimate.mean);
        }
        Ok(())
    }

    /// The candidates not yet excluded, each with its value in `column`.
    fn remaining(&self, column: usize) -> Vec<(usize, f64)> {
        let all = self.all.iter().enumerate();
        all.filter(|(_, candidate)| candidate.reason.is_none())
            .filter_map(|(index, candidate)| Some((index, candidate.numbers[column]?)))
            .collect()
    }

    /// Excludes the candidates whose value in `column` violates the constraint.
    pub fn constrain(&mut self, column: usize, constraint: &Constraint) {
        let remaining = self.remaining(column);
        let numbers = || remaining.iter().map(|&(_, number)| number);
        let lowest = numbers().fold(f64::INFINITY, f64::min);
        let highest = numbers().fold(f64::NEG_INFINITY, f64::max);
        let near_lowest = constraint.near_lowest.map(|margin| lowest + margin);
        let near_highest = constraint.near_highest.map(|margin| highest - margin);
        let upper = chain(constraint.at_most, near_lowest).reduce(f64::min);
        let lower = chain(constraint.at_least, near_highest).reduce(f64::max);
        for &(index, number) in &remaining {
            let (side, limit) = match (upper, lower) {
                (Some(limit), _) if exceeds(number, limit) => ("above", limit),
                (_, Some(limit)) if exceeds(limit, number) => ("below", limit),
                _ => continue,
            };
            let (number, limit) = (rounded(number), rounded(limit));
            let reason = format!("fails condition {column}: {number} is {side} {limit}");
            self.all[index].reason = Some(reason);
        }
    }

    /// Returns the index of the best remaining candidate, and records a reason for each.
    pub fn choose(&mut self, highest: bool) -> Result<usize, StageError> {
        let remaining = self.remaining(0);
        let beats = |new: f64, old: f64| {
            if highest {
                exceeds(new, old)
            } else {
                exceeds(old, new)
            }
        };
        let best = remaining
            .iter()
            .copied()
            .reduce(|old, new| if beats(new.1, old.1) { new } else { old });
        let Some((winner, best)) = best else {
            let reason = |index: usize| {
                let reason = self.all[index].reason.as_deref().unwrap_or_default();
                format!("{}: {reason}", self.name(index))
            };
            let count = self.all.len();
            let reasons = (0..count).take(3).map(reason).join("; ");
            let message = format!("none of the {count} candidates is left ({reasons})");
            return Err(StageError::new(message)
                .at("subject_to")
                .hint("loosen the rule or widen the sweep"));
        };
        let (most, worse) = if highest {
            ("highest", "lower")
        } else {
            ("lowest", "higher")
        };
        for &(index, number) in &remaining {
            self.all[index].reason = Some(match (index == winner, beats(best, number)) {
                (true, _) => format!("the {most} value of the {} that qualify", remaining.len()),
                (false, true) => format!("a {worse} value than the chosen one"),
                (false, false) => "tied with the chosen one, which comes first".to_owned(),
            });
        }
        Ok(winner)
    }

    /// A note on undefined values, if there were any.
    pub fn undefined_note(&self) -> Option<&'static str> {
        let excluded = self
            .all
            .iter()
            .any(|candidate| candidate.numbers.contains(&None));
        match (excluded, self.skipped_values) {
            (true, _) => Some(
                "candidates with undefined values were passed over; the `choices` output names them",
            ),
            (false, true) => Some(
                "some candidates were judged on fewer seeds than others, since undefined values were skipped",
            ),
            (false, false) => None,
        }
    }

    /// The `choices` output: each candidate's labels, values and outcome.
    pub fn table(&self, winner: usize) -> Result<Table, TableError> {
        let [value, chosen, reason] = CHOICES_COLUMNS.map(String::from);
        let all = || self.all.iter();
        let mut columns = Vec::new();
        for (position, axis) in self.over.iter().enumerate() {
            let labels: Vec<Value> = all()
                .map(|candidate| candidate.labels[position].clone())
                .collect();
            columns.push((axis.clone(), Column::from_values(&labels)));
        }
        let conditions = (1..self.all[winner].numbers.len()).map(|at| format!("condition_{at}"));
        for (position, name) in chain([value], conditions).enumerate() {
            let numbers = all().map(|candidate| candidate.numbers[position]);
            columns.push((name, Column::floats(numbers)));
        }
        let flags = Column::bools((0..self.all.len()).map(|index| index == winner));
        let reasons = Column::texts(all().map(|candidate| candidate.reason.as_ref()));
        Table::new(chain(columns, [(chosen, flags), (reason, reasons)]))
    }
}
