//! What training minimises on one batch, and its gradient.

use super::{
    Network, Pass, Surface,
    penalty::{Membership, NOT_REJECTED, Penalty},
};
use crate::{
    learn::{
        inputs::Examples,
        matrix::{Matrix, add_multiple, gather},
        moves::{Freedom, Norm, Starts},
    },
    numeric::{
        simd::{map_in_place, vectorised},
        special::{exp, ln},
        sum::{dot, sum, sum_pairs},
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
                true => cross_entropy(outputs, labels, share, slopes.row_mut(0)),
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

#[inline(always)]
fn half_squared_error(outputs: &[f64], labels: &[f64], share: f64, slopes: &mut [f64]) -> f64 {
    for ((slope, output), label) in slopes.iter_mut().zip(outputs).zip(labels) {
        *slope = share * (output - label);
    }
    0.5 * sum_pairs(outputs, labels, |output, label| {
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
            movers,
            groups,
            moves,
            scratch,
        } = space;
        self.find_movers(network, plain.output(), batch, movers);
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
            pick(sums, plain.entry.row(unit), people);
        }
        surface.shift(moves);

        find_groups(batch, movers, groups);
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
            add_back(
                plain.slopes.row_mut(unit),
                improved.slopes.row(unit),
                people,
            );
        }
        penalty
    }

    /// Who is to move: the rejected, in order. A closed-form move costs less than picking them out, so
    /// then everybody moves.
    fn find_movers(
        &self,
        network: &Network,
        log_odds: &[f64],
        batch: &Examples,
        movers: &mut Starts,
    ) {
        movers.people.clear();
        movers.people.extend(0..log_odds.len() as u32);
        if !(network.is_linear() && self.freedom.norm == Norm::Linf) {
            // Writing every person and advancing only past the rejected spares a branch that is often mispredicted.
            let (people, mut count) = (&mut movers.people[..], 0);
            for (person, log_odds) in log_odds.iter().enumerate() {
                people[count] = person as u32;
                count += usize::from(*log_odds < 0.0);
            }
            movers.people.truncate(count);
        }
        let count = movers.people.len();
        movers.budgets.resize(count, self.budget);
        movers.heights.resize(count, 0.0);
        pick(&mut movers.heights, log_odds, &movers.people);
        movers.values.reshape(self.slots.len(), count);
        for (values, slot) in movers.values.rows_mut().zip(&self.slots) {
            pick(values, batch.inputs.numbers.row(*slot), &movers.people);
        }
    }
}

/// Makes `groups` the movers' groups, in which only the rejected count.
fn find_groups(batch: &Examples, movers: &Starts, groups: &mut Matrix) {
    groups.reshape(batch.groups.rows(), movers.people.len());
    for (attribute, members) in groups.rows_mut().enumerate() {
        pick(members, batch.groups.row(attribute), &movers.people);
        vectorised(
            #[inline(always)]
            || {
                for (member, log_odds) in members.iter_mut().zip(&movers.heights) {
                    *member =
                        std::hint::select_unpredictable(*log_odds < 0.0, *member, NOT_REJECTED);
                }
            },
        );
    }
}

/// Copies the values of some people, who are in order, out of everybody's.
fn pick(target: &mut [f64], source: &[f64], people: &[u32]) {
    if people.len() == source.len() {
        return target.copy_from_slice(source);
    }
    gather(target, source, people);
}

/// Adds the values of some people, who are in order, to everybody's.
fn add_back(totals: &mut [f64], values: &[f64], people: &[u32]) {
    if people.len() == totals.len() {
        return vectorised(
            #[inline(always)]
            || add_multiple(totals, 1.0, values),
        );
    }
    for (person, value) in people.iter().zip(values) {
        totals[*person as usize] += value;
    }
}
