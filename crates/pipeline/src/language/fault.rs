//! What is wrong with a pipeline: the place, the cause and the fix.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Span, invisible};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_text::printable;

/// One fault.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    pub hint: Option<String>,
    /// The name of the doubt, if the fault is one.
    pub doubt: Option<DoubtName>,
    /// The place at fault, then any others that bear on it, each with its caption.
    pub places: Vec<(Span, String)>,
}

impl Fault {
    /// A fault with no place in a file.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: None,
            doubt: None,
            places: Vec::new(),
        }
    }

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Self::new(message).also(span, "")
    }

    /// The refusal that a doubt is, with no place yet.
    pub fn of(doubt: Doubt) -> Self {
        Self {
            doubt: Some(doubt.name),
            ..Self::new(doubt.message).hint(doubt.cure)
        }
    }

    /// A doubt about what is written at `span`.
    pub fn doubt_at(span: &Span, doubt: Doubt) -> Self {
        Self::of(doubt).also(span, "")
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The fault as one of the pipeline under this control, if there is one.
    #[must_use]
    pub fn under(mut self, control: Option<&str>) -> Self {
        if let Some(name) = control {
            self.message = format!("under the control `{name}`, {}", self.message);
        }
        self
    }

    #[must_use]
    pub fn also(mut self, span: &Span, caption: impl Into<String>) -> Self {
        self.places.push((span.clone(), caption.into()));
        self
    }

    /// The hint, how to allow a doubt, and a word on any character of the line at fault that the reader cannot see.
    fn hints(&self) -> impl Iterator<Item = String> {
        let unseen = (self.places.first()).and_then(|(span, _)| invisible::hint(span));
        let allow = self.doubt.and_then(DoubtName::allow_hint);
        self.hint.clone().into_iter().chain(allow).chain(unseen)
    }

    /// The message above a snippet of each place.
    pub fn render(&self, colour: bool) -> String {
        self.render_as(Level::ERROR, colour)
    }

    /// The same without the word "error", for an exception of another language.
    pub fn render_bare(&self) -> String {
        self.render_as(Level::ERROR.no_name(), false)
    }

    fn render_as(&self, level: Level, colour: bool) -> String {
        let (title, detail) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        let title = level.primary_title(printable::line(title));
        let mut group = Group::with_title(match self.doubt {
            Some(name) => title.id(name.to_string()),
            None => title,
        });
        for (index, (span, caption)) in self.places.iter().enumerate() {
            let text = span.document.text.as_str();
            let start = text.floor_char_boundary(span.bytes.start);
            let line_end = text[start..]
                .find('\n')
                .map_or(text.len(), |length| start + length);
            let end = text
                .floor_char_boundary(span.bytes.end)
                .clamp(start, line_end);
            let kind = if index == 0 {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            };
            let mark = kind
                .span(start..end)
                .label((!caption.is_empty()).then(|| printable::line(caption)));
            group = group.element(
                Snippet::source(text)
                    .path(printable::line(&span.document.name))
                    .annotation(mark),
            );
        }
        // The mark keeps a program's output, or a cell's second line, from passing for a message of ours.
        let quoted = |line: &str| format!("> {}", printable::line(&line.replace('\t', "    ")));
        if !detail.trim().is_empty() {
            let lines = Vec::from_iter(detail.trim_end().lines().map(quoted));
            group = group.element(Level::NOTE.message(lines.join("\n")));
        }
        for hint in self.hints() {
            group = group.element(Level::HELP.message(printable::line(&hint)));
        }
        let renderer = match colour {
            true => Renderer::styled(),
            false => Renderer::plain(),
        };
        let text = renderer.render(&[group]);
        Vec::from_iter(text.lines().map(printable::without_commands)).join("\n")
    }
}

/// One line: the place, the cause and the fix.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((span, _)) = self.places.first() {
            write!(f, "{span}: ")?;
        }
        self.doubt
            .iter()
            .try_for_each(|name| write!(f, "[{name}] "))?;
        f.write_str(&self.message)?;
        self.hints().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

/// Every fault found so far. One that recurs, as it does at each point of a matrix, is kept once.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    list: Vec<Fault>,
    raised: usize,
}

impl Faults {
    /// More than this helps nobody.
    const KEPT: usize = 100;

    pub fn push(&mut self, fault: Fault) {
        self.raised += 1;
        if self.list.len() < Self::KEPT && !self.list.contains(&fault) {
            self.list.push(fault);
        }
    }

    /// Whether no more faults are kept. Finding a fault's hint takes a search, so the checking then stops.
    pub fn is_full(&self) -> bool {
        self.list.len() >= Self::KEPT
    }

    /// The value, or `None` with the fault recorded.
    pub fn keep<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.push(fault)).ok()
    }

    /// How many faults were raised, repeats included. It tells whether a step added any.
    pub fn raised(&self) -> usize {
        self.raised
    }

    /// `value`, if there was no fault.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.list.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }

    /// The faults in the order of their places.
    pub fn sorted(&self) -> Vec<&Fault> {
        let mut list: Vec<&Fault> = self.list.iter().collect();
        list.sort_by_key(|f| {
            f.places
                .first()
                .map(|(s, _)| (&s.document.name, s.bytes.start))
        });
        list
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self {
            list: vec![fault],
            raised: 1,
        }
    }
}

impl Extend<Fault> for Faults {
    fn extend<I: IntoIterator<Item = Fault>>(&mut self, faults: I) {
        faults.into_iter().for_each(|fault| self.push(fault));
    }
}

impl IntoIterator for Faults {
    type Item = Fault;
    type IntoIter = std::vec::IntoIter<Fault>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sorted()
            .iter()
            .try_for_each(|fault| writeln!(f, "{fault}"))
    }
}
