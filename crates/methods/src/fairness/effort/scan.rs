//! The inner loops of the search: a batch of people goes through the candidates in their order.
//!
//! Where enough people are left to share its cost, a lookup table picks the pairs that get their exact
//! effort. Elsewhere the 16-bit screen does, which is slower but tighter and needs no codebook.

use std::cell::OnceCell;
use std::ops::Range;

use super::candidates::{Block, Candidates};
use super::lookup::{LookupTable, ones};
use super::screen::{Lane, Probe, Screen, TILE};
use super::{Goal, Move, Pruning, boxes::BoxScreen, codebook::Codebook, metric::EffortMetric};
use effortlab_numeric::simd::{prefetch, vectorised};

/// A section's codebook pays for itself if this many people are expected to reach it.
pub(super) const MIN_CODEBOOK_PEOPLE: usize = 2048;

/// A lookup table pays for itself with this many people, over this many blocks.
const MIN_TABLE_PEOPLE: usize = TILE / 4;
const MIN_TABLE_BLOCKS: usize = 4;

/// The exact efforts of this many pairs take as long as the 16-bit screen for one person and block.
const MAX_PASSED: usize = 3;

/// How many of these people go through the candidates together. The more, the fuller the lookup
/// tables stay as people finish, but the fewer batches there are for the threads to share.
pub fn batch_size(people: usize) -> usize {
    TILE * (people / (32 * TILE)).clamp(1, 8)
}

/// The search of one group's people among the candidates of one part.
pub struct Scan<'a> {
    pub metric: &'a EffortMetric<'a>,
    pub screen: &'a Screen<'a>,
    pub boxes: &'a BoxScreen<'a>,
    pub goals: &'a [Goal],
    pub pruning: Pruning,
    pub candidates: Candidates<'a>,
    /// How many people are searched for, in all batches.
    pub people: usize,
}

struct Person<'a> {
    benefit: f64,
    position: &'a [u32],
    probe: Probe,
    /// For the box screen, if they come to need it.
    terms: OnceCell<Vec<[u16; 2]>>,
    best: &'a mut [Option<Move>],
}

impl Scan<'_> {
    /// Improves the moves of the people in `rows`, one for each goal, until none can be improved.
    pub fn batch(&self, rows: &[u32], benefits: &[f64], moves: &mut [Option<Move>]) {
        let positions = self.metric.positions(rows);
        let mut open: Vec<Person> = (moves.chunks_mut(self.goals.len()).enumerate())
            .map(|(index, best)| {
                let position = &positions[index * self.metric.width()..][..self.metric.width()];
                let benefit = benefits[rows[index] as usize];
                Person {
                    benefit,
                    position,
                    probe: self.screen.probe(position),
                    terms: OnceCell::new(),
                    best,
                }
            })
            .collect();
        // Rewards that overflow give no cutoff to scale a table by.
        let use_tables = self.pruning == Pruning::On
            && !self.candidates.sections.is_empty()
            && (open.iter()).all(|person| (self.candidates.top(0) - person.benefit).is_finite());
        for section in &self.candidates.sections {
            open.retain(|person| self.is_open(person, self.candidates.top(section.blocks.start)));
            if open.is_empty() {
                break;
            }
            let worth_codebook = use_tables
                && section.blocks.len() >= MIN_TABLE_BLOCKS
                && self.people * open.len() >= MIN_CODEBOOK_PEOPLE * rows.len();
            for people in open.chunks_mut(TILE) {
                let mut blocks = section.blocks.clone();
                if worth_codebook
                    && people.len() >= MIN_TABLE_PEOPLE
                    && let Some(codebook) = self.candidates.codebook(section, self.boxes)
                {
                    blocks.start = self.look_up(people, blocks.clone(), codebook);
                }
                self.screen_blocks(people, blocks);
            }
        }
    }

    /// Takes at most `TILE` people through the blocks of a codebook by a lookup table. Gives up if
    /// that lets too many pairs pass, and returns the first block that is left.
    fn look_up(&self, people: &mut [Person], blocks: Range<usize>, codebook: &Codebook) -> usize {
        let lanes = self.boxes.lanes(people.iter().map(|person| {
            &(person.terms).get_or_init(|| self.boxes.terms(person.position).collect())[..]
        }));
        let cutoff = |person: &Person, benefit| self.boxes.cutoff(self.limit(person, benefit));
        let top = self.candidates.top(blocks.start);
        let cutoffs = Vec::from_iter(people.iter().map(|person| cutoff(person, top)));
        let mut table = LookupTable::new(self.boxes, codebook, &lanes, &cutoffs);
        for index in blocks.clone() {
            let passed = table.screen(index - blocks.start);
            let pairs: u32 = passed.iter().map(|(_, lanes)| lanes.count_ones()).sum();
            if pairs as usize > MAX_PASSED * people.len() {
                return index;
            }
            let block = self.candidates.block(index);
            for &(place, _) in &passed {
                prefetch::<1, _>(&block.benefits[place]);
                block
                    .position(place)
                    .iter()
                    .step_by(12)
                    .for_each(|item| prefetch::<1, _>(item));
            }
            for (place, lanes) in passed {
                for lane in ones(lanes) {
                    let (person, benefit) = (&mut people[lane], block.benefits[place]);
                    self.offer(person, block, place);
                    let is_open = self.is_open(person, benefit);
                    table.tighten(lane, is_open.then(|| cutoff(person, benefit)));
                }
            }
            if table.is_closed() {
                break;
            }
        }
        blocks.end
    }

    /// Takes people through blocks by the 16-bit screen.
    fn screen_blocks(&self, people: &mut [Person], blocks: Range<usize>) {
        for index in blocks {
            let top = self.candidates.top(index);
            let Some(first) = people.iter().position(|person| self.is_open(person, top)) else {
                break;
            };
            let block = self.candidates.block(index);
            let tiles = block.tiles(self.screen);
            vectorised(
                #[inline(always)]
                || {
                    for person in &mut people[first..] {
                        self.visit(person, block, tiles);
                    }
                },
            );
        }
    }

    /// Whether the person still has to see peers of this benefit.
    #[inline(always)]
    fn is_open(&self, person: &Person, benefit: f64) -> bool {
        self.pruning == Pruning::Off || self.limit(person, benefit) >= self.metric.entry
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
    fn visit(&self, person: &mut Person, block: &Block, tiles: &[Lane]) {
        let limit = self.limit(person, block.benefits[0]);
        if limit < self.metric.entry && self.pruning == Pruning::On {
            return;
        }
        let mut cutoff = self.screen.cutoff(&person.probe, limit);
        for (index, tile) in tiles.chunks_exact(self.screen.lanes()).enumerate() {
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
        if let Some(effort) = self.metric.effort(person.position, block.position(place)) {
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
