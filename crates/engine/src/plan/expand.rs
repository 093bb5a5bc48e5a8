//! From stages to tasks.
//!
//! A reference may depend on an axis, and an axis on an inherited one. So a point is built step by step:
//! whichever reference or axis can be filled in next is taken, references first, until none is left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graph::{DiGraph, NodeIndex};

use super::filled::unwired_repeats;
use super::reference::{self, Link, Reference};
use super::{Common, Config, Dependency, Gathering, OutputRef, Plan, Task, TaskId};
use super::{filled::Filled, gather::GatherSite, idle::Unread, join::Joiner, listing::Lister};
use crate::batch;
use effortlab_pipeline::kind::{Kind, Kinds};
use effortlab_pipeline::language::{
    Binding, Entry, Fault, Faults, Node, Pipeline, Point, Span, limits, matrix,
};
use effortlab_text::suggest;

/// Expansion of a stage stops after this many faulty tasks, as more would only repeat the errors.
const MAX_FAULTY_TASKS: usize = 50;

/// The most tasks, and about the most values, whose settings are read at once.
const MAX_BATCH: usize = 4096;
const BATCH_VALUES: usize = 1 << 20;

enum Step {
    Link(Link),
    Axis { name: Node, definition: Node },
}

/// A matrix point with only some of its axes and references resolved.
#[derive(Clone, Default)]
struct Partial {
    point: Point,
    inputs: Vec<(String, OutputRef)>,
    /// The inputs with `gather`, by port.
    gathers: Vec<(String, Arc<Gathering>)>,
    /// Positions of the steps not yet taken.
    remaining: Vec<usize>,
}

pub(super) struct Planner<'a> {
    plan: Plan,
    kinds: &'a Kinds,
    faults: &'a mut Faults,
    joiner: Joiner,
    lister: Lister,
    visited: Vec<bool>,
    /// The references followed to stages that were not expanded yet, for finding cycles. A reference may depend on
    /// an inherited axis, so they are known only as the expansion finds them, and cannot be sorted beforehand.
    references: DiGraph<(), ()>,
    /// The stage being expanded, and how many expansions are in progress.
    current: (NodeIndex, usize),
    /// Pins that have been checked against their stage.
    checked: HashSet<(usize, String)>,
    values: usize,
    threads: usize,
    /// By stage.
    unread: Vec<Unread>,
}

impl<'a> Planner<'a> {
    pub fn new(pipeline: Pipeline, kinds: &'a Kinds, faults: &'a mut Faults) -> Self {
        let count = pipeline.stages.len();
        let plan = Plan {
            pipeline,
            remarks: Vec::new(),
            report_suppress: 0,
            has_suppression: false,
            graph: DiGraph::new(),
            stages: vec![None; count],
        };
        let (joiner, current, checked) = Default::default();
        let mut references = DiGraph::new();
        (0..count).for_each(|_| _ = references.add_node(()));
        Self {
            plan,
            kinds,
            faults,
            joiner,
            lister: Lister::default(),
            visited: vec![false; count],
            references,
            current,
            checked,
            values: 0,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            unread: vec![Unread::default(); count],
        }
    }

    pub fn finish(mut self) -> Plan {
        (0..self.visited.len()).for_each(|stage| self.visit(stage));
        if self.faults.raised() == 0 {
            self.plan.remarks = self.plan.review(&self.unread, self.faults);
        }
        self.plan
    }

    fn visit(&mut self, stage: usize) {
        if !std::mem::replace(&mut self.visited[stage], true) && !self.faults.is_full() {
            let outer = self.current;
            self.current = (NodeIndex::new(stage), outer.1 + 1);
            self.plan.stages[stage] = self.expand(stage);
            self.current = outer;
        }
    }

    /// Expands a stage that another refers to at `span`, and tells whether that worked.
    fn require(&mut self, stage: usize, span: &Span) -> bool {
        let ((from, depth), to) = (self.current, NodeIndex::new(stage));
        let is_expanded = self.plan.stages[stage].is_some();
        if !is_expanded
            && let Some((_, path)) = astar(&self.references, to, |n| n == from, |_| 1, |_| 0)
        {
            let name = |node: &NodeIndex| self.plan.pipeline.stages[node.index()].name.as_str();
            let cycle = Vec::from_iter(path.iter().chain([&to]).map(name)).join(" → ");
            let fault = Fault::at(span, format!("stages depend on one another: {cycle}"));
            self.faults
                .push(fault.hint("remove one of these references"));
        } else if depth >= limits::CHAIN {
            self.faults.push(too_long(span));
        } else if !self.visited[stage] {
            self.references.add_edge(from, to, ());
            self.visit(stage);
        }
        self.plan.stages[stage].is_some()
    }

    fn kind(&mut self, entry: &Entry) -> Result<Arc<Kind>, Fault> {
        entry.node.entries("a stage")?;
        let names = self.kinds.iter().map(|kind| kind.name);
        let Some(written) = entry.node.get("kind") else {
            let fault = Fault::at(
                entry.head.span(),
                format!("the stage `{}` has no `kind`", entry.name),
            );
            return Err(fault.hint(suggest::hint("", names)));
        };
        let written = entry
            .scope(&[])
            .fill(written, self.faults)
            .unwrap_or_else(|| written.clone());
        self.kinds.get(written.key()).cloned().ok_or_else(|| {
            let hint = suggest::hint(written.key(), names);
            Fault::at(written.span(), format!("unknown kind `{}`", written.key())).hint(hint)
        })
    }

    fn expand(&mut self, stage: usize) -> Option<Vec<TaskId>> {
        let entry = self.plan.pipeline.stages[stage].clone();
        let kind = self.kind(&entry);
        let kind = &self.faults.keep(kind)?;
        let settings = entry.node.without(&Common::KEYS[..3]);
        let Some(partials) = self.points(&entry, kind) else {
            // With no point to fill in, what is written without a `$` can still be checked.
            let filled = entry.scope(&[]).fill(&settings, &mut Faults::default())?;
            Config::read(
                kind,
                &entry,
                &filled,
                filled.values() == settings.values(),
                self.faults,
            );
            return None;
        };
        let varies =
            !is_fixed(&entry, &settings.variables()) || unwired_repeats(&entry).next().is_some();
        let (mut tasks, mut faulty, mut last) = (Vec::with_capacity(partials.len()), 0, None);
        let written = Vec::from_iter(
            reference::links(kind.ports, &settings)
                .into_iter()
                .map(|link| link.name),
        );
        let read = |point: &Point, faults: &mut Faults| {
            Filled::read(&entry, kind, &settings, &written, point, faults)
        };
        // A batch's settings are read on several threads. The first task shows how large they are.
        let (mut partials, mut batch_size) = (partials.into_iter(), 1);
        while partials.len() > 0 {
            let batch = Vec::from_iter(partials.by_ref().take(batch_size));
            let ahead = if varies { &batch[..] } else { &[] };
            let mut faultless = batch::map(ahead, self.threads, |partial| {
                let mut faults = Faults::default();
                read(&partial.point, &mut faults).filter(|_| faults.raised() == 0)
            })
            .into_iter();
            for mut partial in batch {
                let before = self.faults.raised();
                let config = match last.filter(|_| !varies) {
                    Some(config) => config,
                    None => {
                        let filled = faultless.next().flatten();
                        let filled = filled.or_else(|| read(&partial.point, self.faults))?;
                        batch_size =
                            (BATCH_VALUES / filled.node.values().max(1)).clamp(1, MAX_BATCH);
                        self.configure(&entry, filled, self.faults.raised() == before)?
                    }
                };
                last = Some(Arc::clone(&config));
                self.add_parts(stage, &entry, &mut partial, &config)?;
                tasks.push(self.add(stage, &entry, partial, config)?);
                faulty += usize::from(self.faults.raised() > before);
                if faulty > MAX_FAULTY_TASKS {
                    return None;
                }
            }
        }
        Some(tasks)
    }

    fn configure(
        &mut self,
        entry: &Entry,
        filled: Filled,
        is_faultless: bool,
    ) -> Option<Arc<Config>> {
        let (node, mut config) = (filled.node, filled.config);
        self.values += node.values();
        if self.values > limits::PLAN_VALUES {
            let message = format!(
                "the tasks' settings pass the limit of {} values",
                limits::PLAN_VALUES
            );
            self.faults.push(Fault::at(entry.head.span(), message));
            return None;
        }
        if is_faultless {
            config.list_sources(&mut self.lister, entry, &node, self.faults);
        }
        self.unread[self.current.0.index()].narrow(&config, &filled.unread);
        Some(Arc::from(config))
    }

    /// Every point of a stage with its inputs, or `None` after a fault here or in an input.
    fn points(&mut self, entry: &Entry, kind: &Kind) -> Option<Vec<Partial>> {
        let before = self.faults.raised();
        let mut steps: Vec<Step> = reference::links(kind.ports, &entry.node)
            .into_iter()
            .map(Step::Link)
            .collect();
        for (name, definition) in matrix::axes(&entry.node, self.faults) {
            self.faults
                .keep(matrix::check_name(name, entry.scope(&[]), true));
            steps.push(Step::Axis {
                name: name.clone(),
                definition: definition.clone(),
            });
        }
        let mut valid = self.faults.raised() == before;
        let variables: Vec<Vec<&str>> = steps
            .iter()
            .map(|step| match step {
                Step::Link(link) => link.node.variables(),
                Step::Axis { definition, .. } => definition.variables(),
            })
            .collect();
        let mut constant: HashMap<usize, Point> = HashMap::new();
        let mut pending = vec![Partial {
            remaining: (0..steps.len()).collect(),
            ..Partial::default()
        }];
        let mut done = Vec::new();
        while let Some(mut partial) = pending.pop() {
            if partial.remaining.is_empty() {
                done.push(partial);
                continue;
            }
            let scope = entry.scope(&partial.point);
            let is_ready = |step: &usize| variables[*step].iter().all(|name| scope.knows(name));
            let ready = partial.remaining.iter().position(is_ready);
            // If no step is ready, the first is taken anyway, so that it reports its unknown variable.
            let index = partial.remaining.remove(ready.unwrap_or(0));
            let extended = match &steps[index] {
                Step::Link(link) => self.follow(entry, link, &partial),
                Step::Axis { name, definition } => {
                    let known = constant.get(&index);
                    let values = self.values_of(entry, name, definition, &partial, known);
                    if let Some(values) = &values
                        && is_fixed(entry, &variables[index])
                    {
                        constant.insert(index, values.clone());
                    }
                    let extend = |binding| {
                        let mut extended = partial.clone();
                        extended.point.push(binding);
                        extended
                    };
                    values.map(|values| values.into_iter().map(extend).collect())
                }
            };
            match extended {
                Some(extended) => pending.extend(extended.into_iter().rev()),
                // The other steps are still taken once, for their faults, if they need nothing from this one.
                None => {
                    partial.remaining.retain(is_ready);
                    (valid, pending) = (false, vec![partial]);
                }
            }
            if self.faults.is_full() {
                return None;
            } else if !valid {
                pending.drain(..pending.len().saturating_sub(1));
            }
            if self.plan.len() + done.len() + pending.len() > limits::TASKS {
                self.faults.push(matrix::too_many(entry.head.span()));
                return None;
            }
        }
        valid.then(|| self.exclude(entry, done)).flatten()
    }

    fn values_of(
        &mut self,
        entry: &Entry,
        name: &Node,
        definition: &Node,
        partial: &Partial,
        known: Option<&Point>,
    ) -> Option<Point> {
        if let Some(inherited) = matrix::find(&partial.point, name.key()) {
            self.faults.push(declared_again(name.span(), inherited));
            return None;
        }
        let values = known.cloned().map_or_else(
            || matrix::bindings(name, definition, entry.scope(&partial.point)),
            Ok,
        );
        values.map_err(|found| self.faults.extend(found)).ok()
    }

    fn exclude(&mut self, entry: &Entry, mut partials: Vec<Partial>) -> Option<Vec<Partial>> {
        let before = self.faults.raised();
        let filters = matrix::exclusions(&entry.node, entry.scope(&[]), self.faults);
        for filter in &filters {
            filter.check(partials.iter().map(|partial| &partial.point), self.faults);
        }
        partials.retain(|partial| !filters.iter().any(|filter| filter.accepts(&partial.point)));
        if partials.is_empty() {
            let fault = Fault::at(
                entry.head.span(),
                format!("the stage `{}` is left with no task", entry.name),
            );
            self.faults
                .push(fault.hint("check `exclude`, and that its inputs have labels in common"));
        }
        (self.faults.raised() == before).then_some(partials)
    }

    /// The point joined with each task that a reference reaches from it.
    fn follow(&mut self, entry: &Entry, link: &Link, partial: &Partial) -> Option<Vec<Partial>> {
        let scope = entry.scope(&partial.point);
        let node = scope
            .resolve(&link.node)
            .map_err(|found| self.faults.extend(found))
            .ok()?;
        let reference = Reference::read(&node, link.port, self.faults)?;
        let span = link.node.get("from").unwrap_or(&link.node).span();
        let here = |mut fault: Fault| {
            fault.places.insert(0, (span.clone(), String::new()));
            fault
        };
        let (name, output) = reference::split(reference.target.key());
        let stage = self.plan.find_stage(name, Some(entry)).map_err(here);
        let stage = self.faults.keep(stage)?;
        if !self.require(stage, span) {
            return None;
        }

        let before = self.faults.raised();
        let points = self
            .plan
            .tasks_of(stage)
            .iter()
            .map(|task| &self.plan.task(*task).point);
        let collapsed = link
            .port
            .collapse
            .and_then(|key| scope.fill(entry.node.get(key)?, self.faults));
        let collapsed = collapsed
            .as_ref()
            .map_or(&reference.gather[..], Node::one_or_many);
        let narrows = node.is_map() || !collapsed.is_empty();
        if narrows
            && self
                .checked
                .insert((stage, format!("{}{}", entry.name, node.to_flow())))
        {
            reference.pins.check(points.clone(), self.faults);
            self.faults.extend(
                collapsed
                    .iter()
                    .filter_map(|axis| matrix::check_axis(axis, points.clone()).err()),
            );
        }
        let ignored: Vec<String> = reference
            .pinned_axes()
            .chain(collapsed.iter().map(|a| a.key().to_owned()))
            .collect();
        let mut tasks = self
            .joiner
            .matching(&self.plan, stage, &partial.point, &ignored);
        tasks.retain(|task| reference.pins.accepts(&self.plan.task(*task).point));
        if tasks.is_empty() {
            // Nothing matches where the input excluded this point, but also where its labels are others.
            let first = &self.plan.task(*self.plan.tasks_of(stage).first()?).point;
            let shared = first.iter().filter(|b| !b.is_among(&ignored));
            let pairs = shared
                .filter_map(|theirs| Some((matrix::find(&partial.point, &theirs.axis)?, theirs)));
            // An axis computed from an earlier axis has different labels for each of that axis's values.
            for (ours, theirs) in pairs.filter(|(ours, _)| !ours.declared.dependent) {
                self.faults
                    .keep(self.joiner.check_labels(ours, theirs).map_err(here))?;
            }
        }
        let (mut joined, mut seen) = (Vec::with_capacity(tasks.len()), HashMap::new());
        // For each joined point, the outputs that its `gather` stacks.
        let mut stacks: Vec<Vec<(usize, OutputRef)>> = Vec::new();
        for task in tasks {
            let theirs = &self.plan.task(task).point;
            let declared = entry.node.get("matrix");
            let own = |b: &&Arc<Binding>| declared.is_some_and(|m| m.get(&b.axis).is_some());
            if let Some(again) = theirs.iter().filter(own).find(|b| !b.is_among(&ignored)) {
                let ours = entry.node.locate(&format!("matrix.{}", again.axis));
                self.faults.push(declared_again(ours.span(), again));
                return None;
            }
            let point = self.faults.keep(
                self.joiner
                    .extend(&partial.point, theirs, &ignored)
                    .map_err(here),
            )?;
            let source = match link.port.collapse {
                None => self
                    .faults
                    .keep(self.plan.connect(link, task, output).map_err(here))?,
                Some(_) => None,
            };
            let mut inputs = partial.inputs.clone();
            if collapsed.is_empty() && link.port.collapse.is_none() {
                inputs.extend(source.map(|source| (link.name.clone(), source)));
            } else {
                if let Some(source) = source {
                    self.faults
                        .keep(self.plan.check_gatherable(source).map_err(here))?;
                }
                let position = *seen.entry(matrix::describe(&point)).or_insert(joined.len());
                stacks.resize_with(seen.len(), Vec::new);
                stacks[position].extend(source.map(|source| (0, source)));
                if position < joined.len() {
                    continue;
                }
            }
            joined.push(Partial {
                point,
                inputs,
                gathers: partial.gathers.clone(),
                remaining: partial.remaining.clone(),
            });
        }
        if !reference.gather.is_empty() {
            let axes = reference.gather.iter().map(|axis| axis.key().to_owned());
            let axes = Vec::from_iter(axes.unique());
            for (partial, parts) in joined.iter_mut().zip(stacks) {
                let gathering = Gathering {
                    from: vec![reference.target.key().to_owned()],
                    parts,
                    axes: Some(axes.clone()),
                };
                partial
                    .gathers
                    .push((link.name.clone(), Arc::new(gathering)));
            }
        }
        (self.faults.raised() == before).then_some(joined)
    }

    fn gathers(
        &mut self,
        entry: &Entry,
        config: &Config,
        point: &Point,
    ) -> Vec<(String, Arc<Gathering>)> {
        let mut gathers: Vec<(String, Arc<Gathering>)> = Vec::new();
        for gather in &config.declared.gathers {
            let site = GatherSite {
                entry,
                settings: &config.body,
                gather,
            };
            for target in &gather.from {
                if let Some(stage) = self
                    .plan
                    .pipeline
                    .find(reference::split(target).0, Some(entry))
                {
                    self.require(stage, config.body.locate(&gather.place).span());
                }
            }
            let known = gathers
                .iter()
                .find(|(_, gathering)| gathering.from == gather.from)
                .map(|g| Arc::clone(&g.1));
            let matching = |stage| {
                self.joiner
                    .matching(&self.plan, stage, point, &gather.across)
            };
            if let Some(gathering) =
                known.or_else(|| self.plan.collect(site, matching, self.faults).map(Arc::new))
            {
                self.plan.check_mentions(site, &gathering, self.faults);
                gathers.push((gather.place.clone(), gathering));
            }
        }
        gathers
    }

    /// Adds the tasks that each read one file for this point, and makes them its inputs.
    fn add_parts(
        &mut self,
        stage: usize,
        entry: &Entry,
        partial: &mut Partial,
        config: &Config,
    ) -> Option<()> {
        let span = entry.head.span();
        if self.plan.len() + config.parts.len() > limits::TASKS {
            self.faults.push(matrix::too_many(span));
            return None;
        }
        for part in &config.parts {
            let axis = matrix::find(&partial.point, "file").map_or("file", |_| "part");
            let mut own = Partial::default();
            let file = Arc::new(Binding::unshared(axis, &part.name, span));
            own.point
                .extend(partial.point.iter().cloned().chain([file]));
            let task = self.add(stage, entry, own, Arc::clone(&part.config))?;
            partial
                .inputs
                .push((part.port.clone(), OutputRef { task, output: 0 }));
        }
        Some(())
    }

    fn add(
        &mut self,
        stage: usize,
        entry: &Entry,
        partial: Partial,
        config: Arc<Config>,
    ) -> Option<TaskId> {
        let Partial {
            point,
            inputs,
            mut gathers,
            ..
        } = partial;
        // An aggregate of only some of the tasks would pass for one of all.
        let direct = inputs.iter().map(|(_, source)| *source);
        let stacked = gathers.iter().flat_map(|(_, stack)| stack.outputs());
        let required: HashSet<TaskId> = stacked.chain(direct.clone()).map(|o| o.task).collect();
        gathers.extend(self.gathers(entry, &config, &point));
        let gathered = || gathers.iter().flat_map(|(_, all)| all.outputs());
        let read = || direct.clone().chain(gathered());
        let mut before: Vec<TaskId> = read().map(|source| source.task).collect();
        before.sort_unstable();
        before.dedup();
        let earlier = before.iter().map(|task| self.plan.task(*task));
        let depth = earlier
            .clone()
            .map(|task| task.depth + 1)
            .max()
            .unwrap_or(0);
        let early = config.kind.early && earlier.clone().all(|task| task.early);
        if depth >= limits::CHAIN {
            self.faults.push(too_long(entry.head.span()));
            return None;
        } else if self.plan.graph.edge_count() + before.len() > limits::EDGES {
            let message = format!(
                "the tasks have more than the limit of {} connections",
                limits::EDGES
            );
            self.faults.push(Fault::at(entry.head.span(), message));
            return None;
        }
        // A selection does without absent tasks, unless the stage selects among them.
        let selects = config.selects();
        self.plan.has_suppression |= config.suppress > 1;
        if config.is_report() {
            self.plan.report_suppress = self.plan.report_suppress.max(config.suppress);
        }
        let follows_program = |task: &TaskId| self.plan.task(*task).may_run_program;
        let may_run_program = config.runs_program || before.iter().any(follows_program);
        let node = self.plan.graph.add_node(Task {
            may_run_program,
            stage,
            point,
            config,
            inputs,
            gathers,
            depth,
            privacy: Default::default(),
            early,
        });
        self.plan.graph[node].privacy = self.plan.derive_privacy(node.index());
        for task in before {
            let dependency = match selects || required.contains(&task) {
                true => Dependency::Required,
                false => Dependency::Optional,
            };
            self.plan
                .graph
                .add_edge(NodeIndex::new(task), node, dependency);
        }
        Some(node.index())
    }
}

/// Whether these variables are all params, and so the same at every point.
fn is_fixed(entry: &Entry, variables: &[&str]) -> bool {
    variables.iter().all(|name| entry.scope(&[]).knows(name))
}

fn too_long(span: &Span) -> Fault {
    let limit = limits::CHAIN;
    let message = format!("more than the limit of {limit} stages follow one another");
    Fault::at(span, message)
}

fn declared_again(span: &Span, inherited: &Binding) -> Fault {
    let message = format!("this stage already inherits the axis `{}`", inherited.axis);
    Fault::at(span, message)
.also(&inherited.declared.span, "declared here")
    .hint("remove it here, rename it, or pin the input with `{from: STAGE, where: {AXIS: LABEL}}`")
}
