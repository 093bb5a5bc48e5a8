//! Reads a lock file for a command, and finds the pipelines that it belongs to.

use std::{io, path::Path};

use super::Failure;

use effortlab_doubt::DoubtName;
use effortlab_gate::Lock;
use effortlab_pipeline::language::{Fault, Faults, Overrides, Pipeline};
use itertools::Itertools;
use std::path::PathBuf;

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

/// The valid pipelines whose lock file this is, each with its name and profile in words.
/// `study.full.lock` is that of `study.full.yaml`, and of `study.yml` under its profile `full`.
pub fn owners(lock: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    let name = lock
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let with_profile = name
        .match_indices('.')
        .map(|(at, _)| (name[..at].to_owned(), Some(name[at + 1..].to_owned())));
    let readings = Vec::from_iter(with_profile.chain([(name.clone(), None)]));
    readings
        .into_iter()
        .cartesian_product(["yaml", "yml"])
        .filter_map(|((stem, profile), extension)| {
            let file = lock.with_file_name(format!("{stem}.{extension}"));
            let flag = profile
                .as_ref()
                .map(|name| format!(" --profile {name}"))
                .unwrap_or_default();
            let (overrides, mut faults) = (
                Overrides {
                    profile,
                    ..Overrides::default()
                },
                Faults::default(),
            );
            let is_valid =
                Pipeline::open(&file, &overrides, &mut faults).is_ok() && faults.raised() == 0;
            is_valid.then(|| (file.clone(), format!("{}{flag}", file.display())))
        })
}

/// Refuses to go on without a lock if a lock of these stages lies beside the pipeline and belongs to none, as after a renaming.
pub fn refuse_orphans(own: &Path, pipeline: &Pipeline) -> Result<(), Failure> {
    let folder = Path::new(".").join(own.parent().unwrap_or(Path::new("")));
    let names = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let locks = names
        .sorted()
        .map(|name| own.with_file_name(name))
        .filter(|path| path.extension().is_some_and(|ending| ending == "lock"));
    for path in locks {
        let has_own_stage = |lock: Lock| {
            lock.stages
                .keys()
                .any(|stage| pipeline.find(stage, None).is_some())
        };
        if read(&path).ok().flatten().is_some_and(has_own_stage) && owners(&path).next().is_none() {
            return Err(Fault::of(DoubtName::OrphanLock.doubt(
                format!(
                    "there is no {}, but {} lies beside it and belongs to no pipeline",
                    own.display(),
                    path.display()
                ),
                "rename it if it is this pipeline's, or else delete it",
            ))
            .into());
        }
    }
    Ok(())
}
