//! Weights or trees from Python, as a model of our own.

use serde::{Deserialize, Serialize};

use super::forest::{Forest, Trees};
use crate::family::network::NetworkModel;
use crate::{ModelError, encoding::Encoding, predict::Predict};
use effortlab_methods::learn::network::Network;

/// What `native.py` reads off a fitted model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    Linear {
        weights: Vec<f64>,
        intercept: f64,
        is_logistic: bool,
    },
    Trees(Trees),
}

impl Native {
    pub fn build(
        &self,
        encoding: &Encoding,
        nodes: &bytes::Bytes,
    ) -> Result<Box<dyn Predict>, ModelError> {
        let (weights, intercept, classifies) = match self {
            Self::Linear {
                weights,
                intercept,
                is_logistic,
            } => (weights, intercept, *is_logistic),
            Self::Trees(trees) => return Ok(Box::new(Forest::new(trees, nodes, encoding)?)),
        };
        let (mut network, columns) = (
            Network::<f64>::zeros(&encoding.layout(), &[])?,
            encoding.column_names(),
        );
        let Some((last, slots)) = network
            .parameters_mut()
            .split_last_mut()
            .filter(|_| weights.len() == columns.len())
        else {
            return Err(ModelError::damaged("its weights do not fit its inputs"));
        };
        *last = *intercept;
        columns
            .iter()
            .zip(weights)
            .for_each(|((_, slot), weight)| slots[*slot] = *weight);
        Ok(Box::new(NetworkModel {
            encoding: encoding.clone(),
            network,
            classifies,
        }))
    }

    /// For the task's notes.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Linear { .. } => "native, from its weights",
            Self::Trees(_) => "native, from its trees",
        }
    }
}
