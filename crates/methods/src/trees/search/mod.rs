//! Exact recourse under a tree ensemble, by branch and bound.
//!
//! An ensemble is constant between its thresholds, so a feature has finitely many values worth moving to (`grid`).
//! With a person's other features fixed, little is left of each tree (`leaves`). A box of moves scores at most the
//! sum of each tree's best leaf in it, and is split until that is too low or a move attains it (`branch_and_bound`).

mod branch_and_bound;
mod grid;
mod leaves;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::{Condition, Ensemble, Node, ZERO};
use crate::recourse::{ActionSet, Certainty, LARGEST_BUDGET, Move, Query};
use branch_and_bound::{BranchAndBound, Goal};
use effortlab_numeric::bisect::last_where;
use grid::Grid;
use leaves::Leaves;

/// The input that an action changes.
pub struct Movable {
    pub input: usize,
    /// For a feature with levels, the input's value at each. Otherwise the input is the feature itself, and no category.
    pub levels: Option<Vec<f64>>,
}

/// A question about the moves of some people.
pub struct Problem<'a> {
    pub ensemble: &'a Ensemble,
    pub actions: &'a ActionSet,
    /// One for each action.
    pub movables: &'a [Movable],
    pub query: Query,
    /// The decision rule.
    pub accepts: &'a (dyn Fn(f64) -> bool + Sync),
    pub prefers_low_scores: bool,
    /// The most boxes to examine for one person.
    pub max_nodes: u64,
    pub cancel: &'a AtomicBool,
}

/// What is the same for every person. Margins are signed so that higher is better.
struct Solver<'a> {
    problem: &'a Problem<'a>,
    /// For each action, the sorted values of its feature just above which some split changes its branch.
    thresholds: Vec<Vec<f64>>,
    sign: f64,
    /// No lower sum of leaves is accepted, however the ensemble's own sum rounds.
    needed: f64,
    /// Sums of leaves that differ by less are equal but for rounding.
    tolerance: f64,
}

/// One thread's memory, which serves person after person.
#[derive(Default)]
struct Workspace {
    grid: Grid,
    leaves: Leaves,
}

impl Problem<'_> {
    /// Everybody's move, from their inputs, row after row, and their features, by `[feature][row]`. `None` if interrupted.
    pub fn solve(&self, rows: &[f64], features: &[Vec<f64>]) -> Option<Vec<Move>> {
        let solver = Solver::new(self);
        let solve = |workspace: &mut Workspace, (person, row): (usize, &[f64])| {
            let actions = self.actions.actions.iter();
            let start = Vec::from_iter(actions.map(|action| features[action.feature][person]));
            let found = solver.solve(workspace, row, &start);
            (!self.cancel.load(Ordering::Relaxed)).then_some(found)
        };
        let people = rows
            .par_chunks_exact(self.ensemble.width.max(1))
            .enumerate();
        people
            .with_max_len(64)
            .map_init(Workspace::default, solve)
            .collect()
    }
}

impl<'a> Solver<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        let ensemble = problem.ensemble;
        let sign = if problem.prefers_low_scores {
            -1.0
        } else {
            1.0
        };
        let ends = (ensemble.roots.iter().skip(1).map(|root| *root as usize))
            .chain([ensemble.nodes.len()]);
        let largest_leaf = |(root, end): (&u32, usize)| {
            let sizes = ensemble.nodes[*root as usize..end]
                .iter()
                .map(|node| match node {
                    Node::Leaf(value) => value.abs(),
                    Node::Split(..) => 0.0,
                });
            sizes.fold(0.0, f64::max)
        };
        // Each addition errs by at most half a unit in the last place of the sum so far.
        let largest_sums = ensemble.roots.iter().zip(ends).map(largest_leaf).scan(
            ensemble.base.abs(),
            |sum, leaf| {
                *sum += leaf;
                Some(*sum)
            },
        );
        let error_scale = largest_sums.sum::<f64>() + ensemble.base.abs();
        let tolerance = 16.0 * f64::EPSILON * error_scale;
        let slack = match ensemble.is_single_precision {
            true => f64::from(f32::EPSILON) * (error_scale / 2.0 + 8.0),
            false => tolerance,
        };
        let last_rejected =
            last_where(|margin| !(problem.accepts)(ensemble.score_at(sign * margin)));
        Self {
            problem,
            thresholds: problem
                .movables
                .iter()
                .map(|movable| thresholds(ensemble, movable))
                .collect(),
            sign,
            needed: last_rejected - slack,
            tolerance,
        }
    }

    fn solve(&self, workspace: &mut Workspace, row: &[f64], start: &[f64]) -> Move {
        let Problem {
            ensemble,
            accepts,
            query,
            ..
        } = *self.problem;
        let mut nodes_left = self.problem.max_nodes;
        let (goal, budget) = match query {
            Query::BestMove { budget } => (Goal::BestScore, budget),
            _ if accepts(ensemble.score(row)) => return Move::none_needed(),
            Query::AnyMove { budget } => (Goal::Acceptance, budget),
            Query::LeastEffort => return self.least_effort(workspace, row, start),
        };
        self.within(workspace, row, start, (goal, budget), &mut nodes_left)
    }

    /// Tries ever larger budgets, since small boxes have few leaves and tight bounds.
    fn least_effort(&self, workspace: &mut Workspace, row: &[f64], start: &[f64]) -> Move {
        workspace.grid.fill(self, start, LARGEST_BUDGET);
        let (mut nodes_left, mut too_small) = (self.problem.max_nodes, 0.0);
        for budget in workspace.grid.rising_budgets(self.problem.actions.norm) {
            let mut found = self.within(
                workspace,
                row,
                start,
                (Goal::LeastEffort, budget),
                &mut nodes_left,
            );
            if let Certainty::Unfinished { least_effort } = &mut found.certainty {
                *least_effort = too_small;
                return found;
            } else if found.effort.is_some() {
                return found;
            }
            too_small = budget;
        }
        Move::default()
    }

    fn within(
        &self,
        Workspace { grid, leaves }: &mut Workspace,
        row: &[f64],
        start: &[f64],
        (goal, budget): (Goal, f64),
        nodes_left: &mut u64,
    ) -> Move {
        let Problem {
            ensemble,
            actions,
            movables,
            accepts,
            ..
        } = *self.problem;
        grid.fill(self, start, budget);
        leaves.fill(self, grid, row);
        let (grid, leaves) = (&*grid, &*leaves);
        let is_accepted = |point: &[u32]| {
            let mut moved = row.to_vec();
            for (movable, at) in movables.iter().zip(point) {
                moved[movable.input] = grid.positions[*at as usize].input;
            }
            accepts(ensemble.score(&moved))
        };
        let mut search = BranchAndBound::new(self, grid, leaves, goal, &is_accepted, *nodes_left);
        let is_finished = search.run();
        *nodes_left = search.nodes_left;
        let positions = || {
            search
                .found
                .iter()
                .flatten()
                .map(|at| &grid.positions[*at as usize])
        };
        Move {
            values: positions().map(|position| position.value).collect(),
            effort: (search.found.as_ref())
                .map(|_| actions.norm.of(positions().map(|position| position.change))),
            certainty: match is_finished {
                true => Certainty::Exact,
                false => Certainty::Unfinished { least_effort: 0.0 },
            },
        }
    }
}

fn thresholds(ensemble: &Ensemble, movable: &Movable) -> Vec<f64> {
    if let Some(levels) = &movable.levels {
        return (1..levels.len()).map(|level| level as f64 - 1.0).collect();
    }
    let mut thresholds = Vec::new();
    for split in ensemble
        .splits()
        .filter(|split| split.input as usize == movable.input)
    {
        match split.condition {
            Condition::AtMost(limit) => thresholds.push(limit),
            Condition::NonZeroAtMost(limit) => {
                thresholds.extend([limit, (-ZERO).next_down(), ZERO])
            }
            Condition::UnmarkedAtMost(limit, marker) => thresholds.extend([
                limit,
                last_where(|value| (value as f32) < marker),
                last_where(|value| value as f32 <= marker),
            ]),
            Condition::OneOf(_) => {}
        }
    }
    thresholds.sort_unstable_by(f64::total_cmp);
    thresholds.dedup();
    thresholds
}
