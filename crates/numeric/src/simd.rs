//! Run-time choice of vector instructions.
//!
//! It is implemented here because the `multiversion` crate does not select AVX-512 on Skylake and
//! Cascade Lake, the processors of many clusters, where our kernels gain much from it.

/// Runs `work` compiled for the widest vectors that this CPU has.
///
/// Only code that is inlined into `work` gains, so mark the closure and the functions in its loops
/// `#[inline(always)]`. Rust never reorders or fuses floating-point operations, so every version
/// gives the same bits; a CPU without fused multiply-add computes `mul_add` in software.
#[inline(always)]
#[allow(unsafe_code)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    match x86::widest() {
        // SAFETY: the CPU has every feature that the function enables.
        x86::Vectors::Avx512 => return unsafe { x86::with_avx512(work) },
        // SAFETY: as above.
        x86::Vectors::Avx2 => return unsafe { x86::with_avx2(work) },
        x86::Vectors::Sse2 => {}
    }
    work()
}

/// Replaces each value by `function` of it, many at a time.
#[inline(always)]
pub fn map_in_place<T: Copy>(values: &mut [T], function: impl Fn(T) -> T) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = function(*value);
            }
        },
    );
}

/// Prefetches a value into the L1 or L2 cache.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<const LEVEL: u8, T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction, and it changes nothing that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let address = value.cast();
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address),
            _ => _mm_prefetch::<_MM_HINT_T1>(address),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Sets `columns[k][i]` to `records[picks[i] * stride][k]`. `N` must be a multiple of four.
#[inline(always)]
#[allow(unsafe_code)]
pub fn gather_quads<const N: usize>(
    records: &[[f64; 4]],
    stride: usize,
    picks: &[u32; N],
    mut columns: [&mut [f64; N]; 4],
) {
    const { assert!(N.is_multiple_of(4)) };
    #[cfg(target_arch = "x86_64")]
    if x86::widest() != x86::Vectors::Sse2 {
        // SAFETY: the CPU has AVX2.
        return unsafe { x86::gather_quads(records, stride, picks, columns) };
    }
    for (at, pick) in picks.iter().enumerate() {
        for (column, value) in columns.iter_mut().zip(records[*pick as usize * stride]) {
            column[at] = value;
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::{arch::x86_64::*, sync::LazyLock};

    /// The instructions that a kernel may use.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Vectors {
        Sse2,
        /// With FMA and BMI2.
        Avx2,
        /// Those, and AVX-512 F, BW, DQ and VL.
        Avx512,
    }

    /// The widest that this CPU has.
    #[inline]
    pub fn widest() -> Vectors {
        static WIDEST: LazyLock<Vectors> = LazyLock::new(|| {
            let avx2 = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("fma")
                && is_x86_feature_detected!("bmi2");
            let avx512 = is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl");
            match (avx2, avx512) {
                (true, true) => Vectors::Avx512,
                (true, false) => Vectors::Avx2,
                (false, _) => Vectors::Sse2,
            }
        });
        *WIDEST
    }

    /// Transposes four records at a time in registers, which the compiler does not do by itself.
    #[inline]
    #[target_feature(enable = "avx2")]
    #[allow(unsafe_code)]
    pub(super) fn gather_quads<const N: usize>(
        records: &[[f64; 4]],
        stride: usize,
        picks: &[u32; N],
        columns: [&mut [f64; N]; 4],
    ) {
        let [a, b, c, d] = columns;
        for (at, four) in picks.as_chunks::<4>().0.iter().enumerate() {
            // SAFETY: a record is four numbers.
            let load =
                |k: usize| unsafe { _mm256_loadu_pd(records[four[k] as usize * stride].as_ptr()) };
            let (w, x, y, z) = (load(0), load(1), load(2), load(3));
            let (even, odd) = (_mm256_unpacklo_pd(w, x), _mm256_unpackhi_pd(w, x));
            let (next_even, next_odd) = (_mm256_unpacklo_pd(y, z), _mm256_unpackhi_pd(y, z));
            // SAFETY: the slice is four numbers.
            let store = |column: &mut [f64; N], vector| unsafe {
                _mm256_storeu_pd(column[4 * at..][..4].as_mut_ptr(), vector)
            };
            store(a, _mm256_permute2f128_pd::<0x20>(even, next_even));
            store(b, _mm256_permute2f128_pd::<0x20>(odd, next_odd));
            store(c, _mm256_permute2f128_pd::<0x31>(even, next_even));
            store(d, _mm256_permute2f128_pd::<0x31>(odd, next_odd));
        }
    }

    #[target_feature(enable = "avx2,fma,bmi2")]
    pub(super) fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
    pub(super) fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}
