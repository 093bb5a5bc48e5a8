//! The rule that turns a classifier's score into a decision.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_numeric::weights::Weights;
use effortlab_table::{number::is_float32_of, population::Population};

/// The decision threshold: which scores a classifier accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Accept {
    /// Scores above the threshold.
    Above(f64),
    /// Scores at or above the threshold.
    AtLeast(f64),
    /// Scores below the threshold. Lower is then better, as with a risk score.
    Below(f64),
    /// Scores at or below the threshold. Lower is then better.
    AtMost(f64),
    /// The highest scores, down to the threshold that accepts this share of the people in the `train` stage's `data`.
    Share(f64),
    /// Likewise the lowest scores, as with a risk score.
    LowestShare(f64),
}

/// An [`Accept`] whose threshold is known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionRule {
    Above(f64),
    AtLeast(f64),
    Below(f64),
    AtMost(f64),
}

/// A rule of which only the threshold is lacking.
pub type RuleAt = fn(f64) -> DecisionRule;

impl Accept {
    /// Its rule, or else the share to accept and the rule that will.
    pub fn rule(self) -> Result<DecisionRule, (f64, RuleAt)> {
        match self {
            Self::Above(limit) => Ok(DecisionRule::Above(limit)),
            Self::AtLeast(limit) => Ok(DecisionRule::AtLeast(limit)),
            Self::Below(limit) => Ok(DecisionRule::Below(limit)),
            Self::AtMost(limit) => Ok(DecisionRule::AtMost(limit)),
            Self::Share(share) => Err((share, DecisionRule::AtLeast)),
            Self::LowestShare(share) => Err((share, DecisionRule::AtMost)),
        }
    }
}

/// The strictest `rule` that accepts at least this share of the people, unless there are none.
pub fn accepting(
    share: f64,
    rule: RuleAt,
    scores: &[f64],
    weights: &Weights,
) -> Option<DecisionRule> {
    let benefit = |row: &usize| benefit(Some(rule(0.0)), scores[*row]);
    let mut rows = Vec::from_iter(0..scores.len());
    rows.sort_by(|a, b| benefit(b).total_cmp(&benefit(a)));
    // 0.7 of 10 people are 7, although the product may be a little more.
    let (wanted, mut taken) = (share * weights.total(scores.len()) * (1.0 - 1e-12), 0.0);
    let last = rows.iter().find(|row| {
        taken += weights.of(**row);
        taken >= wanted
    });
    Some(rule(scores[*last.or(rows.last())?]))
}

impl DecisionRule {
    /// A score that was a 32-bit float is on the threshold if the threshold rounds to it.
    #[inline]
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

    #[inline]
    pub fn threshold(self) -> f64 {
        let (Self::Above(limit) | Self::AtLeast(limit) | Self::Below(limit) | Self::AtMost(limit)) =
            self;
        limit
    }

    /// The rule that rejects the threshold itself.
    pub fn strict(self) -> Self {
        match self.prefers_low_scores() {
            true => Self::Below(self.threshold()),
            false => Self::Above(self.threshold()),
        }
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
