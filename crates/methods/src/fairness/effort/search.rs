//! Finds everybody's best role model, exactly, in memory that is linear in the rows.
//!
//! Three things keep most pairs from being looked at. Rows that differ in a fixed feature are never
//! paired. Identical rows are merged. And peers are tried by falling benefit: effort is never
//! negative, so a person is done as soon as the reward on offer cannot beat what they have.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::ranks::{Codes, compare_rows, members_by_group, sort_key};
use super::scan::{Scan, batch_size};
use super::{Change, EffortModel, Goal, Move, Pruning};
use super::{boxes::BoxScreen, candidates::Candidates, metric::EffortMetric, screen::Screen};
use crate::fairness::{Interrupted, Progress};
use effortlab_numeric::weights::Weights;

/// People, or the peers that they compare themselves with.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// By feature and then by row; none is NaN.
    pub features: &'a [Vec<f64>],
    /// The group whose ranks each row uses, or helps to define.
    pub groups: &'a [u32],
    /// NaN for a person who is not to be searched for, and for a peer who cannot be a role model.
    pub benefits: &'a [f64],
    /// How much each peer counts in the ranks. A person's own weight plays no part.
    pub weights: &'a Weights,
}

/// Everybody's best move for each goal.
pub struct BestMoves {
    goals: usize,
    /// Where each person's moves start; identical people share them.
    slots: Vec<Option<u32>>,
    moves: Vec<Option<Move>>,
}

impl BestMoves {
    /// Adds the moves of a search that covered other people, for the same goals.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        let first = (self.moves.len() / self.goals.max(1)) as u32;
        for (slot, theirs) in self.slots.iter_mut().zip(other.slots) {
            *slot = slot.or(theirs.map(|theirs| first + theirs));
        }
        self.moves.extend(other.moves);
        self
    }

    /// Whether the person was searched for: they have a benefit, and their group has peers.
    pub fn covers(&self, person: usize) -> bool {
        self.slots[person].is_some()
    }

    /// The person's best move for the goal at this index, unless they are not covered or the goal
    /// is a reward that they cannot reach.
    pub fn best(&self, person: usize, goal: usize) -> Option<Move> {
        self.moves[self.slots[person]? as usize * self.goals + goal]
    }
}

/// A row that stands for itself and its duplicates. Entries sort in the order of the search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    group: u32,
    /// Rows agree in every fixed feature if they are in one part.
    part: u32,
    benefit: Reverse<u64>,
    /// A row of the codes.
    row: u32,
}

/// Finds each person's best move among the peers, for all the goals in one pass.
pub fn search(
    model: &EffortModel,
    people: Rows,
    peers: Rows,
    goals: &[Goal],
    pruning: Pruning,
    progress: Progress,
) -> Result<BestMoves, Interrupted> {
    // The codes hold the people and then the peers, unless those are the same rows.
    let same_rows = std::ptr::eq(people.features, peers.features);
    let first_peer = if same_rows {
        0
    } else {
        people.groups.len() as u32
    };
    let codes: Vec<Codes> = (model.changes.par_iter().enumerate())
        .map(|(feature, change)| {
            let parts = [&people.features[feature][..], &peers.features[feature]];
            Codes::of_feature(change, if same_rows { &parts[..1] } else { &parts })
        })
        .collect();
    let members = members_by_group(peers.groups, model.group_costs.len(), first_peer);
    let weights = peers.weights.by_group(peers.groups, members.len());
    let parts = partition(
        model,
        &codes,
        first_peer as usize + peers.groups.len(),
        pruning,
    );
    let entry = |group, row: u32, benefit: f64| {
        let (part, benefit) = (parts[row as usize], Reverse(sort_key(benefit)));
        Entry {
            group,
            part,
            benefit,
            row,
        }
    };

    let candidates = (first_peer..)
        .zip(peers.benefits)
        .filter(|(_, benefit)| !benefit.is_nan());
    let candidates = candidates
        .map(|(row, &benefit)| entry(0, row, benefit))
        .collect();
    let (candidates, _) = merge(candidates, &codes, pruning);
    let searched = (0..).zip(people.groups.iter().zip(people.benefits));
    let searched = searched
        .filter(|(_, (group, benefit))| !benefit.is_nan() && !members[**group as usize].is_empty())
        .map(|(row, (&group, &benefit))| entry(group, row, benefit));
    let (searched, duplicates) = merge(searched.collect(), &codes, pruning);

    let mut slots = vec![None; people.groups.len()];
    for (slot, person) in (0..).zip(&searched) {
        slots[person.row as usize] = Some(slot);
    }
    for (row, original) in duplicates {
        slots[row as usize] = slots[original as usize];
    }
    let mut moves = goals
        .iter()
        .map(|goal| goal.start())
        .collect::<Vec<_>>()
        .repeat(searched.len());

    let done = AtomicUsize::new(0);
    let advance = |more| {
        progress(
            done.fetch_add(more, Ordering::Relaxed) + more,
            searched.len(),
        )
    };
    for (in_group, moves) in split(&searched, &mut moves, |person| person.group) {
        let group = in_group[0].group as usize;
        let metric = EffortMetric::new(
            model,
            &codes,
            group,
            &members[group],
            &weights[group],
            pruning == Pruning::Off,
        );
        let (screen, boxes) = (Screen::new(&metric), BoxScreen::new(&metric));
        let in_parts = split(in_group, moves, |person| person.part);
        in_parts.into_par_iter().try_for_each(|(in_part, moves)| {
            let start = candidates.partition_point(|peer| peer.part < in_part[0].part);
            let end = candidates.partition_point(|peer| peer.part <= in_part[0].part);
            let rows = candidates[start..end].iter().map(|peer| peer.row).collect();
            let scan = Scan {
                metric: &metric,
                screen: &screen,
                boxes: &boxes,
                goals,
                pruning,
                candidates: Candidates::new(&metric, rows, first_peer, peers.benefits),
                people: in_part.len(),
            };
            let size = batch_size(in_part.len());
            (in_part.par_chunks(size))
                .zip(moves.par_chunks_mut(size * goals.len().max(1)))
                .with_max_len(1)
                .try_for_each(|(batch, moves)| {
                    let rows: Vec<u32> = batch.iter().map(|person| person.row).collect();
                    scan.batch(&rows, people.benefits, moves);
                    advance(batch.len())
                })
        })?;
    }
    Ok(BestMoves {
        goals: goals.len(),
        slots,
        moves,
    })
}

/// Numbers the rows so that those which agree in every fixed feature share a number.
fn partition(model: &EffortModel, codes: &[Codes], rows: usize, pruning: Pruning) -> Vec<u32> {
    let mut parts = vec![0; rows];
    let fixed = model
        .changes
        .iter()
        .zip(codes)
        .filter(|(change, _)| **change == Change::Fixed);
    let fixed: Vec<&Codes> = fixed.map(|(_, codes)| codes).collect();
    if pruning == Pruning::On && !fixed.is_empty() {
        let compare = |a: &u32, b: &u32| compare_rows(fixed.iter().copied(), *a, *b);
        let mut order: Vec<u32> = (0..rows as u32).collect();
        order.par_sort_unstable_by(compare);
        for (part, agreeing) in (0..).zip(order.chunk_by(|a, b| compare(a, b).is_eq())) {
            agreeing.iter().for_each(|&row| parts[row as usize] = part);
        }
    }
    parts
}

/// Sorts the entries and keeps the earliest of identical rows. Also gives each dropped row with the
/// row that stands for it.
fn merge(
    mut entries: Vec<Entry>,
    codes: &[Codes],
    pruning: Pruning,
) -> (Vec<Entry>, Vec<(u32, u32)>) {
    entries.par_sort_unstable();
    if pruning == Pruning::Off {
        return (entries, Vec::new());
    }
    let (mut kept, mut duplicates) = (Vec::with_capacity(entries.len()), Vec::new());
    let key = |entry: &Entry| (entry.group, entry.part, entry.benefit);
    for tied in entries.chunk_by_mut(|a, b| key(a) == key(b)) {
        let start = kept.len();
        tied.sort_by(|a, b| compare_rows(codes, a.row, b.row));
        for identical in tied.chunk_by(|a, b| compare_rows(codes, a.row, b.row).is_eq()) {
            kept.push(identical[0]);
            duplicates.extend(
                identical[1..]
                    .iter()
                    .map(|entry| (entry.row, identical[0].row)),
            );
        }
        kept[start..].sort_unstable();
    }
    (kept, duplicates)
}

/// Cuts the searched, and their moves with them, wherever `key` changes.
fn split<'a>(
    searched: &'a [Entry],
    mut moves: &'a mut [Option<Move>],
    key: impl Fn(&Entry) -> u32,
) -> Vec<(&'a [Entry], &'a mut [Option<Move>])> {
    let goals = moves.len() / searched.len().max(1);
    let mut pieces = Vec::new();
    for run in searched.chunk_by(|a, b| key(a) == key(b)) {
        let (own, rest) = moves.split_at_mut(run.len() * goals);
        pieces.push((run, own));
        moves = rest;
    }
    pieces
}
