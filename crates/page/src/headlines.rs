//! A page that opens with a few findings in plain sentences, and folds the claims' comparisons away.

use maud::{Markup, html};

use super::{Page, markdown_paragraphs, paragraphs, verdicts};
use crate::claim_names::is_named;
use effortlab_gate::verdict::{ClaimRemark, Verdict};
use effortlab_gate::verdict::{ClaimResult, tally_text};
use effortlab_report::{Headline, escape, math};
use itertools::Itertools;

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

    /// The title and the text of a headline. One that its claims do not bear out says so, and loses its text.
    fn wording<'a>(&self, headline: &'a Headline) -> (String, &'a str) {
        let cells = || self.claims_of(headline).flat_map(|claim| &claim.cells);
        if self.claims_of(headline).any(ClaimResult::is_unsupported) {
            (format!("Not borne out: {}", headline.title), "")
        } else if cells().next().is_some() && cells().all(|cell| cell.verdict == Verdict::NotTested)
        {
            (format!("Not tested: {}", headline.title), "")
        } else {
            (headline.title.clone(), &headline.text)
        }
    }

    /// The doubts that its claims allow, which folding must not hide.
    fn remarks_of<'a>(&'a self, headline: &'a Headline) -> impl Iterator<Item = &'a ClaimRemark> {
        let remarks = self.claims_of(headline).flat_map(ClaimResult::remarks);
        remarks
            .filter(|remark| remark.name.is_some())
            .unique_by(|remark| (remark.name, &remark.standing))
    }

    /// The claims that have no chart.
    pub(super) fn listed_claims(&self) -> Vec<ClaimResult> {
        let is_charted = |claim: &&ClaimResult| {
            self.charted
                .iter()
                .any(|one| (&one.name, &one.source) == (&claim.name, &claim.source))
        };
        self.claims
            .iter()
            .filter(|claim| !is_charted(claim))
            .cloned()
            .collect()
    }

    /// The claims that fail the gate, which are never folded away.
    pub(super) fn failing_claims(&self) -> Vec<ClaimResult> {
        let failing = self.claims.iter().filter(|claim| claim.is_unsupported());
        failing.cloned().collect()
    }
}

/// Each headline with the count of its claims' verdicts, then any claim that fails.
pub(super) fn html(page: &Page) -> Markup {
    let failing = page.failing_claims();
    html! {
        @for headline in page.headlines() {
            @let (title, text) = page.wording(headline);
            div.headline {
                div.heading { h3 { (math::html(&title)) } div { (verdicts::tally(page.claims_of(headline))) } }
                @for paragraph in paragraphs(text) { p { (math::html(&paragraph)) } }
                @for remark in page.remarks_of(headline) { (verdicts::remark(remark)) }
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
                summary { (claim.name) " " (verdicts::outcome(claim)) @if !claim.remarks().is_empty() { " " strong { "with a note" } } }
                (verdicts::details(claim))
            }
        }
    }
}

/// The headlines as blocks of Markdown.
pub(super) fn markdown(page: &Page) -> Vec<String> {
    let mut blocks = Vec::new();
    for headline in page.headlines() {
        let (title, text) = page.wording(headline);
        let mut title = format!("**{}**", math::markdown(&title));
        if !headline.claims.is_empty() {
            title += &format!(" ({})", tally_text(page.claims_of(headline)));
        }
        blocks.push(title);
        blocks.extend(markdown_paragraphs(text));
        let note =
            |remark: &ClaimRemark| format!("**Note:** {}.", escape::markdown(&remark.to_string()));
        blocks.extend(page.remarks_of(headline).map(note));
    }
    blocks
}
