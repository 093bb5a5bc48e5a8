//! The least move that gets somebody accepted.

use super::{Freedom, Landscape, Rooms, Starts, Terrain, lattice};
use crate::learn::matrix::Matrix;

/// The budget starts at 1 and grows by this factor until it is enough.
const GROWTH: f64 = 8.0;

/// Whoever needs more than this has no way in.
const LARGEST_BUDGET: f64 = 1e12;

/// What is known of one person's least effort.
struct Bracket {
    position: u32,
    too_little: f64,
    enough: Option<f64>,
    /// A budget beyond this buys nothing more.
    farthest: f64,
}

impl Bracket {
    /// The next budget to try, until the bracket is narrow enough or there is no hope.
    fn next(&self, precision: f64) -> Option<f64> {
        match self.enough {
            Some(enough) if enough - self.too_little <= precision * enough || enough < 1e-12 => {
                None
            }
            Some(enough) => Some(0.5 * (self.too_little + enough)),
            None if self.too_little >= self.farthest => None,
            None => Some((GROWTH * self.too_little).max(1.0).min(self.farthest)),
        }
    }
}

impl Freedom {
    /// Each person's least effort: 0 if they are accepted as they are, `None` if no move was found
    /// that gets them in. Also whether all are certainly the least. The budgets of `starts` play no part.
    pub fn least_efforts<L: Landscape>(
        &self,
        landscape: &mut L,
        starts: &Starts,
        accepts: impl Fn(f64) -> bool,
    ) -> Result<(Vec<Option<f64>>, bool), L::Error> {
        let mut efforts: Vec<Option<f64>> = starts
            .heights
            .iter()
            .map(|height| accepts(*height).then_some(0.0))
            .collect();
        let positions: Vec<u32> = (0..starts.len() as u32)
            .filter(|at| efforts[*at as usize].is_none())
            .collect();
        let mut rejected = starts.take(&positions);
        rejected.budgets.fill(LARGEST_BUDGET);
        let is_plane = matches!(landscape.terrain(), Terrain::Plane(_));
        let left = if is_plane {
            (0..rejected.len() as u32).collect()
        } else {
            lattice::try_all(self, landscape, &rejected, |at, step, height| {
                let (least, effort) = (
                    &mut efforts[positions[at] as usize],
                    self.norm.of(step.iter().copied()),
                );
                if accepts(height) && least.is_none_or(|least| effort < least) {
                    *least = Some(effort);
                }
            })?
        };
        // A search is too rough, and too slow, to be worth narrowing to the last digit.
        let precision = if is_plane { 1e-13 } else { 1e-3 };
        let (brackets, exact) =
            self.bisect(landscape, &rejected.take(&left), accepts, precision)?;
        for (at, bracket) in left.iter().zip(brackets) {
            efforts[positions[*at as usize] as usize] = bracket.enough;
        }
        Ok((efforts, exact && (is_plane || left.is_empty())))
    }

    fn bisect<L: Landscape>(
        &self,
        landscape: &mut L,
        starts: &Starts,
        accepts: impl Fn(f64) -> bool,
        precision: f64,
    ) -> Result<(Vec<Bracket>, bool), L::Error> {
        let rooms = Rooms::new(self, starts);
        let mut brackets: Vec<Bracket> = (0..starts.len())
            .map(|at| {
                let corner = rooms
                    .low
                    .column(at)
                    .zip(rooms.high.column(at))
                    .map(|(low, high)| high.max(-low));
                let farthest = self.norm.of(corner).min(LARGEST_BUDGET);
                Bracket {
                    position: at as u32,
                    too_little: 0.0,
                    enough: None,
                    farthest,
                }
            })
            .collect();
        let (mut moves, mut heights, mut exact) = (Matrix::default(), Vec::new(), true);
        loop {
            let open = brackets
                .iter()
                .filter_map(|bracket| Some((bracket.position, bracket.next(precision)?)));
            let (positions, budgets): (Vec<u32>, Vec<f64>) = open.unzip();
            if positions.is_empty() {
                return Ok((brackets, exact));
            }
            let trying = Starts {
                budgets,
                ..starts.take(&positions)
            };
            exact &= self.best_moves(landscape, &trying, &mut moves)?;
            landscape.heights(&trying.people, &moves, &mut heights)?;
            for (at, position) in positions.iter().enumerate() {
                let (bracket, budget) = (&mut brackets[*position as usize], trying.budgets[at]);
                let effort = self.norm.of(moves.column(at));
                // Whole steps may overshoot a budget by a rounding error, and then bring nothing new.
                if accepts(heights[at]) && bracket.enough.is_none_or(|enough| effort < enough) {
                    bracket.enough = Some(effort);
                } else {
                    bracket.too_little = budget;
                }
            }
        }
    }
}
