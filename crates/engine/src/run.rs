//! The state of a run: each task's outcome, and access to its artifacts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, atomic::Ordering};

use super::key::{InputDigest, PartialKeyInputs};
use super::request::{self, ArtifactRef, GatheredPart, TaskName, TaskRequest};
use super::{Event, Gathering, KeyInputs, Options, Outcome, OutputRef, Plan, Status, TaskId};
use super::{PrivateFile, memory::MemoryCache, outcome::TaskError, sources::Sources};
use effortlab_pipeline::kind::{Context, Outputs, Shape, StageError};
use effortlab_pipeline::language::Fault;
use effortlab_pipeline::program::{Audience, Supervisor};
use effortlab_store::{Details, Index, Manifest, Miss, Record, StoredOutput};
use effortlab_table::{Digest, Gathered, Table, suppress::Unsized};

pub struct Run {
    pub plan: Arc<Plan>,
    pub options: Options,
    outcomes: Vec<OnceLock<Outcome>>,
    pub(super) sources: Sources,
    pub(super) memory: MemoryCache,
    /// In a [replay](Self::replay): the outputs that are in no store, and those that are not known at all.
    pub(super) given: HashMap<Digest, Table>,
    pub(super) unknown: HashSet<OutputRef>,
    /// The private outputs of shared results that cannot be computed here.
    withheld: RwLock<HashSet<OutputRef>>,
    /// The tasks that were skipped for a file that is `optional`, and is neither a teammate's nor left out of an archive.
    pub(super) lack_optional: RwLock<HashSet<TaskId>>,
    pub(super) confirmed: super::restore::Confirmed,
}

/// What a selection says of an output that a replay was not given.
const UNKNOWN: &str = "the earlier result is in neither the lock nor the cache";

/// What a selection says of a withheld output.
pub(super) const WITHHELD: &str = "that output is private, and its data is not available";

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
            given: HashMap::new(),
            unknown: HashSet::new(),
            withheld: RwLock::default(),
            lack_optional: RwLock::default(),
            confirmed: Default::default(),
        }
    }

    pub(super) fn update_manifest(&self, previous: &Manifest) {
        let _span = tracing::debug_span!(target: "effortlab::cache", "write manifest").entered();
        let manifest = self.manifest(&self.owner(), previous);
        self.options.store.put_manifest(&manifest, previous);
    }

    /// Lists the records of a run that found them all in the cache, unless `index` has as many.
    pub(super) fn update_index(&self, index: &Index) {
        let (store, owner) = (&self.options.store, self.owner());
        let records = self.outcomes().filter_map(|(_, outcome)| outcome.record());
        if self.count(Status::Ran) + self.count(Status::Fetched) > 0 {
            store.forget_index(&owner);
        } else if records.clone().count() > index.listed() {
            store.put_index(&owner, index, records.map(|record| &**record));
        }
    }

    /// The keys of this pipeline's last run.
    pub(super) fn previous(&self) -> Manifest {
        self.options.store.manifest(&self.owner())
    }

    /// The name under which the store knows this pipeline, profile and control.
    pub(super) fn owner(&self) -> String {
        let pipeline = &self.plan.pipeline;
        let path = self.options.store.owner_name(&pipeline.path);
        let profile = (pipeline.overrides.profile.iter()).map(|name| format!(" ({name})"));
        let control = (pipeline.control.iter()).map(|name| format!(" (control {name})"));
        std::iter::once(path)
            .chain(profile)
            .chain(control)
            .collect()
    }

    /// Each task's key; a task with no result in this run keeps its previous key.
    fn manifest(&self, owner: &str, previous: &Manifest) -> Manifest {
        let earlier = OnceLock::new();
        let mut manifest = Manifest::new(owner);
        for id in 0..self.plan.len() {
            let name = self.plan.name(id);
            let before = || {
                let earlier = earlier.get_or_init(|| previous.tasks().collect::<HashMap<_, _>>());
                earlier.get(name.as_str()).copied()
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

    pub fn outcomes(&self) -> impl Iterator<Item = (TaskId, &Outcome)> + Clone {
        (0..self.plan.len()).filter_map(|id| Some((id, self.outcome(id)?)))
    }

    pub(super) fn set_outcome(&self, id: TaskId, outcome: Outcome) -> &Outcome {
        self.outcomes[id].get_or_init(|| outcome)
    }

    pub fn record(&self, id: TaskId) -> Option<&Arc<Record>> {
        self.outcome(id)?.record()
    }

    /// Whether the task gave a result, or was skipped because optional data is missing.
    pub fn has_ended(&self, id: TaskId) -> bool {
        self.outcome(id)
            .is_some_and(|outcome| outcome.record().is_some() || outcome.absence().is_some())
    }

    /// For each task, whether it was skipped for optional data that is missing, and not for private data.
    pub fn lacks_optional_data(&self) -> Vec<bool> {
        let (first, mut all) = (
            self.lack_optional
                .read()
                .unwrap_or_else(PoisonError::into_inner),
            Vec::new(),
        );
        for id in 0..self.plan.len() {
            let follows = || {
                self.record(id).is_none() && self.plan.dependencies(id).any(|before| all[before])
            };
            all.push(first.contains(&id) || follows());
        }
        all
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

    /// A task's result, if the local cache has it.
    pub(super) fn lookup(&self, id: TaskId, key: &Digest, index: &Index) -> Option<Record> {
        let indexed =
            (self.options.store.indexed(index, key)).filter(|record| self.can_use(id, key, record));
        let (found, task) = (indexed.map_or_else(|| self.find(id, key), Ok), || {
            self.plan.name(id)
        });
        match &found {
            Ok(_) => tracing::debug!(target: "effortlab::cache", task = %task(), ?key, "hit"),
            Err(reason) => {
                tracing::debug!(target: "effortlab::cache", task = %task(), ?key, %reason, "miss")
            }
        }
        found.ok()
    }

    /// The record under a task's key, or else the latest of its variants whose dependencies hold.
    pub(super) fn find(&self, id: TaskId, task_key: &Digest) -> Result<Record, Miss> {
        let store = &self.options.store;
        let usable = |key: &Digest| {
            let record = store.lookup(key)?;
            self.can_use(id, task_key, &record)
                .then_some(record)
                .ok_or(Miss::Outdated)
        };
        usable(task_key).or_else(|miss| {
            let variants = self
                .plan
                .task(id)
                .may_run_program
                .then(|| store.variants(task_key));
            variants
                .into_iter()
                .flatten()
                .find_map(|key| usable(&key).ok())
                .ok_or(miss)
        })
    }

    pub(super) fn can_use(&self, id: TaskId, task_key: &Digest, record: &Record) -> bool {
        record.task_key() == *task_key && self.admits(id, record) && !record.lacks_warnings()
    }

    /// Whether a stored result's found dependencies hold, and this task is allowed every doubt that it raised. A control's result may have had more allowed.
    pub(super) fn admits(&self, id: TaskId, record: &Record) -> bool {
        let is_allowed = |name: &String| {
            self.plan
                .allowed(id)
                .iter()
                .any(|allowed| allowed.to_string() == *name)
        };
        record.doubts.iter().all(|(name, _)| is_allowed(name)) && self.is_current(record)
    }

    pub(super) fn emit(&self, event: Event<'_>) {
        (self.options.observer)(event);
    }

    pub(super) fn warn(&self, message: String) {
        self.emit(Event::Warning(message));
    }

    pub(super) fn warn_of_lost_remote(&self) {
        if let Some(remote) = &self.options.remote
            && let Some(failure) = remote.failure()
        {
            self.warn(format!(
                "went on without the remote {}: {failure}",
                remote.name
            ));
        }
    }

    pub(super) fn withhold(&self, outputs: impl Iterator<Item = OutputRef>) {
        (self
            .withheld
            .write()
            .unwrap_or_else(PoisonError::into_inner))
        .extend(outputs);
    }

    /// Whether an output is private, and cannot be computed here.
    pub fn is_withheld(&self, source: OutputRef) -> bool {
        (self.withheld.read().unwrap_or_else(PoisonError::into_inner)).contains(&source)
    }

    /// Whether an output may be on the remote: an archive lists it, or else the pipeline shares it.
    pub(super) fn is_on_remote(&self, source: OutputRef) -> bool {
        let name = &self.plan.output(source).name;
        match &self.options.archive {
            Some(archive) => (archive.result(&self.plan, source.task))
                .is_some_and(|result| result.outputs.iter().any(|output| output == name)),
            None => self.plan.is_shared(source),
        }
    }

    /// The files of a task that its archive does not hold.
    pub fn private_files(&self, id: TaskId) -> impl Iterator<Item = &PrivateFile> {
        let files = self
            .options
            .archive
            .as_ref()
            .map_or(&[][..], |archive| &archive.private);
        let name = files
            .first()
            .map(|_| self.plan.name(id))
            .unwrap_or_default();
        files.iter().filter(move |file| file.tasks.contains(&name))
    }

    /// One of those that the reader has not brought either.
    pub(super) fn left_out(&self, id: TaskId) -> Option<&PrivateFile> {
        self.private_files(id).find(|file| !file.is_supplied)
    }

    /// Why an output is not there.
    pub fn absence(&self, source: OutputRef) -> Option<&str> {
        match self.unknown.contains(&source) {
            true => Some(UNKNOWN),
            false if self.is_withheld(source) => Some(WITHHELD),
            false => Some(self.outcome(source.task)?.absence()?),
        }
    }

    pub(super) fn stored(&self, source: OutputRef) -> Option<&StoredOutput> {
        let outputs = &self
            .record(source.task)
            .filter(|_| !self.is_withheld(source))?
            .outputs;
        let name = &self.plan.output(source).name;
        outputs.iter().find(|stored| stored.name == *name)
    }

    fn no_output(&self, source: OutputRef) -> StageError {
        let (task, output) = (self.plan.name(source.task), &self.plan.output(source).name);
        StageError::new(format!("{task} has not given its output `{output}`"))
    }

    pub(super) fn partial_key_inputs(&self, id: TaskId) -> Result<PartialKeyInputs, TaskError> {
        let known = |source| match self.stored(source) {
            Some(stored) => InputDigest::Digest(stored.digest),
            None => self.absence(source).map_or(InputDigest::Pending, |reason| {
                InputDigest::Absent(Digest::of(reason.as_bytes()))
            }),
        };
        PartialKeyInputs::of(
            &self.plan,
            id,
            (&self.sources, &self.options.environment),
            known,
        )
    }

    fn complete_key_inputs(&self, id: TaskId) -> Result<KeyInputs, TaskError> {
        let inputs = self.partial_key_inputs(id)?;
        inputs.complete().map_err(|source| self.no_output(source))?;
        Ok(inputs.known)
    }

    pub(super) fn key(&self, id: TaskId) -> Result<Digest, TaskError> {
        if let Some(PrivateFile { path, sha256, .. }) = self.left_out(id) {
            let error = StageError::new(format!("{path} is private, and not in the archive"));
            return Err(TaskError::Missing {
                name: path.clone(),
                optional: false,
                error: error.hint(format!(
                    "if you have it (SHA-256 {sha256}), name its folder with --mirror"
                )),
            });
        }
        let inputs = self.complete_key_inputs(id)?;
        let (key, task) = (inputs.key(), || self.plan.name(id));
        // Settings may hold a secret, and a variable's hash would let a weak one be guessed.
        let is_public = |(name, _): &(&String, _)| !name.starts_with("variable ");
        let parts = || BTreeMap::from_iter(inputs.parts.iter().filter(is_public));
        tracing::debug!(target: "effortlab::key", task = %task(), %key, kind = %inputs.kind, version = inputs.version, parts = ?parts(), "key");
        Ok(key)
    }

    /// The inputs of a task's key that are known on this machine. If it lacks a file, those of its shared result.
    pub fn key_inputs(&self, id: TaskId) -> Option<KeyInputs> {
        let known = self
            .partial_key_inputs(id)
            .ok()
            .filter(|_| self.left_out(id).is_none());
        let recorded = || serde_json::from_str(self.details(id)?.key_inputs.get()).ok();
        known.map(|inputs| inputs.known).or_else(recorded)
    }

    fn artifact(&self, source: OutputRef) -> Result<ArtifactRef, StageError> {
        let stored = self.stored(source).ok_or_else(|| self.no_output(source))?;
        let (task, stored) = (source.task, stored.clone());
        Ok(ArtifactRef { task, stored })
    }

    fn parts(&self, gathering: &Gathering) -> Result<Vec<GatheredPart>, StageError> {
        let part = |(labels, source): (_, OutputRef)| match self.absence(source) {
            Some(reason) => Ok((labels, Err(reason.to_string()))),
            None => Ok((labels, Ok(self.artifact(source)?))),
        };
        gathering.labelled(&self.plan).map(part).collect()
    }

    /// One output of a finished task.
    pub fn table(&self, source: OutputRef) -> Result<Table, Fault> {
        self.artifact(source)
            .and_then(|artifact| self.load_whole(&artifact))
            .map_err(|error| self.plan.fault(source.task, &error))
    }

    /// The outputs of finished tasks, with their labels.
    pub fn gathered(&self, gathering: &Gathering) -> Result<Gathered, Fault> {
        let gathered = self
            .parts(gathering)
            .and_then(|parts| request::gathered(&parts, |artifact| self.load_whole(artifact)));
        gathered.map_err(|error| Fault::new(error.to_string()))
    }

    pub(super) fn request(&self, id: TaskId) -> Result<TaskRequest, TaskError> {
        let task = self.plan.task(id);
        if let Some(objection) = task.config.objections.first() {
            return Err(TaskError::Failed(objection.clone()));
        }
        let key_inputs = self.complete_key_inputs(id)?;
        let mut request = TaskRequest {
            earlier: self.shorter_result(id, &key_inputs),
            key_inputs,
            opaque: Vec::new(),
            inputs: Vec::new(),
            gathers: Vec::new(),
            stacks: Vec::new(),
            producer: self.options.producer.clone(),
            allowed: self.plan.allowed(id),
            suppress: self.plan.suppress(id),
            has_people: self.plan.unsized_metrics(id) == Unsized::OnePerson,
            settled: task.config.common.allow.names().collect(),
        };
        for (port, source) in &task.inputs {
            request.inputs.push((port.clone(), self.artifact(*source)?));
            if matches!(
                self.plan.output(*source).shape,
                Shape::Model | Shape::Object | Shape::Unknown
            ) {
                request.opaque.push(port.clone());
            }
        }
        for (place, gathering) in &task.gathers {
            let from = &gathering.from;
            if gathering.axes.is_some() {
                request.stacks.push((place.clone(), self.parts(gathering)?));
            } else if !request.gathers.iter().any(|(other, _)| other == from) {
                request.gathers.push((from.clone(), self.parts(gathering)?));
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
            let content = self.sources.read(file, &self.options)?;
            Ok((file.source.place.clone(), (name, content)))
        });
        files.collect()
    }

    pub(super) fn task_name(&self, id: TaskId) -> TaskName {
        TaskName {
            owner: self.owner(),
            task: self.plan.name(id),
        }
    }

    pub(super) fn supervisor(&self, id: TaskId) -> Arc<Supervisor> {
        let observer = Arc::clone(&self.options.observer);
        let audience = match self.options.stream {
            true => Audience::Stream(Box::new(move |line| observer(Event::Printed(id, line)))),
            false => Audience::Nobody,
        };
        Arc::new(Supervisor::new(
            &self.options.cancel,
            &self.options.environment,
            audience,
        ))
    }

    /// A task's request, and its context with all that it reads.
    pub(super) fn prepare(
        &self,
        task: TaskId,
        supervisor: &Arc<Supervisor>,
    ) -> Result<(TaskRequest, Context), TaskError> {
        request::start_pool(self.options.jobs);
        let (request, observer) = (self.request(task)?, Arc::clone(&self.options.observer));
        let progress = move |done, total| observer(Event::Progress { task, done, total });
        let mut context = Context {
            files: self.files(task)?,
            supervisor: Arc::clone(supervisor),
            on_progress: Some(Box::new(progress)),
            ..Context::default()
        };
        request.load(&mut context, |artifact| self.load_input(artifact))?;
        request.load_earlier(&mut context, &self.options.store);
        Ok((request, context))
    }

    /// Computes a task on this machine.
    pub(super) fn compute(&self, id: TaskId) -> Result<(Record, Outputs), TaskError> {
        let _span =
            tracing::info_span!(target: "effortlab::task", "task", name = %self.plan.name(id))
                .entered();
        let (supervisor, store) = (self.supervisor(id), &self.options.store);
        let ((request, context), config) =
            (self.prepare(id, &supervisor)?, &self.plan.task(id).config);
        let key = request.key_inputs.key();
        let result = request.execute(Arc::clone(&config.kind), &config.body, context, store);
        if supervisor.has_run_a_program() {
            self.task_name(id)
                .ended(result.is_ok(), store, &key, &supervisor);
        }
        let (encoded, tables) = result?;
        for (output, (stored, (_, table))) in encoded.record.outputs.iter().zip(&tables).enumerate()
        {
            // Outputs that only a gather reads are not kept in memory, where they would accumulate until the sweep ends.
            let mut inputs = self
                .plan
                .dependants(id)
                .flat_map(|next| &self.plan.task(next).inputs);
            if inputs.any(|(_, source)| *source == OutputRef { task: id, output }) {
                self.memory.insert_if_room(stored.digest, table);
            }
        }
        Ok((encoded.record, tables))
    }
}
