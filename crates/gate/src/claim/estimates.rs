//! The values that a claim's selection gives.

use std::sync::Arc;

use super::Case;

use effortlab_note::Note;
use effortlab_table::{Gathered, Value, metrics, select::Estimate};

/// The estimates of one selection.
#[derive(Default)]
pub(super) struct Estimates {
    pub keys: Vec<String>,
    pub cells: Vec<Estimated>,
    /// The labels of the skipped tasks that could have added rows.
    pub absent: Vec<Case>,
    pub gathered: Arc<Gathered>,
}

/// The estimate at one combination of the key columns' values.
#[derive(Default)]
pub(super) struct Estimated {
    pub case: Case,
    pub estimate: Estimate,
    /// The rows behind it, as positions of a gathered part and of its row.
    pub rows: Vec<[usize; 2]>,
    /// Whether the rows of skipped tasks could raise it.
    pub may_rise: bool,
    /// Whether they could lower it.
    pub may_fall: bool,
    /// What a search that may miss its goal leaves open.
    pub slack: Slack,
}

/// How far below and above an estimate the truth can lie.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Slack {
    pub below: f64,
    pub above: f64,
}

impl Estimates {
    /// A number, as the one estimate of no rows.
    pub fn constant(mean: Option<f64>) -> Self {
        let mut cell = Estimated::default();
        cell.estimate.mean = mean;
        Self {
            cells: vec![cell],
            ..Self::default()
        }
    }

    pub fn has_key(&self, column: &str) -> bool {
        self.keys.iter().any(|key| key == column)
    }

    /// A label or cell of one of the gathered rows; null if it has no such column.
    pub fn value(&self, [part, row]: [usize; 2], column: &str) -> Value {
        self.gathered.parts[part]
            .get(column, row)
            .unwrap_or_default()
    }

    /// The note of a row of metrics.
    pub fn note(&self, [part, row]: [usize; 2]) -> Note {
        metrics::note(&self.gathered.parts[part].table, row)
    }
}

impl Estimated {
    /// Whether it lacks the rows of a skipped task.
    pub fn is_partial(&self) -> bool {
        self.may_rise || self.may_fall
    }

    /// Whether the rows of skipped tasks could move it in this direction.
    pub fn may_move(&self, upwards: bool) -> bool {
        if upwards {
            self.may_rise
        } else {
            self.may_fall
        }
    }
}
