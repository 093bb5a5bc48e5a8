//! `effortlab check`.

mod outputs;
mod summary;

use std::{ffi::OsString, path::PathBuf};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use itertools::Itertools;

use self::outputs::{Outputs, Target, Written};
use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, lock_file, print};
use effortlab_engine::{Reuse, Run, Status, TaskId, WITHHELD};
use effortlab_gate::verdict::RecordedVerdicts;
use effortlab_gate::{self as gate, CheckResult, LockState, check::Unrepeatable};
use effortlab_page::PAGE_FILE;
use effortlab_pipeline::kind::Kinds;
use effortlab_store::{remote::Remote, remote::Timeout, resolved};
use effortlab_text::address;

const INTERRUPTED: &str = "the check was interrupted";

/// Run, then check the claims and compare the results with the lock file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab check
  effortlab check --locked --strict
  effortlab check study.yaml --require-all --junit junit.xml --summary summary.md
  effortlab check first.yaml second.yaml --index results/index.html")]
pub struct Check {
    /// The pipelines, or archives of them
    #[arg(default_value = DEFAULT_FILE)]
    files: Vec<PathBuf>,
    /// Recompute every task, and fail if one gives different results from the same inputs
    #[arg(long)]
    recompute: bool,
    /// Accept no excuse for a claim that is not tested, or is uninformative
    #[arg(long)]
    require_all: bool,
    /// Also fail on what does nothing, such as an unused param, and on a task's warning
    #[arg(long)]
    strict: bool,
    /// Fail unless there is a lock file
    #[arg(long, conflicts_with = "no_lock")]
    locked: bool,
    /// Do not compare with the lock file
    #[arg(long)]
    no_lock: bool,
    /// Copy the shared results, and nothing private, to this folder, which can then serve as a cache or a remote
    #[arg(long, value_name = "DIR")]
    export_shared: Option<PathBuf>,
    #[command(flatten)]
    written: Written,
    #[command(flatten)]
    flags: Flags,
}

impl Check {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let outputs = Outputs::new(&self.files, &self.flags.params, &self.written);
        // Earlier verdicts go first, so that none is left if this process is killed.
        let opened = (outputs.withdraw("the check has not finished"))
            .and_then(|()| self.open(&outputs, kinds));
        let (mut all, mut first_error) = (Vec::new(), None);
        let sessions = opened.map_err(|failure| {
            let reason = reason(&failure);
            first_error = Some(print::failure(failure));
            reason
        });
        for (index, target) in outputs.targets.iter().enumerate() {
            let mut result = match &sessions {
                Err(reason) => target.unfinished(reason),
                Ok(_) if first_error == Some(Exit::Interrupted) => target.unfinished(INTERRUPTED),
                Ok(sessions) => self.check(&sessions[index], target).unwrap_or_else(|stop| {
                    first_error = match print::failure(stop.failure) {
                        Exit::Interrupted => Some(Exit::Interrupted),
                        exit => first_error.or(Some(exit)),
                    };
                    match stop.has_page {
                        true => CheckResult::unfinished(target.name.clone(), stop.reason),
                        false => target.unfinished(&stop.reason),
                    }
                }),
            };
            if print::is_public() {
                result.redact();
            }
            if !self.flags.json {
                print::data(result.to_text())?;
            }
            all.push(result);
        }
        if self.flags.json {
            let object = |(result, target): (&CheckResult, &Target)| {
                let (mut object, page) = (result.to_json(), target.folder.join(PAGE_FILE));
                object["report"] = (result.is_finished().then(|| page.to_string_lossy())).into();
                object
            };
            let objects = Vec::from_iter(all.iter().zip(&outputs.targets).map(object));
            match &objects[..] {
                [only] => print::json(only)?,
                several => print::json(&several)?,
            }
        }
        if !print::is_public() {
            all.iter_mut().for_each(CheckResult::redact);
        }
        let written = outputs.write(&all, true);
        // A file that was refused at the start has been named already.
        if sessions.is_ok() {
            written?;
            if let Some(file) = &self.written.index {
                print::message(format_args!("index: {}", file.display()));
            }
        }
        let passed = all.iter().all(CheckResult::passed);
        Ok(first_error.unwrap_or(if passed { Exit::Success } else { Exit::Gate }))
    }

    /// All are read first, so that an error in the last is found before any runs.
    fn open(&self, outputs: &Outputs, kinds: &Kinds) -> Result<Vec<Session>, Failure> {
        let folders = outputs.targets.iter().map(|target| &target.folder);
        if let Some(folder) = folders.duplicates().next() {
            return Err(Failure::usage(format!(
                "two pipelines would write to {}; check them one at a time, with --out",
                folder.display()
            )));
        }
        let files = outputs.summaries.iter().filter(|file| !file.is_stream());
        if let Some(file) = files.duplicates_by(|file| resolved(&file.path)).next() {
            let (flag, path) = (file.format.flag(), file.path.display());
            return Err(Failure::usage(format!(
                "{flag} and another flag both name {path}; give each a file of its own"
            )));
        }
        let open = |file: &PathBuf| Session::open_any(file, &self.flags, kinds);
        self.files.iter().map(open).collect()
    }

    fn check(&self, session: &Session, target: &Target) -> Result<CheckResult, Stop> {
        let baseline = if self.no_lock {
            None
        } else {
            lock_file::read(&session.lock_file())?
        };
        if baseline.is_none() && !self.no_lock {
            lock_file::refuse_orphans(&session.lock_file(), &session.plan.pipeline)?;
        }
        let targets = session.plan.targets(&[]).map_err(Failure::from)?;
        let mut options = session.options(&self.flags, Timeout::Short)?;
        if self.recompute {
            options.reuse = Reuse::Recompute(targets.iter().copied().collect());
        }
        let recording = session.recording(&[], None);
        let run = session.run(&targets, options);
        let controls = session.run_controls(&run, &self.flags);
        let runs = || [&run].into_iter().chain(&controls);
        if let Some(folder) = self.export_shared.as_ref().filter(|_| !run.interrupted()) {
            let remote = Remote::in_folder(&folder.to_string_lossy(), folder, true);
            for run in runs() {
                (run.export_shared(&remote)).map_err(|why| Failure::cannot_write(folder, why))?;
            }
        }
        for run in runs() {
            session::completed(run).map_err(|failure| Stop {
                reason: why_incomplete(run),
                ..failure.into()
            })?;
        }
        // A claim without an answer is an error, and is on the page that was written.
        let judged = (session.publish(&run, &controls, &target.folder, (&self.flags, recording)))
            .map_err(|failure| Stop {
            has_page: true,
            reason: match session.gate.reads_private_rows(&run.plan) {
                true => format!("the error is {WITHHELD}"),
                false => reason(&failure),
            },
            failure,
        })?;
        let lock = match baseline {
            _ if self.no_lock => LockState::Ignored,
            None => LockState::Absent,
            Some(baseline) => {
                let drift = (session.gate.drift(&baseline, &run)).map_err(Failure::at_run_time)?;
                if !drift.any() && drift.compared > 0 {
                    run.pin(&session.lock_file());
                }
                LockState::Compared(Box::new(drift))
            }
        };
        Ok(CheckResult {
            warnings: gate::warnings(&run, &judged.claims),
            idle: gate::idle(&run, &judged.claims),
            unrepeatable: runs().flat_map(unrepeatable).collect(),
            is_archive: session.archive().is_some(),
            not_borne_out: session.archive().map_or(Vec::new(), |archive| {
                RecordedVerdicts::not_borne_out(&archive.manifest.verdicts, &judged.claims)
            }),
            require_all: self.require_all,
            strict: self.strict,
            locked: self.locked || session.archive().is_some() && !self.no_lock,
            lock,
            ..judged
        })
    }
}

/// Withdraws the earlier verdicts that a refused `check` command line names, as far as it can be read.
pub fn abandon(command: clap::Command, arguments: &[OsString]) {
    // Parsing stops at an unknown flag, and would miss a `--junit` after it.
    let mut arguments = arguments.to_vec();
    while let Err(error) = command.clone().try_get_matches_from(&arguments)
        && error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some(at) = (arguments.iter())
            .position(|argument| argument.to_string_lossy().split('=').next() == Some(flag))
    {
        arguments.remove(at);
    }
    let matches = command.ignore_errors(true).try_get_matches_from(arguments);
    let Some(("check", matches)) = matches.as_ref().ok().and_then(|all| all.subcommand()) else {
        return;
    };
    // The value of an unknown flag reads as one more pipeline.
    let named = matches.get_many::<PathBuf>("files").into_iter().flatten();
    let mut files = Vec::from_iter(named.filter(|file| file.exists()).cloned());
    if files.is_empty() {
        files.push(DEFAULT_FILE.into());
    }
    if let Ok(written) = <Written as clap::FromArgMatches>::from_arg_matches(matches) {
        let set = matches
            .get_many("set")
            .into_iter()
            .flatten()
            .cloned()
            .collect();
        let params = super::flags::ParamFlags {
            set,
            profile: matches.get_one("profile").cloned(),
        };
        let outputs = Outputs::new(&files, &params, &written);
        drop(outputs.withdraw("the command line or its environment was refused"));
    }
}

/// An error that ended the check of one pipeline.
struct Stop {
    failure: Failure,
    /// For the headline.
    reason: String,
    has_page: bool,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self {
            reason: reason(&failure),
            failure,
            has_page: false,
        }
    }
}

/// The first line of the first fault.
fn reason(failure: &Failure) -> String {
    let first = failure.faults.sorted().first().map(ToString::to_string);
    let first = first.unwrap_or_default();
    address::without_passwords(first.lines().next().unwrap_or("an error")).into_owned()
}

/// It gives a failed task's name alone: its error may quote private data, and summaries are published.
fn why_incomplete(run: &Run) -> String {
    let mut outcomes = run.outcomes();
    match outcomes.find(|(_, outcome)| outcome.status() == Status::Failed) {
        Some((id, _)) if !run.interrupted() => format!("the task {} failed", task_name(run, id)),
        _ => INTERRUPTED.to_owned(),
    }
}

fn task_name(run: &Run, id: TaskId) -> String {
    match &run.plan.pipeline.control {
        Some(control) => format!("{} of the control {control}", run.plan.name(id)),
        None => run.plan.name(id),
    }
}

/// Each task whose recomputed result differs.
fn unrepeatable(run: &Run) -> Vec<Unrepeatable> {
    let named = run.outcomes().filter_map(|(id, outcome)| {
        let found = outcome.mismatch()?;
        Some(Unrepeatable {
            task: task_name(run, id),
            outputs: found.outputs.clone(),
            producer: Some(found.earlier.producer.clone()),
        })
    });
    named.collect()
}
