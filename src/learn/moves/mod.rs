//! The move within a budget that raises a score most, and the least move that gets somebody accepted.
//!
//! Moves are measured in units of budget: a feature's change divided by its `unit`.
//!
//! | landscape | method | exact |
//! |---|---|---|
//! | a plane | `plane`: closed form, or branch and bound for whole steps under L1 and L2 | yes, unless that search is cut short |
//! | any, with few whole-step moves | `lattice`: try them all | yes |
//! | smooth | `ascent`: projected gradient ascent | no |
//! | rough | `coordinate`: one feature at a time, on a grid | no |

mod ascent;
mod coordinate;
mod lattice;
mod plane;
mod recourse;
mod room;
#[cfg(test)]
mod tests;
mod trials;

use room::Rooms;
pub use room::{Movable, Norm};

use super::matrix::Matrix;

/// What is known of a landscape's shape.
pub enum Terrain<'a> {
    /// Linear, with this rise per unit of budget along each feature.
    Plane(&'a [f64]),
    /// It has slopes to follow.
    Smooth,
    /// It can only be sampled.
    Rough,
}

/// A model's score, or anything that rises with it, as a function of each person's move.
pub trait Landscape {
    type Error;

    fn terrain(&self) -> Terrain<'_>;

    /// How many trials it likes to be asked about at once.
    fn appetite(&self) -> usize;

    /// The height of each person, who may repeat, after the move in their column.
    fn heights(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        heights: &mut Vec<f64>,
    ) -> Result<(), Self::Error>;

    /// Adds the gradient at the points last asked about. Only a smooth landscape has one.
    fn add_slopes(&mut self, _slopes: &mut Matrix) {}
}

/// Where some people stand before they move.
#[derive(Clone, Debug, Default)]
pub struct Starts {
    /// Who they are to the landscape.
    pub people: Vec<u32>,
    /// A row per movable feature.
    pub values: Matrix,
    pub heights: Vec<f64>,
    pub budgets: Vec<f64>,
}

impl Starts {
    fn len(&self) -> usize {
        self.people.len()
    }

    /// Those at the given positions.
    fn take(&self, positions: &[u32]) -> Self {
        let pick = |values: &[f64]| positions.iter().map(|at| values[*at as usize]).collect();
        let mut values = Matrix::default();
        values.gather(&self.values, positions);
        Self {
            people: positions
                .iter()
                .map(|at| self.people[*at as usize])
                .collect(),
            values,
            heights: pick(&self.heights),
            budgets: pick(&self.budgets),
        }
    }
}

/// The moves that people may make, whatever their budget.
#[derive(Clone, Debug, Default)]
pub struct Freedom {
    pub movables: Vec<Movable>,
    pub norm: Norm,
}

impl Freedom {
    /// Makes each column of `moves` that person's best move, and says whether all are certainly the best.
    /// No move leaves anybody lower than they stand.
    pub fn best_moves<L: Landscape>(
        &self,
        landscape: &mut L,
        starts: &Starts,
        moves: &mut Matrix,
    ) -> Result<bool, L::Error> {
        moves.reshape(self.movables.len(), starts.len());
        let smooth = match landscape.terrain() {
            Terrain::Plane(slopes) => return Ok(plane::best_moves(self, slopes, starts, moves)),
            Terrain::Smooth => true,
            Terrain::Rough => false,
        };
        moves.reset(self.movables.len(), starts.len(), 0.0);
        let mut best = starts.heights.clone();
        let left = lattice::try_all(self, landscape, starts, |at, step, height| {
            // Of equally good moves, the smallest.
            let smaller = || self.norm.of(step.iter().copied()) < self.norm.of(moves.column(at));
            if height > best[at] || (height == best[at] && smaller()) {
                best[at] = height;
                moves.set_column(at, step);
            }
        })?;
        if left.is_empty() {
            return Ok(true);
        }
        let starts = starts.take(&left);
        let rooms = Rooms::new(self, &starts);
        let found = match smooth {
            true => ascent::climb(self, landscape, &starts, &rooms)?,
            false => coordinate::climb(self, landscape, &starts, &rooms)?,
        };
        for feature in 0..found.rows() {
            let moves = moves.row_mut(feature);
            for (at, step) in left.iter().zip(found.row(feature)) {
                moves[*at as usize] = *step;
            }
        }
        Ok(false)
    }
}
