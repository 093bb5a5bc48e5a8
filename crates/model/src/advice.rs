//! The least moves as advice to a person: without needless changes, in few digits, and checked with the model.

use super::{Model, ModelError, Moves};
use crate::choices::Choice;
use effortlab_methods::recourse::{Certainty, Norm};
use effortlab_table::population::{Feature, Population};

/// A rounded value is further out by no more than this share of its size or of its unit. It spans a 32-bit float's last digit.
const ROUNDING: f64 = 1.2e-7;

impl Model {
    /// The least move for each of these rejected people, and their score after it. The model accepts every move that has an effort.
    pub fn advise(&self, people: &Population, norm: Norm) -> Result<(Moves, Vec<f64>), ModelError> {
        let (mut moves, start) = (self.recourse(people, norm)?, people.features());
        let features = &people.roles().features;
        let mut rounded = moves.features.clone();
        for ((feature, values), start) in features.iter().zip(&mut rounded).zip(start) {
            for (value, start) in values.iter_mut().zip(start) {
                *value = round(feature, *start, *value);
            }
        }
        self.keep_accepted(people, &mut moves, &rounded)?;
        let chosen = Vec::from_iter(
            Choice::all(people.roles())
                .into_iter()
                .map(|choice| choice.features),
        );
        let numbers = Vec::from_iter(
            (0..features.len()).filter(|at| !chosen.iter().any(|set| set.contains(at))),
        );
        for together in numbers.chunks(1).chain(chosen.iter().map(Vec::as_slice)) {
            let is_moved = |at: &usize| {
                !moves.features[*at]
                    .iter()
                    .zip(&start[*at])
                    .all(|(own, start)| own.to_bits() == start.to_bits())
            };
            if !together.iter().any(is_moved) {
                continue;
            }
            let mut without = moves.features.clone();
            together
                .iter()
                .for_each(|at| without[*at].clone_from(&start[*at]));
            self.keep_accepted(people, &mut moves, &without)?;
        }
        let scores = self.predict_with(people, &moves.features)?;
        let chances = self.chances(people, &scores)?;
        let classes = people.unit_classes()?.unwrap_or_default();
        // A feature's unit may differ between classes of people.
        let (mut class_of, mut roles) = (vec![0; people.len()], vec![people.roles()]);
        for class in &classes {
            class
                .rows
                .iter()
                .for_each(|row| class_of[*row] = roles.len());
            roles.push(class.people.roles());
        }
        let choices = Vec::from_iter(roles.iter().map(|roles| Choice::all(roles)));
        for (row, class) in class_of.into_iter().enumerate() {
            let own = &roles[class].features;
            let changes = numbers
                .iter()
                .map(|at| (moves.features[*at][row] - start[*at][row]) / own[*at].unit);
            let switches = choices[class].iter().filter_map(|choice| {
                choice.cost(
                    choice.level(start, row)?,
                    choice.level(&moves.features, row)?,
                )
            });
            let effort = norm.of(changes.filter(|change| !change.is_nan()).chain(switches));
            if moves.efforts[row].is_some() && chances[row] < 1.0 {
                moves.certainty[row] = Certainty::Heuristic;
            }
            moves.efforts[row] = (chances[row] == 1.0).then_some(effort);
        }
        Ok((moves, scores))
    }

    /// Takes the `proposed` features for each person whom they get accepted.
    fn keep_accepted(
        &self,
        people: &Population,
        moves: &mut Moves,
        proposed: &[Vec<f64>],
    ) -> Result<(), ModelError> {
        let differs = |row: &usize| {
            let mut pairs = moves.features.iter().zip(proposed);
            pairs.any(|(own, other)| own[*row].to_bits() != other[*row].to_bits())
        };
        let rows = Vec::from_iter((0..people.len()).filter(differs));
        let picked = |values: &Vec<f64>| rows.iter().map(|row| values[*row]).collect();
        let changed = people.take(&rows);
        let scores = self.predict_with(&changed, &Vec::from_iter(proposed.iter().map(picked)))?;
        for (row, chance) in rows.iter().zip(self.chances(&changed, &scores)?) {
            if chance == 1.0 {
                moves.set(*row, proposed);
            }
        }
        Ok(())
    }
}

/// The shortest decimal that is a little further from `start` than `value`, or as good as `value` if the feature has steps.
fn round(feature: &Feature, start: f64, value: f64) -> f64 {
    if value == start || value.is_nan() || feature.levels().is_some() {
        return value;
    }
    let [low, high] = match feature.step {
        Some(step) => [-1e-12, 1e-12].map(|share| value + share * value.abs().max(step)),
        None => {
            let further = ROUNDING * value.abs().max(feature.unit);
            match value > start {
                true => [
                    value,
                    (value + further).min(feature.max.unwrap_or(f64::MAX)),
                ],
                false => [
                    (value - further).max(feature.min.unwrap_or(f64::MIN)),
                    value,
                ],
            }
        }
    };
    let middle = low.midpoint(high);
    let decimals = (0..17).filter_map(|digits| format!("{middle:.digits$e}").parse().ok());
    let shortest = [0.0]
        .into_iter()
        .chain(decimals)
        .find(|x| (low..=high).contains(x));
    shortest.unwrap_or(value)
}
