//! A selection's `where`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OneOrMany, ScalarOr, SelectError};
use crate::table::Value;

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
    above: Option<f64>,
    /// Keeps numbers less than this.
    below: Option<f64>,
    /// Keeps numbers from this one up.
    at_least: Option<f64>,
    /// Keeps numbers up to this one.
    at_most: Option<f64>,
}

impl Bounds {
    fn admit(&self, cell: &Value) -> bool {
        let meets = |limit: Option<f64>, test: fn(&f64, &f64) -> bool| {
            limit.is_none_or(|limit| cell.number().is_some_and(|number| test(&number, &limit)))
        };
        !self.not.iter().any(|unwanted| unwanted.matches(cell))
            && meets(self.above, f64::gt)
            && meets(self.below, f64::lt)
            && meets(self.at_least, f64::ge)
            && meets(self.at_most, f64::le)
    }
}

impl Condition {
    /// Whether a row with this cell is kept.
    pub fn admits(&self, cell: &Value) -> bool {
        self.0.iter().any(|choice| match choice {
            ScalarOr::Scalar(wanted) => wanted.matches(cell),
            ScalarOr::Map(bounds) => bounds.admit(cell),
        })
    }

    /// The values that are asked for by name, in the order written.
    pub fn wanted(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|choice| match choice {
            ScalarOr::Scalar(wanted) => Some(wanted),
            ScalarOr::Map(_) => None,
        })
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
