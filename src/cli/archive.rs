//! `effortlab archive`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, lock_file, print};
use effortlab_archive::{self as archive, Contents};
use effortlab_gate::{CheckResult, LockState, Snapshot, verdict::RecordedVerdicts};
use effortlab_pipeline::kind::Kinds;
use effortlab_store::remote::{Remote, Timeout};
use effortlab_text::printable;

/// Write one file with a pipeline, its code, lock, shared results and report, which `check` verifies offline
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab archive
  effortlab archive study.yaml --out supplement.zip --include settings.json
  effortlab check supplement.zip --recompute")]
pub struct Archive {
    /// The pipeline, which needs a lock file
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// The zip file to write [default: NAME-archive.zip]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// A file or folder that the pipeline reads, to add although it is private; may be repeated
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// One to leave out, with the results that repeat it, although it is code or shared; may be repeated
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Archive {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        if !self.flags.params.set.is_empty() {
            return Err(Failure::usage(
                "an archive holds the pipeline as it is written; instead of --set, use a profile",
            ));
        }
        let session = Session::open(&self.file, &self.flags.params, kinds)?;
        let default = || format!("{}-archive.zip", session.plan.pipeline.name()).into();
        let out = self.out.clone().unwrap_or_else(default);
        let refused =
            |why: &dyn Display| Failure::usage(format!("cannot write {}: {why}", out.display()));
        if !archive::Archive::is_named(&out) {
            return Err(refused(&"its name must end in .zip"));
        } else if archive::Archive::may_replace(&out).is_err() {
            return Err(refused(
                &"it exists, and is no archive; move it, or give --out another path",
            ));
        }
        let Some(lock) = lock_file::read(&session.lock_file())? else {
            return Err(refused(&format_args!(
                "there is no {}; run `effortlab lock` first, with the same file and profile",
                session.lock_file().display()
            )));
        };

        let run = session.run_all(&self.flags, Timeout::Long)?;
        let controls = session.run_controls(&run, &self.flags);
        let runs = Vec::from_iter([&run].into_iter().chain(&controls));
        runs.iter().try_for_each(|run| session::completed(run))?;
        let contents = Contents::of(&runs, &session.lock_file(), &self.include, &self.exclude);
        let contents = contents.map_err(|why| refused(&why))?;
        let snapshot = Snapshot::of(&run).map_err(Failure::at_run_time)?;
        let staged = contents.stage(&snapshot.shared_part_of(lock));
        let (mut staged, names) = staged.map_err(|why| refused(&why))?;
        let store = Remote::in_folder("the archive", &staged.store(), true);
        let producer = session::chosen_producer().unwrap_or_else(|| "anonymous".to_owned());
        for run in &runs {
            let results = run.export(&store, &contents.kept_out(&run.plan), Some(&producer));
            let results = results.map_err(|why| refused(&why))?;
            staged.manifest.inventory.add(&run.plan, results);
        }

        let reader = Session::of_archive(&out, staged, kinds)?;
        let Some((result, staged)) = self.check_as_reader(&reader, &out)?.zip(reader.archive())
        else {
            return Ok(Exit::Gate);
        };
        let verdicts = result.claims.iter().map(RecordedVerdicts::of).collect();
        let packed = staged.pack(&out, verdicts);
        let bytes = packed.map_err(|why| Failure::cannot_write(&out, why))?;
        let private = &staged.manifest.inventory.private;
        if self.flags.json {
            print::json(
                &serde_json::json!({"file": out.to_string_lossy(), "bytes": bytes, "included": names, "private": private, "passed": result.passed()}),
            )?;
        } else {
            let included = names.iter().map(|name| format!("included  {name}\n"));
            let left_out = private
                .iter()
                .map(|file| format!("private   {} (SHA-256 {})\n", file.path, file.sha256));
            print::data(printable::lines(&String::from_iter(
                included.chain(left_out),
            )))?;
        }
        print::message(format_args!(
            "wrote {} ({}); its reader will see: {}",
            out.display(),
            ByteSize(bytes),
            result.headline()
        ));
        Ok(Exit::Success)
    }

    /// Checks the staged archive with nothing else at hand. The report that this writes is the archive's, and so holds
    /// nothing of the private results. `None` if the results have drifted from the lock.
    fn check_as_reader(
        &self,
        reader: &Session,
        out: &Path,
    ) -> Result<Option<CheckResult>, Failure> {
        let flags = Flags {
            quiet: true,
            jobs: self.flags.jobs,
            ..Flags::default()
        };
        let run = reader.run_all(&flags, Timeout::Long)?;
        let controls = reader.run_controls(&run, &flags);
        let mut runs = [&run].into_iter().chain(&controls);
        if let Err(failure) = runs.try_for_each(session::completed) {
            print::message(format_args!(
                "{} was not written, since its reader would meet that error. Give `share: [metrics]` to the stages \
                 that measure private data, with `suppress` if they have small groups, or add the files with --include",
                out.display()
            ));
            return Err(failure);
        }
        let report = reader
            .archive()
            .map(archive::Archive::report)
            .unwrap_or_default();
        let result = reader.publish(&run, &controls, &report, (&flags, None))?;
        effortlab_page::ResultsFolder::new(&report, out).disown()?;
        let baseline = lock_file::read(&reader.lock_file())?
            .ok_or_else(|| Failure::failed("the lock file is gone"))?;
        let drift = reader
            .gate
            .drift(&baseline, &run)
            .map_err(Failure::at_run_time)?;
        let result = CheckResult {
            locked: true,
            is_archive: true,
            lock: LockState::Compared(Box::new(drift)),
            ..result
        };
        if result.lock.drift().is_none() {
            return Ok(Some(result));
        }
        print::data(result.to_text())?;
        print::message(format_args!(
            "{} was not written, since the results differ from the lock",
            out.display()
        ));
        Ok(None)
    }
}
