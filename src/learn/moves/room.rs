//! How far each feature may move.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Freedom, Starts};
use crate::{learn::matrix::Matrix, numeric::simd::vectorised};

/// A budget of 0.3 buys three steps of 0.1, although in floating point they add up to a little more.
pub const SLACK: f64 = 1e-9;

/// How the changes of several features add up to the size of a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Norm {
    /// The largest change: each feature has the whole budget.
    #[default]
    Linf,
    /// The root of the summed squares.
    L2,
    /// The sum of the changes.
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
    pub(super) fn left(self, budget: f64, change: f64) -> f64 {
        match self {
            Self::Linf => budget,
            Self::L2 => (budget * budget - change * change).max(0.0).sqrt(),
            Self::L1 => (budget - change.abs()).max(0.0),
        }
    }
}

/// A feature that effort can change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movable {
    /// How much of the feature one unit of budget buys.
    pub unit: f64,
    /// If set, the feature changes only by multiples of this.
    pub step: Option<f64>,
    /// The bounds, infinite where there are none. A value beyond one may not go further out.
    pub min: f64,
    pub max: f64,
    pub may_rise: bool,
    pub may_fall: bool,
}

impl Movable {
    /// The same freedom for the feature once it is scaled to `(value − offset) / spread`.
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
    pub(super) fn stride(&self) -> Option<f64> {
        self.step.map(|step| step / self.unit)
    }

    /// Rounds a change toward no move, to whole steps if the feature has them.
    #[inline(always)]
    pub(super) fn round_in(&self, change: f64) -> f64 {
        match self.stride() {
            Some(stride) => {
                ((change.abs() * (1.0 / stride) + SLACK).floor() * stride).copysign(change)
            }
            None => change,
        }
    }

    /// The largest change up this slope, with its sign, as a function of a person's value and
    /// budget; `None` if there is no way up.
    #[inline(always)]
    pub fn limit(self, slope: f64) -> Option<impl Fn(f64, f64) -> f64> {
        let (bound, sign) = match slope {
            _ if slope > 0.0 && self.may_rise => (self.max, 1.0),
            _ if slope < 0.0 && self.may_fall => (self.min, -1.0),
            _ => return None,
        };
        let per_unit = sign / self.unit;
        Some(
            #[inline(always)]
            move |value: f64, budget: f64| {
                let room = (bound - value) * per_unit;
                // A missing value fails this test, and so stays missing.
                let room = if room > 0.0 { room } else { 0.0 };
                sign * self.round_in(if room < budget { room } else { budget })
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

/// The box that holds each person's moves: a row per feature and a column per person.
pub struct Rooms {
    pub low: Matrix,
    pub high: Matrix,
}

impl Rooms {
    pub fn new(freedom: &Freedom, starts: &Starts) -> Self {
        let [low, high] = [-1.0, 1.0].map(|slope| {
            let mut limits = Matrix::zeros(freedom.movables.len(), starts.len());
            for (feature, movable) in freedom.movables.iter().enumerate() {
                movable.fill_limits(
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
