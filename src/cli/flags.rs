//! The flags that commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, builder::FalseyValueParser};

use super::project::{Executor, Project};
use super::{Failure, signing};
use effortlab_store::Store;
use effortlab_store::remote::{Remote, Timeout};

/// Flags that override a pipeline's params.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Params")]
pub struct ParamFlags {
    /// Override a param; the value is YAML, and a path is relative to the working folder
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Use one of the pipeline's profiles, with its own lock file and results folder
    #[arg(long, env = "EFFORTLAB_PROFILE")]
    pub profile: Option<String>,
}

impl ParamFlags {
    /// The chosen profile. An empty name chooses none.
    pub fn profile(&self) -> Option<String> {
        self.profile.clone().filter(|name| !name.is_empty())
    }
}

/// Flags that choose the local and remote caches.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cache")]
pub struct CacheFlags {
    /// The cache folder [default: cache/ at the project's root]
    #[arg(long, value_name = "DIR", env = "EFFORTLAB_CACHE")]
    pub cache: Option<PathBuf>,
    /// A shared cache to read from: file://…, s3://…, gs://…, az://… or https://…; `none` turns it off
    #[arg(
        long,
        value_name = "URL",
        env = "EFFORTLAB_REMOTE",
        hide_env_values = true
    )]
    pub remote: Option<String>,
    /// Also write to the remote
    #[arg(long, env = "EFFORTLAB_PUSH", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, value_parser = FalseyValueParser::new())]
    pub push: Option<bool>,
    /// Whether the remote is opened as for a push, which may find no folder yet, though nothing is written.
    #[arg(skip)]
    pub is_trial: bool,
}

impl CacheFlags {
    pub fn store(&self, project: &Project) -> Store {
        let Project { root, settings } = project;
        let saved = root.join(settings.cache.as_deref().unwrap_or(Path::new("cache")));
        Store::open(self.cache.as_ref().unwrap_or(&saved)).trusting(settings.trusted_keys.clone())
    }

    pub fn remote(&self, project: &Project, timeout: Timeout) -> Result<Option<Remote>, Failure> {
        let address = self.remote.as_ref().or(project.settings.remote.as_ref());
        let address = address.filter(|address| !address.is_empty() && *address != "none");
        if address.is_none() && self.push == Some(true) {
            return Err(Failure::usage(
                "there is no remote to push to; name one with --remote URL",
            ));
        }
        let writable = self.push.unwrap_or(project.settings.push);
        let mut remote = address
            .map(|address| Remote::open(address, writable || self.is_trial, timeout))
            .transpose()?;
        if let Some(remote) = remote.as_mut().filter(|remote| remote.writable) {
            remote.writable = writable;
            remote.signing_key = signing::key_for_push(project.settings.trusted_keys.as_deref())?;
        }
        Ok(remote)
    }
}

/// The flags of every command that may run tasks.
#[derive(Args, Clone, Debug, Default)]
pub struct Flags {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Number of compute threads, or of outside programs at once [default: the number of cores]
    #[arg(short, long, value_name = "N", env = "EFFORTLAB_JOBS")]
    pub jobs: Option<NonZeroUsize>,
    /// After a task fails, keep running the tasks that do not depend on it
    #[arg(short, long)]
    pub keep_going: bool,
    /// Where tasks run [default: local]
    #[arg(long, value_enum, env = "EFFORTLAB_EXECUTOR")]
    pub executor: Option<Executor>,
    /// A folder to look in for pinned data files before downloading them, or for an archive's private files [env: EFFORTLAB_MIRROR]
    #[arg(long, value_name = "DIR")]
    pub mirror: Vec<PathBuf>,
    /// Download no data file
    #[arg(long, env = "EFFORTLAB_OFFLINE", value_parser = FalseyValueParser::new())]
    pub offline: bool,
    /// Print what programs and Python print, as they do
    #[arg(long)]
    pub stream: bool,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub params: ParamFlags,
    #[command(flatten)]
    pub caches: CacheFlags,
}
