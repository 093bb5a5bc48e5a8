//! The rows left after filtering, with their original indices for error messages.

use std::borrow::Cow;

use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, ColumnType, Table, Value, distinct::finite_numbers};

/// A subset of a table's rows.
pub struct Rows {
    table: Table,
    /// The numbers of the rows that are left, unless that is all.
    kept: Option<(Vec<usize>, Column)>,
}

impl Rows {
    /// Every row of a table.
    pub fn all(table: Table) -> Self {
        Self { kept: None, table }
    }

    /// Their numbers in the table, from 0.
    pub fn indices(&self) -> Cow<'_, [usize]> {
        match &self.kept {
            Some((indices, _)) => indices.into(),
            None => (0..self.table.rows()).collect(),
        }
    }

    /// A column's cells in these rows; `place` is the setting that names it.
    pub fn column(&self, name: &str, place: &str) -> Result<Column, StageError> {
        let column = self
            .table
            .column(name)
            .map_err(|error| StageError::from(error).at(place))?;
        Ok(match &self.kept {
            Some((_, rows)) => column.take_at(rows),
            None => column.clone(),
        })
    }

    /// Raises the doubt, if there is one, that these rows of a column have for this use.
    pub fn raise_doubts(
        &self,
        name: &str,
        used: Use,
        place: &str,
        context: &Context,
    ) -> Result<(), StageError> {
        let doubts = self.table.get(name).map_or(&[][..], Column::doubts);
        if !doubts.iter().any(|doubt| doubt.about.bears_on(used)) {
            return Ok(());
        }
        context
            .raise(self.column(name, place)?.doubt(used))
            .map_err(|error| error.at(place))
    }

    /// A column as numbers, NaN where missing; `fix` is the error's hint if a cell is not numeric.
    pub fn numbers(&self, name: &str, place: &str, fix: &str) -> Result<Vec<f64>, StageError> {
        let column = self.column(name, place)?;
        finite_numbers(&column).map_err(|row| {
            self.fault(name, row, &column.value(row), "is not a finite number")
                .at(place)
                .hint(fix)
        })
    }

    /// An error about one cell.
    pub fn fault(&self, column: &str, row: usize, value: &Value, problem: &str) -> StageError {
        StageError::new(format!(
            "column `{column}`, row {}: `{value}` {problem}",
            self.indices()[row] + 1
        ))
    }

    /// Fails if a column has missing values.
    pub fn require_present(&self, name: &str, place: &str, fix: &str) -> Result<(), StageError> {
        let present = present(&self.column(name, place)?);
        let Some(first) = present.iter().position(|&present| !present) else {
            return Ok(());
        };
        let count = present.iter().filter(|&&present| !present).count();
        let message = format!(
            "column `{name}` is missing in {count} of {} rows, first in row {}",
            present.len(),
            self.indices()[first] + 1
        );
        Err(StageError::new(message).at(place).hint(fix))
    }

    /// Keeps the rows that pass a test, and records how many did and did not.
    pub fn retain(
        &mut self,
        passes: &[bool],
        test: &str,
        place: &str,
        context: &Context,
    ) -> Result<(), StageError> {
        let mut indices = self.indices().into_owned();
        let (before, mut passes) = (indices.len(), passes.iter());
        indices.retain(|_| passes.next() == Some(&true));
        let kept = indices.len();
        if kept < before {
            let rows = Column::row_numbers(&indices, self.table.rows());
            self.kept = Some((indices, rows));
        }
        if kept == 0 {
            return Err(StageError::new(format!("none of the {before} rows has {test}")).at(place));
        }
        context.note(test, format!("kept {kept}, dropped {}", before - kept));
        Ok(())
    }
}

/// Which cells hold a value.
pub fn present(column: &Column) -> Vec<bool> {
    match column.kind() {
        ColumnType::Float => (column.numbers().unwrap_or_default().iter())
            .map(|number| !number.is_nan())
            .collect(),
        _ if column.missing() == 0 => vec![true; column.len()],
        _ => (0..column.len()).map(|row| column.holds(row)).collect(),
    }
}
