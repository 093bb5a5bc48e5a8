//! The most profitable decisions under a fairness criterion (Hardt, Price and Srebro 2016).
//!
//! A success earns 1 and a failure costs `loss`. Each group's cells are pooled into blocks of falling chance, which trace
//! the concave hull of its ROC curve. Profit is then concave in the rate that the groups must share.

mod equalized_odds;
mod hull;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use hull::{Axis, Hull};

/// Profits and chances that differ by less are equal.
const TIE: f64 = 1e-12;

/// The fairness criterion that the decisions must meet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// None: each group has the threshold of most profit.
    MaxProfit,
    /// One threshold for everybody.
    SingleThreshold,
    /// Equal selection rates.
    DemographicParity,
    /// Equal true positive rates.
    EqualOpportunity,
    /// Equal true positive rates, and equal false positive rates.
    EqualizedOdds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub rule: Rule,
    pub loss: f64,
    /// How far the groups' rates may differ.
    pub tolerance: f64,
}

/// The people of one group who have one score, of which higher is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub score: f64,
    pub mass: f64,
    /// Of success.
    pub chance: f64,
}

/// A chance that rises with the score, in steps. Each is its lowest score and its chance, the highest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps(pub Vec<(f64, f64)>);

/// The group at this position lacks successes or failures, so the rate that the rule equalises is undefined for it.
#[derive(Debug, PartialEq)]
pub struct OneOutcome(pub usize);

/// Its memory serves one solution after another.
#[derive(Default)]
pub struct Solver {
    hulls: Vec<Hull>,
    /// Each group's chance of acceptance.
    pub steps: Vec<Steps>,
}

impl Cell {
    fn profit(&self, loss: f64) -> f64 {
        self.mass * (self.chance - loss * (1.0 - self.chance))
    }
}

/// Rows as cells, the highest score first.
pub fn cells(mut rows: Vec<Cell>) -> Vec<Cell> {
    rows.sort_by(|a, b| b.score.total_cmp(&a.score));
    rows.chunk_by(|a, b| a.score == b.score)
        .map(merged)
        .collect()
}

/// One cell of all these people, at the score of the last.
fn merged(cells: &[Cell]) -> Cell {
    let mass = cells.iter().map(|cell| cell.mass).sum();
    let successes: f64 = cells.iter().map(|cell| cell.mass * cell.chance).sum();
    match cells {
        [only] => *only,
        _ => Cell {
            mass,
            chance: successes / mass,
            ..cells[cells.len() - 1]
        },
    }
}

impl Steps {
    /// The isotonic regression of these cells' chances on their scores.
    pub fn isotonic(cells: &[Cell]) -> Self {
        let mut hull = Hull::default();
        hull.fill(cells);
        Self(
            hull.blocks
                .iter()
                .map(|block| (block.score, block.chance))
                .collect(),
        )
    }

    /// That of the nearest step at or below the score, or else of the lowest.
    pub fn at(&self, score: f64) -> f64 {
        let above = self.0.partition_point(|(lowest, _)| *lowest > score);
        (self.0.get(above).or(self.0.last())).map_or(0.0, |(_, chance)| *chance)
    }

    /// Adds a step below the others, or extends the last.
    fn push(&mut self, lowest: f64, chance: f64) {
        let chance = if (chance - chance.round()).abs() < 1e-10 {
            chance.round().abs()
        } else {
            chance
        };
        self.0.pop_if(|(_, last)| *last == chance);
        self.0.push((lowest, chance));
    }
}

impl Solver {
    /// Fills `steps` from each group's cells, the highest score first. A group without people gets none.
    pub fn solve(&mut self, criterion: Criterion, groups: &[Vec<Cell>]) -> Result<(), OneOutcome> {
        let Criterion {
            rule,
            loss,
            tolerance,
        } = criterion;
        self.hulls.resize_with(groups.len(), Hull::default);
        self.steps.resize_with(groups.len(), Steps::default);
        self.steps.iter_mut().for_each(|steps| steps.0.clear());
        for (at, (hull, cells)) in self.hulls.iter_mut().zip(groups).enumerate() {
            hull.fill(cells);
            let needed: &[Axis] = match rule {
                Rule::EqualOpportunity => &[Axis::Successes],
                Rule::EqualizedOdds => &[Axis::Successes, Axis::Failures],
                _ => &[],
            };
            if !hull.blocks.is_empty() && needed.iter().any(|axis| hull.total(*axis) <= 0.0) {
                return Err(OneOutcome(at));
            }
        }
        match rule {
            Rule::MaxProfit => self.share_rate(Axis::People, loss, 1.0),
            Rule::DemographicParity => self.share_rate(Axis::People, loss, tolerance),
            Rule::EqualOpportunity => self.share_rate(Axis::Successes, loss, tolerance),
            Rule::EqualizedOdds => equalized_odds::solve(&self.hulls, criterion, &mut self.steps),
            Rule::SingleThreshold => self.share_threshold(groups, loss),
        }
        Ok(())
    }

    /// The groups' rates lie in a window as wide as the tolerance, each as near its own best as that lets it.
    /// The window rises, from knot to knot, while that adds to the profit.
    fn share_rate(&mut self, axis: Axis, loss: f64, tolerance: f64) {
        let everybody: f64 = self.hulls.iter().map(|hull| hull.total(Axis::People)).sum();
        self.hulls.iter_mut().for_each(|hull| hull.start_walk(loss));
        let mut low = 0.0;
        loop {
            let (mut slope, mut next) = (0.0, f64::INFINITY);
            for hull in self.hulls.iter_mut().filter(|hull| !hull.blocks.is_empty()) {
                let (own, until) = hull.slope_at(axis, low, tolerance, loss);
                (slope, next) = (slope + own, next.min(until));
            }
            if slope <= TIE * everybody {
                break;
            }
            low = next;
        }
        for (hull, steps) in self.hulls.iter().zip(&mut self.steps) {
            let rate = hull.best_rate(axis).max(low).min(low + tolerance);
            hull.accept(axis, rate, |chance| chance, steps);
        }
    }

    fn share_threshold(&mut self, groups: &[Vec<Cell>], loss: f64) {
        let all = cells(
            groups
                .iter()
                .flatten()
                .copied()
                .filter(|cell| cell.mass > 0.0)
                .collect(),
        );
        let everybody: f64 = all.iter().map(|cell| cell.mass).sum();
        let (mut profit, mut best) = (0.0, (0.0, 0));
        for (cell, count) in all.iter().zip(1..) {
            profit += cell.profit(loss);
            if profit > best.0 + TIE * everybody {
                best = (profit, count);
            }
        }
        for steps in &mut self.steps {
            (all.iter().zip(0..))
                .for_each(|(cell, at)| steps.push(cell.score, f64::from(at < best.1)));
        }
    }
}

/// The score of the marginal cell when this share is accepted from the top, plus its rejected part of the way to the next.
pub fn threshold(cells: &[Cell], rate: f64) -> Option<f64> {
    let total: f64 = cells.iter().map(|cell| cell.mass).sum();
    let mut left = rate * total;
    let marginal = cells.iter().position(|cell| {
        left -= cell.mass;
        left <= TIE * total
    });
    let at = marginal.filter(|_| rate > 0.0)?;
    let (cell, next) = (cells[at], cells[at.saturating_sub(1)]);
    let rejected = if -left > TIE * total {
        -left / cell.mass
    } else {
        0.0
    };
    Some(cell.score + rejected * (next.score - cell.score))
}
