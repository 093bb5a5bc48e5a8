//! A dense matrix, and the two products that training needs.
//!
//! Learning keeps a column per person, so that the loops of a small model run along people and
//! vectorise. Which kernel computes a product depends on the model's shape alone, never on the
//! number of people, so a person's score does not depend on who else is in the batch.

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

use super::product::add_blocked;
use crate::numeric::{simd::vectorised, sum::dot};

/// With fewer units than this on either side of a layer, plain loops beat packing for a blocked kernel.
const NARROW: usize = 8;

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

    /// Writes the columns of `source` over the given ones.
    pub fn scatter(&mut self, source: &Matrix, columns: &[u32]) {
        for row in 0..source.rows {
            let target = self.row_mut(row);
            for (column, value) in columns.iter().zip(source.row(row)) {
                target[*column as usize] = *value;
            }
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
