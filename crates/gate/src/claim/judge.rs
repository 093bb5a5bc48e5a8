//! Judges all claims against a run.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use super::{Claims, Control, shortfall, significance};
use crate::verdict::ClaimRemark;
use crate::verdict::{CellResult, ClaimResult, Verdict};
use effortlab_doubt::Standing;
use effortlab_engine::{Gathering, Run};
use effortlab_pipeline::kind::Shape;
use effortlab_pipeline::language::{Fault, Faults};
use effortlab_table::{Absent, Gathered, metrics, select::SelectError};

impl Claims {
    /// The verdicts, with no regard to controls. A selection that gives no answer fails its cell, and its fault is recorded.
    pub fn evaluate(&self, run: &Run, faults: &mut Faults) -> Vec<ClaimResult> {
        self.evaluate_with_controls(run, &[], &[], faults)
    }

    /// As [`Self::evaluate`], revised by the runs of the controls.
    pub fn evaluate_with_controls(
        &self,
        run: &Run,
        controls: &[Control],
        control_runs: &[Run],
        faults: &mut Faults,
    ) -> Vec<ClaimResult> {
        let mut judged = self.judge(run, faults);
        for control in controls {
            control.apply((self, run), control_runs, &mut judged, faults);
        }
        let mut results: Vec<ClaimResult> = Vec::new();
        let has_guesses = !run.plan.unconfirmed().is_empty();
        for (cells, judged) in self.claims.iter().zip(judged) {
            let first = results.len();
            for (cell, mut result) in cells.iter().zip(judged) {
                if has_guesses && result.verdict != Verdict::NotTested {
                    result.guesses = run.plan.guesses_behind(&self.tasks(cell, &run.plan));
                }
                if cell.settings.is_old_archive {
                    result.stand_as_archived();
                }
                // Cells to which the matrix gives different names are different claims.
                let settings = &cell.settings;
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

    /// The result of each cell of each claim in `run`.
    pub(super) fn judge(&self, run: &Run, faults: &mut Faults) -> Vec<Vec<CellResult>> {
        let loaded: Vec<OnceCell<_>> = self.gatherings.iter().map(|_| OnceCell::new()).collect();
        let private: Vec<OnceCell<_>> = self.gatherings.iter().map(|_| OnceCell::new()).collect();
        let judged = self.claims.iter().map(|cells| {
            let mut examined = Vec::from_iter(cells.iter().map(|cell| {
                let gather = |from: &[String]| {
                    let position = (self.gathering(cell, from))
                        .ok_or_else(|| SelectError::new("nothing was gathered", "check `from`"))?;
                    loaded[position]
                        .get_or_init(|| load(run, &self.gatherings[position]))
                        .clone()
                };
                let least = self.least(cell, &run.plan);
                let mut evidence = cell.settings.examine(&cell.labels, &gather, least);
                if let Ok(evidence) = &mut evidence {
                    for (from, rows) in std::mem::take(&mut evidence.metrics) {
                        let hidden = (self.gathering(cell, &from)).map(|at| {
                            private[at].get_or_init(|| private_rows(run, &self.gatherings[at]))
                        });
                        evidence.is_personal |= match hidden {
                            Some(Ok(hidden)) => rows.iter().any(|row| hidden.contains(row)),
                            _ => true,
                        };
                    }
                }
                (cell, evidence)
            }));
            let corrected = (examined.iter_mut()).filter(|(cell, _)| cell.settings.is_corrected());
            significance::correct(corrected.filter_map(|(_, evidence)| evidence.as_mut().ok()));
            shortfall::correct(
                examined
                    .iter_mut()
                    .filter_map(|(_, evidence)| evidence.as_mut().ok()),
            );

            let results = examined.into_iter().map(|(cell, evidence)| {
                let (settings, labels) = (&cell.settings, &cell.labels);
                let mut result = match evidence {
                    Ok(evidence) => settings.conclude(labels, evidence),
                    Err(error) => {
                        let message = format!(
                            "the claim `{}` cannot be judged: {}",
                            settings.name, error.message
                        );
                        let control = run.plan.pipeline.control.as_deref();
                        faults.push(
                            Fault::at(&cell.span, message)
                                .hint(&error.hint)
                                .under(control),
                        );
                        // Under a control, a failure would count in the claim's favour.
                        let verdict = control.map_or(Verdict::Fails, |_| Verdict::Undefined);
                        CellResult::new(labels, verdict, error.to_string(), Vec::new())
                    }
                };
                result.remarks.extend(cell.remarks.iter().cloned());
                result.reads_private_rows = self.least(cell, &run.plan) > 0;
                result.target = settings.target();
                result.selects = settings.value.filter.clone();
                result
            });
            results.collect()
        });
        judged.collect()
    }
}

impl CellResult {
    /// Turns what this release's gate would fail the cell for, beside its verdict, into objections.
    fn stand_as_archived(&mut self) {
        let shows_nothing =
            matches!(self.verdict, Verdict::NotTested | Verdict::Uninformative) && !self.is_excused;
        let guesses = self
            .guesses
            .drain(..)
            .map(|guess| format!("it rests on the unconfirmed guess that {guess}"));
        let texts = guesses
            .chain(shows_nothing.then(|| format!("it is {}, and not marked so", self.verdict)));
        self.remarks.extend(texts.map(|text| ClaimRemark {
            name: None,
            text,
            standing: Standing::Objection,
        }));
        self.is_excused = true;
    }
}

/// The outputs that exist. A task that did not run is absent, like one that lacked its data.
fn load(run: &Run, gathering: &Gathering) -> Result<Arc<Gathered>, SelectError> {
    let mut ended = Gathering {
        from: gathering.from.clone(),
        axes: gathering.axes.clone(),
        parts: gathering.parts.clone(),
    };
    ended.parts.retain(|(_, source)| run.has_ended(source.task));
    let mut gathered =
        (run.gathered(&ended)).map_err(|fault| SelectError::new(fault.message, "run again"))?;
    for (labels, source) in gathering.labelled(&run.plan) {
        if !run.has_ended(source.task) {
            let stage = &run.plan.entry(source.task).name;
            let reason = format!("`{stage}` did not run to its end");
            gathered.absent.push(Absent { labels, reason });
        }
    }
    Ok(Arc::new(gathered))
}

/// The gathered metrics that no lock holds, each by its part and its position.
fn private_rows(run: &Run, gathering: &Gathering) -> Result<HashSet<[usize; 2]>, Fault> {
    let (mut found, plan) = (HashSet::new(), &run.plan);
    let given = gathering
        .outputs()
        .filter(|one| run.absence(*one).is_none());
    for (part, source) in given.enumerate() {
        if plan.output(source).shape == Shape::Metrics && !plan.is_shared(source) {
            let rows = metrics::rows(&run.table(source)?);
            // One that is suppressed already says only that.
            let hidden = run.private_rows(source, &rows)?.into_iter();
            found.extend(
                hidden
                    .filter(|at| !rows[*at].note.is_suppressed())
                    .map(|at| [part, at]),
            );
        }
    }
    Ok(found)
}
