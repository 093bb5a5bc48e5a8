//! Which pipelines wrote a file, so that no other pipeline replaces it.

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use effortlab_store::resolved;

/// What is left is safe in a line, and in a comment of XML or HTML, which must not hold `--`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_');

/// Why a file was not written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("effortlab did not write {}, and will not replace it; move it, or give {flag} another path", path.display())]
    Foreign { path: PathBuf, flag: &'static str },
    #[error("{} was edited after effortlab wrote it; move or delete it, or give --out another path", .0.display())]
    Edited(PathBuf),
    #[error("{} holds the results of another pipeline, {}; delete it, or give {flag} another path", path.display(), pipeline.display())]
    Taken {
        path: PathBuf,
        pipeline: PathBuf,
        flag: &'static str,
    },
    #[error("cannot write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl WriteError {
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

/// The pipeline files that a result comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owners(Vec<PathBuf>);

impl Owners {
    pub fn of(pipelines: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let files = pipelines.into_iter();
        Self(files.map(|file| resolved(file.as_ref())).collect())
    }

    /// The text for a file in `folder`. It is relative, so that a project can move with its results.
    pub fn encode(&self, folder: &Path) -> String {
        let folder = resolved(folder);
        let encode = |file: &PathBuf| {
            let path = pathdiff::diff_paths(file, &folder).unwrap_or_else(|| file.clone());
            utf8_percent_encode(&path.to_string_lossy(), ESCAPED).to_string()
        };
        self.0.iter().map(encode).join(" ")
    }

    pub fn decode(text: &str, folder: &Path) -> Self {
        let decode = |word| folder.join(&*percent_decode_str(word).decode_utf8_lossy());
        Self::of(text.split_whitespace().map(decode))
    }

    /// Refuses `path` if its `earlier` owners are all other pipelines, and one of them still exists.
    pub fn may_replace(
        &self,
        earlier: &Self,
        path: &Path,
        flag: &'static str,
    ) -> Result<(), WriteError> {
        let is_shared = earlier.0.iter().any(|file| self.0.contains(file));
        match earlier.0.iter().find(|file| !is_shared && file.is_file()) {
            Some(pipeline) => Err(WriteError::Taken {
                path: path.to_owned(),
                pipeline: pipeline.clone(),
                flag,
            }),
            None => Ok(()),
        }
    }
}
