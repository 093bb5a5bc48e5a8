//! Makes text from cells, file names, labels and programs safe for a terminal or a CI log.

/// Whether a terminal acts on the character, or it ends a line or turns the text around.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with its active characters written as escapes.
pub fn line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match is_active(c) {
            true => line.extend(c.escape_default()),
            false => line.push(c),
        }
    }
    without_commands(&line)
}

/// As [`line`], for each line of the text.
pub fn lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

/// Breaks up what a CI runner would obey: GitHub's `::command::` at the start of a line, however it is
/// indented, and its older `##[command]` and Azure's `##vso[command]` anywhere.
pub fn without_commands(line: &str) -> String {
    let line = line.replace("##[", r"##\[").replace("##vso[", r"##vso\[");
    match line.trim_start().starts_with("::") {
        true => line.replacen("::", r"\::", 1),
        false => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_can_start_no_line_escape_or_command() {
        assert_eq!(line("a\nb\r\x1b[2J\u{202e}"), r"a\nb\r\u{1b}[2J\u{202e}");
        assert_eq!(
            lines("a::b\n \u{a0}::error::c"),
            "a::b\n \u{a0}\\::error::c"
        );
        assert_eq!(
            line("x ###[error] ##vso[task]"),
            r"x ###\[error] ##vso\[task]"
        );
        assert_eq!(line("Zoë: 50% `x`"), "Zoë: 50% `x`");
    }
}
