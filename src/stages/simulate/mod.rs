//! `simulate`: how a population responds to a model, round by round. A file for each dynamics.

mod gaussian;
mod imitation;
mod improvement;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::simulation;
use crate::stage::{Context, Output, Outputs, Port, Shape, Stage, StageError};

/// Lets a population respond to a model, round by round. On real rows it gives `metrics` (the share who `moved`),
/// `population` (every round, from 0) and `models` (the model of each round).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "dynamics", rename_all = "snake_case")]
pub enum Simulate {
    /// Everybody picks a role model and takes on their features and label.
    Imitation(imitation::Imitation),
    /// Rejected people make their best move within a budget.
    Improvement(improvement::Improvement),
    /// Two Gaussian groups improve under a policy's thresholds.
    Gaussian(gaussian::GaussianDynamics),
}

impl Stage for Simulate {
    const KIND: &'static str = "simulate";
    const VERSION: u32 = 3;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
        Port::one("truth", Shape::Model),
    ];

    fn outputs(&self) -> Vec<Output> {
        match self {
            Self::Imitation(_) | Self::Improvement(_) => simulation::outputs(),
            Self::Gaussian(_) => gaussian::GaussianDynamics::outputs(),
        }
    }

    fn check(&self) -> Vec<StageError> {
        match self {
            Self::Imitation(settings) => settings.check(),
            Self::Improvement(settings) => settings.check(),
            Self::Gaussian(settings) => settings.check(),
        }
    }

    fn unread(&self) -> Vec<StageError> {
        match self {
            Self::Improvement(settings) => settings.unread(),
            _ => Vec::new(),
        }
    }

    fn metrics(&self) -> Option<Vec<&'static str>> {
        (!matches!(self, Self::Gaussian(_))).then(|| vec!["moved"])
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        match self {
            Self::Imitation(settings) => settings.run(context),
            Self::Improvement(settings) => settings.run(context),
            Self::Gaussian(settings) => settings.run(context),
        }
    }
}
