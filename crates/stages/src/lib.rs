//! The built-in kinds of stage, and the measurements that several of them share.

mod kinds;
mod measurement;

pub use kinds::{Load, builtin};
