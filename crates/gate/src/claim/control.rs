//! Controls: a claim is judged again under other params, and is uninformative if it holds there too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::marked;
use super::read::{Cell, CellId, Claims};
use super::{describe, written::DESCRIPTIONS};
use crate::verdict::{CellResult, ControlResult, Verdict};
use effortlab_doubt::DoubtName;
use effortlab_engine::{Plan, Run, TaskId};
use effortlab_pipeline::kind::Kinds;
use effortlab_pipeline::language::{Fault, Faults, Node};

/// The pipeline under one control, as far as the claims that name it need.
pub struct Control {
    pub name: String,
    pub plan: Arc<Plan>,
    /// The tasks that those claims read.
    pub targets: Vec<TaskId>,
    /// The tasks that the targets need, but for those that the pipeline has anyway.
    pub own_tasks: Vec<TaskId>,
    claims: Claims,
}

impl Control {
    /// Plans each control that a claim may need, and records every fault that the pipeline has under it.
    pub fn plan_all(claims: &Claims, plan: &Plan, kinds: &Kinds, faults: &mut Faults) -> Vec<Self> {
        let names = claims.cells().filter_map(|(_, cell)| cell.control());
        let planned = names.unique().filter_map(|name| {
            let is_controlled = |cell: &Cell| cell.control() == Some(name);
            let controlled = claims.cells().filter(|(_, cell)| is_controlled(cell));
            let corrected: HashSet<usize> = controlled
                .filter_map(|(claim, cell)| cell.settings.is_corrected().then_some(claim))
                .collect();
            // A correction needs its whole family, or a claim would pass more easily under its control.
            let cells = claims.cells().filter(|(claim, cell)| {
                is_controlled(cell) || (corrected.contains(claim) && cell.settings.is_corrected())
            });
            let cells = cells.collect_vec();
            let read = cells.iter().flat_map(|(_, cell)| claims.tasks(cell, plan));
            let needed = plan.needed_for(&read.collect_vec());
            let stages: HashSet<&str> = (0..plan.len())
                .filter(|&id| needed[id])
                .map(|id| plan.entry(id).name.as_str())
                .collect();
            // Other stages need not make sense under the control, unless its params bring them in.
            let attempt = |stages| Self::plan(name, plan, stages, &cells, kinds);
            let control = attempt(Some(&stages)).or_else(|_| attempt(None));
            let under = |fault: Fault| fault.under(Some(name));
            (control.map_err(|found| faults.extend(found.into_iter().map(under)))).ok()
        });
        planned.collect()
    }

    /// The control with only these stages, or with all.
    fn plan(
        name: &str,
        main: &Plan,
        stages: Option<&HashSet<&str>>,
        cells: &[(usize, &Cell)],
        kinds: &Kinds,
    ) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut pipeline = main.pipeline.under_control(name, &mut faults)?;
        if let Some(stages) = stages {
            pipeline.retain_stages(|stage| stages.contains(stage));
        }
        let plan = Plan::build(pipeline, kinds, &mut faults);
        let wanted = HashSet::from_iter(cells.iter().copied().map(id));
        let claims = Claims::read(&plan, Some(&wanted), &mut faults);
        if faults.raised() > 0 {
            return Err(faults);
        }
        let found: HashMap<CellId, &Cell> = claims.cells().map(|one| (id(one), one.1)).collect();
        for &(claim, cell) in cells {
            if found
                .get(&id((claim, cell)))
                .is_none_or(|other| other.entry != cell.entry)
            {
                let labels = describe(&cell.labels);
                let message = format!("the claim `{}` has no cell [{labels}]", cell.settings.name);
                let hint = "keep the labels of its `matrix`, and the files included, the same under the control";
                faults.push(Fault::at(&cell.entry, message).hint(hint));
            }
        }
        let read = claims
            .cells()
            .flat_map(|(_, cell)| claims.tasks(cell, &plan));
        let targets = read.sorted().dedup().collect_vec();
        faults.or(Self {
            name: name.to_owned(),
            own_tasks: changed_tasks(&plan, &targets, main),
            targets,
            plan: Arc::new(plan),
            claims,
        })
    }

    /// Judges the cells under this control, given its run among `runs`, and revises those of `results` that hold.
    pub(super) fn apply(
        &self,
        (claims, main): (&Claims, &Run),
        runs: &[Run],
        results: &mut [Vec<CellResult>],
        faults: &mut Faults,
    ) {
        let run = runs.iter().find(|run| Arc::ptr_eq(&run.plan, &self.plan));
        let mut judged = HashMap::new();
        if let Some(run) = run {
            let results = self.claims.judge(run, faults).into_iter().flatten();
            for (one, result) in self.claims.cells().zip(results) {
                judged.insert(id(one), (result, self.claims.fingerprint(one.1, run)));
            }
        }
        for (claim, (cells, results)) in claims.claims.iter().zip(results).enumerate() {
            let controlled = cells.iter().zip(results);
            let controlled = controlled.filter(|(cell, _)| cell.control() == Some(&self.name));
            for (cell, result) in controlled {
                let Some((under, inputs)) = judged.remove(&id((claim, cell))) else {
                    let reason = "it was not run".to_owned();
                    self.revise(
                        cell,
                        result,
                        CellResult::new(&[], Verdict::NotTested, reason, Vec::new()),
                        false,
                    );
                    continue;
                };
                let both = inputs.zip(claims.fingerprint(cell, main));
                let reads_same = both.as_ref().is_some_and(|(one, other)| one.1 == other.1);
                let doubt = (reads_same && fails_on_same_values(result, &under)).then(|| {
                    DoubtName::ControlChangesTest.doubt(
                        format!("the control `{}` changes the claim's test but not its value, so it shows nothing about the experiment", self.name),
                        "have it set a param that a stage reads",
                    )
                });
                self.revise(
                    cell,
                    result,
                    under,
                    both.is_some_and(|(one, other)| one == other),
                );
                cell.settings.raise(doubt, result);
            }
        }
    }

    fn revise(&self, cell: &Cell, result: &mut CellResult, under: CellResult, is_same: bool) {
        let name = &self.name;
        if result.verdict == Verdict::Holds {
            let mark = marked(&cell.settings.uninformative, &cell.labels);
            (result.verdict, result.reason) = match under.verdict {
                Verdict::Fails if mark.is_some() => (
                    Verdict::Fails,
                    format!(
                        "it is marked `uninformative`, but now fails under the control `{name}`; remove the mark"
                    ),
                ),
                Verdict::Fails => (Verdict::Holds, String::new()),
                Verdict::Holds if is_same => (
                    Verdict::Uninformative,
                    format!(
                        "it holds under the control `{name}` too, which does not change its values"
                    ),
                ),
                Verdict::Holds => (
                    Verdict::Uninformative,
                    format!("it holds under the control `{name}` too"),
                ),
                // No answer is no failure, so it cannot show that the claim is informative.
                verdict => {
                    let why = [
                        format!("it holds, but is {verdict} under the control `{name}`"),
                        under.reason,
                    ];
                    (
                        Verdict::NotTested,
                        why.iter().filter(|part| !part.is_empty()).join(": "),
                    )
                }
            };
            result.is_excused =
                mark.is_some() || under.verdict == Verdict::NotTested && under.lacks_data;
            if let Some((reason, _)) = mark.filter(|_| result.verdict != Verdict::Fails) {
                result.reason += &format!(". {reason}");
            }
        }
        result.reads_private_rows |= under.reads_private_rows;
        result.is_personal |= under.is_personal;
        result.control = Some(ControlResult {
            name: name.clone(),
            verdict: under.verdict,
            findings: under.findings,
        });
    }
}

impl Cell {
    /// The control to judge it under. A cell that is marked `differs` never has the verdict "holds", so it needs none.
    fn control(&self) -> Option<&str> {
        let control = self.settings.control.as_deref();
        control.filter(|_| self.settings.known_difference(&self.labels).is_none())
    }
}

impl Claims {
    /// All that a cell's verdict rests on: its settings, and the keys of the tasks that it reads, if all have run.
    fn fingerprint(&self, cell: &Cell, run: &Run) -> Option<(String, BTreeSet<(String, String)>)> {
        let key = |id| Some((run.plan.name(id), run.record(id)?.key.to_string()));
        let keys = self.tasks(cell, &run.plan).into_iter().map(key);
        Some((
            cell.filled.without(&DESCRIPTIONS).to_flow(),
            keys.collect::<Option<_>>()?,
        ))
    }

    /// A fault for each of the pipeline's controls that no claim names.
    pub fn unused_controls(&self, plan: &Plan) -> Vec<Fault> {
        let named = self
            .cells()
            .filter_map(|(_, cell)| cell.settings.control.as_deref());
        let named: HashSet<&str> = named.collect();
        let unused = (plan.pipeline.controls.iter()).filter(|name| !named.contains(name.key()));
        let fault = |control: &Node| {
            let name = control.key();
            let message = format!("no claim uses the control `{name}`");
            let hint = format!("add `control: {name}` to the claims that ought to fail under it");
            Fault::at(control.span(), message).hint(hint)
        };
        unused.map(fault).collect()
    }
}

/// Whether a cell that holds fails `under` its control, though the values found are the same.
fn fails_on_same_values(result: &CellResult, under: &CellResult) -> bool {
    let found = |cell: &CellResult| Vec::from_iter(cell.findings.iter().map(|one| one.found_value));
    (result.verdict, under.verdict) == (Verdict::Holds, Verdict::Fails)
        && found(result).iter().all(Option::is_some)
        && found(result) == found(under)
}

/// The tasks needed for `targets` whose settings, or whose ancestors' settings, are not those of the `main` plan.
fn changed_tasks(plan: &Plan, targets: &[TaskId], main: &Plan) -> Vec<TaskId> {
    let definition = |plan: &Plan, id| {
        let inputs = plan.dependencies(id).map(|input| plan.name(input));
        (
            plan.task(id).config.body.to_flow(),
            BTreeSet::from_iter(inputs),
        )
    };
    let counterparts: HashMap<String, TaskId> =
        (0..main.len()).map(|id| (main.name(id), id)).collect();
    let (needed, mut changed) = (plan.needed_for(targets), BTreeSet::new());
    for id in (0..plan.len()).filter(|&id| needed[id]) {
        let counterpart = counterparts.get(&plan.name(id));
        if plan.dependencies(id).any(|input| changed.contains(&input))
            || counterpart.is_none_or(|&other| definition(main, other) != definition(plan, id))
        {
            changed.insert(id);
        }
    }
    Vec::from_iter(changed)
}

fn id((claim, cell): (usize, &Cell)) -> CellId {
    (claim, describe(&cell.labels))
}
