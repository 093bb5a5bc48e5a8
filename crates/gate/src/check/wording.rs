//! The sentences that the terminal, Markdown and JUnit formats share.

use super::{CheckResult, LockState};
use crate::drift::{Drift, MetricChange, furthest_first};
use crate::verdict::{CellResult, Shortfall, tally_text};
use effortlab_text::number::counted;

/// The maximum number of changed metrics, or of tasks, in a list. The JSON has them all.
const MAX_LISTED: usize = 10;

impl LockState {
    /// One sentence.
    pub fn summary(&self) -> String {
        let drift = match self {
            Self::Ignored => return "The lock was not compared.".to_owned(),
            Self::Absent => return "There is no lock file.".to_owned(),
            Self::Unreached(_) => return "The lock was not reached.".to_owned(),
            Self::Compared(drift) => drift,
        };
        let counts = [
            (drift.diverged, "with other results"),
            (drift.added.len(), "not in the lock"),
            (drift.removed.len(), "only in the lock"),
            (if drift.any() { 0 } else { drift.compared }, "compared"),
            (drift.unaffected, "with other settings but equal results"),
            (
                drift.not_compared - drift.not_locked,
                "not compared for lack of data",
            ),
            (
                drift.not_locked,
                "not compared, as the lock was written without the data",
            ),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts
            .map(|(count, what)| format!("{} {what}", counted(count, "task")))
            .collect();
        let verb = match drift.compared {
            _ if drift.any() => "drift from",
            0 => "were not compared with",
            _ => "match",
        };
        format!("The results {verb} the lock: {}.", counts.join(", "))
    }
}

impl CheckResult {
    /// The outcome, and every reason for a failure.
    pub fn headline(&self) -> String {
        let word = if self.passed() { "passed" } else { "failed" };
        let verdicts = if self.is_finished() {
            tally_text(&self.claims)
        } else {
            "nothing was judged".to_owned()
        };
        let mut parts = [self.reasons(), vec![verdicts]].concat();
        for claim in &self.claims {
            let unsure = truncated(claim.shortfalls(Shortfall::CannotTell).into_iter());
            let under = if claim.source.is_empty() {
                String::new()
            } else {
                format!("{}: ", claim.source)
            };
            parts.extend(
                (!unsure.is_empty())
                    .then(|| format!("{under}the data cannot tell for {}", unsure.join(", "))),
            );
        }
        parts.extend(
            (matches!(self.lock, LockState::Absent) && !self.locked && !self.claims.is_empty())
                .then(|| "not locked".to_owned()),
        );
        format!("{} {word}: {}", self.name, parts.join("; "))
    }

    /// What the verdicts do not say and the reader must know, each line with its label. Standard error has had the tasks' warnings.
    pub fn remark_lines(&self) -> Vec<(&'static str, String)> {
        let mut guesses = Vec::from_iter(self.guesses().into_iter().cloned());
        guesses.extend(
            (!guesses.is_empty())
                .then(|| "check each guess, then delete its line under `unconfirmed`".to_owned()),
        );
        let lists = [
            ("Unconfirmed", guesses),
            (
                "Warning",
                self.warnings
                    .iter()
                    .filter(|_| self.strict || self.is_archive)
                    .cloned()
                    .collect(),
            ),
            (
                "No effect",
                self.idle.iter().filter(|_| self.strict).cloned().collect(),
            ),
        ];
        let labelled = |(label, lines): (_, Vec<String>)| {
            truncated(lines.into_iter())
                .into_iter()
                .map(move |line| (label, line))
        };
        lists.into_iter().flat_map(labelled).collect()
    }

    /// The sentence on the lock, unless the headline says all there is.
    pub fn lock_line(&self) -> Option<String> {
        (self.is_finished() && !matches!(self.lock, LockState::Absent)).then(|| self.lock.summary())
    }

    pub fn drift_lines(&self) -> Vec<String> {
        let mut lines = self.lock.drift().map(drift_details).unwrap_or_default();
        lines.extend(self.lock.coverage_lines(self.is_archive));
        lines.extend(self.unrepeatable_lines());
        lines
    }

    pub fn unrepeatable_lines(&self) -> impl Iterator<Item = String> {
        self.unrepeatable
            .iter()
            .map(|task| format!("other results from equal inputs: {task}"))
    }
}

/// The first `MAX_LISTED` of `lines`, then how many are left.
pub fn truncated(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().checked_sub(MAX_LISTED).filter(|&more| more > 0);
    lines
        .take(MAX_LISTED)
        .chain(more.map(|more| format!("and {more} more")))
        .collect()
}

/// The lines that explain a drift: where it starts and why, then what moved furthest.
pub fn drift_details(drift: &Drift) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(first) = drift.origins.first() {
        lines.push(format!("first to diverge: {}", first.task));
        lines.extend(truncated(
            first.causes.iter().map(|cause| format!("because {cause}")),
        ));
    }
    let mut moved: Vec<&MetricChange> = drift.moved.iter().collect();
    moved.sort_by(|left, right| furthest_first(left.difference, right.difference));
    lines.extend(truncated(moved.into_iter().map(|moved| {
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
    for (tasks, side) in [(&drift.added, "not"), (&drift.removed, "only")] {
        let line = |task| format!("{side} in the lock: {task}");
        lines.extend(truncated(tasks.iter().map(line)));
    }
    lines.extend(drift.explanations());
    lines
}

/// A cell's decisive numbers, a line each.
pub fn cell_details(cell: &CellResult) -> Vec<String> {
    let line = |finding| cell.line(finding);
    let mut lines: Vec<String> = cell.decisive_findings().map(line).collect();
    if lines.is_empty() && !cell.labels.is_empty() {
        lines.push(cell.place(None));
    }
    lines
}
