//! A line search that minimises the disparity, and breaks ties by the distance from the true threshold.
//!
//! Disparities have kinks, plateaus and several minima, so it uses no derivative: it evaluates a grid,
//! then refines every local minimum by golden-section search.

/// Grid steps on each side of the starting point.
const STEPS: usize = 8;

/// `2 − φ`, where `φ` is the golden ratio.
const GOLDEN_FRACTION: f64 = 0.381_966_011_250_105_1;

/// The objective, compared lexicographically.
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

/// An evaluated position, with its cost and the by-product of evaluating it.
#[derive(Clone, Copy)]
pub(super) struct Point<T> {
    pub at: f64,
    pub cost: Cost,
    pub payload: T,
}

/// The tolerances of a search.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// Disparities this close to the least are tied.
    pub tie: f64,
    /// The search stops when the best position is known to within this.
    pub position: f64,
}

impl Tolerance {
    /// Whether `new` beats `old`. Ties are measured from `least`, the lowest disparity seen, so that tolerances do not accumulate.
    pub fn prefers(self, new: Cost, old: Cost, least: f64) -> bool {
        let rank = |cost: Cost| ((cost.disparity - least - self.tie).max(0.0), cost.distance);
        rank(new) < rank(old)
    }

    /// The best position from `low` to `high`. `start` lies between them and is always tried.
    pub fn search<T: Copy>(
        self,
        [low, start, high]: [f64; 3],
        evaluate: impl Fn(f64) -> (Cost, T),
    ) -> Point<T> {
        let try_at = |at| {
            let (cost, payload) = evaluate(at);
            Point { at, cost, payload }
        };
        let steps = |from: f64, to: f64| {
            let count = if from < to { STEPS } else { 0 };
            (0..count).map(move |step| from + (to - from) * (step as f64 / STEPS as f64))
        };
        let grid: Vec<Point<T>> = steps(low, start)
            .chain(steps(start, high))
            .chain([high])
            .map(try_at)
            .collect();
        let mut minima = Vec::new();
        for (index, &point) in grid.iter().enumerate() {
            let [left, right] =
                [index.saturating_sub(1), (index + 1).min(grid.len() - 1)].map(|at| grid[at]);
            let least = point
                .cost
                .disparity
                .min(left.cost.disparity)
                .min(right.cost.disparity);
            if ![left, right]
                .iter()
                .any(|other| self.prefers(other.cost, point.cost, least))
            {
                minima.push(self.golden_section(left.at, point, right.at, try_at));
            }
        }
        // Grid points are candidates too, since ties that are judged locally may leave no local minimum.
        let candidates = || minima.iter().chain(&grid).copied();
        let least = candidates().fold(f64::INFINITY, |least, point| {
            least.min(point.cost.disparity)
        });
        candidates().fold(grid[0], |best, point| {
            match self.prefers(point.cost, best.cost, least) {
                true => point,
                false => best,
            }
        })
    }

    fn golden_section<T: Copy>(
        self,
        mut low: f64,
        mut best: Point<T>,
        mut high: f64,
        try_at: impl Fn(f64) -> Point<T>,
    ) -> Point<T> {
        let mut least = best.cost.disparity;
        while high - low > self.position {
            let far = if best.at - low > high - best.at {
                low
            } else {
                high
            };
            let mut other = try_at(best.at + GOLDEN_FRACTION * (far - best.at));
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
