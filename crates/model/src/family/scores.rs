//! A model that is only a column of scores.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, decision::Accept};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_table::population::Population;

/// Predictions made elsewhere, read from a column that `prepare` keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Scores {
    /// The column.
    column: String,
    /// Which scores a classifier accepts, such as `{at_least: 0.5}` or `{below: 0.08}`.
    #[serde(default)]
    accept: Option<Accept>,
}

impl Fit for Scores {
    fn learns(&self) -> Learns {
        Learns::Nothing
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
    }

    fn fit(&self, _: &Training) -> Result<Trained, ModelError> {
        let column = self.column.clone();
        Ok(Trained::new(ScoreColumn { column }))
    }

    fn load(&self, stored: Stored, _: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        Ok(Arc::new(stored.read::<ScoreColumn>()?))
    }

    fn column(&self) -> Option<&String> {
        Some(&self.column)
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct ScoreColumn {
    column: String,
}

impl Predict for ScoreColumn {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        Ok(people.numbers(&self.column)?)
    }

    fn raw_columns(&self, _: &Population) -> Vec<String> {
        vec![self.column.clone()]
    }

    fn search(&self, _: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        Err(ModelError::CannotMove)
    }

    fn store(&self) -> Stored {
        Stored::new(self, Vec::new())
    }

    fn not_finite(&self, row: usize, count: usize) -> ModelError {
        let column = self.column.clone();
        ModelError::MissingScores { column, count, row }
    }
}
