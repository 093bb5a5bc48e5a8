//! A dense matrix, and the two products that training needs.
//!
//! Learning keeps a column per person, so that the loops of a small model run along people and
//! vectorise. Which kernel computes a product depends on the model's shape alone, never on the
//! number of people, so a person's score does not depend on who else is in the batch.

use std::{any::Any, borrow::Cow};

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

use super::product::add_wide;
use crate::{real::Real, simd::vectorised, sum::dot};

/// With fewer units than this on either side of a layer, plain loops beat packing for a blocked kernel.
const NARROW: usize = 8;

/// Some rows in ascending order, or else all.
pub type Rows<'a> = Option<&'a [usize]>;

/// Numbers stored row after row, each long row starting on a cache line.
#[derive(Clone, Debug, Default)]
pub struct Matrix<T = f64> {
    rows: usize,
    columns: usize,
    /// The distance from one row to the next.
    stride: usize,
    start: usize,
    cells: Vec<T>,
}

impl<T: Real> Matrix<T> {
    /// The numbers in a cache line. A vector that straddles two lines takes twice as long to load or store.
    const LINE: usize = 64 / size_of::<T>();

    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns);
        matrix
    }

    /// A matrix of `cell(row, column)`.
    pub fn from_fn(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> T) -> Self {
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
        self.stride = if columns <= Self::LINE {
            columns
        } else {
            (columns.div_ceil(Self::LINE) | 1) * Self::LINE
        };
        if self.cells.len() < rows * self.stride + Self::LINE {
            self.cells = vec![T::zero(); rows * self.stride + Self::LINE];
            self.start = self
                .cells
                .as_ptr()
                .align_offset(Self::LINE * size_of::<T>())
                % Self::LINE;
        }
    }

    /// Changes the shape, and sets every cell.
    pub fn reset(&mut self, rows: usize, columns: usize, value: T) {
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
    pub fn row(&self, row: usize) -> &[T] {
        &self.cells[self.start + row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.cells[self.start + row * self.stride..][..self.columns]
    }

    /// Every row, to be changed side by side.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let rows = self.cells[self.start..].chunks_mut(self.stride.max(1));
        rows.take(self.rows).map(|row| &mut row[..self.columns])
    }

    /// One column, from top to bottom.
    pub fn column(&self, column: usize) -> impl Iterator<Item = T> {
        (0..self.rows).map(move |row| self[(row, column)])
    }

    pub fn set_column(&mut self, column: usize, values: &[T]) {
        for (row, value) in values.iter().enumerate() {
            self[(row, column)] = *value;
        }
    }

    /// Becomes `function` of each cell of `source`.
    #[inline(always)]
    pub fn copy_mapped<S: Real>(&mut self, source: &Matrix<S>, function: impl Fn(S) -> T) {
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

    /// The same numbers in a precision that may be another.
    pub fn cast<U: Real>(&self) -> Cow<'_, Matrix<U>> {
        let converted = || {
            let mut matrix = Matrix::default();
            matrix.copy_mapped(self, |value| U::of(value.double()).flushed());
            Cow::Owned(matrix)
        };
        let same = (self as &dyn Any).downcast_ref();
        same.map_or_else(converted, Cow::Borrowed)
    }

    /// Becomes the given columns of `source`.
    pub fn gather(&mut self, source: &Self, columns: &[u32]) {
        self.reshape(source.rows, columns.len());
        for row in 0..source.rows {
            gather(self.row_mut(row), source.row(row), columns);
        }
    }

    /// Writes the columns of `source` over the given ones.
    pub fn scatter(&mut self, source: &Self, columns: &[u32]) {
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

    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(self.shape(), &self.cells[self.start..])
            .expect("the cells fill the shape")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(self.shape(), &mut self.cells[self.start..])
            .expect("the cells fill the shape")
    }

    /// Adds `weights · right`.
    pub fn add_product(&mut self, weights: ArrayView2<T>, right: &Self) {
        self.add_sparse_product(weights, right, [None; 2]);
    }

    /// Adds `weights · right`, given which rows of the result are wanted and which rows of `right` are not zero.
    pub fn add_sparse_product(
        &mut self,
        weights: ArrayView2<T>,
        right: &Self,
        [wanted, nonzero]: [Rows; 2],
    ) {
        if weights.nrows().min(weights.ncols()) >= NARROW {
            return add_wide(
                self.view_mut(),
                weights,
                right.view(),
                [wanted, nonzero, None],
            );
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
    pub fn add_outer_to(&self, right: &Self, total: ArrayViewMut2<T>) {
        self.add_sparse_outer_to(right, total, [None; 2]);
    }

    /// Adds `self · rightᵀ` to `total`, given which rows of each are not zero.
    pub fn add_sparse_outer_to(
        &self,
        right: &Self,
        mut total: ArrayViewMut2<T>,
        [own, others]: [Rows; 2],
    ) {
        if self.rows.min(right.rows) >= NARROW {
            return add_wide(total, self.view(), right.view().t(), [own, None, others]);
        }
        vectorised(
            #[inline(always)]
            || {
                for row in 0..self.rows {
                    for other in 0..right.rows {
                        total[(row, other)] += T::of(dot(self.row(row), right.row(other)));
                    }
                }
            },
        );
    }
}

impl<T> std::ops::Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.cells[self.start + row * self.stride + column]
    }
}

impl<T> std::ops::IndexMut<(usize, usize)> for Matrix<T> {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.cells[self.start + row * self.stride + column]
    }
}

/// Fills `target` with the values of `source` at the given positions.
#[inline(always)]
pub fn gather<T: Copy>(target: &mut [T], source: &[T], positions: &[u32]) {
    for (cell, position) in target.iter_mut().zip(positions) {
        *cell = source[*position as usize];
    }
}

/// `total += factor · values`.
#[inline(always)]
pub fn add_multiple<T: Real>(total: &mut [T], factor: T, values: &[T]) {
    for (cell, value) in total.iter_mut().zip(values) {
        *cell = value.mul_add(factor, *cell);
    }
}
