//! Logistic regression by Newton's method, with a proximal step under an L1 term.
//!
//! The steps do not depend on the features' scales. The rows are summed in a fixed number of runs, so the
//! result does not depend on the threads.

use std::ops::Range;

use rayon::prelude::*;

use super::{Epoch, Network, descent::Holdout};
use crate::learn::dataset::{Dataset, Layout};
use crate::learn::{FitError, ProgressFn, cholesky::Cholesky};
use effortlab_numeric::matrix::{Matrix, add_multiple};
use effortlab_numeric::simd::vectorised;
use effortlab_numeric::special::{exp, ln};
use effortlab_numeric::sum::{dot, sum};

/// A step takes time cubic in the slots.
pub const MAX_SLOTS: usize = 2048;

/// The fit ends once a step promises no more than this of the mean loss.
const TOLERANCE: f64 = 1e-11;
const MAX_STEPS: u32 = 200;

/// The share by which the Hessian's diagonal is raised, so that collinear columns divide their weight.
const DAMPING: f64 = 1e-10;

/// The rows that are worked on at a time, and the sums that one vector register holds.
const BLOCK: usize = 256;
const LANES: usize = 8;

/// Minimises the mean loss plus `l1 · ‖w‖₁ + l2 · ‖w‖² / 2`, and gives a record of each step.
pub fn fit(
    network: &mut Network,
    [dataset, holdout]: [&Dataset; 2],
    [l1, l2]: [f64; 2],
    progress: ProgressFn,
) -> Result<Vec<Epoch>, FitError> {
    let layout = network.layout.clone();
    let problem = Problem::new(&layout, dataset, [l1, l2]);
    let mut now = problem.at(vec![0.0; network.parameters.len()]);
    let (mut holdout, mut history) = (Holdout::new(holdout), Vec::new());
    for step in 0.. {
        if !now.hessian.view().iter().all(|cell| cell.is_finite()) {
            return Err(FitError::Overflow);
        } else if step == MAX_STEPS {
            return Err(FitError::NotConverged(MAX_STEPS));
        } else if !progress(step.into(), MAX_STEPS.into()) {
            return Err(FitError::Interrupted);
        }
        let direction = problem.direction(&now);
        let after = |length: f64| {
            let mut weights = now.weights.clone();
            add_multiple(&mut weights, length, &direction);
            weights
        };
        let promised = problem.l1_term(&now.weights)
            - problem.l1_term(&after(1.0))
            - dot(&now.gradient, &direction);
        let next = match promised > TOLERANCE {
            true => problem.search(&now, promised, after),
            false => None,
        };
        // The last step is too small for the loss to show it, and doubles the digits of the weights.
        network.parameters = problem.uncentred(next.as_ref().map_or_else(
            || after(f64::from(promised <= TOLERANCE)),
            |next| next.weights.clone(),
        ));
        let is_last = next.is_none();
        now = next.unwrap_or(now);
        history.push(Epoch {
            loss: now.loss,
            penalty: 0.0,
            objective: now.objective,
            holdout_loss: holdout.loss(network, true),
        });
        if is_last {
            break;
        }
    }
    Ok(history)
}

struct Problem<'a> {
    layout: &'a Layout,
    dataset: &'a Dataset,
    /// A middling value of each number, which is taken off it. One far outlier would move a mean.
    centres: Vec<f64>,
    l1: f64,
    l2: f64,
}

/// The objective at some weights, of which the last is the intercept. The derivatives leave out the L1 term.
struct Point {
    weights: Vec<f64>,
    loss: f64,
    objective: f64,
    gradient: Vec<f64>,
    hessian: Matrix,
}

/// The sums of some rows. The dense columns are the intercept's and the numbers'.
struct Sums {
    loss: f64,
    /// For each dense column, the lower triangle of the Hessian; in a last row, the gradient.
    dense: Matrix,
    /// The same rows for each slot, [`LANES`] at a time.
    mixed: Vec<Vec<[f64; LANES]>>,
    /// The Hessian between the slots of two categories.
    sparse: Vec<f64>,
}

impl<'a> Problem<'a> {
    fn new(layout: &'a Layout, dataset: &'a Dataset, [l1, l2]: [f64; 2]) -> Self {
        let centre = |number: usize| {
            let values = dataset.inputs.numbers.row(number);
            let mut some = Vec::from_iter(values.iter().copied().step_by(values.len() / 256 + 1));
            some.sort_unstable_by(f64::total_cmp);
            some.get(some.len() / 2).copied().unwrap_or_default()
        };
        Self {
            layout,
            dataset,
            centres: (0..layout.numbers).map(centre).collect(),
            l1,
            l2,
        }
    }

    fn l1_term(&self, weights: &[f64]) -> f64 {
        self.l1
            * weights[..self.layout.slots]
                .iter()
                .map(|weight| weight.abs())
                .sum::<f64>()
    }

    /// The same model for numbers as they are.
    fn uncentred(&self, mut weights: Vec<f64>) -> Vec<f64> {
        weights[self.layout.slots] -= dot(&weights[..self.centres.len()], &self.centres);
        weights
    }

    /// A better point along a step, unless rounding hides every one.
    fn search(&self, now: &Point, promised: f64, after: impl Fn(f64) -> Vec<f64>) -> Option<Point> {
        let mut lengths = std::iter::successors(Some(1.0), |length| Some(length / 2.0)).take(40);
        let (mut length, mut best) = lengths.find_map(|length| {
            let point = self.at(after(length));
            (point.objective <= now.objective - 1e-4 * length * promised).then_some((length, point))
        })?;
        // Where rows are all but separated the loss falls exponentially, by more than a quadratic foresees, and
        // Newton's steps are far too short. Under an L1 term a longer step would pass the zeros.
        let mut is_short =
            self.l1 == 0.0 && promised < 1e-3 && now.objective - best.objective > 0.6 * promised;
        while is_short {
            length *= 2.0;
            let further = self.at(after(length));
            is_short = further.objective < best.objective - 0.1 * TOLERANCE;
            if is_short {
                best = further;
            }
        }
        Some(best)
    }

    /// The step to the least of the objective's quadratic model.
    fn direction(&self, now: &Point) -> Vec<f64> {
        let Point {
            weights,
            gradient,
            hessian,
            ..
        } = now;
        if self.l1 == 0.0 {
            let downhill = Vec::from_iter(gradient.iter().map(|slope| -slope));
            return Cholesky::new(hessian, 0.01 * DAMPING).solve(&downhill);
        }
        let (mut moved, mut slopes) = (weights.clone(), gradient.clone());
        for _ in 0..10_000 {
            let mut gain = 0.0;
            for slot in (0..moved.len()).filter(|slot| hessian[(*slot, *slot)] > 0.0) {
                let curvature = hessian[(slot, slot)];
                let l1 = if slot < self.layout.slots {
                    self.l1
                } else {
                    0.0
                };
                let free = moved[slot] - slopes[slot] / curvature;
                let shrunk = (free.abs() - l1 / curvature).max(0.0).copysign(free) + 0.0;
                let change = shrunk - std::mem::replace(&mut moved[slot], shrunk);
                if change != 0.0 {
                    add_multiple(&mut slopes, change, hessian.row(slot));
                    gain += curvature * change * change;
                }
            }
            if gain < 1e-7 * TOLERANCE {
                break;
            }
        }
        moved
            .iter()
            .zip(weights)
            .map(|(moved, weight)| moved - weight)
            .collect()
    }

    fn at(&self, weights: Vec<f64>) -> Point {
        let (&Layout { slots, numbers, .. }, rows) = (self.layout, self.dataset.labels.len());
        let runs = rows.div_ceil(8192).min(if slots > 256 { 2 } else { 16 });
        let of_run = |run: usize| {
            let mut sums = Sums {
                loss: 0.0,
                dense: Matrix::zeros(numbers + 2, numbers + 1),
                mixed: vec![vec![[0.0; LANES]; slots]; (numbers + 2).div_ceil(LANES)],
                sparse: vec![0.0; slots * slots],
            };
            vectorised(
                #[inline(always)]
                || {
                    self.add(
                        &weights,
                        run * rows / runs..(run + 1) * rows / runs,
                        &mut sums,
                    )
                },
            );
            sums
        };
        let all: Vec<Sums> = (0..runs).into_par_iter().map(of_run).collect();
        let people = self.dataset.weights.total(rows);
        let mean = |part: &dyn Fn(&Sums) -> f64| all.iter().map(part).sum::<f64>() / people;
        // The place among the dense columns of a slot that has one.
        let dense = |slot: usize| {
            (slot == slots)
                .then_some(0)
                .or((slot < numbers).then_some(slot + 1))
        };
        let with_dense = |row: usize, slot: usize| match dense(slot) {
            Some(column) => mean(&|sums| sums.dense[(row.max(column), row.min(column))]),
            None => mean(&|sums| sums.mixed[row / LANES][slot][row % LANES]),
        };
        let is_free = Vec::from_iter((0..=slots).map(|slot| !self.layout.blanks.contains(&slot)));
        let l2 = |slot: usize| if slot < slots { self.l2 } else { 0.0 };
        let hessian = Matrix::from_fn(slots + 1, slots + 1, |one, other| {
            match (dense(one), dense(other)) {
                _ if !(is_free[one] && is_free[other]) => 0.0,
                (row, _) if one == other => {
                    with_dense(row.unwrap_or(0), one) * (1.0 + DAMPING) + l2(one)
                }
                (Some(row), _) => with_dense(row, other),
                (_, Some(row)) => with_dense(row, one),
                _ => mean(&|sums| sums.sparse[one.max(other) * slots + one.min(other)]),
            }
        });
        let slope = |slot: usize| {
            f64::from(is_free[slot]) * with_dense(numbers + 1, slot) + l2(slot) * weights[slot]
        };
        let loss = mean(&|sums| sums.loss);
        Point {
            loss,
            objective: loss
                + self.l1_term(&weights)
                + 0.5 * self.l2 * dot(&weights[..slots], &weights[..slots]),
            gradient: (0..=slots).map(slope).collect(),
            hessian,
            weights,
        }
    }

    #[inline(always)]
    fn add(&self, weights: &[f64], rows: Range<usize>, sums: &mut Sums) {
        let (Dataset { inputs, labels, .. }, &Layout { slots, numbers, .. }) =
            (self.dataset, self.layout);
        let categories = self.layout.blanks.len();
        let mut columns = vec![[1.0; BLOCK]; numbers + 1];
        // Each dense column times the loss's second derivative, and then its first.
        let mut terms = vec![[0.0; BLOCK]; LANES * sums.mixed.len()];
        for start in rows.clone().step_by(BLOCK) {
            let block = start..rows.end.min(start + BLOCK);
            let (size, codes) = (
                block.len(),
                &inputs.codes[start * categories..block.end * categories],
            );
            let mut log_odds = [weights[slots]; BLOCK];
            for (number, column) in columns[1..].iter_mut().enumerate() {
                let (centre, weight) = (self.centres[number], weights[number]);
                let values = &inputs.numbers.row(number)[block.clone()];
                for ((centred, total), value) in column.iter_mut().zip(&mut log_odds).zip(values) {
                    *centred = value - centre;
                    *total += weight * *centred;
                }
            }
            let people = || codes.chunks_exact(categories.max(1));
            for (total, codes) in log_odds.iter_mut().zip(people()) {
                *total = codes
                    .iter()
                    .fold(*total, |sum, code| sum + weights[*code as usize]);
            }
            let (mut own, mut outcomes) = ([1.0; BLOCK], [0.0; BLOCK]);
            outcomes[..size].copy_from_slice(&labels[block.clone()]);
            if let Some(values) = self.dataset.weights.values() {
                own[..size].copy_from_slice(&values[block]);
            }
            let [mut losses, mut slopes, mut curvatures] = [[0.0; BLOCK]; 3];
            for at in 0..BLOCK {
                let sign = 2.0 * outcomes[at] - 1.0;
                let margin = sign * log_odds[at];
                let odds = exp(-margin.abs());
                let likelier = 1.0 / (1.0 + odds);
                let (miss, excess) = if margin < 0.0 {
                    (likelier, -margin)
                } else {
                    (odds * likelier, 0.0)
                };
                losses[at] = own[at] * (ln(1.0 + odds) + excess);
                slopes[at] = -own[at] * sign * miss;
                curvatures[at] = own[at] * odds * likelier * likelier;
            }
            sums.loss += sum(&losses[..size]);
            for (term, column) in terms.iter_mut().zip(&columns) {
                for at in 0..BLOCK {
                    term[at] = curvatures[at] * column[at];
                }
            }
            terms[numbers + 1] = slopes;
            for (row, term) in terms[..numbers + 2].iter().enumerate() {
                for (total, column) in sums
                    .dense
                    .row_mut(row)
                    .iter_mut()
                    .zip(&columns)
                    .take(row + 1)
                {
                    *total += dot(&term[..size], &column[..size]);
                }
            }
            for (totals, terms) in sums.mixed.iter_mut().zip(terms.as_chunks::<LANES>().0) {
                for (at, codes) in (0..BLOCK).zip(people()) {
                    let own: [f64; LANES] = std::array::from_fn(|lane| terms[lane][at]);
                    for code in codes {
                        let total = &mut totals[*code as usize];
                        *total = std::array::from_fn(|lane| total[lane] + own[lane]);
                    }
                }
            }
            for (codes, curvature) in people().zip(curvatures) {
                for (later, code) in codes.iter().enumerate() {
                    let totals = &mut sums.sparse[*code as usize * slots..];
                    codes[..later]
                        .iter()
                        .for_each(|earlier| totals[*earlier as usize] += curvature);
                }
            }
        }
    }
}
