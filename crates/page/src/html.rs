//! The page as one HTML file, with no script and nothing to fetch.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    PICTURES, Page, SluggedSection, StageProvenance, file_stem, graph, headlines, paragraphs,
    shortfalls, verdicts,
};
use effortlab_report::{Exhibit, Exported, Report, math};

/// Shorter pages need no table of contents.
const MIN_SECTIONS_FOR_CONTENTS: usize = 4;

/// A whole document around `body`.
pub fn document(title: &str, body: Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                // Without an icon of its own, a browser asks the server for one.
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css").replace("\r\n", "\n"))) }
            }
            body { main { h1 { (title) } (body) } }
        }
    };
    markup.into_string() + "\n"
}

/// The verdicts, the sections, the graph and the provenance.
pub(super) fn page(page: &Page, reports: &[(&Report, Vec<SluggedSection>)]) -> String {
    let sections = || reports.iter().flat_map(|(_, sections)| sections);
    let ((main, appendix), listed) = (
        reports.split_at(reports.len() - page.appendices),
        page.listed_claims(),
    );
    let definitions = page.definitions.join(" ");
    let body = html! {
        @for claim in &page.charted { (shortfalls::verdict(claim)) }
        @if !definitions.is_empty() { p { @if page.charted.is_empty() { strong { (definitions) } } @else { (definitions) } } }
        @if let Some((first, _)) = reports.first() { (text(&first.text)) }
        @if !page.unconfirmed.is_empty() {
            div.notice { strong { "These results rest on guesses that are still unconfirmed." } ul { @for line in &page.unconfirmed { li { (verdicts::with_code(line)) } } } }
        }
        @if !page.missing.is_empty() {
            div.notice { strong { "These results are incomplete." } ul { @for line in &page.missing { li { (line) } } } }
        }
        @if !page.notes.is_empty() {
            div.notice { strong { "Notes on the pipeline" } ul { @for line in &page.notes { li { (verdicts::with_code(line)) } } } }
        }
        @for claim in &page.charted { (shortfalls::chart(claim, &page.charted)) }
        @if page.has_headlines() {
            (headlines::html(page))
        } @else if !listed.is_empty() {
            section #claims { h2 { "Claims" } (verdicts::list(&listed)) }
        }
        @if page.appendices == 0 && sections().count() >= MIN_SECTIONS_FOR_CONTENTS {
            nav { h2 { "Contents" } ul {
                @for named in sections() { li { a href={ "#" (named.slug) } { (named.section.title) } } }
                li { a href="#stages" { "Stages" } }
                li { a href="#provenance" { "Provenance" } }
            } }
        }
        @for (index, report) in main.iter().enumerate() { (part(report, index > 0)) }
        @if page.has_headlines() && !page.claims.is_empty() {
            section #claims { h2 { "Claims" } (headlines::folded(&page.claims)) }
        }
        @if appendix.is_empty() { (origins(page)) } @else {
            details.appendix {
                summary { "Appendix: further tables, and how these results were made" }
                @for (index, report) in appendix.iter().enumerate() { (part(report, main.len() + index > 0)) }
                (origins(page))
            }
        }
    };
    document(page.title(), body)
}

/// One report's sections. The first one's title and text open the page instead.
fn part((report, sections): &(&Report, Vec<SluggedSection>), has_heading: bool) -> Markup {
    html! {
        @if has_heading {
            @if !report.title.is_empty() { h2.part { (report.title) } }
            (text(&report.text))
        }
        @for named in sections { (section(named)) }
    }
}

fn origins(page: &Page) -> Markup {
    html! {
        section #stages { h2 { "Stages" } div.graph { (PreEscaped(graph::draw(&page.stages))) } }
        section #provenance {
            h2 { "Provenance" }
            p { "Made by effortlab " (env!("CARGO_PKG_VERSION")) ". To reproduce it, run this in the pipeline's folder:" }
            pre { code { (page.command) } }
            @for stage in &page.stages { (provenance(stage)) }
        }
    }
}

fn text(text: &str) -> Markup {
    html! { @for paragraph in paragraphs(text) { p { (math::html(&paragraph)) } } }
}

/// The names and extensions of a figure's files.
fn figure_formats(exported: Option<&Exported>) -> Vec<(&'static str, &'static str)> {
    let mut formats = vec![("SVG", "svg"), ("CSV", "csv")];
    if let Some(exported) = exported {
        let pictures = [("PDF", "pdf"), ("PNG", "png")].into_iter();
        formats.extend(pictures.filter(|(_, extension)| exported.files.contains_key(*extension)));
        formats.push(("LaTeX", "tex"));
    }
    formats
}

/// The best of a stage's own pictures, by extension, as an address that holds it.
fn picture(formats: &BTreeMap<String, String>) -> Option<String> {
    let (file, media_type) = PICTURES
        .iter()
        .find_map(|(extension, media_type)| Some((formats.get(*extension)?, media_type)))?;
    Some(format!(
        "data:image/{media_type};base64,{}",
        BASE64_STANDARD.encode(hex::decode(file).ok()?)
    ))
}

fn section(SluggedSection { section, slug }: &SluggedSection) -> Markup {
    let files = |folder: &str, formats: &[(&str, &str)]| {
        html! { p.files { @for (name, extension) in formats { a href={ (folder) "/" (slug) "." (extension) } { (name) } " " } } }
    };
    html! {
        section id=(slug) {
            h2 { (section.title) }
            (text(&section.text))
            @match &section.exhibit {
                Some(Exhibit::Table { html, .. }) => {
                    (PreEscaped(html))
                    (files("tables", &[("CSV", "csv"), ("Markdown", "md"), ("LaTeX", "tex")]))
                }
                Some(Exhibit::Figure { svg, narrow_svg, notes, exported, .. }) => {
                    figure {
                        div.wide { (PreEscaped(svg)) }
                        div.narrow { (PreEscaped(narrow_svg)) }
                        figcaption.notes { (math::html(&notes.join(" "))) }
                    }
                    (files("figures", &figure_formats(exported.as_deref())))
                }
                Some(Exhibit::Files { items, caption }) => @for (item, formats) in items {
                    figure {
                        // As an image, an SVG file can run no script.
                        @if let Some(address) = picture(formats) { img src=(address) alt={ (section.title) " " (item) }; }
                        figcaption.notes { (math::html(&caption.of_item(item).with_notes(&[]).join(" "))) }
                    }
                    p.files { @for extension in formats.keys() {
                        @let name = format!("{}.{extension}", file_stem(slug, item));
                        a href={ "figures/" (name) } download { (name) } " "
                    } }
                },
                Some(Exhibit::Missing { notes }) => p.notice { "Nothing to show. " (math::html(&notes.join(" "))) },
                None => {}
            }
        }
    }
}

fn provenance(stage: &StageProvenance) -> Markup {
    let pairs = |pairs: &[(String, String)]| html! { dl { @for (name, text) in pairs { dt { (name) } dd { (text) } } } };
    html! {
        @if !(stage.facts.is_empty() && stage.settings.is_empty()) {
            div.stage {
                h3 { (stage.name) " " span.aside { (stage.kind) } }
                @if !stage.facts.is_empty() { (pairs(&stage.facts)) }
                @if !stage.settings.is_empty() { details { summary { "Settings" } (pairs(&stage.settings)) } }
            }
        }
    }
}
