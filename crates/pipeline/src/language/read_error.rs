//! Serde's errors, reworded and tied to the node at fault.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use super::Node;
use effortlab_table::Value;
use effortlab_text::suggest;

/// How to find the value at fault when serde has buffered it and so lost its place.
#[derive(Debug)]
pub(super) enum Clue {
    None,
    Key(String),
    Text(String),
    Value(Value),
    Missing(&'static str),
}

/// One fault in reading settings.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    pub(super) message: String,
    pub(super) hint: Option<String>,
    /// The name that a misspelt key was probably meant to be.
    pub(super) meant: Option<&'static str>,
    pub(super) clue: Clue,
    pub(super) culprit: Option<Node>,
}

impl ReadError {
    fn new(message: String, clue: Clue) -> Self {
        Self {
            message,
            hint: None,
            meant: None,
            clue,
            culprit: None,
        }
    }

    fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Blames the innermost node that the error passes through, or what the clue finds in there.
    pub(super) fn within(mut self, node: &Node) -> Self {
        if self.culprit.is_none() {
            let found = node.find(|node, is_key| match &self.clue {
                Clue::Key(name) => is_key && node.key() == name,
                Clue::Text(text) => node.text() == Some(text),
                Clue::Value(value) => !is_key && node.value() == Some(value),
                Clue::None | Clue::Missing(_) => true,
            });
            self.culprit = Some(found.unwrap_or(node).clone());
        }
        self
    }

    fn mismatch(found: Unexpected, expected: &dyn Expected) -> Self {
        let (clue, found) = match found {
            Unexpected::Bool(flag) => (Clue::Value(Value::Bool(flag)), format!("`{flag}`")),
            Unexpected::Signed(whole) => (Clue::Value(Value::Int(whole)), format!("`{whole}`")),
            Unexpected::Float(x) => (Clue::Value(Value::Float(x)), format!("`{x}`")),
            Unexpected::Str(text) => (Clue::Value(text.into()), format!("the text `{text}`")),
            Unexpected::Unit => (Clue::None, "an empty value".to_owned()),
            Unexpected::Seq => (Clue::None, "a list".to_owned()),
            Unexpected::Map => (Clue::None, "a map".to_owned()),
            other => (Clue::None, other.to_string()),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "f32" | "f64" => "a number",
            "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
            "i8" | "i16" | "i32" | "i64" => "a whole number",
            "a boolean" => "`true` or `false`",
            "a string" => "a text",
            "a sequence" => "a list, such as `[a, b]`",
            other if other.starts_with("struct ") || other.contains("tagged enum") => "a map",
            other => other,
        };
        Self::new(format!("expected {expected}, found {found}"), clue)
    }
}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        if message.starts_with("data did not match any variant") {
            let message = "this has none of the forms that the setting takes".into();
            return Self::new(message, Clue::None).hint("the stage reference lists its forms");
        }
        Self::new(message, Clue::None)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::mismatch(found, expected)
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::mismatch(found, expected)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value `{name}`"), Clue::Text(name.into()))
            .hint(suggest::hint(name, known.iter().copied()))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        // A key in parentheses is one that only the engine sets.
        let known = known.iter().copied().filter(|key| !key.starts_with('('));
        Self {
            hint: Some(suggest::hint(name, known.clone())),
            meant: suggest::nearest(name, known),
            ..Self::new(format!("unknown key `{name}`"), Clue::Key(name.to_owned()))
        }
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format!("the key `{name}` is missing"), Clue::Missing(name))
            .hint(format!("add `{name}: …`"))
    }
}
