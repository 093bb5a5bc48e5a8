//! A dense matrix, and the two products that training needs.
//!
//! Learning keeps a column per person, so that the loops of a small model run along people and
//! vectorise. Which kernel computes a product depends on the model's shape alone, never on the
//! number of people, so a person's score is the same in any company.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, linalg::general_mat_mul};
use rayon::prelude::*;

use crate::numeric::{simd::vectorised, sum::dot};

/// With fewer units than this on either side of a layer, plain loops beat packing for a blocked kernel.
const NARROW: usize = 8;

/// Multiplications below which a product is not worth sharing between threads.
const WORTH_SHARING: usize = 1 << 22;

/// Numbers stored row after row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    cells: Vec<f64>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            cells: vec![0.0; rows * columns],
        }
    }

    /// A matrix of `cell(row, column)`.
    pub fn from_fn(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Self {
        let mut cells = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            cells.extend((0..columns).map(|column| cell(row, column)));
        }
        Self {
            rows,
            columns,
            cells,
        }
    }

    /// Changes the shape and keeps the memory. The cells are then for the caller to overwrite.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        if self.cells.len() < rows * columns {
            self.cells.resize(rows * columns, 0.0);
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn cells(&self) -> &[f64] {
        &self.cells[..self.rows * self.columns]
    }

    #[inline(always)]
    pub fn cells_mut(&mut self) -> &mut [f64] {
        &mut self.cells[..self.rows * self.columns]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.columns..][..self.columns]
    }

    /// One column, from top to bottom.
    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        (0..self.rows).map(move |row| self[(row, column)])
    }

    pub fn set_column(&mut self, column: usize, values: &[f64]) {
        for (row, value) in values.iter().enumerate() {
            self[(row, column)] = *value;
        }
    }

    /// Becomes the given columns of `source`.
    pub fn gather(&mut self, source: &Matrix, columns: &[u32]) {
        self.reshape(source.rows, columns.len());
        for row in 0..source.rows {
            gather(self.row_mut(row), source.row(row), columns);
        }
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows, self.columns), self.cells())
            .expect("the cells fill the shape")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        ArrayViewMut2::from_shape((self.rows, self.columns), self.cells_mut())
            .expect("the cells fill the shape")
    }

    /// Adds `weights · right`.
    pub fn add_product(&mut self, weights: ArrayView2<f64>, right: &Matrix) {
        if weights.nrows().min(weights.ncols()) >= NARROW {
            return add_blocked(self.view_mut(), weights, right.view());
        }
        vectorised(
            #[inline(always)]
            || {
                for row in 0..self.rows {
                    for inner in 0..right.rows {
                        add_multiple(self.row_mut(row), weights[(row, inner)], right.row(inner));
                    }
                }
            },
        );
    }

    /// Adds `self · rightᵀ` to `total`.
    pub fn add_outer_to(&self, right: &Matrix, mut total: ArrayViewMut2<f64>) {
        if self.rows.min(right.rows) >= NARROW {
            return add_blocked(total, self.view(), right.view().t());
        }
        vectorised(
            #[inline(always)]
            || {
                for row in 0..self.rows {
                    for other in 0..right.rows {
                        total[(row, other)] += dot(self.row(row), right.row(other));
                    }
                }
            },
        );
    }
}

impl std::ops::Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.cells[row * self.columns + column]
    }
}

impl std::ops::IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.cells[row * self.columns + column]
    }
}

/// Fills `target` with the values of `source` at the given positions.
#[inline(always)]
pub fn gather(target: &mut [f64], source: &[f64], positions: &[u32]) {
    for (cell, position) in target.iter_mut().zip(positions) {
        *cell = source[*position as usize];
    }
}

/// `total += factor · values`.
#[inline(always)]
pub fn add_multiple(total: &mut [f64], factor: f64, values: &[f64]) {
    for (cell, value) in total.iter_mut().zip(values) {
        *cell = value.mul_add(factor, *cell);
    }
}

/// `total += left · right`. Threads take whole rows of the result, so no sum changes its order.
fn add_blocked(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    if !kernel_fuses() {
        return add_blocked_portably(total, left, right);
    }
    let shares = rayon::current_num_threads().min(left.len() * right.ncols() / WORTH_SHARING);
    if shares < 2 {
        return general_mat_mul(1.0, &left, &right, 1.0, &mut total);
    }
    let share = left.nrows().div_ceil(shares).next_multiple_of(NARROW);
    let totals = total.axis_chunks_iter_mut(Axis(0), share);
    let parts: Vec<_> = totals.zip(left.axis_chunks_iter(Axis(0), share)).collect();
    parts
        .into_par_iter()
        .for_each(|(mut total, left)| general_mat_mul(1.0, &left, &right, 1.0, &mut total));
}

/// Whether `matrixmultiply` picks a kernel with fused multiply-add here.
fn kernel_fuses() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx2");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return cfg!(target_arch = "aarch64");
}

/// The sums of `matrixmultiply`'s fused kernels, in their order, for a CPU that has none of them.
fn add_blocked_portably(
    mut total: ArrayViewMut2<f64>,
    left: ArrayView2<f64>,
    right: ArrayView2<f64>,
) {
    const RUN: usize = 256;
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
    use super::*;
    use crate::numeric::random::Random;

    #[test]
    fn blocked_products_have_the_bits_of_plain_loops_on_any_thread_count() {
        let mut random = Random::stream(1, 0);
        let [left, right, start] = [(131, 530), (530, 125), (131, 125)]
            .map(|(rows, columns)| Matrix::from_fn(rows, columns, |_, _| random.uniform() - 0.5));
        let mut expected = start.clone();
        add_blocked_portably(expected.view_mut(), left.view(), right.view());
        for threads in [1, 2] {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            let mut found = start.clone();
            pool.install(|| found.add_product(left.view(), &right));
            assert!(found == expected, "on {threads} threads");
        }
    }
}
