//! An 8-bit lower bound on effort, for many people at once.
//!
//! A table holds what each cell of a codebook costs each person at least. A peer's bound is then the
//! sum of a few rows: one addition for each feature or set of features, 64 people to an AVX-512
//! register. Eight bits are enough because each person has their own unit, a 254th of the most effort
//! that could still serve them, and larger sums saturate.

use super::screen::{Lane, TILE};
use super::{Combine, boxes::BoxScreen, candidates::BLOCK, codebook::Codebook};
use effortlab_numeric::simd::vectorised;

/// The sum at which a peer is out of a person's reach.
const FULL: u8 = u8::MAX;

/// A row of the table, as two AVX-512 registers.
type Sums = [[u8; 64]; 2];

/// A row for each cell, with room to spare so that no 16-bit offset needs a bounds check.
#[repr(align(64))]
struct Rows([u8; (1 << 16) + TILE]);

pub struct LookupTable<'a> {
    codebook: &'a Codebook,
    rows: Box<Rows>,
    /// Each person's units for 65,536 units of the box screen.
    scales: [u16; TILE],
    /// What each person's sums start from: `FULL`, less the room that their cutoff leaves.
    start: Sums,
    /// How many of a peer's cells the first pass looks up, at most.
    prefix: usize,
}

impl<'a> LookupTable<'a> {
    /// For the people in the lanes, each with their cutoff in the box screen.
    pub fn new(
        boxes: &BoxScreen,
        codebook: &'a Codebook,
        people: &[Lane],
        cutoffs: &[u16],
    ) -> Self {
        let mut table = Self {
            codebook,
            rows: Box::new(Rows([0; _])),
            scales: [0; TILE],
            start: [[FULL; _]; _],
            prefix: codebook.stride - codebook.stride / 4,
        };
        let mut limits = [0; TILE];
        for (person, &cutoff) in cutoffs.iter().enumerate() {
            let scale = (u32::from(FULL - 1) << 16) / (u32::from(cutoff) + 1);
            table.scales[person] = u16::try_from(scale).unwrap_or(u16::MAX);
            table.tighten(person, Some(cutoff));
            limits[person] = cutoff;
        }
        let (scales, rows) = (table.scales, table.rows.0.as_chunks_mut::<TILE>().0);
        vectorised(
            #[inline(always)]
            || {
                for (row, corner) in rows.iter_mut().zip(&codebook.cells) {
                    let (bounds, mut costs) = (boxes.bounds(people, corner), [0; TILE]);
                    for person in 0..TILE {
                        costs[person] = match boxes.combine() {
                            _ if bounds[person] > limits[person] => FULL,
                            Combine::Mean => scaled(bounds[person], scales[person]),
                            // Costs do not add up, so a cell within reach is free.
                            Combine::Max => 0,
                        };
                    }
                    *row = costs;
                }
            },
        );
        table
    }

    /// Lowers a person's cutoff; with `None`, no peer passes for them any more.
    pub fn tighten(&mut self, person: usize, cutoff: Option<u16>) {
        let room = |cutoff| scaled(cutoff, self.scales[person]).saturating_add(1);
        self.start.as_flattened_mut()[person] = FULL - cutoff.map_or(0, room);
    }

    /// Whether no peer can pass for anybody.
    pub fn is_closed(&self) -> bool {
        !any_room(self.start)
    }

    /// The peers of one block of the codebook who may be within somebody's reach: each one's place,
    /// and a bit for each such person.
    ///
    /// The costliest features come first, and put most peers out of everybody's reach. So a first
    /// pass looks up only those, as many as it takes to leave few peers for the second.
    pub fn screen(&mut self, block: usize) -> Vec<(usize, u128)> {
        let stride = self.codebook.stride;
        let codes = self
            .codebook
            .codes
            .chunks(BLOCK * stride)
            .nth(block)
            .unwrap_or_default();
        let mut left = [0; BLOCK / 64];
        // An unrolled loop needs a third fewer instructions.
        let first_pass = match self.prefix {
            ..2 => Self::first_pass::<1>,
            2 => Self::first_pass::<2>,
            3 => Self::first_pass::<3>,
            4..6 => Self::first_pass::<4>,
            6..8 => Self::first_pass::<6>,
            8..10 => Self::first_pass::<8>,
            10..12 => Self::first_pass::<10>,
            12 => Self::first_pass::<12>,
            13 => Self::first_pass::<13>,
            14..16 => Self::first_pass::<14>,
            16..18 => Self::first_pass::<16>,
            18..21 => Self::first_pass::<18>,
            21..24 => Self::first_pass::<21>,
            24..28 => Self::first_pass::<24>,
            28.. => Self::first_pass::<28>,
        };
        first_pass(self, codes, &mut left);
        let count: u32 = left.iter().map(|word| word.count_ones()).sum();
        let count = count as usize;
        // One more cell costs a lookup for each peer, and tends to halve the second pass.
        if 2 * count * stride > 3 * BLOCK {
            self.prefix = stride.min(self.prefix + 1);
        } else if 2 * count * stride < BLOCK {
            self.prefix = (self.prefix - 1).max(1);
        }
        let mut passed = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for (word, bits) in left.into_iter().enumerate() {
                    for place in ones(bits.into()).map(|bit| 64 * word + bit) {
                        let sums = self.add(self.start, &codes[place * stride..][..stride]);
                        if any_room(sums) {
                            passed.push((place, with_room(&sums)));
                        }
                    }
                }
            },
        );
        passed
    }

    /// Sets a bit for each peer whose first `N` cells leave somebody room.
    fn first_pass<const N: usize>(&self, mut codes: &[u16], left: &mut [u64; BLOCK / 64]) {
        vectorised(
            #[inline(always)]
            move || {
                let (start, stride) = (self.start, self.codebook.stride.max(N));
                for word in left {
                    let (mut bits, mut bit) = (0, 0);
                    while bit < 64
                        && let Some((code, rest)) = codes.split_at_checked(stride)
                    {
                        bits |= u64::from(any_room(self.add(start, &code[..N]))) << bit;
                        (codes, bit) = (rest, bit + 1);
                    }
                    *word = bits;
                }
            },
        );
    }

    #[inline(always)]
    fn add(&self, mut sums: Sums, code: &[u16]) -> Sums {
        for &offset in code {
            let row = self.rows.0[usize::from(offset)..][..TILE].as_chunks().0;
            sums = [
                zip(sums[0], row[0], u8::saturating_add),
                zip(sums[1], row[1], u8::saturating_add),
            ];
        }
        sums
    }
}

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}

/// Rounds down, so that the scaled parts of a bound never add up to more than the scaled whole.
#[inline(always)]
fn scaled(units: u16, scale: u16) -> u8 {
    (((u32::from(units) * u32::from(scale)) >> 16) as u16).min(u16::from(FULL)) as u8
}

/// Works on copies, which the compiler keeps in registers.
#[inline(always)]
fn zip(mut left: [u8; 64], right: [u8; 64], join: impl Fn(u8, u8) -> u8) -> [u8; 64] {
    for slot in 0..64 {
        left[slot] = join(left[slot], right[slot]);
    }
    left
}

/// Whether any sum is below `FULL`.
#[inline(always)]
fn any_room([low, high]: Sums) -> bool {
    let both = zip(low, high, |low, high| low & high);
    both.iter().fold(false, |any, &sum| any | (sum != FULL))
}

/// A bit for each sum below `FULL`. Inlined, it would make the caller take its registers apart.
#[inline(never)]
fn with_room(sums: &Sums) -> u128 {
    let mut bits = [0; 16];
    for (bits, eight) in bits.iter_mut().zip(sums.as_flattened().as_chunks::<8>().0) {
        if *eight != [FULL; 8] {
            *bits = (eight.iter().rev()).fold(0, |bits, &sum| bits << 1 | u8::from(sum != FULL));
        }
    }
    u128::from_le_bytes(bits)
}
