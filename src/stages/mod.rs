//! The built-in stage kinds: a file or folder each, holding its settings, its version and a thin adapter.

use crate::stage::Registry;

impl Registry {
    /// The kinds that ship with effortlab.
    pub fn builtin() -> Self {
        Self::empty()
    }
}
