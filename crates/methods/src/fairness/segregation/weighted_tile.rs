//! The distance kernel for weighted rows, whose ranks do not fit 32-bit counts.

use super::tile::{End, RankTile, Rounding, TILE};

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lane([f64; TILE]);

/// A lane for each direction of a feature that costs.
pub struct WeightedTile {
    lanes: Vec<Lane>,
    group_weight: f64,
}

impl RankTile for WeightedTile {
    fn new(group_weight: f64, _: End) -> Self {
        Self {
            lanes: Vec::new(),
            group_weight,
        }
    }

    fn one_way(&mut self, mut ranks: impl Iterator<Item = f64>) {
        self.lanes
            .push(Lane(std::array::from_fn(|_| ranks.next().unwrap_or(0.0))));
    }

    fn both_ways(&mut self, ranks: impl Iterator<Item = (f64, f64)>) {
        let (below, above): (Vec<f64>, Vec<f64>) = ranks
            .map(|(below, up_to)| (below, self.group_weight - up_to))
            .unzip();
        self.one_way(below.into_iter());
        self.one_way(above.into_iter());
    }

    #[inline(always)]
    fn shares(
        source: usize,
        ours: [&Self; 2],
        theirs: Option<[&Self; 2]>,
        _: Rounding,
    ) -> [f64; TILE] {
        let mut shares = passed(source, ours);
        if let Some(theirs) = theirs {
            for (own, other) in shares.iter_mut().zip(passed(source, theirs)) {
                *own = if other > *own { other } else { *own };
            }
        }
        shares
    }
}

/// The share of one group's weight that lies between a source and each destination, summed over the features.
#[inline(always)]
fn passed(source: usize, [sources, destinations]: [&WeightedTile; 2]) -> [f64; TILE] {
    let mut totals = [0.0; TILE];
    for (lane, from) in destinations.lanes.iter().zip(&sources.lanes) {
        let own = from.0[source];
        for (total, &rank) in totals.iter_mut().zip(&lane.0) {
            *total += if rank > own { rank - own } else { 0.0 };
        }
    }
    for total in &mut totals {
        *total /= sources.group_weight;
    }
    totals
}
