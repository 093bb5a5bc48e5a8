//! Resolves a plan against the caches, without computing anything.

use std::{sync::Arc, thread};

use super::scheduler::skip_reason;
use super::share::{self, MAX_TRANSFERS};
use super::{Options, Outcome, Plan, Run, Skip, Status, TaskId, pool::WorkerPool};
use effortlab_table::Digest;

impl Run {
    /// A run that computes nothing: each task is cached, on the remote, or left without an outcome.
    pub fn from_cache(plan: Arc<Plan>, options: Options) -> Self {
        let _span = tracing::info_span!(target: "effortlab::cache", "look up tasks").entered();
        let run = Self::new(plan, options);
        let mut fallbacks = share::prepare(&run, &vec![true; run.plan.len()]);
        // Tasks of equal depth are independent, so their remote lookups run in parallel.
        let depth = |id: &TaskId| run.plan.task(*id).depth;
        let mut tasks = Vec::from_iter(0..run.plan.len());
        tasks.sort_by_key(depth);
        for level in tasks.chunk_by(|a, b| depth(a) == depth(b)) {
            thread::scope(|scope| {
                let fetch = |(id, key)| {
                    if let Some(record) = share::find(&run, id, &key) {
                        run.set_outcome(id, Outcome::done(Status::Fetched, record));
                    }
                };
                let mut lookups = WorkerPool::new(scope, MAX_TRANSFERS, fetch);
                for &id in level {
                    let key = run.probe(id);
                    if let Some(record) =
                        key.and_then(|key| run.lookup(id, &key, &Default::default()))
                    {
                        run.set_outcome(id, Outcome::done(Status::Cached, record));
                    } else if let Some(record) = fallbacks.take(&run, id) {
                        run.set_outcome(id, Outcome::done(Status::Fetched, record));
                    } else if let Some(key) = key.filter(|_| share::can_fetch(&run, id)) {
                        lookups.submit((id, key));
                    }
                }
            });
        }
        run
    }

    /// A task's key, if all its inputs are known. A task that lacks optional data is marked as skipped instead.
    fn probe(&self, id: TaskId) -> Option<Digest> {
        let skip = skip_reason(&self.plan.graph, id, |before| self.outcome(before));
        let key = self.key(id).ok().filter(|_| skip.is_none());
        let skip = skip.or_else(|| {
            let mut files = self.plan.task(id).config.sources.iter();
            let file = files.find(|f| f.source.optional && f.is_unobtainable(&self.options))?;
            let cached = key.is_some_and(|key| self.find(id, &key).is_ok());
            (!cached && !share::can_fetch(self, id)).then(|| Skip::absent(&file.name()))
        });
        skip.map_or(key, |skip| {
            self.set_outcome(id, Outcome::Skipped(skip));
            None
        })
    }
}
