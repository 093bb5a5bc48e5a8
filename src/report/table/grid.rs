//! A finished table, written as HTML, Markdown and LaTeX.

use maud::html;

use crate::report::escape;

/// The words and numbers of a table.
#[derive(Default)]
pub struct Grid {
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
#[derive(Default)]
pub struct Entry {
    pub mean: Option<String>,
    pub std_dev: Option<String>,
    pub interval: Option<String>,
    /// What stands in place of the number, or after it.
    pub word: String,
    /// The marks of its footnotes.
    pub marks: String,
}

impl Entry {
    fn numbers(&self, plus_minus: &str) -> String {
        let std_dev = self
            .std_dev
            .as_ref()
            .map(|std_dev| format!(" {plus_minus} {std_dev}"));
        self.mean.iter().cloned().chain(std_dev).collect()
    }
}

fn joined(pieces: impl IntoIterator<Item = String>, separator: &str) -> String {
    let pieces: Vec<String> = pieces
        .into_iter()
        .filter(|piece| !piece.is_empty())
        .collect();
    pieces.join(separator)
}

impl Grid {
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
    pub fn html(&self) -> String {
        let markup = html! {
            div.scroll { table.numbers {
                thead { @for level in 0..self.depth() {
                    @let is_last = level + 1 == self.depth();
                    tr {
                        @for name in &self.row_headers { th.label scope="col" { @if is_last { (name) } } }
                        @for (heading, span) in self.spans(level) {
                            th.spanning[!is_last] scope="col" colspan=[(span > 1).then_some(span)] { (heading) }
                        }
                    }
                } }
                tbody { @for (index, (_, entries)) in self.rows.iter().enumerate() {
                    tr.group[self.starts_group(index)] {
                        @for label in self.labels(index) { th.label scope="row" { (label) } }
                        @for entry in entries { td {
                            // A narrow screen may break a cell before its ±, never after.
                            (entry.numbers("±").replace("± ", "±\u{a0}"))
                            @if entry.mean.is_none() { span.aside { (entry.word) } }
                            @if !entry.marks.is_empty() { sup { (entry.marks) } }
                            @if let Some(interval) = &entry.interval { " " small { (interval) } }
                            @if entry.mean.is_some() && !entry.word.is_empty() { " " small { (entry.word) } }
                        } }
                    }
                } }
            } }
            p.notes {
                (self.notes.join(" "))
                @for (mark, text) in &self.footnotes { br; sup { (mark) } " " (text) }
            }
        };
        markup.into_string()
    }

    /// The table and its notes in GitHub's Markdown.
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let superscript = |marks: &str| match marks {
            "" => String::new(),
            _ => format!("<sup>{marks}</sup>"),
        };
        let headings = self.headings.iter().map(|levels| levels.join(" / "));
        let header = self.row_headers.iter().cloned().chain(headings);
        let mut text = line(header.map(|heading| escape::markdown(&heading)).collect());
        text += &format!(
            "|{}{}\n",
            ":--|".repeat(self.row_headers.len()),
            "--:|".repeat(self.headings.len())
        );
        for (labels, entries) in &self.rows {
            let entries = entries.iter().map(|entry| {
                let interval = escape::markdown(entry.interval.as_deref().unwrap_or_default());
                joined(
                    [entry.numbers("±"), interval, escape::markdown(&entry.word)],
                    " ",
                ) + &superscript(&entry.marks)
            });
            text += &line(
                labels
                    .iter()
                    .map(|label| escape::markdown(label))
                    .chain(entries)
                    .collect(),
            );
        }
        let footnotes = (self.footnotes.iter())
            .map(|(mark, note)| format!("<sup>{mark}</sup> {}", escape::markdown(note)));
        let notes = [escape::markdown(&self.notes.join(" "))].into_iter();
        match joined(notes.chain(footnotes), " ").as_str() {
            "" => text,
            notes => format!("{text}\n{notes}\n"),
        }
    }

    /// A `table` environment that needs the package booktabs.
    pub fn latex(&self, title: &str) -> String {
        let line = |cells: Vec<String>| format!("    {} \\\\\n", cells.join(" & "));
        let superscript = |marks: &str| match marks {
            "" => String::new(),
            _ => format!("\\textsuperscript{{{marks}}}"),
        };
        let caption = joined(
            [title.trim_end_matches('.').to_owned(), self.notes.join(" ")],
            ". ",
        );
        let mut text = format!(
            "% Needs \\usepackage{{booktabs}}\n\\begin{{table}}[htbp]\n  \\centering\n  \\caption{{{}}}\n  \\smallskip\n  \
             \\begin{{tabular}}{{{}{}}}\n    \\toprule\n",
            escape::latex(&caption),
            "l".repeat(self.row_headers.len()),
            "r".repeat(self.headings.len()),
        );
        for level in 0..self.depth() {
            let is_last = level + 1 == self.depth();
            let mut cells: Vec<String> = (self.row_headers.iter())
                .map(|name| escape::latex(if is_last { name } else { "" }))
                .collect();
            let (mut rules, mut first) = (String::new(), self.row_headers.len() + 1);
            for (heading, span) in self.spans(level) {
                let heading = escape::latex(heading);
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
                let numbers = entry.mean.as_ref().map(|_| entry.numbers("\\pm"));
                let formulas = numbers
                    .iter()
                    .chain(&entry.interval)
                    .map(|formula| format!("${formula}$"));
                joined(formulas.chain([escape::latex(&entry.word)]), " ")
                    + &superscript(&entry.marks)
            });
            text += &line(
                self.labels(index)
                    .into_iter()
                    .map(escape::latex)
                    .chain(entries)
                    .collect(),
            );
        }
        text += "    \\bottomrule\n  \\end{tabular}\n";
        for (mark, note) in &self.footnotes {
            text += &format!(
                "  \\par{{\\footnotesize\\textsuperscript{{{mark}}}{}\\par}}\n",
                escape::latex(note)
            );
        }
        text + "\\end{table}\n"
    }
}
