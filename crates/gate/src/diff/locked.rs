//! The verdicts and reports that a lock stands for.
//!
//! A lock holds neither. They are read off the outputs that it names, which come from the cache where
//! it has them. Failing that, a table of metrics is rebuilt from the lock's own values.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::{path::Path, sync::Arc};

use super::Findings;
use crate::Gate;
use crate::lock::{Lock, LockedTask, task_name};
use effortlab_engine::{OutputRef, Plan, Run, replay::Given};
use effortlab_pipeline::kind::Shape;
use effortlab_pipeline::language::{Faults, matrix};
use effortlab_store::Store;
use effortlab_table::metrics::{self, Metric};
use effortlab_table::shown::Shown;

impl Lock {
    /// Whether it has an entry for every task of `plan` that a lock would hold.
    pub fn covers(&self, plan: &Plan) -> bool {
        plan.tasks().all(|(id, task)| {
            task.config.is_report()
                || task.config.is_part
                || (self.get(&plan.entry(id).name, &matrix::describe(&task.point))).is_some()
        })
    }
}

impl Gate {
    /// What the claims and reports of `plan` say of the results in `lock`, whose file is `path`. `current` lends its cache.
    pub fn locked_findings(
        &self,
        plan: &Arc<Plan>,
        lock: &Lock,
        path: &Path,
        current: &Run,
    ) -> Findings {
        let store = &current.options.store;
        let records = current
            .outcomes()
            .filter_map(|(_, outcome)| outcome.record());
        let unchanged = records.flat_map(|record| &record.outputs);
        let unchanged: HashMap<_, _> = unchanged.map(|one| (one.digest, one)).collect();
        let cached = LazyCell::new(|| {
            let outputs = store.records().flat_map(|encoded| encoded.record.outputs);
            outputs
                .map(|one| (one.digest, one))
                .collect::<HashMap<_, _>>()
        });
        let mut is_approximate = false;
        let given = |source: OutputRef| {
            let labels = matrix::describe(&plan.task(source.task).point);
            let task = lock.get(&plan.entry(source.task).name, &labels)?;
            let output = plan.output(source);
            let digest = task.outputs.get(&*output.name)?.parse().ok()?;
            let stored = (unchanged.get(&digest).copied())
                .or_else(|| cached.get(&digest).filter(|stored| store.has(stored)));
            if let Some(stored) = stored {
                return Some(Given::Stored(stored.clone()));
            }
            // A claim that was judged without the private rows could come out wrong.
            let has_segments = !plan.task(source.task).config.segments().is_empty();
            let is_metrics = output.shape == Shape::Metrics && !task.is_partial && !has_segments;
            is_approximate |= is_metrics;
            is_metrics.then(|| Given::Table(metrics::table(&rows(task, &output.name))))
        };
        let run = Run::replay(Arc::clone(plan), current.options.clone(), given);
        let reports = (plan.tasks()).filter(|(_, task)| task.config.is_report());
        let make = |(id, _)| {
            let name = plan.name(id);
            let made = run
                .preview(id)
                .ok()
                .and_then(|table| Shown::of_report(&table));
            // A selection that names a changed value, such as a budget, matches none of the earlier rows.
            let report = made.or_else(|| pinned_report(store, lock, path, &name));
            (name, report)
        };
        Findings {
            claims: self.claims.evaluate(&run, &mut Faults::default()),
            reports: reports.map(make).collect(),
            is_approximate,
        }
    }
}

/// The report that the cache keeps for the lock file, if the run that made it had exactly the results of `lock`.
fn pinned_report(store: &Store, lock: &Lock, path: &Path, task: &str) -> Option<Vec<Shown>> {
    let manifest = store.locked(&store.owner_name(path));
    let keys: HashMap<_, _> = manifest.tasks().collect();
    let outputs = |task: &str| Some(store.record(keys.get(task)?)?.record.outputs);
    for (stage, labels, locked) in lock.tasks().filter(|(.., task)| !task.is_skipped()) {
        let stored = outputs(&task_name(stage, labels))?;
        let has = |digest: &String| stored.iter().any(|one| one.digest.to_string() == *digest);
        locked.outputs.values().all(has).then_some(())?;
    }
    Shown::of_report(&store.table(outputs(task)?.first()?).ok()?)
}

/// The rows of one output. Those of a task's first output of metrics have no prefix.
fn rows(task: &LockedTask, output: &str) -> Vec<Metric> {
    let owner = |name: &'_ str| {
        let (prefix, rest) = name.split_once(": ")?;
        (task.outputs.contains_key(prefix)).then(|| (prefix.to_owned(), rest.to_owned()))
    };
    let names = Vec::from_iter(task.metrics.iter().map(|(name, _)| owner(name)));
    let has_prefix = names.iter().flatten().any(|(prefix, _)| prefix == output);
    let row = |(index, (whole, value)): (usize, &(String, Option<f64>))| {
        let name = match &names[index] {
            Some((prefix, name)) if prefix == output => name,
            None if !has_prefix => whole,
            _ => return None,
        };
        let [n, low, high] = task.details.get(index).copied().unwrap_or_default();
        Some(Metric {
            value: *value,
            n: n.map(|n| n as i64),
            low,
            high,
            ..keys(name)
        })
    };
    task.metrics.iter().enumerate().filter_map(row).collect()
}

/// Reads a locked [name](Metric::name).
fn keys(name: &str) -> Metric {
    fn split<'a>(text: &'a str, key: &str) -> (&'a str, Option<&'a str>) {
        text.split_once(key)
            .map_or((text, None), |(rest, value)| (rest, Some(value)))
    }
    let (rest, group) = split(name, " group=");
    let (rest, statistic) = (rest.rsplit_once(' '))
        .filter(|(_, last)| group.is_none() || ["ratio", "adjusted"].contains(last))
        .unwrap_or((rest, "group"));
    let (rest, attribute) = split(rest, " attribute=");
    let (rest, round) = split(rest, " round=");
    let (metric, at) = split(rest, " at=");
    Metric {
        metric: metric.to_owned(),
        at: at.and_then(|at| at.parse().ok()),
        round: round.and_then(|round| round.parse().ok()),
        attribute: attribute.map(String::from),
        statistic: statistic.to_owned(),
        group: group.map(String::from),
        ..Metric::default()
    }
}
