//! A dense matrix, and the two products that training needs.
//!
//! Learning keeps a column per person, so that the loops of a small model run along people and
//! vectorise. Which kernel computes a product depends on the model's shape alone, never on the
//! number of people, so a person's score is the same in any company.

use ndarray::{
    ArrayView2, ArrayViewMut2, Axis, Ix2, ShapeBuilder, StrideShape, linalg::general_mat_mul,
};
use rayon::prelude::*;

use crate::numeric::{simd::vectorised, sum::dot};

/// With fewer units than this on either side of a layer, plain loops beat packing for a blocked kernel.
const NARROW: usize = 8;

/// Multiplications below which a product is not worth sharing between threads.
const WORTH_SHARING: usize = 1 << 22;

/// The numbers in a cache line. A vector that straddles two lines takes twice as long to load or store.
const LINE: usize = 8;

/// Numbers stored row after row, each long row starting on a cache line.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    /// The distance from one row to the next.
    stride: usize,
    start: usize,
    cells: Vec<f64>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns);
        matrix
    }

    /// A matrix of `cell(row, column)`.
    pub fn from_fn(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for row in 0..rows {
            for (column, value) in matrix.row_mut(row).iter_mut().enumerate() {
                *value = cell(row, column);
            }
        }
        matrix
    }

    /// Changes the shape and keeps the memory. Unless only rows are dropped, the cells are then for the caller to overwrite.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        // An odd number of lines keeps the rows from competing for the same few places in the cache.
        self.stride = if columns <= LINE {
            columns
        } else {
            (columns.div_ceil(LINE) | 1) * LINE
        };
        if self.cells.len() < rows * self.stride + LINE {
            self.cells = vec![0.0; rows * self.stride + LINE];
            self.start = self.cells.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        }
    }

    /// Changes the shape, and sets every cell.
    pub fn reset(&mut self, rows: usize, columns: usize, value: f64) {
        self.reshape(rows, columns);
        self.cells[self.start..][..rows * self.stride].fill(value);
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
    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[self.start + row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[self.start + row * self.stride..][..self.columns]
    }

    /// Every row, to be changed side by side.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let rows = self.cells[self.start..].chunks_mut(self.stride.max(1));
        rows.take(self.rows).map(|row| &mut row[..self.columns])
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

    /// Becomes `function` of each cell of `source`.
    #[inline(always)]
    pub fn copy_mapped(&mut self, source: &Matrix, function: impl Fn(f64) -> f64) {
        self.reshape(source.rows, source.columns);
        vectorised(
            #[inline(always)]
            || {
                for row in 0..source.rows {
                    for (cell, value) in self.row_mut(row).iter_mut().zip(source.row(row)) {
                        *cell = function(*value);
                    }
                }
            },
        );
    }

    /// Becomes the given columns of `source`.
    pub fn gather(&mut self, source: &Matrix, columns: &[u32]) {
        self.reshape(source.rows, columns.len());
        for row in 0..source.rows {
            gather(self.row_mut(row), source.row(row), columns);
        }
    }

    fn shape(&self) -> StrideShape<Ix2> {
        (self.rows, self.columns).strides((self.stride, 1))
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape(self.shape(), &self.cells[self.start..])
            .expect("the cells fill the shape")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        ArrayViewMut2::from_shape(self.shape(), &mut self.cells[self.start..])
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
                    let total = self.row_mut(row);
                    let term = |inner: usize| (weights[(row, inner)], right.row(inner));
                    // Two terms at a time halve the loads and stores of the total.
                    for inner in (1..right.rows).step_by(2) {
                        let ((first, firsts), (second, seconds)) = (term(inner - 1), term(inner));
                        for ((cell, a), b) in total.iter_mut().zip(firsts).zip(seconds) {
                            *cell = b.mul_add(second, a.mul_add(first, *cell));
                        }
                    }
                    if right.rows % 2 == 1 {
                        let (last, lasts) = term(right.rows - 1);
                        add_multiple(total, last, lasts);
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
        &self.cells[self.start + row * self.stride + column]
    }
}

impl std::ops::IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.cells[self.start + row * self.stride + column]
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
            assert!(found.view() == expected.view(), "on {threads} threads");
        }
    }
}
