//! The best move under a linear model.
//!
//! Each feature only ever moves uphill, so what is left to decide is how to share the budget.

use super::{Freedom, Movable, Norm, Starts, lattice::MOST_MOVES};
use crate::learn::matrix::Matrix;

/// Fills `moves`, and says whether all are certainly the best.
pub fn best_moves(freedom: &Freedom, slopes: &[f64], starts: &Starts, moves: &mut Matrix) -> bool {
    for (feature, (movable, slope)) in freedom.movables.iter().zip(slopes).enumerate() {
        let values = starts.values.row(feature);
        movable.fill_limits(*slope, values, &starts.budgets, moves.row_mut(feature));
    }
    if freedom.norm == Norm::Linf {
        return true;
    }
    let mut sharing = Sharing::new(freedom, slopes);
    let mut exact = true;
    for (at, budget) in starts.budgets.iter().enumerate() {
        for climb in &mut sharing.climbs {
            climb.limit = moves[(climb.feature, at)].abs();
        }
        exact &= sharing.solve(*budget);
        for (climb, amount) in sharing.climbs.iter().zip(&sharing.best) {
            moves[(climb.feature, at)] = amount.copysign(slopes[climb.feature]);
        }
    }
    exact
}

/// One feature's way up.
struct Climb {
    feature: usize,
    movable: Movable,
    slope: f64,
    limit: f64,
}

/// Branch and bound over the whole-step features; the others, and the bound, have a closed form.
struct Sharing {
    norm: Norm,
    /// Whole-step features first.
    climbs: Vec<Climb>,
    /// Positions in `climbs`, in the order in which they fill up as the budget grows.
    filling: Vec<usize>,
    amounts: Vec<f64>,
    best: Vec<f64>,
    best_gain: f64,
    nodes: usize,
}

impl Sharing {
    fn new(freedom: &Freedom, slopes: &[f64]) -> Self {
        let mut climbs: Vec<Climb> = (freedom.movables.iter().zip(slopes).enumerate())
            .filter(|(_, (_, slope))| **slope != 0.0)
            .map(|(feature, (movable, slope))| Climb {
                feature,
                movable: *movable,
                slope: slope.abs(),
                limit: 0.0,
            })
            .collect();
        climbs.sort_by(|a, b| {
            (b.movable.step.is_some().cmp(&a.movable.step.is_some()))
                .then(b.slope.total_cmp(&a.slope))
        });
        let count = climbs.len();
        Self {
            norm: freedom.norm,
            climbs,
            filling: (0..count).collect(),
            amounts: vec![0.0; count],
            best: vec![0.0; count],
            best_gain: 0.0,
            nodes: 0,
        }
    }

    /// Leaves the best amounts found in `best`, and says whether the search ran to its end.
    fn solve(&mut self, budget: f64) -> bool {
        let turn = |at: &usize| match (self.norm, &self.climbs[*at]) {
            (Norm::L2, climb) => climb.limit / climb.slope,
            (_, climb) => -climb.slope,
        };
        self.filling
            .sort_by(|a, b| turn(a).total_cmp(&turn(b)).then(a.cmp(b)));
        self.best.fill(0.0);
        (self.best_gain, self.nodes) = (0.0, 0);
        self.branch(0, budget, 0.0);
        self.nodes <= MOST_MOVES
    }

    /// Shares `budget` among the climbs from `first` on as if none had whole steps, and returns the gain.
    fn relax(&mut self, first: usize, mut budget: f64) -> f64 {
        let mut gain = 0.0;
        for (turn, &at) in self
            .filling
            .iter()
            .enumerate()
            .filter(|(_, at)| **at >= first)
        {
            let climb = &self.climbs[at];
            let wanted = if self.norm == Norm::L2 {
                let open = self.filling[turn..].iter().filter(|other| **other >= first);
                budget * (climb.slope / Norm::L2.of(open.map(|other| self.climbs[*other].slope)))
            } else {
                budget
            };
            self.amounts[at] = wanted.min(climb.limit);
            budget = self.norm.left(budget, self.amounts[at]);
            gain += climb.slope * self.amounts[at];
        }
        gain
    }

    /// Searches the climbs from `first` on, and says whether they could have beaten the best so far.
    fn branch(&mut self, first: usize, budget: f64, gain: f64) -> bool {
        self.nodes += 1;
        let bound = gain + self.relax(first, budget);
        if bound <= self.best_gain || self.nodes > MOST_MOVES {
            return false;
        }
        let stepped = self
            .climbs
            .get(first)
            .and_then(|climb| Some((climb, climb.movable.stride()?)));
        let Some((climb, stride)) = stepped else {
            self.best_gain = bound;
            self.best.copy_from_slice(&self.amounts);
            return true;
        };
        let steps = |amount: f64| (climb.movable.round_in(amount) / stride).round();
        let (slope, near, most) = (
            climb.slope,
            steps(self.amounts[first]),
            steps(climb.limit.min(budget)),
        );
        // The bound is concave in this feature's amount, so each direction ends at its first hopeless count.
        for (mut count, direction) in [(near, -1.0), (near + 1.0, 1.0)] {
            while (0.0..=most).contains(&count) {
                let amount = count * stride;
                self.amounts[first] = amount;
                if !self.branch(
                    first + 1,
                    self.norm.left(budget, amount),
                    gain + slope * amount,
                ) {
                    break;
                }
                count += direction;
            }
        }
        true
    }
}
