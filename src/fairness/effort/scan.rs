//! The inner loops of the search: a batch of people goes through the candidates block by block.

use std::sync::OnceLock;

use super::metric::EffortMetric;
use super::screen::{Lane, Probe, Screen, TILE};
use super::{Goal, Move, Pruning};
use crate::numeric::simd::vectorised;

/// Peers in one block, whose lanes stay in the first-level cache while a batch goes through them.
const BLOCK: usize = 4 * TILE;

/// The peers that may serve as role models.
pub struct Candidates<'a> {
    /// Rows of the codes, by falling benefit and then by row.
    pub rows: Vec<u32>,
    /// The row of the codes at which the peers start.
    pub first_peer: u32,
    /// The benefit of every peer.
    pub benefits: &'a [f64],
}

/// The search of one group's people among the candidates of one part.
pub struct Scan<'a> {
    metric: &'a EffortMetric<'a>,
    screen: &'a Screen<'a>,
    goals: &'a [Goal],
    pruning: Pruning,
    candidates: Candidates<'a>,
    /// Laid out on first use: an easy search never gets past the first few.
    blocks: Vec<OnceLock<Block>>,
}

struct Block {
    peers: Vec<u32>,
    benefits: Vec<f64>,
    positions: Vec<u32>,
    tiles: Vec<Lane>,
}

struct Person<'a> {
    benefit: f64,
    position: &'a [u32],
    probe: Probe,
    best: &'a mut [Option<Move>],
}

impl<'a> Scan<'a> {
    pub fn new(
        metric: &'a EffortMetric<'a>,
        screen: &'a Screen<'a>,
        goals: &'a [Goal],
        pruning: Pruning,
        candidates: Candidates<'a>,
    ) -> Self {
        let blocks = candidates
            .rows
            .chunks(BLOCK)
            .map(|_| OnceLock::new())
            .collect();
        Self {
            metric,
            screen,
            goals,
            pruning,
            candidates,
            blocks,
        }
    }

    fn block(&self, rows: &[u32]) -> Block {
        let positions = self.metric.positions(rows);
        let peers: Vec<u32> = rows
            .iter()
            .map(|row| row - self.candidates.first_peer)
            .collect();
        Block {
            benefits: peers
                .iter()
                .map(|&peer| self.candidates.benefits[peer as usize])
                .collect(),
            tiles: self
                .screen
                .tiles((0..rows.len()).map(|index| self.position(&positions, index))),
            peers,
            positions,
        }
    }

    #[inline(always)]
    fn position<'p>(&self, positions: &'p [u32], index: usize) -> &'p [u32] {
        &positions[index * self.metric.width()..][..self.metric.width()]
    }

    /// Improves the moves of the people in `rows`, one for each goal, until none can be improved.
    pub fn batch(&self, rows: &[u32], benefits: &[f64], moves: &mut [Option<Move>]) {
        let positions = self.metric.positions(rows);
        let mut open: Vec<Person> = (moves.chunks_mut(self.goals.len()).enumerate())
            .map(|(index, best)| {
                let position = self.position(&positions, index);
                let benefit = benefits[rows[index] as usize];
                Person {
                    benefit,
                    position,
                    probe: self.screen.probe(position),
                    best,
                }
            })
            .collect();
        for (peers, block) in self.candidates.rows.chunks(BLOCK).zip(&self.blocks) {
            let top = self.candidates.benefits[(peers[0] - self.candidates.first_peer) as usize];
            if self.pruning == Pruning::On {
                open.retain(|person| self.limit(person, top) >= self.metric.entry);
                if open.is_empty() {
                    break;
                }
            }
            let block = block.get_or_init(|| self.block(peers));
            vectorised(
                #[inline(always)]
                || {
                    for person in &mut open {
                        self.visit(person, block);
                    }
                },
            );
        }
    }

    /// The most effort at which a peer of this benefit, or a lower one, could serve some goal.
    #[inline(always)]
    fn limit(&self, person: &Person, benefit: f64) -> f64 {
        let mut most = f64::NEG_INFINITY;
        for (goal, best) in self.goals.iter().zip(&*person.best) {
            let limit = goal.limit(best, benefit - person.benefit);
            if limit > most {
                most = limit;
            }
        }
        most
    }

    #[inline(always)]
    fn visit(&self, person: &mut Person, block: &Block) {
        let mut cutoff = self
            .screen
            .cutoff(&person.probe, self.limit(person, block.benefits[0]));
        for (index, tile) in block.tiles.chunks_exact(self.screen.lanes()).enumerate() {
            let bounds = self.screen.bounds(&person.probe, tile);
            if bounds
                .iter()
                .fold(u16::MAX, |least, &bound| least.min(bound))
                > cutoff
            {
                continue;
            }
            for (place, &bound) in (index * TILE..).zip(&bounds) {
                if bound > cutoff {
                    continue;
                }
                let limit = self.limit(person, block.benefits[place]);
                if limit < self.metric.entry && self.pruning == Pruning::On {
                    return;
                }
                cutoff = self.screen.cutoff(&person.probe, limit);
                if bound <= cutoff {
                    self.offer(person, block, place);
                }
            }
        }
    }

    #[inline(always)]
    fn offer(&self, person: &mut Person, block: &Block, place: usize) {
        let destination = self.position(&block.positions, place);
        if let Some(effort) = self.metric.effort(person.position, destination) {
            let reward = block.benefits[place] - person.benefit;
            let offer = Move {
                peer: Some(block.peers[place]),
                effort,
                reward,
            };
            for (goal, best) in self.goals.iter().zip(person.best.iter_mut()) {
                goal.consider(best, offer);
            }
        }
    }
}
