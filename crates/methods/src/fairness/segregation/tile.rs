//! The distance kernel: rank differences from one person to a tile of others.
//!
//! It uses the same identity as the effort search's lower bound, on exact 32-bit counts: the difference from
//! `a` to `b` is the sum over features of the larger value, minus a precomputed `base` for each row.

/// How many distances from one person are computed in one go.
pub const TILE: usize = 64;

/// Whether a tile's rows are the sources or the destinations of the distances.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Source,
    Destination,
}

/// How counts are divided by the group size. Both ways give the same bits on every CPU.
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

/// Up to `TILE` rows in one group's ranks, each rank being a number of peers or their total weight.
pub trait RankTile: Send + Sync + Sized {
    fn new(group_size: f64, end: End) -> Self;

    /// Adds a feature whose cost is the increase in these ranks.
    fn one_way(&mut self, ranks: impl Iterator<Item = f64>);

    /// Adds a feature that costs in both directions, given each row's peers below it, and at or below it.
    fn both_ways(&mut self, ranks: impl Iterator<Item = (f64, f64)>);

    /// The rank distance from one source to each destination, as a fraction of the source's group or of
    /// the destinations' group, whichever is larger.
    fn shares(
        source: usize,
        ours: [&Self; 2],
        theirs: Option<[&Self; 2]>,
        rounding: Rounding,
    ) -> [f64; TILE];
}

/// The tile of unweighted rows.
pub struct Tile {
    lanes: Vec<Lane>,
    base: Lane,
    group_size: f64,
    end: End,
}

impl RankTile for Tile {
    fn new(group_size: f64, end: End) -> Self {
        Self {
            lanes: Vec::new(),
            base: Lane([0; TILE]),
            group_size,
            end,
        }
    }

    fn one_way(&mut self, counts: impl Iterator<Item = f64>) {
        self.both_ways(counts.map(|count| (count, 0.0)));
    }

    fn both_ways(&mut self, counts: impl Iterator<Item = (f64, f64)>) {
        let counts = counts.map(|(below, up_to)| (below as u32, up_to as u32));
        let mut lane = Lane([0; TILE]);
        for ((value, base), (below, up_to)) in lane.0.iter_mut().zip(&mut self.base.0).zip(counts) {
            *value = below + up_to;
            *base = base.wrapping_add(if self.end == End::Source {
                below
            } else {
                up_to
            });
        }
        self.lanes.push(lane);
    }

    #[inline(always)]
    fn shares(
        source: usize,
        ours: [&Self; 2],
        theirs: Option<[&Self; 2]>,
        rounding: Rounding,
    ) -> [f64; TILE] {
        shares(source, ours, theirs, rounding)
    }
}

/// Intermediate sums may wrap around, but the final count is at most the number of cells in the
/// group's table.
#[inline(always)]
fn counts(source: usize, [sources, destinations]: [&Tile; 2]) -> [u32; TILE] {
    let mut counts = [0; TILE];
    for (count, base) in counts.iter_mut().zip(&destinations.base.0) {
        *count = base.wrapping_add(sources.base.0[source]).wrapping_neg();
    }
    for (lane, from) in destinations.lanes.iter().zip(&sources.lanes) {
        let own = from.0[source];
        for (count, &value) in counts.iter_mut().zip(&lane.0) {
            *count = count.wrapping_add(value.max(own));
        }
    }
    counts
}

#[inline(always)]
fn shares(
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
