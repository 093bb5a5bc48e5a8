//! `effortlab lock`.

use std::io;
use std::path::PathBuf;

use super::lock_file;
use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, lock_file::unreadable, print};
use effortlab_gate::{self as gate, LockError, Snapshot};
use effortlab_pipeline::kind::Kinds;
use effortlab_store::{remote::Timeout, resolved};

/// Record the results' digests and values in a lock file beside the pipeline
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  effortlab lock\n  effortlab lock study.yaml --profile full")]
pub struct Lock {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

impl Lock {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let session = Session::open(&self.file, &self.flags.params, kinds)?;
        let path = session.lock_file();
        // A damaged or conflicted lock is what this command repairs. Any other file is kept from harm.
        let previous = match effortlab_text::file::read(&path).map(gate::Lock::parse) {
            Ok(Ok(lock)) => Some(lock),
            Ok(Err(LockError::Conflict | LockError::Malformed(_))) => None,
            Ok(Err(error)) => return Err(unreadable(path.display(), error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(unreadable(path.display(), error)),
        };
        let run = session.run_all(&self.flags, Timeout::Short)?;
        session::completed(&run)?;

        let snapshot = Snapshot::of(&run).map_err(Failure::at_run_time)?;
        let mut lock = snapshot.into_lock(&session.gate.lock);
        let kept = (previous.as_ref()).map_or(0, |previous| lock.keep_skipped_from(previous));
        if previous.is_some_and(|previous| previous != lock)
            && let Some(other) = lock_file::owners(&path)
                .find(|(file, _)| resolved(file) != resolved(&session.plan.pipeline.path))
                .map(|(_, name)| name)
        {
            return Err(Failure::usage(format!(
                "{} is also the lock file of {other}, and will not be replaced; rename one of the two",
                path.display()
            )));
        }
        effortlab_page::write_if_changed(&path, lock.to_text())
            .map_err(|error| Failure::cannot_write(&path, error))?;
        run.pin(&path);

        let skipped = lock.tasks().filter(|(.., task)| task.is_skipped()).count();
        let locked = lock.tasks().count() - skipped;
        if self.flags.json {
            print::json(
                &serde_json::json!({"file": path.to_string_lossy(), "locked": locked, "kept": kept, "skipped": skipped}),
            )?;
        }
        print::message(format_args!(
            "locked {} in {}",
            print::counted(locked, "task"),
            path.display()
        ));
        if kept + skipped > 0 {
            print::message(format_args!(
                "for lack of data, {kept} kept their earlier entries and {skipped} have none"
            ));
        }
        Ok(Exit::Success)
    }
}
