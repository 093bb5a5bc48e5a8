//! Tables, figures and pages. The same inputs give the same bytes, and users' text stays text in every format.

pub mod chart;
pub mod claim_warning;
mod csv_file;
pub mod escape;
mod figure;
mod labels;
pub mod number;
pub mod page;
mod section;
mod suppress;
pub mod table;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::HashSet;

pub use labels::Style;
pub use section::{Exhibit, Report, Section};

use crate::stage::{Gather, Mention};
use crate::table::Value;
use crate::table::select::{SelectError, Selected, Selection, identity};

/// The most cells that a table, or marks that a figure, may have.
const MAX_CELLS: usize = 200_000;

/// What the engine must check and gather for the selection at `place`, which shows the `keys` columns separately.
pub fn gather(place: &str, selection: &Selection, keys: &[String]) -> Gather {
    let mentions = selection
        .mentions(keys)
        .into_iter()
        .map(|(column, values)| Mention { column, values });
    Gather {
        place: place.to_owned(),
        from: selection.from.to_vec(),
        mentions: mentions.collect(),
        ..Gather::default()
    }
}

fn too_large(size: usize) -> SelectError {
    SelectError::new(
        format!("this would show {size} values, and the limit is {MAX_CELLS}"),
        "narrow `where`, or show their distribution in a histogram",
    )
}

/// The different `keys`, which are values in `columns`, in the order to show them.
fn combinations<'a>(
    keys: impl Iterator<Item = &'a [Value]>,
    columns: &[String],
    selected: &Selected,
) -> Vec<Vec<Value>> {
    let mut seen = HashSet::new();
    let mut distinct: Vec<Vec<Value>> = keys
        .filter(|key| seen.insert(identity(*key)))
        .map(<[_]>::to_vec)
        .collect();
    selected.sort(columns, &mut distinct, |key| key);
    distinct
}
