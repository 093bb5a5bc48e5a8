//! SQLite's mathematical functions, from `libm`. Its own call the C library, whose last bits differ between systems.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, Error, Result, types::ValueRef};

use super::result::number;

pub(super) const PURE: FunctionFlags =
    FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: [(&str, Unary); 25] = [
    ("exp", libm::exp),
    ("ln", |x| libm::log(positive(x))),
    ("log", |x| libm::log10(positive(x))),
    ("log10", |x| libm::log10(positive(x))),
    ("log2", |x| libm::log2(positive(x))),
    ("sqrt", libm::sqrt),
    ("erf", libm::erf),
    ("sin", libm::sin),
    ("cos", libm::cos),
    ("tan", libm::tan),
    ("asin", libm::asin),
    ("acos", libm::acos),
    ("atan", libm::atan),
    ("sinh", libm::sinh),
    ("cosh", libm::cosh),
    ("tanh", libm::tanh),
    ("asinh", libm::asinh),
    ("acosh", libm::acosh),
    ("atanh", libm::atanh),
    ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
    ("floor", libm::floor),
    ("ceil", libm::ceil),
    ("ceiling", libm::ceil),
    ("trunc", libm::trunc),
];

const BINARY: [(&str, Binary); 5] = [
    ("pow", libm::pow),
    ("power", libm::pow),
    ("mod", libm::fmod),
    ("atan2", libm::atan2),
    ("log", |base, x| {
        libm::log(positive(x)) / positive(libm::log(base))
    }),
];

/// SQLite turns NaN into null, which is what its logarithm of 0 is.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    for (name, function) in UNARY {
        let keeps_wholes = ["floor", "ceil", "ceiling", "trunc"].contains(&name);
        connection.create_scalar_function(name, 1, PURE, move |context| {
            Ok(match context.get_raw(0) {
                ValueRef::Integer(whole) if keeps_wholes => ValueRef::Integer(whole),
                _ => argument(context, 0, name)?
                    .map_or(ValueRef::Null, |x| ValueRef::Real(function(x))),
            })
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, PURE, move |context| {
            let arguments = argument(context, 0, name)?.zip(argument(context, 1, name)?);
            Ok(arguments.map(|(a, b)| function(a, b)))
        })?;
    }
    connection.create_scalar_function("pi", 0, PURE, |_| Ok(std::f64::consts::PI))
}

/// A number, or `None` for null.
pub(super) fn argument(context: &Context, index: usize, function: &str) -> Result<Option<f64>> {
    match context.get_raw(index) {
        ValueRef::Text(_) | ValueRef::Blob(_) => {
            Err(refusal(function, "takes numbers, and was given text"))
        }
        other => Ok(number(other)),
    }
}

/// An error that ends the query. SQLite gives it no place, so the function's name leads to one.
pub(super) fn refusal(function: &str, problem: &str) -> Error {
    Error::UserFunctionError(format!("`{function}` {problem}").into())
}
