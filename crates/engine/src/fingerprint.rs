//! Runs a stage's `fingerprint`, whose output is part of its key.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use effortlab_pipeline::kind::StageError;
use effortlab_pipeline::program::{Invocation, Timeout};
use effortlab_table::{Digest, Value};

/// Keys wait for it, so one that hangs would stall the run.
const TIMEOUT: Timeout = Timeout(std::time::Duration::from_secs(120));

/// A program that describes the environment.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    /// The setting.
    pub place: &'static str,
    pub run: Vec<Value>,
    /// That of the file in which it is written.
    pub folder: PathBuf,
}

/// Runs each program once, however many tasks name it.
#[derive(Default)]
pub(super) struct Fingerprints(Mutex<HashMap<String, Result<Digest, String>>>);

impl Fingerprints {
    /// The hash of what the program prints. It sees the variables `env`, as the stage's own program does.
    pub fn digest(&self, fingerprint: &Fingerprint, env: &[String]) -> Result<Digest, StageError> {
        let Fingerprint { place, run, folder } = fingerprint;
        let print = || {
            let invocation = Invocation {
                run,
                env,
                timeout: Some(TIMEOUT),
                cancelled: &|| false,
            };
            let printed = invocation
                .output(folder)
                .map_err(|error| error.to_string())?;
            match printed.trim_ascii().is_empty() {
                true => Err("the fingerprint printed nothing to standard output, so no change could show; if it prints to standard error, run it as `[sh, -c, 'PROGRAM 2>&1']`".to_owned()),
                false => Ok(Digest::of(&printed)),
            }
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known
            .entry(format!("{:?}", (run, folder, env)))
            .or_insert_with(print);
        found
            .clone()
            .map_err(|message| StageError::new(message).at(*place))
    }
}
