//! `effortlab check`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::session::{self, DEFAULT_FILE, Flags, Session};
use super::{Exit, Failure, lock, print};
use crate::engine::{Reuse, Run};
use crate::gate::{self, CheckResult, Drift, LockState, Snapshot};
use crate::report::page::{self, IndexEntry, PAGE_FILE};
use crate::stage::Registry;
use crate::store::remote::Timeout;

/// Run, then check the claims and compare the results with the lock file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab check
  effortlab check study.yaml --require-all --junit junit.xml --summary summary.md
  effortlab check first.yaml second.yaml --index results/index.html")]
pub struct Check {
    /// The pipelines
    #[arg(default_value = DEFAULT_FILE)]
    files: Vec<PathBuf>,
    /// Recompute every task, and fail if one gives different results from the same inputs
    #[arg(long)]
    recompute: bool,
    /// Fail on a claim that is not tested
    #[arg(long)]
    require_all: bool,
    /// Do not compare with the lock file
    #[arg(long)]
    no_lock: bool,
    /// Where to write the reports; several pipelines get a folder each in it [default: results/NAME at the project's root]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a Markdown summary for a pull request
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write an HTML page of the verdicts, with a link to each report
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Check {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        // All are read first, so that an error in the last is found before any runs.
        let mut sessions: Vec<(Session, PathBuf)> = Vec::new();
        for file in &self.files {
            let session = Session::open(file, &self.flags.params, registry)?;
            let folder = match &self.out {
                Some(out) if self.files.len() == 1 => out.clone(),
                Some(out) => out.join(session.plan.pipeline.name()),
                None => session.results(),
            };
            if sessions.iter().any(|(_, taken)| *taken == folder) {
                return Err(Failure::usage(format!(
                    "two pipelines would write to {}; check them one at a time, with --out",
                    folder.display()
                )));
            }
            sessions.push((session, folder));
        }

        let mut all = Vec::new();
        let mut first_error = None;
        for (session, folder) in &sessions {
            let findings = match self.check(session, folder) {
                Ok(findings) => findings,
                Err(failure) => match print::failure(failure) {
                    Exit::Interrupted => return Ok(Exit::Interrupted),
                    exit => {
                        first_error = first_error.or(Some(exit));
                        CheckResult::unfinished(session.plan.pipeline.name())
                    }
                },
            };
            if !self.flags.json {
                print::data(findings.to_text())?;
            }
            all.push(findings);
        }
        if self.flags.json {
            let objects: Vec<_> = all.iter().map(CheckResult::to_json).collect();
            match &objects[..] {
                [only] => print::json(only)?,
                several => print::json(&several)?,
            }
        }
        self.write_summaries(&all, sessions.iter().map(|(_, folder)| folder))?;
        let passed = all.iter().all(CheckResult::passed);
        Ok(first_error.unwrap_or(if passed { Exit::Success } else { Exit::Gate }))
    }

    fn check(&self, session: &Session, folder: &Path) -> Result<CheckResult, Failure> {
        let baseline = if self.no_lock {
            None
        } else {
            lock::read(&session.lock_file())?
        };
        let targets = session.plan.targets(&[])?;
        let mut options = session.options(&self.flags, Timeout::Short)?;
        if self.recompute {
            options.reuse = Reuse::Recompute(targets.iter().copied().collect());
        }
        let run = session.run(&targets, options);
        session::completed(&run)?;
        let page = session.publish(&run, folder, &self.flags)?;
        let lock = match baseline {
            _ if self.no_lock => LockState::Ignored,
            None => LockState::Absent,
            Some(baseline) => {
                let current = Snapshot::of(&run).map_err(Failure::at_run_time)?;
                let drift = Drift::between(&baseline, &current, session.gate.tolerance);
                if !drift.any() {
                    run.pin(&session.lock_file());
                }
                LockState::Compared(drift)
            }
        };
        Ok(CheckResult {
            page,
            lock,
            unrepeatable: unrepeatable(&run),
            require_all: self.require_all,
        })
    }

    fn write_summaries<'a>(
        &self,
        all: &[CheckResult],
        folders: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<(), Failure> {
        if let Some(file) = &self.junit {
            write(file, gate::junit(all))?;
        }
        if let Some(file) = &self.summary {
            write(
                file,
                all.iter()
                    .map(CheckResult::to_markdown)
                    .collect::<Vec<_>>()
                    .join("\n"),
            )?;
        }
        if let Some(file) = &self.index {
            let entries = all
                .iter()
                .zip(folders)
                .map(|(findings, folder)| IndexEntry {
                    page: &findings.page,
                    link: findings
                        .is_finished()
                        .then(|| link(file, &folder.join(PAGE_FILE))),
                    passed: findings.passed(),
                    lock: findings.lock.summary(),
                });
            write(file, page::index(&entries.collect::<Vec<_>>()))?;
            print::message(format_args!("index: {}", file.display()));
        }
        Ok(())
    }
}

/// Each task whose recomputed result differs, with the outputs that differ and their earlier producer.
fn unrepeatable(run: &Run) -> Vec<String> {
    let named = run.outcomes().filter_map(|(id, outcome)| {
        let found = outcome.mismatch()?;
        Some(format!(
            "{} ({}; computed before by {})",
            run.plan.name(id),
            found.outputs.join(", "),
            found.earlier.producer
        ))
    });
    named.collect()
}

/// Writes in place, since a CI system's summary file may be a device or a mount.
fn write(file: &Path, text: String) -> Result<(), Failure> {
    let made = file.parent().map_or(Ok(()), fs::create_dir_all);
    (made.and_then(|()| fs::write(file, text)))
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", file.display())))
}

/// The address of `target` on the page `from`. It is relative, so that both can be published together.
fn link(from: &Path, file: &Path) -> String {
    let steps = |path: &Path| {
        let mut steps: Vec<String> = Vec::new();
        for component in std::path::absolute(path)
            .unwrap_or_else(|_| path.to_owned())
            .components()
        {
            match component {
                Component::ParentDir => drop(steps.pop()),
                step => steps.push(step.as_os_str().to_string_lossy().into_owned()),
            }
        }
        steps
    };
    let (from, target) = (steps(from), steps(file));
    let folder = &from[..from.len().saturating_sub(1)];
    let shared = folder
        .iter()
        .zip(&target)
        .take_while(|(one, other)| one == other)
        .count();
    // No relative path leads to another drive.
    if let (0, Ok(Ok(address))) = (
        shared,
        std::path::absolute(file).map(url::Url::from_file_path),
    ) {
        return address.into();
    }
    let encoded = |step: &String| {
        url::form_urlencoded::byte_serialize(step.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    "../".repeat(folder.len() - shared)
        + &target[shared..]
            .iter()
            .map(encoded)
            .collect::<Vec<_>>()
            .join("/")
}
