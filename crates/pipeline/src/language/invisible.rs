//! Characters that look like a space or like nothing, which text copied from a web page or a document has.

use super::Span;

pub(super) fn name(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{202f}' | '\u{2007}' => Some("a no-break space"),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => Some("a zero-width space"),
        '\u{ad}' | '\u{200e}' | '\u{200f}' => Some("an invisible character"),
        _ if character.is_whitespace() && !character.is_ascii() => Some("an unusual space"),
        _ => None,
    }
}

pub(super) fn describe(character: char) -> Option<String> {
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
