//! Cholesky factorisation with pivoting, which also finds the rank.

use effortlab_numeric::matrix::{Matrix, add_multiple};
use effortlab_numeric::simd::vectorised;

/// `R` with `RᵀR` equal to a positive semi-definite matrix, and only as many rows as that has rank.
pub struct Cholesky {
    /// Each row is zero in the pivot columns of the rows before it.
    pub root: Matrix,
    pivots: Vec<usize>,
}

impl Cholesky {
    /// A column counts as a combination of the others once under `tolerance` of its diagonal entry is left.
    pub fn new(square: &Matrix, tolerance: f64) -> Self {
        let size = square.rows();
        let mut root = Matrix::zeros(size, size);
        let mut left: Vec<f64> = (0..size).map(|column| square[(column, column)]).collect();
        let mut pivots: Vec<usize> = Vec::new();
        loop {
            let share = |column: &usize| left[*column] / square[(*column, *column)];
            let open = (0..size)
                .rev()
                .filter(|column| left[*column] > 0.0 && share(column) > tolerance);
            let Some(pivot) = open.max_by(|a, b| share(a).total_cmp(&share(b))) else {
                root.reshape(pivots.len(), size);
                return Self { root, pivots };
            };
            let mut row = square.row(pivot).to_vec();
            vectorised(
                #[inline(always)]
                || {
                    for earlier in 0..pivots.len() {
                        add_multiple(&mut row, -root[(earlier, pivot)], root.row(earlier));
                    }
                },
            );
            pivots.iter().for_each(|earlier| row[*earlier] = 0.0);
            row[pivot] = left[pivot];
            let length = left[pivot].sqrt();
            for (cell, left) in row.iter_mut().zip(&mut left) {
                *cell /= length;
                *left -= *cell * *cell;
            }
            left[pivot] = 0.0;
            root.row_mut(pivots.len()).copy_from_slice(&row);
            pivots.push(pivot);
        }
    }

    /// The `c` with `Rᵀc = right`.
    pub fn forward(&self, right: &[f64]) -> Vec<f64> {
        let mut rest = right.to_vec();
        let mut solution = Vec::with_capacity(self.pivots.len());
        vectorised(
            #[inline(always)]
            || {
                for (row, &pivot) in self.pivots.iter().enumerate() {
                    let value = rest[pivot] / self.root[(row, pivot)];
                    add_multiple(&mut rest, -value, self.root.row(row));
                    solution.push(value);
                }
            },
        );
        solution
    }

    /// An `x` with `RᵀRx = right`.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let halfway = self.forward(right);
        let mut solution = vec![0.0; right.len()];
        for (row, &pivot) in self.pivots.iter().enumerate().rev() {
            let known = effortlab_numeric::sum::dot(self.root.row(row), &solution);
            solution[pivot] = (halfway[row] - known) / self.root[(row, pivot)];
        }
        solution
    }
}
