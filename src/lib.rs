//! A declarative experiment pipeline runner for research on effort-based, long-term fairness.
//!
//! The library does two things. [`main`] runs a command line as the `effortlab` program does, and
//! [`stage::Stage`] lets another crate add its own kinds of stage, which work on [`table::Table`]s
//! and, through [`inputs`], on populations and models:
//!
//! ```no_run
//! let registry = effortlab::stage::Registry::builtin(); // .with::<MyStage>()
//! effortlab::main(&registry, ["effortlab", "run", "pipeline.yaml"]);
//! ```

mod analysis;
mod archive;
mod cli;
mod engine;
mod ensemble;
mod fairness;
mod file;
mod gate;
pub mod inputs;
mod learn;
mod model;
mod numeric;
mod printable;
mod program;
mod recourse;
mod report;
mod spec;
mod sql;
pub mod stage;
mod stages;
mod store;
mod suggest;
pub mod table;
mod text;

pub use cli::main;
