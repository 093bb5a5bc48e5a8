//! Selections: the one way in which claims, tables and figures pick numbers out of gathered outputs.
//!
//! A selection never averages what the user did not ask it to. Only `seed` and `fold` are averaged by default;
//! anything else that varies among the rows behind one number is an error.

mod estimate;
mod filter;
mod one_or_many;
mod rows;
pub mod samples;
#[cfg(test)]
mod tests;

pub use estimate::Estimate;
pub use filter::{Alternative, Filter};
pub use one_or_many::{Either, OneOrMany, ScalarOr};
pub(crate) use rows::Person;
pub use rows::{Cell, Selected, display_value, identity};

use super::Value;
use crate::doubt::Use;

/// The columns that identify the repeats of one experiment.
pub const REPEATS: [&str; 2] = ["seed", "fold"];

/// A row's position in its table, counted from 1. It can be named like a column.
pub const ROW: &str = "row";

/// The column that is read unless another is named.
pub const VALUE: &str = "value";

/// Why a selection gives no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}; {hint}")]
pub struct SelectError {
    pub message: String,
    pub hint: String,
}

impl SelectError {
    /// An error with its cause and its fix.
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: hint.into(),
        }
    }
}

/// Declares settings that hold a selection's keys beside their own.
///
/// Serde's `flatten` would do the same, but it lets unknown keys through and loses their positions.
#[macro_export]
macro_rules! with_selection {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        #[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        $(#[$attribute])*
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// `STAGE` or `STAGE.OUTPUT`. A list of them adds the column `stage`.
            #[serde(default, skip_serializing)]
            pub from: $crate::select::OneOrMany<String>,
            /// The rows to keep: a map from column to value, list of values or bounds; or a list of such maps, any of which may match.
            #[serde(default, rename = "where")]
            pub filter: $crate::select::Filter,
            /// The column that holds the numbers. Default: `value`.
            #[serde(default = "default_column")]
            pub column: String,
            /// Columns to group by, giving one result per value.
            #[serde(default)]
            pub every: $crate::select::OneOrMany<String>,
            /// Columns to average over, besides `seed` and `fold`. `row` averages over a table's rows.
            #[serde(default)]
            pub mean_over: $crate::select::OneOrMany<String>,
            /// Columns over which the largest value is taken, before any averaging.
            #[serde(default)]
            pub max_over: $crate::select::OneOrMany<String>,
            /// Columns over which the smallest value is taken, before any averaging.
            #[serde(default)]
            pub min_over: $crate::select::OneOrMany<String>,
            /// Leave undefined values out of a mean, and count them. Default: one of them makes the mean undefined.
            #[serde(default)]
            pub skip_undefined: bool,
            $($own)*
        }

        impl $name {
            /// The selection alone.
            pub fn selection(&self) -> $crate::select::Selection {
                $crate::select::Selection {
                    from: self.from.clone(),
                    filter: self.filter.clone(),
                    column: self.column.clone(),
                    every: self.every.clone(),
                    mean_over: self.mean_over.clone(),
                    max_over: self.max_over.clone(),
                    min_over: self.min_over.clone(),
                    skip_undefined: self.skip_undefined,
                }
            }
        }
    };
}
pub use crate::with_selection;

with_selection! {
    /// Numbers picked from the outputs of one or more stages.
    pub struct Selection {}
}

/// [`VALUE`], for serde. A module that uses [`with_selection`] must import it.
pub fn default_column() -> String {
    VALUE.to_owned()
}

impl Selection {
    /// This selection with its unset keys taken from `outer`. Its own conditions take precedence, column by column.
    pub fn within(&self, outer: &Selection) -> Selection {
        let or_outer = |own: &OneOrMany<String>, outer: &OneOrMany<String>| {
            if own.is_empty() {
                outer.clone()
            } else {
                own.clone()
            }
        };
        Selection {
            from: or_outer(&self.from, &outer.from),
            filter: self.filter.within(&outer.filter),
            every: or_outer(&self.every, &outer.every),
            mean_over: or_outer(&self.mean_over, &outer.mean_over),
            max_over: or_outer(&self.max_over, &outer.max_over),
            min_over: or_outer(&self.min_over, &outer.min_over),
            skip_undefined: self.skip_undefined || outer.skip_undefined,
            ..self.selection()
        }
    }

    /// The errors that can be found without data, when the columns in `keys` are shown separately.
    pub fn check(&self, keys: &[String]) -> Vec<SelectError> {
        let mut faults = self.filter.check();
        if self.from.is_empty() {
            faults.push(SelectError::new(
                "a selection needs `from`",
                "name the stage to read, as in `from: audit`",
            ));
        }
        if !self.max_over.is_empty() && !self.min_over.is_empty() {
            faults.push(SelectError::new(
                "`max_over` and `min_over` are both set",
                "keep one of them",
            ));
        }
        for column in self.reduced().filter(|column| keys.contains(column)) {
            faults.push(SelectError::new(
                format!("`{column}` is both shown separately and reduced to one value"),
                "take it out of `mean_over`, `max_over` or `min_over`",
            ));
        }
        faults
    }

    /// The columns that the selection and `keys` name, each with the values that are asked for there.
    pub fn mentions(&self, keys: &[String]) -> Vec<(String, Vec<Value>)> {
        let named = keys
            .iter()
            .chain(self.every.iter())
            .chain(self.reduced())
            .chain([&self.column]);
        let named = named.map(|column| (column.clone(), Vec::new()));
        let mentions = self.filter.mentions().chain(named);
        mentions.filter(|(column, _)| column != ROW).collect()
    }

    /// Each column that the selection reads, with its use, when the columns in `keys` are shown separately.
    pub fn uses(&self, keys: &[String]) -> Vec<(String, Use)> {
        let is_number = |column: &String| *column == self.column || self.filter.bounds(column);
        let used = |(column, _)| {
            let used = if is_number(&column) {
                Use::Number
            } else {
                Use::Category
            };
            (column, used)
        };
        self.mentions(keys).into_iter().map(used).collect()
    }

    /// The columns that are reduced to one value on request.
    pub fn reduced(&self) -> impl Iterator<Item = &String> {
        self.mean_over
            .iter()
            .chain(self.max_over.iter())
            .chain(self.min_over.iter())
    }
}
