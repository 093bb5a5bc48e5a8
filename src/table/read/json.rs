//! JSON Lines, and a JSON array of objects. Keys become columns, in the order first met.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::normalize;
use super::text::numbers;
use super::{Columns, Diagnostics, MAX_COLUMNS, ReadAs, ReadError, ReadOptions, encoding, names};
use crate::table::{Column, ColumnType, Value};

/// Whether the text opens with an object, or an array of them. A comment or code fence above it is
/// looked past, so that it is refused as JSON rather than as a table.
pub fn starts_like_json(text: &str) -> bool {
    let mut text = text.trim_start();
    while text.starts_with(['#', '/', '`']) {
        text = text
            .split_once('\n')
            .map_or("", |(_, rest)| rest.trim_start());
    }
    let object = text
        .strip_prefix('[')
        .unwrap_or(text)
        .trim_start()
        .strip_prefix('{');
    object.is_some_and(|inside| inside.trim_start().starts_with(['"', '}']))
}

/// Reads the objects as rows. A nested value stays JSON text.
pub fn read(
    text: &str,
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let text = &*without_python_constants(text);
    let fault = |error| syntax_error(text, &error);
    let mut grid = Grid {
        limit,
        ..Grid::default()
    };
    if text.trim_start().starts_with('[') {
        for object in serde_json::from_str::<Vec<Object>>(text).map_err(fault)? {
            grid.push(object)?;
        }
    } else {
        for object in serde_json::Deserializer::from_str(text).into_iter() {
            grid.push(object.map_err(fault)?)?;
        }
    }
    let mut columns = Vec::new();
    let keys = Vec::from_iter(grid.columns.keys().cloned());
    for chosen in names::choose(&keys, options, diagnostics)? {
        let cells = &grid.columns[chosen.position];
        let values: Vec<Value> = (0..grid.rows)
            .map(|row| {
                cells
                    .get(row)
                    .copied()
                    .flatten()
                    .map_or(Ok(Value::Null), value)
            })
            .collect::<Result<_, _>>()
            .map_err(ReadError::damaged("JSON"))?;
        // Some exports quote every number.
        let numbers: Option<Vec<Value>> = values
            .iter()
            .map(|value| {
                if let Value::Text(text) = value {
                    numbers::value(text)
                } else {
                    Some(value.clone())
                }
            })
            .collect();
        let values = numbers
            .filter(|_| options.types.get(&chosen.name) != Some(&ReadAs::Text))
            .unwrap_or(values);
        let column = Column::from_values(&values);
        if column.kind() == ColumnType::Text && values.iter().any(|value| value.number().is_some())
        {
            diagnostics.warn(format!(
                "column `{}` mixes types, and was read as text",
                chosen.name
            ));
        }
        columns.push((chosen.name, normalize::ints_if_possible(column)));
    }
    Ok(columns)
}

fn value(raw: &RawValue) -> serde_json::Result<Value> {
    Ok(match raw.get() {
        "null" => Value::Null,
        flag @ ("true" | "false") => Value::Bool(flag == "true"),
        text if text.starts_with('"') => {
            match encoding::canonical(&serde_json::from_str::<String>(text)?).trim() {
                "" => Value::Null,
                text => text.into(),
            }
        }
        other => numbers::value(other).unwrap_or_else(|| other.into()),
    })
}

/// Says what stands where the parser gave up, since it only says what it expected.
fn syntax_error(text: &str, error: &serde_json::Error) -> ReadError {
    let (line, message) = (error.line(), error.to_string());
    let expected = message.split(" at line ").next().unwrap_or_default();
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
    let cause = found.map_or(expected.to_owned(), |found| {
        format!("{expected}, but found {found}")
    });
    ReadError::Json { line, cause, fix }
}

/// Python writes a bare `NaN` or `Infinity`, which is not JSON. They become `null` and a number that overflows.
fn without_python_constants(text: &str) -> Cow<'_, str> {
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

#[derive(Default)]
struct Grid<'a> {
    columns: IndexMap<String, Vec<Option<&'a RawValue>>>,
    rows: usize,
    limit: u64,
}

impl<'a> Grid<'a> {
    fn push(&mut self, object: Object<'a>) -> Result<(), ReadError> {
        for (key, raw) in object.0 {
            let entry = self.columns.entry(key);
            let index = entry.index();
            let cells = entry.or_default();
            if cells.len() > self.rows {
                let key = &self.columns.keys()[index];
                let cause = format!("object {} has the key `{key}` twice", self.rows + 1);
                return Err(ReadError::damaged("JSON")(cause));
            }
            cells.resize(self.rows, None);
            cells.push(Some(raw));
            let (found, limit) = (self.columns.len(), MAX_COLUMNS);
            if found > limit {
                return Err(ReadError::TooManyColumns { found, limit });
            }
        }
        self.rows += 1;
        // Objects with keys of their own make a table that grows with the square of the file.
        if (self.rows * self.columns.len() * size_of::<&RawValue>()) as u64 > self.limit {
            return Err(ReadError::TooLarge { limit: self.limit });
        }
        Ok(())
    }
}

/// An object's entries in their written order, repeats included.
struct Object<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
