//! The part of a cluster run that a node carries out.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    engine::order::{self, Order},
    spec::{Document, Node},
    stage::{Context, Registry, StageError},
    store::Store,
    table::Digest,
};

/// An order with all else that a node needs, which sees the store but perhaps not the project.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    pub order: Order,
    /// The stage's settings, as YAML.
    pub settings: String,
    /// Place, name and object of each file that it reads.
    pub files: Vec<(String, String, Digest)>,
}

/// One line of a job's answers, in the order of its parcels.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// The record is sent along, since a network share may be slow to show the file.
    Done {
        record: String,
        took: Duration,
    },
    Failed(StageError),
    /// An input was damaged or gone, which only the driver can mend.
    Lost(StageError),
}

/// Carries out the parcels in `JOB.json`, in the working folder, and appends to `JOB.answers`.
pub fn serve(
    job: &Path,
    store: &Store,
    registry: &Registry,
    cancel: &Arc<AtomicBool>,
) -> io::Result<()> {
    let parcels: Vec<Parcel> = serde_json::from_slice(&fs::read(job.with_extension("json"))?)?;
    let cpus = std::env::var("SLURM_CPUS_PER_TASK")
        .ok()
        .and_then(|cpus| cpus.parse().ok());
    order::start_pool(cpus.unwrap_or(1));
    let mut answers = File::create(job.with_extension("answers"))?;
    for parcel in parcels {
        let (begun, lost) = (Instant::now(), Cell::new(false));
        let answer = match carry_out(&parcel, store, registry, cancel, &lost) {
            _ if cancel.load(Ordering::Relaxed) => return Err(io::ErrorKind::Interrupted.into()),
            Ok(record) => Answer::Done {
                record,
                took: begun.elapsed(),
            },
            Err(error) if lost.get() => Answer::Lost(error),
            Err(error) => Answer::Failed(error),
        };
        answers.write_all(format!("{}\n", serde_json::to_string(&answer)?).as_bytes())?;
        // On a network share, other machines see nothing that is still in this one's buffers.
        answers.sync_data()?;
    }
    Ok(())
}

fn carry_out(
    parcel: &Parcel,
    store: &Store,
    registry: &Registry,
    cancel: &Arc<AtomicBool>,
    lost: &Cell<bool>,
) -> Result<String, StageError> {
    let wanted = &parcel.order.ingredients;
    let kind = registry
        .get(&wanted.kind)
        .filter(|kind| kind.version == wanted.version);
    let kind = kind.ok_or_else(|| {
        StageError::new("the effortlab program was replaced during the run").hint("run again")
    })?;
    if wanted.parts.contains_key("processor") == crate::engine::key::fuses_multiply_add() {
        let error = StageError::new(
            "this node and the driver differ in having FMA, so their results could differ",
        );
        return Err(error.hint("choose a partition with processors like the driver's"));
    }
    let body = Node::parse_literal(&Document::new("settings", "", &parcel.settings));
    let body = body.map_err(|faults| StageError::new(faults.to_string()))?;
    let mut context = Context {
        cancel: Arc::clone(cancel),
        ..Context::default()
    };
    lost.set(true);
    for (place, name, object) in &parcel.files {
        context
            .files
            .insert(place.clone(), (name.clone(), store.object(object)?));
    }
    parcel
        .order
        .load(&mut context, |need| Ok(store.table(&need.stored)?))?;
    lost.set(false);
    let (sealed, _) = parcel.order.perform(kind, &body, context, store)?;
    Ok(String::from_utf8_lossy(&sealed.bytes).into_owned())
}
