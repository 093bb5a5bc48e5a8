//! How a run differs from a lock or from another run, and why.
//!
//! Digests must match, with one exception: the upgrade rule. A moved digest is excused if all that it starts from
//! are other versions of kinds, with the same settings and files, and every locked number of its task agrees.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{cmp::Ordering, hash::Hash};

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value as Json;

use super::lock::{DETAILS, Lock, LockSettings, LockedTask, rounded, task_name};
use super::snapshot::Snapshot;
use super::tolerance::{Coverage, Method, Methods, TaskChange};
use effortlab_engine::Change;
use effortlab_text::number::{digits_to_tell_apart, signed, significant};

/// Everything that differs.
#[derive(Debug, Default, Serialize)]
pub struct Drift {
    /// The tasks at which a difference starts, earliest first. Those that the upgrade rule excuses come last.
    pub origins: Vec<RootCause>,
    /// How many tasks gave other results.
    pub diverged: usize,
    pub moved: Vec<MetricChange>,
    /// How many tasks have other digests that the upgrade rule excuses. They are no drift.
    pub excused: usize,
    /// The excused outputs, as `STAGE.OUTPUT`, of which the lock has no number to compare.
    pub without_numbers: BTreeSet<String>,
    /// Whether the other side has a kind in a later version.
    #[serde(skip)]
    pub is_from_later_release: bool,
    /// Tasks that only this run has.
    pub added: Vec<String>,
    /// Tasks that only the other side has.
    pub removed: Vec<String>,
    /// Tasks whose settings differ, though their results do not.
    pub unaffected: usize,
    /// Tasks that were skipped on either side.
    pub not_compared: usize,
    /// Those of them that ran now, but were skipped on the other side.
    pub not_locked: usize,
    /// Those of them that the lock has, but that were skipped now because optional data is missing.
    pub lack_data: usize,
    /// Whether the pipeline has a looser `lock` than the one that the lock file was written under, and compared by.
    #[serde(skip)]
    pub is_loosened: bool,
    pub compared: usize,
    /// Outputs, as `STAGE.OUTPUT`, that the other side does not list. They are no drift.
    pub unlisted: BTreeSet<String>,
    /// Outputs that only the other side has.
    pub lost: BTreeSet<String>,
    /// Under a tolerance: the outputs that drift because their digests differ.
    pub other_digests: BTreeSet<String>,
    /// Those of them whose private numbers the lock leaves out.
    #[serde(skip)]
    pub unlocked_numbers: BTreeSet<String>,
    /// Under a tolerance: what was compared how.
    pub coverage: Option<Coverage>,
}

/// A task whose results changed because of its own settings or files, or for no known reason.
#[derive(Clone, Debug, Serialize)]
pub struct RootCause {
    pub task: String,
    pub causes: Vec<String>,
    /// Whether its kind has another version on the other side.
    pub upgraded: bool,
    /// Whether its settings or files changed.
    pub edited: bool,
    /// Whether nothing but its surroundings did: the processor, or what its `fingerprint` prints.
    #[serde(skip)]
    pub is_of_machine: bool,
}

/// A metric whose value changed.
#[derive(Debug, Serialize)]
pub struct MetricChange {
    pub task: String,
    pub metric: String,
    pub before: MetricValue,
    pub after: MetricValue,
    pub difference: Option<f64>,
    /// The changed settings and inputs that its task descends from.
    pub causes: Vec<String>,
    /// Whether it is about a handful of private people, or would give such a value away.
    #[serde(skip)]
    pub is_private: bool,
}

/// A metric's value on one side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MetricValue {
    Absent,
    Undefined,
    #[serde(untagged)]
    Number(f64),
}

impl From<Option<f64>> for MetricValue {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::Undefined, Self::Number)
    }
}

impl Drift {
    /// Compares `current` with `baseline`. With a tolerance, only the differences that it does not excuse count, with their origins.
    pub fn between(baseline: &Lock, current: &Snapshot, settings: &LockSettings) -> Self {
        let tolerance = settings.tolerance;
        let methods = tolerance.map(|_| Methods::new(baseline, current, settings));
        let mut drift = Self {
            coverage: tolerance.map(|tolerance| Coverage {
                tolerance,
                outputs: BTreeMap::new(),
            }),
            ..Self::default()
        };
        // By position in the lineage: the root causes of each task's difference.
        let mut upstream_causes: Vec<BTreeSet<usize>> = Vec::new();
        let mut origins: BTreeMap<usize, RootCause> = BTreeMap::new();
        let (mut reported, mut excused) = (BTreeSet::new(), BTreeSet::new());
        let vouched_for = current.vouched_for_by_readers(baseline);
        for (position, node) in current.lineage.iter().enumerate() {
            let (stage, labels) = (&node.stage, &node.labels);
            let task = task_name(stage, labels);
            let mut sources = BTreeSet::new();
            match (baseline.get(stage, labels), current.lock.get(stage, labels)) {
                (_, None) => {}
                (old, Some(new)) if new.is_skipped() || old.is_some_and(LockedTask::is_skipped) => {
                    drift.not_compared += 1;
                    drift.not_locked += usize::from(!new.is_skipped());
                    drift.lack_data += usize::from(
                        node.lacks_optional_data && old.is_some_and(|old| !old.is_skipped()),
                    );
                }
                (None, Some(_)) => {
                    origins.insert(position, RootCause::new_task(&task));
                    sources.insert(position);
                    drift.added.push(task);
                }
                (Some(old), Some(whole)) => {
                    let vouched = vouched_for.contains(&position).then(|| LockedTask {
                        outputs: old.outputs.clone(),
                        ..whole.clone()
                    });
                    let whole = vouched.as_ref().unwrap_or(whole);
                    let new = &node.comparable(old, whole);
                    let is_equal = old.outputs == new.outputs
                        && old.metrics == new.metrics
                        && old.details == new.details;
                    let mut own = RootCause::between(&task, stage, old, new);

                    drift.is_from_later_release |= own.upgraded && old.version() > new.version();
                    if is_equal {
                        drift.unaffected += usize::from(own.edited);
                    } else {
                        let parents = node.parents.iter();
                        sources.extend(parents.filter_map(|&at| upstream_causes.get(at)).flatten());
                        if own.causes.is_empty() && sources.is_empty() {
                            own.causes.push(fallback_cause(stage, old, new));
                        }
                        if !own.causes.is_empty() {
                            origins.insert(position, own);
                            sources.insert(position);
                        }
                    }
                    let change = TaskChange {
                        node,
                        old,
                        new: whole,
                        follows_edit: sources
                            .iter()
                            .any(|source| origins[source].edited && !origins[source].is_of_machine),
                    };
                    let is_upgrade = !sources.is_empty()
                        && sources
                            .iter()
                            .all(|source| origins[source].upgraded && !origins[source].edited);
                    let mut moved = Vec::new();
                    if !is_equal {
                        let ranked = sources
                            .iter()
                            .sorted_by_key(|source| excused.contains(*source));
                        let causes = ranked.flat_map(|source| &origins[source].causes);
                        let causes: Vec<_> = causes.unique().cloned().collect();
                        let rows = whole.metrics.iter().enumerate();
                        let private = rows.filter(|(row, _)| node.is_private(*row));
                        let private = private.map(|(_, (name, _))| name.as_str()).collect();
                        let tolerance = tolerance.unwrap_or(0.0);
                        moved = metric_changes(&task, [old, new], tolerance, &causes, &private);
                        // A later version may measure more.
                        moved.retain(|one| !(is_upgrade && one.before == MetricValue::Absent));
                    }
                    let is_excused = is_upgrade && moved.is_empty();
                    excused.extend(is_excused.then_some(position));
                    let has_diverged = drift
                        .compare_outputs(position, &change, &methods, is_excused)
                        || !moved.is_empty()
                        || !(is_equal || is_excused || tolerance.is_some());
                    drift.moved.extend(moved);
                    if has_diverged {
                        drift.diverged += 1;
                        reported.extend(sources.iter().copied());
                    }
                }
            }
            upstream_causes.push(sources);
        }
        drift.excused = excused.len();
        drift.origins = reported
            .iter()
            .sorted_by_key(|position| excused.contains(*position))
            .filter_map(|position| origins.remove(position))
            .collect();
        let gone = baseline
            .tasks()
            .filter(|(stage, labels, _)| current.lock.get(stage, labels).is_none());
        drift.removed = gone
            .map(|(stage, labels, _)| task_name(stage, labels))
            .collect();
        drift
    }

    /// Records how each output of a task is compared, and tells whether one is lost or has a digest that must not differ.
    fn compare_outputs(
        &mut self,
        position: usize,
        task: &TaskChange,
        methods: &Option<Methods>,
        is_excused: bool,
    ) -> bool {
        let TaskChange { node, old, new, .. } = task;
        let named = |output: &str| format!("{}.{output}", node.stage);
        let (mut differs, mut is_compared) = (false, false);
        for name in old.outputs.keys() {
            if !new.outputs.contains_key(name) {
                (differs, is_compared) = (true, true);
                self.lost.insert(named(name));
            }
        }
        for output in &node.outputs {
            let Some(digest) = old.outputs.get(&output.name) else {
                self.unlisted.insert(named(&output.name));
                continue;
            };
            let has_moved = new.outputs.get(&output.name) != Some(digest);
            if is_excused && has_moved && !output.had_numbers(old, new) {
                self.without_numbers.insert(named(&output.name));
            }
            let (Some(methods), Some(coverage)) = (methods, &mut self.coverage) else {
                is_compared = true;
                continue;
            };
            let method = methods.of(position, task, output);
            if !(method == Method::Digest && has_moved && is_excused) {
                let outputs = coverage.outputs.entry(method).or_default();
                outputs.insert(named(&output.name));
            }
            is_compared |= method != Method::Ignored;
            if method == Method::Digest && has_moved && !is_excused {
                differs = true;
                self.other_digests.insert(named(&output.name));
                if output.has_unlocked_numbers(old, new) {
                    self.unlocked_numbers.insert(named(&output.name));
                }
            }
        }
        self.compared += usize::from(is_compared);
        differs
    }

    /// Whether the results differ.
    pub fn any(&self) -> bool {
        self.diverged > 0 || !self.added.is_empty() || !self.removed.is_empty()
    }
}

impl RootCause {
    fn new_task(task: &str) -> Self {
        Self {
            task: task.to_owned(),
            causes: vec![format!("the task {task} is new")],
            upgraded: false,
            edited: true,
            is_of_machine: false,
        }
    }

    /// Each setting that differs, as `fit.fairness.lambda: 0.8 → 0.9`.
    fn between(task: &str, stage: &str, old: &LockedTask, new: &LockedTask) -> Self {
        let (was, is) = (old.version(), new.version());
        let (old, new) = (
            &crate::settings::without_former_defaults(&old.settings, &new.settings),
            &new.settings,
        );
        let mut changes = Vec::new();
        if old != new {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let [was, is] = [old, new].map(|all| all.get(name).unwrap_or(&Json::Null));
                Change::between(name, was, is, &mut changes);
            }
        }
        let kind = new.get("kind").filter(|kind| old.get("kind") == Some(kind));

        let is_version = |change: &Change| kind.is_some() && change.what == "version";
        let describe = |change: &Change| match kind.and_then(Json::as_str) {
            Some(kind) if is_version(change) && was < is => {
                format!("{stage}.{change}, as an upgrade changed `{kind}`")
            }
            Some(_) if is_version(change) => {
                format!("{stage}.{change}, as the lock is from a later release than this one")
            }
            _ => format!("{stage}.{change}"),
        };
        Self {
            task: task.to_owned(),
            causes: changes
                .iter()
                .sorted_by_key(|change| is_version(change))
                .map(describe)
                .collect(),
            upgraded: kind.is_some() && was != is,
            // An upgrade may ask for `allow`, or carry a report's `suppress` to the stage. Neither is an edit.
            edited: !changes.iter().all(|change| {
                is_version(change) || ["allow", "report.suppress"].contains(&&*change.what)
            }),
            is_of_machine: changes.iter().all(|change| {
                is_version(change) || ["fingerprint", "processor"].contains(&change.what.as_str())
            }),
        }
    }
}

impl MetricChange {
    pub fn texts(&self) -> [String; 3] {
        texts(self.before, self.after)
    }
}

/// The value before, the value after and their difference, with enough digits to tell them apart.
pub fn texts(before: MetricValue, after: MetricValue) -> [String; 3] {
    let (digits, difference) = match (before, after) {
        (MetricValue::Number(before), MetricValue::Number(after)) => {
            (digits_to_tell_apart(before, after), signed(after - before))
        }
        _ => (4, String::new()),
    };
    let text = |side| match side {
        MetricValue::Absent => "absent".to_owned(),
        MetricValue::Undefined => "undefined".to_owned(),
        MetricValue::Number(number) => significant(number, digits),
    };
    [text(before), text(after), difference]
}

fn fallback_cause(stage: &str, old: &LockedTask, new: &LockedTask) -> String {
    match old.outputs == new.outputs {
        true => format!("{stage}: the digests are equal, so the lock was edited"),
        false => format!(
            "{stage}: none of its own settings or files changed, and no locked input did; `check --recompute` tells whether it is repeatable"
        ),
    }
}

/// The numbers that moved by more than `tolerance`. A detail is named as in `error_rate overall (low)`.
fn metric_changes(
    task: &str,
    [old, new]: [&LockedTask; 2],
    tolerance: f64,
    causes: &[String],
    private: &BTreeSet<&str>,
) -> Vec<MetricChange> {
    let mut moved = Vec::new();
    // The last two digits are those of binary rounding.
    let shown = |value| match value {
        MetricValue::Number(number) => MetricValue::Number(rounded(number, 15)),
        other => other,
    };
    let mut compare = |name: &str, detail: Option<&str>, before, after| {
        let (has_moved, difference) = match (before, after) {
            (MetricValue::Number(old), MetricValue::Number(new)) => (
                super::exceeds(old.max(new), old.min(new), tolerance),
                Some(new - old),
            ),
            _ => (before != after, None),
        };
        moved.extend(has_moved.then(|| MetricChange {
            task: task.to_owned(),
            metric: detail.map_or(name.to_owned(), |detail| format!("{name} ({detail})")),
            before: shown(before),
            after: shown(after),
            difference,
            causes: causes.to_vec(),
            is_private: private.contains(name),
        }));
    };
    // A program may give several rows one name; they are paired in order.
    let [old_rows, new_rows] =
        [old, new].map(|task| task.metrics.iter().map(|(name, _)| name).zip(0..).collect());
    let value = |task: &LockedTask, row: Option<usize>| {
        row.map_or(MetricValue::Absent, |row| task.metrics[row].1.into())
    };
    for (name, was, is) in paired(old_rows, new_rows) {
        compare(name, None, value(old, was), value(new, is));
        if let Some(before) = was.and_then(|row| old.details.get(row))
            && let Some(after) = is.and_then(|row| new.details.get(row))
        {
            for (at, detail) in DETAILS.into_iter().enumerate() {
                compare(name, Some(detail), before[at].into(), after[at].into());
            }
        }
    }
    moved
}

/// The items of both sides, those with equal keys paired in their order; the new side's come first.
pub fn paired<K: Clone + Eq + Hash, T>(
    old: Vec<(K, T)>,
    new: Vec<(K, T)>,
) -> Vec<(K, Option<T>, Option<T>)> {
    let mut unpaired: HashMap<K, Vec<usize>> = HashMap::new();
    for (position, (key, _)) in new.iter().enumerate().rev() {
        unpaired.entry(key.clone()).or_default().push(position);
    }
    let mut pairs = Vec::from_iter(new.into_iter().map(|(key, item)| (key, None, Some(item))));
    for (key, item) in old {
        match unpaired.get_mut(&key).and_then(Vec::pop) {
            Some(position) => pairs[position].1 = Some(item),
            None => pairs.push((key, Some(item), None)),
        }
    }
    pairs
}

/// Orders differences by falling size. A change that has no difference comes before all.
pub fn furthest_first(left: Option<f64>, right: Option<f64>) -> Ordering {
    let size = |difference: Option<f64>| difference.map_or(f64::INFINITY, f64::abs);
    size(right).total_cmp(&size(left))
}
