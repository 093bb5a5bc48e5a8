//! `effortlab diff`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::session::{self, DEFAULT_FILE, Flags, ParamFlags, Session};
use super::{Exit, Failure, lock, print};
use crate::gate::{Drift, Lock, LockSettings, Snapshot};
use crate::stage::Registry;
use crate::store::remote::Timeout;

/// Show which metrics changed, and which settings or inputs caused it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab diff                       against the lock file
  effortlab diff --set budget=2        what a change would do to the locked results
  effortlab diff --rev main            against the lock file on a branch
  effortlab diff --against budget=2    against a second run")]
pub struct Diff {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Compare with the lock file in this git revision
    #[arg(long, value_name = "REVISION", conflicts_with = "against")]
    rev: Option<String>,
    /// Compare with a run in which this param is changed too
    #[arg(long, value_name = "NAME=VALUE")]
    against: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Diff {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let session = Session::open(&self.file, &self.flags.params, registry)?;
        let (name, baseline) = self.baseline(&session.lock_file(), registry)?;
        let drift = Drift::between(
            &baseline,
            &self.snapshot(&session)?,
            &LockSettings::default(),
        );
        if self.flags.json {
            print::json(&drift)?;
        } else {
            print::message(format_args!("from {name} to this run:"));
            print::data(drift.to_text())?;
        }
        Ok(Exit::Success)
    }

    /// What to compare with, and its name.
    fn baseline(&self, path: &Path, registry: &Registry) -> Result<(String, Lock), Failure> {
        let own = &self.flags.params;
        let run_with = |set: Vec<String>| {
            let session = Session::open(&self.file, &ParamFlags { set, ..own.clone() }, registry)?;
            Ok::<_, Failure>(self.snapshot(&session)?.into_lock(&session.gate.lock))
        };
        if let Some(revision) = &self.rev {
            let name = format!("{} at {revision}", path.display());
            let text = committed(path, revision).map_err(|why| lock::unreadable(&name, why))?;
            let lock = Lock::parse(&text).map_err(|why| lock::unreadable(&name, why))?;
            return Ok((name, lock));
        }
        if !self.against.is_empty() {
            return Ok((
                format!("a run with {}", self.against.join(", ")),
                run_with([&own.set[..], &self.against].concat())?,
            ));
        }
        match lock::read(path)? {
            Some(lock) => Ok((path.display().to_string(), lock)),
            None if !own.set.is_empty() => {
                Ok(("a run without --set".to_owned(), run_with(Vec::new())?))
            }
            None => Err(Failure::usage(format!(
                "there is no {} to compare with; write it with `effortlab lock`, or use --rev or --against",
                path.display()
            ))),
        }
    }

    fn snapshot(&self, session: &Session) -> Result<Snapshot, Failure> {
        let mut options = session.options(&self.flags, Timeout::Short)?;
        // A trial must not become the run that `plan` explains against.
        options.update_manifest = false;
        let run = session.run(&session.plan.targets(&[])?, options);
        session::completed(&run)?;
        Snapshot::of(&run).map_err(Failure::at_run_time)
    }
}

/// The text of `path` in a git revision.
fn committed(path: &Path, revision: &str) -> Result<String, String> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let object = format!(
        "{revision}:./{}",
        path.file_name().unwrap_or_default().to_string_lossy()
    );
    let output = Command::new("git")
        .args(["cat-file", "--end-of-options", "blob", &object])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("git cannot be started: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(format!(
            "git says: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
    }
}
