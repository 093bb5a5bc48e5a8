//! Submits ready tasks as jobs, polls them, and collects a result for every task.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fs,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant, SystemTime},
};

use super::{
    Settings,
    batch::BatchSizer,
    commands::{self, SlurmError},
    worker::{WorkItem, WorkerResult},
};
use crate::{
    engine::{
        Event, Run,
        plan::Resources,
        schedule::{Message, Ticket},
        sources::TaskError,
    },
    stage::StageError,
    store::{EncodedRecord, Record},
    table::Digest,
};

const TICK: Duration = Duration::from_millis(250);
/// The minimum time between two requests to the controller.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long a network file system may take to show the last results of a job that completed or left the queue.
const FILESYSTEM_LAG: Duration = Duration::from_secs(20);

struct Attempt {
    ticket: Ticket,
    failures: u32,
    /// Whether to verify and repair its inputs before it is submitted again.
    verify_inputs: bool,
}

struct Job {
    /// `ARRAY_INDEX`.
    id: String,
    /// The path of its files, without the extension.
    stem: PathBuf,
    pending: VecDeque<Attempt>,
    received: usize,
    /// Why the job is considered ended, and when to stop waiting for its results.
    ended: Option<(String, Instant)>,
}

pub(super) struct Driver<'a> {
    run: &'a Run,
    settings: &'a Settings,
    sender: mpsc::Sender<Message>,
    /// The name of all this run's jobs, by which they are listed and cancelled.
    name: String,
    queue: Vec<Attempt>,
    jobs: Vec<Job>,
    sizers: HashMap<usize, BatchSizer>,
    arrays: usize,
    polled: Instant,
    outage: Option<Instant>,
    failed: bool,
}

impl<'a> Driver<'a> {
    pub fn new(run: &'a Run, settings: &'a Settings, sender: mpsc::Sender<Message>) -> Self {
        let unique =
            Digest::of(format!("{:?} {}", SystemTime::now(), std::process::id()).as_bytes());
        let (name, polled) = (format!("effortlab-{}", unique.short()), Instant::now());
        let (queue, jobs, sizers) = Default::default();
        Self {
            run,
            settings,
            sender,
            name,
            queue,
            jobs,
            sizers,
            arrays: 0,
            polled,
            outage: None,
            failed: false,
        }
    }

    pub fn serve(mut self, tickets: &mpsc::Receiver<Ticket>) {
        loop {
            let until = Instant::now() + TICK;
            loop {
                match tickets.recv_timeout(until.saturating_duration_since(Instant::now())) {
                    Ok(ticket) => self.queue.push(Attempt {
                        ticket,
                        failures: 0,
                        verify_inputs: false,
                    }),
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return self.clean_up(),
                }
            }
            self.collect();
            if self.run.interrupted() {
                self.cancel_all(|| TaskError::Stopped);
            } else if self.failed && !self.run.options.keep_going {
                std::mem::take(&mut self.queue)
                    .into_iter()
                    .for_each(|a| self.reply(a, Err(TaskError::Stopped)));
            }
            let polls = self.polled.elapsed() > POLL_INTERVAL;
            if polls && !self.jobs.is_empty() {
                self.poll();
            }
            if polls || self.outage.is_none() {
                self.submit();
            }
            if polls {
                self.polled = Instant::now();
            }
        }
    }

    /// The job files are kept only where a failure names its log.
    fn clean_up(&self) {
        if self.arrays > 0 && !self.failed {
            drop(
                self.run
                    .options
                    .store
                    .job_folder(&self.name)
                    .map(fs::remove_dir_all),
            );
        }
    }

    fn reply(&mut self, attempt: Attempt, result: Result<Record, TaskError>) {
        self.failed |= matches!(result, Err(TaskError::Failed(_)));
        drop(self.sender.send(Message::Computed(attempt.ticket, result)));
    }

    /// Cancels every job, and ends every outstanding task with this error.
    fn cancel_all(&mut self, why: impl Fn() -> TaskError) {
        if !self.jobs.is_empty()
            && let Err(error) = commands::cancel(&format!("--name={}", self.name))
        {
            self.run.emit(Event::Warning(format!(
                "{error}; cancel the jobs with `scancel --name={}`",
                self.name
            )));
        }
        let out: Vec<Attempt> = self
            .jobs
            .drain(..)
            .flat_map(|job| job.pending)
            .chain(self.queue.drain(..))
            .collect();
        out.into_iter()
            .for_each(|attempt| self.reply(attempt, Err(why())));
    }

    /// Records that the controller did not respond. Jobs keep running without it, so tasks fail only after `outage_seconds`.
    fn record_outage(&mut self, error: &SlurmError) {
        if self.outage.is_none() {
            self.run
                .emit(Event::Warning(format!("{error}; waiting for Slurm")));
        }
        let limit = self.settings.outage_seconds;
        if self
            .outage
            .get_or_insert_with(Instant::now)
            .elapsed()
            .as_secs()
            >= limit
        {
            self.cancel_all(|| {
                StageError::new(format!("Slurm was out of reach for {limit} s: {error}")).into()
            });
        }
    }

    fn retry(&mut self, mut attempt: Attempt, mut error: StageError, job: &Job) {
        let log = job.stem.with_extension("log");
        attempt.failures += 1;
        if attempt.failures <= self.settings.retries {
            let (task, cause) = (
                self.run.plan.name(attempt.ticket.id),
                error.message.lines().next().unwrap_or_default(),
            );
            self.run.emit(Event::Warning(format!(
                "{task} will be tried again: {cause}"
            )));
            return self.queue.push(attempt);
        }
        let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
        let lines: Vec<&str> = text.lines().collect();
        let tail = lines[lines.len().saturating_sub(10)..].join("\n");
        let (tries, id) = (attempt.failures, &job.id);
        error.message += &format!(
            "\ntry {tries} was Slurm job {id}; its log is {}\n{tail}",
            log.display()
        );
        self.reply(attempt, Err(error.into()));
    }

    /// Reads new results, and handles jobs that ended without giving all of theirs.
    fn collect(&mut self) {
        for mut job in std::mem::take(&mut self.jobs) {
            let text = fs::read_to_string(job.stem.with_extension("answers")).unwrap_or_default();
            let results = text
                .lines()
                .skip(job.received)
                .map_while(|line| serde_json::from_str::<WorkerResult>(line).ok());
            for reply in results {
                let Some(attempt) = job.pending.pop_front() else {
                    break;
                };
                job.received += 1;
                self.receive(attempt, reply, &job);
            }
            match job
                .ended
                .take_if(|(_, deadline)| Instant::now() >= *deadline)
            {
                // Only the task that was running uses up a retry. The later ones never started.
                Some((cause, _)) => {
                    if let Some(attempt) = job.pending.pop_front() {
                        self.retry(attempt, StageError::new(cause), &job);
                    }
                    self.queue.extend(job.pending);
                }
                None if job.pending.is_empty() => {}
                None => self.jobs.push(job),
            }
        }
    }

    fn receive(&mut self, attempt: Attempt, reply: WorkerResult, job: &Job) {
        match reply {
            WorkerResult::Done { record, took } => {
                match EncodedRecord::open(record.into(), &attempt.ticket.key_inputs.key()) {
                    Some(encoded) => {
                        self.sizers
                            .entry(self.run.plan.task(attempt.ticket.id).stage)
                            .or_default()
                            .observe(took);
                        self.reply(attempt, Ok(encoded.record));
                    }
                    None => self.retry(
                        attempt,
                        StageError::new("its job sent a damaged record"),
                        job,
                    ),
                }
            }
            WorkerResult::Failed(error) => self.retry(attempt, error, job),
            WorkerResult::Lost(error) => self.retry(
                Attempt {
                    verify_inputs: true,
                    ..attempt
                },
                error,
                job,
            ),
        }
    }

    fn poll(&mut self) {
        let states = match commands::states(&self.name) {
            Ok(states) => states,
            Err(error) => return self.record_outage(&error),
        };
        if self.queue.is_empty() {
            self.outage = None;
        }
        for job in &mut self.jobs {
            let (cause, lag) = match states.get(&job.id) {
                None => ("its job vanished from the queue".to_owned(), FILESYSTEM_LAG),
                Some(state) if state.is_stuck() => {
                    drop(commands::cancel(&job.id));
                    (
                        format!(
                            "its job can never start ({}); check its `resources`",
                            state.reason
                        ),
                        Duration::ZERO,
                    )
                }
                Some(state) if state.has_ended() => match state.name.as_str() {
                    "TIMEOUT" => (
                        "its job ran out of time; raise `resources.time`".to_owned(),
                        TICK,
                    ),
                    "OUT_OF_MEMORY" => (
                        "its job ran out of memory; raise `resources.memory`".to_owned(),
                        TICK,
                    ),
                    "COMPLETED" => (
                        "its job ended without an answer; do the nodes see the cache folder?"
                            .to_owned(),
                        FILESYSTEM_LAG,
                    ),
                    other => (format!("its job ended as {other}"), TICK),
                },
                Some(_) => {
                    job.ended = None;
                    continue;
                }
            };
            job.ended.get_or_insert((cause, Instant::now() + lag));
        }
    }

    /// Batches the queued tasks into jobs, and submits an array for each set of resources.
    fn submit(&mut self) {
        let mut batches: Vec<Vec<Attempt>> = Vec::new();
        // For each stage and set of resources, the index and capacity of its last batch.
        let mut open: BTreeMap<(usize, &Resources), (usize, usize)> = BTreeMap::new();
        let plan = &self.run.plan;
        for attempt in std::mem::take(&mut self.queue) {
            let task = plan.task(attempt.ticket.id);
            let (resources, fresh) = (&task.config.common.resources, attempt.failures == 0);
            let has_room = self.jobs.len() + batches.len() < self.settings.max_jobs.get();
            match open.get(&(task.stage, resources)) {
                Some(&(index, size)) if fresh && batches[index].len() < size => {
                    batches[index].push(attempt)
                }
                _ if !has_room => self.queue.push(attempt),
                _ if !fresh => batches.push(vec![attempt]),
                _ => match self
                    .sizers
                    .entry(task.stage)
                    .or_default()
                    .next_size(resources.time)
                {
                    Some(size) => {
                        open.insert((task.stage, resources), (batches.len(), size));
                        batches.push(vec![attempt]);
                    }
                    None => self.queue.push(attempt),
                },
            }
        }
        let mut arrays: BTreeMap<&Resources, Vec<Vec<(Attempt, WorkItem)>>> = BTreeMap::new();
        for batch in batches {
            let resources = &plan.task(batch[0].ticket.id).config.common.resources;
            let mut items = Vec::new();
            for attempt in batch {
                match self.item(&attempt) {
                    Ok(item) => items.push((attempt, item)),
                    Err(why) => self.reply(attempt, Err(why)),
                }
            }
            if !items.is_empty() {
                arrays.entry(resources).or_default().push(items);
            }
        }
        arrays
            .into_iter()
            .for_each(|(resources, array)| self.submit_array(resources, array));
    }

    /// Builds a task's work item, and puts everything that the task reads into the store.
    fn item(&self, attempt: &Attempt) -> Result<WorkItem, TaskError> {
        let (run, store, id) = (self.run, &self.run.options.store, attempt.ticket.id);
        let request = run.request(id, attempt.ticket.key_inputs.clone())?;
        for artifact in request
            .artifacts()
            .filter(|artifact| attempt.verify_inputs || !store.has(&artifact.stored))
        {
            store.put_table(&artifact.stored.name, &run.restore(artifact)?)?;
        }
        let mut files = Vec::new();
        for (place, (name, bytes)) in run.files(id)? {
            files.push((place, name, store.put_object(&bytes)?));
        }
        Ok(WorkItem {
            request,
            settings: run.plan.task(id).config.body.to_flow(),
            files,
        })
    }

    fn submit_array(&mut self, resources: &Resources, array: Vec<Vec<(Attempt, WorkItem)>>) {
        let (batches, items): (Vec<VecDeque<Attempt>>, Vec<Vec<WorkItem>>) = array
            .into_iter()
            .map(|batch| batch.into_iter().unzip())
            .unzip();
        self.arrays += 1;
        let store = &self.run.options.store;
        let write = || -> Result<PathBuf, StageError> {
            let folder = store.job_folder(&format!("{}/{}", self.name, self.arrays))?;
            for (index, items) in items.iter().enumerate() {
                fs::write(
                    folder.join(format!("{index}.json")),
                    serde_json::to_vec(items)?,
                )?;
            }
            Ok(folder)
        };
        let root = std::path::absolute(store.root()).unwrap_or_default();
        let folder = write().map_err(|error| {
            SlurmError::Permanent(format!("cannot write the job's files: {error}"))
        });
        match folder.and_then(|f| {
            Ok((
                commands::submit(
                    &self.name,
                    &f,
                    &root,
                    batches.len(),
                    resources,
                    self.settings,
                )?,
                f,
            ))
        }) {
            Ok((array, folder)) => {
                self.outage = None;
                let (tasks, jobs) = (items.iter().map(Vec::len).sum::<usize>(), batches.len());
                self.run.emit(Event::Notice(format!(
                    "submitted Slurm array {array}: {tasks} tasks in {jobs} jobs"
                )));
                self.jobs
                    .extend(batches.into_iter().enumerate().map(|(index, pending)| {
                        let (id, stem) =
                            (format!("{array}_{index}"), folder.join(index.to_string()));
                        Job {
                            id,
                            stem,
                            pending,
                            received: 0,
                            ended: None,
                        }
                    }));
            }
            Err(error @ SlurmError::Transient(_)) => {
                for attempt in batches.into_iter().flatten() {
                    self.sizers
                        .entry(self.run.plan.task(attempt.ticket.id).stage)
                        .or_default()
                        .reset_probes();
                    self.queue.push(attempt);
                }
                self.record_outage(&error);
            }
            Err(error) => batches.into_iter().flatten().for_each(|attempt| {
                self.reply(attempt, Err(StageError::new(error.to_string()).into()))
            }),
        }
    }
}
