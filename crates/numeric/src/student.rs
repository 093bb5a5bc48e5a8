//! Student's t distribution. It calls only `libm`, so its bits are the same on every platform.

/// The cumulative distribution function with `df` degrees of freedom, accurate far into the lower tail.
/// It is NaN unless `df` is positive and finite.
pub fn cdf(t: f64, df: f64) -> f64 {
    if t.is_nan() || !(df > 0.0 && df.is_finite()) {
        return f64::NAN;
    }
    let tail = upper_tail(t.abs(), df);
    if t > 0.0 { 1.0 - tail } else { tail }
}

/// The `t` at which [`cdf`] is `p`. It is NaN unless `p` lies from 0 to 1, and `df` is positive and finite.
pub fn quantile(p: f64, df: f64) -> f64 {
    if !((0.0..=1.0).contains(&p) && df > 0.0 && df.is_finite()) {
        return f64::NAN;
    }
    let tail = p.min(1.0 - p);
    if tail == 0.5 {
        return 0.0;
    }
    if tail == 0.0 {
        return f64::INFINITY.copysign(p - 0.5);
    }
    // Positive floats are ordered as their bits are, so bisection on the bits ends within 63 steps.
    let (mut low, mut high) = (0, f64::INFINITY.to_bits());
    while high - low > 1 {
        let middle = u64::midpoint(low, high);
        if upper_tail(f64::from_bits(middle), df) > tail {
            low = middle;
        } else {
            high = middle;
        }
    }
    f64::from_bits(high).copysign(p - 0.5)
}

/// `P(T > t)` for `t ≥ 0`: half the regularized incomplete beta function `I_x(df/2, 1/2)` at `x = df / (df + t²)`.
fn upper_tail(t: f64, df: f64) -> f64 {
    let (a, b) = (0.5 * df, 0.5);
    let odds = t * t / df;
    // Both come from the odds, since `1 − x` would lose the digits of a small `t`.
    let (x, complement) = (1.0 / (1.0 + odds), 1.0 / (1.0 + 1.0 / odds));
    let ln_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
    let factor = libm::exp(b * libm::log(complement) - a * libm::log1p(odds) - ln_beta);
    // The fraction converges quickly only on this side of the mode; symmetry gives the other.
    if x < (a + 1.0) / (a + b + 2.0) {
        0.5 * factor / (a * beta_fraction(x, a, b))
    } else {
        0.5 - 0.5 * factor / (b * beta_fraction(complement, b, a))
    }
}

/// The continued fraction `1 + d₁/(1 + d₂/(1 + …))` of the incomplete beta function, by Lentz's method.
fn beta_fraction(x: f64, a: f64, b: f64) -> f64 {
    const MAX_TERMS: u32 = 10_000;
    let nonzero = |value: f64| if value == 0.0 { 1e-300 } else { value };
    let (mut fraction, mut numerators, mut denominators) = (1.0, 1.0, 0.0);
    for index in 1..=MAX_TERMS {
        let m = f64::from(index / 2);
        let term = match index % 2 {
            1 => -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0)),
            _ => m * (b - m) * x / ((a + 2.0 * m - 1.0) * (a + 2.0 * m)),
        };
        numerators = nonzero(1.0 + term / numerators);
        denominators = 1.0 / nonzero(1.0 + term * denominators);
        let step = numerators * denominators;
        fraction *= step;
        if (step - 1.0).abs() <= f64::EPSILON {
            break;
        }
    }
    fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Reference {
        cdf: Vec<[f64; 3]>,
        quantile: Vec<[f64; 3]>,
    }

    #[test]
    fn matches_scipy() {
        let text = include_str!("../../../tests/fixtures/student/scipy.json");
        let reference: Reference = serde_json::from_str(text).unwrap();
        let assert_close = |ours: fn(f64, f64) -> f64, rows: &[[f64; 3]]| {
            for &[argument, df, expected] in rows {
                let found = ours(argument, df);
                assert!(
                    (found - expected).abs() <= 1e-9 * expected.abs(),
                    "{found}, not {expected}, at {argument} with {df} degrees of freedom"
                );
            }
        };
        assert_close(cdf, &reference.cdf);
        assert_close(quantile, &reference.quantile);
    }

    #[test]
    fn the_ends_and_the_centre_are_exact() {
        let (ends, chances) = ([f64::NEG_INFINITY, 0.0, f64::INFINITY], [0.0, 0.5, 1.0]);
        assert_eq!(ends.map(|t| cdf(t, 4.0)), chances);
        assert_eq!(chances.map(|p| quantile(p, 4.0)), ends);
        assert!(cdf(1.0, 0.0).is_nan() && cdf(f64::NAN, 4.0).is_nan());
        assert!(quantile(1.5, 4.0).is_nan() && quantile(0.9, 0.0).is_nan());
    }
}
