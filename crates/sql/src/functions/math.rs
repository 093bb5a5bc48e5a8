//! Mathematical functions, from `libm`. DataFusion's own call the C library, whose last bits differ between systems.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::DataType;
use effortlab_table::read::without_nan;

use super::cast::{number_type, reals, wholes};
use super::{Scalar, arithmetic::checked, require_count};
use crate::SqlError;

/// The forms that a function has: of a whole number, which gives one; of one number; and of two.
#[derive(Clone, Copy)]
struct Forms(
    Option<fn(i64) -> Option<i64>>,
    Option<fn(f64) -> f64>,
    Option<fn(f64, f64) -> f64>,
);

const fn of_one(function: fn(f64) -> f64) -> Forms {
    Forms(None, Some(function), None)
}

const fn of_two(function: fn(f64, f64) -> f64) -> Forms {
    Forms(None, None, Some(function))
}

const fn keeping_wholes(function: fn(f64) -> f64) -> Forms {
    Forms(Some(Some), Some(function), None)
}

const FUNCTIONS: &[(&str, Forms)] = &[
    ("exp", of_one(libm::exp)),
    ("ln", of_one(|x| libm::log(positive(x)))),
    (
        "log",
        Forms(
            None,
            Some(|x| libm::log10(positive(x))),
            Some(|base, x| libm::log(positive(x)) / positive(libm::log(base))),
        ),
    ),
    ("log10", of_one(|x| libm::log10(positive(x)))),
    ("log2", of_one(|x| libm::log2(positive(x)))),
    ("sqrt", of_one(libm::sqrt)),
    ("erf", of_one(libm::erf)),
    ("sin", of_one(libm::sin)),
    ("cos", of_one(libm::cos)),
    ("tan", of_one(libm::tan)),
    ("asin", of_one(libm::asin)),
    ("acos", of_one(libm::acos)),
    ("atan", of_one(libm::atan)),
    ("sinh", of_one(libm::sinh)),
    ("cosh", of_one(libm::cosh)),
    ("tanh", of_one(libm::tanh)),
    ("asinh", of_one(libm::asinh)),
    ("acosh", of_one(libm::acosh)),
    (
        "atanh",
        of_one(|x| {
            if x.abs() < 1.0 {
                libm::atanh(x)
            } else {
                f64::NAN
            }
        }),
    ),
    ("degrees", of_one(f64::to_degrees)),
    ("radians", of_one(f64::to_radians)),
    ("floor", keeping_wholes(libm::floor)),
    ("ceil", keeping_wholes(libm::ceil)),
    ("ceiling", keeping_wholes(libm::ceil)),
    ("trunc", keeping_wholes(libm::trunc)),
    ("abs", Forms(Some(i64::checked_abs), Some(f64::abs), None)),
    (
        "sign",
        Forms(
            Some(|whole| Some(whole.signum())),
            Some(|x| if x == 0.0 { x } else { x.signum() }),
            None,
        ),
    ),
    ("round", Forms(None, Some(libm::round), Some(round))),
    ("pow", of_two(pow)),
    ("power", of_two(pow)),
    ("mod", of_two(libm::fmod)),
    ("atan2", of_two(libm::atan2)),
];

/// NaN becomes null, which is what the logarithm of 0 is.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// A negative power of 0 is a division by zero.
fn pow(base: f64, exponent: f64) -> f64 {
    if base == 0.0 && exponent < 0.0 {
        f64::NAN
    } else {
        libm::pow(base, exponent)
    }
}

/// Rounds to so many decimals, a half away from zero.
fn round(x: f64, decimals: f64) -> f64 {
    let scale = libm::pow(10.0, libm::trunc(decimals).abs().min(300.0));
    if decimals < 0.0 {
        return libm::round(x / scale) * scale;
    }
    let scaled = x * scale;
    // The product may have been rounded up to a half.
    let is_under_half =
        (scaled - libm::trunc(scaled)).abs() == 0.5 && libm::fma(x, scale, -scaled) * x < 0.0;
    match scaled.abs() < (1_u64 << 52) as f64 {
        true if is_under_half => libm::trunc(scaled) / scale,
        true => libm::round(scaled) / scale,
        false => x,
    }
}

fn scalar(&(name, Forms(of_whole, of_one, of_two)): &(&'static str, Forms)) -> Scalar {
    let counts = Vec::from_iter(of_one.map(|_| 1).into_iter().chain(of_two.map(|_| 2)));
    let returns = move |types: &[DataType]| {
        require_count(name, types, &counts)?;
        number_type(name, types).map(|kind| {
            if of_whole.is_some() {
                kind
            } else {
                DataType::Float64
            }
        })
    };
    let kernel = move |cells: &[ArrayRef], kind: &DataType| -> Result<ArrayRef, SqlError> {
        let overflow = || SqlError::plain(format!("`{name}` overflows a whole number of 64 bits"));
        let result: Float64Array = match (
            cells,
            of_whole.filter(|_| *kind == DataType::Int64),
            of_one,
            of_two,
        ) {
            ([x], Some(function), ..) => {
                let x = wholes(x)?;
                return Ok(Arc::new(
                    checked(&x, &x, |x, _| function(x)).ok_or_else(overflow)?,
                ));
            }
            ([x], _, Some(function), _) => reals(x)?.unary(|x| function(x) + 0.0),
            ([a, b], .., Some(function)) => {
                binary(&reals(a)?, &reals(b)?, |a, b| function(a, b) + 0.0)?
            }
            _ => {
                return Err(SqlError::plain(format!(
                    "`{name}` cannot take these arguments"
                )));
            }
        };
        Ok(Arc::new(without_nan(&result)))
    };
    Scalar::new(name, returns, kernel)
}

pub(super) fn functions() -> Vec<Scalar> {
    FUNCTIONS.iter().map(scalar).collect()
}
