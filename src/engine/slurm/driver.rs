//! Submitting ready tasks, and following each job to an answer for every one of them.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fs,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant, SystemTime},
};

use super::{
    Settings,
    commands::{self, Trouble},
    packing::Pace,
    worker::{Answer, Parcel},
};
use crate::{
    engine::{
        Event, Run,
        plan::Resources,
        schedule::{Message, Ticket},
        sources::Unavailable,
    },
    stage::StageError,
    store::{Record, Sealed},
    table::Digest,
};

const TICK: Duration = Duration::from_millis(250);
/// The controller is asked no more often than this.
const POLL: Duration = Duration::from_secs(2);
/// How long a network share may take to show the last answers of a job that ended well, or is no longer listed.
const SHARE_LAG: Duration = Duration::from_secs(20);

struct Attempt {
    ticket: Ticket,
    failures: u32,
    /// Whether its inputs are to be read back and mended before it goes out again.
    suspect: bool,
}

struct Job {
    /// `ARRAY_INDEX`.
    id: String,
    /// Its files, but for their extension.
    stem: PathBuf,
    unanswered: VecDeque<Attempt>,
    answered: usize,
    /// Why it is taken to be over, and when to stop waiting for its answers.
    ended: Option<(String, Instant)>,
}

pub(super) struct Driver<'a> {
    run: &'a Run,
    settings: &'a Settings,
    post: mpsc::Sender<Message>,
    /// The name of all this run's jobs, by which they are listed and cancelled.
    name: String,
    queue: Vec<Attempt>,
    jobs: Vec<Job>,
    paces: HashMap<usize, Pace>,
    arrays: usize,
    polled: Instant,
    outage: Option<Instant>,
    failed: bool,
}

impl<'a> Driver<'a> {
    pub fn new(run: &'a Run, settings: &'a Settings, post: mpsc::Sender<Message>) -> Self {
        let unique =
            Digest::of(format!("{:?} {}", SystemTime::now(), std::process::id()).as_bytes());
        let (name, polled) = (format!("effortlab-{}", unique.short()), Instant::now());
        let (queue, jobs, paces) = Default::default();
        Self {
            run,
            settings,
            post,
            name,
            queue,
            jobs,
            paces,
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
                        suspect: false,
                    }),
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return self.tidy(),
                }
            }
            self.collect();
            if self.run.interrupted() {
                self.abandon(|| Unavailable::Stopped);
            } else if self.failed && !self.run.options.keep_going {
                std::mem::take(&mut self.queue)
                    .into_iter()
                    .for_each(|a| self.answer(a, Err(Unavailable::Stopped)));
            }
            let polls = self.polled.elapsed() > POLL;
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
    fn tidy(&self) {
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

    fn answer(&mut self, attempt: Attempt, result: Result<Record, Unavailable>) {
        self.failed |= matches!(result, Err(Unavailable::Failed(_)));
        drop(self.post.send(Message::Computed(attempt.ticket, result)));
    }

    /// Cancels every job, and answers every task.
    fn abandon(&mut self, why: impl Fn() -> Unavailable) {
        if !self.jobs.is_empty()
            && let Err(trouble) = commands::cancel(&format!("--name={}", self.name))
        {
            self.run.tell(Event::Warning(format!(
                "{trouble}; cancel the jobs with `scancel --name={}`",
                self.name
            )));
        }
        let out: Vec<Attempt> = self
            .jobs
            .drain(..)
            .flat_map(|job| job.unanswered)
            .chain(self.queue.drain(..))
            .collect();
        out.into_iter()
            .for_each(|attempt| self.answer(attempt, Err(why())));
    }

    /// Notes that the controller did not answer. Jobs run on without it, so nothing is concluded for a long while.
    fn endure(&mut self, trouble: &Trouble) {
        if self.outage.is_none() {
            self.run
                .tell(Event::Warning(format!("{trouble}; waiting for Slurm")));
        }
        let limit = self.settings.outage_seconds;
        if self
            .outage
            .get_or_insert_with(Instant::now)
            .elapsed()
            .as_secs()
            >= limit
        {
            self.abandon(|| {
                StageError::new(format!("Slurm was out of reach for {limit} s: {trouble}")).into()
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
            self.run.tell(Event::Warning(format!(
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
        self.answer(attempt, Err(error.into()));
    }

    /// Reads new answers, and gives up on jobs that ended without all of theirs.
    fn collect(&mut self) {
        for mut job in std::mem::take(&mut self.jobs) {
            let text = fs::read_to_string(job.stem.with_extension("answers")).unwrap_or_default();
            let answers = text
                .lines()
                .skip(job.answered)
                .map_while(|line| serde_json::from_str::<Answer>(line).ok());
            for answer in answers {
                let Some(attempt) = job.unanswered.pop_front() else {
                    break;
                };
                job.answered += 1;
                self.receive(attempt, answer, &job);
            }
            match job
                .ended
                .take_if(|(_, deadline)| Instant::now() >= *deadline)
            {
                // Only the task that was running is blamed. Those behind it never had their turn.
                Some((cause, _)) => {
                    if let Some(attempt) = job.unanswered.pop_front() {
                        self.retry(attempt, StageError::new(cause), &job);
                    }
                    self.queue.extend(job.unanswered);
                }
                None if job.unanswered.is_empty() => {}
                None => self.jobs.push(job),
            }
        }
    }

    fn receive(&mut self, attempt: Attempt, answer: Answer, job: &Job) {
        match answer {
            Answer::Done { record, took } => {
                match Sealed::open(record.into(), &attempt.ticket.ingredients.key()) {
                    Some(sealed) => {
                        self.paces
                            .entry(self.run.plan.task(attempt.ticket.id).stage)
                            .or_default()
                            .observe(took);
                        self.answer(attempt, Ok(sealed.record));
                    }
                    None => self.retry(
                        attempt,
                        StageError::new("its job sent a damaged record"),
                        job,
                    ),
                }
            }
            Answer::Failed(error) => self.retry(attempt, error, job),
            Answer::Lost(error) => self.retry(
                Attempt {
                    suspect: true,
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
            Err(trouble) => return self.endure(&trouble),
        };
        if self.queue.is_empty() {
            self.outage = None;
        }
        for job in &mut self.jobs {
            let (cause, lag) = match states.get(&job.id) {
                None => ("its job vanished from the queue".to_owned(), SHARE_LAG),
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
                        SHARE_LAG,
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

    /// Packs the queue into jobs, and submits an array for each set of resources.
    fn submit(&mut self) {
        let mut packs: Vec<Vec<Attempt>> = Vec::new();
        // For each stage and set of resources, its last pack and that one's full size.
        let mut open: BTreeMap<(usize, &Resources), (usize, usize)> = BTreeMap::new();
        let plan = &self.run.plan;
        for attempt in std::mem::take(&mut self.queue) {
            let task = plan.task(attempt.ticket.id);
            let (asks, fresh) = (&task.config.common.resources, attempt.failures == 0);
            let has_room = self.jobs.len() + packs.len() < self.settings.max_jobs.get();
            match open.get(&(task.stage, asks)) {
                Some(&(index, size)) if fresh && packs[index].len() < size => {
                    packs[index].push(attempt)
                }
                _ if !has_room => self.queue.push(attempt),
                _ if !fresh => packs.push(vec![attempt]),
                _ => match self
                    .paces
                    .entry(task.stage)
                    .or_default()
                    .next_pack(asks.time)
                {
                    Some(size) => {
                        open.insert((task.stage, asks), (packs.len(), size));
                        packs.push(vec![attempt]);
                    }
                    None => self.queue.push(attempt),
                },
            }
        }
        let mut arrays: BTreeMap<&Resources, Vec<Vec<(Attempt, Parcel)>>> = BTreeMap::new();
        for pack in packs {
            let asks = &plan.task(pack[0].ticket.id).config.common.resources;
            let mut wrapped = Vec::new();
            for attempt in pack {
                match self.parcel(&attempt) {
                    Ok(parcel) => wrapped.push((attempt, parcel)),
                    Err(why) => self.answer(attempt, Err(why)),
                }
            }
            if !wrapped.is_empty() {
                arrays.entry(asks).or_default().push(wrapped);
            }
        }
        arrays
            .into_iter()
            .for_each(|(asks, array)| self.submit_array(asks, array));
    }

    /// Puts all that the task reads into the store.
    fn parcel(&self, attempt: &Attempt) -> Result<Parcel, Unavailable> {
        let (run, store, id) = (self.run, &self.run.options.store, attempt.ticket.id);
        let order = run.order(id, attempt.ticket.ingredients.clone())?;
        for need in order
            .needs()
            .filter(|need| attempt.suspect || !store.has(&need.stored))
        {
            store.put_table(&need.stored.name, &run.restore(need)?)?;
        }
        let mut files = Vec::new();
        for (place, (name, bytes)) in run.files(id)? {
            files.push((place, name, store.put_object(&bytes)?));
        }
        Ok(Parcel {
            order,
            settings: run.plan.task(id).config.body.to_flow(),
            files,
        })
    }

    fn submit_array(&mut self, asks: &Resources, array: Vec<Vec<(Attempt, Parcel)>>) {
        let (packs, parcels): (Vec<VecDeque<Attempt>>, Vec<Vec<Parcel>>) = array
            .into_iter()
            .map(|pack| pack.into_iter().unzip())
            .unzip();
        self.arrays += 1;
        let store = &self.run.options.store;
        let write = || -> Result<PathBuf, StageError> {
            let folder = store.job_folder(&format!("{}/{}", self.name, self.arrays))?;
            for (index, parcels) in parcels.iter().enumerate() {
                fs::write(
                    folder.join(format!("{index}.json")),
                    serde_json::to_vec(parcels)?,
                )?;
            }
            Ok(folder)
        };
        let root = std::path::absolute(store.root()).unwrap_or_default();
        let folder = write()
            .map_err(|error| Trouble::Lasting(format!("cannot write the job's files: {error}")));
        match folder.and_then(|f| {
            Ok((
                commands::submit(&self.name, &f, &root, packs.len(), asks, self.settings)?,
                f,
            ))
        }) {
            Ok((array, folder)) => {
                self.outage = None;
                let (tasks, jobs) = (parcels.iter().map(Vec::len).sum::<usize>(), packs.len());
                self.run.tell(Event::Notice(format!(
                    "submitted Slurm array {array}: {tasks} tasks in {jobs} jobs"
                )));
                self.jobs
                    .extend(packs.into_iter().enumerate().map(|(index, unanswered)| {
                        let (id, stem) =
                            (format!("{array}_{index}"), folder.join(index.to_string()));
                        Job {
                            id,
                            stem,
                            unanswered,
                            answered: 0,
                            ended: None,
                        }
                    }));
            }
            Err(trouble @ Trouble::Passing(_)) => {
                for attempt in packs.into_iter().flatten() {
                    self.paces
                        .entry(self.run.plan.task(attempt.ticket.id).stage)
                        .or_default()
                        .withdraw();
                    self.queue.push(attempt);
                }
                self.endure(&trouble);
            }
            Err(trouble) => packs.into_iter().flatten().for_each(|attempt| {
                self.answer(attempt, Err(StageError::new(trouble.to_string()).into()))
            }),
        }
    }
}
