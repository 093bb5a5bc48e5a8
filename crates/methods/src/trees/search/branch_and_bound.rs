//! A depth-first search of boxes of positions.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering;

use super::Solver;
use super::grid::{Grid, Span};
use super::leaves::{Leaf, Leaves};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Any point that is accepted.
    Acceptance,
    /// The cheapest one.
    LeastEffort,
    BestScore,
}

enum Stop {
    Found,
    OutOfNodes,
}

pub struct BranchAndBound<'a> {
    solver: &'a Solver<'a>,
    grid: &'a Grid,
    leaves: &'a Leaves,
    goal: Goal,
    /// Asks the ensemble itself, whose sum rounds differently from ours.
    is_accepted: &'a dyn Fn(&[u32]) -> bool,
    /// The box that is being examined.
    spans: Vec<Span>,
    /// For each box on the way to it, the trees that are still open, each from its best leaf within reach.
    open: Vec<Range<u32>>,
    /// A point is of interest only with at least this margin, and at most this cost.
    needed: f64,
    limit: f64,
    /// By position, what the bound loses if the box keeps only the positions before it, and only those from it on.
    losses: Vec<[f64; 2]>,
    pub nodes_left: u64,
    /// The best point so far.
    pub found: Option<Vec<u32>>,
}

impl<'a> BranchAndBound<'a> {
    pub fn new(
        solver: &'a Solver<'a>,
        grid: &'a Grid,
        leaves: &'a Leaves,
        goal: Goal,
        is_accepted: &'a dyn Fn(&[u32]) -> bool,
        nodes_left: u64,
    ) -> Self {
        Self {
            solver,
            grid,
            leaves,
            goal,
            is_accepted,
            spans: grid.spans.clone(),
            open: leaves.trees.clone(),
            needed: solver.needed,
            limit: grid.limit,
            losses: vec![[0.0; 2]; grid.positions.len()],
            nodes_left,
            found: None,
        }
    }

    /// Whether the search was completed.
    pub fn run(&mut self) -> bool {
        let mut start = self.grid.start.clone();
        if self.goal == Goal::BestScore {
            let margin =
                self.margins_along(0, &start)[start[0] as usize - self.grid.spans[0].low as usize];
            self.needed = margin + self.solver.tolerance.max(f64::MIN_POSITIVE);
        }
        let end = self.examine(0, self.leaves.constant);
        if let (Goal::BestScore, Some(found)) = (self.goal, &mut self.found) {
            std::mem::swap(found, &mut start);
            self.pull_back(&mut start, self.needed - 2.0 * self.solver.tolerance);
            self.found = Some(start);
        }
        !matches!(end, ControlFlow::Break(Stop::OutOfNodes))
    }

    /// Searches the box, whose open trees start at `first`. The others add up to `constant`.
    fn examine(&mut self, first: usize, mut constant: f64) -> ControlFlow<Stop> {
        let bound = loop {
            if self.nodes_left == 0 || self.solver.problem.cancel.load(Ordering::Relaxed) {
                return ControlFlow::Break(Stop::OutOfNodes);
            }
            self.nodes_left -= 1;
            let Some(bound) = self
                .bound(first, &mut constant)
                .filter(|bound| *bound >= self.needed)
            else {
                return ControlFlow::Continue(());
            };
            let wanted =
                |point: &Vec<u32>| self.goal == Goal::BestScore || (self.is_accepted)(point);
            match self.point_of_best_leaves(first).filter(wanted) {
                Some(point) => self.record(point, bound)?,
                None => break bound,
            }
        };
        let Some((action, halves)) = self.halves(first, bound) else {
            return ControlFlow::Continue(());
        };
        let (whole, end) = (self.spans[action], self.open.len());
        for half in halves {
            self.spans[action] = half;
            self.open.extend_from_within(first..end);
            self.examine(end, constant)?;
            self.open.truncate(end);
        }
        self.spans[action] = whole;
        ControlFlow::Continue(())
    }

    /// Keeps a point, and from now on asks for a better one.
    fn record(&mut self, mut point: Vec<u32>, margin: f64) -> ControlFlow<Stop> {
        match self.goal {
            Goal::Acceptance => {
                self.found = Some(point);
                return ControlFlow::Break(Stop::Found);
            }
            Goal::LeastEffort => {
                self.pull_back(&mut point, self.needed);
                self.limit = (self.grid.cost_of(point.iter().copied()) * (1.0 - 1e-13)).next_down();
            }
            Goal::BestScore => self.needed = (margin + self.solver.tolerance).next_up(),
        }
        self.found = Some(point);
        ControlFlow::Continue(())
    }

    fn nearest<'b>(&'b self, spans: &'b [Span]) -> impl Iterator<Item = u32> + 'b {
        (spans.iter().enumerate()).map(|(action, span)| self.grid.nearest(action, *span))
    }

    /// The sum of each tree's best leaf within reach, unless nothing is. A tree whose leaf covers the box joins `constant`.
    fn bound(&mut self, first: usize, constant: &mut f64) -> Option<f64> {
        let cost = Some(self.grid.cost_of(self.nearest(&self.spans)))
            .filter(|cost| *cost <= self.limit)?;
        let (mut kept, mut sum) = (first, 0.0);
        for at in first..self.open.len() {
            let Range { mut start, end } = self.open[at];
            loop {
                let leaf = &self.leaves.leaves[(start < end).then_some(start)? as usize];
                match self.covers(leaf, cost) {
                    None => {
                        start += 1;
                        continue;
                    }
                    Some(true) => *constant += leaf.value,
                    Some(false) => {
                        self.open[kept] = start..end;
                        (kept, sum) = (kept + 1, sum + leaf.value);
                    }
                }
                break;
            }
        }
        self.open.truncate(kept);
        Some(*constant + sum)
    }

    /// Whether the leaf covers the box, which takes `cost` to enter; `None` if the leaf is out of reach.
    #[inline]
    fn covers(&self, leaf: &Leaf, mut cost: f64) -> Option<bool> {
        let mut covers = true;
        for side in self.leaves.constraints(leaf) {
            let (action, own) = (side.action as usize, self.spans[side.action as usize]);
            let shared = own.meet(side.span)?;
            covers &= shared == own;
            if self.limit < f64::INFINITY {
                cost = self.grid.raised(
                    cost,
                    self.grid.cost(action, own),
                    self.grid.cost(action, shared),
                );
            }
        }
        (cost <= self.limit).then_some(covers)
    }

    /// The nearest point that is in the best leaf of every tree, if one is within reach.
    fn point_of_best_leaves(&self, first: usize) -> Option<Vec<u32>> {
        let mut shared = self.spans.clone();
        for tree in &self.open[first..] {
            for side in self
                .leaves
                .constraints(&self.leaves.leaves[tree.start as usize])
            {
                let own = &mut shared[side.action as usize];
                *own = own.meet(side.span)?;
            }
        }
        (self.grid.cost_of(self.nearest(&shared)) <= self.limit)
            .then(|| self.nearest(&shared).collect())
    }

    /// Splits the box where the best leaves disagree most, so that the bound falls in both halves. The likelier half comes first.
    fn halves(&mut self, first: usize, bound: f64) -> Option<(usize, [Span; 2])> {
        let excess = bound - self.needed;
        let least_loss = (1e-4 * excess).max(self.solver.tolerance).max(1e-100);
        for span in &self.spans {
            self.losses[span.low as usize..=span.high as usize].fill([0.0; 2]);
        }
        for tree in &self.open[first..] {
            let leaves = &self.leaves.leaves[tree.start as usize..tree.end as usize];
            let loss = least_loss
                + leaves
                    .get(1)
                    .map_or(0.0, |next| leaves[0].value - next.value);
            for side in self.leaves.constraints(&leaves[0]) {
                let own = self.spans[side.action as usize];
                if side.span.low > own.low {
                    self.losses[side.span.low as usize][0] += loss;
                }
                if side.span.high < own.high {
                    self.losses[side.span.high as usize + 1][1] += loss;
                }
            }
        }
        // Budget that one feature takes is lost to the others.
        let left = self.limit - self.grid.cost_of(self.nearest(&self.spans));
        let price = if self.grid.is_additive && left > 0.0 {
            excess / left
        } else {
            0.0
        };
        let mut best = (0.0, None);
        for (action, whole) in self.spans.iter().enumerate() {
            let losses = &self.losses[whole.low as usize..=whole.high as usize];
            let (mut above, mut below) = (losses.iter().map(|loss| loss[0]).sum::<f64>(), 0.0);
            for (loss, low) in losses
                .iter()
                .zip(whole.low..)
                .filter(|(loss, _)| **loss != [0.0; 2])
            {
                below += loss[1];
                let halves = [
                    Span {
                        high: low - 1,
                        ..*whole
                    },
                    Span { low, ..*whole },
                ];
                let extra = |half| self.grid.cost(action, half) - self.grid.cost(action, *whole);
                let lost = [
                    above.max(0.0) + price * extra(halves[0]),
                    below + price * extra(halves[1]),
                ];
                let merit = (lost[0] + least_loss) * (lost[1] + least_loss);
                if merit > best.0 {
                    let likelier = usize::from(lost[1] < lost[0]);
                    best = (
                        merit,
                        Some((action, [halves[likelier], halves[1 - likelier]])),
                    );
                }
                above -= loss[0];
            }
        }
        best.1
    }

    /// Takes each feature in turn as far back as it can go with the margin at `needed` or more.
    fn pull_back(&self, point: &mut [u32], needed: f64) {
        let cost = |at: u32| self.grid.positions[at as usize].cost;
        let mut actions = Vec::from_iter(0..point.len());
        actions.sort_by(|a, b| cost(point[*b]).total_cmp(&cost(point[*a])));
        for action in actions {
            let (start, end) = (self.grid.start[action], point[action]);
            if start == end {
                continue;
            }
            let margins = self.margins_along(action, point);
            for distance in 0..=start.abs_diff(end) {
                point[action] = if start < end {
                    start + distance
                } else {
                    start - distance
                };
                let is_enough =
                    margins[(point[action] - self.grid.spans[action].low) as usize] >= needed;
                if is_enough && (self.goal == Goal::BestScore || (self.is_accepted)(point)) {
                    break;
                }
            }
        }
    }

    /// The margin at each position of one action, with the others at `point`. It is right only within the budget.
    fn margins_along(&self, action: usize, point: &[u32]) -> Vec<f64> {
        let whole = self.grid.spans[action];
        let mut changes = vec![0.0; (whole.high - whole.low) as usize + 2];
        for leaf in &self.leaves.leaves {
            let (sides, mut span) = (self.leaves.constraints(leaf), whole);
            let applies = sides.iter().all(|side| {
                if side.action as usize == action {
                    span = side.span;
                }
                side.action as usize == action || side.span.has(point[side.action as usize])
            });
            if applies {
                changes[(span.low - whole.low) as usize] += leaf.value;
                changes[(span.high - whole.low) as usize + 1] -= leaf.value;
            }
        }
        let running = changes.iter().scan(self.leaves.constant, |sum, change| {
            *sum += change;
            Some(*sum)
        });
        running.collect()
    }
}
