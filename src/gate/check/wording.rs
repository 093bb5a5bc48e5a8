//! The sentences that the terminal, Markdown and JUnit formats share.

use super::{Findings, LockState};
use crate::gate::drift::{Drift, Moved};
use crate::report::number::counted;
use crate::report::verdict::{JudgedCell, tally_text};

/// The maximum number of changed metrics, or of tasks, in a list. The JSON has them all.
const MOST_LISTED: usize = 10;

impl LockState {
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

impl Findings {
    pub(super) fn headline(&self) -> String {
        let word = if self.passed() { "passed" } else { "failed" };
        let verdicts = if self.is_finished() {
            tally_text(&self.page.claims)
        } else {
            "nothing was judged".to_owned()
        };
        format!("{} {word}: {verdicts}", self.page.name)
    }

    pub(super) fn drift_lines(&self) -> Vec<String> {
        let mut lines = self.lock.drift().map(explanation).unwrap_or_default();
        lines.extend(self.unrepeatable_lines());
        lines
    }

    pub(super) fn unrepeatable_lines(&self) -> impl Iterator<Item = String> {
        self.unrepeatable
            .iter()
            .map(|task| format!("other results from equal inputs: {task}"))
    }
}

/// The first `MOST_LISTED` of `lines`, then how many are left.
pub fn abridged(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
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
pub fn explanation(drift: &Drift) -> Vec<String> {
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
    for (tasks, side) in [(&drift.added, "not"), (&drift.removed, "only")] {
        let line = |task| format!("{side} in the lock: {task}");
        lines.extend(abridged(tasks.iter().map(line)));
    }
    lines
}

/// A cell's decisive numbers, a line each.
pub fn evidence(cell: &JudgedCell) -> Vec<String> {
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
