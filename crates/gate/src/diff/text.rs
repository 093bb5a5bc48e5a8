//! A diff for a terminal: a screenful, or everything.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{ClaimChange, Diff, FindingChange};
use crate::drift::{Drift, MetricChange, MetricValue, furthest_first, texts};
use crate::verdict::{Comparison, Verdict};
use effortlab_text::number::counted;

/// The most lines that each list gets in a screenful, which is then at most 40.
const CLAIMS: usize = 10;
const CELLS: usize = 16;
const CAUSES: usize = 4;
const METRICS: usize = 10;
/// A setting's value may be a long list, and a finding a long sentence.
const LINE_CHARACTERS: usize = 150;

impl Diff {
    /// The claims, the report's cells and the causes; with `all`, each in full, and every metric.
    pub fn to_text(&self, all: bool) -> String {
        let limit = |lines| if all { usize::MAX } else { lines };
        let mut blocks = vec![self.claim_lines(all), self.cell_lines(limit(CELLS))];
        if all {
            blocks.push(self.drift.metric_lines());
        } else {
            // Without a report, the metrics are what a reader looks at.
            if self.sections.is_empty() {
                blocks.push(self.drift.furthest_lines());
            }
            blocks.push(self.drift.cause_lines());
        }
        let hint = if !all && self.drift.any() {
            " `--all` lists everything."
        } else {
            ""
        };
        blocks.push(vec![self.drift.total() + hint]);
        let blocks = blocks.iter().filter(|block| !block.is_empty());
        blocks.map(|block| crate::printable(block)).join("\n")
    }

    fn claim_lines(&self, all: bool) -> Vec<String> {
        if self.claim_cells == 0 {
            return Vec::new();
        }
        let rank = |change: &ClaimChange| match (change.before, change.after) {
            (None, _) => 2,
            (before, after) => usize::from(before == after),
        };
        let counts = self.claims.iter().counts_by(rank);
        let [changed, moved, unknown] =
            [0, 1, 2].map(|rank| counts.get(&rank).copied().unwrap_or(0));
        let mut heading = format!(
            "Claims: {changed} of {} changed",
            counted(self.claim_cells, "verdict")
        );
        heading.extend((moved > 0).then(|| format!("; {moved} stayed, on other numbers")));
        heading.extend((unknown > 0).then(|| format!("; {unknown} had none that is known")));
        heading += &format!("; now {}", self.tally);
        let mut lines = Vec::from_iter(self.failing.iter().map(|line| format!("  {line}")));
        for change in self
            .claims
            .iter()
            .sorted_by_key(|change| (rank(change), change.after))
        {
            let word = |verdict: Option<Verdict>, none: &str| {
                verdict.map_or(none.to_owned(), |v| v.to_string())
            };
            let (before, after) = (word(change.before, "unknown"), word(change.after, "absent"));
            let verdicts = if before == after {
                after
            } else {
                format!("{before} → {after}")
            };
            let cell = if change.cell.is_empty() {
                String::new()
            } else {
                format!(" [{}]", change.cell)
            };
            let line = format!("  {verdicts}: {}{cell}", change.name);
            let mut findings = change.findings.iter().map(FindingChange::to_text);
            if all {
                lines.push(line);
                lines.extend(findings.map(|finding| format!("    {finding}")));
            } else {
                lines.push([line].into_iter().chain(findings.next()).join(": "));
            }
        }
        if !all {
            lines = first(lines.into_iter().map(clipped).collect(), CLAIMS);
        }
        [vec![heading], lines].concat()
    }

    fn cell_lines(&self, limit: usize) -> Vec<String> {
        if self.report_cells == 0 && self.sections.is_empty() && self.unknown.is_empty() {
            return Vec::new();
        }
        let moved: usize = self
            .sections
            .iter()
            .map(|section| section.moved.len())
            .sum();
        let mut lines = vec![format!(
            "Report: {moved} of {} moved",
            counted(self.report_cells, "cell")
        )];
        // Each section that is shown gets its title, and an equal share of the other lines.
        let shown = self.sections.len().min(limit / 2);
        for section in &self.sections[..shown] {
            lines.push(match section.moved.len() {
                0 => format!("  {}: changed", section.title),
                moved => format!("  {}: {moved} of {}", section.title, section.cells),
            });
            let cells = section.moved.iter().take(limit / shown - 1);
            lines.extend(aligned(
                cells.map(|cell| (&cell.cell, texts(cell.before, cell.after))),
            ));
        }
        let more = self.sections.len() - shown;
        lines.extend((more > 0).then(|| format!("  and {}", counted(more, "more section"))));
        if !self.unknown.is_empty() {
            let names = first(self.unknown.clone(), limit / 4).join("; ");
            lines.push(format!(
                "  earlier numbers that neither the lock nor the cache gives: {names}"
            ));
        }
        lines
    }
}

impl FindingChange {
    /// "attribute=sex: 0.81 → 0.72, expected at least 0.8".
    fn to_text(&self) -> String {
        let sides = [self.before.as_ref(), self.after.as_ref()];
        let both = |text: fn(&Comparison) -> &String| {
            sides.into_iter().flatten().map(text).dedup().join(" → ")
        };
        let numbers = format!(
            "{}, expected {}",
            both(|one| &one.found),
            both(|one| &one.expected)
        );
        [both(|one| &one.case), numbers]
            .iter()
            .filter(|part| !part.is_empty())
            .join(": ")
    }
}

impl Drift {
    /// Every changed metric, under the settings and files that moved it.
    fn metric_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut groups: IndexMap<&[String], Vec<&MetricChange>> = IndexMap::new();
        for moved in &self.moved {
            groups.entry(&moved.causes).or_default().push(moved);
        }
        for (causes, members) in &groups {
            lines.extend(causes.iter().cloned());
            for of_task in members.chunk_by(|left, right| left.task == right.task) {
                lines.push(format!("  {}", of_task[0].task));
                lines.extend(aligned(
                    of_task.iter().map(|moved| (&moved.metric, moved.texts())),
                ));
            }
        }
        for cause in self.causes() {
            if !groups.keys().any(|causes| causes.contains(cause)) {
                lines.push(format!("moved no metric: {cause}"));
            }
        }
        lines.extend(self.added_and_removed());
        lines
    }

    fn furthest_lines(&self) -> Vec<String> {
        let is_paired =
            |moved: &&MetricChange| ![moved.before, moved.after].contains(&MetricValue::Absent);
        let (mut moved, unpaired): (Vec<_>, Vec<_>) = self.moved.iter().partition(is_paired);
        moved.sort_by(|left, right| furthest_first(left.difference, right.difference));
        let moved = moved.into_iter().chain(unpaired).take(METRICS);
        let lines =
            aligned(moved.map(|moved| (format!("{} {}", moved.task, moved.metric), moved.texts())));
        titled("The metrics that moved furthest:", lines)
    }

    fn cause_lines(&self) -> Vec<String> {
        let line = |text: String| clipped(format!("  {text}"));
        let causes = self
            .causes()
            .into_iter()
            .cloned()
            .chain(self.added_and_removed());
        titled("Causes:", first(causes.map(line).collect(), CAUSES))
    }

    fn causes(&self) -> IndexSet<&String> {
        self.origins
            .iter()
            .flat_map(|origin| &origin.causes)
            .collect()
    }

    fn added_and_removed(&self) -> impl Iterator<Item = String> {
        let lists = [
            ("added:", Vec::from_iter(&self.added)),
            ("removed:", Vec::from_iter(&self.removed)),
            ("added: the output", Vec::from_iter(&self.unlisted)),
            ("removed: the output", Vec::from_iter(&self.lost)),
        ];
        lists
            .into_iter()
            .flat_map(|(what, names)| names.into_iter().map(move |name| format!("{what} {name}")))
    }

    fn total(&self) -> String {
        let mut total = format!(
            "{} moved; {} of {} gave other results",
            counted(self.moved.len(), "metric"),
            self.diverged,
            counted(self.compared, "task")
        );
        if self.unaffected > 0 {
            total += &format!("; {} had other settings but equal results", self.unaffected);
        }
        if self.excused > 0 {
            total += &format!(
                "; an upgrade gave {} other digests but equal numbers",
                self.excused
            );
        }
        if self.not_compared > 0 {
            total += &format!("; {} not compared for lack of data", self.not_compared);
        }
        total + "."
    }
}

fn clipped(line: String) -> String {
    match line.char_indices().nth(LINE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// At most `limit` lines, of which the last may count the rest.
fn first(mut lines: Vec<String>, limit: usize) -> Vec<String> {
    if lines.len() > limit {
        let more = lines.drain(limit - 1..).count();
        let indent = if lines[0].starts_with(' ') { "  " } else { "" };
        lines.push(format!("{indent}and {more} more"));
    }
    lines
}

fn titled(title: &str, lines: Vec<String>) -> Vec<String> {
    let title = (!lines.is_empty()).then(|| title.to_owned());
    title.into_iter().chain(lines).collect()
}

/// Each name with its value before, its value after and their difference, in columns.
fn aligned(rows: impl Iterator<Item = (impl AsRef<str>, [String; 3])>) -> Vec<String> {
    let rows = Vec::from_iter(rows);
    let width = rows
        .iter()
        .map(|(name, _)| name.as_ref().chars().count())
        .max()
        .unwrap_or(0);
    let line = |(name, [before, after, difference]): &(_, [String; 3])| {
        let name: &str = AsRef::as_ref(name);
        format!("    {name:width$}  {before:>9} → {after:<9}  {difference}")
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect()
}
