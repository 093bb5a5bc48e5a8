//! One round of social learning: everybody becomes like their role model, all at once.

use super::effort::{BestMoves, Goal, Move};

/// A gain must beat the least that people ask for by this much, so that rounding moves nobody.
const MARGIN: f64 = 1e-9;

/// Whom each person copies, given their best move for `goal`: nobody, unless they would gain more
/// than `min_gain`.
///
/// The gain is the utility under [`Goal::Utility`]. Under the other goals the person has already
/// accepted the effort, so it is the reward.
pub fn decide(found: &BestMoves, people: usize, goal: Goal, min_gain: f64) -> Vec<Option<u32>> {
    let worthwhile = |best: &Move| {
        let gain = if goal == Goal::Utility {
            best.utility()
        } else {
            best.reward
        };
        gain > min_gain + MARGIN
    };
    (0..people)
        .map(|person| found.best(person, 0).filter(worthwhile)?.peer)
        .collect()
}

/// A column after the round: each person has the value that their role model had at its start.
pub fn copy(column: &[f64], role_models: &[Option<u32>]) -> Vec<f64> {
    let after = |(&own, peer): (&f64, &Option<u32>)| peer.map_or(own, |peer| column[peer as usize]);
    column.iter().zip(role_models).map(after).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fairness::effort::{Change, Combine, Pruning, search};
    use crate::fairness::test_support::{no_progress, plain_model, unweighted};

    /// One step up costs a quarter, and benefit is the feature itself.
    fn round(goal: Goal, min_gain: f64) -> Vec<f64> {
        let features = [vec![0.0, 1.0, 2.0, 3.0]];
        let rows = unweighted(&features, &[0; 4], &features[0]);
        let model = plain_model(vec![Change::Both], Combine::Mean, 1);
        let found = search(&model, rows, rows, &[goal], Pruning::On, &no_progress).unwrap();
        copy(&features[0], &decide(&found, 4, goal, min_gain))
    }

    #[test]
    fn everybody_copies_the_population_as_it_was_at_the_start() {
        assert_eq!(round(Goal::Utility, 0.0), [3.0, 3.0, 3.0, 3.0]);
        assert_eq!(round(Goal::Budget(0.25), 0.0), [1.0, 2.0, 3.0, 3.0]);
        assert_eq!(round(Goal::Reward(2.0), 0.0), [2.0, 3.0, 2.0, 3.0]);
    }

    #[test]
    fn a_gain_that_only_equals_the_least_moves_nobody() {
        assert_eq!(round(Goal::Utility, 0.75), [3.0, 3.0, 2.0, 3.0]);
    }
}
