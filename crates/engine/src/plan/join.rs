//! Joining a partly bound point with the tasks of an input, on the axes that both have.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::{Plan, TaskId};
use effortlab_pipeline::language::{Binding, Fault, Point, matrix};

/// Tasks that have the same axes, by their labels on some of those.
type Index = HashMap<Vec<String>, Vec<TaskId>>;

struct AxisGroup {
    axes: Vec<Arc<str>>,
    tasks: Vec<TaskId>,
    /// By which of the axes are matched.
    indexes: HashMap<Vec<bool>, Index>,
}

/// Finds matching tasks without a scan, so that a join of two large sweeps stays linear.
#[derive(Default)]
pub(super) struct Joiner {
    groups: HashMap<usize, Vec<AxisGroup>>,
    /// Pairs of declarations, by address, whose labels are known to be the same.
    agreed: HashSet<(usize, usize)>,
}

impl Joiner {
    /// The tasks of a stage that agree with `point` on every axis that both have, those `ignored` aside.
    pub fn matching(
        &mut self,
        plan: &Plan,
        stage: usize,
        point: &[Arc<Binding>],
        ignored: &[String],
    ) -> Vec<TaskId> {
        let mut found = Vec::new();
        for group in self
            .groups
            .entry(stage)
            .or_insert_with(|| groups(plan, stage))
        {
            let bound =
                |axis: &Arc<str>| matrix::find(point, axis).filter(|b| !b.is_among(ignored));
            let mask = Vec::from_iter(group.axes.iter().map(|axis| bound(axis).is_some()));
            let labels =
                Vec::from_iter(group.axes.iter().filter_map(bound).map(|b| b.text.clone()));
            let index = group.indexes.entry(mask).or_insert_with_key(|mask| {
                group.tasks.iter().copied().into_group_map_by(|&task| {
                    let bindings = plan.task(task).point.iter().zip(mask);
                    let matched = bindings.filter(|(_, matched)| **matched);
                    matched.map(|(b, _)| b.text.clone()).collect()
                })
            });
            found.extend(index.get(&labels).into_iter().flatten());
        }
        found.sort_unstable();
        found
    }

    /// Refuses an axis that the stage shares with `point` under other labels, where a join would silently drop some.
    pub fn check_labels(&mut self, ours: &Binding, theirs: &Binding) -> Result<(), Fault> {
        let (a, b) = (&ours.declared, &theirs.declared);
        let pair = (Arc::as_ptr(a).addr(), Arc::as_ptr(b).addr());
        if Arc::ptr_eq(a, b) || self.agreed.contains(&pair) {
            return Ok(());
        }
        let Some(label) = a.labels.symmetric_difference(&b.labels).next() else {
            self.agreed.insert(pair);
            return Ok(());
        };
        let (with, without) = if a.labels.contains(label) {
            (a, b)
        } else {
            (b, a)
        };
        let axis = &ours.axis;
        let message = format!("two inputs have the axis `{axis}`, with different labels");
        Err(Fault::new(message)
            .also(&with.span, format!("has `{label}`"))
            .also(&without.span, "lacks it")
            .hint("give both the same labels, or rename one axis to get every combination"))
    }

    /// `point` with the axes that it inherits from a matching task.
    pub fn extend(
        &mut self,
        point: &Point,
        task: &Point,
        ignored: &[String],
    ) -> Result<Point, Fault> {
        let mut joined = point.clone();
        for theirs in task.iter().filter(|b| !b.is_among(ignored)) {
            let Some(ours) = joined.iter_mut().find(|ours| ours.axis == theirs.axis) else {
                joined.push(Arc::clone(theirs));
                continue;
            };
            self.check_labels(ours, theirs)?;
            let written = |binding: &Binding| {
                binding.value.as_ref().map(|value| match value.value() {
                    Some(scalar) => scalar.to_string(),
                    None => value.to_flow(),
                })
            };
            if !Arc::ptr_eq(ours, theirs) && written(ours) != written(theirs) {
                *ours = Arc::new(ours.ambiguous());
            }
        }
        Ok(joined)
    }
}

fn groups(plan: &Plan, stage: usize) -> Vec<AxisGroup> {
    let mut groups: Vec<AxisGroup> = Vec::new();
    for &task in plan.tasks_of(stage) {
        let axes = plan.task(task).point.iter().map(|binding| &binding.axis);
        match groups
            .iter_mut()
            .find(|group| group.axes.iter().eq(axes.clone()))
        {
            Some(group) => group.tasks.push(task),
            None => groups.push(AxisGroup {
                axes: axes.cloned().collect(),
                tasks: vec![task],
                indexes: HashMap::new(),
            }),
        }
    }
    groups
}
