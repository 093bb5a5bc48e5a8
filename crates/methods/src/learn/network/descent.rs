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

/// Minibatch Adam for a fixed number of epochs, as papers state it, for `logistic` and `mlp` models.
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

/// A learning rate that falls each time the objective has stopped falling.
pub(super) struct Plateau {
    pub rate: f64,
    pub stages: u64,
    left: u64,
    /// The objective must fall by `tolerance` within so many looks at it.
    patience: usize,
    tolerance: f64,
    mark: f64,
    waited: usize,
}

impl Plateau {
    pub fn new(rate: f64, patience: usize, stages: u64, tolerance: f64) -> Self {
        Self {
            rate,
            stages,
            left: stages,
            patience,
            tolerance,
            mark: f64::INFINITY,
            waited: 0,
        }
    }

    pub fn done(&self) -> u64 {
        self.stages - self.left
    }

    /// Takes in the latest objective, and says whether it has stopped falling at the lowest rate too.
    pub fn is_over(&mut self, objective: f64) -> bool {
        self.waited += 1;
        if objective < self.mark - self.tolerance {
            (self.mark, self.waited) = (objective, 0);
        } else if self.waited == self.patience {
            (self.rate, self.left, self.waited) = (self.rate / 3.0, self.left - 1, 0);
        }
        self.left == 0
    }
}

/// Trains `network` from a random start, and returns its history. Without an `optimizer` it takes the inputs and
/// a numeric label to be standardised, and goes on until the objective stops falling.
pub fn fit<T: Real>(
    network: &mut Network<T>,
    [dataset, holdout]: [&Dataset; 2],
    objective: &Objective,
    optimizer: Option<&Optimizer>,
    random: &mut Random,
    progress: ProgressFn,
) -> Result<Vec<Epoch>, FitError> {
    network.randomise(random);
    let (is_fixed, optimizer) = (optimizer.is_some(), &optimizer.cloned().unwrap_or_default());
    let epochs = Epochs::new(
        &dataset.weights,
        dataset.labels.len(),
        [optimizer.epochs, optimizer.batch],
    );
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
    let steps = people.div_ceil(optimizer.batch.max(1));
    let mut plateau = Plateau::new(optimizer.rate, 50_usize.div_ceil(steps).max(5), 3, 1e-3);
    for done in 0.. {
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
        epoch.holdout_loss = holdout.loss(network, objective.classifies);
        history.push(epoch);
        let (is_over, (part, whole)) = match is_fixed {
            true => (
                done + 1 >= optimizer.epochs,
                (done as u64 + 1, optimizer.epochs as u64),
            ),
            // The loss must not look settled only because a penalty has most of the weight.
            false => (
                plateau.is_over(epoch.objective / (1.0 - objective.lambda()).max(0.01)),
                (plateau.done(), plateau.stages),
            ),
        };
        adam.rate = plateau.rate;
        if !progress(part, whole) {
            return Err(FitError::Interrupted);
        } else if is_over {
            break;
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
pub(super) struct Holdout<T> {
    blocks: Vec<(Inputs, Vec<f64>, Weights)>,
    people: usize,
    pass: Activations<T>,
}

impl<T: Real> Holdout<T> {
    pub fn new(dataset: &Dataset) -> Self {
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

    pub fn loss(&mut self, network: &Network<T>, classifies: bool) -> Option<f64> {
        let objective = Objective {
            classifies,
            ..Objective::default()
        };
        let mut total = 0.0;
        for (inputs, labels, weights) in &self.blocks {
            network.run(inputs, &mut self.pass);
            total += objective.loss(&mut self.pass, labels, weights, 1.0) * labels.len() as f64;
        }
        (self.people > 0).then(|| total / self.people as f64)
    }
}
