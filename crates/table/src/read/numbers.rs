//! Numbers as people write them: with a decimal comma, grouped thousands or a typographic minus.

use crate::{Array, Column, Value, number::Number, read::Decimal};

/// A number in plain notation, such as `-12.5` or `1e-3`.
///
/// Codes with leading zeros and whole numbers too long for a float to hold are not numbers here:
/// reading them as such would change them.
#[inline]
pub fn plain(cell: &str) -> Option<f64> {
    let digits = cell.strip_prefix(['-', '+']).unwrap_or(cell).as_bytes();
    match digits {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] if digits.len() > 15 && digits.iter().all(u8::is_ascii_digit) => {
            whole(cell)
                .filter(|number| is_exact(*number))
                .map(|number| number as f64)
        }
        [b'1'..=b'9', ..] if digits.len() > 17 && cell.ends_with('0') && loses_digits(cell) => None,
        [b'0'..=b'9' | b'.', ..] | b"inf" | b"Inf" | b"Infinity" => fast_float2::parse(cell).ok(),
        _ => None,
    }
}

/// Whether a cell is a whole number with decimals, as databases write ids, that a float would round.
fn loses_digits(cell: &str) -> bool {
    let whole = cell.trim_end_matches('0').strip_suffix('.');
    let whole = whole.and_then(|whole| whole.parse::<i128>().ok());
    whole.is_some_and(|whole| whole as f64 as i128 != whole)
}

/// A text column as integers, if every cell spells one of 64 bits. No digit is lost that way.
pub fn whole_column(column: &Column) -> Option<Column> {
    let Array::Text(cells) = column.array() else {
        return None;
    };
    let whole = |cell: &str| match Number::of(&cell.into())? {
        Number::Whole(whole) => i64::try_from(whole).ok().map(Some),
        Number::Float(_) => None,
    };
    let cells = cells.iter().map(|cell| cell.map_or(Some(None), whole));
    cells.collect::<Option<Vec<_>>>().map(Column::ints)
}

/// A whole number without leading zeros.
#[inline]
pub fn whole(cell: &str) -> Option<i64> {
    match cell.as_bytes() {
        [b'0', _, ..] | [b'-' | b'+', b'0', _, ..] => None,
        _ => cell.parse().ok(),
    }
}

/// A whole number, or else one in plain notation.
pub fn value(cell: &str) -> Option<Value> {
    (whole(cell).map(Value::Int)).or_else(|| plain(cell).map(Value::Float))
}

/// Whether a float holds this whole number, and its neighbours, exactly.
pub fn is_exact(number: i64) -> bool {
    number.unsigned_abs() < 1 << 53
}

/// Whether a cell is a number under any convention.
pub fn looks_numeric(cell: &str) -> bool {
    localized(cell, Decimal::Point, true)
        .or_else(|| localized(cell, Decimal::Comma, true))
        .is_some()
}

/// Whether a plain number could also be a whole one with a point between its thousands, as `1.234`.
#[inline]
pub fn may_be_grouped(cell: &str) -> bool {
    let digits = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    digits.split_once('.').is_none_or(|(whole, fraction)| {
        fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    })
}

/// The number that a cell holds under one decimal mark. With `any_digits`, zero-padded and very
/// long numbers count too.
pub fn localized(cell: &str, decimal: Decimal, any_digits: bool) -> Option<f64> {
    let (mark, thousands) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let (sign, digits) = match cell.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return plain(cell).filter(|number| number.is_infinite());
    }
    let (whole, fraction) = digits.split_at(digits.find(mark).unwrap_or(digits.len()));
    let separators = [
        thousands, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}',
    ];
    let mut normal = match whole.chars().find(|c| separators.contains(c)) {
        Some(separator) => ungrouped(whole, separator)?,
        None => whole.to_owned(),
    };
    if let Some(fraction) = fraction.strip_prefix(mark) {
        normal.push('.');
        normal.push_str(fraction);
    }
    let magnitude = if any_digits {
        fast_float2::parse(&normal).ok()
    } else {
        plain(&normal)
    };
    magnitude.map(|magnitude| sign * magnitude)
}

/// The digits of `1,234,567`, if its groups are thousands.
fn ungrouped(whole: &str, separator: char) -> Option<String> {
    let mut groups = whole.split(separator);
    let first = groups.next()?;
    let thousands = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3);
    let digits = whole.replace(separator, "");
    (thousands && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_convention_reads_its_own_spellings() {
        for (cell, point, comma) in [
            ("12.5", Some(12.5), None),
            ("12,5", None, Some(12.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,5", None, Some(1234.5)),
            ("1,234,567", Some(1_234_567.0), None),
            ("1 234,5", None, Some(1234.5)),
            ("\u{2212}1,5E-3", None, Some(-0.0015)),
            ("12 34", None, None),
            ("31.01.2024", None, None),
            ("06037", None, None),
            ("--1", None, None),
            ("12345678901234567890", None, None),
        ] {
            assert_eq!(localized(cell, Decimal::Point, false), point, "{cell}");
            assert_eq!(localized(cell, Decimal::Comma, false), comma, "{cell}");
        }
    }
}
