//! JSON Lines, a JSON array of objects or of arrays, and pandas' layouts. Keys become columns, in the order first met.

mod layout;
mod syntax;

use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::options::Family;
use super::text::{self, spellings};
use super::{Columns, Diagnostics, ReadAs, ReadError, ReadOptions, encoding, names};
use super::{Decimal, Delimiter, Orient, limits, normalize, numbers};
use crate::doubt::About;
use crate::{Column, ColumnType, Value, read::coerce};

/// Whether the text opens with an object, or an array of objects or arrays. A comment or code fence above it is
/// looked past, so that it is refused as JSON rather than as a table.
pub fn starts_like_json(text: &str) -> bool {
    let mut text = text.trim_start();
    while text.starts_with(['#', '/', '`']) {
        text = text
            .split_once('\n')
            .map_or("", |(_, rest)| rest.trim_start());
    }
    let item = text.strip_prefix('[').map(str::trim_start);
    if item.is_some_and(|item| item.starts_with('[')) {
        return true;
    }
    let object = item.unwrap_or(text).strip_prefix('{');
    object.is_some_and(|inside| inside.trim_start().starts_with(['"', '}']))
}

/// Reads the table in whichever layout it has. A nested value stays JSON text.
pub fn read(
    text: &str,
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let text = &*syntax::without_python_constants(text);
    let fault = |error| syntax::explain(text, &error);
    let mut grid = Grid {
        limit,
        ..Grid::default()
    };
    let require = |found: Orient| match options.orient {
        Some(stated) if stated != found => {
            Err(ReadError::JsonLayout("it is not one object".into()))
        }
        _ => Ok(()),
    };
    let mut labels = Vec::new();
    match text.trim_start().strip_prefix('[').map(str::trim_start) {
        Some(items) if items.starts_with('[') => {
            require(Orient::Values)?;
            return read_arrays(
                serde_json::from_str(text).map_err(fault)?,
                options,
                diagnostics,
            );
        }
        Some(_) => {
            require(Orient::Records)?;
            for object in serde_json::from_str::<Vec<Object>>(text).map_err(fault)? {
                grid.push(object)?;
            }
        }
        None => {
            let mut objects = serde_json::Deserializer::from_str(text)
                .into_iter::<Object>()
                .peekable();
            let first = objects.next().ok_or(ReadError::Empty)?.map_err(fault)?;
            let orient = match (objects.peek(), options.orient) {
                (Some(_), _) => require(Orient::Records).map(|()| Orient::Records)?,
                (None, Some(stated)) => stated,
                (None, None) => layout::detect(&first, diagnostics)?,
            };
            if orient != Orient::Records {
                diagnostics.note("orient", <&str>::from(orient));
            }
            labels = layout::unfold(first, orient, &mut grid)?;
            for object in objects {
                grid.push(object.map_err(fault)?)?;
            }
        }
    }
    let columns = typed_columns(&grid, &labels, options, diagnostics)?;
    normalize::apply_settings(columns, options, diagnostics)
}

/// Reads rows that are arrays. The first may hold the names, as in the US Census Bureau's answers.
fn read_arrays(
    rows: Vec<Vec<&RawValue>>,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let first = rows.first().ok_or(ReadError::Empty)?;
    layout::require_length(&rows, first.len())?;
    let is_data = options.orient.is_some() || first.iter().any(|cell| !cell.get().starts_with('"'));
    diagnostics.unread = options.unread_by(Family::JsonArrays);
    let options = ReadOptions {
        // JSON has a null of its own, so no string stands for one unless the settings say so.
        missing: Some(Vec::new()),
        also_missing: options.listed_missing().cloned().collect(),
        delimiter: Some(Delimiter::Tab),
        decimal: options.decimal.or(Some(Decimal::Point)),
        header: options.header.or(is_data.then_some(false)),
        skip: options.skip.or(Some(0)),
        ..options.clone()
    };
    let columns = text::read(&layout::rows_as_text(&rows), &options, diagnostics)?;
    diagnostics.notes.retain(|(topic, _)| topic != "delimiter");
    Ok(columns)
}

/// The grid's columns, after one for the rows' labels if there are any.
fn typed_columns(
    grid: &Grid,
    labels: &[String],
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let mut keys = Vec::from_iter(grid.columns.keys().cloned());
    if !labels.is_empty() {
        let is_taken = grid.columns.contains_key(layout::INDEX);
        keys.insert(0, if is_taken { "" } else { layout::INDEX }.to_owned());
    }
    let mut columns = Vec::new();
    for chosen in names::choose(&keys, options, diagnostics)? {
        let values: Vec<Value> = match chosen.position.checked_sub(usize::from(!labels.is_empty()))
        {
            None => labels.iter().map(|label| label.as_str().into()).collect(),
            Some(position) => {
                let cell = |row| grid.columns[position].get(row).copied().flatten();
                let values = (0..grid.rows).map(|row| cell(row).map_or(Ok(Value::Null), value));
                values
                    .collect::<Result<_, _>>()
                    .map_err(ReadError::damaged("JSON"))?
            }
        };
        // Some exports quote every number.
        let numbers: Option<Vec<Value>> = values
            .iter()
            .map(|value| match value {
                Value::Text(text) => numbers::value(text),
                other => Some(other.clone()),
            })
            .collect();
        let declared = options.types.get(&chosen.name);
        let numbers = numbers.filter(|_| declared != Some(&ReadAs::Text));
        let column = Column::from_values(numbers.as_ref().unwrap_or(&values));
        let is_quoted = |value: &Value| matches!(value, Value::Text(_));
        if numbers.is_some() && declared.is_none() && values.iter().any(is_quoted) {
            spellings::doubt_collision(
                &chosen.name,
                &Column::from_values(&values),
                &column,
                diagnostics,
            );
        }
        let values = numbers.unwrap_or(values);
        if column.kind() == ColumnType::Text
            && declared.is_none()
            && values.iter().any(|value| value.number().is_some())
        {
            diagnostics.doubt(&chosen.name, About::TextAmongNumbers);
        }
        columns.push((chosen.name, coerce::ints_if_possible(column)));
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
            self.check_size()?;
        }
        self.rows += 1;
        self.check_size()
    }

    /// Adds a whole column, which may end early.
    fn add_column(
        &mut self,
        name: String,
        cells: Vec<Option<&'a RawValue>>,
    ) -> Result<(), ReadError> {
        if self.columns.contains_key(&name) {
            return Err(ReadError::JsonLayout(format!(
                "it has the column `{name}` twice"
            )));
        }
        self.rows = self.rows.max(cells.len());
        self.columns.insert(name, cells);
        self.check_size()
    }

    fn check_size(&self) -> Result<(), ReadError> {
        limits::check_width(self.columns.len())?;
        // Objects with keys of their own make a table that grows with the square of the file.
        let size = self.rows * self.columns.len() * size_of::<&RawValue>();
        limits::check_size(size as u64, self.limit)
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
