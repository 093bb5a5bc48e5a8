//! Shared results for the tasks whose private data is not on this machine.

use std::collections::{HashMap, HashSet};

use super::recipes::{follows_private, is_current, recipes};
use crate::{OutputRef, Run, TaskId};
use effortlab_store::Record;
use effortlab_table::Digest;

#[derive(Default)]
pub(crate) struct Fallbacks {
    records: HashMap<TaskId, Record>,
    /// The tasks that read that data. They are skipped instead of failing.
    pub may_skip: HashSet<TaskId>,
}

/// A shared result that is here with all its shared outputs.
fn pulled(run: &Run, id: TaskId, key: &Digest) -> Option<Record> {
    let (plan, store) = (&run.plan, &run.options.store);
    let record = store.record(key)?.record;
    let is_here = |source| {
        let mut outputs = record.outputs.iter();
        outputs.any(|stored| stored.name == plan.output(source).name && store.has(stored))
    };
    let mut shared = plan.outputs(id).filter(|source| plan.is_shared(*source));
    (shared.all(is_here) && run.admits(id, &record)).then_some(record)
}

impl Fallbacks {
    pub(super) fn find(run: &Run, needed: &[bool]) -> Self {
        let (plan, options, mut this) = (&run.plan, &run.options, Self::default());
        let (store, remote) = (&options.store, super::active_remote(run));
        // Without a remote, only what an earlier pull or run fetched can stand in.
        if remote.is_none() && !store.has_recipes() {
            return this;
        }
        let lacks_file = |id: &TaskId| {
            let task = plan.task(*id);
            let mut files = task.config.sources.iter();
            let is_private_and_absent =
                !plan.shares_any(*id) && files.any(|file| file.is_unobtainable(options));
            needed[*id] && (is_private_and_absent || run.left_out(*id).is_some())
        };
        let lacking: HashSet<TaskId> = (0..plan.len()).filter(lacks_file).collect();
        let recipes = match &options.archive {
            Some(_) => vec![None; plan.len()],
            None if lacking.is_empty() => return this,
            None => recipes(run),
        };
        // The tasks that cannot be computed here, whether or not they have a shared result.
        let mut blocked = lacking.clone();
        for (id, recipe) in recipes
            .into_iter()
            .enumerate()
            .filter(|(id, _)| needed[*id])
        {
            let is_absent = |source: OutputRef| {
                blocked.contains(&source.task)
                    && !(run.is_on_remote(source) && this.records.contains_key(&source.task))
            };
            if plan.inputs(id).any(is_absent) {
                blocked.insert(id);
            }
            let key = match &options.archive {
                // Taking a result on trust would pass for having recomputed it.
                _ if options.reuse.recomputes(id) => None,
                Some(archive) => archive.result(plan, id).map(|result| result.key),
                None => recipe
                    .filter(|_| blocked.contains(&id) && follows_private(plan, id))
                    .and_then(|recipe| {
                        let fetched =
                            remote.and_then(|remote| remote.recipe(&recipe, store).ok()?);
                        fetched.or_else(|| store.recipe(&recipe))
                    })
                    .filter(|lead| is_current(run, lead))
                    .map(|lead| lead.key),
            };
            let record =
                key.and_then(|key| super::lookup(run, id, &key).or_else(|| pulled(run, id, &key)));
            this.records.extend(record.map(|record| (id, record)));
        }
        let covered = plan.needed_for(&Vec::from_iter(this.records.keys().copied()));
        // If any shared result below it is unavailable, the missing file is still an error.
        let is_uncovered =
            |id: &TaskId| follows_private(plan, *id) && !this.records.contains_key(id);
        let is_optional = |id: &TaskId| {
            plan.task(*id)
                .config
                .sources
                .iter()
                .all(|file| file.source.optional)
        };
        let lacks_only_optional_files = lacking.iter().all(is_optional);
        let uncovered = Vec::from_iter(blocked.into_iter().filter(is_uncovered));
        if let Some(&first) = uncovered.iter().min()
            && let Some(remote) = remote
            && options.archive.is_none()
            && !options.reuse.recomputes(first)
            && !lacks_only_optional_files
        {
            run.warn(format!(
                "{} has no usable result of {} for these settings and files. Its author must push it, and \
                 you need all the files that lead to it but the pinned ones, models and code too",
                remote.name,
                plan.name(first)
            ));
        }
        let wanted = plan.needed_for(&uncovered);
        this.may_skip = lacking
            .into_iter()
            .filter(|id| covered[*id] && !wanted[*id])
            .collect();
        this
    }

    /// A task's shared result, if it is in an archive or the task cannot be computed. In the second case its private outputs are absent.
    pub fn take(&mut self, run: &Run, id: TaskId) -> Option<Record> {
        let record = self.records.remove(&id)?;
        let is_absent = |source: OutputRef| run.stored(source).is_none();
        let is_blocked = run.left_out(id).is_some() || run.plan.inputs(id).any(is_absent);
        let is_withheld = |source: &OutputRef| {
            let name = &run.plan.output(*source).name;
            let is_recorded = record.outputs.iter().any(|stored| stored.name == *name);
            !is_recorded || is_blocked && !run.is_on_remote(*source)
        };
        run.withhold(run.plan.outputs(id).filter(is_withheld));
        (is_blocked || run.options.archive.is_some()).then_some(record)
    }
}
