//! The settings of a model, as a pipeline writes them.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Command;
use crate::fairness::effort::Benefit;
use crate::learn::{moves::Norm, network::Penalty};

/// The kind of model, by `type`, and its own settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum ModelSettings {
    /// Least squares. With collinear columns, the fit whose weights are shortest.
    Linear {},
    /// Least squares with `alpha` times the squared weights added to the summed squared error.
    Ridge {
        /// The penalty's strength, 0 or more.
        #[serde(default = "one")]
        alpha: f64,
    },
    /// Half the mean squared error, plus `alpha` times the summed absolute weights.
    Lasso {
        /// The penalty's strength, 0 or more.
        #[serde(default = "one")]
        alpha: f64,
    },
    /// Half the mean squared error, plus `alpha` times a blend of the lasso's penalty and half the squared weights.
    #[serde(alias = "elastic_net")]
    ElasticNet {
        /// The penalty's strength, 0 or more.
        #[serde(default = "one")]
        alpha: f64,
        /// The lasso's share of the penalty, from 0 to 1.
        #[serde(default = "half")]
        l1_ratio: f64,
    },
    /// Least squares, subject to a mean of `benefit` to the power `alpha` of at least `tau`.
    Welfare {
        /// Above 0 and at most 1. The lower, the more the worst off count.
        #[serde(default = "one")]
        alpha: f64,
        /// The least mean welfare.
        tau: f64,
        /// What a person gets out of a prediction.
        #[serde(default)]
        benefit: Benefit,
    },
    /// Logistic regression, trained by `optimizer`.
    Logistic {
        /// Half this times the squared weights, over the batch size, joins the loss; 0 or more.
        #[serde(default)]
        l2: f64,
    },
    /// A CART tree: a classifier if the label has a `favourable` value, else a regressor.
    Tree {
        /// The most splits between the root and a leaf; no limit if left out.
        #[serde(default)]
        max_depth: Option<usize>,
        /// The fewest rows in a leaf, at least 1.
        #[serde(default = "single")]
        min_leaf: usize,
    },
    /// A ReLU network, trained by `optimizer`: a classifier if the label has a `favourable` value, else a regressor.
    Mlp {
        /// The width of each hidden layer, such as `[100]` or `[64, 64]`.
        #[serde(default = "hundred_units")]
        hidden: Vec<usize>,
        /// Half this times the squared weights, over the batch size, joins the loss; 0 or more.
        #[serde(default)]
        l2: f64,
    },
    /// Predictions made elsewhere, read from a column that `prepare` keeps.
    Scores {
        /// The column.
        column: String,
        /// Which scores a classifier accepts, such as `{at_least: 0.5}` or `{below: 0.08}`.
        #[serde(default)]
        accept: Option<Accept>,
    },
    /// Any program that scores a batch of rows. It gets the raw columns, missing values included.
    Command(Command),
}

fn one() -> f64 {
    1.0
}

fn half() -> f64 {
    0.5
}

fn single() -> usize {
    1
}

fn hundred_units() -> Vec<usize> {
    vec![100]
}

impl ModelSettings {
    /// Whether the model was made elsewhere, so that there is nothing to fit.
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Scores { .. } | Self::Command(_))
    }

    /// Whether `optimizer` trains it.
    pub(super) fn is_trained_by_descent(&self) -> bool {
        matches!(self, Self::Logistic { .. } | Self::Mlp { .. })
    }

    /// The widths of the hidden layers, if it has any.
    pub(super) fn hidden(&self) -> &[usize] {
        match self {
            Self::Mlp { hidden, .. } => hidden,
            _ => &[],
        }
    }
}

/// The scores that a classifier accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Accept {
    /// Those above this one.
    Above(f64),
    /// This one and those above.
    AtLeast(f64),
    /// Those below this one. Lower is then better, as with a risk.
    Below(f64),
    /// This one and those below. Lower is then better.
    AtMost(f64),
}

impl Accept {
    pub(super) fn accepts(self, score: f64) -> bool {
        match self {
            Self::Above(limit) => score > limit,
            Self::AtLeast(limit) => score >= limit,
            Self::Below(limit) => score < limit,
            Self::AtMost(limit) => score <= limit,
        }
    }

    pub(super) fn limit(self) -> f64 {
        let (Self::Above(limit) | Self::AtLeast(limit) | Self::Below(limit) | Self::AtMost(limit)) =
            self;
        limit
    }
}

/// How numeric and ordered features are scaled. One-hot columns and groups never are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `none`, `min-max`, `standard`, or lists of features such as `{standard: [age], min-max: [income]}`"
)]
pub enum Scale {
    /// One way for all.
    All(Scaling),
    /// The features to scale in each way; the others stay as they are.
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

    pub(super) fn of(&self, feature: &str) -> Scaling {
        match self {
            Self::All(scaling) => *scaling,
            Self::Listed { standard, .. } if standard.contains(feature) => Scaling::Standard,
            Self::Listed { min_max, .. } if min_max.contains(feature) => Scaling::MinMax,
            Self::Listed { .. } => Scaling::None,
        }
    }
}

/// One way of scaling, worked out from the rows that the model is fitted on. A constant column scales to 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// As it is.
    None,
    /// To the range from 0 to 1.
    MinMax,
    /// To a mean of 0 and a standard deviation of 1.
    Standard,
}

/// A penalty on unequal improvability, for `logistic` and `mlp` classifiers. It covers every attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fairness {
    /// Which penalty.
    pub penalty: Penalty,
    /// Training minimises `(1 − lambda) · loss + lambda · penalty`; from 0 to 1. A penalty needs it.
    pub lambda: Option<f64>,
    /// How far a rejected person may move, above 0. A penalty needs it.
    pub budget: Option<f64>,
    /// How the size of a move is measured.
    pub norm: Norm,
    /// The width over which `kde` smooths the threshold, above 0.
    pub bandwidth: f64,
}

impl Default for Fairness {
    fn default() -> Self {
        Self {
            penalty: Penalty::None,
            lambda: None,
            budget: None,
            norm: Norm::Linf,
            bandwidth: 0.01,
        }
    }
}
