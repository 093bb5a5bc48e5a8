//! Where a pipeline's report goes by default.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Failure, print, project::Project};
use effortlab_page::{ResultsFolder, WriteError};
use effortlab_store::resolved;
use effortlab_table::Digest;

/// `results/NAME` at the project's root, or `results/NAME-in-FOLDER` if another pipeline of that name has the first.
/// A trial with `--set` has a folder of its own.
pub fn default_folder(pipeline: &Path, name: &str, set: &[String]) -> PathBuf {
    let name = &(name.to_owned() + &trial(set));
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

/// `-with-budget-2`, and the start of a hash unless that says it all. Only numbers are spelt out, since text may be a secret.
fn trial(set: &[String]) -> String {
    let is_plain = |text: &str| {
        text.len() <= 20
            && text.bytes().all(|byte| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._".contains(&byte)
            })
    };
    let (mut words, mut is_whole) = (Vec::new(), set.len() <= 3);
    for (name, value) in set
        .iter()
        .sorted()
        .take(3)
        .map(|one| one.split_once('=').unwrap_or((one, "")))
    {
        let is_number = is_plain(&value.replace('-', "")) && value.parse::<f64>().is_ok();
        words.extend(
            [(name, is_plain(name)), (value, is_number)]
                .into_iter()
                .filter(|(_, is_shown)| *is_shown)
                .map(|(word, _)| word.to_owned()),
        );
        is_whole &= is_plain(name) && is_number;
    }
    words.extend((!is_whole).then(|| format!("hash{:.6}", Digest::of_fields(set).to_string())));
    if set.is_empty() {
        String::new()
    } else {
        format!("-with-{}", words.join("-"))
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Io { .. } => Self::failed(error),
            _ => Self::usage(error),
        }
    }
}
