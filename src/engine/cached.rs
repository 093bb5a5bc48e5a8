//! Resolves a plan against the caches, without computing anything.

use std::{sync::Arc, thread};

use super::{
    KeyInputs, Options, Outcome, Plan, Run, Skip, Status, TaskId,
    pool::WorkerPool,
    schedule::{self, MAX_TRANSFERS},
    share,
};
use crate::table::Digest;

impl Run {
    /// A run that computes nothing: each task is cached, on the remote if `ask_remote`, or left without an outcome.
    pub fn from_cache(plan: Arc<Plan>, options: Options, ask_remote: bool) -> Self {
        let run = Self::new(plan, options);
        let all = vec![ask_remote; run.plan.len()];
        let mut fallbacks = share::prepare(&run, &all);
        let mut levels: Vec<Vec<TaskId>> = Vec::new();
        for (id, task) in run.plan.tasks() {
            levels.resize(levels.len().max(task.depth + 1), Vec::new());
            levels[task.depth].push(id);
        }
        for level in levels {
            thread::scope(|scope| {
                let fetch = |(id, key)| {
                    if let Some(record) = share::lookup(&run, id, &key) {
                        run.set_outcome(id, Outcome::done(Status::Fetched, record));
                    }
                };
                let mut lookups = WorkerPool::new(scope, MAX_TRANSFERS, fetch);
                for id in level {
                    let key = run.probe(id);
                    if let Some(record) = key.and_then(|key| run.options.store.hit(&key)) {
                        run.set_outcome(id, Outcome::done(Status::Cached, record));
                    } else if let Some(record) =
                        fallbacks.records.remove(&id).filter(|_| key.is_none())
                    {
                        run.set_outcome(id, Outcome::done(Status::Fetched, record));
                    } else if let Some(key) =
                        key.filter(|_| ask_remote && share::can_fetch(&run, id))
                    {
                        lookups.submit((id, key));
                    }
                }
            });
        }
        run
    }

    /// A task's key, if all its inputs are known. A task that lacks optional data is marked as skipped instead.
    fn probe(&self, id: TaskId) -> Option<Digest> {
        let skip = schedule::skip_for_inputs(self, id);
        let key_inputs = self.try_key_inputs(id);
        let key = key_inputs
            .as_ref()
            .ok()
            .filter(|i| skip.is_none() && i.is_complete())
            .map(KeyInputs::key);
        let files = self.plan.task(id).config.sources.iter();
        let mut lacking =
            files.filter(|file| file.source.optional && file.is_unobtainable(&self.options));
        let uncached = || {
            key.is_none_or(|key| self.options.store.hit(&key).is_none())
                && !share::can_fetch(self, id)
        };
        let skip = skip.or_else(|| {
            lacking
                .next()
                .filter(|_| uncached())
                .map(|file| Skip::absent(&file.name()))
        });
        skip.map_or(key, |skip| {
            self.set_outcome(id, Outcome::Skipped(skip));
            None
        })
    }
}
