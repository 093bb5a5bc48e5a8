//! The model artifact: how people are encoded, what scores them, and the recipe that made it.

mod artifact;
mod black_box;
mod encoding;
mod error;
mod fit;
mod grid;
mod improve;
mod recipe;
mod settings;
#[cfg(test)]
mod tests;

pub use black_box::{BlackBox, Command};
pub use error::ModelError;
pub use fit::Fitted;
pub use grid::{Grid, Trial};

pub use improve::Improvement;
pub use recipe::Recipe;
pub use settings::{Fairness, ModelSettings, Scale};

pub use crate::learn::moves::Norm;
use crate::{
    learn::{inputs::Inputs, network::Network, tree::Tree},
    numeric::{simd::map_in_place, special::sigmoid},
    stage::Context,
    table::{Value, population::Population},
};
use encoding::Encoding;
use settings::Accept;

/// Something that scores people.
#[derive(Clone, Debug)]
pub struct Model {
    recipe: Recipe,
    /// Which scores a classifier accepts.
    accept: Option<Accept>,
    /// The label value whose chance a classifier of ours estimates.
    favourable: Option<Value>,
    scorer: Scorer,
}

#[derive(Clone, Debug)]
enum Scorer {
    Network(Encoding, Network),
    Tree(Encoding, Tree),
    /// A column of the data.
    Column(String),
    Program(BlackBox),
}

impl Model {
    /// The model, with its program, if it is one, ended as soon as this task is interrupted.
    #[must_use]
    pub fn within(mut self, context: &Context) -> Self {
        if let Scorer::Program(program) = &mut self.scorer {
            program.cancel = context.cancel.clone();
        }
        self
    }

    pub fn is_classifier(&self) -> bool {
        self.accept.is_some()
    }

    /// The column that holds the scores, if they were made elsewhere.
    pub fn score_column(&self) -> Option<&str> {
        match &self.scorer {
            Scorer::Column(column) => Some(column),
            _ => None,
        }
    }

    /// Whether a classifier accepts somebody with this score.
    pub fn accepts(&self, score: f64) -> bool {
        self.accept.is_some_and(|rule| rule.accepts(score))
    }

    /// The score, turned so that higher is better.
    pub fn benefit(&self, score: f64) -> f64 {
        match self.accept {
            Some(Accept::Below(_) | Accept::AtMost(_)) => -score,
            _ => score,
        }
    }

    /// Everybody's score, which is always finite.
    pub fn predict(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let scores = match &self.scorer {
            Scorer::Network(encoding, network) => {
                self.network_scores(network, &encoding.encode(people)?)
            }
            Scorer::Tree(encoding, tree) => tree.outputs(&encoding.encode(people)?),
            Scorer::Column(column) => people.numbers(column)?,
            Scorer::Program(program) => program.scores(people)?,
        };
        let Some(row) = scores.iter().position(|score| !score.is_finite()) else {
            return Ok(scores);
        };
        let (row, count) = (
            row + 1,
            scores.iter().filter(|score| !score.is_finite()).count(),
        );
        Err(match self.score_column() {
            Some(column) => ModelError::MissingScores {
                column: column.to_owned(),
                count,
                row,
            },
            None => ModelError::NotFinite { count, row },
        })
    }

    fn network_scores(&self, network: &Network, inputs: &Inputs) -> Vec<f64> {
        let mut scores = network.outputs(inputs);
        if self.is_classifier() {
            map_in_place(&mut scores, sigmoid);
        }
        scores
    }

    /// What the user should know before trusting the scores of these people.
    pub fn warnings(&self, people: &Population) -> Vec<String> {
        let mut warnings = match &self.scorer {
            Scorer::Network(encoding, _) | Scorer::Tree(encoding, _) => encoding.unseen(people),
            _ => Vec::new(),
        };
        if let Some((ours, theirs)) = self.favourable.as_ref().zip(favourable(people))
            && !ours.matches(theirs)
        {
            warnings.push(format!(
                "the model was trained with `{ours}` as the favourable label, but here that is `{theirs}`"
            ));
        }
        warnings
    }

    /// A linear or logistic model's weights on its scaled inputs, and last its intercept. Others have none.
    pub fn weights(&self) -> Vec<(String, f64)> {
        match &self.scorer {
            Scorer::Network(encoding, network) if network.is_linear() => {
                let mut slots = encoding.column_names();
                slots.push(("(intercept)".to_owned(), network.parameters().len() - 1));
                slots
                    .into_iter()
                    .map(|(name, slot)| (name, network.parameters()[slot]))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The model that the same settings and seed give on other people.
    pub fn refit(&self, people: &Population) -> Result<Self, ModelError> {
        if self.recipe.model.is_outside() {
            return Err(ModelError::CannotRefit);
        }
        Ok(self.recipe.fit(people, &|_, _| true)?.model)
    }
}

fn favourable(people: &Population) -> Option<&Value> {
    Some(&people.roles().label.as_ref()?.classes.as_ref()?.favourable)
}
