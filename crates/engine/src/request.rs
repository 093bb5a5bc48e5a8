//! A self-contained request to compute one task, and its execution, which is the same locally and on a cluster.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, PoisonError, atomic::Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{KeyInputs, TaskId, batch, dependencies, key::FOLDER};
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, Kind, Output, Outputs, Settings, Shape, StageError};
use effortlab_pipeline::language::Node;
use effortlab_pipeline::program::Supervisor;
use effortlab_store::{Details, EncodedRecord, Record, Storage, Store, StoredOutput};
use effortlab_table::suppress::{self, Unsized};
use effortlab_table::{Absent, Digest, Gathered, Part, Table, Value, metrics};

/// How long an interrupted task has to stop by itself. It covers the second that a program gets before `SIGKILL`.
const STOP_WAIT: Duration = Duration::from_secs(2);

/// An artifact that a task reads, and the task that made it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ArtifactRef {
    pub task: TaskId,
    pub stored: StoredOutput,
}

/// One gathered task: its labels, and its output or the reason that there is none.
pub(super) type GatheredPart = (Vec<(String, Value)>, Result<ArtifactRef, String>);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TaskRequest {
    pub key_inputs: KeyInputs,
    pub inputs: Vec<(String, ArtifactRef)>,
    /// The ports whose inputs may be models or objects.
    pub opaque: Vec<String>,
    /// The result of the same task with fewer rounds.
    pub earlier: Option<Record>,
    pub gathers: Vec<(Vec<String>, Vec<GatheredPart>)>,
    /// The inputs with `gather`, by port.
    pub stacks: Vec<(String, Vec<GatheredPart>)>,
    pub producer: String,
    /// The doubts that do not stop the task, and those of them that its stage allows by name.
    pub allowed: Vec<DoubtName>,
    pub settled: Vec<DoubtName>,
    /// The least number of people behind a metric, and whether one without an `n` may be about people.
    pub suppress: usize,
    pub has_people: bool,
}

/// The name under which a task's failure is kept.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskName {
    /// Its pipeline, as the store knows it.
    pub owner: String,
    pub task: String,
}

impl TaskName {
    /// Keeps the log and the folder of a task that failed, and forgets those of one that now works.
    pub fn ended(&self, has_succeeded: bool, store: &Store, key: &Digest, supervisor: &Supervisor) {
        if has_succeeded {
            store.forget_failure(&self.owner, &self.task);
        } else if !supervisor.cancelled() {
            self.keep(store, key, supervisor);
        }
    }

    pub fn keep(&self, store: &Store, key: &Digest, supervisor: &Supervisor) -> Option<PathBuf> {
        let folder = supervisor
            .has_run_a_program()
            .then(|| store.start_failure(&self.owner, &self.task, key));
        folder?
            .ok()
            .filter(|folder| supervisor.keep(folder).is_ok())
    }
}

pub(super) fn gathered(
    parts: &[GatheredPart],
    load: impl Fn(&ArtifactRef) -> Result<Table, StageError>,
) -> Result<Gathered, StageError> {
    let mut gathered = Gathered::default();
    for (labels, part) in parts {
        let labels = labels.clone();
        match part {
            Ok(artifact) => gathered.parts.push(Part {
                labels,
                table: load(artifact)?.decoded()?,
            }),
            Err(reason) => gathered.absent.push(Absent {
                labels,
                reason: reason.clone(),
            }),
        }
    }
    Ok(gathered)
}

impl TaskRequest {
    pub fn artifacts(&mut self) -> impl Iterator<Item = &mut ArtifactRef> {
        let gathers = self.gathers.iter_mut().flat_map(|(_, parts)| parts);
        let stacks = self.stacks.iter_mut().flat_map(|(_, parts)| parts);
        let inputs = self.inputs.iter_mut().map(|(_, artifact)| artifact);
        inputs.chain(gathers.chain(stacks).flat_map(|(_, part)| part))
    }

    /// Puts the inputs into the context.
    pub fn load(
        &self,
        context: &mut Context,
        load: impl Fn(&ArtifactRef) -> Result<Table, StageError> + Sync,
    ) -> Result<(), StageError> {
        let _span = tracing::debug_span!(target: "effortlab::task", "load inputs").entered();
        context.fingerprint = self.key_inputs.parts.get("fingerprint").cloned();
        context.allowed.clone_from(&self.allowed);
        context.suppress = self.suppress;
        context.opaque.clone_from(&self.opaque);
        for (name, folder) in &self.key_inputs.parts {
            context.folders.extend(
                name.strip_prefix(FOLDER)
                    .map(|place| (place.to_owned(), folder.clone())),
            );
        }
        let threads = rayon::current_num_threads();
        let tables = batch::map_files(&self.inputs, threads, |(_, artifact)| load(artifact));
        for ((port, _), table) in self.inputs.iter().zip(tables) {
            let table = table?;
            let worded = metrics::worded(table.clone());
            table.check()?;
            context.inputs.insert(port.clone(), worded);
        }
        for (port, parts) in &self.stacks {
            context
                .inputs
                .insert(port.clone(), gathered(parts, &load)?.input());
        }
        for (from, parts) in &self.gathers {
            context
                .gathers
                .insert(from.clone(), gathered(parts, &load)?);
        }
        Ok(())
    }

    /// Puts the outputs of the result with fewer rounds into the context. If one is lost, the task starts from its first round.
    pub fn load_earlier(&self, context: &mut Context, store: &Store) {
        let outputs = self.earlier.iter().flat_map(|record| &record.outputs);
        let load = |stored: &StoredOutput| Some((stored.name.clone(), store.table(stored).ok()?));
        context.earlier = outputs.map(load).collect::<Option<_>>().unwrap_or_default();
    }

    /// Runs the stage and stores its outputs, the record last. Nothing of a cancelled task is stored.
    pub fn execute(
        self,
        kind: Arc<Kind>,
        body: &Node,
        context: Context,
        store: &Arc<Store>,
    ) -> Result<(EncodedRecord, Outputs), StageError> {
        let settings = kind.settings(body)?;
        let span = tracing::info_span!(target: "effortlab::task", "stage", name = %kind.name);
        let waits = settings.waits();
        let (cancel, store) = (Arc::clone(&context.supervisor.cancel), Arc::clone(store));
        let work = move || {
            let compute =
                || span.in_scope(|| self.compute(&kind, settings.as_ref(), context, &store));
            catch_unwind(AssertUnwindSafe(compute))
                .unwrap_or_else(|panic| Err(panicked(&kind, panic.as_ref())))
        };
        if waits {
            return work();
        }
        let (sender, result) = mpsc::channel();
        rayon::spawn(move || drop(sender.send(work())));
        // A task that does not poll is left behind, to end with the process.
        let mut interrupted = None;
        while interrupted.is_none_or(|since: Instant| since.elapsed() < STOP_WAIT) {
            match result.recv_timeout(Duration::from_millis(100)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    interrupted = interrupted.or(cancel.load(Ordering::Relaxed).then(Instant::now));
                }
            }
        }
        Err(StageError::new("interrupted"))
    }

    /// Takes the allowed doubts off the inputs, and raises those of the columns that the stage is known to use.
    fn raise_doubts(
        &self,
        kind: &Kind,
        settings: &dyn Settings,
        context: &mut Context,
    ) -> Result<(), StageError> {
        let parts = context
            .gathers
            .values_mut()
            .flat_map(|gathered| &mut gathered.parts);
        let tables = context
            .inputs
            .values_mut()
            .chain(parts.map(|part| &mut part.table));
        let settled = Vec::from_iter(tables.flat_map(|table| table.settle(&self.settled)));
        settled
            .into_iter()
            .try_for_each(|doubt| context.raise(doubt))?;
        for (port, table) in context.inputs.iter().filter(|_| kind.is_custom) {
            context
                .raise(table.any_doubt())
                .map_err(|error| error.at(port))?;
        }
        for gather in settings
            .declaration()
            .gathers
            .iter()
            .filter(|gather| !gather.uses.is_empty())
        {
            let doubt = context.gather(&gather.from)?.doubt(&gather.uses);
            context
                .raise(doubt)
                .map_err(|error| error.at(&gather.place))?;
        }
        Ok(())
    }

    /// Suppresses the small cells of metrics that a kind made without regard to `suppress`.
    fn suppress(&self, table: &mut Table, context: &Context) -> Result<(), StageError> {
        let mut rows = metrics::rows(table);
        let lacking = rows.iter().find(|row| suppress::lacks_size(row));
        context.raise(lacking.filter(|_| self.has_people).map(|row| {
            DoubtName::UnknownSize.doubt(
                format!("the metric `{}` has no `n`, so `suppress` cannot tell how many people it is about", row.metric),
                "give that number in the column `n`, as with `count(*) as n` in a query",
            )
        }))?;
        if suppress::apply(&mut rows, self.suppress, Err(Unsized::Shown)) {
            *table = metrics::with_rows(std::mem::take(table), &rows);
        }
        Ok(())
    }

    /// Runs the stage. If a column that it read could not be decoded, that is the error, whatever it made of the blanks.
    fn run(
        &self,
        kind: &Kind,
        settings: &dyn Settings,
        context: &mut Context,
    ) -> Result<Outputs, StageError> {
        let made = self
            .raise_doubts(kind, settings, context)
            .and_then(|()| settings.run(context));
        context.inputs.values().try_for_each(Table::check)?;
        made
    }

    fn compute(
        &self,
        kind: &Kind,
        settings: &dyn Settings,
        mut context: Context,
        store: &Store,
    ) -> Result<(EncodedRecord, Outputs), StageError> {
        let started = Instant::now();
        let mut made = self.run(kind, settings, &mut context)?;
        for (_, table) in &mut made {
            table
                .settle(&self.settled)
                .into_iter()
                .try_for_each(|doubt| context.raise(doubt))?;
        }
        let outputs = settings.outputs();
        for (name, table) in made
            .iter_mut()
            .filter(|_| self.suppress > 1 && !kind.suppresses)
        {
            if (outputs.iter()).any(|output| output.name == *name && output.shape == Shape::Metrics)
            {
                self.suppress(table, &context)?;
            }
        }
        let seconds = started.elapsed().as_secs_f64();
        if context.cancelled() {
            return Err(StageError::new("interrupted"));
        }
        let diagnostics = std::mem::take(&mut context.diagnostics).into_inner();
        let diagnostics = diagnostics.unwrap_or_else(PoisonError::into_inner);
        let earlier = self
            .earlier
            .clone()
            .filter(|_| !context.earlier.is_empty())
            .unwrap_or_default();
        context
            .supervisor
            .depend_on(dependencies::of(&earlier).unwrap_or_default());
        let (key, found) =
            dependencies::keyed(self.key_inputs.key(), context.supervisor.dependencies())?;
        let earlier_log = earlier
            .outputs
            .first()
            .and_then(|_| store.record(&earlier.key)?.details());
        let log = earlier_log.map(|details| details.log).unwrap_or_default()
            + &context.supervisor.log_tail();
        // The inputs are freed before the outputs are encoded.
        drop(context);
        let mut tables = Outputs::new();
        for output in &outputs {
            let found = made.iter().position(|(name, _)| *name == output.name);
            let missing =
                || StageError::new(format!("it did not give its output `{}`", output.name));
            tables.push(made.swap_remove(found.ok_or_else(missing)?));
        }
        let put = |((name, table), output): (&(String, Table), &Output)| {
            let storage = Storage {
                // The history keeps the files of metrics.
                is_plain: output.shape == Shape::Metrics,
                source: diagnostics.is_known_by_key.then_some(key),
            };
            store.put_table(name, table, storage)
        };
        let outputs = tables
            .iter()
            .zip(&outputs)
            .map(put)
            .collect::<Result<_, _>>()?;
        let pinned = self
            .key_inputs
            .parts
            .values()
            .filter_map(|part| part.strip_prefix("sha256:"));
        let record = Record {
            key,
            found,
            outputs,
            producer: self.producer.clone(),
            created: Record::now(),
            seconds: earlier.seconds + seconds,
            sources: pinned.map(String::from).collect(),
            notes: after(earlier.notes, diagnostics.notes),
            quotes: after(earlier.quotes, diagnostics.quotes),
            doubts: after(
                earlier.doubts,
                diagnostics
                    .doubts
                    .into_iter()
                    .map(|doubt| (doubt.name.to_string(), doubt.message)),
            ),
            warnings: after(earlier.warnings, diagnostics.warnings),
            original: None,
            id: Digest::default(),
        };
        let header = |(name, table): &(String, Table)| {
            (name.clone(), table.names().map(String::from).collect())
        };
        let details = Details {
            key_inputs: serde_json::value::to_raw_value(&self.key_inputs)?,
            effortlab: env!("CARGO_PKG_VERSION").to_owned(),
            columns: tables.iter().filter(|_| kind.early).map(header).collect(),
            log,
        };
        let encoded = EncodedRecord::new(record, &details)?;
        store.put_record(&encoded)?;
        Ok((encoded, tables))
    }
}

/// What was said of the earlier rounds and then of the others, each thing once.
fn after<T: Clone + Eq + std::hash::Hash>(
    earlier: Vec<T>,
    later: impl IntoIterator<Item = T>,
) -> Vec<T> {
    earlier.into_iter().chain(later).unique().collect()
}

fn panicked(kind: &Kind, panic: &(dyn std::any::Any + Send)) -> StageError {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    let hint = format!("this is a fault in `{}`; please report it", kind.name);
    StageError::new(format!(
        "the stage panicked: {}",
        text.unwrap_or("no message")
    ))
    .hint(hint)
}

/// Sizes the rayon pool, unless the program already has.
pub(super) fn start_pool(threads: usize) {
    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        drop(
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(|index| format!("compute {index}"))
                .stack_size(16 << 20)
                .build_global(),
        )
    });
}
