//! The measures that a pipeline can ask for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mean::Mean;
use effortlab_methods::fairness::effort::Goal;

/// The metrics that come with `threshold_reward`, `equal_recourse` and `calibration`.
const REACHABLE: &[&str] = &["reachable"];
const NO_RECOURSE: &[&str] = &["no_recourse"];
const CALIBRATION: &[&str] = &["calibration_label", "calibration_score"];

/// What is measured in each group. Write its name, or `NAME: {at: [...]}` for those that take budgets or rewards.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(transform = allow_bare_calibration)]
pub enum Measure {
    /// The share with the favourable label (the positive class). Needs no model.
    BaseRate,
    /// The mean label. Needs no model.
    MeanLabel,
    /// The mean prediction, or score.
    MeanPrediction,
    /// The mean absolute error. A risk score is compared with the unfavourable outcome, here and in the next three.
    Mae,
    /// The mean squared error.
    Mse,
    /// The mean of prediction minus label, where that is positive.
    PositiveResidual,
    /// The mean of label minus prediction, where that is positive.
    NegativeResidual,
    /// The highest reward minus effort that a role model offers.
    EffortReward,
    /// The highest reward that a role model offers within each effort budget.
    BoundedEffort(Levels),
    /// The least effort for each reward, among those who can reach it; `reachable` is their share.
    ThresholdReward(Levels),
    /// The share of wrong decisions: one minus accuracy.
    ErrorRate,
    /// The selection rate: the share accepted.
    DemographicParity,
    /// Each group's selection rate over the highest group's; without a model, its base rate. It has only the statistic `group`.
    ImpactRatio,
    /// The true positive rate: the share accepted among those with the favourable label.
    EqualOpportunity,
    /// The false positive rate: the share accepted among those with the other label.
    FalsePositiveRate,
    /// The worse gap, deviation and ratio of `equal_opportunity` and `false_positive_rate`.
    EqualizedOdds,
    /// The share of the rejected who could get accepted within each budget.
    EqualImprovability(Levels),
    /// The share of everyone who is rejected and could get accepted within each budget.
    BoundedImprovability(Levels),
    /// The cost of recourse: the least change that gets a rejected person accepted. `no_recourse` is the share whom no change gets accepted.
    EqualRecourse,
    /// The area under the ROC curve: the chance that a favourable person outscores an unfavourable one, with ties counting half.
    Auc,
    /// The Brier score: the mean squared error of scores from 0 to 1.
    Brier,
    /// The share with the favourable label among the accepted.
    Precision,
    /// The expected calibration error. `calibration_label` and `calibration_score` are each bin's means, with its middle as `at`.
    Calibration(Bins),
    /// The lender's mean profit: 1 for each favourable person accepted, less `loss` for each other one.
    Profit(Loss),
    /// The log loss, or cross-entropy, of scores from 0 to 1.
    LogLoss,
    /// A measure of your own: the mean of an expression.
    Mean(Mean),
}

/// The cost of a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    /// Where a success earns 1; at least 0.
    pub loss: f64,
}

/// Bins of equal width from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bins {
    /// How many, from 1 to 1,000. Default 10.
    #[serde(default = "ten")]
    pub bins: usize,
}

fn ten() -> usize {
    10
}

/// The pipeline's reader takes a bare name for one with its defaults.
fn allow_bare_calibration(schema: &mut schemars::Schema) {
    if let Some(serde_json::Value::Array(forms)) = schema.get_mut("oneOf") {
        let description = "The same, with ten bins.";
        forms.push(serde_json::json!({"type": "string", "const": "calibration", "description": description}));
    }
}

/// The levels at which a measure is computed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Levels {
    /// The budgets or rewards, each at least 0. They fill the column `at`.
    pub at: Vec<f64>,
}

impl Measure {
    /// Its name in a pipeline and in the metrics.
    pub fn name(&self) -> &str {
        match self {
            Self::Mean(mean) => &mean.name,
            built_in => built_in.into(),
        }
    }

    /// Whether a built-in metric has this name.
    pub fn is_built_in(name: &str) -> bool {
        let companions = [REACHABLE, NO_RECOURSE, CALIBRATION].concat();
        name != "mean" && <Self as strum::VariantNames>::VARIANTS.contains(&name)
            || companions.contains(&name)
    }

    /// Each value of `at`, or one `None` for a measure that takes none.
    pub fn levels(&self) -> Vec<Option<f64>> {
        match self {
            Self::BoundedEffort(levels)
            | Self::ThresholdReward(levels)
            | Self::EqualImprovability(levels)
            | Self::BoundedImprovability(levels) => levels.at.iter().copied().map(Some).collect(),
            _ => vec![None],
        }
    }

    /// The values of `metric` in its rows.
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        let companions: &[&str] = match self {
            Self::ThresholdReward(_) => REACHABLE,
            Self::EqualRecourse => NO_RECOURSE,
            Self::Calibration(_) => CALIBRATION,
            _ => &[],
        };
        std::iter::once(self.name()).chain(companions.iter().copied())
    }

    pub fn uses_role_models(&self) -> bool {
        self.goal(Some(0.0)).is_some()
    }

    pub fn uses_action_set(&self) -> bool {
        matches!(
            self,
            Self::EqualImprovability(_) | Self::BoundedImprovability(_) | Self::EqualRecourse
        )
    }

    pub fn needs_model(&self) -> bool {
        !matches!(
            self,
            Self::BaseRate | Self::MeanLabel | Self::ImpactRatio | Self::Mean(_)
        )
    }

    /// What the search for role models optimises, if this is an effort measure.
    pub fn goal(&self, at: Option<f64>) -> Option<Goal> {
        match self {
            Self::EffortReward => Some(Goal::Utility),
            Self::BoundedEffort(_) => at.map(Goal::Budget),
            Self::ThresholdReward(_) => at.map(Goal::Reward),
            _ => None,
        }
    }
}
