//! Runs a stage's `fingerprint`, whose output is part of its key.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use effortlab_pipeline::program::{Environment, Invocation};
use effortlab_table::{Digest, Value};

/// Runs each program once, however many tasks name it.
#[derive(Default)]
pub(super) struct Fingerprints(Mutex<HashMap<String, Result<Digest, String>>>);

impl Fingerprints {
    /// The hash of what the program `run` prints. It sees the variables `env`, as the stage's own program does.
    pub fn digest(
        &self,
        environment: &Environment,
        run: &[Value],
        folder: &Path,
        env: &[String],
    ) -> Result<Digest, String> {
        let print = || {
            let printed = Invocation::output(environment, run, env, folder)
                .map_err(|error| error.to_string())?;
            match printed.trim_ascii().is_empty() {
                true => Err("the fingerprint printed nothing to standard output, so no change could show; if it prints to standard error, run it as `[sh, -c, 'PROGRAM 2>&1']`".to_owned()),
                false => Ok(Digest::of(&printed)),
            }
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known.entry(format!("{:?}", (run, folder, env)));
        found.or_insert_with(print).clone()
    }
}
