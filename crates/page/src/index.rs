//! One page of the verdicts of several pipelines.

use maud::html;

use super::html::document;
use super::verdicts::{badge, outcome, tally};
use effortlab_gate::{CheckResult, verdict::Verdict};

/// One pipeline on the index page.
pub struct IndexEntry<'a> {
    pub result: &'a CheckResult,
    /// The address of its report, relative to the index, if it got one.
    pub link: Option<String>,
}

/// The index page.
pub fn index(entries: &[IndexEntry]) -> String {
    let body = html! {
        p.tally { (tally(entries.iter().flat_map(|entry| &entry.result.claims))) }
        @for entry in entries {
            section {
                h2 { a href=[&entry.link] { (entry.result.title) } }
                p {
                    @if entry.result.passed() { (badge(Verdict::Holds, "gate passed")) } @else { (badge(Verdict::Fails, "gate failed")) }
                    " " (entry.result.headline()) ". " (entry.result.lock.summary())
                }
                @if !entry.result.missing.is_empty() {
                    div.notice { ul { @for line in &entry.result.missing { li { (line) } } } }
                }
                @for claim in &entry.result.claims {
                    div.claim.prominent[claim.verdict().is_prominent()] {
                        div.heading { h3 { (claim.name) } div { (outcome(claim)) } }
                        @if !claim.source.is_empty() { p.notes { (claim.source) } }
                        @for one in claim.remarks() { (super::verdicts::remark(one)) }
                    }
                }
            }
        }
    };
    document("Verdicts", body)
}
