//! Reads a claim's selections, and keeps track of what their values lack.

use std::sync::Arc;

use indexmap::IndexSet;

use super::estimates::{Estimated, Estimates};
use super::{GatherFn, agree, omissions, restricted};
use super::{estimates::Slack, inexact};
use effortlab_doubt::Doubt;
use effortlab_table::select::{SelectError, Selected, Selection};

/// Evaluates the selections of one cell of a claim, and records why values were missing, undefined or doubtful.
pub(super) struct SelectionReader<'a> {
    gather: GatherFn<'a>,
    /// A value of fewer people's rows than this is personal.
    least: usize,
    /// Whether any value was.
    pub is_personal: bool,
    /// The rows of metrics that were read: each selection's `from`, and their parts and positions.
    pub metrics: Vec<(Vec<String>, Vec<[usize; 2]>)>,
    pub missing: IndexSet<String>,
    pub undefined: IndexSet<String>,
    pub doubts: IndexSet<Doubt>,
    /// The doubt to raise if the verdict turns on an inexact value.
    pub inexact: Option<Doubt>,
    /// The columns that any selection was grouped by.
    pub keys: IndexSet<String>,
}

impl<'a> SelectionReader<'a> {
    pub fn new(gather: GatherFn<'a>, least: usize) -> Self {
        Self {
            gather,
            least,
            is_personal: false,
            metrics: Vec::new(),
            missing: IndexSet::new(),
            undefined: IndexSet::new(),
            doubts: IndexSet::new(),
            inexact: None,
            keys: IndexSet::new(),
        }
    }

    /// Groups by the selection's `every`, then by those of `if_varying` that vary, then by `always`.
    pub fn read(
        &mut self,
        selection: &Selection,
        always: &[String],
        if_varying: &[String],
    ) -> Result<Estimates, SelectError> {
        let gathered = (self.gather)(&selection.from)?;
        let selected = selection.select(&gathered)?;
        let varying = if_varying.iter().filter(|column| {
            varies(&selected, column) && !selection.reduced().any(|name| name == *column)
        });
        let keys = selection.every.iter().chain(varying).chain(always);
        let keys = Vec::from_iter(IndexSet::<_>::from_iter(keys.cloned()));
        self.keys.extend(keys.iter().cloned());
        let reasons = selected.absent.iter().map(|task| task.reason.clone());
        self.missing.extend(reasons);
        let absent = Vec::from_iter(selected.absent.iter().map(|task| task.labels.clone()));

        let mut cells = Vec::new();
        for (cell, rows) in (selected.estimates(&keys)?.into_iter()).zip(selected.sources(&keys)?) {
            let estimate = cell.content;
            if estimate.mean.is_none() {
                let notes = estimate.notes.iter().map(ToString::to_string);
                self.undefined.extend(notes);
            }
            let mut cell = Estimated {
                case: keys.iter().cloned().zip(cell.key).collect(),
                estimate,
                rows: rows.content,
                ..Estimated::default()
            };
            for task in absent.iter().filter(|task| agree(task, &cell.case)) {
                // One more candidate can only raise a maximum, but it can move a mean either way.
                let joins = |extremes: &[String]| {
                    let rest = restricted(task, |axis| !extremes.iter().any(|name| name == axis));
                    let is_like =
                        |&[part, _]: &[usize; 2]| agree(&rest, &gathered.parts[part].labels);
                    !extremes.is_empty()
                        && !selection.skip_undefined
                        && cell.rows.iter().any(is_like)
                };
                let (may_rise, may_fall) =
                    (!joins(&selection.min_over), !joins(&selection.max_over));
                cell.may_rise |= may_rise;
                cell.may_fall |= may_fall;
            }
            cells.push(cell);
        }
        if self.least > 0 && selected.has_people() {
            let mut sizes = selected
                .people(&keys)?
                .into_iter()
                .flat_map(|cell| cell.content);
            self.is_personal |= sizes.any(|people| people < self.least);
        }
        if !selected.has_people() {
            let rows = cells.iter().flat_map(|cell| cell.rows.iter().copied());
            self.metrics.push((selection.from.to_vec(), rows.collect()));
        }
        let mut estimates = Estimates {
            keys,
            cells,
            absent,
            gathered: Arc::clone(&gathered),
        };
        for at in 0..estimates.cells.len() {
            estimates.cells[at].slack = Slack::of(&estimates, &estimates.cells[at].rows, selection);
        }
        self.inexact = self.inexact.take().or_else(|| inexact::doubt(&estimates));
        self.doubts
            .extend(omissions::doubts(&estimates, selection, if_varying));
        let of_columns = gathered.doubt(&selection.uses(&estimates.keys));
        self.doubts.extend(of_columns);
        Ok(estimates)
    }
}

/// Whether the rows differ in `column`, or would if no task had been skipped.
fn varies(selected: &Selected, column: &str) -> bool {
    selected.varies(column)
        || selected.constant(column).is_some_and(|constant| {
            let present = vec![(column.to_owned(), constant)];
            (selected.absent.iter()).any(|task| !agree(&task.labels, &present))
        })
}
