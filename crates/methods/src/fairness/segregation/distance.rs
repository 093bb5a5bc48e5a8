//! The rank-based distance between people: the fraction of a group that lies between them, summed over the features.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::tile::{End, RankTile, Rounding, TILE, Tile};
use super::weighted_tile::WeightedTile;
use crate::fairness::effort::ranks::{Codes, Ranks, compare_rows, members_by_group};
use crate::fairness::effort::{CategoryCost, Change};
use crate::fairness::{Interrupted, Progress};
use effortlab_numeric::{simd::vectorised, weights::Weights};

/// A population with the ranks of each of its groups.
pub struct Space<'a> {
    changes: &'a [Change],
    groups: &'a [u32],
    pub(super) weights: &'a Weights,
    /// The features, and then the label.
    codes: Vec<Codes>,
    labelled: Vec<bool>,
    by_group: Vec<GroupRanks>,
}

/// One group's ranks in each feature, and then in the label.
struct GroupRanks {
    /// Its number of rows, or their total weight.
    size: f64,
    ranks: Vec<Ranks>,
}

/// Rows to measure the distance to, laid out in tiles that each hold one group.
pub struct Destinations {
    tiles: Vec<Vec<u32>>,
}

impl Destinations {
    /// The row in each slot of each tile; `None` is padding, whose distance means nothing.
    pub fn slots(&self) -> Vec<[Option<u32>; TILE]> {
        self.tiles
            .iter()
            .map(|rows| std::array::from_fn(|slot| rows.get(slot).copied()))
            .collect()
    }
}

impl<'a> Space<'a> {
    /// Ranks a population. A NaN label adds nothing to a distance; features must not be NaN.
    pub fn new(
        changes: &'a [Change],
        features: &[Vec<f64>],
        labels: &[f64],
        groups: &'a [u32],
        weights: &'a Weights,
    ) -> Self {
        let mut codes: Vec<Codes> = (changes.par_iter().zip(features))
            .map(|(change, values)| Codes::of_feature(change, &[values]))
            .collect();
        let labelled: Vec<bool> = labels.iter().map(|label| !label.is_nan()).collect();
        // Missing labels sort last, so that they never lie between two people.
        let filled = labels
            .iter()
            .map(|&label| if label.is_nan() { f64::INFINITY } else { label });
        codes.push(Codes::new(&[&filled.collect::<Vec<_>>()]));
        let group_count = groups.iter().max().map_or(0, |&last| last as usize + 1);
        let by_group = members_by_group(groups, group_count, 0)
            .iter()
            .zip(weights.by_group(groups, group_count))
            .map(|(members, weights)| {
                let (ranks, size) = Ranks::of_all(&codes, members, &weights);
                GroupRanks { size, ranks }
            })
            .collect();
        Self {
            changes,
            groups,
            weights,
            codes,
            labelled,
            by_group,
        }
    }

    /// How many rows there are.
    pub fn people(&self) -> usize {
        self.groups.len()
    }

    /// For each of `rows`, the first of them with the same features, label and group.
    pub fn first_copies(&self, rows: &[u32]) -> Vec<u32> {
        let compare = |a: &usize, b: &usize| {
            let (a, b) = (rows[*a], rows[*b]);
            let groups = self.groups[a as usize].cmp(&self.groups[b as usize]);
            groups.then_with(|| compare_rows(&self.codes, a, b))
        };
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.par_sort_unstable_by(|a, b| compare(a, b).then(rows[*a].cmp(&rows[*b])));
        let mut first_copies = vec![0; rows.len()];
        for identical in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            identical
                .iter()
                .for_each(|&index| first_copies[index] = rows[identical[0]]);
        }
        first_copies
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
    pub fn nearest(
        &self,
        focal: &[u32],
        progress: Progress,
    ) -> Result<Option<Vec<u32>>, Interrupted> {
        if focal.is_empty() {
            return Ok(None);
        }
        let destinations = self.destinations(&distinct(self.first_copies(focal)));
        let everybody: Vec<u32> = (0..self.people() as u32).collect();
        let nearest = self.fold(
            &everybody,
            &destinations,
            Rounding::Exact,
            (f64::INFINITY, u32::MAX),
            #[inline(always)]
            |best, tile, distances| {
                let rows = &destinations.tiles[tile];
                if distances[..rows.len()]
                    .iter()
                    .fold(false, |any, &distance| any | (distance <= best.0))
                {
                    for (&distance, &row) in distances.iter().zip(rows) {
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
    pub(super) fn fold<S: Copy + Send + Sync>(
        &self,
        sources: &[u32],
        destinations: &Destinations,
        rounding: Rounding,
        start: S,
        visit: impl Fn(&mut S, usize, &[f64; TILE]) + Sync,
        progress: Progress,
    ) -> Result<Vec<S>, Interrupted> {
        let first_copies = self.first_copies(sources);
        let group_of = |row: &u32| self.groups[*row as usize];
        let mut rows = distinct(first_copies.clone());
        rows.sort_by_key(group_of);
        let done = AtomicUsize::new(0);
        let advance = |more| progress(done.fetch_add(more, Ordering::Relaxed) + more, rows.len());
        let fold = match self.weights {
            Weights::Equal => Self::fold_groups::<Tile, S>,
            _ => Self::fold_groups::<WeightedTile, S>,
        };
        let states = fold(self, &rows, destinations, rounding, start, &visit, &advance)?;
        let place = |first: &u32| {
            rows.partition_point(|row| (group_of(row), row) < (group_of(first), first))
        };
        Ok(first_copies
            .iter()
            .map(|first| states[place(first)])
            .collect())
    }

    /// The states of distinct rows, which are sorted by group. `advance` gets the size of each finished batch.
    fn fold_groups<T: RankTile, S: Copy + Send + Sync>(
        &self,
        rows: &[u32],
        destinations: &Destinations,
        rounding: Rounding,
        start: S,
        visit: &(impl Fn(&mut S, usize, &[f64; TILE]) + Sync),
        advance: &(dyn Fn(usize) -> Result<(), Interrupted> + Sync),
    ) -> Result<Vec<S>, Interrupted> {
        let group_of = |row: &u32| self.groups[*row as usize];
        let lay_out = |group: Option<u32>| -> Vec<T> {
            let tiles = destinations.tiles.par_iter();
            tiles
                .map(|rows| self.tile(group.unwrap_or(group_of(&rows[0])), rows, End::Destination))
                .collect()
        };
        let in_their_ranks = lay_out(None);
        let mut states = Vec::with_capacity(rows.len());
        for in_group in rows.chunk_by(|a, b| group_of(a) == group_of(b)) {
            let in_our_ranks = lay_out(Some(group_of(&in_group[0])));
            let batches = in_group.par_chunks(TILE).with_max_len(1).map(|batch| {
                let mut states = vec![start; batch.len()];
                self.fold_batch::<T, S>(
                    batch,
                    destinations,
                    [&in_our_ranks, &in_their_ranks],
                    rounding,
                    &mut states,
                    visit,
                );
                advance(batch.len())?;
                Ok(states)
            });
            states.extend(batches.collect::<Result<Vec<_>, Interrupted>>()?.concat());
        }
        Ok(states)
    }

    fn fold_batch<T: RankTile, S>(
        &self,
        batch: &[u32],
        destinations: &Destinations,
        [in_our_ranks, in_their_ranks]: [&[T]; 2],
        rounding: Rounding,
        states: &mut [S],
        visit: &impl Fn(&mut S, usize, &[f64; TILE]),
    ) {
        let ours = self.groups[batch[0] as usize];
        let sources: T = self.tile(ours, batch, End::Source);
        let mut reranked: Option<(u32, T)> = None;
        let categories: Vec<(&[u32], &CategoryCost)> = (self.changes.iter().zip(&self.codes))
            .filter_map(|(change, codes)| match change {
                Change::Category(cost) => Some((&codes.of_row[..], cost)),
                _ => None,
            })
            .collect();
        for (index, rows) in destinations.tiles.iter().enumerate() {
            let theirs = self.groups[rows[0] as usize];
            reranked.take_if(|(group, _)| *group != theirs);
            if theirs != ours && reranked.is_none() {
                reranked = Some((theirs, self.tile(theirs, batch, End::Source)));
            }
            let our_tiles = [&sources, &in_our_ranks[index]];
            let their_tiles = reranked
                .as_ref()
                .map(|(_, sources)| [sources, &in_their_ranks[index]]);
            vectorised(
                #[inline(always)]
                || {
                    for (source, state) in states.iter_mut().enumerate() {
                        let mut distances = T::shares(source, our_tiles, their_tiles, rounding);
                        for (codes, cost) in &categories {
                            let from = codes[batch[source] as usize];
                            for (distance, &row) in distances.iter_mut().zip(rows) {
                                *distance += cost.between(from, codes[row as usize]).unwrap_or(0.0);
                            }
                        }
                        visit(state, index, &distances);
                    }
                },
            );
        }
    }

    /// Up to `TILE` rows, ranked within `group`.
    fn tile<T: RankTile>(&self, group: u32, rows: &[u32], end: End) -> T {
        let GroupRanks { size, ranks } = &self.by_group[group as usize];
        let mut tile = T::new(*size, end);
        let below = |ranks: &Ranks, code| ranks.weight_of_lowest(ranks.below(code));
        let above = |ranks: &Ranks, code| ranks.weight_of_highest(ranks.above(code));
        for (column, change) in self.changes.iter().enumerate() {
            let (codes, ranks) = (&self.codes[column].of_row, &ranks[column]);
            let codes = rows.iter().map(|&row| codes[row as usize]);
            match (change.raising_costs(), change.lowering_costs()) {
                (true, true) => tile
                    .both_ways(codes.map(|code| (below(ranks, code), size - above(ranks, code)))),
                (true, false) => tile.one_way(codes.map(|code| below(ranks, code))),
                (false, true) => tile.one_way(codes.map(|code| above(ranks, code))),
                (false, false) => {}
            }
        }
        let label = self.changes.len();
        tile.one_way(rows.iter().map(|&row| {
            let free = end == End::Destination && !self.labelled[row as usize];
            if free {
                0.0
            } else {
                below(&ranks[label], self.codes[label].of_row[row as usize])
            }
        }));
        tile
    }
}

/// The rows in order, each once.
pub(super) fn distinct(mut rows: Vec<u32>) -> Vec<u32> {
    rows.sort_unstable();
    rows.dedup();
    rows
}
