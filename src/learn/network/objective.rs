//! What training minimises on one batch, and its gradient.

use super::{
    Network, Pass, Surface,
    loss::{CrossEntropy, half_squared_error},
    penalty::{Membership, Penalty},
};
use crate::{
    learn::{
        inputs::Examples,
        matrix::{Matrix, add_multiple, gather},
        moves::{Freedom, Starts},
    },
    numeric::{
        simd::{map_in_place, vectorised},
        sum::dot,
    },
};

/// `(1 − λ) · loss + λ · penalty + l2 · ‖W‖² / (2 · batch size)`.
#[derive(Clone, Debug, Default)]
pub struct Objective {
    /// Whether the loss is the cross-entropy, rather than half the squared error.
    pub classifies: bool,
    pub l2: f64,
    pub constraint: Option<Constraint>,
}

/// A penalty on what the rejected can reach.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub penalty: Penalty,
    pub lambda: f64,
    pub bandwidth: f64,
    pub budget: f64,
    /// The moves allowed, in the units of the scaled inputs.
    pub freedom: Freedom,
    /// The numeric input behind each movable feature.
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
pub struct Workspace {
    plain: Pass,
    improved: Pass,
    movers: Starts,
    groups: Matrix,
    pub(super) moves: Matrix,
    scratch: Matrix,
}

impl Objective {
    /// Evaluates the objective, and adds its gradient to `gradient`.
    pub fn evaluate(
        &self,
        network: &Network,
        batch: &Examples,
        space: &mut Workspace,
        gradient: &mut [f64],
    ) -> Terms {
        network.run(&batch.inputs, &mut space.plain);
        let loss = self.loss(&mut space.plain, &batch.labels, 1.0 - self.lambda());
        network.return_to_entry(&mut space.plain, Some(gradient));
        let penalty = match &self.constraint {
            Some(constraint) => constraint.evaluate(network, batch, space, gradient),
            None => 0.0,
        };
        network.add_entry_gradient(&batch.inputs, &space.plain.slopes, gradient);
        self.terms(loss, penalty, network, batch.labels.len(), gradient)
    }

    /// The penalty's weight.
    pub(super) fn lambda(&self) -> f64 {
        self.constraint
            .as_ref()
            .map_or(0.0, |constraint| constraint.lambda)
    }

    /// Completes the objective and its gradient with the term for `l2`.
    pub(super) fn terms(
        &self,
        loss: f64,
        penalty: f64,
        network: &Network,
        people: usize,
        gradient: &mut [f64],
    ) -> Terms {
        let (lambda, shrinkage) = (self.lambda(), self.shrinkage(network, people, gradient));
        Terms {
            loss,
            penalty,
            objective: (1.0 - lambda) * loss + lambda * penalty + shrinkage,
        }
    }

    /// The mean loss of a pass. Its slopes become the derivative of `weight` times that.
    pub(super) fn loss(&self, pass: &mut Pass, labels: &[f64], weight: f64) -> f64 {
        let mut slopes = std::mem::take(&mut pass.slopes);
        slopes.reshape(1, labels.len());
        let (outputs, share) = (pass.output(), weight / labels.len() as f64);
        let total = vectorised(
            #[inline(always)]
            || match self.classifies {
                true => {
                    let mut loss = CrossEntropy::new();
                    loss.add(outputs, labels, share, slopes.row_mut(0));
                    loss.total()
                }
                false => half_squared_error(outputs, labels, share, slopes.row_mut(0)),
            },
        );
        pass.slopes = slopes;
        total / labels.len() as f64
    }

    fn shrinkage(&self, network: &Network, people: usize, gradient: &mut [f64]) -> f64 {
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
                    add_multiple(&mut gradient[layer.weights()], strength, weights);
                    squares += dot(weights, weights);
                }
                0.5 * strength * squares
            },
        )
    }
}

impl Constraint {
    /// The penalty, with who is rejected and how they move held constant. Its derivative by the first
    /// layer's sums joins the loss's, so that the inputs are walked only once for both.
    fn evaluate(
        &self,
        network: &Network,
        batch: &Examples,
        space: &mut Workspace,
        gradient: &mut [f64],
    ) -> f64 {
        let Workspace {
            plain,
            improved,
            movers,
            groups,
            moves,
            scratch,
        } = space;
        self.find_movers(plain.output(), batch, movers);
        let people = &movers.people;
        if people.is_empty() {
            return 0.0;
        }
        let units: Vec<f64> = self
            .freedom
            .movables
            .iter()
            .map(|movable| movable.unit)
            .collect();
        let mut surface = Surface::new(network, &plain.entry, &self.slots, &units, improved);
        let Ok(_exact) = self.freedom.best_moves(&mut surface, movers, moves);
        let entry = surface.entry(people.len());
        for (unit, sums) in entry.rows_mut().enumerate() {
            gather(sums, plain.entry.row(unit), people);
        }
        surface.shift(moves);

        groups.gather(&batch.groups, people);
        let attributes: Vec<Membership> = (self.groups.iter().enumerate())
            .map(|(attribute, count)| Membership {
                groups: *count,
                everybody: batch.groups.row(attribute),
                rejected: groups.row(attribute),
            })
            .collect();
        let mut slopes = std::mem::take(&mut improved.slopes);
        slopes.reshape(1, people.len());
        let penalty = self.penalty.measure(
            improved.output(),
            &attributes,
            self.bandwidth,
            slopes.row_mut(0),
            scratch,
        );
        map_in_place(slopes.row_mut(0), |slope| slope * self.lambda);
        improved.slopes = slopes;
        network.return_to_entry(improved, Some(gradient));

        let first = network.layers[0];
        scratch.reset(first.units, units.len(), 0.0);
        improved.slopes.add_outer_to(moves, scratch.view_mut());
        for unit in 0..first.units {
            for ((slot, size), slope) in self.slots.iter().zip(&units).zip(scratch.row(unit)) {
                gradient[unit * first.inputs + slot] += size * slope;
            }
            let totals = plain.slopes.row_mut(unit);
            for (person, slope) in people.iter().zip(improved.slopes.row(unit)) {
                totals[*person as usize] += slope;
            }
        }
        penalty
    }

    /// Makes `movers` the rejected, in order.
    fn find_movers(&self, log_odds: &[f64], batch: &Examples, movers: &mut Starts) {
        // Writing every person and advancing only past the rejected spares a branch that is often mispredicted.
        movers.people.resize(log_odds.len(), 0);
        let (people, mut count) = (&mut movers.people[..], 0);
        for (person, log_odds) in log_odds.iter().enumerate() {
            people[count] = person as u32;
            count += usize::from(*log_odds < 0.0);
        }
        movers.people.truncate(count);
        movers.budgets.resize(count, self.budget);
        movers.heights.resize(count, 0.0);
        gather(&mut movers.heights, log_odds, &movers.people);
        movers.values.reshape(self.slots.len(), count);
        for (values, slot) in movers.values.rows_mut().zip(&self.slots) {
            gather(values, batch.inputs.numbers.row(*slot), &movers.people);
        }
    }
}
