//! Writes YAML with comments, which no serialiser does.

use itertools::Itertools;

use effortlab_table::Value;

/// One stage's settings, or another part of the file, with the guesses made in it.
#[derive(Default)]
pub struct Block {
    text: String,
    /// What the user should look over.
    pub remarks: Vec<String>,
    /// Those of the remarks that can decide the verdict.
    guesses: Vec<String>,
}

impl Block {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["    ", line.as_ref(), "\n"]);
    }

    /// A comment, which stays one line whatever names it holds.
    pub fn comment(&mut self, indent: &str, text: &str) {
        self.line(format!("{indent}# {}", text.replace(needs_escape, " ")));
    }

    /// Something to look over, at the setting that follows.
    pub fn remark(&mut self, text: String) {
        self.comment("", &format!("CHECK: {text}."));
        self.remarks.push(text);
    }

    /// A remark that the report repeats, and that fails `check`, until the user confirms it.
    pub fn guess(&mut self, text: String) {
        self.guesses.push(text.clone());
        self.remark(text);
    }

    pub fn append(&mut self, other: Self) {
        self.text += &other.text;
        self.remarks.extend(other.remarks);
        self.guesses.extend(other.guesses);
    }

    /// The stage of this name and kind.
    pub fn stage(&self, name: &str, kind: &str, is_confirmed: bool) -> String {
        let mut text = format!("  {name}:\n    kind: {kind}\n");
        if !is_confirmed && !self.guesses.is_empty() {
            text +=
                "    unconfirmed: # delete each line once you have checked or corrected it below\n";
            text.extend((self.guesses.iter()).map(|guess| format!("      - {}\n", quoted(guess))));
        }
        text + &self.text
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Text as YAML that reads back as the same text, in a key or a value.
pub fn quoted(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c));
    let is_keyword = ["true", "false", "null"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    if is_word && !is_keyword {
        return text.to_owned();
    }
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '$' => "$$".to_owned(),
        _ if needs_escape(c) => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

pub fn scalar(value: &Value) -> String {
    if let Value::Text(text) = value {
        quoted(text)
    } else {
        value.to_string()
    }
}

pub fn list(values: &[Value]) -> String {
    values.iter().map(scalar).join(", ")
}

/// A setting from the command line, on one line.
pub fn flow(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Object, String as Text};
    let entry = |(key, value): (&String, _)| format!("{}: {}", quoted(key), flow(value));
    match value {
        Text(text) => quoted(text),
        Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Object(entries) => format!("{{{}}}", entries.iter().map(entry).join(", ")),
        other => other.to_string(),
    }
}
