//! Text that is nearly JSON: what Python writes, and what is wrong with the rest.

use std::borrow::Cow;

use crate::read::ReadError;

/// The parser's message, without its place.
pub fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message
        .split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Says what stands where the parser gave up, since it only says what it expected.
pub fn explain(text: &str, error: &serde_json::Error) -> ReadError {
    let (line, expected) = (error.line(), cause(error));
    let written = text
        .split('\n')
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let (before, rest) =
        written.split_at(written.floor_char_boundary(error.column().saturating_sub(1)));
    // The parser reads `nan` up to the letter in which it differs from `null`.
    let start = before
        .trim_end_matches(|c: char| c.is_ascii_alphabetic())
        .len();
    let word: String = written[start..]
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .take(20)
        .collect();
    let (found, fix) = match rest.chars().next() {
        _ if error.is_eof() => (None, "the file is cut short; export or download it again"),
        _ if error.is_data() => (None, "each row must be one JSON object"),
        _ if !word.is_empty() => (
            Some(format!("`{word}`")),
            "JSON has `null`, `true` and `false`, and puts any other word in double quotes",
        ),
        Some(quote @ ('\'' | '‘' | '’' | '“' | '”')) => (
            Some(format!("`{quote}`")),
            "JSON puts text in straight double quotes",
        ),
        Some('\u{a0}') => (
            Some("a no-break space (U+00A0)".into()),
            "retype it as a plain space",
        ),
        Some('#' | '/' | '`') => (Some("a comment or a code fence".into()), "remove it"),
        Some(other) if !other.is_ascii() => (
            Some(format!("the character U+{:04X}", u32::from(other))),
            "remove it",
        ),
        _ => (None, "mend the line, or export the file again"),
    };
    let cause = found.map_or(expected.clone(), |found| {
        format!("{expected}, but found {found}")
    });
    ReadError::Json { line, cause, fix }
}

/// Python writes a bare `NaN` or `Infinity`, which is not JSON. They become `null` and a number that overflows.
pub fn without_python_constants(text: &str) -> Cow<'_, str> {
    const CONSTANTS: [(&str, &str); 2] = [("NaN", "null"), ("Infinity", "1e999")];
    if !CONSTANTS.iter().any(|(word, _)| text.contains(word)) {
        return text.into();
    }
    let (mut replaced, mut copied) = (String::new(), 0);
    let (mut in_string, mut escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        if matches!(byte, b'N' | b'I')
            && !in_string
            && at >= copied
            && let Some((word, json)) = CONSTANTS
                .iter()
                .find(|(word, _)| text[at..].starts_with(word))
        {
            replaced.extend([&text[copied..at], json]);
            copied = at + word.len();
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
    (replaced + &text[copied..]).into()
}
