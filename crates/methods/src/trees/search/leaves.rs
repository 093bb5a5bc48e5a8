//! The leaves that one person can reach, each with the box of positions that leads to it.

use std::ops::Range;

use super::Solver;
use super::grid::{Grid, Span};
use crate::trees::{Condition, Node, Split};

/// One side of a leaf's box.
#[derive(Clone, Copy)]
pub struct Constraint {
    pub action: u32,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Leaf {
    pub value: f64,
    /// Where its constraints start and end.
    constraints: [u32; 2],
}

#[derive(Default)]
pub struct Leaves {
    /// The margin from the trees that no move changes.
    pub constant: f64,
    /// The other trees' parts of `leaves`, each with its best leaf first.
    pub trees: Vec<Range<u32>>,
    pub leaves: Vec<Leaf>,
    constraints: Vec<Constraint>,
    /// By input, the action that can change it for this person.
    action_of: Vec<Option<u32>>,
    /// The box of the node that is being visited.
    spans: Vec<Span>,
    /// By position, the sum of the trees that depend on its feature alone.
    alone: Vec<f64>,
}

impl Leaves {
    pub fn fill(&mut self, solver: &Solver, grid: &Grid, row: &[f64]) {
        let ensemble = solver.problem.ensemble;
        self.constant = solver.sign * ensemble.base;
        self.trees.clear();
        self.leaves.clear();
        self.constraints.clear();
        self.spans.clone_from(&grid.spans);
        self.alone.clear();
        self.alone.resize(grid.positions.len(), 0.0);
        self.action_of.clear();
        self.action_of.resize(row.len(), None);
        for ((movable, span), action) in solver.problem.movables.iter().zip(&grid.spans).zip(0..) {
            self.action_of[movable.input] = (span.low < span.high).then_some(action);
        }
        for root in &ensemble.roots {
            let (first, first_constraint) = (self.leaves.len(), self.constraints.len());
            self.visit(solver, grid, row, *root, 0.0);
            let actions = self.constraints[first_constraint..]
                .iter()
                .map(|side| side.action);
            match itertools::Itertools::all_equal_value(&mut actions.into_iter()) {
                Err(Some(_)) => {
                    self.end_tree(first);
                    continue;
                }
                Err(None) => self.constant += self.leaves[first].value,
                // Their sum bounds such trees more tightly than their best leaves do.
                Ok(_) => {
                    for leaf in &self.leaves[first..] {
                        let Span { low, high } =
                            self.constraints[leaf.constraints[0] as usize].span;
                        let sums = &mut self.alone[low as usize..=high as usize];
                        sums.iter_mut().for_each(|sum| *sum += leaf.value);
                    }
                }
            }
            self.leaves.truncate(first);
            self.constraints.truncate(first_constraint);
        }
        self.add_single_feature_trees(grid);
    }

    #[inline]
    pub fn constraints(&self, leaf: &Leaf) -> &[Constraint] {
        &self.constraints[leaf.constraints[0] as usize..leaf.constraints[1] as usize]
    }

    /// Adds the leaves below a node, which it takes `cost` to reach.
    fn visit(&mut self, solver: &Solver, grid: &Grid, row: &[f64], mut at: u32, cost: f64) {
        loop {
            let (split, first) = match &solver.problem.ensemble.nodes[at as usize] {
                Node::Leaf(value) => return self.add_leaf(grid, solver.sign * value),
                Node::Split(split, first) => (split, *first),
            };
            let Some(action) = self.action_of[split.input as usize].map(|at| at as usize) else {
                at = first + split.branch(row[split.input as usize]);
                continue;
            };
            let (whole, is_ordered) = (
                self.spans[action],
                solver.problem.movables[action].levels.is_none(),
            );
            let (mut part, mut branch) = first_part(grid, split, whole, is_ordered);
            if part == whole {
                at = first + branch;
                continue;
            }
            loop {
                let cost = grid.raised(cost, grid.cost(action, whole), grid.cost(action, part));
                if cost <= grid.limit {
                    self.spans[action] = part;
                    self.visit(solver, grid, row, first + branch, cost);
                }
                if part.high == whole.high {
                    self.spans[action] = whole;
                    return;
                }
                let rest = Span {
                    low: part.high + 1,
                    ..whole
                };
                (part, branch) = first_part(grid, split, rest, is_ordered);
            }
        }
    }

    fn add_leaf(&mut self, grid: &Grid, value: f64) {
        let start = self.constraints.len() as u32;
        for ((span, whole), action) in self.spans.iter().zip(&grid.spans).zip(0..) {
            if span != whole {
                self.constraints.push(Constraint {
                    action,
                    span: *span,
                });
            }
        }
        let constraints = [start, self.constraints.len() as u32];
        self.leaves.push(Leaf { value, constraints });
    }

    fn end_tree(&mut self, first: usize) {
        self.leaves[first..].sort_by(|a, b| b.value.total_cmp(&a.value));
        self.trees.push(first as u32..self.leaves.len() as u32);
    }

    fn add_single_feature_trees(&mut self, grid: &Grid) {
        let alone = std::mem::take(&mut self.alone);
        for (action, whole) in grid.spans.iter().enumerate() {
            let (first, mut low) = (self.leaves.len(), whole.low);
            for run in alone[low as usize..=whole.high as usize].chunk_by(|a, b| a == b) {
                let high = low + run.len() as u32 - 1;
                self.spans[action] = Span { low, high };
                self.add_leaf(grid, run[0]);
                low = high + 1;
            }
            self.spans[action] = *whole;
            self.end_tree(first);
        }
        self.alone = alone;
    }
}

/// The positions from the start of `span` that take one branch, and that branch.
#[inline]
fn first_part(grid: &Grid, split: &Split, span: Span, is_ordered: bool) -> (Span, u32) {
    let positions = &grid.positions[span.low as usize..=span.high as usize];
    let branch = split.branch(positions[0].input);
    let count = match split.condition {
        Condition::AtMost(_) if is_ordered && branch == 1 => positions.len(),
        Condition::AtMost(limit) if is_ordered && positions[positions.len() - 1].input <= limit => {
            positions.len()
        }
        Condition::AtMost(limit) if is_ordered => positions.partition_point(|at| at.input <= limit),
        _ => (positions
            .iter()
            .take_while(|at| split.branch(at.input) == branch))
        .count(),
    };
    let high = span.low + count as u32 - 1;
    (Span { high, ..span }, branch)
}
