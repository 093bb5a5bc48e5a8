//! Numbers as they are compared: whole ones exactly, and 32-bit floats at their own precision.

use std::{borrow::Cow, cmp::Ordering, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The most significant digits that a 32-bit float is printed with.
const FLOAT32_PRINTED_DIGITS: usize = 9;
/// From here on, a whole number is too long to be a 64-bit id.
const BEYOND_IDS: f64 = 2e19;

/// A cell's number, or a limit that a pipeline sets on it.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Number {
    /// A whole number of up to 38 digits.
    Whole(i128),
    /// Any other.
    Float(f64),
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = match text.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => text,
        };
        let number = digits.parse().map(Self::Whole);
        let number = number.or_else(|_| text.parse().map(Self::Float));
        number.ok().filter(|number| number.is_finite())
    }

    /// The nearest 64-bit float.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Float(number) => number,
        }
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        self.to_f64().is_finite()
    }

    /// The exact order of two numbers; `None` if one is NaN.
    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
            (Self::Whole(a), Self::Float(b)) => {
                Some((a as f64).partial_cmp(&b)?.then(a.cmp(&(b as i128))))
            }
            (Self::Float(_), Self::Whole(_)) => other.order(self).map(Ordering::reverse),
        }
    }

    /// How a cell compares with a limit. A 32-bit float equals the limits that round to it.
    pub fn compare(self, limit: Self) -> Option<Ordering> {
        match self {
            Self::Float(cell) if is_float32_of(cell, limit.to_f64()) => Some(Ordering::Equal),
            _ => self.order(limit),
        }
    }
}

/// Whether `cell` is what became of `written` in a 32-bit float, as 0.699999988079071 is of 0.7.
///
/// Tables widen such floats to 64 bits and forget that they did. Reading them as their decimals instead
/// would change every result computed from them, so they are recognised here, by their digits.
#[inline]
pub fn is_float32_of(cell: f64, written: f64) -> bool {
    let could_be_id = || cell.fract() == 0.0 && cell.abs() < BEYOND_IDS;
    cell != written
        && cell == f64::from(written as f32)
        && is_widened_float32(cell)
        && (!could_be_id() || significant_digits(written) <= f32::DIGITS as usize)
}

/// Whether a number fits 32 bits exactly, with more digits than anybody wrote down for it.
pub fn is_widened_float32(number: f64) -> bool {
    f64::from(number as f32) == number
        && ((1e9..f64::INFINITY).contains(&number.abs())
            || significant_digits(number) > FLOAT32_PRINTED_DIGITS)
}

/// The number of digits in the shortest decimal that reads back as this number.
pub fn significant_digits(number: f64) -> usize {
    let written = format!("{number:e}");
    let mantissa = written.bytes().take_while(|byte| *byte != b'e');
    mantissa.filter(u8::is_ascii_digit).count()
}

/// Limits on a cell: `above`, `at_least`, `below` and `at_most`, in that order.
pub struct Bounds<L>(pub [Option<L>; 4]);

impl<L: Copy + fmt::Display> Bounds<L> {
    /// The limits that are set.
    pub fn limits(&self) -> impl Iterator<Item = L> + Clone {
        self.0.into_iter().flatten()
    }

    /// Whether any limit is set.
    pub fn is_set(&self) -> bool {
        self.limits().next().is_some()
    }

    /// Whether a cell lies within every limit, given how it compares with each.
    pub fn admit(&self, compare: impl Fn(L) -> Option<Ordering>) -> bool {
        use Ordering as O;
        let tests = [O::is_gt, O::is_ge, O::is_lt, O::is_le];
        (self.0.iter().zip(tests))
            .all(|(limit, test)| limit.is_none_or(|limit| compare(limit).is_some_and(test)))
    }

    /// Each limit in words.
    pub fn phrases(&self) -> Vec<String> {
        let limits = self.0.iter().zip(["above", "at least", "below", "at most"]);
        limits
            .filter_map(|(limit, word)| limit.map(|limit| format!("{word} {limit}")))
            .collect()
    }
}

/// As a float where that is exact, so that `30` and `30.0` give one key; else as its digits.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Whole(whole) if whole.unsigned_abs() > 1 << 53 => match i64::try_from(whole) {
                Ok(whole) => serializer.serialize_i64(whole),
                Err(_) => serializer.collect_str(&whole),
            },
            _ => serializer.serialize_f64(self.to_f64()),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl de::Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_i64<E>(self, whole: i64) -> Result<Number, E> {
        Ok(Number::Whole(whole.into()))
    }

    fn visit_u64<E>(self, whole: u64) -> Result<Number, E> {
        Ok(Number::Whole(whole.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Number, E> {
        Ok(Number::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
        Number::written(&text.into())
            .ok_or_else(|| E::invalid_type(de::Unexpected::Str(text), &self))
    }
}

impl schemars::JsonSchema for Number {
    fn schema_name() -> Cow<'static, str> {
        f64::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        f64::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn compare(cell: f64, limit: f64) -> Ordering {
        Number::Float(cell).compare(Number::Float(limit)).unwrap()
    }

    #[test]
    fn a_32_bit_float_compares_as_it_does_in_32_bits() {
        for scale in [1e-4, 1e-2, 1.0, 1e9, 1e30] {
            for units in 1..20_000 {
                let limit: f64 = format!("{:.4e}", f64::from(units) * scale).parse().unwrap();
                let narrow = limit as f32;
                for cell in [narrow.next_down(), narrow, narrow.next_up()] {
                    let (found, wanted) = (compare(cell.into(), limit), cell.total_cmp(&narrow));
                    assert_eq!(found, wanted, "{cell} and {limit}");
                }
            }
        }
        assert!(compare(0.731_058_54_f32.into(), 0.731_058_54).is_eq());
    }

    #[test]
    fn a_64_bit_float_compares_exactly() {
        for (cell, limit) in [
            (0.7_f64.next_down(), 0.7),
            (0.699_999_99, 0.7),
            (0.5, 0.500_000_001),
            (2_000_000.25, 2_000_000.3),
            (16_777_216.0, 16_777_217.0),
            (1_700_000_128.0, 1_700_000_129.0),
            (f64::MAX, f64::INFINITY),
        ] {
            assert!(compare(cell, limit).is_lt(), "{cell} and {limit}");
        }
        assert!(compare(f64::INFINITY, 1e300).is_gt());
    }

    #[test]
    fn long_whole_numbers_keep_their_order_in_every_form() {
        let rising = [
            Value::from("-9223372036854775809"),
            Value::Int(i64::MIN),
            Value::Float(9_007_199_254_740_992.0),
            Value::Int(9_007_199_254_740_993),
            Value::from("09007199254740994"),
            Value::from("9007199254740995.0"),
            Value::Int(i64::MAX),
            Value::Float(9_223_372_036_854_775_808.0),
            Value::from("18446744073709551614"),
            Value::from("18446744073709551615"),
        ];
        let rising = rising.map(|cell| Number::of(&cell).unwrap());
        for (i, a) in rising.iter().enumerate() {
            for (j, b) in rising.iter().enumerate() {
                assert_eq!(a.compare(*b), Some(i.cmp(&j)), "{a} and {b}");
            }
        }
    }

    #[test]
    fn limits_that_differ_give_different_keys() {
        let key = |json| serde_json::to_string(&serde_json::from_str::<Number>(json).unwrap());
        assert_eq!(key("30").unwrap(), "30.0");
        assert_eq!(key("9007199254740993").unwrap(), "9007199254740993");
        assert_eq!(
            key("18446744073709551615").unwrap(),
            "\"18446744073709551615\""
        );
        assert!(serde_json::from_str::<Number>("\"30\"").is_err());
    }
}
