//! A feature's `unit`: one for everybody, or one for each group.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::{Attribute, GroupUnits};
use effortlab_table::select::Either;
use effortlab_text::listing::listing;

type ByGroup = BTreeMap<String, f64>;

/// A number, `{GROUP: NUMBER}`, or `{ATTRIBUTE: {GROUP: NUMBER}}`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Unit(Either<f64, BTreeMap<String, Either<f64, ByGroup>>>);

impl Default for Unit {
    fn default() -> Self {
        Self(Either::Short(1.0))
    }
}

impl Unit {
    /// Everybody's unit, which is 1 where groups have their own.
    pub fn common(&self) -> f64 {
        match self.0 {
            Either::Short(unit) => unit,
            Either::Full(_) => 1.0,
        }
    }

    /// Whether groups have their own.
    pub fn is_by_group(&self) -> bool {
        matches!(self.0, Either::Full(_))
    }

    /// The attribute, if it is named, and the groups' units; `None` unless it is a map of either form.
    fn by_group(&self) -> Option<(Option<&String>, ByGroup)> {
        let Either::Full(map) = &self.0 else {
            return None;
        };
        if let (Some((attribute, Either::Full(units))), 1) = (map.first_key_value(), map.len()) {
            return Some((Some(attribute), units.clone()));
        }
        let entry = |(group, unit): (&String, &Either<f64, ByGroup>)| match unit {
            Either::Short(unit) => Some((group.clone(), *unit)),
            Either::Full(_) => None,
        };
        Some((None, map.iter().map(entry).collect::<Option<_>>()?))
    }

    /// Whether it has one of its forms, and every number is above 0.
    pub fn is_valid(&self) -> bool {
        let is_positive = |unit: &f64| *unit > 0.0 && unit.is_finite();
        match self.by_group() {
            Some((_, units)) => !units.is_empty() && units.values().all(is_positive),
            None => !self.is_by_group() && is_positive(&self.common()),
        }
    }

    /// The groups' own units for a feature, if they have any. Every group needs one.
    pub fn of_groups(
        &self,
        feature: &str,
        attributes: &[Attribute],
        context: &Context,
    ) -> Result<Option<GroupUnits>, StageError> {
        let Some((named, units)) = self.by_group() else {
            return Ok(None);
        };
        let fault =
            |message: String| StageError::new(message).at(format!("features.{feature}.unit"));
        let is_meant = |attribute: &&Attribute| match named {
            Some(name) => attribute.name == *name,
            None => (attribute.groups.iter()).any(|group| units.contains_key(group)),
        };
        let Ok(attribute) = attributes.iter().filter(is_meant).exactly_one() else {
            let described = |of: &Attribute| format!("`{}` has {}", of.name, listing(&of.groups));
            let known = attributes.iter().map(described).join("; ");
            let fix = format!("write `unit: {{ATTRIBUTE: {{GROUP: NUMBER}}}}`, where {known}");
            return Err(fault("`unit` does not name the groups of one attribute".into()).hint(fix));
        };
        let (name, groups) = (&attribute.name, &attribute.groups);
        let unit = |group: &String| {
            units.get(group).copied().ok_or_else(|| {
                fault(format!("group `{group}` of `{name}` has no `unit`"))
                    .hint(format!("give one to each of {}", listing(groups)))
            })
        };
        let found = groups.iter().map(unit).collect::<Result<_, _>>()?;
        let strangers = Vec::from_iter(units.keys().filter(|group| !groups.contains(group)));
        if !strangers.is_empty() {
            context.note(
                format!("units of {feature} for no group of {name}"),
                listing(strangers),
            );
        }
        Ok(Some(GroupUnits {
            feature: feature.to_owned(),
            attribute: name.clone(),
            units: found,
        }))
    }
}
