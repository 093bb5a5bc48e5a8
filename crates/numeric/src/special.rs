//! `exp`, `ln`, `erfc` and the sigmoid without branches or tables, so that a loop over them vectorises.
//!
//! Use them inside [`super::simd::vectorised`] or [`super::simd::map_in_place`]. Each is within a few
//! units in the last place of the true value. The polynomials are Chebyshev fits made at 50 digits,
//! highest power first.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// `ln 2` in two parts, the first short enough that its product with any exponent is exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// Adding `1.5 · 2^52` rounds a number to an integer and leaves that in the low bits.
const ROUND_SHIFT: f64 = 6_755_399_441_055_744.0;

/// `(exp(r) − 1 − r) / r²` for `|r| ≤ ln(2) / 2`.
const EXP: [f64; 10] = [
    2.5100472505694996e-08,
    2.7620201591031547e-07,
    2.7557268276905696e-06,
    2.4801521057868204e-05,
    0.00019841269863171557,
    0.0013888888917367081,
    0.008333333333330039,
    0.041666666666623824,
    0.16666666666666669,
    0.5000000000000001,
];

/// `(2 atanh(s) / s − 2) / s²` as a polynomial in `s²`, for `|s| ≤ 0.172`.
const LN: [f64; 7] = [
    0.14617807153417325,
    0.15331611722055008,
    0.1818289243253687,
    0.22222211089379496,
    0.28571428626253836,
    0.3999999999989889,
    0.666666666666667,
];

/// `(x + 4) exp(x²) erfc(x)` as a polynomial in `(x − 4) / (x + 4)`, for `0 ≤ x ≤ 28`.
const ERFC: [f64; 22] = [
    -3.227131784144005e-09,
    -1.490396715699329e-08,
    1.0296397494415425e-08,
    1.2738540695049036e-07,
    -8.667466799943592e-08,
    -8.522279909356253e-07,
    1.4314173217233973e-06,
    4.699262077965546e-06,
    -1.88636825726794e-05,
    -3.637368094617784e-06,
    0.00017681347792436317,
    -0.0004550520850287462,
    -0.0002809589581115879,
    0.006112055557500744,
    -0.026370053333114825,
    0.07638151491851647,
    -0.17401093724020053,
    0.3308515878775732,
    -0.540853831313232,
    0.7732087022652453,
    -0.976548729080882,
    1.095995661000491,
];

/// Horner's rule on the odd and even powers separately, which halves the dependency chain.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let square = x * x;
    let mut halves = [coefficients[0], coefficients[1]];
    let mut next = 2;
    while next < N {
        halves[next % 2] = halves[next % 2].mul_add(square, coefficients[next]);
        next += 1;
    }
    halves[N % 2].mul_add(x, halves[1 - N % 2])
}

/// `e^x`. Results under `1e-307` are zero, because arithmetic on subnormal numbers is very slow.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const MIN_X: f64 = -707.0;
    let bounded = x.clamp(MIN_X, 710.0);
    let rounded = bounded.mul_add(LOG2_E, ROUND_SHIFT);
    let exponent = rounded - ROUND_SHIFT;
    let rest = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, bounded));
    // `2^1024` is not a float, so the power is halved and the factor beside it doubled.
    let half_power = f64::from_bits(rounded.to_bits().wrapping_add(1022) << 52);
    let factor = (rest * rest)
        .mul_add(polynomial(&EXP, rest), rest)
        .mul_add(2.0, 2.0);
    factor * if x < MIN_X { 0.0 } else { half_power }
}

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const TWO_TO_54: f64 = 18_014_398_509_481_984.0;
    let subnormal = x < f64::MIN_POSITIVE;
    let bits = (x * if subnormal { TWO_TO_54 } else { 1.0 }).to_bits();
    // Splits x into `2^exponent · mantissa` with the mantissa between √½ and √2.
    let shifted = bits.wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let bias = if subnormal { 1023.0 + 54.0 } else { 1023.0 };
    let exponent = f64::from_bits(ROUND_SHIFT.to_bits() | (shifted >> 52)) - (ROUND_SHIFT + bias);
    let mantissa = f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let excess = mantissa - 1.0;
    let s = excess / (mantissa + 1.0);
    let log = s.mul_add((s * s).mul_add(polynomial(&LN, s * s), -excess), excess);
    let finite = exponent.mul_add(LN_2_HIGH, exponent.mul_add(LN_2_LOW, log));
    let edge = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let edge = if x < 0.0 { f64::NAN } else { edge };
    if (x > 0.0) & (x < f64::INFINITY) {
        finite
    } else {
        edge
    }
}

/// The complementary error function, `1 − erf(x)`, and `e^−x²`, which it is computed from.
#[inline(always)]
pub fn erfc_and_gaussian(x: f64) -> (f64, f64) {
    // Beyond this the tail is under 1e-295, and soon subnormal.
    const MAX_X: f64 = 26.0;
    let size = x.abs().clamp(0.0, MAX_X);
    let inverse = 1.0 / (size + 4.0);
    let square = size * size;
    let square_error = size.mul_add(size, -square);
    let gaussian = exp(-square)
        * if size == MAX_X {
            0.0
        } else {
            1.0 - square_error
        };
    let tail = gaussian * (polynomial(&ERFC, (size - 4.0) * inverse) * inverse);
    (if x < 0.0 { 2.0 - tail } else { tail }, gaussian)
}

/// The logistic function, `1 / (1 + e^−x)`.
#[inline(always)]
pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::map_in_place;

    fn grid(low: f64, high: f64) -> Vec<f64> {
        let points = 20_011;
        (0..=points)
            .map(|n| low + (high - low) * f64::from(n) / f64::from(points))
            .collect()
    }

    /// Compares `ours` with libm, and its vector form with its scalar form bit for bit.
    fn check(points: &[f64], ours: impl Fn(f64) -> f64, exact: fn(f64) -> f64, tolerance: f64) {
        let mut wide = points.to_vec();
        map_in_place(&mut wide, &ours);
        for (&x, wide) in points.iter().zip(wide) {
            assert_eq!(wide.to_bits(), ours(x).to_bits(), "at {x}");
            let error = (wide - exact(x)).abs();
            assert!(error <= tolerance * exact(x).abs(), "{wide} at {x}");
        }
    }

    #[test]
    fn exp_matches_libm() {
        check(&grid(-707.0, 709.78), exp, libm::exp, 4e-16);
        check(&grid(-1.0, 1.0), exp, libm::exp, 4e-16);
        assert_eq!([0.0, -800.0, f64::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0]);
        assert_eq!([709.8, f64::INFINITY].map(exp), [f64::INFINITY; 2]);
    }

    #[test]
    fn ln_matches_libm() {
        let wide: Vec<f64> = grid(-744.0, 709.0).into_iter().map(libm::exp).collect();
        check(&wide, ln, libm::log, 4e-16);
        check(&grid(0.5, 2.0), ln, libm::log, 4e-16);
        assert_eq!(
            [1.0, 0.0, f64::INFINITY].map(ln),
            [0.0, f64::NEG_INFINITY, f64::INFINITY]
        );
        assert!(ln(-1.0).is_nan());
    }

    #[test]
    fn erfc_matches_libm() {
        let erfc = |x| erfc_and_gaussian(x).0;
        check(&grid(-8.0, 25.9), erfc, libm::erfc, 2e-15);
        assert_eq!([f64::NEG_INFINITY, f64::INFINITY].map(erfc), [2.0, 0.0]);
    }

    #[test]
    fn sigmoid_matches_libm_and_saturates() {
        check(
            &grid(-700.0, 700.0),
            sigmoid,
            |x| 1.0 / (1.0 + libm::exp(-x)),
            8e-16,
        );
        assert_eq!([-1e9, 0.0, 1e9].map(sigmoid), [0.0, 0.5, 1.0]);
    }

    #[test]
    fn not_a_number_is_passed_on() {
        for function in [exp, ln, |x| erfc_and_gaussian(x).0, sigmoid] {
            assert!(function(f64::NAN).is_nan());
        }
    }
}
