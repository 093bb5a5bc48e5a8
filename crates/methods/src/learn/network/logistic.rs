//! The objective of a logistic model whose moves have a closed form, in two sweeps over a batch.
//!
//! It gives what [`Objective::evaluate`] gives. But with so little arithmetic per person, that
//! would spend most of its time carrying whole rows to and from the second-level cache. Here a lane
//! of people goes through every step while it is in the first. It takes no row weights.

use std::ops::Range;

use super::batches::{Batches, Fields, LANE, Lane, unpack};
use super::{FairnessTerm, Network, Objective, clear_blanks, loss::CrossEntropy, objective::Terms};
use crate::{learn::penalty::GroupTotals, recourse::Norm};
use effortlab_numeric::{real::Real, simd::vectorised, sum::Running};

/// How many sums stay in the vector registers at once.
const ACCUMULATORS: usize = 32;

/// Memory that is reused from batch to batch.
pub struct Logistic<'a> {
    objective: &'a Objective,
    /// For each lane of people: their fields, the loss's derivative, that of the value that the
    /// penalty compares, and each action's change.
    lanes: Vec<Lane>,
    /// By attribute and group: its size, how many of it are rejected, and the total of their values.
    group_totals: Vec<Vec<[Running; 3]>>,
    /// By attribute and group, the derivative of the objective by a rejected member's value.
    group_gradients: Vec<Vec<f64>>,
    /// The gradient of each number's weight, and last of the intercept.
    sums: Vec<Running>,
}

/// The lanes of some people.
struct Block<'a> {
    people: usize,
    fields: &'a mut [Lane],
    deltas: &'a mut Lane,
    value_derivatives: &'a mut Lane,
    changes: &'a mut [Lane],
}

impl<'a> Logistic<'a> {
    /// `None` if it does not suit this fit.
    pub fn new<T: Real>(objective: &'a Objective, network: &Network<T>) -> Option<Self> {
        let fairness = objective.fairness.as_ref();
        let closed = fairness.is_none_or(|fairness| {
            fairness.penalty.is_of_improvability()
                && fairness.action_set.norm == Norm::Linf
                && fairness.class_sets.is_empty()
                && fairness.kernel.threshold == 0.5
        });
        let groups = fairness.map_or(&[][..], |fairness| &fairness.groups);
        (objective.classifies && network.is_linear() && closed).then(|| Self {
            objective,
            lanes: Vec::new(),
            group_totals: Vec::from_iter(
                groups.iter().map(|count| vec![[Running::ZERO; 3]; *count]),
            ),
            group_gradients: Vec::new(),
            sums: vec![Running::ZERO; network.layout.numbers + 1],
        })
    }

    /// Evaluates the objective on the people at these positions, and adds its gradient to `gradient`.
    pub fn evaluate<T: Real>(
        &mut self,
        network: &Network<T>,
        batches: &Batches,
        positions: Range<usize>,
        gradient: &mut [T],
    ) -> Terms {
        let people = positions.len();
        let loss =
            self.forward(&T::doubles(&network.parameters), batches, positions) / people as f64;
        let penalty = self.penalty(people);
        self.backward(&batches.fields, people, gradient);
        clear_blanks(&network.layout, network.layers[0], gradient);
        (self.objective).terms(loss, penalty, network, people, gradient)
    }

    /// Fills the lanes and the group totals, and returns the summed loss.
    fn forward(&mut self, weights: &[f64], batches: &Batches, positions: Range<usize>) -> f64 {
        let (fields, fairness) = (&batches.fields, self.objective.fairness.as_ref());
        let share = (1.0 - self.objective.lambda()) / positions.len() as f64;
        (self.group_totals.iter_mut()).for_each(|groups| groups.fill([Running::ZERO; 3]));
        let blocks = blocks(&mut self.lanes, fields, fairness, positions.len());
        vectorised(
            #[inline(always)]
            || {
                let mut loss = CrossEntropy::new();
                for (mut block, start) in blocks.zip(positions.step_by(LANE)) {
                    let people = block.people;
                    batches.fetch(start..start + people, block.fields);
                    // A quarter at a time, since a processor can wait for only a few dozen cache lines.
                    let prefetch = |quarter: usize| {
                        let first = start + LANE + quarter * LANE / 4;
                        batches.prefetch(first..first + LANE / 4);
                    };
                    prefetch(0);
                    let mut log_odds = block.log_odds(fields, weights);
                    prefetch(1);
                    let labels = &block.fields[fields.label].0;
                    loss.add(&log_odds.0[..people], labels, share, &mut block.deltas.0);
                    // The places after the last person count as accepted, and add nothing to the gradient.
                    block.deltas.0[people..].fill(0.0);
                    log_odds.0[people..].fill(0.0);
                    prefetch(2);
                    if let Some(fairness) = fairness {
                        let improved = block.improve(fairness, weights, &log_odds);
                        block.add_totals(
                            fairness,
                            fields,
                            [&log_odds, &improved],
                            &mut self.group_totals,
                        );
                    }
                    prefetch(3);
                }
                loss.total()
            },
        )
    }

    /// Fills `group_gradients`, and returns the penalty.
    fn penalty(&mut self, people: usize) -> f64 {
        let Some(fairness) = &self.objective.fairness else {
            return 0.0;
        };
        let mut penalty = 0.0;
        self.group_gradients.clear();
        for groups in &self.group_totals {
            let group_totals =
                Vec::from_iter(groups.iter().map(|[size, rejected, total]| GroupTotals {
                    size: size.total(),
                    rejected: rejected.total(),
                    total: total.total(),
                }));
            let (cost, mut group_gradients) =
                fairness.penalty.compare(&group_totals, people as f64);
            group_gradients
                .iter_mut()
                .for_each(|derivative| *derivative *= fairness.lambda);
            self.group_gradients.push(group_gradients);
            penalty += cost;
        }
        penalty
    }

    fn backward<T: Real>(&mut self, fields: &Fields, people: usize, gradient: &mut [T]) {
        let fairness = self.objective.fairness.as_ref();
        let slots = fairness.map_or(&[][..], |fairness| &fairness.slots);
        self.sums.fill(Running::ZERO);
        let (numbers, intercept) = self.sums.split_at_mut(fields.label);
        let blocks = blocks(&mut self.lanes, fields, fairness, people);
        vectorised(
            #[inline(always)]
            || {
                for block in blocks {
                    let mut deltas = *block.deltas;
                    if fairness.is_some() {
                        let penalty_deltas = block.penalty_deltas(fields, &self.group_gradients);
                        for (slot, changes) in slots.iter().zip(&*block.changes) {
                            numbers[*slot].add_pairs(&penalty_deltas.0, &changes.0, |a, b| a * b);
                        }
                        for at in 0..LANE {
                            deltas.0[at] += penalty_deltas.0[at];
                        }
                    }
                    for (sum, values) in numbers.iter_mut().zip(&*block.fields) {
                        sum.add_pairs(&deltas.0, &values.0, |a, b| a * b);
                    }
                    intercept[0].add_pairs(&deltas.0, &deltas.0, |delta, _| delta);
                    block.add_to_categories(fields, &deltas, gradient);
                }
            },
        );
        for (delta, sum) in gradient.iter_mut().zip(numbers) {
            *delta += T::of(sum.total());
        }
        gradient[gradient.len() - 1] += T::of(intercept[0].total());
    }
}

/// Cuts `lanes` into the blocks of a batch.
#[inline(always)]
fn blocks<'a>(
    lanes: &'a mut Vec<Lane>,
    fields: &Fields,
    fairness: Option<&FairnessTerm>,
    people: usize,
) -> impl Iterator<Item = Block<'a>> {
    let count = fields.count;
    let size = count + 2 + fairness.map_or(0, |fairness| fairness.slots.len());
    lanes.resize(lanes.len().max(size * people.div_ceil(LANE)), Lane::ZERO);
    let starts = (0..people).step_by(LANE);
    (lanes.chunks_exact_mut(size).zip(starts)).filter_map(move |(lanes, start)| {
        let (fields, rest) = lanes.split_at_mut(count);
        let ([deltas, value_derivatives], changes) = rest.split_first_chunk_mut()?;
        Some(Block {
            people: LANE.min(people - start),
            fields,
            deltas,
            value_derivatives,
            changes,
        })
    })
}

/// Adds each person's weights in these pairs of categories to their sum.
#[inline(always)]
fn add_weights(pairs: &[Lane], weights: &[f64], sums: &mut Lane) {
    if pairs.is_empty() {
        return;
    }
    for (at, sum) in sums.0.iter_mut().enumerate() {
        *sum = pairs.iter().fold(*sum, |sum, pair| {
            let [first, second] = unpack(pair.0[at]);
            sum + (weights[first] + weights[second])
        });
    }
}

/// Adds each person's delta to the gradient of their levels in these pairs of categories. Most people
/// share a level, and each addition to it waits for the one before; several categories fill the wait.
#[inline(always)]
fn add_deltas<T: Real>(pairs: &[Lane], deltas: &Lane, gradient: &mut [T]) {
    if pairs.is_empty() {
        return;
    }
    for (at, &delta) in deltas.0.iter().enumerate() {
        for pair in pairs {
            let [first, second] = unpack(pair.0[at]);
            gradient[first] += T::of(delta);
            gradient[second] += T::of(delta);
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn log_odds(&self, fields: &Fields, weights: &[f64]) -> Lane {
        let mut sums = Lane::ZERO;
        for (part, sums) in sums
            .0
            .as_chunks_mut::<ACCUMULATORS>()
            .0
            .iter_mut()
            .enumerate()
        {
            let mut held = [weights[weights.len() - 1]; ACCUMULATORS];
            for (values, &weight) in self.fields[..fields.label].iter().zip(weights) {
                for (sum, value) in held
                    .iter_mut()
                    .zip(&values.0.as_chunks::<ACCUMULATORS>().0[part])
                {
                    *sum = value.mul_add(weight, *sum);
                }
            }
            *sums = held;
        }
        let (paired, lone) = self.fields[fields.codes.clone()].split_at(fields.categories / 2);
        let (sixes, rest) = paired.as_chunks::<3>();
        for six in sixes {
            add_weights(six, weights, &mut sums);
        }
        add_weights(rest, weights, &mut sums);
        for codes in lone {
            for (sum, code) in sums.0.iter_mut().zip(&codes.0) {
                *sum += weights[unpack(*code)[0]];
            }
        }
        sums
    }

    /// Makes everybody's best move, which is quicker than picking out the rejected, and returns the
    /// log-odds after it.
    #[inline(always)]
    fn improve(&mut self, fairness: &FairnessTerm, weights: &[f64], log_odds: &Lane) -> Lane {
        let mut improved = *log_odds;
        let actions = fairness.action_set.actions.iter().zip(&fairness.slots);
        for ((action, slot), changes) in actions.zip(&mut *self.changes) {
            let (weight, values) = (weights[*slot], self.fields[*slot]);
            let Some(limit) = action.limit(weight) else {
                *changes = Lane::ZERO;
                continue;
            };
            for at in 0..LANE {
                changes.0[at] = action.unit * limit(values.0[at], fairness.budget);
                improved.0[at] = changes.0[at].mul_add(weight, improved.0[at]);
            }
        }
        improved
    }

    #[inline(always)]
    fn add_totals(
        &mut self,
        fairness: &FairnessTerm,
        fields: &Fields,
        [log_odds, improved]: [&Lane; 2],
        group_totals: &mut [Vec<[Running; 3]>],
    ) {
        let (mut values, mut deltas, mut rejected) = (Lane::ZERO, Lane::ZERO, Lane::ZERO);
        let FairnessTerm {
            penalty, kernel, ..
        } = *fairness;
        penalty.fill_values(&improved.0, kernel, &mut values.0, &mut deltas.0);
        for at in 0..LANE {
            let counts = log_odds.0[at] < 0.0;
            let (value, delta) = (values.0[at], deltas.0[at]);
            rejected.0[at] = if counts { 1.0 } else { 0.0 };
            values.0[at] = if counts { value } else { 0.0 };
            self.value_derivatives.0[at] = if counts { delta } else { 0.0 };
        }
        for (field, groups) in fields.groups.iter().zip(group_totals) {
            let members = &self.fields[*field].0;
            for (group, [size, count, total]) in groups.iter_mut().enumerate() {
                let own = |value, member| if member == group as f64 { value } else { 0.0 };
                size.add_pairs(&members[..self.people], members, |_, member| {
                    own(1.0, member)
                });
                count.add_pairs(&rejected.0, members, own);
                total.add_pairs(&values.0, members, own);
            }
        }
    }

    /// The derivative of the weighted penalty by each person's improved log-odds.
    #[inline(always)]
    fn penalty_deltas(&self, fields: &Fields, group_gradients: &[Vec<f64>]) -> Lane {
        let mut penalty_deltas = Lane::ZERO;
        for (field, group_gradients) in fields.groups.iter().zip(group_gradients) {
            let members = &self.fields[*field].0;
            // Without AVX-512, a load under the condition would keep the loop from vectorising.
            for (group, &derivative) in group_gradients.iter().enumerate() {
                for (total, member) in penalty_deltas.0.iter_mut().zip(members) {
                    *total += if *member == group as f64 {
                        derivative
                    } else {
                        0.0
                    };
                }
            }
        }
        for at in 0..LANE {
            penalty_deltas.0[at] *= self.value_derivatives.0[at];
        }
        penalty_deltas
    }

    #[inline(always)]
    fn add_to_categories<T: Real>(&self, fields: &Fields, deltas: &Lane, gradient: &mut [T]) {
        let (paired, lone) = self.fields[fields.codes.clone()].split_at(fields.categories / 2);
        let (sixes, rest) = paired.as_chunks::<3>();
        for six in sixes {
            add_deltas(six, deltas, gradient);
        }
        add_deltas(rest, deltas, gradient);
        for codes in lone {
            for (delta, code) in deltas.0.iter().zip(&codes.0) {
                gradient[unpack(*code)[0]] += T::of(*delta);
            }
        }
    }
}
