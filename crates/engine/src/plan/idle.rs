//! Warnings about what a pipeline says to no effect: a param or setting that nothing reads, an axis that changes nothing.
//!
//! Such a sweep runs without an error, and reports copies of one result as if they agreed.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Config, OutputRef, Plan, Task};
use effortlab_pipeline::kind::StageError;
use effortlab_pipeline::language::{Binding, Fault, Span, matrix};

/// Something in the pipeline that has no effect.
#[derive(Clone, Debug)]
pub struct Warning {
    /// The stage that it is in, if any.
    pub stage: Option<String>,
    pub fault: Fault,
}

/// The stage, the cause and the fix. It leaves out the line, so that it holds no path.
impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.stage.iter()).try_for_each(|stage| write!(f, "{stage}: "))?;
        f.write_str(&self.fault.message)?;
        (self.fault.hint.iter()).try_for_each(|hint| write!(f, "; {hint}"))
    }
}

/// The settings that no task of a stage reads, each with where it is written, if it is.
#[derive(Clone, Default)]
pub(super) struct Unread(Option<Vec<(StageError, Option<Span>)>>);

impl Unread {
    /// Keeps only what this task does not read either.
    pub fn narrow(&mut self, config: &Config, unread: &[StageError]) {
        let all = || unread.iter().map(|error| (error.clone(), None)).collect();
        self.0.get_or_insert_with(all).retain_mut(|(error, span)| {
            let place = error.place.as_deref().unwrap_or_default();
            if span.is_none() && config.body.at(place).is_some() {
                *span = Some(config.body.locate(place).span().clone());
            }
            unread.iter().any(|other| other.place == error.place)
        });
    }

    fn iter(&self) -> impl Iterator<Item = &(StageError, Option<Span>)> {
        self.0.iter().flatten()
    }
}

impl Plan {
    /// Everything in a faultless plan that has no effect.
    pub(super) fn find_idle(&self, unread: &[Unread]) -> Vec<Warning> {
        let params = self.pipeline.unused.iter();
        let params = params.unique_by(|fault| {
            let span = fault.places.first().map(|(span, _)| span);
            span.map(|span| (&span.document.name, span.bytes.start))
        });
        let mut warnings = Vec::from_iter(params.map(|fault| Warning {
            stage: None,
            fault: fault.clone(),
        }));
        let effects = self.effects();
        for (stage, (entry, unread)) in self.pipeline.stages.iter().zip(unread).enumerate() {
            let written = unread
                .iter()
                .filter_map(|(error, span)| Some(Fault::at(span.as_ref()?, &error.message)));
            let axes = entry
                .node
                .get("matrix")
                .map_or(&[][..], |axes| axes.pairs());
            let idle = axes.iter().filter_map(|(axis, _)| {
                let (message, hint) = self.idle_axis(stage, axis.key(), &effects, unread)?;
                Some(Fault::at(axis.span(), message).hint(hint))
            });
            warnings.extend(written.chain(idle).map(|fault| Warning {
                stage: Some(entry.name.clone()),
                fault,
            }));
        }
        warnings
    }

    /// For each task, a hash of all that it and the tasks before it read. Equal hashes mean equal results.
    fn effects(&self) -> Vec<u64> {
        let mut effects: Vec<u64> = Vec::with_capacity(self.len());
        for (_, task) in self.tasks() {
            let mut hasher = DefaultHasher::new();
            let of = |source: &OutputRef| (effects[source.task], source.output);
            (task.config.kind.name, task.config.effect).hash(&mut hasher);
            for (port, source) in &task.inputs {
                if !task.config.unread_ports.contains(&port.as_str()) {
                    (port, of(source)).hash(&mut hasher);
                }
            }
            for (place, gathering) in &task.gathers {
                place.hash(&mut hasher);
                (gathering.parts.iter()).for_each(|(_, source)| of(source).hash(&mut hasher));
            }
            effects.push(hasher.finish());
        }
        effects
    }

    /// What is wrong with an axis that `stage` declares, and the fix.
    fn idle_axis(
        &self,
        stage: usize,
        axis: &str,
        effects: &[u64],
        unread: &Unread,
    ) -> Option<(String, String)> {
        let own = self.tasks_of(stage);
        let first = self.task(*own.first()?);
        let heirs = self.heirs(own, axis);
        let classes = self.equal_labels(&heirs, axis, effects);
        let copies = classes.iter().find(|labels| labels.len() > 1);
        let has_setting = |place: &str| {
            first.config.full_settings().get(place).is_some()
                && !unread
                    .iter()
                    .any(|(e, _)| e.place.as_deref() == Some(place))
        };
        // A later stage may well use the axis `seed`, while this one was meant to as well.
        let is_forgotten = first.config.body.at(axis).is_none()
            && has_setting(axis)
            && matches!(&self.equal_labels(own, axis, effects)[..], [all] if all.len() > 1);
        let hint = match is_forgotten {
            true => format!("add `{axis}: ${axis}`"),
            false => format!("use `${axis}` in a setting that is read, or remove the axis"),
        };
        match copies {
            Some(all) if classes.len() == 1 => {
                let count = all.len();
                let message = format!(
                    "the axis `{axis}` changes nothing, so its {count} values give copies of one result"
                );
                Some((message, hint))
            }
            Some(labels) => {
                let (a, b) = (labels[0], labels[1]);
                let message = format!("`{a}` and `{b}` on the axis `{axis}` give the same tasks");
                Some((
                    message,
                    "make them differ in a setting that is read, or remove one".into(),
                ))
            }
            None => is_forgotten.then(|| {
                let message = format!("the axis `{axis}` does not reach this stage's own `{axis}`");
                (
                    message,
                    format!("{hint}, or give `{axis}` a value to keep it fixed"),
                )
            }),
        }
    }

    /// These tasks, and all that inherit the axis from them.
    fn heirs(&self, tasks: &[usize], axis: &str) -> Vec<usize> {
        let has_axis = |id: &usize| matrix::find(&self.task(*id).point, axis).is_some();
        let (mut heirs, mut pending) = (BTreeSet::new(), tasks.to_vec());
        while let Some(id) = pending.pop() {
            if has_axis(&id) && heirs.insert(id) {
                pending.extend(self.dependants(id));
            }
        }
        heirs.into_iter().collect()
    }

    /// The axis's labels, grouped where they give the same tasks at every value of the other axes.
    fn equal_labels(&self, tasks: &[usize], axis: &str, effects: &[u64]) -> Vec<Vec<&str>> {
        let mut sums: IndexMap<&str, u64> = IndexMap::new();
        for &id in tasks {
            let Task { stage, point, .. } = self.task(id);
            let Some(own) = matrix::find(point, axis) else {
                continue;
            };
            let mut hasher = DefaultHasher::new();
            (stage, effects[id]).hash(&mut hasher);
            let others = point
                .iter()
                .filter(|other| !Arc::<Binding>::ptr_eq(other, own));
            others.for_each(|other| other.text.hash(&mut hasher));
            let sum = sums.entry(&own.text).or_default();
            *sum = sum.wrapping_add(hasher.finish());
        }
        let mut classes: IndexMap<u64, Vec<&str>> = IndexMap::new();
        for (label, sum) in sums {
            classes.entry(sum).or_default().push(label);
        }
        classes.into_values().collect()
    }
}
