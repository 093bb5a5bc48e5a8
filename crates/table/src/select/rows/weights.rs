//! The weights of a selection's rows, where they are people's.

use std::collections::HashMap;

use super::{Cell, Row, SelectError, Selected, finite};
use crate::population::{WeightKind, Weighting};
use crate::{Gathered, Part};
use effortlab_numeric::weights::Weights;

/// The weighting of each gathered table that has one.
pub(super) struct Weightings(HashMap<*const Part, Weighting>);

impl Weightings {
    pub fn of(gathered: &Gathered) -> Self {
        let weighting = |part: &Part| Some((std::ptr::from_ref(part), Weighting::of(&part.table)?));
        Self(gathered.parts.iter().filter_map(weighting).collect())
    }

    fn of_row(&self, row: &Row) -> Option<&Weighting> {
        self.0.get(&std::ptr::from_ref(row.part))
    }

    /// How many people a row is, as `suppress` counts them.
    pub fn size_of(&self, row: &Row) -> usize {
        let counts = self.of_row(row).filter(|by| by.kind == WeightKind::Count);
        counts
            .and_then(|by| weight(row, by))
            .map_or(1, |count| count as usize)
    }

    /// The weights of rows that are summarised together.
    pub fn weights(&self, rows: &[Row]) -> Result<Weights, SelectError> {
        let shared = rows.first().and_then(|row| self.of_row(row));
        if rows.iter().any(|row| self.of_row(row) != shared) {
            return Err(SelectError::new(
                "rows that are weighted in different ways cannot be pooled",
                "keep their tables apart, or give them the same `weight` or `count` in `prepare`",
            ));
        }
        let Some(by) = shared else {
            return Ok(Weights::Equal);
        };
        let values: Option<Vec<f64>> = rows.iter().map(|row| weight(row, by)).collect();
        values.map(|values| by.kind.weights(values)).ok_or_else(|| {
            SelectError::new(
                format!("a row has no weight above 0 in `{}`", by.column),
                "pass the table through `prepare` again",
            )
        })
    }
}

fn weight(row: &Row, by: &Weighting) -> Option<f64> {
    finite(&row.part.table.get(&by.column)?.value(row.index)).filter(|weight| *weight > 0.0)
}

impl Selected<'_> {
    /// For each cell of [`Selected::samples`], the weights of its values; nothing if no table has weights.
    pub fn weights(&self, keys: &[String]) -> Result<Vec<Cell<Weights>>, SelectError> {
        let weightings = Weightings::of(self.gathered);
        match weightings.0.is_empty() {
            true => Ok(Vec::new()),
            false => self.cells(keys, |rows| weightings.weights(rows)),
        }
    }
}
