//! A 16-bit lower bound on effort, for many peers at once.
//!
//! Nearly every pair in a search cannot win, so the hot loop only has to show that. It works on
//! ranks scaled by their weights and rounded down, 32 to an AVX-512 register, and the few pairs that
//! pass get their exact effort from `metric`. The screen therefore decides the speed, never the result.
//!
//! With `B` peers below a value and `C` at or below it, a move from `a` to `b` costs
//! - `max(B_a, B_b) − B_a` if only raising costs, and likewise for lowering;
//! - `max(B_a + C_a, B_b + C_b) − B_a − C_b` if both ways cost.
//!
//! The terms outside `max` belong to one row and are summed beforehand, which leaves one `max` and
//! one addition for each feature.

use super::Combine;
use super::metric::{EffortMetric, Side};

/// How many peers are screened in one go. Their running totals fit the registers of AVX2.
pub const TILE: usize = 128;

/// The bound of an impossible move, and of the padding in a last tile.
pub const BLOCKED: u16 = u16::MAX;

/// The largest bound of a possible move.
pub const RANGE: f64 = 65_000.0;

/// Covers the rounding down of a difference, and floating-point error in scaling.
const SLACK: f64 = 2.0;

/// One number for each peer of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lane(pub [u16; TILE]);

/// A ranked feature, or one way of it.
struct Ranked {
    place: usize,
    /// Whether it also covers the next step of the position, the feature's other way.
    both_ways: bool,
    /// Screen units for each peer passed.
    gain: f64,
}

pub struct Screen<'a> {
    metric: &'a EffortMetric<'a>,
    ranked: Vec<Ranked>,
    /// The place and the gain of each barrier.
    barriers: Vec<(usize, f64)>,
    /// The place of each category, and the least that a change of it costs.
    categories: Vec<(usize, u16)>,
    combine: Combine,
    peers: f64,
    entry: f64,
    /// Screen units for each unit of effort.
    scale: f64,
}

/// One person, ready to be screened against tiles.
pub struct Probe {
    values: Vec<u16>,
    /// The bound of a move that costs nothing.
    base: f64,
}

impl<'a> Screen<'a> {
    pub fn new(metric: &'a EffortMetric<'a>) -> Self {
        let summed = metric.combine == Combine::Mean;
        let mut ranked: Vec<Ranked> = Vec::new();
        for (place, step) in metric.steps.iter().enumerate() {
            match ranked.last_mut() {
                Some(last)
                    if summed
                        && step.side == Side::Lowering
                        && metric.steps[last.place].feature == step.feature =>
                {
                    last.both_ways = true;
                }
                _ => ranked.push(Ranked {
                    place,
                    both_ways: false,
                    gain: step.weight,
                }),
            }
        }
        let spans = ranked
            .iter()
            .map(|each| each.gain * if each.both_ways { 3.0 } else { 1.0 })
            .chain(metric.least_costs());
        let span = if summed {
            spans.sum()
        } else {
            spans.fold(0.0, f64::max)
        };
        let unit = Some(RANGE / span)
            .filter(|unit| unit.is_finite())
            .unwrap_or(1.0);
        for each in &mut ranked {
            each.gain = each.gain * unit / metric.peers;
        }
        let first_category = metric.steps.len() + metric.barriers.len();
        let barrier_gains = metric
            .barriers
            .iter()
            .map(|each| RANGE / f64::from(each.limit));
        Self {
            metric,
            ranked,
            barriers: (metric.steps.len()..).zip(barrier_gains).collect(),
            categories: (first_category..)
                .zip(metric.least_costs().map(|cost| (cost * unit) as u16))
                .collect(),
            combine: metric.combine,
            peers: metric.peers,
            entry: metric.entry,
            scale: unit * metric.divisor,
        }
    }

    /// How many lanes a tile has: the peers' own terms, then one for each value.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        1 + self.ranked.len() + self.categories.len() + self.barriers.len()
    }

    /// The rounded numbers of a position, in the order of the lanes.
    fn values(&self, position: &[u32]) -> impl Iterator<Item = u16> {
        let ranked = self.ranked.iter().map(|each| {
            let mut count = self.metric.weight_at(position, each.place);
            if each.both_ways {
                count += self.peers - self.metric.weight_at(position, each.place + 1);
            }
            (count * each.gain) as u16
        });
        // Codes that collide in 16 bits only make the bound lower.
        let categories = self
            .categories
            .iter()
            .map(|&(place, _)| position[place] as u16);
        let barriers = self.barriers.iter();
        let barriers = barriers.map(|&(place, gain)| (f64::from(position[place]) * gain) as u16);
        ranked.chain(categories).chain(barriers)
    }

    /// Lays out the peers at these positions, `lanes()` lanes for each tile.
    pub fn tiles<'p>(&self, positions: impl ExactSizeIterator<Item = &'p [u32]>) -> Vec<Lane> {
        let mut lanes = vec![Lane([BLOCKED; TILE]); positions.len().div_ceil(TILE) * self.lanes()];
        for (peer, position) in positions.enumerate() {
            let tile = &mut lanes[peer / TILE * self.lanes()..];
            // `−C_b` is the count above `b`, less a constant that the probe makes up for.
            let both_ways = self.ranked.iter().filter(|each| each.both_ways);
            let own: f64 = both_ways
                .map(|each| self.metric.weight_at(position, each.place + 1) * each.gain)
                .sum();
            tile[0].0[peer % TILE] = own as u16;
            self.values(position)
                .enumerate()
                .for_each(|(lane, value)| tile[1 + lane].0[peer % TILE] = value);
        }
        lanes
    }

    pub fn probe(&self, position: &[u32]) -> Probe {
        let own = self.ranked.iter().map(|each| {
            let constant = if each.both_ways { self.peers } else { 0.0 };
            (self.metric.weight_at(position, each.place) + constant) * each.gain
        });
        Probe {
            values: self.values(position).collect(),
            base: if self.combine == Combine::Mean {
                own.sum()
            } else {
                0.0
            },
        }
    }

    /// The highest bound that a move of at most this effort can have.
    #[inline(always)]
    pub fn cutoff(&self, probe: &Probe, effort: f64) -> u16 {
        let units = (effort * (1.0 + 4.0 * f64::EPSILON) - self.entry) * self.scale;
        // Unlike a cast, `min` turns the NaN of ∞ × 0 into "let everything pass".
        (units + probe.base + SLACK).min(f64::from(BLOCKED - 1)) as u16
    }

    /// The bound of the move from the probe to each peer of one tile.
    #[inline(always)]
    pub fn bounds(&self, probe: &Probe, tile: &[Lane]) -> [u16; TILE] {
        let mut bounds = [0; TILE];
        let mut lanes = tile[1..].iter().zip(&probe.values);
        let ranked = lanes.by_ref().take(self.ranked.len());
        match self.combine {
            Combine::Mean => {
                for (lane, &own) in ranked {
                    update(&mut bounds, lane, |sum, peer| {
                        sum.wrapping_add(peer.max(own))
                    });
                }
                for (&(_, cost), (lane, &own)) in self.categories.iter().zip(lanes.by_ref()) {
                    let paid = |peer| if peer == own { 0 } else { cost };
                    update(&mut bounds, lane, |sum, peer| sum.wrapping_add(paid(peer)));
                }
            }
            Combine::Max => {
                for (lane, &own) in ranked {
                    update(&mut bounds, lane, |most, peer| {
                        most.max(peer.saturating_sub(own))
                    });
                }
                for (&(_, cost), (lane, &own)) in self.categories.iter().zip(lanes.by_ref()) {
                    let paid = |peer| if peer == own { 0 } else { cost };
                    update(&mut bounds, lane, |most, peer| most.max(paid(peer)));
                }
            }
        }
        // Only the padding can overflow, so the sums above need not saturate, which is slower.
        update(&mut bounds, &tile[0], u16::saturating_add);
        for (lane, &own) in lanes {
            update(
                &mut bounds,
                lane,
                |bound, peer| if peer > own { BLOCKED } else { bound },
            );
        }
        bounds
    }
}

/// Works on copies of one register's worth. Over a whole tile in place, the compiler would keep the
/// bounds in memory and check for overlap with the lane, at several times the cost.
#[inline(always)]
pub fn update(bounds: &mut [u16; TILE], lane: &Lane, next: impl Fn(u16, u16) -> u16) {
    const { assert!(TILE == 4 * 32) };
    let (bounds, peers) = (bounds.as_chunks_mut::<32>().0, lane.0.as_chunks::<32>().0);
    let register = |mut bounds: [u16; 32], peers: [u16; 32]| {
        for slot in 0..32 {
            bounds[slot] = next(bounds[slot], peers[slot]);
        }
        bounds
    };
    bounds[0] = register(bounds[0], peers[0]);
    bounds[1] = register(bounds[1], peers[1]);
    bounds[2] = register(bounds[2], peers[2]);
    bounds[3] = register(bounds[3], peers[3]);
}
