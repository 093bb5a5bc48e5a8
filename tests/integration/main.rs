//! End-to-end tests, through the binary and the public library.

mod dynamics;
mod measures;
mod metrics;
mod command;
mod data;
mod project;
mod students;
mod gate;
mod lock;
mod project;
mod report;
