//! The peers that may serve as role models, laid out for the search.
//!
//! Everything is laid out on first use: an easy search never gets past the first few blocks.

use std::ops::Range;
use std::sync::OnceLock;

use super::screen::{Lane, Screen, TILE};
use super::{boxes::BoxScreen, codebook::Codebook, metric::EffortMetric};

/// Peers in one block, whose lanes stay in the first-level cache while people go through them.
pub const BLOCK: usize = 4 * TILE;

/// Sections double in length up to this many blocks, since people's cutoffs fall fastest at first.
const MAX_SECTION: usize = 32;

pub struct Candidates<'a> {
    metric: &'a EffortMetric<'a>,
    /// Rows of the codes, by falling benefit and then by row.
    rows: Vec<u32>,
    /// The row of the codes at which the peers start.
    first_peer: u32,
    /// The benefit of every peer.
    benefits: &'a [f64],
    blocks: Vec<OnceLock<Block>>,
    pub sections: Vec<Section>,
}

pub struct Block {
    pub peers: Vec<u32>,
    pub benefits: Vec<f64>,
    positions: Vec<u32>,
    width: usize,
    tiles: OnceLock<Vec<Lane>>,
}

/// Blocks that share a codebook.
pub struct Section {
    pub blocks: Range<usize>,
    codebook: OnceLock<Option<Codebook>>,
}

impl<'a> Candidates<'a> {
    pub fn new(
        metric: &'a EffortMetric<'a>,
        rows: Vec<u32>,
        first_peer: u32,
        benefits: &'a [f64],
    ) -> Self {
        let blocks = Vec::from_iter(rows.chunks(BLOCK).map(|_| OnceLock::new()));
        let (mut sections, mut start) = (Vec::new(), 0);
        while start < blocks.len() {
            let end = blocks.len().min(start + start.clamp(1, MAX_SECTION));
            sections.push(Section {
                blocks: start..end,
                codebook: OnceLock::new(),
            });
            start = end;
        }
        Self {
            metric,
            rows,
            first_peer,
            benefits,
            blocks,
            sections,
        }
    }

    /// The highest benefit in a block.
    pub fn top(&self, block: usize) -> f64 {
        self.benefits[(self.rows[block * BLOCK] - self.first_peer) as usize]
    }

    pub fn block(&self, index: usize) -> &Block {
        self.blocks[index].get_or_init(|| {
            let rows = &self.rows[index * BLOCK..self.rows.len().min((index + 1) * BLOCK)];
            let peers = Vec::from_iter(rows.iter().map(|row| row - self.first_peer));
            Block {
                benefits: Vec::from_iter(peers.iter().map(|&peer| self.benefits[peer as usize])),
                peers,
                positions: self.metric.positions(rows),
                width: self.metric.width(),
                tiles: OnceLock::new(),
            }
        })
    }

    pub fn codebook<'s>(&self, section: &'s Section, boxes: &BoxScreen) -> Option<&'s Codebook> {
        let positions = (section.blocks.clone()).flat_map(|index| self.block(index).positions());
        (section
            .codebook
            .get_or_init(|| Codebook::new(boxes, positions)))
        .as_ref()
    }
}

impl Block {
    #[inline(always)]
    pub fn position(&self, place: usize) -> &[u32] {
        &self.positions[place * self.width..][..self.width]
    }

    fn positions(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.peers.len()).map(|place| self.position(place))
    }

    pub fn tiles(&self, screen: &Screen) -> &[Lane] {
        self.tiles.get_or_init(|| screen.tiles(self.positions()))
    }
}
