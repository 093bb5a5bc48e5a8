//! The project's one door to `serde_yaml`, which is no longer maintained.

use serde::{Serialize, de::DeserializeOwned};

use crate::table::Value;

/// What an unquoted scalar means in YAML 1.2: `no` and `on` are text, and so is `06037`.
pub(super) fn scalar(text: &str) -> Value {
    let could_be_typed = match text.as_bytes() {
        [] => return Value::Null,
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => text.len() < 400 && !text.contains([' ', ':']),
        _ => ["~", "null", "true", "false"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word)),
    };
    let parsed = could_be_typed
        .then(|| serde_yaml::from_str(text).ok())
        .flatten();
    match parsed {
        Some(Value::Float(number)) => Value::Float(number + 0.0),
        // `...` and `---` are text here, though alone they would mark an empty document.
        Some(Value::Null) if text.starts_with(['.', '-']) => text.into(),
        Some(Value::Text(_)) | None => text.into(),
        Some(value) => value,
    }
}

/// Writes a file that effortlab itself keeps, such as a lock.
pub fn to_string(value: &impl Serialize) -> Result<String, String> {
    serde_yaml::to_string(value).map_err(|error| error.to_string())
}

/// Reads such a file, which may be larger than a pipeline. A repeated key is an error.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let text = text.trim_start_matches('\u{feff}');
    let tree: serde_yaml::Value = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
    serde_yaml::from_value(tree).map_err(|error| error.to_string())
}
