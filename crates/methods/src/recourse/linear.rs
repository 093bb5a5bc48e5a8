//! The best move under a linear model.
//!
//! Each feature only ever moves along the gradient, so what is left to decide is how to share the budget.

use super::{Action, ActionSet, Norm, StartPoints, exhaustive::MAX_MOVES};
use effortlab_numeric::matrix::Matrix;

/// Fills `moves`, and says whether all are certainly the best.
pub fn best_moves(
    action_set: &ActionSet,
    gradient: &[f64],
    starts: &StartPoints,
    moves: &mut Matrix,
) -> bool {
    for (feature, (action, slope)) in action_set.actions.iter().zip(gradient).enumerate() {
        let values = starts.values.row(feature);
        action.fill_limits(*slope, values, &starts.budgets, moves.row_mut(feature));
    }
    if action_set.norm == Norm::Linf {
        return true;
    }
    let mut solver = BranchAndBound::new(action_set, gradient);
    let mut exact = true;
    for (at, budget) in starts.budgets.iter().enumerate() {
        for feature in &mut solver.features {
            feature.limit = moves[(feature.feature, at)].abs();
        }
        exact &= solver.solve(*budget);
        for (feature, amount) in solver.features.iter().zip(&solver.best) {
            moves[(feature.feature, at)] = amount.copysign(gradient[feature.feature]);
        }
    }
    exact
}

/// A feature whose change raises the score.
struct Feature {
    feature: usize,
    action: Action,
    slope: f64,
    limit: f64,
}

/// Branch and bound over the whole-step features; the others, and the bound, have a closed form.
struct BranchAndBound {
    norm: Norm,
    /// Whole-step features first.
    features: Vec<Feature>,
    /// Positions in `features`, in the order in which they fill up as the budget grows.
    fill_order: Vec<usize>,
    amounts: Vec<f64>,
    best: Vec<f64>,
    best_gain: f64,
    nodes: usize,
}

impl BranchAndBound {
    fn new(action_set: &ActionSet, gradient: &[f64]) -> Self {
        let mut features: Vec<Feature> = (action_set.actions.iter().zip(gradient).enumerate())
            .filter(|(_, (_, slope))| **slope != 0.0)
            .map(|(feature, (action, slope))| Feature {
                feature,
                action: *action,
                slope: slope.abs(),
                limit: 0.0,
            })
            .collect();
        features.sort_by(|a, b| {
            (b.action.step.is_some().cmp(&a.action.step.is_some()))
                .then(b.slope.total_cmp(&a.slope))
        });
        let count = features.len();
        Self {
            norm: action_set.norm,
            features,
            fill_order: (0..count).collect(),
            amounts: vec![0.0; count],
            best: vec![0.0; count],
            best_gain: 0.0,
            nodes: 0,
        }
    }

    /// Leaves the best amounts found in `best`, and says whether the search ran to its end.
    fn solve(&mut self, budget: f64) -> bool {
        let turn = |at: &usize| match (self.norm, &self.features[*at]) {
            (Norm::L2, feature) => feature.limit / feature.slope,
            (_, feature) => -feature.slope,
        };
        self.fill_order
            .sort_by(|a, b| turn(a).total_cmp(&turn(b)).then(a.cmp(b)));
        self.best.fill(0.0);
        (self.best_gain, self.nodes) = (0.0, 0);
        self.branch(0, budget, 0.0);
        self.nodes <= MAX_MOVES
    }

    /// Shares `budget` among the features from `first` on as if none had whole steps, and returns the gain.
    fn relax(&mut self, first: usize, mut budget: f64) -> f64 {
        let mut gain = 0.0;
        for (turn, &at) in self
            .fill_order
            .iter()
            .enumerate()
            .filter(|(_, at)| **at >= first)
        {
            let feature = &self.features[at];
            let wanted = if self.norm == Norm::L2 {
                let open = self.fill_order[turn..]
                    .iter()
                    .filter(|other| **other >= first);
                budget
                    * (feature.slope / Norm::L2.of(open.map(|other| self.features[*other].slope)))
            } else {
                budget
            };
            self.amounts[at] = wanted.min(feature.limit);
            budget = self.norm.left(budget, self.amounts[at]);
            gain += feature.slope * self.amounts[at];
        }
        gain
    }

    /// Searches the features from `first` on, and says whether they could have beaten the best so far.
    fn branch(&mut self, first: usize, budget: f64, gain: f64) -> bool {
        self.nodes += 1;
        let bound = gain + self.relax(first, budget);
        if bound <= self.best_gain || self.nodes > MAX_MOVES {
            return false;
        }
        let stepped = self
            .features
            .get(first)
            .and_then(|feature| Some((feature, feature.action.step_cost()?)));
        let Some((feature, step_cost)) = stepped else {
            self.best_gain = bound;
            self.best.copy_from_slice(&self.amounts);
            return true;
        };
        let steps = |amount: f64| (feature.action.truncate(amount) / step_cost).round();
        let (slope, near, most) = (
            feature.slope,
            steps(self.amounts[first]),
            steps(feature.limit.min(budget)),
        );
        // The bound is concave in this feature's amount, so each direction ends at the first count that is pruned.
        for (mut count, direction) in [(near, -1.0), (near + 1.0, 1.0)] {
            while (0.0..=most).contains(&count) {
                let amount = count * step_cost;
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
