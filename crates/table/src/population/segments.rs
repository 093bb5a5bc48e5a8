//! Segments: the people who share their values in some columns.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Population, PopulationError};
use crate::Value;

/// The value in each of the columns that make segments. It has none for the whole population.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment(pub Vec<(String, Value)>);

impl Segment {
    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::fmt::Display for Segment {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let pairs = self
            .0
            .iter()
            .map(|(column, value)| format!("{column}={value}"));
        write!(out, "{}", pairs.format(", "))
    }
}

impl Population {
    /// Each combination of values that occurs in `columns`, in their order, with its rows. There is none without columns.
    pub fn segments(
        &self,
        columns: &[String],
    ) -> Result<Vec<(Segment, Vec<usize>)>, PopulationError> {
        let codes: Vec<_> = columns
            .iter()
            .map(|name| Ok(self.categories(name)?.1))
            .try_collect::<_, _, PopulationError>()?;
        let (mut members, mut key) = (BTreeMap::<Vec<u32>, Vec<usize>>::new(), Vec::new());
        for row in 0..codes.first().map_or(0, Vec::len) {
            key.clear();
            key.extend(codes.iter().map(|codes| codes[row]));
            match members.get_mut(&key) {
                Some(rows) => rows.push(row),
                None => drop(members.insert(key.clone(), vec![row])),
            }
        }
        let named = |rows: Vec<usize>| {
            let values = columns
                .iter()
                .map(|name| Ok((name.clone(), self.column(name)?.value(rows[0]))));
            Ok((
                Segment(values.try_collect::<_, _, PopulationError>()?),
                rows,
            ))
        };
        members.into_values().map(named).collect()
    }
}
