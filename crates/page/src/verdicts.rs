//! The verdicts on a page. Comparisons that failed are always visible; the rest of a large claim is collapsed.

use maud::{Markup, html};

use effortlab_gate::verdict::ClaimRemark;
use effortlab_gate::verdict::{self, CellResult, ClaimResult, Comparison, Verdict};

/// A word and a symbol, so that no verdict depends on colour alone.
pub fn badge(verdict: Verdict, text: &str) -> Markup {
    let (class, sign) = match verdict {
        Verdict::Holds => ("holds", "✓"),
        Verdict::Fails => ("fails", "✗"),
        Verdict::Undefined => ("fails", "?"),
        Verdict::NotReproduced => ("differs", "≠"),
        Verdict::NotTested => ("untested", "–"),
        Verdict::Uninformative => ("untested", "○"),
    };
    html! { span class={ "badge " (class) } { span aria-hidden="true" { (sign) " " } (text) } }
}

/// A badge per verdict, with its number of cells.
pub fn tally<'a>(results: impl IntoIterator<Item = &'a ClaimResult>) -> Markup {
    html! { @for (verdict, count) in verdict::tally(results) { (badge(verdict, &count)) " " } }
}

/// The claim's verdict, or the count of each if it has several cells.
pub fn outcome(claim: &ClaimResult) -> Markup {
    match claim.cells.len() {
        1 => badge(claim.verdict(), &claim.outcome()),
        _ => tally([claim]),
    }
}

/// All claims, in the order written.
pub fn list(claims: &[ClaimResult]) -> Markup {
    html! {
        p.tally { (tally(claims)) }
        @for claim in claims {
            div.claim.prominent[claim.verdict().is_prominent()] {
                div.heading { h3 { (claim.name) } div { (outcome(claim)) } }
                (details(claim))
            }
        }
    }
}

/// A claim's source, comparisons, reasons and note.
pub fn details(claim: &ClaimResult) -> Markup {
    html! {
        @if !claim.source.is_empty() { p.notes { (claim.source) } }
        (numbers(claim))
        @if let Some(text) = claim.control_text() { p.finding { (text) } }
        @for (verdict, reason) in claim.reasons() { p.reason { strong { (verdict.to_string()) ": " } (reason) } }
        @for remark in claim.remarks() { (self::remark(remark)) }
        @if !claim.note.is_empty() { p.notes { (claim.note) } }
    }
}

fn numbers(claim: &ClaimResult) -> Markup {
    let all: Vec<_> = claim
        .cells
        .iter()
        .flat_map(|cell| rows(cell, cell.findings.iter()))
        .collect();
    let prominent = claim
        .cells
        .iter()
        .filter(|cell| cell.verdict.is_prominent());
    let prominent: Vec<_> = prominent
        .flat_map(|cell| rows(cell, cell.decisive_findings()))
        .collect();
    html! {
        @match &all[..] {
            [(_, None)] => {}
            [(cell, Some(finding))] => p.finding {
                @let place = cell.place(Some(finding));
                @if !place.is_empty() { (place) ": " }
                (finding.to_string())
            },
            _ => {
                @if !prominent.is_empty() { (table(&prominent)) }
                @if prominent.len() < all.len() { details { summary { "All " (all.len()) " comparisons" } (table(&all)) } }
            }
        }
    }
}

/// A remark, with what it quotes in backticks set as code.
pub(super) fn remark(remark: &ClaimRemark) -> Markup {
    html! { p.reason { strong { "note: " } (with_code(&remark.to_string())) "." } }
}

/// A message whose names stand between backticks.
pub(super) fn with_code(message: &str) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

type Row<'a> = (&'a CellResult, Option<&'a Comparison>);

/// A row per finding, or one for a cell that has none.
fn rows<'a>(cell: &'a CellResult, findings: impl Iterator<Item = &'a Comparison>) -> Vec<Row<'a>> {
    let rows: Vec<Row> = findings.map(|finding| (cell, Some(finding))).collect();
    if rows.is_empty() {
        vec![(cell, None)]
    } else {
        rows
    }
}

fn table(rows: &[Row]) -> Markup {
    let outcome = |(cell, finding): &Row| match finding.and_then(|one| cell.exception(one)) {
        Some(word) if cell.verdict.is_met() => badge(Verdict::NotTested, word),
        Some(word) => badge(Verdict::Holds, word),
        _ if cell.is_informative() => badge(cell.verdict, "informative"),
        _ => badge(cell.verdict, &cell.verdict.to_string()),
    };
    html! {
        div.scroll { table.findings {
            thead { tr { @for heading in ["case", "expected", "found", "difference", "verdict"] { th scope="col" { (heading) } } } }
            tbody { @for row in rows { tr {
                @let (cell, finding) = row;
                th scope="row" { (cell.place(*finding)) }
                td data-name="expected" { @if let Some(finding) = finding { (finding.expected) } }
                td data-name="found" { @if let Some(finding) = finding {
                    (finding.found)
                    @let details = finding.details();
                    @if !details.is_empty() { p.notes { (details) } }
                } }
                td data-name="difference" { @if let Some(finding) = finding { (finding.difference_text()) } }
                td { (outcome(row)) }
            } } }
        } }
    }
}
