//! Reweighing (Kamiran and Calders 2012): weights under which the label is independent of the groups.

use std::collections::BTreeMap;

use super::ModelError;
use effortlab_numeric::weights::Weights;
use effortlab_table::Column;
use effortlab_table::population::{Population, PopulationError, WeightKind, Weighting};

const MAX_PEOPLE: usize = 5_000_000;

/// The same people, each weighing `P(z) · P(y) / P(z, y)` times as much. `z` is their groups in all attributes together.
pub fn reweigh(people: &Population) -> Result<Population, ModelError> {
    let mut roles = people.roles().clone();
    if !roles.is_classification() || roles.attributes.is_empty() {
        let problem = "needs `groups` and a label with a `favourable` value; set them in `prepare`";
        return Err(ModelError::setting("fairness.reweigh", problem));
    }
    // A row cannot be both several people and weighted, so each of them gets a row.
    let repeated;
    let people = match people.weights() {
        counts @ Weights::Counts(_) if counts.size(people.len()) > MAX_PEOPLE => {
            let problem =
                "takes at most 5,000,000 counted people; give the counts as `weight` in `prepare`";
            return Err(ModelError::setting("fairness.reweigh", problem));
        }
        counts @ Weights::Counts(_) => {
            let rows =
                (0..people.len()).flat_map(|row| std::iter::repeat_n(row, counts.size_of(row)));
            let each = people.take(&Vec::from_iter(rows));
            repeated = each.clone().with_weights(&vec![1.0; each.len()])?;
            &repeated
        }
        _ => people,
    };
    let groups =
        |row: usize| Vec::from_iter((0..roles.attributes.len()).map(|at| people.groups(at)[row]));
    let (mut joint, mut by_label) = (BTreeMap::<_, [f64; 2]>::new(), [0.0; 2]);
    for (row, label) in people.labels().iter().enumerate() {
        joint.entry(groups(row)).or_default()[*label as usize] += people.weights().of(row);
        by_label[*label as usize] += people.weights().of(row);
    }
    let weight = |(row, label): (usize, &f64)| {
        let (own, label) = (joint[&groups(row)], *label as usize);
        people.weights().of(row) * (own[0] + own[1]) / own[label]
            * (by_label[label] / (by_label[0] + by_label[1]))
    };
    let weights = Column::floats(people.labels().iter().enumerate().map(weight));
    let mut column = "reweighing".to_owned();
    while people.table().get(&column).is_some() {
        column.push('_');
    }
    let table =
        (people.table().clone().with_column(&column, weights)).map_err(PopulationError::from)?;
    roles.weighting = Some(Weighting {
        column,
        kind: WeightKind::Weight,
    });
    Ok(Population::new(roles, table)?)
}
