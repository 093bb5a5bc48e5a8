//! Bisection over all floating-point numbers.

/// The greatest number for which `holds` is true, given that it is then true for all smaller ones.
/// Minus infinity if it holds for no finite number.
pub fn last_where(holds: impl Fn(f64) -> bool) -> f64 {
    // Integers in the order of the floats. The map is its own inverse.
    let ordered = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let number = |key: i64| f64::from_bits(ordered(key) as u64);
    let [mut low, mut high] =
        [f64::NEG_INFINITY, f64::INFINITY].map(|end| ordered(end.to_bits() as i64));
    while low + 1 < high {
        let middle = low.midpoint(high);
        *(if holds(number(middle)) {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    number(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_boundary_to_the_last_bit() {
        for limit in [-3.5, -1e-300, 0.1, 7e200] {
            assert_eq!(last_where(|x| x <= limit), limit);
            assert_eq!(last_where(|x| x < limit), f64::next_down(limit));
        }
        assert_eq!(last_where(|_| true), f64::MAX);
        assert_eq!(last_where(|_| false), f64::NEG_INFINITY);
    }
}
