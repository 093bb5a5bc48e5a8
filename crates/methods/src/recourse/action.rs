//! The action set: which features may change, how far, and at what cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StartPoints;
use effortlab_numeric::{matrix::Matrix, simd::vectorised};

/// A budget of 0.3 buys three steps of 0.1, although in floating point they add up to a little more.
pub const STEP_TOLERANCE: f64 = 1e-9;

/// Whether a budget covers a cost, but for rounding.
pub fn affords(budget: f64, cost: f64) -> bool {
    cost <= budget * (1.0 + STEP_TOLERANCE)
}

/// The norm that measures the size of a move, in the features' `unit`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Norm {
    /// The largest absolute change, so each feature has the whole budget.
    #[default]
    Linf,
    /// The Euclidean length.
    L2,
    /// The sum of the absolute changes.
    L1,
}

impl Norm {
    /// The size of a move.
    pub fn of(self, changes: impl IntoIterator<Item = f64>) -> f64 {
        let changes = changes.into_iter().map(f64::abs);
        match self {
            Self::Linf => changes.fold(0.0, f64::max),
            Self::L2 => changes
                .fold(0.0, |sum, change| sum + change * change)
                .sqrt(),
            Self::L1 => changes.fold(0.0, |sum, change| sum + change),
        }
    }

    /// What is left of a budget for the other features, after one has changed.
    #[inline]
    pub fn left(self, budget: f64, change: f64) -> f64 {
        match self {
            Self::Linf => budget,
            Self::L2 => (budget * budget - change * change).max(0.0).sqrt(),
            Self::L1 => (budget - change.abs()).max(0.0),
        }
    }
}

/// A feature that effort can change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Action {
    /// Its index among the population's features.
    pub feature: usize,
    /// How much of the feature one unit of budget buys.
    pub unit: f64,
    /// If set, the feature changes only by multiples of this.
    pub step: Option<f64>,
    /// The bounds, infinite where there are none. A value beyond one may not go further out.
    pub min: f64,
    pub max: f64,
    pub can_increase: bool,
    pub can_decrease: bool,
}

impl Action {
    /// The same action for the feature once it is scaled to `(value − offset) / spread`.
    pub fn scaled(self, offset: f64, spread: f64) -> Self {
        Self {
            unit: self.unit / spread,
            step: self.step.map(|step| step / spread),
            min: (self.min - offset) / spread,
            max: (self.max - offset) / spread,
            ..self
        }
    }

    /// The value after a move, with no rounding error across a bound or between whole steps.
    pub fn after(&self, value: f64, change: f64) -> f64 {
        if change == 0.0 {
            return value;
        }
        let change = change * self.unit;
        let change = self
            .step
            .map_or(change, |step| (change / step).round() * step);
        (value + change)
            .min(self.max.max(value))
            .max(self.min.min(value))
    }

    /// The budget that one whole step takes.
    #[inline(always)]
    pub(super) fn step_cost(&self) -> Option<f64> {
        self.step.map(|step| step / self.unit)
    }

    /// Rounds a change toward no move, to whole steps if the feature has them.
    #[inline(always)]
    pub(super) fn truncate(&self, change: f64) -> f64 {
        match self.step_cost() {
            Some(step_cost) => ((change.abs() * (1.0 / step_cost) + STEP_TOLERANCE).floor()
                * step_cost)
                .copysign(change),
            None => change,
        }
    }

    /// The largest change in the direction of `slope`, as a function of a person's value and
    /// budget; `None` if that direction is not allowed.
    #[inline(always)]
    pub fn limit(self, slope: f64) -> Option<impl Fn(f64, f64) -> f64> {
        let (bound, sign) = match slope {
            _ if slope > 0.0 && self.can_increase => (self.max, 1.0),
            _ if slope < 0.0 && self.can_decrease => (self.min, -1.0),
            _ => return None,
        };
        let per_unit = sign / self.unit;
        Some(
            #[inline(always)]
            move |value: f64, budget: f64| {
                let room = (bound - value) * per_unit;
                // A missing value fails this test, and so stays missing.
                let room = if room > 0.0 { room } else { 0.0 };
                sign * self.truncate(if room < budget { room } else { budget })
            },
        )
    }

    /// Each person's [`Self::limit`].
    pub(super) fn fill_limits(
        self,
        slope: f64,
        values: &[f64],
        budgets: &[f64],
        limits: &mut [f64],
    ) {
        let Some(limit_of) = self.limit(slope) else {
            return limits.fill(0.0);
        };
        vectorised(
            #[inline(always)]
            || {
                for ((limit, value), budget) in limits.iter_mut().zip(values).zip(budgets) {
                    *limit = limit_of(*value, *budget);
                }
            },
        );
    }
}

/// The moves that people may make, whatever their budget.
#[derive(Clone, Debug, Default)]
pub struct ActionSet {
    pub actions: Vec<Action>,
    pub norm: Norm,
}

impl ActionSet {
    /// How much of each feature one unit of budget buys.
    pub(crate) fn units(&self) -> Vec<f64> {
        self.actions.iter().map(|action| action.unit).collect()
    }

    /// The least budget that changes any feature; 0 if one is continuous.
    pub fn cheapest_step(&self) -> f64 {
        let costs = self
            .actions
            .iter()
            .map(|action| action.step_cost().unwrap_or(0.0));
        costs.fold(f64::INFINITY, f64::min)
    }

    /// The start points of these rows of `features`, numbered from 0. The query sets their budgets.
    pub fn starts(&self, features: &[Vec<f64>], rows: &[u32], scores: Vec<f64>) -> StartPoints {
        let value =
            |action: usize, at: usize| features[self.actions[action].feature][rows[at] as usize];
        StartPoints {
            people: (0..rows.len() as u32).collect(),
            values: Matrix::from_fn(self.actions.len(), rows.len(), value),
            scores,
            budgets: vec![0.0; rows.len()],
        }
    }

    /// Every feature after each row has made its move.
    pub fn apply(
        &self,
        features: &[Vec<f64>],
        moves: impl IntoIterator<Item = impl IntoIterator<Item = f64>>,
    ) -> Vec<Vec<f64>> {
        let mut features = features.to_vec();
        for (row, step) in moves.into_iter().enumerate() {
            for (action, change) in self.actions.iter().zip(step) {
                let value = &mut features[action.feature][row];
                *value = action.after(*value, change);
            }
        }
        features
    }
}

/// The box that holds each person's moves: a row per feature and a column per person.
pub struct Bounds {
    pub low: Matrix,
    pub high: Matrix,
}

impl Bounds {
    pub fn new(action_set: &ActionSet, starts: &StartPoints) -> Self {
        let [low, high] = [-1.0, 1.0].map(|slope| {
            let mut limits = Matrix::zeros(action_set.actions.len(), starts.len());
            for (feature, action) in action_set.actions.iter().enumerate() {
                action.fill_limits(
                    slope,
                    starts.values.row(feature),
                    &starts.budgets,
                    limits.row_mut(feature),
                );
            }
            limits
        });
        Self { low, high }
    }
}
