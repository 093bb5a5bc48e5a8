//! Arithmetic that never wraps around or drops a remainder unasked. A flag counts as 0 or 1, and division by zero gives null.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::DataType;
use effortlab_table::read::without_nan;

use super::Scalar;
use super::cast::{number_type, reals, wholes};
use crate::SqlError;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The division in `cast(a / b as integer)`.
    Quotient,
    Remainder,
}

impl Operation {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Quotient => "//",
            Self::Remainder => "%",
        }
    }

    fn of_wholes(self, a: &Int64Array, b: &Int64Array) -> Result<Int64Array, SqlError> {
        let divisors = || match b.values().contains(&0) {
            true => b.unary_opt(|b| (b != 0).then_some(b)),
            false => b.clone(),
        };
        let result = match self {
            Self::Add => checked(a, b, i64::checked_add),
            Self::Subtract => checked(a, b, i64::checked_sub),
            Self::Multiply => checked(a, b, i64::checked_mul),
            Self::Divide => checked(a, &divisors(), |a, b| {
                a.checked_div(b).filter(|_| a % b == 0)
            }),
            Self::Quotient => checked(a, &divisors(), i64::checked_div),
            Self::Remainder => checked(a, &divisors(), |a, b| Some(a.wrapping_rem(b))),
        };
        result.ok_or_else(|| match self {
            Self::Divide => SqlError::new(
                "`/` between whole numbers leaves a remainder",
                "write `1.0 * a / b` for the fraction, or `cast(a / b as integer)` for the whole part",
            ),
            _ => SqlError::new(format!("`{}` overflows a whole number of 64 bits", self.symbol()), "put `1.0 *` first to calculate with fractions"),
        })
    }

    fn of_reals(self, a: &Float64Array, b: &Float64Array) -> Result<Float64Array, SqlError> {
        // Adding zero turns a negative zero into the one that compares and groups as 0.
        let result: Float64Array = match self {
            Self::Add => binary(a, b, |a, b| a + b + 0.0),
            Self::Subtract => binary(a, b, |a, b| a - b + 0.0),
            Self::Multiply => binary(a, b, |a, b| a * b + 0.0),
            Self::Divide | Self::Quotient => {
                binary(a, b, |a, b| if b == 0.0 { f64::NAN } else { a / b + 0.0 })
            }
            Self::Remainder => binary(a, b, |a, b| libm::fmod(a, b) + 0.0),
        }?;
        if result
            .values()
            .iter()
            .fold(true, |all, x| all & x.is_finite())
        {
            return Ok(result);
        }
        let overflows = |row| {
            result.is_valid(row)
                && result.value(row).is_infinite()
                && a.value(row).is_finite()
                && b.value(row).is_finite()
        };
        match (0..result.len()).any(overflows) {
            true => Err(SqlError::new(
                format!("`{}` overflows: its result is beyond 1e308", self.symbol()),
                "calculate with logarithms",
            )),
            false => Ok(without_nan(&result)),
        }
    }
}

/// The result for each pair of cells, unless one has none.
pub(super) fn checked(
    a: &Int64Array,
    b: &Int64Array,
    operation: impl Fn(i64, i64) -> Option<i64>,
) -> Option<Int64Array> {
    let nulls = NullBuffer::union(a.nulls(), b.nulls());
    // This loop cannot end early, which makes it quicker than Arrow's `try_binary`.
    let mut all_have_one = true;
    let pairs = a.values().iter().zip(b.values()).enumerate();
    let results = Vec::from_iter(pairs.map(|(row, (a, b))| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return 0;
        }
        let result = operation(*a, *b);
        all_have_one &= result.is_some();
        result.unwrap_or(0)
    }));
    all_have_one.then(|| Int64Array::new(results.into(), nulls))
}

pub fn arithmetic(operation: Operation) -> Scalar {
    let kernel = move |cells: &[ArrayRef], kind: &DataType| -> Result<ArrayRef, SqlError> {
        Ok(match kind {
            DataType::Int64 => {
                Arc::new(operation.of_wholes(&wholes(&cells[0])?, &wholes(&cells[1])?)?)
            }
            _ => Arc::new(operation.of_reals(&reals(&cells[0])?, &reals(&cells[1])?)?),
        })
    };
    Scalar::new(
        operation.symbol(),
        move |types| number_type(operation.symbol(), types),
        kernel,
    )
}
