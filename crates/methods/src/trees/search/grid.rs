//! The values worth moving to: between any two thresholds of a feature, the nearest one that a person may take.

use super::Solver;
use crate::recourse::{Action, LARGEST_BUDGET, Norm};

/// One value of one feature.
#[derive(Clone, Copy)]
pub struct Position {
    pub value: f64,
    /// What the ensemble then sees.
    pub input: f64,
    /// In units of budget.
    pub change: f64,
    /// What is compared with [`Grid::limit`]: the size of the change, squared under L2.
    pub cost: f64,
}

/// Some of one feature's positions, with both ends.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub low: u32,
    pub high: u32,
}

impl Span {
    #[inline]
    pub fn meet(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high })
    }

    #[inline]
    pub fn has(self, position: u32) -> bool {
        self.low <= position && position <= self.high
    }
}

/// One person's positions. A *point* has one for each action.
#[derive(Default)]
pub struct Grid {
    /// Those of each action in turn, by rising value.
    pub positions: Vec<Position>,
    pub spans: Vec<Span>,
    /// The point at which the person is.
    pub start: Vec<u32>,
    /// Whether costs add up; under L∞ the largest counts.
    pub is_additive: bool,
    /// The most that a point may cost.
    pub limit: f64,
}

impl Grid {
    pub fn fill(&mut self, solver: &Solver, start: &[f64], budget: f64) {
        let (problem, norm) = (solver.problem, solver.problem.actions.norm);
        let power = |size: f64| if norm == Norm::L2 { size * size } else { size };
        self.is_additive = norm != Norm::Linf;
        self.limit = if self.is_additive {
            power(budget)
        } else {
            f64::INFINITY
        };
        self.positions.clear();
        self.spans.clear();
        self.start.clear();
        for (at, action) in problem.actions.actions.iter().enumerate() {
            let position = |(value, change): (f64, f64)| {
                // Steps may pass the budget by a rounding error, but a threshold on the budget's edge cannot be passed.
                let size = match action.step {
                    Some(_) => change.abs() * (1.0 - 4e-15),
                    None if change > 0.0 => change * (1.0 + 1e-12) + 1e-13,
                    None => change.abs(),
                };
                let levels = problem.movables[at]
                    .levels
                    .as_ref()
                    .filter(|_| !value.is_nan());
                Position {
                    value,
                    input: levels.map_or(value, |levels| levels[value as usize]),
                    change,
                    cost: power(size),
                }
            };
            let outwards = |sign| outwards(action, &solver.thresholds[at], start[at], sign, budget);
            let low = self.positions.len();
            self.positions.extend(outwards(-1.0).map(position));
            self.positions[low..].reverse();
            self.start.push(self.positions.len() as u32);
            self.positions.push(position((start[at], 0.0)));
            self.positions.extend(outwards(1.0).map(position));
            let (low, high) = (low as u32, self.positions.len() as u32 - 1);
            self.spans.push(Span { low, high });
        }
    }

    /// The position in `span` that is nearest to where the person is.
    #[inline]
    pub fn nearest(&self, action: usize, span: Span) -> u32 {
        self.start[action].max(span.low).min(span.high)
    }

    /// The least that it costs to be in `span`.
    #[inline]
    pub fn cost(&self, action: usize, span: Span) -> f64 {
        self.positions[self.nearest(action, span) as usize].cost
    }

    /// The cost of a move that costs `total`, once one feature's part rises from `old` to `new`.
    #[inline]
    pub fn raised(&self, total: f64, old: f64, new: f64) -> f64 {
        match self.is_additive {
            true => total + (new - old),
            false => total.max(new),
        }
    }

    pub fn cost_of(&self, point: impl Iterator<Item = u32>) -> f64 {
        let costs = point.map(|at| self.positions[at as usize].cost);
        costs.fold(0.0, |total, cost| self.raised(total, 0.0, cost))
    }

    /// Budgets of which each reaches twice as many positions as the one before, or is twice as large. The last reaches every point.
    pub fn rising_budgets(&self, norm: Norm) -> Vec<f64> {
        let size = |at: u32| self.positions[at as usize].change.abs();
        let mut sizes = Vec::from_iter((0..self.positions.len() as u32).map(size));
        sizes.retain(|size| *size > 0.0);
        sizes.sort_unstable_by(f64::total_cmp);
        let counts = (3..usize::BITS).map(|doublings| 1 << doublings);
        let mut budgets =
            Vec::from_iter(counts.map_while(|count: usize| sizes.get(count).copied()));
        budgets.extend(sizes.last());
        let furthest = norm.of(self
            .spans
            .iter()
            .map(|span| size(span.low).max(size(span.high))));
        while let Some(last) = budgets.last().filter(|last| 2.0 * **last < furthest) {
            budgets.push(2.0 * last);
        }
        budgets.dedup();
        budgets.pop_if(|last| *last >= furthest);
        budgets.push(LARGEST_BUDGET);
        budgets
    }
}

/// Each value just past a threshold, with its change, in the direction of `sign`. A missing value has none.
fn outwards<'a>(
    action: &'a Action,
    thresholds: &'a [f64],
    start: f64,
    sign: f64,
    budget: f64,
) -> impl Iterator<Item = (f64, f64)> + 'a {
    let reach = action
        .limit(sign)
        .filter(|_| !start.is_nan())
        .map(|limit| match action.step {
            Some(_) => action.after(start, limit(start, budget)),
            None => action.after(start, sign * budget),
        });
    // How many thresholds lie below the latest value.
    let mut below = thresholds.partition_point(|threshold| *threshold < start);
    std::iter::from_fn(move || {
        let (reach, is_rising) = (reach?, sign > 0.0);
        let edge = match is_rising {
            true => thresholds.get(below)?.next_up(),
            false => thresholds[below.checked_sub(1)?],
        };
        let is_past = |value: f64, mark: f64| sign * value >= sign * mark;
        let (value, change) = match action.step {
            _ if !is_past(reach, edge) => return None,
            None => (edge, (edge - start) / action.unit),
            Some(step) => {
                let steps = ((edge - start).abs() / step).floor();
                let changes =
                    [0.0, 1.0, 2.0].map(|more| sign * (steps + more) * (step / action.unit));
                let moves = changes.map(|change| (action.after(start, change), change));
                moves.into_iter().find(|(value, _)| is_past(*value, edge))?
            }
        };
        below = match (action.step, is_rising) {
            (None, true) => below + 1,
            (None, false) => below - 1,
            (Some(_), _) => thresholds.partition_point(|threshold| *threshold < value),
        };
        Some((value, change))
    })
}
