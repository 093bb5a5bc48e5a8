//! The `effort` setting, which `evaluate` and `simulate` share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_methods::fairness::Interrupted;
use effortlab_methods::fairness::effort::{
    Benefit, CategoryCost, Change, Combine, EffortModel, GroupCosts,
};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::Roles;
use effortlab_table::population::{
    Attribute, ChangeCost, Effort, Feature, FeatureKind, Population,
};

/// How effort and reward are computed. What each feature costs is set in `prepare`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EffortSettings {
    /// The protected attribute within whose groups effort is ranked, and whose groups the settings below name. Default: the first.
    pub ranks: Option<String>,
    /// How the features' costs are aggregated into one effort. Default `mean`.
    combine: Combine,
    /// What `mean` divides the summed costs by, at least 1. Fix it to compare sets of features on one scale. Default: the number of features.
    feature_count: Option<NonZeroUsize>,
    /// A fixed cost of any move: a number, or one per group. At least 0. Default 0.
    entry_cost: PerGroup,
    /// By feature, a factor on its cost: a number, or one per group. At least 0. Default 1.
    weights: BTreeMap<String, PerGroup>,
    /// Policies that change what one feature costs one group, on top of `weights`.
    interventions: Vec<Intervention>,
    /// How a person's benefit is computed from a prediction. Default `prediction`.
    pub(super) benefit: Benefit,
    /// The power to which benefits are raised; under 1, returns diminish. Above 0. Default 1.
    pub(super) risk_aversion: f64,
}

impl Default for EffortSettings {
    fn default() -> Self {
        Self {
            ranks: None,
            combine: Combine::default(),
            feature_count: None,
            entry_cost: PerGroup::Everyone(0.0),
            weights: BTreeMap::new(),
            interventions: Vec::new(),
            benefit: Benefit::default(),
            risk_aversion: 1.0,
        }
    }
}

/// One number for everyone, or a map from group to number in which the groups left out keep the default.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum PerGroup {
    Everyone(f64),
    Each(BTreeMap<String, f64>),
}

/// A policy that makes one feature cheaper, or dearer, for one group.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Intervention {
    /// The feature.
    feature: String,
    /// The group. Default: everyone.
    #[serde(default)]
    group: Option<effortlab_table::Value>,
    /// The share of the cost that is left: 0 makes the feature free, 1 changes nothing.
    factor: f64,
}

/// A fault unless `value` is a finite number of at least 0.
pub fn require_not_negative(value: f64, place: impl Into<String>) -> Option<StageError> {
    let fault =
        || StageError::new(format!("expected a number of at least 0, found {value}")).at(place);
    (!(value.is_finite() && value >= 0.0)).then(fault)
}

impl PerGroup {
    /// Each number with the group that it is for, or `None` for everyone.
    fn entries(&self) -> Vec<(Option<&str>, f64)> {
        match self {
            Self::Everyone(value) => vec![(None, *value)],
            Self::Each(values) => values
                .iter()
                .map(|(group, value)| (Some(group.as_str()), *value))
                .collect(),
        }
    }
}

impl EffortSettings {
    pub fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        let mut require = |value, place: &str| faults.extend(require_not_negative(value, place));
        for (feature, weights) in &self.weights {
            for (_, weight) in weights.entries() {
                require(weight, &format!("effort.weights.{feature}"));
            }
        }
        for (_, cost) in self.entry_cost.entries() {
            require(cost, "effort.entry_cost");
        }
        for (index, Intervention { factor, .. }) in self.interventions.iter().enumerate() {
            require(*factor, &format!("effort.interventions.{index}.factor"));
        }
        if !(self.risk_aversion.is_finite() && self.risk_aversion > 0.0) {
            faults.push(
                StageError::new("`risk_aversion` must be above 0").at("effort.risk_aversion"),
            );
        }
        faults
    }

    pub(super) fn model(
        &self,
        roles: &Roles,
        attribute: Option<&Attribute>,
    ) -> Result<EffortModel, StageError> {
        let names = attribute.map_or(&[][..], |attribute| &attribute.groups);
        let groups = |group: Option<&str>, place: &str| {
            let Some(group) = group else {
                return Ok(0..names.len().max(1));
            };
            let Some(index) = names.iter().position(|name| name == group) else {
                let message = format!("the attribute that gives the ranks has no group `{group}`");
                let hint = effortlab_text::suggest::hint(group, names.iter().map(String::as_str));
                return Err(StageError::new(message).hint(hint).at(place));
            };
            Ok(index..index + 1)
        };
        let plain = GroupCosts {
            entry: 0.0,
            weights: vec![1.0; roles.features.len()],
        };
        let mut group_costs = vec![plain; names.len().max(1)];
        for (group, cost) in self.entry_cost.entries() {
            group_costs[groups(group, "effort.entry_cost")?]
                .iter_mut()
                .for_each(|own| own.entry = cost);
        }
        let mut scale = |feature: &str, group: Option<&str>, factor: f64, place: String| {
            let feature = roles
                .feature(feature)
                .map_err(|error| StageError::from(error).at(&place))?;
            group_costs[groups(group, &place)?]
                .iter_mut()
                .for_each(|own| own.weights[feature] *= factor);
            Ok::<(), StageError>(())
        };
        for (feature, weights) in &self.weights {
            for (group, weight) in weights.entries() {
                scale(feature, group, weight, format!("effort.weights.{feature}"))?;
            }
        }
        for (index, policy) in self.interventions.iter().enumerate() {
            let group = policy.group.as_ref().map(ToString::to_string);
            scale(
                &policy.feature,
                group.as_deref(),
                policy.factor,
                format!("effort.interventions.{index}"),
            )?;
        }
        let feature_count = self
            .feature_count
            .map_or(roles.features.len(), NonZeroUsize::get);
        Ok(EffortModel {
            changes: changes(roles),
            combine: self.combine,
            feature_count,
            group_costs,
        })
    }
}

/// What changing each feature costs.
pub fn changes(roles: &Roles) -> Vec<Change> {
    let change = |feature: &Feature| match (&feature.effort, &feature.kind) {
        (Effort::Fixed, _) => Change::Fixed,
        (_, FeatureKind::Categorical { cost, .. }) => Change::Category(match cost {
            ChangeCost::Constant(cost) => CategoryCost::Constant(*cost),
            ChangeCost::Matrix(costs) => CategoryCost::Matrix(costs.clone()),
        }),
        (Effort::Both, _) => Change::Both,
        (Effort::Up, _) => Change::Up,
        (Effort::Down, _) => Change::Down,
        (Effort::OnlyUp, _) => Change::OnlyUp,
        (Effort::OnlyDown, _) => Change::OnlyDown,
    };
    roles.features.iter().map(change).collect()
}

/// The attribute that gives the ranks: the named one, or the first if there is any.
pub fn ranks_attribute(
    roles: &Roles,
    name: Option<&str>,
    place: &str,
) -> Result<Option<usize>, StageError> {
    match name {
        Some(name) => roles
            .attribute(name)
            .map(Some)
            .map_err(|error| StageError::from(error).at(place)),
        None => Ok((!roles.attributes.is_empty()).then_some(0)),
    }
}

/// The group in which each person is ranked. Without an attribute, all are ranked together.
pub fn rank_groups(people: &Population, attribute: Option<usize>) -> Cow<'_, [u32]> {
    attribute.map_or_else(
        || vec![0; people.len()].into(),
        |index| people.groups(index).into(),
    )
}

/// Passes progress on to the user, and an interruption back.
pub fn progress(context: &Context) -> impl Fn(usize, usize) -> Result<(), Interrupted> + Sync {
    |done, total| {
        context.progress(done as u64, total as u64);
        if context.cancelled() {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }
}
