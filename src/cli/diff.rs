//! `effortlab diff`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::flags::{Flags, ParamFlags};
use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, lock_file, print, project::Project};
use effortlab_engine::Run;
use effortlab_gate::{self as gate, Drift, Findings, Lock, LockSettings, Snapshot};
use effortlab_history::History;
use effortlab_pipeline::kind::Kinds;
use effortlab_pipeline::language::undoes;
use effortlab_store::remote::Timeout;

/// Show how the claims and the report's cells changed, and which settings or inputs caused it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab diff                       against the lock file
  effortlab diff --set budget=2        what a change would do to the locked results
  effortlab diff --all                 every claim, cell and metric that moved
  effortlab diff --rev main            against the lock file on a branch
  effortlab diff --run submitted       against an earlier run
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
    /// Compare with an earlier run, by its id or name
    #[arg(long, value_name = "ID", conflicts_with_all = ["rev", "against"])]
    run: Option<String>,
    /// List every claim, cell and metric that moved, rather than a screenful
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    flags: Flags,
}

/// The earlier side.
struct Baseline {
    name: String,
    lock: Lock,
    /// Known at once if it is a run.
    findings: Option<Findings>,
}

impl Diff {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let session = Session::open(&self.file, &self.flags.params, kinds)?;
        let path = session.lock_file();
        let baseline = self.baseline(&path, kinds)?;
        let (run, snapshot) = self.run(&session)?;
        let drift = Drift::between(&baseline.lock, &snapshot, &LockSettings::default());
        let before = baseline.findings.unwrap_or_else(|| {
            // `--set` may change the claims and the report too, and belongs to this run's side.
            let has_set = !self.flags.params.set.is_empty();
            let unset = has_set.then(|| self.open(Vec::new(), kinds).ok());
            let unset = unset
                .flatten()
                .filter(|unset| baseline.lock.covers(&unset.plan));
            let Session { gate, plan, .. } = unset.as_ref().unwrap_or(&session);
            gate.locked_findings(plan, &baseline.lock, &path, &run)
        });
        let diff = gate::Diff::between(&before, &session.gate.findings(&run), drift);
        if !session.gate.controls.is_empty() {
            print::message(
                "`diff` runs no control, so a claim that holds here may be uninformative in `check`",
            );
        }
        if self.flags.json {
            print::json(&diff)?;
        } else {
            print::message(format_args!("from {} to this run:", baseline.name));
            print::data(diff.to_text(self.all))?;
        }
        Ok(Exit::Success)
    }

    fn open(&self, set: Vec<String>, kinds: &Kinds) -> Result<Session, Failure> {
        let profile = self.flags.params.profile.clone();
        Session::open(&self.file, &ParamFlags { set, profile }, kinds)
    }

    fn baseline(&self, path: &Path, kinds: &Kinds) -> Result<Baseline, Failure> {
        let own = &self.flags.params.set;
        let run_with = |name: String, set: Vec<String>| {
            let session = self.open(set, kinds)?;
            let (run, snapshot) = self.run(&session)?;
            Ok(Baseline {
                name,
                lock: snapshot.into_lock(&session.gate.lock),
                findings: Some(session.gate.findings(&run)),
            })
        };
        let locked = |name, lock| Baseline {
            name,
            lock,
            findings: None,
        };
        if let Some(run) = &self.run {
            let store = self.flags.caches.store(&Project::of_pipeline(&self.file)?);
            let history = History::of(&store, &self.file);
            let entry = history.find(run)?;
            if !entry.claims.is_empty() {
                print::message(format_args!(
                    "that run's own verdicts were: {}. Below, today's claims are judged on both sides' results.",
                    entry.verdicts
                ));
            }
            return Ok(locked(format!("the run {run}"), history.lock(&entry)?));
        }
        if let Some(revision) = &self.rev {
            let name = format!("{} at {revision}", path.display());
            let text =
                committed(path, revision).map_err(|why| lock_file::unreadable(&name, why))?;
            let lock = Lock::parse(&text).map_err(|why| lock_file::unreadable(&name, why))?;
            return Ok(locked(name, lock));
        }
        if !self.against.is_empty() {
            let name = format!("a run with {}", self.against.join(", "));
            let is_kept = |one: &&String| !self.against.iter().any(|other| undoes(other, one));
            return run_with(
                name,
                own.iter()
                    .filter(is_kept)
                    .chain(&self.against)
                    .cloned()
                    .collect(),
            );
        }
        match lock_file::read(path)? {
            Some(lock) => Ok(locked(path.display().to_string(), lock)),
            None if !own.is_empty() => run_with("a run without --set".to_owned(), Vec::new()),
            None => Err(Failure::usage(format!(
                "there is no {} to compare with; write it with `effortlab lock`, or use --rev or --against",
                path.display()
            ))),
        }
    }

    fn run(&self, session: &Session) -> Result<(Run, Snapshot), Failure> {
        let mut options = session.options(&self.flags, Timeout::Short)?;
        // A trial must not become the run that `plan` explains against.
        options.update_manifest = false;
        let run = session.run(&session.plan.targets(&[])?, options);
        session::completed(&run)?;
        let snapshot = Snapshot::of(&run).map_err(Failure::at_run_time)?;
        Ok((run, snapshot))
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
