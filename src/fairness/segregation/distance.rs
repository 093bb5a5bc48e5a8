//! The distance between people: how many of their peers they would have to pass to be alike.
//!
//! The kernel uses the identity that `effort::screen` describes, here on exact 32-bit counts.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::fairness::effort::ranks::{Codes, Ranks, compare_rows, members_by_group};
use crate::fairness::effort::{CategoryCost, Change};
use crate::fairness::{Progress, Stopped};
use crate::numeric::simd::vectorised;

/// How many distances from one person are computed in one go.
pub const TILE: usize = 64;

/// People who go through the tiles together, so that each tile is fetched once for all of them.
const BATCH: usize = 64;

/// A population with the ranks of each of its groups.
pub struct Space<'a> {
    changes: &'a [Change],
    groups: &'a [u32],
    /// The features, and then the label.
    codes: Vec<Codes>,
    labelled: Vec<bool>,
    /// The features whose change passes peers.
    ranked: Vec<usize>,
    views: Vec<View>,
}

/// One group's ranks in each feature, and then in the label.
struct View {
    size: u32,
    ranks: Vec<Ranks>,
}

/// Rows in one group's ranks. The count passed from `a` to `b` is the sum over the lanes of the
/// larger value, less the `own` of both.
struct Placed {
    /// By row, then by lane.
    values: Vec<u32>,
    own: Vec<u32>,
}

/// Up to `TILE` destinations in one group's ranks.
struct Tile {
    lanes: Vec<Lane>,
    own: Lane,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lane([u32; TILE]);

/// Rows to measure the distance to, laid out in tiles that each hold one group.
pub struct Destinations {
    tiles: Vec<Vec<u32>>,
}

impl Destinations {
    /// The row in each slot of each tile; `None` is padding, which is infinitely far away.
    pub fn slots(&self) -> Vec<[Option<u32>; TILE]> {
        self.tiles
            .iter()
            .map(|rows| std::array::from_fn(|slot| rows.get(slot).copied()))
            .collect()
    }
}

impl<'a> Space<'a> {
    /// Ranks a population. A label may be NaN, and then counts for nothing; no feature may.
    pub fn new(
        changes: &'a [Change],
        features: &[Vec<f64>],
        labels: &[f64],
        groups: &'a [u32],
    ) -> Self {
        let mut codes: Vec<Codes> = (changes.par_iter().zip(features))
            .map(|(change, values)| Codes::of_feature(change, &[values]))
            .collect();
        let labelled: Vec<bool> = labels.iter().map(|label| !label.is_nan()).collect();
        // Above every label, a missing one is never passed.
        let filled = labels
            .iter()
            .map(|&label| if label.is_nan() { f64::INFINITY } else { label });
        codes.push(Codes::new(&[&filled.collect::<Vec<_>>()]));
        let group_count = groups.iter().max().map_or(0, |&last| last as usize + 1);
        let views = members_by_group(groups, group_count, 0)
            .iter()
            .map(|members| View {
                size: members.len() as u32,
                ranks: Ranks::of_all(&codes, members),
            })
            .collect();
        let costs = |&feature: &usize| {
            changes[feature].raising_costs() || changes[feature].lowering_costs()
        };
        let ranked = (0..changes.len()).filter(costs).collect();
        Self {
            changes,
            groups,
            codes,
            labelled,
            ranked,
            views,
        }
    }

    /// How many people there are.
    pub fn people(&self) -> usize {
        self.groups.len()
    }

    /// For each of `rows`, the earliest of them that is at the same point and in the same group.
    pub fn originals(&self, rows: &[u32]) -> Vec<u32> {
        let compare = |a: &usize, b: &usize| {
            let (a, b) = (rows[*a], rows[*b]);
            let groups = self.groups[a as usize].cmp(&self.groups[b as usize]);
            groups.then_with(|| compare_rows(&self.codes, a, b))
        };
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.par_sort_unstable_by(|a, b| compare(a, b).then(rows[*a].cmp(&rows[*b])));
        let mut originals = vec![0; rows.len()];
        for identical in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            identical
                .iter()
                .for_each(|&index| originals[index] = rows[identical[0]]);
        }
        originals
    }

    /// Lays out `rows`, keeping their order within each group.
    pub fn destinations(&self, rows: &[u32]) -> Destinations {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| self.groups[row as usize]);
        let by_group = rows.chunk_by(|&a, &b| self.groups[a as usize] == self.groups[b as usize]);
        Destinations {
            tiles: by_group
                .flat_map(|rows| rows.chunks(TILE))
                .map(Vec::from)
                .collect(),
        }
    }

    /// Each person's nearest focal point, as its row; ties go to the earliest. `None` without any.
    pub fn nearest(&self, focal: &[u32], progress: Progress) -> Result<Option<Vec<u32>>, Stopped> {
        if focal.is_empty() {
            return Ok(None);
        }
        let destinations = self.destinations(&distinct(self.originals(focal)));
        let everybody: Vec<u32> = (0..self.people() as u32).collect();
        let nearest = self.fold(
            &everybody,
            &destinations,
            (f64::INFINITY, u32::MAX),
            #[inline(always)]
            |best, tile, distances| {
                if distances
                    .iter()
                    .fold(false, |any, &distance| any | (distance <= best.0))
                {
                    for (&distance, &row) in distances.iter().zip(&destinations.tiles[tile]) {
                        if (distance, row) < *best {
                            *best = (distance, row);
                        }
                    }
                }
            },
            progress,
        )?;
        Ok(Some(nearest.into_iter().map(|(_, row)| row).collect()))
    }

    /// For each source, folds its distances to the destinations into a state, a tile at a time and
    /// in their order. `visit` gets the tile's index, and is run once for identical sources.
    pub fn fold<S: Copy + Send + Sync>(
        &self,
        sources: &[u32],
        destinations: &Destinations,
        start: S,
        visit: impl Fn(&mut S, usize, &[f64; TILE]) + Sync,
        progress: Progress,
    ) -> Result<Vec<S>, Stopped> {
        let originals = self.originals(sources);
        let group_of = |row: &u32| self.groups[*row as usize];
        let mut rows = distinct(originals.clone());
        rows.sort_by_key(group_of);
        let lay_out = |view: Option<u32>| -> Vec<Tile> {
            let tiles = destinations.tiles.par_iter();
            tiles
                .map(|rows| self.tile(view.unwrap_or(group_of(&rows[0])), rows))
                .collect()
        };
        let in_their_ranks = lay_out(None);
        let done = AtomicUsize::new(0);
        let mut states = Vec::with_capacity(rows.len());
        for in_group in rows.chunk_by(|a, b| group_of(a) == group_of(b)) {
            let in_our_ranks = lay_out(Some(group_of(&in_group[0])));
            let batches = in_group.par_chunks(BATCH).with_max_len(1).map(|batch| {
                let mut states = vec![start; batch.len()];
                self.fold_batch(
                    batch,
                    destinations,
                    [&in_our_ranks, &in_their_ranks],
                    &mut states,
                    &visit,
                );
                progress(
                    done.fetch_add(batch.len(), Ordering::Relaxed) + batch.len(),
                    rows.len(),
                )?;
                Ok(states)
            });
            states.extend(batches.collect::<Result<Vec<_>, Stopped>>()?.concat());
        }
        let place = |original: &u32| {
            rows.partition_point(|row| (group_of(row), row) < (group_of(original), original))
        };
        Ok(originals
            .iter()
            .map(|original| states[place(original)])
            .collect())
    }

    fn fold_batch<S>(
        &self,
        batch: &[u32],
        destinations: &Destinations,
        [in_our_ranks, in_their_ranks]: [&[Tile]; 2],
        states: &mut [S],
        visit: &impl Fn(&mut S, usize, &[f64; TILE]),
    ) {
        let ours = self.groups[batch[0] as usize];
        let by_us = self.sources(ours, batch);
        let mut by_them = (ours, self.sources(ours, batch));
        let categories: Vec<(&[u32], &CategoryCost)> = (self.changes.iter().zip(&self.codes))
            .filter_map(|(change, codes)| match change {
                Change::Category(cost) => Some((&codes.of_row[..], cost)),
                _ => None,
            })
            .collect();
        let size = |group: u32| f64::from(self.views[group as usize].size);
        for (index, rows) in destinations.tiles.iter().enumerate() {
            let theirs = self.groups[rows[0] as usize];
            if by_them.0 != theirs {
                by_them = (theirs, self.sources(theirs, batch));
            }
            vectorised(
                #[inline(always)]
                || {
                    for (source, state) in states.iter_mut().enumerate() {
                        let mut distances =
                            shares(&by_us, source, &in_our_ranks[index], size(ours));
                        if theirs != ours {
                            let other =
                                shares(&by_them.1, source, &in_their_ranks[index], size(theirs));
                            for (distance, other) in distances.iter_mut().zip(other) {
                                *distance = if other > *distance { other } else { *distance };
                            }
                        }
                        for (codes, cost) in &categories {
                            let from = codes[batch[source] as usize];
                            for (distance, &row) in distances.iter_mut().zip(rows) {
                                *distance += cost.between(from, codes[row as usize]).unwrap_or(0.0);
                            }
                        }
                        if rows.len() < TILE {
                            distances[rows.len()..].fill(f64::INFINITY);
                        }
                        visit(state, index, &distances);
                    }
                },
            );
        }
    }

    /// The value of a row in each lane, with its own term as a source or as a destination.
    fn lanes(&self, view: u32, row: u32, is_source: bool) -> impl Iterator<Item = (u32, u32)> {
        let View { size, ranks } = &self.views[view as usize];
        let code = move |column: usize| self.codes[column].of_row[row as usize];
        let one_way = move |count: u32| (count, if is_source { count } else { 0 });
        let features = self.ranked.iter().map(move |&feature| {
            let (below, above) = (
                ranks[feature].below(code(feature)),
                ranks[feature].above(code(feature)),
            );
            match &self.changes[feature] {
                Change::Both => (
                    below + size - above,
                    if is_source { below } else { size - above },
                ),
                change if change.raising_costs() => one_way(below),
                _ => one_way(above),
            }
        });
        let label = self.changes.len();
        let free = !is_source && !self.labelled[row as usize];
        features.chain([one_way(if free {
            0
        } else {
            ranks[label].below(code(label))
        })])
    }

    fn sources(&self, view: u32, rows: &[u32]) -> Placed {
        let mut placed = Placed {
            values: Vec::new(),
            own: vec![0; rows.len()],
        };
        for (own, &row) in placed.own.iter_mut().zip(rows) {
            for (value, term) in self.lanes(view, row, true) {
                placed.values.push(value);
                *own = own.wrapping_add(term);
            }
        }
        placed
    }

    fn tile(&self, view: u32, rows: &[u32]) -> Tile {
        let mut tile = Tile {
            lanes: vec![Lane([0; TILE]); self.ranked.len() + 1],
            own: Lane([0; TILE]),
        };
        for (slot, &row) in rows.iter().enumerate() {
            for (lane, (value, term)) in tile.lanes.iter_mut().zip(self.lanes(view, row, false)) {
                lane.0[slot] = value;
                tile.own.0[slot] = tile.own.0[slot].wrapping_add(term);
            }
        }
        tile
    }
}

/// The shares of a group of `size` that are passed from one source to each destination of a tile.
///
/// The sum may wrap around, but the count that it ends on is at most the number of cells in the
/// group's table. Dividing, not multiplying by a reciprocal, keeps equal shares of two groups equal.
#[inline(always)]
fn shares(sources: &Placed, source: usize, tile: &Tile, size: f64) -> [f64; TILE] {
    let mut counts = [0; TILE];
    for (count, own) in counts.iter_mut().zip(&tile.own.0) {
        *count = own.wrapping_add(sources.own[source]).wrapping_neg();
    }
    for (lane, &own) in tile
        .lanes
        .iter()
        .zip(&sources.values[source * tile.lanes.len()..])
    {
        for (count, &value) in counts.iter_mut().zip(&lane.0) {
            *count = count.wrapping_add(value.max(own));
        }
    }
    let mut shares = [0.0; TILE];
    for (share, &count) in shares.iter_mut().zip(&counts) {
        *share = f64::from(count) / size;
    }
    shares
}

/// The rows in order, each once.
pub(super) fn distinct(mut rows: Vec<u32>) -> Vec<u32> {
    rows.sort_unstable();
    rows.dedup();
    rows
}
