//! Where a pipeline's report goes by default.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Failure, print, project::Project};
use effortlab_page::{ResultsFolder, WriteError};
use effortlab_store::resolved;

/// `results/NAME` at the project's root, or `results/NAME-in-FOLDER` if another pipeline of that name has the first.
pub fn default_folder(pipeline: &Path, name: &str) -> PathBuf {
    let (root, home) = Project::root_and_folder(pipeline.parent().unwrap_or(Path::new("")));
    let first = root.join("results").join(name);
    let below = home.strip_prefix(resolved(&Path::new(".").join(&root)));
    let place = match below.unwrap_or(&home) {
        below if below.as_os_str().is_empty() => "root".to_owned(),
        below => below.iter().map(|step| step.to_string_lossy()).join("-"),
    };
    let second = root.join("results").join(format!("{name}-in-{place}"));
    if ResultsFolder::new(&second, pipeline).is_own() {
        return second;
    }
    if ResultsFolder::new(&first, pipeline).check_owner().is_ok() {
        return first;
    }
    print::warning(format_args!(
        "{} holds the results of another pipeline, so these go to {}",
        first.display(),
        second.display()
    ));
    second
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Io { .. } => Self::failed(error),
            _ => Self::usage(error),
        }
    }
}
