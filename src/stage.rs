//! What a stage kind implements, and all that it gets to see of a run.
//!
//! A kind is its settings type. Serialized, the settings are part of a task's key, so they must hold
//! everything that affects the result, and nothing else: skip paths when serializing, and use a list
//! where order matters, since a map is keyed in sorted order.

pub use effortlab_pipeline::kind::{
    Context, Input, Output, Outputs, Port, Shape, Source, Stage, StageError,
};

use effortlab_pipeline::kind::Kinds;

/// The stage kinds that a pipeline may use.
#[derive(Clone)]
pub struct Registry(pub(crate) Kinds);

impl Registry {
    /// The kinds that ship with effortlab.
    pub fn builtin() -> Self {
        Self(effortlab_stages::builtin())
    }

    /// Adds a kind, replacing one of the same name.
    #[must_use]
    pub fn with<S: Stage>(self) -> Self {
        Self(self.0.with_custom::<S>())
    }
}
