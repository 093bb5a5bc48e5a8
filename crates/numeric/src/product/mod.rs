//! The product of two wide matrices, with the same bits from every kernel.
//!
//! A cell's terms are added in order by fused multiply-add, in runs of [`RUN`] that each start from
//! zero. That is the order of `matrixmultiply`, which serves most CPUs.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod sparse;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::real::{Dense, Real};
#[cfg(target_arch = "x86_64")]
use crate::simd::x86::{Vectors, widest};

const RUN: usize = 256;

/// Multiplications below which a product is not worth sharing between threads.
const WORTH_SHARING: usize = 1 << 22;

/// `total += left · right`. Given a list of rows, terms or columns, it may leave out the others.
pub fn add_wide<T: Real>(
    mut total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    lists: [Option<&[usize]>; 3],
) {
    let sizes = [left.nrows(), left.ncols(), right.ncols()];
    let counts = [0, 1, 2].map(|axis| lists[axis].map_or(sizes[axis], <[_]>::len));
    let [all, work] = [sizes, counts].map(|sizes| sizes.iter().product::<usize>());
    if work >= all - all / 4 && T::add_dense(&mut total, left, right) {
        return;
    }
    let every = Vec::from_iter(0..sizes.into_iter().fold(0, usize::max));
    let [rows, inner, columns] = [0, 1, 2].map(|axis| lists[axis].unwrap_or(&every[..sizes[axis]]));
    add_subset(
        total,
        left,
        right,
        Subset {
            rows,
            inner,
            columns,
        },
    );
}

impl Dense for f32 {}

impl Dense for f64 {
    fn add_dense(
        total: &mut ArrayViewMut2<f64>,
        left: ArrayView2<f64>,
        right: ArrayView2<f64>,
    ) -> bool {
        add_blocked(total.view_mut(), left, right);
        true
    }
}

/// The part of a product that is to be computed. Each list ascends.
#[derive(Clone, Copy)]
struct Subset<'a> {
    rows: &'a [usize],
    /// The terms of each sum.
    inner: &'a [usize],
    columns: &'a [usize],
}

/// `total += left · right` within `subset`. Threads take whole rows of the result, so no sum changes its order.
fn add_subset<T: Real>(
    mut total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    let work = subset.rows.len() * subset.inner.len() * subset.columns.len();
    let shares = rayon::current_num_threads().min(work / WORTH_SHARING);
    if shares < 2 {
        return sparse::add(total, left, right, subset);
    }
    let share = subset
        .rows
        .len()
        .div_ceil(shares)
        .next_multiple_of(sparse::TILE_ROWS);
    let (mut parts, mut first) = (Vec::new(), 0);
    for rows in subset.rows.chunks(share) {
        let (part, end) = (total, rows[rows.len() - 1] + 1);
        let (part, rest) = part.split_at(Axis(0), end - first);
        let rows = Vec::from_iter(rows.iter().map(|row| row - first));
        parts.push((part, left.slice(s![first..end, ..]), rows));
        (total, first) = (rest, end);
    }
    parts.into_par_iter().for_each(|(total, left, rows)| {
        sparse::add(
            total,
            left,
            right,
            Subset {
                rows: &rows,
                ..subset
            },
        );
    });
}

/// The whole product in double precision, shared between threads likewise.
fn add_blocked(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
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
fn add_plainly<T: Real>(mut total: ArrayViewMut2<T>, left: ArrayView2<T>, right: ArrayView2<T>) {
    for ((row, column), cell) in total.indexed_iter_mut() {
        for start in (0..left.ncols()).step_by(RUN) {
            *cell += (start..left.ncols().min(start + RUN)).fold(T::zero(), |sum, inner| {
                left[(row, inner)].mul_add(right[(inner, column)], sum)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ShapeBuilder, s};

    use super::*;
    use crate::random::Random;

    fn pool(threads: usize) -> rayon::ThreadPool {
        let builder = rayon::ThreadPoolBuilder::new();
        builder.num_threads(threads).build().unwrap()
    }

    fn noise<T: Real>(random: &mut Random, shape: (usize, usize), by_columns: bool) -> Array2<T> {
        Array2::from_shape_fn(shape.set_f(by_columns), |_| T::of(random.uniform() - 0.5))
    }

    #[test]
    fn every_kernel_has_the_bits_of_plain_loops_in_any_layout_and_on_any_thread_count() {
        let mut random = Random::stream(1, 0);
        let two_threads = pool(2);
        let shapes = [
            (131, 530, 125),
            (8, 8, 0),
            (9, 3, 1),
            (17, 256, 610),
            (1, 257, 40),
        ];
        for (rows, depth, columns) in shapes {
            for by_columns in [[false, false], [true, false], [false, true]] {
                let mut make = |shape, by_columns| noise::<f64>(&mut random, shape, by_columns);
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

    type Kernel<T> = fn(ArrayViewMut2<T>, ArrayView2<T>, ArrayView2<T>, Subset);

    /// Those that this CPU can run, and the one that shares between threads.
    #[allow(unsafe_code, unused_mut)]
    fn sparse_kernels<T: Real>() -> Vec<Kernel<T>> {
        let mut kernels: Vec<Kernel<T>> = vec![add_subset, sparse::add, sparse::add_baseline];
        #[cfg(target_arch = "x86_64")]
        if widest() == Vectors::Avx512 {
            // SAFETY: the CPU has AVX2 too.
            kernels.push(|total, left, right, subset| unsafe {
                sparse::add_avx2(total, left, right, subset)
            });
        }
        kernels
    }

    fn compare_sparse_kernels<T: Real>() {
        let mut random = Random::stream(1, 0);
        let three_threads = pool(3);
        // The sizes, and the share of each that is kept.
        let cases = [
            ([150, 530, 215], [0.9, 0.9, 1.0]),
            ([13, 300, 610], [0.6, 1.0, 0.9]),
            ([17, 600, 40], [1.0, 0.01, 0.5]),
            ([8, 257, 90], [1.0; 3]),
            ([9, 3, 1], [1.0; 3]),
            ([8, 8, 0], [1.0; 3]),
            ([8, 8, 8], [0.0, 1.0, 1.0]),
            ([8, 8, 8], [1.0, 0.0, 1.0]),
        ];
        for (sizes, shares) in cases {
            let [rows, inner, columns] = [0, 1, 2].map(|axis| {
                Vec::from_iter((0..sizes[axis]).filter(|_| random.uniform() < shares[axis]))
            });
            let subset = Subset {
                rows: &rows,
                inner: &inner,
                columns: &columns,
            };
            for by_columns in [[false, false], [true, false], [false, true]] {
                let mut make = |shape, by_columns| noise::<T>(&mut random, shape, by_columns);
                let left = make((sizes[0], sizes[1]), by_columns[0]);
                let right = make((sizes[1], sizes[2]), by_columns[1]);
                let start = make((sizes[0] + 1, sizes[2] + 3), false);
                let inside = s![..sizes[0], 1..=sizes[2]];
                let zeroed = |matrix: &Array2<T>, rows: &[usize], columns: &[usize]| {
                    let mut kept = Array2::zeros(matrix.dim());
                    for (row, column) in itertools::iproduct!(rows, columns) {
                        kept[(*row, *column)] = matrix[(*row, *column)];
                    }
                    kept
                };
                let mut expected = start.clone();
                add_plainly(
                    expected.slice_mut(inside),
                    zeroed(&left, &rows, &inner).view(),
                    zeroed(&right, &inner, &columns).view(),
                );
                for (at, kernel) in sparse_kernels::<T>().into_iter().enumerate() {
                    let mut total = start.clone();
                    let part = total.slice_mut(inside);
                    three_threads.install(|| kernel(part, left.view(), right.view(), subset));
                    assert!(total == expected, "kernel {at}, {sizes:?}, {by_columns:?}");
                }
            }
        }
    }

    #[test]
    fn every_sparse_kernel_has_the_bits_of_plain_loops_over_zeros_in_single_precision() {
        compare_sparse_kernels::<f32>();
    }

    #[test]
    fn every_sparse_kernel_has_the_bits_of_plain_loops_over_zeros_in_double_precision() {
        compare_sparse_kernels::<f64>();
    }
}
