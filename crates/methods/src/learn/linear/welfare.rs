//! Least squares subject to a floor on mean welfare (Heidari et al. 2018).
//!
//! In an orthonormal basis of the predictions that the model can make, the squared error beyond that
//! of least squares is `‖θ‖²`. So the task is to find the shortest `θ` that lifts welfare to the
//! floor and leaves no benefit negative, which a barrier method does.

use super::{Cholesky, Regression};
use crate::learn::{FitError, network::Network};
use effortlab_numeric::special::{exp, ln};
use effortlab_numeric::{matrix::Matrix, simd::map_in_place, sum::dot};

/// The barrier's last weight, as a share of the squared error that the constraint costs.
const PRECISION: f64 = 1e-9;
const MAX_ROUNDS: usize = 60;
const MAX_NEWTON_STEPS: usize = 200;

/// The constraint `mean(benefit^alpha) ≥ tau`.
#[derive(Clone, Copy, Debug)]
pub struct Welfare {
    pub alpha: f64,
    pub tau: f64,
    /// Whether the benefit is `ŷ − y + 1`, rather than `ŷ`.
    pub of_residual: bool,
}

impl Welfare {
    fn benefits(&self, predictions: &[f64], labels: &[f64]) -> Vec<f64> {
        let pairs = predictions.iter().zip(labels);
        pairs
            .map(|(fitted, label)| {
                if self.of_residual {
                    fitted - label + 1.0
                } else {
                    *fitted
                }
            })
            .collect()
    }

    fn utilities(&self, benefits: &[f64]) -> Vec<f64> {
        let mut utilities = benefits.to_vec();
        map_in_place(
            &mut utilities,
            #[inline(always)]
            |benefit| exp(self.alpha * ln(benefit)),
        );
        utilities
    }
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

fn raised(mut model: Network, amount: f64) -> Network {
    if let Some(intercept) = model.parameters_mut().last_mut() {
        *intercept += amount.max(0.0);
    }
    model
}

impl Regression<'_> {
    /// The least-squares fit among those that meet the constraint.
    pub fn welfare(&self, welfare: Welfare) -> Result<Network, FitError> {
        let (plain, labels) = (self.ridge(0.0)?, self.labels);
        let predictions = plain.outputs(self.inputs);
        let benefits = welfare.benefits(&predictions, labels);
        if welfare.alpha == 1.0 {
            return Ok(raised(plain, welfare.tau - self.mean(&benefits)));
        }
        if least(&benefits) >= 0.0 && self.mean(&welfare.utilities(&benefits)) >= welfare.tau {
            return Ok(plain);
        }
        let barrier = Barrier {
            rows: self,
            welfare,
            basis: self.basis(),
            benefits,
        };
        let lifts = barrier.lifts(&barrier.minimise()?);
        let lifted: Vec<f64> = predictions
            .iter()
            .zip(lifts)
            .map(|(fitted, lift)| fitted + lift)
            .collect();
        let model = self.ridge_on(&lifted, 0.0)?;
        // Rounding in that last fit must not leave a benefit just below zero.
        let lowest = least(&welfare.benefits(&model.outputs(self.inputs), labels));
        Ok(raised(model, 1e-12 - lowest))
    }

    /// Orthogonal rows with a mean square of 1 that span the model's predictions; the first is constant.
    fn basis(&self) -> Matrix {
        let people = self.inputs.people();
        let mut basis = Matrix::zeros(1 + self.factor.root.rows(), people);
        for person in 0..people {
            let mut centred: Vec<f64> = self.centred.column(person).collect();
            centred.extend(self.means[self.layout.numbers..].iter().map(|mean| -mean));
            self.inputs
                .codes_of(person)
                .iter()
                .for_each(|code| centred[*code as usize] += 1.0);
            let mut column = vec![1.0];
            column.extend(
                self.factor
                    .forward(&centred)
                    .iter()
                    .map(|cell| cell * self.people.sqrt()),
            );
            basis.set_column(person, &column);
        }
        basis
    }
}

/// `‖θ‖² − weight · (ln(welfare − tau) + mean ln benefit)`.
struct Barrier<'a> {
    rows: &'a Regression<'a>,
    welfare: Welfare,
    basis: Matrix,
    /// Under least squares.
    benefits: Vec<f64>,
}

impl Barrier<'_> {
    fn lifts(&self, theta: &[f64]) -> Vec<f64> {
        let mut lifts = Matrix::zeros(1, self.benefits.len());
        lifts.add_product(
            Matrix::from_fn(1, theta.len(), |_, at| theta[at]).view(),
            &self.basis,
        );
        lifts.row(0).to_vec()
    }

    fn benefits_at(&self, theta: &[f64]) -> Vec<f64> {
        self.lifts(theta)
            .iter()
            .zip(&self.benefits)
            .map(|(lift, benefit)| lift + benefit)
            .collect()
    }

    /// Not a number, or infinite, outside the constraints.
    fn value(&self, theta: &[f64], weight: f64) -> f64 {
        let mut benefits = self.benefits_at(theta);
        let slack = self.rows.mean(&self.welfare.utilities(&benefits)) - self.welfare.tau;
        map_in_place(&mut benefits, ln);
        dot(theta, theta) - weight * (ln(slack) + self.rows.mean(&benefits))
    }

    /// Newton's step, and how fast the value falls along it.
    fn newton(&self, theta: &[f64], weight: f64) -> (Vec<f64>, f64) {
        let Welfare { alpha, tau, .. } = self.welfare;
        let benefits = self.benefits_at(theta);
        let utilities = self.welfare.utilities(&benefits);
        let (slack, people, size) = (
            self.rows.mean(&utilities) - tau,
            benefits.len(),
            theta.len(),
        );
        let along_basis = |values: Vec<f64>| -> Vec<f64> {
            let values = self.rows.row_weights.times(&values);
            (0..size)
                .map(|row| dot(self.basis.row(row), &values) / self.rows.people)
                .collect()
        };
        let of_welfare = along_basis(
            (0..people)
                .map(|i| alpha * utilities[i] / benefits[i] / slack)
                .collect(),
        );
        let of_benefits = along_basis(benefits.iter().map(|benefit| 1.0 / benefit).collect());
        let downhill: Vec<f64> = (0..size)
            .map(|row| weight * (of_welfare[row] + of_benefits[row]) - 2.0 * theta[row])
            .collect();
        let bent = Matrix::from_fn(size, people, |row, i| {
            let curvature =
                (alpha * (1.0 - alpha) * utilities[i] / slack + 1.0) / (benefits[i] * benefits[i]);
            self.basis[(row, i)] * weight * curvature * self.rows.row_weights.of(i)
                / self.rows.people
        });
        let mut hessian = Matrix::from_fn(size, size, |row, column| {
            2.0 * f64::from(row == column) + weight * of_welfare[row] * of_welfare[column]
        });
        bent.add_outer_to(&self.basis, hessian.view_mut());
        let step = Cholesky::new(&hessian, 0.0).solve(&downhill);
        let fall = dot(&step, &downhill);
        (step, fall)
    }

    fn minimise(&self) -> Result<Vec<f64>, FitError> {
        // Raising everybody this far meets the constraint with room to spare.
        let enough = exp(ln(self.welfare.tau.max(0.0)) / self.welfare.alpha);
        let mut theta = vec![0.0; self.basis.rows()];
        theta[0] = 2.0 * (enough + least(&self.benefits).abs()) + 1.0;
        let mut weight = theta[0] * theta[0];
        if !self.value(&theta, weight).is_finite() {
            return Err(FitError::Solver(
                "no finite prediction reaches that welfare; lower `model.tau`".to_owned(),
            ));
        }
        for _ in 0..MAX_ROUNDS {
            self.settle(&mut theta, weight);
            if weight <= PRECISION * dot(&theta, &theta) {
                break;
            }
            weight *= 0.2;
        }
        Ok(theta)
    }

    /// Damped Newton steps, until one would gain next to nothing.
    fn settle(&self, theta: &mut Vec<f64>, weight: f64) {
        for _ in 0..MAX_NEWTON_STEPS {
            let ((step, fall), value) = (self.newton(theta, weight), self.value(theta, weight));
            let lengths = std::iter::successors(Some(1.0), |length| Some(0.5 * length)).take(50);
            let mut trials = lengths.filter_map(|length| {
                let next: Vec<f64> = theta
                    .iter()
                    .zip(&step)
                    .map(|(at, step)| at + length * step)
                    .collect();
                (self.value(&next, weight) < value - 0.01 * length * fall).then_some(next)
            });
            let Some(next) = trials.next() else { return };
            *theta = next;
            if fall <= 1e-6 * weight {
                return;
            }
        }
    }
}
