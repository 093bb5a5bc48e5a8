//! The product with AVX-512, in tiles of 8 rows by 24 columns that fill the registers.
//!
//! `matrixmultiply`'s tile of 8 by 8 needs a load for each multiplication, and it waits for a large
//! network's weights to come from memory. Here the next ones are fetched meanwhile.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::RUN;
use crate::simd::prefetch;

const LANES: usize = 8;
const VECTORS: usize = 3;
const TILE_COLUMNS: usize = VECTORS * LANES;

/// How many vectors early the panel is called to the first-level cache.
const AHEAD: usize = 8 * VECTORS;

/// The most tiles across whose share of `right` stays in the second-level cache.
const MAX_TILES: usize = 12;

/// `total += left · right`. The rows of `total` must be contiguous, and the others' rows or columns.
#[target_feature(enable = "avx512f")]
pub fn add(mut total: ArrayViewMut2<f64>, left: ArrayView2<f64>, right: ArrayView2<f64>) {
    if total.is_empty() {
        return;
    }
    let tiles = right.ncols().div_ceil(TILE_COLUMNS);
    let width = tiles.div_ceil(tiles.div_ceil(MAX_TILES)) * TILE_COLUMNS;
    let (mut panels, mut strip) = (Vec::<[__m512d; VECTORS]>::new(), Vec::<[__m512d; 1]>::new());
    let totals = total.axis_chunks_iter_mut(Axis(1), width);
    for (mut total, right) in totals.zip(right.axis_chunks_iter(Axis(1), width)) {
        let lefts = left.axis_chunks_iter(Axis(1), RUN);
        for (left, right) in lefts.zip(right.axis_chunks_iter(Axis(0), RUN)) {
            panels.clear();
            for part in right.axis_chunks_iter(Axis(1), TILE_COLUMNS) {
                pack(part, &mut panels);
            }
            let mut lefts = left.axis_chunks_iter(Axis(0), LANES).peekable();
            for mut total in total.axis_chunks_iter_mut(Axis(0), LANES) {
                let Some(rows) = lefts.next() else { break };
                strip.clear();
                pack(rows.t(), &mut strip);
                let next = lefts.peek().copied().unwrap_or(rows);
                let share = strip
                    .len()
                    .div_ceil(width / TILE_COLUMNS)
                    .next_multiple_of(LANES);
                let mut upcoming = next.axis_chunks_iter(Axis(1), share);
                let tiles = total.axis_chunks_iter_mut(Axis(1), TILE_COLUMNS);
                for (tile, panel) in tiles.zip(panels.chunks(strip.len())) {
                    upcoming.next().into_iter().for_each(prefetch_all);
                    prefetch_all(tile.view());
                    match tile.ncols().div_ceil(LANES) {
                        1 => add_tile::<1>(tile, &strip, panel),
                        2 => add_tile::<2>(tile, &strip, panel),
                        _ => add_tile::<VECTORS>(tile, &strip, panel),
                    }
                }
            }
        }
    }
}

#[inline]
fn prefetch_all(part: ArrayView2<f64>) {
    let part = if is_by_rows(part) {
        part
    } else {
        part.reversed_axes()
    };
    for row in 0..part.nrows() {
        for column in (0..part.ncols()).step_by(LANES) {
            prefetch::<2, f64>(&part[(row, column)]);
        }
    }
}

#[inline]
fn is_by_rows(part: ArrayView2<f64>) -> bool {
    part.ncols() == 1 || part.strides()[1] == 1
}

/// The lanes that `count` numbers fill.
#[inline]
fn mask(count: usize) -> __mmask8 {
    ((1u32 << count.min(LANES)) - 1) as __mmask8
}

/// Appends the rows of `part` as vectors, padded with zeros.
#[target_feature(enable = "avx512f")]
fn pack<const N: usize>(part: ArrayView2<f64>, packed: &mut Vec<[__m512d; N]>) {
    let start = packed.len();
    packed.resize(start + part.nrows(), [_mm512_setzero_pd(); N]);
    let by_rows = is_by_rows(part);
    let lines = if by_rows { part } else { part.reversed_axes() };
    assert!(is_by_rows(lines));
    let load = |line: usize, from: usize| match lines.get((line, from)) {
        // SAFETY: the line is contiguous, and the mask ends where it does.
        Some(_) => unsafe {
            let first = lines.as_ptr().offset(line as isize * lines.strides()[0]);
            _mm512_maskz_loadu_pd(mask(lines.ncols() - from), first.add(from))
        },
        None => _mm512_setzero_pd(),
    };
    if by_rows {
        for (row, vectors) in packed[start..].iter_mut().enumerate() {
            for (at, vector) in vectors.iter_mut().enumerate() {
                *vector = load(row, at * LANES);
            }
        }
        return;
    }
    for at in 0..N {
        for (block, rows) in packed[start..].chunks_mut(LANES).enumerate() {
            let mut square = [_mm512_setzero_pd(); LANES];
            for (line, vector) in square.iter_mut().enumerate() {
                *vector = load(at * LANES + line, block * LANES);
            }
            transpose(&mut square);
            for (vectors, vector) in rows.iter_mut().zip(square) {
                vectors[at] = vector;
            }
        }
    }
}

/// Swaps the corners of blocks of 2, 4 and 8.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose(square: &mut [__m512d; LANES]) {
    let mut swap = |pairs: [usize; 4], gap: usize, low: __m512i| {
        let high = _mm512_add_epi64(low, _mm512_set1_epi64(gap as i64));
        for first in pairs {
            let (a, b) = (square[first], square[first + gap]);
            square[first] = _mm512_permutex2var_pd(a, low, b);
            square[first + gap] = _mm512_permutex2var_pd(a, high, b);
        }
    };
    swap(
        [0, 2, 4, 6],
        1,
        _mm512_setr_epi64(0, 8, 2, 10, 4, 12, 6, 14),
    );
    swap([0, 1, 4, 5], 2, _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13));
    swap([0, 1, 2, 3], 4, _mm512_setr_epi64(0, 1, 2, 3, 8, 9, 10, 11));
}

/// Adds one run to a tile that is `N` vectors wide.
#[target_feature(enable = "avx512f")]
fn add_tile<const N: usize>(
    mut tile: ArrayViewMut2<f64>,
    strip: &[[__m512d; 1]],
    panel: &[[__m512d; VECTORS]],
) {
    let mut sums = [[_mm512_setzero_pd(); N]; LANES];
    for (factors, vectors) in strip.iter().zip(panel) {
        for at in 0..N {
            _mm_prefetch::<_MM_HINT_T0>(vectors.as_ptr().wrapping_add(AHEAD + at).cast());
        }
        // SAFETY: a vector is eight numbers, more strictly aligned.
        let factors: &[f64; LANES] = unsafe { &*factors.as_ptr().cast() };
        for row in 0..LANES {
            let factor = _mm512_set1_pd(factors[row]);
            for at in 0..N {
                sums[row][at] = _mm512_fmadd_pd(factor, vectors[at], sums[row][at]);
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate().take(tile.nrows()) {
        let cells = tile.row_mut(row).into_slice().expect("rows are contiguous");
        for (cells, sum) in cells.chunks_mut(LANES).zip(sums) {
            let (mask, cells) = (mask(cells.len()), cells.as_mut_ptr());
            // SAFETY: the mask ends where the cells do.
            unsafe {
                let before = _mm512_maskz_loadu_pd(mask, cells);
                _mm512_mask_storeu_pd(cells, mask, _mm512_add_pd(before, sum));
            }
        }
    }
}
