//! Small-cell suppression in tables and figures: of values about too few people, and of the labels that would name them.

use std::collections::HashSet;
use std::ops::Range;

use super::labels::Style;
use effortlab_note::{Clause, Suppressed};
use effortlab_table::Value;
use effortlab_table::select::{Cell, Estimate, SelectError, Selected, identity};
use effortlab_text::number::counted;

/// What stands in a table for labels that are withheld.
pub const OTHERS: &str = "(others)";

/// The estimates, with those about too few people suppressed, and those that would give them away.
pub fn estimates(
    selected: &Selected,
    keys: &[String],
    style: Style,
) -> Result<Vec<Cell>, SelectError> {
    let mut cells = selected.estimates(keys)?;
    if style.suppress < 2 {
        return Ok(cells);
    }
    let complements = style.complements.map(|all| all.among(selected, keys));
    let complements = complements.transpose()?.unwrap_or_default();
    for (at, (cell, people)) in cells.iter_mut().zip(selected.people(keys)?).enumerate() {
        let people = cell.content.people.into_iter().chain(people.content).min();
        if people.is_some_and(|people| (1..style.suppress).contains(&people)) {
            cell.content = Estimate::suppressed(Suppressed::FewerThan(style.suppress));
        } else if complements.get(at) == Some(&true) {
            cell.content = Estimate::suppressed(Suppressed::Discloses);
        } else {
            cell.content.people = people;
        }
    }
    Ok(cells)
}

/// Whether a value is withheld for its own size. The label of a complementary cell is that of many people.
pub fn is_too_small(estimate: &Estimate) -> bool {
    let is_small = |clause: &Clause| matches!(clause, Clause::Suppressed(Suppressed::FewerThan(_)));
    estimate.notes.iter().flat_map(|note| &note.0).any(is_small)
}

/// Replaces the labels of each row or column of a table that shows no value and is labelled from people's rows,
/// and merges those that then read the same. The row's labels are `keys[..split]`. Returns a note if any was replaced.
pub fn hide_labels(
    cells: &mut Vec<Cell>,
    (keys, split): (&[String], usize),
    selected: &Selected,
    style: Style,
) -> Option<String> {
    let is_personal = selected.personal_values();
    let mut is_hidden = vec![false; cells.len()];
    for side in [0..split, split..keys.len()] {
        let label = |cell: &Cell| identity(&cell.key[Range::clone(&side)]);
        let shown = cells.iter().filter(|cell| !is_too_small(&cell.content));
        let shown: HashSet<_> = shown.map(label).collect();
        for (cell, is_hidden) in cells.iter_mut().zip(&mut is_hidden) {
            if shown.contains(&label(cell)) {
                continue;
            }
            for index in side.clone() {
                if is_personal(&keys[index], &cell.key[index]) {
                    (cell.key[index], *is_hidden) = (Value::from(OTHERS), true);
                }
            }
        }
    }
    let mut seen = HashSet::new();
    cells.retain(|cell| seen.insert(identity(&cell.key)) || !cell.content.is_suppressed());
    withheld(
        is_hidden.into_iter().filter(|&is| is).count(),
        "value",
        style,
    )
}

/// A sentence on the `count` things that are left out, if there are any.
pub fn withheld(count: usize, noun: &str, style: Style) -> Option<String> {
    let (things, least) = (counted(count, noun), style.suppress);
    (count > 0).then(|| format!("Suppressed: {things} about fewer than {least} people."))
}
