//! What the searches need to know of a model, and of the people who move.

use effortlab_numeric::matrix::Matrix;

/// What is known of a score function.
pub enum Shape<'a> {
    /// With this gradient, per unit of budget.
    Linear(&'a [f64]),
    Differentiable,
    /// It can only be evaluated.
    BlackBox,
}

/// A model's score, or anything that rises with it, as a function of each person's move.
pub trait ScoreFn {
    type Error;

    fn shape(&self) -> Shape<'_> {
        Shape::BlackBox
    }

    /// How many moves to score in one call.
    fn batch_size(&self) -> usize;

    /// The score of each person, who may repeat, after the move in their column.
    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), Self::Error>;

    /// Whether a search may stop at this score, although a higher one may exist.
    fn is_enough(&self, _score: f64) -> bool {
        false
    }

    /// Whether scoring a move costs far more than copying it.
    fn is_costly(&self) -> bool {
        false
    }

    /// Adds the gradient at the points last scored. Only a differentiable function has one.
    fn add_gradient(&mut self, _gradient: &mut Matrix) {}
}

/// Some people before they move.
#[derive(Clone, Debug, Default)]
pub struct StartPoints {
    /// Their indices in the score function.
    pub people: Vec<u32>,
    /// A row per action.
    pub values: Matrix,
    pub scores: Vec<f64>,
    pub budgets: Vec<f64>,
}

impl StartPoints {
    pub(super) fn len(&self) -> usize {
        self.people.len()
    }

    /// Those at the given positions.
    pub fn take(&self, positions: &[u32]) -> Self {
        let mut values = Matrix::default();
        values.gather(&self.values, positions);
        Self {
            people: pick(&self.people, positions),
            values,
            scores: pick(&self.scores, positions),
            budgets: pick(&self.budgets, positions),
        }
    }
}

pub(super) fn pick<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|at| values[*at as usize]).collect()
}
