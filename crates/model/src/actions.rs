//! The action set that a population's improvable features allow, as a model sees it.

use super::ModelError;
use super::encoding::{Affine, Encoding};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_methods::recourse::{Action, ActionSet, Norm};
use effortlab_table::population::{Direction, Feature, Population};

/// The actions of people who share their units. Others are divided by [`Population::unit_classes`] first.
pub fn action_set(people: &Population, norm: Norm) -> Result<ActionSet, ModelError> {
    if let Some(units) = people.roles().group_units.first()
        && people.len() > 0
    {
        return Err(ModelError::UnitByGroup(units.feature.clone()));
    }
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

/// A warning for each protected attribute that people can change.
pub fn changeable_groups(people: &Population) -> Vec<String> {
    let roles = people.roles();
    let is_changeable = |feature: &&Feature| {
        feature.improvable.is_some()
            && feature.levels().is_some()
            && roles.attribute(&feature.name).is_ok()
    };
    let warning = |feature: &Feature| {
        format!(
            "`{}` is a protected attribute, but people can change it; remove its `improvable` in `prepare`",
            feature.name
        )
    };
    roles
        .features
        .iter()
        .filter(is_changeable)
        .map(warning)
        .collect()
}

/// The doubt if this budget buys nobody a step.
pub fn immobility(people: &Population, budget: f64) -> Option<Doubt> {
    // If those with the cheapest step cannot move, nobody can.
    let classes = people.unit_classes().ok().flatten().unwrap_or_default();
    let everybody = classes.iter().map(|class| &class.people).chain([people]);
    let sets = everybody.filter_map(|people| action_set(people, Norm::default()).ok());
    let set = sets.min_by(|a, b| a.cheapest_step().total_cmp(&b.cheapest_step()))?;
    let cure = match set.cheapest_step() {
        0.0 => "raise it".to_owned(),
        cost => {
            format!("the cheapest step costs {cost}, so raise the budget or a feature's `unit`")
        }
    };
    let message =
        format!("a budget of {budget} buys no step of any improvable feature, so nobody can move");
    (!set.can_move(budget)).then(|| DoubtName::NobodyCanMove.doubt(message, cure))
}
