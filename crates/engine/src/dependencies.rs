//! Holds a stored result to the dependencies that its programs were found to have.

use super::{Change, Run, TaskId};
use effortlab_pipeline::program::{Dependencies, Dependency};
use effortlab_store::{Found, Record};
use effortlab_table::Digest;

/// The key of a record, and its account of what was found. An executable is in no key, since it does not bind a teammate.
pub(super) fn keyed(
    task_key: Digest,
    all: Dependencies,
) -> serde_json::Result<(Digest, Option<Found>)> {
    if all.0.is_empty() {
        return Ok((task_key, None));
    }
    let (dependencies, portable) = (serde_json::value::to_raw_value(&all)?, all.portable());
    let key = match portable.0.is_empty() {
        true => task_key,
        false => Digest::of_fields([&task_key.as_bytes()[..], &serde_json::to_vec(&portable)?]),
    };
    Ok((
        key,
        Some(Found {
            task_key,
            dependencies,
        }),
    ))
}

/// A record's dependencies, unless a later release wrote some that cannot be checked here.
pub(super) fn of(record: &Record) -> Option<Dependencies> {
    let read = |found: &Found| serde_json::from_str(found.dependencies.get()).ok();
    record
        .found
        .as_ref()
        .map_or(Some(Dependencies::default()), read)
}

impl Run {
    /// What a finished task's programs were found to use.
    pub fn dependencies(&self, id: TaskId) -> Dependencies {
        self.record(id)
            .and_then(|record| of(record))
            .unwrap_or_default()
    }

    /// Whether a task's programs opened a file that its stage does not declare. Such a file is private.
    pub(super) fn has_found_files(&self, id: TaskId) -> bool {
        self.dependencies(id)
            .0
            .keys()
            .any(|one| matches!(one, Dependency::File(_)))
    }

    /// Whether all that a result was found to use is as it was. An archive's results are taken by its list instead.
    pub(super) fn is_current(&self, record: &Record) -> bool {
        record.found.is_none()
            || self.options.archive.is_some()
            || self
                .changed_dependencies(record)
                .is_some_and(|changes| changes.is_empty())
    }

    pub(super) fn changed_dependencies(&self, record: &Record) -> Option<Vec<Change>> {
        let (recorded, options) = (of(record)?, &self.options);
        // A result of our own may come back from the remote.
        let is_ours = || {
            record.producer == options.producer
                || options.store.fetched_signatures(&record.id).is_none()
        };
        let changes = options.environment.changes(&recorded).into_iter();
        let binding =
            changes.filter(|(dependency, _, now)| dependency.binds_others(now) || is_ours());
        Some(
            binding
                .map(|(dependency, old, new)| {
                    Change::of_part(dependency.to_string(), [Some(old), Some(&new)])
                })
                .collect(),
        )
    }
}
