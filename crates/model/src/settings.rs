//! The settings of `train` that do not belong to one model family: scaling and the fairness penalty.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_methods::{learn::penalty::Penalty, recourse::Norm};
use effortlab_table::population::{FeatureKind, Population};

/// How numeric and ordered features are scaled. One-hot columns and groups never are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `none`, `min-max`, `standard`, or lists of features such as `{standard: [age], min-max: [income]}`"
)]
pub enum Scale {
    /// One method for all features.
    All(Scaling),
    /// The features to scale by each method; the others are not scaled.
    Listed {
        /// To a mean of 0 and a standard deviation of 1.
        #[serde(default)]
        standard: BTreeSet<String>,
        /// To the range from 0 to 1.
        #[serde(default, rename = "min-max")]
        min_max: BTreeSet<String>,
    },
}

impl Default for Scale {
    fn default() -> Self {
        Self::All(Scaling::None)
    }
}

impl Scale {
    /// The features that it names, each with the place of its list.
    pub fn listed(&self) -> Vec<(&'static str, &String)> {
        let Self::Listed { standard, min_max } = self else {
            return Vec::new();
        };
        let standard = standard.iter().map(|name| ("scale.standard", name));
        standard
            .chain(min_max.iter().map(|name| ("scale.min-max", name)))
            .collect()
    }

    /// The same, but standard for each feature of these people that it leaves as it is.
    pub(super) fn or_standard(&self, people: &Population) -> Self {
        let features = people
            .roles()
            .features
            .iter()
            .filter(|feature| !matches!(feature.kind, FeatureKind::Categorical { .. }));
        let (min_max, standard): (BTreeSet<_>, _) = features
            .map(|feature| feature.name.clone())
            .partition(|name| self.of(name) == Scaling::MinMax);
        Self::Listed { standard, min_max }
    }

    pub(super) fn of(&self, feature: &str) -> Scaling {
        match self {
            Self::All(scaling) => *scaling,
            Self::Listed { standard, .. } if standard.contains(feature) => Scaling::Standard,
            Self::Listed { min_max, .. } if min_max.contains(feature) => Scaling::MinMax,
            Self::Listed { .. } => Scaling::None,
        }
    }
}

/// A scaling method, fitted on the training rows. A constant column scales to 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// No scaling.
    None,
    /// To the range from 0 to 1.
    MinMax,
    /// To a mean of 0 and a standard deviation of 1.
    Standard,
}

/// A penalty on unfairness, for `logistic` and `mlp` classifiers, or reweighing. Each covers every protected attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fairness {
    /// Which penalty.
    pub penalty: Penalty,
    /// Training minimises `(1 − lambda) · loss + lambda · penalty`; from 0 to 1. A penalty needs it.
    pub lambda: Option<f64>,
    /// Effort budget: how far a rejected person may move, above 0. A penalty on improvability needs it.
    pub budget: Option<f64>,
    /// The norm in which `budget` is measured.
    pub norm: Norm,
    /// Kernel bandwidth of the `kde` penalty, above 0.
    pub bandwidth: f64,
    /// Reweighing: trains any model with weights under which the label is independent of the groups.
    pub reweigh: bool,
}

impl Default for Fairness {
    fn default() -> Self {
        Self {
            penalty: Penalty::None,
            lambda: None,
            budget: None,
            norm: Norm::Linf,
            bandwidth: 0.01,
            reweigh: false,
        }
    }
}
