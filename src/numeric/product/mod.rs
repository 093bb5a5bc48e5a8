//! The product of two wide matrices, with the same bits from every kernel.
//!
//! A cell's terms are added in order by fused multiply-add, in runs of [`RUN`] that each start from
//! zero. That is the order of `matrixmultiply`, which serves most CPUs.

#[cfg(target_arch = "x86_64")]
mod avx512;

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

#[cfg(target_arch = "x86_64")]
use crate::numeric::simd::x86::{Vectors, widest};

const RUN: usize = 256;

/// Multiplications below which a product is not worth sharing between threads.
const WORTH_SHARING: usize = 1 << 22;

/// `total += left · right`. Threads take whole rows of the result, so no sum changes its order.
pub fn add_blocked(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    let shares = rayon::current_num_threads().min(left.len() * right.ncols() / WORTH_SHARING);
    if shares < 2 {
        return add_here(total, left, right);
    }
    let share = left.nrows().div_ceil(shares).next_multiple_of(8);
    let totals = total.axis_chunks_iter_mut(Axis(0), share);
    let parts: Vec<_> = totals.zip(left.axis_chunks_iter(Axis(0), share)).collect();
    parts
        .into_par_iter()
        .for_each(|(total, left)| add_here(total, left, right));
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn add_here(total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    match widest() {
        // SAFETY: the CPU has AVX-512.
        Vectors::Avx512 => unsafe { avx512::add(total, left, right) },
        Vectors::Avx2 => add_by_library(total, left, right),
        Vectors::Sse2 => add_plainly(total, left, right),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn add_here(total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    if cfg!(target_arch = "aarch64") {
        add_by_library(total, left, right);
    } else {
        add_plainly(total, left, right);
    }
}

fn add_by_library(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    ndarray::linalg::general_mat_mul(1.0, &left, &right, 1.0, &mut total);
}

/// For a CPU on which `matrixmultiply` would round each product before adding it.
fn add_plainly(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    for ((row, column), cell) in total.indexed_iter_mut() {
        for start in (0..left.ncols()).step_by(RUN) {
            *cell += (start..left.ncols().min(start + RUN)).fold(0.0, |sum, inner| {
                left[(row, inner)].mul_add(right[(inner, column)], sum)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ShapeBuilder, s};

    use super::*;
    use crate::numeric::random::Random;

    #[test]
    fn every_kernel_has_the_bits_of_plain_loops_in_any_layout_and_on_any_thread_count() {
        let mut random = Random::stream(1, 0);
        let two_threads = rayon::ThreadPoolBuilder::new()
            .num_threads(2)
            .build()
            .unwrap();
        let shapes = [
            (131, 530, 125),
            (8, 8, 0),
            (9, 3, 1),
            (17, 256, 610),
            (1, 257, 40),
        ];
        for (rows, depth, columns) in shapes {
            for by_columns in [[false, false], [true, false], [false, true]] {
                let mut make = |shape: (usize, usize), by_columns| {
                    Array2::from_shape_fn(shape.set_f(by_columns), |_| random.uniform() - 0.5)
                };
                let left = make((rows, depth), by_columns[0]);
                let right = make((depth, columns), by_columns[1]);
                // The margin must stay as it is.
                let start = make((rows + 1, columns + 3), false);
                let with = |kernel: fn(ArrayViewMut2<f64>, ArrayView2<f64>, ArrayView2<f64>)| {
                    let mut total = start.clone();
                    let inside = total.slice_mut(s![..rows, 1..=columns]);
                    two_threads.install(|| kernel(inside, left.view(), right.view()));
                    total
                };
                let expected = with(add_plainly);
                for kernel in [add_by_library, add_here, add_blocked] {
                    assert!(with(kernel) == expected, "{rows} × {depth} × {columns}");
                }
            }
        }
    }
}
