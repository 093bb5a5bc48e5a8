//! Gathers: reading all the tasks of a stage across its axes, as reports and claims do.

use std::{collections::BTreeSet, sync::Arc};

use super::{OutputRef, Plan, TaskId, reference};
use effortlab_pipeline::kind::{Gather, Mention, Shape};
use effortlab_pipeline::language::{Binding, Entry, Fault, Faults, Node, matrix};
use effortlab_table::{Value, metrics};
use effortlab_text::suggest;

/// The outputs that a `from` names.
#[derive(Debug)]
pub struct Gathering {
    pub from: Vec<String>,
    /// Each output, with the position in `from` of the name that brought it in.
    pub parts: Vec<(usize, OutputRef)>,
    /// For an input with `gather`, the axes that become its columns. A selection sees all axes.
    pub axes: Option<Vec<String>>,
}

impl Gathering {
    pub fn outputs(&self) -> impl Iterator<Item = OutputRef> + Clone {
        self.parts.iter().map(|(_, source)| *source)
    }

    /// The outputs with their labels: `stage` if several are gathered, then the task's axes.
    pub fn labelled<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = (Vec<(String, Value)>, OutputRef)> + 'a {
        self.parts.iter().map(|&(index, source)| {
            let stage = (self.from.len() > 1)
                .then(|| ("stage".to_owned(), self.from[index].as_str().into()));
            let point = &plan.task(source.task).point;
            let bindings = match &self.axes {
                Some(axes) => {
                    Vec::from_iter(axes.iter().filter_map(|axis| matrix::find(point, axis)))
                }
                None => point.iter().collect(),
            };
            let axes = bindings
                .into_iter()
                .map(|b| (b.axis.to_string(), b.label.clone()));
            (stage.into_iter().chain(axes).collect(), source)
        })
    }
}

/// Where a gather is written, which decides what its names mean and where its faults point.
#[derive(Clone, Copy)]
pub(super) struct GatherSite<'a> {
    pub entry: &'a Entry,
    pub settings: &'a Node,
    pub gather: &'a Gather,
}

impl GatherSite<'_> {
    /// The place of a word in the selection, or else of the selection.
    pub fn place(&self, mut fault: Fault, word: &str) -> Fault {
        let (place, settings) = (&self.gather.place, self.settings);
        let node = settings
            .select(place)
            .find(|node, _| node.text() == Some(word))
            .unwrap_or(settings.locate(place));
        fault.places.insert(0, (node.span().clone(), String::new()));
        fault
    }
}

impl Plan {
    /// Resolves a selection's `from` for a claim, and checks the names that the selection mentions.
    /// `settings` is the claim with its `$` values filled in. Only tasks that agree with `point` are taken.
    /// There may be no result and no new fault, if the gathered stage has faults of its own.
    pub fn gather(
        &self,
        entry: &Entry,
        settings: &Node,
        point: &[Arc<Binding>],
        gather: &Gather,
        faults: &mut Faults,
    ) -> Option<Gathering> {
        let agrees = |task: &TaskId| {
            let ours = |theirs: &Arc<Binding>| {
                matrix::find(point, &theirs.axis).is_none_or(|b| b.text == theirs.text)
            };
            self.task(*task).point.iter().all(ours)
        };
        let site = GatherSite {
            entry,
            settings,
            gather,
        };
        let matching = |stage| {
            self.tasks_of(stage)
                .iter()
                .copied()
                .filter(agrees)
                .collect()
        };
        let gathering = self.collect(site, matching, faults)?;
        self.check_mentions(site, &gathering, faults);
        Some(gathering)
    }

    /// All tasks of `STAGE` or `STAGE.OUTPUT`, as named on a command line.
    pub fn gather_named(&self, target: &str) -> Result<Gathering, Fault> {
        let (name, output) = reference::split(target);
        let mut parts = Vec::new();
        for &task in self.tasks_of(self.find_stage(name, None)?) {
            let source = self.pick(task, output, Shape::Table)?;
            parts.extend(source.map(|source| (0, source)));
        }
        Ok(Gathering {
            from: vec![target.to_owned()],
            parts,
            axes: None,
        })
    }

    pub(super) fn collect(
        &self,
        site: GatherSite,
        mut matching: impl FnMut(usize) -> Vec<TaskId>,
        faults: &mut Faults,
    ) -> Option<Gathering> {
        let (mut parts, mut complete) = (Vec::new(), true);
        for (index, target) in site.gather.from.iter().enumerate() {
            if faults.is_full() {
                return None;
            }
            let (name, output) = reference::split(target);
            let mut outputs = || -> Result<Option<Vec<OutputRef>>, Fault> {
                let stage = self.find_stage(name, Some(site.entry))?;
                if self.stages[stage].is_none() {
                    return Ok(None);
                }
                let tasks = matching(stage);
                if tasks.is_empty() {
                    return Err(Fault::new(format!(
                        "no task of `{name}` has the labels of this matrix"
                    )));
                }
                tasks
                    .into_iter()
                    .map(|task| self.pick(task, output, Shape::Metrics))
                    .collect()
            };
            match faults
                .keep(outputs().map_err(|fault| site.place(fault, target)))
                .flatten()
            {
                Some(found) => parts.extend(found.into_iter().map(|source| (index, source))),
                None => complete = false,
            }
        }
        complete.then(|| Gathering {
            from: site.gather.from.clone(),
            parts,
            axes: None,
        })
    }

    /// Checks the names of metrics, if every gathered task knows its own beforehand.
    fn check_metrics(
        &self,
        site: GatherSite,
        gathering: &Gathering,
        names: &[Value],
        faults: &mut Faults,
    ) {
        let mut known = BTreeSet::new();
        for source in gathering.outputs() {
            match &self.task(source.task).config.declared.metrics {
                Some(metrics) => known.extend(metrics.iter().map(String::as_str)),
                None => return,
            }
        }
        let from = gathering.from.join("` or `");
        for name in names.iter().map(Value::to_string) {
            if !known.contains(name.as_str()) {
                let fault = Fault::new(format!("`{name}` is not a metric of `{from}`"));
                let hint = suggest::hint(&name, known.iter().copied());
                faults.push(site.place(fault.hint(hint), &name));
            }
        }
    }

    /// Checks columns against the axes and the metric columns, and labels against their axis. The columns
    /// of other tables are not known before they are computed.
    pub(super) fn check_mentions(
        &self,
        site: GatherSite,
        gathering: &Gathering,
        faults: &mut Faults,
    ) {
        let points = gathering.outputs().map(|from| &self.task(from.task).point);
        let is_metrics = |source| self.output(source).shape == Shape::Metrics;
        let all_metrics = gathering.outputs().all(is_metrics);
        for Mention { column, values } in &site.gather.mentions {
            let bindings = points.clone().filter_map(|at| matrix::find(at, column));
            if bindings.clone().next().is_some() {
                let unknown = |value: &&Value| {
                    !value.is_null() && !bindings.clone().any(|b| b.label.matches(value))
                };
                for value in values.iter().filter(unknown).map(Value::to_string) {
                    if faults.is_full() {
                        return;
                    }
                    let labels: BTreeSet<&str> = bindings.clone().map(|b| &*b.text).collect();
                    let fault =
                        Fault::new(format!("`{value}` is not a label of the axis `{column}`"));
                    faults.push(site.place(fault.hint(suggest::hint(&value, labels)), &value));
                }
            } else if all_metrics && column == "metric" {
                self.check_metrics(site, gathering, values, faults);
            } else if all_metrics
                && column != "stage"
                && column != metrics::P
                && !metrics::COLUMNS.contains(&column.as_str())
                && !gathering
                    .outputs()
                    .any(|from| self.task(from.task).config.segments().contains(column))
            {
                let axes: BTreeSet<&str> = points.clone().flatten().map(|b| &*b.axis).collect();
                let hint = suggest::hint(column, axes.into_iter().chain(metrics::COLUMNS));
                let fault = Fault::new(format!("`{column}` is neither an axis nor a column here"))
                    .hint(hint);
                faults.push(site.place(fault, column));
            }
        }
    }
}
