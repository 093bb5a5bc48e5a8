//! Records and names a run, for the commands that make one.

use super::{Failure, print};
use effortlab_engine::{Run, Status};
use effortlab_gate::verdict::ClaimResult;
use effortlab_history::{History, HistoryError, Recorder};

/// A run that is to be recorded.
pub struct Recording {
    pub recorder: Recorder,
    pub name: Option<String>,
}

impl Recording {
    /// Records the run if it is complete. A cache that cannot take the record fails no run, unless that was to be named.
    pub fn finish(
        self,
        run: &Run,
        claims: &[ClaimResult],
        files: &[(String, Vec<u8>)],
        stamps: &[String],
    ) -> Result<(), Failure> {
        if run.interrupted() || run.count(Status::Failed) > 0 {
            return Ok(());
        }
        match (self.recorder.finish(run, claims, files, stamps), self.name) {
            (id, Some(name)) => self::name(
                &History::of(&run.options.store, &run.plan.pipeline.path),
                &id?,
                &name,
            )?,
            (Err(error), None) => {
                print::warning(format_args!("this run was not recorded: {error}"))
            }
            (Ok(_), None) => {}
        }
        Ok(())
    }
}

impl From<HistoryError> for Failure {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Damaged(_) | HistoryError::Store(_) | HistoryError::Collected(_) => {
                Self::failed(error)
            }
            _ => Self::usage(error),
        }
    }
}

/// Names a run, and warns if that comes too late for some of its results.
pub fn name(history: &History, run: &str, name: &str) -> Result<(), Failure> {
    if let lost @ 1.. = history.name(history.find(run)?, name)? {
        print::warning(format_args!(
            "the cache has lost {} of that run; its metrics and its report remain",
            print::counted(lost, "result")
        ));
    }
    Ok(())
}
