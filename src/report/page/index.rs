//! One page of the verdicts of several pipelines.

use maud::html;

use super::verdicts::{badge, outcome, tally};
use super::{Page, html::document};
use crate::report::verdict::Verdict;

/// One pipeline on the index page.
pub struct IndexEntry<'a> {
    pub page: &'a Page,
    /// The address of its report, relative to the index, if it got one.
    pub link: Option<String>,
    /// Whether it passed the gate.
    pub passed: bool,
    /// How its results compare with its lock.
    pub lock: String,
}

/// The index page.
pub fn index(entries: &[IndexEntry]) -> String {
    let body = html! {
        p.tally { (tally(entries.iter().flat_map(|entry| &entry.page.claims))) }
        @for entry in entries {
            section {
                h2 { a href=[&entry.link] { (entry.page.title()) } }
                p {
                    @if entry.passed { (badge(Verdict::Holds, "gate passed")) } @else { (badge(Verdict::Fails, "gate failed")) }
                    " " (entry.lock)
                }
                @if !entry.page.missing.is_empty() {
                    div.notice { ul { @for line in &entry.page.missing { li { (line) } } } }
                }
                @for claim in &entry.page.claims {
                    div.claim.prominent[claim.verdict().is_prominent()] {
                        div.heading { h3 { (claim.name) } div { (outcome(claim)) } }
                        @if !claim.source.is_empty() { p.notes { (claim.source) } }
                        @for warning in claim.warnings() { p.reason { strong { "warning: " } (warning.to_string()) } }
                    }
                }
            }
        }
    };
    document("Verdicts", body)
}
