//! The tables and figures of reports. The same inputs give the same bytes, and users' text stays text in every format.

pub mod chart;
mod csv_file;
pub mod escape;
pub mod figure;
pub mod files;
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

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use figure::ExportSettings;
pub use labels::Style;
pub use manuscript::{Caption, LatexSettings};
pub use section::{Headline, Report, Section};

use effortlab_table::Value;
use effortlab_table::select::{SelectError, Selected, identity};

/// A figure's files for a manuscript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    /// By extension, in hexadecimal, since the artifact holds an exhibit as JSON.
    pub files: BTreeMap<String, String>,
    pub caption: Caption,
    /// The notes, without the author's caption.
    pub notes: Vec<String>,
}

/// A table or figure in all its formats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exhibit {
    Table {
        html: String,
        markdown: String,
        latex: String,
        csv: String,
        #[serde(default)]
        tabular: Option<String>,
        /// Its parts, if the page has yet to add published values.
        #[serde(default)]
        draft: Option<Box<table::Draft>>,
    },
    Figure {
        svg: String,
        narrow_svg: String,
        csv: String,
        notes: Vec<String>,
        #[serde(default)]
        exported: Option<Box<Exported>>,
    },
    /// A stage's own files in hexadecimal, by what tells them apart and by extension.
    Files {
        items: BTreeMap<String, BTreeMap<String, String>>,
        caption: Caption,
    },
    /// There was nothing to show, for the reasons in `notes`.
    Missing { notes: Vec<String> },
}

impl Exhibit {
    /// A short hash of the results that it shows, which nothing else changes.
    pub fn stamp(&self) -> Option<String> {
        match self {
            Self::Table { csv, .. } | Self::Figure { csv, .. } => Some(stamp([csv])),
            Self::Files { items, .. } => Some(stamp(items.values().flat_map(BTreeMap::values))),
            Self::Missing { .. } => None,
        }
    }
}

fn stamp<'a>(contents: impl IntoIterator<Item = &'a String>) -> String {
    effortlab_table::Digest::of_fields(contents).short()
}

/// What an exported file says of its results.
pub fn stamp_text(stamp: &str) -> String {
    format!("effortlab results {stamp}")
}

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
    let distinct = keys.unique_by(|key| identity(*key));
    let mut distinct = Vec::from_iter(distinct.map(<[_]>::to_vec));
    selected.sort(columns, &mut distinct, |key| key);
    distinct
}

/// The error in a setting `decimals`.
fn check_decimals(decimals: Option<usize>) -> Option<SelectError> {
    let hint = "a number holds no more digits than that";
    (decimals > Some(15)).then(|| SelectError::new("`decimals` is over 15", hint))
}
