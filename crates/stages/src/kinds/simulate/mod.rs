//! `simulate`: how a population responds to a model, round by round. A file for each dynamics.

mod changes;
mod command;
mod gaussian;
mod imitation;
mod improvement;
mod labels;
mod outcome;
mod python;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::simulation;
use effortlab_pipeline::kind::programs::{self, DeclaredFile};
use effortlab_pipeline::kind::{
    Context, Output, Outputs, Port, Repeats, Shape, Source, Stage, StageError,
};
use effortlab_pipeline::language::Verbatim;
use effortlab_table::Value;

/// Lets a population respond to a model, round by round. On real rows it gives `metrics` (the share who `moved`),
/// `population` (every round, from 0), `models` (the model of each round), `weights` (`round`, `feature`, `weight`; for linear and logistic models) and `last` (the people at the end).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "dynamics", rename_all = "snake_case")]
pub enum Simulate {
    /// Everybody picks a role model and takes on their features and label.
    Imitation(imitation::Imitation),
    /// Rejected people make their best move within a budget.
    Improvement(improvement::Improvement),
    /// Two Gaussian groups improve under a policy's thresholds.
    Gaussian(gaussian::GaussianDynamics),
    /// The accepted succeed or fail, and move accordingly.
    Outcome(outcome::Outcome),
    /// A Python function says how people change.
    Python(python::PythonDynamics),
    /// A program says how people change.
    Command(command::CommandDynamics),
}

impl Simulate {
    /// The settings `files` and `env`, if the dynamics is the user's own.
    fn program(&self) -> Option<(&[DeclaredFile], &[String])> {
        match self {
            Self::Command(settings) => Some((&settings.files, &settings.env)),
            Self::Python(settings) => Some((&settings.files, &settings.env)),
            _ => None,
        }
    }
}

impl Stage for Simulate {
    const KIND: &'static str = "simulate";
    const VERSION: u32 = 10;
    const SUPPRESSES: bool = true;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
        Port::one("truth", Shape::Model),
    ];
    const VERBATIM: &'static [Verbatim] = super::command::Command::VERBATIM;

    fn outputs(&self) -> Vec<Output> {
        match self {
            Self::Imitation(_) | Self::Improvement(_) => simulation::outputs(),
            Self::Python(_) | Self::Command(_) => {
                let guarded = |output: Output| match output.shape {
                    Shape::Metrics => output,
                    _ => output.repeating(Repeats::InputsAndProgram),
                };
                simulation::outputs().into_iter().map(guarded).collect()
            }
            Self::Outcome(_) => outcome::Outcome::outputs(),
            Self::Gaussian(_) => gaussian::GaussianDynamics::outputs(),
        }
    }

    fn check(&self) -> Vec<StageError> {
        match self {
            Self::Imitation(settings) => settings.check(),
            Self::Improvement(settings) => settings.check(),
            Self::Gaussian(settings) => settings.check(),
            Self::Outcome(settings) => settings.check(),
            Self::Python(settings) => settings.check(),
            Self::Command(settings) => settings.check(),
        }
    }

    fn unread(&self) -> Vec<StageError> {
        match self {
            Self::Improvement(settings) => settings.unread(),
            Self::Outcome(settings) => settings.unread(),
            _ => Vec::new(),
        }
    }

    fn metrics(&self) -> Option<Vec<&str>> {
        match self {
            Self::Gaussian(_) => None,
            Self::Outcome(settings) => Some(settings.metrics()),
            _ => Some(vec!["moved"]),
        }
    }

    /// `outcome` draws all its rounds from one stream, and so starts anew.
    fn rounds(&self) -> Option<usize> {
        match self {
            Self::Imitation(settings) => Some(settings.simulation().rounds),
            Self::Improvement(settings) => Some(settings.simulation().rounds),
            Self::Python(settings) => Some(settings.simulation().rounds),
            Self::Command(settings) => Some(settings.simulation().rounds),
            Self::Gaussian(_) | Self::Outcome(_) => None,
        }
    }

    fn sources(&self) -> Vec<Source> {
        let mut sources = self
            .program()
            .map_or(Vec::new(), |(files, _)| programs::sources("files", files));
        if let Self::Python(settings) = self {
            sources.extend(programs::source_of_call("call", &settings.call));
        }
        sources
    }

    fn environment(&self) -> Vec<String> {
        self.program().map_or(Vec::new(), |(_, env)| env.to_vec())
    }

    fn fingerprint(&self) -> Option<(&'static str, &[Value])> {
        match self {
            Self::Command(settings) => Some(("fingerprint", settings.fingerprint.as_deref()?)),
            _ => None,
        }
    }

    fn waits(&self) -> bool {
        self.program().is_some()
    }

    fn runs_program(&self) -> bool {
        self.program().is_some()
    }

    fn suppress(&self) -> usize {
        match self {
            Self::Imitation(settings) => settings.suppress,
            Self::Improvement(settings) => settings.suppress,
            Self::Outcome(settings) => settings.suppress,
            Self::Python(settings) => settings.suppress,
            Self::Command(settings) => settings.suppress,
            Self::Gaussian(_) => 0,
        }
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        match self {
            Self::Imitation(settings) => settings.run(context),
            Self::Improvement(settings) => settings.run(context),
            Self::Gaussian(settings) => settings.run(context),
            Self::Outcome(settings) => settings.run(context),
            Self::Python(settings) => settings.run(context),
            Self::Command(settings) => settings.run(context),
        }
    }
}
