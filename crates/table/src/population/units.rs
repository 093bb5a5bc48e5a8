//! Features whose unit of effort differs by group.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Population, PopulationError};

/// The change in a feature that one unit of budget buys, for each group of an attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupUnits {
    /// The feature's name. Its own `unit` is not used.
    pub feature: String,
    /// The attribute's name.
    pub attribute: String,
    /// In the order of the attribute's groups.
    pub units: Vec<f64>,
}

/// People who have the same unit in every feature.
pub struct UnitClass {
    /// Their rows in the whole population.
    pub rows: Vec<usize>,
    /// Those people, whose features now have their units.
    pub people: Population,
}

impl Population {
    /// Divides the people by their units; `None` if no feature's unit depends on the group.
    pub fn unit_classes(&self) -> Result<Option<Vec<UnitClass>>, PopulationError> {
        let (roles, mut places) = (&self.roles, Vec::new());
        if roles.group_units.is_empty() || self.len() == 0 {
            return Ok(None);
        }
        for each in &roles.group_units {
            let attribute = roles.attribute(&each.attribute)?;
            if each.units.len() != roles.attributes[attribute].groups.len() {
                let fault = serde::de::Error::custom("a group has no unit");
                return Err(PopulationError::BadRoles(fault));
            }
            places.push((
                roles.feature(&each.feature)?,
                self.groups(attribute),
                &each.units,
            ));
        }
        let mut members: IndexMap<Vec<u64>, Vec<usize>> = IndexMap::new();
        for row in 0..self.len() {
            let units = places
                .iter()
                .map(|(_, groups, units)| units[groups[row] as usize]);
            members
                .entry(units.map(f64::to_bits).collect())
                .or_default()
                .push(row);
        }
        let class = |(units, rows): (Vec<u64>, Vec<usize>)| {
            let mut people = self.take(&rows);
            people.roles.group_units.clear();
            for ((feature, ..), unit) in places.iter().zip(units) {
                people.roles.features[*feature].unit = f64::from_bits(unit);
            }
            UnitClass { rows, people }
        };
        Ok(Some(members.into_iter().map(class).collect()))
    }
}
