//! The page, and the verdicts alone, as Markdown.

use itertools::Itertools;

use super::{
    PICTURES, Page, SluggedSection, file_stem, headlines, markdown_paragraphs, shortfalls,
};
use effortlab_gate::verdict::{ClaimResult, Comparison, Verdict, tally_text};
use effortlab_report::{Exhibit, Report, escape::markdown};

/// Keeps the summary readable, and within the size limit of a pull request's comment.
const MAX_ROWS: usize = 60;

/// A table of the claims, then one of the cells that did not hold or have a test.
pub fn claims_markdown(claims: &[ClaimResult]) -> String {
    let mut text = String::from("| claim | verdict | source |\n|:--|:--|:--|\n");
    let mut details = Vec::new();
    for claim in claims {
        let verdict = claim.outcome();
        let emphasis = if claim.verdict() == Verdict::Holds {
            ""
        } else {
            "**"
        };
        text += &format!(
            "| {} | {emphasis}{verdict}{emphasis} | {} |\n",
            markdown(&claim.name),
            markdown(&claim.source)
        );
        for cell in &claim.cells {
            if cell.verdict == Verdict::Holds && cell.caveats().next().is_none() {
                continue;
            }
            let (name, verdict, reason) = (&claim.name, &cell.verdict.to_string(), &cell.reason);
            let blank = cell.findings.is_empty().then(Comparison::default);
            // A known difference may have a comparison for each point of a curve.
            let is_known = cell.verdict == Verdict::NotReproduced && claim.cells.len() > 1;
            let findings = cell
                .decisive_findings()
                .take(if is_known { 1 } else { usize::MAX });
            for finding in findings.chain(&blank) {
                let (place, difference) = (&cell.place(Some(finding)), &finding.difference_text());
                let (expected, found) = (&finding.expected, &finding.found);
                let why = [reason.trim_end_matches('.').to_owned(), finding.details()];
                let why = &why.iter().filter(|text| !text.is_empty()).join("; ");
                let verdict = &cell.exception(finding).unwrap_or(verdict).to_owned();
                let row = [name, place, verdict, expected, found, difference, why];
                let row = row.map(|text| markdown(text)).join(" | ");
                details.push((cell.verdict, format!("| {row} |\n")));
            }
        }
    }
    if !details.is_empty() {
        // A cell that holds is listed only if it has more to say, so it comes before those that say nothing.
        let says_nothing = |verdict| matches!(verdict, Verdict::NotTested | Verdict::Uninformative);
        details.sort_by_key(|&(verdict, _)| (says_nothing(verdict), verdict));
        text += "\n| claim | case | verdict | expected | found | difference | reason |\n|:--|:--|:--|:--|:--|--:|:--|\n";
        text.extend(details.iter().take(MAX_ROWS).map(|(_, row)| row.as_str()));
    }
    if details.len() > MAX_ROWS {
        text += &format!("\nThe HTML report has {} more.\n", details.len() - MAX_ROWS);
    }
    for claim in claims {
        for remark in claim.remarks() {
            let (name, remark) = (markdown(&claim.name), markdown(&remark.to_string()));
            text += &format!("\n**Note** on “{name}”: {remark}.\n");
        }
    }
    text
}

/// The verdicts and sections, with links to the figures' files.
pub(super) fn page(page: &Page, reports: &[(&Report, Vec<SluggedSection>)]) -> String {
    let mut blocks = vec![format!("# {}", markdown(page.title()))];
    blocks.extend(page.charted.iter().flat_map(shortfalls::markdown_blocks));
    blocks.extend((!page.definitions.is_empty()).then(|| markdown(&page.definitions.join(" "))));
    let guess = |line: &String| format!("> **Unconfirmed guess:** {}", markdown(line));
    blocks.extend(page.unconfirmed.iter().map(guess));
    if let Some((first, _)) = reports.first() {
        blocks.extend(markdown_paragraphs(&first.text));
    }
    let incomplete = |line: &String| format!("> **Incomplete:** {}", markdown(line));
    blocks.extend(page.missing.iter().map(incomplete));
    let note = |line: &String| format!("> **Note:** {}", markdown(line));
    blocks.extend(page.notes.iter().map(note));
    blocks.extend(headlines::markdown(page));
    if page.has_headlines() {
        let failing = page.failing_claims();
        if !failing.is_empty() {
            blocks.extend(["## Claims that fail".to_owned(), claims_markdown(&failing)]);
        }
    } else if !page.claims.is_empty() {
        blocks.extend(["## Claims".to_owned(), claims_markdown(&page.claims)]);
    }
    for (index, (report, sections)) in reports.iter().enumerate() {
        blocks.extend((index + page.appendices == reports.len()).then(|| "# Appendix".to_owned()));
        if index > 0 {
            blocks.extend(
                (!report.title.is_empty()).then(|| format!("# {}", markdown(&report.title))),
            );
            blocks.extend(markdown_paragraphs(&report.text));
        }
        for SluggedSection { section, slug } in sections {
            let title = markdown(&section.title);
            blocks.push(format!("## {title}"));
            blocks.extend(markdown_paragraphs(&section.text));
            match &section.exhibit {
                Some(Exhibit::Table { markdown, .. }) => blocks.push(markdown.clone()),
                Some(Exhibit::Figure { notes, .. }) => {
                    blocks.push(format!("![{title}](figures/{slug}.svg)"));
                    blocks.extend(markdown_paragraphs(&notes.join(" ")));
                }
                Some(Exhibit::Files { items, caption }) => {
                    for (item, formats) in items {
                        let stem = file_stem(slug, item);
                        let shown = PICTURES
                            .iter()
                            .find(|(extension, _)| formats.contains_key(*extension));
                        blocks.extend(shown.map(|(extension, _)| {
                            format!("![{title}](figures/{stem}.{extension})")
                        }));
                        blocks.extend(markdown_paragraphs(
                            &caption.of_item(item).with_notes(&[]).join(" "),
                        ));
                        blocks.push(
                            formats
                                .keys()
                                .map(|extension| {
                                    format!("[{stem}.{extension}](figures/{stem}.{extension})")
                                })
                                .join(" "),
                        );
                    }
                }
                Some(Exhibit::Missing { notes }) => {
                    let text = format!("Nothing to show. {}", notes.join(" "));
                    blocks.extend(markdown_paragraphs(&text));
                }
                None => {}
            }
        }
    }
    if page.has_headlines() && !page.claims.is_empty() {
        let (tally, table) = (tally_text(&page.claims), claims_markdown(&page.claims));
        blocks.push(format!(
            "## Claims\n\n<details><summary>{tally}</summary>\n\n{table}\n</details>"
        ));
    }
    blocks.push(format!("## Provenance\n\nMade by effortlab {}. To reproduce it, run this in the pipeline's folder:", env!("CARGO_PKG_VERSION")));
    let indented = |line| format!("    {line}\n");
    blocks.push(page.command.lines().map(indented).collect());
    for stage in page.stages.iter().filter(|stage| !stage.facts.is_empty()) {
        blocks.push(format!("### {}", markdown(&stage.name)));
        let fact = |(topic, text): &(String, String)| {
            format!("- {}: {}\n", markdown(topic), markdown(text))
        };
        blocks.push(stage.facts.iter().map(fact).collect());
    }
    blocks.iter().map(|block| block.trim_end()).join("\n\n") + "\n"
}
