//! Feature settings: encoding, cost of change, and the changes that the action set allows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::parse_key;
use super::listed;
use super::missing::{Missing, Rule};
use super::{rows::Rows, unit::Unit};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::distinct::{Distinct, finite_numbers, number_column};
use effortlab_table::doubt::Use;
use effortlab_table::lookup::{Codes, Lookup};
use effortlab_table::population::{ChangeCost, Direction, Effort, Feature, FeatureKind};
use effortlab_table::{Column, Value, number::is_float32_of, select::Either};
use effortlab_text::listing::listing;

/// Maximum levels of one feature. A column with more is nearly always an id or an amount.
const MAX_LEVELS: usize = 10_000;
/// Maximum levels of a feature with `costs`, whose matrix is quadratic in them.
const MAX_COSTS_LEVELS: usize = 1000;

/// One feature. It is numeric unless it has `levels` or is `categorical`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FeatureSettings {
    /// The levels of an ordinal feature from lowest to highest, or `sorted`. They are encoded as 0, 1, … and change in whole steps.
    levels: Option<Either<Sorted, Vec<Value>>>,
    /// Whether the feature is categorical (unordered). Models see it one-hot encoded, with the first level dropped.
    categorical: bool,
    /// Whether the one-hot encoding keeps the first level too.
    every_level: bool,
    /// The directions of change that cost effort. A categorical feature is `both` or `fixed`.
    /// Default `both`, or `fixed` for a column that the groups come from, unless it is `improvable`.
    effort: Option<Effort>,
    /// The cost of changing a categorical feature to any other level.
    cost: f64,
    /// Costs of particular changes, as `{FROM: {TO: COST}}`; `null` forbids a change.
    costs: BTreeMap<String, BTreeMap<String, Option<f64>>>,
    /// Whether the feature is actionable, for improvability and recourse: `true`, or only `up` or `down`. A categorical feature changes at its `cost`.
    #[serde(deserialize_with = "direction")]
    #[schemars(with = "Option<Improvable>")]
    improvable: Option<Direction>,
    /// For a flag, the category that it is a dummy of. Flags with one name here move together, and one with a name of its own alone. By default the data tells.
    pub dummy_of: Option<String>,
    /// The step size in which a numeric feature can change. By default it is continuous, unless it holds only 0 and 1 and has no range.
    step: Option<f64>,
    /// The lower and upper bound of a numeric feature; `null` leaves that side unbounded. Without this or `move_range`, moves stay within the data's range.
    range: Option<[Option<f64>; 2]>,
    /// Bounds for moves alone, in place of `range`: the data may lie beyond them, but nobody moves further out.
    move_range: Option<[Option<f64>; 2]>,
    /// The change in the feature that costs one unit of budget: a number, or one for each group, as in
    /// `{F: 500, M: 1000}` or `{sex: {F: 500, M: 1000}}`.
    pub unit: Unit,
    /// How to handle missing values; overrides the stage's `missing`.
    pub missing: Option<Missing>,
}

impl Default for FeatureSettings {
    fn default() -> Self {
        Self {
            levels: None,
            categorical: false,
            every_level: false,
            effort: None,
            cost: 1.0,
            costs: BTreeMap::new(),
            improvable: None,
            dummy_of: None,
            step: None,
            range: None,
            move_range: None,
            unit: Unit::default(),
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

    fn range(&self) -> [Option<f64>; 2] {
        self.range.unwrap_or_default()
    }

    /// Whether it is an improvable number that has no bounds but the data's.
    pub fn moves_within_data(&self) -> bool {
        self.is_numeric() && self.improvable.is_some() && self.range.or(self.move_range).is_none()
    }

    /// What the column is used as. Sorted levels take their order from their size.
    pub fn used_as(&self) -> &'static [Use] {
        match self.levels {
            _ if self.is_numeric() => &[Use::Number],
            Some(Either::Short(Sorted::Sorted)) if !self.categorical => {
                &[Use::Number, Use::Category]
            }
            _ => &[Use::Category],
        }
    }

    /// The policy for missing values, given the stage's. Features with levels use the mode for a mean or median.
    pub fn policy(&self, stage_policy: &Missing) -> Missing {
        match (&self.missing, stage_policy) {
            (Some(own), _) => own.clone(),
            (None, Either::Short(Rule::Mean | Rule::Median)) if !self.is_numeric() => {
                Either::Short(Rule::Mode)
            }
            (None, stage_policy) => stage_policy.clone(),
        }
    }

    /// Each invalid setting, with the reason.
    pub fn check(&self) -> Vec<(&'static str, &'static str)> {
        let is_positive = |number: f64| number > 0.0 && number.is_finite();
        let is_cost = |cost: &f64| *cost >= 0.0 && cost.is_finite();
        let listed: &[Value] = match &self.levels {
            Some(Either::Full(levels)) => levels,
            _ => &[],
        };
        let are_different = listed.iter().map(Value::to_string).all_unique();
        let conflicts_with_effort = matches!(
            (self.effort.unwrap_or_default(), self.improvable),
            (Effort::Fixed, Some(_))
                | (Effort::OnlyUp, Some(Direction::Down))
                | (Effort::OnlyDown, Some(Direction::Up))
        );
        let is_no_range = |[min, max]: [Option<f64>; 2]| {
            min.zip(max).is_some_and(|(min, max)| min > max)
                || [min, max].iter().flatten().any(|end| !end.is_finite())
        };
        let plain = !self.categorical;
        [
            (!are_different || listed.iter().any(Value::is_null), "levels", "a level is empty or listed twice"),
            (plain && self.every_level, "every_level", "`every_level` needs `categorical: true`"),
            (plain && self.cost != 1.0, "cost", "`cost` needs `categorical: true`"),
            (plain && !self.costs.is_empty(), "costs", "`costs` needs `categorical: true`"),
            (!is_cost(&self.cost), "cost", "a cost is a finite number, at least 0"),
            (!self.costs.values().flat_map(BTreeMap::values).flatten().all(is_cost), "costs", "a cost is a finite number, at least 0"),
            (!plain && !matches!(self.effort, None | Some(Effort::Both | Effort::Fixed)), "effort", "a categorical feature has no up or down; use `both` or `fixed`, or `costs`"),
            (!plain && matches!(self.improvable, Some(Direction::Up | Direction::Down)), "improvable", "a categorical feature has no up or down; write `true`, and forbid changes under `costs`, or give it `levels` instead"),
            (conflicts_with_effort, "improvable", "the feature's `effort` makes this move impossible; a feature cannot be both fixed and improvable"),
            (!self.is_numeric() && self.step.is_some(), "step", "`step` is for numeric features; levels move one at a time"),
            (!self.is_numeric() && self.range() != [None; 2], "range", "`range` is for numeric features; levels end at the first and last"),
            (!self.step.is_none_or(is_positive), "step", "`step` must be above 0"),
            (!self.unit.is_valid(), "unit", "`unit` must be above 0: a number, `{GROUP: NUMBER}` or `{ATTRIBUTE: {GROUP: NUMBER}}`"),
            (self.unit.is_by_group() && self.improvable.is_none(), "unit", "groups' own units govern improvement, so the feature must be `improvable`"),
            (is_no_range(self.range()), "range", "`range` is `[LEAST, GREATEST]`, with `null` for an open end"),
            (self.move_range.is_some_and(is_no_range), "move_range", "`move_range` is `[LEAST, GREATEST]`, with `null` for an open end"),
            (self.move_range.is_some() && (!self.is_numeric() || self.improvable.is_none()), "move_range", "`move_range` is for numeric features that are `improvable`"),
            (self.move_range.is_some() && self.range() != [None; 2], "move_range", "give `range` or `move_range`, not both"),
            (!self.is_numeric() && matches!(self.missing, Some(Either::Short(Rule::Mean | Rule::Median))), "missing", "levels have no mean or median; use `mode` or `{fill: LEVEL}`"),
        ]
        .into_iter()
        .filter_map(|(wrong, setting, reason)| wrong.then_some((setting, reason)))
        .collect()
    }

    /// The feature's role, and its column in canonical form.
    pub fn build(
        &self,
        (name, is_protected): (&str, bool),
        column: &Column,
        rows: &Rows,
        context: &Context,
    ) -> Result<(Feature, Column), StageError> {
        let is_fixed = is_protected && self.improvable.is_none();
        let effort = self.effort.unwrap_or(if is_fixed {
            Effort::Fixed
        } else {
            Effort::Both
        });
        let place = format!("features.{name}");
        let [min, max] = self.move_range.unwrap_or(self.range());
        let mut feature = Feature {
            name: name.to_owned(),
            kind: FeatureKind::Numeric,
            effort,
            improvable: self.improvable.map(|direction| match effort {
                Effort::OnlyUp => Direction::Up,
                Effort::OnlyDown => Direction::Down,
                _ => direction,
            }),
            step: self.step,
            min,
            max,
            unit: self.unit.common(),
        };
        if self.is_numeric() {
            let column = self.numeric(name, column, rows);
            return Ok((feature, column.map_err(|fault| fault.at(place))?));
        }
        let (levels, column) = self
            .encode_levels(name, column, rows, context)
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
        let mut numbers = finite_numbers(column).map_err(|row| {
            fault(row, "is not a finite number", "give the feature `levels` or `categorical: true`, or in `load` list the value under `also_missing`, or drop a currency or percent sign with `types`")
        })?;
        let [min, max] = self.range();
        let is_outside = |&number: &f64| {
            min.is_some_and(|min| number < min) || max.is_some_and(|max| number > max)
        };
        // A 32-bit float on an end of the range may be just beyond it in 64 bits.
        for number in numbers.iter_mut().filter(|number| is_outside(number)) {
            let mut ends = self.range().into_iter().flatten();
            *number = ends
                .find(|end| is_float32_of(*number, *end))
                .unwrap_or(*number);
        }
        match numbers.iter().position(is_outside) {
            Some(row) => Err(fault(
                row,
                "lies outside the feature's `range`",
                "widen the range, or drop such rows with `filter`",
            )),
            None => Ok(column.unless_changed(number_column(&numbers))),
        }
    }

    fn encode_levels(
        &self,
        name: &str,
        column: &Column,
        rows: &Rows,
        context: &Context,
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
        listed::require_one_code(name, &levels, &distinct, context)?;
        let places = distinct.places_in(&levels);
        let places = distinct.require(places).map_err(|(row, value)| {
            rows.fault(name, row, value, "is not among the levels")
                .hint(format!("the column holds {}", listing(&distinct.values)))
        })?;
        let column = distinct.spread(&Column::from_values(&levels).take(&places));
        Ok((levels, column))
    }

    fn change_cost(&self, levels: &[Value]) -> Result<ChangeCost, StageError> {
        if self.costs.is_empty() {
            return Ok(ChangeCost::Constant(self.cost));
        }
        if levels.len() > MAX_COSTS_LEVELS {
            return Err(StageError::new(format!(
                "`costs` is for features of at most {MAX_COSTS_LEVELS} levels"
            )));
        }
        let named = (self.costs.iter()).flat_map(|(from, costs)| costs.keys().chain([from]));
        let mut places = BTreeMap::new();
        for key in BTreeSet::from_iter(named) {
            let lookup = Lookup::new([&parse_key(key)], Codes::Padded);
            let place = levels.iter().position(|level| lookup.has(level));
            let unknown = || {
                StageError::new(format!("`{key}` is not a level"))
                    .hint(format!("the levels are {}", listing(levels)))
            };
            places.insert(key, place.ok_or_else(unknown)?);
        }
        let mut matrix = vec![vec![Some(self.cost); levels.len()]; levels.len()];
        for (from, costs) in &self.costs {
            for (to, cost) in costs {
                matrix[places[from]][places[to]] = *cost;
            }
        }
        for (level, costs) in matrix.iter_mut().enumerate() {
            costs[level] = Some(0.0);
        }
        Ok(ChangeCost::Matrix(matrix))
    }
}
