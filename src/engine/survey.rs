//! Finding out what is already computed, without computing anything.

use std::{sync::Arc, thread};

use super::{
    Ingredients, Options, Outcome, Plan, Run, Skip, Status, TaskId,
    crew::Crew,
    schedule::{self, TRANSFERS},
    share,
};
use crate::table::Digest;

impl Run {
    /// A run that computes nothing: each task is cached, on the remote if `ask_remote`, or left without an outcome.
    pub fn survey(plan: Arc<Plan>, options: Options, ask_remote: bool) -> Self {
        let run = Self::new(plan, options);
        let all = vec![ask_remote; run.plan.len()];
        let mut stand_ins = share::begin(&run, &all);
        let mut levels: Vec<Vec<TaskId>> = Vec::new();
        for (id, task) in run.plan.tasks() {
            levels.resize(levels.len().max(task.depth + 1), Vec::new());
            levels[task.depth].push(id);
        }
        for level in levels {
            thread::scope(|scope| {
                let fetch = |(id, key)| {
                    if let Some(record) = share::lookup(&run, id, &key) {
                        run.settle(id, Outcome::done(Status::Fetched, record));
                    }
                };
                let mut lookups = Crew::new(scope, TRANSFERS, fetch);
                for id in level {
                    let key = run.probe(id);
                    if let Some(record) = key.and_then(|key| run.options.store.hit(&key)) {
                        run.settle(id, Outcome::done(Status::Cached, record));
                    } else if let Some(record) =
                        stand_ins.records.remove(&id).filter(|_| key.is_none())
                    {
                        run.settle(id, Outcome::done(Status::Fetched, record));
                    } else if let Some(key) =
                        key.filter(|_| ask_remote && share::may_have(&run, id))
                    {
                        lookups.give((id, key));
                    }
                }
            });
        }
        run
    }

    /// A task's key, if all before it are known. A task that would be skipped for missing data is settled as such.
    fn probe(&self, id: TaskId) -> Option<Digest> {
        let skip = schedule::skip_for_inputs(self, id);
        let ingredients = self.try_ingredients(id);
        let key = ingredients
            .as_ref()
            .ok()
            .filter(|i| skip.is_none() && i.is_complete())
            .map(Ingredients::key);
        let files = self.plan.task(id).config.sources.iter();
        let mut lacking =
            files.filter(|file| file.source.optional && file.is_out_of_reach(&self.options));
        let uncached = || {
            key.is_none_or(|key| self.options.store.hit(&key).is_none())
                && !share::may_have(self, id)
        };
        let skip = skip.or_else(|| {
            lacking
                .next()
                .filter(|_| uncached())
                .map(|file| Skip::absent(&file.name()))
        });
        skip.map_or(key, |skip| {
            self.settle(id, Outcome::Skipped(skip));
            None
        })
    }
}
