//! The tables and figures of reports. The same inputs give the same bytes, and users' text stays text in every format.

pub mod chart;
mod csv_file;
pub mod escape;
pub mod figure;
mod labels;
mod manuscript;
pub mod math;
pub mod named;
mod section;
pub mod statistic;
mod suppress;
pub mod table;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use figure::ExportSettings;
pub use labels::Style;
pub use manuscript::{Caption, LatexSettings};
pub use section::{Exhibit, Exported, Headline, Report, Section};

use effortlab_table::Value;
use effortlab_table::select::{SelectError, Selected, identity};

/// The most cells that a table, or marks that a figure, may have.
const MAX_CELLS: usize = 200_000;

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

/// The error in a setting `decimals`.
fn check_decimals(decimals: Option<usize>) -> Option<SelectError> {
    let hint = "a number holds no more digits than that";
    (decimals > Some(15)).then(|| SelectError::new("`decimals` is over 15", hint))
}
