//! Turns a finished run into what a lock holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::lock::{Lock, LockSettings, LockedTask, task_name};
use super::settings::{self, Flat, NULLS};
use effortlab_engine::{OutputRef, Run, TaskId, plan::Config};
use effortlab_pipeline::kind::{Shape, local_name};
use effortlab_pipeline::language::{Fault, matrix};
use effortlab_pipeline::program::Dependency;
use effortlab_store::{Record, StoredOutput};
use effortlab_table::metrics;

/// Starts the name of each module and file that a task was found to read.
const READS: &str = "reads.";

/// A run's results as a lock holds them, with the task graph, which a lock omits.
#[derive(Default)]
pub struct Snapshot {
    pub lock: Lock,
    /// The tasks in topological order.
    pub lineage: Vec<TaskNode>,
}

/// One task, and the positions in the lineage of those that it reads.
pub struct TaskNode {
    pub stage: String,
    pub labels: String,
    pub parents: Vec<usize>,
    /// Whether it was skipped for optional data that is missing.
    pub lacks_optional_data: bool,
    /// Whether its digest stands for the bytes of its files, and not for their cells.
    is_known_by_key: bool,
    config: Arc<Config>,
    /// Its kind, nulls, inputs and files, which a lock lists among the settings.
    sources: Flat,
    /// None for a report, or a task that was skipped.
    pub outputs: Vec<OutputNode>,
}

/// One output of a task.
#[derive(Debug)]
pub struct OutputNode {
    pub name: String,
    /// Its rows among the task's metrics.
    pub rows: Range<usize>,
    /// Those of the rows that no lock holds: they are about a handful of private people, or would give such a value away.
    pub private_rows: BTreeSet<usize>,
    pub is_shared: bool,
    /// Whether only its digest is known here.
    is_withheld: bool,
    /// The positions of the tasks that read it, reports aside.
    pub readers: Vec<usize>,
}

impl Snapshot {
    /// Every task of `run` but the reports, whose bytes may change with any release.
    pub fn of(run: &Run) -> Result<Self, Fault> {
        Self::taken(run, true)
    }

    /// The same with only the digests of the metrics that would have to be downloaded.
    pub fn without_fetching(run: &Run) -> Result<Self, Fault> {
        Self::taken(run, false)
    }

    fn taken(run: &Run, fetches: bool) -> Result<Self, Fault> {
        let plan = &run.plan;
        let (mut snapshot, lacking) = (Self::default(), run.lacks_optional_data());
        for (id, task) in plan.tasks() {
            let (stage, labels) = (plan.entry(id).name.clone(), matrix::describe(&task.point));
            let (is_report, mut outputs, mut sources) =
                (task.config.is_report(), Vec::new(), Flat::new());
            // A file of a folder is locked with the task that stacks it, so that its absence can be told from its removal.
            if !is_report && !task.config.is_part {
                let tasks = snapshot.lock.stages.entry(stage.clone()).or_default();
                let mut entry = locked(run, id, fetches, &mut outputs)?;
                if !entry.is_skipped() {
                    sources = key_inputs(run, id);
                    entry.settings = settings::flat(&task.config, task.config.written_settings());
                    entry.settings.extend(sources.clone());
                }
                tasks.insert(labels.clone(), entry);
            }
            let gathered = (task.gathers.iter())
                .flat_map(|(_, gathering)| gathering.parts.iter().map(|(_, source)| source));
            for source in task.inputs.iter().map(|(_, source)| source).chain(gathered) {
                let output = snapshot.lineage[source.task].outputs.get_mut(source.output);
                output
                    .into_iter()
                    .filter(|_| !is_report)
                    .for_each(|output| output.readers.push(id));
            }
            snapshot.lineage.push(TaskNode {
                stage,
                labels,
                parents: plan.dependencies(id).collect(),
                lacks_optional_data: lacking[id],
                is_known_by_key: (run.record(id)).is_some_and(|record| {
                    record.outputs.iter().any(|stored| stored.source.is_some())
                }),
                config: Arc::clone(&task.config),
                sources,
                outputs,
            });
        }
        Ok(snapshot)
    }

    /// The positions of the tasks whose digests say nothing of their cells, and all of whose readers gave the locked results.
    ///
    /// A large Parquet file that is only saved anew is so no drift.
    pub fn vouched_for_by_readers(&self, baseline: &Lock) -> BTreeSet<usize> {
        let (mut read, mut doubted) = (BTreeSet::new(), BTreeSet::new());
        for node in &self.lineage {
            let parents = node
                .parents
                .iter()
                .filter(|at| self.lineage[**at].is_known_by_key);
            let parents = Vec::from_iter(parents.copied());
            if parents.is_empty() {
                continue;
            }
            let [old, new] = [baseline, &self.lock].map(|lock| lock.get(&node.stage, &node.labels));
            match old.zip(new) {
                Some((old, new)) if !new.is_skipped() && old.outputs == new.outputs => {
                    read.extend(parents)
                }
                _ => doubted.extend(parents),
            }
        }
        &read - &doubted
    }

    /// The lock to write. Only a tolerance needs every digit, the intervals and the sizes.
    pub fn into_lock(mut self, settings: &LockSettings) -> Lock {
        for node in &self.lineage {
            let tasks = self.lock.stages.get_mut(&node.stage);
            if let Some(task) = tasks.and_then(|tasks| tasks.get_mut(&node.labels)) {
                task.leave_out(|row, _| node.is_private(row));
            }
        }
        if settings.tolerance.is_none() {
            let tasks = self.lock.stages.values_mut().flat_map(BTreeMap::values_mut);
            tasks.for_each(LockedTask::round);
        }
        self.lock.settings = Some(settings.clone());
        self.lock
    }

    /// A `lock` of this run, with only the digests of its private outputs.
    pub fn shared_part_of(&self, mut lock: Lock) -> Lock {
        let mut shared = BTreeSet::new();
        for node in &self.lineage {
            let outputs = node.outputs.iter().filter(|output| output.is_shared);
            if let Some(task) = self.lock.get(&node.stage, &node.labels) {
                let rows = outputs.flat_map(|output| &task.metrics[output.rows.clone()]);
                shared.extend(rows.map(|(name, _)| (&node.stage, &node.labels, name)));
            }
        }
        for (stage, tasks) in &mut lock.stages {
            for (labels, task) in tasks {
                task.leave_out(|_, name| !shared.contains(&(stage, labels, name)));
            }
        }
        lock
    }
}

impl OutputNode {
    /// Whether the task's entry has a number of this output.
    pub fn has_numbers(&self, task: &LockedTask) -> bool {
        let rows = &task.metrics[self.rows.clone()];
        rows.iter().any(|(_, value)| value.is_some())
    }

    /// Whether it has a number that the `old` entry holds by its digest alone.
    pub fn has_unlocked_numbers(&self, old: &LockedTask, new: &LockedTask) -> bool {
        old.is_partial && {
            let names: BTreeSet<_> = old.metrics.iter().map(|(name, _)| name).collect();
            let mut rows = new.metrics[self.rows.clone()].iter();
            rows.any(|(name, value)| value.is_some() && !names.contains(name))
        }
    }

    /// Whether the `old` entry has a number for one of this output's rows in the `new` one.
    pub fn had_numbers(&self, old: &LockedTask, new: &LockedTask) -> bool {
        let numbers = old.metrics.iter().filter(|(_, value)| value.is_some());
        let names: BTreeSet<_> = numbers.map(|(name, _)| name).collect();
        (new.metrics[self.rows.clone()].iter()).any(|(name, _)| names.contains(name))
    }
}

impl TaskNode {
    /// Whether a row of its metrics is one that no lock holds.
    pub fn is_private(&self, row: usize) -> bool {
        (self.outputs.iter()).any(|output| output.private_rows.contains(&row))
    }

    /// This task's entry `new`, without what `old` has no counterpart of: other outputs, private numbers, defaults, and further digits.
    pub fn comparable(&self, old: &LockedTask, new: &LockedTask) -> LockedTask {
        let mut new = new.clone();
        if new.settings != old.settings {
            new.settings = settings::as_in_lock(&self.config, &old.settings);
            new.settings.extend(self.sources.clone());
            if !old.settings.contains_key(NULLS) {
                new.settings.remove(NULLS);
            }
            // An earlier version of the kind may not have looked for them.
            if old.version() != new.version()
                && !old.settings.keys().any(|name| name.starts_with(READS))
            {
                new.settings.retain(|name, _| !name.starts_with(READS));
            }
        }
        new.outputs.retain(|name, _| old.outputs.contains_key(name));
        if new.outputs == old.outputs && self.outputs.iter().any(|output| output.is_withheld) {
            (new.metrics, new.details) = (old.metrics.clone(), old.details.clone());
            return new;
        }
        let is_listed = |row| {
            let mut outputs = self.outputs.iter();
            outputs.any(|own| own.rows.contains(&row) && old.outputs.contains_key(&own.name))
        };
        let names = old.metrics.iter().map(|(name, _)| name);
        let names = old.is_partial.then(|| BTreeSet::from_iter(names));
        new.retain(|row, name| {
            is_listed(row) && names.as_ref().is_none_or(|all| all.contains(name))
        });
        if old.details.is_empty() {
            new.round();
        }
        new
    }
}

/// A record's outputs as a lock lists them.
pub fn digests(record: &Record) -> BTreeMap<String, String> {
    let outputs = record.outputs.iter();
    outputs
        .map(|stored| (stored.name.clone(), stored.digest.to_string()))
        .collect()
}

fn locked(
    run: &Run,
    id: TaskId,
    fetches: bool,
    nodes: &mut Vec<OutputNode>,
) -> Result<LockedTask, Fault> {
    let Some(record) = run.record(id) else {
        return Ok(LockedTask::default());
    };
    let mut locked = LockedTask {
        outputs: digests(record),
        ..LockedTask::default()
    };
    for (output, declared) in run.plan.task(id).config.outputs.iter().enumerate() {
        let (first, source) = (locked.metrics.len(), OutputRef { task: id, output });
        let (mut private_rows, is_metrics) = (BTreeSet::new(), declared.shape == Shape::Metrics);
        // An archive of an earlier release may lack an output.
        let is_given = is_metrics && locked.outputs.contains_key(&*declared.name);
        let is_elsewhere =
            |stored: &StoredOutput| stored.name == declared.name && !run.options.store.has(stored);
        if is_given && !fetches && record.outputs.iter().any(is_elsewhere) {
            locked.is_partial = true;
        } else if is_given && !run.is_withheld(source) {
            // Two outputs may well have the same metrics.
            let prefix = match first {
                0 => String::new(),
                _ => format!("{}: ", declared.name),
            };
            let rows = metrics::rows(&run.table(source)?);
            locked.add_metrics(&rows, &prefix);
            private_rows.extend(
                run.private_rows(source, &rows)?
                    .iter()
                    .map(|row| first + row),
            );
        }
        nodes.push(OutputNode {
            name: declared.name.to_string(),
            rows: first..locked.metrics.len(),
            private_rows,
            is_shared: run.plan.is_shared(source),
            is_withheld: is_given && run.is_withheld(source),
            readers: Vec::new(),
        });
    }
    Ok(locked)
}

/// The inputs of a task's key beside its settings. Upstream outputs appear by name, since their own stage's block has their digests.
fn key_inputs(run: &Run, id: TaskId) -> Flat {
    let (plan, task) = (&run.plan, run.plan.task(id));
    let mut inputs = Flat::new();
    inputs.insert("kind".to_owned(), task.config.kind.name.into());
    inputs.insert("version".to_owned(), task.config.kind.version.into());
    inputs.insert(NULLS.to_owned(), settings::nulls(&task.config).into());
    for (port, source) in &task.inputs {
        if plan.task(source.task).config.is_part {
            let file = plan.task(source.task).config.sources.first();
            let known = run.key_inputs(source.task).zip(file);
            let digest = known.and_then(|(known, file)| known.file(file).cloned());
            inputs.insert(format!("input.{port}"), digest.into());
            continue;
        }
        let mut pinned = plan.task(source.task).point.clone();
        pinned.retain(|binding| {
            matrix::find(&task.point, &binding.axis).is_none_or(|own| own.text != binding.text)
        });
        let output = format!(
            "{}.{}",
            plan.entry(source.task).name,
            plan.output(*source).name
        );
        inputs.insert(
            format!("input.{port}"),
            task_name(&output, &matrix::describe(&pinned)).into(),
        );
    }
    for (place, gathering) in &task.gathers {
        inputs.insert(
            format!("gathered.{place}"),
            gathering.from.join(", ").into(),
        );
    }
    for (name, part) in run.key_inputs(id).into_iter().flat_map(|known| known.parts) {
        let name = name.replacen(' ', ".", 1);
        inputs.entry(name).or_insert(part.into());
    }
    // Packages are left out, since a task also counts those that others had imported before it.
    for (dependency, state) in run.dependencies(id).0 {
        if let Dependency::Module(path) | Dependency::File(path) = dependency {
            inputs.insert([READS, &local_name(&path)].concat(), state.into());
        }
    }
    inputs
}
