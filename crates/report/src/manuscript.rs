//! How a table or figure goes into a LaTeX manuscript.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::math;
use effortlab_table::select::SelectError;

/// A section's LaTeX file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LatexSettings {
    /// The `\label`, such as `tab:main`.
    pub label: Option<String>,
    /// Spans both columns of a two-column page, as `table*` or `figure*`.
    pub wide: bool,
    /// Also writes a table's `tabular` alone, to `tables/TITLE.tabular.tex`.
    pub tabular: bool,
    /// What the `\caption` says. Default: `full`.
    pub caption: Wording,
}

/// How much a caption in LaTeX says. The rest stays in the file, as a comment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wording {
    /// The section's caption or title, and the notes on the values.
    #[default]
    Full,
    /// Only the section's caption or title.
    Plain,
    /// There is no caption.
    None,
}

/// LaTeX that sets `body` no wider than the line: as it is, in smaller type, or scaled down if graphicx is loaded.
pub fn fitted(body: &str) -> String {
    format!(
        r"  \def\floatbody{{%
{}}}%
  \sbox0{{\floatbody}}%
  \ifdim\wd0>\linewidth\sbox0{{\footnotesize\setlength{{\tabcolsep}}{{3pt}}\floatbody}}\fi
  \ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{{\resizebox{{\linewidth}}{{!}}{{\usebox0}}}}\fi\fi
  \usebox0
",
        body.trim_end()
    )
}

/// What a section says about its table or figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caption {
    pub title: String,
    /// The author's words, which come before the notes and replace the title in LaTeX.
    pub text: Option<String>,
    pub latex: LatexSettings,
}

impl LatexSettings {
    /// The error in a label that LaTeX would not read as one.
    pub fn check(&self) -> Option<SelectError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":-_./".contains(c);
        let label = self.label.as_ref()?;
        if self.caption == Wording::None {
            return Some(SelectError::new(
                "a `label` needs a caption, which gives it its number",
                "write `caption: plain`, or remove the label",
            ));
        }
        (label.is_empty() || !label.chars().all(is_plain)).then(|| {
            SelectError::new(
                format!("`{label}` cannot be a LaTeX label"),
                "use letters from a to z, digits, and `:`, `-`, `_`, `.` or `/`",
            )
        })
    }
}

impl Caption {
    /// The caption on a page, where the title is the section's heading.
    pub fn with_notes(&self, notes: &[String]) -> Vec<String> {
        let ended = |text: &String| match text.trim_end() {
            text if text.ends_with(['.', '?', '!']) => text.to_owned(),
            text => format!("{text}."),
        };
        Vec::from_iter(self.text.iter().map(ended).chain(notes.iter().cloned()))
    }

    /// The lines `\caption` and `\label`.
    pub fn latex(&self, notes: &[String]) -> String {
        let comment = |text: &String| format!("  % {}\n", math::latex(text));
        match self.latex.caption {
            Wording::Full => self.latex_with(notes),
            Wording::Plain => self.latex_with(&[]) + &String::from_iter(notes.iter().map(comment)),
            Wording::None => self.with_notes(notes).iter().map(comment).collect(),
        }
    }

    /// The caption of one of a section's several files.
    pub fn of_item(&self, item: &str) -> Self {
        let mut own = self.clone();
        if !item.is_empty() {
            own.text = Some(format!(
                "{} ({item})",
                self.text
                    .as_ref()
                    .unwrap_or(&self.title)
                    .trim_end_matches('.')
            ));
            own.latex.label = self
                .latex
                .label
                .as_ref()
                .map(|label| format!("{label}-{item}"));
        }
        own
    }

    fn latex_with(&self, notes: &[String]) -> String {
        let title = self.title.trim_end_matches('.');
        let caption = match (&self.text, notes.join(" ")) {
            (Some(_), _) => self.with_notes(notes).join(" "),
            (None, notes) if title.is_empty() || notes.is_empty() => format!("{title}{notes}"),
            (None, notes) => format!("{title}. {notes}"),
        };
        let label = self
            .latex
            .label
            .iter()
            .map(|label| format!("  \\label{{{label}}}\n"));
        format!(
            "  \\caption{{{}}}\n{}",
            math::latex(&caption),
            String::from_iter(label)
        )
    }

    /// The lines that begin and end the environment `table` or `figure`.
    pub fn float(&self, name: &str) -> [String; 2] {
        // LaTeX can put a wide float only at the top of a page, or on a page of its own.
        let (star, places) = if self.latex.wide {
            ("*", "tp")
        } else {
            ("", "htbp")
        };
        [
            format!("\\begin{{{name}{star}}}[{places}]\n  \\centering\n"),
            format!("\\end{{{name}{star}}}\n"),
        ]
    }

    /// A `figure` environment around the picture in `file`.
    pub fn figure(&self, file: &str, notes: &[String]) -> String {
        let [begin, end] = self.float("figure");
        format!(
            "% Needs \\usepackage{{graphicx}}, and this folder in \\graphicspath\n\
             {begin}{}{}{end}",
            fitted(&format!("  \\includegraphics{{{file}}}")),
            self.latex(notes)
        )
    }
}
