//! End-to-end tests, through the binary and the public library.

mod project;
