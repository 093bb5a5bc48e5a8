//! What the gate found for one pipeline, and how that is told to people and to programs.

use serde_json::{Value as Json, json};

use super::drift::{Drift, Moved};
use crate::report::escape::{markdown, xml};
use crate::report::number::counted;
use crate::report::page::{Page, claims_markdown};
use crate::report::verdict::{JudgedCell, Verdict, tally_text};

/// How many moved metrics, or tasks, are listed for a person; the JSON has them all.
const MOST_LISTED: usize = 10;

/// The gate's findings for one pipeline.
pub struct Findings {
    /// The report, which holds the verdicts.
    pub page: Page,
    pub lock: LockState,
    /// The tasks that gave other results from equal inputs, each with the outputs that differ.
    pub unrepeatable: Vec<String>,
    /// Whether a claim that is not tested fails the gate.
    pub require_all: bool,
}

/// What became of the lock file.
pub enum LockState {
    Ignored,
    Absent,
    Compared(Drift),
    /// An error ended the check before the lock was reached.
    Unreached,
}

impl LockState {
    fn drift(&self) -> Option<&Drift> {
        match self {
            Self::Compared(drift) if drift.any() => Some(drift),
            _ => None,
        }
    }

    /// One sentence.
    pub fn summary(&self) -> String {
        let drift = match self {
            Self::Ignored => return "The lock was not compared.".to_owned(),
            Self::Absent => return "There is no lock file.".to_owned(),
            Self::Unreached => return "An error ended the check; the log names it.".to_owned(),
            Self::Compared(drift) => drift,
        };
        let counts = [
            (drift.diverged, "with other results"),
            (drift.added.len(), "not in the lock"),
            (drift.removed.len(), "only in the lock"),
            (if drift.any() { 0 } else { drift.compared }, "compared"),
            (drift.unaffected, "with other settings but equal results"),
            (drift.not_compared, "not compared for lack of data"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts
            .map(|(count, what)| format!("{} {what}", counted(count, "task")))
            .collect();
        let verb = if drift.any() { "drift from" } else { "match" };
        format!("The results {verb} the lock: {}.", counts.join(", "))
    }
}

/// The first `MOST_LISTED` of `lines`, then how many are left.
fn abridged(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines
        .len()
        .checked_sub(MOST_LISTED)
        .filter(|&more| more > 0);
    lines
        .take(MOST_LISTED)
        .chain(more.map(|more| format!("and {more} more")))
        .collect()
}

/// The lines that explain a drift: where it starts and why, then what moved furthest.
fn explanation(drift: &Drift) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(first) = drift.origins.first() {
        lines.push(format!("first to diverge: {}", first.task));
        lines.extend(abridged(
            first.causes.iter().map(|cause| format!("because {cause}")),
        ));
    }
    let mut moved: Vec<&Moved> = drift.moved.iter().collect();
    let size = |moved: &Moved| moved.difference.map_or(f64::INFINITY, f64::abs);
    moved.sort_by(|left, right| size(right).total_cmp(&size(left)));
    lines.extend(abridged(moved.into_iter().map(|moved| {
        let [expected, found, difference] = moved.texts();
        let difference = if difference.is_empty() {
            difference
        } else {
            format!(", difference {difference}")
        };
        format!(
            "{} {}: expected {expected}, found {found}{difference}",
            moved.task, moved.metric
        )
    })));
    lines.extend(abridged(
        drift
            .added
            .iter()
            .map(|task| format!("not in the lock: {task}")),
    ));
    lines.extend(abridged(
        drift
            .removed
            .iter()
            .map(|task| format!("only in the lock: {task}")),
    ));
    lines
}

/// A cell's decisive numbers, a line each.
fn evidence(cell: &JudgedCell) -> Vec<String> {
    let placed = |place: String, text: String| {
        if place.is_empty() {
            text
        } else {
            format!("{place}: {text}")
        }
    };
    let mut lines: Vec<String> = cell
        .decisive()
        .map(|finding| placed(cell.place(Some(finding)), finding.to_string()))
        .collect();
    if lines.is_empty() && !cell.labels.is_empty() {
        lines.push(cell.place(None));
    }
    lines
}

impl Findings {
    /// The findings of a check that an error ended. They keep a summary from looking clean.
    pub fn unfinished(name: String) -> Self {
        Self {
            page: Page {
                name,
                ..Page::default()
            },
            lock: LockState::Unreached,
            unrepeatable: Vec::new(),
            require_all: false,
        }
    }

    /// Whether the check ran to its end.
    pub fn is_finished(&self) -> bool {
        !matches!(self.lock, LockState::Unreached)
    }

    /// Whether the gate lets the pipeline through.
    pub fn passed(&self) -> bool {
        let mut cells = self.page.claims.iter().flat_map(|claim| &claim.cells);
        !cells.any(|cell| cell.verdict.blocks(self.require_all))
            && self.lock.drift().is_none()
            && self.unrepeatable.is_empty()
            && self.is_finished()
    }

    fn headline(&self) -> String {
        let word = if self.passed() { "passed" } else { "failed" };
        let verdicts = if self.is_finished() {
            tally_text(&self.page.claims)
        } else {
            "nothing was judged".to_owned()
        };
        format!("{} {word}: {verdicts}", self.page.name)
    }

    fn drift_lines(&self) -> Vec<String> {
        let mut lines = self.lock.drift().map(explanation).unwrap_or_default();
        lines.extend(self.unrepeatable_lines());
        lines
    }

    fn unrepeatable_lines(&self) -> impl Iterator<Item = String> {
        self.unrepeatable
            .iter()
            .map(|task| format!("other results from equal inputs: {task}"))
    }

    /// For a terminal.
    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        for claim in &self.page.claims {
            let counts = if claim.cells.len() > 1 {
                format!(" ({})", tally_text([claim]))
            } else {
                String::new()
            };
            lines.push(format!("{:<15} {}{counts}", claim.verdict(), claim.name));
            let mut details = Vec::new();
            for verdict in [
                Verdict::Fails,
                Verdict::Undefined,
                Verdict::NotReproduced,
                Verdict::NotTested,
            ] {
                let cells = claim.cells.iter().filter(|cell| cell.verdict == verdict);
                let prefix = if claim.cells.len() > 1 {
                    format!("{verdict}: ")
                } else {
                    String::new()
                };
                let found: Vec<String> = cells
                    .flat_map(evidence)
                    .map(|line| format!("{prefix}{line}"))
                    .collect();
                details.extend(if verdict.blocks(self.require_all) {
                    found
                } else {
                    abridged(found.into_iter())
                });
                details.extend(
                    claim
                        .reasons()
                        .into_iter()
                        .filter(|(of, _)| *of == verdict)
                        .map(|(_, reason)| format!("reason: {reason}")),
                );
            }
            if let ([cell], true) = (&claim.cells[..], details.is_empty()) {
                details.extend(
                    Some(evidence(cell))
                        .filter(|lines| lines.len() == 1)
                        .unwrap_or_default(),
                );
            }
            lines.extend(details.iter().map(|line| format!("{:18}{line}", "")));
        }
        lines.extend(
            self.page
                .missing
                .iter()
                .map(|line| format!("Incomplete: {line}")),
        );
        lines.push(self.lock.summary());
        lines.extend(self.drift_lines().iter().map(|line| format!("  {line}")));
        if self.lock.drift().is_some() {
            lines.push("  If the change is meant, `effortlab lock` records it; `effortlab diff` lists all that moved.".to_owned());
        }
        lines.push(self.headline());
        super::printable(&lines)
    }

    /// For a pull request.
    pub fn to_markdown(&self) -> String {
        let sign = if self.passed() { '✅' } else { '❌' };
        let mut text = format!("## {sign} {}\n\n", markdown(&self.headline()));
        if !self.page.claims.is_empty() {
            text += &(claims_markdown(&self.page.claims) + "\n");
        }
        text.extend(
            self.page
                .missing
                .iter()
                .map(|line| format!("**Incomplete:** {}\n\n", markdown(line))),
        );
        text += &format!("{}\n\n", self.lock.summary());
        text.extend(
            self.drift_lines()
                .iter()
                .map(|line| format!("- {}\n", markdown(line))),
        );
        text.trim_end().to_owned() + "\n"
    }

    /// For programs.
    pub fn to_json(&self) -> Json {
        let cell = |cell: &JudgedCell| {
            let axes: serde_json::Map<_, _> = cell
                .labels
                .iter()
                .map(|(axis, label)| (axis.clone(), json!(label)))
                .collect();
            json!({"axes": axes, "verdict": cell.verdict, "reason": cell.reason, "findings": cell.findings})
        };
        let claims = self.page.claims.iter().map(|claim| {
            let cells: Vec<Json> = claim.cells.iter().map(cell).collect();
            json!({"name": claim.name, "source": claim.source, "verdict": claim.verdict(), "cells": cells})
        });
        let (status, drift) = match &self.lock {
            LockState::Ignored => ("ignored", None),
            LockState::Absent => ("absent", None),
            LockState::Unreached => ("unreached", None),
            LockState::Compared(drift) => {
                (if drift.any() { "drift" } else { "match" }, Some(drift))
            }
        };
        json!({
            "pipeline": self.page.name,
            "passed": self.passed(),
            "claims": claims.collect::<Vec<_>>(),
            "lock": {"status": status, "differences": drift},
            "unrepeatable": self.unrepeatable,
            "missing": self.page.missing,
        })
    }

    /// A JUnit test suite: a case per cell of each claim, and one for the lock.
    fn junit_suite(&self) -> String {
        // Each case is its name, and its element (`failure`, `skipped` or none), message and text.
        let mut cases: Vec<(String, &str, String, Vec<String>)> = Vec::new();
        for claim in &self.page.claims {
            for cell in &claim.cells {
                let element = match cell.verdict {
                    Verdict::Holds => "",
                    verdict if verdict.blocks(self.require_all) => "failure",
                    _ => "skipped",
                };
                let name = if cell.labels.is_empty() {
                    claim.name.clone()
                } else {
                    format!("{} [{}]", claim.name, cell.place(None))
                };
                let first = cell.decisive().next().map(ToString::to_string);
                let said = [
                    Some(cell.verdict.to_string()),
                    Some(cell.reason.clone()).filter(|reason| !reason.is_empty()),
                    first,
                ];
                cases.push((
                    name,
                    element,
                    said.into_iter().flatten().collect::<Vec<_>>().join(": "),
                    evidence(cell),
                ));
            }
        }
        let element = match &self.lock {
            LockState::Compared(drift) if drift.any() => "failure",
            LockState::Unreached => "failure",
            LockState::Compared(_) => "",
            _ => "skipped",
        };
        cases.push((
            "The results match the lock".to_owned(),
            element,
            self.lock.summary(),
            self.lock.drift().map(explanation).unwrap_or_default(),
        ));
        if !self.unrepeatable.is_empty() {
            let message = format!(
                "{} gave other results",
                counted(self.unrepeatable.len(), "task")
            );
            cases.push((
                "Equal inputs give equal results".to_owned(),
                "failure",
                message,
                self.unrepeatable_lines().collect(),
            ));
        }

        let (suite, count) = (xml(&self.page.name), |element| {
            cases.iter().filter(|case| case.1 == element).count()
        });
        let mut text = format!(
            "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
            cases.len(),
            count("failure"),
            count("skipped")
        );
        for (name, element, message, lines) in &cases {
            let start = format!("    <testcase classname=\"{suite}\" name=\"{}\"", xml(name));
            text += &match *element {
                "" => format!("{start}/>\n"),
                _ => format!(
                    "{start}>\n      <{element} message=\"{}\">{}</{element}>\n    </testcase>\n",
                    xml(message),
                    xml(&lines.join("\n"))
                ),
            };
        }
        text + "  </testsuite>\n"
    }
}

/// JUnit XML with a suite per pipeline.
pub fn junit(all: &[Findings]) -> String {
    let suites: String = all.iter().map(Findings::junit_suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}
