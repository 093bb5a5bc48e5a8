//! A finished table, written as HTML, Markdown and LaTeX.

use itertools::{Itertools, chain};
use maud::html;
use serde::{Deserialize, Serialize};

use crate::manuscript::fitted;
use crate::{Caption, Exhibit, escape, math};

const NEEDS_BOOKTABS: &str = "% Needs \\usepackage{booktabs}\n";

/// The words and numbers of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub caption: Caption,
    /// The headings above the row labels.
    pub row_headers: Vec<String>,
    /// Per column of numbers, its headings from the top down.
    pub headings: Vec<Vec<String>>,
    /// Each row's labels and entries.
    pub rows: Vec<(Vec<String>, Vec<Entry>)>,
    pub notes: Vec<String>,
    pub footnotes: Vec<(char, String)>,
}

/// One cell. Only `word` may hold anything but digits and signs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mean: Option<String>,
    pub std_dev: Option<String>,
    pub interval: Option<String>,
    /// What stands in place of the number, or after it.
    pub word: String,
    /// The marks of its footnotes.
    pub marks: String,
    /// Whether its mean is set in bold.
    pub is_best: bool,
    /// The published value, with a sign unless its claim holds.
    pub published: Option<(String, Option<char>)>,
}

impl Entry {
    /// The mean, between the `bold` tags if it is the best, and its spread.
    fn numbers(&self, plus_minus: &str, bold: [&str; 2]) -> String {
        let [open, close] = if self.is_best { bold } else { [""; 2] };
        let mean = self.mean.iter().map(|mean| format!("{open}{mean}{close}"));
        let std_dev = self
            .std_dev
            .iter()
            .map(|std_dev| format!(" {plus_minus}{std_dev}"));
        mean.chain(std_dev).collect()
    }

    /// The published value in parentheses, or nothing.
    fn published(&self) -> String {
        match &self.published {
            Some((value, Some(sign))) => format!("({value} {sign})"),
            Some((value, None)) => format!("({value})"),
            None => String::new(),
        }
    }
}

/// The pieces that are not empty, with spaces between them.
fn joined(pieces: impl IntoIterator<Item = String>) -> String {
    let pieces = pieces.into_iter();
    pieces.filter(|piece| !piece.is_empty()).join(" ")
}

impl Grid {
    /// The table in every format.
    pub fn exhibit(&self, csv: String) -> Exhibit {
        Exhibit::Table {
            html: self.html(),
            markdown: self.markdown(),
            latex: self.latex(),
            csv,
            tabular: self.caption.latex.tabular.then(|| self.bare_tabular()),
            draft: None,
        }
    }

    fn depth(&self) -> usize {
        self.headings.first().map_or(0, Vec::len)
    }

    /// The headings at `level`, each with the number of columns that it spans.
    fn spans(&self, level: usize) -> impl Iterator<Item = (&str, usize)> {
        let runs = self
            .headings
            .chunk_by(move |left, right| left[..=level] == right[..=level]);
        runs.map(move |run| (run[0][level].as_str(), run.len()))
    }

    /// The labels of row `index`, blank where they repeat the row above.
    fn labels(&self, index: usize) -> Vec<&str> {
        let labels = &self.rows[index].0;
        let above = index.checked_sub(1).map(|above| &self.rows[above].0);
        let repeats = |depth: usize| {
            depth + 1 < labels.len()
                && above.is_some_and(|above| above[..=depth] == labels[..=depth])
        };
        (0..labels.len())
            .map(|depth| if repeats(depth) { "" } else { &labels[depth] })
            .collect()
    }

    fn starts_group(&self, index: usize) -> bool {
        index > 0
            && self.row_headers.len() > 1
            && self.rows[index].0[0] != self.rows[index - 1].0[0]
    }

    /// The table and its notes, for a page that has the report's style sheet.
    fn html(&self) -> String {
        let markup = html! {
            div.scroll { table.numbers {
                thead { @for level in 0..self.depth() {
                    @let is_last = level + 1 == self.depth();
                    tr {
                        @for name in &self.row_headers { th.label scope="col" { @if is_last { (math::html(name)) } } }
                        @for (heading, span) in self.spans(level) {
                            th.spanning[!is_last] scope="col" colspan=[(span > 1).then_some(span)] { (math::html(heading)) }
                        }
                    }
                } }
                tbody { @for (index, (_, entries)) in self.rows.iter().enumerate() {
                    tr.group[self.starts_group(index)] {
                        @for label in self.labels(index) { th.label scope="row" { (math::html(label)) } }
                        @for entry in entries { td {
                            // A narrow screen may break a cell before its ±, never after.
                            (maud::PreEscaped(entry.numbers("±\u{a0}", ["<strong>", "</strong>"])))
                            @if entry.mean.is_none() { span.aside { (entry.word) } }
                            @if !entry.marks.is_empty() { sup { (entry.marks) } }
                            @if let Some(interval) = &entry.interval { " " small { (interval) } }
                            @if entry.mean.is_some() && !entry.word.is_empty() { " " small { (entry.word) } }
                            @if let Some((_, sign)) = &entry.published { " " small.unmatched[*sign == Some('≠')] { (entry.published()) } }
                        } }
                    }
                } }
            } }
            p.notes {
                (math::html(&self.caption.with_notes(&self.notes).join(" ")))
                @for (mark, text) in &self.footnotes { br; sup { (mark) } " " (text) }
            }
        };
        markup.into_string()
    }

    /// The table and its notes in GitHub's Markdown.
    fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let superscript = |marks: &str| match marks {
            "" => String::new(),
            _ => format!("<sup>{}</sup>", marks.replace('*', r"\*")),
        };
        let headings = self.headings.iter().map(|levels| levels.join(" / "));
        let header = self.row_headers.iter().cloned().chain(headings);
        let mut text = line(header.map(|heading| math::markdown(&heading)).collect());
        text += &format!(
            "|{}{}\n",
            ":--|".repeat(self.row_headers.len()),
            "--:|".repeat(self.headings.len())
        );
        for (labels, entries) in &self.rows {
            let entries = entries.iter().map(|entry| {
                let interval = escape::markdown(entry.interval.as_deref().unwrap_or_default());
                let ours = [
                    entry.numbers("± ", ["**"; 2]),
                    interval,
                    escape::markdown(&entry.word),
                ];
                let ours = joined(ours) + &superscript(&entry.marks);
                joined([ours, entry.published()])
            });
            let labels = labels.iter().map(|label| math::markdown(label));
            text += &line(labels.chain(entries).collect());
        }
        let footnotes = (self.footnotes.iter())
            .map(|(mark, note)| format!("<sup>{mark}</sup> {}", escape::markdown(note)));
        let notes = math::markdown(&self.caption.with_notes(&self.notes).join(" "));
        match joined(chain([notes], footnotes)).as_str() {
            "" => text,
            notes => format!("{text}\n{notes}\n"),
        }
    }

    /// A `table` environment that needs the package booktabs.
    fn latex(&self) -> String {
        let ([begin, end], caption) =
            (self.caption.float("table"), self.caption.latex(&self.notes));
        let mut text = format!(
            "{NEEDS_BOOKTABS}{begin}{caption}  \\smallskip\n{}",
            fitted(&self.tabular())
        );
        for (mark, note) in &self.footnotes {
            text += &format!(
                "  \\par\\smallskip{{\\footnotesize\\textsuperscript{{{mark}}}{}\\par}}\n",
                escape::latex(note)
            );
        }
        text + &end
    }

    /// The `tabular` alone. Comments give the author what the caption should say.
    fn bare_tabular(&self) -> String {
        let footnotes = self
            .footnotes
            .iter()
            .map(|(mark, note)| format!("{mark}: {note}"));
        let notes = self.notes.iter().cloned().chain(footnotes);
        let comments = String::from_iter(notes.map(|note| format!("% {}\n", math::latex(&note))));
        format!("{NEEDS_BOOKTABS}{comments}{}", self.tabular())
    }

    fn tabular(&self) -> String {
        let line = |cells: Vec<String>| format!("    {} \\\\\n", cells.join(" & "));
        let superscript = |marks: &str| match marks {
            "" => String::new(),
            _ => format!(
                "\\textsuperscript{{{}}}",
                marks
                    .replace('†', r"\dag{}")
                    .replace('‡', r"\ddag{}")
                    .replace('§', r"\S{}")
            ),
        };
        let mut text = format!(
            "  \\begin{{tabular}}{{{}{}}}\n    \\toprule\n",
            "l".repeat(self.row_headers.len()),
            "r".repeat(self.headings.len()),
        );
        for level in 0..self.depth() {
            let is_last = level + 1 == self.depth();
            let mut cells: Vec<String> = (self.row_headers.iter())
                .map(|name| math::latex(if is_last { name } else { "" }))
                .collect();
            let (mut rules, mut first) = (String::new(), self.row_headers.len() + 1);
            for (heading, span) in self.spans(level) {
                let heading = math::latex(heading);
                cells.push(if is_last && span == 1 {
                    heading
                } else {
                    format!("\\multicolumn{{{span}}}{{c}}{{{heading}}}")
                });
                rules += &format!("\\cmidrule(lr){{{first}-{}}}", first + span - 1);
                first += span;
            }
            text += &line(cells);
            text += &format!("    {}\n", if is_last { "\\midrule" } else { &rules });
        }
        for (index, (_, entries)) in self.rows.iter().enumerate() {
            if self.starts_group(index) {
                text += "    \\addlinespace\n";
            }
            let entries = entries.iter().map(|entry| {
                let numbers = entry
                    .mean
                    .as_ref()
                    .map(|_| entry.numbers("\\pm ", ["\\mathbf{", "}"]));
                let formulas = numbers
                    .iter()
                    .chain(&entry.interval)
                    .map(|formula| format!("${formula}$"));
                let ours = joined(formulas.chain([escape::latex(&entry.word)]));
                let published = entry.published.iter().map(|(value, sign)| match sign {
                    Some(sign) => format!("(${value}$\\,{})", escape::latex(&sign.to_string())),
                    None => format!("(${value}$)"),
                });
                joined(chain([ours + &superscript(&entry.marks)], published))
            });
            let labels = self.labels(index).into_iter().map(math::latex);
            text += &line(labels.chain(entries).collect());
        }
        text + "    \\bottomrule\n  \\end{tabular}\n"
    }
}
