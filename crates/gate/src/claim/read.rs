//! Reads a pipeline's claims before anything runs.

use std::collections::{BTreeSet, HashSet};

use super::{Case, ClaimSettings, describe, may_match, written};
use crate::verdict::ClaimRemark;
use effortlab_doubt::Allow;
use effortlab_engine::{Gathering, Plan, TaskId};
use effortlab_pipeline::language::{Entry, Fault, Faults, Node, Point, Span, matrix};
use effortlab_table::select::{Filter, ScalarOr};
use effortlab_text::suggest;

/// Every claim, with its matrix expanded.
#[derive(Default)]
pub struct Claims {
    pub(super) claims: Vec<Vec<Cell>>,
    /// The selections' distinct inputs, each of which is loaded once.
    pub(super) gatherings: Vec<Gathering>,
}

/// A claim at one point of its matrix.
pub(crate) struct Cell {
    pub settings: ClaimSettings,
    pub labels: Case,
    /// Where the claim is written.
    pub span: Span,
    /// Where the whole claim starts.
    pub entry: Span,
    /// Its settings as YAML, with their `$` values filled in.
    pub filled: Node,
    /// Positions in [`Claims::gatherings`].
    reads: Vec<usize>,
    /// What is doubtful in how it is written, but does not stop it.
    pub remarks: Vec<ClaimRemark>,
}

/// A claim's position in the pipeline, and the labels of one of its cells.
pub(super) type CellId = (usize, String);

impl Claims {
    /// Reads the claims, or `only` some of their cells, and records every fault in them.
    pub fn read(plan: &Plan, only: Option<&HashSet<CellId>>, faults: &mut Faults) -> Self {
        let mut claims = Self::default();
        for (claim, entry) in plan.pipeline.claims.iter().enumerate() {
            let is_wanted = only.is_none_or(|only| only.iter().any(|(of, _)| *of == claim));
            if !is_wanted || faults.keep(entry.node.entries("a claim")).is_none() {
                claims.claims.push(Vec::new());
                continue;
            }
            let before = faults.raised();
            let points = matrix::points(&entry.node, entry.scope(&[]), faults);
            if points.is_empty() && faults.raised() == before {
                faults.push(Fault::at(
                    entry.node.locate("exclude").span(),
                    "`exclude` leaves the claim no cell",
                ));
            }
            let mut cells: Vec<Cell> = points
                .iter()
                .filter(|point| {
                    only.is_none_or(|only| only.contains(&(claim, describe(&labels(point)))))
                })
                .filter_map(|point| claims.cell(plan, entry, point, faults))
                .collect();
            if let Some(mark) = entry
                .node
                .get("uninformative")
                .filter(|_| entry.node.get("control").is_none())
            {
                faults.push(
                    Fault::at(mark.span(), "`uninformative` needs a `control`")
                        .hint("name one, or remove the mark"),
                );
            }
            if cells.len() == points.len() {
                check_cell_filters(&entry.node, &cells, faults);
            }
            let unused = written::unused_axes(&entry.node, &points);
            for cell in &mut cells {
                cell.remarks
                    .extend(remarks(unused.clone(), plan, &cell.settings.allow, faults));
            }
            claims.claims.push(cells);
        }
        claims
    }

    fn cell(
        &mut self,
        plan: &Plan,
        entry: &Entry,
        point: &Point,
        faults: &mut Faults,
    ) -> Option<Cell> {
        let before = faults.raised();
        let filled = entry
            .scope(point)
            .fill(&entry.node.without(&["matrix", "exclude"]), faults)?;
        let mut remarks = self::remarks(
            written::empty_values(&filled, &entry.node, point),
            plan,
            &Allow::default(),
            faults,
        );
        let is_complete = faults.raised() == before;
        let mut settings: ClaimSettings = filled.read_with(
            |reader| serde::Deserialize::deserialize(reader),
            is_complete,
            faults,
        )?;
        settings.is_old_archive = entry.is_old_archive;
        settings.is_under_control = plan.pipeline.control.is_some();
        remarks.extend(self::remarks(
            written::empty_reasons(&filled, &settings),
            plan,
            &settings.allow,
            faults,
        ));
        for error in settings.check() {
            let node = filled.locate(error.place.as_deref().unwrap_or_default());
            faults.push(Fault {
                hint: error.hint,
                ..Fault::at(node.span(), error.message)
            });
        }
        let controls = plan.pipeline.controls.iter().map(Node::key);
        if let Some(name) = &settings.control
            && !controls.clone().any(|known| known == name)
        {
            let fault = Fault::at(
                filled.locate("control").span(),
                format!("there is no control `{name}`"),
            );
            faults.push(match plan.pipeline.controls.is_empty() {
                true => fault.hint("declare it under `controls`, at the top level"),
                false => fault.hint(suggest::hint(name, controls)),
            });
        }
        // Under a control, all that matters is whether the test holds.
        if plan.pipeline.control.is_some() {
            (settings.differs, settings.uninformative) = (None, None);
        }
        let mut reads = Vec::new();
        for (place, selection, keys) in settings.selections() {
            if selection.from.is_empty() {
                continue;
            }
            // A claim's axes do not filter its selections, so that one side can be a baseline.
            let mut gather = effortlab_pipeline::kind::Gather::of(&place, &selection, &keys);
            // Under an unmet `when`, a claim may name a metric that this run does not measure.
            if !settings.conditions().is_empty() {
                gather.mentions.retain(|mention| mention.column != "metric");
            }
            let Some(gathering) = plan.gather(entry, &filled, &[], &gather, faults) else {
                continue;
            };
            let is_same =
                |known: &Gathering| known.from == gathering.from && known.parts == gathering.parts;
            let known = self.gatherings.iter().position(is_same);
            reads.push(known.unwrap_or(self.gatherings.len()));
            self.gatherings.extend(known.is_none().then_some(gathering));
        }
        Some(Cell {
            settings,
            labels: labels(point),
            entry: entry.head.span().clone(),
            filled,
            span: entry.node.locate("value").span().clone(),
            reads,
            remarks,
        })
    }

    /// Every cell, after the position of its claim.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let claims = self.claims.iter().enumerate();
        claims.flat_map(|(claim, cells)| cells.iter().map(move |cell| (claim, cell)))
    }

    /// The tasks whose outputs the cell's selections can keep rows of.
    pub(super) fn tasks(&self, cell: &Cell, plan: &Plan) -> Vec<TaskId> {
        let mut tasks = Vec::new();
        for (_, selection, _) in cell.settings.selections() {
            let gathering = self.gathering(cell, &selection.from);
            let parts = gathering
                .into_iter()
                .flat_map(|position| self.gatherings[position].labelled(plan));
            let alternatives = selection.filter.alternatives();
            let read =
                parts.filter(|(labels, _)| alternatives.iter().any(|one| may_match(one, labels)));
            tasks.extend(read.map(|(_, source)| source.task));
        }
        tasks
    }

    /// The least number of rows behind a value that the cell shows to others; 0 if it reads nothing private.
    pub(crate) fn least(&self, cell: &Cell, plan: &Plan) -> usize {
        let gatherings = cell.reads.iter().map(|at| &self.gatherings[*at]);
        let sources = gatherings.flat_map(|gathering| &gathering.parts);
        let least = sources.map(|(_, source)| plan.least_in_claim(*source));
        least.max().unwrap_or(0)
    }

    /// The position of the cell's gathering for this `from`.
    pub(super) fn gathering(&self, cell: &Cell, from: &[String]) -> Option<usize> {
        let mut reads = cell.reads.iter().copied();
        reads.find(|&position| self.gatherings[position].from == from)
    }
}

/// The remarks on those of the faults `found` that do not stop the pipeline. The others are recorded.
fn remarks(found: Vec<Fault>, plan: &Plan, allow: &Allow, faults: &mut Faults) -> Vec<ClaimRemark> {
    let mut remarks = Vec::new();
    for fault in found {
        match plan.pipeline.standing(fault.doubt, allow) {
            Some(standing) => remarks.push(ClaimRemark {
                name: fault.doubt,
                text: fault.message,
                standing,
            }),
            None => faults.push(fault),
        }
    }
    remarks
}

fn labels(point: &Point) -> Case {
    point
        .iter()
        .map(|binding| (binding.axis.to_string(), binding.label.clone()))
        .collect()
}

/// Reports each `cells` that names an axis or a label that the matrix lacks, or that matches no cell.
fn check_cell_filters(claim: &Node, cells: &[Cell], faults: &mut Faults) {
    let labels = || cells.iter().flat_map(|cell| &cell.labels);
    let mut check = |place: &str, filter: &Filter| {
        let span = claim.locate(place).span();
        let before = faults.raised();
        for (axis, values) in filter.mentions() {
            let known: BTreeSet<String> = labels()
                .filter(|(name, _)| *name == axis)
                .map(|(_, label)| label.to_string())
                .collect();
            if known.is_empty() {
                let axes: BTreeSet<&str> = labels().map(|(name, _)| name.as_str()).collect();
                faults.push(
                    Fault::at(span, format!("the claim's matrix has no axis `{axis}`"))
                        .hint(suggest::hint(&axis, axes)),
                );
                continue;
            }
            for value in values.iter().map(ToString::to_string) {
                if !known.contains(&value) {
                    let message = format!("`{value}` is not a label of the claim's axis `{axis}`");
                    let hint = suggest::hint(&value, known.iter().map(String::as_str));
                    faults.push(Fault::at(span, message).hint(hint));
                }
            }
        }
        if faults.raised() == before && !cells.iter().any(|cell| filter.admits(&cell.labels)) {
            faults.push(Fault::at(
                span,
                "an entry's `cells` match no cell of the claim's matrix",
            ));
        }
    };
    for settings in cells.iter().map(|cell| &cell.settings) {
        for condition in settings.conditions() {
            check("when", &condition.cells);
        }
        for (key, marks) in settings.marks() {
            for mark in marks {
                if let ScalarOr::Map(mark) = mark {
                    check(key, &mark.cells);
                }
            }
        }
    }
}
