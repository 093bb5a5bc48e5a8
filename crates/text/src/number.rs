//! How numbers are written for a reader.

/// The fewest decimals that show `value` as it was written, up to 12.
pub fn exact_decimals(value: f64) -> usize {
    let reads_back = |decimals: &usize| fixed(value, *decimals).parse() == Ok(value);
    (0..12).find(reads_back).unwrap_or(12)
}

/// `value` with a fixed number of decimals, and never a negative zero.
pub fn fixed(value: f64, decimals: usize) -> String {
    if value.abs() >= 1e15 {
        return format!("{value:.3e}");
    }
    let text = format!("{value:.decimals$}");
    match text.strip_prefix('-') {
        Some(digits) if digits.bytes().all(|byte| matches!(byte, b'0' | b'.')) => digits.to_owned(),
        _ => text,
    }
}

/// `value` to `digits` significant digits, without trailing zeros. Whole digits are never rounded away.
pub fn significant(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return fixed(value, 0);
    }
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    if !(1e-5..1e15).contains(&value.abs()) {
        let text = format!("{value:.*e}", digits.saturating_sub(1));
        return match text.split_once('e') {
            Some((mantissa, exponent)) => format!("{}e{exponent}", trimmed(mantissa)),
            None => text,
        };
    }
    let decimals = (digits as i32 - 1 - magnitude(value)).max(0);
    trimmed(&fixed(value, decimals as usize))
}

/// The fewest significant digits, four at least, that tell two different numbers apart.
pub fn digits_to_tell_apart(first: f64, second: f64) -> usize {
    (4..=17)
        .find(|&digits| significant(first, digits) != significant(second, digits))
        .unwrap_or(4)
}

/// A difference, with its sign.
pub fn signed(value: f64) -> String {
    let sign = if value > 0.0 { "+" } else { "" };
    format!("{sign}{}", significant(value, 3))
}

/// The decimals that suit numbers shown together: none for counts, else three, more if all are tiny.
pub fn decimals_for(values: impl IntoIterator<Item = f64>) -> usize {
    let (mut largest, mut all_whole) = (0.0_f64, true);
    for value in values {
        largest = largest.max(value.abs());
        all_whole &= value.fract() == 0.0;
    }
    match largest {
        _ if all_whole && largest > 1.0 => 0,
        _ if largest > 0.0 && largest < 0.01 => (1 - magnitude(largest)).min(12) as usize,
        _ => 3,
    }
}

/// The power of ten of `value`'s first digit.
pub fn magnitude(value: f64) -> i32 {
    libm::log10(value.abs()).floor() as i32
}

/// "1 seed", "5 seeds".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_a_person_would_write_them() {
        assert_eq!(fixed(-0.0001, 3), "0.000");
        assert_eq!(significant(0.220_000_1, 4), "0.22");
        assert_eq!(significant(195_665.0, 4), "195665");
        assert_eq!(significant(1.5e-9, 4), "1.5e-9");
        assert_eq!(signed(0.012_345), "+0.0123");
        assert_eq!(decimals_for([120.0, 75.0]), 0);
        assert_eq!(decimals_for([0.000_42]), 5);
        assert_eq!(digits_to_tell_apart(0.799_999, 0.8), 6);
    }
}
