//! A check's result for a terminal.

use super::CheckResult;
use super::wording::{cell_details, truncated};
use crate::verdict::Verdict::{Fails, Holds, NotReproduced, NotTested, Undefined, Uninformative};
use crate::verdict::{CellResult, tally_text};

impl CheckResult {
    /// A line per claim with its details, then the lock and the headline.
    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        for claim in &self.claims {
            let counts = if claim.cells.len() > 1 {
                format!(" ({})", tally_text([claim]))
            } else {
                String::new()
            };
            lines.push(format!("{:<15} {}{counts}", claim.verdict(), claim.name));
            let mut details = Vec::new();
            for verdict in [Fails, Undefined, NotReproduced, NotTested, Uninformative] {
                let cells = claim.cells.iter().filter(|cell| cell.verdict == verdict);
                let prefix = if claim.cells.len() > 1 {
                    format!("{verdict}: ")
                } else {
                    String::new()
                };
                let found: Vec<String> = cells
                    .flat_map(cell_details)
                    .map(|line| format!("{prefix}{line}"))
                    .collect();
                let blocks = claim
                    .cells
                    .iter()
                    .any(|cell| cell.verdict == verdict && cell.blocks(self.require_all));
                details.extend(if blocks {
                    found
                } else {
                    truncated(found.into_iter())
                });
                let reasons = claim.reasons().into_iter().filter(|(of, _)| *of == verdict);
                details.extend(reasons.map(|(_, reason)| format!("reason: {reason}")));
            }
            if let [cell] = &claim.cells[..]
                && details.is_empty()
                && let [line] = &cell_details(cell)[..]
            {
                details.push(line.clone());
            }
            let holding = claim.cells.iter().filter(|cell| cell.verdict == Holds);
            let mut caveats = Vec::from_iter(holding.flat_map(CellResult::caveats));
            caveats.retain(|line| !details.contains(line));
            details.extend(truncated(caveats.into_iter()));
            details.extend(claim.control_text());
            lines.extend(details.iter().map(|line| format!("{:18}{line}", "")));
        }
        for line in &self.missing {
            lines.push(format!("Incomplete: {line}"));
        }
        lines.extend(
            self.remark_lines()
                .iter()
                .map(|(label, text)| format!("{label}: {text}")),
        );
        lines.extend(self.lock_line());
        lines.extend(self.drift_lines().iter().map(|line| format!("  {line}")));
        if self.lock.drift().is_some() {
            lines.push("  If the change is meant, `effortlab lock` records it; `effortlab diff` shows what moved.".to_owned());
        }
        lines.push(self.headline());
        crate::printable(&lines)
    }
}
