//! Run-time choice of vector instructions.

use multiversion::multiversion;

/// Runs `work` compiled for the widest vectors that this CPU has.
///
/// Only code that is inlined into `work` gains, so mark the closure and the functions in its loops
/// `#[inline(always)]`. Rust never reorders or fuses floating-point operations, so every version
/// gives the same bits; a CPU without fused multiply-add computes `mul_add` in software.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi2",
    "x86_64+avx2+fma+bmi2",
))]
pub fn vectorised<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}

/// Replaces each value by `function` of it, many at a time.
#[inline(always)]
pub fn map_in_place(values: &mut [f64], function: impl Fn(f64) -> f64) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = function(*value);
            }
        },
    );
}
