//! Ensembles of decision trees: their scores, and exact recourse under them.

mod search;

use std::collections::VecDeque;

use rayon::prelude::*;

pub use search::{Movable, Problem};

/// LightGBM takes numbers no larger than this for zero.
pub const ZERO: f64 = 1e-35_f32 as f64;

/// The nodes that the search for one person's move may visit, unless a model says otherwise.
pub const MAX_NODES: u64 = 100_000;

/// Rows that pass through one tree after the other, so that each tree is fetched once for them all.
const BLOCK: usize = 256;

/// What a split asks of a value that is not missing.
#[derive(Clone, Debug)]
pub enum Condition {
    AtMost(f64),
    /// The same, but zero counts as missing.
    NonZeroAtMost(f64),
    /// Likewise, but what rounds to this 32-bit marker does.
    UnmarkedAtMost(f64, f32),
    /// Category codes, in rising order.
    OneOf(Box<[u32]>),
}

#[derive(Clone, Debug)]
pub struct Split {
    pub input: u32,
    pub condition: Condition,
    /// Whether the condition is taken to hold for a missing value.
    pub holds_if_missing: bool,
}

impl Split {
    /// 0 if the condition holds, else 1.
    #[inline]
    fn branch(&self, value: f64) -> u32 {
        let holds = match &self.condition {
            _ if value.is_nan() => self.holds_if_missing,
            Condition::NonZeroAtMost(_) if value.abs() <= ZERO => self.holds_if_missing,
            Condition::UnmarkedAtMost(_, marker) if value as f32 == *marker => {
                self.holds_if_missing
            }
            Condition::AtMost(limit)
            | Condition::NonZeroAtMost(limit)
            | Condition::UnmarkedAtMost(limit, _) => value <= *limit,
            Condition::OneOf(codes) => value >= 0.0 && codes.binary_search(&(value as u32)).is_ok(),
        };
        u32::from(!holds)
    }
}

/// A node as a tree's source describes it.
pub enum SourceNode<Id> {
    Leaf(f64),
    /// With the child for which the condition holds, and the other.
    Split(Split, [Id; 2]),
}

#[derive(Clone, Debug)]
enum Node {
    Leaf(f64),
    /// With the position of its first child; the second follows it.
    Split(Split, u32),
}

/// From the margin, which is the sum of the leaves, to the score. It never falls as the margin rises.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Identity,
    /// Of the margin times this factor.
    Sigmoid(f64),
    Exp,
    /// The margin over the number of trees.
    Mean,
}

/// Why a description is not that of a tree.
#[derive(Debug, thiserror::Error)]
#[error("tree {number} {why}")]
pub struct DamagedTree {
    number: usize,
    why: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Ensemble {
    /// The number of inputs.
    width: usize,
    nodes: Vec<Node>,
    roots: Vec<u32>,
    /// The margin before any tree.
    pub base: f64,
    pub link: Link,
    /// Whether sums and scores are 32-bit floats.
    pub is_single_precision: bool,
}

impl Ensemble {
    /// An ensemble without trees, whose score is its margin.
    pub fn new(width: usize) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    /// Adds a tree of at most `size` nodes. `describe` gives `None` for a node that does not exist.
    pub fn add_tree<Id>(
        &mut self,
        root: Id,
        size: usize,
        describe: impl Fn(Id) -> Option<SourceNode<Id>>,
    ) -> Result<(), DamagedTree> {
        let number = self.roots.len();
        let damaged = |why| DamagedTree { number, why };
        let (start, mut open) = (self.nodes.len(), VecDeque::from([root]));
        if start + size > u32::MAX as usize / 2 {
            return Err(damaged("is past the limit of two billion nodes"));
        }
        while let Some(id) = open.pop_front() {
            if self.nodes.len() - start == size {
                return Err(damaged("has a loop"));
            }
            let node = match describe(id).ok_or_else(|| damaged("lacks a node"))? {
                SourceNode::Leaf(value) if value.is_finite() => Node::Leaf(value),
                SourceNode::Leaf(_) => return Err(damaged("has a leaf that is no finite number")),
                SourceNode::Split(split, _) if split.input as usize >= self.width => {
                    return Err(damaged("splits on a feature that the model does not have"));
                }
                SourceNode::Split(split, children) => {
                    let first = self.nodes.len() + 1 + open.len();
                    open.extend(children);
                    Node::Split(split, first as u32)
                }
            };
            self.nodes.push(node);
        }
        self.roots.push(start as u32);
        Ok(())
    }

    /// Whether some tree splits on each input.
    pub fn used_inputs(&self) -> Vec<bool> {
        let mut used = vec![false; self.width];
        self.splits()
            .for_each(|split| used[split.input as usize] = true);
        used
    }

    fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Split(split, _) => Some(split),
            Node::Leaf(_) => None,
        })
    }

    /// The score of each row. `rows` holds the inputs of one after the other, with NaN for a missing one.
    pub fn scores(&self, rows: &[f64]) -> Vec<f64> {
        let width = self.width.max(1);
        let mut scores = vec![self.base; rows.len() / width];
        let blocks = scores
            .par_chunks_mut(BLOCK)
            .zip(rows.par_chunks(BLOCK * width));
        blocks.for_each(|(margins, rows)| {
            for root in &self.roots {
                for (margin, row) in margins.iter_mut().zip(rows.chunks_exact(width)) {
                    *margin = self.add(*margin, self.leaf(*root, row));
                }
            }
            margins
                .iter_mut()
                .for_each(|margin| *margin = self.score_at(*margin));
        });
        scores
    }

    fn score(&self, row: &[f64]) -> f64 {
        let leaves = self.roots.iter().map(|root| self.leaf(*root, row));
        self.score_at(leaves.fold(self.base, |margin, leaf| self.add(margin, leaf)))
    }

    #[inline]
    fn leaf(&self, mut at: u32, row: &[f64]) -> f64 {
        loop {
            match &self.nodes[at as usize] {
                Node::Leaf(value) => return *value,
                Node::Split(split, first) => at = first + split.branch(row[split.input as usize]),
            }
        }
    }

    #[inline]
    fn add(&self, margin: f64, leaf: f64) -> f64 {
        match self.is_single_precision {
            true => f64::from(margin as f32 + leaf as f32),
            false => margin + leaf,
        }
    }

    fn score_at(&self, margin: f64) -> f64 {
        match (self.link, self.is_single_precision) {
            (Link::Identity, _) => margin,
            (Link::Mean, _) => margin / self.roots.len() as f64,
            (Link::Sigmoid(factor), false) => 1.0 / (1.0 + libm::exp(-factor * margin)),
            (Link::Sigmoid(_), true) => f64::from(1.0 / (1.0 + libm::expf(-margin as f32))),
            (Link::Exp, false) => libm::exp(margin),
            (Link::Exp, true) => f64::from(libm::expf(margin as f32)),
        }
    }
}
