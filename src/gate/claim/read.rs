//! Reads a pipeline's claims before anything runs, and judges them all afterwards.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Case, ClaimSettings, written};
use crate::engine::{Gathering, Plan, Run, TaskId};
use crate::report::claim_warning::ClaimWarning;
use crate::report::verdict::{CellResult, ClaimResult, Verdict};
use crate::spec::{Entry, Fault, Faults, Node, Point, Span, matrix};
use crate::suggest;
use crate::table::select::{Filter, ScalarOr, SelectError};
use crate::table::{Absent, Gathered};

/// Every claim, with its matrix expanded.
#[derive(Default)]
pub struct Claims {
    claims: Vec<Vec<Cell>>,
    /// The selections' distinct inputs, each of which is loaded once.
    gatherings: Vec<Gathering>,
}

/// A claim at one point of its matrix.
struct Cell {
    settings: ClaimSettings,
    labels: Case,
    /// Where the claim is written.
    span: Span,
    /// Positions in [`Claims::gatherings`].
    reads: Vec<usize>,
    /// What is doubtful in how it is written.
    warnings: Vec<ClaimWarning>,
}

/// Whether the task gave a result, or was skipped because optional data is missing.
pub fn has_ended(run: &Run, id: TaskId) -> bool {
    run.outcome(id)
        .is_some_and(|outcome| outcome.record().is_some() || outcome.absence().is_some())
}

impl Claims {
    /// Reads the claims, and records every fault in them.
    pub fn read(plan: &Plan, faults: &mut Faults) -> Self {
        let mut claims = Self::default();
        for entry in &plan.pipeline.claims {
            if faults.keep(entry.node.entries("a claim")).is_none() {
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
                .filter_map(|point| claims.cell(plan, entry, point, faults))
                .collect();
            if cells.len() == points.len() {
                check_cell_filters(&entry.node, &cells, faults);
            }
            let unused = written::unused_axes(&entry.node, &points);
            for cell in &mut cells {
                cell.warnings.extend(unused.iter().cloned());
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
        let warnings = written::check_empty_values(&filled, faults);
        let is_complete = faults.raised() == before;
        let settings: ClaimSettings = filled.read_with(
            |reader| serde::Deserialize::deserialize(reader),
            is_complete,
            faults,
        )?;
        for error in settings.check() {
            let node = filled.locate(error.place.as_deref().unwrap_or_default());
            faults.push(Fault {
                hint: error.hint,
                ..Fault::at(node.span(), error.message)
            });
        }
        let mut reads = Vec::new();
        for (place, selection, keys) in settings
            .selections()
            .into_iter()
            .filter(|(_, selection, _)| !selection.from.is_empty())
        {
            // A claim's axes do not filter its selections, so that one side can be a baseline.
            let mut gather = crate::report::gather(&place, &selection, &keys);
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
        let labels = point
            .iter()
            .map(|binding| (binding.axis.to_string(), binding.label.clone()))
            .collect();
        Some(Cell {
            settings,
            labels,
            span: entry.node.locate("value").span().clone(),
            reads,
            warnings,
        })
    }

    /// The verdicts. A selection that gives no answer fails its cell, and its fault is recorded.
    pub fn evaluate(&self, run: &Run, faults: &mut Faults) -> Vec<ClaimResult> {
        let loaded: Vec<OnceCell<_>> = self.gatherings.iter().map(|_| OnceCell::new()).collect();
        let suppress = crate::gate::settings::suppression(run);
        let mut results: Vec<ClaimResult> = Vec::new();
        for cells in &self.claims {
            let first = results.len();
            for cell in cells {
                let (settings, labels) = (&cell.settings, &cell.labels);
                let gather = |from: &[String]| {
                    let mut reads = cell.reads.iter().copied();
                    let position = reads
                        .find(|&position| self.gatherings[position].from == from)
                        .ok_or_else(|| SelectError::new("nothing was gathered", "check `from`"))?;
                    loaded[position]
                        .get_or_init(|| load(run, &self.gatherings[position]))
                        .clone()
                };
                let mut result =
                    settings
                        .evaluate(labels, &gather, suppress)
                        .unwrap_or_else(|error| {
                            let message = format!(
                                "the claim `{}` cannot be judged: {}",
                                settings.name, error.message
                            );
                            faults.push(Fault::at(&cell.span, message).hint(&error.hint));
                            let reason = crate::gate::settings::quoted(&run.plan, &error);
                            CellResult::new(labels, Verdict::Fails, reason, Vec::new())
                        });
                result.warnings.extend(cell.warnings.iter().cloned());
                // Cells to which the matrix gives different names are different claims.
                let heading = (&settings.name, &settings.source, &settings.note);
                match results[first..]
                    .iter_mut()
                    .find(|known| (&known.name, &known.source, &known.note) == heading)
                {
                    Some(known) => known.cells.push(result),
                    None => results.push(ClaimResult {
                        name: settings.name.clone(),
                        source: settings.source.clone(),
                        note: settings.note.clone(),
                        cells: vec![result],
                    }),
                }
            }
        }
        results
    }
}

fn load(run: &Run, gathering: &Gathering) -> Result<Arc<Gathered>, SelectError> {
    let gathered = match gathering
        .parts
        .iter()
        .find(|(_, source)| !has_ended(run, source.task))
    {
        Some((_, source)) => {
            let reason = format!(
                "`{}` did not run to its end",
                run.plan.entry(source.task).name
            );
            Gathered {
                parts: Vec::new(),
                absent: vec![Absent {
                    labels: Vec::new(),
                    reason,
                }],
            }
        }
        None => run
            .gathered(gathering)
            .map_err(|fault| SelectError::new(fault.message, "run again"))?,
    };
    Ok(Arc::new(gathered))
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
        settings
            .conditions()
            .iter()
            .for_each(|condition| check("when", &condition.cells));
        for difference in settings.differences() {
            if let ScalarOr::Map(difference) = difference {
                check("differs", &difference.cells);
            }
        }
    }
}
