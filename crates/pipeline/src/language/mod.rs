//! The pipeline language: YAML as a tree with positions, `$` values, axes and includes.
//!
//! This is the only module that uses the YAML crates, and it knows no stage kind.

mod binding;
mod controls;
mod document;
mod fault;
mod file;
mod interpolate;
mod invisible;
pub mod limits;
pub mod matrix;
mod name;
mod node;
mod overlay;
mod params;
mod parse;
mod pipeline;
mod range;
mod read;
mod read_error;
mod settings;
mod unused;
mod verbatim;
mod yaml;

pub use binding::{Binding, Point};
pub use document::{Document, Span};
pub use fault::{Fault, Faults};
pub use interpolate::Scope;
pub use node::Node;
pub use params::{Overrides, undoes};
pub use pipeline::{Entry, Pipeline};
pub use read::Reader;
pub use read_error::ReadError;
pub use verbatim::Verbatim;

#[cfg(test)]
mod tests;
