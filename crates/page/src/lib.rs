//! What a run leaves for its readers: the results folder with its offline page, and the summaries of a check.

mod assemble;
mod claim_names;
mod definitions;
mod folder;
mod graph;
mod headlines;
mod html;
mod index;
mod junit;
mod markdown;
mod owner;
mod provenance;
mod published;
mod shortfalls;
mod summary;
mod tested;
mod unfinished;
mod verdicts;

pub use assemble::{has_all_reports, has_page};
pub use folder::{ResultsFolder, write_if_changed};
pub use index::{IndexEntry, index};
pub use junit::junit;
pub use owner::{Owners, WriteError};
pub use summary::summary;

use effortlab_gate::verdict::ClaimResult;
use effortlab_report::{Exhibit, Report, Section, escape, math, named, stamp_text};

/// The name of the page in the results folder.
pub const PAGE_FILE: &str = "report.html";

/// The name of the named numbers' file there.
pub const NUMBERS_FILE: &str = "numbers.tex";

/// The extensions of the pictures that a page shows, the best first, with their media types.
const PICTURES: [(&str, &str); 5] = [
    ("svg", "svg+xml"),
    ("png", "png"),
    ("jpg", "jpeg"),
    ("jpeg", "jpeg"),
    ("gif", "gif"),
];

/// All that a page shows. It holds no time and nothing of the machine, so that equal results give equal bytes.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The pipeline's name.
    pub name: String,
    /// The command that reproduces the page.
    pub command: String,
    /// Sentences on the outcome and the cut-off.
    pub definitions: Vec<String>,
    /// The guesses that the results rest on.
    pub unconfirmed: Vec<String>,
    pub claims: Vec<ClaimResult>,
    /// Messages about missing data and tasks that did not run.
    pub missing: Vec<String>,
    /// What the stages allow, and what the pipeline says to no effect.
    pub notes: Vec<String>,
    /// The claims that open the page with a chart. They are redacted unless a report on the page is private too.
    pub charted: Vec<ClaimResult>,
    pub reports: Vec<Report>,
    /// How many of the last reports are in the appendix.
    pub appendices: usize,
    /// Each after the stages that it reads.
    pub stages: Vec<StageProvenance>,
}

/// The provenance of one stage.
#[derive(Clone, Debug, Default)]
pub struct StageProvenance {
    pub name: String,
    pub kind: String,
    pub tasks: usize,
    /// How many of the tasks gave no result.
    pub skipped: usize,
    /// The positions of the stages that it reads.
    pub inputs: Vec<usize>,
    /// Credits, digests, rows kept and dropped, doubts: each a topic and its text.
    pub facts: Vec<(String, String)>,
    /// Each setting with the values that it takes.
    pub settings: Vec<(String, String)>,
}

/// A section with the name of its files and its anchor.
struct SluggedSection<'a> {
    section: &'a Section,
    slug: String,
}

impl Page {
    /// The first report's title, or else the pipeline's name.
    pub fn title(&self) -> &str {
        let title = self.reports.first().map(|report| report.title.as_str());
        title
            .filter(|title| !title.is_empty())
            .unwrap_or(&self.name)
    }

    /// Every file of the results folder, by its path inside it.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let reports = self.named();
        let mut files = vec![
            (PAGE_FILE.to_owned(), html::page(self, &reports).into()),
            (
                "report.md".to_owned(),
                markdown::page(self, &reports).into(),
            ),
        ];
        let numbers = self
            .reports
            .iter()
            .flat_map(|report| report.numbers.clone());
        let numbers = named::Numbers::from_iter(numbers);
        if !numbers.is_empty() {
            files.push((NUMBERS_FILE.to_owned(), named::latex(&numbers).into()));
        }
        for SluggedSection { section, slug } in reports.iter().flat_map(|(_, sections)| sections) {
            let stamp = section
                .exhibit
                .as_ref()
                .and_then(Exhibit::stamp)
                .map(|stamp| stamp_text(&stamp))
                .unwrap_or_default();
            let mut add = |folder: &str, extension: &str, content: &[u8]| {
                let comment = match extension {
                    "tex" | "tabular.tex" => format!("% {stamp}\n"),
                    "md" | "svg" => format!("\n<!-- {stamp} -->\n"),
                    _ => String::new(),
                };
                files.push((
                    format!("{folder}/{slug}.{extension}"),
                    [content, comment.as_bytes()].concat(),
                ));
            };
            match &section.exhibit {
                Some(Exhibit::Table {
                    markdown,
                    latex,
                    csv,
                    tabular,
                    ..
                }) => {
                    add("tables", "csv", csv.as_bytes());
                    add("tables", "md", markdown.as_bytes());
                    add("tables", "tex", latex.as_bytes());
                    if let Some(tabular) = tabular {
                        add("tables", "tabular.tex", tabular.as_bytes());
                    }
                }
                Some(Exhibit::Figure {
                    svg, csv, exported, ..
                }) => {
                    add("figures", "csv", csv.as_bytes());
                    add("figures", "svg", svg.as_bytes());
                    if let Some(exported) = exported {
                        for (extension, file) in &exported.files {
                            add("figures", extension, &hex::decode(file).unwrap_or_default());
                        }
                        let latex = exported.caption.figure(slug, &exported.notes);
                        add("figures", "tex", latex.as_bytes());
                    }
                }
                Some(Exhibit::Files { items, caption }) => {
                    for (item, formats) in items {
                        let stem = file_stem(slug, item);
                        let decoded = formats.iter().map(|(extension, file)| {
                            (
                                format!("figures/{stem}.{extension}"),
                                hex::decode(file).unwrap_or_default(),
                            )
                        });
                        files.extend(decoded);
                        if ["pdf", "png", "jpg"]
                            .iter()
                            .any(|one| formats.contains_key(*one))
                            && !formats.contains_key("tex")
                        {
                            let latex =
                                caption.of_item(item).figure(&stem, &[]) + &format!("% {stamp}\n");
                            files.push((format!("figures/{stem}.tex"), latex.into()));
                        }
                    }
                }
                Some(Exhibit::Missing { .. }) | None => {}
            }
        }
        files
    }

    /// What each table and figure says that it shows.
    pub fn stamps(&self) -> Vec<String> {
        let sections = self.reports.iter().flat_map(|report| &report.sections);
        sections
            .filter_map(|section| section.exhibit.as_ref()?.stamp())
            .collect()
    }

    /// Names each section after its title alone, so that adding a section breaks no manuscript's `\input`.
    fn named(&self) -> Vec<(&Report, Vec<SluggedSection<'_>>)> {
        // The page's own anchors, and the names that Windows keeps for devices.
        let reserved =
            ["claims", "stages", "provenance", "con", "prn", "aux", "nul"].map(String::from);
        let ports = (0..10).flat_map(|port| [format!("com{port}"), format!("lpt{port}")]);
        let mut taken: std::collections::HashSet<String> =
            reserved.into_iter().chain(ports).collect();
        let mut name = |section: &Section| {
            let stem = Some(escape::slug(&section.title)).filter(|slug| !slug.is_empty());
            let stem = stem.unwrap_or_else(|| "section".to_owned());
            let mut candidates =
                std::iter::once(stem.clone()).chain((2..).map(|copy| format!("{stem}-{copy}")));
            candidates
                .find(|slug| taken.insert(slug.clone()))
                .unwrap_or_default()
        };
        let mut reports = Vec::new();
        for report in &self.reports {
            let sections = report.sections.iter().map(|section| SluggedSection {
                section,
                slug: name(section),
            });
            reports.push((report, sections.collect()));
        }
        reports
    }
}

/// The name of one of a stage's own files, without its extension. No section's name has two hyphens in a row.
fn file_stem(slug: &str, item: &str) -> String {
    if item.is_empty() {
        slug.to_owned()
    } else {
        format!("{slug}--{item}")
    }
}

/// The paragraphs of plain text, which blank lines divide.
fn paragraphs(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let blocks = lines
        .split(|line| line.trim().is_empty())
        .filter(|block| !block.is_empty());
    blocks
        .map(|block| escape::one_line(&block.join(" ")))
        .collect()
}

/// The paragraphs of plain text, as blocks of Markdown.
fn markdown_paragraphs(text: &str) -> Vec<String> {
    paragraphs(text)
        .iter()
        .map(|paragraph| math::markdown(paragraph))
        .collect()
}
