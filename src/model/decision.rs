//! The rule that turns a classifier's score into a decision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The decision threshold: which scores a classifier accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Accept")]
pub enum DecisionRule {
    /// Scores above the threshold.
    Above(f64),
    /// Scores at or above the threshold.
    AtLeast(f64),
    /// Scores below the threshold. Lower is then better, as with a risk score.
    Below(f64),
    /// Scores at or below the threshold. Lower is then better.
    AtMost(f64),
}

impl DecisionRule {
    pub fn accepts(self, score: f64) -> bool {
        match self {
            Self::Above(limit) => score > limit,
            Self::AtLeast(limit) => score >= limit,
            Self::Below(limit) => score < limit,
            Self::AtMost(limit) => score <= limit,
        }
    }

    pub fn threshold(self) -> f64 {
        let (Self::Above(limit) | Self::AtLeast(limit) | Self::Below(limit) | Self::AtMost(limit)) =
            self;
        limit
    }

    pub fn prefers_low_scores(self) -> bool {
        matches!(self, Self::Below(_) | Self::AtMost(_))
    }
}

/// The score, negated if need be so that higher is better. Applied twice, it gives the score back.
pub fn benefit(rule: Option<DecisionRule>, score: f64) -> f64 {
    match rule.is_some_and(DecisionRule::prefers_low_scores) {
        true => -score,
        false => score,
    }
}
