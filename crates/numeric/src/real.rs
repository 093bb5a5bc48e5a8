//! Single and double precision, for the code that serves both.

use std::borrow::Cow;

use ndarray::{ArrayView2, ArrayViewMut2, NdFloat};

use super::register::Registers;

/// `f32` or `f64`.
pub trait Real: NdFloat + Default + Registers + Dense {
    /// What [`Real::flushed`] takes for zero. The product of two larger numbers is not subnormal.
    const NEGLIGIBLE: Self;

    /// The nearest number.
    fn of(value: f64) -> Self;

    fn double(self) -> f64;

    fn doubles(values: &[Self]) -> Cow<'_, [f64]>;

    /// The values as little-endian bytes.
    fn to_bytes(values: &[Self]) -> Vec<u8>;

    /// The reverse, for as many values as there are bytes.
    fn read_bytes(values: &mut [Self], bytes: &[u8]);

    /// Flushes to zero. Arithmetic on subnormal numbers is slow, and the CPUs' own modes for this differ.
    #[inline(always)]
    fn flushed(self) -> Self {
        self.flushed_below(Self::NEGLIGIBLE)
    }

    #[inline(always)]
    fn flushed_below(self, limit: Self) -> Self {
        if self.abs() < limit {
            Self::zero()
        } else {
            self
        }
    }
}

macro_rules! real {
    ($type:ty, $negligible:expr, $doubles:expr) => {
        impl Real for $type {
            const NEGLIGIBLE: Self = $negligible;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn double(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn doubles(values: &[Self]) -> Cow<'_, [f64]> {
                $doubles(values)
            }

            fn to_bytes(values: &[Self]) -> Vec<u8> {
                Vec::from_iter(values.iter().map(|value| value.to_le_bytes())).into_flattened()
            }

            fn read_bytes(values: &mut [Self], bytes: &[u8]) {
                for (value, bytes) in values.iter_mut().zip(bytes.as_chunks().0) {
                    *value = Self::from_le_bytes(*bytes);
                }
            }
        }
    };
}

real!(f64, 0.0, Cow::Borrowed);
real!(f32, 1e-15, widen);

fn widen(values: &[f32]) -> Cow<'_, [f64]> {
    values.iter().map(|value| f64::from(*value)).collect()
}

/// A precision's own kernel for products that leave little out.
pub trait Dense: Sized {
    /// Adds the whole product, if there is such a kernel.
    fn add_dense(
        _total: &mut ArrayViewMut2<Self>,
        _left: ArrayView2<Self>,
        _right: ArrayView2<Self>,
    ) -> bool {
        false
    }
}
