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

#![warn(missing_docs)]

mod cli;
pub mod inputs;
pub mod stage;

/// Tables: the one shape that every artifact has.
pub mod table {
    pub use effortlab_table::{Column, ColumnType, Table, TableError, Value};
}

pub use cli::main;
