//! The action set that a population's improvable features allow, as a model sees it.

use super::ModelError;
use super::encoding::{Affine, Encoding};
use crate::choices::Choice;
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_methods::recourse::affords;
use effortlab_methods::recourse::{Action, ActionSet, Norm};
use effortlab_table::population::{Direction, Feature, Population};

/// The actions, beside any [`Choice`], of people who share their units. Others are divided by [`Population::unit_classes`] first.
pub fn action_set(people: &Population, norm: Norm) -> Result<ActionSet, ModelError> {
    if let Some(units) = people.roles().group_units.first()
        && people.len() > 0
    {
        return Err(ModelError::UnitByGroup(units.feature.clone()));
    }
    let roles = people.roles();
    if roles
        .features
        .iter()
        .all(|feature| feature.improvable.is_none())
    {
        return Err(ModelError::NothingImprovable);
    }
    let chosen = Vec::from_iter(
        Choice::all(roles)
            .into_iter()
            .flat_map(|choice| choice.features),
    );
    let action = |(at, feature): (usize, &Feature)| {
        let [least, most] = roles
            .data_ranges
            .get(&feature.name)
            .copied()
            .unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        let direction = feature.improvable.filter(|_| !chosen.contains(&at))?;
        Some(Action {
            feature: at,
            unit: feature.unit,
            step: feature.step,
            min: feature.min.unwrap_or(least),
            max: feature.max.unwrap_or(most),
            can_increase: direction != Direction::Down,
            can_decrease: direction != Direction::Up,
        })
    };
    let actions = roles
        .features
        .iter()
        .enumerate()
        .filter_map(action)
        .collect();
    Ok(ActionSet { actions, norm })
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

/// How far a feature can move, as the user's Python gets it.
#[derive(serde::Serialize)]
pub struct Movable {
    direction: Direction,
    unit: f64,
    step: Option<f64>,
    min: f64,
    max: f64,
}

/// The numbers and ordered levels that can move, by name: as a model with this encoding sees them, or else in their own units.
pub fn movable_inputs(
    people: &Population,
    encoding: Option<&Encoding>,
) -> Result<Vec<(String, Movable)>, ModelError> {
    let actions = match encoding {
        Some(encoding) => EncodedActions::new(encoding, people, Norm::default()).map(
            |EncodedActions { set, inputs }| {
                let scaled = |(action, (_, scaling)): (&Action, (_, Affine))| {
                    action.scaled(scaling.offset, scaling.spread)
                };
                set.actions.iter().zip(inputs).map(scaled).collect()
            },
        ),
        None => action_set(people, Norm::default()).map(|set| set.actions),
    };
    let movable = |Action {
                       feature,
                       unit,
                       step,
                       min,
                       max,
                       ..
                   }: Action| {
        let Feature {
            name, improvable, ..
        } = &people.roles().features[feature];
        Some((
            name.clone(),
            Movable {
                direction: (*improvable)?,
                unit,
                step,
                min,
                max,
            },
        ))
    };
    match actions {
        Err(ModelError::NothingImprovable) => Ok(Vec::new()),
        actions => Ok(actions?.into_iter().filter_map(movable).collect()),
    }
}

/// The improvable features that are protected attributes too.
pub fn changeable_groups(people: &Population) -> Vec<&String> {
    let roles = people.roles();
    let improvable = roles
        .features
        .iter()
        .filter(|feature| feature.improvable.is_some());
    improvable
        .map(|feature| &feature.name)
        .filter(|name| roles.attribute(name).is_ok())
        .collect()
}

/// The doubt if this budget buys nobody a step.
pub fn immobility(people: &Population, budget: f64) -> Option<Doubt> {
    // If those with the cheapest step cannot move, nobody can.
    let classes = people.unit_classes().ok().flatten().unwrap_or_default();
    let everybody = classes.iter().map(|class| &class.people).chain([people]);
    let cheapest = everybody.filter_map(|people| {
        let mut set = action_set(people, Norm::default()).ok()?;
        set.actions.retain(|action| action.min < action.max);
        Some(
            Choice::all(people.roles())
                .iter()
                .map(Choice::cheapest)
                .fold(set.cheapest_step(), f64::min),
        )
    });
    let cheapest = cheapest.reduce(f64::min)?;
    let cure = match cheapest {
        0.0 => "raise it".to_owned(),
        f64::INFINITY => {
            "no feature has a second value to move to, so give one a `range` or `levels`".to_owned()
        }
        cost => {
            format!("the cheapest step costs {cost}, so raise the budget or a feature's `unit`")
        }
    };
    let message =
        format!("a budget of {budget} buys no step of any improvable feature, so nobody can move");
    (budget == 0.0 || !affords(budget, cheapest))
        .then(|| DoubtName::NobodyCanMove.doubt(message, cure))
}
