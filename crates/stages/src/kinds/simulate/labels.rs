//! Lets labels follow a change in people's chances of success.

use crate::measurement::simulation::Step;
use effortlab_methods::fairness::improvement::{favourable_after, follow_labels};
use effortlab_numeric::{random::Random, weights::Weights};
use effortlab_pipeline::kind::StageError;
use effortlab_table::population::Population;

/// The step with as few labels changed as it takes for them to agree with the chances `after`, as they did with those `before`.
pub fn follow(
    mut step: Step,
    [before, after]: [&[f64]; 2],
    random: &mut Random,
) -> Result<Step, StageError> {
    let people = &step.people;
    if let Weights::Counts(counts) = people.weights() {
        let favourable = |row: usize| {
            favourable_after(
                people.labels()[row],
                counts[row],
                [before[row], after[row]],
                random,
            )
        };
        let favourable = Vec::from_iter((0..people.len()).map(favourable));
        (step.people, step.moved) = divide_by_label(people, &step.moved, &favourable)?;
        return Ok(step);
    }
    let labels = follow_labels(people.labels(), before, after, random);
    step.people = people.with_values(people.features().to_vec(), labels)?;
    Ok(step)
}

/// Gives counted people a row for each label, given how many in each row now have the favourable one.
///
/// Neighbouring rows that differ only in label and count are pooled first. So a row that was divided in an earlier
/// round stays two rows, and the population never grows past twice its first length.
fn divide_by_label(
    people: &Population,
    moved: &[bool],
    favourable: &[f64],
) -> Result<(Population, Vec<bool>), StageError> {
    let roles = people.roles();
    let label = roles.label.as_ref().map(|label| label.column.as_str());
    let count = roles.weighting.as_ref().map(|by| by.column.as_str());
    let are_alike = |a: &usize, b: &usize| {
        let mut columns = people.table().columns();
        moved[*a] == moved[*b]
            && !(favourable[*a] + favourable[*b]).is_nan()
            && columns.all(|(name, cells)| {
                [label, count].contains(&Some(name)) || cells.value(*a) == cells.value(*b)
            })
    };
    let (mut rows, mut labels, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for alike in Vec::from_iter(0..people.len()).chunk_by(are_alike) {
        let all: f64 = alike.iter().map(|row| people.weights().of(*row)).sum();
        let parts = match alike.iter().map(|row| favourable[*row]).sum::<f64>() {
            unlabelled if unlabelled.is_nan() => vec![(f64::NAN, all)],
            some => vec![(0.0, all - some), (1.0, some)],
        };
        for (label, count) in parts.into_iter().filter(|(_, count)| *count > 0.0) {
            rows.push(alike[0]);
            labels.push(label);
            counts.push(count);
        }
    }
    let divided = people.take(&rows).with_weights(&counts)?;
    let divided = divided.with_values(divided.features().to_vec(), labels)?;
    Ok((divided, rows.iter().map(|row| moved[*row]).collect()))
}
