//! The questions that measures and simulations ask of a model, and their answers.

use super::{ActionSet, ScoreFn, StartPoints};
use effortlab_numeric::matrix::Matrix;

#[derive(Clone, Copy)]
pub enum Query {
    /// The highest score within a budget.
    BestMove { budget: f64 },
    /// Any move within a budget that gets the person accepted.
    AnyMove { budget: f64 },
    /// The least move that gets the person accepted.
    LeastEffort,
}

/// How far a search's answer can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Certainty {
    #[default]
    Exact,
    /// A better move may exist.
    Heuristic,
    /// An exact search ran out of work. No move below `least_effort` gets the person accepted.
    Unfinished { least_effort: f64 },
}

/// What a search found for one person.
#[derive(Clone, Debug, Default)]
pub struct Move {
    /// The value of each action's feature afterwards; empty if the person stays put.
    pub values: Vec<f64>,
    /// For [`Query::LeastEffort`]: 0 for somebody who is accepted already, `None` if no move was found.
    pub effort: Option<f64>,
    pub certainty: Certainty,
}

impl Move {
    /// For somebody who is accepted already.
    pub fn none_needed() -> Self {
        Self {
            effort: Some(0.0),
            ..Self::default()
        }
    }
}

impl Certainty {
    /// That of the better answer of two searches, of which the `other` counts its efforts before `in_all`.
    pub fn and(self, other: Self, in_all: impl Fn(f64) -> f64) -> Self {
        match (self, other) {
            (Self::Heuristic, _) | (_, Self::Heuristic) => Self::Heuristic,
            (own, Self::Exact) => own,
            (Self::Exact, Self::Unfinished { least_effort }) => Self::Unfinished {
                least_effort: in_all(least_effort),
            },
            (Self::Unfinished { least_effort: own }, Self::Unfinished { least_effort }) => {
                Self::Unfinished {
                    least_effort: own.min(in_all(least_effort)),
                }
            }
        }
    }
}

impl Query {
    /// The same question, once `cost` is spent.
    #[must_use]
    pub fn after(mut self, norm: super::Norm, cost: f64) -> Self {
        if let Self::BestMove { budget } | Self::AnyMove { budget } = &mut self {
            *budget = norm.left(*budget, cost);
        }
        self
    }

    /// `accepts` is the decision rule on the scale of `score_fn`.
    pub fn solve<S: ScoreFn>(
        self,
        action_set: &ActionSet,
        score_fn: &mut S,
        mut starts: StartPoints,
        accepts: impl Fn(f64) -> bool,
    ) -> Result<Vec<Move>, S::Error> {
        let mut moves = Matrix::default();
        let (efforts, exact) = match self {
            Self::BestMove { budget } | Self::AnyMove { budget } => {
                starts.budgets.fill(budget);
                let exact = action_set.best_moves(score_fn, &starts, &mut moves)?;
                (vec![None; starts.len()], exact)
            }
            Self::LeastEffort => {
                action_set.least_efforts(score_fn, &starts, accepts, &mut moves)?
            }
        };
        let found = |(at, effort)| {
            let changes = starts.values.column(at).zip(moves.column(at));
            let values = (action_set.actions.iter().zip(changes))
                .map(|(action, (value, change))| action.after(value, change));
            Move {
                values: values.collect(),
                effort,
                certainty: if exact {
                    Certainty::Exact
                } else {
                    Certainty::Heuristic
                },
            }
        };
        Ok(efforts.into_iter().enumerate().map(found).collect())
    }
}

impl ActionSet {
    /// Gives one row of `features` its values after a move.
    pub fn place(&self, features: &mut [Vec<f64>], row: usize, found: &Move) {
        for (action, value) in self.actions.iter().zip(&found.values) {
            features[action.feature][row] = *value;
        }
    }
}
