//! The trait that a kind of stage implements, and all that a kind gets to see of a run.

mod context;
mod declare;
mod defaults;
mod error;
mod kinds;
pub mod metrics;
mod ordered;
pub mod programs;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

pub use context::{Context, Diagnostics, NO_EFFECT};
pub use declare::{ColumnUse, Gather, Listed, Mention, local_name};
pub use declare::{Input, Output, Port, Repeats, Shape, Source};
pub use defaults::Defaults;
pub use error::StageError;
pub use kinds::{Declaration, Kind, Kinds, Settings};
pub use ordered::Ordered;

use crate::language::Verbatim;
use effortlab_table::Table;

/// The tables that a task made, by output name.
pub type Outputs = Vec<(String, Table)>;

/// A kind of stage, implemented by its settings.
///
/// The keys `kind`, `matrix`, `exclude`, `share`, `resources`, `credit`, `unconfirmed` and `allow` belong to every stage and never reach the settings.
// The hidden items serve the built-in kinds, and may change in any release.
pub trait Stage: DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static {
    /// The name after `kind:`.
    const KIND: &'static str;

    /// Raise this whenever equal settings and inputs start to give other results.
    const VERSION: u32;

    /// The keys that refer to other stages. Each is a field of type [`Input`].
    const PORTS: &'static [Port] = &[];

    /// A stage that only reads or shapes data runs before all others, so that a misspelt column is found before any training.
    #[doc(hidden)]
    const EARLY: bool = false;

    /// What it does with rows that are kept from training.
    #[doc(hidden)]
    const SAMPLES: Samples = Samples::Nothing;

    /// Whether it applies [`Context::suppress`] to its metrics itself, knowing who is in which group. Otherwise the engine does.
    #[doc(hidden)]
    const SUPPRESSES: bool = false;

    /// The places whose values reach a program, and so keep their spelling.
    #[doc(hidden)]
    const VERBATIM: &'static [Verbatim] = &[];

    /// The outputs, the main one first. [`Stage::run`] must return exactly these.
    fn outputs(&self) -> Vec<Output>;

    /// Every fault in the settings that their types do not rule out.
    fn check(&self) -> Vec<StageError> {
        Vec::new()
    }

    /// The settings that this task does not read, whether or not they are set, each with its place and the reason.
    /// One that a pipeline sets and no task of the stage reads is refused.
    #[doc(hidden)]
    fn unread(&self) -> Vec<StageError> {
        Vec::new()
    }

    /// Every value that the column `metric` of its metrics can hold, if that is known before it runs.
    #[doc(hidden)]
    fn metrics(&self) -> Option<Vec<&str>> {
        None
    }

    /// The columns that its metrics have for their segments.
    #[doc(hidden)]
    fn segments(&self) -> &[String] {
        &[]
    }

    /// Its setting `rounds`, if the task can go on from its own outputs with fewer, which [`Context::earlier`] then has.
    #[doc(hidden)]
    fn rounds(&self) -> Option<usize> {
        None
    }

    /// The files that the stage reads. Their content is part of the key.
    fn sources(&self) -> Vec<Source> {
        Vec::new()
    }

    /// The settings that differ in the task that reads one file of a folder, beside its path.
    #[doc(hidden)]
    fn for_file(&self, _name: &str) -> Vec<(&'static str, serde_json::Value)> {
        Vec::new()
    }

    /// The environment variables that affect the result. Hashes of their values are part of the key.
    #[doc(hidden)]
    fn environment(&self) -> Vec<String> {
        Vec::new()
    }

    /// A program whose output is part of the key, with its setting.
    #[doc(hidden)]
    fn fingerprint(&self) -> Option<(&'static str, &[effortlab_table::Value])> {
        None
    }

    /// The stages that this one reads whole, across their axes.
    #[doc(hidden)]
    fn gathers(&self) -> Vec<Gather> {
        Vec::new()
    }

    /// The columns of the `data` input that the settings name.
    #[doc(hidden)]
    fn columns(&self) -> Vec<ColumnUse> {
        Vec::new()
    }

    /// Whether the task mostly waits, as for another program, and so must stay off the compute threads.
    #[doc(hidden)]
    fn waits(&self) -> bool {
        false
    }

    /// Whether the task runs a program. That can read anything, so the task is private unless its stage says otherwise.
    #[doc(hidden)]
    fn runs_program(&self) -> bool {
        false
    }

    /// The least number of people behind a value that the stage shows; 0 if it suppresses nothing.
    #[doc(hidden)]
    fn suppress(&self) -> usize {
        0
    }

    /// Computes the outputs. It may use rayon, but the result must not depend on the number of threads.
    fn run(&self, context: &Context) -> Result<Outputs, StageError>;
}

/// A kind's part in keeping test rows apart from what is learned and chosen.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Samples {
    Nothing,
    /// It divides the rows of its input `data`, and this output is the part that is held out.
    Divides {
        held_out: &'static str,
    },
    /// It gives some of the rows of its input `data`.
    Filters,
    /// It measures its input `model` on its input `data`.
    Measures,
    /// It chooses among tasks by what others measured.
    Chooses,
}
