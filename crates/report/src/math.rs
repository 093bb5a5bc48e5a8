//! Mathematics in an author's labels and text.
//!
//! Labels are joined with the data's own text in many places, so a formula travels inside the string, between
//! characters that Unicode reserves for a program's internal use. Only [`mark`] writes those, and text from
//! data passes through [`literal`], which removes them.

use maud::{Markup, html};
use pulldown_latex::event::{
    Content, DelimiterType, Font, Grouping, ScriptPosition, ScriptType, StateChange, Visual,
};
use pulldown_latex::{Event, Parser, Storage};
use unicode_normalization::UnicodeNormalization;

use super::escape;

const DELIMITER: char = '\u{fdd0}';
/// A space in a formula, at which no line breaks.
const SPACE: &str = "\u{fdd1}";

/// The longest formula, which also bounds its nesting.
const MAX_LENGTH: usize = 300;

/// A run of characters in one style.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    pub text: String,
    pub italic: bool,
    /// 1 in a superscript, −1 in a subscript, else 0.
    pub level: i8,
}

impl Span {
    /// Its size, relative to the text around it.
    pub fn size(&self) -> f64 {
        if self.level == 0 { 1.0 } else { 0.75 }
    }

    /// How far it lies above the baseline, relative to the size of the text around it.
    pub fn rise(&self) -> f64 {
        match self.level {
            0 => 0.0,
            1.. => 0.35,
            _ => -0.2,
        }
    }
}

/// `text`, with nothing in it that could be taken for a formula.
pub fn literal(text: &str) -> String {
    text.replace(DELIMITER, "\u{fffd}")
}

/// `text` with each `\( … \)` marked as a formula, or why it cannot be shown.
pub fn mark(text: &str) -> Result<String, String> {
    let text = literal(text);
    let mut pieces = text.split(r"\(");
    let mut marked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (source, rest) = (piece.split_once(r"\)")).ok_or(r"a `\(` has no `\)` after it")?;
        // A named number may bring a percent sign, which would make a comment of the rest of the line.
        let source = escape::one_line(source)
            .replace(r"\%", "%")
            .replace('%', r"\%")
            .replace('−', "-");
        typeset(&source).map_err(|why| format!("the formula `{source}` cannot be shown: {why}"))?;
        marked += &format!("{DELIMITER}{}{DELIMITER}{rest}", source.replace(' ', SPACE));
    }
    Ok(marked)
}

/// Whether `text` holds a formula.
pub fn has_formula(text: &str) -> bool {
    text.contains(DELIMITER)
}

enum Piece<'a> {
    Text(&'a str),
    /// Its source.
    Formula(String),
}

fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let pieces = text.split(DELIMITER).enumerate();
    pieces.map(|(index, piece)| match index % 2 {
        0 => Piece::Text(piece),
        _ => Piece::Formula(piece.replace(SPACE, " ")),
    })
}

/// `text` as runs of one style each.
pub fn spans(text: &str) -> Vec<Span> {
    let spans = pieces(text).flat_map(|piece| match piece {
        Piece::Text(text) => vec![Span {
            text: text.to_owned(),
            ..Span::default()
        }],
        Piece::Formula(source) => typeset(&source).unwrap_or_default(),
    });
    spans.filter(|span| !span.text.is_empty()).collect()
}

/// `text` without styles, as for a tooltip.
pub fn plain(text: &str) -> String {
    spans(text).into_iter().map(|span| span.text).collect()
}

/// `text` for a page.
pub fn html(text: &str) -> Markup {
    maud::PreEscaped(tagged(text, |text| html! { (text) }.into_string()))
}

/// One line of Markdown.
pub fn markdown(text: &str) -> String {
    tagged(&escape::one_line(text), |text| {
        spaced(text, escape::markdown)
    })
}

/// One line of LaTeX, with each formula as it was written.
pub fn latex(text: &str) -> String {
    let line = escape::one_line(text);
    let pieces = pieces(&line).map(|piece| match piece {
        Piece::Text(text) => spaced(text, escape::latex),
        Piece::Formula(source) => format!(r"\({source}\)"),
    });
    pieces.collect()
}

/// Escapes `text`, and keeps the space at either end that `escape` would drop.
fn spaced(text: &str, escape: fn(&str) -> String) -> String {
    let start = text.len() - text.trim_start().len();
    let end = start + text.trim().len();
    format!("{}{}{}", &text[..start], escape(text), &text[end..])
}

fn tagged(text: &str, escape: impl Fn(&str) -> String) -> String {
    let tagged = spans(text).into_iter().map(|span| {
        let tags = [
            ("i", span.italic),
            ("sup", span.level > 0),
            ("sub", span.level < 0),
        ];
        let tags = tags.into_iter().filter(|(_, applies)| *applies);
        tags.fold(escape(&span.text), |inner, (tag, _)| {
            format!("<{tag}>{inner}</{tag}>")
        })
    });
    tagged.collect()
}

/// A formula on one line: scripts are raised or lowered, and a fraction takes a slash.
fn typeset(source: &str) -> Result<Vec<Span>, String> {
    if source.len() > MAX_LENGTH {
        return Err(format!("it is longer than {MAX_LENGTH} characters"));
    } else if [r"\def", "gdef", "edef", r"\let", "futurelet", "command"]
        .iter()
        .any(|word| source.contains(word))
    {
        return Err("a label cannot define commands".to_owned());
    }
    let storage = Storage::new();
    let events: Result<Vec<_>, _> = Parser::new(source, &storage).collect();
    let first_line = |error: String| error.lines().next().unwrap_or_default().to_owned();
    let mut typesetter = Typesetter {
        events: (events.map_err(|error| first_line(error.to_string()))?).into_iter(),
        spans: Vec::new(),
    };
    while typesetter.element(0, &mut None)? {}
    let mut spans: Vec<Span> = Vec::new();
    for span in typesetter.spans {
        match spans.last_mut() {
            Some(last) if (last.italic, last.level) == (span.italic, span.level) => {
                last.text += &span.text;
            }
            _ => spans.push(span),
        }
    }
    Ok(spans)
}

struct Typesetter<'a> {
    events: std::vec::IntoIter<Event<'a>>,
    spans: Vec<Span>,
}

impl Typesetter<'_> {
    fn push(&mut self, text: impl ToString, italic: bool, level: i8) {
        self.spans.push(Span {
            text: text.to_string(),
            italic,
            level,
        });
    }

    /// Sets the next element. Returns false at the end of a group, or of the formula.
    fn element(&mut self, level: i8, font: &mut Option<Font>) -> Result<bool, String> {
        match self.events.next() {
            None | Some(Event::End) => return Ok(false),
            Some(Event::Content(content)) => self.content(content, level, *font),
            Some(Event::Begin(grouping)) => {
                let (open, close) = match grouping {
                    Grouping::Normal => (None, None),
                    Grouping::LeftRight(open, close) => (open, close),
                    _ => return Err("a label has one line, and no environment".to_owned()),
                };
                self.push(String::from_iter(open), false, level);
                let mut inner = *font;
                while self.element(level, &mut inner)? {}
                self.push(String::from_iter(close), false, level);
            }
            Some(Event::Script { ty, position }) => self.script(ty, position, level, font)?,
            Some(Event::Visual(Visual::Fraction(_))) => {
                self.operand(level, font)?;
                self.push('/', false, level);
                self.operand(level, font)?;
            }
            Some(Event::Visual(Visual::SquareRoot)) => {
                self.push('√', false, level);
                self.operand(level, font)?;
            }
            Some(Event::Visual(_) | Event::EnvironmentFlow(_)) => {
                return Err(
                    r"`\not`, `\sqrt[n]` and line breaks have no form outside LaTeX".into(),
                );
            }
            Some(Event::Space { width, .. }) => {
                if width.is_some_and(|width| width.value > 0.0) {
                    self.push('\u{a0}', false, level);
                }
            }
            Some(Event::StateChange(StateChange::Font(new))) => *font = new,
            Some(Event::StateChange(_)) => {}
        }
        Ok(true)
    }

    /// An element, in parentheses if it has several parts.
    fn operand(&mut self, level: i8, font: &mut Option<Font>) -> Result<(), String> {
        let start = self.spans.len();
        self.element(level, font)?;
        let parts = self.spans[start..].iter();
        if (parts.filter(|span| span.level == level && !span.text.is_empty())).count() > 1 {
            self.push('(', false, level);
            self.spans[start..].rotate_right(1);
            self.push(')', false, level);
        }
        Ok(())
    }

    fn script(
        &mut self,
        kind: ScriptType,
        position: ScriptPosition,
        level: i8,
        font: &mut Option<Font>,
    ) -> Result<(), String> {
        self.element(level, font)?;
        // The space after a function such as `\max` belongs after its script.
        let space = self.spans.pop_if(|span| span.text == "\u{a0}");
        let accent = match (position, self.events.as_slice().first()) {
            (
                ScriptPosition::AboveBelow,
                Some(Event::Content(Content::Ordinary { content, .. })),
            ) => {
                let mut accents = "^~‾˙¨→"
                    .chars()
                    .zip("\u{302}\u{303}\u{304}\u{307}\u{308}\u{20d7}".chars());
                accents.find(|(accent, _)| accent == content)
            }
            _ => None,
        };
        if let Some((_, combining)) = accent {
            self.events.next();
            if let Some(base) = self.spans.iter_mut().rfind(|span| !span.text.is_empty()) {
                base.text = base.text.chars().chain([combining]).nfc().collect();
            }
            return Ok(());
        }
        let levels: &[i8] = match kind {
            ScriptType::Subscript => &[-1],
            ScriptType::Superscript => &[1],
            ScriptType::SubSuperscript => &[-1, 1],
        };
        for &own in levels {
            // There is one level of scripts, so a script's own is written out.
            if level != 0 {
                self.push(if own > 0 { '^' } else { '_' }, false, level);
                self.operand(level, font)?;
            } else {
                self.element(own, font)?;
            }
        }
        self.spans.extend(space);
        Ok(())
    }

    fn content(&mut self, content: Content, level: i8, font: Option<Font>) {
        let last = self
            .spans
            .iter()
            .rev()
            .find_map(|span| span.text.chars().last());
        let follows_operand = last.is_some_and(|last| !"\u{a0}([{,".contains(last));
        let infix = |symbol: &str| match level == 0 && follows_operand {
            true => format!("\u{a0}{symbol}\u{a0}"),
            false => symbol.to_owned(),
        };
        let (text, italic) = match content {
            // The parser gives `\ ` and `~` as HTML.
            Content::Text("&nbsp;") => ("\u{a0}".to_owned(), false),
            Content::Text(text) | Content::Number(text) => (text.to_owned(), false),
            Content::Function(name) => {
                let is_bracketed = matches!(
                    self.events.as_slice().first(),
                    Some(Event::Content(Content::Delimiter {
                        ty: DelimiterType::Open,
                        ..
                    }))
                );
                let takes_operand =
                    matches!(self.events.as_slice().first(), Some(Event::Content(_)));
                self.push(name, false, level);
                if is_bracketed || !takes_operand {
                    return;
                }
                ("\u{a0}".to_owned(), false)
            }
            Content::Ordinary { content, .. } => {
                let is_variable = content.is_ascii_alphabetic() || content.is_lowercase();
                let is_slanted = matches!(font, None | Some(Font::Italic | Font::Script));
                (content.to_string(), is_variable && is_slanted)
            }
            Content::BinaryOp { content, .. } => (infix(&content.to_string()), false),
            Content::Relation { content, .. } => {
                let mut buffer = [0; 8];
                let symbol = String::from_utf8_lossy(content.encode_utf8_to_buf(&mut buffer));
                (infix(&symbol), false)
            }
            Content::Punctuation(',') if level == 0 => (",\u{a0}".to_owned(), false),
            Content::LargeOp { content, .. }
            | Content::Delimiter { content, .. }
            | Content::Punctuation(content) => (content.to_string(), false),
        };
        self.push(text, italic, level);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_reads_on_one_line() {
        for (source, expected) in [
            (
                r"\max_z x,\ y~z",
                "max<sub><i>z</i></sub> <i>x</i>,  <i>y</i> <i>z</i>",
            ),
            (r"\frac{1+2}{3} \leq -4", "(1 + 2)/3 ≤ −4"),
            (r"\log(2) < 10^{-3}", "log(2) &lt; 10<sup>−3</sup>"),
        ] {
            let shown = html(&mark(&format!(r"\({source}\)")).unwrap()).into_string();
            assert_eq!(shown.replace('\u{a0}', " "), expected);
        }
    }
}
