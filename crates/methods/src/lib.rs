//! The science, on plain slices of numbers: measures of fairness, fitting, recourse and tree ensembles.

pub mod fairness;
pub mod learn;
pub mod recourse;
pub mod trees;
