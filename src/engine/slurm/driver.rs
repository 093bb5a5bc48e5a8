//! Submits ready tasks as jobs, polls them, and collects a result for every task.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, mem::take, path::PathBuf, thread::Scope};

use super::batch::BatchSizer;
use super::commands::{self, SlurmError};
use super::worker::{WorkItem, WorkerResult};
use crate::engine::outcome::{TaskError, TaskResult};
use crate::engine::{Event, Run, SlurmSettings, TaskId, plan::Resources};
use crate::stage::StageError;
use crate::store::{EncodedRecord, Record};
use crate::table::Digest;

const TICK: Duration = Duration::from_millis(250);
/// The minimum time between two requests to the controller.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long a network file system may take to show the last results of a job that completed or left the queue.
const FILESYSTEM_LAG: Duration = Duration::from_secs(20);

struct Attempt {
    task: TaskId,
    key: Digest,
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

pub struct Driver<'a> {
    run: &'a Run,
    settings: &'a SlurmSettings,
    results: &'a mpsc::Sender<(TaskId, TaskResult)>,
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
    /// Starts the driver's thread. It gives a result for every task and key sent to it, and exits when their sender is dropped.
    pub(in crate::engine) fn spawn(
        scope: &'a Scope<'a, '_>,
        run: &'a Run,
        settings: &'a SlurmSettings,
        results: &'a mpsc::Sender<(TaskId, TaskResult)>,
    ) -> mpsc::Sender<(TaskId, Digest)> {
        let unique =
            Digest::of(format!("{:?} {}", SystemTime::now(), std::process::id()).as_bytes());
        let (name, polled) = (format!("effortlab-{}", unique.short()), Instant::now());
        let (queue, jobs, sizers) = Default::default();
        let driver = Self {
            run,
            settings,
            results,
            name,
            queue,
            jobs,
            sizers,
            arrays: 0,
            polled,
            outage: None,
            failed: false,
        };
        let (sender, tasks) = mpsc::channel();
        scope.spawn(move || driver.serve(&tasks));
        sender
    }

    fn serve(mut self, tasks: &mpsc::Receiver<(TaskId, Digest)>) {
        loop {
            let until = Instant::now() + TICK;
            loop {
                match tasks.recv_timeout(until.saturating_duration_since(Instant::now())) {
                    Ok((task, key)) => self.queue.push(Attempt {
                        task,
                        key,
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
                take(&mut self.queue)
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
            let folder = self.run.options.store.job_folder(&self.name);
            drop(folder.map(fs::remove_dir_all));
        }
    }

    fn reply(&mut self, attempt: Attempt, result: Result<Record, TaskError>) {
        self.failed |= matches!(result, Err(TaskError::Failed(_)));
        drop(
            self.results
                .send((attempt.task, TaskResult::Computed(result))),
        );
    }

    /// Cancels every job, and ends every outstanding task with this error.
    fn cancel_all(&mut self, why: impl Fn() -> TaskError) {
        let all = format!("--name={}", self.name);
        if !self.jobs.is_empty()
            && let Err(error) = commands::cancel(&all)
        {
            self.run
                .warn(format!("{error}; cancel the jobs with `scancel {all}`"));
        }
        let submitted = take(&mut self.jobs).into_iter().flat_map(|job| job.pending);
        for attempt in submitted.chain(take(&mut self.queue)) {
            self.reply(attempt, Err(why()));
        }
    }

    /// Records that the controller did not respond. Jobs keep running without it, so tasks fail only after `outage_seconds`.
    fn record_outage(&mut self, error: &SlurmError) {
        if self.outage.is_none() {
            self.run.warn(format!("{error}; waiting for Slurm"));
        }
        let limit = self.settings.outage_seconds;
        let since = self.outage.get_or_insert_with(Instant::now);
        if since.elapsed().as_secs() >= limit {
            self.cancel_all(|| {
                StageError::new(format!("Slurm was out of reach for {limit} s: {error}")).into()
            });
        }
    }

    fn retry(&mut self, mut attempt: Attempt, mut error: StageError, job: &Job) {
        let log = job.stem.with_extension("log");
        attempt.failures += 1;
        tracing::info!(target: "effortlab::slurm", job = %job.id, task = %self.run.plan.name(attempt.task), attempt = attempt.failures, "attempt failed");
        if attempt.failures <= self.settings.retries {
            let task = self.run.plan.name(attempt.task);
            let cause = error.message.lines().next().unwrap_or_default();
            self.run
                .warn(format!("{task} will be tried again: {cause}"));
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
        for mut job in take(&mut self.jobs) {
            let text = fs::read_to_string(job.stem.with_extension("answers")).unwrap_or_default();
            let results = text
                .lines()
                .skip(job.received)
                .map_while(|line| serde_json::from_str::<WorkerResult>(line).ok());
            for result in results {
                let Some(attempt) = job.pending.pop_front() else {
                    break;
                };
                job.received += 1;
                self.receive(attempt, result, &job);
            }
            match job
                .ended
                .take_if(|(_, deadline)| Instant::now() >= *deadline)
            {
                // Only the task that was running uses up a retry. The later ones never started.
                Some((cause, _)) => {
                    if let Some(attempt) = job.pending.pop_front() {
                        self.retry(attempt, StageError::new(format!("its job {cause}")), &job);
                    }
                    self.queue.extend(job.pending);
                }
                None if job.pending.is_empty() => {}
                None => self.jobs.push(job),
            }
        }
    }

    fn sizer(&mut self, task: TaskId) -> &mut BatchSizer {
        let stage = self.run.plan.task(task).stage;
        self.sizers.entry(stage).or_default()
    }

    fn receive(&mut self, mut attempt: Attempt, result: WorkerResult, job: &Job) {
        tracing::debug!(target: "effortlab::slurm", job = %job.id, task = %self.run.plan.name(attempt.task), "result received");
        attempt.verify_inputs |= matches!(result, WorkerResult::Lost(_));
        let error = match result {
            WorkerResult::Done { record, took } => {
                if let Some(encoded) = EncodedRecord::open(record.into(), &attempt.key) {
                    self.sizer(attempt.task).observe(took);
                    return self.reply(attempt, Ok(encoded.record));
                }
                StageError::new("its job sent a damaged record")
            }
            WorkerResult::Failed(error) | WorkerResult::Lost(error) => error,
        };
        self.retry(attempt, error, job);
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
            let state = states.get(&job.id);
            tracing::debug!(target: "effortlab::slurm", job = %job.id, state = state.map(|s| &*s.name), reason = state.map(|s| &*s.reason), "polled");
            let (cause, lag) = match state {
                None => ("vanished from the queue".to_owned(), FILESYSTEM_LAG),
                Some(state) if state.is_stuck() => {
                    drop(commands::cancel(&job.id));
                    let reason = &state.reason;
                    let cause = format!("can never start ({reason}); check its `resources`");
                    (cause, Duration::ZERO)
                }
                Some(state) if state.has_ended() => match state.name.as_str() {
                    "TIMEOUT" => ("ran out of time; raise `resources.time`".into(), TICK),
                    "OUT_OF_MEMORY" => ("ran out of memory; raise `resources.memory`".into(), TICK),
                    "COMPLETED" => (
                        "ended without an answer; do the nodes see the cache folder?".into(),
                        FILESYSTEM_LAG,
                    ),
                    other => (format!("ended as {other}"), TICK),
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
        for attempt in take(&mut self.queue) {
            let task = plan.task(attempt.task);
            let (resources, fresh) = (&task.config.common.resources, attempt.failures == 0);
            let has_room = self.jobs.len() + batches.len() < self.settings.max_jobs.get();
            match open.get(&(task.stage, resources)) {
                Some(&(index, size)) if fresh && batches[index].len() < size => {
                    batches[index].push(attempt)
                }
                _ if !has_room => self.queue.push(attempt),
                _ if !fresh => batches.push(vec![attempt]),
                _ => match self.sizer(attempt.task).next_size(resources.time) {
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
            let resources = &plan.task(batch[0].task).config.common.resources;
            let mut items = Vec::new();
            for attempt in batch {
                match self.work_item(&attempt) {
                    Ok(item) => items.push((attempt, item)),
                    Err(why) => self.reply(attempt, Err(why)),
                }
            }
            if !items.is_empty() {
                arrays.entry(resources).or_default().push(items);
            }
        }
        for (resources, array) in arrays {
            self.submit_array(resources, array);
        }
    }

    /// Builds a task's work item, and puts everything that the task reads into the store.
    fn work_item(&self, attempt: &Attempt) -> Result<WorkItem, TaskError> {
        let (run, store, id) = (self.run, &self.run.options.store, attempt.task);
        let _span =
            tracing::debug_span!(target: "effortlab::slurm", "stage in", name = %run.plan.name(id))
                .entered();
        let request = run.request(id)?;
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
                let file = folder.join(format!("{index}.json"));
                fs::write(file, serde_json::to_vec(items)?)?;
            }
            Ok(folder)
        };
        let root = std::path::absolute(store.root()).unwrap_or_default();
        let folder = write().map_err(|error| {
            SlurmError::Permanent(format!("cannot write the job's files: {error}"))
        });
        let (name, jobs) = (&self.name, batches.len());
        let submit = |folder: PathBuf| {
            let array = commands::submit(name, &folder, &root, jobs, resources, self.settings)?;
            Ok((array, folder))
        };
        match folder.and_then(submit) {
            Ok((array, folder)) => {
                self.outage = None;
                let tasks: usize = items.iter().map(Vec::len).sum();
                let notice = format!("submitted Slurm array {array}: {tasks} tasks in {jobs} jobs");
                self.run.emit(Event::Notice(notice));
                tracing::info!(target: "effortlab::slurm", %array, tasks, jobs, "submitted");
                for (index, pending) in batches.into_iter().enumerate() {
                    self.jobs.push(Job {
                        id: format!("{array}_{index}"),
                        stem: folder.join(index.to_string()),
                        pending,
                        received: 0,
                        ended: None,
                    });
                }
            }
            Err(error @ SlurmError::Transient(_)) => {
                for attempt in batches.into_iter().flatten() {
                    self.sizer(attempt.task).reset_probes();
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
