//! The exact effort of a move, for the members of one group.
//!
//! A row's *position* is a short list of whole numbers, in three parts:
//! - *steps*: counts of peers below or above its value, whose increase is what a move costs. If the
//!   peers are weighted, it costs the increase in those peers' total weight;
//! - *barriers*: numbers that no move may increase;
//! - *categories*: codes whose change has a stated cost.

use super::ranks::{Codes, Ranks};
use super::{CategoryCost, Change, Combine, EffortModel};
use effortlab_numeric::weights::Weights;

/// Which way a step or a barrier faces.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Raising,
    Lowering,
}

pub struct Step {
    pub feature: usize,
    pub side: Side,
    pub weight: f64,
}

pub struct Barrier {
    pub feature: usize,
    pub side: Side,
    /// The barrier's numbers are below this.
    pub limit: u32,
}

pub struct Category<'a> {
    feature: usize,
    cost: &'a CategoryCost,
    weight: f64,
}

pub struct EffortMetric<'a> {
    codes: &'a [Codes],
    ranks: Vec<Ranks>,
    /// A feature that costs both ways has its two steps side by side, raising first.
    pub steps: Vec<Step>,
    pub barriers: Vec<Barrier>,
    pub categories: Vec<Category<'a>>,
    pub combine: Combine,
    pub entry: f64,
    /// How many peers the group has, or their total weight.
    pub peers: f64,
    is_weighted: bool,
    /// What the joined costs are divided by.
    pub divisor: f64,
}

impl<'a> EffortMetric<'a> {
    /// Measures in the ranks of `members`, the peers in `group`, which have these `weights`. Fixed features
    /// need no barriers if the caller only ever pairs rows that agree on them.
    pub fn new(
        model: &'a EffortModel,
        codes: &'a [Codes],
        group: usize,
        members: &[u32],
        weights: &Weights,
        guard_fixed: bool,
    ) -> Self {
        let group_costs = &model.group_costs[group];
        let (mut steps, mut barriers, mut categories) = (Vec::new(), Vec::new(), Vec::new());
        for (feature, (change, &weight)) in
            model.changes.iter().zip(&group_costs.weights).enumerate()
        {
            let guarded = guard_fixed && *change == Change::Fixed;
            let ways = [
                (
                    Side::Raising,
                    change.raising_costs(),
                    *change == Change::OnlyDown,
                ),
                (
                    Side::Lowering,
                    change.lowering_costs(),
                    *change == Change::OnlyUp,
                ),
            ];
            for (side, costs, impossible) in ways {
                if costs {
                    steps.push(Step {
                        feature,
                        side,
                        weight,
                    });
                } else if impossible || guarded {
                    barriers.push(Barrier {
                        feature,
                        side,
                        limit: codes[feature].limit,
                    });
                }
            }
            if let Change::Category(cost) = change {
                categories.push(Category {
                    feature,
                    cost,
                    weight,
                });
            }
        }
        let (ranks, peers) = Ranks::of_all(codes, members, weights);
        Self {
            codes,
            ranks,
            steps,
            barriers,
            categories,
            combine: model.combine,
            entry: group_costs.entry,
            peers,
            is_weighted: weights.values().is_some(),
            divisor: match model.combine {
                Combine::Mean => model.feature_count as f64,
                Combine::Max => 1.0,
            },
        }
    }

    /// What a change of each category costs at least.
    pub fn least_costs(&self) -> impl Iterator<Item = f64> {
        let categories = self.categories.iter();
        categories.map(|each| each.weight * each.cost.least())
    }

    /// How many numbers a position has.
    pub fn width(&self) -> usize {
        self.steps.len() + self.barriers.len() + self.categories.len()
    }

    /// The positions of the rows, one after another.
    pub fn positions(&self, rows: &[u32]) -> Vec<u32> {
        let width = self.width();
        let mut positions = vec![0; rows.len() * width];
        // Filling a column at a time keeps one feature's codes and ranks in the cache.
        let mut fill = Filler {
            positions: &mut positions,
            rows,
            width,
            column: 0,
        };
        for step in &self.steps {
            let (codes, ranks) = (&self.codes[step.feature], &self.ranks[step.feature]);
            match step.side {
                Side::Raising => fill.next(codes, |code| ranks.below(code)),
                Side::Lowering => fill.next(codes, |code| ranks.above(code)),
            }
        }
        for barrier in &self.barriers {
            fill.next(&self.codes[barrier.feature], |code| match barrier.side {
                Side::Raising => code,
                Side::Lowering => barrier.limit - 1 - code,
            });
        }
        for category in &self.categories {
            fill.next(&self.codes[category.feature], |code| code);
        }
        positions
    }

    /// The total weight of the peers that one step of a position counts.
    #[inline(always)]
    pub fn weight_at(&self, position: &[u32], place: usize) -> f64 {
        if !self.is_weighted {
            return f64::from(position[place]);
        }
        let Step { feature, side, .. } = self.steps[place];
        match side {
            Side::Raising => self.ranks[feature].weight_of_lowest(position[place]),
            Side::Lowering => self.ranks[feature].weight_of_highest(position[place]),
        }
    }

    /// The effort of moving between two positions, or `None` if the move is impossible.
    ///
    /// With weights of 1 the counts add up exactly and are divided once, so that equal efforts are
    /// equal numbers whichever features they come from.
    #[inline(always)]
    pub fn effort(&self, from: &[u32], to: &[u32]) -> Option<f64> {
        match self.combine {
            Combine::Mean => self.joined(from, to, |total, cost| total + cost),
            Combine::Max => self.joined(from, to, f64::max),
        }
    }

    #[inline(always)]
    fn joined(&self, from: &[u32], to: &[u32], join: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let first_barrier = self.steps.len();
        let first_category = first_barrier + self.barriers.len();
        if (first_barrier..first_category).any(|place| to[place] > from[place]) {
            return None;
        }
        let mut passed = 0.0;
        if self.is_weighted {
            for (place, step) in self.steps.iter().enumerate() {
                if to[place] > from[place] {
                    let weight = self.weight_at(to, place) - self.weight_at(from, place);
                    passed = join(passed, step.weight * weight);
                }
            }
        } else {
            for ((step, &from), &to) in self.steps.iter().zip(from).zip(to) {
                passed = join(passed, step.weight * f64::from(to.saturating_sub(from)));
            }
        }
        let mut stated = 0.0;
        for (category, place) in self.categories.iter().zip(first_category..) {
            let cost = category.cost.between(from[place], to[place])?;
            stated = join(stated, category.weight * cost);
        }
        Some(self.entry + join(passed / (self.peers * self.divisor), stated / self.divisor))
    }
}

struct Filler<'a> {
    positions: &'a mut [u32],
    rows: &'a [u32],
    width: usize,
    column: usize,
}

impl Filler<'_> {
    fn next(&mut self, codes: &Codes, number: impl Fn(u32) -> u32) {
        for (position, &row) in self.positions.chunks_exact_mut(self.width).zip(self.rows) {
            position[self.column] = number(codes.of_row[row as usize]);
        }
        self.column += 1;
    }
}
