//! A 16-bit lower bound on the effort of reaching any peer in a bounding box, for many people at once.
//!
//! Each feature is an *axis* with two *terms*: one rises with its value, and one falls. A move costs
//! only where it raises a term, so no peer in a box is cheaper than its *corner*, which has the least
//! of each. A category's terms are its code, counted from either end.

use std::collections::BTreeMap;

use super::Combine;
use super::metric::{EffortMetric, Side};
use super::screen::{BLOCKED, Lane, RANGE, TILE, update};

/// The least terms of a box, for each axis that bounds it.
pub type Corner = Vec<(usize, [u16; 2])>;

/// What raising a term costs.
#[derive(Clone, Copy)]
enum Cost {
    /// The difference.
    Linear,
    /// This much, whatever the difference.
    Flat(u16),
}

#[derive(Clone, Copy)]
struct Term {
    place: usize,
    /// Turns the position's number into 16 bits. If negative, they count down from the top.
    gain: f64,
    cost: Cost,
}

pub struct BoxScreen<'a> {
    metric: &'a EffortMetric<'a>,
    /// The terms of each feature that can cost anything. A free way has none.
    axes: Vec<[Option<Term>; 2]>,
    /// Screen units for each unit of effort.
    scale: f64,
}

impl<'a> BoxScreen<'a> {
    pub fn new(metric: &'a EffortMetric<'a>) -> Self {
        let weights = metric.steps.iter().map(|step| step.weight);
        let unit = Some(RANGE / weights.chain(metric.least_costs()).sum::<f64>())
            .filter(|unit| unit.is_finite())
            .unwrap_or(0.0);
        let steps = metric.steps.iter().map(|step| {
            let gain = step.weight * unit / metric.peers;
            (step.feature, step.side, gain, Cost::Linear)
        });
        let barriers = metric.barriers.iter().map(|each| {
            let gain = RANGE / f64::from(each.limit);
            (each.feature, each.side, gain, Cost::Flat(BLOCKED))
        });
        let mut axes = BTreeMap::<usize, [Option<Term>; 2]>::new();
        for (place, (feature, side, gain, cost)) in steps.chain(barriers).enumerate() {
            axes.entry(feature).or_default()[usize::from(side == Side::Lowering)] =
                Some(Term { place, gain, cost });
        }
        let first_category = metric.steps.len() + metric.barriers.len();
        let categories = (first_category..)
            .zip(metric.least_costs())
            .map(|(place, cost)| {
                let cost = Cost::Flat((cost * unit) as u16);
                [1.0, -1.0].map(|gain| Some(Term { place, gain, cost }))
            });
        Self {
            metric,
            axes: axes.into_values().chain(categories).collect(),
            scale: unit * metric.divisor,
        }
    }

    pub fn axes(&self) -> usize {
        self.axes.len()
    }

    #[inline(always)]
    pub fn combine(&self) -> Combine {
        self.metric.combine
    }

    /// The terms of a position, by axis.
    pub fn terms(&self, position: &[u32]) -> impl Iterator<Item = [u16; 2]> {
        let value = |term: &Option<Term>| match *term {
            None => 0,
            Some(Term { place, gain, cost }) => match cost {
                Cost::Linear => (self.metric.weight_at(position, place) * gain) as u16,
                _ if gain < 0.0 => !((f64::from(position[place]) * -gain) as u16),
                _ => (f64::from(position[place]) * gain) as u16,
            },
        };
        (self.axes.iter()).map(move |[rising, falling]| [value(rising), value(falling)])
    }

    /// Lays out the terms of at most `TILE` people, a lane for each.
    pub fn lanes<'p>(&self, people: impl Iterator<Item = &'p [[u16; 2]]>) -> Vec<Lane> {
        let mut lanes = vec![Lane([0; TILE]); 2 * self.axes()];
        for (person, terms) in people.enumerate() {
            for (lane, &term) in lanes.iter_mut().zip(terms.as_flattened()) {
                lane.0[person] = term;
            }
        }
        lanes
    }

    /// What a move costs on one axis.
    pub fn cost(&self, axis: usize, from: [u16; 2], to: [u16; 2]) -> u16 {
        let cost = |side: usize| match self.axes[axis][side].map(|term| term.cost) {
            Some(Cost::Linear) => to[side].saturating_sub(from[side]),
            Some(Cost::Flat(cost)) if to[side] > from[side] => cost,
            _ => 0,
        };
        cost(0).max(cost(1))
    }

    /// The highest bound that a box with a move of at most this effort can have.
    #[inline(always)]
    pub fn cutoff(&self, effort: f64) -> u16 {
        let units = (effort * (1.0 + 4.0 * f64::EPSILON) - self.metric.entry) * self.scale;
        // Rounding down adds less than 1 to each difference; 2 more cover floating-point error.
        let slack = (self.axes() + 2) as f64;
        (units + slack).min(f64::from(BLOCKED - 1)) as u16
    }

    /// The bound of each person's move into the box with this corner.
    #[inline(always)]
    pub fn bounds(&self, people: &[Lane], corner: &Corner) -> [u16; TILE] {
        match self.combine() {
            Combine::Mean => self.joined(people, corner, u16::saturating_add),
            Combine::Max => self.joined(people, corner, u16::max),
        }
    }

    #[inline(always)]
    fn joined(
        &self,
        people: &[Lane],
        corner: &Corner,
        join: impl Fn(u16, u16) -> u16,
    ) -> [u16; TILE] {
        let mut bounds = [0; TILE];
        for &(axis, least) in corner {
            for (side, least) in least.into_iter().enumerate() {
                let lane = &people[2 * axis + side];
                match self.axes[axis][side].map(|term| term.cost) {
                    None => {}
                    Some(Cost::Linear) => update(&mut bounds, lane, |bound, own| {
                        join(bound, least.saturating_sub(own))
                    }),
                    Some(Cost::Flat(cost)) => update(&mut bounds, lane, |bound, own| {
                        join(bound, if least > own { cost } else { 0 })
                    }),
                }
            }
        }
        bounds
    }
}
