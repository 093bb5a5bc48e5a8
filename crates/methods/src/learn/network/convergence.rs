//! Fits that take no settings, and go on until the objective stops falling.

use super::adam::Adam;
use super::descent::{Holdout, Plateau};
use super::{Epoch, Network, Objective, newton, objective::Workspace};
use crate::learn::{FitError, ProgressFn, dataset::Dataset};
use effortlab_numeric::{sum::dot, weights::Weights};

/// Fits a logistic model on all rows at once. `l1` and the objective's `l2` are divided by the number of people.
///
/// A fairness penalty has kinks, and jumps as people cross the threshold, so no line search suits it. From the
/// best fit without it, Adam takes ever smaller steps, and the best point on the way is kept.
pub fn fit_logistic(
    network: &mut Network,
    [dataset, holdout]: [&Dataset; 2],
    (objective, l1): (&Objective, f64),
    progress: ProgressFn,
) -> Result<Vec<Epoch>, FitError> {
    let rows = dataset.labels.len();
    let people = dataset.weights.size(rows) as f64;
    let (l1, l2) = (l1 / people, objective.l2 / people);
    if network.layout.slots <= newton::MAX_SLOTS {
        let history = newton::fit(network, [dataset, holdout], [l1, l2], progress)?;
        if objective.fairness.is_none() {
            return Ok(history);
        }
    }
    let objective = Objective {
        l2: l2 * rows as f64,
        ..objective.clone()
    };
    let batch = Dataset {
        weights: dataset.weights.with_mean_one(),
        ..dataset.clone()
    };
    let (slots, numbers) = (network.layout.slots, &batch.inputs.numbers);
    let scales = Vec::from_iter(
        (0..numbers.rows()).map(|number| mean_and_spread(numbers.row(number), &batch.weights)),
    );

    let mut plateau = Plateau::new(0.05, 40, 7, 1e-6);
    let mut adam = Adam::new(slots + 1, plateau.rate, 0.0);
    let (mut space, mut holdout) = (Workspace::default(), Holdout::new(holdout));
    let (mut history, mut best) = (Vec::<Epoch>::new(), (Epoch::default(), Vec::new()));
    loop {
        let mut gradient = vec![0.0; slots + 1];
        let terms = objective.evaluate(network, &batch, &mut space, &mut gradient);
        let sizes = network.parameters[..slots]
            .iter()
            .map(|weight| weight.abs());
        let epoch = Epoch {
            loss: terms.loss,
            penalty: terms.penalty,
            objective: terms.objective + l1 * sizes.sum::<f64>(),
            holdout_loss: holdout.loss(network, true),
        };
        if !epoch.objective.is_finite() {
            return Err(FitError::Overflow);
        } else if !progress(plateau.done(), plateau.stages) {
            return Err(FitError::Interrupted);
        } else if history.is_empty() || epoch.objective < best.0.objective {
            best = (epoch, network.parameters.clone());
        }
        history.push(best.0);
        if plateau.is_over(epoch.objective / history[0].objective.max(1e-3)) {
            network.parameters = best.1;
            return Ok(history);
        }
        // Adam works on the weights that standardised numbers would have.
        let weights = &mut network.parameters;
        let is_held = |slot: usize| weights[slot] == 0.0 && gradient[slot].abs() <= l1;
        let is_held = Vec::from_iter((0..slots).map(is_held));
        for slot in 0..slots {
            let side = if weights[slot] == 0.0 {
                -gradient[slot]
            } else {
                weights[slot]
            };
            gradient[slot] += l1.copysign(side);
            if let Some((mean, spread)) = scales.get(slot) {
                gradient[slot] = (gradient[slot] - mean * gradient[slots]) / spread;
            }
        }
        let mut change = vec![0.0; slots + 1];
        adam.rate = plateau.rate;
        adam.step(&mut change, &mut gradient);
        weights[slots] += change[slots];
        for slot in (0..slots).filter(|slot| !is_held[*slot]) {
            let (mean, spread) = scales.get(slot).copied().unwrap_or((0.0, 1.0));
            let moved = weights[slot] + change[slot] / spread;
            // Under an L1 term a weight stops at 0 before it changes its sign.
            let moved = if l1 > 0.0 && moved * weights[slot] < 0.0 {
                0.0
            } else {
                moved
            };
            weights[slots] -= mean * (moved - weights[slot]);
            weights[slot] = moved;
        }
    }
}

/// The spread of a constant is infinite here, which keeps its weight where it is.
fn mean_and_spread(values: &[f64], weights: &Weights) -> (f64, f64) {
    let mean = weights.mean(values).unwrap_or_default();
    let centred = Vec::from_iter(values.iter().map(|value| value - mean));
    match values.iter().all(|value| *value == values[0]) {
        true => (mean, f64::INFINITY),
        false => (
            mean,
            (dot(&weights.times(&centred), &centred) / values.len() as f64).sqrt(),
        ),
    }
}
