//! A page that opens with a few findings in plain sentences, and folds the claims' comparisons away.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::{Page, markdown_paragraphs, paragraphs, verdicts};
use crate::published::is_named;
use effortlab_gate::verdict::{ClaimResult, tally_text};
use effortlab_report::{Headline, escape, math};

impl Page {
    fn headlines(&self) -> impl Iterator<Item = &Headline> {
        self.reports.iter().flat_map(|report| &report.headlines)
    }

    pub(super) fn has_headlines(&self) -> bool {
        self.headlines().next().is_some()
    }

    fn claims_of<'a>(&'a self, headline: &'a Headline) -> impl Iterator<Item = &'a ClaimResult> {
        let claims = self.claims.iter();
        claims.filter(move |claim| headline.claims.iter().any(|name| is_named(claim, name)))
    }

    /// The reasons to doubt its text or its claims' verdicts, which folding must not hide.
    fn warnings_of(&self, headline: &Headline) -> Vec<String> {
        let mut names: IndexMap<_, Vec<String>> = IndexMap::new();
        for claim in self.claims_of(headline) {
            for warning in claim.warnings() {
                let name = format!("“{}”", claim.name);
                names.entry(warning).or_default().push(name);
            }
        }
        let fails = (self.claims_of(headline)).any(|claim| claim.verdict().blocks(false));
        let stale = fails.then_some("a claim behind this finding fails, so its text may be wrong");
        let named = names
            .iter()
            .map(|(warning, names)| format!("on {}, {warning}", names.join(" and ")));
        stale.map(str::to_owned).into_iter().chain(named).collect()
    }

    /// The claims that fail the gate, which are never folded away.
    pub(super) fn failing_claims(&self) -> Vec<ClaimResult> {
        let failing = self
            .claims
            .iter()
            .filter(|claim| claim.verdict().blocks(false));
        failing.cloned().collect()
    }
}

/// Each headline with the count of its claims' verdicts, then any claim that fails.
pub(super) fn html(page: &Page) -> Markup {
    let failing = page.failing_claims();
    html! {
        @for headline in page.headlines() {
            div.headline {
                div.heading { h3 { (math::html(&headline.title)) } div { (verdicts::tally(page.claims_of(headline))) } }
                @for paragraph in paragraphs(&headline.text) { p { (math::html(&paragraph)) } }
                @for warning in page.warnings_of(headline) { (verdicts::warning(&warning)) }
            }
        }
        @if !page.claims.is_empty() {
            p.notes { a href="#claims" { "All claims" } ": " (tally_text(&page.claims)) "." }
        }
        @if !failing.is_empty() { section { h2 { "Claims that fail" } (verdicts::list(&failing)) } }
    }
}

/// Every claim as one line, which opens to its comparisons.
pub(super) fn folded(claims: &[ClaimResult]) -> Markup {
    html! {
        p.tally { (verdicts::tally(claims)) }
        @for claim in claims {
            details.claim {
                summary { (claim.name) " " (verdicts::outcome(claim)) @if !claim.warnings().is_empty() { " " strong { "with a warning" } } }
                (verdicts::details(claim))
            }
        }
    }
}

/// The headlines as blocks of Markdown.
pub(super) fn markdown(page: &Page) -> Vec<String> {
    let mut blocks = Vec::new();
    for headline in page.headlines() {
        let mut title = format!("**{}**", math::markdown(&headline.title));
        if !headline.claims.is_empty() {
            title += &format!(" ({})", tally_text(page.claims_of(headline)));
        }
        blocks.push(title);
        blocks.extend(markdown_paragraphs(&headline.text));
        let warning = |text: String| format!("**Warning:** {}.", escape::markdown(&text));
        blocks.extend(page.warnings_of(headline).into_iter().map(warning));
    }
    blocks
}
