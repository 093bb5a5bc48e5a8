//! End-to-end tests, through the binary and the public library.

mod architecture;
mod cache;
mod chakar;
mod cluster;
mod command;
mod data;
mod docs;
mod dynamics;
mod failures;
mod gate;
mod gaussian;
mod init;
mod keys;
mod language;
mod lock;
mod logging;
mod measures;
mod metrics;
mod project;
mod report;
mod schema;
mod select;
mod services;
mod students;
mod study;
mod versions;
