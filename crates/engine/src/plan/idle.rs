//! Finds what a stage says to no effect: a setting that nothing reads, or an axis that changes nothing.
//!
//! Such a sweep would report copies of one result as if they agreed.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Config, OutputRef, Plan, Task};
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::StageError;
use effortlab_pipeline::language::{Binding, Fault, Span, matrix};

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
    /// Everything in the stages that has no effect, each with its stage's position.
    pub(super) fn find_idle(&self, unread: &[Unread]) -> Vec<(usize, Fault)> {
        let (effects, mut found) = (self.effects(), Vec::new());
        for (stage, (entry, unread)) in self.pipeline.stages.iter().zip(unread).enumerate() {
            let written = unread.iter().filter_map(|(error, span)| {
                let (hint, doubt) = (error.hint.clone(), error.doubt);
                Some(Fault {
                    hint,
                    doubt,
                    ..Fault::at(span.as_ref()?, &error.message)
                })
            });
            let axes = entry
                .node
                .get("matrix")
                .map_or(&[][..], |axes| axes.pairs());
            let idle = axes.iter().filter_map(|(axis, _)| {
                Some(
                    self.idle_axis(stage, axis.key(), &effects)?
                        .also(axis.span(), ""),
                )
            });
            found.extend(written.chain(idle).map(|fault| (stage, fault)));
        }
        found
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

    /// What is wrong with an axis that `stage` declares: a doubt if all its labels give the same tasks, or a note if some do.
    fn idle_axis(&self, stage: usize, axis: &str, effects: &[u64]) -> Option<Fault> {
        let classes = self.equal_labels(&self.heirs(self.tasks_of(stage), axis), axis, effects);
        let copies = classes.iter().find(|labels| labels.len() > 1)?;
        if classes.len() > 1 {
            let message = format!(
                "`{}` and `{}` on the axis `{axis}` give the same tasks",
                copies[0], copies[1]
            );
            return Some(
                Fault::new(message)
                    .hint("make them differ in a setting that is read, or remove one"),
            );
        }
        Some(Fault::of(DoubtName::IdleAxis.doubt(
            format!("the axis `{axis}` changes nothing, so its {} values would give copies of one result", copies.len()),
            format!("use `${axis}` in a setting that is read, or remove the axis"),
        )))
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
