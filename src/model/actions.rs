//! The action set that a population's improvable features allow, as a model sees it.

use std::convert::Infallible;

use rayon::prelude::*;

use super::encoding::{Affine, Encoding};
use super::{ModelError, predict::Search};
use crate::learn::{dataset::Inputs, network::BLOCK};
use crate::recourse::{Action, ActionSet, Norm, Solution};
use crate::table::population::{Direction, Feature, Population};

pub fn action_set(people: &Population, norm: Norm) -> Result<ActionSet, ModelError> {
    let action = |(at, feature): (usize, &Feature)| {
        feature.improvable.map(|direction| Action {
            feature: at,
            unit: feature.unit,
            step: feature.step,
            min: feature.min.unwrap_or(f64::NEG_INFINITY),
            max: feature.max.unwrap_or(f64::INFINITY),
            can_increase: direction != Direction::Down,
            can_decrease: direction != Direction::Up,
        })
    };
    let features = people.roles().features.iter().enumerate();
    let actions: Vec<Action> = features.filter_map(action).collect();
    match actions.is_empty() {
        true => Err(ModelError::NothingImprovable),
        false => Ok(ActionSet { actions, norm }),
    }
}

/// The actions that can change the score of a model with some encoding.
pub struct EncodedActions {
    pub set: ActionSet,
    /// The numeric input behind each action, and its scaling.
    pub inputs: Vec<(usize, Affine)>,
}

impl EncodedActions {
    pub fn new(encoding: &Encoding, people: &Population, norm: Norm) -> Result<Self, ModelError> {
        let (mut set, mut inputs) = (action_set(people, norm)?, Vec::new());
        for action in std::mem::take(&mut set.actions) {
            if let Some(input) = encoding.numeric_input(people, action.feature)? {
                set.actions.push(action);
                inputs.push(input);
            }
        }
        Ok(Self { set, inputs })
    }
}

/// Searches a block of people at a time, on all threads. `solve` gets their inputs and rows.
pub fn search_in_blocks(
    encoding: &Encoding,
    search: Search,
    solve: impl Fn(&EncodedActions, Inputs, &[u32]) -> Result<Solution, Infallible> + Sync,
) -> Result<(ActionSet, Solution), ModelError> {
    let inputs = encoding.encode(search.people)?;
    let actions = EncodedActions::new(encoding, search.people, search.norm)?;
    let blocks = inputs.blocks(BLOCK).into_par_iter();
    let Ok(solutions): Result<Vec<_>, _> = blocks
        .map(|rows| solve(&actions, inputs.take(&rows), &rows))
        .collect();
    let solutions = solutions.into_iter();
    Ok((
        actions.set,
        solutions.fold(Solution::default(), Solution::chain),
    ))
}
