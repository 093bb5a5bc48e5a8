//! What a pipeline is made of: its language, the trait that a kind of stage implements, and the outside programs that stages run.
//!
//! This crate knows no kind by name.

pub mod kind;
pub mod language;
pub mod program;
