//! The product of chosen rows and columns, in either precision.
//!
//! Half the units of a deep ReLU network are zero for a whole batch. A term that is zero changes no
//! sum, and the runs end where they would with it, so leaving it out changes no bit.
//!
//! Only `right` is packed. The weights, on the left, are read where they lie.

#![allow(unsafe_code)]

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{RUN, Subset};
#[cfg(target_arch = "x86_64")]
use crate::simd::x86::{Vectors, widest};
use crate::{real::Real, register::Register, simd::prefetch};

/// With four registers across, a tile's sums take 24 of 32; with two, 12 of AVX2's 16.
pub const TILE_ROWS: usize = 6;

/// How many terms early a transposed strip is called to the first-level cache.
const AHEAD: usize = 6;

/// The tiles of a strip that prefetch. With narrow registers there are many more, which it would only slow.
const PREFETCHING_TILES: usize = 4;

/// The most bytes across whose run of `right` stays in the second-level cache.
const MAX_WIDTH: usize = 2048;

/// `total += left · right` within `subset`. The rows of `total` must be contiguous.
pub(super) fn add<T: Real>(
    total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    #[cfg(target_arch = "x86_64")]
    match widest() {
        // SAFETY: the CPU has every feature that the function enables.
        Vectors::Avx512 => return unsafe { add_avx512(total, left, right, subset) },
        // SAFETY: as above.
        Vectors::Avx2 => return unsafe { add_avx2(total, left, right, subset) },
        Vectors::Sse2 => {}
    }
    add_baseline(total, left, right, subset);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
pub(super) fn add_avx512<T: Real>(
    total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    // SAFETY: this function has the register's features.
    unsafe { add_with::<T, T::Avx512, 4>(total, left, right, subset) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
pub(super) fn add_avx2<T: Real>(
    total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    // SAFETY: this function has the register's features.
    unsafe { add_with::<T, T::Avx2, 2>(total, left, right, subset) }
}

pub(super) fn add_baseline<T: Real>(
    total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    // SAFETY: every CPU has the register.
    unsafe { add_with::<T, T::Baseline, 4>(total, left, right, subset) }
}

/// The product in tiles that are `N` registers wide.
///
/// # Safety
///
/// The CPU must have the register.
#[inline(always)]
unsafe fn add_with<T: Real, R: Register<T>, const N: usize>(
    mut total: ArrayViewMut2<T>,
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    subset: Subset,
) {
    let rows = offsets(subset.rows, left, 0);
    // In a transposed matrix the next few strips share this one's cache lines, so prefetching looks further.
    let transposed = left.strides()[1] != 1;
    let upcoming = |row| match transposed {
        true => (2 + row) * TILE_ROWS,
        false => TILE_ROWS + row % TILE_ROWS,
    };
    let mut panels = Vec::<R>::new();
    for columns in subset.columns.chunks(MAX_WIDTH / size_of::<T>()) {
        for run in subset.inner.chunk_by(|a, b| a / RUN == b / RUN) {
            panels.clear();
            for columns in columns.chunks(N * R::LANES) {
                // SAFETY: the CPU has the register.
                unsafe { pack(right, run, columns, &mut panels) };
            }
            let inner = offsets(run, left, 1);
            for (at, targets) in subset.rows.chunks(TILE_ROWS).enumerate() {
                // The last strip repeats its last row.
                let start = |row: usize| {
                    let row = (at * TILE_ROWS + row).min(rows.len() - 1);
                    left.as_ptr().wrapping_offset(rows[row])
                };
                let mut strip = Strip {
                    rows: std::array::from_fn(start),
                    next: std::array::from_fn(|row| start(upcoming(row))),
                    inner: &inner,
                    transposed,
                    prefetches: true,
                };
                let tiles = columns.chunks(N * R::LANES);
                for (across, (columns, panel)) in
                    tiles.zip(panels.chunks(N * run.len())).enumerate()
                {
                    strip.prefetches = across < PREFETCHING_TILES;
                    let tile = (&mut total, targets, columns);
                    // SAFETY: the CPU has the register, and `offsets` saw that the strip is within `left`.
                    unsafe {
                        match columns.len().div_ceil(R::LANES) {
                            1 => add_tile::<T, R, 1>(tile, &strip, panel),
                            2 if N > 2 => add_tile::<T, R, 2>(tile, &strip, panel),
                            3 if N > 3 => add_tile::<T, R, 3>(tile, &strip, panel),
                            _ => add_tile::<T, R, N>(tile, &strip, panel),
                        }
                    }
                }
            }
        }
    }
}

/// How far into `matrix` each of these indices along an axis lies.
fn offsets<T>(indices: &[usize], matrix: ArrayView2<T>, axis: usize) -> Vec<isize> {
    let (length, stride) = (matrix.shape()[axis], matrix.strides()[axis]);
    assert!(indices.iter().all(|index| *index < length));
    Vec::from_iter(indices.iter().map(|index| *index as isize * stride))
}

/// Whether ascending indices leave no gap.
#[inline(always)]
fn is_range(indices: &[usize]) -> bool {
    indices[indices.len() - 1] - indices[0] == indices.len() - 1
}

/// Appends these rows and columns of `right` as registers, padded with zeros.
///
/// # Safety
///
/// The CPU must have the register.
#[inline(always)]
unsafe fn pack<T: Real, R: Register<T>>(
    right: ArrayView2<T>,
    rows: &[usize],
    columns: &[usize],
    panels: &mut Vec<R>,
) {
    let (start, registers) = (panels.len(), columns.len().div_ceil(R::LANES));
    // SAFETY: the CPU has the register.
    panels.resize(start + rows.len() * registers, unsafe {
        R::splat(T::zero())
    });
    let lines = cells::<T, R>(&mut panels[start..]).chunks_exact_mut(registers * R::LANES);
    let columns = offsets(columns, right, 1);
    let contiguous = columns.windows(2).all(|pair| pair[1] == pair[0] + 1);
    for (line, row) in lines.zip(offsets(rows, right, 0)) {
        let row = right.as_ptr().wrapping_offset(row);
        if contiguous {
            // SAFETY: `offsets` saw that each of these cells is within `right`.
            let row = unsafe { std::slice::from_raw_parts(row.offset(columns[0]), columns.len()) };
            line[..row.len()].copy_from_slice(row);
        } else {
            for (cell, column) in line.iter_mut().zip(&columns) {
                // SAFETY: as above.
                *cell = unsafe { *row.offset(*column) };
            }
        }
    }
}

#[inline(always)]
fn cells<T, R: Register<T>>(registers: &mut [R]) -> &mut [T] {
    let length = registers.len() * R::LANES;
    // SAFETY: a register is laid out as its numbers.
    unsafe { std::slice::from_raw_parts_mut(registers.as_mut_ptr().cast(), length) }
}

/// One run of a few rows of `left`.
struct Strip<'a, T> {
    rows: [*const T; TILE_ROWS],
    /// Rows of later strips, which are fetched meanwhile.
    next: [*const T; TILE_ROWS.next_power_of_two()],
    /// The offset of each term within a row.
    inner: &'a [isize],
    /// Whether each term lies on another cache line.
    transposed: bool,
    prefetches: bool,
}

impl<T> Strip<'_, T> {
    #[inline(always)]
    fn prefetch(&self, term: usize, offset: isize) {
        prefetch::<2, _>(self.next[term % self.next.len()].wrapping_offset(offset));
        if self.transposed
            && let Some(offset) = self.inner.get(term + AHEAD)
        {
            prefetch::<1, _>(self.rows[TILE_ROWS / 2].wrapping_offset(*offset));
        }
    }
}

/// Adds one run to the given rows and columns of `total`.
///
/// # Safety
///
/// The CPU must have the register, and each of the strip's offsets must be valid in each of its rows.
#[inline(always)]
unsafe fn add_tile<T: Real, R: Register<T>, const N: usize>(
    (total, rows, columns): (&mut ArrayViewMut2<T>, &[usize], &[usize]),
    strip: &Strip<T>,
    panel: &[R],
) {
    for row in rows {
        let first = std::ptr::from_ref(&total[(*row, columns[0])]);
        for column in (0..=columns[columns.len() - 1] - columns[0]).step_by(64 / size_of::<T>()) {
            prefetch::<2, _>(first.wrapping_add(column));
        }
    }
    // SAFETY: the CPU has the register.
    let mut sums = [[unsafe { R::splat(T::zero()) }; N]; TILE_ROWS];
    let terms = strip.inner.iter().zip(panel.as_chunks::<N>().0);
    if strip.prefetches {
        for (term, (offset, registers)) in terms.enumerate() {
            strip.prefetch(term, *offset);
            // SAFETY: the caller vouches for the register and the offset.
            unsafe { add_term(&mut sums, strip.rows, *offset, registers) };
        }
    } else {
        for (offset, registers) in terms {
            // SAFETY: as above.
            unsafe { add_term(&mut sums, strip.rows, *offset, registers) };
        }
    }
    // A copy, or the sums would be kept in memory throughout.
    let mut finished = sums;
    for (row, sums) in rows.iter().zip(&mut finished) {
        let row = total
            .row_mut(*row)
            .into_slice()
            .expect("rows are contiguous");
        let sums = &*cells::<T, R>(sums);
        if !is_range(columns) {
            for (column, sum) in columns.iter().zip(sums) {
                row[*column] += *sum;
            }
        } else if columns.len() == sums.len() {
            add_each(&mut row[columns[0]..][..sums.len()], sums);
        } else {
            add_each(&mut row[columns[0]..][..columns.len()], sums);
        }
    }
}

/// # Safety
///
/// The CPU must have the register, and the offset must be valid in each row.
#[inline(always)]
unsafe fn add_term<T: Real, R: Register<T>, const N: usize>(
    sums: &mut [[R; N]; TILE_ROWS],
    rows: [*const T; TILE_ROWS],
    offset: isize,
    registers: &[R; N],
) {
    for (sums, row) in sums.iter_mut().zip(rows) {
        // SAFETY: the caller vouches for both.
        unsafe {
            let factor = R::splat(*row.offset(offset));
            for at in 0..N {
                sums[at] = factor.fused(registers[at], sums[at]);
            }
        }
    }
}

#[inline(always)]
fn add_each<T: Real>(cells: &mut [T], sums: &[T]) {
    for (cell, sum) in cells.iter_mut().zip(sums) {
        *cell += *sum;
    }
}
