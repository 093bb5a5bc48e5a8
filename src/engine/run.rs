//! A run of a plan: its options, each task's outcome, and the way to its artifacts.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    Event, Gathering, Ingredients, Observer, Outcome, OutputRef, Plan, Status, TaskId,
    key::Known,
    memory::Memory,
    order::{self, Need, Order, Piece},
    schedule, slurm,
    sources::{Sources, Unavailable},
};
use crate::{
    spec::Fault,
    stage::{Context, StageError},
    store::{Details, Manifest, Record, Store, StoreError, remote::Remote},
    table::{Digest, Gathered, Table},
};

/// What a run takes from the caches.
#[derive(Clone, Debug, Default)]
pub enum Reuse {
    #[default]
    All,
    /// These tasks run even if cached.
    Force(HashSet<TaskId>),
    /// These tasks run and are compared with their earlier result, or else run twice and compared with themselves.
    Recompute(HashSet<TaskId>),
}

#[derive(Clone)]
pub struct Options {
    /// Tasks at once, and threads in the pool.
    pub jobs: usize,
    pub keep_going: bool,
    pub reuse: Reuse,
    /// Whether this run becomes the one that `plan` compares with and `gc` spares.
    pub remember: bool,
    pub mirrors: Vec<PathBuf>,
    pub offline: bool,
    pub producer: String,
    pub store: Arc<Store>,
    pub remote: Option<Arc<Remote>>,
    pub slurm: Option<slurm::Settings>,
    pub cancel: Arc<AtomicBool>,
    pub observer: Observer,
}

pub struct Run {
    pub plan: Arc<Plan>,
    pub options: Options,
    outcomes: Vec<OnceLock<Outcome>>,
    pub(super) sources: Sources,
    pub(super) memory: Memory,
}

impl Run {
    /// A run in which nothing has happened yet.
    pub(super) fn new(plan: Arc<Plan>, options: Options) -> Self {
        let outcomes = (0..plan.len()).map(|_| OnceLock::new()).collect();
        Self {
            plan,
            options,
            outcomes,
            sources: Sources::default(),
            memory: Memory::default(),
        }
    }

    /// Runs the targets and what they need. A failure or an interruption shows in the outcomes.
    pub fn execute(plan: Arc<Plan>, targets: &[TaskId], options: Options) -> Self {
        let run = Self::new(plan, options);
        let previous = run.previous();
        let journal = schedule::drive(&run, &run.plan.needed_for(targets), &previous);
        if run.options.remember {
            run.remember(&previous);
        }
        drop(journal);
        run
    }

    pub(super) fn remember(&self, previous: &Manifest) {
        self.options
            .store
            .put_manifest(&self.manifest(&self.owner(), previous), previous);
    }

    /// The keys of this pipeline's last run.
    pub(super) fn previous(&self) -> Manifest {
        self.options.store.manifest(&self.owner())
    }

    /// The name under which the store knows this pipeline and profile.
    fn owner(&self) -> String {
        let pipeline = &self.plan.pipeline;
        let path = self.options.store.owner_name(&pipeline.path);
        pipeline
            .overrides
            .profile
            .as_ref()
            .map_or(path.clone(), |profile| format!("{path} ({profile})"))
    }

    /// Each task's key, or for one that gave nothing this time, the key that it had before.
    fn manifest(&self, owner: &str, previous: &Manifest) -> Manifest {
        let earlier = OnceLock::new();
        let mut manifest = Manifest::new(owner);
        for id in 0..self.plan.len() {
            let name = self.plan.name(id);
            let before = || {
                earlier
                    .get_or_init(|| previous.tasks().collect::<HashMap<_, _>>())
                    .get(name.as_str())
                    .copied()
            };
            if let Some(key) = self.record(id).map(|record| record.key).or_else(before) {
                manifest.add(&name, &key);
            }
        }
        manifest
    }

    /// Keeps this run's results from `gc` for as long as the lock file exists.
    pub fn pin(&self, lock: &Path) {
        let store = &self.options.store;
        store.put_locked(&self.manifest(&store.owner_name(lock), &Manifest::default()));
    }

    /// `None` for a task that the targets did not need.
    pub fn outcome(&self, id: TaskId) -> Option<&Outcome> {
        self.outcomes[id].get()
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (TaskId, &Outcome)> {
        self.outcomes
            .iter()
            .enumerate()
            .filter_map(|(id, outcome)| Some((id, outcome.get()?)))
    }

    pub(super) fn settle(&self, id: TaskId, outcome: Outcome) -> &Outcome {
        self.outcomes[id].get_or_init(|| outcome)
    }

    pub fn record(&self, id: TaskId) -> Option<&Arc<Record>> {
        self.outcome(id)?.record()
    }

    pub fn details(&self, id: TaskId) -> Option<Details> {
        self.options.store.record(&self.record(id)?.key)?.details()
    }

    pub fn interrupted(&self) -> bool {
        self.options.cancel.load(Ordering::Relaxed)
    }

    pub fn count(&self, status: Status) -> usize {
        self.outcomes()
            .filter(|(_, outcome)| outcome.status() == status)
            .count()
    }

    pub(super) fn tell(&self, event: Event<'_>) {
        (self.options.observer)(event);
    }

    pub(super) fn known(&self, source: OutputRef) -> Known {
        match (
            self.need(source),
            self.outcome(source.task).and_then(Outcome::absence),
        ) {
            (Some(need), _) => Known::Digest(need.stored.digest),
            (_, Some(_)) => Known::Absent,
            _ => Known::NotYet,
        }
    }

    pub(super) fn try_ingredients(&self, id: TaskId) -> Result<Ingredients, Unavailable> {
        Ingredients::of(&self.plan, id, &self.sources, |source| self.known(source))
    }

    /// What went into a task's key.
    pub fn ingredients(&self, id: TaskId) -> Option<Ingredients> {
        self.try_ingredients(id).ok()
    }

    pub(super) fn need(&self, source: OutputRef) -> Option<Need> {
        let name = &self.plan.output(source).name;
        let stored = self
            .record(source.task)?
            .outputs
            .iter()
            .find(|stored| stored.name == *name)?;
        Some(Need {
            task: source.task,
            stored: stored.clone(),
        })
    }

    fn required(&self, source: OutputRef) -> Result<Need, StageError> {
        let (task, output) = (self.plan.name(source.task), &self.plan.output(source).name);
        self.need(source)
            .ok_or_else(|| StageError::new(format!("{task} has not given its output `{output}`")))
    }

    fn pieces(&self, gathering: &Gathering) -> Result<Vec<Piece>, StageError> {
        let piece = |(labels, source): (_, OutputRef)| match self
            .outcome(source.task)
            .and_then(Outcome::absence)
        {
            Some(reason) => Ok((labels, Err(reason.to_string()))),
            None => Ok((labels, Ok(self.required(source)?))),
        };
        gathering.labelled(&self.plan).map(piece).collect()
    }

    /// One output of a finished task.
    pub fn table(&self, source: OutputRef) -> Result<Table, Fault> {
        self.required(source)
            .and_then(|need| self.load(&need))
            .map_err(|error| self.plan.fault(source.task, &error))
    }

    /// The outputs of finished tasks, with their labels.
    pub fn gathered(&self, gathering: &Gathering) -> Result<Gathered, Fault> {
        let gathered = self
            .pieces(gathering)
            .and_then(|pieces| order::gathered(&pieces, |need| self.load(need)));
        gathered.map_err(|error| Fault::new(error.to_string()))
    }

    pub(super) fn order(&self, id: TaskId, ingredients: Ingredients) -> Result<Order, StageError> {
        let task = self.plan.task(id);
        let mut order = Order {
            ingredients,
            inputs: Vec::new(),
            gathers: Vec::new(),
            producer: self.options.producer.clone(),
        };
        for (port, source) in &task.inputs {
            order.inputs.push((port.clone(), self.required(*source)?));
        }
        for (_, gathering) in &task.gathers {
            if !order
                .gathers
                .iter()
                .any(|(from, _)| *from == gathering.from)
            {
                order
                    .gathers
                    .push((gathering.from.clone(), self.pieces(gathering)?));
            }
        }
        Ok(order)
    }

    /// A task's files by place: the name for messages, and the content.
    pub(super) fn files(
        &self,
        id: TaskId,
    ) -> Result<BTreeMap<String, (String, bytes::Bytes)>, Unavailable> {
        let files = self.plan.task(id).config.sources.iter().map(|file| {
            let name = file.source.path.clone().unwrap_or_else(|| file.name());
            Ok((
                file.source.place.clone(),
                (name, self.sources.read(file, &self.options)?),
            ))
        });
        files.collect()
    }

    /// Computes a task on this machine.
    pub(super) fn compute(
        &self,
        id: TaskId,
        ingredients: Ingredients,
    ) -> Result<Record, Unavailable> {
        let _span = tracing::info_span!("task", name = %self.plan.name(id)).entered();
        order::start_pool(self.options.jobs);
        let order = self.order(id, ingredients)?;
        let observer = Arc::clone(&self.options.observer);
        let mut context = Context {
            files: self.files(id)?,
            cancel: Arc::clone(&self.options.cancel),
            on_progress: Some(Box::new(move |done, total| {
                observer(Event::Progress {
                    task: id,
                    done,
                    total,
                })
            })),
            ..Context::default()
        };
        order.load(&mut context, |need| self.load(need))?;
        let config = &self.plan.task(id).config;
        let (sealed, tables) =
            order.perform(&config.kind, &config.body, context, &self.options.store)?;
        for (output, (stored, (_, table))) in sealed.record.outputs.iter().zip(&tables).enumerate()
        {
            // What only a gather reads is left to the store, or a sweep's results would pile up until its end.
            let reads = |next| {
                self.plan
                    .task(next)
                    .inputs
                    .iter()
                    .any(|(_, s)| *s == OutputRef { task: id, output })
            };
            if self.plan.dependants(id).any(reads) {
                self.memory.offer(stored.digest, table);
            }
        }
        tracing::info!(key = ?sealed.record.key, seconds = sealed.record.seconds, "computed");
        Ok(sealed.record)
    }

    /// An artifact from memory, the store or the remote, or else computed again.
    pub(super) fn load(&self, need: &Need) -> Result<Table, StageError> {
        if let Some(table) = self.memory.get(&need.stored.digest) {
            return Ok(table);
        }
        order::start_pool(self.options.jobs);
        let table = self.restore(need)?;
        if self.plan.dependants(need.task).nth(1).is_some() {
            self.memory.offer(need.stored.digest, &table);
        }
        Ok(table)
    }

    /// Reads an artifact from the store, putting it there first if it is missing or damaged.
    pub(super) fn restore(&self, need: &Need) -> Result<Table, StageError> {
        let (store, name) = (&self.options.store, || self.plan.name(need.task));
        let mut trouble = match store.table(&need.stored) {
            Ok(table) => return Ok(table),
            Err(error) => error,
        };
        if let Some(remote) = self
            .options
            .remote
            .as_ref()
            .filter(|_| self.plan.task(need.task).shared)
        {
            if !matches!(trouble, StoreError::Gone(_)) {
                self.tell(Event::Warning(format!(
                    "{trouble}; looking for it on {}",
                    remote.name
                )));
            }
            match remote
                .fetch(&need.stored, store)
                .map(|found| found.then(|| store.table(&need.stored)))
            {
                Ok(Some(Ok(table))) => return Ok(table),
                Ok(Some(Err(error))) => trouble = error,
                Ok(None) => {}
                Err(error) => self.tell(Event::Warning(format!(
                    "cannot fetch {} from {}: {error}",
                    name(),
                    remote.name
                ))),
            }
        }
        // Computing it again may give other Parquet bytes, which the newer record then names.
        let same = |record: &Record| {
            record
                .outputs
                .iter()
                .find(|s| s.digest == need.stored.digest)
                .cloned()
        };
        let key = self
            .record(need.task)
            .map_or(Digest::ZERO, |record| record.key);
        let current = || {
            store
                .hit(&key)
                .and_then(|record| same(&record))
                .and_then(|stored| store.table(&stored).ok())
        };
        if let Some(table) = current() {
            return Ok(table);
        }
        self.tell(Event::Warning(format!(
            "{trouble}; computing {} again",
            name()
        )));
        let again = self
            .try_ingredients(need.task)
            .and_then(|ingredients| self.compute(need.task, ingredients));
        let again = again.map_err(|why| {
            StageError::new(format!(
                "{} cannot be computed again: {}",
                name(),
                why.error()
            ))
        })?;
        let differs = || {
            StageError::new(format!("{} was computed again and gave another result than its record", name()))
                .hint("run again to go on from the new result, and find the cause with `check --recompute`")
        };
        Ok(store.table(&same(&again).ok_or_else(differs)?)?)
    }
}
