//! The project's one door to `serde_yaml`, which is no longer maintained.

use effortlab_table::Value;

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
        // Only text keeps every digit of a long id.
        Some(Value::Float(_)) if text.bytes().all(|byte| byte.is_ascii_digit()) => text.into(),
        Some(Value::Float(number)) => Value::Float(number + 0.0),
        // `...` and `---` are text here, though alone they would mark an empty document.
        Some(Value::Null) if text.starts_with(['.', '-']) => text.into(),
        Some(Value::Text(_)) | None => text.into(),
        Some(value) => value,
    }
}
