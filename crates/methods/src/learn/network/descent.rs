//! Minibatch training.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::adam::{Adam, zeros};
use super::objective::Workspace;
use super::{Activations, BLOCK, Epochs, Network, Objective, batches::Batches, logistic::Logistic};
use crate::learn::dataset::{Dataset, Inputs};
use crate::learn::{FitError, ProgressFn};
use effortlab_numeric::{matrix::gather, random::Random, real::Real, sum::dot, weights::Weights};

/// A fit that ends this many times worse than it began has diverged, even if its numbers are finite.
const DIVERGENCE_RATIO: f64 = 100.0;

/// Minibatch Adam, for `logistic` and `mlp` models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Optimizer {
    /// Learning rate, above 0.
    pub rate: f64,
    /// Number of passes over the training rows, from 1 to 1,000,000.
    pub epochs: usize,
    /// Minibatch size, at least 1; under `count`, in people. The rows are shuffled before each epoch.
    pub batch: usize,
    /// Weight decay as in PyTorch's Adam: an L2 term on weights and biases, added to the gradient; 0 or more.
    pub weight_decay: f64,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self {
            rate: 0.01,
            epochs: 200,
            batch: 256,
            weight_decay: 0.0,
        }
    }
}

/// One epoch: means over its batches, weighted by their sizes, and the loss of the held-out rows at its end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Epoch {
    pub loss: f64,
    pub penalty: f64,
    pub objective: f64,
    pub holdout_loss: Option<f64>,
}

/// Trains `network` from a random start, and returns its history.
pub fn fit<T: Real>(
    network: &mut Network<T>,
    [dataset, holdout]: [&Dataset; 2],
    objective: &Objective,
    optimizer: &Optimizer,
    random: &mut Random,
    progress: ProgressFn,
) -> Result<Vec<Epoch>, FitError> {
    network.randomise(random);
    let epochs = Epochs::new(&dataset.weights, dataset.labels.len(), optimizer.batch);
    let people = epochs.length;
    let objective = &Objective {
        l2: objective.l2 * epochs.l2_factor,
        ..objective.clone()
    };
    let mut batches = Batches::new(dataset, &epochs, random);
    let mut gradient = zeros(network.parameters.len());
    let mut adam = Adam::new(gradient.len(), optimizer.rate, optimizer.weight_decay);
    let (mut batch, mut space) = (Dataset::default(), Workspace::default());
    let mut logistic =
        Logistic::new(objective, network).filter(|_| epochs.weights == Weights::Equal);
    let mut holdout = Holdout::new(holdout);
    let mut untrained = None;
    let mut history = Vec::new();
    for done in 0..optimizer.epochs {
        if epochs.is_sampled() {
            batches.visit(epochs.rows(random.uniform()));
        }
        batches.shuffle();
        let mut epoch = Epoch::default();
        for start in (0..people).step_by(optimizer.batch.max(1)) {
            let positions = start..people.min(start.saturating_add(optimizer.batch));
            let share = positions.len() as f64 / people as f64;
            let terms = match &mut logistic {
                Some(logistic) => logistic.evaluate(network, &batches, positions, &mut gradient),
                None => {
                    batches.fill(positions, &mut batch);
                    objective.evaluate(network, &batch, &mut space, &mut gradient)
                }
            };
            if !terms.objective.is_finite() {
                return Err(overflow(done + 1));
            }
            untrained.get_or_insert(terms.objective);
            epoch.loss += share * terms.loss;
            epoch.penalty += share * terms.penalty;
            epoch.objective += share * terms.objective;
            adam.step(&mut network.parameters, &mut gradient);
        }
        epoch.holdout_loss = holdout.loss(network, objective);
        history.push(epoch);
        if !progress(done as u64 + 1, optimizer.epochs as u64) {
            return Err(FitError::Interrupted);
        }
    }
    if !(adam.is_finite()
        && network
            .parameters
            .iter()
            .all(|parameter| parameter.is_finite()))
    {
        return Err(overflow(history.len()));
    }
    // The first batch may be a lucky one, so the baseline is at least the loss of a network of zeros.
    let of_zeros = match objective.classifies {
        true => std::f64::consts::LN_2,
        false => {
            let Dataset {
                labels, weights, ..
            } = dataset;
            0.5 * dot(&weights.times(labels), labels) / weights.total(labels.len())
        }
    };
    let began = untrained.map_or(of_zeros, |first| first.max(of_zeros));
    match history.last() {
        Some(last) if last.objective > DIVERGENCE_RATIO * began => Err(FitError::Diverged {
            epoch: history.len(),
            symptom: format!(
                "its objective grew from {began:.2e} to {:.2e}",
                last.objective
            ),
        }),
        _ => Ok(history),
    }
}

fn overflow(epoch: usize) -> FitError {
    FitError::Diverged {
        epoch,
        symptom: "its numbers are no longer finite".to_owned(),
    }
}

/// The held-out rows, cut into blocks once for all epochs.
struct Holdout<T> {
    blocks: Vec<(Inputs, Vec<f64>, Weights)>,
    people: usize,
    pass: Activations<T>,
}

impl<T: Real> Holdout<T> {
    fn new(dataset: &Dataset) -> Self {
        let weights = dataset.weights.with_mean_one();
        let blocks = dataset.inputs.blocks(BLOCK).into_iter().map(|people| {
            let mut labels = vec![0.0; people.len()];
            gather(&mut labels, &dataset.labels, &people);
            let weights = weights.take(people.iter().map(|row| *row as usize));
            (dataset.inputs.take(&people), labels, weights)
        });
        Self {
            blocks: blocks.collect(),
            people: dataset.labels.len(),
            pass: Activations::default(),
        }
    }

    fn loss(&mut self, network: &Network<T>, objective: &Objective) -> Option<f64> {
        let mut total = 0.0;
        for (inputs, labels, weights) in &self.blocks {
            network.run(inputs, &mut self.pass);
            total += objective.loss(&mut self.pass, labels, weights, 1.0) * labels.len() as f64;
        }
        (self.people > 0).then(|| total / self.people as f64)
    }
}
