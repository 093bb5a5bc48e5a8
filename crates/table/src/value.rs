//! One cell of a table, and the scalar that a pipeline compares cells with.

use std::{borrow::Cow, cmp::Ordering, fmt};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::number::Number;

/// One cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, derive_more::From)]
#[serde(untagged)]
pub enum Value {
    /// Missing or undefined.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    #[from]
    Int(i64),
    /// Any other number.
    #[from]
    Float(f64),
    /// Text.
    #[from(&str)]
    Text(String),
}

impl Value {
    /// Whether the cell is missing.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The cell as a number; true is 1. Text is never a number.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Bool(flag) => Some(f64::from(flag)),
            Self::Int(whole) => Some(whole as f64),
            Self::Float(number) => Some(number),
            Self::Null | Self::Text(_) => None,
        }
    }

    /// Whether the two read the same, whatever their types: `1`, `1.0` and `"1"` do, `"01"` and `1` do not.
    #[doc(hidden)]
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => self.is_null() && other.is_null(),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(text), Self::Bool(flag)) | (Self::Bool(flag), Self::Text(text)) => {
                text.eq_ignore_ascii_case(&flag.to_string())
            }
            (Self::Text(text), number) | (number, Self::Text(text)) => *text == number.to_string(),
            _ => self.exact_order(other) == Some(Ordering::Equal),
        }
    }

    /// A total order: missing cells, then numbers by size, then text by code point.
    #[doc(hidden)]
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other, self.number(), other.number()) {
            (Self::Int(a), Self::Int(b), ..) => a.cmp(b),
            (Self::Text(a), Self::Text(b), ..) => a.cmp(b),
            (.., Some(a), Some(b)) => a
                .total_cmp(&b)
                .then_with(|| self.exact_order(other).unwrap_or(Ordering::Equal)),
            _ => self.rank().cmp(&other.rank()),
        }
    }

    fn exact_order(&self, other: &Self) -> Option<Ordering> {
        Number::of(self)?.order(Number::of(other)?)
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(_) | Self::Int(_) | Self::Float(_) => 1,
            Self::Text(_) => 2,
        }
    }
}

/// Numbers print in the shortest form that reads back exactly; a missing cell prints as nothing.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(whole) => whole.fmt(f),
            Self::Float(x) if *x != 0.0 && !(1e-7..1e16).contains(&x.abs()) => write!(f, "{x:e}"),
            Self::Float(x) => x.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl de::Visitor<'_> for ScalarVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a text, true or false")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, whole: i64) -> Result<Value, E> {
        Ok(Value::Int(whole))
    }

    /// Beyond 64 signed bits only text keeps every digit.
    fn visit_u64<E>(self, whole: u64) -> Result<Value, E> {
        Ok(i64::try_from(whole).map_or_else(|_| Value::Text(whole.to_string()), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }
}

impl schemars::JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean", "null"]})
    }
}

impl Number {
    /// The number that a cell holds, or the finite one that it spells. True is 1.
    pub fn of(cell: &Value) -> Option<Self> {
        match cell {
            Value::Null => None,
            Value::Bool(flag) => Some(Self::Whole((*flag).into())),
            Value::Int(whole) => Some(Self::Whole((*whole).into())),
            Value::Float(number) => Some(Self::Float(*number)),
            Value::Text(text) => Self::parse(text),
        }
    }

    /// The number that a pipeline wrote, unless it wrote text. One beyond 64 bits arrives as its digits.
    pub fn written(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => (text.parse::<i128>().ok())
                .filter(|whole| i64::try_from(*whole).is_err() && whole.to_string() == *text)
                .map(Self::Whole),
            Value::Int(_) | Value::Float(_) => Self::of(value),
            Value::Null | Value::Bool(_) => None,
        }
    }
}
