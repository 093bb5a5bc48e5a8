//! A custom stage's inputs as what they are: a population with its roles, and a model that scores it.
//!
//! ```
//! use effortlab::inputs::{Model, Population};
//! use effortlab::stage::{Context, StageError};
//!
//! fn people_accepted(context: &Context) -> Result<f64, StageError> {
//!     let people = Population::read(context, "data")?;
//!     let chances = Model::read(context, "model")?.accept_chances(&people)?;
//!     Ok(chances.iter().zip(people.weights()).map(|(chance, weight)| chance * weight).sum())
//! }
//! ```

use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::{Column, Table, Value, population};

/// An input of the shape `Population`.
#[derive(Clone, Debug)]
pub struct Population(population::Population);

/// A protected attribute, and each row's group in it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attribute<'a> {
    /// Its name in metrics.
    pub name: &'a str,
    /// The groups' names.
    pub groups: &'a [String],
    /// Each row's group, as a position in `groups`.
    pub members: &'a [u32],
    /// The position of the protected group, if the pipeline names one.
    pub protected: Option<usize>,
    /// The position of the group that ratios are taken against, if the pipeline names one.
    pub reference: Option<usize>,
}

/// A column that models see and people may change.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Feature<'a> {
    /// Its column.
    pub name: &'a str,
    /// Each row's number, or the position of its level. A missing value is NaN.
    pub values: &'a [f64],
    /// The levels of an ordinal or categorical feature.
    pub levels: Option<&'a [Value]>,
    /// Whether the pipeline marks it `improvable`.
    pub is_improvable: bool,
}

impl Population {
    /// The population behind a port. The rounds of a simulation come as one, numbered in [`Self::round_column`].
    pub fn read(context: &Context, port: &str) -> Result<Self, StageError> {
        let people = population::Population::from_table(context.input(port)?);
        Ok(Self(
            people.map_err(|error| StageError::from(error).at(port))?,
        ))
    }

    /// The raw columns. They carry the roles, so they serve as an output of the shape `Population`.
    pub fn table(&self) -> &Table {
        self.0.table()
    }

    /// The label's column, if there is a label.
    pub fn label_column(&self) -> Option<&str> {
        Some(&self.0.roles().label.as_ref()?.column)
    }

    /// The outcome that people want, if the label has two classes.
    pub fn favourable(&self) -> Option<&Value> {
        Some(&self.0.roles().label.as_ref()?.classes.as_ref()?.favourable)
    }

    /// Each row's label: 1 if favourable and 0 if not, or an amount. An unknown one is NaN.
    pub fn labels(&self) -> &[f64] {
        self.0.labels()
    }

    /// The protected attributes, intersections included, in declared order.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'_>> {
        let attributes = self.0.roles().attributes.iter().enumerate();
        attributes.map(|(at, attribute)| Attribute {
            name: &attribute.name,
            groups: &attribute.groups,
            members: self.0.groups(at),
            protected: attribute.protected,
            reference: attribute.reference,
        })
    }

    /// The features.
    pub fn features(&self) -> impl Iterator<Item = Feature<'_>> {
        let features = self.0.roles().features.iter().zip(self.0.features());
        features.map(|(feature, values)| Feature {
            name: &feature.name,
            values,
            levels: feature.levels(),
            is_improvable: feature.improvable.is_some(),
        })
    }

    /// The columns that are carried along.
    pub fn kept_columns(&self) -> &[String] {
        &self.0.roles().kept
    }

    /// The column that numbers a simulation's rounds, if these people come from one.
    pub fn round_column(&self) -> Option<&str> {
        self.0.roles().round.as_deref()
    }

    /// How much each row counts: 1, its count of people, or a sampling weight, of which only the ratios matter.
    pub fn weights(&self) -> impl Iterator<Item = f64> {
        (0..self.0.len()).map(|row| self.0.weights().of(row))
    }

    /// The same people with other raw values in one feature, for a counterfactual score.
    pub fn with_feature(&self, name: &str, values: Column) -> Result<Self, StageError> {
        self.0.roles().feature(name)?;
        let table = self.table().clone().with_column(name, values)?;
        let roles = self.0.roles().clone();
        Ok(Self(population::Population::new(roles, table)?))
    }
}

/// An input of the shape `Model`, of any type. Its warnings about the people that it scores become the task's.
pub struct Model<'a> {
    model: effortlab_model::Model,
    context: &'a Context,
}

impl<'a> Model<'a> {
    /// The model behind a port. The models of a simulation's rounds are refused.
    pub fn read(context: &'a Context, port: &str) -> Result<Self, StageError> {
        let table = context.input(port)?;
        if table.rows() > 1 {
            let message = format!("`{port}` has a model for each of {} rounds", table.rows());
            return Err(StageError::new(message)
                .at(port)
                .hint("name a `train` stage"));
        }
        let model = effortlab_model::Model::from_table(table, &context.supervisor);
        let model = model.map_err(|error| StageError::from(error).at(port))?;
        Ok(Self { model, context })
    }

    /// Whether it accepts and rejects people, rather than predicting an amount.
    pub fn is_classifier(&self) -> bool {
        self.model.is_classifier()
    }

    /// Whether its score is a risk, so that lower is better.
    pub fn prefers_low_scores(&self) -> bool {
        self.model.prefers_low_scores()
    }

    /// Each row's score, which is always finite.
    pub fn scores(&self, people: &Population) -> Result<Vec<f64>, StageError> {
        self.model.examine(&people.0, self.context)?;
        Ok(self.model.predict(&people.0)?)
    }

    /// Each row's chance of being accepted: 0 or 1, except under a rule of `decide` that draws lots.
    pub fn accept_chances(&self, people: &Population) -> Result<Vec<f64>, StageError> {
        if !self.is_classifier() {
            return Err(StageError::new(
                "the model predicts an amount, and accepts nobody",
            ));
        }
        Ok(self.model.chances(&people.0, &self.scores(people)?)?)
    }
}
