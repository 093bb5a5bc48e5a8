//! Small-cell suppression: which values to withhold, so that none about a few people is shown or follows from those shown.
//!
//! Every mean is a sum over *atoms*, the sets of people whom no division tells apart. A [`Disclosure`] knows which
//! sums follow from the published ones. `metrics` puts the rows of a metrics table to it, and `rows` the means that
//! a report takes of people's rows.

mod disclosure;
mod headcount;
mod links;
mod metrics;
mod rows;

use std::cmp::Reverse;

pub use headcount::Headcount;
pub use metrics::{People, Unsized, apply, lacks_size, withheld};
pub use rows::Complements;

use disclosure::Disclosure;

/// Fewer private people than this have no value in a file that is passed on, even if the pipeline sets no `suppress`.
pub const HANDFUL: usize = 10;

/// A set of people, as the positions of its atoms.
type Atoms = Vec<usize>;

/// Whether there is somebody, but fewer than `least`. A sum of chances may miss a whole number by its rounding.
fn is_few(people: f64, least: usize) -> bool {
    people > 0.0 && people + 1e-9 < least as f64
}

/// The sets whose sum must not follow from what is shown: each small atom, and the small cells of one division that
/// lie in any one cell, while together they are still too few.
fn small_sets(
    atoms: usize,
    divisions: &[Vec<&Atoms>],
    size: impl Fn(&[usize]) -> f64,
    least: usize,
) -> Vec<Atoms> {
    let is_small = |cell: &[usize]| is_few(size(cell), least);
    let everybody = Atoms::from_iter(0..atoms);
    let mut sets = Vec::from_iter(everybody.chunks(1).map(<[_]>::to_vec));
    sets.retain(|atom| is_small(atom));
    if sets.is_empty() {
        return sets;
    }
    for division in divisions {
        let mut is_in_small = vec![false; atoms];
        for &atom in division.iter().copied().filter(|c| is_small(c)).flatten() {
            is_in_small[atom] = true;
        }
        let cells = divisions.iter().flatten().copied().chain([&everybody]);
        let parts = cells.map(|cell| cell.iter().copied().filter(|atom| is_in_small[*atom]));
        let parts = parts.map(Atoms::from_iter);
        sets.extend(parts.filter(|part| part.len() > 1 && is_small(part)));
    }
    sets.sort();
    sets.dedup();
    sets
}

/// Which of the `counts` of a distribution to withhold: the small ones, and the next smallest until the total gives none away.
pub fn withheld_counts(counts: &[usize], least: usize) -> Vec<bool> {
    let cells = Vec::from_iter((0..counts.len()).map(|atom| vec![atom]));
    let size = |atoms: &[usize]| atoms.iter().map(|atom| counts[*atom] as f64).sum();
    let mut disclosure = Disclosure::default();
    let mut filled = Vec::from_iter((0..counts.len()).filter(|atom| counts[*atom] > 0));
    for set in small_sets(counts.len(), &[cells.iter().collect()], size, least) {
        let set = set.into_iter().filter(|atom| counts[*atom] > 0);
        disclosure.protect(set.map(|atom| (atom, 1)));
    }
    disclosure.publish([filled.iter().map(|atom| (*atom, 1))]);
    filled.sort_by_key(|atom| Reverse(counts[*atom]));
    let mut is_withheld = vec![false; counts.len()];
    for atom in filled {
        is_withheld[atom] = !disclosure.publish([[(atom, 1)]]);
    }
    is_withheld
}
