//! One output of many tasks, each with its task's labels.

use indexmap::IndexSet;
use itertools::Itertools;

use super::{Column, Table, Value, metrics};
use crate::doubt::{About, Use};
use crate::population::{Roles, Weighting};
use effortlab_doubt::Doubt;

/// One task's output. Artifacts hold no axes or stage names: they are added here.
#[derive(Clone, Debug)]
pub struct Part {
    /// Axis and label, in the order of declaration. `stage` comes first when several stages are gathered.
    /// A label that is a number in the pipeline is a number here.
    pub labels: Vec<(String, Value)>,
    /// The output.
    pub table: Table,
}

/// A task that was skipped because optional data is missing.
#[derive(Clone, Debug)]
pub struct Absent {
    /// As in [`Part::labels`].
    pub labels: Vec<(String, Value)>,
    /// What is missing, with no path in it.
    pub reason: String,
}

/// All that a `from` names, in the order of the plan.
#[derive(Clone, Debug, Default)]
pub struct Gathered {
    /// The outputs that exist.
    pub parts: Vec<Part>,
    /// The tasks that were skipped.
    pub absent: Vec<Absent>,
}

impl Part {
    /// Whether a column has the name of an axis, and other values.
    fn hides_axis(&self, name: &str) -> bool {
        let label = self.labels.iter().find(|(axis, _)| axis == name);
        // Metrics gain their p-values unasked, and so give way to an axis of that name.
        let gives_way = name == metrics::P && metrics::is_metrics(&self.table);
        let both = label.zip(self.table.get(name).filter(|_| !gives_way));
        both.is_some_and(|((_, label), own)| own.values().any(|cell| !cell.matches(label)))
    }

    /// The label or the cell that a row has in `column`, with a note in words.
    pub fn get(&self, column: &str, row: usize) -> Option<Value> {
        if let Some((_, label)) = self.labels.iter().find(|(axis, _)| axis == column) {
            return Some(label.clone());
        }
        let note = metrics::words(&self.table, column, row).map(Value::Text);
        note.or_else(|| Some(self.table.get(column)?.value(row)))
    }
}

impl Gathered {
    /// The first doubt about any part's rows, or about the columns that are `used`.
    pub fn doubt(&self, used: &[(String, Use)]) -> Option<Doubt> {
        let used = used.iter().map(|(name, used)| (name.as_str(), *used));
        self.parts
            .iter()
            .find_map(|part| part.table.doubt(used.clone()))
    }

    /// All parts in one table for a stage. It has the metadata that they share, and their roles or else their weights.
    pub fn input(&self) -> Table {
        let (mut table, tables) = (self.table(), || self.parts.iter().map(|part| &part.table));
        table
            .metadata
            .retain(|key, value| tables().all(|own| own.metadata.get(key) == Some(value)));
        for (name, column) in &mut table.columns {
            if self.parts.iter().any(|part| part.hides_axis(name)) {
                *column = column.clone().doubted(name, About::HiddenAxis);
            }
        }
        let mut roles = tables().map(|own| Roles::of(own).ok());
        let first = roles.next().flatten();
        if let Some(roles) =
            first.and_then(|first| roles.try_fold(first, |all, own| all.merged(own?)))
        {
            return roles.mark(table);
        }
        match tables().map(Weighting::of).all_equal_value() {
            Ok(Some(weighting)) => weighting.mark(table),
            Ok(None) | Err(None) => table,
            Err(Some((one, other))) => {
                let way =
                    |way: Option<Weighting>| way.map_or("none".to_owned(), |way| way.to_string());
                table.doubted(&About::MixedWeights(vec![way(one), way(other)]))
            }
        }
    }

    /// All parts in one table for a reader, axes first and notes in words. An axis that shares its name with a column is headed `axis.NAME`.
    pub fn table(&self) -> Table {
        let worded = |part: &Part| metrics::worded(part.table.clone());
        let mut table = Table::stack(&Vec::from_iter(self.parts.iter().map(worded)));
        let labels = self.parts.iter().flat_map(|part| &part.labels);
        let axes: IndexSet<&str> = labels.map(|(axis, _)| axis.as_str()).collect();
        let part_of_row: Vec<usize> = (self.parts.iter().enumerate())
            .flat_map(|(index, part)| std::iter::repeat_n(index, part.table.rows()))
            .collect();
        for (position, axis) in axes.into_iter().enumerate() {
            let label = |part: &Part| {
                let found = part.labels.iter().find(|(name, _)| name == axis);
                found.map_or(Value::Null, |(_, label)| label.clone())
            };
            let labels = Column::from_values(&self.parts.iter().map(label).collect::<Vec<_>>());
            let name = table
                .get(axis)
                .map_or(axis.to_owned(), |_| format!("axis.{axis}"));
            table
                .columns
                .insert(position, (name, labels.take(&part_of_row)));
        }
        table
    }
}
