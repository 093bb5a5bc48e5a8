//! The rule that turns a classifier's score into a decision.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::number::is_float32_of;
use crate::table::population::Population;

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
    /// A score that was a 32-bit float is on the threshold if the threshold rounds to it.
    pub fn accepts(self, score: f64) -> bool {
        if is_float32_of(score, self.threshold()) {
            return matches!(self, Self::AtLeast(_) | Self::AtMost(_));
        }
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

/// What scores are compared with. A label of two classes is 1 for the favourable one, but a risk
/// score estimates the probability of the other.
pub fn targets(people: &Population, prefers_low_scores: bool) -> Cow<'_, [f64]> {
    match prefers_low_scores && people.roles().is_classification() {
        true => people.labels().iter().map(|label| 1.0 - label).collect(),
        false => people.labels().into(),
    }
}
