//! Matches the values that a pipeline lists with cells, in time linear in both.
//!
//! Each listed value and each cell has a few keys, and the two match if they share one.

use std::collections::{HashMap, HashSet};

use super::number::{Number, is_float32_of, is_widened_float32};
use super::{Value, date::Date};

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Null,
    /// How it prints, in which `1` and `"1"` agree.
    Spelling(String),
    /// A flag in a cell and its word in the list, in any case.
    FlagCell(bool),
    /// The other way round.
    FlagWord(bool),
    Number(Exact),
    /// A number that a text cell spells, as the padded code `01` does.
    Spelt(Exact),
    /// The bits of a widened 32-bit float.
    Float32(u64),
    /// A date in the list, or one that encloses a cell's.
    Date(Date),
}

/// A number in a form that equal numbers share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exact {
    Whole(i128),
    Bits(u64),
}

impl From<Number> for Exact {
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(whole) => Self::Whole(whole),
            Number::Float(x) if x.fract() == 0.0 && x.abs() < 1e38 => Self::Whole(x as i128),
            Number::Float(x) => Self::Bits(x.to_bits()),
        }
    }
}

/// Whether a listed number or date stands for text that spells it in another way.
#[derive(Clone, Copy, PartialEq)]
pub enum Codes {
    /// `1` stands for `01` and `1.0` too, and `2024-01` for every day of that month.
    Padded,
    /// `1` stands for the text `1` alone.
    AsWritten,
}

/// The flag that a text spells, in any case.
#[inline]
pub(crate) fn flag(text: &str) -> Option<bool> {
    let is_spelt = |flag: &bool| text.eq_ignore_ascii_case(if *flag { "true" } else { "false" });
    [false, true].into_iter().find(is_spelt)
}

fn date(value: &Value, codes: Codes) -> Option<Date> {
    match (value, codes) {
        (Value::Text(text), Codes::Padded) => Date::parse(text),
        _ => None,
    }
}

fn spelling(value: &Value) -> Key {
    match value {
        Value::Null => Key::Null,
        value => Key::Spelling(value.to_string()),
    }
}

fn listed_keys(value: &Value, codes: Codes) -> impl Iterator<Item = Key> {
    let written = Number::written(value);
    let (number, flag) = match value {
        Value::Bool(flag) => (Number::of(value), Some(Key::FlagWord(*flag))),
        Value::Text(text) => (written, flag(text).map(Key::FlagCell)),
        _ => (written, None),
    };
    let spelt = written.filter(|_| codes == Codes::Padded);
    let float32 = written.map(Number::to_f64).and_then(|written| {
        let cell = f64::from(written as f32);
        is_float32_of(cell, written).then(|| Key::Float32(cell.to_bits()))
    });
    let number = number.map(|number| Key::Number(number.into()));
    let spelt = spelt.map(|number| Key::Spelt(number.into()));
    let date = date(value, codes).map(|date| Key::Date(date.as_limit()));
    [Some(spelling(value)), flag, number, spelt, float32, date]
        .into_iter()
        .flatten()
}

/// A cell's keys, the closest match first.
fn cell_keys(cell: &Value, codes: Codes) -> impl Iterator<Item = Key> {
    let (number, flag, key): (_, _, fn(Exact) -> Key) = match cell {
        Value::Text(text) => (
            (codes == Codes::Padded).then(|| Number::of(cell)).flatten(),
            flag(text).map(Key::FlagWord),
            Key::Spelt,
        ),
        Value::Bool(flag) => (Number::of(cell), Some(Key::FlagCell(*flag)), Key::Number),
        _ => (Number::of(cell), None, Key::Number),
    };
    let float32 = match number {
        Some(Number::Float(x)) if is_widened_float32(x) => Some(Key::Float32(x.to_bits())),
        _ => None,
    };
    let number = number.map(|number| key(number.into()));
    let dates = date(cell, codes).into_iter().flat_map(Date::enclosing);
    [Some(spelling(cell)), flag, number, float32]
        .into_iter()
        .flatten()
        .chain(dates.map(Key::Date))
}

/// A list of values, in which cells are looked up.
pub struct Lookup {
    places: HashMap<Key, usize, ahash::RandomState>,
    codes: Codes,
}

impl Lookup {
    /// Indexes the list.
    pub fn new<'a>(listed: impl IntoIterator<Item = &'a Value>, codes: Codes) -> Self {
        let mut places = HashMap::default();
        for (place, value) in listed.into_iter().enumerate() {
            for key in listed_keys(value, codes) {
                places.entry(key).or_insert(place);
            }
        }
        Self { places, codes }
    }

    /// The index of the listed value that stands for a cell.
    pub fn find(&self, cell: &Value) -> Option<usize> {
        if self.places.is_empty() {
            return None;
        }
        cell_keys(cell, self.codes).find_map(|key| self.places.get(&key).copied())
    }

    /// Whether a listed value stands for a cell.
    pub fn has(&self, cell: &Value) -> bool {
        self.find(cell).is_some()
    }
}

/// The listed values that stand for none of the cells.
pub fn unmatched<'a>(
    listed: impl IntoIterator<Item = &'a Value>,
    cells: impl IntoIterator<Item = Value>,
    codes: Codes,
) -> Vec<&'a Value> {
    let mut listed = Vec::from_iter(listed);
    let keys = listed.iter().flat_map(|value| listed_keys(value, codes));
    let mut unseen: HashSet<Key, ahash::RandomState> = keys.collect();
    if !listed.is_empty() {
        for cell in cells {
            for key in cell_keys(&cell, codes) {
                unseen.remove(&key);
            }
        }
    }
    listed.retain(|value| listed_keys(value, codes).all(|key| unseen.contains(&key)));
    listed
}

/// Whether a value written in a pipeline stands for a cell. A number stands for its zero-padded code too.
pub fn denotes(declared: &Value, cell: &Value) -> bool {
    Lookup::new([declared], Codes::Padded).has(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_agrees_with_matching_one_by_one() {
        let texts = [
            "1",
            "01",
            "1.0",
            "1.5",
            "true",
            "TRUE",
            "",
            "x",
            "1e16",
            "9007199254740993",
        ];
        let ints = [0, 1, 10_i64.pow(16), (1 << 53) + 1, 1 << 53];
        let floats = [
            0.0,
            1.0,
            1.5,
            1e16,
            2e38,
            9_007_199_254_740_992.0,
            f64::INFINITY,
        ];
        let mut values = vec![Value::Null, Value::Bool(true), Value::Bool(false)];
        values.extend(texts.map(Value::from));
        values.extend(ints.map(Value::Int));
        values.extend(floats.map(Value::Float));
        for listed in &values {
            for cell in &values {
                let expected = listed.matches(cell);
                let found = Lookup::new([listed], Codes::AsWritten).has(cell);
                let absent = unmatched([listed], [cell.clone()], Codes::AsWritten);
                assert_eq!(
                    [found, absent.is_empty()],
                    [expected; 2],
                    "{listed:?}, {cell:?}"
                );
            }
        }
    }

    #[test]
    fn a_number_stands_for_its_own_padded_code_only() {
        for (listed, own, next) in [
            (Value::Int(6037), "06037", "06038"),
            (
                Value::Int(123_456_789_012_345_671),
                "0123456789012345671",
                "0123456789012345672",
            ),
            (
                "18446744073709551615".into(),
                "018446744073709551615",
                "018446744073709551614",
            ),
        ] {
            assert!(denotes(&listed, &own.into()) && !denotes(&listed, &next.into()));
        }
        assert!(!denotes(&"06037".into(), &6037.into()));
        assert!(!denotes(&"06037".into(), &"6037".into()));
    }

    #[test]
    fn a_32_bit_float_answers_to_its_decimal_unless_it_is_listed_itself() {
        let cell = Value::Float(0.7_f32.into());
        let find = |listed: &[Value]| Lookup::new(listed, Codes::Padded).find(&cell);
        assert_eq!(find(&[0.8.into(), 0.7.into()]), Some(1));
        assert_eq!(find(&[0.7.into(), cell.clone()]), Some(1));
        assert!(!denotes(&cell, &0.7.into()));
    }
}
