//! What it costs a person to become like somebody else, and whom they would choose.
//!
//! `ranks` turns values into counts of peers, `metric` gives one move's exact effort, `goal` says which
//! move is better, and `search` and `scan` are the outer and inner loops over the `candidates`. Two
//! lower bounds rule out most moves: `screen` for one person and many peers, and in large searches
//! `lookup` for one peer and many people, from the `boxes` of a `codebook`.

mod boxes;
mod candidates;
mod codebook;
mod goal;
mod lookup;
mod metric;
pub(super) mod ranks;
mod scan;
mod screen;
mod search;

#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use goal::{Goal, Move};
pub use search::{BestMoves, Rows, search};

/// Whether to skip the pairs that cannot matter. The result is the same either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    /// Skip them.
    On,
    /// Screen every pair, to measure the kernel alone.
    Off,
}

/// What changing one feature costs. A ranked move costs the share of peers that it passes.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// Raising and lowering both cost.
    Both,
    /// Raising costs, and lowering is free.
    Up,
    /// Lowering costs, and raising is free.
    Down,
    /// Raising costs, and lowering is impossible.
    OnlyUp,
    /// Lowering costs, and raising is impossible.
    OnlyDown,
    /// No change is possible.
    Fixed,
    /// The values are the positions of unordered categories.
    Category(CategoryCost),
}

impl Change {
    pub(super) fn raising_costs(&self) -> bool {
        matches!(self, Self::Both | Self::Up | Self::OnlyUp)
    }

    pub(super) fn lowering_costs(&self) -> bool {
        matches!(self, Self::Both | Self::Down | Self::OnlyDown)
    }
}

/// The cost of going from one category to another.
#[derive(Debug, Clone, PartialEq)]
pub enum CategoryCost {
    /// The same for any change.
    Constant(f64),
    /// By `[from][to]`; `None` is impossible.
    Matrix(Vec<Vec<Option<f64>>>),
}

impl CategoryCost {
    /// The cost of one move, or `None` if it is impossible.
    #[inline(always)]
    pub(super) fn between(&self, from: u32, to: u32) -> Option<f64> {
        match self {
            _ if from == to => Some(0.0),
            Self::Constant(cost) => Some(*cost),
            Self::Matrix(costs) => *costs.get(from as usize)?.get(to as usize)?,
        }
    }

    /// What any change costs at least.
    fn least(&self) -> f64 {
        match self {
            Self::Constant(cost) => *cost,
            Self::Matrix(costs) => {
                let changes = costs.iter().enumerate().flat_map(|(from, row)| {
                    let others = row.iter().enumerate().filter(move |(to, _)| *to != from);
                    others.filter_map(|(_, cost)| *cost)
                });
                changes.reduce(f64::min).unwrap_or(0.0)
            }
        }
    }
}

/// How the features' costs are aggregated into one effort.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Combine {
    /// Their mean over all features, fixed ones too.
    #[default]
    Mean,
    /// The largest of them.
    Max,
}

/// What effort costs the members of one group. No number here is negative.
#[derive(Debug, Clone, PartialEq)]
pub struct GroupCosts {
    /// Paid for any move.
    pub entry: f64,
    /// A factor on each feature's cost.
    pub weights: Vec<f64>,
}

/// All that decides the effort of a move, apart from the peers.
#[derive(Debug, Clone, PartialEq)]
pub struct EffortModel {
    /// One for each feature.
    pub changes: Vec<Change>,
    /// How the features' costs are joined.
    pub combine: Combine,
    /// What their sum is divided by under `Combine::Mean`; at least 1.
    pub feature_count: usize,
    /// One for each group.
    pub group_costs: Vec<GroupCosts>,
}

/// How a person's benefit is computed from a prediction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Benefit {
    /// The prediction, or a classifier's score.
    #[default]
    Prediction,
    /// The prediction minus the label, plus 1.
    Residual,
}

/// Whose effort is measured, and who imitates. Anybody can be a role model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Who {
    /// Everyone.
    #[default]
    All,
    /// Those whose prediction is below their label.
    Underpredicted,
}

impl Who {
    /// The benefits of those who are included, and NaN for the rest.
    pub fn select(self, benefits: &[f64], predictions: &[f64], labels: &[f64]) -> Vec<f64> {
        let included = |row: usize| self == Self::All || predictions[row] < labels[row];
        (0..benefits.len())
            .map(|row| {
                if included(row) {
                    benefits[row]
                } else {
                    f64::NAN
                }
            })
            .collect()
    }
}

/// A benefit that cannot be raised to the power of the risk aversion.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum BenefitError {
    /// A fractional power of a negative number is no real number.
    #[error(
        "row {row} has the negative benefit {benefit}, which `risk_aversion: {power}` cannot \
         weigh; leave `risk_aversion` at 1, or shift the label so that no benefit is negative"
    )]
    Negative {
        row: usize,
        benefit: f64,
        power: f64,
    },
    /// The result overflowed.
    #[error("the benefit of row {row} is too large to compute; rescale the label")]
    TooLarge { row: usize },
}

impl Benefit {
    /// Each person's benefit to the given power; NaN where it needs a label that is missing.
    pub fn values(
        self,
        predictions: &[f64],
        labels: &[f64],
        power: f64,
    ) -> Result<Vec<f64>, BenefitError> {
        let of_row = |(index, (&prediction, &label)): (usize, (&f64, &f64))| {
            let row = index + 1;
            let benefit = match self {
                Self::Prediction => prediction,
                Self::Residual => prediction - label + 1.0,
            };
            let weighed = if power == 1.0 {
                benefit
            } else if benefit < 0.0 {
                return Err(BenefitError::Negative {
                    row,
                    benefit,
                    power,
                });
            } else {
                libm::pow(benefit, power)
            };
            if weighed.is_infinite() {
                return Err(BenefitError::TooLarge { row });
            }
            Ok(weighed)
        };
        predictions
            .iter()
            .zip(labels)
            .enumerate()
            .map(of_row)
            .collect()
    }
}
