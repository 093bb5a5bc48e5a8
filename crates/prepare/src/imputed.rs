//! The cells that were filled with a statistic, so that a split can fill them again from its training rows alone.

use serde::{Deserialize, Serialize};

use crate::missing::{Rule, statistic};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::{Column, Table, population::Population};

const KEY: &str = "effortlab.imputed";

/// By feature, the rule and the rows that it filled.
#[derive(Default, Serialize, Deserialize)]
pub struct Imputed(pub(crate) Vec<(String, Rule, Vec<usize>)>);

impl Imputed {
    /// What a table was marked with, unless its rows have changed since.
    pub fn of(table: &Table) -> Self {
        let marked = table
            .metadata()
            .get(KEY)
            .and_then(|text| serde_json::from_str::<(String, Self)>(text).ok());
        marked
            .filter(|(digest, imputed)| *digest == imputed.digest(table))
            .map(|(_, imputed)| imputed)
            .unwrap_or_default()
    }

    fn digest(&self, table: &Table) -> String {
        let columns = self
            .0
            .iter()
            .filter_map(|(name, ..)| Some((name.as_str(), table.get(name)?.clone())));
        Table::new(columns)
            .map(|filled| filled.digest().to_string())
            .unwrap_or_default()
    }

    /// The table, marked with these cells.
    pub fn mark(&self, table: Table) -> Table {
        match serde_json::to_string(&(self.digest(&table), self)) {
            Ok(text) if !self.0.is_empty() => table.with_metadata(KEY, text),
            _ => table,
        }
    }

    /// Some rows of the table that these cells are in.
    pub fn take(&self, table: &Table, rows: &[usize]) -> Table {
        self.among(rows).mark(table.take(rows))
    }

    /// Those of these cells that are in some rows, by their places among them.
    pub(crate) fn among(&self, rows: &[usize]) -> Self {
        let of_feature = |(name, rule, filled): &(String, Rule, Vec<usize>)| {
            let places = (0..rows.len()).filter(|at| filled.binary_search(&rows[*at]).is_ok());
            (name.clone(), *rule, places.collect())
        };
        Self(self.0.iter().map(of_feature).collect())
    }

    /// The same people, with these cells filled from the `training` rows.
    pub fn refill(
        &self,
        people: Population,
        training: &[usize],
        context: &Context,
    ) -> Result<Population, StageError> {
        if self.0.is_empty() {
            return Ok(people);
        }
        let (mut features, weights) = (
            people.features().to_vec(),
            people.weights().take(training.iter().copied()),
        );
        for (name, rule, filled) in self.0.iter().filter(|(.., filled)| !filled.is_empty()) {
            let values = &mut features[people.roles().feature(name)?];
            let known = training
                .iter()
                .map(|row| filled.binary_search(row).is_err().then(|| values[*row]));
            let Some(value) =
                statistic(*rule, &Column::floats(known), &weights).and_then(|value| value.number())
            else {
                return Err(StageError::new(format!(
                    "no training row has a value of `{name}` to fill the others with"
                ))
                .hint("give that feature `missing: {fill: VALUE}` in `prepare`"));
            };
            filled.iter().for_each(|row| values[*row] = value);
            context.note(
                format!("{name} filled"),
                format!("{} cells, from the training rows", filled.len()),
            );
        }
        Ok(people.with_values(features, people.labels().to_vec())?)
    }
}
