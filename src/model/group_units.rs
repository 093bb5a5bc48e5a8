//! Moves where a feature's unit differs by group: each class of people with equal units is searched alone.

use super::ModelError;
use crate::recourse::{Improvement, Solution};
use crate::table::population::{Population, UnitClass};

fn scatter<T: Clone>(all: &mut [T], rows: &[usize], own: &[T]) {
    for (row, value) in rows.iter().zip(own) {
        all[*row] = value.clone();
    }
}

/// Everybody's best move, from that of each class.
pub fn improve(
    people: &Population,
    classes: &[UnitClass],
    improve: impl Fn(&Population) -> Result<Improvement, ModelError>,
) -> Result<Improvement, ModelError> {
    let mut all = Improvement {
        scores: vec![0.0; people.len()],
        features: people.features().to_vec(),
        exact: true,
    };
    for class in classes {
        let own = improve(&class.people)?;
        scatter(&mut all.scores, &class.rows, &own.scores);
        for (all, own) in all.features.iter_mut().zip(&own.features) {
            scatter(all, &class.rows, own);
        }
        all.exact &= own.exact;
    }
    Ok(all)
}

/// Everybody's least effort, from that of each class.
pub fn recourse(
    people: &Population,
    classes: &[UnitClass],
    recourse: impl Fn(&Population) -> Result<Solution, ModelError>,
) -> Result<Solution, ModelError> {
    let mut all = Solution::default();
    all.efforts.resize(people.len(), None);
    for class in classes {
        let own = recourse(&class.people)?;
        scatter(&mut all.efforts, &class.rows, &own.efforts);
        all.approximate |= own.approximate;
    }
    Ok(all)
}
