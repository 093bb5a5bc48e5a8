//! Warm workers, so that a run pays for its imports once, and no task sees another's state.
//!
//! ```text
//! base       imports the installed packages that the run's code names
//! └ template imports one piece of the user's code
//!   └ task
//! ```
//!
//! A process forks only while it has one thread. A template that cannot leaves its tasks to the base, and a base that cannot
//! is replaced by one without the package at fault. A worker that nothing can fork starts afresh.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::fork::{self, Parent};
use super::{call::Code, launch};
use crate::program::{Scratch, Supervisor, connection::Connection, lock};
use effortlab_table::Digest;

/// With more templates than this, all are let go. Each ends once its tasks have.
const MAX_TEMPLATES: usize = 32;

/// The worker that tasks are forked from, if there is one.
type Origin = Arc<OnceLock<Option<Arc<Parent>>>>;

#[derive(Default)]
pub(in crate::program) struct Pool {
    /// By all that importing the code can depend on.
    templates: Mutex<HashMap<Digest, Origin>>,
    /// By the names of the variables that they see.
    bases: Mutex<HashMap<Vec<String>, Base>>,
}

#[derive(Default)]
struct Base {
    worker: Option<Arc<Parent>>,
    /// The packages that start threads as they are imported.
    skipped: Vec<String>,
}

#[derive(Deserialize)]
struct Preloaded {
    suits: bool,
    #[serde(rename = "unsafe")]
    culprit: Option<String>,
}

impl Pool {
    /// A worker for this code, unless it must start afresh.
    pub(super) fn fork(&self, code: &Code, supervisor: &Supervisor) -> Option<Connection> {
        let facts = json!([code.calls(), code.folder(), code.env, code.has_tables]).to_string();
        let files = code
            .files
            .iter()
            .flat_map(|(name, content)| [name.as_bytes(), content]);
        let key = Digest::of_fields([facts.as_bytes()].into_iter().chain(files));
        let origin = {
            let mut templates = lock(&self.templates);
            if templates.len() >= MAX_TEMPLATES && !templates.contains_key(&key) {
                templates.clear();
            }
            Arc::clone(templates.entry(key).or_default())
        };
        let prepare = || {
            let base = self.base(code, supervisor);
            template(code, base.as_ref(), supervisor).or(base)
        };
        origin.get_or_init(prepare).as_ref()?.fork(supervisor)
    }

    /// The base, once it has the packages of this code, unless the code cannot run in a fork of it.
    fn base(&self, code: &Code, supervisor: &Supervisor) -> Option<Arc<Parent>> {
        let mut bases = lock(&self.bases);
        let base = bases.entry(code.env.to_vec()).or_default();
        loop {
            let worker = match base.worker.take() {
                Some(worker) => worker,
                None => Parent::new(launch::start(code.env, false, supervisor).ok()?, None),
            };
            let frames: &[&str] = if code.has_tables {
                &["pyarrow.ipc", "pyarrow.compute", "pandas"]
            } else {
                &[]
            };
            let request = json!({
                "do": "preload",
                "calls": code.calls(),
                "folder": supervisor.environment.path_of(code.folder()).to_string_lossy(),
                "frames": frames,
                "skipped": base.skipped,
            });
            let deadline = code.timeout.map(|timeout| (Instant::now(), timeout));
            match worker.ask(&request, deadline, supervisor)? {
                Preloaded {
                    culprit: Some(package),
                    ..
                } => base.skipped.push(package),
                Preloaded { suits, .. } => {
                    return Some(Arc::clone(base.worker.insert(worker))).filter(|_| suits);
                }
            }
        }
    }
}

fn template(
    code: &Code,
    base: Option<&Arc<Parent>>,
    supervisor: &Supervisor,
) -> Option<Arc<Parent>> {
    let scratch = Scratch::with_files(code.files).ok()?;
    let mut connection = match base.and_then(|base| base.fork(supervisor)) {
        Some(connection) => connection,
        None => launch::start(code.env, false, supervisor).ok()?,
    };
    let deadline = code.timeout.map(|timeout| (Instant::now(), timeout));
    let enter = launch::enter(&mut connection, code, scratch.path(), supervisor);
    fork::ask::<serde::de::IgnoredAny>(&mut connection, &enter, deadline, supervisor)?;
    let can_fork: bool = fork::ask(
        &mut connection,
        &json!({"do": "can_fork"}),
        deadline,
        supervisor,
    )?;
    can_fork.then(|| Parent::new(connection, Some(scratch)))
}
