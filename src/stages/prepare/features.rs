//! Features: how each is coded, what changing it costs, and how it can be improved.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::key_value;
use super::missing::{Missing, Rule};
use super::rows::Rows;
use super::shorthand::Either;
use crate::stage::StageError;
use crate::table::distinct::{Distinct, denotes, finite_numbers, number_column};
use crate::table::listing::listing;
use crate::table::population::{ChangeCost, Direction, Effort, Feature, FeatureKind};
use crate::table::{Column, Value};

/// The most levels of one feature. More are nearly always an id or an amount.
const MAX_LEVELS: usize = 10_000;
/// The most levels of a feature with `costs`, whose matrix grows with the square.
const MAX_PRICED_LEVELS: usize = 1000;

/// One feature. It is numeric unless it has `levels` or is `categorical`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FeatureSettings {
    /// Its values from lowest to highest, or `sorted`. They are coded 0, 1, … and move in whole steps.
    levels: Option<Either<Sorted, Vec<Value>>>,
    /// Whether its values have no order. Models see a column for each but the first.
    categorical: bool,
    /// Whether the first level of a categorical feature gets a column too.
    every_level: bool,
    /// Which changes cost effort. A categorical feature is `both` or `fixed`.
    effort: Effort,
    /// The effort of any change of a categorical feature.
    cost: f64,
    /// Changes with another cost, as `{FROM: {TO: COST}}`; `null` makes one impossible.
    costs: BTreeMap<String, BTreeMap<String, Option<f64>>>,
    /// Whether a budget can move it: `true`, or only `up` or `down`.
    #[serde(deserialize_with = "direction")]
    #[schemars(with = "Option<Improvable>")]
    improvable: Option<Direction>,
    /// The size of a numeric feature's whole steps. By default it moves freely.
    step: Option<f64>,
    /// The least and greatest value of a numeric feature; `null` leaves an end open.
    range: [Option<f64>; 2],
    /// How much of the feature one unit of budget buys.
    unit: f64,
    /// What to do about missing cells, if not what the stage's `missing` says.
    pub missing: Option<Missing>,
}

impl Default for FeatureSettings {
    fn default() -> Self {
        Self {
            levels: None,
            categorical: false,
            every_level: false,
            effort: Effort::Both,
            cost: 1.0,
            costs: BTreeMap::new(),
            improvable: None,
            step: None,
            range: [None; 2],
            unit: 1.0,
            missing: None,
        }
    }
}

/// Levels taken from the data.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Sorted {
    /// The column's values in sorted order.
    Sorted,
}

/// `true`, `false` or a direction.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`improvable` is true, false, `up` or `down`")]
enum Improvable {
    Flag(bool),
    Towards(Direction),
}

fn direction<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Direction>, D::Error> {
    Ok(match Option::deserialize(deserializer)? {
        Some(Improvable::Flag(true)) => Some(Direction::Both),
        Some(Improvable::Towards(direction)) => Some(direction),
        Some(Improvable::Flag(false)) | None => None,
    })
}

impl FeatureSettings {
    fn is_numeric(&self) -> bool {
        self.levels.is_none() && !self.categorical
    }

    /// The policy for missing cells, given the stage's. Levels have no mean, so there it means the mode.
    pub fn policy(&self, general: &Missing) -> Missing {
        match (&self.missing, general) {
            (Some(own), _) => own.clone(),
            (None, Either::Short(Rule::Mean | Rule::Median)) if !self.is_numeric() => {
                Either::Short(Rule::Mode)
            }
            (None, general) => general.clone(),
        }
    }

    /// Each setting that is wrong, with the reason.
    pub fn check(&self) -> Vec<(&'static str, &'static str)> {
        let is_positive = |number: f64| number > 0.0 && number.is_finite();
        let is_cost = |cost: &f64| *cost >= 0.0 && cost.is_finite();
        let listed: &[Value] = if let Some(Either::Full(levels)) = &self.levels {
            levels
        } else {
            &[]
        };
        let spellings: BTreeSet<String> = listed
            .iter()
            .filter(|level| !level.is_null())
            .map(Value::to_string)
            .collect();
        let against_effort = matches!(
            (self.effort, self.improvable),
            (Effort::Fixed, Some(_))
                | (Effort::OnlyUp, Some(Direction::Down))
                | (Effort::OnlyDown, Some(Direction::Up))
        );
        let [min, max] = self.range;
        let plain = !self.categorical;
        [
            (spellings.len() < listed.len(), "levels", "a level is empty or listed twice"),
            (plain && self.every_level, "every_level", "`every_level` needs `categorical: true`"),
            (plain && self.cost != 1.0, "cost", "`cost` needs `categorical: true`"),
            (plain && !self.costs.is_empty(), "costs", "`costs` needs `categorical: true`"),
            (!is_cost(&self.cost), "cost", "a cost is a finite number, at least 0"),
            (!self.costs.values().flat_map(BTreeMap::values).flatten().all(is_cost), "costs", "a cost is a finite number, at least 0"),
            (!plain && !matches!(self.effort, Effort::Both | Effort::Fixed), "effort", "a categorical feature has no up or down; use `both` or `fixed`, or `costs`"),
            (!plain && self.improvable.is_some(), "improvable", "a categorical feature has no direction to improve in; give it `levels` instead"),
            (against_effort, "improvable", "the feature's `effort` makes this move impossible; a feature cannot be both fixed and improvable"),
            (!self.is_numeric() && self.step.is_some(), "step", "`step` is for numeric features; levels move one at a time"),
            (!self.is_numeric() && self.range != [None; 2], "range", "`range` is for numeric features; levels end at the first and last"),
            (!self.step.is_none_or(is_positive), "step", "`step` must be above 0"),
            (!is_positive(self.unit), "unit", "`unit` must be above 0"),
            (min.zip(max).is_some_and(|(min, max)| min > max) || self.range.iter().flatten().any(|end| !end.is_finite()), "range", "`range` is `[LEAST, GREATEST]`, with `null` for an open end"),
            (!self.is_numeric() && matches!(self.missing, Some(Either::Short(Rule::Mean | Rule::Median))), "missing", "levels have no mean or median; use `mode` or `{fill: LEVEL}`"),
        ]
        .into_iter()
        .filter_map(|(wrong, setting, reason)| wrong.then_some((setting, reason)))
        .collect()
    }

    /// The feature's role, and its column in canonical form.
    pub fn build(
        &self,
        name: &str,
        column: &Column,
        rows: &Rows,
    ) -> Result<(Feature, Column), StageError> {
        let place = format!("features.{name}");
        let mut feature = Feature {
            name: name.to_owned(),
            kind: FeatureKind::Numeric,
            effort: self.effort,
            improvable: self.improvable.map(|direction| match self.effort {
                Effort::OnlyUp => Direction::Up,
                Effort::OnlyDown => Direction::Down,
                _ => direction,
            }),
            step: self.step,
            min: self.range[0],
            max: self.range[1],
            unit: self.unit,
        };
        if self.is_numeric() {
            return Ok((
                feature,
                self.numeric(name, column, rows)
                    .map_err(|fault| fault.at(place))?,
            ));
        }
        let (levels, column) = self
            .levelled(name, column, rows)
            .map_err(|fault| fault.at(&place))?;
        if self.categorical {
            let cost = self
                .change_cost(&levels)
                .map_err(|fault| fault.at(format!("{place}.costs")))?;
            feature.kind = FeatureKind::Categorical {
                levels,
                every_level: self.every_level,
                cost,
            };
        } else {
            (feature.step, feature.min) = (Some(1.0), Some(0.0));
            feature.max = Some(levels.len().saturating_sub(1) as f64);
            feature.kind = FeatureKind::Ordinal { levels };
        }
        Ok((feature, column))
    }

    fn numeric(&self, name: &str, column: &Column, rows: &Rows) -> Result<Column, StageError> {
        let fault = |row: usize, problem: &str, fix: &str| {
            rows.fault(name, row, &column.value(row), problem).hint(fix)
        };
        let numbers = finite_numbers(column).map_err(|row| {
            fault(row, "is not a finite number", "give the feature `levels` or `categorical: true`, or list the value under `missing` in `load`")
        })?;
        let [min, max] = self.range;
        let is_outside = |&number: &f64| {
            min.is_some_and(|min| number < min) || max.is_some_and(|max| number > max)
        };
        match numbers.iter().position(is_outside) {
            Some(row) => Err(fault(
                row,
                "lies outside the feature's `range`",
                "widen the range, or drop such rows with `filter`",
            )),
            None => Ok(number_column(&numbers)),
        }
    }

    fn levelled(
        &self,
        name: &str,
        column: &Column,
        rows: &Rows,
    ) -> Result<(Vec<Value>, Column), StageError> {
        let distinct = Distinct::of(column);
        let levels = match &self.levels {
            Some(Either::Full(levels)) => levels.clone(),
            _ => distinct.values.clone(),
        };
        if levels.len() > MAX_LEVELS {
            let message = format!(
                "`{name}` has {} levels, and at most {MAX_LEVELS} are allowed",
                levels.len()
            );
            return Err(StageError::new(message)
                .hint("an id belongs under `keep`, and an amount is a numeric feature"));
        }
        let known = |(index, place): (usize, Option<usize>)| {
            place.ok_or_else(|| {
                rows.fault(
                    name,
                    distinct.first_row(index),
                    &distinct.values[index],
                    "is not among the levels",
                )
                .hint(format!("the column holds {}", listing(&distinct.values)))
            })
        };
        let places: Vec<usize> = distinct
            .places_in(&levels)
            .into_iter()
            .enumerate()
            .map(known)
            .collect::<Result<_, _>>()?;
        let codes: Vec<usize> = distinct
            .per_row(&places)
            .map(|place| place.unwrap_or(usize::MAX))
            .collect();
        let column = Column::from_values(&levels).take(&codes);
        Ok((levels, column))
    }

    fn change_cost(&self, levels: &[Value]) -> Result<ChangeCost, StageError> {
        if self.costs.is_empty() {
            return Ok(ChangeCost::Constant(self.cost));
        }
        if levels.len() > MAX_PRICED_LEVELS {
            return Err(StageError::new(format!(
                "`costs` is for features of at most {MAX_PRICED_LEVELS} levels"
            )));
        }
        let place = |key: &String| {
            levels
                .iter()
                .position(|level| denotes(&key_value(key), level))
                .ok_or_else(|| {
                    StageError::new(format!("`{key}` is not a level"))
                        .hint(format!("the levels are {}", listing(levels)))
                })
        };
        let mut matrix = vec![vec![Some(self.cost); levels.len()]; levels.len()];
        for (from, costs) in &self.costs {
            for (to, cost) in costs {
                matrix[place(from)?][place(to)?] = *cost;
            }
        }
        for (level, costs) in matrix.iter_mut().enumerate() {
            costs[level] = Some(0.0);
        }
        Ok(ChangeCost::Matrix(matrix))
    }
}
