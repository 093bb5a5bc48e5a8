//! A declarative experiment pipeline runner for research on effort-based, long-term fairness.

mod fairness;
mod learn;
mod model;
mod numeric;
mod program;
mod report;
pub mod stage;
mod stages;
mod suggest;
pub mod table;
