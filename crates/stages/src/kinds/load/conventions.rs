//! What one of several files is compared by: how it wrote its numbers and columns, and a checksum.

use std::collections::{BTreeMap, HashMap};
use std::num::Wrapping;

use effortlab_pipeline::kind::StageError;
use effortlab_table::{
    Column, Table, Value,
    distinct::Distinct,
    doubt::About,
    read::{Decimal, Diagnostics},
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const KEY: &str = "effortlab.conventions";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Conventions {
    /// What all files must agree on, such as a column's unit, by topic.
    shared: BTreeMap<String, String>,
    decimal: Option<Decimal>,
    /// The columns that would hold other numbers under the other decimal mark.
    depend_on_decimal: Vec<String>,
    /// Equal for files with the same rows in any order, and seldom otherwise.
    pub checksum: u64,
}

/// The checksum covers so many columns, so that the others need not be decoded.
const SUMMED_COLUMNS: usize = 4;

/// The sum of the cells' bits, which is the same for a whole number and its float.
pub(super) fn checksum<'a>(columns: impl Iterator<Item = &'a Column>) -> u64 {
    let of_column = |column: &Column| -> Wrapping<u64> {
        match column.numbers() {
            Some(numbers) => numbers
                .iter()
                .map(|number| Wrapping(number.to_bits()))
                .sum(),
            None => {
                let distinct = Distinct::of(column);
                let of_value = |value: &Value| {
                    value
                        .to_string()
                        .bytes()
                        .fold(Wrapping(0_u64), |sum, byte| {
                            sum * Wrapping(257) + Wrapping(u64::from(byte))
                        })
                };
                let sums = Vec::from_iter(distinct.values.iter().map(of_value));
                distinct.per_row_or(&sums, Wrapping(0)).iter().sum()
            }
        }
    };
    columns.map(of_column).sum::<Wrapping<u64>>().0
}

impl Conventions {
    pub fn of(diagnostics: Diagnostics, table: &Table) -> Self {
        let columns = table.columns().sorted_by_key(|(name, _)| *name);
        let step = table.names().len().div_ceil(SUMMED_COLUMNS).max(1);
        Self {
            checksum: checksum(columns.step_by(step).map(|(_, column)| column)),
            shared: diagnostics.conventions,
            decimal: diagnostics.decimal,
            depend_on_decimal: diagnostics.depend_on_decimal,
        }
    }

    pub fn record_in(&self, table: Table) -> Table {
        table.with_metadata(KEY, serde_json::to_string(self).unwrap_or_default())
    }

    pub fn recorded_in(table: &Table) -> Self {
        let recorded = table
            .metadata()
            .get(KEY)
            .map(|text| serde_json::from_str(text));
        recorded.and_then(Result::ok).unwrap_or_default()
    }

    /// Refuses files that differ in what they must agree on. Gives the columns that their decimal marks put in doubt.
    pub fn compare(files: &[(&str, &Table)]) -> Result<BTreeMap<String, About>, StageError> {
        let all: Vec<(&str, Self)> = files
            .iter()
            .map(|(name, table)| (*name, Self::recorded_in(table)))
            .collect();
        let with_mark = |mark| {
            all.iter()
                .find(|(_, own)| own.decimal == Some(mark))
                .map(|(name, _)| *name)
        };
        let [with_point, with_comma] = [Decimal::Point, Decimal::Comma].map(with_mark);
        let (mut seen, mut doubts) = (HashMap::new(), BTreeMap::new());
        for (name, conventions) in &all {
            for (topic, own) in &conventions.shared {
                let (first, theirs) = *seen.entry(topic).or_insert((name, own));
                if own != theirs {
                    let message =
                        format!("{name} and {first} differ in {topic}: {own} and {theirs}");
                    let hint = "write the files alike, or load them apart and unite them in `sql`";
                    return Err(StageError::new(message).hint(hint));
                }
            }
            let other = if conventions.decimal == Some(Decimal::Comma) {
                with_point
            } else {
                with_comma
            };
            for (column, other) in conventions
                .depend_on_decimal
                .iter()
                .zip(other.into_iter().cycle())
            {
                let (file, other) = ((*name).to_owned(), other.to_owned());
                doubts
                    .entry(column.clone())
                    .or_insert(About::MixedMarks { file, other });
            }
        }
        Ok(doubts)
    }
}
