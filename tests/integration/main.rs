//! End-to-end tests, through the binary and the public library.

mod dynamics;
mod gate;
mod lock;
mod measures;
mod metrics;
mod command;
mod data;
mod project;
mod project;
mod report;
mod students;
