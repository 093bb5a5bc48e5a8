//! Batches the driver's queued tasks into jobs, and submits them as arrays.

use std::collections::{BTreeMap, VecDeque};
use std::{fs, mem::take, path::PathBuf, time::Instant};

use super::commands::{self, JobId, SlurmError};
use super::driver::{Attempt, Driver, Job};
use super::worker::WorkItem;
use crate::{Event, outcome::TaskError, plan::Resources};
use effortlab_pipeline::kind::StageError;
use effortlab_store::{Storage, StoredOutput};

impl Driver<'_> {
    /// Batches the queued tasks into jobs, and submits an array for each set of resources.
    pub(super) fn submit(&mut self) {
        let room = self.settings.max_jobs.get().saturating_sub(self.jobs.len());
        let room = room.min(self.throttle.room(Instant::now()));
        let mut batches: Vec<Vec<Attempt>> = Vec::new();
        // For each stage and set of resources, the index and capacity of its last batch.
        let mut open: BTreeMap<(usize, &Resources), (usize, usize)> = BTreeMap::new();
        let plan = &self.run.plan;
        for attempt in take(&mut self.queue) {
            let task = plan.task(attempt.task);
            let (resources, fresh) = (&task.config.common.resources, attempt.failures == 0);
            let has_room = batches.len() < room;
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
        let mut request = run.request(id)?;
        for artifact in request
            .artifacts()
            .filter(|artifact| attempt.verify_inputs || !store.has(&artifact.stored))
        {
            let (table, StoredOutput { name, source, .. }) =
                (run.restore(artifact)?, &artifact.stored);
            let storage = Storage {
                is_plain: true,
                source: *source,
            };
            artifact.stored = store.put_table(name, &table, storage)?;
        }
        for artifact in request
            .artifacts()
            .filter(|artifact| !run.is_vouched_for(artifact.task))
        {
            run.load_input(artifact)?;
        }
        let mut files = Vec::new();
        for (place, (name, bytes)) in run.files(id)? {
            files.push((place, name, store.put_object(&bytes)?.object));
        }
        Ok(WorkItem {
            request,
            name: run.task_name(id),
            folders: [&run.options.environment.root, &run.options.environment.base]
                .map(PathBuf::clone),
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
                fs::write(&file, serde_json::to_vec(items)?)?;
                // NFS remembers that a file was missing, so this one exists before anybody looks for it.
                fs::write(file.with_extension("answers"), "")?;
            }
            Ok(folder)
        };
        let root = std::path::absolute(store.root()).unwrap_or_default();
        let folder = write().map_err(|error| {
            SlurmError::Permanent(format!("cannot write the job's files: {error}"))
        });
        let (name, jobs) = (&self.name, batches.len());
        let submit = |folder: PathBuf| {
            let array = commands::submit(name, &folder, &root, jobs, resources, self.settings);
            // After an outage the array may have been accepted after all.
            if array
                .as_ref()
                .is_err_and(|error| !matches!(error, SlurmError::Outage(_)))
            {
                drop(fs::remove_dir_all(&folder));
            }
            Ok((array?, folder))
        };
        match folder.and_then(submit) {
            Ok((JobId { id: array, cluster }, folder)) => {
                self.outage = None;
                self.throttle.accepted(jobs);
                let tasks: usize = items.iter().map(Vec::len).sum();
                let notice = format!("submitted Slurm array {array}: {tasks} tasks in {jobs} jobs");
                self.run.emit(Event::Notice(notice));
                tracing::info!(target: "effortlab::slurm", %array, tasks, jobs, "submitted");
                for (index, pending) in batches.into_iter().enumerate() {
                    let (id, cluster) = (format!("{array}_{index}"), cluster.clone());
                    self.jobs.push(Job::new(
                        JobId { id, cluster },
                        folder.join(index.to_string()),
                        pending,
                    ));
                }
            }
            Err(error) => self.refused(&error, batches),
        }
    }

    /// Queues the tasks of a refused array again if a smaller or later one may fit, and fails them otherwise.
    fn refused(&mut self, error: &SlurmError, batches: Vec<VecDeque<Attempt>>) {
        let (jobs, attempts) = (batches.len(), batches.into_iter().flatten());
        tracing::info!(target: "effortlab::slurm", jobs, "array refused");
        let is_full = match error {
            SlurmError::QueueFull(_) => true,
            // A job that has given its last result may hold its place a little longer.
            SlurmError::Policy(_) => {
                jobs > 1 || !self.jobs.is_empty() || self.has_lately_ended_a_job()
            }
            _ => false,
        };
        match error {
            _ if is_full => {
                self.outage = None;
                self.throttle.queue_is_full(jobs, Instant::now());
                if jobs == 1 {
                    self.notify_once(format!("waiting for room in Slurm's queue; {error}"));
                }
            }
            SlurmError::ArrayTooLarge(_) if jobs > 1 => self.throttle.array_is_too_large(jobs),
            SlurmError::Outage(_) => {}
            _ => {
                let failure = || StageError::new(error.to_string()).into();
                return attempts.for_each(|attempt| self.reply(attempt, Err(failure())));
            }
        }
        for attempt in attempts {
            self.sizer(attempt.task).reset_probes();
            self.queue.push(attempt);
        }
        if let SlurmError::Outage(_) = error {
            self.record_outage(error);
        }
    }
}
