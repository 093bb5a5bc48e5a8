//! End-to-end tests, through the binary and the public library.

mod dynamics;
mod gate;
mod lock;
mod measures;
mod metrics;
mod chakar;
mod command;
mod data;
mod dynamics;
mod gaussian;
mod measures;
mod metrics;
mod project;
mod project;
mod report;
mod select;
mod students;
mod init;
