//! How one of several files wrote its numbers and columns, which its table no longer shows.

use std::collections::{BTreeMap, HashMap};

use effortlab_pipeline::kind::StageError;
use effortlab_table::{
    Table,
    doubt::About,
    read::{Decimal, Diagnostics},
};
use serde::{Deserialize, Serialize};

const KEY: &str = "effortlab.conventions";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Conventions {
    /// What all files must agree on, such as a column's unit, by topic.
    shared: BTreeMap<String, String>,
    decimal: Option<Decimal>,
    /// The columns that would hold other numbers under the other decimal mark.
    depend_on_decimal: Vec<String>,
}

impl Conventions {
    pub fn of(diagnostics: Diagnostics) -> Self {
        Self {
            shared: diagnostics.conventions,
            decimal: diagnostics.decimal,
            depend_on_decimal: diagnostics.depend_on_decimal,
        }
    }

    pub fn record_in(&self, table: Table) -> Table {
        table.with_metadata(KEY, serde_json::to_string(self).unwrap_or_default())
    }

    /// Refuses files that differ in what they must agree on. Gives the columns that their decimal marks put in doubt.
    pub fn compare(files: &[(&str, &Table)]) -> Result<BTreeMap<String, About>, StageError> {
        let recorded = |table: &Table| serde_json::from_str(table.metadata().get(KEY)?).ok();
        let all: Vec<(&str, Self)> = files
            .iter()
            .map(|(name, table)| (*name, recorded(table).unwrap_or_default()))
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
