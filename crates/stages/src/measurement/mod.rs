//! Measurements of models and populations, for `evaluate`, `simulate` and `segregate`.

mod actions;
pub mod audit;
pub mod effort;
pub mod improvability;
pub mod mean;
pub mod measure;
mod people;
pub mod role_models;
pub mod rounds;
pub mod segregation;
pub mod simulation;
pub mod summary;
pub mod tabulation;
