//! Product quantisation of peers: each is reduced to a few cells, one for each set of features.
//!
//! A feature with many values is cut into bins, and features with few share their cells. A cell's
//! box holds all its peers, so these choices decide the speed of the search, never the result.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::boxes::{BoxScreen, Corner};
use super::screen::TILE;

/// The most cells that a codebook has, so that their busier rows in a lookup table fit the first-level cache.
const MAX_CELLS: usize = 360;
const _: () = assert!(MAX_CELLS * TILE <= 1 << 16, "a code has 16 bits");

/// How many bins a feature with many values may get. With fewer, nearly every pair would pass.
const BINS: RangeInclusive<usize> = 10..=128;

/// Features share their cells if they have at most this many combinations of values.
const MAX_SHARED: usize = 32;

/// About how many peers the bins are chosen on.
const SAMPLE: usize = 512;

pub struct Codebook {
    pub cells: Vec<Corner>,
    /// Each peer's cells times `TILE`, those of the costliest features first.
    pub codes: Vec<u16>,
    /// How many cells a peer has; at least 1.
    pub stride: usize,
}

/// One feature of the peers.
struct Axis {
    index: usize,
    /// Each peer's two terms, as a number that rises with the feature.
    keys: Vec<u32>,
    /// Some of the keys, sorted.
    sample: Vec<u32>,
    /// How many of those differ.
    levels: usize,
}

fn key([rising, falling]: [u16; 2]) -> u32 {
    u32::from(rising) << 16 | u32::from(!falling)
}

fn terms(key: u32) -> [u16; 2] {
    [(key >> 16) as u16, !key as u16]
}

impl Axis {
    fn new(index: usize, keys: Vec<u32>) -> Self {
        let mut sample = Vec::from_iter(keys.iter().copied().step_by(keys.len() / SAMPLE + 1));
        sample.sort_unstable();
        let levels = sample.chunk_by(|a, b| a == b).count();
        Self {
            index,
            keys,
            sample,
            levels,
        }
    }

    /// What the moves between some pairs of peers cost in this feature.
    fn spread(&self, boxes: &BoxScreen) -> u64 {
        let pairs = self.keys.windows(2).take(SAMPLE);
        pairs
            .map(|pair| u64::from(boxes.cost(self.index, terms(pair[0]), terms(pair[1]))))
            .sum()
    }

    /// Each peer's bin, and the least terms in each, for at most `bins` bins of about equal size.
    fn quantise(&self, bins: usize) -> (Vec<usize>, Vec<[u16; 2]>) {
        let mut starts = self.sample.clone();
        if self.levels > bins {
            starts = Vec::from_iter((0..bins).map(|bin| starts[bin * starts.len() / bins]));
        }
        starts.dedup();
        let mut least = vec![[u16::MAX; 2]; starts.len()];
        let of_peer = self.keys.iter().map(|&key| {
            let bin = starts[1..].partition_point(|&start| start <= key);
            least[bin] = [0, 1].map(|side| least[bin][side].min(terms(key)[side]));
            bin
        });
        (of_peer.collect(), least)
    }
}

impl Codebook {
    /// Quantises the peers at these positions, unless they have too many features, or none.
    pub fn new<'p>(boxes: &BoxScreen, positions: impl Iterator<Item = &'p [u32]>) -> Option<Self> {
        let mut keys = vec![Vec::new(); boxes.axes()];
        for position in positions {
            for (keys, terms) in keys.iter_mut().zip(boxes.terms(position)) {
                keys.push(key(terms));
            }
        }
        let peers = keys.first().map(Vec::len).filter(|&peers| peers > 0)?;
        let mut axes = Vec::from_iter((0..).zip(keys).map(|(index, keys)| Axis::new(index, keys)));
        axes.sort_by_key(|axis| axis.levels);
        let size = |set: &[Axis], bins: usize| -> usize {
            set.iter().map(|axis| axis.levels.min(bins)).product()
        };
        let mut sets: Vec<Vec<Axis>> = Vec::new();
        for axis in axes {
            match sets.last_mut() {
                Some(set) if size(set, usize::MAX) * axis.levels <= MAX_SHARED => set.push(axis),
                _ => sets.push(vec![axis]),
            }
        }
        let total = |bins| sets.iter().map(|set| size(set, bins)).sum::<usize>();
        let bins = BINS.rev().find(|&bins| total(bins) <= MAX_CELLS)?;
        sets.sort_by_cached_key(|set| {
            Reverse(set.iter().map(|axis| axis.spread(boxes)).sum::<u64>())
        });

        let stride = sets.len();
        let (mut cells, mut codes) = (Vec::new(), vec![0; peers * stride]);
        for (place, set) in sets.iter().enumerate() {
            let (mut cell_of_peer, mut corners) = (vec![0; peers], vec![Corner::new()]);
            for axis in set {
                let (bin_of_peer, least) = axis.quantise(bins);
                for (cell, bin) in cell_of_peer.iter_mut().zip(bin_of_peer) {
                    *cell = *cell * least.len() + bin;
                }
                corners = itertools::iproduct!(&corners, &least)
                    .map(|(corner, &terms)| [&corner[..], &[(axis.index, terms)]].concat())
                    .collect();
            }
            for (code, cell) in codes.chunks_mut(stride).zip(cell_of_peer) {
                code[place] = ((cells.len() + cell) * TILE) as u16;
            }
            cells.extend(corners);
        }
        Some(Self {
            cells,
            codes,
            stride,
        })
    }
}
