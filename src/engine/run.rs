//! The state of a run: each task's outcome, and access to its artifacts.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    Event, Gathering, KeyInputs, Observer, Outcome, OutputRef, Plan, Status, TaskId,
    key::InputDigest,
    memory::MemoryCache,
    request::{self, ArtifactRef, GatheredPart, TaskRequest},
    schedule, slurm,
    sources::{Sources, TaskError},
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
    /// Whether to save this run's manifest, which `plan` compares with and `gc` keeps.
    pub update_manifest: bool,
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
    pub(super) memory: MemoryCache,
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
            memory: MemoryCache::default(),
        }
    }

    /// Runs the targets and what they need. A failure or an interruption shows in the outcomes.
    pub fn execute(plan: Arc<Plan>, targets: &[TaskId], options: Options) -> Self {
        let run = Self::new(plan, options);
        let previous = run.previous();
        let journal = schedule::drive(&run, &run.plan.needed_for(targets), &previous);
        if run.options.update_manifest {
            run.update_manifest(&previous);
        }
        drop(journal);
        run
    }

    pub(super) fn update_manifest(&self, previous: &Manifest) {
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

    /// Each task's key; a task with no result in this run keeps its previous key.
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

    pub(super) fn set_outcome(&self, id: TaskId, outcome: Outcome) -> &Outcome {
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

    pub(super) fn emit(&self, event: Event<'_>) {
        (self.options.observer)(event);
    }

    pub(super) fn known(&self, source: OutputRef) -> InputDigest {
        match (
            self.artifact(source),
            self.outcome(source.task).and_then(Outcome::absence),
        ) {
            (Some(artifact), _) => InputDigest::Digest(artifact.stored.digest),
            (_, Some(_)) => InputDigest::Absent,
            _ => InputDigest::Pending,
        }
    }

    pub(super) fn try_key_inputs(&self, id: TaskId) -> Result<KeyInputs, TaskError> {
        KeyInputs::of(&self.plan, id, &self.sources, |source| self.known(source))
    }

    /// What went into a task's key.
    pub fn key_inputs(&self, id: TaskId) -> Option<KeyInputs> {
        self.try_key_inputs(id).ok()
    }

    pub(super) fn artifact(&self, source: OutputRef) -> Option<ArtifactRef> {
        let name = &self.plan.output(source).name;
        let stored = self
            .record(source.task)?
            .outputs
            .iter()
            .find(|stored| stored.name == *name)?;
        Some(ArtifactRef {
            task: source.task,
            stored: stored.clone(),
        })
    }

    fn required(&self, source: OutputRef) -> Result<ArtifactRef, StageError> {
        let (task, output) = (self.plan.name(source.task), &self.plan.output(source).name);
        self.artifact(source)
            .ok_or_else(|| StageError::new(format!("{task} has not given its output `{output}`")))
    }

    fn parts(&self, gathering: &Gathering) -> Result<Vec<GatheredPart>, StageError> {
        let part = |(labels, source): (_, OutputRef)| match self
            .outcome(source.task)
            .and_then(Outcome::absence)
        {
            Some(reason) => Ok((labels, Err(reason.to_string()))),
            None => Ok((labels, Ok(self.required(source)?))),
        };
        gathering.labelled(&self.plan).map(part).collect()
    }

    /// One output of a finished task.
    pub fn table(&self, source: OutputRef) -> Result<Table, Fault> {
        self.required(source)
            .and_then(|artifact| self.load(&artifact))
            .map_err(|error| self.plan.fault(source.task, &error))
    }

    /// The outputs of finished tasks, with their labels.
    pub fn gathered(&self, gathering: &Gathering) -> Result<Gathered, Fault> {
        let gathered = self
            .parts(gathering)
            .and_then(|parts| request::gathered(&parts, |artifact| self.load(artifact)));
        gathered.map_err(|error| Fault::new(error.to_string()))
    }

    pub(super) fn request(
        &self,
        id: TaskId,
        key_inputs: KeyInputs,
    ) -> Result<TaskRequest, StageError> {
        let task = self.plan.task(id);
        let mut request = TaskRequest {
            key_inputs,
            inputs: Vec::new(),
            gathers: Vec::new(),
            producer: self.options.producer.clone(),
        };
        for (port, source) in &task.inputs {
            request.inputs.push((port.clone(), self.required(*source)?));
        }
        for (_, gathering) in &task.gathers {
            if !request
                .gathers
                .iter()
                .any(|(from, _)| *from == gathering.from)
            {
                request
                    .gathers
                    .push((gathering.from.clone(), self.parts(gathering)?));
            }
        }
        Ok(request)
    }

    /// A task's files by place: the name for messages, and the content.
    pub(super) fn files(
        &self,
        id: TaskId,
    ) -> Result<BTreeMap<String, (String, bytes::Bytes)>, TaskError> {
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
    pub(super) fn compute(&self, id: TaskId, key_inputs: KeyInputs) -> Result<Record, TaskError> {
        let _span = tracing::info_span!("task", name = %self.plan.name(id)).entered();
        request::start_pool(self.options.jobs);
        let request = self.request(id, key_inputs)?;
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
        request.load(&mut context, |artifact| self.load(artifact))?;
        let config = &self.plan.task(id).config;
        let (encoded, tables) =
            request.execute(&config.kind, &config.body, context, &self.options.store)?;
        for (output, (stored, (_, table))) in encoded.record.outputs.iter().zip(&tables).enumerate()
        {
            // Outputs that only a gather reads are not kept in memory, where they would accumulate until the sweep ends.
            let reads = |next| {
                self.plan
                    .task(next)
                    .inputs
                    .iter()
                    .any(|(_, s)| *s == OutputRef { task: id, output })
            };
            if self.plan.dependants(id).any(reads) {
                self.memory.insert_if_room(stored.digest, table);
            }
        }
        tracing::info!(key = ?encoded.record.key, seconds = encoded.record.seconds, "computed");
        Ok(encoded.record)
    }

    /// An artifact from memory, the store or the remote, or else computed again.
    pub(super) fn load(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        if let Some(table) = self.memory.get(&artifact.stored.digest) {
            return Ok(table);
        }
        request::start_pool(self.options.jobs);
        let table = self.restore(artifact)?;
        if self.plan.dependants(artifact.task).nth(1).is_some() {
            self.memory.insert_if_room(artifact.stored.digest, &table);
        }
        Ok(table)
    }

    /// Reads an artifact from the store, putting it there first if it is missing or damaged.
    pub(super) fn restore(&self, artifact: &ArtifactRef) -> Result<Table, StageError> {
        let (store, name) = (&self.options.store, || self.plan.name(artifact.task));
        let mut failure = match store.table(&artifact.stored) {
            Ok(table) => return Ok(table),
            Err(error) => error,
        };
        if let Some(remote) = self
            .options
            .remote
            .as_ref()
            .filter(|_| self.plan.task(artifact.task).shared)
        {
            if !matches!(failure, StoreError::Gone(_)) {
                self.emit(Event::Warning(format!(
                    "{failure}; looking for it on {}",
                    remote.name
                )));
            }
            match remote
                .fetch(&artifact.stored, store)
                .map(|found| found.then(|| store.table(&artifact.stored)))
            {
                Ok(Some(Ok(table))) => return Ok(table),
                Ok(Some(Err(error))) => failure = error,
                Ok(None) => {}
                Err(error) => self.emit(Event::Warning(format!(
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
                .find(|s| s.digest == artifact.stored.digest)
                .cloned()
        };
        let key = self
            .record(artifact.task)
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
        self.emit(Event::Warning(format!(
            "{failure}; computing {} again",
            name()
        )));
        let again = self
            .try_key_inputs(artifact.task)
            .and_then(|key_inputs| self.compute(artifact.task, key_inputs));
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
