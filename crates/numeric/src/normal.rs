//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::special::erfc_and_gaussian;

/// Both [`cdf`] and [`pdf`], at little more than the cost of the first.
#[inline(always)]
pub fn cdf_and_pdf(x: f64) -> (f64, f64) {
    let (erfc, gaussian) = erfc_and_gaussian(-x * FRAC_1_SQRT_2);
    (0.5 * erfc, 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * gaussian)
}

/// The cumulative distribution function, accurate far into the lower tail.
#[inline(always)]
pub fn cdf(x: f64) -> f64 {
    cdf_and_pdf(x).0
}

/// The `x` at which [`cdf`] is `p`, which must lie from a half to under 1.
pub fn quantile(p: f64) -> f64 {
    super::bisect::last_where(|x| cdf(-x) >= 1.0 - p)
}

/// The density at `x`.
#[inline(always)]
pub fn pdf(x: f64) -> f64 {
    cdf_and_pdf(x).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_tabulated_values() {
        assert!((cdf(0.0) - 0.5).abs() < 1e-15);
        assert!((cdf(1.959963984540054) - 0.975).abs() < 1e-15);
        assert!((cdf(-10.0) / 7.619853024160527e-24 - 1.0).abs() < 1e-13);
        assert!((pdf(1.0) - 0.24197072451914337).abs() < 1e-15);
        assert_eq!((cdf(f64::NEG_INFINITY), cdf(f64::INFINITY)), (0.0, 1.0));
    }
}
