//! Values as whole-number codes, and codes as counts of a group's members.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::Change;
use effortlab_numeric::weights::Weights;

/// The precision of a group's total weight. It leaves room to add 32 features' ranks exactly, so that equal efforts tie.
const WEIGHT_BITS: i32 = 48;

/// One feature's values as codes, which order and tie as the values do.
pub struct Codes {
    /// The code of each row.
    pub of_row: Vec<u32>,
    /// Every code is below this.
    pub limit: u32,
}

impl Codes {
    /// Codes the rows of a feature, which may come in several parts. No value is NaN.
    pub fn of_feature(change: &Change, parts: &[&[f64]]) -> Self {
        match change {
            // A cost matrix is indexed by the values themselves.
            Change::Category(_) => Self::shifted(parts, 0.0),
            _ => Self::new(parts),
        }
    }

    /// Codes ordered values. None is NaN.
    pub fn new(parts: &[&[f64]]) -> Self {
        let values = || parts.iter().flat_map(|part| part.iter().copied());
        let rows: usize = parts.iter().map(|part| part.len()).sum();
        if values().all(|value| f64::from(value as i32) == value) {
            let (least, most) = values().fold((i32::MAX, i32::MIN), |(least, most), value| {
                (least.min(value as i32), most.max(value as i32))
            });
            if i64::from(most) - i64::from(least) <= rows as i64 {
                return Self::shifted(parts, f64::from(least));
            }
        }
        let mut sorted: Vec<(u64, u32)> = values().map(sort_key).zip(0..).collect();
        sorted.sort_unstable_by_key(|&(key, _)| key);
        let mut of_row = vec![0; rows];
        let mut limit = 0;
        for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
            for &(_, row) in tied {
                of_row[row as usize] = limit;
            }
            limit += 1;
        }
        Self { of_row, limit }
    }

    /// Whole numbers in a narrow range need no sorting.
    fn shifted(parts: &[&[f64]], least: f64) -> Self {
        let mut of_row = Vec::new();
        for part in parts {
            of_row.extend(part.iter().map(|value| (value - least) as u32));
        }
        let limit = of_row.iter().max().map_or(0, |most| most + 1);
        Self { of_row, limit }
    }
}

/// A whole number that sorts as `value` does, with both zeros alike.
pub fn sort_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 {
        bits | 1 << 63
    } else {
        !bits
    }
}

/// Orders two rows by the first of the columns in which they differ.
pub fn compare_rows<'a>(
    columns: impl IntoIterator<Item = &'a Codes>,
    left: u32,
    right: u32,
) -> Ordering {
    columns
        .into_iter()
        .map(|codes| codes.of_row[left as usize].cmp(&codes.of_row[right as usize]))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// Counts how many of a group's members lie below or above any code.
pub struct Ranks {
    members: u32,
    counts: Counts,
    /// The total weight of the lowest 0, 1, … members, where that splits no tie. Empty without weights.
    cumulative: Vec<f64>,
}

enum Counts {
    /// How many members lie below each code, and one entry more.
    Table(Vec<u32>),
    /// The members' codes in order. Tables for many small groups would take groups × rows of memory.
    Sorted(Vec<u32>),
}

impl Ranks {
    /// Ranks one feature among the rows in `members`.
    fn new(codes: &Codes, members: &[u32], weights: &Weights) -> Self {
        let own = members.iter().map(|&row| codes.of_row[row as usize]);
        let counts = if codes.limit as usize <= 8 * members.len() {
            let mut below = vec![0; codes.limit as usize + 1];
            own.for_each(|code| below[code as usize + 1] += 1);
            let mut total = 0;
            for count in &mut below {
                total += *count;
                *count = total;
            }
            Counts::Table(below)
        } else {
            let mut sorted: Vec<u32> = own.collect();
            sorted.sort_unstable();
            Counts::Sorted(sorted)
        };
        let mut ranks = Self {
            members: members.len() as u32,
            counts,
            cumulative: Vec::new(),
        };
        if let Some(weights) = weights.values() {
            let mut cumulative = vec![0.0; members.len() + 1];
            for (&row, weight) in members.iter().zip(weights) {
                cumulative[ranks.below(codes.of_row[row as usize] + 1) as usize] += weight;
            }
            for count in 1..cumulative.len() {
                cumulative[count] += cumulative[count - 1];
            }
            ranks.cumulative = cumulative;
        }
        ranks
    }

    /// Ranks every feature among the rows in `members`, which have these weights. Also gives their total weight.
    pub fn of_all(features: &[Codes], members: &[u32], weights: &Weights) -> (Vec<Self>, f64) {
        let weights = weights.on_grid(WEIGHT_BITS);
        let ranks = features
            .par_iter()
            .map(|codes| Self::new(codes, members, &weights));
        (ranks.collect(), weights.total(members.len()))
    }

    /// The total weight of the lowest members, given a count from [`Self::below`].
    #[inline(always)]
    pub fn weight_of_lowest(&self, count: u32) -> f64 {
        (self.cumulative.get(count as usize).copied()).unwrap_or(f64::from(count))
    }

    /// The total weight of the highest members, given a count from [`Self::above`].
    #[inline(always)]
    pub fn weight_of_highest(&self, count: u32) -> f64 {
        self.weight_of_lowest(self.members) - self.weight_of_lowest(self.members - count)
    }

    /// How many members lie strictly below `code`.
    #[inline]
    pub fn below(&self, code: u32) -> u32 {
        match &self.counts {
            Counts::Table(below) => below[code as usize],
            Counts::Sorted(sorted) => sorted.partition_point(|&own| own < code) as u32,
        }
    }

    /// How many members lie strictly above `code`.
    #[inline]
    pub fn above(&self, code: u32) -> u32 {
        self.members - self.below(code + 1)
    }
}

/// The rows of each group, counted from `first`.
pub fn members_by_group(groups: &[u32], group_count: usize, first: u32) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); group_count];
    for (&group, row) in groups.iter().zip(first..) {
        members[group as usize].push(row);
    }
    members
}
