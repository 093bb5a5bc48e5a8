//! What training minimises on one batch, and its gradient.

use super::{
    Network, Pass, Surface,
    penalty::{Membership, Penalty},
};
use crate::{
    learn::{
        inputs::Examples,
        matrix::{Matrix, add_multiple, gather},
        moves::{Freedom, Starts},
    },
    numeric::{
        simd::vectorised,
        special::{exp, ln},
        sum::{dot, sum},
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
    rejected: Starts,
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
        let lambda = self
            .constraint
            .as_ref()
            .map_or(0.0, |constraint| constraint.lambda);
        network.run(&batch.inputs, &mut space.plain);
        let loss = self.loss(&mut space.plain, &batch.labels, 1.0 - lambda);
        network.return_to_entry(&mut space.plain, Some(gradient));
        let penalty = match &self.constraint {
            Some(constraint) => constraint.evaluate(network, batch, space, gradient),
            None => 0.0,
        };
        network.add_entry_gradient(&batch.inputs, &space.plain.slopes, gradient);
        let shrinkage = self.shrinkage(network, batch.labels.len(), gradient);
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
                true => cross_entropy(outputs, labels, share, slopes.cells_mut()),
                false => half_squared_error(outputs, labels, share, slopes.cells_mut()),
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

#[inline(always)]
fn half_squared_error(outputs: &[f64], labels: &[f64], share: f64, slopes: &mut [f64]) -> f64 {
    for ((slope, output), label) in slopes.iter_mut().zip(outputs).zip(labels) {
        *slope = share * (output - label);
    }
    0.5 * crate::numeric::sum::sum_pairs(outputs, labels, |output, label| {
        (output - label) * (output - label)
    })
}

/// A person's loss is `ln(1 + e^−|t|)`, plus `|t|` if `t` has the wrong sign. The terms under the
/// logarithm are at most 2, so hundreds can be multiplied before one logarithm is taken.
#[inline(always)]
fn cross_entropy(outputs: &[f64], labels: &[f64], share: f64, slopes: &mut [f64]) -> f64 {
    const RUN: usize = 64;
    const RUNS_PER_LOGARITHM: usize = 512;
    let mut total = 0.0;
    let long = RUN * RUNS_PER_LOGARITHM;
    for ((outputs, labels), slopes) in outputs
        .chunks(long)
        .zip(labels.chunks(long))
        .zip(slopes.chunks_mut(long))
    {
        let (mut products, mut excesses) = ([1.0; RUN], [0.0; RUN]);
        for ((outputs, labels), slopes) in outputs
            .chunks(RUN)
            .zip(labels.chunks(RUN))
            .zip(slopes.chunks_mut(RUN))
        {
            let people = outputs.iter().zip(labels).zip(slopes);
            for (((&output, label), slope), (product, excess)) in
                people.zip(products.iter_mut().zip(&mut excesses))
            {
                let odds = exp(-output.abs());
                let (numerator, positive_part) = if output < 0.0 {
                    (odds, 0.0)
                } else {
                    (1.0, output)
                };
                *slope = share * (numerator / (1.0 + odds) - label);
                *product *= 1.0 + odds;
                *excess += positive_part - label * output;
            }
        }
        for (excess, product) in excesses.iter_mut().zip(products) {
            *excess += ln(product);
        }
        total += sum(&excesses);
    }
    total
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
            rejected,
            groups,
            moves,
            scratch,
        } = space;
        self.find_rejected(plain.output(), batch, rejected);
        let people = &rejected.people;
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
        let Ok(_exact) = self.freedom.best_moves(&mut surface, rejected, moves);
        surface.visit(people, moves);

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
            slopes.cells_mut(),
            scratch,
        );
        crate::numeric::simd::map_in_place(slopes.cells_mut(), |slope| slope * self.lambda);
        improved.slopes = slopes;
        network.return_to_entry(improved, Some(gradient));

        let first = network.layers[0];
        scratch.reshape(first.units, units.len());
        scratch.cells_mut().fill(0.0);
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

    fn find_rejected(&self, log_odds: &[f64], batch: &Examples, rejected: &mut Starts) {
        // Writing every person and advancing only past the rejected spares a branch that is often mispredicted.
        rejected.people.resize(log_odds.len(), 0);
        let mut count = 0;
        let people = &mut rejected.people[..];
        for (person, log_odds) in log_odds.iter().enumerate() {
            people[count] = person as u32;
            count += usize::from(*log_odds < 0.0);
        }
        rejected.people.truncate(count);
        rejected.budgets.resize(count, self.budget);
        rejected.heights.resize(count, 0.0);
        gather(&mut rejected.heights, log_odds, &rejected.people);
        rejected.values.reshape(self.slots.len(), count);
        for (movable, slot) in self.slots.iter().enumerate() {
            gather(
                rejected.values.row_mut(movable),
                batch.inputs.numbers.row(*slot),
                &rejected.people,
            );
        }
    }
}
