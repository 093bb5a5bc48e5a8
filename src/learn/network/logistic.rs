//! The objective of a logistic model whose moves have a closed form, in two sweeps over a batch.
//!
//! It gives what [`Objective::evaluate`] gives. But with so little arithmetic per person, that
//! would spend most of its time carrying whole rows to and from the second-level cache. Here a lane
//! of people goes through every step while it is in the first.

use std::ops::Range;

use super::{
    Constraint, Network, Objective,
    batches::{Batches, Fields, LANE, Lane, unpack},
    clear_blanks,
    loss::CrossEntropy,
    objective::Terms,
    penalty::Tally,
};
use crate::{
    learn::moves::Norm,
    numeric::{simd::vectorised, sum::Running},
};

/// How many sums stay in the vector registers at once.
const HELD: usize = 32;

/// Memory that is reused from batch to batch.
pub struct Logistic<'a> {
    objective: &'a Objective,
    /// For each lane of people: their fields, the loss's slope, the slope of the value that the
    /// penalty compares, and each movable feature's change.
    lanes: Vec<Lane>,
    /// By attribute and group: its size, how many of it are rejected, and the total of their values.
    tallies: Vec<Vec<[Running; 3]>>,
    /// By attribute and group, the derivative of the objective by a rejected member's value.
    pulls: Vec<Vec<f64>>,
    /// The gradient of each number's weight, and last of the intercept.
    sums: Vec<Running>,
}

/// The lanes of some people.
struct Block<'a> {
    people: usize,
    fields: &'a mut [Lane],
    slopes: &'a mut Lane,
    value_slopes: &'a mut Lane,
    changes: &'a mut [Lane],
}

impl<'a> Logistic<'a> {
    /// `None` if it does not suit this fit.
    pub fn new(objective: &'a Objective, network: &Network) -> Option<Self> {
        let constraint = objective.constraint.as_ref();
        let closed = constraint.is_none_or(|constraint| constraint.freedom.norm == Norm::Linf);
        let groups = constraint.map_or(&[][..], |constraint| &constraint.groups);
        (objective.classifies && network.is_linear() && closed).then(|| Self {
            objective,
            lanes: Vec::new(),
            tallies: Vec::from_iter(groups.iter().map(|count| vec![[Running::ZERO; 3]; *count])),
            pulls: Vec::new(),
            sums: vec![Running::ZERO; network.layout.numbers + 1],
        })
    }

    /// Evaluates the objective on the people at these positions, and adds its gradient to `gradient`.
    pub fn evaluate(
        &mut self,
        network: &Network,
        batches: &Batches,
        positions: Range<usize>,
        gradient: &mut [f64],
    ) -> Terms {
        let people = positions.len();
        let loss = self.forward(&network.parameters, batches, positions) / people as f64;
        let penalty = self.settle(people);
        self.backward(&batches.fields, people, gradient);
        clear_blanks(&network.layout, network.layers[0], gradient);
        (self.objective).terms(loss, penalty, network, people, gradient)
    }

    /// Fills the lanes and the tallies, and returns the summed loss.
    fn forward(&mut self, weights: &[f64], batches: &Batches, positions: Range<usize>) -> f64 {
        let (fields, constraint) = (&batches.fields, self.objective.constraint.as_ref());
        let share = (1.0 - self.objective.lambda()) / positions.len() as f64;
        (self.tallies.iter_mut()).for_each(|groups| groups.fill([Running::ZERO; 3]));
        let blocks = blocks(&mut self.lanes, fields, constraint, positions.len());
        vectorised(
            #[inline(always)]
            || {
                let mut loss = CrossEntropy::new();
                for (mut block, start) in blocks.zip(positions.step_by(LANE)) {
                    let people = block.people;
                    batches.fetch(start..start + people, block.fields);
                    // A quarter at a time, since a processor can wait for only a few dozen cache lines.
                    let expect = |quarter: usize| {
                        let first = start + LANE + quarter * LANE / 4;
                        batches.expect(first..first + LANE / 4);
                    };
                    expect(0);
                    let mut log_odds = block.log_odds(fields, weights);
                    expect(1);
                    let labels = &block.fields[fields.label].0;
                    loss.add(&log_odds.0[..people], labels, share, &mut block.slopes.0);
                    // The places after the last person count as accepted, and pull at nothing.
                    block.slopes.0[people..].fill(0.0);
                    log_odds.0[people..].fill(0.0);
                    expect(2);
                    if let Some(constraint) = constraint {
                        let improved = block.improve(constraint, weights, &log_odds);
                        block.tally(
                            constraint,
                            fields,
                            [&log_odds, &improved],
                            &mut self.tallies,
                        );
                    }
                    expect(3);
                }
                loss.total()
            },
        )
    }

    /// Fills the pulls, and returns the penalty.
    fn settle(&mut self, people: usize) -> f64 {
        let Some(constraint) = &self.objective.constraint else {
            return 0.0;
        };
        let mut penalty = 0.0;
        self.pulls.clear();
        for groups in &self.tallies {
            let tallies = Vec::from_iter(groups.iter().map(|[size, rejected, total]| Tally {
                size: size.total(),
                rejected: rejected.total(),
                total: total.total(),
            }));
            let (cost, mut pulls) = constraint.penalty.compare(&tallies, people);
            pulls.iter_mut().for_each(|pull| *pull *= constraint.lambda);
            self.pulls.push(pulls);
            penalty += cost;
        }
        penalty
    }

    fn backward(&mut self, fields: &Fields, people: usize, gradient: &mut [f64]) {
        let constraint = self.objective.constraint.as_ref();
        let slots = constraint.map_or(&[][..], |constraint| &constraint.slots);
        self.sums.fill(Running::ZERO);
        let (numbers, intercept) = self.sums.split_at_mut(fields.label);
        let blocks = blocks(&mut self.lanes, fields, constraint, people);
        vectorised(
            #[inline(always)]
            || {
                for block in blocks {
                    let mut slopes = *block.slopes;
                    if constraint.is_some() {
                        let pulled = block.pulled(fields, &self.pulls);
                        for (slot, changes) in slots.iter().zip(&*block.changes) {
                            numbers[*slot].add_pairs(&pulled.0, &changes.0, |a, b| a * b);
                        }
                        for at in 0..LANE {
                            slopes.0[at] += pulled.0[at];
                        }
                    }
                    for (sum, values) in numbers.iter_mut().zip(&*block.fields) {
                        sum.add_pairs(&slopes.0, &values.0, |a, b| a * b);
                    }
                    intercept[0].add_pairs(&slopes.0, &slopes.0, |slope, _| slope);
                    block.add_to_categories(fields, &slopes, gradient);
                }
            },
        );
        for (slope, sum) in gradient.iter_mut().zip(numbers) {
            *slope += sum.total();
        }
        gradient[gradient.len() - 1] += intercept[0].total();
    }
}

/// Cuts `lanes` into the blocks of a batch.
#[inline(always)]
fn blocks<'a>(
    lanes: &'a mut Vec<Lane>,
    fields: &Fields,
    constraint: Option<&Constraint>,
    people: usize,
) -> impl Iterator<Item = Block<'a>> {
    let count = fields.count;
    let size = count + 2 + constraint.map_or(0, |constraint| constraint.slots.len());
    lanes.resize(lanes.len().max(size * people.div_ceil(LANE)), Lane::ZERO);
    let starts = (0..people).step_by(LANE);
    (lanes.chunks_exact_mut(size).zip(starts)).filter_map(move |(lanes, start)| {
        let (fields, rest) = lanes.split_at_mut(count);
        let ([slopes, value_slopes], changes) = rest.split_first_chunk_mut()?;
        Some(Block {
            people: LANE.min(people - start),
            fields,
            slopes,
            value_slopes,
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

/// Adds each person's slope to the gradient of their levels in these pairs of categories. Most people
/// share a level, and each addition to it waits for the one before; several categories fill the wait.
#[inline(always)]
fn add_slopes(pairs: &[Lane], slopes: &Lane, gradient: &mut [f64]) {
    if pairs.is_empty() {
        return;
    }
    for (at, &slope) in slopes.0.iter().enumerate() {
        for pair in pairs {
            let [first, second] = unpack(pair.0[at]);
            gradient[first] += slope;
            gradient[second] += slope;
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn log_odds(&self, fields: &Fields, weights: &[f64]) -> Lane {
        let mut sums = Lane::ZERO;
        for (part, sums) in sums.0.as_chunks_mut::<HELD>().0.iter_mut().enumerate() {
            let mut held = [weights[weights.len() - 1]; HELD];
            for (values, &weight) in self.fields[..fields.label].iter().zip(weights) {
                for (sum, value) in held.iter_mut().zip(&values.0.as_chunks::<HELD>().0[part]) {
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
    fn improve(&mut self, constraint: &Constraint, weights: &[f64], log_odds: &Lane) -> Lane {
        let mut improved = *log_odds;
        let movables = constraint.freedom.movables.iter().zip(&constraint.slots);
        for ((movable, slot), changes) in movables.zip(&mut *self.changes) {
            let (weight, values) = (weights[*slot], self.fields[*slot]);
            let Some(limit) = movable.limit(weight) else {
                *changes = Lane::ZERO;
                continue;
            };
            for at in 0..LANE {
                changes.0[at] = movable.unit * limit(values.0[at], constraint.budget);
                improved.0[at] = changes.0[at].mul_add(weight, improved.0[at]);
            }
        }
        improved
    }

    #[inline(always)]
    fn tally(
        &mut self,
        constraint: &Constraint,
        fields: &Fields,
        [log_odds, improved]: [&Lane; 2],
        tallies: &mut [Vec<[Running; 3]>],
    ) {
        let (mut values, mut slopes, mut rejected) = (Lane::ZERO, Lane::ZERO, Lane::ZERO);
        let Constraint {
            penalty, bandwidth, ..
        } = *constraint;
        penalty.fill_values(&improved.0, bandwidth, &mut values.0, &mut slopes.0);
        for at in 0..LANE {
            let counts = log_odds.0[at] < 0.0;
            let (value, slope) = (values.0[at], slopes.0[at]);
            rejected.0[at] = if counts { 1.0 } else { 0.0 };
            values.0[at] = if counts { value } else { 0.0 };
            self.value_slopes.0[at] = if counts { slope } else { 0.0 };
        }
        for (field, groups) in fields.groups.iter().zip(tallies) {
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
    fn pulled(&self, fields: &Fields, pulls: &[Vec<f64>]) -> Lane {
        let mut pulled = Lane::ZERO;
        for (field, pulls) in fields.groups.iter().zip(pulls) {
            let members = &self.fields[*field].0;
            // Without AVX-512, a load under the condition would keep the loop from vectorising.
            for (group, &pull) in pulls.iter().enumerate() {
                for (total, member) in pulled.0.iter_mut().zip(members) {
                    *total += if *member == group as f64 { pull } else { 0.0 };
                }
            }
        }
        for at in 0..LANE {
            pulled.0[at] *= self.value_slopes.0[at];
        }
        pulled
    }

    #[inline(always)]
    fn add_to_categories(&self, fields: &Fields, slopes: &Lane, gradient: &mut [f64]) {
        let (paired, lone) = self.fields[fields.codes.clone()].split_at(fields.categories / 2);
        let (sixes, rest) = paired.as_chunks::<3>();
        for six in sixes {
            add_slopes(six, slopes, gradient);
        }
        add_slopes(rest, slopes, gradient);
        for codes in lone {
            for (slope, code) in slopes.0.iter().zip(&codes.0) {
                gradient[unpack(*code)[0]] += slope;
            }
        }
    }
}
