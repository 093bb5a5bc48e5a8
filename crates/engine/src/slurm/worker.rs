//! The worker that a Slurm job runs on a compute node.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{cell::Cell, path::Path, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::request::{self, TaskName, TaskRequest};
use effortlab_pipeline::kind::{Context, Kinds, StageError};
use effortlab_pipeline::language::{Document, Node};
use effortlab_pipeline::program::{Audience, Environment, Package, Supervisor};
use effortlab_store::Store;
use effortlab_table::Digest;

/// A task request with everything else that a node needs, since it sees the store but perhaps not the project.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkItem {
    #[serde(rename = "order")]
    pub request: TaskRequest,
    pub name: TaskName,
    /// The project's root and the pipeline's folder, where a task's own Python is.
    pub folders: [PathBuf; 2],
    /// The stage's settings, as YAML.
    pub settings: String,
    /// Place, name and object of each file that it reads.
    pub files: Vec<(String, String, Digest)>,
}

/// One line of `JOB.answers`, in the order of the work items.
#[derive(Serialize, Deserialize)]
pub(super) enum WorkerResult {
    /// The record is included, since a network file system may be slow to show its file.
    Done {
        record: String,
        took: Duration,
    },
    Failed(StageError),
    /// An input was damaged or missing, which only the driver can repair.
    Lost(StageError),
}

/// Runs the work items in `JOB.json`, in the working folder, and appends their results to `JOB.answers`.
pub fn serve(
    job: &Path,
    store: &Arc<Store>,
    (kinds, package): (&Kinds, Package),
    cancel: &Arc<AtomicBool>,
) -> io::Result<()> {
    let items: Vec<WorkItem> = serde_json::from_slice(&fs::read(job.with_extension("json"))?)?;
    let cpus = std::env::var("SLURM_CPUS_PER_TASK")
        .ok()
        .and_then(|cpus| cpus.parse().ok());
    request::start_pool(cpus.unwrap_or(1));
    let mut results = File::options()
        .append(true)
        .create(true)
        .open(job.with_extension("answers"))?;
    let mut environment = None;
    for item in items {
        let [root, base] = &item.folders;
        let environment =
            environment.get_or_insert_with(|| Arc::new(Environment::new(root, base, package)));
        let supervisor = Arc::new(Supervisor::new(cancel, environment, Audience::Nobody));
        let (started, lost) = (Instant::now(), Cell::new(false));
        let reply = match run_item(item, store, kinds, &supervisor, &lost) {
            _ if cancel.load(Ordering::Relaxed) => return Err(io::ErrorKind::Interrupted.into()),
            Ok(record) => WorkerResult::Done {
                record,
                took: started.elapsed(),
            },
            Err(error) if lost.get() => WorkerResult::Lost(error),
            Err(error) => WorkerResult::Failed(error),
        };
        results.write_all(format!("{}\n", serde_json::to_string(&reply)?).as_bytes())?;
        // On a network share, other machines see nothing that is still in this one's buffers.
        results.sync_data()?;
    }
    Ok(())
}

fn run_item(
    item: WorkItem,
    store: &Arc<Store>,
    kinds: &Kinds,
    supervisor: &Arc<Supervisor>,
    lost: &Cell<bool>,
) -> Result<String, StageError> {
    let wanted = &item.request.key_inputs;
    let kind = kinds
        .get(&wanted.kind)
        .filter(|kind| kind.version == wanted.version);
    let kind = kind.ok_or_else(|| {
        StageError::new("the effortlab program was replaced during the run").hint("run again")
    })?;
    if wanted.parts.contains_key("processor") == crate::key::has_fma() {
        let error = StageError::new(
            "this node and the driver differ in having FMA, so their results could differ",
        );
        return Err(error.hint("choose a partition with processors like the driver's"));
    }
    let body = Node::parse_literal(&Document::new("settings", "", &item.settings));
    let body = body.map_err(|faults| StageError::new(faults.to_string()))?;
    let mut context = Context {
        supervisor: Arc::clone(supervisor),
        ..Context::default()
    };
    lost.set(true);
    for (place, name, object) in &item.files {
        context
            .files
            .insert(place.clone(), (name.clone(), store.object(object)?));
    }
    item.request.load(&mut context, |artifact| {
        Ok(store.open_table(&artifact.stored)?)
    })?;
    lost.set(false);
    item.request.load_earlier(&mut context, store);
    let key = wanted.key();
    let result = item
        .request
        .execute(Arc::clone(kind), &body, context, store);
    item.name.ended(result.is_ok(), store, &key, supervisor);
    let (encoded, _) = result?;
    Ok(String::from_utf8_lossy(&encoded.bytes).into_owned())
}
