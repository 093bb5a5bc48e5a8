//! Least squares, ridge, lasso, elastic net and welfare-constrained regression.
//!
//! The rows are first reduced to a small system `R` with the same squared error for any weights, and
//! linfa solves that. So one-hot columns are never materialised, the intercept is free of every penalty,
//! and collinear columns, which linfa's solver would divide by, leave a wide system whose solution
//! of least norm it does find.

#[cfg(test)]
mod tests;
mod welfare;

use linfa::traits::Fit;
use linfa_elasticnet::ElasticNet;
use linfa_linear::LinearRegression;
use ndarray::{Array1, Array2, ShapeBuilder};
use rayon::prelude::*;

use super::cholesky::Cholesky;
pub use welfare::Welfare;

use super::dataset::{Dataset, Inputs, Layout};
use super::{FitError, network::Network};
use effortlab_numeric::{matrix::Matrix, sum::dot, weights::Weights};

/// A column is collinear with others if they explain all but this share of its variance.
const COLLINEAR: f64 = 1e-12;

/// The solvers take time cubic in the number of columns.
const MAX_COLUMNS: usize = 4096;

/// Coordinate descent stops at this duality gap, as a share of the explained sum of squares.
const GAP: f64 = 1e-11;
const MAX_ITERATIONS: u32 = 200_000;

/// Rows prepared for any linear fit.
pub struct Regression<'a> {
    layout: &'a Layout,
    inputs: &'a Inputs,
    labels: &'a [f64],
    /// Counts as they are, and sampling weights with a mean of 1.
    row_weights: Weights,
    /// Their total.
    people: f64,
    /// The mean of each slot's column; blanks count as columns of zeros.
    means: Vec<f64>,
    /// The numeric inputs less their means.
    centred: Matrix,
    /// Of the centred columns' products with each other.
    factor: Cholesky,
}

impl<'a> Regression<'a> {
    pub fn new(layout: &'a Layout, dataset: &'a Dataset) -> Result<Self, FitError> {
        let Dataset { inputs, labels, .. } = dataset;
        if layout.width() > MAX_COLUMNS {
            return Err(FitError::TooLarge {
                what: "columns",
                found: layout.width(),
                limit: MAX_COLUMNS,
            });
        }
        // Collinear one-hot columns are found only if their totals are exact.
        let row_weights = match &dataset.weights {
            sampling @ Weights::Sampling(_) => sampling.with_mean_one().on_grid(52),
            whole => whole.clone(),
        };
        let people = row_weights.total(inputs.people());
        let mut means = vec![0.0; layout.slots];
        let mut centred = inputs.numbers.clone();
        for (number, mean) in means[..layout.numbers].iter_mut().enumerate() {
            *mean = centre(centred.row_mut(number), &row_weights);
        }
        let mut products = Matrix::zeros(layout.slots, layout.slots);
        for person in 0..inputs.people() {
            let (codes, weight) = (inputs.codes_of(person), row_weights.of(person));
            for &one in codes {
                codes
                    .iter()
                    .for_each(|other| products[(one as usize, *other as usize)] += weight);
            }
        }
        let counts: Vec<f64> = (0..layout.slots)
            .map(|slot| products[(slot, slot)])
            .collect();
        for one in layout.numbers..layout.slots {
            means[one] = counts[one] / people;
            for other in layout.numbers..layout.slots {
                let (joint, apart) = (products[(one, other)], counts[one] * counts[other]);
                let excess = match row_weights {
                    Weights::Equal => joint * people - apart,
                    // These products are not exact, so each one's rounding error is put back.
                    _ => joint.mul_add(people, -apart) - counts[one].mul_add(counts[other], -apart),
                };
                products[(one, other)] = excess / people;
            }
        }
        let with_numbers: Vec<Vec<f64>> = (0..layout.numbers)
            .into_par_iter()
            .map(|number| {
                products_with(
                    layout,
                    inputs,
                    &centred,
                    &row_weights.times(centred.row(number)),
                )
            })
            .collect();
        let zeros = vec![0.0; layout.slots];
        layout.clear_blanks(&mut means);
        for (slot, row) in with_numbers
            .iter()
            .enumerate()
            .chain(layout.blanks.iter().map(|blank| (*blank, &zeros)))
        {
            products.row_mut(slot).copy_from_slice(row);
            products.set_column(slot, row);
        }
        if !products.view().iter().all(|product| product.is_finite()) {
            return Err(FitError::Overflow);
        }
        Ok(Self {
            layout,
            inputs,
            labels,
            row_weights,
            people,
            means,
            centred,
            factor: Cholesky::new(&products, COLLINEAR),
        })
    }

    /// Minimises `‖y − ŷ‖² + alpha · ‖w‖²`. With `alpha` 0 that is least squares, of least norm.
    pub fn ridge(&self, alpha: f64) -> Result<Network, FitError> {
        self.ridge_on(self.labels, alpha)
    }

    fn ridge_on(&self, labels: &[f64], alpha: f64) -> Result<Network, FitError> {
        let (rank, slots) = (self.factor.root.rows(), self.layout.slots);
        let mut weights = vec![0.0; slots];
        let mut model = self.with_weights(&weights, labels)?;
        if rank == 0 {
            return Ok(model);
        }
        let extra = if alpha > 0.0 { slots } else { 0 };
        let system = Array2::from_shape_fn((rank + extra, slots), |(row, slot)| {
            match row.checked_sub(rank) {
                None => self.factor.root[(row, slot)],
                Some(own) => alpha.sqrt() * f64::from(own == slot),
            }
        });
        // The second pass fits what the first left over, and wins back the digits that squaring the columns lost.
        for _ in 0..2 {
            let fitted = model.outputs(self.inputs);
            let residuals: Vec<f64> = labels
                .iter()
                .zip(fitted)
                .map(|(label, fitted)| label - fitted)
                .collect();
            let mut targets = self.reduce(&residuals);
            targets.extend(weights[..extra].iter().map(|weight| -alpha.sqrt() * weight));
            let fit = LinearRegression::new()
                .with_intercept(false)
                .fit(&linfa::Dataset::new(system.clone(), Array1::from(targets)))
                .map_err(|error| FitError::Solver(error.to_string()))?;
            weights
                .iter_mut()
                .zip(fit.params())
                .for_each(|(weight, change)| *weight += change);
            model = self.with_weights(&weights, labels)?;
        }
        Ok(model)
    }

    /// Minimises `‖y − ŷ‖² / 2n + alpha · (l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ‖w‖² / 2)`.
    pub fn elastic_net(&self, alpha: f64, l1_ratio: f64) -> Result<Network, FitError> {
        let (root, labels, people) = (&self.factor.root, self.labels, self.people);
        let targets = self.reduce(labels);
        let explained = dot(&targets, &targets);
        if alpha * l1_ratio == 0.0 || explained == 0.0 {
            return self.ridge(alpha * people);
        }
        // linfa takes numbers under 1e-16 for zero, so it gets targets of length 1.
        let size = explained.sqrt();
        let (l1, l2) = (alpha * l1_ratio / size, alpha * (1.0 - l1_ratio));
        let system = Array2::from_shape_fn((root.rows(), root.columns()).f(), |cell| root[cell]);
        let fit = ElasticNet::params()
            .penalty((l1 + l2) * people / root.rows() as f64)
            .l1_ratio(l1 / (l1 + l2))
            .with_intercept(false)
            .tolerance(GAP)
            .max_iterations(MAX_ITERATIONS)
            .fit(&linfa::Dataset::new(system, Array1::from(targets) / size))
            .map_err(|error| FitError::Solver(error.to_string()))?;
        // Rounding can keep the gap above its goal when the weights have long settled.
        if fit.duality_gap() > 1e-6 {
            return Err(FitError::NotConverged(MAX_ITERATIONS));
        }
        self.with_weights(&(fit.hyperplane() * size).to_vec(), labels)
    }

    /// The weighted mean of a value for each row.
    fn mean(&self, values: &[f64]) -> f64 {
        self.row_weights.sum(values) / self.people
    }

    /// The targets of the reduced system.
    fn reduce(&self, labels: &[f64]) -> Vec<f64> {
        let mut labels = labels.to_vec();
        centre(&mut labels, &self.row_weights);
        self.factor.forward(&products_with(
            self.layout,
            self.inputs,
            &self.centred,
            &self.row_weights.times(&labels),
        ))
    }

    /// The model with these weights whose mean prediction is the mean label.
    fn with_weights(&self, weights: &[f64], labels: &[f64]) -> Result<Network, FitError> {
        let mut model = Network::new(self.layout, &[])?;
        let parameters = model.parameters_mut();
        parameters[..weights.len()].copy_from_slice(weights);
        self.layout.clear_blanks(parameters);
        parameters[weights.len()] = self.mean(labels) - dot(weights, &self.means);
        match parameters.iter().all(|parameter| parameter.is_finite()) {
            true => Ok(model),
            false => Err(FitError::Overflow),
        }
    }
}

/// Subtracts the mean and returns it. Constant values become exactly zero.
fn centre(values: &mut [f64], weights: &Weights) -> f64 {
    let first = values.first().copied().unwrap_or_default();
    values.iter_mut().for_each(|value| *value -= first);
    let rest = weights.sum(values) / weights.total(values.len());
    values.iter_mut().for_each(|value| *value -= rest);
    first + rest
}

/// The product of each slot's column with `values`, which add up to zero.
fn products_with(layout: &Layout, inputs: &Inputs, centred: &Matrix, values: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; layout.slots];
    for (number, product) in products[..layout.numbers].iter_mut().enumerate() {
        *product = dot(centred.row(number), values);
    }
    if !layout.blanks.is_empty() {
        for (codes, value) in inputs.codes.chunks_exact(layout.blanks.len()).zip(values) {
            codes
                .iter()
                .for_each(|code| products[*code as usize] += value);
        }
    }
    layout.clear_blanks(&mut products);
    products
}
