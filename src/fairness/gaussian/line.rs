//! The search along one line for the least disparity, and among ties the least distance.
//!
//! Disparities have kinks, flat stretches and several minima, so it uses no derivative: it walks a grid,
//! then narrows in on every dip by golden section.

/// Grid steps on each side of the starting point.
const STEPS: usize = 8;

/// The golden section's shorter part.
const SECTION: f64 = 0.381_966_011_250_105_1;

/// How good a choice is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub disparity: f64,
    pub distance: f64,
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            disparity: self.disparity + other.disparity,
            distance: self.distance + other.distance,
        }
    }
}

/// A position on the line, with its cost and whatever else was worked out there.
#[derive(Clone, Copy)]
pub(super) struct Trial<T> {
    pub at: f64,
    pub cost: Cost,
    pub found: T,
}

/// How finely to search.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// Disparities this close to the least are tied.
    pub tie: f64,
    /// The search stops when the best position is known to within this.
    pub position: f64,
}

impl Precision {
    /// Whether `new` beats `old`, given the least disparity seen. Ties are measured from that, so that they cannot pile up.
    pub fn prefers(self, new: Cost, old: Cost, least: f64) -> bool {
        let rank = |cost: Cost| ((cost.disparity - least - self.tie).max(0.0), cost.distance);
        rank(new) < rank(old)
    }

    /// The best position from `low` to `high`. `start` lies between them and is always tried.
    pub fn search<T: Copy>(
        self,
        [low, start, high]: [f64; 3],
        evaluate: impl Fn(f64) -> (Cost, T),
    ) -> Trial<T> {
        let try_at = |at| {
            let (cost, found) = evaluate(at);
            Trial { at, cost, found }
        };
        let steps = |from: f64, to: f64| {
            let count = if from < to { STEPS } else { 0 };
            (0..count).map(move |step| from + (to - from) * (step as f64 / STEPS as f64))
        };
        let grid: Vec<Trial<T>> = steps(low, start)
            .chain(steps(start, high))
            .chain([high])
            .map(try_at)
            .collect();
        let mut dips = Vec::new();
        for (index, &trial) in grid.iter().enumerate() {
            let [left, right] =
                [index.saturating_sub(1), (index + 1).min(grid.len() - 1)].map(|at| grid[at]);
            let least = trial
                .cost
                .disparity
                .min(left.cost.disparity)
                .min(right.cost.disparity);
            if ![left, right]
                .iter()
                .any(|other| self.prefers(other.cost, trial.cost, least))
            {
                dips.push(self.narrow(left.at, trial, right.at, try_at));
            }
        }
        // The grid itself is a candidate too, since ties that are judged locally may leave no dip.
        let candidates = || dips.iter().chain(&grid).copied();
        let least = candidates().fold(f64::INFINITY, |least, trial| {
            least.min(trial.cost.disparity)
        });
        candidates().fold(grid[0], |best, trial| {
            match self.prefers(trial.cost, best.cost, least) {
                true => trial,
                false => best,
            }
        })
    }

    fn narrow<T: Copy>(
        self,
        mut low: f64,
        mut best: Trial<T>,
        mut high: f64,
        try_at: impl Fn(f64) -> Trial<T>,
    ) -> Trial<T> {
        let mut least = best.cost.disparity;
        while high - low > self.position {
            let far = if best.at - low > high - best.at {
                low
            } else {
                high
            };
            let mut other = try_at(best.at + SECTION * (far - best.at));
            least = least.min(other.cost.disparity);
            if self.prefers(other.cost, best.cost, least) {
                std::mem::swap(&mut best, &mut other);
            }
            match other.at < best.at {
                true => low = other.at,
                false => high = other.at,
            }
        }
        best
    }
}
