//! A model as a table of one row, so that the models of several rounds can be stacked.
//!
//! `description` is JSON. `parameters` holds whatever bytes the model's family stores, but for a `pickle`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::predict::Stored;
use super::{Model, ModelError, TrainingConfig, decision::DecisionRule, fit::Runtime};
use effortlab_pipeline::program::Supervisor;
use effortlab_pipeline::program::python::{pickle_in, with_pickle};
use effortlab_table::{Column, Table, Value};

#[derive(Serialize, Deserialize)]
struct Description {
    recipe: TrainingConfig,
    accept: Option<DecisionRule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tie_chance: Option<f64>,
    favourable: Option<Value>,
    scorer: Box<RawValue>,
    #[serde(default)]
    policy: Option<super::Policy>,
}

impl Model {
    /// The model as an artifact.
    pub fn to_table(&self) -> Table {
        let stored = self.predictor.store();
        let description = Description {
            recipe: self.config.clone(),
            accept: self.rule,
            tie_chance: self.tie_chance,
            favourable: self.favourable.clone(),
            scorer: stored.description,
            policy: self.policy().cloned(),
        };
        let description =
            serde_json::to_string(&description).expect("a description has only text for keys");
        let table = Table::new([
            ("description", Column::texts([Some(description)])),
            ("parameters", Column::blobs([Some(stored.parameters)])),
        ]);
        let table = match stored.pickle {
            Some(pickle) => table.and_then(|table| with_pickle(table, &pickle)),
            None => table,
        };
        table.expect("the columns have their own names and one length")
    }

    /// Whether a table has the columns of a model.
    pub fn is_model(table: &Table) -> bool {
        table.names().take(2).eq(["description", "parameters"])
    }

    /// Reads an artifact, which may be damaged. The supervisor watches the model's program, if it has one.
    pub fn from_table(table: &Table, supervisor: &Arc<Supervisor>) -> Result<Self, ModelError> {
        let description = table.get("description").and_then(|column| column.text(0));
        let parameters = table.get("parameters").and_then(|column| column.blob(0));
        let (description, parameters) = (description.zip(parameters))
            .ok_or_else(|| ModelError::damaged("it lacks a `description` or `parameters`"))?;
        if table.rows() != 1 {
            return Err(ModelError::damaged("it has several rows"));
        }
        let read: Description = serde_json::from_str(description).map_err(ModelError::damaged)?;
        if let Some(fault) = read.recipe.faults().first() {
            return Err(ModelError::damaged(fault));
        }
        let stored = Stored {
            description: read.scorer,
            parameters: parameters.to_vec(),
            pickle: pickle_in(table),
        };
        let classifies = read.accept.is_some();
        Ok(Self {
            predictor: (read.recipe.model.family()).load(
                stored,
                Runtime {
                    classifies,
                    supervisor,
                },
            )?,
            config: read.recipe,
            rule: read.accept,
            tie_chance: read.tie_chance.map(|chance| chance.clamp(0.0, 1.0)),
            policy: read.policy.map(Arc::new),
            favourable: read.favourable,
            supervisor: supervisor.clone(),
        })
    }
}
