//! What each column of a population is for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GroupUnits, PopulationError, Weighting};
use crate::{Table, Value};
use effortlab_text::suggest;
use std::collections::BTreeMap;

/// The roles of a population's columns. They are stored in the table's metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roles {
    /// The outcome, if it is known for anybody.
    pub label: Option<Label>,
    /// The protected attributes, in declared order.
    pub attributes: Vec<Attribute>,
    /// What models see and people can change, in the data's column order.
    pub features: Vec<Feature>,
    /// The features whose unit differs by group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_units: Vec<GroupUnits>,
    /// For each improvable number without a stated range, the least and the greatest value in the data.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data_ranges: BTreeMap<String, [f64; 2]>,
    /// The sets of flags that stand for one category each, of which some flag is improvable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dummies: Vec<Dummies>,
    /// Columns carried along untouched, such as an id, a score or an area.
    pub kept: Vec<String>,
    /// The column that numbers the rounds of a simulation.
    pub round: Option<String>,
    /// The column of sampling weights or counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weighting: Option<Weighting>,
}

/// Features of 0 and 1, of which nobody has two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dummies {
    /// Their places among the features.
    pub features: Vec<usize>,
    /// Whether somebody has none, which is then a level too.
    pub has_baseline: bool,
}

/// The outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// Its column.
    pub column: String,
    /// Its two values, if the task is a classification.
    pub classes: Option<Classes>,
}

/// The two outcomes of a classification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    /// The one coded 1.
    pub favourable: Value,
    /// The one coded 0, unless nobody has it.
    pub other: Option<Value>,
}

/// A protected attribute, which divides people into groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// Its name in metrics.
    pub name: String,
    /// The column of group names. It is never a feature's: people keep their group when features change.
    pub column: String,
    /// The groups' names.
    pub groups: Vec<String>,
    /// The group that segregation indices are about.
    pub protected: Option<usize>,
    /// The group that ratios are taken against.
    pub reference: Option<usize>,
    /// The groups that are shown, and compared with no other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unjudged: Vec<usize>,
}

/// A column that models see and people may change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// Its column.
    pub name: String,
    /// How it is coded.
    pub kind: FeatureKind,
    /// Which changes cost effort.
    pub effort: Effort,
    /// The direction in which it can be improved, if any.
    pub improvable: Option<Direction>,
    /// Its step size, if it is discrete.
    pub step: Option<f64>,
    /// The least value that a move may reach.
    pub min: Option<f64>,
    /// The greatest value that a move may reach.
    pub max: Option<f64>,
    /// The change in the feature per unit of budget.
    pub unit: f64,
}

/// How a feature's values are coded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeatureKind {
    /// As they are.
    Numeric,
    /// As 0, 1, … in the order of the levels.
    Ordinal { levels: Vec<Value> },
    /// As indices of unordered levels, which models one-hot encode.
    /// The first level gets no column unless `every_level` is set.
    Categorical {
        levels: Vec<Value>,
        every_level: bool,
        cost: ChangeCost,
    },
}

/// The effort of changing a categorical feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeCost {
    /// The same for every change.
    Constant(f64),
    /// By `[from][to]`; `None` is impossible.
    Matrix(Vec<Vec<Option<f64>>>),
}

/// Which changes of a feature cost effort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effort {
    /// Raising and lowering both cost.
    #[default]
    Both,
    /// Raising costs; lowering is free.
    Up,
    /// Lowering costs; raising is free.
    Down,
    /// Raising costs; lowering is impossible.
    OnlyUp,
    /// Lowering costs; raising is impossible.
    OnlyDown,
    /// No change is possible.
    Fixed,
}

/// The direction in which an improvable feature may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    /// Either way.
    Both,
    /// Upward only.
    Up,
    /// Downward only.
    Down,
}

impl Roles {
    /// Whether the label has a favourable value.
    pub fn is_classification(&self) -> bool {
        self.label
            .as_ref()
            .is_some_and(|label| label.classes.is_some())
    }

    /// The index of the attribute with this name.
    pub fn attribute(&self, name: &str) -> Result<usize, PopulationError> {
        place(
            "attribute",
            name,
            self.attributes
                .iter()
                .map(|attribute| attribute.name.as_str()),
        )
    }

    /// The index of the feature with this name.
    pub fn feature(&self, name: &str) -> Result<usize, PopulationError> {
        place(
            "feature",
            name,
            self.features.iter().map(|feature| feature.name.as_str()),
        )
    }
}

impl Classes {
    /// The outcomes coded 0 and 1.
    pub fn in_code_order(&self) -> Vec<Value> {
        let other = self.other.clone().unwrap_or_default();
        vec![other, self.favourable.clone()]
    }
}

impl Feature {
    /// The levels of an ordinal or categorical feature.
    pub fn levels(&self) -> Option<&[Value]> {
        match &self.kind {
            FeatureKind::Numeric => None,
            FeatureKind::Ordinal { levels } | FeatureKind::Categorical { levels, .. } => {
                Some(levels)
            }
        }
    }
}

fn place<'a>(
    role: &'static str,
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, PopulationError> {
    names
        .clone()
        .position(|other| other == name)
        .ok_or_else(|| PopulationError::Unknown {
            role,
            name: name.to_owned(),
            hint: suggest::hint(name, names),
        })
}

/// Names the weights of a table of people that has no roles.
const WEIGHTING_KEY: &str = "effortlab.weighting";

impl Weighting {
    /// The weighting of a population, or of a table that was marked with one.
    pub fn of(table: &Table) -> Option<Self> {
        match table.metadata().get(WEIGHTING_KEY) {
            Some(written) => serde_json::from_str(written).ok(),
            None => Roles::of(table).ok()?.weighting,
        }
    }

    /// Marks a table that has the column, but is no population.
    pub fn mark(&self, table: Table) -> Table {
        // Two strings always serialize.
        table.with_metadata(
            WEIGHTING_KEY,
            serde_json::to_string(self).unwrap_or_default(),
        )
    }
}
