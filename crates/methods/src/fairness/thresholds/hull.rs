//! One group's cells, pooled by isotonic regression into the concave hull of its ROC curve.

use super::{Cell, Steps, TIE, merged};

/// Whose share a rate is: the selection rate, the true positive rate or the false positive rate.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    People,
    Successes,
    Failures,
}

#[derive(Default)]
pub struct Hull {
    /// The highest chance first, each with its lowest score.
    pub blocks: Vec<Cell>,
    /// By [`Axis`], the mass before each block, and last that of all.
    knots: Vec<[f64; 3]>,
    /// How many blocks make a profit.
    profitable: usize,
    /// How many blocks a walk has passed.
    passed: usize,
}

impl Hull {
    pub fn fill(&mut self, cells: &[Cell]) {
        self.blocks.clear();
        for mut block in cells.iter().copied().filter(|cell| cell.mass > 0.0) {
            while let Some(higher) = self
                .blocks
                .pop_if(|higher| block.chance > higher.chance + TIE)
            {
                block = merged(&[higher, block]);
            }
            self.blocks.push(block);
        }
        self.knots.clear();
        self.knots.push([0.0; 3]);
        self.knots
            .extend(self.blocks.iter().scan([0.0; 3], |sums, block| {
                let parts = [1.0, block.chance, 1.0 - block.chance];
                *sums = std::array::from_fn(|axis| sums[axis] + block.mass * parts[axis]);
                Some(*sums)
            }));
    }

    pub fn total(&self, axis: Axis) -> f64 {
        self.knots[self.blocks.len()][axis as usize]
    }

    /// The rate with so many blocks accepted.
    fn rate(&self, axis: Axis, blocks: usize) -> f64 {
        self.knots[blocks][axis as usize] / self.total(axis)
    }

    fn count_profitable(&self, loss: f64) -> usize {
        self.blocks
            .partition_point(|block| block.profit(loss) > TIE * block.mass)
    }

    pub fn start_walk(&mut self, loss: f64) {
        (self.profitable, self.passed) = (self.count_profitable(loss), 0);
    }

    /// The rate of most profit, once a walk has started.
    pub fn best_rate(&self, axis: Axis) -> f64 {
        self.rate(axis, self.profitable)
    }

    /// The false positive rate of most profit.
    pub fn best_false_rate(&self, loss: f64) -> f64 {
        self.rate(Axis::Failures, self.count_profitable(loss))
    }

    /// How profit changes as a window of rates rises from `low`, and up to which `low` it does so. `low` may only rise.
    pub fn slope_at(&mut self, axis: Axis, low: f64, width: f64, loss: f64) -> (f64, f64) {
        while let Some(block) = self.blocks.get(self.passed) {
            // The window's top admits profitable blocks, and its bottom forces the others in.
            let lead = if self.passed < self.profitable {
                width
            } else {
                0.0
            };
            let [start, end] = [0, 1].map(|next| self.rate(axis, self.passed + next));
            if self.passed == self.profitable && low < start {
                return (0.0, start);
            } else if low < end - lead {
                return (block.profit(loss) / (end - start), end - lead);
            }
            self.passed += 1;
        }
        (0.0, f64::INFINITY)
    }

    /// The rate on one axis at which that on another is `rate`: the highest true positive rate, or the lowest false positive rate.
    pub fn convert(&self, from: Axis, rate: f64, to: Axis) -> f64 {
        let wanted = rate * self.total(from);
        let after = self.knots.partition_point(|knot| match from {
            Axis::Failures => knot[from as usize] <= wanted,
            _ => knot[from as usize] < wanted,
        });
        let (before, after) = match self.knots.get(after) {
            None => return 1.0,
            Some(_) if after == 0 => return 0.0,
            Some(knot) => (self.knots[after - 1], knot),
        };
        let (from, axis) = (from as usize, to as usize);
        let part = (wanted - before[from]) / (after[from] - before[from]);
        (before[axis] + part * (after[axis] - before[axis])) / self.total(to)
    }

    /// Accepts blocks from the top up to a rate, the last in part. `mix` may change each block's chance.
    pub fn accept(&self, axis: Axis, rate: f64, mix: impl Fn(f64) -> f64, steps: &mut Steps) {
        let wanted = rate * self.total(axis);
        for (block, ends) in self.blocks.iter().zip(self.knots.windows(2)) {
            let [start, end] = [0, 1].map(|side| ends[side][axis as usize]);
            let filled = match end > start {
                true => ((wanted - start) / (end - start)).clamp(0.0, 1.0),
                // Those who all succeed cost no false positives, and those who all fail bring no true ones.
                false => f64::from(block.chance > 0.5),
            };
            steps.push(block.score, mix(filled));
        }
    }
}
