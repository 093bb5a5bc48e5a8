//! End-to-end tests, through the binary and the public library.

mod chakar;
mod command;
mod data;
mod dynamics;
mod gate;
mod gaussian;
mod init;
mod language;
mod lock;
mod measures;
mod metrics;
mod project;
mod report;
mod select;
mod students;
