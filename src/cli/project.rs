//! The project around a pipeline: its root folder and `effortlab.yaml`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Failure;
use effortlab_engine::SlurmSettings;
use effortlab_pipeline::language::{Document, Faults, Node};
use effortlab_store::PublicKey;

const FILE: &str = "effortlab.yaml";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Executor {
    /// This machine's cores
    #[default]
    Local,
    /// Job arrays on a Slurm cluster whose nodes see the cache folder
    Slurm,
}

/// Defaults for the flags of the same names. Paths are relative to the root.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub cache: Option<PathBuf>,
    pub remote: Option<String>,
    pub push: bool,
    /// With these, only what one of them signed is taken from others.
    #[serde(deserialize_with = "listed")]
    pub trusted_keys: Option<Vec<PublicKey>>,
    pub jobs: Option<NonZeroUsize>,
    pub mirrors: Vec<PathBuf>,
    pub offline: bool,
    pub executor: Executor,
    pub slurm: SlurmSettings,
}

/// A list whose last key was withdrawn trusts nobody, rather than everybody.
fn listed<'de, D: serde::Deserializer<'de>>(keys: D) -> Result<Option<Vec<PublicKey>>, D::Error> {
    Ok(Some(Option::deserialize(keys)?.unwrap_or_default()))
}

pub struct Project {
    pub root: PathBuf,
    pub settings: Settings,
}

impl Project {
    /// The root is the nearest folder from `folder` up with `effortlab.yaml` or `.git`, or else `folder`.
    /// It comes with the real path of `folder`.
    pub fn root_and_folder(folder: &Path) -> (PathBuf, PathBuf) {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let folder = Path::new(".")
            .join(folder)
            .canonicalize()
            .unwrap_or_else(|_| folder.to_owned());
        let marked = folder
            .ancestors()
            .find(|above| above.join(FILE).exists() || above.join(".git").exists());
        let root = marked.unwrap_or(&folder);
        (root.strip_prefix(&here).unwrap_or(root).to_owned(), folder)
    }

    /// The project that a pipeline's file is in.
    pub fn of_pipeline(file: &Path) -> Result<Self, Failure> {
        Self::around(file.parent().unwrap_or(Path::new("")))
    }

    /// The project that `folder` is in.
    pub fn around(folder: &Path) -> Result<Self, Failure> {
        let (root, _) = Self::root_and_folder(folder);
        let path = root.join(FILE);
        if !path.exists() {
            return Ok(Self {
                root,
                settings: Settings::default(),
            });
        }
        let mut faults = Faults::default();
        let read = Node::parse_literal(&Document::open(&path)?).map(|node| node.read(&mut faults));
        match read.unwrap_or_else(|found| {
            faults = found;
            None
        }) {
            Some(settings) => Ok(Self { root, settings }),
            // No snippet is shown, as the line may hold a remote's password.
            None => Err(Failure::usage(faults.to_string().trim_end())),
        }
    }
}
