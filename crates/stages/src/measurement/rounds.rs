//! A task's populations and models, round by round.

use effortlab_model::Model;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::{Population, Roles};
use effortlab_table::{Column, Table, TableError};
use effortlab_text::listing::listing;

/// A population with a model's scores for it.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub people: &'a Population,
    pub scores: &'a [f64],
}

/// The population of each round, and whether the table numbers its rounds.
pub fn rounds(table: &Table) -> Result<(Vec<Population>, bool), StageError> {
    let people = Population::from_table(table)?;
    Ok(if people.roles().round.is_some() {
        (people.rounds(), true)
    } else {
        (vec![people], false)
    })
}

/// The population in `data`, or the last one of a simulation.
pub fn last_round(context: &Context) -> Result<Population, StageError> {
    let (mut rounds, _) = rounds(context.input("data")?)?;
    rounds.pop().ok_or_else(no_rounds)
}

pub fn no_rounds() -> StageError {
    StageError::new("`data` has no rounds").at("data")
}

/// The model of each round: a model is one row, and a simulation stacks them. A port that is not set has none.
pub fn models(context: &Context, port: &str) -> Result<Vec<Model>, StageError> {
    let Ok(table) = context.input(port) else {
        return Ok(Vec::new());
    };
    let mut models: Vec<Model> = Vec::new();
    let mut before = None;
    for row in 0..table.rows().max(1) {
        let own = table.take(&[row]);
        models.push(
            match models.last().filter(|_| before.as_ref() == Some(&own)) {
                Some(same) => same.clone(),
                None => Model::from_table(&own, &context.supervisor)?,
            },
        );
        before = Some(own);
    }
    Ok(models)
}

/// A linear or logistic model's weights and intercept, in the columns `feature` and `weight`.
pub fn weights_table(model: &Model) -> Result<Table, TableError> {
    let (features, weights): (Vec<String>, Vec<f64>) = model.weights().into_iter().unzip();
    Table::new([
        ("feature", Column::texts(features.iter().map(Some))),
        ("weight", Column::floats(weights)),
    ])
}

/// An input without rounds serves in every round.
pub fn of_round<T>(inputs: &[T], round: usize) -> Option<&T> {
    inputs.get(round).or(inputs.first())
}

/// The model of a round. That of the round before is released, so that only one program runs at a time.
pub fn model_of_round(models: &[Model], round: usize) -> Option<&Model> {
    if let Some([before, _, ..]) = round.checked_sub(1).and_then(|before| models.get(before..)) {
        before.release();
    }
    of_round(models, round)
}

/// The model's scores, with what it has to say about the rows passed on to the user.
pub fn predict(
    model: &Model,
    people: &Population,
    context: &Context,
) -> Result<Vec<f64>, StageError> {
    model.examine(people, context)?;
    Ok(model.predict(people)?)
}

/// The model behind a port, or the last one of a simulation.
pub fn last_model(context: &Context, port: &str) -> Result<Model, StageError> {
    let model = models(context, port)?.pop();
    model.ok_or_else(|| StageError::new(format!("`{port}` holds no model")).at(port))
}

/// The attribute that a stage's setting `attribute` names, or else the only one.
pub fn the_attribute(roles: &Roles, name: Option<&str>) -> Result<usize, StageError> {
    let names = listing(roles.attributes.iter().map(|attribute| &attribute.name));
    match (name, roles.attributes.len()) {
        (Some(name), _) => roles
            .attribute(name)
            .map_err(|error| StageError::from(error).at("attribute")),
        (None, 0) => Err(StageError::new("the population has no groups")
            .at("data")
            .hint("declare `groups` in `prepare`")),
        (None, 1) => Ok(0),
        (None, _) => Err(
            StageError::new("the population has several protected attributes")
                .hint(format!("set `attribute` to one of {names}")),
        ),
    }
}
