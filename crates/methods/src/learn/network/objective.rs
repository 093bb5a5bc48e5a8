//! What training minimises on one batch, and its gradient.

use super::loss::{CrossEntropy, half_squared_error, weighted};
use super::{Activations, Network, NetworkScorer};
use crate::learn::dataset::Dataset;
use crate::learn::penalty::Kernel;
use crate::learn::penalty::{Membership, Penalty};
use crate::recourse::{ActionSet, StartPoints};
use effortlab_numeric::matrix::{Matrix, add_multiple, gather};
use effortlab_numeric::simd::{map_in_place, vectorised};
use effortlab_numeric::{real::Real, sum::dot, weights::Weights};

/// `(1 − λ) · loss + λ · penalty + l2 · ‖W‖² / (2 · batch size)`.
#[derive(Clone, Debug, Default)]
pub struct Objective {
    /// Whether the loss is the cross-entropy, rather than half the squared error.
    pub classifies: bool,
    pub l2: f64,
    pub fairness: Option<FairnessTerm>,
}

/// The fairness penalty, with the moves that the rejected may make.
#[derive(Clone, Debug)]
pub struct FairnessTerm {
    pub penalty: Penalty,
    pub lambda: f64,
    pub kernel: Kernel,
    pub budget: f64,
    /// The moves allowed, in the units of the scaled inputs.
    pub action_set: ActionSet,
    /// If units differ by group: the same moves in each class's units. A batch's groups then end with a row of classes.
    pub class_sets: Vec<ActionSet>,
    /// The numeric input behind each action.
    pub slots: Vec<usize>,
    /// The number of groups of each attribute.
    pub groups: Vec<usize>,
}

/// The parts of the objective on one batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub loss: f64,
    pub penalty: f64,
    pub objective: f64,
}

/// Memory that is reused from batch to batch.
#[derive(Default)]
pub struct Workspace<T = f64> {
    plain: Activations<T>,
    improved: Activations<T>,
    rejected: StartPoints,
    groups: Matrix,
    pub(super) moves: Matrix,
    scratch: Matrix,
}

impl Objective {
    /// Evaluates the objective, and adds its gradient to `gradient`.
    pub fn evaluate<T: Real>(
        &self,
        network: &Network<T>,
        batch: &Dataset,
        space: &mut Workspace<T>,
        gradient: &mut [T],
    ) -> Terms {
        network.run(&batch.inputs, &mut space.plain);
        let loss = self.loss(
            &mut space.plain,
            &batch.labels,
            &batch.weights,
            1.0 - self.lambda(),
        );
        let baseline = (self.fairness.as_ref()).filter(|term| !term.penalty.is_of_improvability());
        let baseline = baseline.map(|term| {
            let mut deltas = std::mem::take(&mut space.plain.output_deltas);
            let penalty = term.baseline(
                network,
                (batch, &space.plain.output()),
                &mut deltas,
                gradient,
            );
            space.plain.output_deltas = deltas;
            penalty
        });
        network.backward_to_first_layer(&mut space.plain, Some(gradient));
        let penalty = match (baseline, &self.fairness) {
            (Some(penalty), _) => penalty,
            (None, Some(fairness)) => fairness.evaluate(network, batch, space, gradient),
            (None, None) => 0.0,
        };
        network.add_first_layer_gradient(&batch.inputs, &space.plain.deltas, gradient);
        self.terms(loss, penalty, network, batch.labels.len(), gradient)
    }

    /// The penalty's weight.
    pub(super) fn lambda(&self) -> f64 {
        self.fairness
            .as_ref()
            .map_or(0.0, |fairness| fairness.lambda)
    }

    /// Completes the objective and its gradient with the term for `l2`.
    pub(super) fn terms<T: Real>(
        &self,
        loss: f64,
        penalty: f64,
        network: &Network<T>,
        people: usize,
        gradient: &mut [T],
    ) -> Terms {
        let (lambda, l2_term) = (self.lambda(), self.l2_term(network, people, gradient));
        Terms {
            loss,
            penalty,
            objective: (1.0 - lambda) * loss + lambda * penalty + l2_term,
        }
    }

    /// The mean loss of a pass. Its deltas become the derivative of `weight` times that.
    ///
    /// Row weights have a mean of 1 over all batches. Dividing by one batch's own total would bias the gradient.
    pub(super) fn loss<T: Real>(
        &self,
        pass: &mut Activations<T>,
        labels: &[f64],
        rows: &Weights,
        weight: f64,
    ) -> f64 {
        let mut deltas = std::mem::take(&mut pass.output_deltas);
        deltas.resize(labels.len(), 0.0);
        let (outputs, share) = (&*pass.output(), weight / labels.len() as f64);
        let total = vectorised(
            #[inline(always)]
            || match (rows.values(), self.classifies) {
                (Some(rows), classifies) => {
                    weighted(classifies, [outputs, labels, rows], share, &mut deltas)
                }
                (None, true) => {
                    let mut loss = CrossEntropy::new();
                    loss.add(outputs, labels, share, &mut deltas);
                    loss.total()
                }
                (None, false) => half_squared_error(outputs, labels, share, &mut deltas),
            },
        );
        pass.output_deltas = deltas;
        total / labels.len() as f64
    }

    fn l2_term<T: Real>(&self, network: &Network<T>, people: usize, gradient: &mut [T]) -> f64 {
        if self.l2 == 0.0 {
            return 0.0;
        }
        let strength = self.l2 / people as f64;
        vectorised(
            #[inline(always)]
            || {
                let mut squares = 0.0;
                for layer in &network.layers {
                    let weights = &network.parameters[layer.weights()];
                    add_multiple(&mut gradient[layer.weights()], T::of(strength), weights);
                    squares += dot(weights, weights);
                }
                0.5 * strength * squares
            },
        )
    }
}

impl FairnessTerm {
    /// The log-odds under which a person is rejected.
    pub(super) fn boundary(&self) -> f64 {
        libm::log(self.kernel.threshold / (1.0 - self.kernel.threshold))
    }

    /// The penalty, with who is rejected and how they move held constant. Its derivative by the first
    /// layer's sums joins the loss's, so that the inputs are walked only once for both.
    fn evaluate<T: Real>(
        &self,
        network: &Network<T>,
        batch: &Dataset,
        space: &mut Workspace<T>,
        gradient: &mut [T],
    ) -> f64 {
        let Workspace {
            plain,
            improved,
            rejected,
            groups,
            moves,
            scratch,
        } = space;
        self.find_rejected(&plain.output(), batch, rejected);
        let people = &rejected.people;
        if people.is_empty() {
            return 0.0;
        }
        let units = self.action_set.units();
        if !self.class_sets.is_empty() {
            let classes = batch.groups.row(self.groups.len());
            self.best_moves_by_class(network, &plain.first_layer, classes, rejected, moves);
        }
        let mut scorer =
            NetworkScorer::new(network, &plain.first_layer, &self.slots, &units, improved);
        if self.class_sets.is_empty() {
            let Ok(_exact) = self.action_set.best_moves(&mut scorer, rejected, moves);
        }
        let first_layer = scorer.first_layer(people.len());
        for (unit, sums) in first_layer.rows_mut().enumerate() {
            gather(sums, plain.first_layer.row(unit), people);
        }
        scorer.shift(moves);

        groups.gather(&batch.groups, people);
        let of_rejected = batch.weights.take(people.iter().map(|row| *row as usize));
        let row_weights = batch
            .weights
            .values()
            .zip(of_rejected.values())
            .map(Into::into);
        let attributes: Vec<Membership> = (self.groups.iter().enumerate())
            .map(|(attribute, count)| Membership {
                groups: *count,
                everybody: batch.groups.row(attribute),
                rejected: groups.row(attribute),
                row_weights,
            })
            .collect();
        let mut deltas = std::mem::take(&mut improved.output_deltas);
        deltas.resize(people.len(), 0.0);
        let penalty = self.penalty.measure(
            &improved.output(),
            &attributes,
            self.kernel,
            &mut deltas,
            scratch,
        );
        map_in_place(&mut deltas, |delta| delta * self.lambda);
        improved.output_deltas = deltas;
        network.backward_to_first_layer(improved, Some(gradient));

        let first = network.layers[0];
        let by_shift = &mut improved.scratch;
        by_shift.reset(first.units, units.len(), T::zero());
        improved
            .deltas
            .add_outer_to(&moves.cast(), by_shift.view_mut());
        for unit in 0..first.units {
            for ((slot, size), delta) in self.slots.iter().zip(&units).zip(by_shift.row(unit)) {
                gradient[unit * first.inputs + slot] += T::of(*size) * *delta;
            }
            let totals = plain.deltas.row_mut(unit);
            for (person, delta) in people.iter().zip(improved.deltas.row(unit)) {
                totals[*person as usize] += *delta;
            }
        }
        penalty
    }

    /// Searches each class in its own units, and states the moves in those of `action_set`.
    fn best_moves_by_class<T: Real>(
        &self,
        network: &Network<T>,
        first_layer: &Matrix<T>,
        classes: &[f64],
        rejected: &StartPoints,
        moves: &mut Matrix,
    ) {
        let mut members = vec![Vec::new(); self.class_sets.len()];
        for (person, at) in rejected.people.iter().zip(0..) {
            members[classes[*person as usize] as usize].push(at);
        }
        moves.reshape(self.slots.len(), rejected.people.len());
        let (mut pass, mut own) = (Activations::default(), Matrix::default());
        for (set, members) in self
            .class_sets
            .iter()
            .zip(&members)
            .filter(|(_, members)| !members.is_empty())
        {
            let units = set.units();
            let mut scorer =
                NetworkScorer::new(network, first_layer, &self.slots, &units, &mut pass);
            let Ok(_exact) = set.best_moves(&mut scorer, &rejected.take(members), &mut own);
            for (action, (unit, common)) in units.iter().zip(&self.action_set.actions).enumerate() {
                for (at, change) in members.iter().zip(own.row(action)) {
                    moves.row_mut(action)[*at as usize] = change * unit / common.unit;
                }
            }
        }
    }

    /// Makes `rejected` the rejected, in order.
    fn find_rejected(&self, log_odds: &[f64], batch: &Dataset, rejected: &mut StartPoints) {
        // Writing every person and advancing only past the rejected spares a branch that is often mispredicted.
        rejected.people.resize(log_odds.len(), 0);
        let (people, mut count, boundary) = (&mut rejected.people[..], 0, self.boundary());
        for (person, log_odds) in log_odds.iter().enumerate() {
            people[count] = person as u32;
            count += usize::from(*log_odds < boundary);
        }
        rejected.people.truncate(count);
        rejected.budgets.resize(count, self.budget);
        rejected.scores.resize(count, 0.0);
        gather(&mut rejected.scores, log_odds, &rejected.people);
        rejected.values.reshape(self.slots.len(), count);
        for (values, slot) in rejected.values.rows_mut().zip(&self.slots) {
            gather(values, batch.inputs.numbers.row(*slot), &rejected.people);
        }
    }
}
