//! Reads a lock file for a command.

use std::{io, path::Path};

use super::Failure;
use effortlab_gate::Lock;

/// The lock file, if there is one.
pub fn read(path: &Path) -> Result<Option<Lock>, Failure> {
    match effortlab_text::file::read(path) {
        Ok(bytes) => Lock::parse(bytes)
            .map(Some)
            .map_err(|error| unreadable(path.display(), error)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(path.display(), error)),
    }
}

/// The failure for a lock that cannot be read.
pub fn unreadable(name: impl std::fmt::Display, why: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("cannot read {name}: {why}"))
}
