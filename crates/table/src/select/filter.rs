//! A selection's `where`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OneOrMany, ScalarOr, SelectError};
use crate::Value;
use crate::lookup::{Codes, Lookup};
use crate::number::{self, Number};

/// Alternatives: a row is kept if it meets every condition of any one of them.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(rename = "Where")]
pub struct Filter(OneOrMany<Alternative>);

/// A condition per column.
pub type Alternative = BTreeMap<String, Condition>;

/// Values and bounds, any of which a cell may meet.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Condition(OneOrMany<ScalarOr<Bounds>>);

/// Limits on a column, all of which must be met.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Bounds {
    /// Values to leave out.
    not: OneOrMany<Value>,
    /// Keeps numbers greater than this.
    above: Option<Number>,
    /// Keeps numbers less than this.
    below: Option<Number>,
    /// Keeps numbers from this one up.
    at_least: Option<Number>,
    /// Keeps numbers up to this one.
    at_most: Option<Number>,
}

/// A condition that is ready for many cells.
pub struct Matcher {
    wanted: Lookup,
    /// The values to leave out and the limits of each of its maps.
    ranges: Vec<(Lookup, number::Bounds<Number>)>,
}

impl Matcher {
    /// Whether a row with this cell is kept.
    pub fn admits(&self, cell: &Value) -> bool {
        let is_within = |(unwanted, limits): &(Lookup, number::Bounds<Number>)| {
            let meets_limits = || {
                Number::of(cell).is_some_and(|number| limits.admit(|limit| number.compare(limit)))
            };
            !unwanted.has(cell) && (!limits.is_set() || meets_limits())
        };
        self.wanted.has(cell) || self.ranges.iter().any(is_within)
    }
}

impl Condition {
    /// Indexes the condition's lists.
    pub fn matcher(&self) -> Matcher {
        let ranges = self.0.iter().filter_map(|choice| match choice {
            ScalarOr::Scalar(_) => None,
            ScalarOr::Map(map) => Some((
                Lookup::new(map.not.iter(), Codes::AsWritten),
                number::Bounds([map.above, map.at_least, map.below, map.at_most]),
            )),
        });
        Matcher {
            wanted: Lookup::new(self.wanted(), Codes::AsWritten),
            ranges: ranges.collect(),
        }
    }

    /// Whether a row with this cell is kept. For many cells, use [`Self::matcher`].
    pub fn admits(&self, cell: &Value) -> bool {
        self.matcher().admits(cell)
    }

    /// The values that are asked for by name, in the order written.
    pub fn wanted(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|choice| match choice {
            ScalarOr::Scalar(wanted) => Some(wanted),
            ScalarOr::Map(_) => None,
        })
    }

    /// Whether it is one value or one set of bounds, and no list of several.
    pub fn is_one_choice(&self) -> bool {
        self.0.len() == 1
    }

    /// The values that are left out by name.
    pub fn unwanted(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().flat_map(|choice| match choice {
            ScalarOr::Scalar(_) => &[][..],
            ScalarOr::Map(bounds) => &bounds.not,
        })
    }
}

impl Filter {
    /// The alternatives. An empty filter has one, which keeps every row.
    pub fn alternatives(&self) -> &[Alternative] {
        static EVERYTHING: [Alternative; 1] = [BTreeMap::new()];
        if self.0.is_empty() {
            &EVERYTHING
        } else {
            &self.0
        }
    }

    /// Whether the filter keeps a row with these labels; a column that is not among them counts as missing.
    pub fn admits(&self, labels: &[(String, Value)]) -> bool {
        self.alternatives().iter().any(|alternative| {
            alternative.iter().all(|(column, condition)| {
                let found = labels.iter().find(|(name, _)| name == column);
                condition.admits(found.map_or(&Value::Null, |(_, label)| label))
            })
        })
    }

    /// Each column with a condition, and the values named in it.
    pub fn mentions(&self) -> impl Iterator<Item = (String, Vec<Value>)> {
        self.0.iter().flatten().map(|(column, condition)| {
            let values = condition.wanted().chain(condition.unwanted());
            (
                column.clone(),
                values.filter(|value| !value.is_null()).cloned().collect(),
            )
        })
    }

    /// Whether it has a limit on the size of `column`.
    pub(super) fn bounds(&self, column: &str) -> bool {
        let conditions = self
            .0
            .iter()
            .filter_map(|alternative| alternative.get(column));
        conditions
            .flat_map(|condition| condition.matcher().ranges)
            .any(|(_, limits)| limits.is_set())
    }

    /// The values that are asked for in `column`, in the order written.
    pub(super) fn wanted_in<'a>(&'a self, column: &'a str) -> impl Iterator<Item = &'a Value> {
        let conditions = self
            .0
            .iter()
            .filter_map(move |alternative| alternative.get(column));
        conditions.flat_map(Condition::wanted)
    }

    pub(super) fn within(&self, outer: &Filter) -> Filter {
        let merged = outer.alternatives().iter().flat_map(|outer| {
            let own = self.alternatives().iter();
            own.map(|own| outer.clone().into_iter().chain(own.clone()).collect())
        });
        Filter(OneOrMany(merged.collect()))
    }

    pub(super) fn check(&self) -> Vec<SelectError> {
        let empty = self
            .0
            .iter()
            .flatten()
            .filter(|(_, condition)| condition.0.is_empty());
        let fault = |(column, _)| {
            SelectError::new(
                format!("`where` gives `{column}` an empty list, which no row can match"),
                "list a value",
            )
        };
        empty.map(fault).collect()
    }
}
