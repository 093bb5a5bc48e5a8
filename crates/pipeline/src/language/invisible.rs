//! Characters that look like a space or like nothing, which text copied from a web page or a document has.

use super::{Fault, Span};

fn name(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{202f}' | '\u{2007}' => Some("a no-break space"),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => Some("a zero-width space"),
        '\u{ad}' | '\u{200e}' | '\u{200f}' => Some("an invisible character"),
        _ if character.is_whitespace() && !character.is_ascii() => Some("an unusual space"),
        _ => None,
    }
}

fn describe(character: char) -> Option<String> {
    Some(format!(
        "{} (U+{:04X})",
        name(character)?,
        u32::from(character)
    ))
}

/// The hint for a fault on a line with such a character.
pub(super) fn hint(span: &Span) -> Option<String> {
    let (before, after) = span.document.text.split_at_checked(span.bytes.start)?;
    let line = [before.rsplit('\n').next()?, after.split('\n').next()?].concat();
    let found = line.chars().find_map(describe)?;
    Some(format!(
        "this line has {found}, which YAML reads as text; retype it"
    ))
}

/// The character behind a syntax error at `error`: one in the indentation, or after a `:` or `-`.
/// The parser notices only on the next line with content.
pub(super) fn syntax_fault(error: &Span) -> Option<Fault> {
    let text = &error.document.text;
    let line_end = text.get(error.bytes.start..)?.find('\n');
    let mut end = line_end.map_or(text.len(), |length| error.bytes.start + length) + 1;
    let lines = text[..end - 1].rsplit('\n').map(|line| {
        end -= line.len() + 1;
        (end, line)
    });
    let has_content = |line: &str| !matches!(line.trim_ascii().bytes().next(), None | Some(b'#'));
    let mut nearby = lines.filter(|(_, line)| has_content(line)).take(2);
    nearby.find_map(|(start, line)| {
        let (at, character) = line.char_indices().find(|&(at, character)| {
            name(character).is_some()
                && (line[..at].ends_with([':', '-']) || line[..at].trim_ascii().is_empty())
        })?;
        let bytes = start + at..start + at + character.len_utf8();
        let span = Span::new(&error.document, bytes);
        Some(Fault::at(
            &span,
            "this is not valid YAML: it needs a plain space here",
        ))
    })
}
