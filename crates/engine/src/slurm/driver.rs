//! Takes ready tasks, polls their jobs, and collects a result for every task.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, mem::take, path::PathBuf, thread::Scope};

use itertools::Itertools;

use super::commands::{self, JobId, SlurmError};
use super::{batch::BatchSizer, state::JobState, throttle::Throttle, worker::WorkerResult};
use crate::outcome::{TaskError, TaskResult};
use crate::{Event, Run, SlurmSettings, TaskId};
use effortlab_pipeline::kind::StageError;
use effortlab_store::{EncodedRecord, Record};
use effortlab_table::Digest;

const TICK: Duration = Duration::from_millis(250);
/// The time between two requests for the jobs' states grows from the first to the second. Results need no request.
const POLL_INTERVALS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];

pub(super) struct Attempt {
    pub task: TaskId,
    key: Digest,
    pub failures: u32,
    /// Whether to verify and repair its inputs before it is submitted again.
    pub verify_inputs: bool,
}

pub(super) struct Job {
    slurm: JobId,
    /// The path of its files, without the extension.
    stem: PathBuf,
    pending: VecDeque<Attempt>,
    received: usize,
    /// Since when it has waited for what it can never get.
    stuck: Option<Instant>,
    /// Why the job is considered ended, and when to stop waiting for its results.
    ended: Option<(String, Instant)>,
    /// Whether Slurm may still hold it once it is given up.
    needs_cancelling: bool,
}

impl Job {
    pub fn new(slurm: JobId, stem: PathBuf, pending: VecDeque<Attempt>) -> Self {
        Self {
            slurm,
            stem,
            pending,
            received: 0,
            stuck: None,
            ended: None,
            needs_cancelling: false,
        }
    }

    /// Takes in what `squeue` says. `lag` is how long its last results may take to show.
    fn observe(&mut self, state: Option<&JobState>, lag: Duration) {
        let patience = state.and_then(JobState::is_stuck_after);
        self.stuck = patience.map(|_| self.stuck.unwrap_or_else(Instant::now));
        let is_stuck = self
            .stuck
            .zip(patience)
            .is_some_and(|(since, limit)| since.elapsed() >= limit);
        self.needs_cancelling = is_stuck || state.is_none();
        let (cause, lag) = match state {
            None => ("vanished from the queue".to_owned(), lag),
            Some(JobState { reason, .. }) if is_stuck => (
                format!("can never start ({reason}); check its `resources`, and `slurm.arguments`"),
                Duration::ZERO,
            ),
            Some(state) if state.has_ended() => match state.name.as_str() {
                "TIMEOUT" => ("ran out of time; raise `resources.time`".into(), TICK),
                "OUT_OF_MEMORY" => ("ran out of memory; raise `resources.memory`".into(), TICK),
                "COMPLETED" => (
                    "ended without an answer; do the nodes see the cache folder?".into(),
                    lag,
                ),
                other => (format!("ended as {other}"), TICK),
            },
            Some(_) => return self.ended = None,
        };
        self.ended.get_or_insert((cause, Instant::now() + lag));
    }
}

pub struct Driver<'a> {
    pub(super) run: &'a Run,
    pub(super) settings: &'a SlurmSettings,
    results: &'a mpsc::Sender<(TaskId, TaskResult)>,
    /// The name of all this run's jobs, by which they are listed and cancelled.
    pub(super) name: String,
    pub(super) queue: Vec<Attempt>,
    pub(super) jobs: Vec<Job>,
    sizers: HashMap<usize, BatchSizer>,
    pub(super) throttle: Throttle,
    pub(super) arrays: usize,
    polled: Instant,
    poll_interval: Duration,
    last_end: Option<Instant>,
    pub(super) outage: Option<Instant>,
    notices: HashSet<String>,
    failed: bool,
}

impl<'a> Driver<'a> {
    /// Starts the driver's thread. It gives a result for every task and key sent to it, and exits when their sender is dropped.
    pub(crate) fn spawn(
        scope: &'a Scope<'a, '_>,
        run: &'a Run,
        settings: &'a SlurmSettings,
        results: &'a mpsc::Sender<(TaskId, TaskResult)>,
    ) -> mpsc::Sender<(TaskId, Digest)> {
        let unique =
            Digest::of(format!("{:?} {}", SystemTime::now(), std::process::id()).as_bytes());
        let (name, polled) = (format!("effortlab-{}", unique.short()), Instant::now());
        let (queue, jobs, sizers, notices) = Default::default();
        let driver = Self {
            run,
            settings,
            results,
            name,
            queue,
            jobs,
            sizers,
            arrays: 0,
            throttle: Throttle::new(polled),
            polled,
            poll_interval: POLL_INTERVALS[0],
            last_end: None,
            notices,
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
            let polls = self.polled.elapsed() > self.poll_interval;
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

    pub(super) fn notify_once(&mut self, notice: String) {
        if self.notices.insert(notice.clone()) {
            self.run.emit(Event::Notice(notice));
        }
    }

    pub(super) fn has_lately_ended_a_job(&self) -> bool {
        self.last_end
            .is_some_and(|end| end.elapsed() < Duration::from_secs(60))
    }

    /// The clusters that have jobs of ours; `None` is the local one.
    fn clusters(&self) -> HashSet<Option<String>> {
        self.jobs
            .iter()
            .map(|job| job.slurm.cluster.clone())
            .collect()
    }

    pub(super) fn reply(&mut self, attempt: Attempt, result: Result<Record, TaskError>) {
        self.failed |= matches!(result, Err(TaskError::Failed(_)));
        drop(
            self.results
                .send((attempt.task, TaskResult::Computed(result))),
        );
    }

    /// Cancels every job, and ends every outstanding task with this error.
    fn cancel_all(&mut self, why: impl Fn() -> TaskError) {
        let all = format!("--name={}", self.name);
        for cluster in self.clusters() {
            if let Err(error) = commands::cancel(&all, cluster.as_deref()) {
                let there = cluster.map_or(String::new(), |name| format!(" --clusters={name}"));
                self.run.warn(format!(
                    "{error}; cancel the jobs with `scancel {all}{there}`"
                ));
            }
        }
        let submitted = take(&mut self.jobs).into_iter().flat_map(|job| job.pending);
        for attempt in submitted.chain(take(&mut self.queue)) {
            self.reply(attempt, Err(why()));
        }
    }

    /// Records that the controller did not respond. Jobs keep running without it, so tasks fail only after `outage_seconds`.
    pub(super) fn record_outage(&mut self, error: &SlurmError) {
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
        tracing::info!(target: "effortlab::slurm", job = %job.slurm.id, task = %self.run.plan.name(attempt.task), attempt = attempt.failures, "attempt failed");
        if attempt.failures <= self.settings.retries {
            let task = self.run.plan.name(attempt.task);
            let cause = error.message.lines().next().unwrap_or_default();
            self.run
                .warn(format!("{task} will be tried again: {cause}"));
            return self.queue.push(attempt);
        }
        let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
        let tail = text.lines().tail(10).join("\n");
        let (tries, id) = (attempt.failures, &job.slurm.id);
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
                    if job.needs_cancelling {
                        drop(commands::cancel(
                            &job.slurm.id,
                            job.slurm.cluster.as_deref(),
                        ));
                    }
                    if let Some(attempt) = job.pending.pop_front() {
                        self.retry(attempt, StageError::new(format!("its job {cause}")), &job);
                    }
                    self.queue.extend(job.pending);
                }
                None if job.pending.is_empty() => {}
                None => {
                    self.jobs.push(job);
                    continue;
                }
            }
            self.last_end = Some(Instant::now());
            self.throttle.job_ended(Instant::now());
        }
    }

    pub(super) fn sizer(&mut self, task: TaskId) -> &mut BatchSizer {
        let stage = self.run.plan.task(task).stage;
        self.sizers.entry(stage).or_default()
    }

    fn receive(&mut self, mut attempt: Attempt, result: WorkerResult, job: &Job) {
        tracing::debug!(target: "effortlab::slurm", job = %job.slurm.id, task = %self.run.plan.name(attempt.task), "result received");
        attempt.verify_inputs |= matches!(result, WorkerResult::Lost(_));
        let error = match result {
            WorkerResult::Done { record, took } => {
                let encoded = EncodedRecord::decode(record.into());
                if let Some(encoded) = encoded.filter(|one| one.record.task_key() == attempt.key) {
                    self.sizer(attempt.task).observe(took);
                    // The worker has stored it, but NFS may remember that this machine found nothing there.
                    drop(self.run.options.store.put_record(&encoded));
                    return self.reply(attempt, Ok(encoded.record));
                }
                StageError::new("its job sent a damaged record")
            }
            WorkerResult::Failed(error) | WorkerResult::Lost(error) => error,
        };
        self.retry(attempt, error, job);
    }

    fn poll(&mut self) {
        self.poll_interval = self.poll_interval.mul_f64(1.2).min(POLL_INTERVALS[1]);
        let lag = Duration::from_secs(self.settings.filesystem_seconds.into());
        let mut reasons = Vec::new();
        for cluster in self.clusters() {
            let states = match commands::states(&self.name, cluster.as_deref()) {
                Ok(states) => states,
                Err(error) => return self.record_outage(&error),
            };
            for job in self
                .jobs
                .iter_mut()
                .filter(|job| job.slurm.cluster == cluster)
            {
                let state = states.get(&job.slurm.id);
                tracing::debug!(target: "effortlab::slurm", job = %job.slurm.id, state = state.map(|s| &*s.name), reason = state.map(|s| &*s.reason), "polled");
                job.observe(state, lag);
                reasons.extend(state.and_then(JobState::waits_for).map(String::from));
            }
        }
        // The controller answers. If `sbatch` goes on failing, its outage starts anew and ends no running job.
        self.outage = None;
        for reason in reasons {
            self.notify_once(format!("a job waits in Slurm's queue: {reason}"));
        }
    }
}
