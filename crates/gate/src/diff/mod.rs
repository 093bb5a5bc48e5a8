//! What `effortlab diff` finds: the claims and the report's cells before and after, and the drift behind them.

mod locked;
mod text;

use itertools::Itertools;
use serde::Serialize;

use super::Gate;
use super::drift::{Drift, MetricValue, furthest_first, paired};
use crate::verdict::{CellResult, ClaimResult, Comparison, Verdict, tally_text};
use effortlab_engine::{OutputRef, Run};
use effortlab_pipeline::language::Faults;
use effortlab_table::shown::{Mean, Shown};

/// The conclusions of one side.
pub struct Findings {
    claims: Vec<ClaimResult>,
    /// By task; `None` if it could not be made.
    reports: Vec<(String, Option<Vec<Shown>>)>,
    /// Whether some metrics come from a lock's values, which are rounded, and may lack their intervals and sizes.
    is_approximate: bool,
}

/// Everything that differs between two sides.
#[derive(Default, Serialize)]
pub struct Diff {
    /// The cells of claims whose verdict or numbers changed, or are not known on the earlier side.
    pub claims: Vec<ClaimChange>,
    /// The tables and figures in which a number changed.
    pub sections: Vec<SectionChange>,
    /// The reports and sections whose earlier numbers are not known.
    pub unknown: Vec<String>,
    #[serde(flatten)]
    pub drift: Drift,
    #[serde(skip)]
    claim_cells: usize,
    #[serde(skip)]
    report_cells: usize,
    /// The verdicts now. A lock does not know that a claim was edited, so one may fail with no verdict changed.
    #[serde(skip)]
    tally: String,
    /// The cells that fail on both sides' results, each with its verdict.
    #[serde(skip)]
    failing: Vec<String>,
}

/// One cell of a claim.
#[derive(Serialize)]
pub struct ClaimChange {
    pub name: String,
    /// Its labels, as `dataset=german`.
    pub cell: String,
    /// `None` if that side lacks the claim, or what it reads.
    pub before: Option<Verdict>,
    pub after: Option<Verdict>,
    /// The comparisons that changed; first those that bear the verdict out, and of those the ones that turned.
    pub findings: Vec<FindingChange>,
}

#[derive(Serialize)]
pub struct FindingChange {
    pub before: Option<Comparison>,
    pub after: Option<Comparison>,
}

/// One table or figure.
#[derive(Serialize)]
pub struct SectionChange {
    pub title: String,
    /// How many numbers it shows.
    pub cells: usize,
    /// The largest move first. A histogram or density has none, and is listed only as changed.
    pub moved: Vec<CellChange>,
}

#[derive(Serialize)]
pub struct CellChange {
    /// Its row and column, as `method=erm, metric=error_rate`.
    pub cell: String,
    pub before: MetricValue,
    pub after: MetricValue,
    pub difference: Option<f64>,
}

impl Gate {
    /// The verdicts and reports of a finished run.
    pub fn findings(&self, run: &Run) -> Findings {
        let reports = (run.plan.tasks()).filter(|(_, task)| task.config.is_report());
        let read = |(task, _)| {
            let artifact = run.table(OutputRef { task, output: 0 }).ok();
            (
                run.plan.name(task),
                artifact.as_ref().and_then(Shown::of_report),
            )
        };
        Findings {
            claims: self.claims.evaluate(run, &mut Faults::default()),
            reports: reports.map(read).collect(),
            is_approximate: false,
        }
    }
}

impl Diff {
    pub fn between(before: &Findings, after: &Findings, drift: Drift) -> Self {
        let mut diff = Self {
            drift,
            tally: tally_text(&after.claims),
            ..Self::default()
        };
        for ((name, cell), old, new) in paired(before.claim_cells(), after.claim_cells()) {
            diff.claim_cells += 1;
            let old = old.filter(|cell| before.has_judged(cell));
            let findings = before.finding_changes(old, new);
            let [was, is] = [old, new].map(|cell| cell.map(|cell| cell.verdict));
            // What is not tested for lack of data was as a rule not locked either.
            if (was != is || !findings.is_empty()) && (was, is) != (None, Some(Verdict::NotTested))
            {
                diff.claims.push(ClaimChange {
                    name: name.clone(),
                    cell,
                    before: was,
                    after: is,
                    findings,
                });
            } else if let Some(now) = new.filter(|now| now.verdict <= Verdict::Undefined) {
                let line = now.decisive_findings().next().map(|one| now.line(one));
                let line = line.unwrap_or_else(|| now.reason.clone());
                let verdict = now.verdict;
                (diff.failing).push(format!("{verdict} on both sides' results: {name}: {line}"));
            }
        }
        let [old, new] = [before, after].map(|side| {
            let reports = side.reports.iter();
            Vec::from_iter(reports.map(|(task, report)| (task, report.as_ref())))
        });
        let has_several = new.len() > 1;
        for (task, old, new) in paired(old, new) {
            if matches!(old, Some(None)) {
                diff.unknown.push(format!("the report {task}"));
                continue;
            }
            for (title, old, new) in paired(by_title(old.flatten()), by_title(new.flatten())) {
                let title = match has_several {
                    true => format!("{title} ({task})"),
                    false => title.clone(),
                };
                diff.add_section(before, title, old, new);
            }
        }
        diff
    }

    fn add_section(
        &mut self,
        earlier: &Findings,
        title: String,
        old: Option<&Shown>,
        new: Option<&Shown>,
    ) {
        let is_incomplete = old.is_some_and(|shown| shown.is_incomplete);
        let pairs = paired(numbers(old), numbers(new));
        let (cells, mut moved, mut is_known) = (pairs.len(), Vec::new(), true);
        for (cell, before, after) in pairs {
            let [before, after] = [before, after].map(|side| side.unwrap_or(MetricValue::Absent));
            let difference = match (before, after) {
                (MetricValue::Number(old), MetricValue::Number(new))
                    if earlier.agrees(old, new) =>
                {
                    continue;
                }
                (MetricValue::Number(old), MetricValue::Number(new)) => Some(new - old),
                _ if before == after => continue,
                (MetricValue::Absent, _) if is_incomplete => {
                    is_known = false;
                    continue;
                }
                (MetricValue::Undefined, _) if earlier.is_approximate => {
                    is_known = false;
                    continue;
                }
                _ => None,
            };
            moved.push(CellChange {
                cell,
                before,
                after,
                difference,
            });
        }
        moved.sort_by(|left, right| furthest_first(left.difference, right.difference));
        self.report_cells += cells;
        let [was, is] = [old, new].map(|shown| shown.and_then(|shown| shown.distribution));
        let is_other_figure = was != is;
        if !is_known || is_other_figure && is_incomplete {
            self.unknown.push(title.clone());
        }
        if !moved.is_empty() || is_other_figure && !is_incomplete {
            self.sections.push(SectionChange {
                title,
                cells,
                moved,
            });
        }
    }
}

impl Findings {
    fn claim_cells(&self) -> Vec<((&String, String), &CellResult)> {
        let mut cells = Vec::new();
        for claim in &self.claims {
            cells.extend((claim.cells.iter()).map(|cell| ((&claim.name, cell.place(None)), cell)));
        }
        cells
    }

    /// Whether the verdict is about this side's results, and not about what could be recovered of them.
    fn has_judged(&self, cell: &CellResult) -> bool {
        let has_no_answer = cell.verdict == Verdict::Fails && cell.findings.is_empty();
        let may_lack_column = cell.verdict == Verdict::Undefined && self.is_approximate;
        let is_unknown = cell.verdict == Verdict::NotTested && cell.lacks_data;
        !(has_no_answer || may_lack_column || is_unknown)
    }

    /// Whether a number of this side is `new`, as far as this side's digits tell.
    fn agrees(&self, old: f64, new: f64) -> bool {
        let scale = old.abs().max(new.abs()).max(1.0);
        old == new || self.is_approximate && (new - old).abs() <= 1e-9 * scale
    }

    fn finding_changes(
        &self,
        old: Option<&CellResult>,
        new: Option<&CellResult>,
    ) -> Vec<FindingChange> {
        let is_met = new.map(|cell| cell.verdict.is_met());
        let [old, new] = [old, new].map(|cell| {
            let findings = cell.into_iter().flat_map(|cell| &cell.findings);
            Vec::from_iter(findings.map(|finding| (&finding.case, finding)))
        });
        let agree = |old: Option<f64>, new: Option<f64>, texts: [&String; 2]| match old.zip(new) {
            Some((old, new)) => self.agrees(old, new),
            None => texts[0] == texts[1],
        };
        let is_same = |(old, new): (&Comparison, &Comparison)| {
            old.holds == new.holds
                && agree(old.found_value, new.found_value, [&old.found, &new.found])
                && agree(
                    old.expected_value,
                    new.expected_value,
                    [&old.expected, &new.expected],
                )
        };
        (paired(old, new).into_iter())
            .filter(|(_, old, new)| !old.zip(*new).is_some_and(is_same))
            .sorted_by_key(|(_, old, new)| {
                let [was, is] = [old, new].map(|side| side.map(|one| one.holds));
                (is.flatten() != is_met, was == is)
            })
            .map(|(_, old, new)| FindingChange {
                before: old.cloned(),
                after: new.cloned(),
            })
            .collect()
    }
}

fn by_title(report: Option<&Vec<Shown>>) -> Vec<(&String, &Shown)> {
    let sections = report.into_iter().flatten();
    sections.map(|shown| (&shown.title, shown)).collect()
}

/// The means of a table or figure, each named as in `method=erm, metric=error_rate`.
fn numbers(shown: Option<&Shown>) -> Vec<(String, MetricValue)> {
    let Some(Shown { keys, means, .. }) = shown else {
        return Vec::new();
    };
    let named = |mean: &Mean| {
        let labels = keys
            .iter()
            .zip(&mean.key)
            .filter(|(_, label)| !label.is_null());
        let labels = labels
            .map(|(key, label)| format!("{key}={label}"))
            .join(", ");
        let labels = Some(labels).filter(|labels| !labels.is_empty());
        let name = labels
            .into_iter()
            .chain(mean.axis.map(String::from))
            .join(": ");
        (name, MetricValue::from(mean.value))
    };
    means.iter().map(named).collect()
}
