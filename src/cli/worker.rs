//! `effortlab worker`, which Slurm jobs run. It is no command for users.

use std::path::PathBuf;

use super::{Exit, Failure, signals};
use effortlab_engine::slurm;
use effortlab_pipeline::kind::Kinds;
use effortlab_store::Store;

#[derive(clap::Args)]
pub struct Worker {
    #[arg(long)]
    store: PathBuf,
    job: PathBuf,
}

impl Worker {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        match slurm::worker::serve(
            &self.job,
            &Store::open(&self.store).into(),
            (kinds, super::package::PACKAGE),
            &signals::cancel_flag(),
        ) {
            Ok(()) => Ok(Exit::Success),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => Ok(Exit::Interrupted),
            Err(error) => Err(Failure::failed(format!(
                "cannot carry out job {}: {error}",
                self.job.display()
            ))),
        }
    }
}
