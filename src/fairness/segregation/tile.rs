//! The kernel of the distance: the peers passed from one person to each of a tile of others.
//!
//! It uses the identity that `effort::screen` describes, here on exact 32-bit counts: the count from
//! `a` to `b` is the sum over the lanes of the larger value, less a term that each row has alone.

/// How many distances from one person are computed in one go.
pub const TILE: usize = 64;

/// Which end of a move a tile's rows stand at.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Source,
    Destination,
}

/// How counts become shares. Both ways give the same bits on every CPU.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// By division, so that equal shares of different groups tie.
    Exact,
    /// By a reciprocal, which may be off in the last digit.
    Fast,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lane([u32; TILE]);

/// Up to `TILE` rows in one group's ranks.
pub struct Tile {
    lanes: Vec<Lane>,
    own: Lane,
    group_size: f64,
    end: End,
}

impl Tile {
    pub fn new(group_size: u32, end: End) -> Self {
        Self {
            lanes: Vec::new(),
            own: Lane([0; TILE]),
            group_size: f64::from(group_size),
            end,
        }
    }

    /// Adds a feature that costs the rise in these counts.
    pub fn one_way(&mut self, counts: impl Iterator<Item = u32>) {
        self.both_ways(counts.map(|count| (count, 0)));
    }

    /// Adds a feature that costs both ways, given the peers below each row and those at or below it.
    pub fn both_ways(&mut self, counts: impl Iterator<Item = (u32, u32)>) {
        let mut lane = Lane([0; TILE]);
        for ((value, own), (below, up_to)) in lane.0.iter_mut().zip(&mut self.own.0).zip(counts) {
            *value = below + up_to;
            *own = own.wrapping_add(if self.end == End::Source {
                below
            } else {
                up_to
            });
        }
        self.lanes.push(lane);
    }
}

/// The sum may wrap around, but the count that it ends on is at most the number of cells in the
/// group's table.
#[inline(always)]
fn counts(source: usize, [sources, destinations]: [&Tile; 2]) -> [u32; TILE] {
    let mut counts = [0; TILE];
    for (count, own) in counts.iter_mut().zip(&destinations.own.0) {
        *count = own.wrapping_add(sources.own.0[source]).wrapping_neg();
    }
    for (lane, from) in destinations.lanes.iter().zip(&sources.lanes) {
        let own = from.0[source];
        for (count, &value) in counts.iter_mut().zip(&lane.0) {
            *count = count.wrapping_add(value.max(own));
        }
    }
    counts
}

/// The share of peers passed from one source to each destination: in the source's group, or in the
/// destinations' if that is another and the share is larger there.
#[inline(always)]
pub fn shares(
    source: usize,
    ours: [&Tile; 2],
    theirs: Option<[&Tile; 2]>,
    rounding: Rounding,
) -> [f64; TILE] {
    let mut shares = [0.0; TILE];
    let our_counts = counts(source, ours);
    let mut denominator = ours[0].group_size;
    if let Some(theirs) = theirs {
        let their_counts = counts(source, theirs);
        for slot in 0..TILE {
            let own = f64::from(our_counts[slot]) * theirs[0].group_size;
            let other = f64::from(their_counts[slot]) * denominator;
            shares[slot] = if other > own { other } else { own };
        }
        denominator *= theirs[0].group_size;
    } else {
        for slot in 0..TILE {
            shares[slot] = f64::from(our_counts[slot]);
        }
    }
    let reciprocal = 1.0 / denominator;
    match rounding {
        Rounding::Exact => shares.iter_mut().for_each(|share| *share /= denominator),
        Rounding::Fast => shares.iter_mut().for_each(|share| *share *= reciprocal),
    }
    shares
}
